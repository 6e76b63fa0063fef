"""The sets of rows that a call was given, not yet read."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from pyboost import _core
from pyboost._training.team import ALONE


class Names(NamedTuple):
    """What the caller knows each part of a set as."""

    X: str = "X"
    y: str = "y"
    weights: str = "sample_weight"
    margins: str = "base_margin"
    qid: str = "qid"


class Given(NamedTuple):
    X: Any
    y: Any
    weights: Any = None
    margins: Any = None
    qid: Any = None
    names: Names = Names()
    groups: Any = None
    team: _core.Team = ALONE


_PER_SET = ("sample_weight_eval_set", "base_margin_eval_set", "eval_qid")
_OF_VAL = Names("X_val", "y_val", "sample_weight_val", "base_margin_val", "qid_val")


def validation_sets(eval_set: Any, per_set: Sequence[Any], val: Given) -> list[Given]:
    """`per_set` holds the lists of weights, margins and queries that go with `eval_set`."""
    pairs = [] if eval_set is None else eval_set
    if not isinstance(pairs, Sequence) or not all(
        isinstance(pair, tuple | list) and len(pair) == 2 for pair in pairs
    ):
        raise TypeError("eval_set must be a list of (X, y) pairs, such as [(X_valid, y_valid)]")
    lists = [[None] * len(pairs) if entries is None else entries for entries in per_set]
    for name, entries in zip(_PER_SET, lists, strict=True):
        if not isinstance(entries, Sequence) or len(entries) != len(pairs):
            raise ValueError(f"{name} must be a list with an entry per eval_set pair")
    sets = []
    for i, (X, y) in enumerate(pairs):
        names = [f"X of eval_set[{i}]", f"y of eval_set[{i}]", *(f"{n}[{i}]" for n in _PER_SET)]
        weights, margins, qid = (entries[i] for entries in lists)
        sets.append(Given(X, y, weights, margins, qid, Names(*names)))
    if val.X is not None and val.y is not None:
        sets.append(val._replace(names=_OF_VAL))
    elif any(part is not None for part in (val.X, val.y, val.weights, val.margins, val.qid)):
        raise ValueError("validation data needs both X_val and y_val")
    return sets
