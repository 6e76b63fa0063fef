"""The kinds of tree that the self-tuning fit tries, and how they yield to the user's settings."""

import math
from typing import Any, NamedTuple

LARGE_ROWS = 250_000
_IN_ROWS = ("min_child_weight", "reg_lambda", "smoothing")
_FEWEST_TO_SAMPLE, _MOST_SYMMETRIC_DEPTH, _MOST_FREE_DEPTH = 100, 8, 11


class Shape(NamedTuple):
    """Those of its settings that are in `_IN_ROWS` count average rows, not Hessians."""

    name: str
    rate: float  # for its trial
    settings: dict[str, Any]
    has_linear_start: bool = False
    when_large: dict[str, Any] | None = None

    def chosen(self, given: dict[str, Any], rows: float, row_hessian: float) -> dict[str, Any]:
        """Its settings, less those that the user has `given`."""
        own = _COMMON | self.settings | ((self.when_large or {}) if rows >= LARGE_ROWS else {})
        own |= {name: min(float(f"{own[name] * row_hessian:.3g}"), 1e100) for name in _IN_ROWS}
        own |= _size(own, given)
        if rows < _FEWEST_TO_SAMPLE:
            own["subsample"] = 1.0
        if "colsample_bytree" in given or "colsample_bynode" in given:
            own |= {"colsample_bytree": 1.0, "colsample_bynode": 1.0}
        return {name: value for name, value in own.items() if name not in given}


def _size(own: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    """Changes that let trees reach the size that the user set, but keep them from running wild."""
    if given.get("max_leaves"):
        return {"max_depth": None, "grow_policy": "lossguide"}
    if given.get("grow_policy") == "symmetric":
        return {"max_depth": min(own["max_depth"], _MOST_SYMMETRIC_DEPTH)}
    depth = given.get("max_depth", own["max_depth"]) or math.inf
    if depth > _MOST_FREE_DEPTH:
        return {"max_leaves": 2 ** own["max_depth"], "grow_policy": "lossguide"}
    # A symmetric tree splits every node of a level, whatever that one gains or leaves on a side.
    limits_nodes = "min_child_weight" in given or given.get("gamma")
    return {"grow_policy": "depthwise"} if limits_nodes or depth > _MOST_SYMMETRIC_DEPTH else {}


_COMMON: dict[str, Any] = {
    "max_leaves": None,
    "grow_policy": "depthwise",
    "min_child_weight": 2,
    "reg_lambda": 1,
    "subsample": 0.8,
    "colsample_bytree": 1.0,
    "colsample_bynode": 0.5,
    "cut_noise": 0.0,
    "smoothing": 4,
}

SHAPES = [
    Shape(
        "shallow",
        0.15,
        {"max_depth": 5, "subsample": 1.0, "colsample_bytree": 0.7, "colsample_bynode": 1.0},
    ),
    Shape("deep", 0.1, {"max_depth": 9}),
    Shape(
        "smooth", 0.2, {"max_depth": 11, "colsample_bynode": 0.4, "cut_noise": 40.0, "smoothing": 6}
    ),
    Shape(
        "linear",
        0.2,
        {
            "max_depth": 6,
            "grow_policy": "symmetric",
            "cut_noise": 15.0,
            "min_child_weight": 0.1,
            "subsample": 0.6,
        },
        has_linear_start=True,
        # With so many rows, randomness blurs more signal than it averages away noise.
        when_large={"subsample": 1.0, "colsample_bynode": 1.0, "cut_noise": 2.0},
    ),
]
