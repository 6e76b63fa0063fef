"""A model as an ONNX graph: columns -> cells -> features -> scores -> answers, in doubles."""

from itertools import chain
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, numpy_helper

from pyboost._core import FeatureKind, Forest, Link
from pyboost._export.onnx_graph import Graph, cells_from_inputs
from pyboost._file import Contents
from pyboost._flat import FlatForest

_AT_OR_BELOW, _MEMBER = 0, 6  # TreeEnsemble's modes


def _pair_code(
    graph: Graph, cells: str, forest: Forest, index: int, columns: tuple[int, int]
) -> str:
    firsts, seconds = forest.pair_levels(index)
    # An unseen level is -1, so this base gives it keys of its own.
    base = np.int64(2**32)
    first, second = (
        graph.add(
            "Cast", graph.add("Gather", cells, np.array([column]), axis=1), to=TensorProto.INT64
        )
        for column in columns
    )
    code = graph.add(
        "LabelEncoder",
        graph.add("Add", graph.add("Mul", first, base), second),
        domain="ai.onnx.ml",
        keys_tensor=numpy_helper.from_array(firsts * base + seconds),
        values_tensor=numpy_helper.from_array(np.arange(len(firsts), dtype=np.int64)),
        default_tensor=numpy_helper.from_array(np.array([-1], np.int64)),
    )
    return graph.add("Cast", code, to=TensorProto.DOUBLE)


def _feature(graph: Graph, cell: str, forest: Forest, index: int) -> str:
    """What `Feature::of` in the core computes."""
    _, kind, by_level, (missing_from, missing_to) = forest.feature(index)
    value = cell

    def within(low: float, high: float) -> str:
        return graph.add(
            "And", graph.add("GreaterOrEqual", cell, low), graph.add("LessOrEqual", cell, high)
        )

    if kind != FeatureKind.number:
        code = graph.add("Where", within(0.0, np.nextafter(len(by_level) - 1, 0)), cell, -1.0)
        place = graph.add("Add", graph.add("Cast", code, to=TensorProto.INT64), np.int64(1))
        value = graph.add("Gather", by_level, place)
    if kind == FeatureKind.level:
        value = graph.add("Where", graph.add("IsNaN", cell), cell, value)
    if missing_from <= missing_to:
        value = graph.add("Where", within(missing_from, missing_to), np.nan, value)
    return value


def _features(
    graph: Graph, cells: str, forest: Forest, used: list[int]
) -> tuple[str, NDArray[np.int64]]:
    """A matrix that has the used features, and the place of every feature in it."""
    places, pairs = np.arange(used[-1] + 1), forest.pair_columns
    derived: list[str] = []
    for index, column, kind, _, has_marker in zip(
        used, *forest.describe(used).tolist(), strict=True
    ):
        if kind != FeatureKind.number or has_marker:
            places[index] = forest.width + len(derived)
            cell = (
                _pair_code(graph, cells, forest, index, pairs[index])
                if index in pairs
                else graph.add("Gather", cells, np.array([column]), axis=1)
            )
            derived.append(_feature(graph, cell, forest, index))
    return graph.add("Concat", cells, *derived, axis=1) if derived else cells, places


