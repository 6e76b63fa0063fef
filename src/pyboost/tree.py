"""A fitted tree, for reading."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, overload

import narwhals as nw
import numpy as np
from numpy.typing import NDArray

from pyboost import _core
from pyboost._display import LATEST_TIME, as_times, column_labels
from pyboost._intake.schema import Schema

_TESTS = ("value", "level", "target_mean", "count", None)  # by FeatureKind, with -1 for a leaf


@dataclass(frozen=True, eq=False)
class Tree:
    """A copy of one tree, as arrays with an entry per node. Node 0 is the root.

    `print(tree)` shows its rules.

    Attributes:
        feature: The position of the column that a node tests, or -1 in a leaf.
        partner: Where it tests a statistic of a pair of levels, the second column. Otherwise -1.
        test: What it tests: the column's "value", its "level", or its level's "target_mean" or
            "count" in the training data. None in a leaf.
        threshold: A number at or below this goes left. It is the very number that prediction
            compares with, and NaN in leaves and level tests.
        right_levels: The levels that a level test sends right; the other known ones go left.
        missing_left: Whether a missing value, or in a level test an unseen level, goes left.
        left, right: The children, or -1 in a leaf.
        value: The node's answer. The tree adds `scale` times its leaf's value to score `output`.
        gain: How much the split lowered the training loss.
        cover: The summed Hessian of the node's training rows; in article models, their number.
    """

    feature: NDArray[np.intp]
    partner: NDArray[np.intp]
    test: list[str | None]
    threshold: NDArray[np.float64]
    right_levels: list[list[Hashable]]
    missing_left: NDArray[np.bool_]
    left: NDArray[np.int32]
    right: NDArray[np.int32]
    value: NDArray[np.float64]
    gain: NDArray[np.float64]
    cover: NDArray[np.float64]
    output: int
    scale: float
    _schema: Schema = field(repr=False)

    def condition(self, node: int, digits: int | None = None) -> str:
        """What sends a row left at a split, with its threshold in full or to so many `digits`."""
        column, names, test = self.feature[node], self._schema.names, self.test[node]
        columns = [c for c in (column, self.partner[node]) if c >= 0]
        name = ", ".join(f"x[{c}]" if names is None else repr(names[c]) for c in columns)
        if test == "level":
            condition = f"{name} not in {self.right_levels[node]}"
            return condition + ("" if self.missing_left[node] else " and seen in training")
        threshold = float(self.threshold[node])
        if threshold == math.inf and not self.missing_left[node]:
            return f"{name} is not missing"
        text = repr(threshold) if digits is None else f"{threshold:.{digits}g}"
        if test != "value":
            return f"{test}({name}) <= {text}"
        if column in self._schema.kinds and abs(threshold) < LATEST_TIME:
            text = str(as_times(np.array([threshold]), self._schema.kinds[column])[0])
        return f"{name} <= {text}" + (" or missing" if self.missing_left[node] else "")

    def __str__(self) -> str:
        lines = []
        pending = [(0, 0, False)]
        while pending:
            node, depth, is_right = pending.pop()
            if is_right:
                lines.append("  " * (depth - 1) + "else:")
            if self.feature[node] < 0:
                lines.append("  " * depth + f"{self.value[node]:.6g}")
                continue
            lines.append("  " * depth + f"if {self.condition(node)}:")
            pending += [(self.right[node], depth + 1, True), (self.left[node], depth + 1, False)]
        return "\n".join(lines)


class Stump(NamedTuple):
    """Answers `polarity` when `x[feature] > threshold`, else `-polarity`; `alpha` is its say."""

    feature: int
    threshold: float
    polarity: int
    alpha: float


def read_tree(forest: _core.Forest, index: int, schema: Schema) -> Tree:
    nodes, output, scale = forest.tree(index)
    features, places = np.unique(nodes["feature"], return_inverse=True)
    pairs = forest.pair_columns
    described = [
        (*forest.feature(feature)[:2], pairs.get(feature, (-1, -1))[1])
        if feature >= 0
        else (-1, -1, -1)
        for feature in features.tolist()
    ]
    columns, kinds, partners = np.array(described, np.intp)[places].T
    is_level = kinds == _core.FeatureKind.level
    right_levels: list[list[Hashable]] = [[] for _ in range(len(nodes))]
    for node in np.flatnonzero(is_level).tolist():
        # An imported model may know its levels only by their codes.
        codes = forest.right_levels(index, node).tolist()
        known = list(schema.levels[columns[node]].codes) if columns[node] in schema.levels else None
        right_levels[node] = [known[code] for code in codes] if known else codes
    return Tree(
        feature=columns,
        partner=partners,
        test=[_TESTS[kind] for kind in kinds.tolist()],
        threshold=np.where(is_level | (kinds < 0), np.nan, nodes["threshold"]),
        right_levels=right_levels,
        missing_left=nodes["missing_left"] != 0,
        left=nodes["left"],
        right=nodes["right"],
        value=nodes["value"],
        gain=nodes["gain"],
        cover=nodes["cover"],
        output=output,
        scale=scale,
        _schema=schema,
    )


class Trees(Sequence[Tree]):
    """A model's trees, in the order that they were grown. Each is copied out when asked for."""

    def __init__(self, forest: _core.Forest, schema: Schema) -> None:
        self._forest, self._schema = forest, schema

    def __len__(self) -> int:
        return self._forest.tree_count

    @overload
    def __getitem__(self, index: int) -> Tree: ...
    @overload
    def __getitem__(self, index: slice) -> list[Tree]: ...
    def __getitem__(self, index: int | slice) -> Tree | list[Tree]:
        if isinstance(index, slice):
            return [self[i] for i in range(len(self))[index]]
        return read_tree(self._forest, range(len(self))[index], self._schema)

    def _to_frame(self, backend: Any) -> Any:
        trees, labels = self[:], [*column_labels(self._schema), None]
        sizes = [len(tree.value) for tree in trees]

        def joined(name: str) -> NDArray[Any]:
            return np.concatenate([getattr(tree, name) for tree in trees] or [np.zeros(0, int)])

        def repeated(name: str) -> NDArray[Any]:
            return np.repeat([getattr(tree, name) for tree in trees], sizes)

        conditions = [
            test and tree.condition(node) for tree in trees for node, test in enumerate(tree.test)
        ]
        texts = {
            "column": [labels[column] for column in joined("feature").tolist()],
            "partner": [labels[column] for column in joined("partner").tolist()],
            "test": [test for tree in trees for test in tree.test],
            "condition": conditions,
        }
        numbers = ("threshold", "missing_left", "left", "right", "value", "gain", "cover")
        columns = {
            "tree": np.repeat(np.arange(len(trees)), sizes),
            "node": np.array([node for size in sizes for node in range(size)]),
            **texts,
            **{name: joined(name) for name in numbers},
            **{name: repeated(name) for name in ("output", "scale")},
        }
        return nw.from_dict(columns, backend=backend).to_native()

    def __repr__(self) -> str:
        return f"<{len(self)} trees>"
