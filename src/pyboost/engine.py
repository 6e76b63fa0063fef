"""The engine: second-order histogram boosting. The algorithm is in `src/cpp/grow`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.utils import Tags

from pyboost import _core, _file
from pyboost._base import NumericModel, ProbabilisticClassifier, Regressor, _at_hand
from pyboost._booster import Booster
from pyboost._intake.targets import Floats
from pyboost._settings import amount
from pyboost._training.given import Given, validation_sets
from pyboost._training.targets import ClassTargets, Relevances
from pyboost.callbacks import _watching
from pyboost.cython_api import Loss


class _RowByRow(Booster):
    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        base_margin: Any = None,
        eval_set: Sequence[tuple[Any, Any]] | None = None,
        sample_weight_eval_set: Sequence[Any] | None = None,
        base_margin_eval_set: Sequence[Any] | None = None,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
        base_margin_val: Any = None,
        init_model: Any = None,
        callbacks: Sequence[Any] | None = None,
        verbose: bool | int = False,
    ) -> Self:
        """Fit the model: afresh, or on top of `init_model`.

        Args:
            X: An array, a list of rows, a pandas, polars or Arrow frame, or a sparse matrix.
            y: A target or label per row. A regressor also takes several columns of targets.
            sample_weight: A weight per row. Rows of weight zero are ignored.
            groups: Each row's group. Folds and hold-outs keep a group whole; `cv` is given them.
            base_margin: An offset per row and output, which is added to the scores.
            eval_set: (X, y) pairs to score after each round, into `evals_result_`. Early stopping
                watches the last.
            sample_weight_eval_set, base_margin_eval_set: An entry, or None, for each of those.
            X_val, y_val, sample_weight_val, base_margin_val: One more such set, in the form that
                pipelines pass.
            init_model: A fitted model of this class, or the path of one, to add rounds to.
            callbacks: `pyboost.callbacks`, or functions of a `Progress`, to run at each round.
            verbose: True for a progress bar, or a number to print the scores every so many rounds.
        """
        val = Given(X_val, y_val, sample_weight_val, base_margin_val)
        sets = validation_sets(eval_set, [sample_weight_eval_set, base_margin_eval_set, None], val)
        given = Given(X, y, sample_weight, base_margin, groups=groups)
        with _watching(callbacks, verbose) as watchers:
            return self._fit(given, sets, init_model, watchers)


@dataclass(eq=False, repr=False, kw_only=True)
class BoostRegressor(Regressor, _RowByRow):
    """Gradient-boosted trees for numeric targets.

    By default it tunes itself: it chooses every setting that is left at "auto". With a number for
    `n_estimators`, those take the plain values in brackets.

    Args:
        n_estimators: "auto", or the rounds of one plain booster; with early stopping, the most.
        objective: "squared_error", "absolute_error", "huber", "quantile", "poisson", "gamma" or
            "tweedie"; a function `(y, scores) -> (gradient, hessian)`; or a compiled loss.
        quantile_alpha: For "quantile": the quantile, or a rising list for one column each.
        huber_slope: For "huber": the error beyond which the loss grows linearly.
        tweedie_variance_power: For "tweedie": between 1 (Poisson) and 2 (gamma).
        learning_rate: The share of each leaf's step that is taken (0.1).
        max_depth: The most splits from root to leaf (6). None or 0 for no limit.
        max_leaves: The most leaves per tree (None). None or 0 for no limit.
        grow_policy: "depthwise" splits level by level, "lossguide" the best leaf first, and
            "symmetric" with one split for each level ("depthwise").
        min_child_weight: The least summed Hessian in a leaf (1).
        reg_lambda: The L2 penalty on leaf values (1).
        reg_alpha: The L1 penalty on leaf values.
        gamma: The gain that a split must exceed. XGBoost's gamma is twice this one.
        max_delta_step: The longest step of a leaf, before the learning rate. 0 for no limit.
        subsample: The share of the rows that take part in a round, on average (1).
        sampling_method: "uniform", or "gradient_based" to favour the rows that are fitted worst.
        colsample_bytree: The share of the columns that each tree may use (1).
        colsample_bynode: The share of a tree's columns that each split may use (1).
        max_bin: The most bins per numeric column, from 2 to 256.
        categorical_features: Names, positions or a mask of further columns to treat as categories.
            Text and categorical columns always are.
        monotone_constraints: By column name or position, 1 if scores may only rise with it and -1
            if they may only fall. Or a list with an entry per column.
        interaction_constraints: Lists of columns. The tests on a tree's path are all of one list,
            or all on one column.
        base_score: The prediction to start from. None for the constant that fits best.
        eval_metric: A metric's name, a function `(y, predictions) -> float`, or a list of them.
            None for the loss's own. Early stopping watches the last.
        early_stopping_rounds: Stop after this many rounds without a better validation score, and
            keep the best round.
        validation_fraction: The share of rows held out for early stopping, when `fit` gets no
            validation data.
        cv: For "auto": a splitter, a list of (train, test) positions or a number of folds, to judge
            by. None for the last validation set if there is one, and otherwise shuffled folds.
        random_state: The seed for all random draws. None is the same as 0.
        n_jobs: The number of threads, None for all. It never changes the model.

    Attributes:
        best_iteration_: The last round that predictions use, counted from 0.
        evals_result_: The metrics after each round, as `{"validation_0": {"rmse": [...]}}`.
        choices_, oof_score_: After "auto": what it chose, and its metric on held-out rows.
    """

    objective: str | Loss | Callable[..., Any] = "squared_error"
    quantile_alpha: float | Sequence[float] = 0.5
    huber_slope: float = 1.0
    tweedie_variance_power: float = 1.5

    _objectives = (
        "squared_error",
        "absolute_error",
        "huber",
        "quantile",
        "poisson",
        "gamma",
        "tweedie",
    )
    _metrics = ("rmse", "mae")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R², or for several quantiles, the mean share of the pinball loss that is explained."""
        from sklearn.metrics import d2_pinball_score  # slow to import

        if self._link != _core.Link.sorted:
            return super().score(X, y, sample_weight)
        predicted, y, weights = _at_hand(self.predict(X), y, sample_weight)
        columns = zip(np.ravel(self.quantile_alpha), predicted.T, strict=True)
        shares = [d2_pinball_score(y, p, sample_weight=weights, alpha=a) for a, p in columns]
        return float(np.mean(shares))


