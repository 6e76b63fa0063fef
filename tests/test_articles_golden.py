"""Both implementations against outputs of the articles' own compiled code."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pyboost
from pyboost import _core, reference

GOLDEN = {
    path.stem: json.loads(path.read_text())
    for path in sorted((Path(__file__).parent / "golden").glob("*.json"))
}
CASES = [
    pytest.param(data, case, id=f"{name}-{case['model']}{case['args']}")
    for name, data in GOLDEN.items()
    for case in data["cases"]
]


def table(rows):
    matrix = np.array(rows, dtype=float)
    return _core.Table(*matrix.shape, matrix=matrix)


def test_every_golden_file_is_present():
    assert len(GOLDEN) == 5


@pytest.mark.parametrize("module", [pyboost, reference], ids=["core", "reference"])
@pytest.mark.parametrize(("data", "case"), CASES)
def test_matches_golden_file(module, data, case):
    model = getattr(module, case["model"])(*case["args"]).fit(data["X_train"], data["y_train"])
    method = "predict" if "predict" in case else "predict_logit"
    assert_allclose(getattr(model, method)(data["X_test"]), case[method], rtol=0, atol=1e-9)
    if "stumps" in case:
        assert_allclose(model.stumps_, case["stumps"], rtol=0, atol=1e-9)


@pytest.mark.parametrize(("data", "case"), CASES)
def test_structs_predict_one_row(data, case):
    tree_shape = [3, 5] if case["model"] == "GBM" else []
    struct = getattr(_core, case["model"])(*case["args"], *tree_shape)
    struct.fit(table(data["X_train"]), data["y_train"], threads=1)
    method = "predict" if "predict" in case else "predict_logit"
    answers = [getattr(struct, method)(row) for row in data["X_test"]]
    assert_allclose(answers, case[method], rtol=0, atol=1e-9)
    if method == "predict_logit":
        first = struct.predict_proba(data["X_test"][0])
        assert_allclose(first, reference.sigmoid(case[method][0]), rtol=0, atol=1e-9)


@pytest.mark.parametrize(
    ("rounds", "accuracy", "loss"),
    [(1, 70.0, 0.604), (5, 70.0, 0.559), (20, 93.3, 0.435), (80, 95.0, 0.245)],
)
def test_ring_table(rounds, accuracy, loss):
    ring = GOLDEN["ring"]
    struct = _core.BinaryGBM(rounds, 3, 8, 0.12)
    struct.fit(table(ring["X_train"]), ring["y_train"], threads=1)
    mirror = reference.BinaryGBM(rounds, 3, 8, 0.12).fit(ring["X_train"], ring["y_train"])
    for module, model, X in [
        (_core, struct, table(ring["X_test"])),
        (reference, mirror, ring["X_test"]),
    ]:
        assert round(module.accuracy(model, X, ring["y_test"]), 1) == accuracy
        assert round(module.log_loss(model, X, ring["y_test"]), 3) == loss
