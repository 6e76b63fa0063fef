"""Column types and names, and columns whose type changes between fit and predict."""

import datetime as dt
import io
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from tables import ONE_EXACT_TREE, booster, fingerprint, numeric

y = np.arange(40.0) % 8
EXACT = {**ONE_EXACT_TREE, "max_depth": None}


def repeated(values):
    """Seven values and a missing one, each with its own target."""
    return [*values, None] * 5


def frames(values, pandas=(), polars=(), arrow=()):
    return [
        pd.DataFrame({"x": pd.Series(values, dtype=object)}),
        pl.DataFrame({"x": values}),
        pa.table({"x": values}),
        pa.table({"x": values}).to_pandas(types_mapper=pd.ArrowDtype),
        *(pd.DataFrame({"x": pd.Series(values, dtype=dtype)}) for dtype in pandas),
        *(pl.DataFrame({"x": values}).cast(dtype) for dtype in polars),
        *(pa.table({"x": pa.array(values).cast(dtype)}) for dtype in arrow),
    ]


DAYS = [dt.datetime(1969, 12, 28) + dt.timedelta(days=i) for i in range(7)]
INSTANTS = [dt.datetime(2024, 3, 10, 7, tzinfo=dt.UTC) + dt.timedelta(seconds=i) for i in range(7)]
GROUPS = {
    "integers": frames(
        repeated(range(-3, 4)),
        pandas=["Int8", "Int64", "Float32", "float64"],
        polars=[pl.Int16, pl.Float32, pl.Decimal(10, 2), pl.Int128],
        arrow=[pa.int8(), pa.float64()],
    ),
    "decimals": frames(repeated([Decimal(i) / 10 + 1 for i in range(7)]), pandas=["float64"]),
    "dates": frames(repeated([day.date() for day in DAYS]), arrow=[pa.date64()])
    + frames(repeated(DAYS), pandas=["datetime64[s]", "datetime64[ns]", "period[D]"])
    + frames(repeated([day.date().isoformat() for day in DAYS])),
    "instants": frames(
        repeated(INSTANTS),
        pandas=["datetime64[ns, America/New_York]", "datetime64[s, Asia/Kolkata]"],
        polars=[pl.Datetime("ms", "Asia/Tokyo"), pl.Datetime("ns", "UTC")],
        arrow=[pa.timestamp("s", "+05:30"), pa.timestamp("ns", "Europe/Paris")],
    ),
    "instants as text": frames(repeated(INSTANTS))[:1]
    + frames(
        repeated([t.astimezone(dt.timezone(dt.timedelta(hours=2))).isoformat() for t in INSTANTS])
    ),
    "durations": frames(
        repeated([dt.timedelta(seconds=i - 3) for i in range(7)]),
        pandas=["timedelta64[s]", "timedelta64[ns]"],
        polars=[pl.Duration("ms")],
        arrow=[pa.duration("ns")],
    ),
    "times": frames(repeated([dt.time(9, 30, i) for i in range(7)]), arrow=[pa.time32("s")]),
    "text": frames(
        repeated(["", "a", "A", "nan", "None", "\u00e9", "\U0001f600"]),
        pandas=["string", "string[python]", "category"],
        polars=[pl.Categorical, pl.Binary],
        arrow=[pa.large_string(), pa.string_view(), pa.dictionary(pa.int8(), pa.string())],
    ),
}


@pytest.mark.parametrize(
    ("group", "index"), [(name, i) for name, group in GROUPS.items() for i in range(len(group))]
)
def test_same_values_in_any_type_and_library(group, index):
    first, frame = GROUPS[group][0], GROUPS[group][index]
    expected = booster(**EXACT).fit(first, y)
    assert fingerprint(booster(**EXACT).fit(frame, y)) == fingerprint(expected)
    assert_allclose(expected.predict(frame), y, atol=1e-12)


