"""SHAP values against their definition and XGBoost's, and the other views of a model."""

from concurrent.futures import ThreadPoolExecutor
from itertools import combinations, product
from math import comb

import numpy as np
import pandas as pd
import pytest
import xgboost
from numpy.testing import assert_allclose, assert_array_equal
from peers import categorical_frame, exact, hist, lgb, xgb
from scipy import sparse
from sklearn.exceptions import NotFittedError
from tables import booster, every_model, mixed, numeric, self_tuned

import pyboost

MODELS = every_model()


def expectation(tree, leaf_path, known, node=0):
    """The tree's mean by cover, but following the row at the tests of `known` players."""
    if tree.feature[node] < 0:
        return tree.scale * tree.value[node]
    children = [tree.left[node], tree.right[node]]
    if (tree.feature[node], tree.partner[node]) in known:
        return expectation(tree, leaf_path, known, children[leaf_path(node)])
    values = [expectation(tree, leaf_path, known, child) for child in children]
    return np.average(values, weights=tree.cover[children] + 1e-300)


def brute_force(model, X):
    """Shapley values and interaction indices of one row, from every coalition."""
    forest, width = model._forest, model.n_features_in_
    encoded, pairs = model.encode(X)[0], list(forest.pair_columns)

    def side(index, node):
        own = forest.tree(index)[0][node]
        column, kind, by_level, _ = forest.feature(own["feature"])
        value = encoded[column]
        if own["feature"] in pairs:
            value = encoded[width + pairs.index(own["feature"])]
        elif len(by_level):
            value = by_level[int(value) + 1]
        if np.isnan(value):
            return int(not own["missing_left"])
        if kind == pyboost._core.FeatureKind.level:
            return int(value in forest.right_levels(index, node))
        return int(value > own["threshold"])

    trees = model.trees_[:]
    players = sorted(
        {p for t in trees for p in zip(t.feature, t.partner, strict=True) if p[0] >= 0}
    )
    count = len(players)
    subsets = [frozenset(s) for n in range(count + 1) for s in combinations(players, n)]
    worth = {
        s: sum(expectation(t, lambda node, i=i: side(i, node), s) for i, t in enumerate(trees))
        for s in subsets
    }
    shares = np.zeros((count, width + 1))
    values, square = np.zeros(count), np.zeros((count, count))
    for (i, a), s in product(enumerate(players), subsets):
        shares[i, [c for c in a if c >= 0]] = 1 if a[1] < 0 else 0.5
        if a in s:
            continue
        values[i] += (worth[s | {a}] - worth[s]) / (count * comb(count - 1, len(s)))
        for j, b in enumerate(players):
            if b != a and b not in s:
                joint = worth[s | {a, b}] - worth[s | {a}] - worth[s | {b}] + worth[s]
                square[i, j] += joint / (2 * (count - 1) * comb(count - 2, len(s)))
    square += np.diag(values - square.sum(axis=1))
    values, square = values @ shares, shares.T @ square @ shares
    values[-1] = square[-1, -1] = forest.start[0] + worth[frozenset()]
    return values, square


def small_models():
    X, y = numeric(300, 4, missing=0.1)
    frame, target = mixed(400)
    later = mixed(40, seed=1)[0].assign(colour="unseen")
    tuned, table = self_tuned()
    return {
        "deep": (booster(n_estimators=2, max_depth=9).fit(X, y), X[:40]),
        "symmetric": (booster(n_estimators=2, grow_policy="symmetric").fit(X[:60], y[:60]), X[:40]),
        "categories": (booster(n_estimators=2, max_depth=5).fit(frame, target), later),
        "pairs": (tuned, table[:40]),
        "AdaBoost": (MODELS["AdaBoost"][0], MODELS["AdaBoost"][1][:40]),
    }


@pytest.mark.parametrize("name", ["deep", "symmetric", "categories", "pairs", "AdaBoost"])
def test_values_are_shapley_values(name):
    model, X = small_models()[name]
    row = 30
    values, square = brute_force(model, X[row : row + 1])
    for table, place in [(X, row), (X[row : row + 1], 0)]:
        assert_allclose(model.predict_contributions(table)[place], values, atol=1e-11)
        assert_allclose(model.predict_interactions(table)[place], square, atol=1e-11)


@pytest.mark.parametrize("name", MODELS)
def test_values_add_up(name):
    model, X = MODELS[name]
    for table, rounds in [(X[:50], None), (X[:2], 1)]:
        values = model.predict_contributions(table, rounds=rounds)
        squares = model.predict_interactions(table, rounds=rounds)
        assert values.shape[-1] == X.shape[1] + 1
        assert_allclose(values.sum(axis=-1), model.predict_raw(table, rounds=rounds), atol=1e-11)
        assert_allclose(squares.sum(axis=-1), values, atol=1e-11)
        assert_allclose(squares, squares.swapaxes(-1, -2), atol=1e-15)


