"""`cv` against separate fits of its folds, and `tune`."""

import time

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import model_selection as splitters
from sklearn.base import clone
from sklearn.metrics import r2_score, roc_auc_score
from tables import LOSSES, answers, booster, fingerprint, mixed, numeric, under

import pyboost
from pyboost.callbacks import Checkpoint


@pytest.mark.parametrize("loss", LOSSES)
def test_each_fold_is_the_fit_on_its_own_rows(loss):
    X, y = mixed(600)
    settings = {"class_weight": "balanced"} if loss in ("log_loss", "softmax") else {}
    model, y, more = under(loss, y, n_estimators=4, subsample=0.8, n_jobs=2, **settings)
    outputs = model.fit(X, y, **more).predict_raw(X).size // 600
    margins = np.random.default_rng(0).normal(size=(600, outputs)) / 5
    more |= {"sample_weight": np.arange(600) % 3 * 0.7, "base_margin": margins}
    result = pyboost.cv(model, X, y, cv=3, **more)

    curves = []
    for fitted, (train, test) in zip(result.models, result.folds, strict=True):
        own = {name: value[train] for name, value in more.items()}
        held = {f"{name}_val": value[test] for name, value in more.items()}
        wanted = clone(model).fit(
            X.iloc[train], y[train], X_val=X.iloc[test], y_val=y[test], **own, **held
        )
        assert (fingerprint(fitted), fitted.evals_result_) == (
            fingerprint(wanted),
            wanted.evals_result_,
        )
        assert_array_equal(
            result.predictions[test], answers(wanted, X.iloc[test], base_margin=margins[test])
        )
        curves += wanted.evals_result_["validation_0"].values()
    assert_allclose(
        [*result.mean.values(), *result.std.values()], [np.mean(curves, 0), np.std(curves, 0)]
    )


def test_held_out_targets_cannot_reach_their_own_predictions():
    X, y = mixed()
    folds = list(splitters.KFold(3).split(X))
    changed = y.copy()
    changed[folds[0][1]] = 99
    first, second = (
        pyboost.cv(booster(), X, targets, cv=folds).predictions for targets in (y, changed)
    )
    assert_array_equal((first == second).nonzero()[0], folds[0][1])


@pytest.mark.parametrize(
    ("metric", "best_of"), [("logloss", np.argmin), ("auc", np.argmax), (roc_auc_score, np.argmax)]
)
def test_early_stopping_follows_the_mean_curve(metric, best_of):
    X, y = numeric(classes=2)
    model = booster(
        2, n_estimators=500, learning_rate=0.4, early_stopping_rounds=6, eval_metric=metric
    )
    result = pyboost.cv(model, X, y)
    (curve,) = result.mean.values()
    assert result.best_iteration == best_of(curve) == len(curve) - 7
    assert result.score == curve[result.best_iteration]
    assert {len(fitted.trees_) for fitted in result.models} == {result.best_iteration + 1}
    assert not hasattr(model, "classes_")


@pytest.mark.parametrize(
    "splitter",
    [
        splitters.GroupKFold(3),
        splitters.LeaveOneGroupOut(),
        splitters.TimeSeriesSplit(3),
        splitters.ShuffleSplit(3, random_state=0),
        splitters.RepeatedKFold(n_splits=2, n_repeats=2, random_state=0),
    ],
    ids=lambda splitter: type(splitter).__name__,
)
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, np.ndarray.tolist])
def test_any_splitter(splitter, form):
    X, y = numeric(200, decimals=0)
    groups = np.arange(200) % 4 if "Group" in type(splitter).__name__ else None
    found = pyboost.cv(booster(), form(X), y, cv=splitter, groups=groups).predictions
    folds = [
        pd.Series(booster().fit(X[train], y[train]).predict(X[test]), test)
        for train, test in splitter.split(X, y, groups)
    ]
    assert_allclose(found, pd.concat(folds, axis=1).mean(axis=1).reindex(range(200)))


