"""The two forms of a column, whatever library it came from: numbers, and coded values."""

import datetime as dt
import numbers
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

# Dates, times and durations become microseconds, which doubles hold exactly until the year 2255.
type Kind = Literal["numbers", "dates", "durations", "times", "text", "objects"]

EXACT_IN_A_DOUBLE = 2**53

_MICROSECOND = dt.timedelta(microseconds=1)
_EPOCH = dt.datetime(1970, 1, 1, tzinfo=dt.UTC)
_KINDS: list[tuple[tuple[type, ...], Kind]] = [
    ((str, bytes), "text"),
    ((dt.date, np.datetime64), "dates"),
    ((dt.timedelta, np.timedelta64), "durations"),  # before numbers: NumPy calls it an integer
    ((dt.time,), "times"),
    ((numbers.Real, Decimal, np.bool_), "numbers"),
]


@dataclass(frozen=True)
class Numbers:
    """Values in a dtype that the core reads. NaN is missing."""

    values: NDArray[Any]
    kind: Kind = "numbers"

    def __len__(self) -> int:
        return len(self.values)

    def to_numbers(self) -> NDArray[Any]:
        return self.values

    def to_coded(self) -> Coded:
        levels, codes = np.unique(self.values, return_inverse=True)
        return Coded(codes, levels.tolist(), number_kind=self.kind)

    def is_all_missing(self) -> bool:
        return bool(np.isnan(self.values[0]) and np.isnan(self.values).all())


@dataclass(frozen=True)
class Coded:
    """Row i holds `values[codes[i]]`, or is missing if its code is -1. Every value is used."""

    codes: NDArray[Any]
    values: list[Any]
    is_categorical: bool = False  # whether its dtype says so
    number_kind: Kind = "numbers"  # what the numbers among its values stand for

    def __len__(self) -> int:
        return len(self.codes)

    @cached_property
    def _types(self) -> set[type]:
        return set(map(type, self.values))

    @cached_property
    def kinds(self) -> set[Kind]:
        """The kinds of its values, missing ones aside."""
        if self._types == {str}:
            return {"text"}
        kinds = map(kind_of, set(map(type, self.present_values)))
        return {self.number_kind if kind == "numbers" else kind for kind in kinds}

    @cached_property
    def present_values(self) -> list[Any]:
        if self._types <= {str, int}:
            return self.values
        return [value for value in self.values if not _is_missing(value)]

    @property
    def kind(self) -> Kind:
        return next(iter(self.kinds)) if len(self.kinds) == 1 else "objects"

    @cached_property
    def levels(self) -> list[Hashable]:
        """Its values, in a form that is equal whatever the dtype. None is missing."""
        return self.values if self._types <= {str, int} else list(map(_level, self.values))

    @cached_property
    def keys(self) -> list[Hashable]:
        """Its levels as a category matches them: 0.1 is one level in float32 and float64."""
        return self.levels if self._types <= {str, int} else list(map(_key, self.levels))

    def sorted_keys(self) -> list[Hashable]:
        """Each once, with None last."""
        keys: list[Any] = list(dict.fromkeys(self.keys))
        return sorted(keys) if self._types in ({str}, {int}) else sorted(keys, key=level_order)

    def to_numbers(self) -> NDArray[np.float64]:
        numbers: NDArray[np.float64] = np.array([*self.levels, None], dtype=np.float64)[self.codes]
        return numbers

    def to_coded(self) -> Coded:
        return self

    def is_all_missing(self) -> bool:
        return not self.kinds

    def select(self, rows: NDArray[np.intp] | slice) -> Coded:
        """These rows, with only the values that they use."""
        used, codes = used_codes(self.codes[rows], len(self.values))
        return replace(self, codes=codes, values=[self.values[i] for i in used])


type Column = Numbers | Coded


def used_codes(codes: NDArray[Any], count: int) -> tuple[NDArray[np.intp], NDArray[Any]]:
    """Which of `count` codes are used, and the codes renumbered among those. -1 stays as it is."""
    codes = codes.astype(np.intp, copy=False)
    is_used = np.zeros(count + 1, dtype=bool)
    is_used[codes] = True
    used = np.flatnonzero(is_used[:-1])
    if len(used) == count:
        return used, codes
    renumbered = np.full(count + 1, -1)
    renumbered[used] = np.arange(len(used))
    return used, renumbered.take(codes)


