"""Saving and loading: whole models, exact predictions, atomic writes and damaged files."""

import copy
import datetime as dt
import enum
import hashlib
import json
import os
import pickle
import signal
import struct
import subprocess
import sys
import uuid
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal, assert_equal
from sklearn.base import clone
from tables import answers, booster, every_model, fingerprint, numeric

import pyboost

MODELS = every_model()
MODEL, FRAME = MODELS["engine, 4 classes"]
PREFIX = struct.Struct("<12sIQQ")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.pyboost"


def reloaded(model, path):
    model.save(path)
    return pyboost.load(path)


def sections(data):
    """A file's header and forest, read as the manual describes them."""
    signature, version, header_size, forest_size = PREFIX.unpack_from(data)
    assert (signature, version) == (b"\x89pyboost\r\n\x1a\n", 2)
    assert data[PREFIX.size + header_size + forest_size :] == hashlib.sha256(data[:-32]).digest()
    return json.loads(data[PREFIX.size :][:header_size]), data[PREFIX.size + header_size : -32]


def sealed(header, forest, version=2):
    text = header if isinstance(header, bytes) else json.dumps(header).encode()
    data = PREFIX.pack(b"\x89pyboost\r\n\x1a\n", version, len(text), len(forest)) + text + forest
    return data + hashlib.sha256(data).digest()


def public_state(model):
    return {name: value for name, value in vars(model).items() if not name.startswith("_")}


@pytest.mark.parametrize(("model", "X"), MODELS.values(), ids=MODELS)
def test_every_model_comes_back_whole(model, X, path):
    for other in (reloaded(model, path), pickle.loads(pickle.dumps(model)), copy.deepcopy(model)):
        assert type(other) is type(model)
        assert_equal(public_state(other), public_state(model))
        assert fingerprint(other) == fingerprint(model)
        assert list(map(str, other.trees_)) == list(map(str, model.trees_))
        assert_array_equal(other.predict(X), model.predict(X), strict=True)
        assert_array_equal(answers(other, X, rounds=1), answers(model, X, rounds=1))
        assert_array_equal(answers(other, X), answers(model, X))
        other.save(path.with_name("again"))
        assert path.with_name("again").read_bytes() == path.read_bytes()


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_every_pickle_protocol(protocol):
    other = pickle.loads(pickle.dumps(MODEL, protocol))
    assert_array_equal(other.predict_proba(FRAME), MODEL.predict_proba(FRAME))


def test_a_pickle_holds_the_checksummed_file():
    data = bytearray(pickle.dumps(MODEL))
    data[data.index(b"\x89pyboost") + 5000] ^= 1
    with pytest.raises(ValueError, match="checksum"):
        pickle.loads(data)


class Suit(enum.Enum):
    CLUBS, HEARTS, SPADES = 1, 2, 3


class Size(enum.StrEnum):
    S, M, L = "s", "m", "l"


LEVELS = {
    "odd text": ["", "\0\U0001f600", "\udcff"],
    "numbers": [2**70, -0.1, np.inf],
    "mixed": ["1", 1, None],
    "tuples": [(1, "a"), (1, ("b", None)), frozenset([1, "c"])],
    "intervals": list(pd.interval_range(0, 3)),
    "intervals of dates": list(pd.interval_range(pd.Timestamp("2024"), periods=3)),
    "dates": [dt.date(2024, 1, day) for day in (1, 2, 3)],
    "enums": list(Suit),
    "text enums": list(Size),
    "identifiers": [uuid.UUID(int=i) for i in range(3)],
}


@pytest.mark.parametrize("levels", LEVELS.values(), ids=LEVELS)
def test_levels_of_any_type(levels, path):
    X = pd.DataFrame({"level": pd.Series(levels * 20, dtype=object)})
    model = booster(categorical_features=["level"]).fit(X, [1, 5, 9] * 20)
    assert len(set(model.predict(X))) == 3
    loaded = reloaded(model, path)
    for other in (loaded, reloaded(loaded, path), *map(copy.deepcopy, [model, loaded])):
        assert_array_equal(other.predict(X), model.predict(X))
        assert other.predict_row([levels[1]]) == model.predict(X)[1]


