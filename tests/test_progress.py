"""What `verbose` shows."""

import pytest
from tables import booster, numeric

import pyboost

X, y = numeric(200)


def last_line(capsys):
    out, err = capsys.readouterr()
    assert not out
    assert err.endswith("\n")
    return err.split("\r")[-1]


def test_a_bar_ends_with_the_validation_metric(capsys):
    model = booster().fit(X, y, eval_set=[numeric(seed=1)], verbose=True)
    line = last_line(capsys)
    assert "10/10" in line
    assert f"validation_0-rmse:{model.evals_result_['validation_0']['rmse'][-1]:.6g}" in line


def test_a_bar_is_full_after_early_stopping(capsys):
    pyboost.cv(booster(n_estimators=9999, early_stopping_rounds=2), X, y, verbose=True)
    assert "100%" in last_line(capsys)


def test_a_self_tuning_fit_shows_its_held_out_metric(capsys):
    pyboost.BoostRegressor(cv=2).fit(X, y, verbose=True)
    assert "held-out-rmse" in last_line(capsys)


def test_a_failed_fit_closes_its_bar(capsys):
    with pytest.raises(ZeroDivisionError):
        booster().fit(X, y, callbacks=[lambda progress: 1 / (3 - progress.round)], verbose=True)
    assert "3/10" in last_line(capsys)


def test_a_number_prints_every_so_many_rounds(capsys):
    booster().fit(X, y, verbose=4)
    assert capsys.readouterr() == ("[0]\n[4]\n[8]\n[9]\n", "")
