"""What all estimators share: a fitted forest, and the ways to predict with it and look into it."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import NotFittedError

from pyboost import _core, _settings
from pyboost._intake.schema import Schema
from pyboost._intake.table import RawTable
from pyboost._intake.targets import Floats, match_labels, read_labels, read_weights
from pyboost.tree import Trees


def _stages(forest: _core.Forest, table: _core.Table, threads: int) -> Iterator[Floats]:
    scores = forest.start_scores(table)
    outputs = scores.shape[1]
    for first in range(0, forest.tree_count, outputs):
        scores = forest.advance(table, scores, first, first + outputs, threads)
        yield scores.copy()  # the caller may write to it


class ForestModel(BaseEstimator):
    n_jobs: int | None

    def _adopt(self, forest: _core.Forest, schema: Schema, **attributes: Any) -> None:
        """Become the fitted model. A fit calls this last, so a failed one changes nothing."""
        attributes |= {"_forest": forest, "_schema": schema, "n_features_in_": schema.width}
        if schema.names is not None and all(isinstance(name, str) for name in schema.names):
            attributes["feature_names_in_"] = np.array(schema.names, dtype=object)
        self.__dict__.pop("feature_names_in_", None)
        self.__dict__.update(attributes)

    def __sklearn_is_fitted__(self) -> bool:
        return "_forest" in vars(self)

    def _fitted(self) -> tuple[_core.Forest, Schema]:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet: call fit first.")
        return self._forest, self._schema

    def _check_table(self, table: RawTable, schema: Schema) -> None:
        """Raise if the table holds something that this kind of model cannot take."""

    def _prepare(self, X: Any) -> tuple[_core.Forest, _core.Table, int]:
        forest, schema = self._fitted()
        table = schema.read(X, type(self).__name__)
        self._check_table(table, schema)
        return forest, schema.encode(table), _settings.threads(self.n_jobs)

    def _scores(self, X: Any) -> Floats:
        forest, table, threads = self._prepare(X)
        return forest.predict(table, threads)

    def _staged_scores(self, X: Any) -> Iterator[Floats]:
        return _stages(*self._prepare(X))

    def _answers(self, scores: Floats) -> NDArray[Any]:
        return scores[:, 0]

    def predict(self, X: Any) -> NDArray[Any]:
        """The prediction for each row: a number, or one of `classes_`."""
        return self._answers(self._scores(X))

    def predict_raw(self, X: Any) -> Floats:
        """The summed scores: one per row, or with three or more classes, one per row and class."""
        scores = self._scores(X)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def staged_predict(self, X: Any) -> Iterator[NDArray[Any]]:
        """Yield what `predict` would give after each round."""
        return map(self._answers, self._staged_scores(X))

    @property
    def trees_(self) -> Trees:
        """The trees, in order. With three or more classes, each round has one per class."""
        return Trees(*self._fitted())

    @property
    def feature_importances_(self) -> Floats:
        """Each column's share of the gain of all splits."""
        gains = self._fitted()[0].gain_by_column()
        return gains / gains.sum() if gains.any() else gains


class Regressor(RegressorMixin, ForestModel):
    pass


class Classifier(ClassifierMixin, ForestModel):
    classes_: NDArray[Any]

    def _class_indices(self, scores: Floats) -> NDArray[Any]:
        indices: NDArray[Any] = scores[:, 0] > 0 if scores.shape[1] == 1 else scores.argmax(axis=1)
        return indices

    def _predicted(self, scores: Floats) -> NDArray[Any]:
        """Each row's index in `classes_`, which may hold only one class."""
        indices: NDArray[Any] = np.minimum(self._class_indices(scores), len(self.classes_) - 1)
        return indices

    def _answers(self, scores: Floats) -> NDArray[Any]:
        labels: NDArray[Any] = self.classes_[self._predicted(scores)]
        return labels

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of rows labelled correctly. It takes any labels that `fit` does."""
        scores = self._scores(X)
        labels, indices = read_labels(y, len(scores), "y")
        if isinstance(labels[0], str) != isinstance(self.classes_[0], str):
            raise ValueError(f"y has labels like {labels[0]!r}, but classes_ is {self.classes_}")
        is_right = match_labels(labels, self.classes_)[indices] == self._predicted(scores)
        weights = read_weights(sample_weight, len(scores), "sample_weight")
        return float(np.average(is_right, weights=weights))


class ProbabilisticClassifier(Classifier):
    def _link(self, scores: Floats) -> Floats:
        return _core.class_probabilities(scores, _settings.threads(self.n_jobs))

    def _probabilities(self, scores: Floats) -> Floats:
        return np.ones((len(scores), 1)) if len(self.classes_) == 1 else self._link(scores)

    def predict_proba(self, X: Any) -> Floats:
        """Each row's probability for each of `classes_`."""
        return self._probabilities(self._scores(X))

    def staged_predict_proba(self, X: Any) -> Iterator[Floats]:
        """Yield what `predict_proba` would give after each round."""
        return map(self._probabilities, self._staged_scores(X))
