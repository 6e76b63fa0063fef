"""Validation, early stopping, sampling, growth limits and binning."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.metrics import log_loss, root_mean_squared_error
from tables import ONE_EXACT_TREE, booster, fingerprint, numeric

from pyboost import BoostClassifier, BoostRegressor


def test_the_articles_call(capsys):
    (X, y), (X_valid, y_valid) = numeric(2000), numeric(1000, seed=1)
    model = BoostRegressor(
        n_estimators=2000,
        learning_rate=0.03,
        max_depth=6,
        subsample=0.8,
        colsample_bytree=0.8,
        reg_lambda=1.0,
        gamma=0.0,
        early_stopping_rounds=100,
    )
    model.fit(X, y, eval_set=[(X_valid, y_valid)], verbose=200)

    history = model.evals_result_["validation_0"]["rmse"]
    assert model.best_iteration_ == np.argmin(history)
    assert len(history) == model.best_iteration_ + 101
    assert root_mean_squared_error(y_valid, model.predict(X_valid)) == pytest.approx(min(history))
    printed = [*range(0, len(history) - 1, 200), len(history) - 1]
    expected = [f"[{i}]\tvalidation_0-rmse:{history[i]:.6g}" for i in printed]
    assert capsys.readouterr().out.splitlines() == expected


@pytest.mark.parametrize(("classes", "metric"), [(0, "rmse"), (2, "logloss"), (3, "mlogloss")])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_history_is_the_metric_of_each_stage(classes, metric, form):
    X, y = numeric(classes=classes, missing=0.1, decimals=0)
    X_val, y_val = numeric(1500, classes=classes, missing=0.1, seed=1)
    weights = np.random.default_rng(0).integers(0, 4, len(y_val)) / 2
    model = booster(classes, subsample=0.7).fit(
        X, y, eval_set=[(X, y), (form(X_val), y_val)], sample_weight_eval_set=[None, weights]
    )
    score = log_loss if classes else root_mean_squared_error
    staged = model.staged_predict_proba if classes else model.staged_predict
    for name, rows, targets, w in [("0", X, y, None), ("1", X_val, y_val, weights)]:
        expected = [score(targets, stage, sample_weight=w) for stage in staged(rows)]
        assert_allclose(model.evals_result_[f"validation_{name}"][metric], expected, rtol=1e-12)
    assert model.best_iteration_ == 9


def test_early_stopping_watches_the_last_set_and_keeps_the_best_round():
    (X, y), valid = numeric(classes=3), numeric(classes=3, seed=1)
    model = BoostClassifier(500, learning_rate=0.5, early_stopping_rounds=5)
    model.fit(X, y, eval_set=[(X, y), valid])
    assert model.best_iteration_ == np.argmin(model.evals_result_["validation_1"]["mlogloss"]) < 99
    plain = BoostClassifier(model.best_iteration_ + 1, learning_rate=0.5).fit(X, y)
    assert fingerprint(model) == fingerprint(plain)


def test_hold_out_is_stratified_and_keeps_rare_classes_for_training():
    X, _ = numeric(1001)
    y = np.repeat(["a", "b", "c"], [900, 100, 1])
    model = BoostClassifier(100, early_stopping_rounds=3, validation_fraction=0.2).fit(X, y)
    assert_allclose(np.exp(model._forest.start) * 801, [720, 80, 1])
    assert len(model.evals_result_["validation_0"]["mlogloss"]) == model.best_iteration_ + 4


def test_subsample_draws_afresh_each_round_and_updates_every_row():
    X, y = numeric(20_000)
    model = booster(subsample=0.3, n_estimators=40, learning_rate=0.3).fit(X, y)
    covers = [tree.cover[0] for tree in model.trees_]
    assert np.mean(covers) == pytest.approx(6000, rel=0.01)
    assert len(set(covers)) > 20
    assert root_mean_squared_error(y, model.predict(X)) < 0.33


def test_gradient_based_sampling_is_unbiased_and_keeps_the_worst_rows():
    X, y = numeric(20_000)
    y[:20] += 100
    X[:20, 3] = 9

    def first_trees(method):
        settings = {**ONE_EXACT_TREE, "subsample": 0.1, "sampling_method": method, "max_depth": 1}
        return [booster(**settings, random_state=s).fit(X, y).trees_[0] for s in range(40)]

    trees = first_trees("gradient_based")
    assert np.mean([tree.cover[0] for tree in trees]) == pytest.approx(20_000, rel=0.015)
    errors = [np.std([tree.value[0] for tree in some]) for some in (trees, first_trees("uniform"))]
    assert errors[0] < errors[1] / 2


@pytest.mark.parametrize("method", ["uniform", "gradient_based"])
def test_share_of_rows_drawn(method):
    # An unlimited exact tree gives a leaf to each distinct value that it is shown.
    x = np.arange(250.0)
    settings = {**ONE_EXACT_TREE, "max_depth": 0, "subsample": 0.3, "sampling_method": method}
    models = [booster(**settings, random_state=s).fit(x[:, None], x**3) for s in range(30)]
    leaves = [np.count_nonzero(model.trees_[0].feature < 0) for model in models]
    assert np.mean(leaves) == pytest.approx(75, rel=0.05)


@pytest.mark.parametrize("method", ["uniform", "gradient_based"])
def test_subsample_that_often_draws_no_row(method):
    X, y = numeric(10)
    assert np.isfinite(
        booster(subsample=0.01, reg_lambda=0, sampling_method=method).fit(X, y).predict(X)
    ).all()


def test_column_sampling():
    X = np.random.default_rng(0).normal(size=(2000, 40))
    y = X.sum(axis=1) + 20 * X[:, 0]

    by_tree = booster(colsample_bytree=0.1, n_estimators=80, learning_rate=0.01).fit(X, y).trees_
    used = [set(tree.feature) - {-1} for tree in by_tree]
    assert max(map(len, used)) == 4
    assert len(set.union(*used)) > 35

    by_node = booster(colsample_bynode=0.25, n_estimators=200, learning_rate=0.001).fit(X, y).trees_
    assert np.mean([tree.feature[0] == 0 for tree in by_node]) == pytest.approx(0.25, abs=0.08)
    assert max(len(set(tree.feature)) for tree in by_node) > 11


def test_seed_sets_the_draws():
    X, y = numeric()
    prints = [fingerprint(booster(subsample=0.5, random_state=s).fit(X, y)) for s in (None, 0, 1)]
    assert prints[0] == prints[1] != prints[2]


@pytest.mark.parametrize("policy", ["depthwise", "lossguide"])
@pytest.mark.parametrize("leaves", [1, 2, 31])
def test_max_leaves(policy, leaves):
    model = booster(max_leaves=leaves, max_depth=0, grow_policy=policy).fit(*numeric(2000))
    assert {np.count_nonzero(tree.feature < 0) for tree in model.trees_} == {leaves}


@pytest.mark.parametrize("side", [0, 10])
def test_missing_values_learn_their_side(side):
    x = np.tile([1, 2, 3, 4, np.nan], 20)
    y = np.where(np.isnan(x), side, 10 * (x > 2))
    model = booster(**ONE_EXACT_TREE, max_depth=1).fit(x[:, None], y)
    assert_allclose(model.predict(x[:, None]), y, atol=1e-12)


@pytest.mark.parametrize(("cut", "expected"), [(2, 10), (7, 0)])
def test_missing_values_unseen_in_training_follow_most_rows(cut, expected):
    x = np.arange(10.0)
    model = booster(**ONE_EXACT_TREE, max_depth=1).fit(x[:, None], 10 * (x > cut))
    assert_allclose(model.predict([[np.nan]]), expected, atol=1e-12)


@pytest.mark.parametrize("max_bin", [2, 16, 256])
def test_bins_hold_equal_counts(max_bin, isa):
    x = np.random.default_rng(0).lognormal(size=(25_500, 1))
    rank = x[:, 0].argsort().argsort()
    model = booster(**ONE_EXACT_TREE, max_depth=None, max_bin=max_bin).fit(x, rank)
    counts = np.unique(model.predict(x), return_counts=True)[1]
    assert len(counts) == min(max_bin, 255)
    assert np.ptp(counts) <= 1


def test_a_very_common_value_does_not_use_up_the_bins():
    x = np.concatenate([np.zeros(50_000), np.linspace(-1, 1, 2000)])[:, None]
    model = booster(**ONE_EXACT_TREE, max_depth=None).fit(x, x[:, 0])
    assert len(np.unique(model.predict(x))) == 255


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_values_too_rare_for_the_sample_still_get_a_bin(form):
    x = np.zeros((600_000, 2), dtype=np.float32)
    x[1000:1020, 0] = np.arange(1, 21)
    x[5, 1] = np.nan
    y = x[:, 0] + 50 * np.isnan(x[:, 1])
    model = booster(**ONE_EXACT_TREE, max_depth=None).fit(form(x), y)
    assert_allclose(model.predict(x[:2000]), y[:2000], atol=1e-9)


def test_deep_trees_on_many_columns_outgrow_the_histogram_cache():
    # Copies of a column never win a tie, but make each histogram too large to keep many.
    X, y = numeric(3000, 4, decimals=1)
    wide = booster(n_estimators=1, max_depth=12).fit(np.tile(X.astype(np.float32), 3000), y)
    assert fingerprint(wide) == fingerprint(
        booster(n_estimators=1, max_depth=12).fit(X.astype(np.float32), y)
    )


def test_a_row_gets_the_same_bits_in_any_batch():
    X, y = numeric(300, classes=3, missing=0.1)
    model = booster(3, max_depth=12).fit(X, y)
    alone = np.vstack([model.predict_proba(row[None]) for row in X])
    assert_array_equal(model.predict_proba(X), alone)
    assert_array_equal(list(model.staged_predict_proba(X))[-1], alone)


@pytest.mark.parametrize("total", [1, 1e-30])
def test_weights_that_are_only_shares(total):
    X, y = numeric()
    weights = np.random.default_rng(0).uniform(0.5, 1.5, len(y))
    expected = booster().fit(X, y, weights / weights.mean()).predict(X)
    assert_allclose(booster().fit(X, y, weights / weights.sum() * total).predict(X), expected)


@pytest.mark.parametrize("classes", [0, 2])
@pytest.mark.parametrize("tiny", [1e-12, 1e-40])
def test_rows_of_negligible_weight_count_for_nothing(classes, tiny):
    X, y = numeric(4000, classes=classes, decimals=1)
    model = booster(classes).fit(X, y, np.where(np.arange(4000) < 160, 1, tiny))
    alone = booster(classes).fit(X[:160], y[:160])
    assert_allclose(model.predict_raw(X[:160]), alone.predict_raw(X[:160]), atol=1e-6)


@pytest.mark.parametrize("sign", [1, -1])
def test_gaps_between_common_values_do_not_starve_the_rest_of_bins(sign):
    rng = np.random.default_rng(0)
    parts = rng.integers(0, 16, 33_000), rng.uniform(0, 16, 1000), rng.uniform(16, 100, 26_000)
    x = sign * np.concatenate(parts)[:, None]
    assert booster(**ONE_EXACT_TREE, max_bin=32).fit(x, x[:, 0]).score(x, x[:, 0]) > 0.995


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_missing_values_are_seen_when_rare_values_overflow_the_bins(n_jobs):
    x = np.zeros((1_200_000, 1), dtype=np.float32)
    x[[580_300, 581_300], 0], x[600_000:] = [1, 2], np.nan
    model = booster(**ONE_EXACT_TREE, max_bin=2, n_jobs=n_jobs).fit(x, np.isnan(x[:, 0]))
    assert_allclose(model.predict([[0], [np.nan]]), [0, 1], atol=1e-12)


def test_a_heavy_tail_starts_from_the_mean():
    X, _ = numeric(4000, decimals=0)
    y = np.random.default_rng(0).random(4000) + 1e5 * (np.arange(4000) < 40)
    assert booster(n_estimators=1).fit(X, y).predict(X).mean() == pytest.approx(y.mean(), rel=0.02)


def test_a_tiny_alpha_moves_no_split():
    X = np.random.default_rng(0).random((20_000, 2))
    y = 1e5 * (X[:, 0] > 0.5) + (X[:, 1] > 0.5)
    X[:, 0] = X[:, 0] > 0.5
    trees = [
        booster(**ONE_EXACT_TREE, max_depth=2, reg_alpha=a).fit(X, y).trees_[0] for a in (0, 1e-9)
    ]
    assert_array_equal(trees[1].threshold, trees[0].threshold)
