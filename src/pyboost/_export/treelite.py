"""A model in Treelite's form. Its input is `model.encode(X)`, so a test on a level's statistic
becomes a test on the level itself. A pair's statistic has a column of its own there."""

from typing import Any

import numpy as np
import treelite
from numpy.typing import NDArray
from treelite.model_builder import Metadata, ModelBuilder, PostProcessorFunc, TreeAnnotation

from pyboost._core import FeatureKind, Forest, Link
from pyboost._file import Contents
from pyboost._intake.table import describe_column

_MAX_LISTED_LEVELS = 2**28


def _builder(contents: Contents, outputs_of_trees: list[int]) -> ModelBuilder:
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
        Link.exp: "exponential",
        Link.sigmoid: "sigmoid",
        Link.softmax: "softmax" if is_multiclass else "sigmoid",
    }.get(link, "identity")
    task = "kMultiClf" if is_multiclass else "kBinaryClf" if is_classifier else "kRegressor"
    targets, classes = (1, outputs) if is_multiclass else (outputs, 1)
    ids = [[0] * count, outputs_of_trees][:: 1 if is_multiclass else -1]
    return ModelBuilder(
        threshold_type="float64",
        leaf_output_type="float64",
        metadata=Metadata(
            forest.width + len(forest.pair_columns),
            task,
            False,
            targets,
            [classes] * targets,
            (1, 1),
        ),
        tree_annotation=TreeAnnotation(count, *ids),
        postprocessor=PostProcessorFunc(postprocessor),
        base_scores=forest.start.tolist(),
    )


def _goes_right(forest: Forest, tree: int, index: int, node: Any) -> NDArray[np.bool_]:
    """For an unseen level, and then for each code."""
    _, kind, values, _ = forest.feature(node["feature"])
    if kind != FeatureKind.level:
        return values > float(node["threshold"])
    is_listed = np.isin(values, forest.right_levels(tree, index))
    return np.where(np.isnan(values), not node["missing_left"], is_listed)


def _add_test(
    builder: ModelBuilder,
    contents: Contents,
    tree: int,
    index: int,
    node: Any,
    places: dict[int, int],
) -> int:
    """`places` has the pair features' columns. Returns the number of levels that it listed."""
    column, kind, _, (missing_from, missing_to) = contents.forest.feature(node["feature"])
    if missing_from <= missing_to:
        name = describe_column(contents.schema.names, column)
        raise ValueError(f"Treelite cannot take a number for missing, as {name} does. Use to_onnx")
    ways = {
        "left_child_key": node["left"],
        "right_child_key": node["right"],
        "default_left": bool(node["missing_left"]),
    }
    if kind == FeatureKind.number or node["feature"] in places:
        builder.numerical_test(
            places.get(node["feature"], column), node["threshold"], opname="<=", **ways
        )
        return 0
    # Treelite sends any code that is not listed the other way, so that must be the unseen level's.
    right = _goes_right(contents.forest, tree, index, node)
    levels = np.flatnonzero(right[1:] != right[0]).tolist()
    if kind != FeatureKind.level:
        ways["default_left"] = not right[0]
    builder.categorical_test(
        column, category_list=levels, category_list_right_child=not right[0], **ways
    )
    return len(levels)


def to_treelite(contents: Contents) -> treelite.Model:
    trees = list(map(contents.forest.tree, range(contents.forest.tree_count)))
    builder, listed = _builder(contents, [output for _, output, _ in trees]), 0
    forest = contents.forest
    places = {feature: forest.width + i for i, feature in enumerate(forest.pair_columns)}
    for tree, (nodes, _, scale) in enumerate(trees):
        builder.start_tree()
        for index, values in enumerate(nodes.tolist()):
            node = dict(zip(nodes.dtype.names or (), values, strict=True))
            builder.start_node(index)
            if node["feature"] < 0:
                builder.leaf(scale * node["value"])
            else:
                listed += _add_test(builder, contents, tree, index, node, places)
                builder.gain(node["gain"])
            builder.sum_hess(node["cover"])
            builder.end_node()
        builder.end_tree()
        if listed > _MAX_LISTED_LEVELS:
            raise ValueError(f"Treelite would list over {_MAX_LISTED_LEVELS} levels. Use to_onnx")
    return builder.commit()
