"""Seeded tables, and ways to compare models."""

import numpy as np
import pandas as pd
import pytest

import pyboost
from pyboost import BoostClassifier, BoostRegressor


def signal(X):
    X = np.nan_to_num(X)
    return np.sin(2 * X[:, 0]) + X[:, 1] * (X[:, 2] > 0) + 0.5 * X[:, -1]


def numeric(rows=400, width=5, *, seed=0, classes=0, missing=0.0, decimals=None):
    """A regression table, or with `classes`, one with that many equally common labels."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, width))
    if decimals is not None:
        X = X.round(decimals)
    X[rng.random(X.shape) < missing] = np.nan
    y = signal(X) + 0.3 * rng.normal(size=rows)
    if classes:
        y = grades(y, classes)
    return X, y


def mixed(rows=1500, *, seed=0, classes=0):
    """A frame with gaps, text of few and of many levels, coded numbers and dates."""
    rng = np.random.default_rng(seed)
    few, many = rng.integers(6, size=rows), rng.integers(80, size=rows)
    code, hours = rng.integers(5, size=rows), rng.integers(5000, size=rows)
    X = pd.DataFrame(
        {
            "size": np.where(rng.random(rows) < 0.1, np.nan, rng.normal(size=rows)),
            "colour": [["red", "grün", "blue", "teal", "pink", None][i] for i in few],
            "shop": [f"shop {i}" if i else None for i in many],
            "code": pd.Categorical(10 * code),
            "sold": pd.Timestamp("2024-01-01") + pd.to_timedelta(hours, "h"),
            "count": rng.integers(9, size=rows),
        }
    )
    y = X["size"].fillna(1).to_numpy() + few % 3 + np.sin(many) + code % 2 + hours / 3000
    if classes:
        y = grades(y, classes)
        y = np.array(["low", "mid", "high", "top"])[y]
    return X, y


def paired(rows=2000, *, seed=0):
    """A frame whose target depends on the pair of its two text columns, and on neither alone."""
    rng = np.random.default_rng(seed)
    shop, day = rng.integers(40, size=rows), rng.integers(6, size=rows)
    effects = np.random.default_rng(9).normal(size=(40, 6))
    X = pd.DataFrame(
        {
            "shop": [f"s{i}" for i in shop],
            "day": [f"d{i}" for i in day],
            "size": rng.normal(size=rows),
        }
    )
    return X, effects[shop, day] + 0.3 * rng.normal(size=rows)


def self_tuned():
    """A default model with pairs, a linear start and several members, and a table for it."""
    X, y = paired(400)
    model = BoostRegressor(learning_rate=0.5, cv=2).fit(X, y + X["size"])
    assert model.choices_["pairs"]
    assert {shape["linear_start"] for shape in model.choices_["shapes"] if shape["weight"]} == {
        False,
        True,
    }
    later = paired(300, seed=1)[0]
    later.loc[:9, "shop"], later.loc[5:14, "day"] = "unseen", "unseen"
    return model, later


def every_model():
    """A small fitted model of each kind, with a table that it takes."""
    (X, y), two, three = numeric(), numeric(classes=2)[1], numeric(classes=3)[1]
    fitted = {
        "RegTree": pyboost.RegTree().fit(X, y),
        "GBM": pyboost.GBM(8).fit(X, y),
        "BinaryGBM": pyboost.BinaryGBM(8).fit(X, two),
        "AdaBoost": pyboost.AdaBoost(8).fit(X, 2 * two - 1),
        "forest": pyboost.RandomForestRegressor(4, 5).fit(X, y),
        "forest of 2 classes": pyboost.RandomForestClassifier(4, 5).fit(X, two == 1),
        "forest of 3 classes": pyboost.RandomForestClassifier(4, 5).fit(X, three),
        "poisson": booster(objective="poisson").fit(X, three),
        "quantiles": booster(objective="quantile", quantile_alpha=[0.48, 0.5, 0.52]).fit(X, y),
        "two targets": booster().fit(X, np.column_stack([y, three])),
        "symmetric ranker": pyboost.BoostRanker(5, grow_policy="symmetric").fit(
            X, three, qid=np.arange(len(X)) % 9
        ),
        "1 class": booster(2).fit(X, ["only"] * len(X)),
    }
    models = {name: (model, X) for name, model in fitted.items()}
    models["self-tuned"] = self_tuned()
    later = mixed(300, seed=1)[0]
    later.loc[:9, ["colour", "shop"]] = "unseen"
    for classes in (0, 2, 4):
        X, y = mixed(classes=classes)
        model = booster(classes, n_estimators=6, max_depth=5).fit(X, y, eval_set=[(X, y)])
        models[f"engine, {classes} classes"] = model, later
    return models


def bounded_pull(y, scores):
    return np.tanh(scores - y), np.ones(len(y))


# Each loss's estimator, settings, and targets made from a numeric one.
LOSSES = {
    "squared_error": (BoostRegressor, {}, lambda y: y),
    "absolute_error": (BoostRegressor, {"objective": "absolute_error"}, lambda y: y),
    "huber": (BoostRegressor, {"objective": "huber", "huber_slope": 0.4}, lambda y: y),
    "quantile": (BoostRegressor, {"objective": "quantile", "quantile_alpha": 0.8}, lambda y: y),
    "quantiles": (
        BoostRegressor,
        {"objective": "quantile", "quantile_alpha": [0.1, 0.5, 0.75]},
        lambda y: y,
    ),
    "poisson": (BoostRegressor, {"objective": "poisson"}, lambda y: np.floor(np.exp(y / 2))),
    "gamma": (BoostRegressor, {"objective": "gamma"}, lambda y: np.exp(y / 2)),
    "tweedie": (BoostRegressor, {"objective": "tweedie"}, lambda y: y.clip(0) ** 2),
    "two targets": (BoostRegressor, {}, lambda y: np.column_stack([y, np.cos(y)])),
    "log_loss": (BoostClassifier, {}, lambda y: y > np.median(y)),
    "softmax": (BoostClassifier, {}, lambda y: grades(y, 3)),
    "exponential": (BoostClassifier, {"objective": "exponential"}, lambda y: y > np.median(y)),
    "lambdamart": (pyboost.BoostRanker, {}, lambda y: grades(y, 4)),
    "pairwise": (pyboost.BoostRanker, {"objective": "pairwise"}, lambda y: grades(y, 4)),
    "custom": (
        BoostRegressor,
        {"objective": bounded_pull},
        lambda y: y,
    ),
}


def grades(y, count):
    return np.digitize(y, np.quantile(y, np.linspace(0, 1, count + 1)[1:-1]))


def under(loss, y, **settings):
    """An unfitted model of that loss, its targets, and what else its `fit` needs."""
    kind, own, targets = LOSSES[loss]
    more = {"qid": np.arange(len(y)) % (len(y) // 25)} if kind is pyboost.BoostRanker else {}
    return kind(**{"n_estimators": 10, **own, **settings}), targets(y), more


def answers(model, X, **options):
    """A model's probabilities if it has them, and otherwise its scores or predictions."""
    if hasattr(model, "predict_proba"):
        return model.predict_proba(X, **options)
    return (model.predict_raw if hasattr(model, "classes_") else model.predict)(X, **options)


