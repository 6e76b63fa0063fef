"""The compiled module checks its own arguments, so that no Python call can crash the process."""

import pickle
from types import SimpleNamespace

import numpy as np
import pytest
from tables import booster, numeric

from pyboost import _core
from pyboost._training.settings import checked_settings

X, y = numeric(50, 3)
TABLE = _core.Table(50, 3, matrix=X)
SETTINGS = checked_settings(vars(booster()))
FOREST = booster().fit(X, y)._forest
CUTS = np.array([0.5]), True, True, 0, 0.5
ERRORS = (ValueError, TypeError, IndexError, RuntimeError)


def boost(
    table=TABLE,
    targets=y,
    weights=None,
    loss=("squared_error", 1, []),
    levels=(0, 0, 0),
    validation=(),
    offsets=None,
    queries=None,
    start=(),
    earlier=None,
    metric="rmse",
    **more,
):
    settings = SETTINGS | {"monotone": [], "interaction_groups": None} | more
    training = table, targets, weights, offsets, queries, _core.Team()
    task = settings, _core.Loss(*loss), training, levels, validation, start, earlier
    trainer = _core.Trainer([task], [(metric, None)], 2)
    trainer.add_rounds(2, 0.1)
    return trainer


def channel(message):
    return SimpleNamespace(check=lambda: None, send=lambda *_: None, receive=lambda _: message)


def closed(trainer):
    trainer.close()
    return trainer


def parts_of(forest):
    features = [(i, _core.FeatureKind.number, -1, []) for i in range(forest.width)]
    trees = list(map(forest.tree, range(forest.tree_count)))
    return {"width": forest.width, "start": forest.start, "features": features, "trees": trees}


def csr(starts, columns):
    return _core.Table(2, 3, csr=(starts, columns, np.ones(len(columns))))


