"""What all estimators share: a fitted forest, and the ways to predict with it and look into it."""

import functools
import os
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import NotFittedError

from pyboost import _core, _file, _settings
from pyboost._core import Link
from pyboost._intake.schema import Schema, require_finite_numbers
from pyboost._intake.targets import (
    Floats,
    match_labels,
    read_labels,
    read_matrix,
    read_weights,
    require_margin_width,
)
from pyboost._one_row import OneRow, plain_row
from pyboost.tree import Trees

if TYPE_CHECKING:
    import onnx
    import treelite

_RAW = Link.identity
_STAGED_VALUES = 2**23  # how many are worked out ahead
_DERIVED = {"_forest", "_schema", "_one_row", "_link", "_is_mean"}


def _stages(forest: _core.Forest, table: _core.Table, link: Link, threads: int) -> Iterator[Floats]:
    scores = np.repeat(forest.start[:, None], table.rows, axis=1)
    # Each batch of rounds reads the table again, so it must have enough trees to be worth that.
    batch = max(_STAGED_VALUES // scores.size, -(-16 // len(scores)))
    for first in range(0, forest.rounds, batch):
        end = min(first + batch, forest.rounds)
        yield from forest.stage(table, scores, first, end, link, threads)


def _squeezed(answers: Floats) -> Floats:
    return answers[:, 0] if answers.shape[1] == 1 else answers


class ForestModel(BaseEstimator):
    n_jobs: int | None

    _link = Link.identity  # gives a regressor's predictions, and a classifier's probabilities
    _is_mean = False  # whether the trees are averaged, so that fewer of them must each weigh more
    _one_row: OneRow | None = None
    _needs_finite_numbers: ClassVar[bool] = False
    _fitted_attributes: ClassVar[tuple[str, ...]] = ()  # those that a file holds
    _optional_attributes: ClassVar[tuple[str, ...]] = ()  # and those that it may

    def __new__(cls, *_: Any, **settings: Any) -> Self:
        if (
            settings
            and cls is cls._own_class()
            and (unknown := settings.keys() - cls._setting_names())
        ):
            valid = ", ".join(cls._setting_names())
            raise TypeError(f"{cls.__name__} has no setting {min(unknown)!r}. It has: {valid}")
        return object.__new__(cls)

    def _adopt(self, forest: _core.Forest, schema: Schema, **attributes: Any) -> None:
        """Become the fitted model. A fit calls this last, so a failed one changes nothing."""
        attributes |= {"_forest": forest, "_schema": schema, "n_features_in_": schema.width}
        attributes["_one_row"] = OneRow(forest, schema, self._needs_finite_numbers)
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

    def _prepare(self, X: Any) -> tuple[_core.Forest, _core.Table, int]:
        forest, schema = self._fitted()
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

    def predict_raw(self, X: Any, *, rounds: int | None = None, base_margin: Any = None) -> Floats:
        """The summed scores: one per row, or with three or more classes, one per row and class."""
        return _squeezed(self._evaluate(X, _RAW, rounds, base_margin))

    def apply(self, X: Any, *, rounds: int | None = None) -> NDArray[np.int32]:
        """For each row and each of `trees_`, the node that the row ends in."""
        forest, table, threads = self._prepare(X)
        return forest.find_leaves(table, self._rounds(rounds), threads).T

    def encode(self, X: Any) -> Floats:
        """The table as a matrix of numbers and level codes, for Treelite and the Cython API."""
        return self._prepare(X)[1].to_matrix()

    @property
    def trees_(self) -> Trees:
        """The trees, in order. With three or more classes, each round has one per class."""
        return Trees(*self._fitted())

    @property
    def feature_importances_(self) -> Floats:
        """Each column's share of the gain of all splits."""
        gains = self._fitted()[0].gain_by_column()
        return gains / gains.sum() if gains.any() else gains

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to one file, for `pyboost.load`. If that fails, an earlier file stays."""
        _file.write_atomically(path, _file.to_bytes(self._contents()))

    def to_onnx(
        self, *, dtype: DTypeLike = np.float64, missing_text: str = ""
    ) -> "onnx.ModelProto":
        """The model as an ONNX graph. It needs the `onnx` package.

        Args:
            dtype: The type of its numeric inputs, float64 or float32.
            missing_text: The string that stands for a missing value in a text column.
        """
        from pyboost._export.onnx import to_onnx

        return to_onnx(
            self._contents(),
            getattr(self, "_highest_negative", None),
            np.dtype(dtype),
            missing_text,
        )

    def to_treelite(self) -> "treelite.Model":
        """The model in Treelite's form, which takes tables from `encode`. It needs `treelite`."""
        from pyboost._export.treelite import to_treelite

        return to_treelite(self._contents())

    def _compiled_predictor(self, raw: bool) -> tuple[_core.Forest, object]:
        forest = self._fitted()[0]
        return forest, forest.predictor(_RAW if raw else self._link)

    @classmethod
    @functools.cache
    def _setting_names(cls) -> list[str]:
        return list(cls._get_param_names())

    @classmethod
    def _own_class(cls) -> type["ForestModel"]:
        """Itself, or for a user's subclass, the pyboost model that it comes from."""
        return next(base for base in cls.__mro__ if base.__module__.startswith("pyboost."))

    def _contents(self) -> _file.Contents:
        forest, schema = self._fitted()
        own, held = self._own_class(), vars(self)
        settings = {name: held[name] for name in own._setting_names() if name in held}
        saved = own._fitted_attributes + own._optional_attributes
        attributes = {name: held[name] for name in saved if name in held}
        return _file.Contents(
            own.__name__, settings, attributes, schema, forest, self._link, self._is_mean
        )

    def _restore(self, contents: _file.Contents) -> None:
        self.__dict__.update(vars(self._own_class()()) | contents.settings)
        self._link, self._is_mean = contents.link, contents.is_mean
        self._adopt(contents.forest, contents.schema, **contents.attributes)

    def __getstate__(self) -> dict[str, Any]:
        if not self.__sklearn_is_fitted__():
            return dict(vars(self))
        contents = self._contents()
        held = {*contents.settings, *contents.attributes, *_DERIVED, "feature_names_in_"}
        objects: list[Any] = []  # those that only pickle can hold
        rest = {name: value for name, value in vars(self).items() if name not in held}
        return rest | {"_file": (_file.to_bytes(contents, objects), objects)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        if "_file" in state:
            self._restore(_file.from_bytes(*state.pop("_file")))
        # Version 0.1.0 pickled a model's attributes as they were, and had fewer settings.
        self.__dict__.update(vars(self._own_class()()) | vars(self) | state)
        if "_forest" in state:
            self._adopt(self._forest, self._schema)


class NumericModel(ForestModel):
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
    pass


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
        # Clipped, since there may be only one class.
        labels: NDArray[Any] = self.classes_.take(self._class_indices(scores), mode="clip")
        return labels

    def predict(
        self, X: Any, *, rounds: int | None = None, base_margin: Any = None
    ) -> NDArray[Any]:
        """One of `classes_` for each row, from all rounds or from the first `rounds`."""
        return self._labels(self._evaluate(X, _RAW, rounds, base_margin))

    def predict_row(self, row: Any, *, base_margin: Any = None) -> Any:
        """The label for one row: a sequence of values, or a dict of them by column name."""
        scores = self._evaluate_row(row, _RAW, base_margin)
        if scores.size == 1:  # array operations would double the time
            return self.classes_.item(-1 if scores.item() > self._highest_negative else 0)
        return self.classes_.item(self._class_indices(scores).item())

    def staged_predict(self, X: Any, *, base_margin: Any = None) -> Iterator[NDArray[Any]]:
        """Yield what `predict` would give after each round."""
        return map(self._labels, self._evaluate_stages(X, _RAW, base_margin))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of rows labelled correctly. It takes any labels that `fit` does."""
        predicted = np.minimum(self._class_indices(self._evaluate(X, _RAW)), len(self.classes_) - 1)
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
