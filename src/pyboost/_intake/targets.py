"""Reads targets, class labels and weights."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.exceptions import DataConversionWarning

from pyboost._intake.columns import Coded, Column, kind_of, level_order
from pyboost._intake.series import Vector, read_vector
from pyboost._intake.table import as_array, as_vector, read_table
from pyboost._intake.text import least_like_a_number

type Floats = NDArray[np.float64]

_LIMIT = 1e100  # squares of sums of such values still fit a double
_MAX_CLASSES, _MAX_FRACTIONAL_CLASSES = 10_000, 20


def require_length(length: int, rows: int, subject: str) -> None:
    if length != rows:
        raise ValueError(f"X has {rows} rows, but {subject} has {length}: the lengths differ")


def _checked_vector(values: Any, rows: int, subject: str) -> Vector:
    if values is None:
        raise ValueError(f"fit requires {subject} to be passed, but the target {subject} is None")
    if sparse.issparse(values):
        raise TypeError(f"{subject} must be dense, not a sparse matrix")
    vector = as_vector(values, subject)
    if len(vector.shape) == 2 and vector.shape[1] == 1:
        message = f"A column-vector {subject} was passed when a 1d array was expected."
        warnings.warn(message, DataConversionWarning, stacklevel=2)
        vector = np.ravel(vector)
    if len(vector.shape) != 1:
        raise ValueError(f"{subject} must have one value per row, but its shape is {vector.shape}")
    require_length(len(vector), rows, subject)
    return vector


def _refuse_rows(is_bad: NDArray[np.bool_], subject: str, found: str) -> None:
    if is_bad.any():
        raise ValueError(f"{subject} contains {found}, first at position {is_bad.argmax()}")


def _refuse_missing(column: Coded, subject: str, found: str) -> None:
    is_missing = np.array([level is None for level in [*column.levels, None]])
    _refuse_rows(is_missing[column.codes], subject, found)


def read_numbers(values: Any, rows: int, subject: str) -> Floats:
    return _checked_numbers(read_vector(_checked_vector(values, rows, subject), subject), subject)


def read_matrix(values: Any, rows: int, subject: str, *, expects_vector: bool = False) -> Floats:
    """One or more numbers per row."""
    if isinstance(values, list | tuple):
        values = as_array(values, subject)
    shape: tuple[int, ...] = getattr(values, "shape", (0,))
    if len(shape) != 2 or sparse.issparse(values) or (expects_vector and shape[1] == 1):
        return read_numbers(values, rows, subject)[:, None]
    table = read_table(values, subject=subject)
    require_length(table.rows, rows, subject)
    return np.array([_checked_numbers(table.column(i), subject) for i in range(table.width)]).T


def require_margin_width(margins: Floats, outputs: int, subject: str) -> None:
    if margins.shape[1] != outputs:
        raise ValueError(
            f"{subject} has {margins.shape[1]} value(s) per row, but the model has {outputs} "
            "score(s) per row"
        )


def read_groups(values: Any, rows: int, subject: str) -> NDArray[np.intp]:
    """A small number for each row's group, which does not depend on the order of the rows."""
    column = read_vector(_checked_vector(values, rows, subject), subject).to_coded()
    _refuse_missing(column, subject, "a missing value")
    place = {level: i for i, level in enumerate(sorted(set(column.levels), key=level_order))}
    places: NDArray[np.intp] = np.array([place[level] for level in column.levels])[column.codes]
    return places


def _checked_numbers(column: Column, subject: str) -> Floats:
    if column.kind != "numbers" and not column.is_all_missing():
        levels = column.to_coded().levels
        texts = [level for level in levels if isinstance(level, str)]
        found = f"text, such as {least_like_a_number(texts)!r}" if texts else column.kind
        raise ValueError(f"{subject} must hold numbers, but it holds {found}")
    numbers = np.ascontiguousarray(column.to_numbers(), dtype=np.float64)
    if not -_LIMIT <= numbers.min() <= numbers.max() <= _LIMIT:
        _refuse_rows(np.isnan(numbers), subject, "NaN (a missing value)")
        _refuse_rows(np.isinf(numbers), subject, "infinity")
        _refuse_rows(np.abs(numbers) > _LIMIT, subject, f"a value beyond the limit of {_LIMIT}")
    return numbers