@pytest.mark.parametrize("frame", frames([True, False, None, True] * 10, pandas=["boolean"]))
def test_booleans(frame):
    expected = booster().fit(np.array([[1], [0], [np.nan], [1]] * 10), y)
    assert fingerprint(booster().fit(frame, y)) == fingerprint(expected)


def test_dates_are_ordered_and_thresholds_are_microseconds():
    days = np.arange("2024-01-01", "2024-01-11", dtype="datetime64[D]")[:, None]
    model = booster(**ONE_EXACT_TREE).fit(days, np.arange(10) >= 5)
    assert np.datetime64(int(model.trees_[0].threshold[0]), "us") == np.datetime64("2024-01-05T12")
    assert_allclose(model.predict([[dt.date(1, 1, 1)], [dt.date(9999, 1, 1)]]), [0, 1], atol=1e-12)


NAMES = ["a b", "[x] <1>", "\u00e9\n\"'", "", "^.*$"]


@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame, pa.table])
def test_columns_match_by_name(library):
    X, target = numeric()
    columns = dict(zip(NAMES, X.T, strict=True))
    model = booster().fit(library(columns), target)
    assert model.feature_names_in_.tolist() == NAMES
    shuffled = {"extra": [[1]] * len(X)} | dict(reversed(columns.items()))
    assert_array_equal(model.predict(library(shuffled)), model.predict(X))
    del columns["a b"]
    with pytest.raises(ValueError, match=r"lacks columns .*'a b'"):
        model.predict(library(columns))


@pytest.mark.parametrize("names", [[4, 3, 2, 1, 0], [("a", i) for i in range(5)], [*"abc", 1, 2.5]])
def test_names_that_are_not_strings(names):
    X, target = numeric()
    frame = pd.DataFrame(X, columns=pd.Index(names))
    model = booster().fit(frame, target)
    assert_array_equal(model.predict(frame.iloc[:, ::-1]), model.predict(X))
    assert not hasattr(model, "feature_names_in_")


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame(np.column_stack([y, y, y]), columns=["a", "b", "b"]),
        pa.table([y, y, y], names=["a", "b", "b"]),
    ],
)
def test_repeated_names_matter_only_if_used(frame):
    with pytest.raises(ValueError, match="more than one column named 'b'"):
        booster().fit(frame, y)
    model = booster().fit(pd.DataFrame({"a": y}), y)
    assert_array_equal(model.predict(frame), model.predict(y[:, None]))


@pytest.mark.parametrize(
    ("fitted", "later", "message"),
    [
        (y, ["1.5", "n/a"], "column 'x' held numbers at fit, but now holds text, such as 'n/a'"),
        (y, ["1.5", "(2)"], r"now holds text, such as '\(2\)'"),
        (y, ["1.5"], "now holds text, such as '1.5'"),
        (y, [1.5, "?"], r"now holds text, such as '\?'"),
        (y, pd.Categorical(["a"]), "now holds text, such as 'a'"),
        (y, DAYS, "held numbers at fit, but now holds dates"),
        (repeated(DAYS), ["01/02/2024"], "held dates at fit, but now holds text"),
        (repeated(DAYS), [17], "held dates at fit, but now holds numbers, such as 17"),
        (repeated("1234567"), [3], "held text at fit, but now holds numbers, such as 3"),
        (pd.Categorical(y), ["3"], "held numbers at fit, but now holds text, such as '3'"),
        (pd.cut(y, 4), [3], "held objects at fit, but now holds numbers"),
        (pd.Categorical(repeated(DAYS)), [3], "held dates at fit, but now holds numbers"),
    ],
)
def test_changed_type_is_named(fitted, later, message):
    model = booster().fit(pd.DataFrame({"x": fitted}), y)
    with pytest.raises(ValueError, match=message):
        model.predict(pd.DataFrame({"x": later}))


@pytest.mark.parametrize("group", GROUPS)
@pytest.mark.parametrize("empty", frames([None], ["float64", "string"], [pl.String, pl.Date]))
def test_an_empty_column_is_missing_whatever_its_type(group, empty):
    assert_allclose(booster(**EXACT).fit(GROUPS[group][0], y).predict(empty), 7)


