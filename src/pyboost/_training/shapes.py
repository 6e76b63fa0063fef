"""The kinds of tree that the self-tuning fit tries, and how they yield to the user's settings."""

from typing import Any, NamedTuple

_IN_ROWS = ("min_child_weight", "reg_lambda", "smoothing")


class Shape(NamedTuple):
    """Those of its settings that are in `_IN_ROWS` count average rows, not Hessians."""

    name: str
    rate: float  # for its trial
    settings: dict[str, Any]
    has_linear_start: bool = False

    def chosen(self, given: dict[str, Any], row_hessian: float) -> dict[str, Any]:
        """Its settings, less those that the user has `given`."""
        own = _COMMON | self.settings
        own |= {name: float(f"{own[name] * row_hessian:.3g}") for name in _IN_ROWS}
        # One limit on a tree's size must not undercut the other that the user set.
        if given.get("max_leaves"):
            own |= {"max_depth": None, "grow_policy": "lossguide"}
        elif given.get("max_depth"):
            own["max_leaves"] = None
        if own["grow_policy"] == "symmetric" and not 0 < (given.get("max_depth", 1) or 0) <= 8:
            own["grow_policy"] = "depthwise"  # every level doubles a symmetric tree
        if "colsample_bytree" in given or "colsample_bynode" in given:
            own |= {"colsample_bytree": 1.0, "colsample_bynode": 1.0}
        return {name: value for name, value in own.items() if name not in given}


_COMMON = {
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
    ),
]
