"""A learning rate of 1 against 0.1, with trees of depth 2."""

import matplotlib.pyplot as plt
import numpy as np

import pyboost

rng = np.random.default_rng(0)
X = rng.uniform(0, 2 * np.pi, (2150, 1))
y = np.sin(X[:, 0]) + rng.normal(scale=0.3, size=len(X))

curves = {}
figure, (*fits, last) = plt.subplots(1, 3, figsize=(12, 3.5), layout="constrained")
for rate, ax in zip((1.0, 0.1), fits, strict=True):
    model = pyboost.GBM(100, rate, max_depth=2).fit(X[:150], y[:150])
    stages = np.array(list(model.staged_predict(X[150:])))
    curves[rate] = np.sqrt(np.mean((stages - y[150:]) ** 2, axis=1))
    print(f"rate {rate}: best test RMSE {curves[rate].min():.3f}, last {curves[rate][-1]:.3f}")
    pyboost.plot.staged_fit(model, X[:150], y[:150], [3, 100], ax=ax).set_title(f"rate {rate}")
    last.plot(np.arange(1, 101), curves[rate], label=f"rate {rate}")
last.set(xlabel="trees", ylabel="test RMSE")
last.legend()
figure.savefig("learning_rates.png", dpi=80)
