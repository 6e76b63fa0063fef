"""Time from raw input to fitted model, beside every peer, on tables of many shapes."""

import statistics
from dataclasses import replace

import numpy as np
from contenders import OURS, PEERS, Task
from harness import at_least, at_most, measure, print_header, print_row
from tables import draw, generated, generated_sparse, real

BINARY = Task(classes=2)

# Each makes its task and its data from the folder of real tables.
WORKLOADS = {
    "tall": lambda _: (BINARY, generated(1_000_000, 28)),
    "taller": lambda _: (Task(), generated(5_000_000, 10, binary=False)),
    "deep": lambda _: (replace(BINARY, depth=10), generated(300_000, 28)),
    "leafy": lambda _: (replace(BINARY, depth=None, leaves=255), generated(300_000, 28)),
    "wide": lambda _: (BINARY, generated(20_000, 1000)),
    "tiny": lambda _: (BINARY, generated(500, 10)),
    "small": lambda _: (BINARY, generated(5000, 20)),
    "sparse": lambda _: (replace(BINARY, is_sparse=True), generated_sparse(200_000, 20_000, 0.002)),
    "sampled": lambda _: (replace(BINARY, sample=0.5), generated(1_000_000, 28)),
    "stopping": lambda _: (
        replace(BINARY, validation=draw(100_000, 28, 7, binary=True)),
        generated(500_000, 28),
    ),
}
REAL_WORKLOADS = {
    "mnist_5k": lambda folder: (Task(classes=10), real(folder, "mnist_5k")),
    "flights_delay": lambda folder: (BINARY, real(folder, "flights_delay")),
    "adult": lambda folder: (BINARY, real(folder, "adult")),
    "protein_casp": lambda folder: (Task(), real(folder, "protein_casp", classes=False)),
    "letter": lambda folder: (Task(classes=26), real(folder, "letter")),
    "be_motor_claims": lambda folder: (Task(), real(folder, "be_motor_claims", classes=False)),
}


def with_missing(X):
    return np.where(np.random.default_rng(0).random(X.shape) < 0.3, np.float32("nan"), X)


def odd_shape(width, form):
    return lambda _: (BINARY, generated(200_000, width, form=form))


# Shapes that the engine was not tuned on.
OTHER_WORKLOADS = {
    "37 columns": odd_shape(37, np.asarray),
    "skewed": odd_shape(28, lambda X: np.maximum(np.exp(2 * X) - 3, 0)),
    "few-valued": odd_shape(28, lambda X: X.round()),
    "30% missing": odd_shape(28, with_missing),
    "float64, Fortran order": odd_shape(28, lambda X: np.asfortranarray(X, dtype=np.float64)),
}


def race(title, task, data):
    """Print every contender's result, and return ours and AVX2's speed over the fastest peer's."""
    print_header(f"{title}: {data[0].shape}", "", "seconds", "test loss", "peak MiB")
    results, fastest = {}, np.inf
    for name in OURS | PEERS:
        # The first two peers set the loss to match. The others matter only if they are faster.
        patience = None if name in (*OURS, "XGBoost", "LightGBM") else 1.2 * fastest
        if (result := measure(name, task, data, patience)) is None:
            continue
        results[name] = result
        if result.loss is None:
            print_row(name, f"over {result.seconds:.3g}", "", "")
            continue
        print_row(name, f"{result.seconds:.4g}", f"{result.loss:.5g}", f"{result.mebibytes:.0f}")
        if name in PEERS:
            fastest = min(fastest, result.seconds)

    speedups = {name: fastest / results[name].seconds for name in OURS if name in results}
    allowed_loss = 1.01 * max(results["XGBoost"].loss, results["LightGBM"].loss)
    loss = at_most(results["pyboost"].loss, allowed_loss)
    print(f"\nspeed {at_least(speedups['pyboost'], 2)}, loss {loss}")
    return speedups


def race_all(workloads, options):
    speedups = {}
    for title, make in workloads.items():
        if not options.only or title in options.only:
            task, data = make(options.data)
            speedups[title] = race(title, replace(task, threads=options.threads), data)
    for name, target in zip(OURS, [3, 2.5], strict=True):
        if ratios := [speedup[name] for speedup in speedups.values() if name in speedup]:
            print(
                f"\n{name}, geometric mean: {at_least(statistics.geometric_mean(ratios), target)}"
            )
    return speedups


def draw_chart(speedups, path):
    import matplotlib.pyplot as plt

    plt.rcParams["svg.fonttype"] = "none"
    titles = sorted(speedups, key=lambda title: speedups[title]["pyboost"])
    figure, axes = plt.subplots(figsize=(7, 1 + 0.28 * len(titles)), layout="constrained")
    bars = axes.barh(titles, [speedups[title]["pyboost"] for title in titles])
    axes.bar_label(bars, fmt="%.1fx", padding=3)
    axes.axvline(1, color="black", linewidth=1)
    axes.set_xlabel("pyboost's fit speed over the fastest peer's")
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path)


def fit(options):
    speedups = race_all(WORKLOADS | (REAL_WORKLOADS if options.data else {}), options)
    if options.chart:
        draw_chart(speedups, options.chart)


def other_shapes(options):
    race_all(OTHER_WORKLOADS, options)
