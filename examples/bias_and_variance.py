"""Bagging cuts the variance of deep trees, and boosting the bias of shallow ones."""

import matplotlib.pyplot as plt
import numpy as np

import pyboost

rng = np.random.default_rng(0)
grid = np.linspace(0.2, 6, 200)[:, None]
samples = [rng.uniform(0, 2 * np.pi, (150, 1)) for _ in range(40)]
targets = [np.sin(2 * X[:, 0]) + rng.normal(scale=0.3, size=len(X)) for X in samples]
models = {
    "deep tree": pyboost.RegTree(20, 2),
    "bagged deep trees": pyboost.RandomForestRegressor(50),
    "shallow tree": pyboost.RegTree(2, 2),
    "boosted shallow trees": pyboost.GBM(100, 0.1, max_depth=2),
}

squared_bias, variance = {}, {}
for name, model in models.items():
    fits = np.array([model.fit(X, y).predict(grid) for X, y in zip(samples, targets, strict=True)])
    squared_bias[name] = np.mean((fits.mean(axis=0) - np.sin(2 * grid[:, 0])) ** 2)
    variance[name] = fits.var(axis=0).mean()
    print(f"{name}: squared bias {squared_bias[name]:.3f}, variance {variance[name]:.3f}")

figure, ax = plt.subplots(figsize=(6, 2.5), layout="constrained")
biases = list(squared_bias.values())
ax.barh(list(models), biases, label="squared bias")
ax.barh(list(models), list(variance.values()), left=biases, label="variance")
ax.invert_yaxis()
ax.legend()
figure.savefig("bias_and_variance.png")