PRICES = [f"{i * 1.25:.2f}" for i in range(40)]


@pytest.mark.parametrize(
    ("texts", "cause"),
    [
        ([*PRICES[1:], " "], "a blank, ' '"),
        ([*map(str, range(39)), " "], "a blank"),
        ([*PRICES[1:], "?"], r"'\?' is not a number"),
        ([text.replace(".", ",") for text in PRICES], "decimal comma"),
        ([f"{i * 1000:,}" for i in range(40)], "thousands separator"),
        ([f"${text}" for text in PRICES], "a unit"),
        ([f"\u20b9{i},66,000" for i in range(40)], "thousands separator"),
        ([f"{text}%" for text in PRICES], "a unit"),
    ],
)
def test_numbers_loaded_as_text_are_refused(texts, cause):
    frame = pd.read_csv(io.StringIO("id;price\n" + "\n".join(f"1;{t}" for t in texts)), sep=";")
    with pytest.raises(ValueError, match=f"column 'price' is text, but nearly all .*{cause}"):
        booster().fit(frame, y)
    declared = booster().fit(frame.astype({"price": "category"}), y)
    assert fingerprint(booster(categorical_features=["price"]).fit(frame, y)) == fingerprint(
        declared
    )


def test_decimals_stored_as_text_are_refused():
    with pytest.raises(ValueError, match=r"stored as text, such as '0\.00'"):
        booster().fit(pl.DataFrame({"price": PRICES}), y)


@pytest.mark.parametrize(
    "texts", [[f"{i % 20:05}" for i in range(40)], ["1", "2", "3", "4+"] * 10], ids=["zip", "grade"]
)
def test_codes_that_look_like_numbers_are_categories(texts):
    tree = booster().fit(pd.DataFrame({"code": texts}), y).trees_[0]
    assert tree.test[0] == "level"


def test_whole_numbers_as_text_could_be_codes_so_they_get_a_warning():
    with pytest.warns(UserWarning, match=r"column 'n' holds whole numbers .* 40 levels"):
        booster().fit(pd.DataFrame({"n": [str(i) for i in range(40)]}), y)


@pytest.mark.parametrize("stray", ["?", dt.datetime(2024, 1, 2)])
def test_a_stray_value_is_found_even_in_a_row_that_is_not_trained_on(stray):
    with pytest.raises(ValueError, match="is not a number"):
        booster().fit(pd.DataFrame({"n": [stray, *range(39)]}), y, np.arange(40))


@pytest.mark.parametrize("form", ["%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d %b %Y", "%Y/%m/%d %H:%M"])
def test_ambiguous_dates_as_text_are_refused(form):
    with pytest.raises(ValueError, match=r"column 'day' is text, but nearly all .* are dates"):
        booster().fit({"day": pd.date_range("2024-01-01", periods=40).strftime(form)}, y)


def test_a_column_that_was_empty_at_fit_may_hold_anything():
    model = booster().fit(pd.DataFrame({"x": y, "note": np.nan}), y)
    assert_array_equal(model.predict({"x": [1], "note": ["late"]}), model.predict([[1, np.nan]]))


def test_rows_that_carry_names_match_by_name():
    frame = pd.DataFrame({"a": y, "b": y % 3})
    model, swapped = booster().fit(frame, y), frame[["b", "a"]]
    for rows in [
        swapped.itertuples(),
        swapped.to_dict("records"),
        [r for _, r in swapped.iterrows()],
    ]:
        assert_array_equal(model.predict(list(rows)), model.predict(frame))


def test_polars_text_column_whose_name_looks_like_a_pattern():
    frame = pl.DataFrame({"^a$": repeated("abcdefg")})
    assert_allclose(booster(**EXACT).fit(frame, y).predict(frame), y, atol=1e-12)
