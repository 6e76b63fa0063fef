"""Divides rows into folds, for `cv` and for the self-tuning fit."""

from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyboost import _core
from pyboost._intake.targets import read_groups
from pyboost._settings import count
from pyboost._training.copies import originals
from pyboost._training.given import Given
from pyboost._training.rows import Rows

type Fold = tuple[NDArray[np.intp], NDArray[np.intp]]

PARTS = 6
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
    splitter: Any, given: Given, rows: Rows, total: int, stratify: bool, seed: int
) -> list[Fold]:
    from sklearn.model_selection import check_cv  # slow to import, and only cv needs it

    groups = given.qid if given.groups is None else given.groups
    if isinstance(splitter, Integral):
        kept = np.arange(total) if rows.positions is None else rows.positions
        numbers = None if groups is None else read_groups(groups, total, "groups")[kept]
        folds = _even_folds(count("cv", splitter, 2), rows, numbers, stratify, seed)
        return [(kept[train], kept[test]) for train, test in folds]
    if isinstance(splitter, list | tuple) and any(
        not hasattr(f, "__len__") or len(f) != 2 for f in splitter
    ):
        raise ValueError("a list for cv must hold (train, test) pairs of positions")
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


def units_of(rows: Rows, given: Given, total: int) -> NDArray[Any] | None:
    """For each row, the group or else the query that must not be divided."""
    if given.groups is None:
        return rows.queries
    groups = read_groups(given.groups, total, "groups")
    groups = groups if rows.positions is None else groups[rows.positions]
    if rows.queries is not None:
        by_query = np.zeros(total, groups.dtype)
        by_query[rows.queries] = groups
        if (by_query[rows.queries] != groups).any():
            raise ValueError("groups must be the same for all the rows of a query")
    return groups


def folds_to_tune(
    splitter: Any, given: Given, rows: Rows, table: _core.Table, stratify: bool, seed: int
) -> list[tuple[Rows, Rows]]:
    """The rows to train on and to hold out, for each fold of a self-tuning fit.

    With no splitter, each holds out a sixth. The more rows there are, the fewer folds it takes.
    """
    if splitter is not None:
        folds = split(splitter, given, rows, table.rows, stratify, seed)
        return [fold_rows(fold, rows, table.rows) for fold in folds]
    units = units_of(rows, given, table.rows)
    members, strata = rows.strata(
        originals(table, rows, stratify) if units is None else units, stratify
    )
    order = np.random.RandomState(seed % 2**32).permutation(len(strata))
    order = order[np.argsort(strata[order], kind="stable")]
    order = order[np.bincount(strata)[strata[order]] > 1]  # a class of one row is always trained on
    # Each class is dealt from the first part, so that the first folds hold out even the rarest.
    parts = np.full(len(strata), -1)
    parts[order] = (np.arange(len(order)) - np.searchsorted(strata[order], strata[order])) % PARTS
    sizes = np.bincount(parts[members] + 1, minlength=PARTS + 1)[1:]

    wanted = _fold_count(rows, table.width, stratify)
    # Groups of very different sizes could leave a few folds with next to nothing to judge by.
    enough = int(np.searchsorted(np.cumsum(sizes), wanted * sizes.mean() / 2)) + 1
    held = (parts[members] == part for part in range(max(wanted, enough)) if sizes[part])
    return [(rows.select(~is_held), rows.select(is_held)) for is_held in held]


def _fold_count(rows: Rows, width: int, has_classes: bool) -> int:
    count, outputs = len(rows.y), int(rows.y.max() + 1 if has_classes else rows.y[0].size)
    # Where one class is nearly all, it is the other rows that tell models apart.
    telling = min(count, 20 * (count - int(np.bincount(rows.y).max()))) if has_classes else count
    wanted = next((folds for most, folds in _FOLDS_BY_ROWS if telling < most), 1)
    return min(wanted, 2) if count * width * outputs > _COSTLY_CELLS else wanted
