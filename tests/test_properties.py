"""What must hold for any table and settings, on random ones. PYBOOST_SEEDS=2000 tries more."""

import os
import pickle

import numpy as np
import pandas as pd
import pytest
import treelite
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from tables import LOSSES, answers, fingerprint, grades, onnx_session, walk

import pyboost
from pyboost import _core

SEEDS = range(int(os.environ.get("PYBOOST_SEEDS", "120")))

NUMBERS = [
    lambda rng, n: rng.normal(size=n),
    lambda rng, n: rng.integers(0, rng.integers(1, 400), n).astype(float),
    lambda rng, n: rng.normal(size=n) * (rng.random(n) < rng.choice([0.01, 0.05, 0.3])),
    lambda rng, n: rng.standard_cauchy(n) * 10.0 ** rng.integers(-200, 200),
    lambda rng, n: 1 + rng.integers(0, 3, n) * 2.0**-52,
    lambda rng, n: np.arange(n, dtype=float),
]
AWKWARD = [
    lambda rng, n: np.where(rng.random(n) < rng.choice([0.1, 0.9, 1]), np.nan, rng.normal(size=n)),
    lambda rng, n: rng.choice([-np.inf, -1e308, -0.0, 0.0, 5e-324, np.inf, np.nan], n),
]
CHOICES = {
    "learning_rate": [0.01, 0.5, 1],
    "max_depth": [1, 3, 12],
    "max_leaves": [2, 7, 200],
    "grow_policy": ["lossguide", "symmetric"],
    "min_child_weight": [0, 0.1, 30],
    "reg_lambda": [0, 1e-9, 100],
    "reg_alpha": [0.01, 10],
    "gamma": [0.01, 10],
    "max_delta_step": [0.05, 3],
    "subsample": [0.01, 0.6],
    "sampling_method": ["gradient_based"],
    "colsample_bytree": [0.01, 0.6],
    "colsample_bynode": [0.01, 0.6],
    "max_bin": [2, 3, 17, 255],
    "monotone_constraints": [{0: 1}, {0: -1}],
    "interaction_constraints": [[[0]], []],
}


def pick(rng, options):
    return options[rng.integers(len(options))]


def random_matrix(rng, kinds):
    rows, width = pick(rng, [1, 2, 17, 65, 513, 1100, 9000]), pick(rng, [1, 2, 5, 9, 34, 70])
    kinds = kinds if rng.random() < 0.8 else [pick(rng, kinds)]
    X = np.column_stack([pick(rng, kinds)(rng, rows) for _ in range(width if rows < 2000 else 5)])
    return X, np.tanh(np.nan_to_num(X[:, :3])).sum(axis=1) + rng.normal(size=rows) / 2


def with_categories(rng, X):
    frame = pd.DataFrame(X)
    for name in range(X.shape[1], X.shape[1] + 2):
        codes = rng.integers(-1, pick(rng, [1, 5, 32, 33, 500]), len(X))
        frame[name] = [None if code < 0 else f"level {code}" for code in codes]
    return frame


