"""A fitted tree, for reading."""

import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any, overload

import narwhals as nw
import numpy as np
from numpy.typing import ArrayLike, NDArray

from pyboost import _core
from pyboost._display import LATEST_TIME, as_times, column_labels
from pyboost._flat import FlatForest, end_to_end
from pyboost._intake.imported_schema import ImportedSchema
from pyboost._intake.schema import Schema
from pyboost._stump import Stump

__all__ = ["Stump", "Tree", "Trees"]  # pickles of 0.1.0 look for Stump here

# By FeatureKind, with -1 for a leaf.
_TESTS = np.array(["value", "level", "target_mean", "count", None], object)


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
        gain: How much the split lowered the training loss. Squared error counts half in the engine,
            and in full in the article models and scikit-learn's GradientBoosting.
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
    # In imported models, by column: a number that is missing, and whether unknown codes go left.
    _markers: dict[int, float] = field(repr=False)
    _open_columns: set[int] = field(repr=False)

    def condition(self, node: int, digits: int | None = None) -> str:
        """What sends a row left at a split, with its threshold in full or to so many `digits`."""
        column, partner, test = self.feature.item(node), self.partner.item(node), self.test[node]
        missing_left, name = self.missing_left.item(node), self._name(column)
        if partner >= 0:
            name += f", {self._name(partner)}"
        if column in self._markers:
            name += f" (with {self._markers[column]:.7g} as missing)"
        if test == "level":
            condition = f"{name} not in {self.right_levels[node]}"
            if missing_left:
                return condition
            if column in self._open_columns:
                return f"{condition} and not missing"
            if isinstance(self._schema, ImportedSchema):
                return f"{condition} and neither missing nor unseen"
            return f"{condition} and seen in training"  # missing is a level like any other
        threshold = self.threshold.item(node)
        if threshold == math.inf and not missing_left:
            return f"{name} is not missing"
        text = repr(threshold) if digits is None else f"{threshold:.{digits}g}"
        if test != "value":
            return f"{test}({name}) <= {text}"
        if column in self._schema.kinds and abs(threshold) < LATEST_TIME:
            text = str(as_times(np.array([threshold]), self._schema.kinds[column])[0])
        return f"{name} <= {text}" + (" or missing" if missing_left else "")

    def _name(self, column: int) -> str:
        names = self._schema.names
        return f"x[{column}]" if names is None else repr(names[column])

    def _conditions(self, form: str = "{}") -> NDArray[np.object_]:
        """Each split's, in that form. Most tests of values repeat, and are worded once."""
        splits = np.flatnonzero(self.feature >= 0)
        _, cuts = np.unique(self.threshold[splits].view(np.int64), return_inverse=True)
        keys = (self.feature[splits] * len(splits) + cuts) * 2 + self.missing_left[splits]
        tests_value = np.array(self.test, object)[splits] == "value"
        keys = np.where(tests_value, keys, ~splits)
        _, firsts, places = np.unique(keys, return_index=True, return_inverse=True)
        worded = map(form.format, map(self.condition, splits[firsts].tolist()))
        conditions = np.full(len(self.test), None)
        conditions[splits] = np.fromiter(worded, object)[places]
        return conditions

    def _rules(self, sizes: ArrayLike) -> Iterator[str]:
        """The text of each tree, if these are the nodes of trees of those sizes."""
        roots, tree = end_to_end(sizes)
        is_leaf = self.feature < 0
        place, depth, is_right = _reading_order(
            roots, is_leaf, self.left + roots[tree], self.right + roots[tree]
        )
        texts = self._conditions("if {}:\n")
        values = tuple(self.value[is_leaf].tolist())
        texts[is_leaf] = ("%.6g\n" * len(values) % values).splitlines(keepends=True)
        indents = ["  " * level for level in range(depth.max(initial=0) + 1)]
        openings = np.array([[own, f"{own[2:]}else:\n{own}"] for own in indents], object)
        lines = np.empty((len(tree), 2), object)
        lines[place, 0], lines[place, 1] = openings[depth, is_right], texts
        pieces = lines.ravel().tolist()
        for first, end in pairwise([*roots.tolist(), len(tree)]):
            yield "".join(pieces[2 * first : 2 * end])[:-1]

    def __str__(self) -> str:
        return next(self._rules([len(self.test)]))


