"""Divides rows into folds, for `cv` and for the self-tuning fit."""

from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyboost import _core
from pyboost._intake.targets import read_groups
from pyboost._settings import count
from pyboost._training.given import Given
from pyboost._training.rows import Rows, shuffled_by_stratum

Fold = tuple[NDArray[np.intp], NDArray[np.intp]]

_PARTS = 6
_COSTLY_CELLS = 4_000_000  # rows times columns times outputs
_FOLDS_BY_ROWS = [(1_500, 6), (6_000, 4), (60_000, 2)]


def _even_folds(
    parts: int, rows: Rows, groups: NDArray[Any] | None, stratify: bool, seed: int
) -> list[Fold]:
    """Shuffled folds of the rows that have weight, as indices into `rows`."""
    from sklearn.model_selection import KFold, StratifiedGroupKFold, StratifiedKFold

    options = {"n_splits": parts, "shuffle": True, "random_state": seed % 2**32}
    if groups is None:
        return list((StratifiedKFold if stratify else KFold)(**options).split(rows.y, rows.y))
    distinct, groups = np.unique(groups, return_inverse=True)
    if len(distinct) < parts:
        raise ValueError(f"{len(distinct)} groups or queries are too few for {parts} folds")
    if stratify:
        return list(StratifiedGroupKFold(**options).split(rows.y, rows.y, groups))
    held = [np.isin(groups, test) for _, test in KFold(**options).split(distinct)]
    return [(np.flatnonzero(~is_held), np.flatnonzero(is_held)) for is_held in held]


def _positions(indices: Any, rows: int) -> NDArray[np.intp]:
    try:
        return np.asarray(np.arange(rows)[np.asarray(indices)], np.intp).ravel()
    except IndexError as error:
        raise ValueError(f"cv must give positions of X's rows: {error}") from None


def split(
    splitter: Any, given: Given, groups: Any, rows: Rows, total: int, stratify: bool, seed: int
) -> list[Fold]:
    from sklearn.model_selection import check_cv  # slow to import, and only cv needs it

    if groups is None:
        groups = given.qid
    if isinstance(splitter, Integral):
        kept = np.arange(total) if rows.positions is None else rows.positions
        numbers = None if groups is None else read_groups(groups, total, "groups")[kept]
        folds = _even_folds(count("cv", splitter, 2), rows, numbers, stratify, seed)
        return [(kept[train], kept[test]) for train, test in folds]
    X = given.X if hasattr(given.X, "shape") else np.empty((total, 0))
    splits = check_cv(splitter, given.y, classifier=stratify).split(X, given.y, groups)
    if folds := [(_positions(train, total), _positions(test, total)) for train, test in splits]:
        return folds
    raise ValueError("cv gave no folds")


def fold_rows(fold: Fold, rows: Rows, total: int) -> tuple[Rows, Rows]:
    place = np.arange(total)
    if rows.positions is not None:
        place[:] = -1
        place[rows.positions] = np.arange(len(rows.positions))
    train, test = (place[side][place[side] >= 0] for side in fold)
    if not (len(train) and len(test)):
        raise ValueError("cv gave a fold with no rows of any weight to train on, or to hold out")
    units = np.arange(len(rows.y)) if rows.queries is None else rows.queries
    is_trained_on = np.zeros(total, bool)
    is_trained_on[units[train]] = True
    if is_trained_on[units[test]].any():
        unit = "row" if rows.queries is None else "query: use a splitter that takes groups"
        raise ValueError(f"cv gave a fold that both trains on and holds out a {unit}")
    return rows.take(train), rows.take(test)


def own_folds(
    rows: Rows, width: int, groups: NDArray[Any] | None, stratify: bool, seed: int
) -> list[tuple[Rows, Rows]]:
    """Folds that each hold out a sixth: fewer the more rows there are, and none of a lone row.

    `groups` has a number for each of the table's rows. A group stays whole, or else a query does.
    """
    units = rows.queries
    if groups is not None:
        units = groups if rows.positions is None else groups[rows.positions]
    if units is None:
        units = np.arange(len(rows.y))
        strata = rows.y.astype(np.intp) if stratify else np.zeros(len(units), np.intp)
    else:
        distinct, units = np.unique(units, return_inverse=True)
        strata = np.zeros(len(distinct), np.intp)
    order = shuffled_by_stratum(strata, seed)
    order = order[np.bincount(strata)[strata[order]] > 1]  # a class of one row is always trained on
    parts = np.full(len(strata), -1)
    parts[order] = np.arange(len(order)) % _PARTS
    count = len(rows.y)
    wanted = next((folds for most, folds in _FOLDS_BY_ROWS if count < most), 1)
    if count * width * max(strata.max() + 1, rows.y[0].size) > _COSTLY_CELLS:
        wanted = min(wanted, 2)
    held = (parts[units] == part for part in range(min(wanted, len(order))))
    return [(rows.select(~is_held), rows.select(is_held)) for is_held in held]


def folds_to_tune(
    splitter: Any, given: Given, rows: Rows, table: _core.Table, stratify: bool, seed: int
) -> list[tuple[Rows, Rows]]:
    """The rows to train on and to hold out, for each fold of a self-tuning fit."""
    total = table.rows
    if splitter is not None:
        folds = split(splitter, given, given.groups, rows, total, stratify, seed)
        return [fold_rows(fold, rows, total) for fold in folds]
    groups = None if given.groups is None else read_groups(given.groups, total, "groups")
    return own_folds(rows, table.width, groups, stratify, seed)
