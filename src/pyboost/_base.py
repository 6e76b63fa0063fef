"""The ways to predict, which all estimators share."""

from __future__ import annotations  # `inspect.signature` must not need the optional packages

import functools
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, ClassVar, cast

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin, RegressorMixin

from pyboost import _core, _settings
from pyboost._core import Link
from pyboost._display import column_labels, read_cells
from pyboost._fitted import FittedModel
from pyboost._intake.schema import require_finite_numbers
from pyboost._intake.table import is_dask
from pyboost._intake.targets import (
    Floats,
    match_labels,
    read_labels,
    read_matrix,
    read_weights,
    require_margin_width,
)
from pyboost._one_row import plain_row

if TYPE_CHECKING:
    import shap

_RAW = Link.identity
_STAGED_VALUES = 2**23  # how many are worked out ahead


def _lazy_on_dask[Method: Callable[..., Any]](method: Method) -> Method:
    @functools.wraps(method)
    def either(self: FittedModel, X: Any, *, rounds: Any = None, base_margin: Any = None) -> Any:
        if type(X) is np.ndarray or not is_dask(X):
            return method(self, X, rounds=rounds, base_margin=base_margin)
        from pyboost._dask.predicting import predict_lazily

        return predict_lazily(self, method.__name__, X, rounds, base_margin)

    return cast(Method, either)


def _at_hand(*values: Any) -> list[Any]:
    return [value.compute() if is_dask(value) else value for value in values]


