"""The rows that the engine learns from or validates on, with their targets and weights."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyboost import _core
from pyboost._intake import targets
from pyboost._intake.targets import Floats


@dataclass(frozen=True)
class Rows:
    """Targets and weights for some of a table's rows, or for all if `positions` is None."""

    y: NDArray[Any]  # numbers, or class indices
    weights: Floats | None
    positions: NDArray[np.intp] | None = None

    def select(self, keep: NDArray[np.bool_]) -> "Rows":
        return Rows(
            self.y[keep],
            None if self.weights is None else self.weights[keep],
            np.flatnonzero(keep) if self.positions is None else self.positions[keep],
        )

    def without_weightless(self, subject: str) -> "Rows":
        """Rows of weight zero leave before anything is learned, so they can change nothing."""
        if self.weights is None or self.weights.all():
            return self
        if not self.weights.any():
            raise ValueError(f"every weight in {subject} is zero")
        return self.select(self.weights > 0)

    def with_usable_weights(self, least_total: float) -> "Rows":
        """Weights too small in all to allow any split, as when they sum to 1, are only shares."""
        if self.weights is None or self.weights.sum() >= min(least_total, len(self.weights)):
            return self
        return replace(self, weights=self.weights / self.weights.mean())

    def hold_out(self, share: float, stratify: bool, seed: int) -> tuple["Rows", "Rows"]:
        """Rows to train on and rows to validate on. Every class keeps a row for training."""
        order = np.random.RandomState(seed % 2**32).permutation(len(self.y))
        strata = self.y.astype(np.intp) if stratify else np.zeros(len(self.y))
        order = order[np.argsort(strata[order], kind="stable")]
        # Evenly spaced along the classes laid end to end, which gives each its share.
        is_held = np.diff(np.floor(np.arange(len(order) + 1) * share + 0.5)) > 0
        is_held[np.flatnonzero(np.diff(strata[order], prepend=-1))] = False
        if not is_held.any():
            raise ValueError(
                f"{len(order)} sample(s) are too few to hold out validation_fraction={share} for "
                "early stopping: pass validation data, or leave early_stopping_rounds unset"
            )
        held = np.zeros(len(order), dtype=bool)
        held[order[is_held]] = True
        return self.select(~held), self.select(held)

    def of(self, table: _core.Table) -> tuple[_core.Table, Floats, Floats | None]:
        selected = table if self.positions is None else table.select(self.positions)
        return selected, self.y, self.weights


@dataclass(frozen=True)
class Targets:
    """The training rows, and what is needed to read validation targets in the same way."""

    rows: Rows
    metric: str
    classes: NDArray[Any] | None = None
    class_factors: Floats | None = None

    def read_validation(self, y: Any, weights: Any, count: int, names: tuple[str, ...]) -> Rows:
        _, y_name, weights_name = names
        weights = targets.read_weights(weights, count, weights_name)
        if self.classes is None:
            rows = Rows(targets.read_numbers(y, count, y_name), weights)
            return rows.without_weightless(weights_name)

        labels, indices = targets.read_labels(y, count, y_name)
        rows = Rows(indices, weights).without_weightless(weights_name)
        matches = targets.match_labels(labels, self.classes)[rows.y]
        if matches.min() < 0:
            label = labels.tolist()[rows.y[matches.argmin()]]
            raise ValueError(f"{y_name} has the label {label!r}, which no training row has")
        return _weigh_classes(replace(rows, y=matches), self.class_factors)


def _weigh_classes(rows: Rows, factors: Floats | None) -> Rows:
    if factors is None:
        return rows
    return replace(rows, weights=factors[rows.y] * (1 if rows.weights is None else rows.weights))


def numeric_targets(y: Any, weights: Floats | None, count: int) -> Targets:
    rows = Rows(targets.read_numbers(y, count, "y"), weights)
    return Targets(rows.without_weightless("sample_weight"), "rmse")


def class_targets(y: Any, weights: Floats | None, count: int, class_weight: Any) -> Targets:
    classes, indices = targets.read_labels(y, count, "y")
    targets.refuse_continuous(classes, count)
    rows = Rows(indices, weights).without_weightless("sample_weight")
    factors = None
    if class_weight is not None:
        totals = np.bincount(rows.y, rows.weights, len(classes)).astype(np.float64)
        factors = targets.class_factors(class_weight, classes, totals)
        rows = _weigh_classes(rows, factors).without_weightless("class_weight")
    if rows.positions is not None:  # a class may have left with its rows
        present, indices = np.unique(rows.y, return_inverse=True)
        classes, rows = classes[present], replace(rows, y=indices)
        factors = None if factors is None else factors[present]
    return Targets(rows, "mlogloss" if len(classes) > 2 else "logloss", classes, factors)
