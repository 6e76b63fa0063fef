"""Reads LightGBM's text model. It compares doubles, and goes left at or below a threshold."""

from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyboost._core import Link
from pyboost._flat import end_to_end
from pyboost._import.source import (
    Source,
    SourceTrees,
    cannot_match,
    classes_of,
    links_by_objective,
    set_bits,
)
from pyboost._intake.imported_schema import ImportedSchema, source_levels
from pyboost._intake.names import Names, describe_column
from pyboost._intake.schema import Levels

_LINKS = {
    Link.identity: "regression regression_l1 huber fair quantile mape "
    "lambdarank rank_xendcg custom",
    Link.exp: "poisson gamma tweedie",
    Link.sigmoid: "cross_entropy",
    Link.softmax: "binary multiclass",
}
_LINK_OF = links_by_objective(_LINKS)

_ZERO = float(np.float32(1e-35))  # nothing smaller differs from zero
# The parts of a split's `decision_type`.
_IS_CATEGORICAL, _DEFAULT_LEFT, _ZERO_IS_MISSING, _NAN_IS_MISSING = 1, 2, 4, 8


def _fields(block: str) -> dict[str, str]:
    return {key: value for key, _, value in (line.partition("=") for line in block.split("\n"))}


def _numbers(trees: list[dict[str, str]], name: str, dtype: Any = float) -> NDArray[Any]:
    text = " ".join([fields.get(name, "") for fields in trees]).strip()
    return np.fromstring(text, dtype, sep=" ") if text else np.empty(0, dtype)


def _levels(fields: dict[str, str]) -> list[NDArray[np.intp]]:
    """A tree's sets of levels, to which its categorical splits' thresholds point."""
    bounds, words = (_numbers([fields], name, int) for name in ("cat_boundaries", "cat_threshold"))
    return [set_bits(words[first:end]) for first, end in pairwise(bounds.tolist())]


def _trees(
    trees: list[dict[str, str]], outputs: int, scale: float
) -> tuple[SourceTrees, NDArray[np.bool_]]:
    """Also, which nodes take zero for missing."""
    if any(fields.get("is_linear") == "1" for fields in trees):
        raise cannot_match("LightGBM's linear_tree=True")
    # Each tree has its splits, and then its leaves.
    splits = _numbers(trees, "num_leaves", int) - 1
    sizes = 2 * splits + 1
    roots, tree = end_to_end(sizes)
    is_split = np.arange(len(tree)) - roots[tree] < splits[tree]
    places = np.flatnonzero(is_split)

    def spread(of_splits: Any, of_leaves: Any = 0) -> NDArray[Any]:
        values = np.empty(len(tree), np.result_type(of_splits, of_leaves))
        values[places], values[~is_split] = of_splits, of_leaves
        return values

    def children(name: str) -> NDArray[Any]:
        child = _numbers(trees, name, int)  # leaf i is ~i
        return spread(np.where(child < 0, splits[tree[places]] + ~child, child), -1)

    decisions, thresholds = _numbers(trees, "decision_type", int), _numbers(trees, "threshold")
    # A split that saw no missing value takes one for zero.
    has_default = decisions & (_ZERO_IS_MISSING | _NAN_IS_MISSING) > 0
    missing_left = np.where(has_default, decisions & _DEFAULT_LEFT > 0, thresholds >= 0)
    is_categorical = decisions & _IS_CATEGORICAL > 0
    coded = places[is_categorical].tolist()
    sets = {index: _levels(trees[index]) for index in set(tree[coded].tolist())}
    levels = {
        node: sets[tree[node]][int(threshold)]
        for node, threshold in zip(coded, thresholds[is_categorical], strict=True)
    }
    leaf_counts = [{"count": fields.get("leaf_count") or "0"} for fields in trees]
    nodes = {
        "feature": spread(_numbers(trees, "split_feature", int)),
        "left": children("left_child"),
        "right": children("right_child"),
        "missing_left": spread(missing_left & ~is_categorical),
        "threshold": spread(np.where(thresholds == -_ZERO, np.nextafter(-_ZERO, -1), thresholds)),
        "value": spread(0, _numbers(trees, "leaf_value")),
        "gain": spread(_numbers(trees, "split_gain") / 2),
        "cover": spread(
            _numbers(trees, "internal_count", int), _numbers(leaf_counts, "count", int)
        ),
    }
    found = SourceTrees(nodes, sizes, np.arange(len(trees)) % outputs, scale, levels, True)
    return found, spread(decisions & _ZERO_IS_MISSING > 0, False)


