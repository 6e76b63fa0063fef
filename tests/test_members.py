"""What the self-tuning fit's members have that a plain booster lacks."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from scipy.special import logsumexp
from tables import answers, fingerprint, numeric, paired

import pyboost
from pyboost import BoostClassifier, BoostRegressor
from pyboost._training import auto


@pytest.fixture
def fit_member(monkeypatch):
    """Fits a model of one member, with these settings."""

    def fit(model, X, y, weights=None, *, rounds=1, rate=1.0, pairs=(), **settings):
        shape = {"weight": 1.0, "n_estimators": rounds, "learning_rate": rate, **settings}
        choices = {"shapes": [shape], "pairs": list(pairs)}
        monkeypatch.setattr(auto.Tuner, "choose", lambda *_: choices)
        return model.fit(X, y, weights)

    return fit


# Each one's model, its targets from a score, and its loss by row.
SMOOTH_LOSSES = {
    "squared": (BoostRegressor(), lambda s: s, lambda y, s: (s[:, 0] - y) ** 2 / 2),
    "poisson": (
        BoostRegressor(objective="poisson"),
        lambda s: np.floor(np.exp(s / 2)),
        lambda y, s: np.exp(s[:, 0]) - y * s[:, 0],
    ),
    "logistic": (
        BoostClassifier(),
        lambda s: s > 0,
        lambda y, s: np.logaddexp(0, s[:, 0]) - y * s[:, 0],
    ),
    "softmax": (
        BoostClassifier(),
        lambda s: np.digitize(s, [-1, 1]),
        lambda y, s: logsumexp(s, axis=1) - s[np.arange(len(y)), y],
    ),
}


@pytest.mark.parametrize("name", SMOOTH_LOSSES)
def test_the_linear_start_is_a_ridge_regression(fit_member, name):
    model, target, row_loss = SMOOTH_LOSSES[name]
    rng = np.random.default_rng(0)
    numbers, level = rng.integers(10, size=(500, 2)).astype(float), rng.integers(3, size=500)
    y = target(numbers @ [0.3, -0.3] + level - 1 + rng.normal(size=500))
    numbers[:50, 1] = np.nan
    X = pd.DataFrame({"a": numbers[:, 0], "b": numbers[:, 1], "c": pd.Categorical(level)})
    scores = fit_member(model, X, y, linear_start=True).predict_raw(X, rounds=3).reshape(500, -1)

    standard = (numbers - np.nanmean(numbers, axis=0)) / np.nanstd(numbers, axis=0)
    design = np.column_stack(
        [np.ones(500), np.nan_to_num(standard), np.isnan(numbers), np.eye(3)[level]]
    )

    def penalised(flat):
        coefficients = flat.reshape(design.shape[1], -1)
        return row_loss(y, design @ coefficients).sum() + 10 / 2 * np.sum(coefficients[1:] ** 2)

    best = minimize(penalised, np.zeros(design.shape[1] * scores.shape[1])).x
    expected = design @ best.reshape(design.shape[1], -1)
    if name == "softmax":  # only differences between the classes count
        scores, expected = (s - s.mean(axis=1, keepdims=True) for s in (scores, expected))
    assert_allclose(scores, expected, atol=0.1 if name == "softmax" else 0.01)


def test_the_linear_start_takes_odd_columns(fit_member):
    X, y = numeric(300, missing=0.1)
    X[:3, 1], X[:, 2], X[:, 3] = (
        [np.inf, -np.inf, 1e308],
        np.where(y > 0, 1, np.nan),
        X[:, 3] * 1e-310,
    )
    model = fit_member(BoostRegressor(), X, y, linear_start=True)
    assert np.std(model.predict(X, rounds=5) - y) < 0.7 * y.std()
    for tree in model.trees_:
        splits = tree.feature >= 0
        assert_allclose(
            tree.cover[splits], (tree.cover[tree.left] + tree.cover[tree.right])[splits]
        )


def test_importances_count_the_linear_start():
    X = numeric(500)[0]
    y = 3 * X[:, 0] + X[:, 1] + 0.3 * np.random.default_rng(1).normal(size=500)
    assert_allclose(BoostRegressor().fit(X, y).feature_importances_, [0.9, 0.1, 0, 0, 0], atol=0.04)


def test_smoothing_draws_each_value_to_its_parent(fit_member):
    X, y = numeric()
    raw, smooth = (fit_member(BoostRegressor(), X, y, smoothing=s).trees_[0] for s in (0, 20))
    expected = raw.value.copy()
    for node in np.flatnonzero(raw.feature >= 0):
        for child in (raw.left[node], raw.right[node]):
            weights = [raw.cover[child], 20]
            expected[child] = np.average([raw.value[child], expected[node]], weights=weights)
    assert_allclose(smooth.value, expected)


@pytest.mark.parametrize("policy", ["depthwise", "symmetric"])
@pytest.mark.parametrize("monotone", [None, [1]])
def test_cuts_are_drawn_by_the_exponential_of_their_gain(fit_member, policy, monotone):
    x = np.repeat(np.arange(8.0), 25)
    y = x / 10 + np.tile(np.linspace(-2, 2, 25), 8)
    model = BoostRegressor(
        max_depth=1, reg_lambda=0, grow_policy=policy, monotone_constraints=monotone
    )
    fit_member(model, x[:, None], y, rounds=4000, rate=1e-12, cut_noise=2)
    drawn = np.bincount([int(tree.threshold[0]) for tree in model.trees_]) / 4000

    left = 25 * np.arange(1, 8)
    twice_gain = np.cumsum(y - y.mean())[left - 1] ** 2 * (1 / left + 1 / (200 - left))
    chances = np.exp(twice_gain / (2 * y.var()))
    assert_allclose(drawn, chances / chances.sum(), atol=0.03)


def test_pairs_are_used_where_they_pay():
    (X, y), (X_test, y_test) = paired(), paired(seed=1)
    model = BoostRegressor().fit(X, y)
    assert ("shop", "day") in model.choices_["pairs"]
    assert model.score(X_test, y_test) > 0.7
    assert "target_mean('shop', 'day')" in "".join(map(str, model.trees_[:20]))
    assert model.feature_importances_[2] < 0.1 < min(model.feature_importances_[:2])
    apart = BoostRegressor(interaction_constraints=[["shop"], ["day"]]).fit(X, y)
    assert not apart.choices_["pairs"]


def test_a_pair_has_the_statistics_of_a_column_that_joins_its_levels(fit_member):
    (X, y), later = paired(), paired(300, seed=1)[0]
    later.loc[:9, "shop"], later.loc[5:19, "day"] = "unseen", "unseen"

    def joined(frame):
        return frame.assign(both=frame["shop"] + frame["day"])

    ours = fit_member(BoostRegressor(), X, y, rounds=5, rate=0.3, pairs=[("shop", "day")])
    theirs = BoostRegressor(5, learning_rate=0.3).fit(joined(X), y)
    assert_allclose(ours.predict(later), theirs.predict(joined(later)))


def test_training_goes_on_from_a_model_with_pairs(fit_member):
    X, y = paired()
    short, long = (
        fit_member(BoostRegressor(), X, y, rounds=n, rate=0.1, pairs=[("shop", "day")])
        for n in (3, 5)
    )
    assert fingerprint(BoostRegressor(2).fit(X, y, init_model=short)) == fingerprint(long)


def test_pairs_survive_a_file(fit_member, tmp_path):
    X, y = paired()
    model = fit_member(BoostClassifier(), X, np.digitize(y, [-0.5, 0.5]), pairs=[("shop", "day")])
    model.save(tmp_path / "model")
    loaded = pyboost.load(tmp_path / "model")
    assert_array_equal(answers(loaded, X), answers(model, X))
    assert loaded._forest.to_bytes() == model._forest.to_bytes()
