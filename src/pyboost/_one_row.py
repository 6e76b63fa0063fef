"""The short way from one row to its answers. It gives None for what it cannot take, and the general
path then reads that or refuses it, so both give the same answers and the same errors."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from scipy import sparse

from pyboost import _core
from pyboost._intake.names import Names
from pyboost._intake.schema import Schema
from pyboost._intake.targets import Floats


class OneRow:
    def __init__(self, forest: _core.Forest, schema: Schema, needs_finite: bool) -> None:
        rules: dict[int, Any] = dict.fromkeys([*schema.kinds, *schema.empty], (None, False, False))
        for index, levels in schema.levels.items():
            rules[index] = levels.codes, "text" in levels.kinds, "numbers" in levels.kinds
        scorer = _core.RowScorer(
            forest,
            names=None if schema.names is None else tuple(schema.names),
            rules=rules,
            unseen=float(schema.unseen),
            convert=schema.encode_value,
            arrays_are_cells=schema.arrays_hold_codes,
            needs_finite=needs_finite,
        )
        self.score_table, self._score_values = scorer.score_table, scorer.score_row
        if schema.arrays_hold_codes:  # whose source has rules of its own for lists and integers
            self.score_table = lambda X, link: (
                scorer.score_table(X, link) if _has_floats(X) else None
            )
        self._schema, self._is_particular = schema, schema.arrays_hold_codes
        # A common numeric type could round a large integer that is a level.
        self._dtype = object if rules else None
        self._last_layout: tuple[Any, list[int] | None] = (None, None)

    def score_row(self, row: Any, link: _core.Link) -> Floats | None:
        if self._is_particular and self._needs_general_path(row):
            return None
        if (answers := self._score_values(row, link)) is not None or type(row) is dict:
            return answers
        return self._score_values(plain_row(row), link)

    def _needs_general_path(self, row: Any) -> bool:
        is_integers = isinstance(row, np.ndarray) and row.dtype.kind in "iu"
        return is_integers or (self._schema.lacks_places and not _has_floats(row))

    def score_frame(self, X: Any, link: _core.Link) -> Floats | None:
        read = _frame_reader(type(X))  # type: ignore[arg-type]
        if read is None or self._schema.reads_dtypes or len(X) != 1:
            return None
        try:
            values = read(self, X)
        except TypeError, ValueError, OverflowError:
            return None
        return self._score_values(values, link)

    def _positions(self, columns: Any, are_equal: Callable[[Any, Any], bool]) -> list[int] | None:
        """Where the model's columns are among these, or None if just where the model has them."""
        last, positions = self._last_layout
        if not are_equal(columns, last):
            places = {name: place for place, name in enumerate(columns)}
            positions = [places[name] for name in self._schema.choose_names(list(columns), "X")]
            positions = None if positions == list(range(len(columns))) else positions
            self._last_layout = columns, positions
        return positions

    def _read_pandas(self, frame: Any) -> Any:
        columns = frame.columns
        positions = self._positions(columns, type(columns).equals)
        values = frame.to_numpy(self._dtype)[0]
        return values if positions is None else values[positions]

    def _read_polars(self, frame: Any) -> Any:
        if self._dtype and any(getattr(dtype, "time_unit", "") == "ns" for dtype in frame.dtypes):
            return None  # a Python datetime would drop the nanoseconds
        positions, values = self._positions(frame.columns, _same_list), frame.row(0)
        return values if positions is None else [values[place] for place in positions]

    def _read_arrow(self, frame: Any) -> Any:
        positions, columns = self._positions(frame.column_names, _same_list), frame.columns
        return [columns[place][0].as_py() for place in positions or range(len(columns))]


def _has_floats(X: Any) -> bool:
    return type(X) is np.ndarray and X.dtype.kind == "f"


def _same_list(names: Names, other: Any) -> bool:
    return type(other) is list and names == other


@functools.lru_cache(maxsize=64)
def _frame_reader(kind: type) -> Callable[[OneRow, Any], Any] | None:
    return {
        ("pandas", "DataFrame"): OneRow._read_pandas,
        ("polars", "DataFrame"): OneRow._read_polars,
        ("pyarrow", "Table"): OneRow._read_arrow,
        ("pyarrow", "RecordBatch"): OneRow._read_arrow,
    }.get((kind.__module__.partition(".")[0], kind.__name__))


def plain_row(row: Any) -> Any:
    """A row as a dict, a list or an array, whatever held it."""
    if isinstance(row, np.ndarray):
        if row.ndim != 1:
            raise ValueError(f"row must have one dimension, but its shape is {row.shape}")
        return row
    if sparse.issparse(row) and row.shape[:-1] == (1,):  # a sparse matrix has no plain rows
        raise TypeError("row is a sparse matrix of one row: pass it to predict")
    if hasattr(row, "_asdict"):
        return row._asdict()
    if isinstance(row, np.void) and row.dtype.names:
        return {name: row[name] for name in row.dtype.names}
    if len(getattr(row, "shape", [0])) == 1 and not isinstance(row, str | bytes | set | frozenset):
        if isinstance(row, Mapping) or hasattr(row, "items"):
            return dict(row.items())
        if hasattr(row, "__len__"):
            return list(row)
    raise TypeError(f"row must be a sequence or a dict of values, not {type(row).__name__}")
