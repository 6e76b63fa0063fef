"""Code that runs at each round of a fit. Pass a list of these as `callbacks`."""

import os
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, takewhile
from typing import Any, TypeAlias

from pyboost._settings import amount, count, limit

History: TypeAlias = dict[str, dict[str, list[float]]]


@dataclass
class Progress:
    """What a callback is told of the fit.

    Attributes:
        round: The round about to be taken, or just taken, from 0 and through any `init_model`.
        learning_rate: The rate from now on. A callback may set it.
        history: What `evals_result_` will hold, so far. In `cv`, the means over the folds.
    """

    round: int
    learning_rate: float
    history: History
    _began: float = field(repr=False)
    _model: Callable[[], Any] = field(repr=False)

    @property
    def seconds(self) -> float:
        """The time since the call began."""
        return time.monotonic() - self._began

    def model(self) -> Any:
        """A fitted copy of the model, with every round so far. After the fit, with those kept."""
        return self._model()


class Callback:
    """Override any of these. A plain function in `callbacks` acts as `after_round`."""

    def before_round(self, progress: Progress) -> None:
        pass

    def after_round(self, progress: Progress) -> bool | None:
        """Return True to end the fit, which keeps its rounds as early stopping would."""
        return None

    def after_fit(self, progress: Progress) -> None:
        pass


class LearningRateSchedule(Callback):
    """Takes each round's rate from a function of the round, or from a sequence indexed by it."""

    def __init__(self, rates: Callable[[int], float] | Sequence[float]) -> None:
        self.rates = rates if callable(rates) else list(rates)

    def before_round(self, progress: Progress) -> None:
        if callable(self.rates):
            progress.learning_rate = self.rates(progress.round)
        elif progress.round < len(self.rates):
            progress.learning_rate = self.rates[progress.round]
        else:
            raise ValueError(f"the schedule has {len(self.rates)} rates: too few")

    def _rounds_to_cover(self, total_rate: float, first: int, most: int) -> int:
        end = first + most
        rates = (
            map(self.rates, range(first, end)) if callable(self.rates) else self.rates[first:end]
        )
        sums = accumulate(amount("learning_rate", rate) for rate in rates)
        return max(sum(1 for _ in takewhile(lambda so_far: so_far <= total_rate, sums)), 1)


class TimeBudget(Callback):
    """Ends the fit with the first round to finish after `seconds` have passed."""

    def __init__(self, seconds: float) -> None:
        self.seconds = amount("seconds", seconds)

    def after_round(self, progress: Progress) -> bool:
        return progress.seconds >= self.seconds


class Checkpoint(Callback):
    """Saves the model so far to `path`, every so many rounds and at the end.

    If the file is already there, the fit resumes from it, and ends with the model that it would
    have had without the break. A file from a fit with other data or settings is an error.
    """

    def __init__(self, path: str | os.PathLike[str], every: int = 100) -> None:
        self.path, self.every = path, count("every", every, 1)

    def after_round(self, progress: Progress) -> None:
        if (progress.round + 1) % self.every == 0:
            self.after_fit(progress)

    def after_fit(self, progress: Progress) -> None:
        progress.model().save(self.path)


class _Function(Callback):
    def __init__(self, function: Callable[[Progress], Any]) -> None:
        self._function = function

    def after_round(self, progress: Progress) -> bool:
        # Only a boolean counts, so that a lambda which returns what it logged does not end the fit.
        result = self._function(progress)
        return type(result).__name__ == "bool" and bool(result)


class _Printer(Callback):
    """Prints every `period` rounds, and the last round."""

    def __init__(self, period: int) -> None:
        self._period = period
        self._unprinted: str | None = None

    def after_round(self, progress: Progress) -> None:
        scores = [
            f"{name}-{metric}:{values[-1]:.6g}"
            for name, by_metric in progress.history.items()
            for metric, values in by_metric.items()
        ]
        self._unprinted = "\t".join([f"[{progress.round}]", *scores])
        if progress.round % self._period == 0:
            self.after_fit(progress)

    def after_fit(self, progress: Progress) -> None:
        if self._unprinted is not None:
            print(self._unprinted, flush=True)
        self._unprinted = None


def _read_callbacks(given: Any, verbose: Any) -> list[Callback]:
    entries = [] if given is None else given
    if not isinstance(entries, list | tuple) or not all(
        isinstance(entry, Callback) or (callable(entry) and not isinstance(entry, type))
        for entry in entries
    ):
        raise TypeError(f"callbacks must be a list of Callback objects or functions, not {given!r}")
    period = int(verbose) if isinstance(verbose, bool) else limit("verbose", verbose)
    callbacks = [entry if isinstance(entry, Callback) else _Function(entry) for entry in entries]
    return callbacks + [_Printer(period)] * bool(period)
