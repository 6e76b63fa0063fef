"""The self-tuning fit: from the user's settings to a search, and from its findings to a model.

Each shape that earned a weight is boosted afresh on all the rows, as far as its trial went but in
smaller steps. The model is their weighted mean.
"""

import math
import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from pyboost._intake.schema import Schema
from pyboost._training.job import Job
from pyboost._training.judge import Judge
from pyboost._training.loop import Loop
from pyboost._training.metrics import BuiltInMetric
from pyboost._training.recipe import Recipe
from pyboost._training.search import Candidate, Findings, Search, is_past
from pyboost._training.settings import checked_settings, given_settings
from pyboost._training.shapes import LARGE_ROWS, SHAPES
from pyboost.callbacks import Callback, LearningRateSchedule, TimeBudget, _Reporter

type Choices = dict[str, Any]  # what `choices_` holds

_LEAST_STEP, _PLANNED_ROUNDS, _MOST_ROUNDS = 0.008, 1500, 20_000
_VOTES, _TRIAL_ROUNDS = 6, 160
_SMALL_CELLS, _MOST_AT_ONCE = 4_000_000, 4
_MOST_EFFORT = 2  # a large table repays more rounds
_STRETCH = 1.2  # more rows and smaller steps both put overfitting off
_PLANNED_SHARE = 0.75  # of the nodes allowed; trees are larger than in the trials, on more rows
_HAVE_CURVATURE = ("squared_error", "log_loss", "exponential", "poisson", "gamma", "tweedie")
# A linear start's trees are deep and their leaves unpenalised, so they could not keep to these.
_TREE_LIMITS = ("max_depth", "max_leaves", "grow_policy", "min_child_weight", "reg_lambda")
_PENALTIES = ("gamma", "reg_alpha", "max_delta_step")


def _most_nodes(job: Job) -> int:
    return max(1_000_000, 30_000 * job.loss.outputs)  # a node takes 32 bytes of a model file


