"""Resumes a fit from its checkpoint."""

import hashlib
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from pyboost import _file
from pyboost._training.loop import Loop
from pyboost._training.objective import Objective
from pyboost.callbacks import Callback, Checkpoint


def _digest(loop: Loop, objective: Objective) -> str:
    """A hash of all that decides a fit's trees and metrics, but for the number of rounds."""
    (job,) = loop.jobs
    custom = getattr(objective.custom, "__qualname__", type(objective.custom).__name__)
    aims = objective.name, objective.shape, custom, [metric.name for metric in loop.metrics]
    digest = hashlib.sha256(repr([job.settings, job.level_counts, job.start, aims]).encode())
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


def resume(loop: Loop, callbacks: Sequence[Callback], objective: Objective) -> str | None:
    """Moves the loop to its latest checkpoint. Returns the fit's hash, if it writes checkpoints."""
    paths = [callback.path for callback in callbacks if isinstance(callback, Checkpoint)]
    if not paths:
        return None
    digest = _digest(loop, objective)
    if found := [contents for path in paths for contents in _read(path, digest)]:
        latest = max(found, key=lambda contents: contents.forest.rounds)
        loop.jobs = [replace(loop.jobs[0], earlier=latest.forest)]
        loop.history = latest.attributes["evals_result_"]
        _, loop.learning_rate, loop.has_ended = latest.attributes["checkpoint_"]
    return digest