def booster(classes=0, **settings):
    return (BoostClassifier if classes else BoostRegressor)(**{"n_estimators": 10, **settings})


def fingerprint(model):
    """Every bit of a model's trees and start values."""
    forest = model._forest
    trees = (forest.tree(i)[0].tobytes() for i in range(forest.tree_count))
    return forest.start.tobytes() + b"".join(trees)


def splits(tree, node=0):
    """A fitted tree's splits, as nested tuples."""
    if tree.feature[node] < 0:
        return None
    children = splits(tree, tree.left[node]), splits(tree, tree.right[node])
    return (tree.feature[node], tree.threshold[node], *children)


def reference_splits(node):
    if node.children is None:
        return None
    return (node.feature, node.threshold, *map(reference_splits, node.children))


def walk(tree, row):
    """The value that a tree's inspected numeric rules give a row."""
    node = 0
    while tree.feature[node] >= 0:
        value = float(row[tree.feature[node]])
        left = tree.missing_left[node] if np.isnan(value) else value <= tree.threshold[node]
        node = tree.left[node] if left else tree.right[node]
    return tree.value[node]


# One unregularised tree, taken in full: each leaf predicts the mean of its rows.
ONE_EXACT_TREE = {"n_estimators": 1, "learning_rate": 1, "reg_lambda": 0}


def onnx_session(graph):
    """Skips the rest of the test where ONNX Runtime has no build."""
    return pytest.importorskip("onnxruntime").InferenceSession(graph.SerializeToString())
