"""pyboost's defaults against CatBoost's: test loss, fit time and prediction time."""

import json
import statistics
import tempfile
from pathlib import Path

import catboost
import numpy as np
from harness import Result, at_least, at_most, print_header, print_row, timed
from sklearn.metrics import log_loss, root_mean_squared_error
from tables import generated, real

import pyboost

SEEDS = (0, 1, 2)
# CatBoost's test losses, by table and seed. It is run afresh on the first split, where it is timed.
CACHE = Path(__file__).with_name("catboost_losses.json")
UNTIMED = "soybean"  # CatBoost needs many minutes
NOISY = "shuttle"  # its few wrong rows make its ratio noise


def our_model(classes, X, threads):
    kind = pyboost.BoostClassifier if classes else pyboost.BoostRegressor
    return kind(n_jobs=threads), lambda table: table


def catboost_model(classes, X, threads):
    """With the conversion that it needs, which is not timed: it takes no missing level."""
    names = list(X.select_dtypes("category")) if hasattr(X, "columns") else []

    def convert(table):
        texts = {name: table[name].astype(object).fillna("").astype(str) for name in names}
        return table.assign(**texts).astype(dict.fromkeys(names, "category")) if names else table

    kind = catboost.CatBoostClassifier if classes else catboost.CatBoostRegressor
    quiet = {"verbose": False, "allow_writing_files": False}
    return kind(cat_features=names, thread_count=threads, **quiet), convert


def run(make, classes, data, threads):
    """The fit's result, the time to predict the test rows, and the model."""
    X, X_test, y, y_test = data
    model, convert = make(classes, X, threads)
    X, X_test = convert(X), convert(X_test)
    seconds, _ = timed(lambda: model.fit(X, y), enough=1)
    predict = model.predict_proba if classes else model.predict
    predict_seconds, answers = timed(lambda: predict(X_test), enough=0.3)
    loss = (log_loss if classes else root_mean_squared_error)(y_test, answers)
    return Result(seconds, loss), predict_seconds, model


def megabytes(model):
    with tempfile.TemporaryDirectory() as folder:
        model.save(Path(folder) / "model")
        return (Path(folder) / "model").stat().st_size / 1e6


def compare(name, classes, options):
    """The two mean losses, the two fit and prediction times, and our largest file."""
    cache = json.loads(CACHE.read_text())
    known, losses, sizes, times = cache.setdefault(name, {}), [], [], None
    for seed in SEEDS:
        data = real(options.data, name, classes=classes, seed=seed)
        ours, our_predict, model = run(our_model, classes, data, options.threads)
        losses.append(ours.loss)
        sizes.append(megabytes(model))
        is_timed = seed == SEEDS[0] and name != UNTIMED
        if is_timed or str(seed) not in known:
            theirs, their_predict, _ = run(catboost_model, classes, data, options.threads)
            known[str(seed)] = float(f"{theirs.loss:.6g}")
            CACHE.write_text(json.dumps(cache, indent=1, sort_keys=True) + "\n")
        if is_timed:
            times = ours.seconds, theirs.seconds, our_predict, their_predict
    return np.mean(losses), np.mean([known[str(seed)] for seed in SEEDS]), times, max(sizes)


def defaults(options):
    catalog = json.loads((options.data / "catalog.json").read_text())
    tasks = ("binary", "multiclass", "regression")
    tables = sorted((entry["task"], entry["name"]) for entry in catalog if entry["task"] in tasks)
    aside = {name for _, name in tables[2::3]}  # the search was designed without these
    columns = ["loss", "CatBoost", "ratio", "fit, s", "CatBoost", "predict, ms", "CatBoost", "MB"]
    print_header("Defaults (* put aside)", "", *columns)
    ratios, speeds, sizes = {}, [], []
    for task, name in tables:
        if options.only and name not in options.only:
            continue
        ours, theirs, times, size = compare(name, task != "regression", options)
        sizes.append(size)
        if name != NOISY:
            ratios[name] = ours / theirs
        cells = [""] * 4
        if times:
            speeds.append((times[1] / times[0], times[3] / times[2]))
            cells = [f"{value:.3g}" for value in np.multiply(times, [1, 1, 1000, 1000])]
        losses = f"{ours:.5g}", f"{theirs:.5g}", f"{ours / theirs:.3f}"
        print_row(name + " *" * (name in aside), *losses, *cells, f"{size:.0f}")

    mean = statistics.geometric_mean
    print(f"\nloss {at_most(mean(ratios.values()), 0.97)}")
    if apart := [ratio for name, ratio in ratios.items() if name in aside]:
        print(f"on the tables put aside {at_most(mean(apart), 0.97)}")
    print(f"share not lower {at_most(np.mean([r >= 1 for r in ratios.values()]), 0.25)}")
    print(f"highest {at_most(max(ratios.values()), 1.05)}")
    if speeds:
        fit, predict = map(mean, zip(*speeds, strict=True))
        print(f"fit {at_least(fit, 3)}, predict {at_least(predict, 1)}")
    print(f"largest file, MB {at_most(max(sizes), 50)}")


def large_default(options):
    data = generated(1_000_000, 28)
    print_header("Defaults on 1,000,000 x 28", "", "fit, s", "predict, ms", "test log loss")
    results = []
    for name, make in [("pyboost", our_model), ("CatBoost", catboost_model)]:
        result, predict_seconds, _ = run(make, True, data, options.threads)
        results.append(result)
        print_row(
            name, f"{result.seconds:.3g}", f"{1000 * predict_seconds:.3g}", f"{result.loss:.4f}"
        )
    ours, theirs = results
    print(f"\nfit {at_least(theirs.seconds / ours.seconds, 1)}")
    print(f"loss {at_most(ours.loss, theirs.loss)}")
