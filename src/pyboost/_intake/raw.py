"""A table as it was read, before a schema has turned its columns into cells."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray

from pyboost import _core
from pyboost._intake.columns import Column, Numbers, readable
from pyboost._intake.names import Names


@dataclass(frozen=True)
class RawTable:
    """A column is in `columns` if it is there, and otherwise in `matrix` or `csr`."""

    rows: int
    width: int
    names: Names | None = None
    columns: dict[int, Column] = field(default_factory=dict)
    matrix: NDArray[Any] | None = None
    csr: Any = None

    @property
    def typed_columns(self) -> Collection[int]:
        """Those that came with a type of their own, as an array's do not."""
        is_frame = self.names is not None and self.matrix is not None
        return range(self.width) if is_frame else list(self.columns)

    def column(self, index: int) -> Column:
        if index in self.columns:
            return self.columns[index]
        if self.matrix is not None:
            return Numbers(self.matrix[:, index])
        return Numbers(readable(self.csr[:, [index]].toarray().ravel()))

    def view(self, cells: dict[int, NDArray[Any]], absent: float = 0) -> _core.Table:
        """The core's view, with `cells` in place of some columns."""
        csr = self.csr
        parts = None if csr is None else (csr.indptr, csr.indices, readable(csr.data))
        return _core.Table(
            self.rows, self.width, matrix=self.matrix, csr=parts, columns=cells, absent=absent
        )
