"""Reads XGBoost's model. XGBoost casts a value to float32, and goes left if that is lower."""

import json
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray
from scipy.special import logit

from pyboost._core import Link
from pyboost._import import ubjson
from pyboost._import.source import (
    Source,
    SourceTrees,
    cannot_match,
    classes_of,
    highest_rounding_to,
    joined,
    links_by_objective,
)
from pyboost._intake.imported_schema import ImportedSchema, source_levels
from pyboost._intake.names import describe_column
from pyboost._intake.schema import Levels

_LINKS = {
    Link.identity: "reg:squarederror reg:squaredlogerror reg:pseudohubererror reg:absoluteerror "
    "reg:quantileerror binary:logitraw rank:ndcg rank:map rank:pairwise",
    Link.exp: "count:poisson reg:gamma reg:tweedie survival:cox survival:aft",
    Link.sigmoid: "reg:logistic",
    Link.softmax: "binary:logistic multi:softprob multi:softmax",
}
_LINK_OF = links_by_objective(_LINKS)


def _highest_below(singles: Any) -> Any:
    with np.errstate(over="ignore"):
        return highest_rounding_to(np.nextafter(np.float32(singles), np.float32(-np.inf)))


def _by_output(tree: dict[str, Any], output: int) -> dict[int, NDArray[Any]]:
    """The nodes' values for each output that the tree adds to."""
    outputs = int(tree["tree_param"]["size_leaf_vector"])
    if outputs <= 1:
        return {output: tree["split_conditions"]}
    if "leaf_weights" not in tree:
        raise cannot_match("multi_strategy='multi_output_tree' from this version of XGBoost")
    # A leaf's right child is the row of its values.
    rows = np.where(tree["left_children"] < 0, tree["right_children"], 0)
    return dict(enumerate(tree["leaf_weights"].reshape(-1, outputs)[rows].T))


def _trees(model: dict[str, Any], count: int, scales: Any) -> SourceTrees:
    trees, values, indices, outputs = [], [], [], []
    for index, tree in enumerate(model["trees"][:count]):
        for output, own_values in _by_output(tree, model["tree_info"][index]).items():
            trees.append(tree)
            values.append(own_values)
            indices.append(index)
            outputs.append(output)

    def field(name: str, dtype: DTypeLike) -> NDArray[Any]:
        return joined([tree[name] for tree in trees], dtype)

    nodes = {
        "feature": field("split_indices", np.int32),
        "left": field("left_children", np.int32),
        "right": field("right_children", np.int32),
        "missing_left": field("default_left", np.int32),
        "threshold": _highest_below(field("split_conditions", np.float32)),
        "value": joined(values, float),
        "gain": field("loss_changes", float) / 2,
        "cover": field("sum_hessian", float),
    }
    sizes, levels = list(map(len, values)), {}
    for root, tree in zip(accumulate(sizes, initial=0), trees, strict=False):
        if not len(tree["categories_nodes"]):
            continue
        spans = (tree[f"categories_{name}"].tolist() for name in ("nodes", "segments", "sizes"))
        for node, first, size in zip(*spans, strict=True):
            levels[root + node] = tree["categories"][first : first + size]
    return SourceTrees(
        nodes, sizes, outputs, 1 if scales is None else np.take(scales, indices), levels
    )


def _levels(encoding: dict[str, Any], version: list[int], subject: str) -> Levels:
    values = np.asarray(encoding["values"]).tolist()
    if "offsets" in encoding:
        text = np.array(values).astype(np.uint8).tobytes()
        if version < [3, 4] and not text.isascii():  # 3.2 counts characters, but cuts bytes
            raise cannot_match(
                f"the non-ASCII categories of {subject}, which XGBoost before 3.4 may garble"
            )
        values = [text[first:end] for first, end in pairwise(encoding["offsets"])]
    return source_levels(values, subject)


