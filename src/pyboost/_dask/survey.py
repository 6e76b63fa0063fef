"""Finds the schema and the cuts of a table that is only ever seen a partition at a time.

They are those that the whole table would get. A partition reports its rows of the sample for the
cuts, and the distinct values of its categories and few-valued columns.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyboost import _core
from pyboost._intake.columns import Coded, Column, Kind, Numbers
from pyboost._intake.names import Names, choose_names
from pyboost._intake.raw import RawTable
from pyboost._intake.schema import Schema, marked_columns
from pyboost._intake.table import read_table
from pyboost._intake.targets import Floats
from pyboost._intake.text import parse_iso_dates


@dataclass(frozen=True)
class Report:
    levels: dict[int, Coded]  # all the column's values, and a row for each that training rows have
    examples: dict[int, Column]  # of other typed columns: one value, which is missing if all are
    sample: NDArray[Any]
    values: list[Floats]


@dataclass(frozen=True)
class Layout:
    schema: Schema
    cuts: dict[int, _core._Cuts]  # of every column that is not categorical


def require_dense(table: RawTable, subject: str) -> None:
    if table.csr is not None:
        raise TypeError(
            f"{subject} has sparse partitions, and training on Dask keeps a byte for every cell: "
            "make them dense, or compute() the matrix and fit that"
        )


def _example(column: Column) -> Column:
    if isinstance(column, Numbers):
        return Numbers(column.values[[np.isnan(column.values).argmin()]], column.kind)
    return replace(column, codes=np.zeros(1, np.intp), values=column.present_values[:1] or [None])


def _levels(column: Coded, training: NDArray[np.intp] | None) -> Coded:
    is_used = np.zeros(len(column.values) + 1, bool)
    is_used[column.codes if training is None else column.codes[training]] = True
    codes = np.append(np.arange(len(column.values)), -1)
    return replace(column, codes=codes[is_used])


@dataclass(frozen=True)
class Survey:
    names: Names | None
    width: int
    categorical: Any
    max_bin: int
    listed: Collection[int] = ()  # further columns to report the levels of

    def report(self, X: Any, training: NDArray[np.intp] | None, sample: NDArray[Any]) -> Report:
        raw = read_table(X, partial(choose_names, wanted=self.names))
        require_dense(raw, "X")
        listed = marked_columns(self.categorical, raw) | set(self.listed)
        levels, examples = {}, {}
        cells: dict[int, NDArray[Any]] = {}
        for index in listed.union(raw.typed_columns):
            column = raw.column(index)
            is_listed = index in listed or (isinstance(column, Coded) and column.is_categorical)
            parsed = column if is_listed else parse_iso_dates(column)
            if is_listed or (parsed.kind in ("text", "objects") and not parsed.is_all_missing()):
                levels[index] = _levels(column.to_coded(), training)
                cells[index] = np.broadcast_to(np.uint8(0), raw.rows)
            else:
                examples[index], cells[index] = _example(parsed), parsed.to_numbers()
        table = raw.view(cells)
        rows = table.select(sample).to_matrix()
        with np.errstate(over="ignore"):
            single = rows.astype(np.float32)
        values = _core.list_values(
            table if training is None else table.select(training), self.max_bin
        )
        return Report(
            levels,
            examples,
            single if np.array_equal(single, rows, equal_nan=True) else rows,
            values,
        )

    def disputed(self, reports: Sequence[Report]) -> set[int]:
        """Columns of categories or of mixed kinds, whose values were not all reported."""
        listed = {index for report in reports for index in report.levels}
        kinds: dict[int, set[str]] = {}
        for report in reports:
            for index, example in report.examples.items():
                if not example.is_all_missing():
                    kinds.setdefault(index, set()).add(example.kind)
        return {index for index, found in kinds.items() if index in listed or len(found) > 1}

    def layout(self, reports: Sequence[Report], threads: int) -> Layout:
        columns: dict[int, Column] = {}
        for report in reports:
            for index, example in report.examples.items():
                if index not in columns or columns[index].is_all_missing():
                    columns[index] = example
        for index in {index for report in reports for index in report.levels}:
            parts = [r.levels[index] for r in reports if index in r.levels]
            if any(index not in r.levels and len(r.values[index]) for r in reports):
                parts.append(Coded(np.array([-1]), []))  # training rows, all of them missing
            columns[index] = _united(parts)
        summary = RawTable(0, self.width, self.names, columns)
        schema = Schema.of(summary, self.categorical, slice(None))

        sample = np.concatenate([report.sample for report in reports])
        found = [
            np.unique(np.concatenate(lists))
            for lists in zip(*(r.values for r in reports), strict=True)
        ]
        cuts = _core.find_cuts(
            _core.Table(*sample.shape, matrix=sample), found, self.max_bin, threads
        )
        return Layout(schema, {i: own for i, own in enumerate(cuts) if i not in schema.levels})


def _united(parts: list[Coded]) -> Coded:
    code_of: dict[Any, int] = {}
    rows = []
    for part in parts:
        codes = [code_of.setdefault(value, len(code_of)) for value in part.values]
        rows.append(np.array([*codes, -1])[part.codes])
    is_categorical = any(part.is_categorical for part in parts)
    number_kind: Kind = next((part.number_kind for part in parts if part.values), "numbers")
    return Coded(np.unique(np.concatenate(rows)), list(code_of), is_categorical, number_kind)
