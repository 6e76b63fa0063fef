"""The article models as scikit-learn estimators. The algorithms are in `src/cpp/articles`.

They take dense, finite numbers, and search every threshold exactly. `n_jobs` is the number of
threads (None for all), and never changes the result.
"""

import math
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import Tags

from pyboost import _core
from pyboost._base import Classifier, ForestModel, ProbabilisticClassifier, Regressor
from pyboost._intake.schema import Schema, require_finite_numbers
from pyboost._intake.table import read_table
from pyboost._intake.targets import Floats, read_labels, read_numbers, require_classes
from pyboost._settings import amount, choice, count, seed, share, threads
from pyboost.tree import Stump, Tree


class _ArticleModel(ForestModel):
    _needs_finite_numbers = True

    def _read(self, X: Any) -> tuple[_core.Table, Schema]:
        table = read_table(X)
        schema = Schema.of(table)
        require_finite_numbers(table, schema, type(self).__name__)
        return schema.encode(table), schema

    def _train(self, struct: _core._Struct, table: _core.Table, y: NDArray[Any]) -> _core.Forest:
        struct.fit(table, y, threads(self.n_jobs))
        return struct.to_forest()


class _BinaryModel(Classifier, _ArticleModel):
    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def _read_labels(self, y: Any, rows: int) -> tuple[NDArray[Any], NDArray[np.bool_]]:
        """The classes, and which rows have the positive one: the later of two, or a lone 1."""
        classes, indices = read_labels(y, rows, "y")
        require_classes(classes, rows)
        if len(classes) > 2:
            raise ValueError(
                f"Only binary classification is supported. y has {len(classes)} classes, which "
                f"{type(self).__name__} cannot take but BoostClassifier can."
            )
        return classes, (indices == 1) | (classes.tolist() == [1])

    def decision_function(self, X: Any) -> Floats:
        """The score for the second of `classes_`: its log-odds, or AdaBoost's weighted vote."""
        return self.predict_raw(X)


class RegTree(Regressor, _ArticleModel):
    """A regression tree whose splits lower the sum of squared errors as much as they can.

    A node stays a leaf at `max_depth`, with fewer than `min_samples` rows, or when its targets are
    all equal. The fitted tree is `tree_`.
    """

    def __init__(self, max_depth: int = 3, min_samples: int = 5, *, n_jobs: int | None = None):
        self.max_depth = max_depth
        self.min_samples = min_samples
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any) -> Self:
        struct = _core.RegTree(
            count("max_depth", self.max_depth, 0), count("min_samples", self.min_samples, 1)
        )
        table, schema = self._read(X)
        self._adopt(self._train(struct, table, read_numbers(y, table.rows, "y")), schema)
        return self

    @property
    def tree_(self) -> Tree:
        return self.trees_[0]


class GBM(Regressor, _ArticleModel):
    """Gradient boosting for squared error.

    It starts from the mean target, `F0_`. Each of `n_trees` rounds fits a `RegTree` to the
    residuals and adds `learning_rate` times its output. The trees are `trees_`.
    """

    _fitted_attributes = ("F0_",)

    def __init__(
        self,
        n_trees: int = 100,
        learning_rate: float = 0.1,
        max_depth: int = 3,
        min_samples: int = 5,
        *,
        n_jobs: int | None = None,
    ):
        self.n_trees = n_trees
        self.learning_rate = learning_rate
        self.max_depth = max_depth
        self.min_samples = min_samples
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any) -> Self:
        struct = _core.GBM(
            count("n_trees", self.n_trees, 1),
            # Above 2, each round overshoots by more than it corrects, and the scores overflow.
            amount("learning_rate", self.learning_rate, positive=True, high=2),
            count("max_depth", self.max_depth, 0),
            count("min_samples", self.min_samples, 1),
        )
        table, schema = self._read(X)
        forest = self._train(struct, table, read_numbers(y, table.rows, "y"))
        self._adopt(forest, schema, F0_=struct.F0)
        return self


