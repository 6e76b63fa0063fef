"""However many members share the rows, the model is that of one process.

The members here are threads, so that many sizes of team cost little. `test_cluster` has real ones.
"""

import math
import pickle
import queue
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import nullcontext
from itertools import product

import numpy as np
import pytest
from partitions import CASES, fit_divided, outcome
from sklearn.base import clone
from tables import mixed, paired

from pyboost import BoostClassifier, BoostRegressor, _core
from pyboost._dask import cluster, fitting
from pyboost._dask.crew import Solo
from pyboost._dask.member import Member


class Channel:
    def __init__(self, queues, rank):
        self.queues, self.rank = queues, rank

    def check(self):
        pass

    def send(self, to, message):
        self.queues[self.rank, to].put(message)

    def receive(self, sender):
        return self.queues[sender, self.rank].get(timeout=60)


class Threads(Solo):
    def __init__(self, size):
        super().__init__(1)
        self.size = size
        self.queues = {pair: queue.SimpleQueue() for pair in product(range(size), repeat=2)}
        self.teams = [_core.Team(rank, size, Channel(self.queues, rank)) for rank in range(size)]

    def hire(self, recipe, sets):
        self.size = min(self.size, *(one.rows for one in sets))
        self.__init__(self.size)
        self.members = [
            Member(pickle.loads(pickle.dumps(recipe)), sets, team, self.size) for team in self.teams
        ]

    def ask(self, rank, method, *arguments):
        return getattr(self.members[rank], method)(*arguments)

    def each(self, step):
        with ThreadPoolExecutor(self.size) as pool:
            replies = [pool.submit(step, rank) for rank in range(self.size)]
            done, pending = wait(replies, return_when=FIRST_EXCEPTION)
            for waiting in self.queues.values() if pending else ():
                waiting.put(None)
        for reply in done:
            reply.result()
        return [reply.result() for reply in replies]

    def call(self, method, *arguments, meanwhile=None):
        return self.each(lambda rank: self.ask(rank, method, *arguments))

    def dismiss(self):
        pass


@pytest.fixture
def team_of(monkeypatch):
    def hire(size):
        monkeypatch.setattr(fitting, "_client", lambda: nullcontext(True))
        monkeypatch.setattr(cluster, "Cluster", lambda _: Threads(size))

    return hire


@pytest.mark.parametrize("name", CASES)
def test_same_bits_as_one_process(name, team_of):
    model, arguments = CASES[name]()
    expected = outcome(clone(model).fit(**arguments))
    assert outcome(fit_divided(model, arguments)) == expected
    for size in (2, 7):
        team_of(size)
        assert outcome(fit_divided(model, arguments)) == expected


@pytest.mark.parametrize(
    ("model", "table"),
    [
        (BoostRegressor(learning_rate=0.5), paired(600)),
        (BoostClassifier(learning_rate=0.5, max_depth=2), mixed(400, classes=3)),
    ],
)
def test_the_default_mode_does_not_depend_on_the_team(model, table, team_of):
    X, y = table
    arguments = {"X": X, "y": y + X["size"].to_numpy() if y.dtype == float else y}
    expected, choices = outcome(fit_divided(model, arguments)), model.choices_
    assert choices["folds"] == 1
    team_of(3)
    assert outcome(fit_divided(model, arguments)) == expected
    assert model.choices_ == choices


@pytest.mark.parametrize("size", [2, 3, 4, 5, 6, 11, 16])
def test_every_member_gets_every_part_in_order(size):
    crew = Threads(size)
    joined = crew.each(lambda rank: crew.teams[rank].join(bytes([rank]) * (rank % 3)))
    assert joined == [b"".join(bytes([rank]) * (rank % 3) for rank in range(size))] * size


@pytest.mark.parametrize("spread", [0, 10, 200])
def test_totals_are_accurate_and_ignore_order_and_grouping(spread, isa):
    rng = np.random.default_rng(spread)
    terms = rng.normal(size=5000) * 2.0 ** rng.integers(-spread, spread + 1, 5000)
    total = _core.Team().total(terms)
    bound = len(terms) * 2**-63 * np.abs(terms).max()
    assert total == pytest.approx(math.fsum(terms), rel=2**-51, abs=bound)
    crew, parts = Threads(3), np.split(rng.permutation(terms), [0, 1234])
    assert crew.each(lambda rank: crew.teams[rank].total(parts[rank])) == [total] * 3
