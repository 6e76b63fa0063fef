"""A user's Cython module, compiled against the installed package."""

import copy
import gc
import runpy
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import xgboost
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from tables import answers, booster, every_model, fingerprint, mixed, numeric

import pyboost
from pyboost.cython_api import Loss, Predictor

MODELS = every_model()


@pytest.fixture(scope="module")
def user(tmp_path_factory):
    build = runpy.run_path(Path(__file__).parents[1] / "examples" / "build_compiled.py")["build"]
    return build(tmp_path_factory.mktemp("user"))


@pytest.mark.parametrize("name", [name for name in MODELS if name != "1 class"])
def test_rows_score_as_in_python(name, user):
    model, X = MODELS[name]
    for raw, wanted in [(False, answers(model, X)), (True, model.predict_raw(X))]:
        predictor, wanted = Predictor(model, raw=raw), wanted.reshape(len(X), -1)
        assert_array_equal(user.score_each(predictor, model.encode(X)), wanted)
        for rows in (1, 5, 9, len(X)):
            assert_array_equal(user.score_all(predictor, model.encode(X)[:rows]), wanted[:rows])


def test_a_predictor_outlives_its_model_and_serves_threads(user):
    X, y = numeric(2000)
    model = booster().fit(X, y)
    predictor, wanted = Predictor(model), model.predict(X)[:, None]
    model.fit(X, -y)
    del model
    gc.collect()
    with ThreadPoolExecutor(4) as pool:
        for found in pool.map(lambda f: f(predictor, X), [user.score_each, user.score_all] * 6):
            assert_array_equal(found, wanted)


def test_a_predictor_needs_a_fitted_model():
    with pytest.raises(NotFittedError):
        Predictor(booster())
    with pytest.raises(TypeError, match="must be a pyboost model"):
        Predictor(None)


@pytest.mark.parametrize("threads", [1, 3])
def test_compiled_squared_error_gives_the_built_in_model(threads, user):
    X, y = mixed(30_000)
    weights = np.random.default_rng(0).random(len(y))
    settings = {"subsample": 0.7, "early_stopping_rounds": 3, "n_jobs": threads}
    built_in = booster(**settings).fit(X, y, weights)
    compiled = clone(booster(objective=user.SquaredError(), **settings)).fit(X, y, weights)
    assert fingerprint(compiled) == fingerprint(built_in)
    assert compiled.evals_result_ == built_in.evals_result_


def test_compiled_softmax_gives_the_built_in_model(user):
    X, y = numeric(3000, classes=3)
    compiled = booster(3, objective=user.Softmax(), max_depth=3).fit(X, y)
    assert_allclose(compiled.predict_proba(X), booster(3, max_depth=3).fit(X, y).predict_proba(X))


def test_a_loss_with_its_own_start_and_metric(user, tmp_path):
    X, signal = numeric(2000, decimals=1)
    y = np.random.default_rng(0).poisson(np.exp(signal / 2))
    model = booster(objective=user.Poisson(), max_depth=3).fit(X, y, eval_set=[(X, y)])
    scores = model.predict(X)

    def poisson(y, scores):
        return np.exp(scores) - y, np.exp(scores)

    settings = {"n_estimators": 10, "max_depth": 3, "learning_rate": 0.1, "tree_method": "exact"}
    peer = xgboost.XGBRegressor(objective=poisson, base_score=np.log(y.mean()), **settings)
    assert_allclose(scores, peer.fit(X, y).predict(X), atol=1e-4)
    assert_allclose(
        model.evals_result_["validation_0"]["loss"][-1], np.mean(np.exp(scores) - y * scores)
    )

    model.save(tmp_path / "model")
    loaded = pyboost.load(tmp_path / "model")
    assert_array_equal(loaded.predict(X), scores)
    assert isinstance(copy.deepcopy(model).objective, user.Poisson)
    with pytest.raises(ValueError, match=r"objective must be .* Poisson"):
        loaded.fit(X, y)


def test_a_faulty_loss_is_an_error(user):
    class Starts(user.SquaredError):
        def start(self, y, weights):
            return self.value

    X, y = numeric()
    with pytest.raises(ValueError, match="gradient that is NaN"):
        booster(objective=Loss()).fit(X, y)
    for Starts.value, message in [(np.nan, "must be finite"), ([1, 2], "one value per output")]:
        with pytest.raises(ValueError, match=message):
            booster(objective=Starts()).fit(X, y)
