"""The rows that the engine learns from or validates on, with all that goes with each."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyboost import _core
from pyboost._intake.targets import Floats


@dataclass(frozen=True)
class Rows:
    """Some of a table's rows, or all if `positions` is None. Each array has an entry per row."""

    y: NDArray[Any]  # numbers, rows of them, or class indices
    weights: Floats | None = None
    margins: Floats | None = None
    queries: NDArray[Any] | None = None
    positions: NDArray[np.intp] | None = None

    def take(self, indices: NDArray[np.intp]) -> "Rows":
        parts = (
            None if part is None else part[indices]
            for part in (self.weights, self.margins, self.queries)
        )
        weights, margins, queries = parts
        positions = indices if self.positions is None else self.positions[indices]
        return Rows(self.y[indices], weights, margins, queries, positions)

    def select(self, keep: NDArray[np.bool_]) -> "Rows":
        return self.take(np.flatnonzero(keep))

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

    def weighed(self, class_factors: Floats | None) -> "Rows":
        if class_factors is None:
            return self
        weights = class_factors[self.y] * (1 if self.weights is None else self.weights)
        return replace(self, weights=weights).without_weightless("class_weight")

    def strata(
        self, units: NDArray[Any] | None, stratify: bool
    ) -> tuple[NDArray[Any], NDArray[Any]]:
        """What is dealt out as one: which each row belongs to, and the stratum of each."""
        classes = self.y.astype(np.intp) if stratify else np.zeros(len(self.y), np.intp)
        if units is None:
            return np.arange(len(classes)), classes
        _, firsts, members = np.unique(units, return_index=True, return_inverse=True)
        return members, classes[firsts]

    def hold_out(
        self, share: float, units: NDArray[Any] | None, stratify: bool, seed: int
    ) -> tuple["Rows", "Rows"]:
        """Rows to train on and rows to validate on. Those of one of `units` stay together."""
        members, strata = self.strata(units, stratify)
        unit = "sample(s)" if units is None else "groups or queries"
        held = _draw_held(strata, share, seed, unit)[members]
        return self.select(~held), self.select(held)

    @classmethod
    def joined(cls, parts: Sequence["Rows"]) -> "Rows":
        """The parts end to end, with queries kept apart, for measuring without a table."""

        def join(arrays: list[Any]) -> Any:
            return None if arrays[0] is None else np.concatenate(arrays)

        apart = [
            len(parts) * part.queries.astype(np.intp) + index
            for index, part in enumerate(parts)
            if part.queries is not None
        ]
        queries = np.unique(join(apart), return_inverse=True)[1] if apart else None
        y, weights, margins = (
            join([getattr(part, name) for part in parts]) for name in ("y", "weights", "margins")
        )
        return cls(y, weights, margins, queries)

    def of(self, table: _core.Table) -> "_core._Dataset":
        selected = table if self.positions is None else table.select(self.positions)
        margins = None if self.margins is None else self.margins.T
        queries = self.queries
        if queries is not None and self.positions is not None:
            queries = np.unique(queries, return_inverse=True)[1]
        return selected, self.y.T, self.weights, margins, queries


def shuffled_by_stratum(strata: NDArray[Any], seed: int) -> NDArray[np.intp]:
    order = np.random.RandomState(seed % 2**32).permutation(len(strata))
    return np.asarray(order[np.argsort(strata[order], kind="stable")], np.intp)


def _draw_held(strata: NDArray[Any], share: float, seed: int, unit: str) -> NDArray[np.bool_]:
    """Every stratum keeps a member for training."""
    order = shuffled_by_stratum(strata, seed)
    # Evenly spaced along the strata laid end to end, which gives each its share.
    is_held = np.diff(np.floor(np.arange(len(order) + 1) * share + 0.5)) > 0
    is_held[np.flatnonzero(np.diff(strata[order], prepend=-1))] = False
    if not is_held.any():
        raise ValueError(
            f"{len(order)} {unit} are too few to hold out validation_fraction={share} for "
            "early stopping: pass validation data, or leave early_stopping_rounds unset"
        )
    held = np.zeros(len(order), dtype=bool)
    held[order[is_held]] = True
    return held
