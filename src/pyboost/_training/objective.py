"""From the `objective` setting and its companions to the core's loss."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import logit

from pyboost import _core
from pyboost._core import Link
from pyboost._intake.targets import Floats, require_margin_width
from pyboost._settings import amount, between, choice
from pyboost._training.given import Names
from pyboost._training.rows import Rows
from pyboost._training.team import summed
from pyboost.cython_api import Loss, _LossHandle


def _quantiles(value: Any) -> list[float]:
    values = list(value) if np.ndim(value) == 1 else [value]
    alphas = [between("quantile_alpha", alpha, 0, 1) for alpha in values]
    if not alphas or any(low >= high for low, high in pairwise(alphas)):
        raise ValueError(f"quantile_alpha must be one quantile or a rising list, not {value!r}")
    return alphas


def by_row(flat: Floats, rows: int) -> Floats:
    """The core's scores, as users see them: a vector, or a row of outputs for each row."""
    return flat if len(flat) == rows else flat.reshape(-1, rows).T


def user_arguments(rows: Rows) -> tuple[NDArray[Any], dict[str, Any]]:
    """What a user's function is told of the rows: their targets, and any queries."""
    y = rows.y.astype(np.float64 if rows.y.dtype.kind == "f" else np.intp)
    y.flags.writeable = False
    return y, {} if rows.queries is None else {"qid": rows.queries.copy()}


def _checked(function: Callable[..., Any], rows: Rows) -> Callable[[Floats], tuple[Floats, Floats]]:
    y, more = user_arguments(rows)

    def derivatives(flat: Floats) -> tuple[Floats, Floats]:
        scores = by_row(flat, len(y))
        with np.errstate(all="ignore"):  # the core reports what is not finite, if it matters
            shape, result = scores.shape, function(y, scores, **more)
        if not isinstance(result, tuple | list) or len(result) != 2:
            raise TypeError(
                f"the objective must return (gradient, hessian), not {type(result).__name__}"
            )
        g, h = (np.asarray(part, np.float64) for part in result)
        for name, part in [("gradient", g), ("hessian", h)]:
            if part.shape != shape:
                raise ValueError(
                    f"the objective gave a {name} of shape {part.shape}, but the scores that it "
                    f"was given have shape {shape}"
                )
        # A loss that is not convex has some rows of negative curvature. Mostly negative is a fault.
        return g.T, (np.maximum(h, 0) if h.min() < 0 < h.sum() else h).T

    return derivatives


def predicts_targets(loss: _core.Loss, data: _core._Dataset) -> bool:
    """Whether a custom regression loss is least at its targets, as it is if it has no link."""
    y = np.ravel(data[1])
    nudge = 1e-3 * (np.abs(y) + np.abs(y).mean())
    try:
        below, above = (loss.derivatives(data, y + sign * nudge)[0] for sign in (-1, 1))
    except ValueError:
        return False
    return bool(np.mean((below <= 0) & (above >= 0)) > 0.9)


