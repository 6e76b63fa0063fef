"""The article models as estimators."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn import ensemble
from sklearn.base import clone, is_classifier
from sklearn.datasets import load_wine
from sklearn.model_selection import cross_val_score
from tables import fingerprint, numeric, walk

import pyboost
from pyboost import _core

ENSEMBLES = [
    pyboost.GBM,
    pyboost.BinaryGBM,
    pyboost.AdaBoost,
    pyboost.RandomForestRegressor,
    pyboost.RandomForestClassifier,
]


def data_for(model, rows=300, **options):
    return numeric(rows, classes=2 * is_classifier(model), **options)


@pytest.mark.parametrize("kind", ENSEMBLES)
def test_each_stage_is_the_model_of_that_many_rounds(kind):
    X, y = data_for(kind())
    stages = list(kind(8).fit(X, y).staged_predict(X))
    assert len(stages) == 8
    for rounds in (1, 4, 8):
        assert_allclose(stages[rounds - 1], kind(rounds).fit(X, y).predict(X), atol=1e-12)


@pytest.mark.parametrize("kind", ENSEMBLES)
def test_second_fit_starts_afresh(kind):
    X, y = data_for(kind())
    refitted = kind(5).fit(*data_for(kind(), 100, width=7, seed=1)).fit(X, y)
    assert fingerprint(refitted) == fingerprint(kind(5).fit(X, y))


@pytest.mark.parametrize("kind", [pyboost.RegTree, *ENSEMBLES])
def test_threads_do_not_change_the_model(kind):
    X, y = data_for(kind(), 8000, decimals=2)
    assert len({fingerprint(kind(5, n_jobs=n).fit(X, y)) for n in (1, 2, 5)}) == 1


@pytest.mark.parametrize("labels", [["no", "yes"], [-1, 1], [False, True], [2.5, 7.0], [3, 10]])
@pytest.mark.parametrize("model", [pyboost.BinaryGBM(9), pyboost.AdaBoost(9)], ids=repr)
def test_any_two_labels(model, labels):
    X, y = numeric(classes=2)
    expected = np.array(labels)[clone(model).fit(X, y).predict(X)]
    assert_array_equal(clone(model).fit(X, np.array(labels)[y]).predict(X), expected, strict=True)


def test_inspected_trees_explain_the_prediction():
    X, y = numeric()
    model = pyboost.GBM(7, 0.2).fit(X, y)
    by_hand = [model.F0_ + 0.2 * sum(walk(tree, row) for tree in model.trees_) for row in X]
    assert_allclose(model.predict(X), by_hand, atol=1e-12)
    assert model.trees_[0].cover[0] == len(X)


def test_tree_prints_its_rules():
    tree = pyboost.RegTree(1, 2).fit([[0], [1], [2], [3]], [5, 5, 9, 9]).tree_
    assert str(tree) == "if x[0] <= 1.5:\n  5\nelse:\n  9"


def test_tree_as_deep_as_it_has_rows():
    # Alternating targets make every split peel off a single row.
    X, y = np.arange(3000.0)[:, None], np.arange(3000) % 2
    assert_array_equal(pyboost.RegTree(10**6, 2).fit(X, y).predict(X), y)


def test_ada_boost_without_a_stump_predicts_the_majority():
    model = pyboost.AdaBoost(5).fit(np.ones((5, 2)), list("aaabb"))
    assert model.stumps_ == []
    assert model.predict([[0, 9]]).tolist() == ["a"]


def test_helpers():
    z = np.linspace(-690, 690, 2001)
    assert_allclose([_core.sigmoid(value) for value in z], expit(z), rtol=1e-15)
    assert [_core.sigmoid(1e308), _core.sigmoid(-1e308) < 1e-300] == [1, True]
    assert [_core.clip01(p) for p in (0, 0.5, 1)] == [1e-12, 0.5, 1 - 1e-12]


def test_forest_regressor_is_on_a_par_with_scikit_learn():
    (X, y), test = numeric(1500), numeric(1500, seed=1)
    peer = ensemble.RandomForestRegressor(40, max_features=3, random_state=0).fit(X, y)
    score = pyboost.RandomForestRegressor(40).fit(X, y).score(*test)
    assert score == pytest.approx(peer.score(*test), abs=0.01)
    assert score > pyboost.RegTree(20, 2).fit(X, y).score(*test) + 0.05


def test_forest_classifier_averages_class_indicators():
    X, y = load_wine(return_X_y=True)
    model = pyboost.RandomForestClassifier(30).fit(X, y)
    means = [pyboost.RandomForestRegressor(30).fit(X, y == k).predict(X) for k in range(3)]
    assert_allclose(model.predict_proba(X), (means / np.sum(means, axis=0)).T)
    assert cross_val_score(model, X, y).mean() > 0.94


def test_forest_trees_see_bootstrap_samples_and_random_features():
    X, y = numeric()
    trees = pyboost.RandomForestRegressor(200, 1, max_features=1).fit(X, y).trees_
    assert {tree.feature[0] for tree in trees} == set(range(5))
    standard_error = y.std() / np.sqrt(len(y))
    assert np.std([tree.value[0] for tree in trees]) == pytest.approx(standard_error, rel=0.2)
