"""Finds the checkpoint that a fit should resume from."""

import hashlib
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from pyboost import _file
from pyboost._training.loop import Job
from pyboost.callbacks import Checkpoint


def fit_digest(job: Job, more: Any) -> str:
    """A hash of all that decides a fit's trees and metrics, but for the number of rounds."""
    digest = hashlib.sha256(repr([job.settings, job.level_counts, job.start, more]).encode())
    for table, *parts in [job.training, *(rows.of(table) for table, rows in job.validation)]:
        digest.update(repr((table.rows, table.digest(), [part is None for part in parts])).encode())
        for part in parts:
            digest.update(b"" if part is None else np.ascontiguousarray(part, np.float64))
    digest.update(b"" if job.earlier is None else job.earlier.to_bytes())
    return digest.hexdigest()


def latest_checkpoint(callbacks: Sequence[Checkpoint], digest: str) -> _file.Contents | None:
    found = []
    for path in (callback.path for callback in callbacks):
        if not Path(path).absolute().parent.is_dir():
            raise FileNotFoundError(f"there is no directory for the checkpoint {os.fspath(path)!r}")
        if Path(path).exists():
            found.append(_file.from_bytes(_file.read_file(path)))
            if found[-1].attributes.get("fit_digest_") != digest:
                raise ValueError(
                    f"{os.fspath(path)!r} is not a checkpoint of this fit: its data or settings "
                    "differ. Remove it, or choose another path"
                )
    return max(found, key=lambda contents: contents.forest.rounds, default=None)
