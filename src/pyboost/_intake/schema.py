"""What a model remembers of its training table, and how later tables are matched to it."""

import copy
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from itertools import repeat
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from pyboost import _core
from pyboost._intake.columns import Coded, Column, Kind, Numbers, code_objects, kind_of
from pyboost._intake.names import Names, choose_names, describe_column, find_columns
from pyboost._intake.raw import RawTable
from pyboost._intake.table import read_table
from pyboost._intake.text import check_category, least_like_a_number, parse_iso_dates


@dataclass(frozen=True)
class Levels:
    """A categorical column's levels, each with its code. Missing is a level too, as None."""

    codes: dict[Hashable, int]
    kinds: set[Kind]

    @classmethod
    def of(cls, column: Coded) -> Levels:
        # Codes break ties between splits, so neither dtype nor the order of rows may set them.
        levels = column.sorted_keys()
        if column.codes.min() < 0 and levels[-1:] != [None]:
            levels.append(None)
        codes = dict(zip(levels, range(len(levels)), strict=True))
        return cls(codes, column.kinds)

    def encode(self, column: Coded, unseen: np.number[Any]) -> NDArray[Any]:
        codes = map(self.codes.get, [*column.keys, None], repeat(unseen))
        encoded: NDArray[Any] = np.fromiter(codes, unseen.dtype).take(column.codes)
        return encoded

    def refuse_other_kind(self, column: Coded, subject: str) -> None:
        """The text '3' and the number 3 are different levels, and a mix-up must not pass unseen."""
        if self.kinds and (others := column.kinds - self.kinds):
            raise _changed(subject, " and ".join(sorted(self.kinds)), column, max(others))


def _changed(subject: str, expected: str, column: Column, kind: Kind) -> ValueError:
    found = [value for value in column.to_coded().present_values if kind_of(type(value)) == kind]
    example = f", such as {least_like_a_number(found)!r}" if found else ""
    return ValueError(f"{subject} held {expected} at fit, but now holds {kind}{example}")


