"""The self-tuning fit: what it finds, and what it must respect."""

import hashlib

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_diabetes
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.model_selection import GroupKFold, TimeSeriesSplit, train_test_split
from tables import LOSSES, answers, fingerprint, mixed, numeric, paired, signal, under

import pyboost
from pyboost import BoostClassifier, BoostRegressor
from pyboost._training import auto
from pyboost.callbacks import Checkpoint, LearningRateSchedule, TimeBudget


def rmse(model, X, y):
    return root_mean_squared_error(y, model.predict(X))


def chosen(model):
    return [shape for shape in model.choices_["shapes"] if shape["weight"]]


def leaves(model):
    return [np.sum(tree.feature < 0) for tree in model.trees_]


def test_beats_a_plain_booster_on_a_real_table():
    X, X_test, y, y_test = train_test_split(*load_diabetes(return_X_y=True), random_state=0)
    plain = rmse(BoostRegressor(100).fit(X, y), X_test, y_test)
    assert rmse(BoostRegressor().fit(X, y), X_test, y_test) < 0.92 * plain


def test_the_out_of_fold_score_foretells_the_test_score():
    (X, y), (X_test, y_test) = numeric(1400, classes=2), numeric(5000, classes=2, seed=1)
    model = BoostClassifier().fit(X, y)
    assert model.choices_["metric"] == "logloss"
    assert model.oof_score_ == pytest.approx(
        log_loss(y_test, model.predict_proba(X_test)), rel=0.15
    )
    assert sum(shape["weight"] for shape in chosen(model)) == pytest.approx(1)


def test_learns_next_to_nothing_from_noise():
    X, y = numeric()[0], np.random.default_rng(5).normal(size=400)
    assert BoostRegressor().fit(X, y).predict(numeric(seed=1)[0]).std() < 0.2


def test_an_integer_trains_one_plain_booster():
    X, y = numeric()
    model = BoostRegressor().fit(X, y).set_params(n_estimators=7).fit(X, y)
    assert not hasattr(model, "choices_")
    assert not hasattr(model, "oof_score_")
    spelled_out = BoostRegressor(
        7, learning_rate=0.1, max_depth=6, max_leaves=None, grow_policy="depthwise"
    ).set_params(
        min_child_weight=1, reg_lambda=1, subsample=1, colsample_bytree=1, colsample_bynode=1
    )
    assert fingerprint(model) == fingerprint(spelled_out.fit(X, y))


def test_the_forest_is_the_weighted_mean_of_boosters_that_stand_alone(monkeypatch):
    """With nothing random left in them, each member is a plain booster."""
    X, y = numeric()
    plain = [(0.75, 30, 0.1, 2), (0.25, 10, 0.3, 4)]
    shapes = [
        {"weight": w, "n_estimators": n, "learning_rate": r, "max_depth": d} for w, n, r, d in plain
    ]
    monkeypatch.setattr(auto.Tuner, "choose", lambda *_: {"shapes": shapes, "pairs": []})
    parts = [
        w * BoostRegressor(n, learning_rate=r, max_depth=d).fit(X, y).predict(X)
        for w, n, r, d in plain
    ]
    model = BoostRegressor().fit(X, y)
    assert_allclose(model.predict(X), sum(parts), atol=1e-12)
    assert [tree.scale for tree in model.trees_[:8]].count(0.25) == 2


@pytest.mark.parametrize("loss", LOSSES)
def test_every_loss_is_fitted_at_least_as_well_as_by_a_plain_booster(loss):
    X, target = numeric(2300)
    model, y, more = under(loss, target, n_estimators="auto")
    weights = None if more else np.random.default_rng(0).uniform(0.5, 2, 300)
    own, held = {name: qid[:300] % 12 for name, qid in more.items()}, X[300:]
    watched = {"X_val": held, "y_val": y[300:]} | ({"qid_val": more["qid"][300:]} if more else {})
    model.set_params(cv=2).fit(X[:300], y[:300], weights, **own, **watched)
    plain = under(loss, target, n_estimators=100)[0].fit(
        X[:300], y[:300], weights, **own, **watched
    )
    ((name, curve),) = model.evals_result_["validation_0"].items()
    ours, theirs = curve[-1], plain.evals_result_["validation_0"][name][-1]
    assert len(curve) == model.best_iteration_ + 1
    assert ours > theirs if name == "ndcg" else ours < theirs


