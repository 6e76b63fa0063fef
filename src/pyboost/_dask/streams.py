"""A fit's inputs, as partitions that can be read one at a time."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from pyboost._intake.table import as_array, is_dask, read_table
from pyboost._training.given import Given

LABEL_FIELDS = ("y", "weights", "margins", "qid", "groups")

type Labels = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Stream:
    """Some fields of one set. Each of its partitions holds those fields' parts of the same rows."""

    set_index: int
    fields: tuple[str, ...]
    partitions: list[Any]  # delayed if it is lazy, and otherwise the one tuple itself
    is_lazy: bool = True
    lengths: tuple[int, ...] | None = None  # if Dask knows them


def is_frame(collection: Any) -> bool:
    return type(collection).__module__.startswith("dask.dataframe")


def is_constant(value: Any) -> bool:
    """Whether it stands for every row, as None and a single weight do."""
    return not (hasattr(value, "__len__") and getattr(value, "ndim", 1) > 0)


def require_table(X: Any, subject: str) -> None:
    if X.ndim != 2:
        raise ValueError(f"{subject} must have rows and columns, but it has {X.ndim} dimension(s)")


def row_blocks(array: Any) -> list[Any]:
    """A Dask array's blocks of whole rows, delayed."""
    whole_rows = array.rechunk(dict.fromkeys(range(1, array.ndim), -1))
    return list(whole_rows.to_delayed().ravel())


def _together(*parts: Any) -> tuple[Any, ...]:
    return parts


def frame_partitions(function: Any, frame: Any, *others: Any) -> list[Any]:
    """function(partition, ...) for each partition, delayed."""
    options = {"meta": (None, object), "enforce_metadata": False, "transform_divisions": False}
    return list(
        frame.map_partitions(function, *others, align_dataframes=False, **options).to_delayed()
    )


def share_partitions(frame: Any, other: Any) -> bool:
    from dask.dataframe.dask_expr._expr import are_co_aligned

    return is_frame(other) and bool(are_co_aligned(frame.expr, other.expr))


def streams_of(given: Given, index: int) -> Iterator[Stream]:
    """Columns of one frame come together. Apart, Dask would read or shuffle it once for each."""
    from dask.delayed import delayed

    left = {name: getattr(given, name) for name in LABEL_FIELDS}
    left = {"X": given.X} | {name: value for name, value in left.items() if not is_constant(value)}
    while left:
        name = next(iter(left))
        value = left.pop(name)
        if not is_dask(value):
            yield Stream(index, (name,), [(value,)], is_lazy=False)
        elif is_frame(value):
            others = {n: left.pop(n) for n in list(left) if share_partitions(value, left[n])}
            yield Stream(
                index, (name, *others), frame_partitions(_together, value, *others.values())
            )
        else:
            known = None if np.isnan(value.shape[0]) else value.chunks[0]
            blocks = [delayed(_together)(block) for block in row_blocks(value)]
            yield Stream(index, (name,), blocks, lengths=known)


def labels_of(fields: tuple[str, ...], parts: tuple[Any, ...]) -> Labels:
    """Copies, since a view would keep the whole partition alive."""
    labels = {name: part for name, part in zip(fields, parts, strict=True) if name != "X"}
    if any(map(sparse.issparse, labels.values())):
        raise TypeError("targets and weights must be dense, not a sparse matrix")
    return {name: as_array(part, name).copy() for name, part in labels.items()}


def token_of(labels: Labels) -> int:
    """A hash that is the same in every process, and depends on the order of the rows."""
    token = 0
    for array in labels.values():
        cells = repr(array.tolist()).encode() if array.dtype.hasobject else array.tobytes()
        token = zlib.crc32(cells, token)
    return token


def take_labels(parts: tuple[Any, ...], fields: tuple[str, ...]) -> tuple[int, Labels]:
    """The partition's length, and all but its cells."""
    labels = labels_of(fields, parts)
    if fields[0] != "X":
        count = len(labels[fields[0]])
    elif len(getattr(parts[0], "shape", ())) == 2:
        count = parts[0].shape[0]
    else:
        count = read_table(parts[0]).rows
    for name, values in labels.items():
        if len(values) != count:
            raise ValueError(
                f"{fields[0]} and {name} come from one dataframe, but in a partition they have "
                f"{count} and {len(values)} rows. Filter the dataframe, and then take both from it"
            )
    return count, labels
