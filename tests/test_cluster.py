"""Fits on a real cluster: worker processes on loopback."""

import os
import signal
import time
import weakref

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pytest
from distributed import Client, LocalCluster, wait
from numpy.testing import assert_array_equal
from partitions import CASES, divided, fit_divided, outcome
from sklearn.base import clone
from tables import booster, mixed, numeric

import pyboost
from pyboost._dask import cluster
from pyboost._dask.channel import Lost
from pyboost.callbacks import Checkpoint


@pytest.fixture(scope="module")
def shared_client():
    options = {"threads_per_worker": 1, "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with (
        LocalCluster(n_workers=3, host="127.0.0.1", **options) as local,
        Client(local, set_as_default=False) as client,
    ):
        yield client


def members(dask_worker):
    office = dask_worker.extensions.get("pyboost")
    return [desk.member for desk in office.desks.values()] if office else []


def count_members(dask_worker):
    return len(members(dask_worker))


def eventually(holds):
    deadline = time.monotonic() + 30
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.fixture
def client(shared_client):
    """It is the current one, and no test may leave anything on its workers."""
    shared_client.wait_for_workers(3, timeout=60)
    with shared_client.as_current():
        yield shared_client
    eventually(lambda: not any(shared_client.run(count_members).values()))


def kill(client, rank):
    pids = client.run(os.getpid)
    os.kill(pids[sorted(pids)[rank]], signal.SIGKILL)


def at_round(number, action):
    def callback(progress):
        if progress.round == number:
            action()

    return callback


@pytest.mark.parametrize(
    "name",
    ["sampled", "categories", "sorted classes", "stopping on a set", "quantiles", "three rows"],
)
def test_same_bits_as_one_process(name, client):
    model, arguments = CASES[name]()
    assert outcome(fit_divided(model, arguments)) == outcome(clone(model).fit(**arguments))


def test_parquet_with_its_label_and_local_validation(client, tmp_path):
    X, y = mixed(classes=2)
    X.assign(label=y).to_parquet(tmp_path / "rows.parquet", row_group_size=400)
    frame = dd.read_parquet(tmp_path / "rows.parquet", split_row_groups=True)
    sets, seen = [mixed(300, seed=1, classes=2)], []
    watch = at_round(1, lambda: seen.extend(client.run(count_members).values()))
    model = booster(2, n_estimators=3)
    model.fit(frame.drop(columns="label"), frame["label"], eval_set=sets, callbacks=[watch])
    assert seen == [1, 1, 1]
    assert model._forest.to_bytes() == clone(model).fit(X, y, eval_set=sets)._forest.to_bytes()
    assert_array_equal(model.predict_proba(frame).compute(), model.predict_proba(X))
    assert_array_equal(model.predict(frame).compute(), model.predict(X))


def test_the_default_mode(client):
    X, y = numeric(600, classes=2)
    model = pyboost.BoostClassifier(learning_rate=0.6, max_depth=1).fit(divided(X), y)
    X_test, y_test = numeric(2000, classes=2, seed=1)
    assert model.choices_["folds"] == 1
    assert model.score(X_test, y_test) > 0.75


def test_a_checkpoint_resumes(client, tmp_path):
    (X, y), saving = mixed(), Checkpoint(tmp_path / "model", every=1)
    booster(n_estimators=2).fit(divided(X), y, callbacks=[saving])
    rounds = []
    model = booster(n_estimators=4)
    model.fit(divided(X, 1), y, callbacks=[saving, lambda progress: rounds.append(progress.round)])
    assert rounds == [2, 3]
    assert outcome(model) == outcome(clone(model).fit(X, y))


def test_one_member_s_bad_row_ends_the_fit(client):
    X, y = numeric(900)
    model = booster().fit(X, y)
    before, y[800] = outcome(model), np.nan
    with pytest.raises(ValueError, match="y contains NaN"):
        model.fit(divided(X), divided(y))
    assert outcome(model) == before


def test_a_cancelled_fit_frees_the_workers(client):
    def note_bins(dask_worker):
        (member,) = members(dask_worker)
        dask_worker.bins = weakref.ref(member._columns[0][0].base)

    def interrupt():
        client.run(note_bins)
        raise KeyboardInterrupt

    X, y = numeric()
    with pytest.raises(KeyboardInterrupt):
        booster().fit(divided(X), y, callbacks=[at_round(2, interrupt)])
    assert all(client.run(lambda dask_worker: dask_worker.bins() is None).values())
    eventually(lambda: not any(client.run(lambda dask_worker: len(dask_worker.data)).values()))


