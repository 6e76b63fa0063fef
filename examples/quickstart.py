"""Fit, score and predict on a real table: scikit-learn's Wisconsin breast cancer data."""

from sklearn.datasets import load_breast_cancer
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split

import pyboost

data = load_breast_cancer()
X, y = data.data, data.target_names[data.target]
X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)

model = pyboost.BoostClassifier().fit(X_train, y_train)

print(f"{len(model.trees_)} trees, with an out-of-fold log loss of {model.oof_score_:.3f}")
print(f"test accuracy: {model.score(X_test, y_test):.3f}")
print(f"test log loss: {log_loss(y_test, model.predict_proba(X_test)):.3f}")
print(f"most useful column: {data.feature_names[model.feature_importances_.argmax()]}\n")

rows = X_test[:3]
for label, chances, truth in zip(
    model.predict(rows), model.predict_proba(rows), y_test, strict=False
):
    print(f"predicted {label} with probability {chances.max():.3f}; it is {truth}")