def test_a_custom_loss_with_a_link_of_its_own_is_judged_by_that_loss():
    X, target = numeric(2400)
    y = np.random.default_rng(0).poisson(np.exp(target / 2))
    model = BoostRegressor(
        objective=lambda y, s: (np.exp(s) - y, np.exp(s)),
        cv=[(np.arange(400), np.arange(400, 2400))],
    )
    model.fit(X, y)
    # The Poisson loss that was saved, had the scores been the true ones.
    truth, start, held = signal(X[400:]) / 2, np.log(y[:400].mean()), y[400:]
    ideal = np.mean(np.exp(truth) - held * truth) - np.mean(np.exp(start) - held * start)
    assert model.choices_["metric"] == "loss_change"
    assert ideal < model.oof_score_ < 0.6 * ideal


@pytest.mark.parametrize("metric", ["auc", lambda y, p: np.mean((p > 0.5) == y)])
def test_a_metric_that_should_rise_is_raised(metric):
    assert BoostClassifier(eval_metric=metric).fit(*numeric(classes=2)).oof_score_ > 0.8


def test_any_threads_and_instruction_set_give_one_model(isa):
    """The digest pins every bit, so that another machine's differences show too."""
    X, y = mixed(300, classes=3)
    prints = {fingerprint(BoostClassifier(n_jobs=n, cv=2).fit(X, y)) for n in (1, 3)}
    assert [hashlib.sha256(bits).hexdigest()[:16] for bits in prints] == ["169df94f7e5b4a4d"]


def test_watching_a_fit_does_not_change_it(capsys):
    X, y = numeric(200)
    rounds = []
    watched = BoostRegressor().fit(
        X, y, eval_set=[(X, y)], callbacks=[lambda p: rounds.append(p.round)], verbose=1000
    )
    assert fingerprint(watched) == fingerprint(BoostRegressor().fit(X, y))
    assert rounds == list(range(len(watched.trees_)))
    assert watched.evals_result_["validation_0"]["rmse"][-1] == pytest.approx(rmse(watched, X, y))
    assert "held-out-rmse" in capsys.readouterr().out


def test_the_scale_of_targets_and_weights_does_not_matter():
    (X, y), (X_test, y_test) = numeric(), numeric(2000, seed=1)
    usual = rmse(BoostRegressor().fit(X, y), X_test, y_test)
    for factor, weight in [(1e-30, 1), (1e30, 1), (1, 5000), (1, 1e-2)]:
        model = BoostRegressor().fit(X, factor * y, np.full(len(y), weight))
        assert rmse(model, X_test, factor * y_test) / factor == pytest.approx(usual, rel=0.03)


@pytest.mark.parametrize(
    ("settings", "holds"),
    [
        ({"max_depth": 2}, lambda model: max(leaves(model)) == 4),
        ({"max_leaves": 5}, lambda model: max(leaves(model)) == 5),
        ({"max_depth": None}, lambda model: max(leaves(model)) > 16),
        ({"min_child_weight": 30}, lambda m: min(t.cover.min() for t in m.trees_) >= 30),
        ({"gamma": 3}, lambda m: all((t.gain[t.feature >= 0] > 3).all() for t in m.trees_)),
        ({"subsample": 1}, lambda m: {t.cover[0] for t in m.trees_[5:]} == {400}),
        ({"learning_rate": 0.3}, lambda m: {s["learning_rate"] for s in chosen(m)} == {0.3}),
        (
            {"grow_policy": "symmetric", "max_depth": 2, "reg_lambda": 3},
            lambda m: all(len(set(t.feature[t.feature >= 0][1:])) < 2 for t in m.trees_),
        ),
        (
            {"interaction_constraints": [[0, 4], [1, 2]]},
            lambda m: all(
                any({*t.feature} <= {-1, *g} for g in ([0, 4], [1, 2], [3])) for t in m.trees_
            ),
        ),
    ],
    ids=lambda value: "-".join(value) if isinstance(value, dict) else "",
)
def test_settings_are_respected(settings, holds):
    model = BoostRegressor(**settings).fit(*numeric())
    assert holds(model)
    assert model.get_params() == BoostRegressor(**settings).get_params()


