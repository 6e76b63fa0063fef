"""Another library's model, in the form that all the readers give."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pyboost import _core
from pyboost._import.schema import ImportedSchema
from pyboost._intake.table import describe_column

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


@dataclass(frozen=True)
class SourceTree:
    """`nodes` has the fields of `_core.NODE`. Node 0 is the root, and a leaf's `left` is negative.

    The others may come in any order, with unused ones among them. Only leaves need values.
    """

    nodes: Mapping[str, ArrayLike]
    output: int
    levels: Mapping[int, ArrayLike] = field(default_factory=dict)  # by node, those on one side
    levels_go_left: bool = False
    scale: float = 1

    def arranged(self) -> tuple[NDArray[np.void], dict[int, NDArray[np.intp]]]:
        """The nodes with parents first, and by node the levels that go right."""
        nodes = np.zeros(np.size(self.nodes["left"]), _core.NODE)
        for name, values in self.nodes.items():
            nodes[name] = values
        left, right = nodes["left"], nodes["right"]
        if self.levels_go_left and (flip := list(self.levels)):
            left[flip], right[flip] = right[flip], left[flip]
            nodes["missing_left"][flip] ^= 1

        rows, parents = [np.zeros(1, np.intp)], []
        while (splits := rows[-1][left[rows[-1]] >= 0]).size:
            parents.append(splits)
            rows.append(np.column_stack([left[splits], right[splits]]).ravel())
        value, cover = nodes["value"], nodes["cover"]
        for splits in reversed(parents):  # a split's value is the mean of its leaves'
            a, b = left[splits], right[splits]
            total = cover[a] + cover[b]
            share = np.divide(cover[b], total, out=np.full(len(total), 0.5), where=total > 0)
            value[splits] = value[a] + (value[b] - value[a]) * share

        order, place = np.concatenate(rows), np.full(len(nodes), -1)
        place[order] = np.arange(len(order))
        nodes = nodes[order]
        is_leaf = nodes["left"] < 0
        for name in ("left", "right"):
            nodes[name] = place[np.where(is_leaf, 0, nodes[name])]
        for name, blank in [
            ("left", -1),
            ("right", -1),
            ("feature", -1),
            ("threshold", 0),
            ("missing_left", 0),
            ("gain", 0),
        ]:
            nodes[name][is_leaf] = blank
        used = [n for n in self.levels if place[n] >= 0 and not is_leaf[place[n]]]
        return nodes, {int(place[n]): np.asarray(self.levels[n], np.intp) for n in used}


def _words(levels: NDArray[np.intp]) -> NDArray[np.uint64]:
    bits = np.zeros((levels.max(initial=0) // 64 + 1) * 64, bool)
    bits[levels] = True
    return np.packbits(bits, bitorder="little").view("<u8")


@dataclass(frozen=True)
class Source:
    schema: ImportedSchema
    trees: list[SourceTree]
    start: ArrayLike
    link: _core.Link
    classes: NDArray[Any] | None = None
    parallel_trees: int = 1
    is_mean: bool = False
    missing: dict[int, tuple[float, float]] = field(default_factory=dict)  # by column
    unknown_code_goes_left: bool = False  # rather than where a missing value does

    def forest(self) -> _core.Forest:
        counts = {index: len(levels.codes) for index, levels in self.schema.levels.items()}
        trees, level_sets = [], {}
        categorical = set()
        for index, tree in enumerate(self.trees):
            nodes, levels = tree.arranged()
            trees.append((nodes, tree.output, tree.scale))
            for place, (node, right) in enumerate(levels.items()):
                column, highest = int(nodes["feature"][node]), int(right.max(initial=0))
                if highest > MAX_CODE:
                    name = describe_column(self.schema.names, column)
                    raise cannot_match(f"a category code above {MAX_CODE}, as {name} has")
                categorical.add(column)
                counts[column] = max(counts.get(column, 0), highest + 1)
                nodes["right_levels"][node], nodes["threshold"][node] = place, 0
            level_sets[index] = list(map(_words, levels.values()))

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
