"""Fast gradient boosting that takes tables as they come."""

from pyboost import reference
from pyboost.articles import (
    GBM,
    AdaBoost,
    BinaryGBM,
    RandomForestClassifier,
    RandomForestRegressor,
    RegTree,
)
from pyboost.engine import BoostClassifier, BoostRegressor
from pyboost.imported import ImportedClassifier, ImportedRegressor, import_model
from pyboost.loading import load
from pyboost.tree import Stump, Tree

__version__ = "0.2.0"

__all__ = [
    "GBM",
    "AdaBoost",
    "BinaryGBM",
    "BoostClassifier",
    "BoostRegressor",
    "ImportedClassifier",
    "ImportedRegressor",
    "RandomForestClassifier",
    "RandomForestRegressor",
    "RegTree",
    "Stump",
    "Tree",
    "import_model",
    "load",
    "reference",
]