def _schema(learner: dict[str, Any], model: dict[str, Any], version: list[int]) -> ImportedSchema:
    names = learner["feature_names"] or None
    levels = {
        index: _levels(encoding, version, describe_column(names, index))
        for index, encoding in enumerate(model.get("cats", {}).get("enc", []))
        if len(encoding["values"]) or len(encoding.get("offsets", ()))
    }
    categorical = {index for index, kind in enumerate(learner["feature_types"]) if kind == "c"}
    return ImportedSchema(
        *(int(learner["learner_model_param"]["num_feature"]), names, {}, levels, set()),
        coded=categorical - levels.keys(),
        codes_in_arrays=True,
        absent_is_missing=True,
    )


def _sorts_outputs(booster: Any, outputs: int) -> bool:
    """Only recent versions keep quantiles from crossing."""
    row, falling = np.zeros((1, booster.num_features())), -1e30 * np.arange(outputs)[None]
    answers = booster.inplace_predict(row, base_margin=falling, validate_features=False)
    return bool(answers[0, 0] < answers[0, -1])


def read(fitted: Any) -> Source:
    is_estimator = hasattr(fitted, "get_booster")
    booster = fitted.get_booster() if is_estimator else fitted
    if not hasattr(booster, "save_raw"):
        raise TypeError(f"import_model takes an XGBoost model, not {type(fitted).__name__}")
    dump = ubjson.loads(bytes(booster.save_raw("ubj")))
    learner = dump["learner"]
    boosting, sizes = learner["gradient_booster"], learner["learner_model_param"]
    if boosting["name"] == "gblinear":
        raise cannot_match("booster='gblinear', which has no trees")
    model = boosting.get("gbtree", boosting)["model"]

    objective = learner["objective"]["name"]
    is_classifier = hasattr(fitted, "classes_")
    link = _LINK_OF.get(objective)
    if link is None or (is_classifier and link != Link.softmax and objective != "reg:logistic"):
        raise cannot_match(
            f"XGBoost's objective {objective!r}" + " in a classifier" * is_classifier
        )
    targets = int(sizes.get("num_target", 1))
    outputs = max(int(sizes["num_class"]), targets)
    if is_classifier and targets > 1:
        raise cannot_match("an XGBoost classifier with several labels per row")
    if objective == "binary:logistic" and (targets > 1 or (is_estimator and not is_classifier)):
        link = Link.sigmoid
    elif objective.startswith("multi:") and is_estimator and not is_classifier:
        raise cannot_match(f"XGBoost's objective {objective!r} in a regressor")
    link = Link.softmax if is_classifier else link
    if objective == "reg:quantileerror" and outputs > 1 and _sorts_outputs(booster, outputs):
        link = Link.sorted

    # The start is stored as a prediction, except under softmax.
    start = np.broadcast_to(np.float32(json.loads(sizes["base_score"])).astype(float), outputs)
    if link not in (Link.identity, Link.sorted) and not objective.startswith("multi:"):
        start = np.log(start) if link == Link.exp else logit(start)

    # Only the estimators stop at the best round.
    best = learner["attributes"].get("best_iteration") if is_estimator else None
    count = len(model["trees"]) if best is None else model["iteration_indptr"][int(best) + 1]
    trees = _trees(model, count, model.get("weight_drop", boosting.get("weight_drop")))

    classes = classes_of(fitted, link, outputs)

    schema = _schema(learner, model, dump["version"])
    marker = getattr(fitted, "missing", None)
    missing = {}
    if marker is not None and not np.isnan(marker):
        lowest, highest = (
            np.nextafter(_highest_below(marker), np.inf),
            float(highest_rounding_to(marker)),
        )
        missing = dict.fromkeys(range(schema.width), (min(lowest, marker), max(highest, marker)))
    parallel = int(model["gbtree_model_param"]["num_parallel_tree"])
    return Source(
        schema, trees, start, link, classes, parallel, missing=missing, unknown_code_goes_left=True
    )
