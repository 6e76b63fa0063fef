"""Reads a table from whatever holds it. Numeric arrays and sparse matrices are only viewed."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

import narwhals as nw
import numpy as np
from narwhals.dependencies import is_pandas_dataframe, is_polars_dataframe
from numpy.typing import NDArray
from scipy import sparse

from pyboost import _core
from pyboost._intake.columns import EXACT_IN_A_DOUBLE, Column, Numbers, read_array, readable
from pyboost._intake.series import read_categorical, read_series

_SHORT_FRAME, _SMALL_FRAME, _WORTH_A_BLOCK = 8192, 2**20, 8

_MAX_COLUMNS = 2**24

Names = Sequence[Hashable]
# Given a table's column names and what to call it, the names to read, in order.
Chooser = Callable[[Names, str], Names]


@dataclass(frozen=True)
class RawTable:
    """A column is in `columns` if it is there, and otherwise in `matrix` or `csr`."""

    rows: int
    width: int
    names: Names | None = None
    columns: dict[int, Column] = field(default_factory=dict)
    matrix: NDArray[Any] | None = None
    csr: Any = None

    @property
    def typed_columns(self) -> Collection[int]:
        """Those that came with a type of their own, as an array's do not."""
        is_frame = self.names is not None and self.matrix is not None
        return range(self.width) if is_frame else list(self.columns)

    def column(self, index: int) -> Column:
        if index in self.columns:
            return self.columns[index]
        if self.matrix is not None:
            return Numbers(self.matrix[:, index])
        return Numbers(readable(self.csr[:, [index]].toarray().ravel()))

    def view(self, cells: dict[int, NDArray[Any]], absent: float = 0) -> _core.Table:
        """The core's view, with `cells` in place of some columns."""
        csr = self.csr
        parts = None if csr is None else (csr.indptr, csr.indices, readable(csr.data))
        return _core.Table(
            self.rows, self.width, matrix=self.matrix, csr=parts, columns=cells, absent=absent
        )


def describe_column(names: Names | None, index: int) -> str:
    return f"column {index if names is None else names[index]!r}"


def find_columns(
    entries: Iterable[Any], names: Names | None, width: int, setting: str
) -> list[int]:
    """The positions of columns that a setting gives by name, or else by position."""
    places = {name: index for index, name in enumerate(names or ())}
    found = []
    for entry in entries:
        if isinstance(entry, Hashable) and entry in places:
            found.append(places[entry])
        elif isinstance(entry, Integral) and 0 <= int(entry) < width:
            found.append(int(entry))
        else:
            raise ValueError(f"{setting} lists {entry!r}, which is not a column of X")
    return found


def choose_names(present: Names, subject: str, wanted: Names | None = None) -> Names:
    """The `wanted` names, or else all. Raises unless each is present once."""
    if type(present) is list and present == wanted:
        return present
    counts = Counter(present)
    names = list(present if wanted is None else wanted)
    if absent := [name for name in names if name not in counts]:
        spare = list(counts - Counter(names))
        raise ValueError(
            f"{subject} lacks columns that the model was fitted with: {_list(absent)}"
            + (f". It has others: {_list(spare)}" if spare else "")
        )
    if repeated := [name for name in dict.fromkeys(names) if counts[name] > 1]:
        raise ValueError(f"{subject} has more than one column named {_list(repeated)}")
    return names


def _list(names: Names) -> str:
    return ", ".join(map(repr, names[:10])) + (f" and {len(names) - 10} more" if names[10:] else "")


def is_dask(X: Any) -> bool:
    return type(X).__module__.startswith(("dask.array", "dask.dataframe"))


def read_table(X: Any, choose: Chooser = choose_names, subject: str = "X") -> RawTable:
    """Read `X`. If it has column names, read just the chosen ones."""
    if isinstance(X, np.ndarray) and not X.dtype.names:
        table = _read_array(X, subject)
    elif is_dask(X):
        raise TypeError(
            f"{subject} is a Dask collection, which this call cannot take: compute() it first, or "
            "a sample of it. The engine's fit takes one as X, and so do the predict methods."
        )
    elif is_pandas_dataframe(X):
        present = X.columns.tolist()
        table = _read_pandas(X, present, choose(present, subject))
    elif is_polars_dataframe(X) and (floats := _polars_floats(X, choose, subject)):
        table = floats
    elif sparse.issparse(X):
        _require_two_dimensions(X.shape, subject)
        table = RawTable(X.shape[0], X.shape[1], csr=_canonical_csr(X, subject))
    elif (named := _named_columns(X)) is not None:
        table = _read_named(named, choose, subject)
    elif (frame := _as_frame(X, choose, subject)) is not None:
        table = _read_frame(frame, choose, subject)
    else:
        table = _read_array(as_array(X, subject), subject)
    if table.rows == 0 or table.width == 0:
        raise ValueError(
            f"{subject} is empty: it has 0 {'feature' if table.rows else 'sample'}(s) "
            f"(shape={(table.rows, table.width)}) while a minimum of 1 is required."
        )
    return table


def as_array(values: Any, subject: str) -> NDArray[Any]:
    try:
        array: NDArray[Any] = np.asanyarray(values)
    except ValueError as error:
        raise ValueError(f"{subject} has rows of different lengths") from error
    if not isinstance(values, list | tuple):
        return array
    # One string would turn every number into text, and one float would round large integers.
    kind = array.dtype.kind
    if kind in "US" or (kind == "f" and (np.abs(array) >= EXACT_IN_A_DOUBLE).any()):
        return np.asarray(values, dtype=object)
    return array


