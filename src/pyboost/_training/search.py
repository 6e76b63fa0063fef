"""The self-tuning fit's search: it tries each shape of tree on folds, and weighs them."""

import time
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any, TypeAlias

import numpy as np

from pyboost import _core
from pyboost._intake.targets import Floats
from pyboost._training.judge import Judge
from pyboost._training.loop import Job

Pairs: TypeAlias = list[tuple[int, int]]

MOST_NODES = 1_000_000  # about 32 MB of a model file
_MOST_TRIAL_ROUNDS, _DOUBLING_ROUNDS = 160, 100
_MOST_PAIRS = 36
_VOTES = 6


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
    cost: float  # lower is better
    score: float  # the metric
    scores: Floats  # by output and held-out row, with the folds end to end
    nodes_per_round: float
    gains: Floats  # by column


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
    deadline: float
    report: Callable[[str], None]

    def run(self, candidates: list[Candidate], may_pair: bool) -> Findings:
        trials, pairs = [self._try(candidates[0], [])], []
        if may_pair and not self._is_late() and (likely := self._pairs(trials[0].gains)):
            paired = self._try(candidates[0], likely)
            # Pairs make a model larger and slower, so a tie is not enough.
            if paired.cost < trials[0].cost - 0.003 * abs(trials[0].cost):
                trials, pairs = [paired], likely
        trials += [self._try(other, pairs) for other in candidates[1:] if not self._is_late()]
        weights, scores = self._weigh(trials)
        return Findings(trials, weights, self.judge.value(scores), pairs)

    def _is_late(self) -> bool:
        return time.monotonic() > self.deadline

    def _scores(self, trainer: _core.Trainer) -> Floats:
        outputs = self.folds[0].loss.outputs
        by_fold = (trainer.validation_scores(fold, 0) for fold in range(len(self.folds)))
        return np.hstack([scores.reshape(outputs, -1) for scores in by_fold])

    def _try(self, candidate: Candidate, pairs: Pairs) -> Trial:
        own = (
            {"members": [candidate.settings], "pairs": pairs}
            if pairs
            else {"members": [candidate.settings]}
        )
        jobs = [replace(job, settings=job.settings | own) for job in self.folds]
        with closing(_core.Trainer([job.for_core() for job in jobs], [], self.threads)) as trainer:
            self.judge.set_out_from(self._scores(trainer))
            trainer.add_rounds(trainer.linear_rounds(), candidate.rate)
            first_nodes, done, distance, best = trainer.node_count(), 0, 0.0, None
            while True:
                step = 1 + done // 10
                # Where there is much to learn, longer steps do no harm.
                rate = candidate.rate * (1 + done / _DOUBLING_ROUNDS)
                trainer.add_rounds(step, rate)
                done, distance = done + step, distance + step * rate
                scores, nodes = self._scores(trainer), trainer.node_count() - first_nodes
                cost = self.judge.sign * self.judge.value(scores)
                if best is None or cost < best.cost:
                    best = Trial(
                        candidate,
                        done,
                        distance,
                        cost,
                        self.judge.sign * cost,
                        scores,
                        nodes / done,
                        np.empty(0),
                    )
                if (
                    done - best.rounds >= (self.patience or 10 + best.rounds // 5)
                    or done >= _MOST_TRIAL_ROUNDS
                    or nodes >= MOST_NODES
                    or self._is_late()
                ):
                    break
            best = replace(best, gains=np.array(trainer.gain_by_column()))
        name = candidate.name + ", with pairs" * bool(pairs)
        self.report(f"[{name}]\trounds:{best.rounds}\theld-out-{self.judge.name}:{best.score:.6g}")
        return best

    def _pairs(self, gains: Floats) -> Pairs:
        """The likeliest pairs with a column that is too large for trees to split by its levels."""
        levels = self.folds[0].level_counts
        useful = [c for c in np.argsort(-gains, kind="stable").tolist() if levels[c] and gains[c]]
        pairs = [
            (a, b) if levels[a] >= levels[b] else (b, a)
            for a, b in combinations(useful[: _MOST_PAIRS + 1], 2)
            if max(levels[a], levels[b]) > _core.MAX_SUBSET_LEVELS
        ]
        shares = gains / (gains.sum() or 1)
        return sorted(pairs, key=lambda pair: -shares[pair[0]] * shares[pair[1]])[:_MOST_PAIRS]

    def _weigh(self, trials: list[Trial]) -> tuple[list[float], Floats]:
        """Gives each vote in turn to the trial that most improves the mean of the scores."""
        votes, total = [0] * len(trials), np.zeros_like(trials[0].scores)
        for count in range(1, _VOTES + 1):
            costs = [
                self.judge.sign * self.judge.value((total + trial.scores) / count)
                for trial in trials
            ]
            winner = costs.index(min(costs))
            votes[winner] += 1
            total += trials[winner].scores
        return [count / _VOTES for count in votes], total / _VOTES
