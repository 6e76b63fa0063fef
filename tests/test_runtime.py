"""Living beside other threads, signals and processes."""

import multiprocessing
import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import joblib
import pytest
from numpy.testing import assert_array_equal
from tables import booster, fingerprint, numeric

import pyboost
from pyboost import _settings

ENDLESS = 10**9


@pytest.mark.parametrize("n_jobs", [1, 3])
@pytest.mark.parametrize(
    ("model", "rounds", "rows", "classes"),
    [
        (pyboost.BoostRegressor(), {"n_estimators": ENDLESS}, 50_000, 2),
        (pyboost.BoostClassifier(), {"n_estimators": ENDLESS}, 20, 2),
        (pyboost.BoostClassifier(), {"n_estimators": ENDLESS}, 10_000, 6),
        (pyboost.GBM(), {"n_trees": ENDLESS}, 20_000, 2),
        (pyboost.BinaryGBM(), {"rounds": ENDLESS}, 20, 2),
        (pyboost.AdaBoost(), {"rounds": ENDLESS}, 20_000, 2),
        (pyboost.RandomForestRegressor(), {"n_trees": 10**5}, 20_000, 2),
    ],
    ids=str,
)
def test_ctrl_c_stops_a_fit_and_keeps_the_old_model(model, rounds, rows, classes, n_jobs):
    """The signal comes from a Python thread, so this also shows that the GIL is released."""
    X, y = numeric(rows, classes=classes)
    model = type(model)(n_jobs=n_jobs).fit(X[:20], y[:20])
    before, sent = fingerprint(model), []

    def interrupt():
        sent.append(time.monotonic())
        os.kill(os.getpid(), signal.SIGINT)

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)  # CI may ignore the signal
    try:
        threading.Timer(0.25, interrupt).start()
        with pytest.raises(KeyboardInterrupt):
            model.set_params(**rounds).fit(X, y)
    finally:
        signal.signal(signal.SIGINT, previous)
    assert time.monotonic() - sent[0] < 1
    assert fingerprint(model) == before


def fit_on_threads():
    return fingerprint(booster(n_jobs=3).fit(*numeric(40_000)))


@pytest.mark.filterwarnings("ignore:.*fork.*")
def test_forked_child_fits_after_its_parent():
    expected = fit_on_threads()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(fit_on_threads).get(timeout=120) == expected


def test_threads_fit_and_predict_at_once():
    X, y = numeric(20_000)
    model = booster(n_jobs=2).fit(X, y)
    with ThreadPoolExecutor(4) as pool:
        fits = [pool.submit(fit_on_threads) for _ in range(3)]
        for prediction in pool.map(model.predict, [X] * 8):
            assert_array_equal(prediction, model.predict(X))
    assert {fit.result() for fit in fits} == {fit_on_threads()}


def test_default_thread_count(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    assert _settings.threads(None) == _settings.threads(-1) == joblib.cpu_count()
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert [_settings.threads(n) for n in (None, -1, -9, 4)] == [1, 1, 1, 4]