def random_booster(rng, y, may_tune):
    kind, settings, targets = LOSSES[pick(rng, list(LOSSES))]
    drawn = {name: pick(rng, values) for name, values in CHOICES.items() if rng.random() < 0.25}
    rounds = int(rng.integers(1, 7))
    if may_tune and rng.random() < 0.15:
        rounds, drawn["learning_rate"] = "auto", 0.6
    more = {"qid": np.arange(len(y)) // 30} if kind is pyboost.BoostRanker else {}
    if not more and rng.random() < 0.4:
        weights = pick(rng, [rng.integers(0, 4, len(y)), rng.lognormal(0, 5, len(y))])
        more["sample_weight"] = np.append(1, weights[1:])
    return kind(rounds, random_state=rng.integers(99), **settings, **drawn), targets(y), more


def check_serving(model, X, rng):
    """Every way of asking a model gives the same answer."""
    raw, few = model.predict_raw(X), X[:40]
    assert np.isfinite(raw).all()
    close = {"rtol": 1e-9, "atol": 1e-9 * max(np.abs(raw).max(), 1)}
    try:
        for method in (_core.Method.walk, _core.Method.slice):
            _core.force_method(method)
            assert_array_equal(model.predict_raw(X), raw)
    finally:
        _core.force_method(_core.Method.fastest)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict_raw(X), raw)
    predicted, index = model.predict(few), rng.integers(len(few))
    row = few.iloc[index] if isinstance(few, pd.DataFrame) else few[index]
    assert_array_equal(model.predict_row(row), predicted[index])
    stages = list(model.staged_predict(few))
    assert len(stages) == model._forest.rounds  # none, if AdaBoost found no stump
    assert all(np.array_equal(last, predicted) for last in stages[-1:])
    assert_allclose(model.predict_contributions(few).sum(axis=-1), raw[:40], **close)
    if model._link not in (_core.Link.sorted, _core.Link.shares):
        scores = treelite.gtil.predict(model.to_treelite(), model.encode(few), pred_margin=True)
        assert_allclose(scores.ravel(), raw[:40].ravel(), **close)
    if isinstance(X, np.ndarray):
        scores = model._forest.start
        for tree in model.trees_:
            scores[tree.output] += tree.scale * walk(tree, row)
        assert_allclose(scores.squeeze(), raw[index], **close)
        session = onnx_session(model.to_onnx())
        if model._link != _core.Link.identity or not hasattr(model, "classes_"):
            assert_allclose(session.run(None, {"X": few})[-1], answers(model, few), **close)


@pytest.mark.parametrize("seed", SEEDS)
def test_the_engine(seed):
    rng = np.random.default_rng(seed)
    X, y = random_matrix(rng, NUMBERS + AWKWARD)
    model, y, more = random_booster(rng, y, may_tune=X.size < 3000)
    X = with_categories(rng, X) if rng.random() < 0.3 else X
    before = pickle.dumps((X, y, more))
    model.set_params(n_jobs=1).fit(X, y, **more)
    assert pickle.dumps((X, y, more)) == before

    other, usual = X, _core.current_isa()
    if isinstance(X, np.ndarray):
        forms = [np.asfortranarray, pd.DataFrame]
        other = pick(rng, forms + 2 * [sparse.csr_array] * (model.n_estimators != "auto"))(X)
    try:
        _core.set_isa(pick(rng, _core.supported_isas()))
        again = clone(model).set_params(n_jobs=pick(rng, [2, 3, 7])).fit(other, y, **more)
        assert_array_equal(again.predict_raw(other), model.predict_raw(X))
    finally:
        _core.set_isa(usual)
    assert fingerprint(again) == fingerprint(model)
    check_serving(model, X, rng)

    if isinstance(X, np.ndarray) and model.monotone_constraints:
        sweep = np.repeat(X[:1], 50, axis=0)
        sweep[:, 0] = np.sort(np.nan_to_num(rng.choice(X[:, 0], 50)))
        rises = np.diff(model.predict_raw(sweep), axis=0) * model.monotone_constraints[0]
        assert (rises >= 0).all()


@pytest.mark.parametrize("seed", SEEDS[: len(SEEDS) // 4])
def test_the_article_models(seed):
    rng = np.random.default_rng(seed)
    X, y = random_matrix(rng, NUMBERS)
    depth, least = pick(rng, [0, 1, 4, 30]), pick(rng, [1, 2, 20])
    model, classes = pick(
        rng,
        [
            (pyboost.RegTree(depth, least), 0),
            (pyboost.GBM(3, 0.5, depth, least), 0),
            (pyboost.BinaryGBM(3, depth, least), 2),
            (pyboost.AdaBoost(4), 2),
            (pyboost.RandomForestRegressor(3, depth, least), 0),
            (pyboost.RandomForestClassifier(3, depth, least), 3),
        ],
    )
    y = grades(y, classes) if classes else y
    model.set_params(n_jobs=1).fit(X, y)
    again = clone(model).set_params(n_jobs=3).fit(pd.DataFrame(X), y)
    assert fingerprint(again) == fingerprint(model)
    check_serving(model, X, rng)
