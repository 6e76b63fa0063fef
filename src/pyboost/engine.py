"""The engine: second-order histogram boosting. The algorithm is in `src/cpp/grow`."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from sklearn.utils import Tags

from pyboost import _core
from pyboost._base import ForestModel, ProbabilisticClassifier, Regressor
from pyboost._intake.schema import Schema
from pyboost._intake.table import read_table
from pyboost._intake.targets import Floats, read_weights
from pyboost._rows import Rows, Targets, class_targets, numeric_targets
from pyboost._settings import amount, choice, count, limit, seed, share, threads
from pyboost.cython_api import Loss, _LossHandle


class _ValidationSet(NamedTuple):
    X: Any
    y: Any
    weights: Any
    names: tuple[str, str, str]  # for messages


def _validation_sets(
    eval_set: Any, eval_weights: Any, X_val: Any, y_val: Any, val_weights: Any
) -> list[_ValidationSet]:
    pairs = [] if eval_set is None else eval_set
    if not isinstance(pairs, Sequence) or not all(
        isinstance(pair, tuple | list) and len(pair) == 2 for pair in pairs
    ):
        raise TypeError("eval_set must be a list of (X, y) pairs, such as [(X_valid, y_valid)]")
    weights = [None] * len(pairs) if eval_weights is None else eval_weights
    if not isinstance(weights, Sequence) or len(weights) != len(pairs):
        raise ValueError("sample_weight_eval_set must be a list with an entry per eval_set pair")
    sets = []
    for i, (X, y) in enumerate(pairs):
        names = (f"X of eval_set[{i}]", f"y of eval_set[{i}]", f"sample_weight_eval_set[{i}]")
        sets.append(_ValidationSet(X, y, weights[i], names))
    if X_val is not None and y_val is not None:
        names = ("X_val", "y_val", "sample_weight_val")
        sets.append(_ValidationSet(X_val, y_val, val_weights, names))
    elif X_val is not None or y_val is not None or val_weights is not None:
        raise ValueError("validation data needs both X_val and y_val")
    return sets


class _Reporter:
    """Prints every `period` rounds, and the last round."""

    def __init__(self, period: int, metric: str) -> None:
        self._period, self._metric = period, metric
        self._unprinted: str | None = None

    def __call__(self, round_index: int, values: list[float]) -> None:
        scores = (f"validation_{i}-{self._metric}:{value:.6g}" for i, value in enumerate(values))
        self._unprinted = "\t".join([f"[{round_index}]", *scores])
        if round_index % self._period == 0:
            self.flush()

    def flush(self) -> None:
        if self._unprinted is not None:
            print(self._unprinted, flush=True)
        self._unprinted = None


def _custom_start(loss: Loss, rows: Rows) -> list[float]:
    weights = None if rows.weights is None else rows.weights.copy()
    start = loss.start(rows.y.astype(np.float64), weights)
    scores = np.ravel([] if start is None else start).astype(np.float64)
    if not np.isfinite(scores).all():
        raise ValueError(f"the objective's start must be finite, not {start!r}")
    return list(scores)


class _Booster(ForestModel):
    _fitted_attributes: ClassVar[tuple[str, ...]] = ("best_iteration_", "evals_result_")
    _usual_objective: ClassVar[str]

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        objective: str | Loss = "squared_error",
        learning_rate: float = 0.1,
        max_depth: int | None = 6,
        max_leaves: int | None = None,
        grow_policy: str = "depthwise",
        min_child_weight: float = 1.0,
        reg_lambda: float = 1.0,
        reg_alpha: float = 0.0,
        gamma: float = 0.0,
        subsample: float = 1.0,
        sampling_method: str = "uniform",
        colsample_bytree: float = 1.0,
        colsample_bynode: float = 1.0,
        max_bin: int = 256,
        categorical_features: Sequence[Hashable] | None = None,
        early_stopping_rounds: int | None = None,
        validation_fraction: float = 0.1,
        random_state: Any = None,
        n_jobs: int | None = None,
    ):
        self.n_estimators = n_estimators
        self.objective = objective
        self.learning_rate = learning_rate
        self.max_depth = max_depth
        self.max_leaves = max_leaves
        self.grow_policy = grow_policy
        self.min_child_weight = min_child_weight
        self.reg_lambda = reg_lambda
        self.reg_alpha = reg_alpha
        self.gamma = gamma
        self.subsample = subsample
        self.sampling_method = sampling_method
        self.colsample_bytree = colsample_bytree
        self.colsample_bynode = colsample_bynode
        self.max_bin = max_bin
        self.categorical_features = categorical_features
        self.early_stopping_rounds = early_stopping_rounds
        self.validation_fraction = validation_fraction
        self.random_state = random_state
        self.n_jobs = n_jobs

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        return tags

    def _checked_settings(self) -> dict[str, Any]:
        if not isinstance(self.objective, Loss):
            choice("objective", self.objective, (self._usual_objective,))
        return {
            "n_estimators": count("n_estimators", self.n_estimators, 1),
            "learning_rate": amount("learning_rate", self.learning_rate, positive=True),
            "max_depth": limit("max_depth", self.max_depth),
            "max_leaves": limit("max_leaves", self.max_leaves),
            "grow_policy": choice("grow_policy", self.grow_policy, ("depthwise", "lossguide")),
            "min_child_weight": amount("min_child_weight", self.min_child_weight),
            "reg_lambda": amount("reg_lambda", self.reg_lambda),
            "reg_alpha": amount("reg_alpha", self.reg_alpha),
            "gamma": amount("gamma", self.gamma),
            "subsample": share("subsample", self.subsample),
            "sampling_method": choice(
                "sampling_method", self.sampling_method, ("uniform", "gradient_based")
            ),
            "colsample_bytree": share("colsample_bytree", self.colsample_bytree),
            "colsample_bynode": share("colsample_bynode", self.colsample_bynode),
            "max_bin": count("max_bin", self.max_bin, 2, 256),
            "early_stopping_rounds": limit("early_stopping_rounds", self.early_stopping_rounds),
            "validation_fraction": amount(
                "validation_fraction", self.validation_fraction, positive=True, high=0.9
            ),
            "seed": seed(self.random_state),
        }

    def _read_targets(self, y: Any, weights: Floats | None, rows: int) -> Targets:
        raise NotImplementedError

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        eval_set: Sequence[tuple[Any, Any]] | None = None,
        sample_weight_eval_set: Sequence[Any] | None = None,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
        verbose: bool | int = False,
    ) -> Self:
        """Fit the model afresh.

        Args:
            X: An array, a list of rows, a pandas, polars or Arrow frame, or a sparse matrix.
            y: A target or label per row.
            sample_weight: A weight per row. Rows of weight zero are ignored.
            eval_set: (X, y) pairs to score after each round, into `evals_result_`. Early stopping
                watches the last.
            sample_weight_eval_set: Weights, or None, for each of those pairs.
            X_val, y_val, sample_weight_val: One more such set, in the form that pipelines pass.
            verbose: Print the scores every this many rounds.
        """
        settings, thread_count = self._checked_settings(), threads(self.n_jobs)
        period = int(verbose) if isinstance(verbose, bool) else limit("verbose", verbose)
        given = _validation_sets(eval_set, sample_weight_eval_set, X_val, y_val, sample_weight_val)

        raw = read_table(X)
        weights = read_weights(sample_weight, raw.rows, "sample_weight")
        target = self._read_targets(y, weights, raw.rows)
        training = target.rows.with_usable_weights(2 * settings["min_child_weight"])
        held_out = None
        if settings["early_stopping_rounds"] and not given:
            training, held_out = training.hold_out(
                settings["validation_fraction"], target.classes is not None, settings["seed"]
            )
        schema = Schema.of(raw, self.categorical_features, training.positions)
        table = schema.encode(raw)

        validation = [] if held_out is None else [held_out.of(table)]
        for X_set, y_set, set_weights, names in given:
            raw_set = schema.read(X_set, type(self).__name__, names[0])
            rows = target.read_validation(y_set, set_weights, raw_set.rows, names)
            validation.append(rows.of(schema.encode(raw_set)))

        custom, metric = None, target.metric
        if isinstance(self.objective, Loss):
            handle = _LossHandle(self.objective)
            custom = handle.capsule, _custom_start(self.objective, training)
            metric = "loss" if handle.has_losses else metric

        reporter = _Reporter(period, metric) if period else None
        forest, history = _core.boost(
            settings,
            0 if target.classes is None else len(target.classes),
            custom,
            training.of(table),
            schema.level_counts(),
            validation,
            reporter,
            thread_count,
        )
        if reporter:
            reporter.flush()
        self._adopt(
            forest,
            schema,
            best_iteration_=forest.rounds - 1,
            evals_result_={f"validation_{i}": {metric: h} for i, h in enumerate(history)},
            **({} if target.classes is None else {"classes_": target.classes}),
        )
        return self


class BoostRegressor(Regressor, _Booster):
    """Gradient-boosted trees for squared error.

    Args:
        n_estimators: The number of rounds, or with early stopping, the most.
        objective: "squared_error", or a compiled `pyboost.cython_api.Loss`.
        learning_rate: The share of each leaf's Newton step that is taken.
        max_depth: The most splits from root to leaf. None or 0 for no limit.
        max_leaves: The most leaves per tree. None or 0 for no limit.
        grow_policy: "depthwise" splits level by level, "lossguide" the best leaf first.
        min_child_weight: The least summed Hessian in a leaf.
        reg_lambda: The L2 penalty on leaf values.
        reg_alpha: The L1 penalty on leaf values.
        gamma: The gain that a split must exceed. XGBoost's gamma is twice this one.
        subsample: The share of the rows that take part in a round, on average.
        sampling_method: "uniform", or "gradient_based" to favour the rows that are fitted worst.
        colsample_bytree: The share of the columns that each tree may use.
        colsample_bynode: The share of a tree's columns that each split may use.
        max_bin: The most bins per numeric column, from 2 to 256.
        categorical_features: Names, positions or a mask of further columns to treat as categories.
            Text and categorical columns always are.
        early_stopping_rounds: Stop after this many rounds without a better validation score, and
            keep the best round.
        validation_fraction: The share of rows held out for early stopping, when `fit` gets no
            validation data.
        random_state: The seed for all random draws. None is the same as 0.
        n_jobs: The number of threads, None for all. It never changes the model.

    Attributes:
        best_iteration_: The last round that predictions use, counted from 0.
        evals_result_: The metric after each round, as `{"validation_0": {"rmse": [...]}}`.
    """

    _usual_objective = "squared_error"

    def _read_targets(self, y: Any, weights: Floats | None, rows: int) -> Targets:
        return numeric_targets(y, weights, rows)


class BoostClassifier(ProbabilisticClassifier, _Booster):
    """Gradient-boosted trees for log loss, with any number of classes.

    It takes the settings of `BoostRegressor`, and one more. Its metric is "logloss", or with three
    or more classes, "mlogloss".

    Args:
        class_weight: A dict from label to weight, or "balanced" to give each class the same total.
            It multiplies the weights of training and validation rows.
    """

    _usual_objective = "log_loss"
    _fitted_attributes = (*_Booster._fitted_attributes, "classes_")

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        objective: str | Loss = "log_loss",
        learning_rate: float = 0.1,
        max_depth: int | None = 6,
        max_leaves: int | None = None,
        grow_policy: str = "depthwise",
        min_child_weight: float = 1.0,
        reg_lambda: float = 1.0,
        reg_alpha: float = 0.0,
        gamma: float = 0.0,
        subsample: float = 1.0,
        sampling_method: str = "uniform",
        colsample_bytree: float = 1.0,
        colsample_bynode: float = 1.0,
        max_bin: int = 256,
        categorical_features: Sequence[Hashable] | None = None,
        class_weight: Mapping[Any, float] | str | None = None,
        early_stopping_rounds: int | None = None,
        validation_fraction: float = 0.1,
        random_state: Any = None,
        n_jobs: int | None = None,
    ):
        # scikit-learn reads an estimator's settings from its signature, so it must list them all.
        given = locals()
        super().__init__(**{name: given[name] for name in _Booster._get_param_names()})
        self.class_weight = class_weight

    def _read_targets(self, y: Any, weights: Floats | None, rows: int) -> Targets:
        return class_targets(y, weights, rows, self.class_weight)

    def decision_function(self, X: Any) -> Floats:
        """The same as `predict_raw`, under scikit-learn's name."""
        return self.predict_raw(X)
