"""Bad input gets an error that names its cause, and leaves a fitted model as it was."""

from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.exceptions import NotFittedError
from tables import booster, fingerprint, numeric

import pyboost

ENGINE = [pyboost.BoostRegressor, pyboost.BoostClassifier]
ARTICLES = [pyboost.RegTree, pyboost.GBM, pyboost.BinaryGBM, pyboost.AdaBoost]
ARTICLES += [pyboost.RandomForestRegressor, pyboost.RandomForestClassifier]
X, y = numeric(40, classes=2)


def spoiled(array, value):
    array = np.array(array, dtype=float)
    array.flat[7] = value
    return array


def assert_refused(model, message, *arguments, **options):
    before = fingerprint(model.fit(X, y))
    with pytest.raises((ValueError, TypeError), match=message):
        model.fit(*arguments, **options)
    assert fingerprint(model) == before
    assert model.predict(X).shape == y.shape


@pytest.mark.parametrize("kind", ENGINE + ARTICLES)
@pytest.mark.parametrize(
    ("features", "targets", "message"),
    [
        (X[:0], y[:0], "empty.*0 sample"),
        ([], [], "empty"),
        (X[:, :0], y, "empty.*0 feature"),
        (pd.DataFrame(), [], "empty"),
        (X, y[:-1], "40 rows, but y has 39"),
        (X[:, 0], y, "Reshape"),
        (X[None], y, "rows and columns"),
        ([[1, 2], [3]], [0, 1], "different lengths"),
        (None, y, "not NoneType"),
        ({1, 2}, [0, 1], "not set"),
        ({"a": [1, 2], "b": [1]}, [0, 1], "one value per row"),
        (pl.LazyFrame({"a": [1, 2]}), [0, 1], "collect"),
        (pl.DataFrame({"a": [[1], [2]]}), [0, 1], "column 'a' cannot be used"),
        (pd.DataFrame({"a": [[1], [2]]}), [0, 1], "column 'a' cannot be used"),
        (X * 1j, y, "Complex"),
        (X, None, "y is None"),
        (X, np.zeros((40, 2, 2)), "one value per row"),
        (X, spoiled(y, np.nan), "y contains NaN.*position 7"),
        (X, spoiled(y, np.inf), "y contains infinity"),
        (X, [None, *y[1:]], "y contains NaN.*position 0"),
        (X, pd.Series([None, *y[1:]], dtype="Int64"), "y contains NaN"),
    ],
)
def test_bad_training_data(kind, features, targets, message):
    assert_refused(kind(3), message, features, targets)


@pytest.mark.parametrize("kind", ENGINE)
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sample_weight": spoiled(y, np.nan)}, "sample_weight contains NaN"),
        ({"sample_weight": spoiled(y, np.inf)}, "sample_weight contains infinity"),
        ({"sample_weight": spoiled(y, -1)}, "negative weight"),
        ({"sample_weight": spoiled(y, 1e200)}, "beyond the limit"),
        ({"sample_weight": y * 0}, "every weight in sample_weight is zero"),
        ({"sample_weight": y[1:]}, "sample_weight has 39"),
        ({"eval_set": (X, y)}, r"list of \(X, y\) pairs"),
        ({"eval_set": [(X[:, 1:], y)]}, r"eval_set\[0\] has 4 features"),
        ({"eval_set": [(X, spoiled(y, np.nan))]}, r"y of eval_set\[0\] contains NaN"),
        ({"eval_set": [(X, y)], "sample_weight_eval_set": []}, "an entry per eval_set"),
        ({"X_val": X}, "both X_val and y_val"),
        ({"X_val": X, "y_val": y[1:]}, "y_val has 39"),
        ({"verbose": -1}, "verbose"),
    ],
)
def test_bad_fit_options(kind, options, message):
    assert_refused(kind(3), message, X, y, **options)


