"""The model is the same, to the bit, on any number of threads and any instruction set."""

import functools
import hashlib

import numpy as np
import pytest
from scipy import sparse
from tables import booster, fingerprint, numeric

from pyboost import _core


def with_categories(X):
    X[:, 1] = np.nan_to_num(X[:, 1] * 3).round()
    X[:, 3] = np.nan_to_num(X[:, 3] * 100).round()
    return X


def mostly_zero(X):
    return sparse.csr_array(np.where(np.abs(X) > 1.2, X, 0))


SAMPLED = {"subsample": 0.6, "colsample_bytree": 0.7, "colsample_bynode": 0.8}
LEAFWISE = {"grow_policy": "lossguide", "max_leaves": 40, "max_depth": 0, "reg_alpha": 0.5}
CASES = {
    "regression": ({"width": 37}, {}, np.asarray),
    "lossless": ({"decimals": 1, "classes": 2}, {"max_depth": 9}, np.asarray),
    "sampled": ({"classes": 2, "missing": 0.2, "width": 12}, SAMPLED, np.float32),
    "leafwise": ({"classes": 3}, LEAFWISE, np.asfortranarray),
    "categories": ({"classes": 3}, {"categorical_features": [1, 3]}, with_categories),
    "by gradient": (
        {"classes": 3},
        {"subsample": 0.2, "sampling_method": "gradient_based"},
        np.asarray,
    ),
    "many classes": ({"classes": 6}, SAMPLED, np.asarray),
    "mostly zero": ({"width": 90}, SAMPLED, lambda X: mostly_zero(X).toarray()),
    "sparse": ({"width": 90}, SAMPLED, mostly_zero),
}


def train(case, n_jobs):
    shape, settings, form = CASES[case]
    X, y = numeric(30_011, **shape)
    X, weights = form(X), np.random.default_rng(0).exponential(size=len(y))
    model = booster(shape.get("classes", 0), n_estimators=4, n_jobs=n_jobs, **settings)
    model.fit(X, y, None if case == "regression" else weights, eval_set=[(X, y)])
    predict = getattr(model, "predict_proba", model.predict)
    return fingerprint(model), predict(X).tobytes(), model.evals_result_


@functools.cache
def expected(case):
    level = _core.current_isa()
    _core.set_isa(_core.Isa.baseline)
    result = train(case, n_jobs=1)
    _core.set_isa(level)
    return result


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("n_jobs", [2, 3, 16])
def test_same_bits(case, n_jobs, isa):
    assert _core.current_isa() == isa
    assert train(case, n_jobs) == expected(case)


def test_same_bits_on_every_machine():
    """GCC and Clang, on x86-64 and Arm, must all give this digest. Only a deliberate change to the
    arithmetic may alter it."""
    cells = np.arange(5000 * 6, dtype=np.int64).reshape(5000, 6)
    X = (cells * cells * 7919 % 10007) / 64
    X[:, 5] //= 2
    y = (X[:, 0] + X[:, 1] * (X[:, 2] > 70) + X[:, 5] % 7 * 9) // 1
    digest = hashlib.sha256()
    for classes, targets in [(0, y), (2, y > 150), (3, y // 50 % 3)]:
        model = booster(classes, subsample=0.8, categorical_features=[5]).fit(X, targets)
        digest.update(fingerprint(model))
        digest.update(getattr(model, "predict_proba", model.predict)(X).tobytes())
    assert digest.hexdigest()[:16] == "41dca5f1bec8255c"
