"""Every public call, from each container and at three sizes, beside the fastest peer with it.

Each library fits its own model, with equal settings. Nothing was tuned on this table.
"""

import contextlib
import functools
import pickle
import statistics
import subprocess
import sys
import tempfile
import warnings
from collections import deque
from dataclasses import replace
from functools import partial
from pathlib import Path

import catboost
import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import xgboost
from contenders import PEERS, Task, Unsupported
from contenders import pyboost as own_contender
from harness import print_header, print_row, timed
from scipy import sparse
from sklearn import ensemble, tree

import pyboost

SIZES = (100, 10_000, 100_000)
FORMS = {
    "array": lambda X: X,
    "pandas": lambda X: pd.DataFrame(X).add_prefix("x"),
    "polars": lambda X: pl.DataFrame(X, [f"x{i}" for i in range(X.shape[1])]),
    "sparse": lambda X: sparse.csr_matrix(np.hstack([X * (q < X) for q in (1, 2, 3, 4)])),
}
SHAPE = {"n_estimators": 100, "learning_rate": 0.1, "max_depth": 6}
LIGHTGBM = {
    "num_leaves": 64,
    "min_child_samples": 1,
    "min_child_weight": 1,
    "reg_lambda": 1,
    "verbose": -1,
}


@functools.cache
def table(rows, seed=0):
    """Skewed, whole and uniform columns, and a target of waves and products."""
    rng = np.random.default_rng(seed + 77)
    parts = rng.lognormal(0, 0.8, (rows, 7)), rng.poisson(1.5, (rows, 6)), rng.random((rows, 6)) * 4
    X = np.hstack(parts)
    signal = np.cos(X[:, 13] * X[:, 14] / 2) + np.log(X[:, 0]) * (X[:, 7] > 1) + X[:, 8] / 3
    return X, signal + rng.standard_t(5, rows) / 2


def labels(y, classes):
    ranks = y.argsort().argsort()
    return ranks * classes // len(y) if classes else y


class Case:
    """One container and size. Each public method gives a call by library, ours first."""

    def __init__(self, form, rows, threads):
        X, self.y = table(rows)
        self.X, self.rows, self.threads = FORMS[form](X), rows, threads
        self.is_sparse, self.form = form == "sparse", form

    def _fits(self, classes, trees=100):
        task = Task(classes, trees, is_sparse=self.is_sparse, threads=self.threads)
        task = replace(task, allows_lone_rows=True)  # or a peer's trees on 100 rows have 5 leaves
        fits = {}
        for name, contender in ({"pyboost": own_contender} | PEERS).items():
            with contextlib.suppress(Unsupported):
                if (name, self.form) != ("oneDAL", "polars"):
                    fits[name] = contender(task)
        return fits

    def _fit(self, classes, trees=100):
        y = labels(self.y, classes)
        return {name: partial(fit, self.X, y) for name, fit in self._fits(classes, trees).items()}

    def _training(self, classes):
        X, y = table(SIZES[1], seed=1)
        return FORMS[self.form](X), labels(y, classes)

    def _predict(self, classes):
        data = self._training(classes)
        return {name: partial(fit(*data), self.X) for name, fit in self._fits(classes).items()}

    def intake(self):
        """Reading, binning and one tree."""
        return self._fit(0, trees=1)

    def regressor_fit(self):
        return self._fit(0)

    def classifier_fit(self):
        return self._fit(3, trees=30)

    def regressor_predict(self):
        return self._predict(0)

    def classifier_predict(self):
        return self._predict(3)

    def _rankers(self, X, y):
        settings, qid = SHAPE | {"n_jobs": self.threads}, np.arange(len(y)) // 20
        light = lightgbm.LGBMRanker(**settings, **LIGHTGBM)
        return {
            "pyboost": partial(pyboost.BoostRanker(**settings).fit, X, y, qid=qid),
            "XGBoost": partial(xgboost.XGBRanker(**settings).fit, X, y, qid=qid),
            "LightGBM": partial(light.fit, X, y, group=np.bincount(qid)),
        }

    def ranker_fit(self):
        return self._rankers(self.X, labels(self.y, 4))

    def ranker_predict(self):
        fits = self._rankers(*self._training(4))
        return {name: partial(fit().predict, self.X) for name, fit in fits.items()}

    def staged_predict(self):
        models = regressors(self.form, self.threads)
        return {
            name: lambda stages=models[name].staged_predict: deque(stages(self.X), 0)
            for name in ("pyboost", "CatBoost", "scikit-learn")
            if name in models
        }

    def apply(self):
        models = regressors(self.form, self.threads)
        return {
            "pyboost": partial(models["pyboost"].apply, self.X),
            "XGBoost": partial(models["XGBoost"].apply, self.X),
            "LightGBM": partial(models["LightGBM"].predict, self.X, pred_leaf=True),
            "CatBoost": partial(models["CatBoost"].calc_leaf_indexes, self.X),
        }

    def predict_contributions(self):
        models, X = regressors(self.form, self.threads), self.X
        booster, cat = models["XGBoost"].get_booster(), models["CatBoost"]
        return {
            "pyboost": partial(models["pyboost"].predict_contributions, X),
            "XGBoost": lambda: booster.predict(xgboost.DMatrix(X), pred_contribs=True),
            "CatBoost": lambda: cat.get_feature_importance(catboost.Pool(X), type="ShapValues"),
        }

    def cv(self):
        X, y, settings = self.X, self.y, {"learning_rate": 0.1, "max_depth": 6}
        own = pyboost.BoostRegressor(30, n_jobs=self.threads)
        settings["nthread"] = self.threads
        light = settings | LIGHTGBM | {"objective": "l2"}
        return {
            "pyboost": partial(pyboost.cv, own, X, y, cv=3),
            "XGBoost": lambda: xgboost.cv(settings, xgboost.DMatrix(X, y), 30, nfold=3),
            "LightGBM": lambda: lightgbm.cv(
                light, lightgbm.Dataset(X, y), 30, nfold=3, stratified=False
            ),
        }

    def _article(self, name, is_fit):
        if self.is_sparse:
            return {}
        classes, models = article_models(self.threads)[name]
        if is_fit:
            y = labels(self.y, classes)
            return {library: partial(model.fit, self.X, y) for library, model in models.items()}
        data = self._training(classes)
        return {library: partial(m.fit(*data).predict, self.X) for library, m in models.items()}


