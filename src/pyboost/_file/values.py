"""Settings, names, levels and labels as JSON. A value that JSON lacks is `{"tag": content}`."""

import datetime as dt
import math
import sys
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyboost._stump import Stump

_PLAIN = {str, int, bool, type(None)}
_TAGGED = {float, list, tuple, frozenset, dict, bytes, Decimal, dt.date, np.ndarray, Stump}
_ARRAY_KINDS = "biufUSO"


@dataclass(frozen=True)
class StandIn:
    """Takes the place of an object that could be rebuilt only by running its code."""

    type_name: str
    text: str = ""

    @classmethod
    def of(cls, value: object, text: str = "") -> StandIn:
        return cls(type(value).__qualname__, text)

    def __repr__(self) -> str:
        return self.text or f"<a {self.type_name}, which the model file could not hold>"


class Unsavable(TypeError):
    pass


def encode(value: Any, objects: list[Any] | None) -> Any:
    """Without `objects`, a value may come back as an equal one of a plainer type, or be Unsavable.

    With them, every value comes back as it was: those that JSON cannot hold are added there.
    """
    kind = type(value)
    if kind in _PLAIN or (kind is float and math.isfinite(value)):
        return value
    is_odd_array = kind is np.ndarray and (value.ndim != 1 or value.dtype.kind not in _ARRAY_KINDS)
    if objects is not None and (kind not in _TAGGED or is_odd_array):
        objects.append(value)
        return {"object": len(objects) - 1}
    if is_odd_array:
        raise Unsavable(value)

    def each(items: Any) -> list[Any]:
        items = list(items)
        return items if set(map(type, items)) <= _PLAIN else [encode(i, objects) for i in items]

    match value:
        case np.bool_() | np.integer():
            return value.item()
        case float() | np.floating():
            return float(value) if math.isfinite(value) else {"float": str(float(value))}
        case str():
            return str.__str__(value)
        case int():
            return int(value)
        case bytes():
            return {"bytes": value.hex()}
        case Decimal():
            return {"decimal": str(value)}
        case dt.date():
            return {"datetime" if isinstance(value, dt.datetime) else "date": value.isoformat()}
        case StandIn():
            return {"stand_in": [value.type_name, value.text]}
        case np.ndarray():
            return {"array": [value.dtype.str, each(value.tolist())]}
        case tuple():
            return {"stump" if isinstance(value, Stump) else "tuple": each(value)}
        case frozenset():
            return {"set": sorted(each(value), key=repr)}
        case Mapping():
            return {"dict": [each(value.keys()), each(value.values())]}
        case Collection():
            return each(value)
    if (pandas := sys.modules.get("pandas")) and isinstance(value, pandas.Interval):
        return {"interval": each([value.left, value.right, value.closed])}
    raise Unsavable(value)


def _interval(content: list[Any]) -> Any:
    import pandas  # the levels of pandas.cut equal nothing but its own intervals

    left, right, closed = content
    ends = (pandas.Timestamp(end) if isinstance(end, dt.date) else end for end in (left, right))
    return pandas.Interval(*ends, closed)


_DECODERS: dict[str, Callable[[Any], Any]] = {
    "float": float,
    "bytes": bytes.fromhex,
    "decimal": Decimal,
    "date": dt.date.fromisoformat,
    "datetime": dt.datetime.fromisoformat,
    "stand_in": lambda content: StandIn(*map(str, content)),
    "stump": Stump._make,
    "tuple": tuple,
    "set": frozenset,
    "dict": lambda content: dict(zip(*content, strict=True)),
    "interval": _interval,
}


@dataclass
class Decoder:
    objects: list[Any]
    array_bytes_left: int = 2**28  # an array of strings can be far larger than its text

    def _array(self, name: str, items: list[Any]) -> NDArray[Any]:
        dtype = np.dtype(name) if name[0] in "<>|" and name[1] in _ARRAY_KINDS else None
        if dtype is None or dtype.kind not in _ARRAY_KINDS:
            raise ValueError(f"an array has the type {name!r}")
        self.array_bytes_left -= dtype.itemsize * len(items)
        if self.array_bytes_left < 0:
            raise ValueError("its arrays are too large")
        return np.fromiter(items, dtype, len(items))

    def __call__(self, value: Any) -> Any:
        if type(value) is list:
            is_flat = set(map(type, value)).isdisjoint([list, dict])
            return value if is_flat else list(map(self, value))
        if type(value) is not dict:
            return value
        ((tag, content),) = value.items()
        if tag == "object":
            return self.objects[content]
        return self._array(*self(content)) if tag == "array" else _DECODERS[tag](self(content))
