"""The self-tuning fit's search: it tries each shape of tree on folds, and weighs them."""

import math
import threading
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import Any

import numpy as np

from pyboost import _core
from pyboost._intake.targets import Floats
from pyboost._training.job import Job, open_trainer
from pyboost._training.judge import Judge
from pyboost._training.team import anywhere
from pyboost.callbacks import _Reporter

type Pairs = list[tuple[int, int]]

_DOUBLING_ROUNDS, _HIGHEST_RATE = 100, 0.6
_MOST_PAIRS = 36


def is_past(deadline: float, team: _core.Team) -> bool:
    return deadline < math.inf and anywhere(team, time.monotonic() > deadline)


@dataclass(frozen=True)
class Candidate:
    name: str
    rate: float
    settings: dict[str, Any]  # those in which it differs from a job's own


@dataclass(frozen=True)
class Trial:
    """A candidate at its best round."""

    candidate: Candidate
    rounds: int
    distance: float  # the sum of their rates
    nodes: int
    score: float
    scores: Floats  # by output and held-out row, with the folds end to end
    gains: Sequence[float] = ()  # by column

    @property
    def mean_rate(self) -> float:
        return self.distance / self.rounds


@dataclass(frozen=True)
class Findings:
    trials: list[Trial]
    weights: list[float]
    score: float  # of the trials' weighted mean
    pairs: Pairs


@dataclass(frozen=True)
class Search:
    folds: Sequence[Job]  # each with one validation set
    judge: Judge
    patience: int  # 0 for the usual
    threads: int
    votes: int
    most_rounds: float  # for a trial
    most_nodes: float  # for all the trials that get a weight
    deadline: float
    reporters: Sequence[_Reporter]
    most_at_once: int  # trials
    _has_failed: threading.Event = field(default_factory=threading.Event)

    def run(self, candidates: list[Candidate], may_pair: bool) -> Findings:
        pairs: Pairs = []
        trials: list[Trial] = []
        if may_pair and max(self.folds[0].level_counts) > _core.MAX_SUBSET_LEVELS:
            trials = self._try_each(candidates[:1], pairs)
            if not self._is_late() and (likely := self._pairs(trials[0].gains)):
                first, paired = trials[0], self._try_each(candidates[:1], likely)[0]
                # Pairs make a model larger and slower, so a tie is not enough.
                if self.judge.sign * (first.score - paired.score) > 0.003 * abs(first.score):
                    trials, pairs = [paired], likely
        trials += self._try_each(candidates[len(trials) :], pairs, may_skip=bool(trials))
        weights, scores = self._weigh(trials)
        return Findings(trials, weights, self.judge.value(scores), pairs)

    def _is_late(self) -> bool:
        return self._has_failed.is_set() or is_past(self.deadline, self.judge.rows.team)

    def _scores(self, trainer: _core.Trainer) -> Floats:
        outputs = self.folds[0].loss.outputs
        by_fold = (trainer.validation_scores(fold, 0) for fold in range(len(self.folds)))
        return np.hstack([scores.reshape(outputs, -1) for scores in by_fold])

    def _try_each(
        self, candidates: list[Candidate], pairs: Pairs, may_skip: bool = False
    ) -> list[Trial]:
        """Once it is late, it skips all but the first, or with `may_skip`, that too."""
        at_once = max(min(self.most_at_once, len(candidates)), 1)

        def attempt(candidate: Candidate) -> Trial | None:
            if (may_skip or candidate is not candidates[0]) and self._is_late():
                return None
            return self._try(candidate, pairs, self.threads // at_once)

        trials = []
        with ThreadPoolExecutor(at_once) as pool:
            try:
                for trial in filter(None, (pool.map if at_once > 1 else map)(attempt, candidates)):
                    trials.append(trial)
                    name = trial.candidate.name + ", with pairs" * bool(pairs)
                    for reporter in self.reporters:
                        reporter.after_trial(name, f"held-out-{self.judge.name}:{trial.score:.6g}")
            except BaseException:
                self._has_failed.set()
                raise
        return trials

    def _try(self, candidate: Candidate, pairs: Pairs, threads: int) -> Trial:
        own = {"members": [candidate.settings]} | ({"pairs": pairs} if pairs else {})
        jobs = [replace(job, settings=job.settings | own) for job in self.folds]
        with closing(open_trainer(jobs, [], threads)) as trainer:
            return replace(self._boost(trainer, candidate), gains=trainer.gain_by_column())

    def _boost(self, trainer: _core.Trainer, candidate: Candidate) -> Trial:
        self.judge.set_out_from(self._scores(trainer))
        earlier_nodes, done, distance, best = trainer.node_count(), 0, 0.0, None
        trainer.add_rounds(trainer.linear_rounds(), candidate.rate)
        while True:
            # Where there is much to learn, longer steps do little harm.
            rounds, rate = 1 + done // 10, candidate.rate * (1 + done / _DOUBLING_ROUNDS)
            rate = min(rate, max(candidate.rate, _HIGHEST_RATE))
            trainer.add_rounds(rounds, rate)
            done, distance = done + rounds, distance + rounds * rate
            scores, nodes = self._scores(trainer), trainer.node_count() - earlier_nodes
            trial = Trial(candidate, done, distance, nodes, self.judge.value(scores), scores)
            if best is None or self._is_progress(best, trial):
                best = trial
            is_stale = done - best.rounds >= (self.patience or 10 + best.rounds // 5)
            if is_stale or done >= self.most_rounds or nodes >= self.most_nodes or self._is_late():
                return best

    def _is_progress(self, best: Trial, later: Trial) -> bool:
        if later.score == best.score:  # as when a metric of order is already perfect
            return anywhere(self.judge.rows.team, not np.array_equal(later.scores, best.scores))
        return self.judge.sign * later.score < self.judge.sign * best.score

    def _pairs(self, gains: Sequence[float]) -> Pairs:
        """The likeliest pairs with a column that is too large for trees to split by its levels."""
        levels = self.folds[0].level_counts
        columns = (column for column, count in enumerate(levels) if count > 1)
        useful = sorted(columns, key=lambda column: -gains[column])[: _MOST_PAIRS + 1]
        pairs = [
            (a, b) if levels[a] >= levels[b] else (b, a)
            for a, b in combinations(useful, 2)
            if max(levels[a], levels[b]) > _core.MAX_SUBSET_LEVELS
        ]
        return sorted(pairs, key=lambda pair: -gains[pair[0]] * gains[pair[1]])[:_MOST_PAIRS]

    def _weigh(self, trials: list[Trial]) -> tuple[list[float], Floats]:
        """Gives each vote in turn to the trial that most improves the mean of the scores."""
        votes, total, nodes = [0] * len(trials), np.zeros_like(trials[0].scores), 0
        for count in range(1, self.votes + 1):
            costs = {
                index: self.judge.sign * self.judge.value((total + trial.scores) / count)
                for index, trial in enumerate(trials)
                if count == 1 or votes[index] or nodes + trial.nodes <= self.most_nodes
            }
            winner = min(costs, key=costs.__getitem__)
            nodes += 0 if votes[winner] else trials[winner].nodes
            votes[winner] += 1
            total += trials[winner].scores
        return [count / self.votes for count in votes], total / self.votes
