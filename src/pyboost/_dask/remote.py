"""A problem and a trainer whose rows are on a cluster. Both outlive the loss of a worker."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pyboost import _core
from pyboost._dask.channel import Lost
from pyboost._dask.cluster import Cluster
from pyboost._dask.dealing import Dealer
from pyboost._dask.member import Rounds
from pyboost._intake.targets import Floats
from pyboost._training.auto import Choices
from pyboost._training.given import Names
from pyboost._training.job import Job
from pyboost._training.recipe import Recipe
from pyboost._training.rows import Rows
from pyboost.callbacks import Callback, LearningRateSchedule, TimeBudget, _Reporter

_MOST_ATTEMPTS = 4
_BATCH_SECONDS = 3.0  # of rounds asked for at once: the most work that losing every member undoes


class RemoteProblem:
    """Its job has no rows: it only describes those of the members."""

    def __init__(self, recipe: Recipe, dealer: Dealer, crew: Cluster) -> None:
        self._dealer, self.crew, self._is_dealt = dealer, crew, False
        self.deals = 0
        self.surviving(lambda: None)
        targets, (training, *watched) = self._outcome
        self.recipe, self.schema = replace(recipe, targets=targets), dealer.layout.schema
        table = _core.Table(0, self.schema.width, matrix=np.empty((0, self.schema.width)))
        validation = [(table, Rows(*form), Names()) for form in watched]
        self.job = self.recipe.job(self.schema, table, Rows(*training), validation)

    def surviving[T](self, step: Callable[[], T]) -> T:
        """Takes the step. If a member is lost, deals the rows afresh and takes it again."""
        for _ in range(_MOST_ATTEMPTS):
            try:
                if not self._is_dealt:
                    self._outcome = self._dealer.deal(self.crew)
                    self._is_dealt, self.deals = True, self.deals + 1
                return step()
            except Lost as error:
                reason, self._is_dealt = str(error), False
            self.crew.dismiss()
        raise RuntimeError(
            f"the fit lost a worker {_MOST_ATTEMPTS} times without getting further ({reason}). "
            "The workers may lack the memory for their share of the rows: see their logs"
        )

    def identity(self) -> Iterator[bytes]:
        yield from self.surviving(lambda: self.crew.call("identity")[0])

    def choose(self, callbacks: Sequence[Callback], began: float) -> Choices:
        # The search minds only the time, and whether there is a schedule.
        sent: list[Callback] = [
            TimeBudget(c.seconds) for c in callbacks if isinstance(c, TimeBudget)
        ]
        sent += [LearningRateSchedule([]) for c in callbacks if isinstance(c, LearningRateSchedule)]
        reporters, told = [c for c in callbacks if isinstance(c, _Reporter)], set()

        def report() -> None:
            for trial in self.crew.ask(0, "trials") if reporters else []:
                for reporter in reporters if trial not in told else []:
                    reporter.after_trial(*trial)
                told.add(trial)

        def search() -> Choices:
            choices: Choices = self.crew.call(
                "choose", sent, time.monotonic() - began, meanwhile=report
            )[0]
            report()
            return choices

        return self.surviving(search)

    def open_trainer(
        self, jobs: Sequence[Job], metrics: Sequence[_core._Metric], threads: int
    ) -> RemoteTrainer:
        return RemoteTrainer(self, jobs[0], metrics)


class RemoteTrainer:
    """It holds every finished round, from which new members catch up."""

    def __init__(self, problem: RemoteProblem, job: Job, metrics: Sequence[_core._Metric]) -> None:
        self._problem, self._settings, self._metrics = problem, job.settings, metrics
        self._base = job.earlier
        self._trees: list[_core._Tree] = []  # those after the base's
        self._nodes = 0 if job.earlier is None else job.earlier.node_count
        self._rounds, self._batch = 0, 1
        self._deal = 0  # the one whose members have a trainer
        problem.surviving(self._open)

    def _open(self) -> None:
        if self._deal == self._problem.deals:
            return
        earlier = self._base and self._base.with_trees(self._trees)
        sent = earlier.to_bytes() if earlier and earlier.rounds else None
        forest, self._linear_rounds = self._problem.crew.call(
            "open_trainer", self._settings, sent, self._metrics
        )[0]
        self._base, self._trees = _core.Forest.from_bytes(forest), []
        self._deal = self._problem.deals

    def add_rounds(self, rounds: int, learning_rate: float) -> list[list[list[float]]]:
        crew, end = self._problem.crew, self._rounds + rounds

        def add_batch() -> Any:
            self._open()
            count, began = min(self._batch, end - self._rounds), time.perf_counter()
            try:
                values, finished = crew.call("add_rounds", self._rounds, count, learning_rate)[0]
            except Lost:
                finished = crew.ask_a_survivor("latest_rounds") or {}
                finished.pop(end - 1, None)  # the last is taken again, for its metrics
                self._keep(finished)
                raise
            self._keep(finished)
            self._batch = max(int(count * _BATCH_SECONDS / (time.perf_counter() - began)), 1)
            return values

        values = []
        while self._rounds < end:
            values = self._problem.surviving(add_batch)
        return values

    def _keep(self, finished: Rounds) -> None:
        while trees := finished.get(self._rounds):
            self._trees += trees
            self._nodes += sum(len(nodes) for nodes, _, _ in trees)
            self._rounds += 1

    def forest(self, task: int, rounds: int) -> _core.Forest:
        assert self._base is not None
        return self._base.with_trees(self._trees, rounds)

    def validation_scores(self, task: int, index: int) -> Floats:
        raise NotImplementedError("they stay on the workers")

    def linear_rounds(self) -> int:
        return int(self._linear_rounds)

    def node_count(self) -> int:
        return self._nodes

    def close(self) -> None:
        self._problem.crew.dismiss()
