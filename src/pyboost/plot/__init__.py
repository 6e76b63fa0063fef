"""Pictures of a model. They need matplotlib, which the `plot` extra installs.

Each function draws on `ax`, or on a new figure if that is None, and returns the `Axes`.
"""

from pyboost.plot._columns import contributions, effect, importances
from pyboost.plot._rounds import learning_curves, staged_fit
from pyboost.plot._tree import tree

__all__ = ["contributions", "effect", "importances", "learning_curves", "staged_fit", "tree"]
