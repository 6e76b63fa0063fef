"""The plot of one tree."""

from __future__ import annotations  # `inspect.signature` must not need the optional packages

import textwrap
from typing import TYPE_CHECKING

from pyboost._base import ForestModel
from pyboost._settings import count
from pyboost.plot._canvas import NEUTRAL, as_text, axes, short
from pyboost.tree import Tree

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_DEPTH = 7  # 128 leaves, one under another


def _places(shown: Tree, max_depth: int) -> dict[int, tuple[int, float]]:
    """Each node's depth and line. Each end has a line, and a split is between its children."""
    places: dict[int, tuple[int, float]] = {}
    lines = iter(range(2**max_depth))

    def place(node: int, depth: int) -> float:
        if shown.feature[node] < 0 or depth == max_depth:
            line: float = next(lines)
        else:
            line = (place(shown.left[node], depth + 1) + place(shown.right[node], depth + 1)) / 2
        places[node] = depth, line
        return line

    place(0, 0)
    return places


def tree(model: ForestModel, index: int = 0, *, max_depth: int = 3, ax: Axes | None = None) -> Axes:
    """One of `model.trees_`, from left to right, down to `max_depth`. Leaves show what they add."""
    trees = model.trees_
    if not trees:
        raise ValueError("the model has no trees to draw")
    shown = trees[count("index", index, -len(trees), len(trees) - 1)]
    places = _places(shown, count("max_depth", max_depth, 1, _MOST_DEPTH))
    depths, lines = (max(extent) for extent in zip(*places.values(), strict=True))
    ax, style = axes(ax, 1.5 + 2.3 * depths, 1 + 0.45 * lines), as_text()
    for node, (depth, line) in places.items():
        adds, is_open = shown.scale * shown.value[node], shown.left[node] in places
        text, colour = f"{adds:+.4g}", "#fde3cf" if adds > 0 else "#d6eaf8"
        if is_open:
            text, colour = textwrap.fill(short(shown.condition(node, digits=4), 68), 25), "white"
            for child, answer in [(shown.left[node], "yes"), (shown.right[node], "no")]:
                end = places[child][1]
                ax.plot(
                    [depth, depth + 0.55, depth + 0.55, depth + 1],
                    [line, line, end, end],
                    color=NEUTRAL,
                    linewidth=0.8,
                )
                ax.text(
                    depth + 0.53, end, answer, fontsize=7, color=NEUTRAL, ha="right", va="center"
                )
        elif shown.feature[node] >= 0:
            text = f"{text} …"  # its mean, with more splits to come
        box = {"boxstyle": "round", "facecolor": colour, "edgecolor": NEUTRAL}
        ax.text(depth, line, text, ha="center", va="center", fontsize=8, bbox=box, **style)
    ax.set(xlim=(-0.45, depths + 0.25), ylim=(lines + 0.6, -0.6))
    ax.set_axis_off()
    return ax
