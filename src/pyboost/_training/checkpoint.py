"""Resumes a fit from its checkpoint."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from pyboost import _file
from pyboost._training.loop import Loop
from pyboost._training.problem import Problem
from pyboost._training.settings import given_settings
from pyboost.callbacks import Callback, Checkpoint


def _digest(loop: Loop, problem: Problem) -> str:
    """A hash of all that decides a fit's trees and metrics, but for the number of rounds."""
    (job,), recipe = loop.jobs, problem.recipe
    objective, splitter = recipe.objective, recipe.unchecked["cv"]
    custom = getattr(objective.custom, "__qualname__", type(objective.custom).__name__)
    aims = objective.name, objective.shape, custom, [metric.name for metric in loop.metrics]
    digest = hashlib.sha256(repr([job.settings, job.level_counts, job.start, aims]).encode())
    if recipe.tunes:
        given = sorted(given_settings(recipe.unchecked))
        # A generator's repr has its address, which another process would not repeat.
        digest.update(repr([given, isinstance(splitter, Iterator) or splitter]).encode())
    for part in problem.identity():
        digest.update(part)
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
    loop: Loop, callbacks: Sequence[Callback], problem: Problem
) -> tuple[str | None, _file.Contents | None]:
    """The fit's hash, if it writes checkpoints, and the latest of those."""
    paths = [callback.path for callback in callbacks if isinstance(callback, Checkpoint)]
    if not paths:
        return None, None
    digest = _digest(loop, problem)
    found = [contents for path in paths for contents in _read(path, digest)]
    return digest, max(found, key=lambda contents: contents.forest.rounds, default=None)


def resume(loop: Loop, checkpoint: _file.Contents) -> None:
    loop.jobs = [replace(loop.jobs[0], earlier=checkpoint.forest)]
    loop.history = checkpoint.attributes["evals_result_"]
    _, loop.learning_rate, loop.has_ended = checkpoint.attributes["checkpoint_"]
