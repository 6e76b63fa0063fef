"""Subset splits, target statistics, and the rule for unseen levels."""

import itertools

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.metrics import log_loss
from tables import ONE_EXACT_TREE, booster, fingerprint, numeric


def coded(levels, rows=4000, seed=0):
    """A column of level codes, and targets whose means by level are in no order."""
    rng = np.random.default_rng(seed)
    codes = rng.integers(0, levels, rows)
    effects = np.random.default_rng(99).normal(size=levels)[codes]
    return codes, effects + 0.5 * rng.normal(size=rows)


def text(codes):
    return pd.DataFrame({"x": [f"level {code}" for code in codes]})


@pytest.mark.parametrize("seed", range(5))
def test_subset_split_is_the_best_of_all_subsets(seed):
    codes, y = coded(7, rows=60, seed=seed)

    def squared_error(subset):
        inside = np.isin(codes, subset)
        return sum(side.var() * len(side) for side in (y[inside], y[~inside]) if len(side))

    best = min(
        squared_error(s) for size in (1, 2, 3) for s in itertools.combinations(range(7), size)
    )
    model = booster(**ONE_EXACT_TREE, max_depth=1).fit(text(codes), y)
    assert np.sum((model.predict(text(codes)) - y) ** 2) == pytest.approx(best)
    right = model.trees_[0].right_levels[0]
    assert squared_error([int(level[-1]) for level in right]) == pytest.approx(best)


@pytest.mark.parametrize("levels", [5, 32, 33, 300])
def test_any_number_of_levels_is_learned(levels):
    (codes, y), (test_codes, y_test) = coded(levels, 12_000), coded(levels, seed=1)
    model = booster(n_estimators=60, max_depth=4).fit(text(codes), y)
    assert np.std(model.predict(text(test_codes)) - y_test) < 0.53  # the noise is 0.5
    assert model.trees_[0].test[0] == ("level" if levels <= 32 else "target_mean")


def test_many_levels_and_many_classes():
    codes = np.arange(6000) % 200
    labels = np.random.default_rng(0).integers(0, 5, 200)[codes]
    assert booster(5).fit(text(codes), labels).score(text(codes), labels) == 1


@pytest.mark.parametrize("rows_per_level", [1, 2, 5, 50])
def test_statistics_do_not_leak_the_label(rows_per_level):
    """With labels that are coin flips, no better than chance can be learned, even in training."""
    rng = np.random.default_rng(0)
    frame, y = text(np.arange(20_000) // rows_per_level), rng.integers(0, 2, 20_000)
    model = booster(2, n_estimators=50, max_depth=3).fit(frame, y)
    assert np.abs(model.predict_proba(frame)[:, 1] - 0.5).mean() < 0.03


@pytest.mark.parametrize("classes", [0, 3])
def test_unique_identifiers_change_nothing(classes):
    (X, y), X_test = numeric(classes=classes), numeric(seed=1)[0]
    settings = {"colsample_bytree": 0.6, "subsample": 0.8}
    with_ids = booster(classes, **settings).fit(pd.DataFrame(X).join(text(range(400))), y)
    new_rows = pd.DataFrame(X_test).join(text(range(200, 600)))
    expected = booster(classes, **settings).fit(X, y).predict_raw(X_test)
    assert_array_equal(with_ids.predict_raw(new_rows), expected)
    assert with_ids.feature_importances_[-1] == 0


def test_level_frequency_is_a_signal():
    codes = np.concatenate([np.arange(2000), 2000 + np.arange(2000) // 2])
    y = np.random.default_rng(0).random(4000) < np.where(codes < 2000, 0.1, 0.9)
    model = booster(2, n_estimators=60).fit(text(codes), y)
    assert model.predict_proba(text([-1]))[0, 1] == pytest.approx(0.1, abs=0.03)


@pytest.mark.parametrize("levels", [6, 100])
def test_levels_match_by_value(levels):
    codes, y = coded(levels)
    model = booster(categorical_features=["x"]).fit(pd.DataFrame({"x": codes}), y)
    backwards = np.arange(levels + 5)[::-1]
    for frame in [
        pd.DataFrame({"x": pd.Categorical(codes, categories=backwards, ordered=True)}),
        pd.DataFrame({"x": pd.Categorical(codes.astype(float))}),
        pd.DataFrame({"x": pd.array(codes, dtype="UInt8")}),
        pd.DataFrame({"x": codes.astype(object)}),
        pl.DataFrame({"x": codes.astype(np.float32)}),
    ]:
        assert_array_equal(model.predict(frame), model.predict(codes[:, None]))
        assert fingerprint(booster(categorical_features=[0]).fit(frame, y)) == fingerprint(model)


def test_ways_to_mark_a_column():
    codes, y = coded(9)
    X = np.column_stack([y.round(), codes])
    expected = booster().fit(pd.DataFrame(X).astype({1: "category"}), y)
    for marks, table in [([1], X), ([False, True], X), (np.array([1]), sparse.csr_array(X))]:
        model = booster(categorical_features=marks).fit(table, y)
        assert fingerprint(model) == fingerprint(expected)
        assert_array_equal(model.predict(table), expected.predict(X))


@pytest.mark.parametrize("common", ["a", "b", "c"])
def test_unseen_level_follows_most_rows_at_a_subset_split(common):
    frame = pd.DataFrame({"x": [*"abc"] * 5 + [common] * 30})
    model = booster(**ONE_EXACT_TREE).fit(frame, frame["x"].map({"a": 1, "b": 5, "c": 9}))
    prediction = model.predict(pd.DataFrame({"x": [common, "new", None]}))
    assert_array_equal(prediction, [prediction[0]] * 3)


def test_unseen_level_gets_the_overall_mean_in_a_large_column():
    codes, y = coded(100, rows=20_000)
    model = booster(n_estimators=60).fit(text(codes), y + 10)
    assert model.predict(text([-1]))[0] == pytest.approx(y.mean() + 10, abs=0.15)


def test_validation_rows_are_read_as_prediction_reads_them():
    (small, y), (large, z) = coded(8), coded(150, seed=1)
    frame, labels = text(small).assign(large=text(large)["x"]), y + z > 0
    later = text(small + 2).assign(large=text(large + 20)["x"])[["large", "x"]]
    model = booster(2).fit(frame, labels, X_val=later, y_val=labels)
    expected = log_loss(labels, model.predict_proba(later))
    assert model.evals_result_["validation_0"]["logloss"][-1] == pytest.approx(expected, rel=1e-12)


def test_identifiers_too_large_for_a_double_stay_apart():
    frame = pd.DataFrame({"x": pd.array([2**62, 2**62 + 1, None] * 5, dtype="Int64")})
    model = booster(**ONE_EXACT_TREE, categorical_features=["x"]).fit(frame, [1, 2, 3] * 5)
    assert_allclose(model.predict(frame), [1, 2, 3] * 5)
    rows = [[2**62, 0.5], [2**62 + 1, 0.5]]
    model = booster(**ONE_EXACT_TREE, categorical_features=[0]).fit(rows, [1, 2])
    assert_allclose(model.predict(rows), [1, 2])


def test_fractional_levels_match_across_precisions():
    X, y = np.array([[0.1], [0.2], [0.7]]), [1, 2, 3]
    model = booster(**ONE_EXACT_TREE, categorical_features=[0]).fit(X, y)
    assert_allclose(model.predict(X.astype(np.float32)), y)
    assert_allclose(model.predict(X.astype(np.float32).astype(float)), y)
