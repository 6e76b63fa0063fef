"""Faults that users of other boosters have met."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.metrics import log_loss
from tables import ONE_EXACT_TREE, booster, fingerprint, numeric, signal, splits, walk

import pyboost


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_infinity_and_missing_stay_apart(dtype, form, isa):
    values = [0, 1, np.inf, np.nan, -np.inf]
    X, y = form(np.tile(values, 20).astype(dtype)[:, None]), np.tile([1, 2, 3, 4, 5], 20)
    model = booster(**ONE_EXACT_TREE).fit(X, y)
    assert_allclose(model.predict(X), y)
    assert_allclose(model.predict([[1e300], [-1e300]]), [2, 1])


@pytest.mark.parametrize(
    "pair",
    [
        (20240101, 20240102),
        (2**40, 2**40 + 1),
        (2**53 - 1, 2**53),
        (1.0, np.nextafter(1, 2)),
        (np.nextafter(1, 0), 1.0),
        (np.float32(0.1), np.nextafter(np.float32(0.1), np.float32(1))),
        (0.0, 5e-324),
        (-1.7e308, 1.7e308),
        (1.6e308, 1.7e308),
    ],
    ids=str,
)
@pytest.mark.parametrize("model", [booster(**ONE_EXACT_TREE), pyboost.RegTree()], ids=repr)
def test_neighbours_can_be_split_at_the_threshold_shown(pair, model, isa):
    X, y = np.tile(pair, 20)[:, None], np.tile([0.0, 1.0], 20)
    assert_array_equal(model.fit(X, y).predict(X), y)
    threshold = model.trees_[0].threshold[0]
    assert pair[0] <= threshold < pair[1]
    assert_array_equal(model.predict([[threshold], [np.nextafter(threshold, np.inf)]]), [0, 1])


def test_inspected_trees_give_the_prediction():
    X, y = numeric(2000, missing=0.2)
    X = X + 2.0**30  # floats could not tell these apart
    model = booster().fit(X, y)
    trees = list(model.trees_)
    by_hand = [y.mean() + sum(walk(tree, row) for tree in trees) for row in X[:200]]
    assert_allclose(model.predict(X[:200]), by_hand, atol=1e-12)
    assert model.score(X, y) > 0.7


@pytest.mark.parametrize(
    "column", [pd.Categorical(["only", None] * 20), [7, np.nan] * 20, [-1, -2] * 20]
)
def test_odd_categoricals_train(column):
    frame = pd.DataFrame({"x": column, "empty": pd.Categorical([None] * 40), "one": "a"})
    model = booster(**ONE_EXACT_TREE, categorical_features=["x"]).fit(frame, [1, 2] * 20)
    assert_allclose(model.predict(frame), [1, 2] * 20)


@pytest.mark.parametrize("levels", [10, 100])
def test_unseen_levels_are_not_scored_as_their_neighbours(levels):
    codes = np.arange(3000) % levels * 10
    model = booster(categorical_features=[0]).fit(codes[:, None], codes)
    unseen = model.predict([[-1], [1], [10.5], [11], [levels * 10], [1e12], [np.inf]])
    assert len(set(unseen)) == 1


def test_callers_data_is_untouched():
    X, y = numeric(missing=0.1)
    weights = np.arange(400.0) % 3
    frame = pd.DataFrame(X).assign(c=pd.Categorical(["b", "a"] * 200, ["z", "b", "a"]), t="text")
    unsorted = sparse.csr_array(([1.0, 2.0, 3.0], [2, 0, 2], [0] + [3] * 400), shape=(400, 3))
    arrays = [X, y, weights, unsorted.data, unsorted.indices]
    before, frame_before = [(a.copy(), str(a.flags)) for a in arrays], frame.copy(deep=True)
    for table in (X, frame, unsorted):
        model = booster(categorical_features=[0], early_stopping_rounds=2)
        model.fit(table, y, weights).predict(table)
    pd.testing.assert_frame_equal(frame, frame_before)
    for array, (values, flags) in zip(arrays, before, strict=True):
        assert_array_equal(array, values)
        assert str(array.flags) == flags


@pytest.mark.parametrize("rows", [500, 140_000])
def test_stored_zeros_absent_zeros_and_dense_agree(rows):
    X, y = numeric(rows, missing=0.02)
    X[np.abs(X) < 1] = 0
    X[:, 3] = X[:, 3].round()
    stored = sparse.csr_array(np.ones_like(X))
    stored.data[:] = np.where(X == 0, -0.0, X).ravel()
    forms = [X, sparse.csr_array(X), stored]
    models = [booster(n_estimators=4, subsample=0.9).fit(form, y) for form in forms]
    assert len({fingerprint(model) for model in models}) == 1
    assert len({models[0].predict(form).tobytes() for form in forms}) == 1


@pytest.mark.parametrize("value", [3.0, np.nan, np.inf])
def test_constant_features_give_the_best_constant(value):
    X, weights = np.full((100, 3), value), np.arange(100) + 0.5
    for y in (np.arange(100.0), np.append(np.arange(99.0), 1e12)):
        assert_allclose(booster().fit(X, y, weights).predict(X), np.average(y, weights=weights))
    for shares in ([0.9, 0.1], [0.7, 0.2, 0.1]):
        labels = np.repeat(range(len(shares)), np.rint(np.multiply(shares, 100)).astype(int))
        assert_allclose(booster(2).fit(X, labels).predict_proba(X)[0], shares)


@pytest.mark.parametrize(
    "model", [booster(2), booster(2, reg_lambda=0, min_child_weight=0), pyboost.BinaryGBM(5)]
)
def test_one_class(model):
    X, _ = numeric(30)
    model.fit(X, ["same"] * 30)
    assert set(model.predict(X)) == {"same"}
    assert_array_equal(model.predict_proba(X), np.ones((30, 1)))
    assert np.isfinite(model.predict_raw(X)).all()


@pytest.mark.parametrize("classes", [0, 3])
@pytest.mark.parametrize("stopping", [None, 3])
def test_rows_of_weight_zero_change_nothing(classes, stopping):
    X, y = numeric(3000, classes=classes)
    frame = pd.DataFrame(X).assign(small=(X[:, 0] * 2).round(), large=(X[:, 1] * 50).round())
    weights = np.random.default_rng(0).integers(0, 3, 3000) * 0.7
    kept = weights > 0
    frame.loc[~kept] *= 1000
    y[~kept] = 77
    settings = {"categorical_features": ["small", "large"], "early_stopping_rounds": stopping}
    model = booster(classes, subsample=0.7, **settings).fit(frame, y, weights)
    without = booster(classes, subsample=0.7, **settings).fit(frame[kept], y[kept], weights[kept])
    assert fingerprint(model) == fingerprint(without)
    assert_array_equal(model.predict(frame), without.predict(frame))


@pytest.mark.parametrize("classes", [0, 2, 3])
@pytest.mark.parametrize("rows", [100, 3000, 70_000])
def test_integer_weights_equal_repeated_rows(classes, rows):
    X, y = numeric(rows, classes=classes, missing=0.05)
    counts = np.random.default_rng(0).integers(0, 5, rows)
    weighted = booster(classes).fit(X, y, counts)
    repeated = booster(classes).fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert_allclose(weighted.predict_raw(X), repeated.predict_raw(X), rtol=0, atol=1e-10)


@pytest.mark.parametrize("factor", [1e-12, 1e12, 1e-90, 1e90])
@pytest.mark.parametrize("decimals", [1, None])
def test_scaling_the_target_scales_the_predictions(factor, decimals):
    X, y = numeric(3000, decimals=decimals)
    plain, scaled = (booster(n_estimators=40, reg_lambda=0).fit(X, y * f) for f in (1, factor))
    assert [splits(tree) for tree in scaled.trees_] == [splits(tree) for tree in plain.trees_]
    assert_allclose(scaled.predict(X) / factor, plain.predict(X), rtol=0, atol=1e-10)


def median_error(model, X):
    return np.median(np.abs(model.predict(X) - signal(X)))


@pytest.mark.parametrize("extreme", [1e6, 1e12, -1e30, 1e99])
@pytest.mark.parametrize("spoiled", ["target", "weight"])
def test_one_extreme_row_does_not_stop_the_others_being_learned(extreme, spoiled):
    X, y = numeric(5000)
    clean = median_error(booster(n_estimators=100).fit(X, y), X)
    weights = np.ones(5000)
    if spoiled == "target":
        y[17] = extreme
    else:
        weights[17] = abs(extreme)
    assert median_error(booster(n_estimators=100).fit(X, y, weights), X) < 1.5 * clean


@pytest.mark.parametrize("extreme", [1e9, 1e30])
def test_one_extreme_weight_in_classification(extreme):
    X, y = numeric(5000, classes=2)
    weights = np.where(np.arange(5000) == 17, extreme, 1)
    assert booster(2, n_estimators=100).fit(X, y, weights).score(X, y) > 0.88


@pytest.mark.parametrize(
    "settings", [{}, {"learning_rate": 1}, {"reg_lambda": 0, "min_child_weight": 0}], ids=str
)
def test_very_rare_classes_do_not_make_the_loss_diverge(settings):
    rng = np.random.default_rng(0)
    y = np.repeat(np.arange(6), [45_000, 9_000, 3_900, 80, 10, 10])
    X, X_test = ((rng.normal(size=(58_000, 6)) + 6 * np.eye(6)[y]).round() for _ in range(2))
    model = booster(6, n_estimators=60, **settings).fit(X, y, eval_set=[(X, y)])
    history = model.evals_result_["validation_0"]["mlogloss"]
    assert history[-1] < 0.005
    assert log_loss(y, model.predict_proba(X_test)) < 0.01


@pytest.mark.parametrize("penalty", [{}, {"gamma": 1e-3}, {"reg_alpha": 1e-3}], ids=str)
def test_a_few_targets_among_zeros_are_not_taken_for_outliers(penalty):
    # The mean is zero but for rounding, so nearly every gradient is 1e-16 times the rest.
    y = np.concatenate([np.zeros(5000), [0.1, 0.2, 0.3, -0.6, 1.7, -1.7] * 10])
    model = booster(**ONE_EXACT_TREE, **penalty).fit(y[:, None], y)
    assert_allclose(model.predict(y[:, None]), y, atol=1e-3)
    assert 2 * model.trees_[0].gain.sum() == pytest.approx(np.sum(y**2), rel=1e-3)
