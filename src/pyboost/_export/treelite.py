"""A model in Treelite's form. Its input is `model.encode(X)`, so a test on a level's statistic
becomes a test on the level itself. A pair's statistic has a column of its own there.

It is written in Treelite's documented v4 checkpoint format: its builder takes a call per field.
"""

import struct
from collections.abc import Iterator
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import treelite
from numpy.typing import ArrayLike, DTypeLike, NDArray

from pyboost._core import FeatureKind, Link
from pyboost._file import Contents
from pyboost._flat import FlatForest
from pyboost._intake.names import describe_column

_MAX_LISTED_LEVELS = 2**28

# Treelite's enumerations.
_FLOAT64, _AT_OR_BELOW = 3, 3
_BINARY, _REGRESSOR, _MULTICLASS = 0, 1, 2
_LEAF, _NUMERICAL, _CATEGORICAL = 0, 1, 2


def _array(values: ArrayLike, dtype: DTypeLike) -> bytes:
    array = np.asarray(values, dtype)
    return struct.pack("<Q", len(array)) + array.tobytes()


def _header(contents: Contents, outputs_of_trees: NDArray[np.int64]) -> bytes:
    forest, link = contents.forest, contents.link
    outputs, count = len(forest.start), len(outputs_of_trees)
    is_classifier = link in (Link.softmax, Link.shares)
    is_multiclass = is_classifier and outputs > 1
    if is_multiclass and link == Link.shares:
        raise ValueError(
            f"Treelite cannot rescale the votes of a {contents.model} with three or more classes "
            "to sum to 1. Use to_onnx"
        )
    if link == Link.sorted:
        raise ValueError("Treelite cannot keep several quantiles in order. Use to_onnx")
    postprocessor = {
        Link.exp: b"exponential",
        Link.sigmoid: b"sigmoid",
        Link.softmax: b"softmax" if is_multiclass else b"sigmoid",
    }.get(link, b"identity")
    task = _MULTICLASS if is_multiclass else _BINARY if is_classifier else _REGRESSOR
    targets, classes = (1, outputs) if is_multiclass else (outputs, 1)
    ids = [np.zeros(count), outputs_of_trees][:: 1 if is_multiclass else -1]
    width = forest.width + len(forest.pair_columns)
    return b"".join(
        [
            struct.pack("<3i2BQ", 4, 0, 0, _FLOAT64, _FLOAT64, count),
            struct.pack("<iB?i", width, task, False, targets),  # the trees are not averaged
            _array([classes] * targets, "<i4"),
            _array([1, 1], "<i4"),  # the shape of a leaf
            *(_array(own, "<i4") for own in ids),  # each tree's target, and its class
            _array(list(postprocessor), "u1"),
            struct.pack("<2f", 1, 1),  # the postprocessors' slopes
            _array(forest.start, "<f8"),
            _array(list(b"{}"), "u1"),  # attributes
            bytes(4),  # no optional fields
        ]
    )


def _goes_right(flat: FlatForest, index: int) -> NDArray[np.bool_]:
    """For an unseen level, and then for each code."""
    node = flat.nodes[index]
    _, kind, values, _ = flat.forest.feature(node["feature"])
    if kind != FeatureKind.level:
        return values > float(node["threshold"])
    is_listed = np.zeros(len(values) + 1, bool)
    is_listed[[level for level in flat.right_levels(index) if level < len(values)]] = True
    is_listed[-1] = not node["missing_left"]
    return is_listed[np.where(np.isnan(values), -1, values).astype(np.intp)]


class _Tests(NamedTuple):
    """What each node tests. `levels` has the categorical ones' lists, end to end."""

    types: NDArray[np.int8]
    columns: NDArray[np.int32]
    default_left: NDArray[np.bool_]
    lists_right: NDArray[np.bool_]
    list_lengths: NDArray[np.int64]
    levels: NDArray[np.uint32]


