"""The article models beside the exact-search peers, on 50,000 x 20 for 100 rounds."""

import numpy as np
from harness import at_least, print_header, print_row, timed
from sklearn.metrics import root_mean_squared_error
from tables import generated


def articles(options):
    import xgboost
    from sklearn.ensemble import AdaBoostClassifier

    import pyboost

    exact = xgboost.XGBRegressor(
        n_estimators=100,
        learning_rate=0.1,
        max_depth=3,
        reg_lambda=0,
        tree_method="exact",
        n_jobs=options.threads,
    )
    races = [
        (pyboost.GBM(100, 0.1, n_jobs=options.threads), exact, False, 3),
        (
            pyboost.AdaBoost(100, n_jobs=options.threads),
            AdaBoostClassifier(n_estimators=100),
            True,
            40,
        ),
    ]
    print_header("Article models", "", "seconds", "test RMSE or error rate", "speed")
    for ours, peer, binary, target in races:
        X, X_test, y, y_test = generated(50_000, 20, binary=binary)
        times = {model: timed(lambda m=model, X=X, y=y: m.fit(X, y))[0] for model in (ours, peer)}
        for model, seconds in times.items():
            answers = model.predict(X_test)
            loss = (
                np.mean(answers != y_test) if binary else root_mean_squared_error(y_test, answers)
            )
            speed = at_least(times[peer] / seconds, target) if model is ours else ""
            print_row(type(model).__name__, f"{seconds:.4g}", f"{loss:.4f}", speed)
