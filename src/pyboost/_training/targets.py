"""Reads targets, and the weights, margins and queries that come with them, into `Rows`."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyboost._intake import targets
from pyboost._intake.targets import Floats
from pyboost._training.given import Given
from pyboost._training.rows import Rows
from pyboost._training.team import gathered, summed


def _rows(y: NDArray[Any], given: Given) -> Rows:
    names, count = given.names, len(y)
    weights = targets.read_weights(given.weights, count, names.weights)
    margins = (
        None if given.margins is None else targets.read_matrix(given.margins, count, names.margins)
    )
    return Rows(y, weights, margins, team=given.team)


def _read_classes(given: Given, count: int) -> tuple[NDArray[Any], NDArray[Any]]:
    """The labels of the whole team's rows, and the index of each of this process's."""
    labels, indices = targets.read_labels(given.y, count, "y")
    total = summed(given.team, count)
    targets.require_classes(labels, total)
    if given.team.is_alone:
        return labels, indices
    everyone = np.concatenate(gathered(given.team, labels))
    classes = targets.read_labels(everyone, len(everyone), "y")[0]
    targets.require_classes(classes, total)
    return classes, np.searchsorted(classes, labels)[indices]


class NumericTargets:
    classes: NDArray[Any] | None = None

    def read(self, given: Given, count: int) -> Rows:
        y = targets.read_matrix(given.y, count, given.names.y, expects_vector=True)
        return _rows(y[:, 0] if y.shape[1] == 1 else y, given).without_weightless(
            given.names.weights
        )

    def read_training(self, given: Given, count: int) -> Rows:
        return self.read(given, count)

    def class_factors(self, rows: Rows) -> Floats | None:
        return None

    def size(self, rows: Rows) -> int:
        """The number of classes, or of targets in a row."""
        return 1 if rows.y.ndim == 1 else int(rows.y.shape[1])


class Relevances(NumericTargets):
    def read(self, given: Given, count: int) -> Rows:
        names = given.names
        if given.qid is None:
            raise ValueError(
                f"BoostRanker needs {names.qid}: the query that each row belongs to. "
                "scikit-learn's searches pass it on only under metadata routing"
            )
        queries = targets.read_groups(given.qid, count, names.qid)
        rows = replace(_rows(targets.read_numbers(given.y, count, names.y), given), queries=queries)
        rows = rows.without_weightless(names.weights)
        if rows.weights is not None and rows.queries is not None:
            by_query = np.zeros(count)
            by_query[rows.queries] = rows.weights
            if (by_query[rows.queries] != rows.weights).any():
                raise ValueError(f"{names.weights} must be the same for all the rows of a query")
        return rows


@dataclass
class ClassTargets(NumericTargets):
    class_weight: Any
    scale_pos_weight: float
    classes: NDArray[Any] | None = None  # until the training rows give them

    def read(self, given: Given, count: int) -> Rows:
        assert self.classes is not None
        labels, indices = targets.read_labels(given.y, count, given.names.y)
        rows = _rows(indices, given).without_weightless(given.names.weights)
        matches = targets.match_labels(labels, self.classes)[rows.y]
        if (matches < 0).any():
            label = labels.tolist()[rows.y[matches.argmin()]]
            raise ValueError(f"{given.names.y} has the label {label!r}, which no training row has")
        return replace(rows, y=matches)

    def read_training(self, given: Given, count: int) -> Rows:
        if self.classes is not None:
            return self.read(given, count)
        self.classes, indices = _read_classes(given, count)
        rows = _rows(indices, given).without_weightless("sample_weight")
        if isinstance(self.class_weight, Mapping):
            factors = targets.class_factors(self.class_weight, self.classes, np.empty(0))
            self.class_weight = dict(zip(self.classes.tolist(), factors, strict=True))
            if not factors.all():
                rows = rows.weighed(np.sign(factors))
        if rows.weights is None or (is_present := rows.class_totals(len(self.classes)) > 0).all():
            return rows
        self.classes = self.classes[is_present]  # the others left with their rows
        return replace(rows, y=(np.cumsum(is_present) - 1)[rows.y])

    def class_factors(self, rows: Rows) -> Floats | None:
        assert self.classes is not None
        factors = None
        if self.class_weight is not None:
            totals = rows.class_totals(len(self.classes))
            factors = targets.class_factors(self.class_weight, self.classes, totals)
        if self.scale_pos_weight == 1 or len(self.classes) == 1:
            return factors
        if len(self.classes) > 2:
            raise ValueError(
                f"scale_pos_weight is for two classes, but y has {len(self.classes)}: "
                "use class_weight"
            )
        scales = np.array([1.0, self.scale_pos_weight], np.float64)
        return scales if factors is None else scales * factors

    def size(self, rows: Rows) -> int:
        assert self.classes is not None
        return len(self.classes)