@pytest.mark.parametrize("kind", ARTICLES)
@pytest.mark.parametrize(
    ("features", "message"),
    [
        (spoiled(X, np.nan), "column 2 contains NaN"),
        (spoiled(X, -np.inf), "column 2 contains infinity"),
        (sparse.csr_array(X), "sparse"),
    ],
)
def test_article_models_need_dense_finite_numbers(kind, features, message):
    assert_refused(kind(3), message, features, y)
    with pytest.raises((ValueError, TypeError), match=message):
        kind(3).fit(X, y).predict(features)


def test_article_models_name_a_text_column():
    assert_refused(
        pyboost.GBM(3), "column 'city' holds text", pd.DataFrame({"city": ["a"] * 40}), y
    )


def test_targets_of_the_wrong_kind():
    assert_refused(booster(), "y must hold numbers.*'a'", X, ["a"] * 40)
    assert_refused(booster(2), "continuous", X, X[:, 0])
    assert_refused(booster(2), "continuous", X, [Decimal(i) / 8 for i in range(40)])
    assert_refused(booster(2), "all strings or all numbers", X, ["a", 1] * 20)
    assert_refused(booster(2), "label 5, which no training row", X, y, eval_set=[(X, y + 4 * y)])
    assert_refused(pyboost.AdaBoost(), "y has 3 classes", X, np.arange(40) % 3)


@pytest.mark.parametrize("kind", ENGINE + ARTICLES)
@pytest.mark.parametrize(
    "value", [-5.5, np.nan, np.inf, "many", 10**400, True], ids=lambda v: str(v)[:9]
)
def test_every_setting_is_checked(kind, value):
    for name in kind().get_params():
        if kind is pyboost.BoostRegressor and name == "base_score" and value == -5.5:
            continue  # a prediction like any other
        with pytest.raises((ValueError, TypeError), match=name):
            kind(**{name: value}).fit(X, y)


@pytest.mark.parametrize(
    "setting",
    [
        {"n_estimators": 0},
        {"learning_rate": 0},
        {"subsample": 0},
        {"colsample_bytree": 1.1},
        {"max_bin": 1},
        {"max_bin": 257},
        {"max_depth": -1},
        {"n_jobs": 0},
        {"validation_fraction": 1},
        {"categorical_features": [5]},
        {"categorical_features": ["age"]},
        {"categorical_features": [True]},
        {"class_weight": {0: -1}},
        {"class_weight": {"0": 2}},
    ],
    ids=str,
)
def test_settings_just_out_of_range(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        booster(2, **setting).fit(X, y)


def test_divergence_is_an_error():
    with pytest.raises(ValueError, match=r"diverged.*learning_rate"):
        booster(n_estimators=500, learning_rate=1e6).fit(X, y)


def test_too_few_rows_to_hold_out():
    with pytest.raises(ValueError, match="too few to hold out"):
        booster(early_stopping_rounds=2).fit(X[:2], y[:2])


@pytest.mark.parametrize("kind", ENGINE + ARTICLES)
def test_bad_prediction(kind):
    for method in ["predict", "predict_raw", "staged_predict"]:
        with pytest.raises(NotFittedError, match="not fitted"):
            getattr(kind(), method)(X)
    model = kind(3).fit(X, y)
    with pytest.raises(ValueError, match=r"X has 4 features, but .* is expecting 5"):
        model.predict(X[:, 1:])
    with pytest.raises(ValueError, match="empty"):
        model.predict(X[:0])
    assert is_classifier(model) == hasattr(model, "classes_")


@pytest.mark.parametrize("form", [sparse.csr_array, sparse.csc_array, sparse.coo_array])
@pytest.mark.parametrize("index", [-1, 10**6])
def test_sparse_matrix_with_a_wild_index(form, index):
    matrix = form(X)
    (matrix.row if matrix.format == "coo" else matrix.indices)[3] = index
    assert_refused(booster(), "malformed sparse matrix", matrix, y)
