"""The engine against the NumPy reference and XGBoost, where binning loses nothing."""

import numpy as np
import pytest
import xgboost
from numpy.testing import assert_allclose
from scipy.special import expit, softmax
from tables import ONE_EXACT_TREE, booster, numeric, reference_splits, splits

from pyboost import reference

SETTINGS = [
    {},
    {"reg_lambda": 0},
    {"reg_lambda": 10, "min_child_weight": 5},
    {"reg_alpha": 0.7},
    {"gamma": 0.4},
    {"max_depth": 1, "learning_rate": 1},
]
LEAF_LIMITS = [
    {"max_leaves": 6},
    {"max_leaves": 20, "max_depth": None, "grow_policy": "lossguide"},
    {"max_leaves": 9, "max_depth": None, "grow_policy": "lossguide"},
    {"max_leaves": 9, "max_depth": 4, "grow_policy": "lossguide"},
]


@pytest.mark.parametrize("settings", SETTINGS + LEAF_LIMITS, ids=str)
@pytest.mark.parametrize("classes", [0, 2, 3])
@pytest.mark.parametrize("messy", [False, True])
def test_matches_reference(settings, classes, messy):
    X, y = numeric(150, 3, classes=classes, decimals=1, missing=0.15 * messy, seed=classes)
    X = np.hstack([X, X[:, :1], np.ones((150, 1))])
    weights = np.random.default_rng(0).uniform(0.2, 3, len(y)) if messy else None
    settings = {"n_estimators": 4, "learning_rate": 0.3, "max_depth": 4, **settings}
    model = booster(classes, **settings).fit(X, y, weights)
    mirror = reference.SecondOrderBooster("log_loss" if classes else "squared_error", **settings)
    mirror.fit(X, y, weights)

    expected = [reference_splits(tree) for trees in mirror.trees_ for tree in trees]
    assert [splits(tree) for tree in model.trees_] == expected
    X_test = np.vstack([X, numeric(200, 5, seed=7, missing=0.2)[0]])
    assert_allclose(model.predict_raw(X_test), mirror.predict_raw(X_test), rtol=0, atol=1e-9)


@pytest.mark.parametrize("settings", SETTINGS, ids=str)
@pytest.mark.parametrize("classes", [0, 2, 4])
@pytest.mark.parametrize("messy", [False, True])
def test_matches_xgboost_exact(settings, classes, messy):
    X, y = numeric(3000, 6, classes=classes, decimals=1, missing=0.15 * messy)
    weights = np.random.default_rng(0).uniform(0.2, 3, len(y)) if messy else None
    settings = {"learning_rate": 0.3, "max_depth": 4, **settings}
    model = booster(classes, **settings).fit(X, y, weights)

    mean = np.average(np.eye(classes)[y] if classes else y, axis=0, weights=weights)
    start = {0: lambda: mean, 2: lambda: np.log(mean[1] / mean[0]), 4: lambda: np.log(mean)}
    margin = np.tile(start[classes](), (len(y), 1))
    objective = {0: "reg:squarederror", 2: "binary:logistic", 4: "multi:softprob"}[classes]
    parameters = {**settings, "objective": objective, "tree_method": "exact", "nthread": 1}
    parameters["gamma"] = 0  # XGBoost's exact method prunes afterwards, which keeps more splits
    if "gamma" in settings:
        parameters |= {"tree_method": "hist", "gamma": 2 * settings["gamma"]}
    if classes > 2:
        parameters["num_class"] = classes
    data = xgboost.DMatrix(X, y, weight=weights, base_margin=margin)
    expected = xgboost.train(parameters, data, 10).predict(data, output_margin=True)
    assert_allclose(model.predict_raw(X), expected, rtol=0, atol=1e-4)


def test_the_articles_worked_gain():
    assert reference.split_gain(-4, 3, 2, 2, reg_lambda=1, gamma=0.5) == pytest.approx(11 / 6)


def test_gain_leaf_values_and_gamma_by_hand():
    # The mean is 3, so GL = 6, HL = 3, GR = -6 and HR = 2: the gain is (36/4 + 36/3) / 2.
    X, y = [[0], [0], [0], [1], [1]], [1, 1, 1, 6, 6]
    tree = booster(n_estimators=1, learning_rate=0.5, gamma=10.49).fit(X, y).trees_[0]
    assert_allclose(tree.gain[0], 10.5)
    assert_allclose(tree.value[1:], [0.5 * -6 / 4, 0.5 * 6 / 3])
    assert_allclose(tree.cover, [5, 3, 2])
    assert len(booster(n_estimators=1, gamma=10.51).fit(X, y).trees_[0].value) == 1


@pytest.mark.parametrize("classes", [2, 5])
def test_probabilities_are_the_link_of_the_scores(classes, isa):
    X, y = numeric(classes=classes)
    model = booster(classes, learning_rate=1, n_estimators=30).fit(X, y)
    raw = model.predict_raw(X)
    expected = softmax(raw, axis=1) if classes > 2 else np.column_stack([expit(-raw), expit(raw)])
    assert_allclose(model.predict_proba(X), expected, rtol=1e-14)


@pytest.mark.parametrize("width", [3, 33, 70])
def test_leaves_hold_exact_means_when_binning_is_lossy(width):
    X, y = numeric(20_000, width, missing=0.1)
    prediction = booster(**ONE_EXACT_TREE, max_depth=9).fit(X, y).predict(X)
    values, leaf = np.unique(prediction, return_inverse=True)
    assert len(values) > 200
    assert_allclose(values, np.bincount(leaf, y) / np.bincount(leaf), rtol=0, atol=1e-12)


def test_loss_is_close_to_xgboost_when_binning_is_lossy():
    (X, y), (X_test, y_test) = numeric(30_000, 8), numeric(30_000, 8, seed=1)
    peer = xgboost.XGBRegressor(n_estimators=50, learning_rate=0.1, n_jobs=1).fit(X, y)
    model = booster(n_estimators=50).fit(X, y)
    errors = [np.sqrt(np.mean((m.predict(X_test) - y_test) ** 2)) for m in (model, peer)]
    assert errors[0] == pytest.approx(errors[1], rel=0.01)


@pytest.mark.parametrize("form", ["few-valued", "mostly constant"])
def test_shared_bytes_and_sparse_listing_match_xgboost(form):
    rng = np.random.default_rng(0)
    if form == "few-valued":
        X = rng.integers(0, rng.integers(2, 14, 60), (10_000, 60)).astype(float)
    else:
        X = np.where(rng.random((10_000, 60)) < 0.1, rng.integers(0, 40, (10_000, 60)), 17.0)
    y = np.sin(X) @ rng.normal(size=60) + rng.normal(size=10_000)
    X[:, ::3][rng.random((10_000, 20)) < 0.05] = np.nan
    settings = {"n_estimators": 5, "learning_rate": 0.3, "max_depth": 6, "min_child_weight": 30}
    peer = xgboost.XGBRegressor(**settings, tree_method="exact", base_score=y.mean(), n_jobs=1)
    expected = peer.fit(X, y).predict(X)
    assert_allclose(booster(**settings).fit(X, y).predict(X), expected, rtol=0, atol=1e-4)
