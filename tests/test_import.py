"""Imported models against their sources' own predictions."""

import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pytest
import xgboost
from lightgbm import LGBMClassifier, LGBMRanker
from numpy.testing import assert_allclose, assert_array_equal
from peers import categorical_frame, coded_array, exact, hist, lgb, xgb
from scipy import sparse
from sklearn.ensemble import (
    AdaBoostRegressor,
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
)
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression
from tables import answers, numeric, onnx_session
from xgboost import XGBClassifier, XGBRanker

import pyboost
from pyboost._import import ubjson

pytestmark = pytest.mark.filterwarnings("ignore:::(xgboost|lightgbm|sklearn)", "ignore:.*gblinear")


def check(source, X, tmp_path=None):
    model = pyboost.import_model(source)
    is_classifier = hasattr(source, "classes_")
    wanted = source.predict_proba(X) if is_classifier else source.predict(X)
    found = answers(model, X)
    assert_allclose(found, wanted, rtol=1e-5, atol=1e-5)
    assert np.ptp(wanted, axis=0).min() > 0
    if is_classifier:
        assert_array_equal(model.predict(X), source.predict(X))
    for i in range(15):
        assert_array_equal(answers(model, X[i : i + 1]), found[i : i + 1])
    if tmp_path:
        model.save(tmp_path / "model")
        assert_array_equal(answers(pyboost.load(tmp_path / "model"), X), found)
    return model


def beside_thresholds(model, X):
    """Rows on each threshold, and on the doubles and floats next to it."""
    rows = []
    for tree in model.trees_:
        for column, threshold in zip(tree.feature, tree.threshold, strict=True):
            if abs(threshold) < 1e30:
                for value in (threshold, np.float32(threshold)):
                    for toward in (value, np.float32(-np.inf), np.float32(np.inf)):
                        rows.append(X[len(rows) % len(X)].copy())
                        rows[-1][column] = np.nextafter(value, toward)
    return np.array(rows)


# Each with its number of classes.
SOURCES = {
    **{
        f"xgboost {name}": (xgb(objective=name), 0)
        for name in [
            "reg:squarederror",
            "reg:absoluteerror",
            "reg:pseudohubererror",
            "reg:squaredlogerror",
            "reg:logistic",
            "binary:logistic",
            "binary:logitraw",
            "count:poisson",
            "reg:gamma",
            "reg:tweedie",
            "survival:cox",
        ]
    },
    "xgboost quantiles": (xgb(objective="reg:quantileerror", quantile_alpha=0.2), 0),
    "xgboost binary": (xgb(XGBClassifier, base_score=0.2), 2),
    "xgboost multiclass": (xgb(XGBClassifier), 3),
    "xgboost softmax": (xgb(XGBClassifier, objective="multi:softmax", num_parallel_tree=2), 3),
    "xgboost vector leaves": (xgb(XGBClassifier, multi_strategy="multi_output_tree"), 3),
    "xgboost pruned": (xgb(tree_method="exact", gamma=0.05, enable_categorical=False), 0),
    "xgboost dart": (xgb(booster="dart", rate_drop=0.5), 0),
    "xgboost forest": (xgb(num_parallel_tree=3, subsample=0.5), 0),
    "xgboost missing=0": (xgb(missing=0), 0),
    "xgboost missing=0.3": (xgb(missing=0.3), 0),
    "xgboost custom": (xgb(objective=lambda y, s: (s - y, np.ones(len(y)))), 0),
    **{
        f"lightgbm {name}": (lgb(objective=name), 0)
        for name in [
            "l2",
            "l1",
            "huber",
            "fair",
            "quantile",
            "mape",
            "poisson",
            "gamma",
            "tweedie",
            "cross_entropy",
        ]
    },
    "lightgbm binary": (lgb(LGBMClassifier), 2),
    "lightgbm steep": (lgb(LGBMClassifier, sigmoid=2.5), 2),
    "lightgbm multiclass": (lgb(LGBMClassifier), 3),
    "lightgbm dart": (lgb(boosting_type="dart"), 0),
    "lightgbm forest": (
        lgb(LGBMClassifier, boosting_type="rf", subsample=0.5, subsample_freq=1),
        2,
    ),
    "lightgbm zero_as_missing": (lgb(zero_as_missing=True), 0),
    "lightgbm without missing": (lgb(use_missing=False), 0),
    "lightgbm custom": (lgb(objective=lambda y, s: (s - y, np.ones(len(y)))), 0),
    **{f"histogram {name}": (hist(loss=name), 0) for name in ["squared_error", "poisson", "gamma"]},
    "histogram binary": (hist(HistGradientBoostingClassifier), 2),
    "histogram multiclass": (hist(HistGradientBoostingClassifier), 3),
    "exact": (exact(), 0),
    "exact huber": (exact(loss="huber", init="zero"), 0),
    "exact stopped": (exact(n_estimators=99, learning_rate=0.9, n_iter_no_change=1), 0),
    "exact exponential": (exact(GradientBoostingClassifier, loss="exponential"), 2),
    "exact multiclass": (exact(GradientBoostingClassifier), 3),
}


