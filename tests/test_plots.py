"""The plots show the model's own numbers, and users' text as it is."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text
from numpy.testing import assert_allclose
from peers import categorical_frame, hist, lgb, xgb
from sklearn.exceptions import NotFittedError
from sklearn.metrics import r2_score
from tables import booster, every_model, mixed, numeric

import pyboost
from pyboost import plot

pytestmark = pytest.mark.usefixtures("pyplot")
MODELS = every_model()


def texts(ax):
    ax.figure.canvas.draw()
    return [text for text in ax.figure.findobj(Text) if text.get_visible() and text.get_text()]


@pytest.mark.parametrize("name", MODELS)
def test_every_model_can_be_drawn(name, pyplot):
    model, X = MODELS[name]
    first, second, third, fourth = pyplot.subplots(4)[1]
    assert plot.importances(model, "cover", ax=first) is first
    assert plot.tree(model, -1, ax=second) is second
    assert plot.contributions(model, X[:1], output=0, ax=third) is third
    assert plot.effect(model, X[:40], 1, output=0, ax=fourth) is fourth


def test_learning_curves_mark_the_best_round():
    (X, y), valid = numeric(), numeric(seed=1)
    model = booster(n_estimators=500, learning_rate=0.3, early_stopping_rounds=5)
    for metric in ("rmse", ["mae", r2_score]):
        model.set_params(eval_metric=metric).fit(X, y, eval_set=[(X, y), valid])
        *_, curve, dot, _ = plot.learning_curves(model).lines
        assert list(curve.get_ydata()) == [*model.evals_result_["validation_1"].values()][-1]
        assert dot.get_xdata() == model.best_iteration_
    result = pyboost.cv(
        booster(2, n_estimators=99, eval_metric="auc", early_stopping_rounds=3), X, y > 0
    )
    assert plot.learning_curves(result).lines[1].get_xdata() == result.best_iteration


def test_importances_fall():
    model = MODELS["engine, 0 classes"][0]
    ax, totals = plot.importances(model, top=3), pd.Series(model.importances()).nlargest(3)
    assert [label.get_text() for label in ax.get_yticklabels()] == list(totals.index)
    assert_allclose([bar.get_width() for bar in ax.patches], totals)


def test_contributions_lead_from_the_baseline_to_the_score():
    model, X = MODELS["engine, 0 classes"]
    for row in (X[:1], X.iloc[0], X.iloc[0].to_dict(), X.iloc[0].tolist()):
        ax = plot.contributions(model, row, top=4)
        first, *_, last = ax.patches
        assert first.get_x() == pytest.approx(model.predict_contributions(X[:1])[0, -1])
        assert last.get_x() + last.get_width() == pytest.approx(model.predict(X[:1])[0])
    labels = [label.get_text() for label in plot.contributions(model, row).get_yticklabels()]
    assert "colour = unseen" in labels


@pytest.mark.parametrize("column", ["size", "colour", "sold"])
def test_an_effect_has_a_mark_for_each_row(column):
    model, X = MODELS["engine, 0 classes"]
    ax = plot.effect(model, X, column)
    marks = [dots.get_offsets()[:, int(column != "colour")] for dots in ax.collections]
    marks += [line.get_ydata() for line in ax.lines if line.get_label() == "missing"]
    expected = model.predict_contributions(X)[:, X.columns.get_loc(column)]
    assert_allclose(np.sort(np.concatenate(marks)), np.sort(expected))


@pytest.mark.parametrize("make", [xgb, lgb, hist])
def test_an_imported_model_shows_real_levels(make):
    X, y = categorical_frame()
    ax = plot.effect(pyboost.import_model(make().fit(X, y)), X.dropna(), "colour")
    assert {label.get_text() for label in ax.get_yticklabels()} == set(X["colour"].dropna())


def test_a_tree_shows_its_rules_and_leaves():
    model = pyboost.GBM(1, 0.5).fit(np.arange(10.0)[:, None], np.arange(10) > 4)
    shown = {text.get_text() for text in plot.tree(model).texts}
    assert shown == {"x[0] <= 4.5", "yes", "no", "-0.25", "+0.25"}


def test_curves_are_the_staged_predictions():
    X, y = numeric()
    model = pyboost.GBM(9).fit(X[:, :1], y)
    for line, rounds in zip(plot.staged_fit(model, X[:, :1], y, [2, 9]).lines, [2, 9], strict=True):
        assert_allclose(line.get_ydata(), model.predict(line.get_xdata()[:, None], rounds=rounds))


@pytest.mark.parametrize("width", [1, 2])
@pytest.mark.parametrize("classes", [0, 1, 2, 3])
def test_a_staged_fit_shows_every_row(classes, width):
    X, y = numeric(100, classes=classes)
    ax = plot.staged_fit(booster(classes).fit(X[:, :width], y), X[:, :width], y, [1, 10])
    assert_allclose(ax.collections[-1].get_offsets()[:, 0], X[:, 0])


def test_adaboosts_points_are_sized_by_weight():
    """After a round, the rows that its stump got wrong hold half of the weight."""
    X, y = numeric(100, classes=2)
    model = pyboost.AdaBoost(5).fit(X[:, :2], y)
    weights = plot.staged_fit(model, X[:, :2], y, 1).collections[-1].get_sizes() - 2
    assert weights[model.predict(X[:, :2], rounds=1) != y].sum() == pytest.approx(weights.sum() / 2)


@pytest.mark.parametrize("name", [r"$\bad{ from $5", "_цена, Ωμέγα", "a very long name " * 20])
def test_names_stay_text_and_in_the_figure(name):
    X, y = numeric(100, classes=2)
    frame = pd.DataFrame({name: X[:, 0], f"{name}2": np.where(X[:, 1] > 0, name, "other")})
    labels, numbers = np.where(y, name, "other"), frame.assign(**{f"{name}2": X[:, 1]})

    def metric(y, chances):
        return np.mean((y - chances) ** 2)

    metric.__name__ = name
    model = booster(2, eval_metric=metric).fit(frame, labels, eval_set=[(frame, labels)])
    for ax in [
        plot.learning_curves(model),
        plot.importances(model),
        plot.tree(model),
        plot.contributions(model, frame[:1]),
        plot.effect(model, frame, 0),
        plot.effect(model, frame, 1),
        plot.staged_fit(booster(2).fit(numbers, labels), numbers, labels),
    ]:
        own = [text for text in texts(ax) if name[:2] in text.get_text()]
        assert own
        for text in own:
            assert not text.get_parse_math()
            assert all(ax.figure.bbox.contains(*xy) for xy in text.get_window_extent().corners())


def test_bad_calls():
    model, X = MODELS["engine, 4 classes"]
    for call, message in [
        (lambda: plot.learning_curves(MODELS["GBM"][0]), "eval_set"),
        (lambda: plot.learning_curves(model, "auc"), "metric must be"),
        (lambda: plot.contributions(model, X[:1]), "output="),
        (lambda: plot.contributions(model, X[:2], output=0), "one row"),
        (lambda: plot.effect(model, X, "weight", output=0), "not a column"),
        (lambda: plot.tree(model, 99), "index must be"),
        (lambda: plot.staged_fit(model, X, X["count"]), "one or two columns"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
    with pytest.raises(NotFittedError):
        plot.importances(booster())


@pytest.mark.filterwarnings("ignore")  # shap's own
@pytest.mark.parametrize("classes", [0, 3])
def test_shap_draws_an_explanation(classes, pyplot):
    import shap

    X, y = mixed(200, classes=classes)
    model = booster(classes).fit(X, y)
    explanation = model.explain(X)
    assert_allclose(explanation.values.sum(axis=1) + explanation.base_values, model.predict_raw(X))
    if classes:
        explanation = explanation[:, :, "mid"]
    shap.plots.waterfall(explanation[0], show=False)
    assert any(X["shop"][0] in text.get_text() for text in texts(pyplot.gca()))
    for draw, part in [
        (shap.plots.beeswarm, explanation),
        (shap.plots.bar, explanation),
        *((shap.plots.scatter, explanation[:, name]) for name in ("size", "colour", "sold")),
    ]:
        pyplot.figure()
        draw(part, show=False)
        assert pyplot.gcf().axes


def test_the_extras_are_not_imported_with_pyboost():
    script = "import pyboost, sys; assert not {'matplotlib', 'shap'} & sys.modules.keys()"
    subprocess.run([sys.executable, "-c", script], check=True)
