"""Takes the rounds of one booster, or of several in step, and watches their validation metrics."""

import math
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any, Protocol

from pyboost import _core
from pyboost._intake.targets import Floats
from pyboost._settings import amount
from pyboost._training.job import Job, open_trainer
from pyboost._training.metrics import BuiltInMetric, Metric
from pyboost.callbacks import Callback, Checkpoint, History, Progress, TimeBudget

_FIRST_BATCH, _LARGEST_BATCH = 32, 256


class Trainer(Protocol):
    """What a loop needs of the core's trainer, which a cluster's stands in for."""

    def add_rounds(self, rounds: int, learning_rate: float) -> list[list[list[float]]]: ...
    def validation_scores(self, task: int, index: int) -> Floats: ...
    def forest(self, task: int, rounds: int) -> _core.Forest: ...
    def linear_rounds(self) -> int: ...
    def node_count(self) -> int: ...
    def close(self) -> None: ...


type OpenTrainer = Callable[[Sequence[Job], Sequence[_core._Metric], int], Trainer]


@dataclass
class Loop:
    jobs: Sequence[Job]
    metrics: list[Metric]
    rounds: int
    learning_rate: float
    patience: int  # rounds without a better value of the last set's last metric; 0 for no limit
    threads: int
    first_round: int = 0  # those before it belong to the model that training goes on from
    history: History = field(default_factory=dict)  # the mean over the jobs
    # By round, job, set and metric.
    curves: list[list[list[list[float]]]] = field(default_factory=list)
    has_ended: bool = False  # by early stopping or a callback, which more time would not undo
    most_nodes: int | None = None  # the fit ends once the first job's trees have this many
    _linear_rounds: int = 0  # they come on top of `rounds`
    _done: int = 0
    _best: int = 0

    def run(
        self,
        callbacks: Sequence[Callback],
        snapshot: Callable[[_core.Forest], Any] | None,
        began: float,
        opener: OpenTrainer = open_trainer,
    ) -> list[_core.Forest]:
        """Each job's forest, up to the best round. `snapshot` makes a model of one."""
        built_in = [m.for_core for m in self.metrics if isinstance(m, BuiltInMetric)]
        with closing(opener(self.jobs, built_in, self.threads)) as trainer:
            self._linear_rounds = trainer.linear_rounds()
            self.rounds += self._linear_rounds
            self._take_up()

            def model() -> Any:
                if snapshot is None:
                    raise TypeError("cross-validation has a model for each fold, and no single one")
                return snapshot(trainer.forest(0, self.first_round + self._done))

            if callbacks or self.history:
                first = self.first_round + self._done
                self._watch(
                    trainer,
                    callbacks,
                    Progress(
                        first,
                        self.learning_rate,
                        self.history,
                        began,
                        model,
                        self.first_round + self.rounds,
                    ),
                )
            else:
                self._run_unwatched(trainer)
            kept = self.first_round + self._done
            return [trainer.forest(index, kept) for index in range(len(self.jobs))]

    def _take_up(self) -> None:
        """Allow for the rounds of this fit that a checkpoint already holds."""
        earlier = self.jobs[0].earlier
        self._done = 0 if earlier is None else min(earlier.rounds - self.first_round, self.rounds)
        kept = self.rounds if self.has_ended else self._done
        self.history = {
            (name := f"validation_{i}"): {
                m.name: self.history.get(name, {}).get(m.name, [])[:kept] for m in self.metrics
            }
            for i in range(len(self.jobs[0].validation))
        }
        for index in range(self._done if self.patience else 0):
            self._judge(index)

    def _judge(self, index: int) -> None:
        metric = self.metrics[-1]
        values = next(reversed(self.history.values()))[metric.name]
        value, best = values[index], values[self._best]
        # A linear start is sound only as a whole.
        if index < self._linear_rounds or (value > best if metric.is_maximised else value < best):
            self._best = index

    def _run_unwatched(self, trainer: Trainer) -> None:
        """Rounds come in batches, within which the core can grow several members at once."""
        limit = self.most_nodes or math.inf
        batch = _FIRST_BATCH if self.most_nodes else self.rounds
        while self._done < self.rounds and (nodes := trainer.node_count()) < limit:
            batch = min(batch, self.rounds - self._done)
            trainer.add_rounds(batch, self.learning_rate)
            self._done += batch
            rounds_left = (limit - nodes) / (trainer.node_count() - nodes) * batch - batch
            batch = int(min(max(rounds_left, 1), _LARGEST_BATCH))
        if trainer.node_count() > limit:  # it ends with the round that reached the limit
            forest = trainer.forest(0, self.first_round + self._done)
            by_round = forest.all_nodes()[1].reshape(forest.rounds, -1).sum(axis=1)
            self._done = int(by_round.cumsum().searchsorted(limit)) + 1 - self.first_round

    def _watch(self, trainer: Trainer, callbacks: Sequence[Callback], progress: Progress) -> None:
        # Checkpoints come last, so that they hold what the others decided.
        callbacks = sorted(callbacks, key=lambda callback: isinstance(callback, Checkpoint))
        is_out_of_time, rate_after_best = False, self.learning_rate
        while not (self.has_ended or is_out_of_time or self._done >= self.rounds):
            progress.round = self.first_round + self._done
            for callback in callbacks:
                callback.before_round(progress)
            self._take_rate(progress)
            self._record(trainer, trainer.add_rounds(1, self.learning_rate))
            if self.patience:
                self._judge(self._done)
                self.has_ended = self._done - self._best >= self.patience
            if self.most_nodes and trainer.node_count() >= self.most_nodes:
                self.has_ended = True
            self._done += 1
            for callback in callbacks:
                if callback.after_round(progress):
                    is_out_of_time |= isinstance(callback, TimeBudget)
                    self.has_ended |= not isinstance(callback, TimeBudget)
                self._take_rate(progress)
            if self._done == self._best + 1:
                rate_after_best = self.learning_rate
        if self.patience:
            self._done, self.learning_rate = self._best + 1, rate_after_best
        for callback in callbacks:
            callback.after_fit(progress)

    def _take_rate(self, progress: Progress) -> None:
        if progress.learning_rate is not self.learning_rate:
            progress.learning_rate = amount("learning_rate", progress.learning_rate)
            self.learning_rate = progress.learning_rate

    def _record(self, trainer: Trainer, values: list[list[list[float]]]) -> None:
        for place, metric in enumerate(self.metrics):
            if isinstance(metric, BuiltInMetric):
                continue  # the core has measured it
            for j, job in enumerate(self.jobs):
                for i, (_, rows) in enumerate(job.validation):
                    scores = trainer.validation_scores(j, i)
                    values[j][i].insert(place, metric.of_scores(rows, scores))
        self.curves.append(values)
        for i, by_metric in enumerate(self.history.values()):
            for place, curve in enumerate(by_metric.values()):
                curve.append(sum(job[i][place] for job in values) / len(values))
