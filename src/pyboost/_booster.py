"""What the engine's three estimators share: their settings, and fitting."""

import copy
import os
import time
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Self

from sklearn.utils import Tags

from pyboost import _core, _file
from pyboost._base import ForestModel
from pyboost._intake.schema import Schema
from pyboost._intake.table import is_dask
from pyboost._restoring import restored
from pyboost._training.auto import Choices, Tuner
from pyboost._training.checkpoint import find_checkpoint, resume
from pyboost._training.given import Given
from pyboost._training.job import Job
from pyboost._training.objective import Objective
from pyboost._training.problem import InMemory, Problem
from pyboost._training.recipe import Recipe
from pyboost._training.settings import Auto, checked_settings
from pyboost._training.targets import NumericTargets
from pyboost.callbacks import Callback, History
from pyboost.cython_api import Loss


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

    def _recipe(self, earlier: _file.Contents | None = None) -> Recipe:
        names = self._own_class()._setting_names()
        unchecked = {name: getattr(self, name) for name in names}
        settings, objective = checked_settings(unchecked), Objective.of(unchecked, self._objectives)
        return Recipe(unchecked, settings, objective, self._metrics, self._targets(earlier))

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
        kind, found = self._own_class(), type(init_model).__name__
        if isinstance(init_model, kind):
            return init_model._contents()
        if isinstance(init_model, str | os.PathLike):
            contents = _file.from_bytes(_file.read_file(init_model))
            if (found := contents.model) == kind.__name__:
                return restored(contents, kind)._contents()
        raise TypeError(f"init_model must be a fitted {kind.__name__} or its path, not {found:.80}")

    def _fit(
        self, given: Given, sets: list[Given], init_model: Any, callbacks: list[Callback]
    ) -> Self:
        began, name = time.monotonic(), type(self).__name__
        earlier = self._earlier(init_model)
        recipe = self._recipe(earlier)
        if not is_dask(given.X):
            return self._solve(InMemory.read(recipe, given, sets, earlier, name), callbacks, began)
        from pyboost._dask.fitting import open_problem

        with open_problem(recipe, given, sets, earlier, name) as problem:
            return self._solve(problem, callbacks, began)

    def _solve(self, problem: Problem, callbacks: list[Callback], began: float) -> Self:
        recipe, schema, job = problem.recipe, problem.schema, problem.job
        loop, choices = recipe.loop([job]), None
        loop.first_round = 0 if job.earlier is None else job.earlier.rounds
        digest, saved = find_checkpoint(loop, callbacks, problem)
        if recipe.tunes:
            choices = saved.attributes["choices_"] if saved else problem.choose(callbacks, began)
            Tuner(recipe, schema, callbacks, began).follow(choices, loop)
        if saved:
            resume(loop, saved)

        def snapshot(forest: _core.Forest) -> Booster:
            model = object.__new__(type(self))
            model.__dict__.update(vars(self))
            model._become(forest, schema, job, recipe.targets, copy.deepcopy(loop.history), choices)
            if digest:
                model.checkpoint_ = [digest, loop.learning_rate, loop.has_ended]
            return model

        (forest,) = loop.run(callbacks, snapshot, began, problem.open_trainer)
        return self._become(forest, schema, job, recipe.targets, loop.history, choices)
