"""Code that runs at each round of a fit. Pass a list of these as `callbacks`."""

import os
import time
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np

from pyboost._settings import amount, count, limit

type History = dict[str, dict[str, list[float]]]


@dataclass
class Progress:
    """What a callback is told of the fit.

    Attributes:
        round: The round about to be taken, or just taken, from 0 and through any `init_model`.
        rounds: The number that the model will have, unless the fit ends early.
        learning_rate: The rate from now on. A callback may set it.
        history: What `evals_result_` will hold, so far. In `cv`, the means over the folds.
    """

    round: int
    learning_rate: float
    history: History
    _began: float = field(repr=False)
    _model: Callable[[], Any] = field(repr=False)
    rounds: int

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

    def _rounds_to_cover(self, distance: float, first: int, most: int) -> int:
        """How many rates sum to the distance, or if they fade first, to nearly all they can."""
        end, sums = first + most, [0.0]
        for rate in (
            map(self.rates, range(first, end)) if callable(self.rates) else self.rates[first:end]
        ):
            if isinstance(rate, Real) and rate < 0 and sums[-1] > 0:
                break  # a decay that was meant for fewer rounds
            sums.append(sums[-1] + amount("learning_rate", rate))
            if sums[-1] >= distance:
                return len(sums) - 1
        return max(bisect_left(sums, 0.99 * sums[-1]), 1)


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


def _latest_scores(history: History) -> list[str]:
    return [
        f"{name}-{metric}:{values[-1]:.6g}"
        for name, by_metric in history.items()
        for metric, values in by_metric.items()
    ]


class _Reporter(Callback):
    """What `verbose` adds. It also hears of the self-tuning fit's trials."""

    def after_trial(self, name: str, score: str) -> None:
        print(f"[{name}]\t{score}", flush=True)

    def close(self) -> None:
        pass


class _Printer(_Reporter):
    """Prints every `period` rounds, and the last round."""

    def __init__(self, period: int) -> None:
        self._period = period
        self._unprinted: str | None = None

    def after_round(self, progress: Progress) -> None:
        self._unprinted = "\t".join([f"[{progress.round}]", *_latest_scores(progress.history)])
        if progress.round % self._period == 0:
            self.after_fit(progress)

    def after_fit(self, progress: Progress) -> None:
        if self._unprinted is not None:
            print(self._unprinted, flush=True)
        self._unprinted = None


class _Bar(_Reporter):
    def __init__(self) -> None:
        from tqdm.auto import tqdm  # which looks for a notebook, and is slow to import

        self._bar, self._has_begun = tqdm(unit="round"), False

    def after_trial(self, name: str, score: str) -> None:
        self._bar.set_postfix_str(f"{name} {score}")

    def before_round(self, progress: Progress) -> None:
        if not self._has_begun:
            self._bar.reset(total=progress.rounds - progress.round)
            self._has_begun = True

    def after_round(self, progress: Progress) -> None:
        # The last set's last metric is the one that early stopping watches.
        for score in _latest_scores(progress.history)[-1:]:
            self._bar.set_postfix_str(score, refresh=False)
        self._bar.update()

    def after_fit(self, progress: Progress) -> None:
        self._bar.total = self._bar.n  # a notebook would show an early stop as a failure

    def close(self) -> None:
        self._bar.close()


@contextmanager
def _watching(given: Any, verbose: Any) -> Iterator[list[Callback]]:
    entries = [] if given is None else given
    if not isinstance(entries, list | tuple) or not all(
        isinstance(entry, Callback) or (callable(entry) and not isinstance(entry, type))
        for entry in entries
    ):
        raise TypeError(f"callbacks must be a list of Callback objects or functions, not {given!r}")
    callbacks = [entry if isinstance(entry, Callback) else _Function(entry) for entry in entries]
    is_flag = isinstance(verbose, bool | np.bool_)
    if not (period := int(verbose) if is_flag else limit("verbose", verbose)):
        yield callbacks
        return
    with closing(_Bar() if is_flag else _Printer(period)) as reporter:
        yield [*callbacks, reporter]
