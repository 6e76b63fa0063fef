"""The four article models, and the articles' generic boosting loop."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pyboost.reference.node import Floats, Node, floats, midpoint


class RegTree:
    root: Node

    def __init__(self, max_depth: int = 3, min_samples: int = 5) -> None:
        self.max_depth, self.min_samples = max_depth, min_samples

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        self.root = self._grow(floats(X), floats(y), depth=0)
        return self

    def predict(self, X: ArrayLike) -> Floats:
        return self.root.predict(floats(X))

    def _grow(self, X: Floats, y: Floats, depth: int) -> Node:
        n = len(y)
        node = Node(float(np.cumsum(y)[-1] / n))  # summed in row order, as a loop would
        if depth >= self.max_depth or n < self.min_samples or (y == y[0]).all():
            return node

        centred = y - node.value
        best_gain, margin = 0.0, 1e-10 * np.sum(centred**2)
        for feature in range(X.shape[1]):
            order = np.argsort(X[:, feature], kind="stable")
            values, left_sums = X[order, feature], np.cumsum(centred[order])
            for i in np.flatnonzero(values[:-1] < values[1:]):
                # The fall in SSE. The two sides' centred sums are equal and opposite.
                gain = left_sums[i] ** 2 / (i + 1) + left_sums[i] ** 2 / (n - i - 1)
                if gain > best_gain + margin:
                    best_gain = gain
                    node.feature, node.threshold = feature, midpoint(values[i], values[i + 1])

        if node.feature >= 0:
            left = node.goes_left(X)
            node.children = (
                self._grow(X[left], y[left], depth + 1),
                self._grow(X[~left], y[~left], depth + 1),
            )
        return node


class Predictor(Protocol):
    def predict(self, X: Floats, /) -> Floats: ...


def fit_gradient_boosting(
    X: ArrayLike,
    y: ArrayLike,
    tree_fit_fn: Callable[[Floats, Floats], Predictor],
    n_trees: int = 100,
    lr: float = 0.1,
) -> tuple[list[Predictor], float]:
    """Boost any learner for squared error, and return `(trees, base)`.

    `tree_fit_fn(X, residuals)` returns a fitted object with a `predict(X)` method.
    """
    rows, targets = floats(X), floats(y)
    base = float(np.cumsum(targets)[-1] / len(targets))
    prediction = np.full(len(targets), base)
    trees = []
    for _ in range(n_trees):
        trees.append(tree_fit_fn(rows, targets - prediction))
        prediction = prediction + lr * trees[-1].predict(rows)
    return trees, base


def predict_gradient_boosting(
    X: ArrayLike, trees: Sequence[Predictor], base: float, lr: float = 0.1
) -> Floats:
    rows = floats(X)
    prediction = np.full(len(rows), base, dtype=np.float64)
    for tree in trees:
        prediction += lr * tree.predict(rows)
    return prediction


class GBM:
    def __init__(
        self,
        n_trees: int = 100,
        learning_rate: float = 0.1,
        max_depth: int = 3,
        min_samples: int = 5,
    ) -> None:
        self.n_trees, self.learning_rate = n_trees, learning_rate
        self.max_depth, self.min_samples = max_depth, min_samples

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        def fit_tree(rows: Floats, residuals: Floats) -> RegTree:
            return RegTree(self.max_depth, self.min_samples).fit(rows, residuals)

        self.trees_, self.F0_ = fit_gradient_boosting(
            X, y, fit_tree, self.n_trees, self.learning_rate
        )
        return self

    def predict(self, X: ArrayLike) -> Floats:
        return predict_gradient_boosting(X, self.trees_, self.F0_, self.learning_rate)


def sigmoid(z: ArrayLike) -> Floats:
    small = np.exp(-np.abs(floats(z)))
    return floats(np.where(floats(z) < 0, small, 1) / (1 + small))


def clip01(p: ArrayLike) -> Floats:
    return np.clip(floats(p), 1e-12, 1 - 1e-12)


class BinaryGBM:
    """Labels are 0 and 1, and `predict_proba` gives the probability of 1."""

    def __init__(
        self,
        rounds: int = 100,
        tree_depth: int = 3,
        min_samples: int = 8,
        learning_rate: float = 0.12,
    ) -> None:
        self.rounds, self.learning_rate = rounds, learning_rate
        self.tree_depth, self.min_samples = tree_depth, min_samples

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        labels = floats(y)
        rate = np.clip(labels.mean(), 1e-6, 1 - 1e-6)
        self.F0_ = float(np.log(rate / (1 - rate)))
        self.trees_: list[RegTree] = []
        logit = np.full(len(labels), self.F0_)
        for _ in range(self.rounds):
            tree = RegTree(self.tree_depth, self.min_samples).fit(X, labels - sigmoid(logit))
            logit += self.learning_rate * tree.predict(X)
            self.trees_.append(tree)
        return self

    def predict_logit(self, X: ArrayLike) -> Floats:
        return predict_gradient_boosting(X, self.trees_, self.F0_, self.learning_rate)

    def predict_proba(self, X: ArrayLike) -> Floats:
        return sigmoid(self.predict_logit(X))

    def predict(self, X: ArrayLike) -> NDArray[np.int64]:
        return np.where(self.predict_proba(X) >= 0.5, 1, 0)


def accuracy(model: BinaryGBM, X: ArrayLike, y: ArrayLike) -> float:
    """In percent."""
    return float(100 * np.mean(model.predict(X) == floats(y)))


def log_loss(model: BinaryGBM, X: ArrayLike, y: ArrayLike) -> float:
    p = clip01(model.predict_proba(X))
    return float(-np.mean(np.log(np.where(floats(y) == 1, p, 1 - p))))


class Stump(NamedTuple):
    feature: int
    threshold: float
    polarity: int
    alpha: float = 0.0

    def predict(self, X: Floats) -> NDArray[np.int64]:
        return np.where(X[:, self.feature] > self.threshold, self.polarity, -self.polarity)


class AdaBoost:
    """Labels are -1 and +1."""

    def __init__(self, rounds: int = 50) -> None:
        self.rounds = rounds

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        rows, labels = floats(X), floats(y)
        candidates = [
            Stump(feature, midpoint(low, high), polarity)
            for feature in range(rows.shape[1])
            for low, high in pairwise(np.unique(rows[:, feature]))
            for polarity in (+1, -1)
        ]
        self.stumps_: list[Stump] = []
        self.majority_ = 0.0 if candidates else float(labels.mean())
        weights = np.full(len(labels), 1 / len(labels))
        for _ in range(self.rounds if candidates else 0):
            best, best_error = candidates[0], np.inf
            for stump in candidates:
                error = weights[stump.predict(rows) != labels].sum()
                if error < best_error - 1e-12:
                    best, best_error = stump, error

            error = np.clip(best_error, 1e-10, 1 - 1e-10)
            alpha = float(np.log((1 - error) / error) / 2)
            weights *= np.exp(-alpha * labels * best.predict(rows))
            weights /= weights.sum()
            self.stumps_.append(best._replace(alpha=alpha))
        return self

    def decision_function(self, X: ArrayLike) -> Floats:
        rows = floats(X)
        vote = np.full(len(rows), self.majority_)
        for stump in self.stumps_:
            vote += stump.alpha * stump.predict(rows)
        return vote

    def predict(self, X: ArrayLike) -> NDArray[np.int64]:
        return np.where(self.decision_function(X) >= 0, 1, -1)
