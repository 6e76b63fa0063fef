"""Cross-validation, with all the folds taking their rounds in step."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone

from pyboost import _core
from pyboost._base import _squeezed
from pyboost._booster import Booster
from pyboost._intake.schema import Schema
from pyboost._intake.table import read_table
from pyboost._intake.targets import Floats, read_matrix
from pyboost._training.auto import Tuner
from pyboost._training.folds import Fold, fold_rows, split
from pyboost._training.given import Given, Names
from pyboost.callbacks import Callback, Checkpoint, _watching
from pyboost.engine import BoostRanker


@dataclass(frozen=True, repr=False)
class CrossValidation:
    """What `cv` found.

    Attributes:
        mean, std: By metric, its mean and standard deviation over the folds after each round.
        best_iteration: The last round that is kept, counted from 0: with early stopping, the best
            of the mean curve of the last metric.
        score: That curve's value there.
        greater_is_better: Whether a higher score is a better one.
        predictions: Each row's prediction, or its probabilities, from the folds that held it out.
            They are averaged if there were several, and NaN if there was none.
        models: Each fold's model.
        folds: Each fold's training and held-out positions.
    """

    mean: dict[str, Floats]
    std: dict[str, Floats]
    best_iteration: int
    score: float
    greater_is_better: bool
    predictions: Floats
    models: list[Any]
    folds: list[Fold]

    def __repr__(self) -> str:
        found = f"{next(reversed(self.mean))} {self.score:.6g} at round {self.best_iteration}"
        return f"<CrossValidation of {len(self.folds)} folds: {found}>"


def _out_of_fold(
    models: list[Any], tables: list[_core.Table], folds: list[Fold], margins: Floats | None
) -> Floats:
    sums, counts = np.zeros(1), np.zeros(tables[0].rows)
    for model, table, (_, test) in zip(models, tables, folds, strict=True):
        test, forest = np.unique(test), model._forest
        scores = forest.predict(
            table.select(test), forest.rounds, _core.Link.identity, model._threads()
        )
        answers = _core.apply_link(
            scores if margins is None else scores + margins[test], model._link
        )
        sums = np.zeros((table.rows, answers.shape[1])) if sums.ndim == 1 else sums
        sums[test] += answers
        counts[test] += 1
    return _squeezed(sums / np.where(counts > 0, counts, np.nan)[:, None])


def cv(
    model: Booster,
    X: Any,
    y: Any,
    *,
    cv: Any = 5,
    groups: Any = None,
    sample_weight: Any = None,
    base_margin: Any = None,
    qid: Any = None,
    callbacks: Sequence[Any] | None = None,
    verbose: bool | int = False,
) -> CrossValidation:
    """Cross-validate an engine model, which is left as it is.

    A fold learns everything from its own training rows: bins, levels, statistics and class weights.
    The model's `early_stopping_rounds` applies to the mean of the folds' metrics.

    Args:
        cv: A scikit-learn splitter, a list of (train, test) positions, or a number of shuffled
            folds. Those are stratified for classes, and keep any groups or queries whole.
        groups: Each row's group, for the splitter. For a ranker, `qid` by default.
        sample_weight, base_margin, qid, callbacks, verbose: As for `fit`.
    """
    if not isinstance(model, Booster):
        raise TypeError(f"cv takes a BoostRegressor, BoostClassifier or BoostRanker, not {model!r}")
    if qid is not None and not isinstance(model, BoostRanker):
        raise TypeError("qid is for a BoostRanker. To keep rows together in a fold, pass groups")
    given = Given(X, y, sample_weight, base_margin, qid, groups=groups)
    with _watching(callbacks, verbose) as watchers:
        return _cross_validate(model, given, cv, watchers)


def _cross_validate(
    model: Booster, given: Given, splitter: Any, watchers: list[Callback]
) -> CrossValidation:
    began = time.monotonic()
    if any(isinstance(callback, Checkpoint) for callback in watchers):
        raise TypeError("cv cannot take a Checkpoint, which holds one model")
    recipe = model._recipe()
    targets, seed = recipe.targets, recipe.settings["seed"]
    raw = read_table(given.X)
    rows = targets.read_training(given, raw.rows)
    folds = split(splitter, given, rows, raw.rows, recipe.has_classes, seed)

    jobs, schemas, tables = [], [], []
    for fold in folds:
        training, held_out = fold_rows(fold, rows, raw.rows)
        training, factors = recipe.weigh(training)
        schemas.append(Schema.of(raw, model.categorical_features, training.positions))
        tables.append(schemas[-1].encode(raw))
        validation = [(tables[-1], held_out.weighed(factors), Names())]
        jobs.append(recipe.job(schemas[-1], tables[-1], training, validation))
    loop, choices = recipe.loop(jobs), None
    if recipe.tunes:
        tuner = Tuner(recipe, schemas[0], watchers, began)
        choices = tuner.choose(jobs[0], jobs)
        tuner.follow(choices, loop)
    forests = loop.run(watchers, None, began)

    names = [metric.name for metric in loop.metrics]
    curves = np.array(loop.curves)[:, :, 0].T  # by metric, fold and round
    models = []
    for index, forest in enumerate(forests):
        history = {"validation_0": dict(zip(names, curves[:, index].tolist(), strict=True))}
        models.append(
            clone(model)._become(forest, schemas[index], jobs[index], targets, history, choices)
        )
    mean = {name: np.array(curve) for name, curve in loop.history["validation_0"].items()}
    best = forests[0].rounds - 1
    margins = None if given.margins is None else read_matrix(given.margins, raw.rows, "base_margin")
    return CrossValidation(
        mean,
        dict(zip(names, curves.std(axis=1), strict=True)),
        best,
        float(mean[names[-1]][best]),
        loop.metrics[-1].is_maximised,
        _out_of_fold(models, tables, folds, margins),
        models,
        folds,
    )
