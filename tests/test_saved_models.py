"""Models saved by a release open in every later version."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from tables import answers

import pyboost

SAVED = Path(__file__).parent / "saved"


@pytest.mark.parametrize("path", sorted(SAVED.glob("*.pickle")), ids=lambda path: path.stem)
def test_pickles_predict_as_they_did(path, tmp_path):
    cases = pickle.loads(path.read_bytes())
    assert cases
    for old, columns, scores, labels in cases:
        old.save(tmp_path / "model")
        for model in (old, pyboost.load(tmp_path / "model")):
            assert_array_equal(model.predict_raw(columns), scores)
            assert model.predict(columns).tolist() == labels
            assert clone(model).get_params() == old.get_params()


@pytest.mark.parametrize(
    "path", sorted(SAVED.glob("format_*/*.pyboost")), ids=lambda p: f"{p.parent.name}-{p.stem}"
)
def test_files_predict_as_they_did(path):
    model, case = pyboost.load(path), json.loads(path.with_suffix(".json").read_text())
    assert type(model).__name__ == case["model"]
    assert_array_equal(answers(model, case["rows"]), np.array(case["answers"]))
    assert model.predict(case["rows"]).tolist() == case["predictions"]
