"""Constraints, step limits, margins and symmetric trees, under every loss."""

import itertools

import numpy as np
import pandas as pd
import pytest
import xgboost
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from tables import LOSSES, ONE_EXACT_TREE, answers, booster, fingerprint, mixed, numeric, under

each_loss = pytest.mark.parametrize("loss", LOSSES)
POLICIES = {
    "depthwise": {},
    "lossguide": {"grow_policy": "lossguide", "max_leaves": 20, "subsample": 0.6, "reg_alpha": 0.1},
    "symmetric": {"grow_policy": "symmetric", "colsample_bynode": 0.6, "reg_lambda": 0},
}
each_policy = pytest.mark.parametrize("policy", POLICIES.values(), ids=POLICIES)


@each_loss
@each_policy
def test_monotone_constraints_hold(loss, policy):
    X, y = numeric(1000, missing=0.15, seed=len(loss))
    constraints = {"a": 1, 1: -1, "e": 1}
    model, y, more = under(loss, y, learning_rate=0.7, monotone_constraints=constraints, **policy)
    model.fit(pd.DataFrame(X, columns=list("abcde")), y, **more)
    grid = [-np.inf, *np.linspace(-3, 3, 60), np.inf]
    for column, direction in [(0, 1), (1, -1), (4, 1)]:
        rows = X[:80].repeat(len(grid), axis=0)
        rows[:, column] = np.tile(grid, 80)
        for scores in [
            model.predict_raw(rows),
            *([] if loss == "softmax" else [answers(model, rows)]),
        ]:
            scores = (
                scores[:, 1] if hasattr(model, "classes_") and scores.shape[1:] == (2,) else scores
            )
            steps = direction * np.diff(scores.reshape(80, len(grid), -1), axis=1)
            assert steps.min() >= 0
            assert column != 4 or steps.max() > 0


@pytest.mark.parametrize(
    "settings",
    [
        {"monotone_constraints": (1, -1, 0, 0, 1), "reg_lambda": 0},
        {"max_delta_step": 0.3},
        {"interaction_constraints": [[0, 1], [2, 3], [4]]},
    ],
    ids=lambda settings: next(iter(settings)),
)
def test_constrained_trees_are_xgboosts(settings):
    X, y = numeric(1500, decimals=1)
    shared = {
        "n_estimators": 5,
        "max_depth": 4,
        "learning_rate": 0.3,
        "min_child_weight": 10,
        **settings,
    }
    as_text = {name: str(value) for name, value in settings.items() if name.startswith("inter")}
    peer = xgboost.XGBRegressor(**shared | as_text, base_score=y.mean()).fit(X, y)
    assert_allclose(booster(**shared).fit(X, y).predict(X), peer.predict(X), atol=1e-4)


def test_a_constraint_leaves_missing_values_free():
    X = np.resize([0, 1, 2, np.nan], (400, 1))
    model = booster(monotone_constraints=[1], **ONE_EXACT_TREE)
    for gap in (-5, 1.5, 9):
        y = np.nan_to_num(X[:, 0], nan=gap)
        assert_allclose(model.fit(X, y).predict(X), y, atol=1e-9 if gap != 1.5 else 0.5)


def paths(tree, node=0, above=frozenset()):
    if tree.feature[node] < 0:
        return {above}
    above |= {int(tree.feature[node])}
    return paths(tree, tree.left[node], above) | paths(tree, tree.right[node], above)


@each_loss
@each_policy
def test_interaction_constraints_hold(loss, policy):
    X, y = mixed()
    groups = [["size", "shop"], ["shop", 3, "sold"]]
    model, y, more = under(
        loss, y, n_estimators=20, learning_rate=0.3, interaction_constraints=groups, **policy
    )
    found = set().union(*map(paths, model.fit(X, y, **more).trees_))
    assert all(len(path) <= 1 or path <= {0, 2} or path <= {2, 3, 4} for path in found)
    assert max(map(len, found)) > 1


@each_loss
def test_max_delta_step_limits_every_leaf(loss):
    X, y = numeric()
    model, y, more = under(loss, y, max_delta_step=0.05, learning_rate=0.5)
    assert max(abs(tree.value).max() for tree in model.fit(X, y, **more).trees_) == 0.025


def test_scale_pos_weight_is_a_weight_on_the_second_class():
    X, y = numeric(classes=2)
    labels = np.array(["no", "yes"])[y]
    wanted = fingerprint(booster(2).fit(X, labels, np.where(y, 3.5, 1)))
    assert fingerprint(booster(2, scale_pos_weight=3.5).fit(X, labels)) == wanted
    with pytest.raises(ValueError, match="scale_pos_weight is for two classes"):
        booster(3, scale_pos_weight=2).fit(*numeric(classes=3))


@each_loss
def test_a_margin_from_a_model_acts_as_its_rounds(loss):
    X, y = numeric(600, decimals=1)
    whole, y, more = under(loss, y, n_estimators=6, max_depth=3, min_child_weight=3.3)
    valid = {"eval_set": [(X, y)]} | ({"eval_qid": [more["qid"]]} if more else {})
    margins = whole.fit(X, y, **more, **valid).predict_raw(X, rounds=4)
    neutral = {"identity": 0, "sorted": 0, "exp": 1}.get(whole._link.name, 0.5)
    rest = type(whole)(**whole.get_params() | {"n_estimators": 2, "base_score": neutral})
    rest.fit(X, y, base_margin=margins, base_margin_eval_set=[margins], **more, **valid)
    wanted = answers(whole, X)
    assert_allclose(answers(rest, X, base_margin=margins), wanted, atol=1e-7)
    assert_allclose(
        *(np.ravel([*m.evals_result_["validation_0"].values()])[-1] for m in (rest, whole))
    )
    assert_array_equal(
        list(rest.staged_predict(X, base_margin=margins))[-1], rest.predict(X, base_margin=margins)
    )
    assert_array_equal(
        rest.predict_row(X[3], base_margin=margins[3]), rest.predict(X, base_margin=margins)[3]
    )


