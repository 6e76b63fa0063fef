"""Prediction speed, from raw input to probabilities. All score trees that XGBoost grew."""

import statistics
import time
from dataclasses import dataclass

import catboost
import lightgbm
import numpy as np
import onnxruntime
import pandas as pd
import polars as pl
import xgboost
from contenders import Unsupported
from harness import at_least, print_header, print_row
from onnxmltools import convert_xgboost
from onnxmltools.convert.common.data_types import FloatTensorType
from tables import draw

import pyboost
from pyboost import _core

WIDTH, TRAINING_ROWS, BATCHES = 28, 100_000, (1_000, 200_000)


@dataclass(frozen=True)
class Shape:
    depth: int = 6
    leaves: int = 0
    classes: int = 2
    is_messy: bool = False  # whether it has missing values and categories

    def table(self, rows, seed):
        X, y = draw(rows, WIDTH, seed, binary=self.classes == 2)
        if self.classes > 2:
            y = np.digitize(y, np.quantile(y, np.linspace(0, 1, self.classes + 1)[1:-1]))
        if not self.is_messy:
            return X, y
        X[np.random.default_rng(seed + 1).random(X.shape) < 0.1] = np.nan
        frame = pd.DataFrame(X).add_prefix("x")
        for name, count in [("x0", 4), ("x5", 12), ("x10", 30), ("x15", 200)]:
            labels = [f"level {i}" for i in np.random.default_rng(count).permutation(count)]
            edges = [-np.inf, *np.linspace(-2, 2, count - 1), np.inf]
            frame[name] = pd.cut(frame[name], edges, labels=labels, ordered=False)
        return frame, y

    def fit(self, trees, threads):
        return xgboost.XGBClassifier(
            n_estimators=trees // (self.classes if self.classes > 2 else 1),
            learning_rate=10 / trees,
            max_depth=self.depth,
            max_leaves=self.leaves,
            grow_policy="lossguide" if self.leaves else "depthwise",
            enable_categorical=self.is_messy,
            n_jobs=threads,
        ).fit(*self.table(TRAINING_ROWS, 0))


SHAPES = {
    "depth 3": Shape(depth=3),
    "depth 6": Shape(),
    "depth 10": Shape(depth=10),
    "255 leaves": Shape(depth=0, leaves=255),
    "10 classes": Shape(classes=10),
    "missing and categories": Shape(is_messy=True),
}


def seconds_per_call(call, inputs):
    """The median over a second of calls. Each gets the next input, so that none is memorised."""
    call(inputs[0])
    time.sleep(0.2)  # the threads of whatever ran last may still be spinning
    times, deadline = [], time.perf_counter() + 1
    while len(times) < 3 or time.perf_counter() < deadline:
        X = inputs[len(times) % len(inputs)]
        start = time.perf_counter()
        call(X)
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def ours(fitted, threads, isa=None):
    if isa and isa not in _core.supported_isas()[:-1]:
        raise Unsupported
    _core.set_isa(isa or _core.supported_isas()[-1])
    return pyboost.import_model(fitted).set_params(n_jobs=threads).predict_proba


def onedal(fitted, threads):
    try:
        import daal4py
    except ImportError:
        raise Unsupported from None
    if fitted.enable_categorical:
        raise Unsupported
    daal4py.daalinit(threads)
    return daal4py.mb.convert_model(fitted).predict_proba


def onnx_runtime(fitted, threads):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 3
    if fitted.enable_categorical:  # its usual converter takes no frames
        graph = pyboost.import_model(fitted).to_onnx(dtype=np.float32)
    else:
        graph = convert_xgboost(fitted, initial_types=[("X", FloatTensorType([None, WIDTH]))])
    session = onnxruntime.InferenceSession(graph.SerializeToString(), options)

    def feed(X):
        if isinstance(X, np.ndarray):
            return {"X": X}
        text = X.select_dtypes("category")
        strings = {name: text[name].to_numpy(object, na_value="") for name in text}
        return {name: X[name].to_numpy() for name in X if name not in text} | strings

    return lambda X: session.run(["probabilities"], feed(X))[0]


CONTENDERS = {
    "pyboost, AVX2": lambda fitted, threads: ours(fitted, threads, _core.Isa.avx2),
    "pyboost": ours,
    "XGBoost": lambda fitted, threads: fitted.predict_proba,
    "oneDAL": onedal,
    "ONNX Runtime": onnx_runtime,
}
PEERS = list(CONTENDERS)[2:]


def batches(X, rows):
    return [X[first : first + rows] for first in range(0, min(len(X), 20 * rows), rows)]


def time_contenders(fitted, X, threads):
    """By batch size, each contender's time."""
    times = {rows: {} for rows in BATCHES}
    expected = fitted.predict_proba(X[:1000])
    for name, prepare in CONTENDERS.items():
        try:
            predict = prepare(fitted, threads)
        except Unsupported:
            continue
        np.testing.assert_allclose(predict(X[:1000]), expected, atol=1e-5, err_msg=name)
        for rows in BATCHES:
            times[rows][name] = seconds_per_call(predict, batches(X, rows))
    return times


