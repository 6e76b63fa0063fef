"""What every estimator holds once fitted, and the ways to look into that, save it and export it."""

from __future__ import annotations  # `inspect.signature` must not need the optional packages

import functools
import inspect
import os
from collections.abc import Hashable
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import DTypeLike
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from pyboost import _core, _file
from pyboost._core import Link
from pyboost._intake.schema import Schema
from pyboost._intake.targets import Floats
from pyboost._one_row import OneRow
from pyboost._settings import choice
from pyboost.tree import Trees

if TYPE_CHECKING:
    import onnx
    import treelite

_DERIVED = {"_forest", "_schema", "_one_row", "_link", "_is_mean"}


class FittedModel(BaseEstimator):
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

    @property
    def trees_(self) -> Trees:
        """The trees, in order. With several outputs, each round has one for each."""
        return Trees(*self._fitted())

    @property
    def feature_importances_(self) -> Floats:
        """Each column's share of the gain of all splits."""
        gains = self._fitted()[0].gain_by_column()
        return gains / gains.sum() if gains.any() else gains

    def importances(self, kind: str = "gain") -> dict[Hashable, float]:
        """By column, the total "gain" or "cover" of its splits, or the number of its "splits"."""
        forest, schema = self._fitted()
        totals = getattr(forest, f"{choice('kind', kind, ('gain', 'splits', 'cover'))}_by_column")()
        return dict(zip(schema.names or range(schema.width), totals.tolist(), strict=True))

    def trees_to_frame(self, backend: Any = "pandas") -> Any:
        """A row for each node of `trees_`. `backend` is "pandas", "polars" or "pyarrow"."""
        return self.trees_._to_frame(backend)

    def trees_to_text(self) -> str:
        """Every tree's rules. A row's score is its start plus `scale` times its leaf in each."""
        return self.trees_._to_text()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to one file, for `pyboost.load`. If that fails, an earlier file stays."""
        _file.write_atomically(path, _file.to_parts(self._contents()))

    def to_onnx(self, *, dtype: DTypeLike = np.float64, missing_text: str = "") -> onnx.ModelProto:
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

    def to_treelite(self) -> treelite.Model:
        """The model in Treelite's form, which takes tables from `encode`. It needs `treelite`."""
        from pyboost._export.treelite import to_treelite

        return to_treelite(self._contents())

    def _compiled_predictor(self, raw: bool) -> tuple[_core.Forest, object]:
        forest = self._fitted()[0]
        return forest, forest.predictor(Link.identity if raw else self._link)

    @classmethod
    @functools.cache
    def _setting_names(cls) -> list[str]:
        return sorted(inspect.signature(cls.__init__).parameters.keys() - {"self"})

    @classmethod
    def _own_class(cls) -> type[FittedModel]:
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
        self.__dict__.update(contents.settings)
        self._link, self._is_mean = contents.link, contents.is_mean
        self._adopt(contents.forest, contents.schema, **contents.attributes)

    def __getstate__(self) -> dict[str, Any]:
        if not self.__sklearn_is_fitted__():
            return dict(vars(self))
        contents = self._contents()
        held = {*contents.settings, *contents.attributes, *_DERIVED, "feature_names_in_"}
        objects: list[Any] = []  # those that only pickle can hold
        rest = {name: value for name, value in vars(self).items() if name not in held}
        return rest | {"_file": (b"".join(_file.to_parts(contents, objects)), objects)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        if "_file" in state:
            self._restore(_file.from_bytes(*state.pop("_file")))
        # Version 0.1.0 pickled a model's attributes as they were, and had fewer settings.
        self.__dict__.update(vars(self._own_class()()) | vars(self) | state)
        if "_forest" in state:
            self._adopt(self._forest, self._schema)
