"""One of AdaBoost's stumps, which a model file holds too."""

from typing import NamedTuple


class Stump(NamedTuple):
    """Answers `polarity` when `x[feature] > threshold`, else `-polarity`; `alpha` is its say."""

    feature: int
    threshold: float
    polarity: int
    alpha: float
