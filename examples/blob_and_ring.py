"""AdaBoost's stumps close in on a blob inside a ring. A point's size is its weight."""

import matplotlib.pyplot as plt
import numpy as np

import pyboost

rng = np.random.default_rng(0)
y = np.resize(["blob", "ring"], 1300)
radius = np.where(y == "ring", rng.normal(2.5, 0.35, len(y)), rng.rayleigh(0.7, len(y)))
angle = rng.uniform(0, 2 * np.pi, len(y))
X = radius[:, None] * np.column_stack([np.cos(angle), np.sin(angle)])
model = pyboost.AdaBoost(50).fit(X[:300], y[:300])

accuracy = {}
figure, axes = plt.subplots(1, 3, figsize=(12, 4), layout="constrained")
for rounds, ax in zip((1, 5, 50), axes, strict=True):
    accuracy[rounds] = np.mean(model.predict(X[300:], rounds=rounds) == y[300:])
    print(f"{rounds:2} stumps: test accuracy {accuracy[rounds]:.1%}")
    pyboost.plot.staged_fit(model, X[:300], y[:300], rounds, ax=ax)
figure.savefig("blob_and_ring.png", dpi=80)
