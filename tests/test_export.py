"""Exports, run by ONNX Runtime and by Treelite."""

import numpy as np
import onnx
import pandas as pd
import pytest
import treelite
from numpy.testing import assert_allclose, assert_array_equal
from peers import categorical_frame, coded_array, hist, lgb, xgb
from tables import answers, booster, every_model, mixed, numeric, onnx_session

import pyboost


def imported_models():
    (X, y), (codes, target) = categorical_frame(), coded_array(0, 90)
    later = coded_array(1, 120)[0]
    sources = {
        "xgboost frame": (xgb().fit(X, y), X),
        "lightgbm frame": (lgb(objective="poisson").fit(X, np.exp(y)), X),
        "histogram codes": (hist(categorical_features=[1]).fit(codes, target), later),
        "xgboost codes": (xgb(feature_types=["q", "c", "c"]).fit(codes, target), later),
        "xgboost, two targets": (
            xgb(objective="reg:logistic").fit(codes, np.c_[target > 0, target > 1]),
            later,
        ),
    }
    return {name: (pyboost.import_model(source), X) for name, (source, X) in sources.items()}


GAPS = numeric(missing=0.2, classes=3)
MODELS = every_model() | imported_models() | {"gaps": (booster(3).fit(*GAPS), GAPS[0])}


def run_onnx(model, X, **options):
    graph = model.to_onnx(**options)
    onnx.checker.check_model(graph, full_check=True)
    session = onnx_session(graph)
    inputs, dtype = session.get_inputs(), options.get("dtype", np.float64)
    X, cells = pd.DataFrame(X), model.encode(X)
    feed = {}
    for index, declared in enumerate(inputs):
        column = X.iloc[:, index]
        if len(declared.shape) == 2:
            feed[declared.name] = cells.astype(dtype)
        elif declared.type == "tensor(string)":
            feed[declared.name] = column.to_numpy(object, na_value=options.get("missing_text", ""))
        elif np.asarray(column).dtype.kind in "if":
            feed[declared.name] = column.to_numpy(dtype, na_value=np.nan)
        else:
            feed[declared.name] = cells[:, index].astype(dtype)
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(None, feed), strict=True))


def check_onnx(model, X, **options):
    found = run_onnx(model, X, **options)
    if hasattr(model, "classes_"):
        assert found.pop("label").tolist() == model.predict(X).tolist()
        if not hasattr(model, "predict_proba"):
            return
    (numbers,) = found.values()
    assert_allclose(numbers, answers(model, X), rtol=1e-12, atol=1e-12, strict=True)


@pytest.mark.parametrize(("model", "X"), MODELS.values(), ids=MODELS)
def test_onnx_runtime_agrees(model, X):
    check_onnx(model, X)


@pytest.mark.parametrize(
    "name", [name for name in MODELS if name not in ("forest of 3 classes", "quantiles")]
)
def test_treelite_agrees(name):
    model, X = MODELS[name]
    exported, cells = model.to_treelite(), model.encode(X)
    scores = treelite.gtil.predict(exported, cells, pred_margin=True).squeeze()
    assert_allclose(scores, model.predict_raw(X), rtol=1e-12, atol=1e-12)
    found, wanted = treelite.gtil.predict(exported, cells), answers(model, X).reshape(len(X), -1)
    if name == "1 class":
        wanted = 1 - wanted  # Treelite gives the second class's probability
    found = found.reshape(len(X), -1)
    assert_allclose(found, wanted[:, -found.shape[1] :], atol=1e-6)  # its softmax is in float32


def test_exports_cover_levels_and_their_statistics():
    tests = {test for tree in MODELS["engine, 4 classes"][0].trees_ for test in tree.test}
    assert tests >= {"value", "level", "target_mean", "count"}


def test_onnx_with_float32_inputs_and_awkward_columns():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "label": rng.choice(["", "a", None], 600),
            "": pd.Categorical(rng.choice(np.float32([0.1, 0.2, np.nan]), 600)),
            "pyboost.constant.0": pd.cut(rng.normal(size=600), 4),
            "x": rng.normal(size=600).astype(np.float32),
        }
    )
    y = (X["label"] == "") + X[""].cat.codes + X.iloc[:, 2].cat.codes % 2 + X["x"]
    model = booster().fit(X, y)
    check_onnx(model, X, dtype=np.float32, missing_text="?")
    with pytest.raises(ValueError, match="column 'label' has the level ''"):
        model.to_onnx()
    with pytest.raises(ValueError, match="float64 or float32"):
        model.to_onnx(dtype=int)


def test_onnx_refuses_an_input_type_that_would_merge_values():
    for column, dtype in [
        (pd.date_range("2024", periods=2), "f4"),
        (pd.Categorical([0, 2**24 + 1]), "f4"),
        (pd.Categorical([0, 2**53 + 1]), "f8"),
    ]:
        with pytest.raises(ValueError, match="column 'x'"):
            booster().fit(pd.DataFrame({"x": column}), [0, 1]).to_onnx(dtype=dtype)


def test_onnx_with_deep_trees_of_level_tests():
    rng = np.random.default_rng(0)
    X = rng.integers(30, size=(20_000, 4))
    model = booster(n_estimators=2, max_depth=12, categorical_features=range(4))
    check_onnx(model.fit(X, rng.normal(size=len(X))), X[:2000])


def test_a_number_that_means_missing():
    X, y = numeric(decimals=0)
    model = pyboost.import_model(xgb(missing=1).fit(X, y))
    check_onnx(model, X)
    with pytest.raises(ValueError, match="Treelite cannot take a number for missing"):
        model.to_treelite()


def test_treelite_refuses_links_that_it_lacks():
    with pytest.raises(ValueError, match="RandomForestClassifier with three or more classes"):
        MODELS["forest of 3 classes"][0].to_treelite()
    with pytest.raises(ValueError, match="several quantiles"):
        MODELS["quantiles"][0].to_treelite()


def test_encode_gives_numbers_and_codes():
    X, y = mixed()
    cells = booster().fit(X, y).encode(X.assign(shop="new"))
    assert_array_equal(cells[:, 0], X["size"])
    assert_array_equal(cells[:, 2], -1)
    assert_array_equal(cells[:, 3], X["code"].cat.codes)
    assert_array_equal(cells[:, 4], X["sold"].dt.as_unit("us").astype("int64"))
