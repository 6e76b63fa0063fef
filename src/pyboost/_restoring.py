"""Makes a model of a file's contents, which must be of its class."""

import numpy as np

from pyboost import _core, _file
from pyboost._base import Classifier, ProbabilisticClassifier
from pyboost._fitted import FittedModel


def _check(contents: _file.Contents, model: type[FittedModel]) -> None:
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


def restored(contents: _file.Contents, kind: type[FittedModel]) -> FittedModel:
    _check(contents, kind)
    model = kind()
    model._restore(contents)
    return model
