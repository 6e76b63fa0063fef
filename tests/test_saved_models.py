"""Models pickled by a release open in every later version."""

import pickle
from pathlib import Path

import pytest
from numpy.testing import assert_array_equal

SAVED = sorted((Path(__file__).parent / "saved").glob("*.pickle"))


@pytest.mark.parametrize("path", SAVED, ids=lambda path: path.stem)
def test_saved_models_predict_as_they_did(path):
    cases = pickle.loads(path.read_bytes())
    assert cases
    for model, columns, scores, answers in cases:
        assert_array_equal(model.predict_raw(columns), scores)
        assert model.predict(columns).tolist() == answers
