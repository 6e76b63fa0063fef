"""Reads scikit-learn's two boosters. Both go left at or below a threshold, and GradientBoosting
first casts a value to float32."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from pyboost._core import Link
from pyboost._flat import end_to_end
from pyboost._import.source import (
    Source,
    SourceTrees,
    cannot_match,
    highest_rounding_to,
    joined,
    set_bits,
)
from pyboost._intake.imported_schema import ImportedSchema, source_levels
from pyboost._intake.names import describe_column
from pyboost._intake.schema import Levels

# By the name of the class of the model's loss.link, with the factor on its scores.
_LINKS = {
    "IdentityLink": (Link.identity, 1),
    "LogLink": (Link.exp, 1),
    "LogitLink": (Link.softmax, 1),
    "HalfLogitLink": (Link.softmax, 2),
    "MultinomialLogit": (Link.softmax, 1),
}


def _exact_trees(estimators: NDArray[Any], scale: float) -> SourceTrees:
    trees = [estimator.tree_ for estimator in estimators.ravel()]
    sizes = np.array([tree.node_count for tree in trees])

    def field(name: str, dtype: DTypeLike = float) -> NDArray[Any]:
        return joined([getattr(tree, name).ravel() for tree in trees], dtype)

    thresholds, cover = field("threshold"), field("weighted_n_node_samples")
    singles = thresholds.astype(np.float32)
    singles = np.where(singles > thresholds, np.nextafter(singles, np.float32(-np.inf)), singles)
    left, right = field("children_left", int), field("children_right", int)
    roots, tree_of = end_to_end(sizes)
    error, root = field("impurity") * cover, roots[tree_of]
    nodes = {
        "feature": field("feature", int),
        "left": left,
        "right": right,
        "missing_left": field("missing_go_to_left", int),
        "threshold": highest_rounding_to(singles),
        "value": field("value"),
        "gain": error - error[root + left] - error[root + right],
        "cover": cover,
    }
    return SourceTrees(nodes, sizes, np.arange(len(trees)) % estimators.shape[1], scale)


def _read_exact(fitted: Any, factor: float) -> tuple[SourceTrees, Any]:
    init = fitted.init_
    is_constant = type(init).__name__ == "DummyRegressor" or getattr(init, "strategy", 0) == "prior"
    if not (is_constant or init == "zero"):
        raise cannot_match(f"init={init!r}, whose start differs from row to row")
    trees = _exact_trees(fitted.estimators_, factor * fitted.learning_rate)
    return trees, factor * fitted._raw_predict_init(
        np.zeros((1, fitted.n_features_in_), np.float32)
    )


def _histogram_trees(rounds: list[list[Any]], columns: NDArray[np.intp]) -> SourceTrees:
    predictors = [predictor for predictors in rounds for predictor in predictors]
    sizes = [len(predictor.nodes) for predictor in predictors]
    # Far faster than concatenating records.
    own = np.frombuffer(b"".join(p.nodes.tobytes() for p in predictors), predictors[0].nodes.dtype)
    _, tree = end_to_end(sizes)
    is_split = own["is_leaf"] == 0
    nodes = {
        "feature": columns[own["feature_idx"]],
        "left": np.where(is_split, own["left"].astype(int), -1),
        "right": own["right"].astype(int),
        "missing_left": own["missing_go_to_left"],
        "threshold": own["num_threshold"],
        "value": own["value"],
        "gain": own["gain"] / 2,
        "cover": own["count"],
    }
    levels = {
        int(node): set_bits(predictors[tree[node]].raw_left_cat_bitsets[own["bitset_idx"][node]])
        for node in np.flatnonzero(is_split & (own["is_categorical"] > 0))
    }
    outputs = np.arange(len(sizes)) % len(rounds[0])
    return SourceTrees(nodes, sizes, outputs, levels=levels, levels_go_left=True)


def _read_histogram(fitted: Any, names: Any) -> tuple[SourceTrees, dict[int, Levels]]:
    columns, levels = np.arange(fitted.n_features_in_), {}
    if fitted.is_categorical_ is not None:
        columns = np.argsort(~fitted.is_categorical_, kind="stable")  # its trees see those first
        encoder = fitted._preprocessor.named_transformers_["encoder"]
        for index, values in zip(columns.tolist(), encoder.categories_, strict=False):
            present = [value for value in values if value == value]  # NaN has no code
            subject = describe_column(names, index)
            if len(present) < len(values) and any(value is None for value in present):
                raise cannot_match(f"None as a category of {subject}, beside NaN as missing")
            levels[index] = source_levels(present, subject)
    return _histogram_trees(fitted._predictors, columns), levels


def read(fitted: Any) -> Source:
    from sklearn import ensemble  # slow to import, and seldom needed
    from sklearn.utils.validation import check_is_fitted

    exact = (ensemble.GradientBoostingRegressor, ensemble.GradientBoostingClassifier)
    histogram = (ensemble.HistGradientBoostingRegressor, ensemble.HistGradientBoostingClassifier)
    if not isinstance(fitted, exact + histogram):
        raise TypeError(
            "from scikit-learn, import_model takes the GradientBoosting and HistGradientBoosting "
            f"models, not {type(fitted).__name__}"
        )
    check_is_fitted(fitted)
    if (link_name := type(fitted._loss.link).__name__) not in _LINKS:
        raise cannot_match(f"a loss with the link {link_name}")
    link, factor = _LINKS[link_name]
    names = fitted.feature_names_in_.tolist() if hasattr(fitted, "feature_names_in_") else None
    levels: dict[int, Levels] = {}
    if isinstance(fitted, exact):
        trees, start = _read_exact(fitted, factor)
    else:
        (trees, levels), start = _read_histogram(fitted, names), fitted._baseline_prediction
    classes = getattr(fitted, "classes_", None)
    if classes is None and link == Link.softmax:
        link = Link.sigmoid
    schema = ImportedSchema(fitted.n_features_in_, names, {}, levels, set())
    return Source(schema, trees, start, link, None if classes is None else classes.copy())
