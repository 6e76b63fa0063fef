"""Leaks, the end of memory, and the stated limits."""

import gc
import multiprocessing
import pickle
import re
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from tables import booster, fingerprint, mixed, numeric

import pyboost

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")


def status(field):
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def in_a_new_process(function, *arguments):
    """A crash there is a BrokenProcessPool here."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def growth_over_a_thousand_fits():
    X, y = numeric(4500)
    matrix = sparse.csr_array(X * (X > 1.8))

    def fail():
        with pytest.raises(ZeroDivisionError):
            booster(n_jobs=3).fit(X, y, callbacks=[lambda _: 1 / 0])

    fits = [
        lambda: booster(n_estimators=2, n_jobs=3).fit(X, y).predict_contributions(X[:50]),
        # A new frame each time, since pandas keeps note of a frame's views for a while.
        lambda: booster(3, n_estimators=2, early_stopping_rounds=1).fit(*mixed(100, classes=3)),
        lambda: booster(n_estimators=2, objective="quantile").fit(matrix, y).predict(matrix),
        lambda: pyboost.GBM(2, n_jobs=3).fit(X, y).predict(X),
        fail,
    ]

    def reading(count):
        for index in range(count):
            fits[index % len(fits)]()
        sys._clear_type_cache()  # it holds up to 4,096 names
        gc.collect()
        return np.array([status("VmRSS"), status("Threads"), sys.getallocatedblocks()])

    before = reading(200)
    return reading(1000) - before


@on_linux
def test_a_thousand_fits_leak_nothing():
    kibibytes, threads, objects = in_a_new_process(growth_over_a_thousand_fits)
    assert threads <= 0
    assert kibibytes < 2000
    assert objects < 200


def outcomes_under_rising_caps(name):
    X, y = numeric(80_000, 10, classes=3)
    model = booster(3, n_estimators=2, n_jobs=4).fit(X[:99], y[:99])
    forest, matrix = pyboost.RandomForestRegressor(4, 6, n_jobs=4), sparse.csr_array(X)
    large = pyboost.RegTree(30, 2, n_jobs=1).fit(X[:30_000, :2], X[:30_000, 2])
    before, outcomes = fingerprint(model), []
    call = {
        "fit": lambda: model.fit(X, y),
        "sparse fit": lambda: model.fit(matrix, y),
        "forest": lambda: forest.fit(X, y),
        "weighted fit": lambda: booster(early_stopping_rounds=1, n_jobs=4).fit(X, y, y + 1),
        "pickle": lambda: pickle.loads(pickle.dumps(large)),
        "explain": lambda: model.predict_contributions(X),
    }[name]
    _, most = resource.getrlimit(resource.RLIMIT_AS)
    for spare in range(0, 2**31, 2**20):
        resource.setrlimit(resource.RLIMIT_AS, (status("VmSize") * 1024 + spare, most))
        try:
            call()
            return [*outcomes, "done"]
        except MemoryError:
            outcomes.append("refused")
        finally:
            resource.setrlimit(resource.RLIMIT_AS, (most, most))
        assert fingerprint(model) == before
    return outcomes


@on_linux
@pytest.mark.parametrize(
    "name", ["fit", "sparse fit", "weighted fit", "forest", "pickle", "explain"]
)
def test_running_out_of_memory_raises(name, monkeypatch):
    monkeypatch.setenv("MALLOC_MMAP_THRESHOLD_", "65536")  # or freed memory would be spare too
    outcomes = in_a_new_process(outcomes_under_rising_caps, name)
    assert (outcomes[0], outcomes[-1]) == ("refused", "done")


TALL = np.broadcast_to(np.float16(1), (2**31, 2))
WIDE = sparse.coo_array((2, 2**24 + 1))


@pytest.mark.parametrize(
    ("model", "X", "y", "message"),
    [
        (booster(), TALL, TALL[:, 0], "2,147,483,648 rows, and the limit is 2,147,483,647"),
        (pyboost.GBM(), TALL, TALL[:, 0], "rows, and the limit"),
        (booster(), sparse.coo_array((2**40, 2)), [0], "rows, and the limit"),
        (booster(), WIDE, [0, 1], "16,777,217 columns, and the limit is 16,777,216"),
        (booster(), TALL.T, [0, 1], "columns, and the limit"),
        (booster(2), np.zeros((10_001, 1)), np.arange(10_001), "limit is 10000 classes"),
        (booster(grow_policy="symmetric", max_depth=17), [[0]], [0], "from 1 to 16"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_past_a_limit(model, X, y, message):
    start = time.process_time()
    with pytest.raises(ValueError, match=message):
        model.fit(X, y)
    assert time.process_time() - start < 5  # reading any of these would take far longer


def test_a_tree_as_deep_as_it_has_rows():
    X = np.eye(500)
    y = 1.02 ** np.arange(500)
    model = pyboost.RegTree(10**6, 2).fit(X, y)
    assert str(model.tree_).count("\n" + "  " * 450 + "if") == 1
    assert_array_equal(model.predict(X), y)
    assert_allclose(model.predict_contributions(X[:2]).sum(axis=1), y[:2], atol=1e-3)