def article_models(threads):
    """Each one's number of classes, and itself beside the peers that search every threshold."""
    exact = {"n_estimators": 30, "max_depth": 3, "tree_method": "exact", "n_jobs": threads}
    forest = {"max_depth": 20, "max_features": 5, "n_jobs": threads}
    pairs = {
        "RegTree": (0, [6], tree.DecisionTreeRegressor(max_depth=6, min_samples_split=5)),
        "GBM": (0, [30], xgboost.XGBRegressor(**exact)),
        "BinaryGBM": (2, [30], xgboost.XGBClassifier(**exact)),
        "AdaBoost": (2, [20], ensemble.AdaBoostClassifier(n_estimators=20)),
        "RandomForestRegressor": (0, [10], ensemble.RandomForestRegressor(10, **forest)),
        "RandomForestClassifier": (3, [10], ensemble.RandomForestClassifier(10, **forest)),
    }
    return {
        name: (
            classes,
            {
                "pyboost": getattr(pyboost, name)(*arguments, n_jobs=threads),
                "XGBoost" if isinstance(peer, xgboost.XGBModel) else "scikit-learn": peer,
            },
        )
        for name, (classes, arguments, peer) in pairs.items()
    }


@functools.cache
def regressors(form, threads, trees=100):
    X, y = table(SIZES[1], seed=1)
    settings = SHAPE | {"n_estimators": trees}
    quiet = {"verbose": False, "allow_writing_files": False}
    models = {
        "pyboost": pyboost.BoostRegressor(**settings, n_jobs=threads),
        "XGBoost": xgboost.XGBRegressor(**settings, n_jobs=threads),
        "LightGBM": lightgbm.LGBMRegressor(**settings, **LIGHTGBM, n_jobs=threads),
        "CatBoost": catboost.CatBoostRegressor(**settings, **quiet, thread_count=threads),
    }
    if form != "sparse":
        models["scikit-learn"] = ensemble.HistGradientBoostingRegressor(
            max_iter=trees,
            max_depth=6,
            max_leaf_nodes=None,
            min_samples_leaf=1,
            early_stopping=False,
        )
    return {name: model.fit(FORMS[form](X), y) for name, model in models.items()}


def race(calls, left_behind):
    """Our speed over the fastest peer's. A peer that is far behind sits out the larger sizes."""
    calls = {name: call for name, call in calls.items() if name not in left_behind}
    times = {name: [timed(call, 0)[0]] for name, call in calls.items()}
    # Quick calls are repeated in turns, since the machine's speed drifts.
    quick = [name for name in calls if times[name][0] < 0.3]
    for name in quick:
        times[name].clear()
    for name in 3 * quick:
        times[name].append(timed(calls[name], 0.04)[0])
    seconds = {name: statistics.median(each) for name, each in times.items()}
    own = seconds.pop("pyboost")
    best = min(seconds, key=seconds.get)
    left_behind |= {name for name, time in seconds.items() if time > max(2 * seconds[best], 0.1)}
    ratio = seconds[best] / own
    return f"{1000 * own:.3g} / {best} {1000 * seconds[best]:.3g} = {ratio:.1f}x" + (
        " SLOWER" if ratio < 1 else ""
    )


