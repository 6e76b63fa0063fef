"""Resumes a fit from its checkpoint."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from pyboost import _file
from pyboost._training.loop import Loop
from pyboost._training.objective import Objective
from pyboost.callbacks import Callback, Checkpoint


def _digest(loop: Loop, objective: Objective, tuning: Any) -> str:
    """A hash of all that decides a fit's trees and metrics, but for the number of rounds."""
    (job,) = loop.jobs
    custom = getattr(objective.custom, "__qualname__", type(objective.custom).__name__)
    aims = objective.name, objective.shape, custom, [metric.name for metric in loop.metrics]
    digest = hashlib.sha256(repr([job.settings, job.level_counts, job.start, aims]).encode())
    if tuning is not None:
        given, splitter, units = tuning
        # A generator's repr has its address, which another process would not repeat.
        digest.update(repr([given, isinstance(splitter, Iterator) or splitter]).encode())
        digest.update(b"" if units is None else units.astype(np.int64).data)
    for table, *parts in [job.training, *(rows.of(table) for table, rows in job.validation)]:
        digest.update(repr((table.rows, table.digest(), [part is None for part in parts])).encode())
        for part in parts:
            digest.update(b"" if part is None else np.ascontiguousarray(part, np.float64).data)
    digest.update(b"" if job.earlier is None else job.earlier.to_bytes())
    return digest.hexdigest()


def _read(path: str | os.PathLike[str], digest: str) -> list[_file.Contents]:
    if not Path(path).absolute().parent.is_dir():
        raise FileNotFoundError(f"there is no directory for the checkpoint {os.fspath(path)!r}")
    if not Path(path).exists():
        return []
    contents = _file.from_bytes(_file.read_file(path))
    if contents.attributes.get("checkpoint_", [])[:1] != [digest]:
        raise ValueError(
            f"{os.fspath(path)!r} is not a checkpoint of this fit: its data or settings differ. "
            "Remove it, or choose another path"
        )
    return [contents]


def find_checkpoint(
    loop: Loop, callbacks: Sequence[Callback], objective: Objective, tuning: Any
) -> tuple[str | None, _file.Contents | None]:
    """The fit's hash, if it writes checkpoints, and the latest of those.

    For a self-tuning fit, `tuning` has the names of the given settings, `cv` and the rows' groups.
    """
    paths = [callback.path for callback in callbacks if isinstance(callback, Checkpoint)]
    if not paths:
        return None, None
    digest = _digest(loop, objective, tuning)
    found = [contents for path in paths for contents in _read(path, digest)]
    return digest, max(found, key=lambda contents: contents.forest.rounds, default=None)


def resume(loop: Loop, checkpoint: _file.Contents) -> None:
    loop.jobs = [replace(loop.jobs[0], earlier=checkpoint.forest)]
    loop.history = checkpoint.attributes["evals_result_"]
    _, loop.learning_rate, loop.has_ended = checkpoint.attributes["checkpoint_"]
