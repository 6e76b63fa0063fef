"""Each loss against its definition: derivatives, starts, leaves, weights and valid targets."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xgboost
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, special
from sklearn import metrics
from sklearn.ensemble import GradientBoostingClassifier, GradientBoostingRegressor
from tables import LOSSES, ONE_EXACT_TREE, booster, fingerprint, mixed, numeric, splits, under

import pyboost
from pyboost import _core

RNG = np.random.default_rng(0)
REAL, POSITIVE = RNG.normal(size=60), RNG.gamma(2, size=60)
COUNTS, BITS = RNG.poisson(1.5, 60).astype(float), RNG.integers(2, size=60).astype(float)

# The core's arguments, some targets, and a row's loss. Scores have one row per output.
DEFINITIONS = {
    "squared_error": ((1, []), REAL, lambda y, s: (s[0] - y) ** 2 / 2),
    "absolute_error": ((1, []), REAL, lambda y, s: abs(s[0] - y)),
    "huber": ((1, [0.7]), REAL, lambda y, s: special.huber(0.7, s[0] - y)),
    "quantile": (
        (1, [0.2, 0.9]),
        REAL,
        lambda y, s: sum(
            np.maximum(a * (y - q), (a - 1) * (y - q)) for a, q in zip([0.2, 0.9], s, strict=True)
        ),
    ),
    "poisson": ((1, []), COUNTS, lambda y, s: np.exp(s[0]) - y * s[0]),
    "gamma": ((1, []), POSITIVE, lambda y, s: y * np.exp(-s[0]) + s[0]),
    "tweedie": (
        (1, [1.3]),
        COUNTS,
        lambda y, s: y * np.exp(-0.3 * s[0]) / 0.3 + np.exp(0.7 * s[0]) / 0.7,
    ),
    "log_loss": ((2, []), BITS, lambda y, s: np.logaddexp(0, s[0]) - y * s[0]),
    "log_loss, softmax": (
        (3, []),
        COUNTS % 3,
        lambda y, s: special.logsumexp(s, axis=0) - np.choose(y.astype(int), s),
    ),
    "exponential": ((2, []), BITS, lambda y, s: np.exp(-(2 * y - 1) * s[0] / 2)),
}


def dataset(y, weights=None, queries=None):
    return _core.Table(len(y), 1, columns={0: y}), y, weights, None, queries, _core.Team()


@pytest.mark.parametrize("name", DEFINITIONS)
def test_derivatives_match_finite_differences(name, isa):
    arguments, y, row_loss = DEFINITIONS[name]
    loss = _core.Loss(name.partition(",")[0], *arguments)
    scores = np.random.default_rng(1).normal(size=(loss.outputs, len(y)))
    g, h = loss.derivatives(dataset(y), scores)
    for output, nudge in enumerate(1e-4 * np.eye(loss.outputs)[:, :, None]):
        below, at, above = (row_loss(y, scores + sign * nudge) for sign in (-1, 0, 1))
        assert_allclose(g[output], (above - below) / 2e-4, atol=1e-6)
        curvature = (above - 2 * at + below) / 1e-8
        if name in ("absolute_error", "huber", "quantile"):  # whose leaves come from the residuals
            curvature = 1
        assert_allclose(h[output], curvature * (2 if "softmax" in name else 1), atol=1e-5)


@pytest.mark.parametrize("has_margins", [False, True])
@pytest.mark.parametrize("name", [name for name in DEFINITIONS if name != "huber"])
def test_the_start_is_the_best_constant(name, has_margins):
    (_, shape), y, row_loss = DEFINITIONS[name]
    objective, rng = name.partition(",")[0], np.random.default_rng(2)
    model = pyboost.BoostClassifier(1) if objective in ("log_loss", "exponential") else booster()
    setting = {"quantile": {"quantile_alpha": shape}, "tweedie": {"tweedie_variance_power": 1.3}}
    model.set_params(objective=objective, **setting.get(name, {}))
    outputs = {"quantile": 2, "log_loss, softmax": 3}.get(name, 1)
    weights, margins = rng.random(60) + 0.5, rng.normal(3, size=(60, outputs)) * has_margins
    model.fit(np.zeros((60, 1)), y, weights, base_margin=margins if has_margins else None)

    def total(constants):
        return weights @ row_loss(y, constants[:, None] + margins.T)

    best = optimize.minimize(total, np.zeros(outputs), method="Powell", tol=1e-10)
    assert total(model._forest.start) <= best.fun + 1e-8


@pytest.mark.parametrize("alpha", [0.1, 0.25, 0.5, 0.97])
@pytest.mark.parametrize("rows", [2, 7, 40, 5000])
def test_a_leaf_takes_the_quantile_of_its_rows(alpha, rows, isa):
    rng = np.random.default_rng(rows)
    X, y = (
        np.arange(rows)[:, None] % 2,
        rng.integers(rows, size=rows) + np.arange(rows) % 2 * 9 * rows,
    )
    counts = rng.integers(1, 4, size=rows)
    model = booster(objective="quantile", quantile_alpha=alpha, **ONE_EXACT_TREE)
    for weights in (None, counts):
        model.fit(X, y, weights)
        for leaf in np.unique(leaves := model.apply(X)[:, 0]):
            own = (
                np.repeat(y, 1 if weights is None else weights * (leaves == leaf))
                if weights is not None
                else y[leaves == leaf]
            )
            wanted = np.quantile(own, alpha, method="averaged_inverted_cdf")
            assert_allclose(model.predict(X[leaves == leaf]), wanted, atol=1e-9)


@pytest.mark.parametrize(
    ("objective", "peer_objective", "peer_settings"),
    [("tweedie", "reg:tweedie", {}), ("gamma", "reg:gamma", {})],
)
def test_log_link_losses_give_xgboosts_trees(objective, peer_objective, peer_settings):
    X, y = numeric(1500, decimals=1)
    model, y, _ = under(objective, y, max_depth=3, min_child_weight=5)
    settings = {"n_estimators": 10, "max_depth": 3, "learning_rate": 0.1, "min_child_weight": 5}
    peer = xgboost.XGBRegressor(
        objective=peer_objective,
        tree_method="exact",
        base_score=y.mean(),
        **settings,
        **peer_settings,
    )
    assert_allclose(model.fit(X, y).predict(X), peer.fit(X, y).predict(X), rtol=1e-4)


@pytest.mark.parametrize(
    ("loss", "peer", "error"),
    [
        (
            "absolute_error",
            GradientBoostingRegressor(loss="absolute_error"),
            metrics.mean_absolute_error,
        ),
        ("huber", GradientBoostingRegressor(loss="huber", alpha=0.7), metrics.mean_absolute_error),
        (
            "quantile",
            GradientBoostingRegressor(loss="quantile", alpha=0.8),
            lambda y, p: metrics.mean_pinball_loss(y, p, alpha=0.8),
        ),
        (
            "exponential",
            GradientBoostingClassifier(loss="exponential"),
            lambda y, p: np.exp((0.5 - y) * special.logit(p[:, 1])).mean(),
        ),
    ],
)
def test_training_loss_is_as_low_as_scikit_learns(loss, peer, error):
    X, y = numeric(1500, decimals=1)
    model, y, _ = under(loss, y, n_estimators=100, max_depth=3, reg_lambda=0, min_child_weight=0)
    method = "predict_proba" if loss == "exponential" else "predict"
    ours, theirs = (
        error(y, getattr(m.fit(X, y), method)(X)) for m in (model, peer.set_params(random_state=0))
    )
    assert ours <= 1.03 * theirs


def test_quantiles_never_cross_and_cover_their_shares():
    (X, y), (X_new, y_new) = numeric(4000), numeric(4000, seed=1)
    alphas = [0.1, 0.49, 0.5, 0.51, 0.9]
    model = booster(n_estimators=200, max_depth=3, objective="quantile", quantile_alpha=alphas).fit(
        X, y
    )
    assert (np.diff(model.predict_raw(X_new)) < 0).any()
    assert_array_equal(model.predict(X_new), np.sort(model.predict_raw(X_new)))
    assert all((np.diff(stage) >= 0).all() for stage in model.staged_predict(X_new))
    model.set_params(quantile_alpha=alphas[::2]).fit(X, y)
    assert_allclose((y_new[:, None] <= model.predict(X_new)).mean(axis=0), alphas[::2], atol=0.04)
    assert 0.5 < model.score(X_new, y_new) < 1


@pytest.mark.parametrize("objective", ["squared_error", "absolute_error", "gamma"])
@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame, pl.DataFrame, np.ndarray.tolist])
def test_several_targets_equal_a_model_each(objective, form):
    X, y = mixed()
    Y = np.exp(np.column_stack([y, np.sin(y)]) / 3)
    together = booster(objective=objective).fit(X, form(Y)).predict(X)
    assert_array_equal(
        together.T, [booster(objective=objective).fit(X, one).predict(X) for one in Y.T]
    )


@pytest.mark.parametrize(
    "loss", [name for name in LOSSES if name not in ("lambdamart", "pairwise")]
)
def test_whole_weights_equal_repeated_rows(loss):
    X, y = numeric(500, missing=0.1, decimals=1)
    counts = np.random.default_rng(0).integers(4, size=500)
    model, y, _ = under(loss, y, max_depth=3, min_child_weight=4.5)
    weighted = model.fit(X, y, counts).predict_raw(X)
    assert_allclose(
        weighted, model.fit(X.repeat(counts, 0), y.repeat(counts, 0)).predict_raw(X), atol=1e-9
    )


@pytest.mark.parametrize("loss", LOSSES)
def test_every_loss_ignores_threads_and_instruction_sets(loss, isa):
    X, y = numeric(20_000, missing=0.1)
    model, y, more = under(loss, y, n_estimators=3, subsample=0.8, early_stopping_rounds=9)
    found = fingerprint(model.set_params(n_jobs=3).fit(X, y, **more)), model.evals_result_
    _core.set_isa(_core.Isa.baseline)
    assert found == (fingerprint(model.set_params(n_jobs=1).fit(X, y, **more)), model.evals_result_)


EXTREMES = {
    "one huge": lambda y: np.append(y[1:], 1e100),
    "all huge": lambda y: y * 1e90,
    "all tiny": lambda y: y * 1e-300,
    "every size": lambda y: 10.0 ** (60 * np.log(y)).clip(-300, 100),
    "nearly all nothing": lambda y: np.where(y > np.sort(y)[-3], 1e9, 5e-324),
}


@pytest.mark.parametrize(
    "settings", [{}, {"learning_rate": 1, "reg_lambda": 0, "min_child_weight": 0}]
)
@pytest.mark.parametrize("extreme", EXTREMES.values(), ids=EXTREMES)
@pytest.mark.parametrize("objective", ["poisson", "gamma", "tweedie"])
def test_log_link_losses_stay_finite(objective, extreme, settings):
    X, y = numeric()
    y = extreme(np.exp(y))
    model = booster(objective=objective, n_estimators=60, **settings).fit(X, y, eval_set=[(X, y)])
    (curve,) = model.evals_result_["validation_0"].values()
    assert np.isfinite(curve).all()
    assert curve[-1] <= curve[0]
    assert ((model.predict(X) > 0) & (model.predict(X) < 1e120)).all()


@pytest.mark.parametrize("objective", ["poisson", "gamma", "tweedie"])
@pytest.mark.parametrize("scale", [1e-5, 1e-12, 1e9])
def test_log_link_losses_learn_targets_of_any_scale(objective, scale):
    X, y = numeric()
    y = scale * np.exp(y / 2)
    assert booster(objective=objective, n_estimators=60).fit(X, y).score(X, y) > 0.9


def test_a_custom_loss_may_be_flat_undefined_or_concave_far_from_its_targets():
    def redescending(y, scores):
        near = (1 - ((scores - y) / 20) ** 2).clip(0) ** 2
        return (scores - y) * near, near

    def cauchy(y, scores):
        error = scores - y
        return error / (1 + error**2 / 4), (1 - error**2 / 4) / (1 + error**2 / 4) ** 2

    X, y = numeric()
    for objective in (redescending, cauchy, lambda y, s: (1e4 * (1 - y / s), 1e4 * y / s**2)):
        assert booster(objective=objective, n_estimators=60).fit(X, y + 100).score(X, y + 100) > 0.9


def test_counts_that_are_all_zero():
    assert (
        booster(objective="poisson").fit(numeric()[0], np.zeros(400)).predict_row([0] * 5) < 1e-99
    )


def logistic(y, scores):
    p = special.expit(scores)
    return p - y, p * (1 - p)


def softmax(y, scores):
    p = special.softmax(scores, axis=1)
    return p - np.eye(3)[y], 2 * p * (1 - p)


COPIES = {
    "squared_error": lambda y, s: (s - y, np.ones_like(s)),
    "two targets": lambda y, s: (s - y, np.ones_like(s)),
    "poisson": lambda y, s: (np.exp(s) - y, np.exp(s)),
    "gamma": lambda y, s: (1 - y * np.exp(-s), y * np.exp(-s)),
    "log_loss": logistic,
    "softmax": softmax,
}


@pytest.mark.parametrize("loss", COPIES)
def test_a_custom_copy_gives_the_same_trees(loss):
    X, y = numeric(2000, missing=0.1)
    weights = np.random.default_rng(0).random(2000)
    built_in, y, _ = under(loss, y, subsample=0.8, max_depth=3)
    custom = type(built_in)(**built_in.get_params() | {"objective": COPIES[loss]})
    built_in.fit(X, y, weights), custom.fit(X, y, weights)
    assert list(map(splits, custom.trees_)) == list(map(splits, built_in.trees_))
    assert_allclose(custom.predict_raw(X), built_in.predict_raw(X), atol=1e-8)
    assert "squared" not in loss or fingerprint(custom) == fingerprint(built_in)


@pytest.mark.parametrize(
    ("objective", "start"),
    [(COPIES["poisson"], np.log(1e6)), (lambda y, s: (np.sign(s - y), np.ones_like(s)), 1e6)],
)
def test_a_custom_loss_finds_its_own_start(objective, start):
    model = booster(n_estimators=1, objective=objective).fit(np.zeros((3, 1)), [0, 1e6, 2e6])
    assert_allclose(model._forest.start, start, rtol=1e-5)


@pytest.mark.parametrize(
    ("loss", "score", "start"),
    [("poisson", 2, np.log(2)), ("log_loss", 0.2, np.log(0.25)), ("huber", -3, -3)],
)
def test_base_score_is_a_prediction(loss, score, start):
    X, y = numeric()
    model, y, _ = under(loss, y, base_score=score)
    assert_allclose(model.fit(X, y)._forest.start, start)


@pytest.mark.parametrize(
    ("objective", "error", "message"),
    [
        (lambda y, s: (s[1:], s[1:]), ValueError, r"gradient of shape \(399,\).* \(400,\)"),
        (lambda y, s: (s, 1), ValueError, r"hessian of shape \(\)"),
        (lambda y, s: s, TypeError, r"must return \(gradient, hessian\)"),
        (lambda y, s: (s * np.nan, s * 0 + 1), ValueError, "gradient that is NaN"),
        (lambda y, s: (s - y, s * 0 + np.inf), ValueError, "Hessian that is NaN or not finite"),
        (lambda y, s: (s - y, s * 0 - 1), ValueError, "negative Hessian"),
        (lambda y, s: y.fill(0), ValueError, "read-only"),
        (lambda y, s: 1 / 0, ZeroDivisionError, "division"),
    ],
)
def test_a_faulty_objective_is_an_error_and_keeps_the_model(objective, error, message):
    X, y = numeric()
    model = booster().fit(X, y)
    before = fingerprint(model)
    with pytest.raises(error, match=message):
        model.set_params(objective=objective).fit(X, y)
    assert fingerprint(model) == before


@pytest.mark.parametrize(
    ("settings", "y", "message"),
    [
        (
            {"objective": "poisson"},
            [1, -2],
            "y has the value -2, .*'poisson' .* at least 0.*'huber'",
        ),
        ({"objective": "gamma"}, [1, 0], "y has the value 0, .* above 0.*'poisson', 'tweedie'"),
        ({"objective": "tweedie"}, [-0.5, 0], "y has the value -0.5"),
        (
            {"objective": "reg:gamma"},
            [1, 2],
            "objective must be 'squared_error' or .* not 'reg:gamma'",
        ),
        ({"objective": "log_loss"}, [1, 0], "objective must be"),
        ({"objective": "quantile", "quantile_alpha": [0.9, 0.1]}, [1, 2], "a rising list"),
        ({"objective": "quantile", "quantile_alpha": 1}, [1, 2], "above 0 and below 1"),
        ({"objective": "quantile", "quantile_alpha": [0.1, 0.9]}, np.eye(2), "need one target"),
        ({"quantile_alpha": 0.9}, [1, 2], "needs objective='quantile'"),
        ({"objective": "tweedie", "tweedie_variance_power": 2}, [1, 2], "above 1 and below 2"),
        ({"objective": "poisson", "base_score": 0}, [1, 2], "base_score must be above 0"),
        ({"eval_metric": "auc"}, [1, 2], "one of 'rmse', 'mae', not 'auc'"),
    ],
)
def test_mistakes_are_named_with_the_valid_choices(settings, y, message):
    with pytest.raises(ValueError, match=message):
        booster(**settings).fit([[0], [1]], y)


def test_more_mistakes_are_named():
    X = [[0], [1], [2]]
    with pytest.raises(TypeError, match=r"no setting 'num_leaves'. It has: .*max_leaves"):
        pyboost.BoostRegressor(num_leaves=3)
    with pytest.raises(ValueError, match=r"y of eval_set\[0\] has the value -1"):
        booster(objective="poisson").fit(X, [0, 1, 2], eval_set=[(X, [0, -1, 2])])
    with pytest.raises(ValueError, match=r"y_val has the shape \(3, 3\)"):
        booster().fit(X, [0, 1, 2], X_val=X, y_val=np.eye(3))
    with pytest.raises(ValueError, match="'exponential' is for two classes"):
        booster(3, objective="exponential").fit(X, [0, 1, 2])
