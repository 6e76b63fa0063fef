"""Reads a table from whatever holds it. Numeric arrays and sparse matrices are only viewed."""

from collections.abc import Mapping
from typing import Any

import narwhals as nw
import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from pyboost import _core
from pyboost._intake.columns import EXACT_IN_A_DOUBLE, read_array, readable
from pyboost._intake.frames import read_frame
from pyboost._intake.names import Chooser, choose_names, describe_column
from pyboost._intake.raw import RawTable
from pyboost._intake.series import Vector, read_vector

_MAX_COLUMNS = 2**24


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
    elif sparse.issparse(X):
        _require_two_dimensions(X.shape, subject)
        rows, width = X.shape if X.ndim == 2 else (0, 0)
        table = RawTable(rows, width, csr=_canonical_csr(X, subject) if rows else None)
    elif (named := _named_columns(X)) is not None:
        table = _read_named(named, choose, subject)
    elif (frame := read_frame(X, choose, subject)) is not None:
        table = frame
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


def as_vector(values: Any, subject: str) -> Vector:
    """A series stays one, since an array would lose its type. The shape is not checked."""
    if not isinstance(values, np.ndarray | list | tuple):
        series = nw.from_native(values, allow_series=True, pass_through=True)
        if isinstance(series, nw.Series):
            return series
    return as_array(values, subject)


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
    vectors = [as_vector(named[name], subject) for name in names]
    if any(len(vector.shape) != 1 or vector.shape != vectors[0].shape for vector in vectors):
        raise ValueError(f"each column of {subject} must be a sequence with one value per row")
    columns = {
        i: read_vector(vector, describe_column(names, i)) for i, vector in enumerate(vectors)
    }
    return RawTable(len(vectors[0]) if vectors else 0, len(names), names, columns)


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