@pytest.mark.parametrize(
    "labels",
    [
        *[np.array(["é", "b"]), np.array([b"a", b"\xff"]), np.array([True, False])],
        *[np.float32([0.1, 2]), np.uint64([2**64 - 1, 0]), [Decimal("0.5"), Decimal(1)]],
        pd.Series(["a", "b"]),
    ],
)
def test_labels_keep_their_type(labels, path):
    X = numeric(2)[0]
    model = booster(2).fit(X, labels)
    assert_array_equal(reloaded(model, path).classes_, model.classes_, strict=True)


@pytest.mark.parametrize(
    "names", [[5, 0, 2], [("a", 1), ("a", 2), ("b", 1)], pd.date_range("2024", periods=3)]
)
def test_column_names_of_any_type(names, path):
    X, y = numeric(width=3)
    X = pd.DataFrame(X, columns=pd.Index(names))
    model = booster().fit(X, y)
    assert_array_equal(reloaded(model, path).predict(X.iloc[:, ::-1]), model.predict(X))


def test_a_loaded_model_refits_to_itself(path):
    X, y = numeric(classes=2, decimals=0)
    settings = {"class_weight": {0: 2, 1: np.float32(0.5)}, "categorical_features": np.array([1])}
    model = booster(2, subsample=0.5, random_state=np.int64(3), **settings).fit(X, y)
    assert fingerprint(clone(reloaded(model, path)).fit(X, y)) == fingerprint(model)


def test_a_setting_that_is_an_object_is_named_at_refit(path):
    X, y = numeric()
    model = booster(random_state=np.random.RandomState(0)).fit(X, y)
    assert isinstance(copy.deepcopy(model).random_state, np.random.RandomState)
    with pytest.raises(ValueError, match=r"random_state must be .* RandomState, which the model"):
        reloaded(model, path).fit(X, y)


class Anonymous:
    pass


def test_levels_that_no_file_can_name_are_refused_but_pickle(path):
    X = pd.DataFrame({"thing": [Anonymous(), Anonymous()] * 20})
    model = booster().fit(X, [0, 1] * 20)
    with pytest.raises(TypeError, match="levels of column 'thing'"):
        model.save(path)
    assert not list(path.parent.iterdir())
    other, X_other = pickle.loads(pickle.dumps((model, X)))
    assert_array_equal(other.predict(X_other), model.predict(X))


class Tagged(pyboost.BoostRegressor):
    def __init__(self, tag):
        super().__init__(3)
        self.tag = tag


def test_a_subclass_pickles_as_itself_and_saves_as_its_base(path):
    X, y = numeric()
    model = Tagged("mine").fit(X, y)
    other = pickle.loads(pickle.dumps(model))
    assert (type(other), other.tag, other.n_estimators) == (Tagged, "mine", 3)
    assert type(reloaded(model, path)) is pyboost.BoostRegressor


def test_every_truncation_and_flipped_bit_is_refused(path):
    MODELS["RegTree"][0].save(path)
    data = path.read_bytes()
    for place in range(len(data)):
        path.write_bytes(data[:place])
        with pytest.raises(ValueError, match="truncated"):
            pyboost.load(path)
        path.write_bytes(data[:place] + bytes([data[place] ^ 1 << place % 8]) + data[place + 1 :])
        with pytest.raises(ValueError, match=r"damaged|not a pyboost model|newer"):
            pyboost.load(path)


def test_other_files_are_named_for_what_they_are(path):
    MODEL.save(path)
    header, forest = sections(path.read_bytes())
    for data, message in [
        (sealed(header, forest, version=3), "format version 3, from a newer pyboost"),
        (sealed(header, forest) + b"\n", "too long"),
        (sealed(header | {"model": "os.system"}, forest), "holds a 'os.system'"),
        (sealed(header | {"settings": {"predict": 1}}, forest), "no setting 'predict'"),
        (sealed(b"[" * 10**6, forest), "header is malformed"),
        (
            sealed(header | {"settings": {"gamma": [{"array": ["<U9999999", [""]]}] * 9}}, forest),
            "too large",
        ),
        (pickle.dumps(MODEL), "looks like a pickle"),
        (b'{"learner": {}}', "not a pyboost model file"),
    ]:
        path.write_bytes(data)
        with pytest.raises(ValueError, match=message):
            pyboost.load(path)