def _require_two_dimensions(shape: tuple[int, ...], subject: str) -> None:
    if len(shape) != 2 and shape != (0,):
        raise ValueError(
            f"{subject} must have rows and columns, but its shape is {shape}. Reshape your data "
            "with reshape(-1, 1) if it is one column, or reshape(1, -1) if it is one row."
        )
    require_within_limits(shape, subject)


def require_within_limits(shape: tuple[int, ...], subject: str) -> None:
    limits = {"rows": _core.MAX_ROWS, "columns": _MAX_COLUMNS}
    for size, (name, most) in zip(shape, limits.items(), strict=False):
        if size > most:
            raise ValueError(f"{subject} has {size:,} {name}, and the limit is {most:,}")


def _read_array(array: NDArray[Any], subject: str) -> RawTable:
    if array.ndim == 0:
        raise TypeError(
            f"{subject} must be an array, a list of rows, a data frame or a sparse matrix, "
            f"not {type(array.item()).__name__}"
        )
    _require_two_dimensions(array.shape, subject)
    if array.ndim == 1:
        return RawTable(0, 0)
    rows, width = array.shape
    if not np.ma.is_masked(array):
        array = np.asarray(array)
        if array.dtype.kind in "biuf":
            return RawTable(rows, width, matrix=readable(array))
    columns = {i: read_array(array[:, i], describe_column(None, i)) for i in range(width)}
    return RawTable(rows, width, columns=columns)


def _named_columns(X: Any) -> Mapping[Any, Any] | None:
    """The columns of a record array, a dict of columns, or a list of rows that carry names."""
    if isinstance(X, np.ndarray):
        return {name: X[name] for name in X.dtype.names or ()}
    if isinstance(X, Mapping):
        return X
    if not (isinstance(X, list | tuple) and X):
        return None
    rows = [row._asdict() for row in X] if all(hasattr(row, "_asdict") for row in X) else X
    if not all(hasattr(row, "keys") and hasattr(row, "get") for row in rows):
        return None
    names = dict.fromkeys(name for row in rows for name in row.keys())  # noqa: SIM118
    return {name: [row.get(name) for row in rows] for name in names}


def _read_named(named: Mapping[Any, Any], choose: Chooser, subject: str) -> RawTable:
    names = choose(list(named), subject)
    arrays = [as_array(named[name], subject) for name in names]
    if any(array.ndim != 1 or array.shape != arrays[0].shape for array in arrays):
        raise ValueError(f"each column of {subject} must be a sequence with one value per row")
    columns = {i: read_array(array, describe_column(names, i)) for i, array in enumerate(arrays)}
    return RawTable(len(arrays[0]) if arrays else 0, len(names), names, columns)


def _canonical_csr(matrix: Any, subject: str) -> Any:
    """The matrix as CSR with each entry once. The caller's own object is never changed."""
    if matrix.dtype.kind == "c":
        raise ValueError(f"Complex data not supported, in {subject}")
    try:
        # SciPy's conversions trust the indices, so they are checked first, on a new object.
        if matrix.format in ("csr", "csc", "bsr"):
            matrix = type(matrix)((matrix.data, matrix.indices, matrix.indptr), shape=matrix.shape)
            matrix.check_format(full_check=True)
        elif matrix.format == "coo":
            matrix = type(matrix)((matrix.data, matrix.coords), shape=matrix.shape)
    except ValueError as error:
        raise ValueError(f"{subject} is a malformed sparse matrix: {error}") from None
    csr = matrix.tocsr()
    if not csr.has_canonical_format:
        csr = csr.copy()
        csr.sum_duplicates()
    return csr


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


def _read_frame(frame: nw.DataFrame[Any], choose: Chooser, subject: str) -> RawTable:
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
        if hasattr(series.dtype, "freq"):  # periods
            series = series.dt.to_timestamp()
        if isinstance(series.dtype, np.dtype) and series.dtype.kind != "O":
            columns[index] = read_array(series.to_numpy(), label)
        elif hasattr(series.dtype, "categories"):
            columns[index] = read_categorical(series.array, label)
        elif not hasattr(series.dtype, "fill_value"):
            columns[index] = read_series(nw.from_native(series, series_only=True), label)
        elif series.dtype.subtype.kind in "biuf" and _is_zero(series.dtype.fill_value):
            stored[index] = series.array
        else:
            columns[index] = read_array(series.to_numpy(), label)
    csr = _join_sparse(stored, len(frame), len(names)) if stored else None
    return RawTable(len(frame), len(names), names, columns, csr=csr)


def _is_zero(value: object) -> bool:
    return isinstance(value, int | float | np.generic) and bool(value == 0)


def _join_sparse(arrays: dict[int, Any], rows: int, width: int) -> Any:
    """One matrix from pandas' sparse columns, each at its place in the frame."""
    values = np.concatenate([array.sp_values for array in arrays.values()])
    row = np.concatenate([array.sp_index.indices for array in arrays.values()])
    column = np.repeat(list(arrays), [array.npoints for array in arrays.values()])
    return sparse.csr_array((values, (row, column)), shape=(rows, width))
