"""Test RMSE against the number of trees, on a noisy sine."""

import matplotlib.pyplot as plt
import numpy as np

import pyboost

rng = np.random.default_rng(0)
X = rng.uniform(0, 2 * np.pi, (2200, 1))
y = np.sin(X[:, 0]) + rng.normal(scale=0.3, size=len(X))
model = pyboost.GBM(500, 0.1).fit(X[:200], y[:200])

train, test = (
    np.array([np.sqrt(np.mean((fit - y[rows]) ** 2)) for fit in model.staged_predict(X[rows])])
    for rows in (slice(200), slice(200, None))
)
for trees in (1, 10, test.argmin() + 1, 500):
    print(f"{trees:3} trees: training RMSE {train[trees - 1]:.3f}, test {test[trees - 1]:.3f}")

figure, ax = plt.subplots(figsize=(6, 3.5), layout="constrained")
ax.semilogx(np.arange(1, 501), np.column_stack([train, test]), label=["training", "test"])
ax.axhline(0.3, color="grey", linestyle=":", label="noise")
ax.set(xlabel="trees", ylabel="RMSE")
ax.legend()
figure.savefig("sine_rounds.png")