class BinaryGBM(ProbabilisticClassifier, _BinaryModel):
    """First-order gradient boosting for two classes.

    It starts from the log-odds of the second class, `F0_`. Each round fits a `RegTree` to label
    minus probability, and adds `learning_rate` times its output to the log-odds.
    """

    # The article says yes from a probability of 0.5, which scores from -2^-54 on round to.
    _highest_negative = math.nextafter(-(2**-54), -1)
    _fitted_attributes = ("classes_", "F0_")

    def __init__(
        self,
        rounds: int = 100,
        tree_depth: int = 3,
        min_samples: int = 8,
        learning_rate: float = 0.12,
        *,
        n_jobs: int | None = None,
    ):
        self.rounds = rounds
        self.tree_depth = tree_depth
        self.min_samples = min_samples
        self.learning_rate = learning_rate
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any) -> Self:
        struct = _core.BinaryGBM(
            count("rounds", self.rounds, 1),
            count("tree_depth", self.tree_depth, 0),
            count("min_samples", self.min_samples, 1),
            amount("learning_rate", self.learning_rate, positive=True),
        )
        table, schema = self._read(X)
        classes, is_positive = self._read_labels(y, table.rows)
        forest = self._train(struct, table, is_positive)
        self._adopt(forest, schema, classes_=classes, F0_=struct.F0)
        return self

    def predict_logit(self, X: Any) -> Floats:
        """The log-odds of the second of `classes_`."""
        return self.predict_raw(X)


class AdaBoost(_BinaryModel):
    """AdaBoost for two classes: a weighted vote of `rounds` stumps, which are `stumps_`.

    The first of `classes_` is the article's -1, and the second its +1.
    """

    _highest_negative = math.nextafter(0, -1)  # a tied vote is +1
    _fitted_attributes = ("classes_", "stumps_")

    def __init__(self, rounds: int = 50, *, n_jobs: int | None = None):
        self.rounds = rounds
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any) -> Self:
        struct = _core.AdaBoost(count("rounds", self.rounds, 1))
        table, schema = self._read(X)
        classes, is_positive = self._read_labels(y, table.rows)
        forest = self._train(struct, table, np.where(is_positive, 1.0, -1.0))
        stumps = [Stump(s.feature, s.threshold, s.polarity, s.alpha) for s in struct.stumps]
        self._adopt(forest, schema, classes_=classes, stumps_=stumps)
        return self


class _RandomForest(_ArticleModel):
    _is_mean = True

    def __init__(
        self,
        n_trees: int = 100,
        max_depth: int = 20,
        min_samples: int = 2,
        *,
        max_features: int | float | str = "sqrt",
        random_state: Any = None,
        n_jobs: int | None = None,
    ):
        self.n_trees = n_trees
        self.max_depth = max_depth
        self.min_samples = min_samples
        self.max_features = max_features
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _features_per_split(self, width: int) -> int:
        if isinstance(self.max_features, str):
            choice("max_features", self.max_features, ("sqrt",))
            return math.ceil(math.sqrt(width))
        if isinstance(self.max_features, float):
            return max(int(share("max_features", self.max_features) * width), 1)
        return count("max_features", self.max_features, 1, width)

    def _struct(self, width: int) -> _core.RandomForest:
        return _core.RandomForest(
            count("n_trees", self.n_trees, 1),
            count("max_depth", self.max_depth, 0),
            count("min_samples", self.min_samples, 1),
            self._features_per_split(width),
            seed(self.random_state),
        )


class RandomForestRegressor(Regressor, _RandomForest):
    """The mean of `n_trees` independent `RegTree`s, each grown on a bootstrap sample.

    Each split looks at `max_features` random columns: a count, a share, or "sqrt".
    """

    def fit(self, X: Any, y: Any) -> Self:
        table, schema = self._read(X)
        targets = read_numbers(y, table.rows, "y")
        self._adopt(self._train(self._struct(table.width), table, targets), schema)
        return self


class RandomForestClassifier(ProbabilisticClassifier, _RandomForest):
    """A `RandomForestRegressor` for each class's 0/1 indicator; two classes need only one."""

    _link = _core.Link.shares
    _highest_negative = 0.5

    def fit(self, X: Any, y: Any) -> Self:
        table, schema = self._read(X)
        classes, indices = read_labels(y, table.rows, "y")
        require_classes(classes, table.rows)
        struct = self._struct(table.width)
        fitted = range(len(classes)) if len(classes) > 2 else [1]
        forest = _core.stack_outputs([self._train(struct, table, indices == k) for k in fitted])
        self._adopt(forest, schema, classes_=classes)
        return self

    def _class_indices(self, scores: Floats) -> NDArray[Any]:
        indices: NDArray[Any] = _core.apply_link(scores, self._link).argmax(axis=1)
        return indices