def test_monotone_constraints_hold():
    X, y = numeric()
    model = BoostRegressor(monotone_constraints={0: 1, 4: -1}).fit(X, y)
    for column, direction in [(0, 1), (4, -1)]:
        grid = np.repeat(X[:20], 50, axis=0)
        grid[:, column] = np.tile(np.linspace(-3, 3, 50), 20)
        assert (direction * np.diff(model.predict(grid).reshape(20, 50)) >= 0).all()


def twins():
    """Each group has a random target, and columns that only tell which group it is."""
    rng, groups = np.random.default_rng(0), np.arange(600) % 60
    return rng.normal(size=(60, 4))[groups], rng.normal(size=60)[groups], groups


@pytest.mark.parametrize(
    "settings", [{}, {"cv": 3}, {"cv": GroupKFold(3)}, {"early_stopping_rounds": 5}]
)
def test_groups_stay_whole(settings):
    X, y, groups = twins()
    assert BoostRegressor(**settings).fit(X, y, groups=groups).oof_score_ > 0.5


def test_rows_that_repeat_by_nature_are_learned():
    assert BoostRegressor().fit(*twins()[:2]).oof_score_ < 0.1


def noisy_labels(rows, seed):
    X, y = numeric(rows, seed=seed)
    return X, y + 2 * np.random.default_rng(seed + 10).normal(size=rows) > 1


@pytest.mark.parametrize("which", ["all rows", "one class"])
def test_oversampling_does_not_lead_to_overfitting(which):
    (X, y), (X_test, y_test) = noisy_labels(500, 0), noisy_labels(3000, 1)
    copies = np.full(500, 2) if which == "all rows" else 1 + 2 * y
    model = BoostClassifier().fit(X.repeat(copies, axis=0), y.repeat(copies))
    weighted = BoostClassifier().fit(X, y, 1.5 * copies)
    ours, theirs = (log_loss(y_test, m.predict_proba(X_test)) for m in (model, weighted))
    assert ours < 1.05 * theirs


@pytest.mark.parametrize("part", [slice(None), slice(100)])
def test_training_rows_in_eval_set_are_only_watched(part):
    X, y = noisy_labels(300, 0)
    model = BoostClassifier().fit(X, y, eval_set=[(X[part].astype(np.float32), y[part])])
    assert fingerprint(model) == fingerprint(BoostClassifier().fit(X, y))


@pytest.mark.parametrize("metric", [None, "auc"])
@pytest.mark.parametrize("positives", [1, 2, 4])
def test_a_very_rare_class_is_not_memorised(positives, metric):
    X, y = numeric(6000)[0], np.arange(6000) < positives
    model = BoostClassifier(eval_metric=metric).fit(X, y)
    assert np.median(model.predict_proba(numeric(seed=1)[0])[:, 1]) > 0.01 * y.mean()
    assert np.isnan(model.oof_score_) == (positives == 1)


def test_a_stepwise_metric_does_not_stop_the_last_fit_at_once():
    (X, y), (X_val, y_val) = numeric(600), numeric(300, seed=1)
    model = BoostClassifier(early_stopping_rounds=10, eval_metric="error", max_depth=4)
    model.fit(X, y > 1.3, eval_set=[(X_val, y_val > 1.3)])
    plain = BoostClassifier(**model.get_params() | {"n_estimators": 100})
    plain.fit(X, y > 1.3, eval_set=[(X_val, y_val > 1.3)])
    assert (
        model.score(X_val, y_val > 1.3) >= plain.score(X_val, y_val > 1.3) > np.mean(y_val <= 1.3)
    )


@pytest.mark.parametrize("weight", [1e6, 1e9])
def test_one_overwhelming_weight(weight):
    (X, y), (X_test, y_test) = numeric(600), numeric(seed=1)
    weights = np.append(weight, np.ones(599))
    ours, plain = (BoostRegressor(n).fit(X, y, weights) for n in ("auto", 100))
    assert rmse(ours, X_test, y_test) < rmse(plain, X_test, y_test)


@pytest.mark.parametrize("rates", [lambda r: 0.3 * 0.95**r, lambda r: 0.1 * (1 - r / 100)])
def test_a_schedule_that_fades_ends_the_fit(rates):
    (X, y), (X_test, y_test) = numeric(), numeric(seed=1)
    model = BoostRegressor().fit(X, y, callbacks=[LearningRateSchedule(rates)])
    assert len(model.trees_) <= 100
    assert rmse(model, X_test, y_test) < 0.6


