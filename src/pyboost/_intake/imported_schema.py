"""How an imported model reads a table: by its source's rules, where those differ from ours."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from pyboost import _core
from pyboost._intake.columns import Coded, Numbers
from pyboost._intake.names import Names, choose_names, describe_column
from pyboost._intake.raw import RawTable
from pyboost._intake.schema import Levels, Schema


def source_levels(values: Iterable[Any], subject: str) -> Levels:
    """Levels whose codes are their places."""
    column = Coded(np.empty(0, np.intp), list(values))
    codes = {key: code for code, key in enumerate(column.keys)}
    if len(codes) < len(column.values):
        raise ValueError(f"{subject} has different categories that pyboost would take for one")
    return Levels(codes, column.kinds)


def _spellings(name: Hashable) -> list[str]:
    """XGBoost and LightGBM store a name as text, and LightGBM replaces its spaces."""
    texts = [str(name), " ".join(map(str, name))] if isinstance(name, tuple) else [str(name)]
    return texts + [text.replace(" ", "_") for text in texts]


@dataclass(frozen=True)
class _CodedTable(RawTable):
    """Its `columns` are what the core reads."""

    absent: float = 0


@dataclass(frozen=True)
class ImportedSchema(Schema):
    coded: set[int] = field(default_factory=set)  # categorical, but with no levels on record
    # LightGBM records the levels of a frame's categorical columns in order, but not their places.
    # Where only one placing fits its trees, `levels` has them too.
    unplaced: list[Levels] = field(default_factory=list)
    codes_in_arrays: bool = False
    absent_is_missing: bool = False  # in a sparse matrix
    rounds_integers: bool = False  # to float32, in an array

    unseen: ClassVar[np.number[Any]] = np.float32("nan")

    @property
    def arrays_hold_codes(self) -> bool:
        return self.codes_in_arrays

    @property
    def lacks_places(self) -> bool:
        return bool(self.unplaced and not self.levels)

    @property
    def reads_dtypes(self) -> bool:
        return bool(self.coded) or self.lacks_places

    def choose_names(self, present: Names, subject: str) -> Names:
        if self.names is None or set(self.names) <= set(present):
            return choose_names(present, subject, self.names)
        by_spelling: dict[Hashable, Hashable] = {
            t: name for name in present for t in _spellings(name)
        }
        by_spelling |= {name: name for name in present}
        return choose_names(present, subject, [by_spelling.get(name, name) for name in self.names])

    def read(self, X: Any, model: str, subject: str = "X") -> RawTable:
        table = self._read_table(X, model, subject)
        is_sparse = sparse.issparse(X)
        absent = np.nan if is_sparse and self.absent_is_missing else 0
        if self.rounds_integers and table.matrix is not None and table.matrix.dtype.kind != "f":
            table = replace(table, matrix=table.matrix.astype(np.float32))
        is_numeric = all(isinstance(column, Numbers) for column in table.columns.values())
        has_codes = self.codes_in_arrays and table.names is None and is_numeric
        cells = {} if has_codes else self._place_levels(table, subject)
        # Once the dtypes have placed the levels, there are no others.
        rules: Schema = replace(self, levels={}) if cells or has_codes else self
        for index in (table.columns.keys() | self.levels.keys() | self.coded) - cells.keys():
            column = _sparse_column(table, index, absent) if is_sparse else table.column(index)
            cells[index] = rules._cells(index, rules._match(index, column, subject))
        columns: dict[int, Any] = {index: Numbers(values) for index, values in cells.items()}
        return _CodedTable(
            table.rows, table.width, table.names, columns, table.matrix, table.csr, absent
        )

    def _place_levels(self, table: RawTable, subject: str) -> dict[int, NDArray[Any]]:
        """The codes of the columns that have a categorical dtype, if `unplaced` is for those."""
        found = {
            index: column
            for index, column in sorted(table.columns.items())
            if isinstance(column, Coded) and column.is_categorical
        }
        if not self.unplaced:
            for index in self.coded & found.keys():
                raise ValueError(
                    f"{describe_column(self.names, index)} has a categorical dtype, but the source "
                    "model did not record its categories. Pass the codes that it was trained on"
                )
            return {}
        if len(found) != len(self.unplaced):
            if self.levels:
                return {}
            raise ValueError(
                f"{subject} has {len(found)} categorical columns, but LightGBM was trained on "
                f"{len(self.unplaced)} and did not record which. Give the same ones that dtype"
            )
        cells = {}
        for (index, column), levels in zip(found.items(), self.unplaced, strict=True):
            levels.refuse_other_kind(column, describe_column(self.names, index))
            cells[index] = levels.encode(column, self.unseen)
        return cells

    def encode(self, table: RawTable) -> _core.Table:
        assert isinstance(table, _CodedTable)
        cells = {index: column.to_numbers() for index, column in table.columns.items()}
        return table.view(cells, table.absent)


def _sparse_column(table: RawTable, index: int, absent: float) -> Numbers:
    stored, values = table.csr[:, [index]].tocoo(), np.full(table.rows, absent, np.float64)
    values[stored.row] = stored.data
    return Numbers(values)
