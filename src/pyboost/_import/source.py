"""Another library's model, in the form that all the readers give."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from pyboost import _core
from pyboost._flat import end_to_end
from pyboost._intake.imported_schema import ImportedSchema
from pyboost._intake.names import describe_column

MAX_CODE = 2**24 - 1


def cannot_match(what: str) -> ValueError:
    return ValueError(f"pyboost cannot match {what}")


def highest_rounding_to(singles: ArrayLike) -> NDArray[np.float64]:
    """For each float32, the highest double that is no higher than it once cast to float32."""
    low = np.asarray(singles, np.float32)
    with np.errstate(over="ignore"):
        high = np.nextafter(low, np.float32(np.inf)).astype(np.float64)
        middle = (np.maximum(low.astype(np.float64), -(2.0**128)) + np.minimum(high, 2.0**128)) / 2
        rounds_up = middle.astype(np.float32) > low
    return np.asarray(np.where(rounds_up, np.nextafter(middle, -np.inf), middle), np.float64)


def set_bits(words: ArrayLike) -> NDArray[np.intp]:
    """The places of the ones in a set held as 32-bit words."""
    return np.flatnonzero(np.unpackbits(np.array(words, "<u4").view(np.uint8), bitorder="little"))


def links_by_objective(objectives: dict[_core.Link, str]) -> dict[str, _core.Link]:
    return {name: link for link, names in objectives.items() for name in names.split()}


def classes_of(fitted: Any, link: _core.Link, outputs: int) -> NDArray[Any] | None:
    """A Booster has no labels, so its classes are their numbers."""
    if link != _core.Link.softmax:
        return None
    return np.array(fitted.classes_) if hasattr(fitted, "classes_") else np.arange(max(outputs, 2))


def joined(arrays: Iterable[ArrayLike], dtype: DTypeLike) -> NDArray[Any]:
    return np.concatenate([np.empty(0, dtype), *arrays], dtype=dtype, casting="unsafe")


@dataclass(frozen=True)
class SourceTrees:
    """`nodes` has the fields of `_core.NODE`, for all the trees end to end.

    Children count from their tree's root, which is its first node. The others may come in any
    order, with unused ones among them. A leaf's `left` is negative, and only leaves need values.
    """

    nodes: Mapping[str, NDArray[Any]]
    sizes: ArrayLike
    outputs: ArrayLike
    scales: ArrayLike = 1
    levels: Mapping[int, ArrayLike] = field(default_factory=dict)  # by node, those on one side
    levels_go_left: bool = False

    def arranged(self) -> tuple[NDArray[np.void], NDArray[np.intp], dict[int, NDArray[np.intp]]]:
        """The nodes with parents first, each tree's end, and by node the levels that go right."""
        given, (roots, tree) = self.nodes, end_to_end(self.sizes)
        is_split, missing_left = given["left"] >= 0, given["missing_left"].astype(np.int32)
        children = np.column_stack([given["left"], given["right"]]) + roots[tree, None]
        if self.levels_go_left and (flip := list(self.levels)):
            children[flip] = children[flip, ::-1]
            missing_left[flip] ^= 1

        rows, parents = [roots], []
        while (splits := rows[-1][is_split[rows[-1]]]).size:
            parents.append(splits)
            rows.append(children.take(splits, axis=0).ravel())
        value, cover = given["value"].astype(float), given["cover"].astype(float)
        for splits, row in zip(parents[::-1], rows[::-1], strict=False):
            values, covers = value[row], cover[row]  # a split's value is the mean of its leaves'
            total = covers[::2] + covers[1::2]
            share = np.divide(covers[1::2], total, out=np.full(len(total), 0.5), where=total > 0)
            value[splits] = values[::2] + (values[1::2] - values[::2]) * share

        order, place = np.concatenate(rows), np.full(len(tree), -1)
        order = order[np.argsort(tree[order], kind="stable")]
        place[order] = np.arange(len(order))
        nodes, is_kept_split = np.zeros(len(order), _core.NODE), is_split[order]
        nodes["value"], nodes["cover"] = value[order], cover[order]
        left = place[children[:, 0].take(order) * is_kept_split] - place[roots][tree[order]]
        for name, values, blank in [
            ("left", left, -1),
            ("right", left + 1, -1),
            ("feature", given["feature"][order], -1),
            ("threshold", given["threshold"][order], 0),
            ("missing_left", missing_left[order], 0),
            ("gain", given["gain"][order], 0),
        ]:
            nodes[name] = np.where(is_kept_split, values, blank)
        used = [node for node in self.levels if place[node] >= 0 and is_split[node]]
        levels = {int(place[node]): np.asarray(self.levels[node], np.intp) for node in used}
        return nodes, np.append(place[roots], len(order))[1:], levels


def _words(levels: NDArray[np.intp]) -> NDArray[np.uint64]:
    bits = np.zeros((levels.max(initial=0) // 64 + 1) * 64, bool)
    bits[levels] = True
    return np.packbits(bits, bitorder="little").view("<u8")


@dataclass(frozen=True)
class Source:
    schema: ImportedSchema
    trees: SourceTrees
    start: ArrayLike
    link: _core.Link
    classes: NDArray[Any] | None = None
    parallel_trees: int = 1
    is_mean: bool = False
    missing: dict[int, tuple[float, float]] = field(default_factory=dict)  # by column
    unknown_code_goes_left: bool = False  # rather than where a missing value does

    def forest(self) -> _core.Forest:
        counts = {index: len(levels.codes) for index, levels in self.schema.levels.items()}
        nodes, ends, levels = self.trees.arranged()
        level_sets: dict[int, list[NDArray[np.uint64]]] = defaultdict(list)
        categorical = set()
        owners = np.searchsorted(ends, list(levels), side="right").tolist()
        for tree, (node, right) in zip(owners, levels.items(), strict=True):
            column, highest = int(nodes["feature"][node]), int(right.max(initial=0))
            if highest > MAX_CODE:
                name = describe_column(self.schema.names, column)
                raise cannot_match(f"a category code above {MAX_CODE}, as {name} has")
            categorical.add(column)
            counts[column] = max(counts.get(column, 0), highest + 1)
            nodes["right_levels"][node], nodes["threshold"][node] = len(level_sets[tree]), 0
            level_sets[tree].append(_words(right))
        own_nodes = (nodes[first:end] for first, end in pairwise([0, *ends.tolist()]))
        outputs, scales = (
            np.broadcast_to(values, len(ends)).tolist()
            for values in (self.trees.outputs, self.trees.scales)
        )
        trees = list(zip(own_nodes, outputs, scales, strict=True))

        none = np.empty(0)
        features = [(i, _core.FeatureKind.number, -1, none) for i in range(self.schema.width)]
        for column in categorical:
            unknown = counts[column] if self.unknown_code_goes_left else np.nan
            by_level = np.append(unknown, np.arange(counts[column]))
            features[column] = (column, _core.FeatureKind.level, -1, by_level)
        return _core.Forest(
            {
                "width": self.schema.width,
                "start": np.ravel(self.start).tolist(),
                "features": features,
                "trees": trees,
                "level_sets": level_sets,
                "missing": self.missing,
                "parallel_trees": self.parallel_trees,
            }
        )