def test_a_splitter_in_time_judges_by_the_future_and_all_rows_are_learned_from():
    X, y = numeric(600)
    X[:, 3] = np.arange(600)
    model = BoostRegressor(cv=TimeSeriesSplit(3)).fit(X, y + 5 * (X[:, 3] > 540))
    assert model.choices_["folds"] == 3
    assert model.oof_score_ > 1.5
    assert np.mean(model.predict(X[550:]) - y[550:]) > 4


def test_validation_data_judges_in_place_of_folds():
    (X, y), (X_val, y_val) = numeric(), numeric(seed=1)
    model = BoostRegressor().fit(X, y, eval_set=[(X, y), (X_val, y_val)])
    assert model.oof_score_ == pytest.approx(rmse(model, X_val, y_val), rel=0.1)
    contrary = BoostRegressor().fit(X, y, eval_set=[(X_val, -y_val)])
    assert contrary.predict(X).std() < 0.2 * y.std()


def test_early_stopping_keeps_the_best_round():
    model = BoostRegressor(early_stopping_rounds=20).fit(*numeric())
    curve = model.evals_result_["validation_0"]["rmse"]
    assert curve[model.best_iteration_] == min(curve[5:]) < 0.7


@pytest.mark.parametrize("rows", [1, 2, 3, 7, 20])
@pytest.mark.parametrize("classes", [0, 2, 3])
def test_tiny_tables(rows, classes):
    X, y = numeric(20, classes=classes)
    model = (BoostClassifier if classes else BoostRegressor)().fit(X[:rows], y[:rows])
    assert np.isfinite(answers(model, X)).all()


def test_twenty_rows_are_enough_to_learn_from():
    X = np.arange(20.0)[:, None]
    assert_array_equal(BoostClassifier().fit(X, X[:, 0] > 9).predict([[2], [17]]), [False, True])
    assert BoostRegressor().fit(X, X[:, 0]).score(X, X[:, 0]) > 0.95


@pytest.mark.parametrize("cv", [None, TimeSeriesSplit(2)])
@pytest.mark.parametrize("others", [1, 2])
def test_a_class_of_one_row(others, cv):
    X, y = numeric(200, classes=others)
    y[-1] = 7
    model = BoostClassifier(cv=cv).fit(X, y)
    assert model.classes_[-1] == 7
    assert model.predict_proba(X)[-1, -1] > 1e-3
    assert model.score(X, y) > 0.8


def test_constant_targets_and_columns():
    X, y = numeric(100)
    assert_allclose(BoostRegressor().fit(X, np.full(100, 3.0)).predict(X), 3)
    assert_allclose(BoostRegressor().fit(0 * X, y).predict(X), y.mean(), atol=0.05)


def test_the_model_keeps_to_its_size(monkeypatch):
    monkeypatch.setattr(auto, "_most_nodes", lambda _: 10_000)
    (X, y), (X_test, y_test) = numeric(1000), numeric(seed=1)
    model = BoostRegressor().fit(X, y)
    assert model._forest.node_count < 10_500
    assert rmse(model, X_test, y_test) < 0.45


