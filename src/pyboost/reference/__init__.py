"""Plain NumPy versions of the models, written to be read. They share no code with the C++ core,
and the tests hold the core to them. They take arrays of numbers, and do not check their input.
"""

from pyboost.reference.articles import (
    GBM,
    AdaBoost,
    BinaryGBM,
    RegTree,
    Stump,
    accuracy,
    clip01,
    fit_gradient_boosting,
    log_loss,
    predict_gradient_boosting,
    sigmoid,
)
from pyboost.reference.second_order import SecondOrderBooster, leaf_value, split_gain

__all__ = [
    "GBM",
    "AdaBoost",
    "BinaryGBM",
    "RegTree",
    "SecondOrderBooster",
    "Stump",
    "accuracy",
    "clip01",
    "fit_gradient_boosting",
    "leaf_value",
    "log_loss",
    "predict_gradient_boosting",
    "sigmoid",
    "split_gain",
]
