"""The serving calls other than plain prediction from an array, and the compiled loss."""

import runpy
import tempfile
from functools import partial
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import xgboost
from harness import at_most, print_header, print_row, timed
from serving import TRAINING_ROWS, Shape, seconds_per_call
from tables import draw, generated_sparse

import pyboost


def consume(stages):
    for _ in stages:
        pass


def other_calls(options):
    peer = Shape().fit(300, options.threads)
    own = pyboost.import_model(peer).set_params(n_jobs=options.threads)
    X = Shape().table(100_000, 5)[0]
    frame = pd.DataFrame(X).add_prefix("x")
    wide, _, y, _ = generated_sparse(100_000, 10_000, 0.002)
    light = lightgbm.LGBMClassifier(n_estimators=300, max_depth=6, verbose=-1).fit(wide, y)
    wide_peer = xgboost.XGBClassifier(n_estimators=300, n_jobs=options.threads).fit(wide, y)

    print_header("300 trees of depth 6, ms", "call", "pyboost", "peer", "ratio")

    def compare(label, mine, theirs, argument=None, name="XGBoost"):
        a, b = (seconds_per_call(call, [argument]) for call in (mine, theirs))
        print_row(label, f"{1000 * a:.3g}", f"{name} {1000 * b:.3g}", f"{b / a:.1f}x")

    for label, table in [
        ("array", X),
        ("float64 array", X.astype(float)),
        ("pandas", frame),
        ("polars", pl.from_pandas(frame)),
    ]:
        for rows in (10, 100, 100_000):
            compare(f"{label}, {rows:,} rows", own.predict_proba, peer.predict_proba, table[:rows])
    for name, source in [("XGBoost", wide_peer), ("LightGBM", light)]:
        imported = pyboost.import_model(source).predict_proba
        for rows in (100, 100_000):
            label = f"sparse, {rows:,} x 10,000"
            compare(label, imported, source.predict_proba, wide[:rows], name)
    compare("`apply`, 100,000 rows", own.apply, peer.apply, X)
    compare(
        "`rounds=150`, 100,000 rows",
        lambda X: own.predict_proba(X, rounds=150),
        lambda X: peer.predict_proba(X, iteration_range=(0, 150)),
        X,
    )

    def each_round(X):
        for first in range(300):
            yield peer.get_booster().inplace_predict(X, iteration_range=(first, first + 1))

    compare(
        "every stage, 100,000 rows",
        lambda X: consume(own.staged_predict_proba(X)),
        lambda X: consume(each_round(X)),
        X,
    )


def compiled_loss(options):
    build = runpy.run_path(Path(__file__).parents[1] / "examples" / "build_compiled.py")["build"]
    with tempfile.TemporaryDirectory() as folder:
        objectives = ["squared_error", build(folder).SquaredError()]
    print_header("Squared error, 100 trees of depth 6, s", "rows", "built in", "compiled", "ratio")
    for rows in (TRAINING_ROWS // 10, TRAINING_ROWS, 10 * TRAINING_ROWS):
        data = draw(rows, 28, 0, binary=False)
        models = [
            pyboost.BoostRegressor(100, objective=o, n_jobs=options.threads) for o in objectives
        ]
        # In turns, since the machine's speed drifts by more than the two differ.
        turns = [[timed(partial(model.fit, *data), 0)[0] for model in models] for _ in range(7)]
        times = np.median(turns, axis=0)
        np.testing.assert_array_equal(*(model.predict(data[0]) for model in models))
        print_row(f"{rows:,}", *(f"{t:.3g}" for t in times), at_most(times[1] / times[0], 1.2))
