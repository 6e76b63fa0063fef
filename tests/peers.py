"""Small models from other libraries, and tables in the forms that those take."""

import numpy as np
from lightgbm import LGBMRegressor
from sklearn.ensemble import GradientBoostingRegressor, HistGradientBoostingRegressor
from tables import mixed
from xgboost import XGBRegressor


def xgb(kind=XGBRegressor, **settings):
    return kind(**{"n_estimators": 8, "n_jobs": 1, "enable_categorical": True, **settings})


def lgb(kind=LGBMRegressor, **settings):
    defaults = {"n_estimators": 8, "n_jobs": 1, "verbose": -1, "min_data_per_group": 5}
    return kind(**defaults | settings)


def hist(kind=HistGradientBoostingRegressor, **settings):
    return kind(**{"max_iter": 8, **settings})


def exact(kind=GradientBoostingRegressor, **settings):
    return kind(**{"n_estimators": 8, **settings})


def categorical_frame(rows=1500, seed=0, classes=0):
    X, y = mixed(rows, seed=seed, classes=classes)
    X = X.drop(columns="sold").replace("grün", "green").rename(columns={"size": "unit size"})
    y = np.unique(y, return_inverse=True)[1] if classes else y
    return X.astype({"colour": "category", "shop": "category"}), y


def coded_array(seed, highest):
    rng = np.random.default_rng(seed)
    X = np.column_stack([rng.normal(size=2000), rng.integers(highest, size=(2000, 2)) * [1, 7]])
    y = X[:, 0] + np.sin(X[:, 1]) + np.cos(X[:, 2])
    X[rng.random(X.shape) < 0.1] = np.nan
    return X, y
