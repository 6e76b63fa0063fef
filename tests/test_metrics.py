"""Validation metrics against scikit-learn's, and early stopping on them."""

import functools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special
from sklearn import metrics as sk
from tables import answers, booster, numeric, under


def mean_of(row_loss):
    return lambda y, p, sample_weight: np.average(row_loss(y, p), weights=sample_weight)


def pinball(y, p, sample_weight):
    alphas = zip([0.1, 0.5, 0.75], p.T, strict=True)
    return np.mean(
        [sk.mean_pinball_loss(y, q, alpha=a, sample_weight=sample_weight) for a, q in alphas]
    )


def of_second(metric):
    return lambda y, p, sample_weight: metric(y, p[:, 1], sample_weight=sample_weight)


ERROR = mean_of(lambda y, p: p.argmax(axis=1) != y)
CASES = [
    ("absolute_error", "mae", sk.mean_absolute_error),
    ("huber", "huber", mean_of(lambda y, p: special.huber(0.4, y - p))),
    ("quantiles", "quantile", pinball),
    ("poisson", "poisson_deviance", sk.mean_poisson_deviance),
    ("poisson", "rmse", sk.root_mean_squared_error),
    ("gamma", "gamma_deviance", sk.mean_gamma_deviance),
    ("tweedie", "tweedie_deviance", functools.partial(sk.mean_tweedie_deviance, power=1.5)),
    ("two targets", "rmse", lambda y, p, **weights: sk.mean_squared_error(y, p, **weights) ** 0.5),
    ("two targets", "mae", sk.mean_absolute_error),
    ("custom", "mae", sk.mean_absolute_error),
    (
        "exponential",
        "exponential",
        mean_of(lambda y, p: np.exp((0.5 - y) * special.logit(p[:, 1]))),
    ),
    ("exponential", "logloss", sk.log_loss),
    ("log_loss", "error", ERROR),
    ("log_loss", "auc", of_second(sk.roc_auc_score)),
    ("log_loss", "average_precision", of_second(sk.average_precision_score)),
    ("softmax", "error", ERROR),
    ("softmax", "auc", functools.partial(sk.roc_auc_score, multi_class="ovr")),
    ("softmax", "average_precision", sk.average_precision_score),
]


@pytest.mark.parametrize(("loss", "name", "wanted"), CASES)
def test_each_round_of_each_weighted_set(loss, name, wanted, isa):
    X, y = numeric(3500, missing=0.1)
    model, y, _ = under(loss, y, n_estimators=3, max_depth=3, eval_metric=name)
    sets = [(X[1000:], y[1000:]), (X[:700], y[:700])]
    weights = [np.random.default_rng(0).integers(3, size=2500) / 2, None]
    model.fit(X[:1000], y[:1000], eval_set=sets, sample_weight_eval_set=weights)
    for (X_set, y_set), weight, curves in zip(
        sets, weights, model.evals_result_.values(), strict=True
    ):
        values = [
            wanted(y_set, answers(model, X_set, rounds=n), sample_weight=weight) for n in (1, 2, 3)
        ]
        assert_allclose(curves[name], values, rtol=1e-10)


def stopped(metric, loss="log_loss"):
    X, y = numeric(700)
    settings = {"n_estimators": 300, "learning_rate": 0.5, "early_stopping_rounds": 7}
    model, y, _ = under(loss, y, eval_metric=metric, **settings)
    weights = np.random.default_rng(0).random(300)
    model.fit(X[:400], y[:400], X_val=X[400:], y_val=y[400:], sample_weight_val=weights)
    return model.best_iteration_, list(model.evals_result_["validation_0"].values())


@pytest.mark.parametrize(
    ("loss", "name", "function", "best_of"),
    [
        ("log_loss", "auc", sk.roc_auc_score, np.argmax),
        (
            "log_loss",
            "average_precision",
            lambda *a, **k: sk.average_precision_score(*a, **k),
            np.argmax,
        ),
        ("softmax", "mlogloss", sk.log_loss, np.argmin),
        ("poisson", "poisson_deviance", sk.mean_poisson_deviance, np.argmin),
        ("squared_error", "mae", sk.mean_absolute_error, np.argmin),
    ],
)
def test_a_function_stops_where_the_built_in_metric_does(loss, name, function, best_of):
    best, (curve,) = stopped(name, loss)
    assert best == best_of(curve) == len(curve) - 8
    custom_best, (first, custom) = stopped([name, function], loss)
    assert (custom_best, first) == (best, curve)
    assert_allclose(custom, curve)


def test_early_stopping_watches_the_last_metric():
    assert stopped(["auc", "error"])[0] == stopped("error")[0] != stopped("auc")[0]
    assert stopped([sk.log_loss, "error"])[0] == stopped("error")[0]


def test_a_function_may_state_its_direction():
    def negated(y, p, sample_weight):
        return -sk.mean_absolute_error(y, p, sample_weight=sample_weight)

    wanted = stopped("mae", "custom")[0]
    assert stopped(negated, "custom")[0] == wanted > 0
    negated.greater_is_better = False
    assert stopped(negated, "custom")[0] == 0


def test_a_custom_loss_with_a_link_needs_a_metric_to_stop_by():
    X, y = numeric()
    y, settings = np.floor(np.exp(y)), {"n_estimators": 300, "early_stopping_rounds": 5}
    model = booster(objective=lambda y, s: (np.exp(s) - y, np.exp(s)), **settings)
    with pytest.raises(ValueError, match="not on the scale of y"):
        model.fit(X, y)
    model.set_params(eval_metric=lambda y, s: sk.mean_poisson_deviance(y, np.exp(s))).fit(X, y)
    assert (
        model.best_iteration_ == booster(objective="poisson", **settings).fit(X, y).best_iteration_
    )


def test_faulty_metrics_are_errors():
    X, y = numeric(classes=2)
    with pytest.raises(ValueError, match="'<lambda>' must give a number, but gave nan"):
        booster(2, eval_metric=lambda y, p: np.nan).fit(X, y, eval_set=[(X, y)])
    with pytest.raises(ValueError, match="rows of two classes"):
        booster(2, eval_metric="auc").fit(X, y, eval_set=[(X, 0 * y)])