def _tests(contents: Contents, flat: FlatForest) -> _Tests:
    forest, is_leaf = flat.forest, flat.is_leaf
    columns, kinds, partners, has_marker = forest.describe(flat.feature)
    for column in columns[has_marker > 0][:1].tolist():
        name = describe_column(contents.schema.names, column)
        raise ValueError(f"Treelite cannot take a number for missing, as {name} does. Use to_onnx")
    is_pair = partners >= 0
    columns[is_pair] = forest.width + np.searchsorted(
        list(forest.pair_columns), flat.feature[is_pair]
    )
    types = np.where(is_leaf, _LEAF, _NUMERICAL)
    types[(kinds > FeatureKind.number) & ~is_pair] = _CATEGORICAL
    default_left, lists_right = flat.nodes["missing_left"] > 0, np.zeros(len(types), bool)
    lists, lengths, listed = [], np.zeros(len(types), np.int64), 0
    for index in np.flatnonzero(types == _CATEGORICAL).tolist():
        # Any code that is not listed goes the other way, so that must be the unseen level's.
        right = _goes_right(flat, index)
        lists.append(np.flatnonzero(right[1:] != right[0]).astype("<u4"))
        lengths[index], lists_right[index] = len(lists[-1]), not right[0]
        if kinds[index] != FeatureKind.level:
            default_left[index] = not right[0]
        if (listed := listed + len(lists[-1])) > _MAX_LISTED_LEVELS:
            raise ValueError(f"Treelite would list over {_MAX_LISTED_LEVELS} levels. Use to_onnx")
    levels = np.concatenate([np.empty(0, "<u4"), *lists])
    return _Tests(
        types.astype("i1"), columns.astype("<i4"), default_left, lists_right, lengths, levels
    )


def _trees(contents: Contents, flat: FlatForest) -> list[Any]:
    tests, nodes, is_leaf = _tests(contents, flat), flat.nodes, flat.is_leaf
    is_numerical, ends = tests.types == _NUMERICAL, np.cumsum(tests.list_lengths)
    firsts = (ends - tests.list_lengths)[flat.roots]  # of each tree's levels
    own_ends = ends - firsts[flat.tree]
    spans = np.array([flat.roots, flat.roots + flat.sizes]).T.tolist()
    level_spans = np.array([firsts, ends[flat.roots + flat.sizes - 1]]).T.tolist()
    has_levels = np.bincount(flat.tree[tests.types == _CATEGORICAL], minlength=len(spans)) > 0
    sizes = [struct.pack("<Q", end - begin) for begin, end in spans]

    def by_tree(*arrays: NDArray[Any]) -> Iterator[list[Any]]:
        for view in (array.data for array in arrays):
            yield from (sizes, [view[begin:end] for begin, end in spans])

    # By part and then tree, which takes far fewer Python steps than the other way round.
    empty, zeros = [bytes(8)] * len(spans), np.zeros(len(nodes), "<u8")
    parts = [
        [struct.pack("<i?", *pair) for pair in zip(flat.sizes, has_levels, strict=True)],
        *by_tree(
            tests.types,
            nodes["left"].copy(),
            nodes["right"].copy(),
            tests.columns,
            tests.default_left,
            np.where(is_leaf, flat.scales[flat.tree] * nodes["value"], 0),
            np.where(is_numerical, nodes["threshold"], 0),
            is_numerical * np.int8(_AT_OR_BELOW),
            tests.lists_right,
        ),
        *(empty, *by_tree(zeros, zeros)),  # leaf vectors, and where each node's begins and ends
        [_array(tests.levels[begin:end], "<u4") for begin, end in level_spans],
        *by_tree(own_ends - tests.list_lengths, own_ends),
        *(empty, empty),  # counts of rows, and whether each node has one
        *by_tree(nodes["cover"].copy(), np.ones(len(nodes), bool), nodes["gain"].copy(), ~is_leaf),
        empty,  # no optional fields
    ]
    return list(chain.from_iterable(zip(*parts, strict=True)))


def to_treelite(contents: Contents) -> treelite.Model:
    flat = FlatForest(contents.forest)
    header = _header(contents, flat.outputs)
    return treelite.Model.deserialize_bytes(b"".join([header, *_trees(contents, flat)]))
