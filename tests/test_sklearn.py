"""The estimators inside scikit-learn's machinery."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.inspection import partial_dependence
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.estimator_checks import parametrize_with_checks
from tables import booster, fingerprint, numeric

import pyboost


@parametrize_with_checks(
    [
        pyboost.BoostRegressor(),
        pyboost.BoostClassifier(),
        pyboost.RegTree(),
        pyboost.GBM(),
        pyboost.BinaryGBM(),
        pyboost.AdaBoost(),
        pyboost.RandomForestRegressor(),
        pyboost.RandomForestClassifier(),
    ]
)
@pytest.mark.filterwarnings("default")
def test_estimator_checks(estimator, check):
    check(estimator)


def mixed_frame(classes=0):
    X, y = numeric(600, classes=classes)
    frame = pd.DataFrame(X, columns=[*"abcde"])
    frame["side"] = np.where(X[:, 2] > 0, "east", "west")
    frame["shop"] = [f"shop {i % 50}" for i in range(600)]
    frame["day"] = pd.date_range("2024-01-01", periods=600)
    return frame, y


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))])
def test_copies_predict_the_same(duplicate):
    frame, y = mixed_frame(classes=3)
    model = booster(3).fit(frame, y)
    assert_array_equal(duplicate(model).predict_proba(frame), model.predict_proba(frame))
    assert fingerprint(clone(model).fit(frame, y)) == fingerprint(model)


def test_parallel_grid_search():
    frame, y = mixed_frame()
    search = GridSearchCV(booster(), {"learning_rate": [0.001, 0.3]}, n_jobs=-1, cv=2).fit(frame, y)
    assert search.best_params_ == {"learning_rate": 0.3}


def test_calibration():
    frame, y = mixed_frame(classes=3)
    assert CalibratedClassifierCV(booster(3, n_estimators=30)).fit(frame, y).score(frame, y) > 0.8


def test_partial_dependence_recovers_a_linear_effect():
    frame, y = mixed_frame()
    model = booster(n_estimators=200, max_depth=3).fit(frame, y)
    result = partial_dependence(model, frame, ["e"], grid_resolution=10)
    slope = np.polyfit(result["grid_values"][0], result["average"][0], 1)[0]
    assert slope == pytest.approx(0.5, abs=0.1)


def test_importances_are_shares_of_gain_by_input_column():
    frame, y = mixed_frame()
    model = booster().fit(frame, y)
    gains = sum(
        np.bincount(tree.feature + 1, tree.gain, frame.shape[1] + 1)[1:] for tree in model.trees_
    )
    assert_allclose(model.feature_importances_, gains / gains.sum())
    assert model.feature_importances_[0] > 10 * model.feature_importances_[3]


def test_refit_on_an_array_forgets_the_names():
    assert not hasattr(booster().fit(*mixed_frame()).fit(*numeric()), "feature_names_in_")


@pytest.mark.parametrize("class_weight", ["balanced", {"rare": 4.5}])
def test_class_weight_is_a_sample_weight(class_weight):
    X, y = numeric()
    labels = np.where(y > 1, "rare", "common")
    weights = compute_sample_weight(class_weight, labels)
    model = booster(2, class_weight=class_weight).fit(X, labels)
    assert_allclose(model.predict_raw(X), booster(2).fit(X, labels, weights).predict_raw(X))


def test_early_stopping_in_a_pipeline():
    (X, y), (X_val, y_val) = numeric(), numeric(seed=1)
    X, X_val = 100 * X + 5, 100 * X_val + 5
    model = booster(n_estimators=1000, learning_rate=0.3, early_stopping_rounds=5)
    scaler = StandardScaler().fit(X)
    expected = clone(model).fit(scaler.transform(X), y, eval_set=[(scaler.transform(X_val), y_val)])

    with sklearn.config_context(enable_metadata_routing=True):
        steps = [
            ("scale", StandardScaler()),
            ("boost", model.set_fit_request(X_val=True, y_val=True)),
        ]
        Pipeline(steps, transform_input=["X_val"]).fit(X, y, X_val=X_val, y_val=y_val)
    assert model.evals_result_ == expected.evals_result_

    Pipeline(steps).fit(X, y)
    assert 3 < model.best_iteration_ < 100


def test_silent_and_writes_no_files(capfd, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame, y = mixed_frame(classes=2)
    booster(2, early_stopping_rounds=2).fit(frame, y, eval_set=[(frame, y)]).predict(frame)
    assert capfd.readouterr() == ("", "")
    assert not list(tmp_path.iterdir())
