"""Lazy predictions, a partition at a time."""

import copy
from typing import Any

import dask.array as da
import numpy as np
from dask.delayed import delayed
from numpy.typing import NDArray

from pyboost import _core
from pyboost._dask.streams import (
    frame_partitions,
    is_frame,
    require_table,
    row_blocks,
    share_partitions,
)
from pyboost._fitted import FittedModel
from pyboost._intake.targets import require_length


class _Predictor:
    def __init__(self, model: FittedModel, method: str, rounds: int | None) -> None:
        # A copy, so that a later fit does not change the result. Dask supplies the parallelism.
        self._model, self._method, self._rounds = copy.copy(model), method, rounds
        self._model.n_jobs = model.n_jobs or 1
        width = model._fitted()[1].width
        one_row = _core.Table(1, width, matrix=np.zeros((1, width)))
        self.empty: NDArray[Any] = getattr(self._model, method)(one_row, rounds=rounds)[:0]


def _answers(X: Any, predictor: _Predictor, margins: Any = None) -> Any:
    if X.shape[0] == 0:
        return predictor.empty
    method = getattr(predictor._model, predictor._method)
    return method(X, rounds=predictor._rounds, base_margin=margins)


def _series(X: Any, predictor: _Predictor, margins: Any = None) -> Any:
    import pandas as pd

    return pd.Series(_answers(X, predictor, margins), X.index, predictor.empty.dtype)


def predict_lazily(
    model: FittedModel, method: str, X: Any, rounds: int | None, base_margin: Any
) -> Any:
    """A Dask array; or for a frame and one value per row, a Dask series with the frame's index."""
    schema = model._fitted()[1]
    require_table(X, "X")
    if is_frame(X) and schema.names is not None:
        X = X[list(schema.choose_names(list(X.columns), "X"))]
    schema.require_width(X.shape[1], type(model).__name__, "X")
    predictor = _Predictor(model, method, rounds)
    shared, empty = delayed(predictor, traverse=False), predictor.empty
    margins = [] if base_margin is None else [_aligned(base_margin, X)]
    if is_frame(X):
        if empty.ndim == 1:
            return X.map_partitions(
                _series, shared, *margins, meta=_series(X._meta, predictor), align_dataframes=False
            )
        blocks = frame_partitions(_answers, X, shared, *margins)
        lengths = [np.nan] * len(blocks)
    else:
        inputs = zip(*map(row_blocks, [X, *margins]), strict=True)
        blocks = [delayed(_answers)(rows, shared, *more) for rows, *more in inputs]
        lengths = X.chunks[0]
    parts = zip(blocks, lengths, strict=True)
    return da.concatenate(
        [da.from_delayed(block, (length, *empty.shape[1:]), meta=empty) for block, length in parts]
    )


def _aligned(margins: Any, X: Any) -> Any:
    if is_frame(X) and share_partitions(X, margins):
        return margins
    if not (is_frame(X) or is_frame(margins) or np.isnan(X.shape[0])):
        margins = da.asarray(margins)
        require_length(len(margins), len(X), "base_margin")
        return margins.rechunk({0: X.chunks[0]})
    raise TypeError(
        "on Dask, base_margin must come from the same dataframe as X, or both must be arrays of "
        "known length"
    )
