"""Fast gradient boosting that takes tables as they come."""

from pyboost import callbacks, plot, reference
from pyboost.articles import (
    GBM,
    AdaBoost,
    BinaryGBM,
    RandomForestClassifier,
    RandomForestRegressor,
    RegTree,
)
from pyboost.cross_validation import cv
from pyboost.engine import BoostClassifier, BoostRanker, BoostRegressor
from pyboost.imported import ImportedClassifier, ImportedRegressor, import_model
from pyboost.loading import load
from pyboost.tree import Stump, Tree
from pyboost.tuning import tune

__version__ = "0.4.0"

__all__ = [
    "GBM",
    "AdaBoost",
    "BinaryGBM",
    "BoostClassifier",
    "BoostRanker",
    "BoostRegressor",
    "ImportedClassifier",
    "ImportedRegressor",
    "RandomForestClassifier",
    "RandomForestRegressor",
    "RegTree",
    "Stump",
    "Tree",
    "callbacks",
    "cv",
    "import_model",
    "load",
    "plot",
    "reference",
    "tune",
]
