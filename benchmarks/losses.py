"""Each loss and control beside the peers that have it, and cross-validation."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import catboost
import lightgbm
import numpy as np
import pandas as pd
import xgboost
from harness import at_least, at_most, print_header, print_row, timed
from scipy import special
from sklearn import metrics
from sklearn.ensemble import GradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.model_selection import GroupKFold, KFold
from tables import TEST_ROWS, draw, real

import pyboost

ROWS, WIDTH, QUERY_ROWS = 500_000, 28, 50
SHARED = {
    "n_estimators": 100,
    "learning_rate": 0.1,
    "max_depth": 6,
    "min_child_weight": 1,
    "reg_lambda": 1,
}


def ours(threads, kind=pyboost.BoostRegressor, **settings):
    return kind(**SHARED | settings, n_jobs=threads)


def xgb(threads, kind=xgboost.XGBRegressor, **settings):
    return kind(**SHARED | settings, n_jobs=threads, enable_categorical=True)


def lgb(threads, kind=lightgbm.LGBMRegressor, **settings):
    return kind(**SHARED | settings, num_leaves=64, n_jobs=threads, verbose=-1)


def hist(threads, **settings):
    return HistGradientBoostingRegressor(
        max_depth=6, max_leaf_nodes=None, l2_regularization=1, early_stopping=False, **settings
    )


def cat(threads, **settings):
    plain = {"boosting_type": "Plain", "bootstrap_type": "No", "leaf_estimation_iterations": 1}
    quiet = {"thread_count": threads, "verbose": False, "allow_writing_files": False}
    return catboost.CatBoostRegressor(
        100,
        learning_rate=0.1,
        depth=6,
        l2_leaf_reg=1,
        border_count=254,
        **plain,
        **quiet,
        **settings,
    )


def pinball(alphas):
    def loss(y, found):
        errors = y[:, None] - found.reshape(len(y), -1)
        return np.maximum(errors * alphas, errors * np.subtract(alphas, 1)).mean()

    return loss


def ndcg_shortfall(y, scores, qid):
    """1 - NDCG@10, over the queries that have something to rank."""
    groups = pd.DataFrame({"gain": 2.0**y - 1, "score": scores}).groupby(np.asarray(qid))
    return 1 - np.mean(
        [
            metrics.ndcg_score([g["gain"]], [g["score"]], k=10)
            for _, g in groups
            if g["gain"].nunique() > 1
        ]
    )


def squared_error(y, scores):
    return scores - y, np.ones_like(scores)


@dataclass
class Case:
    targets: Callable  # of a noisy signal and a generator
    loss: Callable
    own: Callable
    peers: dict
    rows: int = ROWS


def everywhere(name, xgboost_name, sklearn_name):
    peers = {
        "XGBoost": partial(xgb, objective=xgboost_name),
        "LightGBM": partial(lgb, objective=name),
    }
    return peers | ({"scikit-learn": partial(hist, loss=sklearn_name)} if sklearn_name else {})


def heavy_tailed(y, rng):
    return y + rng.standard_t(2, len(y))


def plain(y, rng):
    return y


MONOTONE, GROUPS = [1, -1, 0, 0] * 7, [list(range(first, first + 14)) for first in (0, 7, 14)]
RMSE = metrics.root_mean_squared_error
CASES = {
    "absolute_error": Case(
        heavy_tailed,
        metrics.mean_absolute_error,
        partial(ours, objective="absolute_error"),
        everywhere("l1", "reg:absoluteerror", "absolute_error"),
    ),
    "huber": Case(
        heavy_tailed,
        lambda y, p: special.huber(1, y - p).mean(),
        partial(ours, objective="huber"),
        {
            "LightGBM": partial(lgb, objective="huber", alpha=1),
            "CatBoost": partial(cat, loss_function="Huber:delta=1"),
        },
    ),
    "quantile": Case(
        heavy_tailed,
        pinball([0.9]),
        partial(ours, objective="quantile", quantile_alpha=0.9),
        {
            "XGBoost": partial(xgb, objective="reg:quantileerror", quantile_alpha=0.9),
            "LightGBM": partial(lgb, objective="quantile", alpha=0.9),
            "scikit-learn": partial(hist, loss="quantile", quantile=0.9),
        },
    ),
    "three quantiles": Case(
        heavy_tailed,
        pinball([0.1, 0.5, 0.9]),
        partial(ours, objective="quantile", quantile_alpha=[0.1, 0.5, 0.9]),
        {"XGBoost": partial(xgb, objective="reg:quantileerror", quantile_alpha=[0.1, 0.5, 0.9])},
        ROWS // 2,
    ),
    "poisson": Case(
        lambda y, rng: rng.poisson(np.exp(y / 3)),
        metrics.mean_poisson_deviance,
        partial(ours, objective="poisson"),
        everywhere("poisson", "count:poisson", "poisson"),
    ),
    "gamma": Case(
        lambda y, rng: rng.gamma(2, np.exp(y / 3)),
        metrics.mean_gamma_deviance,
        partial(ours, objective="gamma"),
        everywhere("gamma", "reg:gamma", "gamma"),
    ),
    "tweedie": Case(
        lambda y, rng: rng.gamma(rng.poisson(np.exp(y / 3))),
        partial(metrics.mean_tweedie_deviance, power=1.5),
        partial(ours, objective="tweedie"),
        everywhere("tweedie", "reg:tweedie", None),
    ),
    "three targets": Case(
        lambda y, rng: np.column_stack([y, abs(y), np.sin(y)]),
        RMSE,
        ours,
        {"XGBoost": xgb},
        ROWS // 2,
    ),
    "exponential": Case(
        lambda y, rng: y > 0,
        lambda y, p: np.exp((0.5 - y) * special.logit(p)).mean(),
        partial(ours, kind=pyboost.BoostClassifier, objective="exponential"),
        {"scikit-learn": lambda _: GradientBoostingClassifier(loss="exponential", max_depth=6)},
        ROWS // 25,
    ),
    "Python function": Case(
        plain,
        RMSE,
        partial(ours, objective=squared_error),
        {
            "XGBoost": partial(xgb, objective=squared_error),
            "LightGBM": partial(lgb, objective=squared_error),
        },
    ),
    "monotone": Case(
        plain,
        RMSE,
        partial(ours, monotone_constraints=MONOTONE),
        {
            "XGBoost": partial(xgb, monotone_constraints=tuple(MONOTONE)),
            "LightGBM": partial(lgb, monotone_constraints=MONOTONE),
            "scikit-learn": partial(hist, monotonic_cst=MONOTONE),
        },
    ),
    "interactions": Case(
        plain,
        RMSE,
        partial(ours, interaction_constraints=GROUPS),
        {
            "XGBoost": partial(xgb, interaction_constraints=str(GROUPS)),
            "LightGBM": partial(lgb, interaction_constraints=GROUPS),
            "scikit-learn": partial(hist, interaction_cst=GROUPS),
        },
    ),
    "symmetric": Case(plain, RMSE, partial(ours, grow_policy="symmetric"), {"CatBoost": cat}),
}
RANKERS = {
    "lambdamart": {
        "XGBoost": partial(xgb, kind=xgboost.XGBRanker, objective="rank:ndcg"),
        "LightGBM": partial(lgb, kind=lightgbm.LGBMRanker),
    },
    "pairwise": {"XGBoost": partial(xgb, kind=xgboost.XGBRanker, objective="rank:pairwise")},
}


def header(title):
    print_header(
        title, "case", "pyboost, s", "loss", "peers: s (loss)", "speed", "loss over the best peer's"
    )


def compare(label, own, peers, run):
    """run(model maker) gives the seconds of a fit and its test loss."""
    seconds, loss = run(own)
    results = {name: run(make) for name, make in peers.items()}
    listed = ", ".join(f"{name} {s:.3g} ({value:.4f})" for name, (s, value) in results.items())
    fastest, lowest = np.min(list(results.values()), axis=0)
    print_row(
        label,
        f"{seconds:.3g}",
        f"{loss:.4f}",
        listed,
        at_least(fastest / seconds, 2),
        at_most(loss / lowest, 1.01),
    )


def fit_ranker(model, X, y, qid):
    if isinstance(model, lightgbm.LGBMRanker):
        return model.fit(X, y, group=np.unique(qid, return_counts=True)[1])
    return model.fit(X, y, qid=qid)


def losses(options):
    header(f"{ROWS:,} x {WIDTH}, or fewer rows where a round has several trees")
    (X, signal), (X_test, signal_test) = (
        draw(ROWS, WIDTH, 0, binary=False),
        draw(TEST_ROWS, WIDTH, 5, binary=False),
    )
    for label, case in CASES.items():
        if options.only and label not in options.only:
            continue
        rng = np.random.default_rng(0)
        y, y_test = case.targets(signal[: case.rows], rng), case.targets(signal_test, rng)

        def run(make, case=case, y=y, y_test=y_test):
            seconds, model = timed(lambda: make(options.threads).fit(X[: case.rows], y))
            found = model.predict_proba(X_test)[:, 1] if y.dtype == bool else model.predict(X_test)
            return seconds, case.loss(y_test, found)

        compare(label, case.own, case.peers, run)

    edges = np.quantile(signal, [0.5, 0.8, 0.93, 0.98])
    y, y_test, qid = (
        np.digitize(signal, edges),
        np.digitize(signal_test, edges),
        np.arange(ROWS) // QUERY_ROWS,
    )

    def rank(make):
        seconds, model = timed(lambda: fit_ranker(make(options.threads), X, y, qid))
        return seconds, ndcg_shortfall(y_test, model.predict(X_test), qid[:TEST_ROWS])

    for name, peers in RANKERS.items():
        if not options.only or name in options.only:
            compare(name, partial(ours, kind=pyboost.BoostRanker, objective=name), peers, rank)


def real_losses(options):
    header("Real tables")
    X, X_test, y, y_test = real(options.data, "be_motor_claims", classes=False)
    offset, years = np.log(X.pop("expo").to_numpy()), X_test.pop("expo").to_numpy()
    rate = y.sum() / np.exp(offset).sum()

    def insure(make):
        model = make(options.threads)
        # The peers fit no constant on top of an offset, so theirs includes the overall rate.
        is_ours, is_light = (
            isinstance(model, pyboost.BoostRegressor),
            isinstance(model, lightgbm.LGBMModel),
        )
        given = {
            "init_score" if is_light else "base_margin": offset + (0 if is_ours else np.log(rate))
        }
        seconds, _ = timed(lambda: model.fit(X, y, **given))
        if is_light:
            return seconds, metrics.mean_poisson_deviance(
                y_test, model.predict(X_test) * years * rate
            )
        found = model.predict(X_test, base_margin=np.log(years * (1 if is_ours else rate)))
        return seconds, metrics.mean_poisson_deviance(y_test, found)

    compare(
        "be_motor_claims",
        partial(ours, objective="poisson"),
        everywhere("poisson", "count:poisson", None),
        insure,
    )

    table = pd.read_parquet(options.data / "yahoo_ltr_sample.parquet")
    grades, qid = table.pop("target").to_numpy(), pd.factorize(table.pop("query_id"))[0]
    table = table.to_numpy()

    def rank(make):
        """It has few queries, so each is held out three times."""
        times, shortfalls = [], []
        for seed in range(3):
            scores = np.empty(len(grades))
            for train, test in GroupKFold(5, shuffle=True, random_state=seed).split(
                table, groups=qid
            ):
                seconds, model = timed(
                    partial(
                        fit_ranker, make(options.threads), table[train], grades[train], qid[train]
                    ),
                    0,
                )
                times.append(seconds)
                scores[test] = model.predict(table[test])
            shortfalls.append(ndcg_shortfall(grades, scores, qid))
        return np.median(times), np.mean(shortfalls)

    for name, peers in RANKERS.items():
        compare(
            f"yahoo_ltr_sample, {name}",
            partial(ours, kind=pyboost.BoostRanker, objective=name),
            peers,
            rank,
        )


def cv(options):
    print_header(
        "Five folds of 100 trees, s (log loss)",
        "rows",
        "pyboost",
        "xgboost.cv",
        "lightgbm.cv",
        "speed",
    )
    shared = {
        "learning_rate": 0.1,
        "max_depth": 6,
        "min_child_weight": 1,
        "reg_lambda": 1,
        "nthread": options.threads,
    }
    for rows in (2_000, 20_000, 200_000, 1_000_000):
        if options.only and str(rows) not in options.only:
            continue
        X, y = draw(rows, WIDTH, 0, binary=True)
        folds = list(KFold(5).split(X))

        def own(X=X, y=y, folds=folds):
            return pyboost.cv(ours(options.threads, pyboost.BoostClassifier), X, y, cv=folds).score

        def with_xgboost(X=X, y=y, folds=folds):
            settings = shared | {"objective": "binary:logistic"}
            return xgboost.cv(settings, xgboost.DMatrix(X, y), 100, folds=folds)[
                "test-logloss-mean"
            ].iloc[-1]

        def with_lightgbm(X=X, y=y, folds=folds):
            settings = shared | {"objective": "binary", "num_leaves": 64, "verbose": -1}
            return lightgbm.cv(settings, lightgbm.Dataset(X, y), 100, folds=folds)[
                "valid binary_logloss-mean"
            ][-1]

        results = [timed(run) for run in (own, with_xgboost, with_lightgbm)]
        speed = min(seconds for seconds, _ in results[1:]) / results[0][0]
        print_row(
            f"{rows:,}", *(f"{s:.3g} ({loss:.4f})" for s, loss in results), at_least(speed, 3)
        )