def _columns_missing_at_zero(
    trees: SourceTrees, takes_zero: NDArray[np.bool_], names: Names | None
) -> list[int]:
    is_numeric = trees.nodes["left"] >= 0
    is_numeric[list(trees.levels)] = False
    features, takes_zero = trees.nodes["feature"][is_numeric], takes_zero[is_numeric]
    columns = np.unique(features[takes_zero])
    for column in columns[np.isin(columns, features[~takes_zero])].tolist():
        raise cannot_match(
            f"zero_as_missing in only some splits of {describe_column(names, column)}"
        )
    return list(columns.tolist())


def _schema(header: dict[str, str], booster: Any) -> ImportedSchema:
    names = header["feature_names"].split(" ")
    is_unnamed = names == [f"Column_{index}" for index in range(len(names))]
    infos = header["feature_infos"].split(" ")
    categorical = {index for index, info in enumerate(infos) if info != "none" and info[0] != "["}
    recorded = [source_levels(values, "a column") for values in booster.pandas_categorical or []]
    schema = ImportedSchema(
        *(len(names), None if is_unnamed else names, {}, {}, set()),
        coded=categorical,
        unplaced=recorded,
        codes_in_arrays=True,
        rounds_integers=True,
    )
    # Ordinarily, the frame's categorical columns are just the ones that were treated as such.
    marked = sorted(categorical | set(_marked_columns(booster)))
    if len(recorded) != len(marked) or not _is_only_placing(recorded, marked, infos):
        return schema
    return replace(schema, levels=dict(zip(marked, recorded, strict=True)), coded=set())


def _could_hold(info: str, levels: Levels) -> bool:
    """Whether a column, given its range or its categories, could hold these levels' codes."""
    values = [] if info == "none" else [float(value) for value in info.strip("[]").split(":")]
    lowest = 0 if info.startswith("[") else -1
    return all(value.is_integer() and lowest <= value < len(levels.codes) for value in values)


def _is_only_placing(recorded: list[Levels], marked: list[int], infos: list[str]) -> bool:
    """Text shows by itself which column it is in. Numbers must fit no other column."""
    others = [info for index, info in enumerate(infos) if index not in marked]
    return all(
        _could_hold(infos[column], levels)
        and ("numbers" not in levels.kinds or not any(_could_hold(info, levels) for info in others))
        for column, levels in zip(marked, recorded, strict=True)
    )


def _marked_columns(booster: Any) -> list[int]:
    """Those given as categorical, which may include some that were too uniform to use."""
    marked = booster.params.get("categorical_column", booster.params.get("categorical_feature"))
    return [index for index in marked if isinstance(index, int)] if isinstance(marked, list) else []


def read(fitted: Any) -> Source:
    is_estimator = hasattr(fitted, "get_params")
    booster = fitted.booster_ if is_estimator else fitted
    if not hasattr(booster, "pandas_categorical") or not hasattr(booster, "model_to_string"):
        raise TypeError(f"import_model takes one LightGBM model, not {type(fitted).__name__}")
    # Like `predict`, this stops at the best round.
    text = booster.model_to_string().partition("\nend of trees\n")[0]
    header, *blocks = map(_fields, text.split("\nTree="))

    objective, *options = header.get("objective", "custom").split()
    is_classifier = hasattr(fitted, "classes_")
    link = _LINK_OF.get(objective)
    if link is None or (is_classifier and link not in (Link.softmax, Link.sigmoid)):
        raise cannot_match(
            f"LightGBM's objective {objective!r}" + " in a classifier" * is_classifier
        )
    if "sqrt" in options:
        raise cannot_match("LightGBM's reg_sqrt=True")
    if is_estimator and booster.params.get("pred_early_stop"):
        raise cannot_match("LightGBM's pred_early_stop=True")
    outputs = int(header["num_tree_per_iteration"])
    if is_estimator and not is_classifier and link == Link.softmax:
        if outputs > 1:
            raise cannot_match(f"LightGBM's objective {objective!r} in a regressor")
        link = Link.sigmoid
    link = Link.softmax if is_classifier else link

    is_mean = "average_output" in header
    slopes = [
        float(option.partition(":")[2]) for option in options if option.startswith("sigmoid:")
    ]
    scale = (slopes or [1])[0] / (max(len(blocks) // outputs, 1) if is_mean else 1)
    trees, takes_zero = _trees(blocks, outputs, scale)
    classes = classes_of(fitted, link, outputs)
    schema = _schema(header, booster)
    columns = _columns_missing_at_zero(trees, takes_zero, schema.names)
    missing = dict.fromkeys(columns, (-_ZERO, _ZERO))
    return Source(schema, trees, np.zeros(outputs), link, classes, is_mean=is_mean, missing=missing)
