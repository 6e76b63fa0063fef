"""Timing and reporting that the benchmarks share."""

import ctypes
import multiprocessing
import re
import statistics
import time
from dataclasses import dataclass
from pathlib import Path

from contenders import OURS, PEERS, Unsupported

ENOUGH_SECONDS = 3


@dataclass
class Result:
    seconds: float
    loss: float | None = None  # None if the fit was cut short
    mebibytes: float | None = None


def timed(run, enough=ENOUGH_SECONDS):
    """The median time of as many calls as fit in a few seconds, and what the last returned."""
    times = []
    while not times or (sum(times) < enough and len(times) < 50):
        start = time.perf_counter()
        output = run()
        times.append(time.perf_counter() - start)
    return statistics.median(times), output


def memory(field):
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def _measure(name, task, data, settings, pipe):
    X, X_test, y, y_test = data
    try:
        fit = (OURS | PEERS)[name](task, **settings)
    except Unsupported:
        return
    ctypes.CDLL(None).malloc_trim(0)  # or the fit would reuse freed pages unseen
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before, peaks = memory("VmRSS"), []

    def run():
        predict = fit(X, y)
        peaks.append(memory("VmHWM") - before)
        return predict

    pipe.send("started")
    seconds, predict = timed(run)
    pipe.send("fitted")
    pipe.send(Result(seconds, task.loss(y_test, predict(X_test)), peaks[0]))


def measure(name, task, data, patience=None, **settings):
    """Fit in a process of its own, so that memory and threads are the contender's alone.

    Returns None if it cannot run the task. A fit longer than `patience` seconds is cut short.
    """
    context = multiprocessing.get_context("fork")  # the data is shared, not copied
    ours, theirs = context.Pipe()
    process = context.Process(target=_measure, args=(name, task, data, settings, theirs))
    process.start()
    theirs.close()
    try:
        ours.recv()
        if patience is not None and not ours.poll(max(patience, ENOUGH_SECONDS) + ENOUGH_SECONDS):
            return Result(patience)
        ours.recv()
        return ours.recv()
    except EOFError:
        process.join()
        if process.exitcode:
            print_row(name, "failed", "", "")
        return None
    finally:
        process.kill()
        process.join()


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(title, *cells):
    print(f"\n{title}\n")
    print_row(*cells)
    print("|---" * len(cells) + "|")


def at_least(value, target):
    return f"{value:.2f}x ({'meets' if value >= target else 'MISSES'} {target}x)"


def at_most(value, target):
    return f"{value:.4g} ({'meets' if value <= target else 'MISSES'} {target:.4g})"
