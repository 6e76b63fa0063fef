"""What the plots share: their figure, their colours, and the care of users' text."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from pyboost._base import ForestModel
from pyboost._intake.targets import Floats
from pyboost._settings import count

if TYPE_CHECKING:
    from matplotlib.axes import Axes

RAISES, LOWERS, NEUTRAL = "#d55e00", "#0072b2", "#666666"

# matplotlib's own font lacks these scripts, and it turns to the next family for a missing letter.
_WIDE_FONTS = (
    *("Noto Sans CJK JP", "Noto Sans CJK SC", "WenQuanYi Micro Hei", "Noto Sans Devanagari"),
    *("Noto Sans Thai", "Arial Unicode MS", "Hiragino Sans", "Microsoft YaHei", "Malgun Gothic"),
)


def axes(ax: Axes | None, width: float = 6.4, height: float = 4) -> Axes:
    if ax is not None:
        return ax
    from matplotlib import pyplot

    made: Axes = pyplot.subplots(figsize=(width, height), layout="constrained")[1]
    made.spines[["top", "right"]].set_visible(False)
    return made


def as_text() -> dict[str, Any]:
    """The properties of a label that shows users' text as it is, dollar signs included."""
    from matplotlib import font_manager, rcParams

    installed = font_manager.get_font_names()
    families = [*rcParams["font.family"], *(font for font in _WIDE_FONTS if font in installed)]
    return {"parse_math": False, "usetex": False, "fontfamily": families}


def short(value: object, most: int = 32) -> str:
    """On one line, and cut in the middle, since long names often differ only at the end."""
    text = f"{value:.4g}" if isinstance(value, float) else " ".join(str(value).split())
    return text if len(text) <= most else f"{text[: most // 2 - 1]}…{text[-(most // 2) :]}"


def legend(ax: Axes, handles: Sequence[Any], labels: Sequence[object]) -> None:
    # The labels are set afterwards, because a legend drops those that begin with an underscore.
    drawn = ax.legend(handles, ["?"] * len(handles), fontsize="small")
    for text, label in zip(drawn.get_texts(), labels, strict=True):
        text.set(text=short(label, 44), **as_text())


def one_output(model: ForestModel, values: Floats, output: int | None) -> tuple[Floats, str]:
    """One output's part of each row's contributions, and the name of its score."""
    classes, outputs = getattr(model, "classes_", None), len(model._forest.start)
    if output is None and outputs > 1:
        raise ValueError(f"the model has {outputs} outputs: choose one with output=, from 0")
    index = count("output", output or 0, 0, outputs - 1)
    name = "score" if outputs == 1 else f"score {index}"
    if classes is not None:
        name = f"score for {short(classes[index if outputs > 1 else -1])}"
    return (values[:, index] if outputs > 1 else values), name
