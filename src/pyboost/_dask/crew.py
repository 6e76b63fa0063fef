"""Who does a fit's work: tasks that read partitions, and members that hold the rows."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, Protocol

from dask.base import compute, persist
from dask.delayed import Delayed, delayed

from pyboost._dask.member import Member, SetOutline
from pyboost._training.recipe import Recipe
from pyboost._training.team import ALONE


class Door(Protocol):
    """How a task reaches the members."""

    @property
    def size(self) -> int: ...
    @property
    def task_threads(self) -> int: ...
    def ask(self, rank: int, method: str, *arguments: Any) -> Any: ...


class Task(NamedTuple):
    """function(input, door, *more). It runs in this process unless its input is delayed."""

    function: Callable[..., Any]
    input: Any
    more: tuple[Any, ...]


class _Bound:
    def __init__(self, function: Callable[..., Any], door: Door, more: tuple[Any, ...]) -> None:
        self.__name__ = "pyboost" + function.__name__  # for Dask's dashboard
        self._function, self._arguments = function, (door, *more)

    def __call__(self, partition: Any) -> Any:
        return self._function(partition, *self._arguments)


class Crew:
    """It is the door for tasks that run in this process."""

    size: int
    task_threads: int

    def hire(self, recipe: Recipe, sets: Sequence[SetOutline]) -> None:
        raise NotImplementedError

    def ask(self, rank: int, method: str, *arguments: Any) -> Any:
        raise NotImplementedError

    def call(self, method: str, *arguments: Any) -> list[Any]:
        """What each member returns."""
        raise NotImplementedError

    def _persist(self, lazy: list[Any]) -> Sequence[Any]:
        raise NotImplementedError

    def _compute(self, lazy: list[Any]) -> Sequence[Any]:
        raise NotImplementedError

    def _door(self) -> Door:
        return self

    def keep(self, lists: list[list[Any]]) -> list[list[Any]]:
        """The same, with what is delayed computed only once."""
        kept = iter(
            self._persist([one for own in lists for one in own if isinstance(one, Delayed)])
        )
        return [[next(kept) if isinstance(one, Delayed) else one for one in own] for own in lists]

    def map(self, tasks: Iterable[Task]) -> list[Any]:
        door, tasks = self._door(), list(tasks)
        # Bound first, so that Dask does not search the arguments for collections.
        lazy = [
            delayed(_Bound(task.function, door, task.more))(task.input)
            for task in tasks
            if isinstance(task.input, Delayed)
        ]
        results = iter(self._compute(lazy))
        return [
            next(results)
            if isinstance(task.input, Delayed)
            else task.function(task.input, self, *task.more)
            for task in tasks
        ]


class Solo(Crew):
    """With no cluster, this process reads one partition at a time, and holds all the rows."""

    size = 1

    def __init__(self, threads: int) -> None:
        self.task_threads = threads

    def hire(self, recipe: Recipe, sets: Sequence[SetOutline]) -> None:
        self.member = Member(recipe, sets, ALONE, 1)

    def ask(self, rank: int, method: str, *arguments: Any) -> Any:
        return getattr(self.member, method)(*arguments)

    def call(self, method: str, *arguments: Any) -> list[Any]:
        return [self.ask(0, method, *arguments)]

    def _persist(self, lazy: list[Any]) -> Sequence[Any]:
        return list(persist(*lazy, scheduler="sync"))

    def _compute(self, lazy: list[Any]) -> Sequence[Any]:
        return list(compute(*lazy, scheduler="sync"))
