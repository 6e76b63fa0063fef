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
from pyboost._settings import amount, choice, count, limit, seed, share, threads
from pyboost._training.checkpoint import resume
from pyboost._training.constraints import interaction_groups, monotone_directions
from pyboost._training.given import Given, Names
from pyboost._training.loop import Job, Loop
from pyboost._training.metrics import read_metrics
from pyboost._training.objective import Objective, predicts_targets
from pyboost._training.rows import Rows
from pyboost._training.targets import NumericTargets
from pyboost.callbacks import Callback, History
from pyboost.cython_api import Loss


@dataclass(eq=False, repr=False)
class Booster(ForestModel):
    n_estimators: int = 100
    _: KW_ONLY
    objective: str | Loss | Callable[..., Any] = ""
    learning_rate: float = 0.1
    max_depth: int | None = 6
    max_leaves: int | None = None
    grow_policy: str = "depthwise"
    min_child_weight: float = 1.0
    reg_lambda: float = 1.0
    reg_alpha: float = 0.0
    gamma: float = 0.0
    max_delta_step: float = 0.0
    subsample: float = 1.0
    sampling_method: str = "uniform"
    colsample_bytree: float = 1.0
    colsample_bynode: float = 1.0
    max_bin: int = 256
    categorical_features: Sequence[Hashable] | None = None
    monotone_constraints: Mapping[Any, int] | Sequence[int] | None = None
    interaction_constraints: Sequence[Sequence[Hashable]] | None = None
    base_score: float | Sequence[float] | None = None
    eval_metric: Any = None
    early_stopping_rounds: int | None = None
    validation_fraction: float = 0.1
    random_state: Any = None
    n_jobs: int | None = None

    _objectives: ClassVar[tuple[str, ...]]
    _metrics: ClassVar[tuple[str, ...]]  # beside the loss's own
    _fitted_attributes: ClassVar[tuple[str, ...]] = ("best_iteration_", "evals_result_")
    _optional_attributes: ClassVar[tuple[str, ...]] = ("checkpoint_",)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        return tags

    def _targets(self, earlier: _file.Contents | None) -> NumericTargets:
        return NumericTargets()

    def _checked_settings(self) -> dict[str, Any]:
        settings: dict[str, Any] = {
            "n_estimators": count("n_estimators", self.n_estimators, 1),
            "learning_rate": amount("learning_rate", self.learning_rate, positive=True),
            "max_depth": limit("max_depth", self.max_depth),
            "max_leaves": limit("max_leaves", self.max_leaves),
            "grow_policy": choice(
                "grow_policy", self.grow_policy, ("depthwise", "lossguide", "symmetric")
            ),
            "min_child_weight": amount("min_child_weight", self.min_child_weight),
            "reg_lambda": amount("reg_lambda", self.reg_lambda),
            "reg_alpha": amount("reg_alpha", self.reg_alpha),
            "gamma": amount("gamma", self.gamma),
            "max_delta_step": amount("max_delta_step", self.max_delta_step),
            "subsample": share("subsample", self.subsample),
            "sampling_method": choice(
                "sampling_method", self.sampling_method, ("uniform", "gradient_based")
            ),
            "colsample_bytree": share("colsample_bytree", self.colsample_bytree),
            "colsample_bynode": share("colsample_bynode", self.colsample_bynode),
            "max_bin": count("max_bin", self.max_bin, 2, 256),
            "early_stopping_rounds": limit("early_stopping_rounds", self.early_stopping_rounds),
            "validation_fraction": amount(
                "validation_fraction", self.validation_fraction, positive=True, high=0.9
            ),
            "seed": seed(self.random_state),
            "threads": threads(self.n_jobs),
        }
        if self.grow_policy == "symmetric":
            depths = [settings["max_depth"], max(settings["max_leaves"].bit_length() - 1, 0)]
            settings["max_depth"] = min(filter(None, depths), default=settings["max_leaves"])
            if not 0 < settings["max_depth"] <= _core.MAX_SYMMETRIC_DEPTH:
                raise ValueError(
                    f"with grow_policy='symmetric', max_depth must be from 1 to "
                    f"{_core.MAX_SYMMETRIC_DEPTH}, not {self.max_depth!r}"
                )
        return settings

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

    def _loop(self, settings: dict[str, Any], jobs: list[Job]) -> Loop:
        loss, validation = jobs[0].loss, jobs[0].validation
        is_custom_regression = not isinstance(self.objective, str) and "rmse" in self._metrics
        probe = validation[-1][1] if validation and settings["early_stopping_rounds"] else None
        if probe and is_custom_regression and not predicts_targets(loss, jobs[0].training):
            if self.eval_metric is None and loss.metric == "rmse":
                raise ValueError(
                    "the objective's scores are not on the scale of y, so RMSE cannot judge them: "
                    "early stopping needs an eval_metric function that applies its link"
                )
            probe = None
        metrics = read_metrics(self.eval_metric, loss, self._metrics, probe)
        names = ("n_estimators", "learning_rate", "early_stopping_rounds", "threads")
        return Loop(jobs, metrics, *(settings[name] for name in names))

    def _become(
        self,
        forest: _core.Forest,
        schema: Schema,
        job: Job,
        targets: NumericTargets,
        history: History,
    ) -> Self:
        classes = {} if targets.classes is None else {"classes_": targets.classes}
        self.__dict__.pop("checkpoint_", None)
        self._adopt(
            forest,
            schema,
            _link=job.loss.link,
            best_iteration_=forest.rounds - 1,
            evals_result_=history,
            **classes,
        )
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
        settings, earlier = self._checked_settings(), self._earlier(init_model)
        objective, targets = self._objective(), self._targets(earlier)
        raw = self._read(given, earlier)
        training = targets.read_training(given, raw.rows)
        factors = targets.class_factors(training)
        training = objective.with_usable_weights(
            training.weighed(factors), settings["min_child_weight"]
        )
        held_out = None
        if settings["early_stopping_rounds"] and not sets:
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
            job = replace(job, earlier=earlier.forest)
        loop = self._loop(settings, [job])
        loop.first_round = 0 if earlier is None else earlier.forest.rounds

        digest = resume(loop, callbacks, objective)

        def snapshot(forest: _core.Forest) -> Booster:
            model = object.__new__(type(self))
            model.__dict__.update(vars(self))
            model._become(forest, schema, job, targets, copy.deepcopy(loop.history))
            if digest:
                model.checkpoint_ = [digest, loop.learning_rate, loop.has_ended]
            return model

        (forest,) = loop.run(callbacks, snapshot, began)
        return self._become(forest, schema, job, targets, loop.history)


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
