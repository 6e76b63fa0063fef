"""Rates scores on held-out rows, for the self-tuning fit."""

from dataclasses import dataclass

import numpy as np

from pyboost import _core
from pyboost._intake.targets import Floats
from pyboost._training.metrics import BuiltInMetric, Metric
from pyboost._training.rows import Rows

# Three-point Gauss-Legendre quadrature on [0, 1].
_POINTS = ((0.1127016653792583, 5 / 18), (0.5, 8 / 18), (0.8872983346207417, 5 / 18))


@dataclass
class Judge:
    """With no metric, it rates a custom loss by what its gradients say the scores have saved."""

    metric: Metric | None
    loss: _core.Loss
    rows: Rows

    def __post_init__(self) -> None:
        count = len(self.rows.y)
        self._data = self.rows.of(_core.Table(count, 1, columns={0: np.zeros(count)}))
        self._origin: Floats | None = None

    @property
    def name(self) -> str:
        return "loss_change" if self.metric is None else self.metric.name

    @property
    def sign(self) -> int:
        """A value times this is better when lower."""
        return -1 if self.metric and self.metric.is_maximised else 1

    def set_out_from(self, scores: Floats) -> None:
        if self._origin is None:
            self._origin = scores

    def value(self, scores: Floats) -> float:
        """`scores` has a row for each output."""
        if isinstance(self.metric, BuiltInMetric):
            return self.loss.evaluate(self.metric.for_core, self._data, scores)
        if self.metric is not None:
            return self.metric.of_scores(self.rows, scores.ravel())
        assert self._origin is not None
        way = scores - self._origin
        slope = sum(
            weight * self.loss.derivatives(self._data, self._origin + point * way)[0]
            for point, weight in _POINTS
        )
        return float(np.average((slope * way).sum(axis=0), weights=self.rows.weights))
