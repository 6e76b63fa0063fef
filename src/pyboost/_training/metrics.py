"""From the `eval_metric` setting to what is measured each round."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from pyboost import _core
from pyboost._core import Link
from pyboost._intake.targets import Floats
from pyboost._training.objective import by_row, user_arguments
from pyboost._training.rows import Rows

HIGHER_IS_BETTER = {"auc", "average_precision", "ndcg"}


@dataclass(frozen=True)
class BuiltInMetric:
    name: str
    for_core: tuple[str, int | None]

    @property
    def is_maximised(self) -> bool:
        return self.for_core[0] in HIGHER_IS_BETTER


@dataclass(frozen=True)
class UserMetric:
    name: str
    function: Callable[..., Any]
    link: Link
    is_maximised: bool = False

    def of_predictions(self, rows: Rows, predictions: Floats) -> float:
        y, more = user_arguments(rows)
        if rows.weights is not None:
            more["sample_weight"] = rows.weights.copy()
        try:
            value = self.function(y, predictions, **more)
        except TypeError as error:
            if "sample_weight" in more and "'sample_weight'" in str(error):
                error.add_note("The validation rows have weights, their own or their classes'.")
            raise
        if not isinstance(value, Real) or math.isnan(value):
            raise ValueError(f"the metric {self.name!r} must give a number, but gave {value!r}")
        return float(value)

    def of_scores(self, rows: Rows, flat: Floats) -> float:
        scores = by_row(flat, len(rows.y))
        answers = _core.apply_link(scores.reshape(len(scores), -1), self.link)
        return self.of_predictions(rows, answers[:, -1] if scores.ndim == 1 else answers)

    def prefers_higher(self, rows: Rows, outputs: int) -> bool:
        """Whether it rates the targets themselves, as predictions, above the targets shuffled."""
        right = rows.y.astype(np.float64)
        if self.link == Link.softmax:
            is_class = right == 1 if outputs == 1 else right[:, None] == np.arange(outputs)
            right = 0.98 * is_class + 0.02 / max(outputs, 2)
        elif right.ndim == 1 and outputs > 1:
            right = np.repeat(right[:, None], outputs, axis=1)
        if self.link == Link.exp:
            right += 1e-3 * right.mean() + 1e-300
        order = np.argsort(rows.y.reshape(len(right), -1)[:, 0], kind="stable")
        wrong = right.copy()
        wrong[order] = right[np.roll(order[::-1], 1)]
        return self.of_predictions(rows, right) > self.of_predictions(rows, wrong)


Metric = BuiltInMetric | UserMetric


def _built_in(name: Any, choices: list[str]) -> BuiltInMetric:
    if isinstance(name, str):
        cut = re.fullmatch(r"ndcg@([1-9]\d{0,8})", name)
        if ("ndcg" if cut else name) in choices:
            return BuiltInMetric(name, ("ndcg", int(cut[1])) if cut else (name, None))
    listed = ", ".join(map(repr, choices + ["ndcg@10"] * ("ndcg" in choices)))
    raise ValueError(f"eval_metric must be a function or one of {listed}, not {name!r}")


def read_metrics(
    given: Any, loss: _core.Loss, others: tuple[str, ...], probe: Rows | None
) -> list[Metric]:
    """`probe` has rows on which to find which way a function's values improve."""
    entries: Sequence[Any] = (
        [loss.metric] if given is None else given if isinstance(given, list | tuple) else [given]
    )
    usual = ["mlogloss" if name == "logloss" and loss.outputs > 1 else name for name in others]
    metrics: list[Metric] = []
    for entry in entries:
        if not callable(entry):
            metrics.append(_built_in(entry, list(dict.fromkeys([loss.metric, *usual]))))
            continue
        name = getattr(getattr(entry, "func", entry), "__name__", type(entry).__name__)
        while name in [metric.name for metric in metrics]:
            name += "_"
        is_maximised = getattr(entry, "greater_is_better", None)
        if is_maximised is None and probe is not None and entry is entries[-1]:
            is_maximised = UserMetric(name, entry, loss.link).prefers_higher(probe, loss.outputs)
        metrics.append(UserMetric(name, entry, loss.link, bool(is_maximised)))
    if not metrics or len({metric.name for metric in metrics}) < len(metrics):
        raise ValueError(f"eval_metric must list different metrics, not {given!r}")
    return metrics