def test_members_side_by_side_stop_where_they_would_in_turn(monkeypatch):
    """A callback makes them take one round at a time."""
    X, y = numeric(1000)
    whole = BoostRegressor(learning_rate=0.05, n_jobs=8).fit(X, y)
    monkeypatch.setattr(auto.Tuner, "choose", lambda *_: whole.choices_)
    monkeypatch.setattr(auto, "_most_nodes", lambda _: whole._forest.node_count // 8)
    unwatched, watched = (
        BoostRegressor(learning_rate=0.05, n_jobs=8).fit(X, y, callbacks=callbacks)
        for callbacks in (None, [TimeBudget(1e6)])
    )
    assert len(chosen(whole)) > 1
    assert 32 < len(unwatched.trees_) < len(whole.trees_)
    assert fingerprint(unwatched) == fingerprint(watched)


@pytest.mark.parametrize("table", [numeric(600, classes=2), numeric(600, classes=3), paired(900)])
def test_trials_side_by_side_find_what_they_would_in_turn(table):
    kind = BoostRegressor if len(set(table[1])) > 3 else BoostClassifier
    one, many = (kind(n_jobs=n, cv=2).fit(*table) for n in (1, 12))
    assert one.choices_ == many.choices_
    assert fingerprint(one) == fingerprint(many)


def test_saved_choices(tmp_path):
    model = BoostRegressor(cv=TimeSeriesSplit(2)).fit(*mixed(200))
    model.save(tmp_path / "model")
    loaded = pyboost.load(tmp_path / "model")
    assert (loaded.choices_, loaded.oof_score_) == (model.choices_, model.oof_score_)


@pytest.mark.parametrize("stop", [2, 40])
@pytest.mark.parametrize("goes_on", [False, True])
def test_a_checkpoint_resumes_to_the_same_model(tmp_path, stop, goes_on):
    X, y = paired(400)
    y, (X_val, y_val) = y + X["size"], paired(200, seed=1)
    y_val = y_val + X_val["size"]
    more = {"eval_set": [(X_val, y_val)]}
    if goes_on:
        more["init_model"] = BoostRegressor(2).fit(X, y)
    checkpoint = Checkpoint(tmp_path / "fit", every=stop)

    def interrupt(progress):
        if progress.round == stop + 1:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        BoostRegressor().fit(X, y, callbacks=[checkpoint, interrupt], **more)
    resumed = BoostRegressor().fit(X, y, callbacks=[Checkpoint(checkpoint.path, 10**6)], **more)
    whole = BoostRegressor().fit(X, y, **more)
    assert len(chosen(whole)) > 1
    assert fingerprint(resumed) == fingerprint(whole)
    assert resumed.evals_result_ == whole.evals_result_
    for other, groups in [
        (BoostRegressor(100), None),
        (BoostRegressor(cv=3), None),
        (whole, X["day"]),
    ]:
        with pytest.raises(ValueError, match="not a checkpoint of this fit"):
            other.fit(X, y, groups=groups, callbacks=[checkpoint], **more)


def test_a_time_budget_covers_the_search():
    model = BoostRegressor().fit(*numeric(), callbacks=[TimeBudget(0)])
    assert len(model.choices_["shapes"]) == len(model.trees_) == 1


def test_a_schedule_sets_the_rates_and_the_fit_still_stops_in_time():
    (X, y), (X_test, y_test) = numeric(), numeric(seed=1)
    fast, slow = (
        BoostRegressor().fit(X, y, callbacks=[LearningRateSchedule(lambda _, rate=rate: rate)])
        for rate in (0.2, 0.1)
    )
    assert len(slow.trees_) == pytest.approx(2 * len(fast.trees_), abs=2)
    assert rmse(slow, X_test, y_test) < 0.55
    assert len(BoostRegressor().fit(X, y, callbacks=[LearningRateSchedule([0.1] * 9)]).trees_) == 9


def test_cross_validation_of_a_self_tuning_model():
    X, y = mixed(300)
    result = pyboost.cv(BoostRegressor(), X, y, cv=3)
    assert root_mean_squared_error(y, result.predictions) == pytest.approx(result.score, rel=0.02)
    assert result.score < pyboost.cv(BoostRegressor(100), X, y, cv=3).score


@pytest.mark.parametrize(
    ("settings", "more", "message"),
    [
        ({"n_estimators": "Auto"}, {}, "n_estimators must be 'auto' or"),
        ({"learning_rate": "fast"}, {}, "learning_rate"),
        ({"cv": 1}, {}, "cv must be"),
        ({"cv": [1, 2]}, {}, "pairs of positions"),
        ({"cv": []}, {}, "no folds"),
        ({"cv": [([0, 1], [1, 2])]}, {}, "both trains on and holds out"),
        ({"cv": GroupKFold()}, {}, "groups"),
        ({}, {"groups": [1, 2]}, "groups"),
    ],
)
def test_bad_settings(settings, more, message):
    with pytest.raises(ValueError, match=message):
        BoostRegressor(**settings).fit(*numeric(50), **more)


def test_rows_of_no_weight_change_nothing():
    X, y = numeric(200)
    frame = pd.DataFrame(X, columns=[*"abcde"])
    weights = np.append(np.ones(200), 0)
    padded = BoostRegressor().fit(np.vstack([X, X[0] + 9]), np.append(y, 1e6), weights)
    assert fingerprint(BoostRegressor().fit(frame, y)) == fingerprint(padded)
