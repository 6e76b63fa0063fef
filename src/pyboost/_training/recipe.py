"""A model's settings, checked, and how they turn rows into jobs for the core."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pyboost import _core
from pyboost._intake.schema import Schema
from pyboost._intake.targets import Floats
from pyboost._training.constraints import interaction_groups, monotone_directions
from pyboost._training.given import Names
from pyboost._training.job import Job
from pyboost._training.judge import Judge
from pyboost._training.loop import Loop
from pyboost._training.metrics import Metric, read_metrics
from pyboost._training.objective import Objective, predicts_targets
from pyboost._training.rows import Rows
from pyboost._training.settings import is_auto
from pyboost._training.targets import NumericTargets

# What a custom loss is measured by if it has no metric of its own.
_BORROWED = ("rmse", "logloss", "mlogloss")


@dataclass(frozen=True)
class Recipe:
    unchecked: dict[str, Any]  # the settings as the model holds them
    settings: dict[str, Any]
    objective: Objective
    metric_names: tuple[str, ...]  # those that it takes, beside the loss's own
    targets: NumericTargets

    @property
    def tunes(self) -> bool:
        return is_auto(self.unchecked["n_estimators"])

    @property
    def has_classes(self) -> bool:
        return self.targets.classes is not None

    def loss(self, rows: Rows) -> _core.Loss:
        return self.objective.loss(self.targets.size(rows), rows)

    def weigh(self, training: Rows) -> tuple[Rows, Floats | None]:
        """The rows as they are trained on, and the class weights that validation rows get too."""
        factors = self.targets.class_factors(training)
        least = self.settings["min_child_weight"]
        return self.objective.with_usable_weights(training.weighed(factors), least), factors

    def job(
        self,
        schema: Schema,
        table: _core.Table,
        training: Rows,
        validation: Sequence[tuple[_core.Table, Rows, Names]],
    ) -> Job:
        loss, given = self.loss(training), self.unchecked
        for rows, names in [(training, Names()), *(entry[1:] for entry in validation)]:
            self.objective.check(loss, rows, training, names)
        shaping = {
            name: value
            for name, value in self.settings.items()
            if name not in ("n_estimators", "threads")
        }
        shaping["monotone"] = monotone_directions(given["monotone_constraints"], schema)
        shaping["interaction_groups"] = interaction_groups(given["interaction_constraints"], schema)
        watched = [(own_table, rows) for own_table, rows, _ in validation]
        start = self.objective.start(loss, given["base_score"], training)
        return Job(
            shaping, loss, training.of(table), schema.level_counts().tolist(), watched, start
        )

    def _metrics(self, job: Job, probe: Rows | None) -> list[Metric]:
        loss, given = job.loss, self.unchecked["eval_metric"]
        is_custom_regression = self.objective.custom is not None and "rmse" in self.metric_names
        if probe and is_custom_regression and not predicts_targets(loss, job.training):
            if given is None and loss.metric == "rmse":
                raise ValueError(
                    "the objective's scores are not on the scale of y, so RMSE cannot judge them: "
                    "early stopping needs an eval_metric function that applies its link"
                )
            probe = None
        return read_metrics(given, loss, self.metric_names, probe)

    def loop(self, jobs: list[Job]) -> Loop:
        settings, validation = self.settings, jobs[0].validation
        patience = settings["early_stopping_rounds"] if validation else 0
        metrics = self._metrics(jobs[0], validation[-1][1] if patience else None)
        rounds, rate = settings["n_estimators"], settings["learning_rate"]
        return Loop(jobs, metrics, rounds, rate, patience, settings["threads"])

    def judge(self, folds: Sequence[Job]) -> Judge | None:
        if not folds:
            return None
        held = Rows.joined([fold.validation[0][1] for fold in folds])
        if self.has_classes and np.count_nonzero(held.class_totals(self.targets.size(held))) == 1:
            return None  # they would only reward ever more certainty
        if held.weights is not None:
            held = replace(held, weights=held.team.tamed(held.weights))
        loss = self.loss(held)
        is_custom = self.objective.custom is not None
        if is_custom and self.unchecked["eval_metric"] is None and loss.metric in _BORROWED:
            return Judge(None, loss, held)
        return Judge(self._metrics(folds[0], held)[-1], loss, held)