@dataclass(frozen=True)
class Objective:
    name: str
    shape: list[float]  # the loss's own numbers
    custom: Any  # the user's function or compiled loss, which stands in for `name`
    choices: tuple[str, ...]

    @classmethod
    def of(cls, settings: dict[str, Any], choices: tuple[str, ...]) -> Objective:
        given = settings["objective"]
        custom = (
            given
            if isinstance(given, Loss) or (callable(given) and not isinstance(given, type))
            else None
        )
        name = choices[0] if custom is not None else choice("objective", given, choices)
        shapes = {}
        if "quantile_alpha" in settings:
            shapes = {
                "quantile": _quantiles(settings["quantile_alpha"]),
                "huber": [amount("huber_slope", settings["huber_slope"], positive=True)],
                "tweedie": [
                    between("tweedie_variance_power", settings["tweedie_variance_power"], 1, 2)
                ],
            }
            if name != "quantile" and shapes["quantile"] != [0.5]:
                raise ValueError(f"quantile_alpha needs objective='quantile', not {given!r}")
        return cls(name, shapes.get(name, []), custom, choices)

    def loss(self, size: int, training: Rows) -> _core.Loss:
        """`size` is the number of classes, or of targets in a row."""
        if self.name == "exponential" and size > 2:
            raise ValueError(
                f"objective 'exponential' is for two classes, but y has {size}: use 'log_loss'"
            )
        if size > 1 and len(self.shape) > 1:
            raise ValueError(f"several quantile_alpha need one target, but y has {size} columns")
        usual = _core.Loss(self.name, size, self.shape)
        if self.custom is not None and self.name == "lambdamart" and usual.refusal(training.y):
            usual = _core.Loss("pairwise", size, [])
        if isinstance(self.custom, Loss):
            return usual.with_compiled(_LossHandle(self.custom))
        return (
            usual if self.custom is None else usual.with_function(_checked(self.custom, training))
        )

    def with_usable_weights(self, rows: Rows, min_child_weight: float) -> Rows:
        """Rows whose Hessians are not all far below what the penalties are meant for."""
        rows = rows.with_usable_weights(2 * min_child_weight)
        if self.name not in ("poisson", "tweedie"):
            return rows
        # These Hessians grow with the target, so tiny rates are weighed as if they were counts.
        weights = np.ones(len(rows.y)) if rows.weights is None else rows.weights
        amounts = rows.y.T.clip(0) ** (2 - (self.shape or [1])[0]) * weights
        typical = rows.team.total(amounts) / max(
            summed(rows.team, int(np.count_nonzero(amounts))), 1
        )
        if not 1e-90 < typical < 0.01:
            return rows
        return replace(rows, weights=weights * 2.0 ** -math.frexp(typical)[1])

    def check(self, loss: _core.Loss, rows: Rows, training: Rows, names: Names) -> None:
        if rows.y.shape[1:] != training.y.shape[1:]:
            raise ValueError(
                f"{names.y} has the shape {rows.y.shape}, but y has {training.y.shape}"
            )
        if rows.y.dtype.kind == "f" and (refusal := loss.refusal(rows.y)):
            takers = [n for n in self.choices if not _core.Loss(n, 1, [1.5]).refusal(rows.y)]
            raise ValueError(
                f"{names.y} has the value {refusal[0]:g}, but under objective {self.name!r} "
                f"each must be {refusal[1]}. These take it: {', '.join(map(repr, takers))}"
            )
        if rows.margins is not None:
            require_margin_width(rows.margins, loss.outputs, names.margins)
        if rows.margins is None and training.margins is not None:
            raise ValueError(f"training has a base_margin, so validation needs {names.margins}")

    def start(self, loss: _core.Loss, base_score: Any, rows: Rows) -> list[float]:
        """The scores that the user asks for, or none."""
        given, link, name = base_score, loss.link, "base_score"
        if given is None and isinstance(self.custom, Loss):
            weights = None if rows.weights is None else rows.weights.copy()
            given = self.custom.start(rows.y.astype(np.float64), weights)
            link, name = Link.identity, "the objective's start"
        if given is None:
            return []
        values = np.ravel(given)
        if values.dtype.kind not in "iuf" or len(values) not in (1, loss.outputs):
            raise ValueError(f"{name} must be a number or one value per output, not {given!r}")
        inverse = {Link.exp: np.log, Link.softmax: logit if loss.outputs == 1 else np.log}
        with np.errstate(all="ignore"):
            scores = inverse.get(link, np.asarray)(values.astype(np.float64))
        if not (np.abs(scores) <= 1e100).all():
            wanted = {Link.exp: "above 0", Link.softmax: "between 0 and 1"}.get(link, "finite")
            raise ValueError(f"{name} must be {wanted}, not {given!r}")
        return list(np.broadcast_to(scores, loss.outputs))
