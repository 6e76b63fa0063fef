"""Training on Dask: beside the peers on a cluster, the bytes exchanged, and a streamed table."""

import logging
import multiprocessing
import os
import resource
import statistics
import tempfile
import time
from collections import defaultdict
from contextlib import contextmanager
from functools import partial

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
from contenders import Task
from distributed import Client, LocalCluster, wait
from harness import at_least, at_most, memory, print_header, print_row, timed
from tables import TEST_ROWS, draw

import pyboost

TASK = Task(classes=2)
PARTITION_ROWS = 250_000


@contextmanager
def workers(count):
    options = {"dashboard_address": None, "silence_logs": logging.ERROR, "memory_limit": 0}
    with (
        LocalCluster(n_workers=count, threads_per_worker=1, host="127.0.0.1", **options) as local,
        Client(local) as client,
    ):
        yield client


def spread(client, X, y):
    """The same number of partitions in each worker's memory."""
    starts, addresses = range(0, len(y), PARTITION_ROWS), sorted(client.nthreads())

    def place(array):
        parts = []
        for index, start in enumerate(starts):
            part = array[start : start + PARTITION_ROWS]
            held = client.scatter(part, [addresses[index * len(addresses) // len(starts)]])
            parts.append(da.from_delayed(held, part.shape, part.dtype))
        return da.concatenate(parts).persist()

    placed = place(X), place(y)
    wait(placed)
    return placed


def ours(X, y, **settings):
    return pyboost.BoostClassifier(TASK.trees).set_params(**settings).fit(X, y)


def xgboost_dask(X, y):
    from xgboost import XGBClassifier
    from xgboost.dask import DaskXGBClassifier

    model = DaskXGBClassifier(**TASK.xgboost_names() | {"n_jobs": 1}).fit(X, y, verbose=False)
    local = XGBClassifier()
    local.load_model(model.get_booster().save_raw())
    return local


def lightgbm_dask(X, y, **settings):
    from lightgbm import DaskLGBMClassifier

    shape = {"max_depth": TASK.depth, "num_leaves": 2**TASK.depth, "min_child_weight": 1}
    model = DaskLGBMClassifier(n_estimators=TASK.trees, reg_lambda=1, verbose=-1, **shape)
    return model.set_params(**settings).fit(X, y).to_local()


def cluster(options):
    X, y = draw(4_000_000, 28, 0, binary=True)
    X_test, y_test = draw(TEST_ROWS, 28, 5, binary=True)
    threaded, own = "pyboost, one process of two threads", "pyboost, two workers"
    peers = {
        "xgboost.dask": xgboost_dask,
        "lightgbm.dask": lightgbm_dask,
        "lightgbm.dask, quantised": partial(lightgbm_dask, use_quantized_grad=True),
    }
    times, models = defaultdict(list), {}

    def run(name, fit, *data):
        seconds, models[name] = timed(partial(fit, *data), enough=0)
        times[name].append(seconds)

    # In turns, as the machine's speed drifts. An idle cluster would slow the threads.
    for turn in range(5):
        run(threaded, partial(ours, n_jobs=2), X, y)
        with workers(2) as client:
            ours(*spread(client, X[:1000], y[:1000]), n_estimators=1)  # the workers' imports
            data = spread(client, X, y)
            run(own, ours, *data)
            for name, fit in peers.items() if turn == 2 and not options.only else ():
                run(name, fit, *data)
    assert models[own]._forest.to_bytes() == models[threaded]._forest.to_bytes()

    print_header("4,000,000 x 28, 100 trees of depth 6", "", "seconds", "test log loss")
    seconds = {name: statistics.median(each) for name, each in times.items()}
    losses = {name: TASK.loss(y_test, m.predict_proba(X_test)) for name, m in models.items()}
    for name in models:
        print_row(name, f"{seconds[name]:.3g}", f"{losses[name]:.4f}")
    print(f"\ntime over threads {at_most(seconds[own] / seconds[threaded], 1.5)}")
    # A fit that has diverged is no rival.
    if sound := [name for name in peers if losses.get(name, np.inf) < 2 * losses[own]]:
        print(f"speed {at_least(min(map(seconds.get, sound)) / seconds[own], 2)}")


def sent(dask_worker):
    (desk,) = dask_worker.extensions["pyboost"].desks.values()
    return desk.channel.bytes_sent, desk.channel.messages_sent


def traffic(options):
    print_header(
        "Sent per tree by the busiest worker", "workers", "table", "depth", "KB", "messages"
    )
    for count in (2, 4, 16):
        with workers(count) as client:
            shapes = [(400_000, 28, 6), (4_000_000, 28, 6), (400_000, 28, 10), (400_000, 280, 6)]
            for rows, width, depth in shapes if count == 2 else shapes[:1]:
                readings = []

                def read(progress, client=client, readings=readings):
                    if progress.round in (0, 20):
                        readings.append(np.array(list(client.run(sent).values())))

                model = pyboost.BoostClassifier(21, max_depth=depth)
                model.fit(*spread(client, *draw(rows, width, 0, binary=True)), callbacks=[read])
                size, messages = (readings[1] - readings[0]).max(axis=0) / 20
                print_row(count, f"{rows:,} x {width}", depth, f"{size / 1000:,.0f}", messages)


def _stream(folder, cap):
    resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))
    frame, start = dd.read_parquet(folder), time.perf_counter()
    model = ours(frame.drop(columns="label"), frame["label"])
    seconds, (X, y) = time.perf_counter() - start, draw(TEST_ROWS, 28, 5, binary=True)
    loss = TASK.loss(y, model.predict_proba(X))
    print_row(f"{seconds:.3g}", at_most(memory("VmHWM") * 2**20 / 1e9, cap / 1e9), f"{loss:.4f}")


def streaming(options):
    # The cap counts memory that is only reserved, and Arrow's own allocator reserves a gigabyte.
    os.environ["ARROW_DEFAULT_MEMORY_POOL"] = "system"
    files, rows = 72, 500_000
    with tempfile.TemporaryDirectory() as folder:
        for index in range(files):
            X, y = draw(rows, 28, 100 + index, binary=True)
            frame = pd.DataFrame(X.astype(np.float64)).add_prefix("x").assign(label=y)
            frame.to_parquet(f"{folder}/{index:02}.parquet", use_dictionary=False)
        title = f"{files * rows:,} x 28 from Parquet, {files * rows * 28 * 8 / 1e9:.1f} GB"
        print_header(title, "seconds", "peak GB", "test log loss")
        process = multiprocessing.get_context("spawn").Process(
            target=_stream, args=(folder, 4 * 10**9)
        )
        process.start()
        process.join()
        if process.exitcode:
            raise SystemExit("the fit failed under the memory cap")