def _stages(forest: _core.Forest, table: _core.Table, link: Link, threads: int) -> Iterator[Floats]:
    scores = np.repeat(forest.start[:, None], table.rows, axis=1)
    # Each batch of rounds reads the table again, so it must have enough trees to be worth that.
    batch = max(_STAGED_VALUES // scores.size, -(-16 // len(scores)))
    for first in range(0, forest.rounds, batch):
        end = min(first + batch, forest.rounds)
        yield from forest.stage(table, scores, first, end, link, threads)


def _squeezed(answers: Floats) -> Floats:
    return answers[:, 0] if answers.shape[1] == 1 else answers


class ForestModel(FittedModel):
    def _prepare(self, X: Any) -> tuple[_core.Forest, _core.Table, int]:
        forest, schema = self._fitted()
        if isinstance(X, _core.Table):
            return forest, X, 1
        table = schema.read(X, type(self).__name__)
        if self._needs_finite_numbers:
            require_finite_numbers(table, schema, type(self).__name__)
        return forest, schema.encode(table), self._threads()

    def _rounds(self, rounds: int | None) -> int:
        most = self._forest.rounds
        return most if rounds is None else _settings.count("rounds", rounds, 1, most)

    def _so_far(self, sums: Floats, rounds: int) -> Floats:
        return sums * (self._forest.rounds / rounds) if self._is_mean else sums

    def _margins(self, given: Any, rows: int) -> Floats:
        margins = read_matrix(given, rows, "base_margin")
        require_margin_width(margins, len(self._forest.start), "base_margin")
        return margins

    def _threads(self) -> int:
        return _settings.threads(self.n_jobs)

    def _evaluate(
        self, X: Any, link: Link, rounds: int | None = None, margins: Any = None
    ) -> Floats:
        if margins is not None:
            scores = self._evaluate(X, _RAW, rounds)
            return _core.apply_link(scores + self._margins(margins, len(scores)), link)
        if rounds is None and (one_row := self._one_row):
            answers = one_row.score_table(X, link)
            if answers is not None or (answers := one_row.score_frame(X, link)) is not None:
                return answers
        forest, table, threads = self._prepare(X)
        rounds = self._rounds(rounds)
        if self._is_mean and rounds < forest.rounds:
            sums = forest.predict(table, rounds, _RAW, threads)
            return _core.apply_link(self._so_far(sums, rounds), link)
        return forest.predict(table, rounds, link, threads)

    def _evaluate_row(self, row: Any, link: Link, margins: Any) -> Floats:
        if margins is not None:
            scores = self._evaluate_row(row, _RAW, None)
            return _core.apply_link(scores + self._margins(np.reshape(margins, (1, -1)), 1), link)
        if (one_row := self._one_row) and (answers := one_row.score_row(row, link)) is not None:
            return answers
        row = plain_row(row)
        if isinstance(row, dict) and self._fitted()[1].names is None:
            raise ValueError(
                "the model was fitted without column names, so pass a sequence of values"
            )
        return self._evaluate(row[None] if isinstance(row, np.ndarray) else [row], link)

    def _evaluate_stages(self, X: Any, link: Link, margins: Any) -> Iterator[Floats]:
        forest, table, threads = self._prepare(X)
        if not self._is_mean and margins is None:
            return _stages(forest, table, link, threads)
        offsets = 0 if margins is None else self._margins(margins, table.rows)
        sums = enumerate(_stages(forest, table, _RAW, threads), start=1)
        return (_core.apply_link(self._so_far(s, rounds) + offsets, link) for rounds, s in sums)

    @_lazy_on_dask
    def predict_raw(self, X: Any, *, rounds: int | None = None, base_margin: Any = None) -> Floats:
        """The summed scores: one per row, or with several outputs, one per row and output."""
        return _squeezed(self._evaluate(X, _RAW, rounds, base_margin))

    def _explain(self, X: Any, interactions: bool, rounds: int | None, margins: Any) -> Floats:
        forest, table, threads = self._prepare(X)
        rounds = self._rounds(rounds)
        offsets = 0 if margins is None else self._margins(margins, table.rows)
        values = self._so_far(forest.explain(table, rounds, interactions, threads), rounds)
        baselines = values[..., -1, -1] if interactions else values[..., -1]
        baselines += offsets
        return _squeezed(values)

    @_lazy_on_dask
    def predict_contributions(
        self, X: Any, *, rounds: int | None = None, base_margin: Any = None
    ) -> Floats:
        """Exact SHAP values: one per column and then the baseline, which sum to `predict_raw`.

        The shape is (rows, columns + 1), or with several outputs, (rows, outputs, columns + 1).
        """
        return self._explain(X, False, rounds, base_margin)

    @_lazy_on_dask
    def predict_interactions(
        self, X: Any, *, rounds: int | None = None, base_margin: Any = None
    ) -> Floats:
        """SHAP interaction values: symmetric squares whose lines sum to `predict_contributions`."""
        return self._explain(X, True, rounds, base_margin)

    def explain(
        self, X: Any, *, rounds: int | None = None, base_margin: Any = None
    ) -> shap.Explanation:
        """The contributions, with names and values, for shap's plots. It needs `shap`."""
        import shap

        values = self.predict_contributions(X, rounds=rounds, base_margin=base_margin)
        numbers, shown = read_cells(X, self._schema, type(self).__name__)
        classes = getattr(self, "classes_", range(values.shape[1]))
        return shap.Explanation(
            np.moveaxis(values[..., :-1], -1, 1),
            base_values=values[..., -1],
            data=numbers,
            display_data=shown,
            feature_names=column_labels(self._schema),
            output_names=list(map(str, classes)) if values.ndim == 3 else None,
        )

    def apply(self, X: Any, *, rounds: int | None = None) -> NDArray[np.int32]:
        """For each row and each of `trees_`, the node that the row ends in."""
        forest, table, threads = self._prepare(X)
        return forest.find_leaves(table, self._rounds(rounds), threads).T

    def encode(self, X: Any) -> Floats:
        """The table as a matrix of numbers and level codes, for Treelite and the Cython API.

        If the model has statistics of pairs of columns, they follow as further columns.
        """
        forest, table, _ = self._prepare(X)
        cells, pairs = table.to_matrix(), forest.pair_values(table)
        return np.ascontiguousarray(np.hstack([cells, pairs.T])) if len(pairs) else cells


class NumericModel(ForestModel):
    @_lazy_on_dask
    def predict(self, X: Any, *, rounds: int | None = None, base_margin: Any = None) -> Floats:
        """The prediction for each row, from all rounds or from the first `rounds`."""
        return _squeezed(self._evaluate(X, self._link, rounds, base_margin))

    def predict_row(self, row: Any, *, base_margin: Any = None) -> Any:
        """The prediction for one row: a sequence of values, or a dict of them by column name."""
        answers = self._evaluate_row(row, self._link, base_margin)
        return answers.item() if answers.size == 1 else answers[0]

    def staged_predict(self, X: Any, *, base_margin: Any = None) -> Iterator[Floats]:
        """Yield what `predict` would give after each round."""
        return map(_squeezed, self._evaluate_stages(X, self._link, base_margin))


class Regressor(RegressorMixin, NumericModel):
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R²."""
        from sklearn.metrics import r2_score  # slow to import

        predicted, y, weights = _at_hand(self.predict(X), y, sample_weight)
        return float(r2_score(y, predicted, sample_weight=weights))


class Classifier(ClassifierMixin, ForestModel):
    classes_: NDArray[Any]

    _highest_negative = 0.0  # a lone score above this means the second class
    _fitted_attributes: ClassVar[tuple[str, ...]] = ("classes_",)

    def _class_indices(self, scores: Floats) -> NDArray[Any]:
        if scores.shape[1] == 1:
            return scores.ravel() > self._highest_negative
        indices: NDArray[Any] = scores.argmax(axis=1)
        return indices

    def _labels(self, scores: Floats) -> NDArray[Any]:
        if scores.size == 1:  # for one row, array operations would take as long as the trees
            is_second = scores.item() > self._highest_negative
            return (self.classes_[-1:] if is_second else self.classes_[:1]).copy()
        # Clipped, since there may be only one class.
        labels: NDArray[Any] = self.classes_.take(self._class_indices(scores), mode="clip")
        return labels

    @_lazy_on_dask
    def predict(
        self, X: Any, *, rounds: int | None = None, base_margin: Any = None
    ) -> NDArray[Any]:
        """One of `classes_` for each row, from all rounds or from the first `rounds`."""
        return self._labels(self._evaluate(X, _RAW, rounds, base_margin))

    def predict_row(self, row: Any, *, base_margin: Any = None) -> Any:
        """The label for one row: a sequence of values, or a dict of them by column name."""
        scores = self._evaluate_row(row, _RAW, base_margin)
        if scores.size == 1:
            return self.classes_.item(-1 if scores.item() > self._highest_negative else 0)
        return self.classes_.item(self._class_indices(scores).item())

    def staged_predict(self, X: Any, *, base_margin: Any = None) -> Iterator[NDArray[Any]]:
        """Yield what `predict` would give after each round."""
        return map(self._labels, self._evaluate_stages(X, _RAW, base_margin))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of rows labelled correctly. It takes any labels that `fit` does."""
        scores, y, sample_weight = _at_hand(self.predict_raw(X), y, sample_weight)
        predicted = self._class_indices(np.asarray(scores).reshape(len(scores), -1))
        predicted = np.minimum(predicted, len(self.classes_) - 1)
        labels, indices = read_labels(y, len(predicted), "y")
        if isinstance(labels[0], str) != isinstance(self.classes_[0], str):
            raise ValueError(f"y has labels like {labels[0]!r}, but classes_ is {self.classes_}")
        is_right = match_labels(labels, self.classes_)[indices] == predicted
        weights = read_weights(sample_weight, len(predicted), "sample_weight")
        return float(np.average(is_right, weights=weights))


class ProbabilisticClassifier(Classifier):
    _link = Link.softmax

    def _probabilities(self, answers: Floats) -> Floats:
        return answers if len(self.classes_) > 1 else np.ones((len(answers), 1))

    @_lazy_on_dask
    def predict_proba(
        self, X: Any, *, rounds: int | None = None, base_margin: Any = None
    ) -> Floats:
        """Each row's probability for each of `classes_`."""
        return self._probabilities(self._evaluate(X, self._link, rounds, base_margin))

    def predict_proba_row(self, row: Any, *, base_margin: Any = None) -> Floats:
        """One row's probability for each of `classes_`. It takes what `predict_row` does."""
        return self._probabilities(self._evaluate_row(row, self._link, base_margin)).ravel()

    def staged_predict_proba(self, X: Any, *, base_margin: Any = None) -> Iterator[Floats]:
        """Yield what `predict_proba` would give after each round."""
        return map(self._probabilities, self._evaluate_stages(X, self._link, base_margin))