CALLS = {
    "pair of numbers": lambda: boost(pairs=[(0, 1)]),
    "pair out of range": lambda: boost(pairs=[(0, 9)]),
    "pair with bad codes": lambda: boost(levels=(2, 2, 0), pairs=[(0, 1)]),
    "bad member": lambda: boost(members=[{"weight": np.nan}]),
    "levels of no pair": lambda: FOREST.pair_levels(0),
    "wrong shape": lambda: _core.Table(51, 3, matrix=X),
    "no values": lambda: _core.Table(50, 3),
    "short column": lambda: _core.Table(50, 1, columns={0: y[1:]}),
    "column past the end": lambda: _core.Table(50, 1, columns={1: y}),
    "object column": lambda: _core.Table(50, 1, columns={0: y.astype(object)}),
    "too many rows": lambda: _core.Table(2**31, 1, matrix=np.broadcast_to(1.0, (2**31, 1))),
    "wild sparse column": lambda: csr([0, 1, 2], [0, 3]),
    "falling sparse starts": lambda: csr([0, 2, 1], [0, 1]),
    "sparse starts past the end": lambda: csr([0, 1, 3], [0, 1]),
    "repeated sparse column": lambda: csr([0, 2, 2], [1, 1]),
    "wild selection": lambda: TABLE.select([50]),
    "empty selection": lambda: boost(TABLE.select([]), []),
    "short targets": lambda: boost(targets=y[1:]),
    "missing target": lambda: boost(targets=y * np.nan),
    "wild class": lambda: boost(loss=("log_loss", 3, [])),
    "negative weights": lambda: boost(weights=-np.ones(50)),
    "wild level codes": lambda: boost(levels=(100, 0, 0)),
    "too few level counts": lambda: boost(levels=()),
    "sparse level codes": lambda: boost(csr([0, 1, 2], [0, 1]), [0, 1], levels=(2, 0, 0)),
    "narrow validation": lambda: boost(
        validation=[(_core.Table(50, 1, columns={0: y}), y, None, None, None, _core.Team())]
    ),
    "negative setting": lambda: boost(subsample=-1),
    "narrow prediction": lambda: FOREST.predict(_core.Table(50, 1, columns={0: y}), 1, 0, 1),
    "wild trees": lambda: FOREST.stage(TABLE, np.zeros(50), 5, 99, 0, 1),
    "short scores": lambda: FOREST.stage(TABLE, np.zeros(5), 0, 1, 0, 1),
    "too many rounds": lambda: FOREST.predict(TABLE, 11, 0, 1),
    "too many leaves": lambda: FOREST.find_leaves(TABLE, 11, 1),
    "wild link": lambda: FOREST.predict(TABLE, 1, 9, 1),
    "levels of a number": lambda: FOREST.right_levels(0, 0),
    "foreign capsule": lambda: _core.Loss("poisson", 1, []).with_compiled(
        SimpleNamespace(capsule=FOREST.predictor(0))
    ),
    "unknown loss": lambda: boost(loss=("other", 1, [])),
    "no quantile": lambda: boost(loss=("quantile", 1, [])),
    "short offsets": lambda: boost(offsets=y[1:]),
    "no queries": lambda: boost(loss=("pairwise", 1, [])),
    "wild queries": lambda: boost(loss=("pairwise", 1, []), queries=np.arange(50) + 1),
    "long start": lambda: boost(start=(1, 2)),
    "narrow earlier forest": lambda: boost(
        _core.Table(50, 1, columns={0: y}), levels=[0], earlier=FOREST
    ),
    "unsuited metric": lambda: boost(
        validation=[(TABLE, y, None, None, None, _core.Team())], metric="auc"
    ),
    "wild feature": lambda: FOREST.describe([3]),
    "damaged further tree": lambda: FOREST.with_trees([(FOREST.tree(0)[0][:2], 0, 1.0)]),
    "rank past the team": lambda: _core.Team(2, 2, object()),
    "mute channel": lambda: _core.Team(0, 2, channel(None)).total([1.0]),
    "short message": lambda: _core.Team(0, 2, channel(b"x")).total([1.0]),
    "wild class total": lambda: _core.Team().class_totals([2.0], 2, None),
    "short sample weights": lambda: _core.Team().sample_for_cuts(5, np.ones(4)),
    "wild draw": lambda: _core.draw_evenly(5, 4, 0, 4, 0, 0),
    "too few lists": lambda: _core.find_cuts(TABLE, [], 256, 1),
    "cuts of no column": lambda: _core.find_bins(TABLE, {3: CUTS}, 1),
    "too many cuts": lambda: _core.find_bins(TABLE, {0: (np.arange(300.0), *CUTS[1:])}, 1),
    "numbers as bins": lambda: _core.as_bins(TABLE, {0: CUTS}),
    "wild bins": lambda: _core.as_bins(
        _core.Table(2, 1, columns={0: np.array([0, 9], np.uint8)}), {0: CUTS}
    ),
    "no tasks": lambda: _core.Trainer([], [], 1),
    "wild task": lambda: boost().forest(1, 1),
    "wild set": lambda: boost().validation_scores(0, 0),
    "closed trainer": lambda: closed(boost()).add_rounds(1, 0.1),
    "unbuilt row scorer": lambda: _core.RowScorer.__new__(_core.RowScorer).score_row([1.0], 0),
    "no scores": lambda: _core.apply_link(np.zeros((5, 0)), 1),
    "nothing to stack": lambda: _core.stack_outputs([]),
    "unfitted struct": lambda: _core.GBM(1, 0.1, 3, 5).predict([1.0]),
    "empty struct fit": lambda: _core.AdaBoost(1).fit(TABLE.select([]), [], 1),
    "negative forest": lambda: _core.RandomForest(-1, 1, 1, 1, 0).fit(TABLE, y, 1),
    "unbuilt forest": lambda: _core.Forest.__new__(_core.Forest).predict(TABLE, 1, 0, 1),
    "pickled table": lambda: pickle.dumps(TABLE, 0),
    "unbuilt table": lambda: FOREST.predict(_core.Table.__new__(_core.Table), 1, 0, 1),
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_bad_call_raises(call):
    with pytest.raises(ERRORS):
        call()


@pytest.mark.parametrize(
    ("field", "value"),
    [
        *[("left", 0), ("left", 10**6), ("right", -1), ("right", 1), ("feature", 3)],
        *[("feature", -1), ("threshold", np.nan), ("value", np.inf)],
    ],
)
def test_damaged_tree_is_refused(field, value):
    parts = parts_of(FOREST)
    parts["trees"][0][0][field][0] = value
    with pytest.raises(ValueError, match="damaged"):
        _core.Forest(parts)


@pytest.mark.parametrize(
    "change",
    [
        *[{"start": []}, {"start": [np.nan]}, {"width": 9}, {"width": 0}],
        *[{"parallel_trees": 0}, {"parallel_trees": 3}, {"missing": {0: (np.nan, 0)}}],
        {"features": [(i, 1, -1, [np.nan, 5]) for i in range(3)]},
        {"features": [(i, 1, -1, [np.nan, 0]) for i in range(3)], "level_sets": {0: [[1]]}},
    ],
)
def test_damaged_parts_are_refused(change):
    with pytest.raises(ValueError, match="damaged"):
        _core.Forest(parts_of(FOREST) | change)