@pytest.mark.parametrize("name", SOURCES)
def test_numbers(name, tmp_path):
    source, classes = SOURCES[name]
    missing = 0 if name.startswith("exact") else 0.1
    X, y = numeric(classes=classes, missing=missing, decimals=1)
    X[:, 0] = np.nan_to_num(X[:, 0])  # a column whose missing values come only later
    model = check(source.fit(X, y if classes else 1 / (1 + np.exp(-y))), X, tmp_path)
    later = numeric(seed=1, missing=missing)[0]
    for rows in (later, later.astype(np.float32), beside_thresholds(model, X)):
        check(source, rows)


FRAME_SOURCES = {
    "xgboost": (xgb(), 0),
    "xgboost one-hot": (xgb(XGBClassifier, max_cat_to_onehot=99), 3),
    "lightgbm": (lgb(), 0),
    "lightgbm classes": (lgb(LGBMClassifier), 3),
    "histogram": (hist(), 0),
    "histogram classes": (hist(HistGradientBoostingClassifier), 3),
}


@pytest.mark.parametrize("name", FRAME_SOURCES)
def test_frames_with_categories(name, tmp_path, method):
    source, classes = FRAME_SOURCES[name]
    source.fit(*categorical_frame(classes=classes))
    later = categorical_frame(200, seed=1)[0]  # fewer levels, so other codes
    later["colour"] = later["colour"].cat.reorder_categories(later["colour"].cat.categories[::-1])
    if not name.startswith("xgboost"):  # which refuses a new level
        later["shop"] = later["shop"].cat.rename_categories({"shop 5": "new"})
    model = check(source, later, tmp_path)
    wanted = answers(model, later)
    plain = later.astype({"colour": object, "shop": object, "code": int})
    assert_array_equal(answers(model, plain[plain.columns[::-1]]), wanted)
    assert_array_equal(answers(model, pl.from_pandas(plain)), wanted)
    assert [model.predict_row(row) for row in plain.to_dict("records")] == list(
        model.predict(later)
    )
    shown = {level for tree in model.trees_ for levels in tree.right_levels for level in levels}
    assert shown & {"red", "green", "blue", "teal", "pink"}


@pytest.mark.parametrize("library", ["xgboost", "lightgbm", "histogram"])
def test_categories_as_codes(library, tmp_path, method):
    X, y = coded_array(0, 90)
    source = {
        "xgboost": lambda: xgb(feature_types=["q", "c", "c"]).fit(X, y),
        "lightgbm": lambda: lgb().fit(X, y, categorical_feature=[1, 2]),
        "histogram": lambda: hist(categorical_features=[1, 2]).fit(X, y),
    }[library]()
    later = coded_array(1, 120)[0]
    later[:50, 1] += 0.5
    later[50:90, 1] = -3
    check(source, later, tmp_path)
    if library != "histogram":
        check(source, sparse.csr_matrix(np.nan_to_num(later) * (later[:, :1] > 0)))
        frame = pd.DataFrame(X).astype({1: "category"})
        for rows in (frame, frame[:1]):
            with pytest.raises(ValueError, match="column 1 has a categorical dtype"):
                pyboost.import_model(source).predict(rows)


@pytest.mark.parametrize("make", [xgb, lgb])
def test_an_array_holds_the_codes_of_a_frames_categories(make):
    X, y = categorical_frame()
    source = make().fit(X, y)
    codes = X.apply(lambda c: c.cat.codes.where(c.notna()) if c.dtype == "category" else c)
    check(source, codes.to_numpy(float))
    check(source, codes.to_numpy(float).tolist())


def test_lightgbm_takes_ordered_categories_as_numbers(tmp_path):
    X, y = categorical_frame()
    X["colour"] = X["colour"].cat.as_ordered()
    model = check(lgb().fit(X, y), X[::-1][:100], tmp_path)
    with pytest.raises(ValueError, match="2 categorical columns, but LightGBM was trained on 3"):
        model.predict(X.astype({"code": int}))


