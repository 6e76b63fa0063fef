"""The crew of a fit on a cluster, as its client sees it. No wait here is without end."""

import asyncio
import time
import uuid
from collections.abc import Callable, Coroutine, Sequence
from concurrent.futures import FIRST_EXCEPTION, CancelledError, Future, wait
from contextlib import suppress
from typing import Any

from pyboost._dask.channel import Lost
from pyboost._dask.crew import Crew, Door
from pyboost._dask.member import SetOutline
from pyboost._dask.office import PATIENCE, Address, open_office, request
from pyboost._training.recipe import Recipe

STALL_SECONDS = 20.0
_DISMISSAL_SECONDS = 2.0

_CANNOT_RECOMPUTE = (
    "Dask cannot compute some of the fit's data. If it was scattered to a worker that is gone, it "
    "has no way to: read it from storage, or scatter it with broadcast=True"
)
_STALLED = (
    "the cluster has run none of the fit's tasks for {:g} seconds: it has no workers, or they are "
    "paused for lack of memory, or the data is tied to workers that are gone"
)


class Cluster(Crew):
    task_threads = 1

    def __init__(self, client: Any) -> None:
        self._client = client
        self._address = Address("", ())
        self._leases: list[Any] = []

    def _start(self, coroutine: Coroutine[Any, Any, Any]) -> Future[Any]:
        return asyncio.run_coroutine_threadsafe(coroutine, self._client.loop.asyncio_loop)

    def _workers(self) -> dict[str, Any]:
        if self._client.status != "running":
            raise RuntimeError("the Dask client was closed during the fit")
        workers: dict[str, Any] = self._client.scheduler_info(n_workers=-1)["workers"]
        return workers

    def _is_busy(self, workers: dict[str, Any]) -> bool:
        running = [address for address, info in workers.items() if info["status"] == "running"]
        return any(map(self._client.processing().get, running))

    def _await(
        self,
        replies: list[Future[Any]],
        are_tasks: bool = False,
        meanwhile: Callable[[], None] | None = None,
    ) -> list[Any]:
        """Raises the first failure, and Lost as soon as a member's worker is gone."""
        last_busy = time.monotonic()
        try:
            while True:
                done, pending = wait(replies, PATIENCE, FIRST_EXCEPTION)
                for reply in done:
                    reply.result()
                if not pending:
                    return [reply.result() for reply in replies]
                workers = self._workers()
                if gone := set(self._address.workers) - workers.keys():
                    raise Lost(f"the worker {min(gone)} is gone")
                if not are_tasks or self._is_busy(workers):
                    last_busy = time.monotonic()
                elif time.monotonic() - last_busy > STALL_SECONDS:
                    raise RuntimeError(_STALLED.format(STALL_SECONDS))
                if meanwhile:
                    meanwhile()
        finally:
            for reply in replies:
                reply.cancel()

    def _gather(self, futures: list[Any]) -> list[Any]:
        async def gather() -> Any:
            # Left to end by itself: if cancelled, it logs an error for each future.
            gathering = asyncio.ensure_future(self._client.gather(futures))
            gathering.add_done_callback(lambda done: done.cancelled() or done.exception())
            await asyncio.wait([gathering])
            try:
                return gathering.result()
            except (asyncio.CancelledError, CancelledError) as error:
                if any(future.cancelled() for future in futures):
                    raise RuntimeError(_CANNOT_RECOMPUTE) from error
                raise

        results: list[Any] = self._await([self._start(gather())], are_tasks=True)[0]
        return results

    def _persist(self, lazy: list[Any]) -> Sequence[Any]:
        return list(self._client.persist(lazy)) if lazy else []

    def _compute(self, lazy: list[Any]) -> Sequence[Any]:
        futures = self._client.compute(lazy) if lazy else []
        try:
            return self._gather(futures)
        finally:
            for future in futures:
                future.release()

    def _door(self) -> Door:
        return self._address

    def _request(self, rank: int, method: str, *arguments: Any) -> Future[Any]:
        address, scheduler = self._address, self._client.scheduler

        async def send(call: bytes) -> Any:  # by the scheduler: a client may not reach the workers
            return await scheduler.proxy(
                worker=address.workers[rank], msg={"op": "pyboost", "call": call}
            )

        return self._start(request(send, address.fit, method, arguments))

    def ask(self, rank: int, method: str, *arguments: Any) -> Any:
        return self._await([self._request(rank, method, *arguments)])[0]

    def ask_a_survivor(self, method: str) -> Any:
        """None if no member answers."""
        present = self._workers()
        for rank, worker in enumerate(self._address.workers):
            with suppress(Lost):
                if worker in present:
                    return self.ask(rank, method)
        return None

    def call(
        self, method: str, *arguments: Any, meanwhile: Callable[[], None] | None = None
    ) -> list[Any]:
        replies = [self._request(rank, method, *arguments) for rank in range(self.size)]
        return self._await(replies, meanwhile=meanwhile)

    def hire(self, recipe: Recipe, sets: Sequence[SetOutline]) -> None:
        deadline = time.monotonic() + STALL_SECONDS
        while not (
            free := [a for a, info in self._workers().items() if info["status"] == "running"]
        ):
            if time.monotonic() > deadline:
                raise RuntimeError(_STALLED.format(STALL_SECONDS))
            time.sleep(PATIENCE)
        # Every member has a row of every set.
        workers = tuple(sorted(free)[: min(one.rows for one in sets)])
        self._address, self.size = Address(uuid.uuid4().hex, workers), len(workers)
        self._leases = [
            self._client.submit(open_office, workers=[worker], pure=False) for worker in workers
        ]
        self._gather(self._leases)
        self._await(
            [
                self._request(rank, "seat", self._address, lease.key, recipe, sets)
                for rank, lease in enumerate(self._leases)
            ]
        )

    def dismiss(self) -> None:
        """Frees the members. Any that cannot be reached go by themselves once their lease does."""
        leases, self._leases = self._leases, []
        with suppress(OSError, RuntimeError):
            present = self._workers()
            ranks = [
                rank
                for rank, lease in enumerate(leases)
                if self._address.workers[rank] in present and lease.status == "finished"
            ]
            for reply in wait(
                [self._request(rank, "dismiss") for rank in ranks], _DISMISSAL_SECONDS
            ).not_done:
                reply.cancel()
        for lease in leases:
            lease.release()
        self._address = Address("", ())
