"""The engine's settings, checked, and what "auto" means for them."""

from collections.abc import Mapping
from typing import Any, Literal

from pyboost import _core
from pyboost._settings import amount, choice, count, limit, seed, share, threads

type Auto = Literal["auto"]

# What "auto" means in a plain booster.
PLAIN = {
    "learning_rate": 0.1,
    "max_depth": 6,
    "max_leaves": None,
    "grow_policy": "depthwise",
    "min_child_weight": 1.0,
    "reg_lambda": 1.0,
    "subsample": 1.0,
    "colsample_bytree": 1.0,
    "colsample_bynode": 1.0,
}


def is_auto(value: Any) -> bool:
    return isinstance(value, str) and value == "auto"


def given_settings(settings_of_model: Mapping[str, Any]) -> dict[str, Any]:
    """Those that could be "auto", but are not."""
    return {name: settings_of_model[name] for name in PLAIN if not is_auto(settings_of_model[name])}


def _rounds(value: Any) -> int:
    """0 until the self-tuning fit has chosen."""
    if isinstance(value, str) and not is_auto(value):
        raise ValueError(f"n_estimators must be 'auto' or a whole number, not {value!r}")
    return 0 if is_auto(value) else count("n_estimators", value, 1)


def checked_settings(
    settings_of_model: Mapping[str, Any], chosen: Mapping[str, Any] | None = None
) -> dict[str, Any]:
    """The settings as the core takes them. "auto" becomes what was `chosen`, or the plain value."""
    own = {**settings_of_model, **PLAIN, **(chosen or {}), **given_settings(settings_of_model)}
    settings: dict[str, Any] = {
        "n_estimators": _rounds(own["n_estimators"]),
        "learning_rate": amount("learning_rate", own["learning_rate"], positive=True),
        "max_depth": limit("max_depth", own["max_depth"]),
        "max_leaves": limit("max_leaves", own["max_leaves"]),
        "grow_policy": choice(
            "grow_policy", own["grow_policy"], ("depthwise", "lossguide", "symmetric")
        ),
        "min_child_weight": amount("min_child_weight", own["min_child_weight"]),
        "reg_lambda": amount("reg_lambda", own["reg_lambda"]),
        "reg_alpha": amount("reg_alpha", own["reg_alpha"]),
        "gamma": amount("gamma", own["gamma"]),
        "max_delta_step": amount("max_delta_step", own["max_delta_step"]),
        "subsample": share("subsample", own["subsample"]),
        "sampling_method": choice(
            "sampling_method", own["sampling_method"], ("uniform", "gradient_based")
        ),
        "colsample_bytree": share("colsample_bytree", own["colsample_bytree"]),
        "colsample_bynode": share("colsample_bynode", own["colsample_bynode"]),
        "max_bin": count("max_bin", own["max_bin"], 2, 256),
        "early_stopping_rounds": limit("early_stopping_rounds", own["early_stopping_rounds"]),
        "validation_fraction": amount(
            "validation_fraction", own["validation_fraction"], positive=True, high=0.9
        ),
        "seed": seed(own["random_state"]),
        "threads": threads(own["n_jobs"]),
    }
    if own["grow_policy"] == "symmetric":
        depths = [settings["max_depth"], max(settings["max_leaves"].bit_length() - 1, 0)]
        settings["max_depth"] = min(filter(None, depths), default=settings["max_leaves"])
        if not 0 < settings["max_depth"] <= _core.MAX_SYMMETRIC_DEPTH:
            raise ValueError(
                f"with grow_policy='symmetric', max_depth must be from 1 to "
                f"{_core.MAX_SYMMETRIC_DEPTH}, not {own['max_depth']!r}"
            )
    return settings
