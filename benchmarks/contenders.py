"""pyboost and its peers, each set up for a task with the same trees, depth, rate and bins.

A contender is a function from a task to `fit(X, y)`, which returns `predict(X)`: probabilities for
classes, else numbers. By default, peers keep their own minimum of rows per leaf, which saves them
time.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, root_mean_squared_error


class Unsupported(Exception):
    """The library cannot run this task as specified."""


@dataclass(frozen=True)
class Task:
    classes: int = 0  # 0 for squared error
    trees: int = 100
    rate: float = 0.1
    depth: int | None = 6
    leaves: int | None = None  # if set, growth is best first
    sample: float = 1.0  # of rows and of columns
    validation: tuple | None = None  # if set, training may stop early
    categorical: tuple = ()  # positions of integer-coded columns
    is_sparse: bool = False
    threads: int = 2
    allows_lone_rows: bool = False  # in a leaf, as pyboost, XGBoost and CatBoost do

    def loss(self, y, prediction):
        if self.classes:
            return log_loss(y, prediction, labels=range(self.classes))
        return root_mean_squared_error(y, prediction)

    def xgboost_names(self):
        return {
            "n_estimators": self.trees,
            "learning_rate": self.rate,
            "max_depth": self.depth or 0,
            "max_leaves": self.leaves or 0,
            "grow_policy": "lossguide" if self.leaves else "depthwise",
            "subsample": self.sample,
            "colsample_bytree": self.sample,
            "early_stopping_rounds": PATIENCE if self.validation else None,
            "n_jobs": self.threads,
        }

    def eval_set(self):
        return {"eval_set": [self.validation]} if self.validation else {}


PATIENCE = 20


def predictor(model, task):
    return model.predict_proba if task.classes else model.predict


def category_columns(X):
    return list(X.select_dtypes("category")) if isinstance(X, pd.DataFrame) else []


def as_codes(X, columns):
    return X.assign(**{name: X[name].cat.codes for name in columns}) if columns else X


def pyboost(task, **settings):
    import pyboost

    kind = pyboost.BoostClassifier if task.classes else pyboost.BoostRegressor
    model = kind(**task.xgboost_names() | settings)
    return lambda X, y: predictor(model.fit(X, y, **task.eval_set()), task)


def pyboost_avx2(task):
    from pyboost import _core

    if _core.Isa.avx512 not in _core.supported_isas():
        raise Unsupported
    _core.set_isa(_core.Isa.avx2)
    return pyboost(task)


def xgboost(task):
    import xgboost

    def fit(X, y):
        types = ["c" if i in task.categorical else "q" for i in range(X.shape[1])]
        model = (xgboost.XGBClassifier if task.classes else xgboost.XGBRegressor)(
            **task.xgboost_names(),
            enable_categorical=True,
            feature_types=types if task.categorical else None,
        )
        return predictor(model.fit(X, y, verbose=False, **task.eval_set()), task)

    return fit


def lightgbm(task, quantised=False):
    import lightgbm

    model = (lightgbm.LGBMClassifier if task.classes else lightgbm.LGBMRegressor)(
        n_estimators=task.trees,
        learning_rate=task.rate,
        max_depth=task.depth or -1,
        num_leaves=task.leaves or 2**task.depth,
        min_child_weight=1,
        reg_lambda=1,
        subsample=task.sample,
        subsample_freq=int(task.sample < 1),
        colsample_bytree=task.sample,
        early_stopping_round=PATIENCE if task.validation else 0,
        min_child_samples=1 if task.allows_lone_rows else 20,
        use_quantized_grad=quantised,
        n_jobs=task.threads,
        verbose=-1,
    )
    options = {"categorical_feature": list(task.categorical) or "auto"}
    options |= zip(["eval_X", "eval_y"], task.validation or (), strict=False)
    return lambda X, y: predictor(model.fit(X, y, **options), task)


def catboost(task):
    import catboost

    sampling = {"bootstrap_type": "Bernoulli", "subsample": task.sample, "rsm": task.sample}
    model = (catboost.CatBoostClassifier if task.classes else catboost.CatBoostRegressor)(
        iterations=task.trees,
        learning_rate=task.rate,
        depth=task.depth or 16,
        l2_leaf_reg=1,
        border_count=254,
        boosting_type="Plain",
        leaf_estimation_iterations=1,
        max_ctr_complexity=1,
        early_stopping_rounds=PATIENCE if task.validation else None,
        thread_count=task.threads,
        verbose=False,
        allow_writing_files=False,
        **({"grow_policy": "Lossguide", "max_leaves": task.leaves} if task.leaves else {}),
        **(sampling if task.sample < 1 else {"bootstrap_type": "No"}),
    )

    def fit(X, y):
        columns = category_columns(X)
        marked = columns or list(task.categorical)
        model.fit(as_codes(X, columns), y, cat_features=marked, **task.eval_set())
        return lambda X: predictor(model, task)(as_codes(X, columns))

    return fit


def scikit_learn(task):
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

    if task.is_sparse or task.sample < 1:
        raise Unsupported
    model = (HistGradientBoostingClassifier if task.classes else HistGradientBoostingRegressor)(
        max_iter=task.trees,
        learning_rate=task.rate,
        max_depth=task.depth,
        max_leaf_nodes=task.leaves,
        l2_regularization=1,
        min_samples_leaf=1 if task.allows_lone_rows else 20,
        early_stopping=bool(task.validation),
        n_iter_no_change=PATIENCE,
    )
    options = dict(zip(["X_val", "y_val"], task.validation or (), strict=False))

    def fit(X, y):
        # It takes at most 255 levels, so larger columns go in as plain numbers.
        large = [name for name in category_columns(X) if len(X[name].cat.categories) > 255]
        small = [i for i in task.categorical if np.nanmax(X[:, i]) < 255]
        model.set_params(categorical_features=small or "from_dtype")
        model.fit(as_codes(X, large), y, **options)
        return lambda X: predictor(model, task)(as_codes(X, large))

    return fit


def onedal(task):
    try:
        import daal4py
    except ImportError:
        raise Unsupported from None
    if task.is_sparse or task.leaves or task.validation:
        raise Unsupported
    daal4py.daalinit(task.threads)

    def numbers(X):
        if isinstance(X, pd.DataFrame):  # it takes neither categories nor missing values
            return as_codes(X, category_columns(X)).to_numpy(np.float32, na_value=-1e30)
        return X

    def fit(X, y):
        kind = {"fptype": "float"} | ({"nClasses": task.classes} if task.classes else {})
        name = "gbt_classification" if task.classes else "gbt_regression"
        training = getattr(daal4py, f"{name}_training")(
            **kind,
            maxIterations=task.trees,
            maxTreeDepth=task.depth,
            shrinkage=task.rate,
            maxBins=256,
            minObservationsInLeafNode=1 if task.allows_lone_rows else 5,
            observationsPerTreeFraction=task.sample,
            featuresPerNode=int(task.sample * X.shape[1]),
        )
        model = training.compute(numbers(X), y.astype(np.float32)[:, None]).model
        if task.classes:
            kind["resultsToEvaluate"] = "computeClassProbabilities"

        def predict(X):
            result = getattr(daal4py, f"{name}_prediction")(**kind).compute(numbers(X), model)
            return result.probabilities if task.classes else result.prediction

        return predict

    return fit


OURS = {"pyboost": pyboost, "pyboost, AVX2": pyboost_avx2}
PEERS = {
    "XGBoost": xgboost,
    "LightGBM": lightgbm,
    "LightGBM, quantised": lambda task: lightgbm(task, quantised=True),
    "oneDAL": onedal,
    "scikit-learn": scikit_learn,
    "CatBoost": catboost,
}