def test_a_fit_within_a_task(client):
    X, y = numeric()
    model = client.submit(lambda: booster(n_estimators=2).fit(da.from_array(X, 99), y)).result()
    assert outcome(model) == outcome(clone(model).fit(X, y))


@pytest.mark.parametrize(
    ("name", "model", "more"),
    [
        ("BoostRanker", pyboost.BoostRanker(2), {"qid": np.zeros(400)}),
        ("custom objective", booster(objective=lambda y, s: (s - y, s)), {}),
        ("eval_metric function", booster(eval_metric=["mae", lambda y, p: 0]), {}),
        ("groups", booster(), {"groups": np.zeros(400)}),
        ("cv", pyboost.BoostRegressor(cv=3), {}),
        ("init_model", booster(), {"init_model": booster().fit(*numeric())}),
    ],
)
def test_refused_by_name_before_any_work(name, model, more, client):
    X, y = numeric()
    unreadable = divided(X).map_blocks(lambda _: 1 / 0, meta=X)
    with pytest.raises(TypeError, match=f"{name} cannot be"):
        model.fit(unreadable, y, **more)


def test_a_killed_worker_changes_nothing(client):
    model, arguments = CASES["stopping on a set"]()
    model.set_params(subsample=0.7, learning_rate=0.6)
    expected, rounds = outcome(clone(model).fit(**arguments)), []
    callbacks = [at_round(2, lambda: kill(client, 0)), lambda now: rounds.append(now.round)]
    assert outcome(fit_divided(model, arguments | {"callbacks": callbacks})) == expected
    assert rounds == list(range(max(rounds[-1], 4) + 1))


def test_rounds_that_the_client_has_not_heard_of_are_kept(client, monkeypatch):
    X, y = numeric(3000)
    model, asked, call = booster(n_estimators=20, max_depth=2), [], cluster.Cluster.call

    def rounds_done(dask_worker):
        return len(members(dask_worker)[0].latest_rounds())

    def kill_in_the_second_batch(crew, method, *arguments, **options):
        if method == "add_rounds":
            asked.append(arguments[0])
            if len(asked) == 2:
                for rank in range(crew.size):
                    crew._request(rank, method, arguments[0], 9, *arguments[2:])
                eventually(lambda: set(client.run(rounds_done).values()) == {9})
                kill(client, 0)
                raise Lost("killed")
        return call(crew, method, *arguments, **options)

    monkeypatch.setattr(cluster.Cluster, "call", kill_in_the_second_batch)
    assert outcome(clone(model).fit(divided(X), y)) == outcome(model.fit(X, y))
    assert asked[:3] == [0, 1, 10]


def test_a_loss_just_after_a_round_keeps_its_metrics(client, monkeypatch):
    (X, y), asked, call = numeric(), [], cluster.Cluster.call

    def lose_the_second_reply(crew, method, *arguments, **options):
        replies = call(crew, method, *arguments, **options)
        asked.append(method)
        if method == "add_rounds" and asked.count(method) == 2:
            raise Lost("gone")
        return replies

    monkeypatch.setattr(cluster.Cluster, "call", lose_the_second_reply)
    models = (booster(n_estimators=3).fit(one, y, eval_set=[(X, y)]) for one in (divided(X), X))
    assert outcome(next(models)) == outcome(next(models))


def test_data_that_cannot_be_recomputed(client):
    X, y = numeric()
    worker = min(client.nthreads())
    part = client.scatter(X, workers=[worker], hash=False)
    scattered = da.from_delayed(part, X.shape, X.dtype)
    with pytest.raises(RuntimeError, match="cannot compute some of the fit's data"):
        booster().fit(scattered, y, callbacks=[at_round(2, lambda: kill(client, 0))])


def test_data_tied_to_a_worker_that_is_gone(client, monkeypatch):
    monkeypatch.setattr(cluster, "STALL_SECONDS", 1)
    X, y = numeric()
    tied = client.persist(da.from_array(X, 200) + 1, workers=[min(client.nthreads())])
    wait(tied)
    with pytest.raises(RuntimeError, match="tied to workers that are gone"):
        booster().fit(tied, y, callbacks=[at_round(2, lambda: kill(client, 0))])