def read_weights(values: Any, rows: int, subject: str) -> Floats | None:
    if values is None:
        return None
    weights = read_numbers(np.full(rows, values) if np.isscalar(values) else values, rows, subject)
    _refuse_rows(weights < 0, subject, "a negative weight")
    return weights


def read_labels(values: Any, rows: int, subject: str) -> tuple[NDArray[Any], NDArray[Any]]:
    """The sorted distinct labels, in the caller's own type, and each row's index among them."""
    vector = _checked_vector(values, rows, subject)
    column = read_vector(vector, subject)
    if column.kind not in ("numbers", "text") and not column.is_all_missing():
        raise ValueError(
            f"Unknown label type: the labels in {subject} must be all strings or all numbers. "
            "Convert others with astype(str)."
        )
    if isinstance(column, Coded):
        _refuse_missing(column, subject, "NaN (a missing label)")
        labels = as_array(column.values, subject)
        if isinstance(vector, np.ndarray) and vector.dtype.kind in "US":
            labels = labels.astype(vector.dtype)
        classes, order = np.unique(labels, return_inverse=True)
        return classes, order[column.codes]

    labels = np.asarray(vector if isinstance(vector, np.ndarray) else vector.to_numpy())
    if column.values.dtype.kind == "f":
        _refuse_rows(np.isnan(column.values), subject, "NaN (a missing label)")
        _refuse_rows(np.isinf(column.values), subject, "infinity")
    if labels.dtype.kind in "biu" and 0 <= labels.min() <= labels.max() < 256:
        # The usual case, which counting does several times as fast as sorting.
        small = labels.astype(np.uint8)
        is_present = np.bincount(small) > 0
        indices = (np.cumsum(is_present) - 1).astype(np.uint8)[small]
        return np.flatnonzero(is_present).astype(labels.dtype), indices
    classes = np.unique(labels)
    return classes, np.searchsorted(classes, labels)


def require_classes(classes: NDArray[Any], rows: int) -> None:
    """Fractions can be labels, such as half-star ratings, but only a few that recur."""
    is_many = len(classes) > max(2, min(_MAX_FRACTIONAL_CLASSES, rows // 2))
    if is_many and any(kind_of(type(c)) == "numbers" and c != int(c) for c in classes.tolist()):
        raise ValueError(
            f"Unknown label type: y looks continuous, with {len(classes)} distinct values. "
            "Use a regressor, or pass the labels as strings."
        )
    if len(classes) > _MAX_CLASSES:
        raise ValueError(
            f"y has {len(classes)} distinct labels or more, and the limit is {_MAX_CLASSES} "
            "classes. If these are amounts, use a regressor."
        )


def match_labels(labels: NDArray[Any], classes: NDArray[Any]) -> NDArray[np.intp]:
    """Each label's index among `classes`, or -1."""
    known = {label: index for index, label in enumerate(classes.tolist())}
    return np.array([known.get(label, -1) for label in labels.tolist()])


def class_factors(class_weight: Any, classes: NDArray[Any], totals: Floats) -> Floats:
    """Each class's weight, given the total weight of its rows."""
    if isinstance(class_weight, str) and class_weight == "balanced":
        balanced: Floats = totals[totals > 0].mean() / np.where(totals > 0, totals, np.inf)
        return balanced
    if not isinstance(class_weight, Mapping):
        raise ValueError(f"class_weight must be None, 'balanced' or a dict, not {class_weight!r}")
    labels = classes.tolist()
    # A fold may lack a class, so spare keys are a mistake only while some class has no weight.
    unknown = [key for key in class_weight if key not in labels]
    if unknown and not all(label in class_weight for label in labels):
        raise ValueError(f"class_weight names {unknown[0]!r}, which is not a label in y")
    factors = [class_weight.get(label, 1) for label in labels]
    weights = read_weights(factors, len(factors), "class_weight")
    assert weights is not None
    return weights
