"""Plots of what the columns do."""

from __future__ import annotations  # `inspect.signature` must not need the optional packages

from collections import Counter
from typing import TYPE_CHECKING, Any

import numpy as np

from pyboost._base import ForestModel
from pyboost._display import column_labels, read_cells
from pyboost._intake.names import find_columns
from pyboost._one_row import plain_row
from pyboost._settings import count
from pyboost.plot._canvas import LOWERS, NEUTRAL, RAISES, as_text, axes, one_output, short

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def _lines(ax: Axes | None, labels: list[str]) -> Axes:
    """Axes with a labelled line for each, from the top."""
    ax = axes(ax, 7.5, 1.2 + 0.28 * len(labels))
    ax.set_yticks(range(len(labels)), labels, **as_text())
    ax.set_ylim(len(labels) - 0.4, -0.6)
    return ax


def importances(
    model: ForestModel, kind: str = "gain", *, top: int = 20, ax: Axes | None = None
) -> Axes:
    """Bars for the `top` columns of `model.importances(kind)`."""
    totals = np.array(list(model.importances(kind).values()))
    order = np.argsort(-totals, kind="stable")[: count("top", top, 1)]
    labels = column_labels(model._schema)
    ax = _lines(ax, [short(labels[column]) for column in order])
    ax.barh(range(len(order)), totals[order], color=LOWERS)
    ax.set_xlabel("number of splits" if kind == "splits" else f"total {kind}")
    return ax


def contributions(
    model: ForestModel,
    row: Any,
    *,
    output: int | None = None,
    top: int = 12,
    ax: Axes | None = None,
) -> Axes:
    """How one row's score builds up from the baseline, with its `top` columns named.

    `row` is a table of one row, or what `predict_row` takes.
    """
    X = row if len(getattr(row, "shape", ())) == 2 else [plain_row(row)]
    values, score = one_output(model, model.predict_contributions(X), output)
    if len(values) != 1:
        raise ValueError(f"row must be one row, but the table has {len(values)}")
    numbers, shown = read_cells(X, model._schema, type(model).__name__)
    cells, names = (numbers if shown is None else shown)[0], column_labels(model._schema)
    parts, baseline = values[0, :-1], values[0, -1]
    order, rest = np.split(np.argsort(-np.abs(parts), kind="stable"), [count("top", top, 1)])
    texts = ["missing" if cell is None or cell != cell else short(cell, 20) for cell in cells]
    labels, steps = [f"{short(names[c], 26)} = {texts[c]}" for c in order], parts[order]
    if len(rest):
        labels.append(f"{len(rest)} other column" + "s" * (len(rest) > 1))
        steps = np.append(steps, parts[rest].sum())

    ax, ends = _lines(ax, labels), baseline + np.cumsum(steps)
    colours = [RAISES if step > 0 else LOWERS for step in steps]
    bars = ax.barh(range(len(steps)), steps, left=ends - steps, color=colours)
    ax.bar_label(bars, [f"{step:+.3g}" for step in steps], padding=3, fontsize="small")
    ax.axvline(baseline, color=NEUTRAL, linestyle=":", linewidth=1, zorder=0)
    ax.axvline(ends[-1], color=NEUTRAL, linewidth=1, zorder=0)
    ax.use_sticky_edges = False
    ax.margins(x=0.18)
    ax.set_xlabel(f"{score}: from {baseline:.4g} to {ends[-1]:.4g}", **as_text())
    return ax


def effect(
    model: ForestModel,
    X: Any,
    column: Any,
    *,
    output: int | None = None,
    top: int = 20,
    ax: Axes | None = None,
) -> Axes:
    """One column's contribution against its value, with a dot for each row of `X`.

    Args:
        column: Its name or position.
        top: For a category, how many of its commonest levels to show.
    """
    schema = model._fitted()[1]
    (index,) = find_columns([column], schema.names, schema.width, "column")
    values, score = one_output(model, model.predict_contributions(X), output)
    numbers, shown = read_cells(X, schema, type(model).__name__)
    parts, cells = values[:, index], (numbers if shown is None else shown)[:, index]
    name, measure = short(column_labels(schema)[index], 50), f"contribution to the {score}"
    dots: dict[str, Any] = {"s": 12, "alpha": 0.5, "linewidths": 0}

    if index in schema.levels:
        commonest = [level for level, _ in Counter(cells).most_common(count("top", top, 1))]
        groups = {level: parts[cells == level] for level in commonest}
        levels = sorted(groups, key=lambda level: -groups[level].mean())
        ax, rng = _lines(ax, list(map(short, levels))), np.random.default_rng(0)
        for line, level in enumerate(levels):
            heights = line + rng.uniform(-0.25, 0.25, len(groups[level]))
            ax.scatter(groups[level], heights, color=LOWERS, **dots)
        ax.axvline(0, color=NEUTRAL, linewidth=0.5)
        ax.set_xlabel(measure, **as_text())
        ax.set_title(name, **as_text())
        return ax

    ax, is_missing = axes(ax), np.isnan(numbers[:, index])
    if schema.kinds.get(index) == "dates":
        ax.tick_params("x", labelrotation=30)
    elif index in schema.kinds:
        cells, name = numbers[:, index] / 3.6e9, f"{name}, in hours"
    ax.scatter(cells[~is_missing].tolist(), parts[~is_missing], color=LOWERS, **dots)
    if is_missing.any():
        edge, places = ax.get_yaxis_transform(), np.full(is_missing.sum(), 0.015)
        ax.plot(places, parts[is_missing], "_", color=RAISES, transform=edge, label="missing")
        ax.legend(fontsize="small")
    ax.axhline(0, color=NEUTRAL, linewidth=0.5)
    ax.set_xlabel(name, **as_text())
    ax.set_ylabel(measure, **as_text())
    return ax
