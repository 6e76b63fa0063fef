"""The C++ article models against the NumPy reference, on tables made to be awkward."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.tree import DecisionTreeRegressor
from tables import numeric, reference_splits, splits

import pyboost
from pyboost import reference


def awkward(kind, seed):
    X, y = numeric(90, 4, seed=seed)
    match kind:
        case "ties":
            X, y = X.round(), y.round()
        case "duplicate columns":
            X = np.hstack([X.round(1), X.round(1), -X.round(1)])
        case "constant column":
            X[:, 0] = 7
        case "all constant":
            X[:] = 7
        case "duplicate rows":
            X = np.tile(X[:9], (10, 1))
        case "one row":
            X, y = X[:1], y[:1]
        case "one value":
            y[:] = 0.1 if seed % 2 else -0.1
        case "neighbouring doubles":
            X = 1 + np.spacing(1.0) * (2 * X).round()
        case "huge":
            X = np.clip(X, -1.7, 1.7) * 1e308
    return X, y


KINDS = ["plain", "ties", "duplicate columns", "constant column", "all constant"]
KINDS += ["duplicate rows", "one row", "one value", "neighbouring doubles", "huge"]


@pytest.fixture(params=[(kind, seed) for kind in KINDS for seed in range(3)], ids=str)
def data(request):
    X, y = awkward(*request.param)
    return X, y, np.vstack([X, np.random.default_rng(9).normal(size=(50, X.shape[1]))])


def assert_close(actual, expected):
    assert_allclose(actual, expected, rtol=0, atol=1e-9)


@pytest.mark.parametrize("shape", [(0, 2), (3, 5), (30, 2)])
def test_reg_tree(data, shape):
    X, y, X_test = data
    model, mirror = pyboost.RegTree(*shape).fit(X, y), reference.RegTree(*shape).fit(X, y)
    assert splits(model.tree_) == reference_splits(mirror.root)
    assert_close(model.predict(X_test), mirror.predict(X_test))


def assert_same_ensemble(model, mirror):
    assert [splits(t) for t in model.trees_] == [reference_splits(t.root) for t in mirror.trees_]
    assert_close(model.F0_, mirror.F0_)


def test_gbm(data):
    X, y, X_test = data
    model, mirror = pyboost.GBM(12, 0.3).fit(X, y), reference.GBM(12, 0.3).fit(X, y)
    assert_same_ensemble(model, mirror)
    assert_close(model.predict(X_test), mirror.predict(X_test))


def test_binary_gbm(data):
    X, y, X_test = data
    labels, arguments = (y > 0).astype(int), (12, 3, 4, 0.5)
    model = pyboost.BinaryGBM(*arguments).fit(X, labels)
    mirror = reference.BinaryGBM(*arguments).fit(X, labels)
    assert_same_ensemble(model, mirror)
    assert_close(model.predict_logit(X_test), mirror.predict_logit(X_test))
    assert_array_equal(model.predict(X_test), mirror.predict(X_test))


def test_ada_boost(data):
    X, y, X_test = data
    labels = np.where(y > 0, 1, -1)
    model, mirror = pyboost.AdaBoost(12).fit(X, labels), reference.AdaBoost(12).fit(X, labels)
    assert [stump[:3] for stump in model.stumps_] == [stump[:3] for stump in mirror.stumps_]
    assert_close([s.alpha for s in model.stumps_], [s.alpha for s in mirror.stumps_])
    assert_close(model.decision_function(X_test), mirror.decision_function(X_test))
    assert_array_equal(model.predict(X_test), mirror.predict(X_test))


def test_reg_tree_matches_scikit_learn():
    X, y = numeric(3000)
    X = X.astype(np.float32)
    peer = DecisionTreeRegressor(max_depth=5, min_samples_split=20).fit(X, y)
    assert_close(pyboost.RegTree(5, 20).fit(X, y).predict(X), peer.predict(X))


def test_generic_loop_takes_any_learner():
    X, y = numeric()
    trees, base = reference.fit_gradient_boosting(X, y, lambda X, r: pyboost.RegTree().fit(X, r))
    assert len(trees) == 100
    prediction = reference.predict_gradient_boosting(X, trees, base)
    assert_close(prediction, pyboost.GBM(100, 0.1).fit(X, y).predict(X))
