"""Seeded tables, and ways to compare models."""

import numpy as np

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
        y = np.digitize(y, np.quantile(y, np.linspace(0, 1, classes + 1)[1:-1]))
    return X, y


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
