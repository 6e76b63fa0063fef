"""Columns by name: choosing them, finding them, and naming them in messages."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from numbers import Integral
from typing import Any

type Names = Sequence[Hashable]
# Given a table's column names and what to call it, the names to read, in order.
type Chooser = Callable[[Names, str], Names]


def describe_column(names: Names | None, index: int) -> str:
    return f"column {index if names is None else names[index]!r}"


def find_columns(
    entries: Iterable[Any], names: Names | None, width: int, setting: str
) -> list[int]:
    """The positions of columns that a setting gives by name, or else by position."""
    places = {name: index for index, name in enumerate(names or ())}
    found = []
    for entry in entries:
        if isinstance(entry, Hashable) and entry in places:
            found.append(places[entry])
        elif isinstance(entry, Integral) and 0 <= int(entry) < width:
            found.append(int(entry))
        else:
            raise ValueError(f"{setting} lists {entry!r}, which is not a column of X")
    return found


def choose_names(present: Names, subject: str, wanted: Names | None = None) -> Names:
    """The `wanted` names, or else all. Raises unless each is present once."""
    if type(present) is list and present == wanted:
        return present
    counts = Counter(present)
    names = list(present if wanted is None else wanted)
    if absent := [name for name in names if name not in counts]:
        spare = list(counts - Counter(names))
        raise ValueError(
            f"{subject} lacks columns that the model was fitted with: {_list(absent)}"
            + (f". It has others: {_list(spare)}" if spare else "")
        )
    if repeated := [name for name in dict.fromkeys(names) if counts[name] > 1]:
        raise ValueError(f"{subject} has more than one column named {_list(repeated)}")
    return names


def _list(names: Names) -> str:
    return ", ".join(map(repr, names[:10])) + (f" and {len(names) - 10} more" if names[10:] else "")
