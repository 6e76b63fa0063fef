"""A tree as linked nodes."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

type Floats = NDArray[np.float64]


def floats(values: ArrayLike) -> Floats:
    return np.asarray(values, dtype=np.float64)


def midpoint(low: float, high: float) -> float:
    """Halfway, unless rounding would put that on `high`."""
    middle = low / 2 + high / 2
    return float(middle if middle < high else low)


@dataclass
class Node:
    value: float
    feature: int = -1
    threshold: float = np.nan
    missing_left: bool = False
    children: tuple[Node, Node] | None = None

    def goes_left(self, X: Floats) -> NDArray[np.bool_]:
        column = X[:, self.feature]
        return np.where(np.isnan(column), self.missing_left, column <= self.threshold)

    def predict(self, X: Floats) -> Floats:
        result = np.full(len(X), self.value)
        if self.children is not None:
            left = self.goes_left(X)
            result[left] = self.children[0].predict(X[left])
            result[~left] = self.children[1].predict(X[~left])
        return result
