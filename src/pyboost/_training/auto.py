"""The self-tuning fit: from the user's settings to a search, and from its findings to a model.

Each shape that earned a weight is boosted afresh on all the rows, as far as its trial went but in
smaller steps. The model is their weighted mean.
"""

import math
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from pyboost._intake.schema import Schema
from pyboost._training.judge import Judge
from pyboost._training.loop import Job, Loop
from pyboost._training.search import MOST_NODES, Candidate, Findings, Search, Trial
from pyboost._training.settings import checked_settings, given_settings
from pyboost._training.shapes import SHAPES
from pyboost.callbacks import Callback, LearningRateSchedule, TimeBudget, _Printer

Choices: TypeAlias = dict[str, Any]  # what `choices_` holds

_LEAST_STEP, _PLANNED_ROUNDS, _PLANNED_NODES = 0.008, 1500, 0.75 * MOST_NODES
_MOST_ROUNDS, _BLIND_DISTANCE = 20_000, 1.5
_STRETCH = 1.2  # more rows and smaller steps both put overfitting off
_HAVE_CURVATURE = ("squared_error", "log_loss", "exponential", "poisson", "gamma", "tweedie")
# A linear start's trees are deep and their leaves unpenalised, so they could not keep to these.
_TREE_LIMITS = ("max_depth", "max_leaves", "grow_policy", "min_child_weight", "reg_lambda")
_PENALTIES = ("gamma", "reg_alpha", "max_delta_step")


@dataclass(frozen=True)
class Tuner:
    unchecked: Mapping[str, Any]  # the model's settings
    settings: dict[str, Any]
    objective: str | None  # its name, unless it is the user's own
    callbacks: Sequence[Callback]
    began: float

    @property
    def given(self) -> dict[str, Any]:
        return given_settings(self.unchecked)

    def _candidates(self, job: Job) -> list[Candidate]:
        row_hessian = job.loss.mean_hessian(job.training)
        allows_linear = (
            self.objective in _HAVE_CURVATURE
            and job.earlier is None
            and self.given.keys().isdisjoint(_TREE_LIMITS)
            and not any(self.settings[name] for name in _PENALTIES)
            and _schedule(self.callbacks) is None
        )
        candidates = []
        for shape in SHAPES:
            chosen = shape.chosen(self.given, row_hessian)
            checked = checked_settings({**self.unchecked, "random_state": None}, chosen)
            settings = {name: checked.get(name, value) for name, value in chosen.items()}
            if checked["max_depth"] != self.settings["max_depth"]:
                settings["max_depth"] = checked["max_depth"]
            settings["linear_start"] = shape.has_linear_start and allows_linear
            rate = max(shape.rate, self.given.get("learning_rate", 0))
            candidates.append(Candidate(shape.name, rate, settings))
        return candidates

    def _report(self, line: str) -> None:
        if any(isinstance(callback, _Printer) for callback in self.callbacks):
            print(line, flush=True)

    def choose(
        self, job: Job, folds: Sequence[Job], judge: Judge | None, schema: Schema
    ) -> Choices:
        candidates = self._candidates(job)
        budget = min(
            (c.seconds for c in self.callbacks if isinstance(c, TimeBudget)), default=math.inf
        )
        if judge is None:  # too few rows to hold any out
            guess = Trial(
                candidates[0], 0, _BLIND_DISTANCE, math.nan, math.nan, np.empty(0), 1, np.empty(0)
            )
            findings = Findings([guess], [1.0], math.nan, [])
        else:
            patience, threads = self.settings["early_stopping_rounds"], self.settings["threads"]
            search = Search(folds, judge, patience, threads, self.began + budget / 2, self._report)
            may_pair = job.settings["interaction_groups"] is None and job.earlier is None
            findings = search.run(candidates, may_pair)
        is_hurried = time.monotonic() - self.began > budget / 4
        shapes = [
            {"name": trial.candidate.name, "weight": weight, "score": trial.score}
            | {"n_estimators": rounds, "learning_rate": rate, **trial.candidate.settings}
            for trial, weight, (rounds, rate) in zip(
                findings.trials, findings.weights, self._paces(findings, is_hurried), strict=True
            )
        ]
        names = schema.names or range(schema.width)
        return {
            "metric": judge and judge.name,
            "score": findings.score,
            "folds": len(folds),
            "pairs": [(names[first], names[second]) for first, second in findings.pairs],
            "shapes": shapes,
        }

    def _paces(self, findings: Findings, is_hurried: bool) -> Iterator[tuple[int, float]]:
        """Each shape's rounds and rate. How far it goes is their product."""
        members = list(zip(findings.trials, findings.weights, strict=True))
        # A tree counts in the mean by its rate times its weight. That step is the same for all.
        step = max(
            _LEAST_STEP,
            math.fsum(w * _distance(t) for t, w in members) / _PLANNED_ROUNDS,
            math.fsum(w * _distance(t) * t.nodes_per_round for t, w in members) / _PLANNED_NODES,
        )
        for trial, weight in members:
            rate = trial.candidate.rate
            if weight and not is_hurried:
                rate = min(rate, float(f"{step / weight:.2g}"))
            rate = float(self.given.get("learning_rate", rate))
            rounds = math.ceil(min(_distance(trial) / rate, _MOST_ROUNDS))
            yield (rounds if weight else 0), rate


def _distance(trial: Trial) -> float:
    return trial.distance * _STRETCH


def follow(loop: Loop, choices: Choices, schema: Schema, callbacks: Sequence[Callback]) -> None:
    """Turns the loop's jobs into the chosen model."""
    shapes = [shape for shape in choices["shapes"] if shape["weight"]]
    loop.learning_rate = max(shapes, key=lambda shape: shape["weight"])["learning_rate"]
    loop.rounds = sum(shape["n_estimators"] for shape in shapes)
    members = [
        shape
        | {
            "rounds": shape["n_estimators"],
            "rate_factor": shape["learning_rate"] / loop.learning_rate,
        }
        for shape in shapes
    ]
    if schedule := _schedule(callbacks):
        for member in members:
            member |= {"rounds": member["rounds"] * member["learning_rate"], "rate_factor": 1}
        distance = math.fsum(member["rounds"] for member in members)
        loop.rounds = schedule._rounds_to_cover(distance, loop.first_round, _MOST_ROUNDS)
    changes = {"members": members, "first_round": loop.first_round}
    if choices["pairs"]:
        place = (schema.names or range(schema.width)).index
        changes["pairs"] = [(place(first), place(second)) for first, second in choices["pairs"]]
    loop.jobs = [replace(job, settings=job.settings | changes) for job in loop.jobs]
    earlier = loop.jobs[0].earlier
    loop.most_nodes = MOST_NODES + (0 if earlier is None else earlier.node_count)


def _schedule(callbacks: Sequence[Callback]) -> LearningRateSchedule | None:
    return next((c for c in callbacks if isinstance(c, LearningRateSchedule)), None)
