"""Deals a fit's rows to the members of a crew: the labels first, and then the bins."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any

import numpy as np

from pyboost import _core
from pyboost._dask.crew import Crew, Door, Task
from pyboost._dask.member import SetOutline, code_type
from pyboost._dask.streams import (
    LABEL_FIELDS,
    Labels,
    Stream,
    is_constant,
    is_frame,
    require_table,
    streams_of,
    take_labels,
    token_of,
)
from pyboost._dask.survey import Layout, Report, Survey, require_dense
from pyboost._intake.names import choose_names
from pyboost._intake.table import is_dask, require_within_limits
from pyboost._intake.targets import require_length
from pyboost._training.given import Given
from pyboost._training.recipe import Recipe


@dataclass(frozen=True)
class Piece:
    """A partition's place among its set's rows."""

    set_index: int
    outline: SetOutline
    fields: tuple[str, ...]
    rows: range
    token: int  # of its labels

    def shares(self, size: int) -> Iterator[tuple[int, int, slice]]:
        """For each member that owns some rows: its rank, and their place there and here."""
        for rank in range(self.rows.start * size // self.outline.rows, size):
            stretch = self.outline.stretch(rank, size)
            begin, end = max(stretch.start, self.rows.start), min(stretch.stop, self.rows.stop)
            if stretch.start >= self.rows.stop:
                return
            if begin < end:
                yield (
                    rank,
                    begin - stretch.start,
                    slice(begin - self.rows.start, end - self.rows.start),
                )

    def require_unchanged(self, count: int, labels: Labels) -> None:
        if (count, token_of(labels)) != (len(self.rows), self.token):
            raise ValueError(
                "a Dask collection gave other rows, or another order, when it was computed again, "
                "as it can after a shuffle or a merge. Training reads it several times: "
                "persist() it, or write it to Parquet and read that"
            )


def _measure(taken: tuple[int, Labels], _: Door) -> tuple[int, int]:
    return taken[0], token_of(taken[1])


def _send_labels(taken: tuple[int, Labels], door: Door, piece: Piece) -> None:
    piece.require_unchanged(*taken)
    for rank, first, rows in piece.shares(door.size):
        door.ask(
            rank,
            "put_labels",
            piece.set_index,
            first,
            {name: values[rows] for name, values in taken[1].items()},
        )


def _report(parts: tuple[Any, ...], door: Door, piece: Piece, survey: Survey) -> Report:
    piece.require_unchanged(*take_labels(parts, piece.fields))
    trained, sample = np.ones(len(piece.rows), bool), []
    for rank, first, rows in piece.shares(door.size):
        own_training, own_sample = door.ask(rank, "plan", first, rows.stop - rows.start)
        sample.append(rows.start + own_sample)
        if own_training is not None:
            trained[rows] = False
            trained[rows.start + own_training] = True
    training = None if trained.all() else np.flatnonzero(trained)
    return survey.report(parts[0], training, np.concatenate(sample))


def _send_bins(
    parts: tuple[Any, ...], door: Door, piece: Piece, layout: Layout, model: str
) -> None:
    piece.require_unchanged(*take_labels(parts, piece.fields))
    if piece.fields[0] != "X":
        return
    schema, subject = layout.schema, piece.outline.names.X
    raw = schema.read(parts[0], model, subject)
    require_dense(raw, subject)
    cells = schema.cells(raw)
    bins = _core.find_bins(raw.view(cells), layout.cuts, door.task_threads)
    columns = dict(zip(layout.cuts, bins, strict=True))
    columns |= {i: cells[i].astype(code_type(len(own.codes))) for i, own in schema.levels.items()}
    for rank, first, rows in piece.shares(door.size):
        door.ask(
            rank,
            "put_bins",
            piece.set_index,
            first,
            {i: values[rows] for i, values in columns.items()},
        )


class Dealer:
    """It keeps what it finds out, so that dealing again after a loss reads the table less."""

    def __init__(self, recipe: Recipe, sets: Sequence[Given], model: str) -> None:
        for one in sets:
            if is_dask(one.X):
                require_table(one.X, one.names.X)
        self._recipe, self._sets, self._model = recipe, sets, model
        X = sets[0].X
        names = choose_names(list(X.columns), "X") if is_frame(X) else None
        width = X.shape[1] if names is None else len(names)
        self._survey = Survey(
            names, width, recipe.unchecked["categorical_features"], recipe.settings["max_bin"]
        )
        self._streams = [s for index, one in enumerate(sets) for s in streams_of(one, index)]
        self._sizes: list[list[tuple[int, int]]] | None = None  # by stream and partition
        self._layout: Layout | None = None

    @property
    def layout(self) -> Layout:
        assert self._layout is not None
        return self._layout

    def deal(self, crew: Crew) -> Any:
        """Gives the crew new members. Returns what they say of their labels."""
        pieces = self._deal_labels(crew)
        outcome = crew.call("read_labels")[0]
        if self._layout is None:
            self._layout = self._find_layout(crew, self._streams[0], pieces[0])
        crew.call("make_room", self._layout)
        crew.map(
            task
            for stream, own in zip(self._streams, pieces, strict=True)
            if stream.is_lazy or stream.fields == ("X",)
            for task in _tasks(_send_bins, stream.partitions, own, self._layout, self._model)
        )
        crew.call("assemble")
        return outcome

    def _deal_labels(self, crew: Crew) -> list[list[Piece]]:
        taken = crew.keep([_taken(stream) for stream in self._streams])
        if self._sizes is None:
            sizes = iter(crew.map(Task(_measure, one, ()) for own in taken for one in own))
            self._sizes = [[next(sizes) for _ in own] for own in taken]
        outlines = self._outlines(self._sizes)
        pieces = []
        for stream, own_sizes in zip(self._streams, self._sizes, strict=True):
            ends = accumulate(count for count, _ in own_sizes)
            make = functools.partial(
                Piece, stream.set_index, outlines[stream.set_index], stream.fields
            )
            pieces.append(
                [
                    make(range(end - count, end), token)
                    for end, (count, token) in zip(ends, own_sizes, strict=True)
                ]
            )
        crew.hire(self._recipe, outlines)
        crew.map(
            task
            for stream, own_taken, own in zip(self._streams, taken, pieces, strict=True)
            if stream.fields != ("X",)
            for task in _tasks(_send_labels, own_taken, own)
        )
        return pieces

    def _outlines(self, all_sizes: list[list[tuple[int, int]]]) -> list[SetOutline]:
        outlines: list[SetOutline] = []
        for stream, sizes in zip(self._streams, all_sizes, strict=True):
            given, rows = self._sets[stream.set_index], sum(count for count, _ in sizes)
            if stream.fields[0] == "X":
                require_within_limits((rows, self._survey.width), given.names.X)
                if not (rows and self._survey.width):
                    raise ValueError(f"{given.names.X} is empty")
                fields = {name: getattr(given, name) for name in LABEL_FIELDS}
                constants = {name: value for name, value in fields.items() if is_constant(value)}
                outlines.append(SetOutline(rows, given.names, constants))
            else:
                require_length(
                    rows, outlines[-1].rows, getattr(given.names, stream.fields[0], "groups")
                )
        return outlines

    def _find_layout(self, crew: Crew, stream: Stream, pieces: list[Piece]) -> Layout:
        survey = self._survey
        while True:
            reports = crew.map(_tasks(_report, stream.partitions, pieces, survey))
            if not (disputed := survey.disputed(reports)):
                return survey.layout(reports, self._recipe.settings["threads"])
            survey = replace(survey, listed={*survey.listed, *disputed})


def _taken(stream: Stream) -> list[Any]:
    """Each partition's length and labels: delayed, unless they are at hand."""
    from dask.delayed import delayed

    if stream.fields == ("X",) and stream.lengths is not None:
        return [(count, {}) for count in stream.lengths]
    take = delayed(take_labels) if stream.is_lazy else take_labels
    return [take(partition, stream.fields) for partition in stream.partitions]


def _tasks(function: Any, inputs: list[Any], pieces: list[Piece], *more: Any) -> list[Task]:
    return [
        Task(function, one, (piece, *more))
        for one, piece in zip(inputs, pieces, strict=True)
        if piece.rows
    ]
