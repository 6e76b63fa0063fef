"""The second-order booster, trying every threshold. The engine gives the same trees when each of a
column's values gets a bin of its own."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pyboost.reference.articles import sigmoid
from pyboost.reference.node import Floats, Node, floats, midpoint

_TIED = 1e-9  # gains this close, relative to their size, are a tie, which the first wins


def _shrink(G: float, reg_alpha: float) -> float:
    return float(np.sign(G) * max(abs(G) - reg_alpha, 0))


def leaf_value(G: float, H: float, reg_lambda: float, reg_alpha: float = 0) -> float:
    return -_shrink(G, reg_alpha) / (H + reg_lambda)


def split_gain(
    GL: float,
    HL: float,
    GR: float,
    HR: float,
    reg_lambda: float,
    gamma: float = 0,
    reg_alpha: float = 0,
) -> float:
    def score(G: float, H: float) -> float:
        return _shrink(G, reg_alpha) ** 2 / (H + reg_lambda)

    return (score(GL, HL) + score(GR, HR) - score(GL + GR, HL + HR)) / 2 - gamma


class _Candidate(NamedTuple):
    """A leaf, its rows, and the best split that it could make."""

    node: Node
    rows: NDArray[np.intp]
    depth: int
    gain: float
    split: Node


@dataclass
class SecondOrderBooster:
    """Settings are the engine's. For "log_loss", labels are 0, 1, 2 and so on."""

    objective: Literal["squared_error", "log_loss"] = "squared_error"
    n_estimators: int = 100
    learning_rate: float = 0.1
    max_depth: int | None = 6
    max_leaves: int | None = None
    grow_policy: Literal["depthwise", "lossguide"] = "depthwise"
    min_child_weight: float = 1.0
    reg_lambda: float = 1.0
    reg_alpha: float = 0.0
    gamma: float = 0.0

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        rows, targets = floats(X), floats(y)[:, None]
        weights = np.ones(len(rows)) if sample_weight is None else floats(sample_weight)
        if self.objective == "log_loss" and targets.max() > 1:
            targets = floats(targets == np.arange(targets.max() + 1))

        self.start_ = self._start(floats(np.average(targets, axis=0, weights=weights)))
        self.trees_: list[list[Node]] = []
        scores = np.tile(self.start_, (len(rows), 1))
        for _ in range(self.n_estimators):
            g, h = self._derivatives(scores, targets)
            trees = [
                self._grow(rows, g[:, k] * weights, h[:, k] * weights) for k in range(g.shape[1])
            ]
            scores += np.column_stack([tree.predict(rows) for tree in trees])
            self.trees_.append(trees)
        return self

    def predict_raw(self, X: ArrayLike) -> Floats:
        rows = floats(X)
        scores = np.tile(self.start_, (len(rows), 1))
        for trees in self.trees_:
            scores += np.column_stack([tree.predict(rows) for tree in trees])
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def _start(self, mean: Floats) -> Floats:
        if self.objective == "squared_error":
            return mean
        rest = np.maximum(1 - mean, 1e-15) if len(mean) == 1 else 1
        return floats(np.log(np.maximum(mean, 1e-15) / rest))

    def _derivatives(self, scores: Floats, targets: Floats) -> tuple[Floats, Floats]:
        if self.objective == "squared_error":
            return scores - targets, np.ones_like(scores)
        if scores.shape[1] == 1:
            p = sigmoid(scores)
            return p - targets, np.maximum(p * (1 - p), 1e-16)
        p = np.exp(scores - scores.max(axis=1, keepdims=True))
        p /= p.sum(axis=1, keepdims=True)
        return p - targets, np.maximum(2 * p * (1 - p), 1e-16)

    def _grow(self, X: Floats, g: Floats, h: Floats) -> Node:
        def leaf(rows: NDArray[np.intp], depth: int) -> _Candidate:
            value = leaf_value(g[rows].sum(), h[rows].sum(), self.reg_lambda, self.reg_alpha)
            node = Node(self.learning_rate * value)
            if self.max_depth and depth >= self.max_depth:
                return _Candidate(node, rows, depth, 0, node)
            return _Candidate(node, rows, depth, *self._best_split(X, g[rows], h[rows], rows))

        def urgency(candidate: _Candidate) -> tuple[int, float]:
            return (-candidate.depth if self.grow_policy == "depthwise" else 0, candidate.gain)

        leaves = [leaf(np.arange(len(X)), 0)]
        root = leaves[0].node
        while len(leaves) != self.max_leaves and any(c.gain > 0 for c in leaves):
            node, rows, depth, _, split = max((c for c in leaves if c.gain > 0), key=urgency)
            node.feature, node.threshold = split.feature, split.threshold
            node.missing_left = split.missing_left
            left = node.goes_left(X[rows])
            children = leaf(rows[left], depth + 1), leaf(rows[~left], depth + 1)
            node.children = (children[0].node, children[1].node)
            leaves = [c for c in leaves if c.node is not node] + list(children)
        return root

    def _best_split(
        self, X: Floats, g: Floats, h: Floats, rows: NDArray[np.intp]
    ) -> tuple[float, Node]:
        best_gain, best = 0.0, Node(0)
        noise = 1e-14 * np.sum(g**2 / h)
        for feature in range(X.shape[1]):
            column = X[rows, feature]
            missing = np.isnan(column)
            for missing_left in (False, True) if missing.any() else (False,):
                for value in np.unique(column[~missing]):
                    left = (column <= value) | (missing & missing_left)
                    GL, HL, GR, HR = g[left].sum(), h[left].sum(), g[~left].sum(), h[~left].sum()
                    if left.all() or min(HL, HR) < self.min_child_weight:
                        continue
                    gain = split_gain(GL, HL, GR, HR, self.reg_lambda, self.gamma, self.reg_alpha)
                    if gain > best_gain * (1 + _TIED) + noise:
                        # With no missing value to learn from, one follows most of the weight.
                        direction = missing_left if missing.any() else bool(HL >= HR)
                        threshold = _threshold_above(value, column, X[:, feature])
                        best_gain, best = gain, Node(0, feature, threshold, direction)
        return best_gain, best


def _threshold_above(value: float, in_node: Floats, in_table: Floats) -> float:
    """Midway, by rank in the whole table, from `value` to the node's next value."""
    above = in_node[in_node > value]
    if len(above) == 0:
        return np.inf
    between = np.unique(in_table[(value <= in_table) & (in_table <= above.min())])
    middle = len(between) // 2
    return midpoint(between[middle - 1], between[middle])
