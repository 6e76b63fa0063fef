"""The examples run, draw their figures, and show what they claim to."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

ROOT = Path(__file__).parent.parent


@pytest.fixture
def run(tmp_path, monkeypatch, pyplot):
    def run(name):
        monkeypatch.chdir(tmp_path)
        found = runpy.run_path(str(ROOT / "examples" / f"{name}.py"))
        assert pyplot.imread(tmp_path / f"{name}.png").std() > 0
        assert (ROOT / "docs" / "figures" / f"{name}.png").exists()
        return found

    return run


def test_more_trees_fit_and_then_overfit(run):
    found = run("sine_rounds")
    assert (np.diff(found["train"]) < 0).all()
    assert 0.3 < found["test"].min() < 0.9 * found["test"][-1]


def test_each_round_lowers_the_error(run):
    assert (np.diff(run("five_rounds")["errors"]) < 0).all()


def test_a_low_rate_generalises_better(run):
    curves = run("learning_rates")["curves"]
    assert curves[1][0] < curves[0.1][0]
    assert curves[0.1].min() < curves[1].min()


def test_stumps_close_in_on_the_blob(run):
    accuracy = run("blob_and_ring")["accuracy"]
    assert accuracy[1] < accuracy[5] < accuracy[50]
    assert accuracy[50] > 0.93


def test_the_articles_ring_table(run):
    accuracy, loss = np.array(list(run("ring_table")["table"].values())).T
    assert_allclose(accuracy, [70.0, 70.0, 93.3, 95.0], atol=0.05)
    assert_allclose(loss, [0.604, 0.559, 0.435, 0.245], atol=0.0005)


def test_bagging_cuts_variance_and_boosting_bias(run):
    found = run("bias_and_variance")
    assert found["variance"]["bagged deep trees"] < 0.6 * found["variance"]["deep tree"]
    bias = found["squared_bias"]
    assert bias["boosted shallow trees"] < 0.2 * bias["shallow tree"]


def test_newton_leaves_need_fewer_rounds(run):
    curves = run("newton_leaves")["curves"]
    assert curves["Newton"][24] < curves["first order"][99]


def test_a_job_from_start_to_end(run):
    found = run("rents")
    assert found["test_error"] < 65
    # The generator's own rent for that flat, at an average age.
    assert found["served"] == pytest.approx(1.2 * (200 + 12 * 48) + 94 - 150, rel=0.08)