@dataclass(frozen=True)
class Tuner:
    recipe: Recipe
    schema: Schema
    callbacks: Sequence[Callback]
    began: float

    @property
    def given(self) -> dict[str, Any]:
        return given_settings(self.recipe.unchecked)

    @property
    def _schedule(self) -> LearningRateSchedule | None:
        return next((c for c in self.callbacks if isinstance(c, LearningRateSchedule)), None)

    @property
    def _names(self) -> Sequence[Any]:
        return self.schema.names or range(self.schema.width)

    def choose(self, job: Job, folds: Sequence[Job]) -> Choices:
        """With nothing to judge by, as when no rows can be held out, it takes one plain booster."""
        if (judge := self.recipe.judge(folds)) is None:
            shape = {"name": "plain", "weight": 1.0, "score": math.nan, "n_estimators": 100}
            shapes = [shape | {"learning_rate": self.recipe.settings["learning_rate"]}]
            return {"metric": None, "score": math.nan, "folds": 0, "pairs": [], "shapes": shapes}
        rows, row_hessian = job.loss.average_row(job.training)
        effort = min(max(rows / LARGE_ROWS, 1), _MOST_EFFORT)
        nodes = _PLANNED_SHARE * _most_nodes(job)
        budgets = (c.seconds for c in self.callbacks if isinstance(c, TimeBudget))
        budget = min(budgets, default=math.inf)
        search = Search(
            folds,
            judge,
            self.recipe.settings["early_stopping_rounds"],
            self.recipe.settings["threads"],
            # Several shapes would have to share a schedule, and each would get too little of it.
            votes=1 if self._schedule else _VOTES,
            most_rounds=effort * _TRIAL_ROUNDS,
            most_nodes=nodes / _STRETCH,
            deadline=self.began + budget / 2,
            reporters=[c for c in self.callbacks if isinstance(c, _Reporter)],
            most_at_once=self._trials_at_once(folds, judge),
        )
        may_pair = job.settings["interaction_groups"] is None and job.earlier is None
        findings = search.run(self._candidates(job, rows, row_hessian), may_pair)
        is_hurried = is_past(self.began + budget / 4, judge.rows.team)
        rates = _rates(findings, effort * _PLANNED_ROUNDS, 0 if is_hurried else nodes)
        shapes = []
        for trial, weight, rate in zip(findings.trials, findings.weights, rates, strict=True):
            rate = float(self.given.get("learning_rate", rate))
            rounds = math.ceil(min(_STRETCH * trial.distance / rate, _MOST_ROUNDS)) if weight else 0
            found = {"name": trial.candidate.name, "weight": weight, "score": trial.score}
            pace = {"n_estimators": rounds, "learning_rate": rate}
            shapes.append(found | pace | trial.candidate.settings)
        return {
            "metric": judge.name,
            "score": findings.score,
            "folds": len(folds),
            "pairs": [(self._names[a], self._names[b]) for a, b in findings.pairs],
            "shapes": shapes,
        }

    def _trials_at_once(self, folds: Sequence[Job], judge: Judge) -> int:
        """A small table's folds cannot keep many threads busy, so several trials share them."""
        table = folds[0].training[0]
        can_overlap = (
            table.rows * table.width * judge.loss.outputs <= _SMALL_CELLS
            and judge.rows.team.is_alone
            # Users' functions and ranking losses serve one caller at a time.
            and self.recipe.objective.custom is None
            and isinstance(judge.metric, BuiltInMetric)
            and judge.rows.queries is None
            # Any other thread may outlive it, and then Python would start no more.
            and threading.current_thread() is threading.main_thread()
        )
        spare: int = self.recipe.settings["threads"] // len(folds)
        return min(spare, _MOST_AT_ONCE) if can_overlap else 1

    def _candidates(self, job: Job, rows: float, row_hessian: float) -> list[Candidate]:
        allows_linear = (
            self.recipe.objective.custom is None
            and self.recipe.objective.name in _HAVE_CURVATURE
            and job.earlier is None
            and self.given.keys().isdisjoint(_TREE_LIMITS)
            and not any(self.recipe.settings[name] for name in _PENALTIES)
            and self._schedule is None
        )
        candidates = []
        for shape in SHAPES:
            chosen = shape.chosen(
                self.given | {"gamma": self.recipe.settings["gamma"]}, rows, row_hessian
            )
            checked = checked_settings({**self.recipe.unchecked, "random_state": None}, chosen)
            settings = {name: checked.get(name, value) for name, value in chosen.items()}
            settings["linear_start"] = shape.has_linear_start and allows_linear
            rate = max(shape.rate, self.given.get("learning_rate", 0))
            candidates.append(Candidate(shape.name, rate, settings))
        return candidates

    def follow(self, choices: Choices, loop: Loop) -> None:
        """Turns the loop's jobs into the chosen model."""
        shapes = [shape for shape in choices["shapes"] if shape["weight"]]
        rate = loop.learning_rate = max(shapes, key=lambda shape: shape["weight"])["learning_rate"]
        members = [
            shape | {"rounds": shape["n_estimators"], "rate_factor": shape["learning_rate"] / rate}
            for shape in shapes
        ]
        loop.rounds = sum(shape["n_estimators"] for shape in shapes)
        if self._schedule:
            distance = loop.rounds * rate
            loop.rounds = self._schedule._rounds_to_cover(distance, loop.first_round, _MOST_ROUNDS)
        if loop.patience:
            # It suited the trials' longer steps. This fit takes all its rounds, and keeps the best.
            loop.patience = loop.rounds + 1
        changes = {"members": members, "first_round": loop.first_round}
        if choices["pairs"]:
            changes["pairs"] = [tuple(map(self._names.index, pair)) for pair in choices["pairs"]]
        loop.jobs = [replace(job, settings=job.settings | changes) for job in loop.jobs]

        job, is_rate_given = loop.jobs[0], self._schedule or "learning_rate" in self.given
        earlier_nodes = 0 if job.earlier is None else job.earlier.node_count
        loop.most_nodes = earlier_nodes + _most_nodes(job) * (4 if is_rate_given else 1)


def _rates(findings: Findings, rounds: float, nodes: float) -> list[float]:
    """The lowest rates at which the shapes go their distances in so many `rounds` and `nodes`.

    A tree counts in the mean by its rate times its weight. That step is the same for all shapes,
    but no rate is above its trial's.
    """
    members = list(zip(findings.trials, findings.weights, strict=True))
    step = max(_LEAST_STEP, _STRETCH * math.fsum(w * t.distance for t, w in members) / rounds)
    while True:
        rates = [min(t.mean_rate, step / w) if w else t.mean_rate for t, w in members]
        needs = (t.nodes * t.mean_rate / r for (t, w), r in zip(members, rates, strict=True) if w)
        if _STRETCH * math.fsum(needs) <= nodes or step >= max(t.mean_rate for t, _ in members):
            return [float(f"{rate:.2g}") for rate in rates]
        step *= 1.05
