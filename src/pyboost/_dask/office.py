"""What runs on a worker: it hosts a member of each fit, and carries their messages.

Messages travel over the workers' own connections, to a handler that is added to the worker as
Dask's own shuffle adds its. A member works on a thread of its own, and lives as long as its lease:
a key in the worker's memory, which the scheduler drops if the client lets go of it or is gone.
"""

import asyncio
import pickle
import threading
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, replace
from typing import Any

from distributed import get_worker

from pyboost import _core, _settings
from pyboost._dask.member import Member, SetOutline
from pyboost._training.recipe import Recipe

PATIENCE = 0.25  # seconds between looks at whether a wait is in vain


class Lost(Exception):
    """A member is gone, so its team cannot go on."""


async def request(send: Any, *call: Any) -> Any:
    """`send` takes a call's bytes to `Office.handle`."""
    try:
        reply = await send(call=pickle.dumps(call, 5))
    except OSError as error:
        raise Lost(str(error)) from None
    has_failed, outcome = pickle.loads(reply)
    if has_failed:
        raise outcome
    return outcome


@dataclass(frozen=True)
class Address:
    """Where a fit's members are. It is the door for tasks on workers."""

    fit: str
    workers: tuple[str, ...]
    task_threads = 1

    @property
    def size(self) -> int:
        return len(self.workers)

    def start(self, worker: Any, rank: int, method: str, *arguments: Any) -> Future[Any]:
        async def call() -> Any:
            return await request(
                worker.rpc(self.workers[rank]).pyboost, self.fit, method, arguments
            )

        return asyncio.run_coroutine_threadsafe(call(), worker.loop.asyncio_loop)

    def ask(self, rank: int, method: str, *arguments: Any) -> Any:
        worker = get_worker()
        if worker.address == self.workers[rank]:
            return getattr(Office.of(worker).desk(self.fit).member, method)(*arguments)
        reply = self.start(worker, rank, method, *arguments)
        try:
            while not wait([reply], PATIENCE).done:
                if worker.address in self.workers:
                    Office.of(worker).desk(self.fit)  # Dask would go on trying to connect for long
            return reply.result()
        finally:
            reply.cancel()


class Channel:
    """A member's messages to and from the others, for `_core.Team`."""

    def __init__(self, worker: Any, address: Address, rank: int) -> None:
        self._worker, self._address, self._rank = worker, address, rank
        self._changed = threading.Condition()
        self._inbox: dict[tuple[int, int], bytes] = {}  # by sender and number: they can overtake
        self._sent: Counter[int] = Counter()
        self._received: Counter[int] = Counter()
        self._failure: str | None = None
        self.bytes_sent = 0

    def check(self) -> None:
        if self._failure is not None:
            raise Lost(self._failure)

    def close(self, reason: str) -> None:
        with self._changed:
            self._failure = reason
            self._changed.notify()

    def send(self, to: int, message: bytes) -> None:
        self._sent[to] += 1
        self.bytes_sent += len(message)
        posted = self._address.start(
            self._worker, to, "deliver", self._rank, self._sent[to], message
        )
        posted.add_done_callback(self._notice_failure)

    def _notice_failure(self, posted: Future[Any]) -> None:
        if posted.cancelled() or posted.exception():
            self.close("a message could not be delivered")

    def deliver(self, sender: int, number: int, message: bytes) -> None:
        with self._changed:
            self._inbox[sender, number] = message
            self._changed.notify()

    def receive(self, sender: int) -> bytes:
        self._received[sender] += 1
        key = sender, self._received[sender]
        with self._changed:
            self._changed.wait_for(lambda: key in self._inbox or self._failure is not None)
            self.check()
            return self._inbox.pop(key)


@dataclass(frozen=True)
class Desk:
    member: Member
    channel: Channel
    thread: ThreadPoolExecutor
    watch: "asyncio.Task[None]"


class Office:
    def __init__(self, worker: Any) -> None:
        self._worker = worker
        self.desks: dict[str, Desk] = {}
        worker.handlers["pyboost"] = self.handle

    @classmethod
    def of(cls, worker: Any) -> "Office":
        office: Office | None = worker.extensions.get("pyboost")
        return office or worker.extensions.setdefault("pyboost", cls(worker))

    def desk(self, fit: str) -> Desk:
        if (desk := self.desks.get(fit)) is None:
            raise Lost("the fit has ended on this worker")
        return desk

    async def handle(self, call: bytes) -> bytes:
        try:
            return pickle.dumps((False, await self._dispatch(*pickle.loads(call))), 5)
        except Exception as error:  # the caller's to report, not the worker's to log
            return pickle.dumps((True, error))

    async def _dispatch(self, fit: str, method: str, arguments: tuple[Any, ...]) -> Any:
        if method == "seat":
            return self._seat(*arguments)
        if method == "dismiss":
            return await self._dismiss(fit)
        desk = self.desk(fit)
        if method == "deliver":
            return desk.channel.deliver(*arguments)
        if method in Member.AT_ONCE:
            return getattr(desk.member, method)(*arguments)
        return await asyncio.wrap_future(
            desk.thread.submit(getattr(desk.member, method), *arguments)
        )

    def _seat(
        self, address: Address, lease: str, recipe: Recipe, sets: Sequence[SetOutline]
    ) -> None:
        worker, rank = self._worker, address.workers.index(self._worker.address)
        threads = _settings.threads(recipe.unchecked["n_jobs"], worker.state.nthreads)
        recipe = replace(recipe, settings=recipe.settings | {"threads": threads})
        channel = Channel(worker, address, rank)
        member = Member(recipe, sets, _core.Team(rank, address.size, channel), address.size)
        watch = asyncio.create_task(self._watch(address.fit, lease))
        self.desks[address.fit] = Desk(member, channel, ThreadPoolExecutor(1, "pyboost"), watch)

    async def _watch(self, fit: str, lease: str) -> None:
        try:
            while lease in self._worker.data and self._worker.status.name in ("running", "paused"):
                await asyncio.sleep(PATIENCE)
        finally:
            self._clear(fit)

    def _clear(self, fit: str) -> Future[None] | None:
        if (desk := self.desks.pop(fit, None)) is None:
            return None
        desk.channel.close("the fit has ended on this worker")
        desk.watch.cancel()
        # After its call, if one is running. A failed call's traceback could keep the member alive.
        cleared = desk.thread.submit(vars(desk.member).clear)
        desk.thread.shutdown(wait=False)
        return cleared

    async def _dismiss(self, fit: str) -> None:
        if cleared := self._clear(fit):
            await asyncio.wrap_future(cleared)


def open_office() -> None:
    """A task, whose result is the lease."""
    Office.of(get_worker())
