"""Both ways of scoring, at every instruction-set level, against a plain walk of random trees."""

import functools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, special

from pyboost import _core
from pyboost._core import FeatureKind, Link

NUMBERS, LEVELS = 5, (7, 300)  # the table's columns; a statistic of the last follows as a feature
WIDTH = NUMBERS + len(LEVELS)
EDGES = [0.0, -0.0, 5e-324, -5e-324, 1e-46, 3.5e38, -3.5e38, 1e300, np.inf, -np.inf, 0.1, 2**24 + 1]

# Trees, the most leaves, the greatest height, and the number of thresholds to draw from.
SHAPES = {
    "lone leaves": (3, 1, 0, 1),
    "stumps": (30, 2, 1, 40),
    "shallow": (30, 64, 6, 200),
    "lopsided": (9, 40, 40, 200),
    "128 leaves": (6, 128, 7, 600),
    "256 leaves": (6, 256, 8, 600),
    "257 leaves": (3, 257, 30, 600),
    "nearly complete": (3, 1000, 10, 600),
    "several stages": (12, 1500, 20, 20_000),
    "too large to slice": (3, 4200, 30, 600),
}


def random_tree(rng, leaves, height, thresholds):
    nodes, sets = np.zeros(2 * leaves - 1, _core.NODE), []
    nodes["feature"] = nodes["left"] = nodes["right"] = -1
    nodes["value"] = rng.normal(size=len(nodes))
    tips, count = [(0, 0)], 1
    while count < len(nodes) and tips:
        index, depth = tips.pop(rng.integers(len(tips)))
        feature, node = rng.integers(WIDTH + 1), nodes[index]
        node["feature"], node["missing_left"] = feature, rng.integers(2)
        node["left"], node["right"] = rng.permutation([count, count + 1])
        if NUMBERS <= feature < WIDTH:
            node["right_levels"] = len(sets)
            bits = rng.random(64 * rng.integers(6)) < rng.choice([0.05, 0.5, 0.95])
            sets.append(np.packbits(bits, bitorder="little").view(np.uint64))
        else:
            node["threshold"] = rng.choice(thresholds)
        tips += [(count, depth + 1), (count + 1, depth + 1)] * (depth + 1 < height)
        count += 2
    return nodes[:count], sets


