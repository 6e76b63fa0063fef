"""What the engine's three estimators share: their settings, and fitting."""

import copy
import os
import time
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, ClassVar, Self

from sklearn.utils import Tags

from pyboost import _core, _file
from pyboost._base import ForestModel
from pyboost._intake.schema import Schema
from pyboost._intake.table import RawTable, describe_column, read_table
from pyboost._training.auto import Choices, Tuner, follow
from pyboost._training.checkpoint import find_checkpoint, resume
from pyboost._training.constraints import interaction_groups, monotone_directions
from pyboost._training.folds import folds_to_tune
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

    def _read_metrics(self, job: Job, probe: Rows | None, stops_early: bool) -> list[Metric]:
        loss = job.loss
        is_custom_regression = not isinstance(self.objective, str) and "rmse" in self._metrics
        if probe and is_custom_regression and not predicts_targets(loss, job.training):
            if stops_early and self.eval_metric is None and loss.metric == "rmse":
                raise ValueError(
                    "the objective's scores are not on the scale of y, so RMSE cannot judge them: "
                    "early stopping needs an eval_metric function that applies its link"
                )
            probe = None
        return read_metrics(self.eval_metric, loss, self._metrics, probe)

    def _loop(self, settings: dict[str, Any], jobs: list[Job]) -> Loop:
        validation = jobs[0].validation
        probe = validation[-1][1] if validation and settings["early_stopping_rounds"] else None
        metrics = self._read_metrics(jobs[0], probe, stops_early=True)
        names = ("n_estimators", "learning_rate", "early_stopping_rounds", "threads")
        return Loop(jobs, metrics, *(settings[name] for name in names))

    def _choose(
        self, tuner: Tuner, targets: NumericTargets, schema: Schema, job: Job, folds: list[Job]
    ) -> Choices:
        if not folds:
            return tuner.choose(job, folds, None, schema)
        held = Rows.joined([fold.validation[0][1] for fold in folds])
        loss = self._objective().loss(targets.size(held), held)
        metric: Metric | None = self._read_metrics(job, held, stops_early=False)[-1]
        if self.eval_metric is None and tuner.objective is None and loss.metric in _BORROWED:
            metric = None
        return tuner.choose(job, folds, Judge(metric, loss, held), schema)

    def _tuner(self, settings: dict[str, Any], callbacks: list[Callback], began: float) -> Tuner:
        name = self.objective if isinstance(self.objective, str) else None
        return Tuner(vars(self), settings, name, callbacks, began)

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

    def _earlier(self, init_model: Any) -> _file.Contents | None:
        if init_model is None:
            return None
        own = self._own_class().__name__
        if isinstance(init_model, str | os.PathLike):
            from pyboost.loading import load  # which needs the estimators to be defined

            init_model = load(init_model)
        if not isinstance(init_model, self._own_class()):
            raise TypeError(
                f"init_model must be a fitted {own} or its path, not {type(init_model).__name__}"
            )
        return init_model._contents()

    def _read(self, given: Given, earlier: _file.Contents | None) -> RawTable:
        if earlier is None:
            return read_table(given.X)
        return earlier.schema.read_to_extend(given.X, type(self).__name__)

    def _fit(
        self, given: Given, sets: list[Given], init_model: Any, callbacks: list[Callback]
    ) -> Self:
        began = time.monotonic()
        settings, earlier = checked_settings(vars(self)), self._earlier(init_model)
        objective, targets = self._objective(), self._targets(earlier)
        raw = self._read(given, earlier)
        training = targets.read_training(given, raw.rows)
        factors = targets.class_factors(training)
        training = objective.with_usable_weights(
            training.weighed(factors), settings["min_child_weight"]
        )
        held_out = None
        tunes = is_auto(self.n_estimators)
        if not tunes and given.groups is not None:
            raise ValueError("groups shapes the folds of n_estimators='auto', and nothing else")
        has_folds = tunes and (self.cv is not None or given.groups is not None)
        if settings["early_stopping_rounds"] and not sets and not has_folds:
            if earlier is not None:
                raise ValueError(
                    "with init_model, early stopping needs validation data: rows held out of X "
                    "could be ones that the earlier rounds were trained on"
                )
            training, held_out = training.hold_out(
                settings["validation_fraction"], targets.classes is not None, settings["seed"]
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
            _require_compatible(earlier, job, schema, self.objective)
            job = job.after(earlier.forest)
        loop = self._loop(
            settings if validation else settings | {"early_stopping_rounds": 0}, [job]
        )
        loop.first_round = 0 if earlier is None else earlier.forest.rounds

        tuner, choices = self._tuner(settings, callbacks, began), None
        digest, saved = find_checkpoint(
            loop, callbacks, objective, sorted(tuner.given) if tunes else None
        )
        if tunes and saved:
            choices = saved.attributes["choices_"]
        elif tunes:
            if has_folds or not validation or _repeats_training(job, table, training):
                stratify = targets.classes is not None
                parts = folds_to_tune(self.cv, given, training, table, stratify, settings["seed"])
                folds = [
                    replace(
                        job,
                        loss=objective.loss(targets.size(rows), rows),
                        training=rows.of(table),
                        validation=[(table, held)],
                    )
                    for rows, held in parts
                ]
            else:
                folds = [replace(job, validation=job.validation[-1:])]
            choices = self._choose(tuner, targets, schema, job, folds)
        if choices:
            follow(loop, choices, schema, callbacks)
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


def _repeats_training(job: Job, table: _core.Table, training: Rows) -> bool:
    """Whether the last validation set is the training table, which cannot judge a model of it."""
    other, rows = job.validation[-1]
    return other is not table and other.rows == table.rows and other.digest() == table.digest()


def _require_compatible(earlier: _file.Contents, job: Job, schema: Schema, objective: Any) -> None:
    loss = job.loss
    if wanted := job.settings["monotone"]:
        had = monotone_directions(earlier.settings["monotone_constraints"], schema)
        for column, direction in enumerate(wanted):
            if direction and not (had and had[column] == direction):
                name = describe_column(schema.names, column)
                raise ValueError(f"init_model was fitted without the monotone constraint on {name}")
    if (earlier.link, len(earlier.forest.start)) != (loss.link, loss.outputs):
        raise ValueError(
            f"init_model has {len(earlier.forest.start)} score(s) per row under the link "
            f"{earlier.link.name!r}, but objective {objective!r} gives {loss.outputs} under "
            f"{loss.link.name!r}"
        )