@pytest.mark.parametrize("make", [xgb, lgb])
def test_sparse_input_keeps_the_sources_meaning(make, method):
    X, y = numeric(missing=0.1, decimals=0)
    stored = sparse.csr_matrix(X)
    stored.data[::5] = 0
    check(make().fit(X, y), stored)


@pytest.mark.parametrize("make", [xgb, lgb])
@pytest.mark.parametrize("names", [[3, 1, 2], [("a", 1), ("a", 2), ("b", 1)], ["é b", "c", "d"]])
def test_column_names_as_the_source_spells_them(make, names):
    X, y = numeric(width=3)
    if make is lgb and isinstance(names[0], tuple):
        names = ["a b", "a  b", "b"]  # it refuses the commas in a tuple's name
    X = pd.DataFrame(X, columns=pd.Index(names))
    model = check(make().fit(X, y), X)
    assert_array_equal(model.predict(X.iloc[:, ::-1]), model.predict(X))


@pytest.mark.parametrize("strategy", ["one_output_per_tree", "multi_output_tree"])
def test_several_targets(strategy, tmp_path):
    X, y = numeric()
    check(xgb(multi_strategy=strategy).fit(X, np.column_stack([y, 5 - y**2])), X, tmp_path)


def test_xgboost_categories_that_are_not_ascii(monkeypatch):
    X, y = pd.DataFrame({"colour": pd.Categorical(["grün", "red", "blue"] * 20)}), [1, 5, 9] * 20
    check(source := xgb().fit(X, y), X)
    loads = ubjson.loads
    monkeypatch.setattr(ubjson, "loads", lambda data: loads(data) | {"version": [3, 2, 0]})
    with pytest.raises(ValueError, match="non-ASCII categories of column 'colour'"):
        pyboost.import_model(source)


def test_several_quantiles_cross_only_if_the_sources_do():
    X, y = numeric()
    check(xgb(objective="reg:quantileerror", quantile_alpha=[0.45, 0.5, 0.55]).fit(X, y), X)


@pytest.mark.parametrize("levels", [[1, 2, 3, 4], list("abcd")])
@pytest.mark.parametrize("is_marked", [False, True])
def test_lightgbm_levels_go_to_the_column_that_had_them(levels, is_marked):
    a, b = np.random.default_rng(0).integers(4, size=(2, 600))
    X = pd.DataFrame({"a": pd.Categorical.from_codes(a, levels, ordered=True), "b": b})
    source = lgb().fit(X, a**2 + b % 2, categorical_feature=["b"] if is_marked else "auto")
    with pytest.raises(ValueError, match=r"categorical columns|held numbers"):
        check(source, X).predict_row({"a": levels[0], "b": 0})


def test_lightgbm_rounds_an_array_of_integers():
    times = 1_700_000_000 + np.random.default_rng(0).integers(20_000, size=(900, 1))
    source = lgb().fit(pd.DataFrame(times), np.sin(times[:, 0] / 300))
    check(source, pd.DataFrame(times))
    model = check(source, times)
    assert list(map(model.predict_row, times)) == model.predict(times).tolist()