def load_and_use(path):
    """Whether the file loads. If so, it is safe to score, whatever it then makes of a table."""
    try:
        model = pyboost.load(path)
    except ValueError:
        return False
    forest = model._forest
    cells = np.resize([0, 1, -1, 40, 0.5, np.nan, 1e300], (150, forest.width))
    table = pyboost._core.Table(*cells.shape, matrix=cells)
    assert len(forest.predict(table, forest.rounds, model._link, 1)) == 150
    assert all(map(str, map(forest.tree, range(forest.tree_count))))
    return True


@pytest.mark.parametrize("has_pairs", [False, True])
def test_fuzzed_forests_with_valid_checksums(path, method, has_pairs):
    X, y = FRAME, np.arange(len(FRAME)) % 3
    booster(3, n_estimators=2, max_depth=3).fit(X, y).save(path)
    saved = Path(__file__).parent / "saved/format_2/self_tuned.pyboost" if has_pairs else path
    header, forest = sections(saved.read_bytes())
    rng, outcomes = np.random.default_rng(method.value), set()
    words = [struct.pack("<i", n) for n in (-1, 0, 1, 2, 7, 2**31 - 1, -(2**31))]
    words += [struct.pack("<d", x) for x in (np.nan, np.inf, -1, 1e300)] + [b"\0", b"\1", b""]
    for _ in range(1500):
        data = bytearray(forest)
        for _ in range(rng.integers(1, 4)):
            place = rng.integers(rng.choice([60, len(data)]))
            word = words[rng.integers(len(words))] if rng.random() < 0.8 else rng.bytes(1)
            data[place : place + (len(word) or rng.integers(40))] = word
        path.write_bytes(sealed(header, bytes(data)))
        outcomes.add(load_and_use(path))
    assert outcomes == {True, False}


def places(value):
    keys = value if isinstance(value, dict) else range(min(len(value), 4))
    for key in keys:
        yield value, key
        if isinstance(value[key], list | dict):
            yield from places(value[key])


def test_fuzzed_headers_with_valid_checksums(path):
    MODELS["engine, 2 classes"][0].save(path)
    header, forest = sections(path.read_bytes())
    strays = [None, -1, 10**30, "", [], {}, [[]], {"object": 0}, {"array": ["<U999999999", [""]]}]
    outcomes = set()
    for parent, key in list(places(header)):
        kept = parent[key]
        for parent[key] in strays:
            path.write_bytes(sealed(header, forest))
            outcomes.add(load_and_use(path))
        parent[key] = kept
    assert outcomes == {True, False}


INTERRUPTED_SAVE = """
import resource, signal, sys, pyboost
model = pyboost.load(sys.argv[1])
signal.signal(signal.SIGXFSZ, getattr(signal, sys.argv[3]))
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))
model.save(sys.argv[2])
"""


@pytest.mark.parametrize(("handler", "status"), [("SIG_IGN", 1), ("SIG_DFL", -signal.SIGXFSZ)])
def test_a_full_disk_or_a_kill_leaves_the_previous_file(handler, status, path):
    """A write past the size limit fails as on a full disk, or with the signal left on, kills."""
    MODEL.save(source := path.with_name("source"))
    MODELS["RegTree"][0].save(path)
    before = path.read_bytes()
    command = [sys.executable, "-c", INTERRUPTED_SAVE, source, path, handler]
    assert subprocess.run(command, capture_output=True).returncode == status
    assert path.read_bytes() == before
    assert status < 0 or set(path.parent.iterdir()) == {source, path}


def test_saving_keeps_a_link_and_the_permissions(path):
    path.touch(0o600)
    (link := path.with_name("link")).symlink_to(path)
    MODEL.save(str(link))
    assert link.is_symlink()
    assert path.stat().st_mode & 0o777 == 0o600
    assert fingerprint(pyboost.load(link)) == fingerprint(MODEL)


def test_paths_that_are_not_files(path):
    os.mkfifo(path)
    for call in (MODEL.save, pyboost.load):
        with pytest.raises(OSError, match="not a regular file"):
            call(path)
        with pytest.raises(IsADirectoryError):
            call(path.parent)
        with pytest.raises(FileNotFoundError, match="absent"):
            call(path.parent / "absent" / "model")
