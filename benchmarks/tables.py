"""Generated tables, and the real ones in a folder of Parquet files."""

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split


def generated(rows, width, seed, *, binary):
    """Normal columns, and a noisy target that is a sum of 24 random non-linear terms."""
    draw, terms = np.random.default_rng(seed), np.random.default_rng(1)
    X, score = draw.standard_normal((rows, width), dtype=np.float32), np.zeros(rows)
    for k in range(24):
        a, b, c = (X[:, j] for j in terms.integers(0, width, 3))
        term = [np.sin(2 * a) * b, np.abs(a) - 0.8, (a > 0.3) * c, a / 2][k % 4]
        score += 0.7 * terms.normal() * term
    if binary:
        return X, (draw.random(rows) < 1 / (1 + np.exp(-score))).astype(np.int32)
    return X, score + draw.standard_normal(rows)


def real(folder, name, *, classes=True):
    """X_train, X_test, y_train and y_test of a table whose label is in `target`."""
    X = pd.read_parquet(folder / f"{name}.parquet")
    y = X.pop("target").to_numpy()
    return train_test_split(X, y, test_size=0.25, random_state=0, stratify=y if classes else None)