def every_call(options):
    warnings.simplefilter("ignore")
    calls = {name: call for name, call in vars(Case).items() if not name.startswith("_")}
    for name in article_models(1):
        calls[f"{name}_fit"] = partial(Case._article, name=name, is_fit=True)
        calls[f"{name}_predict"] = partial(Case._article, name=name, is_fit=False)
    print_header("Ours / the fastest peer's, ms", "call", "from", *(f"{n:,} rows" for n in SIZES))
    for name in options.only or calls:
        for form in FORMS:
            left_behind, cells = set(), []
            for rows in SIZES:
                if contenders := calls[name](Case(form, rows, options.threads)):
                    cells.append(race(contenders, left_behind))
            if cells:
                print_row(name, form, *cells)


def model_calls(models, folder):
    import daal4py
    import onnxmltools
    import treelite
    from onnxmltools.convert.common.data_types import FloatTensorType

    own, xgb, cat = models["pyboost"], models["XGBoost"], models["CatBoost"]
    light, inputs = models["LightGBM"].booster_, [("X", FloatTensorType([None, 19]))]
    paths = {name: str(Path(folder, f"{name}.ubj")) for name in models}
    yield (
        "save",
        {
            "pyboost": partial(own.save, paths["pyboost"]),
            "XGBoost": partial(xgb.save_model, paths["XGBoost"]),
            "LightGBM": partial(light.save_model, paths["LightGBM"]),
            "CatBoost": partial(cat.save_model, paths["CatBoost"]),
        },
    )
    yield (
        "load",
        {
            "pyboost": partial(pyboost.load, paths["pyboost"]),
            "XGBoost": partial(xgboost.Booster, model_file=paths["XGBoost"]),
            "LightGBM": partial(lightgbm.Booster, model_file=paths["LightGBM"]),
            "CatBoost": lambda: catboost.CatBoost().load_model(paths["CatBoost"]),
        },
    )
    yield "pickle", {name: lambda m=m: pickle.loads(pickle.dumps(m)) for name, m in models.items()}
    for name, source, reader in [
        ("XGBoost", xgb.get_booster(), treelite.frontend.from_xgboost),
        ("LightGBM", light, treelite.frontend.from_lightgbm),
        ("scikit-learn", models["scikit-learn"], treelite.sklearn.import_model),
    ]:
        calls = {"pyboost": pyboost.import_model, "Treelite": reader}
        calls |= {} if name == "scikit-learn" else {"oneDAL": daal4py.mb.convert_model}
        yield f"import_model, {name}", {n: partial(call, source) for n, call in calls.items()}
    yield (
        "to_onnx",
        {
            "pyboost": own.to_onnx,
            "XGBoost": partial(onnxmltools.convert_xgboost, xgb, initial_types=inputs),
            "CatBoost": partial(cat.save_model, paths["CatBoost"], format="onnx"),
        },
    )
    yield (
        "to_treelite",
        {
            "pyboost": own.to_treelite,
            "XGBoost": partial(treelite.frontend.from_xgboost, xgb.get_booster()),
            "LightGBM": partial(treelite.frontend.from_lightgbm, light),
        },
    )
    yield (
        "trees_to_frame",
        {
            "pyboost": own.trees_to_frame,
            "XGBoost": xgb.get_booster().trees_to_dataframe,
            "LightGBM": light.trees_to_dataframe,
        },
    )
    yield "trees_to_text", {"pyboost": own.trees_to_text, "XGBoost": xgb.get_booster().get_dump}
    yield (
        "importances",
        {
            "pyboost": own.importances,
            "XGBoost": xgb.get_booster().get_score,
            "LightGBM": partial(light.feature_importance, "gain"),
        },
    )


def whole_models(options):
    warnings.simplefilter("ignore")
    counts, cells = (10, 100, 1000), {}
    for trees in counts:
        with tempfile.TemporaryDirectory() as folder:
            for name, calls in model_calls(regressors("array", options.threads, trees), folder):
                cells.setdefault(name, []).append(race(calls, set()))
                if calls.pop("CatBoost", None):  # its symmetric trees hold far fewer tests
                    cells.setdefault(f"{name}, without CatBoost", []).append(race(calls, set()))
    print_header("Ours / the fastest peer's, ms", "call", *(f"{n:,} trees" for n in counts))
    for name, row in cells.items():
        print_row(name, *row)

    print_header("A new Python process, s", "statement", "seconds")
    for name, model in {
        "pyboost": "BoostRegressor",
        "xgboost": "XGBRegressor",
        "lightgbm": "LGBMRegressor",
        "catboost": "CatBoostRegressor",
    }.items():
        for statement in (f"import {name}", f"from {name} import {model}"):
            run = partial(subprocess.run, [sys.executable, "-c", statement], check=True)
            print_row(f"`{statement}`", f"{timed(run, 4)[0]:.3f}")
