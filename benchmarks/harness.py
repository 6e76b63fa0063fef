"""Timing and reporting that the benchmarks share."""

import time
from dataclasses import dataclass


@dataclass
class Result:
    name: str
    seconds: float
    loss: float


def race(contenders, repeats):
    """Each contender's best time, and what it returned.

    They take turns, so that a slow spell of the machine falls on all of them alike.
    """
    times, outputs = {name: [] for name in contenders}, {}
    for _ in range(repeats):
        for name, run in contenders.items():
            time.sleep(0.1)  # lets the last contender's threads stop spinning
            start = time.perf_counter()
            outputs[name] = run()
            times[name].append(time.perf_counter() - start)
    return {name: (min(times[name]), outputs[name]) for name in contenders}


def report(title, results, target):
    """Print a table whose first result is pyboost's. Returns its speed over the fastest peer's."""
    ours, *peers = results
    ratio = min(peer.seconds for peer in peers) / ours.seconds
    print(f"\n{title}\n\n| | seconds | test loss |\n|---|---|---|")
    for result in results:
        print(f"| {result.name} | {result.seconds:.4g} | {result.loss:.5g} |")
    print(f"\n{ratio:.2f}x the fastest peer; {verdict(ratio >= target)} {target}x", flush=True)
    return ratio


def verdict(is_met):
    return "meets" if is_met else "MISSES"
