"""One process's part in a fit on Dask: a stretch of each set's rows, held as bins."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyboost import _core
from pyboost._dask.streams import Labels
from pyboost._dask.survey import Layout
from pyboost._training.auto import Choices
from pyboost._training.folds import PARTS
from pyboost._training.given import Given, Names
from pyboost._training.job import Job
from pyboost._training.problem import HeldProblem, Split
from pyboost._training.recipe import Recipe
from pyboost._training.rows import Rows
from pyboost._training.targets import NumericTargets
from pyboost._training.team import gathered
from pyboost.callbacks import Callback, _Reporter

type Rounds = dict[int, list[_core._Tree]]  # the trees of each, by its number


@dataclass(frozen=True)
class SetOutline:
    """A set's number of rows, what its parts are called, and those that are the same for all."""

    rows: int
    names: Names
    constants: dict[str, Any]

    def stretch(self, rank: int, size: int) -> range:
        return range(self.rows * rank // size, self.rows * (rank + 1) // size)


@dataclass
class BinnedProblem(HeldProblem):
    layout: Layout

    def _folds(self) -> list[Job]:
        job, split, recipe = self.job, self.split, self.recipe
        if split.held_out is not None:
            return [job]
        rows, held = split.training.hold_out(
            1 / PARTS, split.units, recipe.has_classes, recipe.settings["seed"]
        )
        return [self._fold(rows, held)] if held.count() else []

    def identity(self) -> Iterator[bytes]:
        yield repr([list(levels.codes) for levels in self.schema.levels.values()]).encode()
        yield from (cuts[0].tobytes() for cuts in self.layout.cuts.values())
        for table, *parts, team in self._datasets():
            first = sum(gathered(team, table.rows)[: team.rank])
            arrays = [np.atleast_2d(part).T for part in parts if part is not None]
            for cells in [table, *(_core.Table(*array.shape, matrix=array) for array in arrays)]:
                yield (sum(gathered(team, cells.digest(first))) % 2**64).to_bytes(8)
        if self.split.units is not None:
            yield self.split.units.astype(np.int64).tobytes()


class _Diary(_Reporter):
    def __init__(self) -> None:
        self.trials: list[tuple[str, str]] = []

    def after_trial(self, name: str, score: str) -> None:
        self.trials.append((name, score))


class Member:
    """The methods in `AT_ONCE` are for tasks and never wait. The team takes the others in step."""

    AT_ONCE = ("put_labels", "plan", "put_bins", "trials", "latest_rounds")

    def __init__(
        self, recipe: Recipe, sets: Sequence[SetOutline], team: _core.Team, size: int
    ) -> None:
        self._recipe, self._sets, self._team = recipe, sets, team
        self._stretches = [one.stretch(team.rank, size) for one in sets]
        self._pieces: dict[tuple[int, str], dict[int, NDArray[Any]]] = defaultdict(dict)
        self._diary = _Diary()
        self._latest: Rounds = {}

    def put_labels(self, index: int, first: int, labels: Labels) -> None:
        for name, values in labels.items():
            self._pieces[index, name][first] = values

    def _given(self, index: int) -> Given:
        fields = dict(self._sets[index].constants)
        for key in [key for key in self._pieces if key[0] == index]:
            pieces = [piece for _, piece in sorted(self._pieces.pop(key).items())]
            is_masked = any(map(np.ma.is_masked, pieces))
            fields[key[1]] = (np.ma if is_masked else np).concatenate(pieces)
        return Given(None, names=self._sets[index].names, team=self._team, **fields)

    def read_labels(self) -> tuple[NumericTargets, list[tuple[Any, ...]]]:
        """Returns the targets with their classes, and the form of each set's rows."""
        recipe, index = self._recipe, 0
        try:
            self._split = Split.of(
                recipe, self._given(0), len(self._stretches[0]), len(self._sets) > 1
            )
            self._watched = []
            for index, stretch in list(enumerate(self._stretches))[1:]:
                rows = recipe.targets.read(self._given(index), len(stretch))
                self._watched.append(rows.weighed(self._split.class_factors))
        except ValueError as error:
            if self._team.rank > 0 and "at position" in str(error):
                error.add_note(f"The position counts from row {self._stretches[index].start}.")
            raise
        training, held_out = self._split.training, self._split.held_out
        recipe.objective.check(recipe.loss(training), training, training, Names())
        weights = None if training.weights is None else self._team.tamed(training.weights)
        sample = self._team.sample_for_cuts(len(training.y), weights).astype(np.intp)
        self._sample = sample if training.positions is None else training.positions[sample]
        all_rows = [training, *([] if held_out is None else [held_out]), *self._watched]
        return recipe.targets, [_form(rows) for rows in all_rows]

    def plan(self, first: int, count: int) -> tuple[NDArray[np.intp] | None, NDArray[np.intp]]:
        """Which of these rows of X are trained on (None for all), and which are in the sample."""

        def within(positions: NDArray[np.intp]) -> NDArray[np.intp]:
            begin, end = np.searchsorted(positions, [first, first + count])
            return positions[begin:end] - first

        training = self._split.training.positions
        return None if training is None else within(training), within(self._sample)

    def make_room(self, layout: Layout) -> None:
        self._layout, counts = layout, layout.schema.level_counts()
        self._columns = []
        for stretch in self._stretches:
            # An odd number of cache lines apart, so that a row's bins do not compete for one set.
            bins = np.empty((len(layout.cuts), (-(-len(stretch) // 64) | 1) * 64), np.uint8)
            columns = dict(zip(layout.cuts, bins[:, : len(stretch)], strict=True))
            codes = {i: np.empty(len(stretch), code_type(counts[i])) for i in layout.schema.levels}
            self._columns.append(columns | codes)

    def put_bins(self, index: int, first: int, columns: dict[int, NDArray[Any]]) -> None:
        for column, values in columns.items():
            self._columns[index][column][first : first + len(values)] = values

    def assemble(self) -> None:
        schema, cuts = self._layout.schema, self._layout.cuts
        table, *others = (
            _core.as_bins(_core.Table(len(stretch), schema.width, columns=columns), cuts)
            for stretch, columns in zip(self._stretches, self._columns, strict=True)
        )
        sets = list(zip(others, self._watched, [one.names for one in self._sets[1:]], strict=True))
        job = self._split.job(self._recipe, schema, table, sets)
        self.problem = BinnedProblem(self._recipe, schema, job, table, self._split, self._layout)

    def identity(self) -> list[bytes]:
        return list(self.problem.identity())

    def choose(self, callbacks: list[Callback], seconds_gone: float) -> Choices:
        return self.problem.choose([*callbacks, self._diary], time.monotonic() - seconds_gone)

    def trials(self) -> list[tuple[str, str]]:
        return list(self._diary.trials)

    def open_trainer(
        self, settings: dict[str, Any], earlier: bytes | None, metrics: Sequence[_core._Metric]
    ) -> tuple[bytes, int] | None:
        """The first member returns the forest so far, and the rounds of its linear start."""
        forest = None if earlier is None else _core.Forest.from_bytes(earlier)
        job = replace(self.problem.job, settings=settings, earlier=forest)
        self._trainer = self.problem.open_trainer([job], metrics, self._recipe.settings["threads"])
        self._trees = 0 if forest is None else forest.tree_count
        if self._team.rank > 0:
            return None
        return self._trainer.forest(0, self._trees).to_bytes(), self._trainer.linear_rounds()

    def add_rounds(
        self, first: int, count: int, learning_rate: float
    ) -> tuple[list[list[list[float]]], Rounds] | None:
        """The first member returns the last round's metrics, and the rounds."""
        self._latest, values = {}, []
        for number in range(first, first + count):
            values = self._trainer.add_rounds(1, learning_rate)
            self._latest[number] = self._trainer.trees_from(self._trees)
            self._trees += len(self._latest[number])
        return (values, self._latest) if self._team.rank == 0 else None

    def latest_rounds(self) -> Rounds:
        return dict(self._latest)


def code_type(levels: int) -> np.dtype[Any]:
    """The smallest that holds each code, and -1 for an unseen level."""
    return np.min_scalar_type(-int(levels))


def _form(rows: Rows) -> tuple[Any, ...]:
    parts = rows.y, rows.weights, rows.margins
    return tuple(None if part is None else part[:0].copy() for part in parts)
