"""Going on from a model, callbacks, and resuming from a checkpoint."""

import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from tables import LOSSES, booster, fingerprint, mixed, numeric, under

import pyboost
from pyboost.callbacks import Callback, Checkpoint, LearningRateSchedule, TimeBudget

SAMPLED = {"subsample": 0.7, "colsample_bytree": 0.8, "colsample_bynode": 0.8, "random_state": 3}


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize(
    "more_settings", [{}, {"sampling_method": "gradient_based", "grow_policy": "symmetric"}]
)
def test_fifty_and_fifty_rounds_equal_a_hundred(loss, more_settings, tmp_path):
    X, y = mixed(700)
    model, y, more = under(loss, y, n_estimators=50, max_depth=3, **SAMPLED, **more_settings)
    more["sample_weight"] = 0.5 + np.arange(700) % 2
    whole = clone(model).set_params(n_estimators=100).fit(X, y, **more)
    model.fit(X, y, **more).save(tmp_path / "half")
    for earlier in (model, tmp_path / "half"):
        model.fit(X, y, init_model=earlier, **more)
        assert model._forest.to_bytes() == whole._forest.to_bytes()
        assert model.best_iteration_ == 99


def test_going_on_with_new_rows_levels_and_values(tmp_path):
    (X, y), (X_new, y_new) = mixed(), mixed(seed=1)
    first = booster(n_estimators=30).fit(X.assign(late=None), y)
    is_new, late = np.arange(len(y_new)) % 4 == 0, np.resize(["u", "v", "w"], len(y_new))
    X_new.loc[is_new, ["colour", "shop"]] = "new"
    X_new, y_new = X_new.assign(late=late), y_new + 5 * is_new + 3 * (late == "v")
    before = fingerprint(first), first.predict(X_new)
    model = booster(n_estimators=60).fit(
        X_new[X_new.columns[::-1]], y_new, init_model=first, eval_set=[(X_new, y_new)]
    )

    assert fingerprint(first) == before[0]
    assert_array_equal(model.predict(X_new, rounds=30), before[1])
    error = np.sqrt(np.mean((model.predict(X_new) - y_new) ** 2))
    for rows in (is_new, late == "v"):  # whose targets rose by 5 and by 3
        assert abs((model.predict(X_new) - y_new)[rows].mean()) < 0.1
    assert_allclose(model.evals_result_["validation_0"]["rmse"][-1], error)
    model.save(tmp_path / "model")
    assert_array_equal(pyboost.load(tmp_path / "model").predict(X_new), model.predict(X_new))
    assert all(map(str, model.trees_))


def test_new_rows_may_lack_a_class_but_not_bring_one():
    X, y = numeric(classes=3)
    first = booster(3).fit(X, y)
    assert booster(3).fit(X[y > 0], y[y > 0], init_model=first).classes_.tolist() == [0, 1, 2]
    with pytest.raises(ValueError, match="label 3"):
        booster(3).fit(X, y + 1, init_model=first)


def test_an_unsuitable_model_to_go_on_from():
    X, y = numeric()
    first = booster().fit(X, y)
    with pytest.raises(ValueError, match=r"link 'identity', but objective 'gamma' .* 'exp'"):
        booster(objective="gamma").fit(X, np.exp(y), init_model=first)
    with pytest.raises(ValueError, match="without the monotone constraint on column 0"):
        booster(monotone_constraints={0: 1}).fit(X, y, init_model=first)
    with pytest.raises(ValueError, match="early stopping needs validation data"):
        booster(early_stopping_rounds=5).fit(X, y, init_model=first)
    with pytest.raises(ValueError, match="4 features"):
        booster().fit(X[:, :4], y, init_model=first)
    with pytest.raises(TypeError, match="must be a fitted BoostRegressor"):
        booster().fit(X, y, init_model=pyboost.GBM().fit(X, y))


@pytest.mark.parametrize("rates", [[0.5, 0.5, 0.2], lambda round: 0.5 if round < 2 else 0.2])
def test_a_schedule_sets_each_rounds_rate(rates):
    X, y = numeric()
    first = booster(n_estimators=2, learning_rate=0.5).fit(X, y)
    wanted = booster(n_estimators=1, learning_rate=0.2).fit(X, y, init_model=first)
    model = booster(n_estimators=3).fit(X, y, callbacks=[LearningRateSchedule(rates)])
    assert fingerprint(model) == fingerprint(wanted)


def test_callbacks_see_each_round_and_may_stop():
    X, y = numeric()
    events = []

    class Recorder(Callback):
        def before_round(self, progress):
            events.append(("before", progress.round))

        def after_fit(self, progress):
            events.append(("end", fingerprint(progress.model())))

    def watch(progress):
        events.append(progress.history["validation_0"]["rmse"][-1])
        return np.bool_(progress.round == 1)

    model = booster().fit(X, y, eval_set=[(X, y)], callbacks=[Recorder(), watch, repr])
    first, second = model.evals_result_["validation_0"]["rmse"]
    two_rounds = fingerprint(booster(n_estimators=2).fit(X, y))
    assert events == [("before", 0), first, ("before", 1), second, ("end", two_rounds)]
    assert fingerprint(model) == two_rounds


