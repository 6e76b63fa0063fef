"""What the engine's three estimators share: their settings, and fitting."""

import copy
import time
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils import Tags

from pyboost import _core, _file
from pyboost._base import ForestModel
from pyboost._intake.schema import Schema
from pyboost._intake.table import read_table
from pyboost._training.auto import Choices, Tuner
from pyboost._training.checkpoint import find_checkpoint, resume
from pyboost._training.constraints import interaction_groups, monotone_directions
from pyboost._training.continuing import read_earlier, require_compatible
from pyboost._training.copies import are_trained_on
from pyboost._training.folds import folds_to_tune, units_of
from pyboost._training.given import Given, Names
from pyboost._training.judge import Judge
from pyboost._training.loop import Job, Loop
from pyboost._training.metrics import Metric, read_metrics
from pyboost._training.objective import Objective, predicts_targets
from pyboost._training.rows import Rows
from pyboost._training.settings import Auto, checked_settings, is_auto
from pyboost._training.targets import NumericTargets
from pyboost.callbacks import Callback, History
from pyboost.cython_api import Loss

# What a custom loss is measured by if it has no metric of its own.
_BORROWED = ("rmse", "logloss", "mlogloss")


@dataclass(eq=False, repr=False)
class Booster(ForestModel):
    n_estimators: int | Auto = "auto"
    _: KW_ONLY
    objective: str | Loss | Callable[..., Any] = ""
    learning_rate: float | Auto = "auto"
    max_depth: int | Auto | None = "auto"
    max_leaves: int | Auto | None = "auto"
    grow_policy: str = "auto"
    min_child_weight: float | Auto = "auto"
    reg_lambda: float | Auto = "auto"
    reg_alpha: float = 0.0
    gamma: float = 0.0
    max_delta_step: float = 0.0
    subsample: float | Auto = "auto"
    sampling_method: str = "uniform"
    colsample_bytree: float | Auto = "auto"
    colsample_bynode: float | Auto = "auto"
    max_bin: int = 256
    categorical_features: Sequence[Hashable] | None = None
    monotone_constraints: Mapping[Any, int] | Sequence[int] | None = None
    interaction_constraints: Sequence[Sequence[Hashable]] | None = None
    base_score: float | Sequence[float] | None = None
    eval_metric: Any = None
    early_stopping_rounds: int | None = None
    validation_fraction: float = 0.1
    cv: Any = None
    random_state: Any = None
    n_jobs: int | None = None

    _objectives: ClassVar[tuple[str, ...]]
    _metrics: ClassVar[tuple[str, ...]]  # beside the loss's own
    _fitted_attributes: ClassVar[tuple[str, ...]] = ("best_iteration_", "evals_result_")
    _optional_attributes: ClassVar[tuple[str, ...]] = ("checkpoint_", "choices_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        return tags

    def _targets(self, earlier: _file.Contents | None) -> NumericTargets:
        return NumericTargets()

    @property
    def oof_score_(self) -> float:
        """The self-tuning fit's metric on held-out rows."""
        self._fitted()
        if "choices_" not in vars(self):
            raise AttributeError("only a fit with n_estimators='auto' has an oof_score_")
        return float(self.choices_["score"])

    def _objective(self) -> Objective:
        return Objective.of(dict(vars(self)), self._objectives)

    def _job(
        self,
        settings: dict[str, Any],
        targets: NumericTargets,
        schema: Schema,
        table: _core.Table,
        training: Rows,
        validation: list[tuple[_core.Table, Rows, Names]],
    ) -> Job:
        objective = self._objective()
        loss = objective.loss(targets.size(training), training)
        for rows, names in [(training, Names()), *(entry[1:] for entry in validation)]:
            objective.check(loss, rows, training, names)
        shaping = {
            name: value
            for name, value in settings.items()
            if name not in ("n_estimators", "threads")
        }
        shaping["monotone"] = monotone_directions(self.monotone_constraints, schema)
        shaping["interaction_groups"] = interaction_groups(self.interaction_constraints, schema)
        watched = [(own_table, rows) for own_table, rows, _ in validation]
        start = objective.start(loss, self.base_score, training)
        return Job(
            shaping, loss, training.of(table), schema.level_counts().tolist(), watched, start
        )

    def _read_metrics(self, job: Job, probe: Rows | None) -> list[Metric]:
        loss = job.loss
        is_custom_regression = not isinstance(self.objective, str) and "rmse" in self._metrics
        if probe and is_custom_regression and not predicts_targets(loss, job.training):
            if self.eval_metric is None and loss.metric == "rmse":
                raise ValueError(
                    "the objective's scores are not on the scale of y, so RMSE cannot judge them: "
                    "early stopping needs an eval_metric function that applies its link"
                )
            probe = None
        return read_metrics(self.eval_metric, loss, self._metrics, probe)

    def _loop(self, settings: dict[str, Any], jobs: list[Job]) -> Loop:
        validation = jobs[0].validation
        probe = validation[-1][1] if validation and settings["early_stopping_rounds"] else None
        metrics = self._read_metrics(jobs[0], probe)
        patience = settings["early_stopping_rounds"] if validation else 0
        rounds, rate = settings["n_estimators"], settings["learning_rate"]
        return Loop(jobs, metrics, rounds, rate, patience, settings["threads"])

    def _judge(self, targets: NumericTargets, folds: list[Job]) -> Judge | None:
        if not folds:
            return None
        held = Rows.joined([fold.validation[0][1] for fold in folds])
        if targets.classes is not None and len(np.unique(held.y)) == 1:
            return None  # they would only reward ever more certainty
        if held.weights is not None:
            held = replace(held, weights=_core.tamed(held.weights))
        loss = self._objective().loss(targets.size(held), held)
        is_custom = not isinstance(self.objective, str)
        if is_custom and self.eval_metric is None and loss.metric in _BORROWED:
            return Judge(None, loss, held)
        return Judge(self._read_metrics(folds[0], held)[-1], loss, held)

    def _become(
        self,
        forest: _core.Forest,
        schema: Schema,
        job: Job,
        targets: NumericTargets,
        history: History,
        choices: Choices | None,
    ) -> Self:
        classes = {} if targets.classes is None else {"classes_": targets.classes}
        for name in self._optional_attributes:
            self.__dict__.pop(name, None)
        self._adopt(
            forest,
            schema,
            _link=job.loss.link,
            best_iteration_=forest.rounds - 1,
            evals_result_=history,
            **classes,
        )
        if choices:
            self.choices_ = choices
        return self

    def _folds(
        self,
        given: Given,
        seed: int,
        targets: NumericTargets,
        job: Job,
        table: _core.Table,
        training: Rows,
    ) -> list[Job]:
        """The jobs that a self-tuning fit tries its shapes on."""
        if (
            self.cv is None
            and job.validation
            and not are_trained_on(*job.validation[-1], table, training)
        ):
            return [replace(job, validation=job.validation[-1:])]
        objective, stratify = self._objective(), targets.classes is not None
        return [
            replace(
                job,
                loss=objective.loss(targets.size(rows), rows),
                training=rows.of(table),
                validation=[(table, held)],
            )
            for rows, held in folds_to_tune(self.cv, given, training, table, stratify, seed)
        ]

    def _fit(
        self, given: Given, sets: list[Given], init_model: Any, callbacks: list[Callback]
    ) -> Self:
        began, tunes = time.monotonic(), is_auto(self.n_estimators)
        settings = checked_settings(vars(self))
        earlier = read_earlier(init_model, self._own_class())
        objective, targets = self._objective(), self._targets(earlier)
        if earlier is None:
            raw = read_table(given.X)
        else:
            raw = earlier.schema.read_to_extend(given.X, type(self).__name__)
        training = targets.read_training(given, raw.rows)
        factors = targets.class_factors(training)
        training = objective.with_usable_weights(
            training.weighed(factors), settings["min_child_weight"]
        )
        held_out = None
        if settings["early_stopping_rounds"] and not sets and not (tunes and self.cv is not None):
            if earlier is not None:
                raise ValueError(
                    "with init_model, early stopping needs validation data: rows held out of X "
                    "could be ones that the earlier rounds were trained on"
                )
            training, held_out = training.hold_out(
                settings["validation_fraction"],
                units_of(training, given, raw.rows),
                targets.classes is not None,
                settings["seed"],
            )
        if earlier is None:
            schema = Schema.of(raw, self.categorical_features, training.positions)
        else:
            schema = earlier.schema.extended(raw, self.categorical_features, training.positions)
        table = schema.encode(raw)

        validation = [] if held_out is None else [(table, held_out, Names())]
        for one in sets:
            raw_set = schema.read(one.X, type(self).__name__, one.names.X)
            rows = targets.read(one, raw_set.rows).weighed(factors)
            validation.append((schema.encode(raw_set), rows, one.names))
        job = self._job(settings, targets, schema, table, training, validation)
        if earlier is not None:
            require_compatible(earlier, job, schema, self.objective)
            job = job.after(earlier.forest)
        loop = self._loop(settings, [job])
        loop.first_round = 0 if earlier is None else earlier.forest.rounds

        tuner, choices = Tuner(vars(self), settings, schema, callbacks, began), None
        tuning = (
            (sorted(tuner.given), self.cv, units_of(training, given, raw.rows)) if tunes else None
        )
        digest, saved = find_checkpoint(loop, callbacks, objective, tuning)
        if tunes:
            if saved:
                choices = saved.attributes["choices_"]
            else:
                folds = self._folds(given, settings["seed"], targets, job, table, training)
                choices = tuner.choose(job, folds, self._judge(targets, folds))
            tuner.follow(choices, loop)
        if saved:
            resume(loop, saved)

        def snapshot(forest: _core.Forest) -> Booster:
            model = object.__new__(type(self))
            model.__dict__.update(vars(self))
            model._become(forest, schema, job, targets, copy.deepcopy(loop.history), choices)
            if digest:
                model.checkpoint_ = [digest, loop.learning_rate, loop.has_ended]
            return model

        (forest,) = loop.run(callbacks, snapshot, began)
        return self._become(forest, schema, job, targets, loop.history, choices)
