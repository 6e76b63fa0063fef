"""Generated tables, and the real ones in a folder of Parquet files.

Each comes as X_train, X_test, y_train and y_test.
"""

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.model_selection import train_test_split

TEST_ROWS = 50_000


def draw(rows, width, seed, *, binary):
    """Normal columns, and a noisy target that is a sum of 24 random non-linear terms."""
    rng, terms = np.random.default_rng(seed), np.random.default_rng(1)
    X, score = rng.standard_normal((rows, width), dtype=np.float32), np.zeros(rows)
    for k in range(24):
        a, b, c = (X[:, j] for j in terms.integers(0, width, 3))
        term = [np.sin(2 * a) * b, np.abs(a) - 0.8, (a > 0.3) * c, a / 2][k % 4]
        score += 0.7 * terms.normal() * term
    if binary:
        return X, (rng.random(rows) < 1 / (1 + np.exp(-score))).astype(np.int32)
    return X, score + rng.standard_normal(rows)


def generated(rows, width, *, binary=True, form=np.asarray):
    X, y = draw(rows, width, 0, binary=binary)
    X_test, y_test = draw(TEST_ROWS, width, 5, binary=binary)
    return form(X), form(X_test), y, y_test


def generated_sparse(rows, width, density):
    """Uniform entries, and labels from a linear score in which 500 columns matter."""
    rng = np.random.default_rng(0)
    X = sparse.random(rows + TEST_ROWS, width, density, "csr", np.float32, rng)
    y = (X[:, :500] @ rng.normal(scale=4, size=500) + rng.logistic(size=X.shape[0]) > 0).astype(int)
    return X[:rows], X[rows:], y[:rows], y[rows:]


def real(folder, name, *, classes=True, seed=0):
    """A table whose label is in `target`. Classes are numbered from 0."""
    X = pd.read_parquet(folder / f"{name}.parquet")
    y = X.pop("target").to_numpy()
    y = np.unique(y, return_inverse=True)[1] if classes else y.astype(float)
    return train_test_split(
        X, y, test_size=0.25, random_state=seed, stratify=y if classes else None
    )