@dataclass(eq=False, repr=False, kw_only=True)
class BoostClassifier(ProbabilisticClassifier, _RowByRow):
    """Gradient-boosted trees for any number of classes.

    It takes the settings of `BoostRegressor`, less those of its losses, and these.

    Args:
        objective: "log_loss", which for three or more classes is the softmax loss; "exponential",
            AdaBoost's loss, for two; or a function or a compiled loss of log-odds.
        class_weight: A dict from label to weight, or "balanced" to give each class the same total.
            It multiplies the weights of training and validation rows.
        scale_pos_weight: For two classes, a further such weight for the second.
    """

    objective: str | Loss | Callable[..., Any] = "log_loss"
    class_weight: Mapping[Any, float] | str | None = None
    scale_pos_weight: float = 1.0

    _objectives = ("log_loss", "exponential")
    _metrics = ("logloss", "error", "auc", "average_precision")
    _fitted_attributes = (*Booster._fitted_attributes, "classes_")

    def _targets(self, earlier: _file.Contents | None) -> ClassTargets:
        scale = amount("scale_pos_weight", self.scale_pos_weight, positive=True)
        classes = None if earlier is None else earlier.attributes["classes_"]
        return ClassTargets(self.class_weight, scale, classes)

    def decision_function(self, X: Any, *, base_margin: Any = None) -> Floats:
        """The same as `predict_raw`, under scikit-learn's name."""
        return self.predict_raw(X, base_margin=base_margin)


@dataclass(eq=False, repr=False, kw_only=True)
class BoostRanker(NumericModel, Booster):
    """Gradient-boosted trees whose scores order the rows of a query by their relevance.

    It takes the settings of `BoostRegressor`, less those of its losses.

    Args:
        objective: "lambdamart", which aims at NDCG; "pairwise", which weighs all pairs alike; or a
            function `(y, scores, qid) -> (gradient, hessian)`.
    """

    objective: str | Loss | Callable[..., Any] = "lambdamart"

    _objectives = ("lambdamart", "pairwise")
    _metrics = ("ndcg", "pairwise")

    def _targets(self, earlier: _file.Contents | None) -> Relevances:
        return Relevances()

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        qid: Any = None,
        groups: Any = None,
        base_margin: Any = None,
        eval_set: Sequence[tuple[Any, Any]] | None = None,
        eval_qid: Sequence[Any] | None = None,
        sample_weight_eval_set: Sequence[Any] | None = None,
        base_margin_eval_set: Sequence[Any] | None = None,
        X_val: Any = None,
        y_val: Any = None,
        qid_val: Any = None,
        sample_weight_val: Any = None,
        base_margin_val: Any = None,
        init_model: Any = None,
        callbacks: Sequence[Any] | None = None,
        verbose: bool | int = False,
    ) -> Self:
        """Fit as `BoostRegressor` does, with higher `y` for more relevant rows.

        Args:
            qid, eval_qid, qid_val: Each row's query, as numbers or strings in any order.
            sample_weight: A weight per row, which must be the same throughout a query.
        """
        val = Given(X_val, y_val, sample_weight_val, base_margin_val, qid_val)
        sets = validation_sets(
            eval_set, [sample_weight_eval_set, base_margin_eval_set, eval_qid], val
        )
        given = Given(X, y, sample_weight, base_margin, qid, groups=groups)
        with _watching(callbacks, verbose) as watchers:
            return self._fit(given, sets, init_model, watchers)

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, qid: Any = None) -> float:
        """The mean NDCG of the queries."""
        predicted, y, sample_weight, qid = _at_hand(self.predict(X), y, sample_weight, qid)
        scores = np.asarray(predicted)
        rows = Relevances().read(Given(X, y, sample_weight, None, qid), len(scores))
        data = rows.of(_core.Table(len(scores), 1, columns={0: scores}))
        kept = scores if rows.positions is None else np.take(scores, rows.positions)
        return _core.Loss("pairwise", 1, []).evaluate(("ndcg", None), data, kept)
