"""Checks on settings, each with a message that names the setting."""

import functools
import os
from numbers import Integral, Real
from typing import Any

import joblib
import numpy as np

_MAX_COUNT = 2**31 - 1
_MAX_AMOUNT = 1e100


def _refuse(name: str, wanted: str, value: object) -> ValueError:
    return ValueError(f"{name} must be {wanted}, not {value!r}")


def _is_whole(value: object) -> bool:
    return isinstance(value, (int, Integral)) and not isinstance(value, bool)


def count(name: str, value: Any, low: int, high: int = _MAX_COUNT) -> int:
    if not (_is_whole(value) and low <= value <= high):
        raise _refuse(name, f"a whole number from {low} to {high}", value)
    return int(value)


def limit(name: str, value: Any) -> int:
    """A count for which None and 0 mean no limit."""
    return 0 if value is None else count(name, value, 0)


def amount(name: str, value: Any, *, positive: bool = False, high: float = _MAX_AMOUNT) -> float:
    is_number = isinstance(value, (float, Real)) and not isinstance(value, bool)
    if not (is_number and 0 <= value <= high) or (positive and value == 0):
        raise _refuse(name, f"{'above' if positive else 'at least'} 0 and at most {high:g}", value)
    return float(value)


def share(name: str, value: Any) -> float:
    return amount(name, value, positive=True, high=1)


def between(name: str, value: Any, low: float, high: float) -> float:
    is_number = isinstance(value, Real)
    if not (is_number and low < value < high):
        raise _refuse(name, f"above {low} and below {high}", value)
    return float(value)


def choice(name: str, value: Any, options: tuple[str, ...]) -> str:
    if not (isinstance(value, str) and value in options):
        raise _refuse(name, " or ".join(map(repr, options)), value)
    return value


def seed(random_state: Any) -> int:
    """None is a fixed seed, so that a fit can be repeated unless the caller asks otherwise."""
    if isinstance(random_state, np.random.RandomState | np.random.Generator):
        return int.from_bytes(random_state.bytes(8))
    return 0 if random_state is None else count("random_state", random_state, 0, 2**64 - 1)


@functools.cache
def _cpu_count() -> int:
    return int(joblib.cpu_count())


def threads(n_jobs: Any, available: int | None = None) -> int:
    if n_jobs is not None and not (_is_whole(n_jobs) and 0 < abs(n_jobs) <= _MAX_COUNT):
        raise _refuse("n_jobs", "None or a whole number other than 0", n_jobs)
    if n_jobs is not None and n_jobs > 0:
        return int(n_jobs)
    if available is None:
        # joblib's workers set this, so that a parallel search does not overload the machine.
        cap = os.environ.get("OMP_NUM_THREADS", "")
        available = min(_cpu_count(), int(cap)) if cap.isdecimal() else _cpu_count()
    return max(available + 1 + int(n_jobs or -1), 1)
