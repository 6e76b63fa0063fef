"""The article's table for BinaryGBM, on its own ring and centre."""

import json
from pathlib import Path

import numpy as np
from sklearn.metrics import log_loss

import pyboost

ring = json.loads((Path(__file__).parents[1] / "tests" / "golden" / "ring.json").read_text())
X, y, X_test, y_test = (np.array(ring[key]) for key in ("X_train", "y_train", "X_test", "y_test"))
model = pyboost.BinaryGBM(80, 3, 8, 0.12).fit(X, y)

table = {}
for rounds in (1, 5, 20, 80):
    accuracy = 100 * np.mean(model.predict(X_test, rounds=rounds) == y_test)
    table[rounds] = accuracy, log_loss(y_test, model.predict_proba(X_test, rounds=rounds))
    print(f"{rounds:2} rounds: test accuracy {accuracy:.1f}%, log loss {table[rounds][1]:.3f}")
pyboost.plot.staged_fit(model, X, y, [20, 80]).figure.savefig("ring_table.png", dpi=80)
