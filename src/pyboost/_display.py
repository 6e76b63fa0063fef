"""Columns and cells as people know them, for explanations and plots."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyboost._intake.columns import Coded, Kind
from pyboost._intake.schema import Schema
from pyboost._intake.targets import Floats

LATEST_TIME = 2.0**62  # in microseconds


def column_labels(schema: Schema) -> list[str]:
    if schema.names is None:
        return [f"x[{index}]" for index in range(schema.width)]
    return list(map(str, schema.names))


def as_times(microseconds: Floats, kind: Kind) -> NDArray[np.object_]:
    """Dates, or durations and times of day, as Python's objects. None is missing."""
    is_known = np.abs(microseconds) < LATEST_TIME
    whole = np.floor(np.where(is_known, microseconds, 0)).astype(np.int64)
    times = whole.astype("datetime64[us]" if kind == "dates" else "timedelta64[us]")
    return np.where(is_known, times.astype(object), np.array(None))


def read_cells(X: Any, schema: Schema, model: str) -> tuple[Floats, NDArray[np.object_] | None]:
    """The table as numbers and codes, and if any are not plain numbers, as values to show."""
    table = schema.read(X, model)
    numbers = schema.encode(table).to_matrix()
    if not (schema.levels or schema.kinds):
        return numbers, None
    shown = numbers.astype(object)
    for index, kind in schema.kinds.items():
        shown[:, index] = as_times(numbers[:, index], kind)
    for index, known in schema.levels.items():
        if isinstance(column := table.column(index), Coded):
            levels, codes = [*column.levels, None], column.codes
        else:  # an imported model has only its own codes left
            levels, cells = [*known.codes, "missing or unseen"], numbers[:, index]
            codes = np.where((cells >= 0) & (cells < len(known.codes)), cells, -1).astype(np.intp)
        texts = ["missing" if level is None else str(level) for level in levels]
        shown[:, index] = np.array(texts, object)[codes]
    return numbers, shown