def test_a_time_budget_ends_the_fit_after_the_round_that_passes_it(monkeypatch):
    clock = [0.0]
    monkeypatch.setattr(time, "monotonic", lambda: clock[0])
    callbacks = [lambda progress: clock.append(clock.pop() + 1), TimeBudget(3.5)]
    assert len(booster().fit(*numeric(), callbacks=callbacks).trees_) == 4


@pytest.mark.parametrize(
    ("callbacks", "error", "message"),
    [
        (TimeBudget(1), TypeError, "must be a list"),
        ([TimeBudget], TypeError, "must be a list"),
        ([LearningRateSchedule([0.1])], ValueError, "has 1 rates"),
        ([LearningRateSchedule(lambda round: np.nan)], ValueError, "learning_rate must be"),
        ([lambda progress: 1 / 0], ZeroDivisionError, "division"),
        ([Checkpoint("absent/model")], FileNotFoundError, "absent"),
    ],
)
def test_a_faulty_callback_keeps_the_model_and_no_thread(callbacks, error, message):
    X, y = numeric(20_000)
    model = booster(n_jobs=3).fit(X, y)

    def state():
        return (
            fingerprint(model),
            len(list(Path("/proc/self/task").glob("*"))),
            threading.active_count(),
        )

    before = state()
    with pytest.raises(error, match=message):
        model.fit(X, -y, callbacks=callbacks)
    assert state()[0] == before[0]
    assert state()[1:] <= before[1:]


def checkpointed_fit(path, *callbacks):
    model = booster(3, n_estimators=400, learning_rate=0.3, early_stopping_rounds=10, **SAMPLED)
    schedule = LearningRateSchedule(lambda round: 0.5 * 0.99**round)
    return model.fit(*mixed(classes=3), callbacks=[schedule, Checkpoint(path, every=4), *callbacks])


KILLED_FIT = """
import os, sys, test_continued_training as tests
path, last = sys.argv[1], int(sys.argv[2])
tests.checkpointed_fit(path, lambda p: p.round == last and os.kill(os.getpid(), 9))
"""


def test_a_killed_fit_resumes_to_the_same_model(tmp_path):
    whole = checkpointed_fit(tmp_path / "whole")
    killed_at = whole.best_iteration_ + 5  # so that early stopping must remember its best round
    command = [sys.executable, "-c", KILLED_FIT, tmp_path / "broken", str(killed_at)]
    assert subprocess.run(command, cwd=Path(__file__).parent).returncode == -signal.SIGKILL
    saved = pyboost.load(tmp_path / "broken").best_iteration_ + 1
    assert saved == killed_at // 4 * 4

    for first_rounds in ([saved], []):  # the second time, nothing is left to do
        rounds = []
        model = checkpointed_fit(tmp_path / "broken", lambda p, seen=rounds: seen.append(p.round))
        assert rounds[:1] == first_rounds
        assert fingerprint(pyboost.load(tmp_path / "broken")) == fingerprint(whole)
        assert (fingerprint(model), model.evals_result_) == (
            fingerprint(whole),
            whole.evals_result_,
        )


def test_a_checkpoint_holds_what_callbacks_decided(tmp_path):
    def decay(progress):
        progress.learning_rate *= 0.9
        return progress.round == 19

    def fit(*callbacks):
        return fingerprint(booster(n_estimators=50).fit(*numeric(), callbacks=[*callbacks, decay]))

    checkpoint = Checkpoint(tmp_path / "model", every=5)
    with pytest.raises(ZeroDivisionError):
        fit(checkpoint, lambda progress: 1 / (progress.round - 12))
    fit(checkpoint, TimeBudget(0))
    assert fit(checkpoint) == fit(checkpoint) == fit()


def test_a_checkpoint_serves_more_or_fewer_rounds_after_an_earlier_model(tmp_path):
    X, y = mixed()
    first = booster().fit(*mixed(seed=1))
    for rounds in (5, 9, 3):
        model = booster(n_estimators=rounds, **SAMPLED)
        wanted = fingerprint(model.fit(X, y, init_model=first))
        model.fit(X, y, init_model=first, callbacks=[Checkpoint(tmp_path / "model")])
        assert fingerprint(model) == wanted


def test_another_fits_checkpoint_is_refused_and_kept(tmp_path):
    X, y = numeric()
    path, other = tmp_path / "model", X.copy()
    other[5, 2] += 1e-9
    booster().fit(X, y, callbacks=[Checkpoint(path)])
    saved = path.read_bytes()
    for model, table, targets, more in [
        (booster(), other, y, {}),
        (booster(), X, y[::-1], {}),
        (booster(), X, y, {"eval_set": [(X, y)]}),
        (booster(max_depth=2), X, y, {}),
        (booster(objective="huber"), X, y, {}),
    ]:
        with pytest.raises(ValueError, match="not a checkpoint of this fit"):
            model.fit(table, targets, callbacks=[Checkpoint(path)], **more)
    assert path.read_bytes() == saved
    booster(n_jobs=3).fit(pd.DataFrame(X), y, callbacks=[Checkpoint(path)])
