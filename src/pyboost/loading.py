"""Opens model files."""

import os
from typing import Any

import numpy as np

from pyboost import _core, _file, articles, engine, imported
from pyboost._base import Classifier, ForestModel, ProbabilisticClassifier

# A file chooses among these by name, and can make nothing else.
_MODELS: dict[str, type[ForestModel]] = {
    model.__name__: model
    for model in (
        articles.RegTree,
        articles.GBM,
        articles.BinaryGBM,
        articles.AdaBoost,
        articles.RandomForestRegressor,
        articles.RandomForestClassifier,
        engine.BoostRegressor,
        engine.BoostClassifier,
        engine.BoostRanker,
        imported.ImportedRegressor,
        imported.ImportedClassifier,
    )
}


def _check(contents: _file.Contents, model: type[ForestModel]) -> None:
    if unknown := contents.settings.keys() - model._setting_names():
        raise _file.damaged(f"{contents.model} has no setting {min(unknown)!r}")
    if contents.attributes.keys() - model._optional_attributes != set(model._fitted_attributes):
        raise _file.damaged(f"it does not have the attributes of {contents.model}")
    gives_probabilities = contents.link in (_core.Link.softmax, _core.Link.shares)
    if gives_probabilities != issubclass(model, ProbabilisticClassifier):
        raise _file.damaged(f"{contents.model} cannot have the link {contents.link.name!r}")
    if issubclass(model, Classifier):
        classes, outputs = contents.attributes["classes_"], len(contents.forest.start)
        counts = (1, 2) if outputs == 1 else (outputs,)
        if not isinstance(classes, np.ndarray) or len(classes) not in counts:
            raise _file.damaged("its classes do not match its trees")


def load(path: str | os.PathLike[str]) -> Any:
    """The model that `save` wrote to `path`. Reading runs no code from the file.

    Raises:
        ValueError: If the file is not a model, is damaged, or comes from a newer pyboost.
    """
    contents = _file.from_bytes(_file.read_file(path))
    if contents.model not in _MODELS:
        raise ValueError(
            f"the file holds a {contents.model!r:.80}, which this pyboost does not have"
        )
    _check(contents, _MODELS[contents.model])
    model = _MODELS[contents.model]()
    model._restore(contents)
    return model
