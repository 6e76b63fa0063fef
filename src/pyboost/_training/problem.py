"""A fit's data, read and checked: from what the caller gave to a job for the core."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from pyboost import _core, _file
from pyboost._intake.schema import Schema
from pyboost._intake.table import read_table
from pyboost._intake.targets import Floats
from pyboost._training.auto import Choices, Tuner
from pyboost._training.continuing import require_compatible
from pyboost._training.copies import are_trained_on
from pyboost._training.folds import folds_to_tune, units_of
from pyboost._training.given import Given, Names
from pyboost._training.job import Job, open_trainer
from pyboost._training.loop import Trainer
from pyboost._training.recipe import Recipe
from pyboost._training.rows import Rows
from pyboost.callbacks import Callback


class Problem(Protocol):
    """What a fit needs of its data, wherever the rows are."""

    recipe: Recipe  # its targets now know their classes
    schema: Schema
    job: Job

    def choose(self, callbacks: Sequence[Callback], began: float) -> Choices: ...
    def identity(self) -> Iterator[bytes | memoryview]:
        """What tells these rows from any others, for a checkpoint."""

    def open_trainer(
        self, jobs: Sequence[Job], metrics: Sequence[_core._Metric], threads: int
    ) -> Trainer: ...


@dataclass(frozen=True)
class Split:
    """What goes with the rows of X, divided for early stopping. It needs none of their cells."""

    training: Rows
    held_out: Rows | None
    class_factors: Floats | None
    units: NDArray[Any] | None  # of the training rows, if the fit tunes itself

    @classmethod
    def of(cls, recipe: Recipe, given: Given, count: int, has_sets: bool) -> Split:
        rows, factors = recipe.weigh(recipe.targets.read_training(given, count))
        held_out, settings = None, recipe.settings
        if holds_out(recipe, has_sets):
            share, units = settings["validation_fraction"], units_of(rows, given, count)
            rows, held_out = rows.hold_out(share, units, recipe.has_classes, settings["seed"])
            if not held_out.count():
                few = f"{rows.count()} sample(s)" if units is None else "the groups or queries"
                raise ValueError(
                    f"{few} are too few to hold out validation_fraction={share} for early "
                    "stopping: pass validation data, or leave early_stopping_rounds unset"
                )
        return cls(rows, held_out, factors, units_of(rows, given, count) if recipe.tunes else None)

    def job(
        self,
        recipe: Recipe,
        schema: Schema,
        table: _core.Table,
        sets: list[tuple[_core.Table, Rows, Names]],
    ) -> Job:
        own = [] if self.held_out is None else [(table, self.held_out, Names())]
        return recipe.job(schema, table, self.training, own + sets)


def holds_out(recipe: Recipe, has_sets: bool) -> bool:
    has_folds = recipe.tunes and recipe.unchecked["cv"] is not None
    return bool(recipe.settings["early_stopping_rounds"]) and not has_sets and not has_folds


@dataclass
class HeldProblem:
    """One whose rows this process holds: all of them, or its stretch in a team."""

    recipe: Recipe
    schema: Schema
    job: Job
    table: _core.Table
    split: Split

    def open_trainer(
        self, jobs: Sequence[Job], metrics: Sequence[_core._Metric], threads: int
    ) -> _core.Trainer:
        return open_trainer(jobs, metrics, threads)

    def choose(self, callbacks: Sequence[Callback], began: float) -> Choices:
        return Tuner(self.recipe, self.schema, callbacks, began).choose(self.job, self._folds())

    def _folds(self) -> list[Job]:
        """The jobs that a self-tuning fit tries its shapes on."""
        raise NotImplementedError

    def _fold(self, rows: Rows, held: Rows) -> Job:
        loss, training = self.recipe.loss(rows), rows.of(self.table)
        return replace(self.job, loss=loss, training=training, validation=[(self.table, held)])

    def _datasets(self) -> list[_core._Dataset]:
        return [self.job.training, *(rows.of(table) for table, rows in self.job.validation)]


@dataclass
class InMemory(HeldProblem):
    given: Given

    @classmethod
    def read(
        cls,
        recipe: Recipe,
        given: Given,
        sets: list[Given],
        earlier: _file.Contents | None,
        model: str,
    ) -> InMemory:
        if earlier is not None and holds_out(recipe, bool(sets)):
            raise ValueError(
                "with init_model, early stopping needs validation data: rows held out of X "
                "could be ones that the earlier rounds were trained on"
            )
        raw = earlier.schema.read_to_extend(given.X, model) if earlier else read_table(given.X)
        split = Split.of(recipe, given, raw.rows, bool(sets))
        find_schema = earlier.schema.extended if earlier else Schema.of
        schema = find_schema(
            raw, recipe.unchecked["categorical_features"], split.training.positions
        )
        table, validation = schema.encode(raw), []
        for one in sets:
            raw_set = schema.read(one.X, model, one.names.X)
            rows = recipe.targets.read(one, raw_set.rows).weighed(split.class_factors)
            validation.append((schema.encode(raw_set), rows, one.names))
        job = split.job(recipe, schema, table, validation)
        if earlier is not None:
            require_compatible(earlier, job, schema, recipe.unchecked["objective"])
            job = job.after(earlier.forest)
        return cls(recipe, schema, job, table, split, given)

    def _folds(self) -> list[Job]:
        job, recipe, training = self.job, self.recipe, self.split.training
        splitter, seed = recipe.unchecked["cv"], recipe.settings["seed"]
        if (
            splitter is None
            and job.validation
            and not are_trained_on(*job.validation[-1], self.table, training)
        ):
            return [replace(job, validation=job.validation[-1:])]
        folds = folds_to_tune(splitter, self.given, training, self.table, recipe.has_classes, seed)
        return [self._fold(rows, held) for rows, held in folds]

    def identity(self) -> Iterator[bytes | memoryview]:
        if self.split.units is not None:
            yield self.split.units.astype(np.int64).data
        for table, *parts, _ in self._datasets():
            yield repr((table.rows, table.digest(), [part is None for part in parts])).encode()
            for part in parts:
                yield b"" if part is None else np.ascontiguousarray(part, np.float64).data
