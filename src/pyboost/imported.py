"""Models that other libraries fitted, served by pyboost."""

from typing import Any, ClassVar, NoReturn

import numpy as np

from pyboost._base import ForestModel, ProbabilisticClassifier, Regressor
from pyboost._import import lightgbm, sklearn, xgboost
from pyboost._import.source import cannot_match
from pyboost._intake.targets import Floats

_READERS = {"xgboost": xgboost.read, "lightgbm": lightgbm.read, "sklearn": sklearn.read}


class _Imported(ForestModel):
    _fitted_attributes: ClassVar[tuple[str, ...]] = ("source_",)

    def __init__(self, *, n_jobs: int | None = None):
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, **_: Any) -> NoReturn:
        raise TypeError(
            "an imported model cannot be fitted: fit its source and import that, or use "
            "BoostRegressor or BoostClassifier"
        )


class ImportedRegressor(Regressor, _Imported):
    """What `import_model` makes of a regressor or a ranker. `source_` names its class."""


class ImportedClassifier(ProbabilisticClassifier, _Imported):
    """What `import_model` makes of a classifier. `source_` names its class."""

    _fitted_attributes = ("source_", "classes_")

    def decision_function(self, X: Any) -> Floats:
        """The same as `predict_raw`, under scikit-learn's name."""
        return self.predict_raw(X)


def import_model(fitted: Any) -> ImportedRegressor | ImportedClassifier:
    """A pyboost model that predicts as `fitted` does.

    Args:
        fitted: A `Booster` or a scikit-learn estimator from XGBoost or LightGBM, or one of
            scikit-learn's `GradientBoosting` and `HistGradientBoosting` models.

    Raises:
        ValueError: If it uses something that pyboost cannot match. The message names that.
    """
    for base in type(fitted).__mro__:
        library = base.__module__.partition(".")[0]
        if library in _READERS and not base.__name__.endswith("Mixin"):
            break
    else:
        raise TypeError(
            "import_model takes a fitted booster from XGBoost, LightGBM or scikit-learn, "
            f"not {type(fitted).__name__}"
        )
    source = _READERS[library](fitted)
    outputs = np.size(source.start)
    if source.classes is not None and outputs > 1 and len(source.classes) != outputs:
        raise cannot_match(f"num_class={outputs} in a classifier of {len(source.classes)} classes")
    model = ImportedRegressor() if source.classes is None else ImportedClassifier()
    model._adopt(
        source.forest(),
        source.schema,
        _link=source.link,
        _is_mean=source.is_mean,
        source_=f"{library}.{base.__name__}",
        **({} if source.classes is None else {"classes_": source.classes}),
    )
    return model