def test_a_number_of_folds_keeps_groups_whole_and_classes_even():
    X, y = numeric(classes=4)
    groups = np.array(list("abcdefg"))[np.arange(400) % 7]
    for train, test in pyboost.cv(booster(), X, y, groups=groups).folds:
        assert not set(groups[train]) & set(groups[test])
    assert all((np.bincount(y[test]) == 20).all() for _, test in pyboost.cv(booster(4), X, y).folds)


def test_folds_of_groups_share_out_a_rare_class():
    groups = np.arange(400) // 4
    result = pyboost.cv(booster(2), numeric()[0], groups < 10, groups=groups)
    assert [(groups[test] < 10).sum() for _, test in result.folds] == [8] * 5


def test_tune_tries_only_leaf_limits_that_can_bind():
    model = pyboost.BoostRegressor(max_leaves=255, max_depth=4, grow_policy="lossguide")
    assert pyboost.tune(model, *numeric(100), cv=2, time_budget=3600).trials[1]["max_leaves"] == 8


def test_leaks_and_mistakes_are_refused(tmp_path):
    X, y = numeric(classes=3)
    rows = np.arange(400)
    for model, options, error, message in [
        (booster(), {"cv": [(rows[:300], rows[200:])]}, ValueError, "holds out a row"),
        (
            pyboost.BoostRanker(),
            {"cv": [(rows[:300], rows[300:])], "qid": rows % 9},
            ValueError,
            "holds out a query",
        ),
        (booster(), {"cv": [(rows[:300], rows[300:] + 1)]}, ValueError, "positions of X's rows"),
        (booster(), {"cv": []}, ValueError, "no folds"),
        (booster(), {"cv": 1}, ValueError, "cv must be"),
        (booster(), {"qid": rows}, TypeError, "qid is for a BoostRanker"),
        (booster(), {"callbacks": [Checkpoint(tmp_path / "model")]}, TypeError, "Checkpoint"),
        (pyboost.GBM(), {}, TypeError, "cv takes a BoostRegressor"),
    ]:
        with pytest.raises(error, match=message):
            pyboost.cv(model, X, y, **options)


def test_tune_goes_through_the_stages_and_fits_the_best():
    (X, y), (X_new, y_new) = numeric(400), numeric(2000, seed=1)
    given = pyboost.BoostRegressor(max_bin=32)
    model, trials = pyboost.tune(given, X, y, cv=3, time_budget=3600)
    table = pd.DataFrame(trials)
    assert table["stage"].drop_duplicates().tolist() == [
        "start",
        "shape",
        "sampling",
        "penalties",
        "rate",
    ]
    assert (table["learning_rate"] == 0.05).tolist() == (table["stage"] != "rate").tolist()
    best = trials[table["score"].argmin()]
    settings = {name: best[name] for name in best.keys() & given.get_params().keys()}
    assert fingerprint(model) == fingerprint(clone(given).set_params(**settings).fit(X, y))
    assert r2_score(y_new, model.predict(X_new)) > given.fit(X, y).score(X_new, y_new)


@pytest.mark.parametrize("loss", ["squared_error", "softmax", "lambdamart"])
@pytest.mark.parametrize("budget", [0.5, 40, 1500])
def test_tune_keeps_to_its_budget(loss, budget, monkeypatch):
    """Here a round of a fold takes a second."""
    clock, record = [0.0], pyboost._training.loop.Loop._record

    def timed(loop, *arguments):
        clock[0] += len(loop.jobs)
        record(loop, *arguments)

    monkeypatch.setattr(time, "monotonic", lambda: clock[0])
    monkeypatch.setattr(pyboost._training.loop.Loop, "_record", timed)
    X, y = numeric(200)
    given, y, more = under(loss, y)
    model, trials = pyboost.tune(given, X, y, cv=2, time_budget=budget, **more)
    assert clock[0] <= max(budget, 3)
    assert model.n_estimators == model.best_iteration_ + 1
    assert trials[0]["is_cut"] or budget > 40
