"""Whether a fit can go on from an earlier model."""

from typing import Any

from pyboost import _file
from pyboost._intake.names import describe_column
from pyboost._intake.schema import Schema
from pyboost._training.constraints import monotone_directions
from pyboost._training.job import Job


def require_compatible(earlier: _file.Contents, job: Job, schema: Schema, objective: Any) -> None:
    loss = job.loss
    if wanted := job.settings["monotone"]:
        had = monotone_directions(earlier.settings["monotone_constraints"], schema)
        for column, direction in enumerate(wanted):
            if direction and not (had and had[column] == direction):
                name = describe_column(schema.names, column)
                raise ValueError(f"init_model was fitted without the monotone constraint on {name}")
    if (earlier.link, len(earlier.forest.start)) != (loss.link, loss.outputs):
        raise ValueError(
            f"init_model has {len(earlier.forest.start)} score(s) per row under the link "
            f"{earlier.link.name!r}, but objective {objective!r} gives {loss.outputs} under "
            f"{loss.link.name!r}"
        )
