"""The estimators' ways of predicting agree with each other to the bit."""

import datetime as dt
from collections import OrderedDict
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError
from tables import answers, booster, every_model, mixed, numeric

import pyboost

MODELS = every_model()
each_model = pytest.mark.parametrize(("model", "X"), MODELS.values(), ids=MODELS)
REGRESSOR, FRAME = MODELS["engine, 0 classes"]


def rows_of(X):
    return X.tolist() if isinstance(X, np.ndarray) else X.to_dict("records")


@each_model
def test_a_row_alone_gets_its_bits_in_a_batch(model, X, method):
    X = X[:60]
    labels, numbers = model.predict(X), answers(model, X)
    for i, row in enumerate(rows_of(X)):
        assert_array_equal(model.predict_row(row), labels[i])
        for alone in (X[i : i + 1], [row]):
            assert_array_equal(model.predict(alone), labels[i : i + 1], strict=True)
            assert_array_equal(answers(model, alone), numbers[i : i + 1], strict=True)
        if hasattr(model, "predict_proba"):
            assert_array_equal(model.predict_proba_row(row), numbers[i], strict=True)


ROW_FORMS = {
    "list": lambda X: X.to_numpy().tolist(),
    "tuple": lambda X: list(X.itertuples(index=False, name=None)),
    "named tuple": lambda X: list(X[X.columns[::-1]].itertuples()),
    "object array": lambda X: list(X.to_numpy()),
    "record": lambda X: list(X.to_records()),
    "series": lambda X: [row[::-1] for _, row in X.iterrows()],
    "dict with more": lambda X: [{"other": [], **row} for row in rows_of(X)],
    "ordered dict": lambda X: [OrderedDict(reversed(row.items())) for row in rows_of(X)],
    "from polars": lambda X: pl.from_pandas(X.astype({"code": int})).to_dicts(),
    "nullable": lambda X: X.convert_dtypes().to_numpy().tolist(),
    "dates as text": lambda X: rows_of(X.astype({"sold": str})),
}


@pytest.mark.parametrize("form", ROW_FORMS.values(), ids=ROW_FORMS)
def test_predict_row_takes_any_form_of_row(form):
    X = FRAME[:40]
    assert [REGRESSOR.predict_row(row) for row in form(X)] == REGRESSOR.predict(X).tolist()


FRAME_FORMS = {
    "reordered": lambda X: X[X.columns[::-1]].assign(other=1j),
    "nullable": lambda X: X.convert_dtypes(),
    "polars": lambda X: pl.from_pandas(X.astype({"code": int})),
    "polars, reordered": lambda X: pl.from_pandas(X.astype({"code": int})[X.columns[::-1]]),
    "arrow": pa.Table.from_pandas,
    "arrow batch": lambda X: pa.RecordBatch.from_pandas(X[X.columns[::-1]]),
}


def test_one_row_frames_of_changing_layout():
    frames = [form(FRAME[:20]) for form in FRAME_FORMS.values()] + [FRAME]
    for i, wanted in enumerate(REGRESSOR.predict(FRAME[:20])):
        assert [REGRESSOR.predict(frame[i : i + 1]).item() for frame in frames] == [wanted] * 7


AWKWARD = {
    "float32 levels": pd.Series([0.1, 0.2, 0.7], dtype="float32").astype("category"),
    "huge levels": pd.Series([2**53, 2**53 + 1, 2**53 + 2]).astype("category"),
    "boolean levels": pd.Series([True, False, None]).astype("category"),
    "intervals": pd.cut(pd.Series([1, 5, None]), [0, 3, 9]),
    "date levels": pd.Series(pd.date_range("2024", periods=3)).astype("category"),
    "nanoseconds": pd.Series(pd.to_datetime([100, 400, 900])),
    "zoned": pd.Series(pd.date_range("2024", periods=3, freq="h", tz="Asia/Tokyo")),
    "periods": pd.Series(pd.period_range("2024", periods=3, freq="M")),
    "durations": pd.Series(pd.to_timedelta([1, 2, None], "s")),
    "times": pd.Series([dt.time(1), dt.time(2), None]),
    "decimals": pd.Series([Decimal("0.1"), Decimal(2), None]),
    "half floats": pd.Series([0.1, 2, np.inf], dtype="float16"),
    "sparse": pd.Series([0, 2, np.nan], dtype=pd.SparseDtype(float, 0)),
    "bytes": pd.Series([b"a", b"b", b"\xff"]),
}


@pytest.mark.parametrize("name", AWKWARD)
@pytest.mark.parametrize("others", [0, 1, 9])
def test_one_row_of_an_awkward_type(name, others):
    column = AWKWARD[name].iloc[[0, 1, 2] * 20].reset_index(drop=True)
    X = pd.DataFrame({"value": column} | {f"x{i}": 0.5 for i in range(others)})
    model = booster().fit(X, [1, 5, 9] * 20)
    wanted = model.predict(X)[:3].tolist()
    assert len(set(wanted)) == 3
    assert [model.predict(X[i : i + 1]).item() for i in range(3)] == wanted
    if name == "nanoseconds":
        assert [model.predict(pl.from_pandas(X)[i]).item() for i in range(3)] == wanted


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"size": "big"}, ValueError, "'size' held numbers at fit, but now holds text"),
        ({"colour": 3}, ValueError, "'colour' held text at fit, but now holds numbers"),
        ({"code": "10"}, ValueError, "'code' held numbers at fit, but now holds text"),
        ({"sold": 5.0}, ValueError, "'sold' held dates at fit"),
        ({"size": {}}, TypeError, "'size' cannot be used"),
        ({"size": 1j}, ValueError, "Complex"),
    ],
)
def test_predict_row_names_a_bad_value(change, error, message):
    with pytest.raises(error, match=message):
        REGRESSOR.predict_row(rows_of(FRAME)[20] | change)