@dataclass(frozen=True)
class Schema:
    """Columns are plain numbers unless listed in `kinds` or `levels`."""

    width: int
    names: Names | None
    kinds: dict[int, Kind]
    levels: dict[int, Levels]
    empty: set[int]  # columns with no value at fit, whose type then means nothing

    unseen: ClassVar[np.number[Any]] = np.int32(-1)  # the code of a level that fit did not see

    @property
    def arrays_hold_codes(self) -> bool:
        """Whether a numeric array has a categorical column's codes, rather than its levels."""
        return False

    @property
    def lacks_places(self) -> bool:
        """Whether only a frame's dtypes can tell which columns are categorical."""
        return False

    @property
    def reads_dtypes(self) -> bool:
        """Whether a value's meaning can depend on its column's dtype."""
        return False

    @classmethod
    def of(
        cls, table: RawTable, categorical: Any = None, rows: NDArray[np.intp] | slice | None = None
    ) -> Schema:
        """The schema of the table's `rows`; levels that only other rows have stay unknown.

        Like `read`, it leaves the table's columns in the form that `encode` needs.
        """
        marked = marked_columns(categorical, table)
        kinds: dict[int, Kind] = {}
        levels, empty = {}, set()
        for index in sorted(marked.union(table.typed_columns)):
            column = table.column(index)
            is_marked = index in marked or (isinstance(column, Coded) and column.is_categorical)
            if not is_marked:
                table.columns[index] = column = parse_iso_dates(column)
            if not is_marked and column.is_all_missing():
                empty.add(index)
            elif is_marked or column.kind in ("text", "objects"):
                table.columns[index] = coded = column.to_coded()
                if not is_marked:
                    check_category(coded, describe_column(table.names, index))
                levels[index] = Levels.of(coded if rows is None else coded.select(rows))
            elif column.kind != "numbers":
                kinds[index] = column.kind
        return cls(table.width, table.names, kinds, levels, empty)

    def level_counts(self) -> NDArray[np.uint32]:
        counts = np.zeros(self.width, dtype=np.uint32)
        for index, levels in self.levels.items():
            counts[index] = len(levels.codes)
        return counts

    def choose_names(self, present: Names, subject: str) -> Names:
        return choose_names(present, subject, self.names)

    def read(self, X: Any, model: str, subject: str = "X") -> RawTable:
        """Read a table that comes after the training one, and check it against that."""
        return self._match_all(self._read_table(X, model, subject), subject, set())

    def read_to_extend(self, X: Any, model: str) -> RawTable:
        """Read a table to train further on. Columns that were empty at fit stay as they come."""
        return self._match_all(self._read_table(X, model, "X"), "X", self.empty)

    def _match_all(self, table: RawTable, subject: str, skipped: set[int]) -> RawTable:
        for index in {*table.columns, *self.kinds, *self.levels, *self.empty} - skipped:
            table.columns[index] = self._match(index, table.column(index), subject)
        return table

    def extended(self, table: RawTable, categorical: Any, rows: NDArray[np.intp] | None) -> Schema:
        """With the new levels of a table from `read_to_extend`, and its once empty columns."""
        marked = marked_columns(categorical, replace(table, names=self.names)) & self.empty
        mask = [index in marked or index in self.levels for index in range(self.width)]
        fresh = Schema.of(table, mask, rows)
        levels = {i: fresh.levels[i] for i in self.empty & fresh.levels.keys()}
        for index, known in self.levels.items():
            merged = copy.copy(known.codes)
            for level in fresh.levels[index].codes:
                if known.codes.get(level) is None:
                    merged[level] = len(merged)
            levels[index] = Levels(merged, known.kinds | fresh.levels[index].kinds)
        kinds = self.kinds | {i: fresh.kinds[i] for i in self.empty & fresh.kinds.keys()}
        return Schema(self.width, self.names, kinds, levels, self.empty & fresh.empty)

    def require_width(self, width: int, model: str, subject: str) -> None:
        if width != self.width:
            raise ValueError(
                f"{subject} has {width} features, but {model} is expecting {self.width} "
                "features as input."
            )

    def _read_table(self, X: Any, model: str, subject: str) -> RawTable:
        table = read_table(X, self.choose_names, subject)
        self.require_width(table.width, model, subject)
        return table

    def _match(self, index: int, column: Column, subject: str) -> Column:
        """The column in the form that it had at fit."""
        if index in self.empty:
            return Numbers(np.full(len(column), np.nan))
        kind = self.kinds.get(index, "numbers")
        if kind == "dates":
            column = parse_iso_dates(column)
        if index not in self.levels and column.kind == kind:
            return column
        name = describe_column(self.names, index) + ("" if subject == "X" else f" of {subject}")
        if index in self.levels:
            column = column.to_coded()
            self.levels[index].refuse_other_kind(column, name)
        elif not column.is_all_missing():
            found = column.kinds if isinstance(column, Coded) else {column.kind}
            raise _changed(name, kind, column, max(found - {kind}))
        return column

    def _cells(self, index: int, column: Column) -> NDArray[Any]:
        if index in self.levels:
            return self.levels[index].encode(column.to_coded(), self.unseen)
        return column.to_numbers()

    def cells(self, table: RawTable) -> dict[int, NDArray[Any]]:
        """The numbers or codes of each column that the table's matrix does not already hold."""
        indices = table.columns.keys() | self.levels.keys()
        return {index: self._cells(index, table.column(index)) for index in indices}

    def encode(self, table: RawTable) -> _core.Table:
        """The core's view of the training table, or of one from `read`."""
        return table.view(self.cells(table))

    def encode_value(self, index: int, value: Any) -> float | None:
        """What `read` and `encode` make of one value, or None if they would refuse it."""
        try:
            column = self._match(index, code_objects([value], "X"), "X")
            return float(self._cells(index, column)[0])
        except TypeError, ValueError, OverflowError:
            return None


def marked_columns(categorical: Any, table: RawTable) -> set[int]:
    """The columns that `categorical_features` marks, by name, position or mask."""
    if categorical is None:
        return set()
    if isinstance(categorical, str) or not isinstance(categorical, Iterable):
        raise TypeError(
            "categorical_features must be a list of column names or positions, or a boolean mask, "
            f"not {categorical!r}"
        )
    entries = list(categorical)
    if entries and all(isinstance(entry, bool | np.bool_) for entry in entries):
        if len(entries) != table.width:
            raise ValueError(
                f"categorical_features is a mask of {len(entries)}, but X has {table.width} columns"
            )
        return set(np.flatnonzero(entries).tolist())
    return set(find_columns(entries, table.names, table.width, "categorical_features"))


def require_finite_numbers(table: RawTable, schema: Schema, model: str) -> None:
    """For the article models, which have no rule for anything else."""
    advice = "BoostRegressor and BoostClassifier take it as it is."
    if table.csr is not None:
        raise TypeError(f"X is sparse, but {model} needs dense data. {advice}")
    for index in schema.levels:
        name = describe_column(schema.names, index)
        raise TypeError(f"{name} holds text or categories, but {model} needs numbers. {advice}")
    if table.matrix is not None and np.isfinite(table.matrix).all():
        return
    for index in range(table.width):
        values = table.column(index).to_numbers()
        if not np.isfinite(values).all():
            found = "NaN (a missing value)" if np.isnan(values).any() else "infinity"
            name = describe_column(schema.names, index)
            raise ValueError(f"{name} contains {found}, which {model} does not accept. {advice}")