def predict(options):
    print_header("Batch prediction, ms", "trees", "rows", *CONTENDERS, "ratio", "with AVX2")
    ratios = {name: [] for name in ["pyboost", "pyboost, AVX2"]}
    for label, shape in SHAPES.items():
        if options.only and label not in options.only:
            continue
        X = shape.table(max(BATCHES), 5)[0]
        for trees in (100, 1000):
            fitted = shape.fit(trees, options.threads)
            for rows, times in time_contenders(fitted, X, options.threads).items():
                fastest = min(times[name] for name in PEERS if name in times)
                for name, found in ratios.items():
                    found.append(fastest / times.get(name, np.nan))
                cells = [f"{1000 * times[n]:.3g}" if n in times else "" for n in CONTENDERS]
                shown = [f"{found[-1]:.1f}x" if found[-1] > 0 else "" for found in ratios.values()]
                print_row(f"{trees:,}, {label}", f"{rows:,}", *cells, *shown)
    mean, avx2_mean = (np.exp(np.mean(np.log(found))) for found in ratios.values())
    print(f"\ngeometric mean {at_least(mean, 5)}, lowest {at_least(min(ratios['pyboost']), 2)}")
    if avx2_mean > 0:  # NaN where AVX2 is the best there is
        print(f"with AVX2, {avx2_mean:.2f}x and {min(ratios['pyboost, AVX2']):.2f}x")


def fit_catboost(X, y, trees, threads):
    text = [] if isinstance(X, np.ndarray) else list(X.select_dtypes(exclude="number"))
    model = catboost.CatBoostClassifier(
        trees, depth=6, thread_count=threads, verbose=False, allow_writing_files=False
    )
    return model.fit(X, y, cat_features=text)


def symmetric(options):
    (X, y), X_test = Shape().table(TRAINING_ROWS, 0), Shape().table(max(BATCHES), 5)[0]
    peer = fit_catboost(X, y, 1000, options.threads)
    own = pyboost.BoostClassifier(1000, learning_rate=0.01, n_jobs=options.threads).fit(X, y)
    print_header("1,000 trees of depth 6, ms", "200,000 rows", "pyboost", "CatBoost", "ratio")
    for label, table in [("row-major", X_test), ("column-major", np.asfortranarray(X_test))]:
        a = seconds_per_call(own.predict_proba, [table])
        b = seconds_per_call(lambda X: peer.predict_proba(X, thread_count=options.threads), [table])
        print_row(label, f"{1000 * a:.3g}", f"{1000 * b:.3g}", at_least(b / a, 2))


def compare_rows(label, own, peers, inputs, target, peer_inputs=None):
    mine = seconds_per_call(own, inputs)
    times = {name: seconds_per_call(call, peer_inputs or inputs) for name, call in peers.items()}
    listed = ", ".join(f"{name} {1e6 * times[name]:.3g}" for name in sorted(times, key=times.get))
    print_row(label, f"{1e6 * mine:.3g}", listed, at_least(min(times.values()) / mine, target))


def one_row(options):
    print_header("One row, 100 trees of depth 6, µs", "input", "pyboost", "peers", "ratio")
    (X, y), rows = Shape().table(TRAINING_ROWS, 0), Shape().table(500, 5)[0]
    names = [f"x{i}" for i in range(WIDTH)]
    frame = pd.DataFrame(X, columns=names)
    own = pyboost.BoostClassifier(100).fit(frame, y)
    fitted = Shape().fit(100, 1)
    peers = {}
    for name in PEERS:
        try:
            peers[name] = CONTENDERS[name](fitted, 1)
        except Unsupported:
            continue
    arrays = batches(rows, 1) + [row[None] for row in rows[20:]]
    compare_rows("array, `predict_proba`", own.predict_proba, peers, arrays, 2)
    nearest = {name: peers[name] for name in peers if name != "XGBoost"}
    compare_rows("array, `predict`", own.predict, nearest, arrays, 2)
    compare_rows("list, `predict_row`", own.predict_row, nearest, rows.tolist(), 2, arrays)

    text = Shape(is_messy=True).table(TRAINING_ROWS, 0)[0]
    categories = list(text.select_dtypes("category"))
    text[categories] = text[categories].astype(object).fillna("none").astype("category")
    own_text = pyboost.BoostClassifier(100).fit(text, y)
    records = text[:500].to_dict("records")
    compare_rows(
        "dict with strings, `predict_row`", own_text.predict_row, nearest, records, 2, arrays
    )

    del peers["ONNX Runtime"]  # it takes no frames
    light = lightgbm.LGBMClassifier(max_depth=6, num_leaves=64, n_jobs=1, verbose=-1)
    peers["LightGBM"] = light.fit(frame, y).predict_proba
    peers["CatBoost"] = fit_catboost(frame, y, 100, options.threads).predict_proba
    served = pd.DataFrame(rows, columns=names)
    slices = [served[i : i + 1] for i in range(len(rows))]
    fresh = [pd.DataFrame(row[None], columns=names) for row in rows]
    compare_rows("pandas, sliced from one frame", own.predict_proba, peers, slices, 5)
    compare_rows("pandas, each built afresh", own.predict_proba, peers, fresh, 5)
    peers.pop("oneDAL", None)  # it takes neither polars nor strings
    compare_rows("polars", own.predict_proba, peers, [pl.from_pandas(row) for row in fresh], 5)

    peers = {
        "XGBoost": xgboost.XGBClassifier(enable_categorical=True, n_jobs=1).fit(text, y),
        "LightGBM": lightgbm.LGBMClassifier(**light.get_params()).fit(text, y),
        "CatBoost": fit_catboost(text, y, 100, options.threads),
    }
    peers = {name: peer.predict_proba for name, peer in peers.items()}
    slices = [text[i : i + 1] for i in range(500)]
    compare_rows("pandas with categories", own_text.predict_proba, peers, slices, 5)
