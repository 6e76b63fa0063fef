"""What a model file holds, and its JSON header."""

import json
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, get_args

from pyboost import _core
from pyboost._file import envelope
from pyboost._file.values import Decoder, StandIn, Unsavable, encode
from pyboost._intake.columns import Kind
from pyboost._intake.imported_schema import ImportedSchema
from pyboost._intake.names import describe_column
from pyboost._intake.schema import Levels, Schema

# What a header that passed its checksum but makes no sense can raise.
_MALFORMED = (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError)


@dataclass(frozen=True)
class Contents:
    model: str
    settings: dict[str, Any]
    attributes: dict[str, Any]
    schema: Schema
    forest: _core.Forest
    link: _core.Link
    is_mean: bool


class _CodesWithStandIns(dict[Hashable, int]):
    """Finds a level that the file could not hold by its type's name and its repr."""

    def get(self, level: Hashable, default: Any = None) -> Any:
        if level in self:
            return self[level]
        return super().get(StandIn.of(level, repr(level)), default)


def _encode_or_refuse(value: Any, objects: list[Any] | None, what: str) -> Any:
    try:
        return encode(value, objects)
    except Unsavable as error:
        raise TypeError(
            f"{what} include {error.args[0]!r}, which a model file cannot hold. Use strings or "
            "numbers, or pickle the model"
        ) from None


def _encode_setting(value: Any, objects: list[Any] | None) -> Any:
    try:
        return encode(value, objects)
    except Unsavable:
        return encode(StandIn.of(value), None)


def _encode_level(level: Hashable, subject: str) -> Any:
    try:
        return encode(level, None)
    except Unsavable:
        stand_in = StandIn.of(level, repr(level))
        is_telling = " at 0x" not in stand_in.text  # an address means nothing to another process
        return _encode_or_refuse(
            stand_in if is_telling else level, None, f"the levels of {subject}"
        )


def _encode_levels(levels: Levels, objects: list[Any] | None, subject: str) -> dict[str, Any]:
    try:
        values = encode(list(levels.codes), objects)
    except Unsavable:
        values = [_encode_level(level, subject) for level in levels.codes]
        if len(set(map(repr, values))) < len(values):
            raise TypeError(
                f"{subject} has different levels with the same repr, which a model file cannot "
                "tell apart. Use strings or numbers, or pickle the model"
            ) from None
    return {"kinds": sorted(levels.kinds), "values": values}


def _decode_levels(entry: dict[str, Any], decode: Decoder) -> Levels:
    values = decode(entry["values"])
    holder = _CodesWithStandIns if StandIn in map(type, values) else dict
    codes = holder(zip(values, range(len(values)), strict=True))
    if len(codes) < len(values):
        raise ValueError("a level is listed twice")
    return Levels(codes, set(map(_kind, entry["kinds"])))


def _kind(name: Any) -> Any:
    if name not in get_args(Kind.__value__):
        raise ValueError(f"no column holds {name!r}")
    return name


def _encode_schema(schema: Schema, objects: list[Any] | None) -> dict[str, Any]:
    columns = {
        "names": _encode_or_refuse(schema.names, objects, "the column names"),
        "kinds": sorted(schema.kinds.items()),
        "levels": [
            (index, _encode_levels(levels, objects, describe_column(schema.names, index)))
            for index, levels in sorted(schema.levels.items())
        ],
        "empty": sorted(schema.empty),
    }
    if isinstance(schema, ImportedSchema):
        columns["source"] = {
            "coded": sorted(schema.coded),
            "unplaced": [_encode_levels(levels, objects, "a column") for levels in schema.unplaced],
            "codes_in_arrays": schema.codes_in_arrays,
            "absent_is_missing": schema.absent_is_missing,
            "rounds_integers": schema.rounds_integers,
        }
    return columns


def _decode_schema(columns: dict[str, Any], width: int, decode: Decoder) -> Schema:
    def column(index: Any) -> int:
        if type(index) is not int or not 0 <= index < width:
            raise ValueError(f"there is no column {index!r}")
        return index

    names = decode(columns["names"])
    if names is not None and not (type(names) is list and len(set(names)) == len(names) == width):
        raise ValueError("the columns do not have a name each")
    kinds = {column(index): _kind(kind) for index, kind in columns["kinds"]}
    levels = {column(index): _decode_levels(entry, decode) for index, entry in columns["levels"]}
    empty = set(map(column, columns["empty"]))
    if (source := columns.get("source")) is None:
        return Schema(width, names, kinds, levels, empty)
    return ImportedSchema(
        *(width, names, kinds, levels, empty),
        coded=set(map(column, source["coded"])),
        unplaced=[_decode_levels(entry, decode) for entry in source["unplaced"]],
        codes_in_arrays=bool(source["codes_in_arrays"]),
        absent_is_missing=bool(source["absent_is_missing"]),
        rounds_integers=bool(source["rounds_integers"]),
    )


def to_parts(contents: Contents, objects: list[Any] | None = None) -> list[bytes]:
    """The file's bytes. For a pickle, `objects` receives the values that it cannot hold exactly."""
    header = {
        "model": contents.model,
        "link": contents.link.name,
        "is_mean": contents.is_mean,
        "settings": {k: _encode_setting(value, objects) for k, value in contents.settings.items()},
        "attributes": {
            name: _encode_or_refuse(value, objects, f"the values of {name}")
            for name, value in contents.attributes.items()
        },
        "columns": _encode_schema(contents.schema, objects),
    }
    text = json.dumps(header, separators=(",", ":"), allow_nan=False)
    return envelope.wrap(text.encode(), contents.forest.to_bytes())


def from_bytes(data: bytes, objects: list[Any] | None = None) -> Contents:
    text, forest_bytes = envelope.unwrap(data)
    forest, decode = _core.Forest.from_bytes(forest_bytes), Decoder(objects or [])
    try:
        header = json.loads(text)
        settings, attributes = (
            {name: decode(value) for name, value in header[section].items()}
            for section in ("settings", "attributes")
        )
        schema = _decode_schema(header["columns"], forest.width, decode)
        link, is_mean = _core.Link[header["link"]], bool(header["is_mean"])
        return Contents(str(header["model"]), settings, attributes, schema, forest, link, is_mean)
    except _MALFORMED as error:
        raise envelope.damaged(f"its header is malformed ({error!r:.200})") from None
