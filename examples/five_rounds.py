"""A five-round fit, step by step: each tree is fitted to what the earlier ones left."""

import matplotlib.pyplot as plt
import numpy as np

import pyboost

X = np.linspace(0, 2 * np.pi, 80)[:, None]
y = np.sin(X[:, 0]) + np.random.default_rng(0).normal(scale=0.2, size=len(X))
model = pyboost.GBM(5, 0.5, max_depth=2).fit(X, y)

fits = [np.full(len(y), model.F0_), *model.staged_predict(X)]
errors = [np.mean((y - fit) ** 2) for fit in fits]
figure, axes = plt.subplots(2, 5, figsize=(12, 4.5), sharex=True, sharey=True, layout="constrained")
for done, (above, below) in enumerate(axes.T):
    above.scatter(X, y - fits[done], 8, color="grey")
    above.plot(X, (fits[done + 1] - fits[done]) / model.learning_rate, color="C1")
    above.set_title(f"residuals, and tree {done + 1}", fontsize="medium")
    pyboost.plot.staged_fit(model, X, y, done + 1, ax=below)
    print(f"round {done + 1}: mean squared error {errors[done]:.3f} to {errors[done + 1]:.3f}")
figure.savefig("five_rounds.png", dpi=80)