def kind_of(value_type: type) -> Kind:
    return next((kind for types, kind in _KINDS if issubclass(value_type, types)), "objects")


def level_order(level: Any) -> tuple[int, float, str]:
    if isinstance(level, int | float):
        return (0, level, "")
    return (1, 0, level) if isinstance(level, str) else (2 + (level is None), 0, repr(level))


def _is_missing(value: Any) -> bool:
    # NaN and NaT differ from themselves, and pandas' NA will not say.
    try:
        return value is None or bool(value != value)
    except TypeError:
        return True


def _level(value: Any) -> Hashable:
    if _is_missing(value):
        return None
    if isinstance(value, np.datetime64 | np.timedelta64):
        return float(_microseconds(np.array([value]))[0])
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, bytes):
        return value.decode(errors="surrogateescape")
    if isinstance(value, Decimal):
        return int(value) if value.is_finite() and value == int(value) else float(value)
    if isinstance(value, dt.time):
        value = dt.datetime.combine(_EPOCH, value)
    if isinstance(value, dt.date) and not isinstance(value, dt.datetime):
        value = dt.datetime.combine(value, dt.time())
    if isinstance(value, dt.datetime):
        value = (value if value.tzinfo else value.replace(tzinfo=dt.UTC)) - _EPOCH
    if isinstance(value, dt.timedelta):
        return value // _MICROSECOND + getattr(value, "nanoseconds", 0) % 1000 / 1000
    level: Hashable = value
    return level


def _key(level: Hashable) -> Hashable:
    if not isinstance(level, float) or level.is_integer() or abs(level) > 2**24:
        return level
    single = np.float32(level)
    return float(str(single)) if float(single) == level else level


def _microseconds(times: NDArray[Any]) -> NDArray[np.float64]:
    if np.datetime_data(times.dtype)[0] in ("Y", "M"):
        times = times.astype(f"{times.dtype.kind}8[D]")
    ticks = times.astype(np.int64)
    tick, microsecond = np.ones(1, times.dtype.str.replace("M8", "m8"))[0], np.timedelta64(1, "us")
    if tick >= microsecond:
        result = ticks * float(tick / microsecond)
    else:
        whole, rest = np.divmod(ticks, microsecond // tick)
        result = whole + rest / (microsecond // tick)
    return np.where(np.isnat(times), np.nan, result)


def readable(array: NDArray[Any]) -> NDArray[Any]:
    """A real-valued array in a dtype that the core reads: itself, for all the usual ones."""
    dtype = array.dtype
    if dtype.kind == "b":
        return array.view(np.uint8)
    if dtype.kind == "f" and dtype.itemsize not in (4, 8):
        return array.astype(np.float32 if dtype.itemsize < 4 else np.float64)
    return array if dtype.isnative else array.astype(dtype.newbyteorder("="))


def code_objects(values: Iterable[Any], subject: str) -> Coded:
    codes: dict[Hashable, int] = {}
    try:
        coded = [codes.setdefault(value, len(codes)) for value in values]
    except TypeError as error:
        raise unsupported(subject, str(error)) from None
    return Coded(np.array(coded, dtype=np.intp), list(codes))


def unsupported(subject: str, found: str) -> TypeError:
    return TypeError(
        f"{subject} cannot be used ({found}): each value in the argument must be a string, "
        "a number, a boolean, a date, a time or a duration"
    )


def read_array(array: NDArray[Any], subject: str) -> Column:
    """Read a one-dimensional array. `subject` names it in messages."""
    if isinstance(array, np.ma.MaskedArray):
        column, masked = read_array(array.data, subject), np.ma.getmaskarray(array)
        if isinstance(column, Coded):
            return Coded(np.where(masked, -1, column.codes), column.values).select(slice(None))
        return Numbers(np.where(masked, np.nan, column.values), column.kind)
    kind = array.dtype.kind
    if kind in "biuf":
        return Numbers(readable(array))
    if kind in "Mm":
        return Numbers(_microseconds(array), "dates" if kind == "M" else "durations")
    if kind == "c":
        raise ValueError(f"Complex data not supported, in {subject}")
    return code_objects(array.tolist(), subject)
