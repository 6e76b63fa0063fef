"""How the engine's time and memory respond to size, threads and sampling."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
from contenders import Task
from fit_speed import WORKLOADS
from harness import at_least, at_most, measure, print_header, print_row
from tables import generated


def binary(options, **changes):
    return Task(classes=2, threads=options.threads, **changes)


def memory(options):
    print_header("Peak memory beyond the input", "", "seconds", "peak MiB")
    data, peaks = generated(2_000_000, 50), []
    for name in ["XGBoost", "LightGBM", "pyboost"]:
        result = measure(name, binary(options), data)
        peak = (
            at_most(result.mebibytes, min(peaks)) if name == "pyboost" else round(result.mebibytes)
        )
        peaks.append(result.mebibytes)
        print_row(f"2M x 50, {name}", f"{result.seconds:.3g}", peak)
    result = measure("pyboost", binary(options, depth=16, trees=5), generated(100_000, 1000))
    print_row("100k x 1,000, 5 trees of depth 16", f"{result.seconds:.3g}", round(result.mebibytes))


def growth(options):
    print_header("Ten times 200k rows, 28 columns or 100 trees", "", "time", "memory")
    base = measure("pyboost", binary(options), generated(200_000, 28))
    for name, rows, width, trees in [
        ("rows", 2_000_000, 28, 100),
        ("columns", 200_000, 280, 100),
        ("trees", 200_000, 28, 1000),
    ]:
        result = measure("pyboost", binary(options, trees=trees), generated(rows, width))
        ratios = result.seconds / base.seconds, result.mebibytes / base.mebibytes
        print_row(name, *(f"{ratio:.1f}x" for ratio in ratios))


def threads(options):
    print_header(
        "Threads", "", "1 thread, s", f"{options.threads} threads, s", "speed", "two at once"
    )
    for title, target in [("tall", 1.7), ("taller", 1.7), ("tiny", 1), ("small", 1)]:
        task, data = WORKLOADS[title](None)

        def seconds(count, task=task, data=data):
            return measure("pyboost", replace(task, threads=count), data).seconds

        one, many = seconds(1), seconds(options.threads)
        with ThreadPoolExecutor(2) as pool:
            together = max(pool.map(seconds, [options.threads] * 2))
        speed, slowdown = at_least(one / many, target), at_most(together / many, 2.5)
        print_row(title, f"{one:.4g}", f"{many:.4g}", speed, slowdown)


def gradient_sampling(options):
    """The time that each way of sampling takes to reach the loss of 200 unsampled trees."""
    import pyboost

    data = X, X_test, y, y_test = generated(1_000_000, 28)
    goal = measure("pyboost", binary(options, trees=200), data)
    print_header("Time to equal loss", "", "trees", "seconds", "test log loss")
    print_row("all rows", 200, f"{goal.seconds:.3g}", f"{goal.loss:.5f}")
    for method in ["uniform", "gradient_based"]:
        settings = {"subsample": 0.2, "sampling_method": method}
        trial = pyboost.BoostClassifier(400, **settings).fit(X, y, eval_set=[(X_test, y_test)])
        reached = np.array(trial.evals_result_["validation_0"]["logloss"]) <= goal.loss
        trees = int(reached.argmax()) + 1 if reached.any() else 400
        result = measure("pyboost", binary(options, trees=trees), data, **settings)
        print_row(f"20%, {method}", trees, f"{result.seconds:.3g}", f"{result.loss:.5f}")
