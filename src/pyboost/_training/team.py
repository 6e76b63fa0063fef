"""When processes share a fit, each has a stretch of the rows, and they run the same code in step.

So whatever depends on all the rows is asked of the team, by every process, whatever rows it has.
"""

import io
import pickle

from pyboost import _core

ALONE = _core.Team()


def gathered[T](team: _core.Team, own: T) -> list[T]:
    """Each process's value, by rank."""
    if team.is_alone:
        return [own]
    joined = team.join(pickle.dumps(own))
    stream, values = io.BytesIO(joined), []
    while stream.tell() < len(joined):
        values.append(pickle.load(stream))
    return values


def summed(team: _core.Team, own: int) -> int:
    return sum(gathered(team, own))


def anywhere(team: _core.Team, holds: bool) -> bool:
    return any(gathered(team, holds))
