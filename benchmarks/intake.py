"""Fit and predict on `flights_delay` with plain string columns, counting each peer's conversion."""

import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
from contenders import PEERS, Task, pyboost
from harness import at_least, print_header, print_row, timed
from tables import real


def pandas_encoder(frame, text):
    levels = {name: pd.Index(frame[name].dropna().unique()) for name in text}

    def encode(frame):
        codes = {
            name: frame[name].astype("category").cat.set_categories(levels[name]).cat.codes
            for name in text
        }
        codes = {name: column.where(column >= 0) for name, column in codes.items()}
        return frame.assign(**codes).to_numpy(np.float32)

    return encode


def polars_encoder(frame, text):
    enums = {name: pl.Enum(frame[name].drop_nulls().unique(maintain_order=True)) for name in text}
    codes = [pl.col(name).cast(enum, strict=False).to_physical() for name, enum in enums.items()]
    return lambda frame: frame.with_columns(codes).cast(pl.Float32).to_numpy()


def catboost_encoder(_, text):
    """CatBoost takes strings, but not missing ones, and reads pandas."""

    def encode(frame):
        frame = frame.to_pandas() if isinstance(frame, pl.DataFrame) else frame
        return frame.fillna(dict.fromkeys(text, ""))

    return encode


def converting(fit, make_encoder, text):
    def fit_converted(X, y):
        encode = make_encoder(X, text)
        predict = fit(encode(X), y)
        return lambda X: predict(encode(X))

    return fit_converted


def intake(options):
    warnings.filterwarnings("ignore", "column 'flight' holds whole numbers")  # they are codes
    X, X_test, y, y_test = real(options.data, "flights_delay")
    text = list(X.select_dtypes("category"))
    X, X_test = (frame.astype(dict.fromkeys(text, "str")) for frame in (X, X_test))
    task = Task(classes=2, threads=options.threads)
    coded = replace(task, categorical=tuple(map(X.columns.get_loc, text)))

    for library, convert, encoder in [
        ("pandas", lambda frame: frame, pandas_encoder),
        ("polars", pl.from_pandas, polars_encoder),
    ]:
        train, test = convert(X), convert(X_test)
        fits = {"pyboost": pyboost(task)}
        for name in ["XGBoost", "LightGBM", "LightGBM, quantised", "scikit-learn", "CatBoost"]:
            make_encoder = catboost_encoder if name == "CatBoost" else encoder
            fits[name] = converting(PEERS[name](coded), make_encoder, text)

        print_header(f"Strings from {library}", "", "fit, s", "predict, ms", "test log loss")
        times = []
        for name, fit in fits.items():
            fit_seconds, predict = timed(lambda fit=fit, train=train: fit(train, y))
            seconds, answers = timed(lambda predict=predict, test=test: predict(test))
            times.append((fit_seconds, seconds))
            loss = task.loss(y_test, answers)
            print_row(name, f"{fit_seconds:.3g}", f"{1000 * seconds:.1f}", f"{loss:.4f}")
        fit_speed, predict_speed = np.min(times[1:], axis=0) / times[0]
        print(f"\nfit {at_least(fit_speed, 2)}, predict {at_least(predict_speed, 2)}")