def _scores(graph: Graph, cells: str, forest: Forest) -> str:
    if not forest.tree_count:
        rows, outputs = graph.add("Shape", cells, end=1), np.array([len(forest.start)])
        return graph.add("Expand", forest.start, graph.add("Concat", rows, outputs, axis=0))
    flat = FlatForest(forest)
    nodes, is_leaf = flat.nodes, flat.is_leaf
    # A tree must have a split, so a lone leaf gets one with itself on both sides.
    is_test = ~is_leaf
    is_test[flat.roots] = True
    tests, leaves = np.flatnonzero(is_test), np.flatnonzero(is_leaf)
    ids = np.empty(len(nodes), np.int64)
    ids[tests], ids[leaves] = np.arange(len(tests)), np.arange(len(leaves))

    tested, first = flat.feature[tests], flat.roots[flat.tree[tests]]
    is_member = forest.describe(tested)[1] == FeatureKind.level
    tested = tested.clip(0)
    features, places = _features(graph, cells, forest, np.flatnonzero(np.bincount(tested)).tolist())
    left, right = (first + nodes[side][tests].clip(0) for side in ("left", "right"))
    if_true, if_false = np.where(is_member, right, left), np.where(is_member, left, right)
    tensors = {
        "nodes_modes": np.where(is_member, _MEMBER, _AT_OR_BELOW).astype(np.uint8),
        "nodes_splits": nodes["threshold"][tests],
        "leaf_weights": flat.scales[flat.tree[leaves]] * nodes["value"][leaves],
    }
    if members := tests[is_member].tolist():
        lists = ([*(flat.right_levels(node) or [-1]), np.nan] for node in members)
        tensors["membership_values"] = np.fromiter(chain.from_iterable(lists), float)
    sums = graph.add(
        "TreeEnsemble",
        features,
        domain="ai.onnx.ml",
        n_targets=len(forest.start),
        tree_roots=np.searchsorted(tests, flat.roots),
        nodes_featureids=places[tested],
        nodes_missing_value_tracks_true=nodes["missing_left"][tests] ^ is_member,
        nodes_truenodeids=ids[if_true],
        nodes_trueleafs=is_leaf[if_true],
        nodes_falsenodeids=ids[if_false],
        nodes_falseleafs=is_leaf[if_false],
        leaf_targetids=flat.outputs[flat.tree[leaves]],
        **{name: numpy_helper.from_array(values) for name, values in tensors.items()},
    )
    return graph.add("Add", sums, forest.start)


def _answers(graph: Graph, scores: str, link: Link, outputs: int) -> str:
    # ONNX Runtime ignores TreeEnsemble's own transforms for one target.
    if outputs == 1 and link == Link.softmax:
        scores, link = graph.add("Mul", scores, np.array([-1.0, 1.0])), Link.sigmoid
    if link == Link.shares and outputs == 1:
        share = graph.add("Clip", scores, 0.0, 1.0)
        return graph.add("Concat", graph.add("Sub", 1.0, share), share, axis=1)
    if link == Link.shares:
        total = graph.add("ReduceSum", scores, np.array([1]))
        shares = graph.add("Div", scores, total)
        return graph.add("Where", graph.add("Greater", total, 0.0), shares, 1 / outputs)
    if link == Link.sorted:
        return graph.add("TopK", scores, np.array([outputs]), largest=0, results=2)
    operators = {Link.exp: "Exp", Link.sigmoid: "Sigmoid", Link.softmax: "Softmax"}
    return graph.add(operators[link], scores) if link in operators else scores


def _label(
    graph: Graph, scores: str, outputs: int, highest_negative: float, classes: NDArray[Any]
) -> None:
    if outputs == 1:
        is_second = graph.add(
            "Greater", graph.add("Squeeze", scores, np.array([1])), highest_negative
        )
        index = graph.add("Cast", is_second, to=TensorProto.INT64)
    else:
        index = graph.add("ArgMax", scores, axis=1, keepdims=0)
    labels = np.array(classes.tolist())
    if labels.dtype.kind not in "biuf":
        labels = np.array(
            [c if isinstance(c, str | bytes) else str(c) for c in classes.tolist()], object
        )
    choices = np.resize(labels, max(len(labels), 2))  # a lone class is the answer either way
    graph.output("label", graph.add("Gather", choices, index), labels.dtype, ["rows"])


def to_onnx(
    contents: Contents, highest_negative: float | None, dtype: np.dtype[Any], missing_text: str
) -> onnx.ModelProto:
    if dtype not in (np.float32, np.float64):
        raise ValueError(f"dtype must be float64 or float32, not {dtype}")
    graph, outputs = Graph(contents.model), len(contents.forest.start)
    cells = cells_from_inputs(graph, contents.schema, dtype, missing_text)
    scores = _scores(graph, cells, contents.forest)
    answers, double = _answers(graph, scores, contents.link, outputs), np.dtype(np.float64)
    if highest_negative is None:
        if outputs == 1:
            answers = graph.add("Squeeze", answers, np.array([1]))
        graph.output("prediction", answers, double, ["rows", outputs][: 1 + (outputs > 1)])
    else:
        classes = contents.attributes["classes_"]
        _label(graph, scores, outputs, highest_negative, classes)
        if contents.link != Link.identity:
            if len(classes) == 1:
                answers = graph.add("ReduceSum", answers, np.array([1]))
            graph.output("probabilities", answers, double, ["rows", len(classes)])
    return graph.model
