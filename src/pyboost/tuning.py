"""Tunes an engine model in stages, within a time budget."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from pyboost import cross_validation
from pyboost._booster import Booster
from pyboost._flat import FlatForest
from pyboost._settings import amount
from pyboost._training.settings import PLAIN, is_auto
from pyboost.callbacks import TimeBudget
from pyboost.cross_validation import CrossValidation

_SEARCH_RATE, _MOST_ROUNDS = 0.05, 20_000


class Tuned(NamedTuple):
    """What `tune` found.

    Attributes:
        model: The best settings, fitted on all the rows.
        trials: A dict per trial, in order, which `pandas.DataFrame` makes a table of. Each has the
            "stage", the settings under trial, "n_estimators", "score", "seconds", and whether the
            time budget cut it short ("is_cut").
    """

    model: Any
    trials: list[dict[str, Any]]


def _gains(result: CrossValidation) -> list[float]:
    """Values of gamma that would have stopped a tenth, a third and a half of the splits."""
    flat = FlatForest(result.models[0]._forest)
    gains = flat.nodes["gain"][~flat.is_leaf]
    return (
        [float(f"{gain:.2g}") for gain in np.quantile(gains, [0.1, 0.3, 0.5])] if gains.size else []
    )


class _Setting(NamedTuple):
    name: str
    ladder: Callable[[CrossValidation], list[float]]  # rising values to try


def _setting(model: Booster, name: str) -> Any:
    """As a plain booster has it."""
    return PLAIN[name] if is_auto(value := getattr(model, name)) else value


def _stages(model: Booster) -> dict[str, list[_Setting]]:
    size = _Setting("max_depth", lambda _: [1, 2, 3, 4, 6, 8, 10, 12])
    if _setting(model, "max_leaves"):
        size = _Setting("max_leaves", lambda _: [4, 8, 16, 32, 64, 128, 256])
    shares = [0.3, 0.5, 0.65, 0.8, 1.0]
    return {
        "shape": [size, _Setting("min_child_weight", lambda _: [0.1, 1.0, 5.0, 20.0, 80.0, 300.0])],
        "sampling": [
            _Setting("subsample", lambda _: shares),
            _Setting("colsample_bytree", lambda _: shares),
        ],
        "penalties": [
            _Setting("reg_lambda", lambda _: [0.1, 1.0, 5.0, 25.0, 100.0]),
            _Setting("gamma", _gains),
        ],
        "rate": [_Setting("learning_rate", lambda _: [0.01, 0.02])],
    }


@dataclass
class _Search:
    model: Booster
    cross_validate: Callable[..., CrossValidation]
    end: float

    def __post_init__(self) -> None:
        self.trials: list[dict[str, Any]] = []
        self.stages = _stages(self.model)
        names = [setting.name for stage in self.stages.values() for setting in stage]
        self.settings = {name: _setting(self.model, name) for name in names} | {
            "learning_rate": _SEARCH_RATE
        }
        self.best, self.seconds = self._run(
            "start", self.settings, None, (self.end - time.monotonic()) / 2
        )

    def _run(
        self, stage: str, settings: dict[str, Any], folds: Any, allowed: float
    ) -> tuple[CrossValidation, float]:
        patience = round(2.5 / settings["learning_rate"])
        model = clone(self.model).set_params(
            **settings, n_estimators=_MOST_ROUNDS, early_stopping_rounds=patience
        )
        began = time.monotonic()
        result = self.cross_validate(model, folds, TimeBudget(max(allowed, 0)))
        seconds, rounds = time.monotonic() - began, len(next(iter(result.mean.values())))
        is_cut = rounds < min(result.best_iteration + 1 + patience, _MOST_ROUNDS)
        found = {
            "n_estimators": result.best_iteration + 1,
            "score": result.score,
            "seconds": seconds,
            "is_cut": is_cut,
        }
        self.trials.append({"stage": stage, **settings, **found})
        return result, seconds

    def _improves(self, stage: str, change: dict[str, float], deadline: float) -> bool:
        """Tries the change if there is time, and keeps it if it is better."""
        # The last fit takes about as long as two of a trial's folds, and this trial may be best.
        share = 2 / len(self.best.folds)
        left = self.end - time.monotonic()
        allowed = min(left / (1 + share), left - share * self.seconds)
        expected = (
            self.seconds
            * self.settings["learning_rate"]
            / (self.settings | change)["learning_rate"]
        )
        if time.monotonic() > deadline or allowed < expected:
            return False
        result, seconds = self._run(stage, self.settings | change, self.best.folds, allowed)
        if (
            result.score > self.best.score
            if result.greater_is_better
            else result.score < self.best.score
        ):
            self.settings, self.best, self.seconds = self.settings | change, result, seconds
            return True
        return False

    def _directions(self, setting: _Setting) -> Iterator[list[float]]:
        ladder, own = sorted(set(setting.ladder(self.best))), self.settings[setting.name]
        own = np.inf if setting.name == "max_depth" and not own else own
        if setting.name == "max_leaves" and (
            depth := _setting(self.model, "max_depth")
        ):  # more could not bind
            ladder, own = [value for value in ladder if value <= 2**depth], min(own, 2**depth)
        yield [value for value in reversed(ladder) if value < own]
        yield [value for value in ladder if value > own]

    def run(self) -> None:
        """Moves each setting in turn along its ladder, for as long as the score improves."""
        todo = [(name, setting) for name, stage in self.stages.items() for setting in stage]
        for place, (stage, setting) in enumerate(todo):
            # The early settings matter most, so each may use a good part of what is left.
            deadline = time.monotonic() + (self.end - time.monotonic()) / min(len(todo) - place, 3)
            for values in self._directions(setting):
                steps = (self._improves(stage, {setting.name: value}, deadline) for value in values)
                if next(steps, False):
                    all(steps)
                    break


def tune(
    model: Booster,
    X: Any,
    y: Any,
    *,
    time_budget: float = 60,
    cv: Any = 5,
    groups: Any = None,
    sample_weight: Any = None,
    base_margin: Any = None,
    qid: Any = None,
) -> Tuned:
    """Tune an engine model by cross-validation, and fit the best. The model is left as it is.

    It holds the learning rate at 0.05 and lets early stopping pick the rounds. It then tunes the
    depth and `min_child_weight`, the sampling, `reg_lambda` and `gamma`, and last lowers the rate.
    The model's other settings, its objective and metric among them, are kept.

    Args:
        time_budget: The most seconds to take, the last fit included. It may end sooner. The first
            round of the first trial and of the last fit are always taken.
        cv, groups, sample_weight, base_margin, qid: As for `pyboost.cv`.
    """
    end = time.monotonic() + amount("time_budget", time_budget, positive=True)
    if not isinstance(model, Booster):
        raise TypeError(
            f"tune takes a BoostRegressor, BoostClassifier or BoostRanker, not {model!r}"
        )
    data = {"sample_weight": sample_weight, "base_margin": base_margin} | (
        {} if qid is None else {"qid": qid}
    )

    def cross_validate(trial: Booster, folds: Any, budget: TimeBudget) -> CrossValidation:
        return cross_validation.cv(
            trial, X, y, cv=folds or cv, groups=groups, callbacks=[budget], **data
        )

    search = _Search(model, cross_validate, end)
    search.run()
    best = clone(model).set_params(
        **search.settings, n_estimators=search.best.best_iteration + 1, early_stopping_rounds=None
    )
    best.fit(X, y, callbacks=[TimeBudget(max(end - time.monotonic(), 0))], **data)
    return Tuned(best.set_params(n_estimators=best.best_iteration_ + 1), search.trials)
