"""Reads pandas, polars and Arrow frames."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import narwhals as nw
import numpy as np
from narwhals.dependencies import is_pandas_dataframe, is_polars_dataframe
from numpy.typing import NDArray
from scipy import sparse

from pyboost._intake.columns import EXACT_IN_A_DOUBLE, Column, Numbers, readable
from pyboost._intake.names import Chooser, Names, describe_column
from pyboost._intake.raw import RawTable
from pyboost._intake.series import read_pandas_series, read_series

_SHORT_FRAME, _SMALL_FRAME, _WORTH_A_BLOCK = 8192, 2**20, 8


def read_frame(X: Any, choose: Chooser, subject: str) -> RawTable | None:
    """None if X is no frame."""
    # The first two spare a short frame the cost of wrapping it.
    if is_pandas_dataframe(X):
        present = X.columns.tolist()
        return _read_pandas(X, present, choose(present, subject))
    if is_polars_dataframe(X) and (floats := _polars_floats(X, choose, subject)):
        return floats
    frame = _as_frame(X, choose, subject)
    return None if frame is None else _read_wrapped(frame, choose, subject)


def _as_frame(X: Any, choose: Chooser, subject: str) -> nw.DataFrame[Any] | None:
    if isinstance(X, list | tuple):
        return None
    if type(X).__name__ in ("RecordBatch", "RecordBatchReader"):
        return nw.from_arrow(X, backend="pyarrow")
    try:
        frame = nw.from_native(X, pass_through=True)
    except nw.exceptions.DuplicateError:
        present = list(getattr(X, "column_names", None) or X.columns)
        names = choose(present, subject)  # repeats among unused columns are harmless
        frame = nw.from_native(X.select(names) if hasattr(X, "column_names") else X[names])
    if isinstance(frame, nw.LazyFrame):
        raise TypeError(f"{subject} is a lazy frame: collect it first")
    return frame if isinstance(frame, nw.DataFrame) else None


def _read_wrapped(frame: nw.DataFrame[Any], choose: Chooser, subject: str) -> RawTable:
    names = choose(frame.columns, subject)
    if frame.implementation.is_pandas():
        return _read_pandas(frame.to_native(), frame.columns, names)
    columns = {
        index: read_series(frame.get_column(str(name)), describe_column(names, index))
        for index, name in enumerate(names)
    }
    return RawTable(len(frame), len(names), names, columns)


def _is_short(frame: Any) -> bool:
    """Whether its columns are cheaper to copy together than to fetch one by one."""
    rows, width = frame.shape
    return bool(width >= _WORTH_A_BLOCK and (rows <= _SHORT_FRAME or rows * width <= _SMALL_FRAME))


def _polars_floats(frame: Any, choose: Chooser, subject: str) -> RawTable | None:
    """A short frame that has just the chosen columns, and all of one float type."""
    if not _is_short(frame):
        return None
    dtypes, names = frame.dtypes, frame.columns
    is_uniform = dtypes[0].is_float() and len(set(map(type, dtypes))) == 1
    if not is_uniform or choose(names, subject) != names:
        return None
    return RawTable(frame.height, frame.width, names, matrix=readable(frame.to_numpy()))


def _numeric_blocks(
    frame: Any, present: Names, names: Names
) -> Iterator[tuple[list[int], NDArray[Any]]]:
    """Columns that share a dtype: their places among `names`, and their matrix."""
    place_of = {name: place for place, name in enumerate(present)}
    dtypes, places = frame.dtypes.tolist(), [place_of[name] for name in names]
    groups = defaultdict(list)
    for index, place in enumerate(places):
        if isinstance(dtype := dtypes[place], np.dtype) and dtype.kind in "biuf":
            groups[dtype].append(index)
    for indices in groups.values():
        if len(indices) >= _WORTH_A_BLOCK:
            taken = [places[index] for index in indices]
            block = frame if taken == list(range(len(dtypes))) else frame.take(taken, axis=1)
            yield indices, readable(block.to_numpy())


def _read_pandas(frame: Any, present: Names, names: Names) -> RawTable:
    columns: dict[int, Column] = {}
    for indices, block in _numeric_blocks(frame, present, names) if _is_short(frame) else ():
        if len(indices) == len(names) and block.dtype.kind == "f":
            return RawTable(len(frame), len(names), names, matrix=block)
        columns |= zip(indices, map(Numbers, block.T), strict=True)
    stored = {}
    for index, name in enumerate(names):
        if index in columns:
            continue
        series, label = frame[name], describe_column(names, index)
        if _is_stored_sparsely(series):
            stored[index] = series.array
        else:
            columns[index] = read_pandas_series(series, label)
    csr = _join_sparse(stored, len(frame), len(names)) if stored else None
    return RawTable(len(frame), len(names), names, columns, csr=csr)


def _is_stored_sparsely(series: Any) -> bool:
    """Whether it can join a sparse matrix of doubles, where an absent entry is zero."""
    dtype = series.dtype
    if not hasattr(dtype, "fill_value") or dtype.subtype.kind not in "biuf":
        return False
    is_zero = isinstance(dtype.fill_value, int | float | np.generic) and dtype.fill_value == 0
    is_exact = dtype.subtype.kind == "f" or (abs(series.array.sp_values) < EXACT_IN_A_DOUBLE).all()
    return bool(is_zero and is_exact)


def _join_sparse(arrays: dict[int, Any], rows: int, width: int) -> Any:
    """One matrix from pandas' sparse columns, each at its place in the frame."""
    values = np.concatenate([array.sp_values for array in arrays.values()])
    row = np.concatenate([array.sp_index.indices for array in arrays.values()])
    column = np.repeat(list(arrays), [array.npoints for array in arrays.values()])
    return sparse.csr_array((values, (row, column)), shape=(rows, width))