@functools.cache
def case(shape, outputs):
    """A forest, what it was made of, and rows that lie on and beside its thresholds."""
    count, leaves, height, distinct = SHAPES[shape]
    rng = np.random.default_rng(leaves)
    thresholds = np.append(EDGES, rng.normal(size=distinct))
    thresholds[-distinct // 2 :] = np.float32(thresholds[-distinct // 2 :])
    features = [(i, FeatureKind.number, -1, []) for i in range(NUMBERS)]
    features += [
        (NUMBERS + i, FeatureKind.level, -1, np.append(np.nan, np.arange(levels)))
        for i, levels in enumerate(LEVELS)
    ]
    features.append((WIDTH - 1, FeatureKind.target_mean, 0, rng.normal(size=LEVELS[-1] + 1)))
    grown = [random_tree(rng, leaves, height, thresholds) for _ in range(count)]
    parts = {
        "width": WIDTH,
        "start": rng.normal(size=outputs),
        "features": features,
        "trees": [(nodes, i % outputs, 0.3) for i, (nodes, _) in enumerate(grown)],
        "level_sets": {i: sets for i, (_, sets) in enumerate(grown)},
        "missing": {1: (-0.25, 0.0)},
    }
    X = rng.choice(thresholds, size=(700, WIDTH))
    X = np.nextafter(X, np.choose(rng.integers(3, size=X.shape), [X, np.inf, -np.inf]))
    X[:, NUMBERS:] = rng.integers(-1, np.add(LEVELS, 2), size=(len(X), len(LEVELS)))
    X[rng.random(X.shape) < 0.1] = np.nan
    return _core.Forest(parts), parts, X


def feature_values(parts, X):
    values = []
    for index, (column, kind, _, by_level) in enumerate(parts["features"]):
        cells = X[:, column].astype(float)
        low, high = parts["missing"].get(index, (1, 0))
        cells[(low <= cells) & (cells <= high)] = np.nan
        if kind != FeatureKind.number:
            is_known = (cells >= 0) & (cells < len(by_level) - 1)
            cells = by_level[np.where(is_known, cells, -1).astype(int) + 1]
        values.append(cells)
    return values


def expected(parts, X):
    """Each row's leaf in each tree, and its scores."""
    values = feature_values(parts, X)
    leaves, scores = [], np.tile(parts["start"], (len(X), 1))
    for index, (nodes, output, scale) in enumerate(parts["trees"]):
        at = np.zeros(len(X), int)
        for place, node in enumerate(nodes):
            if node["feature"] < 0 or not (rows := np.flatnonzero(at == place)).size:
                continue
            cells = values[node["feature"]][rows]
            right = cells > node["threshold"]
            if NUMBERS <= node["feature"] < WIDTH:
                words = parts["level_sets"][index][node["right_levels"]].view(np.uint8)
                right = np.isin(cells, np.flatnonzero(np.unpackbits(words, bitorder="little")))
            right[np.isnan(cells)] = not node["missing_left"]
            at[rows] = np.where(right, node["right"], node["left"])
        leaves.append(at)
        scores[:, output] += scale * nodes["value"][at]
    return np.array(leaves), scores


@functools.cache
def solved(shape, outputs, dtype):
    forest, parts, X = case(shape, outputs)
    with np.errstate(over="ignore"):
        X = X.astype(dtype)
    return forest, X, *expected(parts, X)


def table(X):
    return _core.Table(*X.shape, matrix=X)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("shape", SHAPES)
def test_scores_and_leaves_match_a_plain_walk(shape, dtype, isa, method):
    forest, X, leaves, scores = solved(shape, 3, dtype)
    assert_array_equal(forest.find_leaves(table(X), forest.rounds, 2), leaves)
    assert_array_equal(forest.predict(table(X), forest.rounds, Link.identity, 2), scores)


@pytest.mark.parametrize("rows", [1, 2, 15, 16, 63, 65, 128, 129, 511, 512, 513])
def test_any_number_of_rows(rows, isa, method):
    forest, X, _, scores = solved("shallow", 1, np.float64)
    found = forest.predict(table(X[::-1][:rows]), forest.rounds, Link.identity, 2)
    assert_array_equal(found, scores[::-1][:rows])


@pytest.mark.parametrize("dtype", [np.int8, np.uint16, np.int32, np.int64])
def test_integer_columns(dtype, isa, method):
    forest, parts, X = case("shallow", 1)
    X = np.asfortranarray(np.nan_to_num(X).clip(-(2**24) - 9, 2**24 + 9).astype(int).astype(dtype))
    found = forest.predict(table(X), forest.rounds, Link.identity, 1)
    assert_array_equal(found, expected(parts, X)[1])


@pytest.mark.parametrize("absent", [0, np.nan])
def test_sparse_columns(absent, isa, method):
    forest, parts, X = case("128 leaves", 1)
    is_stored = np.random.default_rng(0).random(X.shape) < 0.3
    is_stored[:, NUMBERS:] = True
    csr = sparse.csr_array((X[is_stored], np.nonzero(is_stored)), shape=X.shape)
    levels = {i: X[:, i] for i in range(NUMBERS, WIDTH)}
    rows = _core.Table(
        *X.shape, csr=(csr.indptr, csr.indices, csr.data), columns=levels, absent=absent
    )
    dense = np.where(is_stored, X, absent)
    assert_array_equal(rows.to_matrix(), dense)
    assert_array_equal(
        forest.predict(rows, forest.rounds, Link.identity, 2), expected(parts, dense)[1]
    )


@pytest.mark.parametrize("shape", SHAPES)
def test_bytes_hold_the_whole_forest(shape):
    forest, X, _, scores = solved(shape, 3, np.float64)
    copy = _core.Forest.from_bytes(forest.to_bytes())
    assert_array_equal(copy.predict(table(X), copy.rounds, Link.identity, 1), scores)
    for index in range(forest.tree_count):
        assert copy.tree(index)[0].tobytes() == forest.tree(index)[0].tobytes()


def test_stages_from_any_round(method):
    forest, X, _, scores = solved("several stages", 3, np.float64)
    running = np.repeat(forest.start[:, None], len(X), axis=1)
    stages = forest.stage(table(X), running, 0, 1, Link.softmax, 2)
    stages += forest.stage(table(X), running, 1, forest.rounds, Link.softmax, 2)
    assert_array_equal(running.T, scores)
    for rounds, found in enumerate(stages, start=1):
        assert_array_equal(found, forest.predict(table(X), rounds, Link.softmax, 2))


@pytest.mark.parametrize("outputs", [1, 3, 70])
def test_links_match_closed_forms(outputs, isa):
    scores = np.random.default_rng(0).normal(scale=30, size=(150, outputs))
    against_zero = np.hstack([0 * scores, scores]) if outputs == 1 else scores
    shares = special.expit(scores / 30)
    both = np.hstack([1 - shares, shares]) if outputs == 1 else shares
    for link, given, wanted in [
        (Link.exp, scores, np.exp(scores)),
        (Link.sigmoid, scores, special.expit(scores)),
        (Link.softmax, scores, special.softmax(against_zero, axis=1)),
        (Link.shares, shares, both / both.sum(axis=1, keepdims=True)),
    ]:
        found = _core.apply_link(given, link)
        assert_allclose(found, wanted, rtol=1e-13)
        assert_array_equal(_core.apply_link(given[7:8], link), found[7:8])
