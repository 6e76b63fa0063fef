"""Tables as Dask collections, and fits that must not depend on how they are divided."""

from itertools import pairwise

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
from tables import LOSSES, booster, mixed, numeric, paired, under


def ends(rows, seed):
    """Uneven partitions, with empty ones at the start, the middle and the end."""
    cuts = np.sort(np.random.default_rng(seed).integers(rows, size=3))
    return [0, 0, cuts[0], cuts[1], cuts[1], cuts[2], rows, rows]


def divided(value, seed=0):
    if isinstance(value, np.ndarray):
        return da.from_array(value, (tuple(np.diff(ends(len(value), seed))), *value.shape[1:]))
    if isinstance(value, pd.DataFrame | pd.Series):
        parts = [dask.delayed(value.iloc[a:b]) for a, b in pairwise(ends(len(value), seed))]
        with dask.config.set({"dataframe.convert-string": False}):
            return dd.from_delayed(parts, meta=value.iloc[:0])
    if isinstance(value, list | tuple):
        return type(value)(divided(one, seed + i + 1) for i, one in enumerate(value))
    return value


def fit_divided(model, arguments):
    """Each argument has partitions of its own."""
    return model.fit(**{k: divided(v, i) for i, (k, v) in enumerate(arguments.items())})


def case(model, table, **more):
    X, y = table
    return model, {"X": X, "y": y, **more}


def weights(rows, zeros=0.0):
    rng = np.random.default_rng(rows)
    return rng.exponential(size=rows) * (rng.random(rows) >= zeros)


def with_loss(loss):
    X, y = numeric(1200, missing=0.1)
    model, y, _ = under(loss, y, n_estimators=3, max_depth=3)
    return case(model, (X, y), sample_weight=weights(1200), eval_set=[(X[:300], y[:300])])


def sorted_by_class():
    X, y = mixed(classes=4)
    order = np.argsort(y)
    return X.iloc[order], y[order]


def with_outlier():
    X, y = numeric(2000)
    return X, np.where(np.arange(2000) == 1700, 1e12, y)


def mostly_zero():
    X, y = numeric(3000, 40)
    X[:1000][np.abs(X[:1000]) < 2] = 0
    X[1000:, 20:][np.abs(X[1000:, 20:]) < 2.5] = 0
    return X, y


def late_columns():
    """Columns whose kind shows only in the last rows."""
    X, y = mixed(900)
    is_early = np.arange(900) < 850
    X["shop"], X["sold"] = X["shop"].mask(is_early), X["sold"].mask(is_early)
    X["iso"] = X["sold"].dt.strftime("%Y-%m-%d").astype(object)
    X["dates, then text"] = np.where(is_early, "2024-01-01", "soon")
    X["nothing"] = None
    return X, y


SAMPLED = {"subsample": 0.6, "colsample_bytree": 0.7, "colsample_bynode": 0.8}
STOPPING = {"n_estimators": 40, "learning_rate": 0.9, "early_stopping_rounds": 2}
METRICS = ["error", "auc", "average_precision", "logloss"]

CASES = {
    "plain": lambda: case(booster(n_estimators=4), numeric(3000, missing=0.2)),
    "beyond the sample for cuts": lambda: case(
        booster(2, n_estimators=2), numeric(300_000, 3, classes=2), sample_weight=weights(300_000)
    ),
    "few values": lambda: case(booster(2, n_estimators=4), numeric(3000, classes=2, decimals=1)),
    "mostly zero": lambda: case(booster(n_estimators=3), mostly_zero()),
    "sampled": lambda: case(
        booster(3, n_estimators=3, **SAMPLED),
        numeric(3000, 9, classes=3),
        sample_weight=weights(3000, zeros=0.2),
    ),
    "by gradient": lambda: case(
        booster(2, n_estimators=3, subsample=0.3, sampling_method="gradient_based"),
        numeric(3000, classes=2),
    ),
    "whole weights": lambda: case(
        booster(n_estimators=3), numeric(2000), sample_weight=np.arange(2000) % 4
    ),
    "weightless start": lambda: case(
        booster(n_estimators=3), mixed(), sample_weight=(np.arange(1500) > 1100) * 1.5
    ),
    "one weight": lambda: case(booster(n_estimators=2), numeric(), sample_weight=2.5),
    "categories": lambda: case(booster(n_estimators=4), mixed(), sample_weight=weights(1500)),
    "marked categories": lambda: case(
        booster(2, n_estimators=3, categorical_features=[1, 2]),
        numeric(2000, classes=2, decimals=1, missing=0.1),
    ),
    "sorted classes": lambda: case(
        booster(4, n_estimators=2, class_weight="balanced"), sorted_by_class()
    ),
    "late columns": lambda: case(booster(n_estimators=3), late_columns()),
    "outlier": lambda: case(booster(n_estimators=3), with_outlier()),
    "best first": lambda: case(
        booster(n_estimators=2, grow_policy="lossguide", max_leaves=20, max_depth=0), mixed()
    ),
    "symmetric": lambda: case(booster(n_estimators=3, grow_policy="symmetric"), mixed()),
    "constraints": lambda: case(
        booster(
            n_estimators=3, monotone_constraints={0: 1}, interaction_constraints=[[0, 1], [2, 4]]
        ),
        numeric(2000),
    ),
    "margins": lambda: case(
        booster(2, n_estimators=3), numeric(900, classes=2), base_margin=weights(900) - 1
    ),
    "stopping on a set": lambda: case(
        booster(2, eval_metric=METRICS, **STOPPING),
        mixed(classes=2),
        eval_set=[mixed(400, seed=1, classes=2), mixed(500, seed=2, classes=2)],
        sample_weight_eval_set=[None, weights(500, zeros=0.1)],
    ),
    "stopping on a hold-out": lambda: case(booster(4, **STOPPING), sorted_by_class()),
    "three rows": lambda: case(booster(n_estimators=2, min_child_weight=0), numeric(3)),
    "pairs": lambda: case(booster(n_estimators=3), paired()),
} | {
    loss: lambda loss=loss: with_loss(loss)
    for loss in LOSSES
    if loss not in ("lambdamart", "pairwise", "custom")
}


def outcome(model):
    """All that a fit leaves behind."""
    schema = model._schema
    levels = {index: list(own.codes) for index, own in schema.levels.items()}
    classes = getattr(model, "classes_", np.empty(0))
    return {
        "forest": model._forest.to_bytes(),
        "schema": (schema.names and list(schema.names), schema.kinds, levels, schema.empty),
        "classes": (classes.tolist(), classes.dtype),
        "history": model.evals_result_,
    }
