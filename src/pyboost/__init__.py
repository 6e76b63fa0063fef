"""Fast gradient boosting that takes tables as they come."""

from pyboost import reference
from pyboost.articles import (
    GBM,
    AdaBoost,
    BinaryGBM,
    RandomForestClassifier,
    RandomForestRegressor,
    RegTree,
    Stump,
)
from pyboost.engine import BoostClassifier, BoostRegressor
from pyboost.tree import Tree

__version__ = "0.1.0"

__all__ = [
    "GBM",
    "AdaBoost",
    "BinaryGBM",
    "BoostClassifier",
    "BoostRegressor",
    "RandomForestClassifier",
    "RandomForestRegressor",
    "RegTree",
    "Stump",
    "Tree",
    "reference",
]