@pytest.mark.parametrize("classes", [0, 3])
@pytest.mark.parametrize("form", ["dense", "sparse", "categorical"])
def test_values_are_xgboosts(form, classes):
    X, y = numeric(800, 12, classes=classes, missing=0.1, decimals=1)
    if form == "sparse":
        X = sparse.csr_matrix(np.where(X > 0, X, 0))
    if form == "categorical":
        X, y = categorical_frame(classes=classes)
    kind = xgboost.XGBClassifier if classes else xgboost.XGBRegressor
    peer = xgb(kind, max_depth=10).fit(X, y)
    model = pyboost.import_model(peer)
    for rows in (X[:45], X[:2]):
        matrix = xgboost.DMatrix(rows, enable_categorical=True)
        expected = peer.get_booster().predict(matrix, pred_contribs=True)
        assert_allclose(model.predict_contributions(rows), expected, atol=2e-5)
        expected = peer.get_booster().predict(matrix, pred_interactions=True)
        assert_allclose(model.predict_interactions(rows), expected, atol=2e-5)


def test_values_are_lightgbms():
    X, y = categorical_frame()
    peer = lgb().fit(X, y)
    expected = peer.predict(X[:50], pred_contrib=True)
    assert_allclose(pyboost.import_model(peer).predict_contributions(X[:50]), expected, atol=1e-11)


@pytest.mark.parametrize("make", [hist, exact])
def test_imported_scikit_learn_models(make):
    X, y = numeric()
    peer = make().fit(X, y)
    values = pyboost.import_model(peer).predict_contributions(X)
    assert_allclose(values.sum(axis=1), peer.predict(X))
    assert values[0, -1] == pytest.approx(peer.predict(X).mean())


def test_a_tree_hundreds_of_levels_deep():
    X = np.eye(300)
    model = pyboost.RegTree(1000, 1).fit(X, np.arange(300.0))
    for rows in (X[::15], X[:1]):
        assert_allclose(
            model.predict_contributions(rows).sum(axis=1), model.predict(rows), atol=1e-8
        )


def test_a_model_without_splits():
    X, _ = numeric(30)
    values = booster().fit(X, np.full(30, 2.0)).predict_contributions(X)
    assert_array_equal(values, np.tile([0, 0, 0, 0, 0, 2], (30, 1)))


def test_an_offset_joins_the_baseline():
    X, y = numeric()
    model = booster().fit(X, y)
    change = model.predict_contributions(X, base_margin=y) - model.predict_contributions(X)
    assert_allclose(change, np.column_stack([0 * X, y]), atol=1e-12)
    assert_allclose(
        model.predict_interactions(X, base_margin=y).sum(axis=(1, 2)), model.predict(X) + y
    )


def test_threads_and_instruction_sets_change_no_bit(isa):
    X, y = numeric(500)
    model = booster(n_estimators=30, n_jobs=3).fit(X, y)
    tables = [X, X[:1], X[:40], X[:3]] * 3
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(model.predict_contributions, tables))
    pyboost._core.set_isa(pyboost._core.Isa.baseline)
    for table, values in zip(tables, found, strict=True):
        assert_array_equal(values, model.set_params(n_jobs=1).predict_contributions(table))


def test_bad_calls():
    for call in ("predict_contributions", "predict_interactions"):
        with pytest.raises(NotFittedError):
            getattr(booster(), call)([[1]])
        with pytest.raises(ValueError, match="expecting 5 features"):
            getattr(MODELS["GBM"][0], call)([[1]])
    with pytest.raises(ValueError, match="kind must be"):
        MODELS["GBM"][0].importances("weight")


def test_importances_are_xgboosts():
    X, y = categorical_frame()
    peer = xgb().fit(X, y)
    model = pyboost.import_model(peer)
    for kind, theirs, factor in [
        ("splits", "weight", 1),
        ("cover", "total_cover", 1),
        ("gain", "total_gain", 0.5),
    ]:
        expected = pd.Series(peer.get_booster().get_score(importance_type=theirs)) * factor
        ours = pd.Series(model.importances(kind))
        assert list(ours.index) == list(X.columns)
        assert_allclose(ours[expected.index], expected, rtol=1e-5)


@pytest.mark.parametrize("backend", ["pandas", "polars", "pyarrow"])
@pytest.mark.parametrize("name", ["engine, 4 classes", "self-tuned", "1 class"])
def test_the_frame_of_trees_holds_the_model(name, backend):
    model, X = MODELS[name]
    frame = model.trees_to_frame(backend)
    frame = (frame if backend == "pandas" else frame.to_pandas()).set_index(["tree", "node"])
    leaves = frame.loc[list(enumerate(model.apply(X[:1])[0]))]
    sums = np.bincount(leaves["output"], leaves["scale"] * leaves["value"])
    assert_allclose(model._forest.start + sums, model.predict_raw(X[:1]).ravel())
    assert leaves["condition"].isna().all()


def test_rules_have_real_names_levels_and_dates():
    days = pd.date_range("2024-01-01", periods=40)
    X = pd.DataFrame({"größe": ["klein", "groß"] * 20, "day": days, "gap": [np.nan, 1, 1, 1] * 10})
    y = 8 * (X["größe"] == "groß") + 4 * (days > "2024-01-20") + 2 * X["gap"].isna()
    model = booster(n_estimators=1).fit(X, y)
    conditions = set(model.trees_to_frame()["condition"].dropna())
    assert {"'gap' is not missing", "'day' <= 2024-01-20 12:00:00 or missing"} < conditions
    assert any(condition.startswith("'größe' not in ['") for condition in conditions)
    assert all(f"if {condition}:" in model.trees_to_text() for condition in conditions)