def _reading_order(
    roots: NDArray[np.intp], is_leaf: NDArray[np.bool_], left: NDArray[Any], right: NDArray[Any]
) -> NDArray[np.intp]:
    """Each node's place when left sides come first, its depth, and 1 if it is a right child."""
    levels, nodes = [], roots
    while (splits := nodes[~is_leaf[nodes]]).size:
        levels.append((splits, left[splits], right[splits]))
        nodes = np.concatenate(levels[-1][1:])
    sizes = np.ones(len(is_leaf), np.intp)
    for splits, lefts, rights in reversed(levels):
        sizes[splits] += sizes[lefts] + sizes[rights]
    place, depth, is_right = found = np.zeros((3, len(is_leaf)), np.intp)
    place[roots] = roots
    for level, (splits, lefts, rights) in enumerate(levels, start=1):
        place[lefts] = place[splits] + 1
        place[rights] = place[lefts] + sizes[lefts]
        depth[lefts], depth[rights], is_right[rights] = level, level, 1
    return found


def _read_tree(
    forest: _core.Forest,
    schema: Schema,
    parts: _core._Tree,
    right_codes: Callable[[int], list[int]],
) -> Tree:
    nodes, output, scale = parts
    columns, kinds, partners, has_marker = forest.describe(nodes["feature"])
    is_level = kinds == _core.FeatureKind.level.value
    right_levels: list[list[Hashable]] = [[]] * len(nodes)  # a list each would cost the collector
    tested = schema.levels.keys() & columns[is_level].tolist()
    names = {column: list(schema.levels[column].codes) for column in tested}
    for node in np.flatnonzero(is_level).tolist():
        # An imported model may know its levels only by their codes.
        known = names.get(columns.item(node))
        right_levels[node] = [known[code] if known else code for code in right_codes(node)]

    def used(where: NDArray[np.bool_]) -> list[Any]:
        return [forest.feature(index) for index in set(nodes["feature"][where].tolist())]

    return Tree(
        feature=columns,
        partner=partners,
        test=_TESTS[kinds].tolist(),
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
        _markers={column: sum(missing) / 2 for column, _, _, missing in used(has_marker > 0)},
        _open_columns={
            column
            for column, _, by_level, _ in used(is_level)
            if column not in names and by_level[0] >= 0
        },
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
        forest, index = self._forest, range(len(self))[index]
        tree = _read_tree(
            forest,
            self._schema,
            forest.tree(index),
            lambda node: forest.right_levels(index, node).tolist(),
        )
        return replace(tree, right_levels=list(map(list, tree.right_levels)))

    def _end_to_end(self) -> tuple[FlatForest, Tree]:
        """All the nodes as if they were one tree's. Children count from their own root."""
        flat = FlatForest(self._forest)
        return flat, _read_tree(self._forest, self._schema, (flat.nodes, 0, 1), flat.right_levels)

    def _to_text(self) -> str:
        flat, nodes = self._end_to_end()
        parts = flat.outputs.tolist(), flat.scales.tolist(), nodes._rules(flat.sizes)
        trees = (
            f"tree {index} (output {output}, scale {scale:.6g}):\n{rules}"
            for index, (output, scale, rules) in enumerate(zip(*parts, strict=True))
        )
        return "\n\n".join([f"start: {self._forest.start.tolist()}", *trees]) + "\n"

    def _to_frame(self, backend: Any) -> Any:
        flat, nodes = self._end_to_end()
        labels = np.array([*column_labels(self._schema), None], object)
        numbers = ("threshold", "missing_left", "left", "right", "value", "gain", "cover")
        columns = {
            "tree": flat.tree,
            "node": np.arange(len(flat.tree)) - flat.roots[flat.tree],
            "column": labels[nodes.feature].tolist(),
            "partner": labels[nodes.partner].tolist(),
            "test": nodes.test,
            "condition": nodes._conditions().tolist(),
            **{name: getattr(nodes, name).copy() for name in numbers},
            "output": flat.outputs[flat.tree],
            "scale": flat.scales[flat.tree],
        }
        return nw.from_dict(columns, backend=backend).to_native()

    def __repr__(self) -> str:
        return f"<{len(self)} trees>"
