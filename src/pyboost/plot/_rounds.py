"""Plots of how a fit went, round by round."""

from __future__ import annotations  # `inspect.signature` must not need the optional packages

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from pyboost._base import Classifier, ForestModel
from pyboost._display import column_labels
from pyboost._intake.targets import Floats, match_labels, read_labels, read_matrix
from pyboost._settings import choice, count
from pyboost._training.metrics import HIGHER_IS_BETTER
from pyboost.articles import AdaBoost
from pyboost.cross_validation import CrossValidation
from pyboost.plot._canvas import NEUTRAL, as_text, axes, legend, short

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_STYLES = ("solid", "dashed", "dotted", "dashdot")


def _should_rise(model: Any, place: int, metric: str, curve: Floats) -> bool:
    given = model.eval_metric
    entry = given[place] if isinstance(given, list | tuple) else given
    if entry is None or isinstance(entry, str):
        return metric.partition("@")[0] in HIGHER_IS_BETTER
    # Of a function that does not say, only its values are kept. The first rounds improve on it.
    early = curve[: max(len(curve) // 10, 2)]
    return bool(getattr(entry, "greater_is_better", early[-1] > early[0]))


def learning_curves(
    fitted: ForestModel | CrossValidation, metric: str | None = None, *, ax: Axes | None = None
) -> Axes:
    """A metric by round on each validation set, or over a `cv`'s folds, with the best marked.

    `metric` is by default the last. The best round is that of the last set. Rounds count from 0,
    and leave out those of any `init_model`.
    """
    history: dict[str, Any]
    if isinstance(fitted, CrossValidation):
        history, model = {"mean of the folds": fitted.mean}, fitted.models[0]
    else:
        fitted._fitted()
        history, model = getattr(fitted, "evals_result_", {}), fitted
    if not history:
        raise ValueError("the model has no learning curves: fit an engine model with an eval_set")
    names = tuple(next(iter(history.values())))
    metric = names[-1] if metric is None else choice("metric", metric, names)
    curves = np.array([by_metric[metric] for by_metric in history.values()])
    rounds, last = np.arange(curves.shape[1]), curves[-1]
    rises = _should_rise(model, names.index(metric), metric, last)
    best = int(last.argmax() if rises else last.argmin())

    ax = axes(ax)
    lines = ax.plot(rounds, curves.T)
    if isinstance(fitted, CrossValidation):
        spread = fitted.std[metric]
        ax.fill_between(rounds, last - spread, last + spread, alpha=0.2, linewidth=0)
    ax.plot(rounds[best], last[best], "o", color=NEUTRAL)
    lines.append(ax.axvline(rounds[best], color=NEUTRAL, linestyle=":"))
    legend(ax, lines, [*history, f"best: {last[best]:.4g} at round {rounds[best]}"])
    ax.set_xlabel("round")
    ax.set_ylabel(short(metric), **as_text())
    return ax


def staged_fit(
    model: ForestModel,
    X: Any,
    y: Any,
    rounds: int | Sequence[int] | None = None,
    *,
    ax: Axes | None = None,
) -> Axes:
    """The rows, and the fit after each of `rounds`: by default, after all.

    One column gives curves. Two give a classifier's decision boundaries, over the regions of the
    last of `rounds`, or a regressor's surface there. AdaBoost's points are sized by their weights.
    """
    forest, schema = model._fitted()
    if schema.width > 2 or schema.levels or schema.kinds:
        raise ValueError("staged_fit needs a model of one or two columns of plain numbers")
    asked = np.atleast_1d(forest.rounds if rounds is None else rounds).tolist()
    stages = [count("rounds", stage, 1, forest.rounds) for stage in asked or [asked]]
    cells = model.encode(X)
    if isinstance(model, Classifier):
        labels, indices = read_labels(y, len(cells), "y")
        targets = match_labels(labels, model.classes_)[indices]
        if targets.min() < 0:
            raise ValueError("y has a label that is not one of classes_")
    else:
        targets = read_matrix(y, len(cells), "y")
    sizes = 16 * np.ones(len(cells))
    if isinstance(model, AdaBoost):
        exponents = (1 - 2 * targets) * model.predict_raw(cells, rounds=stages[-1])
        weights = np.exp(exponents - exponents.max())
        sizes = np.minimum(2 + 14 * weights / weights.mean(), 600)

    ax, names = axes(ax, 6.4, 4 * schema.width**0.4), column_labels(schema)
    ticks = [_span(column, 1000 if schema.width == 1 else 300) for column in cells.T]
    draw = _curves if schema.width == 1 else _regions
    handles, texts = draw(ax, model, cells, targets, sizes, ticks, stages)
    legend(ax, handles, texts)
    ax.set_xlabel(short(names[0], 50), **as_text())
    if schema.width == 2:
        ax.set_ylabel(short(names[1], 40), **as_text())
    return ax


def _span(values: Floats, points: int) -> Floats:
    finite = values[np.isfinite(values)]
    low, high = (finite.min(), finite.max()) if len(finite) else (0, 0)
    margin = (high - low) / 25 or 1
    return np.linspace(low - margin, high + margin, points)


def _after(stage: int) -> str:
    return f"after {stage} round" + "s" * (stage > 1)


def _curves(
    ax: Axes,
    model: Any,
    cells: Floats,
    targets: NDArray[Any],
    sizes: Floats,
    ticks: list[Floats],
    stages: list[int],
) -> tuple[list[Any], list[str]]:
    grid, is_classifier = ticks[0][:, None], isinstance(model, Classifier)
    has_two = is_classifier and len(model.classes_) == 2 and hasattr(model, "predict_proba")
    for column in targets.reshape(len(cells), -1).T:
        ax.scatter(cells[:, 0], column, sizes, color=NEUTRAL, alpha=0.35, linewidths=0)
    lines = []
    for place, stage in enumerate(stages):
        if has_two:
            heights = model.predict_proba(grid, rounds=stage)[:, 1]
        else:
            heights = (
                _indices(model, grid, stage) if is_classifier else model.predict(grid, rounds=stage)
            )
        lines.append(ax.plot(grid, heights, color=f"C{place}")[0])
    if is_classifier:
        ax.set_yticks(range(len(model.classes_)), list(map(short, model.classes_)), **as_text())
    return lines, list(map(_after, stages))


def _indices(model: Classifier, grid: Floats, stage: int) -> NDArray[np.intp]:
    scores = model.predict_raw(grid, rounds=stage).reshape(len(grid), -1)
    return np.asarray(np.minimum(model._class_indices(scores), len(model.classes_) - 1), np.intp)


def _regions(
    ax: Axes,
    model: Any,
    cells: Floats,
    targets: NDArray[Any],
    sizes: Floats,
    ticks: list[Floats],
    stages: list[int],
) -> tuple[list[Any], list[str]]:
    from matplotlib.colors import to_rgba_array
    from matplotlib.lines import Line2D

    across, up = np.meshgrid(*ticks)
    grid = np.column_stack([across.ravel(), up.ravel()])
    extent = (across.min(), across.max(), up.min(), up.max())
    image: dict[str, Any] = {"extent": extent, "origin": "lower", "aspect": "auto"}
    if not isinstance(model, Classifier):
        surface = model.predict(grid, rounds=stages[-1]).reshape(*across.shape, -1)[..., 0]
        limits: dict[str, Any] = {"vmin": targets[:, 0].min(), "vmax": targets[:, 0].max()}
        shades = ax.imshow(surface, **limits, **image)
        dots = ax.scatter(
            cells[:, 0],
            cells[:, 1],
            sizes,
            targets[:, 0],
            **limits,
            edgecolors="white",
            linewidths=0.4,
        )
        ax.figure.colorbar(shades, ax=ax)
        return [dots], [f"y, over the fit {_after(stages[-1])}"]

    colours = to_rgba_array([f"C{index}" for index in range(len(model.classes_))])
    handles: list[Any] = []
    for place, stage in enumerate(stages):
        regions = _indices(model, grid, stage).reshape(across.shape)
        look: dict[str, Any] = {"linestyle": _STYLES[(len(stages) - 1 - place) % len(_STYLES)]}
        for index in np.unique(regions)[1:]:
            ax.contour(
                across,
                up,
                regions == index,
                [0.5],
                colors="black",
                linewidths=1,
                linestyles=look["linestyle"],
            )
        handles.append(Line2D([], [], color="black", linewidth=1, **look))
    ax.imshow(colours[regions], alpha=0.15, interpolation="nearest", **image)
    ax.scatter(cells[:, 0], cells[:, 1], sizes, colours[targets], alpha=0.75, linewidths=0)
    handles += [Line2D([], [], color=colour, marker="o", linestyle="") for colour in colours]
    return handles, [*map(_after, stages), *map(str, model.classes_)]
