"""The compiled module checks its own arguments, so that no Python call can crash the process."""

import pickle

import numpy as np
import pytest
from tables import booster, numeric

from pyboost import _core

X, y = numeric(50, 3)
TABLE = _core.Table(50, 3, matrix=X)
SETTINGS = booster()._checked_settings()
FOREST = booster().fit(X, y)._forest
ERRORS = (ValueError, TypeError, IndexError, RuntimeError)


def boost(table=TABLE, targets=y, weights=None, classes=0, levels=(0, 0, 0), validation=(), **more):
    return _core.boost(
        SETTINGS | more, classes, (table, targets, weights), levels, validation, None, 2
    )


def csr(starts, columns):
    return _core.Table(2, 3, csr=(starts, columns, np.ones(len(columns))))


CALLS = {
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
    "wild class": lambda: boost(classes=3),
    "negative weights": lambda: boost(weights=-np.ones(50)),
    "wild level codes": lambda: boost(levels=(100, 0, 0)),
    "too few level counts": lambda: boost(levels=()),
    "sparse level codes": lambda: boost(csr([0, 1, 2], [0, 1]), [0, 1], levels=(2, 0, 0)),
    "narrow validation": lambda: boost(validation=[(_core.Table(50, 1, columns={0: y}), y, None)]),
    "negative setting": lambda: boost(subsample=-1),
    "narrow prediction": lambda: FOREST.predict(_core.Table(50, 1, columns={0: y}), 1),
    "wild trees": lambda: FOREST.advance(TABLE, np.zeros((50, 1)), 5, 99, 1),
    "short scores": lambda: FOREST.advance(TABLE, np.zeros((5, 1)), 0, 1, 1),
    "no scores": lambda: _core.class_probabilities(np.zeros((5, 0)), 1),
    "nothing to stack": lambda: _core.stack_outputs([]),
    "unfitted struct": lambda: _core.GBM(1, 0.1, 3, 5).predict([1.0]),
    "empty struct fit": lambda: _core.AdaBoost(1).fit(TABLE.select([]), [], 1),
    "negative forest": lambda: _core.RandomForest(-1, 1, 1, 1, 0).fit(TABLE, y, 1),
    "unbuilt forest": lambda: _core.Forest.__new__(_core.Forest).predict(TABLE, 1),
    "pickled table": lambda: pickle.dumps(TABLE, 0),
    "unbuilt table": lambda: FOREST.predict(_core.Table.__new__(_core.Table), 1),
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_bad_call_raises(call):
    with pytest.raises(ERRORS):
        call()


@pytest.mark.parametrize(
    ("field", "value"), [("left", 0), ("left", 10**6), ("right", -1), ("right", 1), ("feature", 3)]
)
def test_damaged_tree_is_refused(field, value):
    state = FOREST.state()
    state["trees"][0][0][field][0] = value
    with pytest.raises(ValueError, match="damaged"):
        _core.Forest(state)


@pytest.mark.parametrize(
    ("change", "message"),
    [({"start": []}, "damaged"), ({"width": 9}, "damaged"), ({"version": 99}, "newer")],
)
def test_damaged_state_is_refused(change, message):
    with pytest.raises(ValueError, match=message):
        _core.Forest(FOREST.state() | change)


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_every_pickle_protocol(protocol):
    copy = pickle.loads(pickle.dumps(FOREST, protocol))
    assert (copy.predict(TABLE, 1) == FOREST.predict(TABLE, 1)).all()
