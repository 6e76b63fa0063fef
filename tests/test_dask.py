"""Dask collections with no cluster: streaming, bad input and lazy prediction."""

import gc
import weakref

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from partitions import divided, fit_divided, outcome
from scipy import sparse
from sklearn.base import clone
from tables import booster, every_model, mixed, numeric, under

import pyboost


def test_only_one_partition_is_held_at_a_time():
    X, y = numeric(4000)
    made, most = [], [0]

    def read(block):
        gc.collect(0)
        most[0] = max(most[0], sum(ref() is not None for ref in made))
        made.append(weakref.ref(block := block.copy()))
        return block

    booster().fit(da.from_array(X, (200, 5)).map_blocks(read, meta=X), y)
    assert len(made) >= 20
    assert most[0] <= 1


@pytest.mark.parametrize("loss", ["lambdamart", "custom"])
def test_what_a_cluster_refuses_streams(loss):
    X, y = numeric(1000)
    model, y, more = under(
        loss, y, early_stopping_rounds=2, eval_metric=lambda y, p, **_: np.std(p)
    )
    arguments = {"X": X, "y": y, **more}
    assert outcome(fit_divided(model, arguments)) == outcome(clone(model).fit(**arguments))


def test_blocks_of_columns_unknown_lengths_and_unknown_categories():
    X, y = numeric(900)
    lazy, is_kept = da.from_array(X, (200, 2)), y > 0
    model = booster().fit(lazy[da.from_array(is_kept, 200)], y[is_kept])
    assert outcome(model) == outcome(booster().fit(X[is_kept], y[is_kept]))

    X, y = mixed()
    frame = dd.from_pandas(X.assign(y=y).sort_values("shop"), 5, sort=False)
    frame = frame[frame["count"] > 1].astype({"shop": "category"})
    whole = frame.compute()
    model = booster().fit(frame.drop(columns="y"), frame["y"])
    assert outcome(model) == outcome(booster().fit(whole.drop(columns="y"), whole["y"]))


def test_rows_that_come_in_another_order_each_time_are_refused():
    X, y = mixed()
    frame = divided(X.assign(y=y))
    frame = frame.map_partitions(lambda p: p.sample(frac=1), meta=frame)
    with pytest.raises(ValueError, match=r"persist\(\) it"):
        booster().fit(frame.drop(columns="y"), frame["y"])


X, y = numeric()
BAD = {
    "the lengths differ": lambda: booster().fit(divided(X), divided(y[1:])),
    "is empty": lambda: booster().fit(divided(X)[:0], y[:0]),
    "rows and columns": lambda: booster().fit(divided(y), y),
    "y is None": lambda: booster().fit(divided(X), None),
    "sparse partitions": lambda: booster().fit(divided(X).map_blocks(sparse.csr_matrix), y),
    "has 4 features": lambda: booster().fit(divided(X), y, eval_set=[(divided(X[:, 1:]), y)]),
    "expecting 5": lambda: booster().fit(X, y).predict(divided(X[:, 1:])),
    "X of eval_set.* is a Dask": lambda: booster().fit(X, y, eval_set=[(divided(X), y)]),
    "is a Dask collection": lambda: pyboost.GBM().fit(divided(X), y),
    "compute": lambda: pyboost.cv(booster(), divided(X), y),
    "the limit is 2": lambda: booster().fit(da.zeros((2**31, 2), chunks=(2**28, 2)), None),
}


@pytest.mark.parametrize("message", BAD)
def test_bad_input_is_named(message):
    with pytest.raises((TypeError, ValueError), match=message):
        BAD[message]()


@pytest.mark.parametrize(("model", "X"), every_model().values(), ids=every_model())
def test_predictions_are_lazy_and_equal(model, X):
    for method in ("predict", "predict_raw", "predict_proba", "predict_contributions"):
        if call := getattr(model, method, None):
            lazy, expected = call(divided(X)), call(X)
            assert isinstance(lazy, da.Array | dd.Series)
            assert lazy.shape[1:] == expected.shape[1:]
            assert_array_equal(lazy.compute(), expected)


def test_prediction_reads_nothing_until_asked_and_outlives_a_refit():
    model = booster().fit(X, y)
    model.predict(divided(X).map_blocks(lambda _: 1 / 0, meta=X))
    lazy = model.predict(divided(X), rounds=3, base_margin=y)
    expected = model.predict(X, rounds=3, base_margin=y)
    model.fit(X, -y)
    assert_array_equal(lazy.compute(), expected)


def test_predictions_join_their_frame():
    X, y = mixed()
    X.index = X.index[::-1] * 3
    model, frame = booster().fit(X, y), dd.from_pandas(X.assign(offset=y), 4, sort=False)
    joined = frame.assign(guess=model.predict(frame, base_margin=frame["offset"])).compute()
    expected = pd.Series(model.predict(X, base_margin=y), X.index, name="guess")
    pd.testing.assert_series_equal(joined["guess"], expected)


@pytest.mark.parametrize("field", ["y", "sample_weight"])
def test_a_filter_on_only_some_columns_is_an_error(field):
    X, y = numeric()
    frame = dd.from_pandas(pd.DataFrame(X).add_prefix("x").assign(y=y**2), 3)
    kept = frame[frame["x0"] > 0]
    with pytest.raises(ValueError, match="come from one dataframe, but in a partition"):
        booster().fit(kept[["x0", "x1"]], **{"y": kept["y"], field: frame["y"]})


@pytest.mark.parametrize("loss", ["squared_error", "quantiles", "log_loss", "softmax", "pairwise"])
def test_score(loss):
    X, y = mixed(300)
    model, y, more = under(loss, y)
    frame = dd.from_pandas(X.assign(y=y), 3)
    expected = model.fit(X, y, **more).score(X, y, **more)
    assert model.score(frame, frame["y"], **more) == expected
