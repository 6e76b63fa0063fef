"""The rows that the engine learns from or validates on, with all that goes with each."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyboost import _core
from pyboost._intake.targets import Floats
from pyboost._training.team import ALONE, anywhere, gathered, summed


@dataclass(frozen=True)
class Rows:
    """Some of a table's rows, or all if `positions` is None. Each array has an entry per row."""

    y: NDArray[Any]  # numbers, rows of them, or class indices
    weights: Floats | None = None
    margins: Floats | None = None
    queries: NDArray[Any] | None = None
    positions: NDArray[np.intp] | None = None
    team: _core.Team = ALONE

    def count(self) -> int:
        """How many the whole team has."""
        return summed(self.team, len(self.y))

    def class_totals(self, classes: int) -> Floats:
        return self.team.class_totals(self.y, classes, self.weights)

    def take(self, indices: NDArray[np.intp]) -> Rows:
        parts = (
            None if part is None else part[indices]
            for part in (self.weights, self.margins, self.queries)
        )
        weights, margins, queries = parts
        positions = indices if self.positions is None else self.positions[indices]
        return Rows(self.y[indices], weights, margins, queries, positions, self.team)

    def select(self, keep: NDArray[np.bool_]) -> Rows:
        return self.take(np.flatnonzero(keep))

    def without_weightless(self, subject: str) -> Rows:
        """Rows of weight zero leave before anything is learned, so they can change nothing."""
        if self.weights is None:
            return self
        if not anywhere(self.team, bool(self.weights.any())):
            raise ValueError(f"every weight in {subject} is zero")
        return self if self.weights.all() else self.select(self.weights > 0)

    def with_usable_weights(self, least_total: float) -> Rows:
        """Weights too small in all to allow any split, as when they sum to 1, are only shares."""
        if self.weights is None:
            return self
        total, count = self.team.total(self.weights), self.count()
        if total >= min(least_total, count):
            return self
        return replace(self, weights=self.weights / (total / count))

    def weighed(self, class_factors: Floats | None) -> Rows:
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
    ) -> tuple[Rows, Rows]:
        """Rows to train on, and rows to validate on: perhaps none. A unit's stay together."""
        members, strata = self.strata(units, stratify)
        held = _draw_held(strata, share, seed, self.team)[members]
        return self.select(~held), self.select(held)

    @classmethod
    def joined(cls, parts: Sequence[Rows]) -> Rows:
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
        return cls(y, weights, margins, queries, team=parts[0].team)

    def of(self, table: _core.Table) -> _core._Dataset:
        selected = table if self.positions is None else table.select(self.positions)
        margins = None if self.margins is None else self.margins.T
        queries = self.queries
        if queries is not None and self.positions is not None:
            queries = np.unique(queries, return_inverse=True)[1]
        return selected, self.y.T, self.weights, margins, queries, self.team


def _draw_held(
    strata: NDArray[Any], share: float, seed: int, team: _core.Team
) -> NDArray[np.bool_]:
    """Each stratum gives its share, drawn evenly along it, and keeps a member for training."""
    by_rank = gathered(team, np.bincount(strata))
    width = max(map(len, by_rank))
    sizes = np.array([np.pad(own, (0, width - len(own))) for own in by_rank])
    totals, firsts = sizes.sum(axis=0), sizes[: team.rank].sum(axis=0)
    # Rounded with the strata laid end to end, so that small ones have their share between them.
    counts = np.diff(np.floor(np.cumsum(totals) * share + 0.5), prepend=0).astype(np.intp)
    own = np.split(np.argsort(strata, kind="stable"), np.cumsum(sizes[team.rank])[:-1])
    held = np.zeros(len(strata), dtype=bool)
    for stratum in np.flatnonzero(counts).tolist():
        total, first, members = totals[stratum], firsts[stratum], own[stratum]
        count = min(counts[stratum], total - 1)
        places = _core.draw_evenly(count, total, first, first + len(members), seed, stratum)
        held[members[places.astype(np.intp) - first]] = True
    return held
