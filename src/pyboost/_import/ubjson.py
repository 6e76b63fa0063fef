"""Reads the UBJSON that XGBoost writes. Its typed arrays become views, with no work per item."""

import struct
from typing import Any

import numpy as np

_CODES = dict(zip(b"iUIlLdD", "bBhiqfd", strict=True))
_SCALARS = {marker: struct.Struct(f">{code}") for marker, code in _CODES.items()}
_DTYPES = {marker: np.dtype(f">{code}") for marker, code in _CODES.items()}
_CONSTANTS = dict(zip(b"TFZ", (True, False, None), strict=True))
_OBJECT, _OBJECT_END, _ARRAY, _TYPED, _STRING = b"{}[$S"
_EMPTY = np.empty(0, np.int64)
_length = struct.Struct(">xq").unpack_from  # XGBoost gives every length as "L" and eight bytes


def _fields(data: bytes, at: int) -> tuple[dict[str, Any], int]:
    fields: dict[str, Any] = {}
    while data[at] != _OBJECT_END:
        end = at + 9 + _length(data, at)[0]
        key = data[at + 9 : end].decode()
        fields[key], at = _value(data, end)
    return fields, at + 1


def _value(data: bytes, at: int) -> tuple[Any, int]:
    """The value that begins `at` a byte, and where it ends."""
    marker = data[at]
    if marker == _ARRAY and data[at + 1] == _TYPED:
        count = _length(data, at + 4)[0]
        array = np.frombuffer(data, _DTYPES[data[at + 2]], count, at + 13) if count else _EMPTY
        return array, at + 13 + array.nbytes
    if marker == _STRING:
        end = at + 10 + _length(data, at + 1)[0]
        return data[at + 10 : end].decode(), end
    if marker == _OBJECT:
        return _fields(data, at + 1)
    if marker == _ARRAY:
        items, at = [None] * _length(data, at + 2)[0], at + 11
        for index in range(len(items)):
            items[index], at = _value(data, at)
        return items, at
    if marker in _CONSTANTS:
        return _CONSTANTS[marker], at + 1
    scalar = _SCALARS[marker]
    return scalar.unpack_from(data, at + 1)[0], at + 1 + scalar.size


def loads(data: bytes) -> Any:
    return _value(data, 0)[0]
