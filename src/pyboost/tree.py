"""A fitted tree, for reading."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, overload

import numpy as np
from numpy.typing import NDArray

from pyboost import _core
from pyboost._intake.schema import Schema

_TESTS = ("value", "level", "target_mean", "count")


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

    def _condition(self, node: int) -> str:
        column, names = self.feature[node], self._schema.names
        columns = [c for c in (column, self.partner[node]) if c >= 0]
        name = ", ".join(f"x[{c}]" if names is None else repr(names[c]) for c in columns)
        test = self.test[node]
        if test == "level":
            condition = f"{name} not in {self.right_levels[node]}"
            return condition + ("" if self.missing_left[node] else " and seen in training")
        subject = name if test == "value" else f"{test}({name})"
        unit = " microseconds" if column in self._schema.kinds else ""
        condition = f"{subject} <= {float(self.threshold[node])!r}{unit}"
        return condition + (" or missing" if self.missing_left[node] and test == "value" else "")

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
            lines.append("  " * depth + f"if {self._condition(node)}:")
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
    columns, partners = np.full((2, len(nodes)), -1)
    pairs = forest.pair_columns
    tests: list[str | None] = [None] * len(nodes)
    thresholds = np.full(len(nodes), np.nan)
    right_levels: list[list[Hashable]] = [[] for _ in range(len(nodes))]
    for node in np.flatnonzero(nodes["feature"] >= 0).tolist():
        column, kind, _, _ = forest.feature(nodes["feature"][node])
        columns[node], tests[node] = column, _TESTS[kind]
        partners[node] = pairs.get(nodes["feature"][node], (-1, -1))[1]
        if tests[node] == "level":
            # An imported model may know its levels only by their codes.
            codes = forest.right_levels(index, node).tolist()
            known = list(schema.levels[column].codes) if column in schema.levels else None
            right_levels[node] = [known[code] for code in codes] if known else codes
        else:
            thresholds[node] = nodes["threshold"][node]
    return Tree(
        feature=columns,
        partner=partners,
        test=tests,
        threshold=thresholds,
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

    def __repr__(self) -> str:
        return f"<{len(self)} trees>"
