"""The same numbers give the same model, whatever holds them."""

import tracemalloc
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from tables import booster, fingerprint, numeric

X, y = numeric(300, 4)
X = np.abs(X * 20).round() * (X > -0.3)
NAMES = ["a", "b", "c", "d"]
EXPECTED = booster().fit(X, y)


def unaligned(matrix):
    return np.frombuffer(b"\0" + matrix.tobytes(), offset=1).reshape(matrix.shape)


def arrow(matrix):
    return pa.table(dict(zip(NAMES, matrix.T, strict=True)))


def with_repeated_entries(matrix):
    csr = sparse.csr_array(matrix / 2)
    parts = np.repeat(csr.data, 2), np.repeat(csr.indices, 2), csr.indptr * 2
    return sparse.csr_array(parts, shape=matrix.shape)


FORMS = {
    **{
        code: lambda m, code=code: m.astype(code)
        for code in ["i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "g", ">f8", "O"]
    },
    "fortran": np.asfortranarray,
    "strided": lambda m: np.repeat(np.repeat(m, 2, axis=0), 3, axis=1)[::2, ::3],
    "reversed": lambda m: m[::-1, ::-1].copy()[::-1, ::-1],
    "unaligned and read-only": unaligned,
    "masked": np.ma.masked_invalid,
    "records": lambda m: np.rec.fromarrays(m.T, names=NAMES),
    "lists": lambda m: m.tolist(),
    "dict of columns": lambda m: dict(zip(NAMES, m.T, strict=True)),
    "tuples": lambda m: tuple(map(tuple, m)),
    "pandas": lambda m: pd.DataFrame(m, columns=NAMES, index=np.arange(len(m))[::-1]),
    "pandas unnamed": pd.DataFrame,
    "pandas nullable": lambda m: pd.DataFrame(m).convert_dtypes(),
    "pandas arrow": lambda m: pd.DataFrame(m).convert_dtypes(dtype_backend="pyarrow"),
    "pandas sparse": lambda m: pd.DataFrame(m).astype(pd.SparseDtype(float, 0)),
    "pandas part sparse": lambda m: pd.DataFrame(m).astype({1: pd.SparseDtype(int, 0)}),
    "pandas sparse, filled with 3": lambda m: pd.DataFrame(m).astype(pd.SparseDtype(float, 3)),
    "polars": lambda m: pl.DataFrame(m, schema=NAMES),
    "arrow": arrow,
    "arrow chunked": lambda m: pa.concat_tables([arrow(m[:100]), arrow(m[100:])]),
    "arrow batch": lambda m: arrow(m).to_batches()[0],
    "csr matrix": sparse.csr_matrix,
    "csr int8": lambda m: sparse.csr_array(m.astype(np.int8)),
    "csr with repeats": with_repeated_entries,
    **{name: getattr(sparse, f"{name}_array") for name in ["csc", "coo", "lil", "dok", "bsr"]},
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_form_changes_nothing(form):
    assert fingerprint(booster().fit(form(X), y)) == fingerprint(EXPECTED)
    assert_array_equal(EXPECTED.predict(form(X)), EXPECTED.predict(X))


def test_memory_mapped(tmp_path):
    np.save(tmp_path / "X.npy", X)
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    assert_array_equal(booster().fit(mapped, y).predict(mapped), EXPECTED.predict(X))


def test_masked_values_are_missing():
    masked = np.ma.masked_greater(X.astype(int), 25)
    plain = np.where(X > 25, np.nan, X)
    assert fingerprint(booster().fit(masked, y)) == fingerprint(booster().fit(plain, y))


def test_list_of_mixed_rows():
    rows = [[i % 3, "abcd"[i % 4], None if i % 5 else 1.5] for i in range(300)]
    frame = pd.DataFrame(rows)
    assert fingerprint(booster().fit(rows, y)) == fingerprint(booster().fit(frame, y))


@pytest.mark.parametrize(
    "form", [list, tuple, pd.Series, pl.Series, pa.array, lambda v: pa.chunked_array([v])]
)
def test_target_and_weight_containers(form):
    weights, labels = np.arange(300) % 3 + 0.5, np.where(y > 0, "up", "down").tolist()
    for classes, targets in [(0, y.tolist()), (2, labels)]:
        model = booster(classes).fit(X, form(targets), form(weights.tolist()))
        expected = booster(classes).fit(X, np.array(targets), weights)
        assert fingerprint(model) == fingerprint(expected)
        assert model.predict(X).tolist() == expected.predict(X).tolist()


@pytest.mark.parametrize(
    "labels",
    [
        np.array([-7, 0, 2**62, 2**62 + 1]),
        np.array([0.5, 1.0, 1.5]),
        np.array([False, True]),
        np.array([False, True], dtype=object),
        np.array([-1, 2**63 + 1, 2**63 + 2], dtype=object),
        np.array([Decimal("0.1"), Decimal("0.2")]),
        np.array(["", "a b", "\u00e9"]),
        pd.array(["x", "y", "z"], dtype="string"),
        pd.array([1, 5], dtype="Int64"),
        pd.Categorical(["low", "high"], categories=["low", "unused", "high"]),
    ],
    ids=lambda labels: str(labels.dtype),
)
def test_labels_come_back_as_they_went_in(labels):
    index = np.arange(120) % len(labels)
    targets = pd.Series(labels[index])
    model = booster(2).fit(index[:, None], targets)
    assert model.classes_.tolist() == sorted(labels)
    assert model.predict(index[:, None]).tolist() == targets.tolist()
    assert model.score(index[:, None], targets) == 1


@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame, pl.DataFrame])
def test_table_is_not_copied(form):
    table = form(np.random.default_rng(0).random((20_000, 100), dtype=np.float32))
    weights = np.arange(20_000) % 5
    tracemalloc.start()
    booster(n_estimators=1, early_stopping_rounds=1).fit(table, weights, weights).predict(table)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20_000 * 100 * 4 / 3


def test_sparse_table_far_too_large_to_make_dense():
    rows = 200_000
    columns = np.where(np.arange(rows) % 2, np.arange(rows), 0)
    matrix = sparse.csr_array((np.ones(rows), (np.arange(rows), columns)), shape=(rows, 300_000))
    assert (
        booster(2, n_estimators=2, learning_rate=1)
        .fit(matrix, columns == 0)
        .score(matrix, columns == 0)
        == 1
    )


@pytest.mark.parametrize(
    "values",
    [
        pd.Categorical([30, 10, 20, 10] * 25),
        pd.period_range("2024-01", periods=100, freq="M"),
        pd.array([2**53, 2**53 + 1, None, 5] * 25, "Int64"),
    ],
    ids=["categorical", "periods", "large integers"],
)
def test_a_dict_of_series_is_its_frame(values):
    frame, y = pd.DataFrame({"a": values}), np.arange(100) % 4.0
    marked = ["a"] if values.dtype == "Int64" else None
    whole, apart = (
        booster(categorical_features=marked).fit(X, y) for X in (frame, dict(frame.items()))
    )
    assert apart.trees_to_text() == whole.trees_to_text()


def test_large_sparse_integers_stay_apart():
    ids = pd.arrays.SparseArray([2**53, 2**53 + 1, 0] * 20)
    frame = pd.DataFrame({"id": ids, "x": pd.arrays.SparseArray(np.zeros(60), fill_value=0)})
    model = booster(categorical_features=["id"]).fit(frame, [0, 9, 5] * 20)
    assert len(set(model.predict(frame))) == 3


def test_an_empty_sparse_vector():
    with pytest.raises(ValueError, match="X is empty"):
        booster().fit(sparse.coo_array(np.zeros(0)), [])
