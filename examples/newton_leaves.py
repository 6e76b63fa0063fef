"""First-order leaves against Newton leaves, at one depth and learning rate."""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import make_circles
from sklearn.metrics import log_loss

import pyboost

X, y = make_circles(3000, noise=0.15, factor=0.5, random_state=0)
models = {
    "first order": pyboost.BinaryGBM(200, 3, 8, 0.12),
    "Newton": pyboost.BoostClassifier(200, max_depth=3, learning_rate=0.12),
}

curves = {}
figure, ax = plt.subplots(figsize=(6, 3.5), layout="constrained")
for name, model in models.items():
    stages = model.fit(X[:1000], y[:1000]).staged_predict_proba(X[1000:])
    curves[name] = np.array([log_loss(y[1000:], chances) for chances in stages])
    print(f"{name}: test log loss below 0.25 after {np.argmax(curves[name] < 0.25) + 1} rounds")
    ax.plot(np.arange(1, 201), curves[name], label=name)
ax.set(xlabel="rounds", ylabel="test log loss")
ax.legend()
figure.savefig("newton_leaves.png")