def test_rankers():
    X, y = numeric(classes=4)
    check(xgb(XGBRanker).fit(X, y, qid=np.arange(400) // 20), X)
    check(lgb(LGBMRanker).fit(X, y, group=[20] * 20), X)


def test_the_best_round_is_kept_where_the_source_keeps_it():
    (X, y), valid = numeric(), numeric(seed=1)
    settings = {"n_estimators": 200, "learning_rate": 0.8, "early_stopping_rounds": 5}
    source = xgb(**settings).fit(X, y, eval_set=[valid], verbose=False)
    assert len(check(source, X).trees_) == source.best_iteration + 1 < 100
    booster = source.get_booster()
    assert_allclose(pyboost.import_model(booster).predict(X), booster.inplace_predict(X), atol=1e-5)

    data = lightgbm.Dataset(X, y)
    booster = lightgbm.train(
        settings | {"verbose": -1},
        data,
        valid_sets=[data.create_valid(*valid)],
        keep_training_booster=True,
    )
    assert len(check(booster, X).trees_) == booster.best_iteration < booster.num_trees()


def test_native_boosters_with_classes_become_classifiers():
    X, y = numeric(classes=2)
    native = xgboost.train({"objective": "binary:logistic"}, xgboost.DMatrix(X, y), 5)
    light = lightgbm.train({"objective": "binary", "verbose": -1}, lightgbm.Dataset(X, y), 5)
    for booster, wanted in [(native, native.inplace_predict(X)), (light, light.predict(X))]:
        assert_allclose(pyboost.import_model(booster).predict_proba(X)[:, 1], wanted, atol=1e-5)


@pytest.mark.parametrize(
    ("name", "limit"),
    [("xgboost softmax", {"iteration_range": (0, 3)}), ("lightgbm forest", {"num_iteration": 3})],
)
def test_round_limits_agree(name, limit):
    source, classes = SOURCES[name]
    X, y = numeric(classes=classes)
    found = pyboost.import_model(source.fit(X, y)).predict_proba(X, rounds=3)
    assert_allclose(found, source.predict_proba(X, **limit), atol=1e-5)


@pytest.mark.parametrize("make", [xgb, lgb, hist, exact])
def test_a_source_without_splits(make):
    X = numeric()[0]
    assert_allclose(pyboost.import_model(make().fit(X, np.full(400, 2.5))).predict(X), 2.5)


@pytest.mark.parametrize(
    ("source", "classes", "name"),
    [
        (xgb(booster="gblinear"), 0, "gblinear"),
        (xgb(XGBClassifier, objective="binary:hinge"), 2, "binary:hinge"),
        (xgb(XGBClassifier, objective="binary:logitraw"), 2, "binary:logitraw"),
        (lgb(LGBMClassifier, objective="multiclass", num_class=3), 2, "num_class=3"),
        (lgb(linear_tree=True), 0, "linear_tree"),
        (lgb(reg_sqrt=True), 0, "reg_sqrt"),
        (lgb(LGBMClassifier, objective="multiclassova"), 3, "multiclassova"),
        (lgb(objective="cross_entropy_lambda"), 2, "cross_entropy_lambda"),
        (exact(init=LinearRegression()), 0, "init=LinearRegression"),
    ],
)
def test_what_cannot_be_matched_is_refused_by_name(source, classes, name):
    source.fit(*numeric(classes=classes))
    with pytest.raises(ValueError, match=f"cannot match .*{name}"):
        pyboost.import_model(source)


def test_other_objects_are_refused():
    X, y = numeric()
    for other in (AdaBoostRegressor().fit(X, y), "model.json", xgboost.DMatrix(X), pyboost.GBM()):
        with pytest.raises(TypeError, match=f"not {type(other).__name__}"):
            pyboost.import_model(other)
    for make in (xgb, lgb, hist, exact):
        with pytest.raises(NotFittedError):
            pyboost.import_model(make())
    with pytest.raises(TypeError, match="cannot be fitted"):
        pyboost.import_model(xgb().fit(X, y)).fit(X, y)


def test_none_beside_nan_is_refused():
    X = pd.DataFrame({"a": pd.Series(["x", None, np.nan] * 30, dtype=object)})
    source = HistGradientBoostingClassifier(max_iter=2, categorical_features=["a"])
    with pytest.raises(ValueError, match="None as a category of column 'a'"):
        pyboost.import_model(source.fit(X, [0, 5, -5] * 30))


def test_rules_tell_of_the_source_s_own_missing_values():
    X, y = np.array([[0], [1], [2], [-999]] * 20), [0, 5, 0, 5] * 20
    marked = xgboost.XGBRegressor(n_estimators=1, missing=-999).fit(X, y)
    assert "x[0] (with -999 as missing) <=" in pyboost.import_model(marked).trees_to_text()
    coded = xgboost.XGBRegressor(n_estimators=1, feature_types=["c"], enable_categorical=True)
    coded.fit(np.where(X < 0, np.nan, X), [0, 5, 0, 5] * 20)
    assert "x[0] not in [1] and not missing:" in pyboost.import_model(coded).trees_to_text()
    frame = pd.DataFrame({"k": pd.Categorical(["a", "b", "c", None] * 20)})
    named = xgboost.XGBRegressor(n_estimators=1, enable_categorical=True).fit(
        frame, [0, 0, 9, 9] * 20
    )
    assert "['c'] and neither missing nor unseen" in str(pyboost.import_model(named).trees_[0])


def test_a_source_without_trees_exports():
    X, y = numeric()
    source = xgboost.train({"num_parallel_tree": 2}, xgboost.DMatrix(X, y), 0)
    model = pyboost.import_model(source)
    session = onnx_session(model.to_onnx())
    assert_allclose(session.run(None, {"X": X})[0], model.predict(X))
