"""Opens model files."""

import os
from typing import Any

from pyboost import _file, articles, engine, imported
from pyboost._base import ForestModel
from pyboost._restoring import restored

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
    return restored(contents, _MODELS[contents.model])
