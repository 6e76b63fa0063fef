"""A job from start to end, on generated flats: fit, validate, explain, save and serve."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.metrics import mean_absolute_error
from sklearn.model_selection import train_test_split

import pyboost

rng, count = np.random.default_rng(0), 4000
districts = {"Old Town": 1.4, "Harbour": 1.2, "Université": 1.0, "Airport": 0.75}
flats = pd.DataFrame(
    {
        "district": rng.choice(list(districts), count),
        "area, m²": rng.gamma(9, 7, count).round(),
        "built": rng.integers(1900, 2025, count).astype(float),
        "heating": rng.choice(["gas", "heat pump", "stove"], count),
        "listed": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(730, size=count), "D"),
    }
)
rent = flats["district"].map(districts) * (200 + 12 * flats["area, m²"])
rent += 3 * (flats["built"] - 1965).abs() - 150 * (flats["heating"] == "stove")
rent += rng.normal(scale=60, size=count)
flats.loc[rng.random(count) < 0.1, "built"] = np.nan
flats.loc[rng.random(count) < 0.05, "heating"] = None

# The fit chooses by the validation rows, so the last word goes to rows that it never sees.
X, X_test, y, y_test = train_test_split(flats, rent, test_size=0.2, random_state=0)
X, X_valid, y, y_valid = train_test_split(X, y, test_size=0.2, random_state=0)
model = pyboost.BoostRegressor().fit(X, y, eval_set=[(X_valid, y_valid)], verbose=True)
test_error = mean_absolute_error(y_test, model.predict(X_test))
print(f"validation RMSE {model.oof_score_:.0f}, test mean absolute error {test_error:.0f}")

flat = {
    "district": "Harbour",
    "area, m²": 48,
    "built": None,
    "heating": "stove",
    "listed": pd.Timestamp("2025-03-01"),
}
figure, axes = plt.subplots(2, 2, figsize=(12, 7), layout="constrained")
pyboost.plot.learning_curves(model, ax=axes[0, 0])
pyboost.plot.importances(model, ax=axes[0, 1])
pyboost.plot.effect(model, X_test, "built", ax=axes[1, 0])
pyboost.plot.contributions(model, flat, ax=axes[1, 1])
figure.savefig("rents.png", dpi=80)

model.save("rents.pyboost")
served = pyboost.load("rents.pyboost").predict_row(flat)
print(f"rent for the new flat: {served:.0f}")
