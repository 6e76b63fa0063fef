"""A forest's nodes in one array, for what would be slow to do tree by tree."""

import numpy as np

from pyboost._core import Forest


class FlatForest:
    """`sizes`, `outputs`, `scales` and `roots` have an entry per tree; other arrays, per node."""

    def __init__(self, forest: Forest) -> None:
        self.forest = forest
        self.nodes, self.sizes, self.outputs, self.scales = forest.all_nodes()
        self.roots = np.cumsum(self.sizes) - self.sizes
        self.tree = np.repeat(np.arange(len(self.sizes)), self.sizes)
        self.feature = self.nodes["feature"].copy()
        self.is_leaf = self.feature < 0

    def right_levels(self, node: int) -> list[int]:
        tree = int(self.tree[node])
        levels: list[int] = self.forest.right_levels(tree, node - int(self.roots[tree])).tolist()
        return levels
