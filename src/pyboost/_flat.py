"""A forest's nodes in one array, for what would be slow to do tree by tree."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pyboost._core import Forest


def end_to_end(tree_sizes: ArrayLike) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Each tree's first node, and each node's tree."""
    sizes = np.asarray(tree_sizes, np.intp)
    return np.cumsum(sizes) - sizes, np.repeat(np.arange(len(sizes)), sizes)


class FlatForest:
    """`sizes`, `outputs`, `scales` and `roots` have an entry per tree; other arrays, per node."""

    def __init__(self, forest: Forest) -> None:
        self.forest = forest
        self.nodes, self.sizes, self.outputs, self.scales = forest.all_nodes()
        self.roots, self.tree = end_to_end(self.sizes)
        self.feature = self.nodes["feature"].copy()
        self.is_leaf = self.feature < 0

    def right_levels(self, node: int) -> list[int]:
        tree = int(self.tree[node])
        levels: list[int] = self.forest.right_levels(tree, node - int(self.roots[tree])).tolist()
        return levels
