"""Monotone and interaction constraints, from column names to positions."""

from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any

from pyboost._intake.names import describe_column, find_columns
from pyboost._intake.schema import Schema


def _is_list(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping)


def monotone_directions(given: Any, schema: Schema) -> list[int]:
    """One per column, or none if no column is constrained."""
    name = "monotone_constraints"
    if given is None:
        return []
    if hasattr(given, "items"):
        keys, values = [key for key, _ in given.items()], [value for _, value in given.items()]
        columns = find_columns(keys, schema.names, schema.width, name)
    elif _is_list(given) and len(values := list(given)) == schema.width:
        columns = list(range(schema.width))
    else:
        raise ValueError(
            f"{name} must be a dict by column, or a list with an entry for each of the "
            f"{schema.width} columns, not {given!r}"
        )
    directions = [0] * schema.width
    for column, value in zip(columns, values, strict=True):
        subject = describe_column(schema.names, column)
        if not isinstance(value, Real) or value not in (-1, 0, 1):
            raise ValueError(f"{name} must give 1, -1 or 0 for {subject}, not {value!r}")
        if value and column in schema.levels:
            raise ValueError(f"{name} cannot apply to {subject}, whose categories have no order")
        directions[column] = int(float(value))
    return directions if any(directions) else []


def interaction_groups(given: Any, schema: Schema) -> list[list[int]] | None:
    name = "interaction_constraints"
    if given is None:
        return None
    if not _is_list(given) or not all(map(_is_list, given)):
        raise ValueError(f"{name} must be a list of lists of columns, not {given!r}")
    return [sorted(set(find_columns(group, schema.names, schema.width, name))) for group in given]
