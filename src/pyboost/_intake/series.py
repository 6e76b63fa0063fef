"""Reads one column of a pandas, polars or Arrow frame."""

from typing import Any

import narwhals as nw
import numpy as np
from numpy.typing import NDArray

from pyboost._intake.columns import (
    EXACT_IN_A_DOUBLE,
    Coded,
    Column,
    code_objects,
    read_array,
    unsupported,
    used_codes,
)

type Vector = nw.Series[Any] | NDArray[Any]


def read_vector(vector: Vector, subject: str) -> Column:
    if isinstance(vector, np.ndarray):
        return read_array(vector, subject)
    if vector.implementation.is_pandas():
        return read_pandas_series(vector.to_native(), subject)
    return read_series(vector, subject)


def read_pandas_series(series: Any, subject: str) -> Column:
    if hasattr(series.dtype, "freq"):  # periods
        series = series.dt.to_timestamp()
    dtype = series.dtype
    if (isinstance(dtype, np.dtype) and dtype.kind != "O") or hasattr(dtype, "fill_value"):
        return read_array(series.to_numpy(), subject)
    if hasattr(dtype, "categories"):
        return _read_categorical(series.array, subject)
    return read_series(nw.from_native(series, series_only=True), subject)


def read_series(series: nw.Series[Any], subject: str) -> Column:
    dtype = series.dtype
    if dtype.is_float():  # first, since each question costs as much as reading a short column
        return read_array(series.to_numpy(), subject)
    if dtype.is_nested():
        raise unsupported(subject, f"its type is {dtype}")
    if dtype in (nw.Categorical, nw.Enum):
        coded = _factorize(series, subject)
        return Coded(coded.codes, coded.values, is_categorical=True)
    if dtype == nw.Datetime and getattr(dtype, "time_zone", None):
        series = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    if dtype in (nw.Datetime, nw.Duration):
        return read_array(series.to_numpy(), subject)
    if dtype == nw.Date and not series.implementation.is_pandas_like():
        return read_array(series.to_numpy(), subject)
    if dtype in (nw.Int128, nw.UInt128):  # NumPy has no such type
        return _factorize(series, subject)
    if dtype.is_integer() or dtype == nw.Boolean:
        return _read_numbers(series, subject)
    # Decimals and times come this way too: a library's cast of them can round differently.
    return _factorize(series, subject)


def _read_categorical(array: Any, subject: str) -> Coded:
    """Reads a pandas.Categorical, whose own codes need no hashing."""
    values = array.categories
    if values.dtype.kind == "c":
        raise ValueError(f"Complex data not supported, in {subject}")
    used, codes = used_codes(array.codes, len(values))
    return Coded(codes, (values if len(used) == len(values) else values[used]).tolist(), True)


def _read_numbers(series: nw.Series[Any], subject: str) -> Column:
    if series.null_count() == 0:
        return read_array(series.to_numpy(), subject)
    values = series.cast(nw.Float64).to_numpy() if series.dtype == nw.Boolean else series.to_numpy()
    if (np.abs(values) >= EXACT_IN_A_DOUBLE).any():
        return _factorize(series, subject)  # large identifiers must not merge
    return read_array(values, subject)


def _factorize(series: nw.Series[Any], subject: str) -> Coded:
    """Codes by each library's own hash table, which is several times as fast as a generic route."""
    native = series.to_native()
    if series.implementation.is_pandas_like():
        try:
            if native.dtype == object:
                # pandas 2 cuts strings at a NUL, unless they come with something else.
                padded = np.append(native.to_numpy(), np.array([None]))
                codes, values = nw.get_native_namespace(series).factorize(padded)
                codes = codes[:-1]
            else:
                codes, values = native.factorize()
        except TypeError as error:
            raise unsupported(subject, str(error)) from None
        if values.dtype.kind == "c":
            return read_array(np.asarray(values), subject).to_coded()
        return Coded(codes, values.tolist())
    if series.implementation.is_pyarrow() and series.dtype in (nw.String, nw.Categorical):
        if series.dtype == nw.Categorical:  # its chunks' dictionaries may differ, and hold nulls
            native = native.cast(native.type.value_type)
        encoded = native.dictionary_encode().combine_chunks()
        codes = encoded.indices.cast("int64").fill_null(-1).to_numpy()
        return Coded(codes, encoded.dictionary.to_pylist())
    if series.implementation.is_polars() and series.dtype in (nw.String, nw.Categorical, nw.Enum):
        polars = nw.get_native_namespace(series)
        text = native.alias("text").cast(polars.String)  # it would read ^a$ as a pattern
        values = text.unique(maintain_order=True).drop_nulls()
        codes = text.cast(polars.Enum(values)).to_physical().cast(polars.Int32).fill_null(-1)
        return Coded(codes.to_numpy(), values.to_list())
    return code_objects(series.to_list(), subject)
