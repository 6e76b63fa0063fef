"""What runs on a worker: it hosts a member of each fit, and takes the calls to it.

Calls travel over the workers' own connections, to a handler that is added to the worker as
Dask's own shuffle adds its. A member works on a thread of its own, and lives as long as its lease:
a key in the worker's memory, which the scheduler drops if the client lets go of it or is gone.
"""

import asyncio
import pickle
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, replace
from typing import Any

from distributed import get_worker

from pyboost import _core, _settings
from pyboost._dask.channel import Channel, Lost
from pyboost._dask.member import Member, SetOutline
from pyboost._training.recipe import Recipe

PATIENCE = 0.25  # seconds between looks at whether a wait is in vain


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

    def ask(self, rank: int, method: str, *arguments: Any) -> Any:
        worker: Any = get_worker()
        if worker.address == self.workers[rank]:
            return getattr(Office.of(worker).desk(self.fit).member, method)(*arguments)
        call = request(worker.rpc(self.workers[rank]).pyboost, self.fit, method, arguments)
        reply = asyncio.run_coroutine_threadsafe(call, worker.loop.asyncio_loop)
        try:
            while not wait([reply], PATIENCE).done:
                if worker.address in self.workers:
                    Office.of(worker).desk(self.fit)  # Dask would go on trying to connect for long
            return reply.result()
        finally:
            reply.cancel()


@dataclass(frozen=True)
class Desk:
    member: Member
    channel: Channel
    thread: ThreadPoolExecutor
    watch: asyncio.Task[None]


class Office:
    def __init__(self, worker: Any) -> None:
        self._worker = worker
        self.desks: dict[str, Desk] = {}
        worker.handlers.update(pyboost=self.handle, pyboost_listen=self.listen)

    @classmethod
    def of(cls, worker: Any) -> Office:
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

    async def listen(self, comm: Any, fit: str, sender: int) -> None:
        if desk := self.desks.get(fit):
            await desk.channel.listen(comm, sender)
        comm.abort()

    async def _dispatch(self, fit: str, method: str, arguments: tuple[Any, ...]) -> Any:
        if method == "seat":
            return self._seat(*arguments)
        if method == "dismiss":
            return await self._dismiss(fit)
        desk = self.desk(fit)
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
        channel = Channel(worker, address.fit, address.workers)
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