def test_exposure_as_an_offset():
    rng = np.random.default_rng(0)
    X, years = rng.integers(3, size=(20_000, 1)), rng.uniform(0.05, 1, 20_000)
    claims = rng.poisson(years * (0.1 + 0.2 * X[:, 0]))
    model = booster(objective="poisson", n_estimators=200).fit(X, claims, base_margin=np.log(years))
    rates = np.bincount(X[:, 0], claims) / np.bincount(X[:, 0], years)
    assert_allclose(model.predict([[0], [1], [2]]), rates, rtol=1e-5)
    assert_allclose(model.predict(X, base_margin=np.log(years)).sum(), claims.sum(), rtol=1e-5)
    stopping = model.set_params(early_stopping_rounds=5).fit(X, claims, base_margin=np.log(years))
    assert_allclose(stopping.predict([[0], [1], [2]]), rates, rtol=0.3)


def levels_of(tree):
    """For each depth, the tests that its nodes make."""
    nodes, levels = [0], []
    while nodes := [node for node in nodes if tree.feature[node] >= 0]:
        parts = tree.feature, tree.test, tree.threshold, tree.missing_left, tree.right_levels
        levels.append({repr([part[node] for part in parts]) for node in nodes})
        nodes = [*tree.left[nodes], *tree.right[nodes]]
    return levels


@each_loss
def test_symmetric_trees_have_one_test_per_level(loss):
    X, y = mixed()
    model, y, more = under(
        loss, y, grow_policy="symmetric", max_depth=None, max_leaves=40, subsample=0.7
    )
    shapes = [list(map(len, levels_of(tree))) for tree in model.fit(X, y, **more).trees_]
    assert max(shapes, key=len) == [1] * 5
    assert all(set(shape) <= {1} for shape in shapes)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("settings", [{}, {"reg_lambda": 7}, {"max_delta_step": 1e9}])
def test_each_level_takes_the_best_shared_split(form, settings):
    X, y = numeric(300, 4, missing=0.1, decimals=0)
    model = booster(**ONE_EXACT_TREE | settings, grow_policy="symmetric", max_depth=3).fit(
        form(X), y
    )
    residuals, groups, penalty = y - y.mean(), np.zeros(300, int), model.reg_lambda

    def worth(groups):
        return np.bincount(groups, residuals, 16) ** 2 / (
            np.bincount(groups, None, 16) + penalty + 1e-300
        )

    for _ in range(3):
        tests = itertools.product(range(4), np.arange(-4, 5) + 0.5, [-9, 9])
        options = [2 * groups + (np.nan_to_num(X[:, c], nan=gap) > t) for c, t, gap in tests]
        gains = [(worth(o).reshape(8, 2).sum(1) - worth(groups)[:8]).clip(0).sum() for o in options]
        groups = options[np.argmax(gains)]
    steps = np.bincount(groups, residuals)[groups] / (np.bincount(groups)[groups] + penalty)
    assert_allclose(model.predict(X), y.mean() + steps, atol=1e-9)


def test_symmetric_trees_split_categories_by_subset():
    codes = np.random.default_rng(0).integers(9, size=(900, 2))
    y = np.isin(codes[:, 0], [1, 4, 8]) + 2.0 * np.isin(codes[:, 1], [0, 5])
    model = booster(
        grow_policy="symmetric", max_depth=2, categorical_features=[0, 1], **ONE_EXACT_TREE
    )
    assert_allclose(model.fit(codes, y).predict(codes), y, atol=1e-9)


def test_symmetric_trees_too_large_for_the_cache_are_the_same():
    X, y = numeric(3000, 150, classes=3)
    model = booster(3, n_estimators=1, grow_policy="symmetric", max_depth=10, min_child_weight=0)
    assert fingerprint(model.set_params(n_jobs=1).fit(X, y)) == fingerprint(
        model.set_params(n_jobs=3).fit(X, y)
    )


@pytest.mark.parametrize(
    ("settings", "arguments", "message"),
    [
        ({"monotone_constraints": {"sizes": 1}}, {}, "lists 'sizes', which is not a column"),
        ({"monotone_constraints": {"size": 2}}, {}, "1, -1 or 0 for column 'size', not 2"),
        (
            {"monotone_constraints": {"shop": 1}},
            {},
            "column 'shop', whose categories have no order",
        ),
        ({"monotone_constraints": [1, 0]}, {}, "each of the 6 columns"),
        ({"interaction_constraints": ["size", "shop"]}, {}, "list of lists"),
        ({"interaction_constraints": [[0, 6]]}, {}, "lists 6"),
        ({"grow_policy": "symmetric", "max_depth": None}, {}, "max_depth must be from 1 to 16"),
        ({}, {"base_margin": np.zeros((50, 2))}, r"base_margin has 2 value\(s\) per row"),
        ({}, {"base_margin": np.full(50, -np.inf)}, "base_margin contains infinity"),
        (
            {},
            {"base_margin": np.zeros(50), "eval_set": [mixed(9)]},
            r"needs base_margin_eval_set\[0\]",
        ),
    ],
)
def test_mistakes_are_named(settings, arguments, message):
    with pytest.raises(ValueError, match=message):
        booster(**settings).fit(*mixed(50), **arguments)
