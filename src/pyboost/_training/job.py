"""What the core is asked to train."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from pyboost import _core
from pyboost._training.rows import Rows


@dataclass(frozen=True)
class Job:
    """One booster's task."""

    settings: dict[str, Any]
    loss: _core.Loss
    training: _core._Dataset
    level_counts: list[int]
    validation: list[tuple[_core.Table, Rows]]
    start: list[float]
    earlier: _core.Forest | None = None

    def after(self, earlier: _core.Forest) -> Job:
        """It keeps the forest's pairs, whose statistics must leave out a row's own target."""
        pairs = list(dict.fromkeys(earlier.pair_columns.values()))
        return replace(
            self, settings=self.settings | ({"pairs": pairs} if pairs else {}), earlier=earlier
        )

    def for_core(self) -> _core._Task:
        validation = [rows.of(table) for table, rows in self.validation]
        return (
            self.settings,
            self.loss,
            self.training,
            self.level_counts,
            validation,
            self.start,
            self.earlier,
        )


def open_trainer(
    jobs: Sequence[Job], metrics: Sequence[_core._Metric], threads: int
) -> _core.Trainer:
    return _core.Trainer([job.for_core() for job in jobs], metrics, threads)
