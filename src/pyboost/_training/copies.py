"""Finds held-out rows that a model would have seen in training, and so would judge too kindly."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyboost import _core
from pyboost._training.rows import Rows


def _digests(table: _core.Table, rows: Rows) -> NDArray[np.uint64]:
    return rows.of(table)[0].row_digests()


def are_trained_on(
    table: _core.Table, rows: Rows, training_table: _core.Table, training: Rows
) -> bool:
    """Whether many of the rows are training rows, as when those are passed to watch their loss."""
    return bool(np.isin(_digests(table, rows), _digests(training_table, training)).mean() > 1 / 3)


def originals(table: _core.Table, rows: Rows, has_classes: bool) -> NDArray[Any] | None:
    """A number for each row that its copies share, if the table or a class looks oversampled.

    Rows also repeat by nature, and new rows then repeat them too. The signs of that are that few
    are repeated, that the repeats differ in their targets, or that hardly any rows are distinct.
    """
    _, firsts, numbers, counts = np.unique(
        _digests(table, rows), return_index=True, return_inverse=True, return_counts=True
    )
    classes = rows.y[firsts] if has_classes else np.zeros(len(firsts), np.intp)
    are_many = (3 * np.bincount(classes, counts > 1) > np.bincount(classes)).any()
    if not are_many or 4 * len(firsts) < len(numbers):
        return None
    differs = (rows.y != rows.y[firsts][numbers]).reshape(len(numbers), -1).any(axis=1)
    return numbers if differs.sum() <= 0.02 * (len(numbers) - len(firsts)) else None