@pytest.mark.parametrize(
    ("row", "error", "message"),
    [
        ({"size": 1}, ValueError, "lacks columns .* 'colour'"),
        ([1.0, 2.0], ValueError, "2 features, but BoostRegressor is expecting 6"),
        (np.zeros((1, 6)), ValueError, "one dimension"),
        ("sixsix", TypeError, "sequence or a dict"),
        (5, TypeError, "sequence or a dict"),
        (FRAME[:1], TypeError, "sequence or a dict"),
    ],
)
def test_predict_row_refuses_a_bad_row(row, error, message):
    with pytest.raises(error, match=message):
        REGRESSOR.predict_row(row)


def test_a_dict_needs_a_model_with_column_names():
    with pytest.raises(ValueError, match="fitted without column names"):
        MODELS["GBM"][0].predict_row(dict.fromkeys("abcde", 0))


def test_article_models_refuse_a_missing_value_in_one_row():
    model, row = MODELS["GBM"][0], [0, np.nan, 0, 0, 0]
    for call, X in [(model.predict_row, row), (model.predict, np.array([row]))]:
        with pytest.raises(ValueError, match="column 1 contains NaN"):
            call(X)


def test_unfitted_models_say_so(tmp_path):
    model = pyboost.BoostClassifier()
    for call in (model.predict_row, model.predict_proba_row, model.apply, model.encode):
        with pytest.raises(NotFittedError):
            call([1.0])
    for call in (model.to_onnx, model.to_treelite, lambda: model.save(tmp_path / "model")):
        with pytest.raises(NotFittedError):
            call()


@each_model
def test_stages_equal_round_limits(model, X, method):
    stages = list(model.staged_predict(X))
    assert_array_equal(stages[-1], model.predict(X))
    for rounds, stage in enumerate(stages, start=1):
        assert_array_equal(stage, model.predict(X, rounds=rounds))
    for rounds, stage in enumerate(
        getattr(model, "staged_predict_proba", lambda X: [])(X), start=1
    ):
        assert_array_equal(stage, model.predict_proba(X, rounds=rounds))


@pytest.mark.parametrize("classes", [0, 4])
def test_a_round_limit_gives_the_shorter_fit(classes):
    X, y = mixed(classes=classes)
    short, long = (booster(classes, n_estimators=rounds).fit(X, y) for rounds in (3, 9))
    assert_array_equal(answers(long, X, rounds=3), answers(short, X))
    assert_array_equal(long.apply(X, rounds=3), short.apply(X))


def test_stages_in_several_batches(monkeypatch):
    X, y = numeric()
    model = booster(n_estimators=40).fit(X, y)
    whole = list(model.staged_predict(X))
    monkeypatch.setattr(pyboost._base, "_STAGED_VALUES", 1)
    for stage, wanted in zip(model.staged_predict(X), whole, strict=True):
        assert_array_equal(stage, wanted)
        stage += 1  # which must not reach the next


@pytest.mark.parametrize("rounds", [0, 7, -1, 2.0, True])
def test_a_round_limit_must_be_in_range(rounds):
    with pytest.raises(ValueError, match="rounds must be a whole number from 1 to 6"):
        REGRESSOR.predict(FRAME[:1], rounds=rounds)


@each_model
def test_leaves_add_up_to_the_scores(model, X, method):
    leaves = model.apply(X)
    scores = np.tile(model._forest.start, (len(X), 1))
    for tree, nodes in zip(model.trees_, leaves.T, strict=True):
        assert (tree.feature[nodes] == -1).all()
        scores[:, tree.output] += tree.scale * tree.value[nodes]
    assert_array_equal(scores.squeeze(), model.predict_raw(X))


def test_many_threads_predict_on_one_fresh_model():
    X, y = numeric(3000, classes=3, missing=0.1)
    wanted = booster(3).fit(X, y).predict_proba(X)
    for _ in range(5):
        model = booster(3).fit(X, y)
        sizes = [3000, 1, 3000, 7, 600] * 8
        with ThreadPoolExecutor(8) as pool:
            found = pool.map(model.predict_proba, [X[:size] for size in sizes])
        for size, probabilities in zip(sizes, found, strict=True):
            assert_array_equal(probabilities, wanted[:size])


def test_binary_gbm_says_yes_from_a_probability_of_a_half():
    model = MODELS["BinaryGBM"][0]
    cut = model._highest_negative
    scores = np.array([[cut], [np.nextafter(cut, 1)]])
    assert (pyboost._core.apply_link(scores, model._link)[:, 1] >= 0.5).tolist() == [False, True]
    assert_allclose(cut, 0, atol=1e-16)
