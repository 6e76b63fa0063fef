"""A member's messages to and from the others, for `_core.Team`.

They flow one way over a Dask connection that stays open for the fit. A call with a reply for each
would cost the workers' event loops several times as much.
"""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from queue import SimpleQueue
from typing import Any

from distributed.comm.core import connect


class Lost(Exception):
    """A member is gone, so its team cannot go on."""


class Channel:
    """The member's thread checks, sends and receives. The rest is for the worker's event loop."""

    def __init__(self, worker: Any, fit: str, addresses: Sequence[str]) -> None:
        self._worker, self._fit, self._addresses = worker, fit, addresses
        self._inboxes: list[SimpleQueue[bytes | None]] = [SimpleQueue() for _ in addresses]
        self._outboxes: dict[int, asyncio.Queue[bytes]] = {}
        self._carriers: list[asyncio.Task[None]] = []
        self._failure: str | None = None
        self.bytes_sent = self.messages_sent = 0

    def check(self) -> None:
        if self._failure is not None:
            raise Lost(self._failure)

    def send(self, to: int, message: bytes) -> None:
        self.messages_sent += 1
        self.bytes_sent += len(message)
        self._worker.loop.asyncio_loop.call_soon_threadsafe(self._post, to, message)

    def receive(self, sender: int) -> bytes:
        if (message := self._inboxes[sender].get()) is None:
            raise Lost(self._failure)
        return message

    def close(self, reason: str) -> None:
        self._failure = self._failure or reason
        for inbox in self._inboxes:
            inbox.put(None)
        for carrier in self._carriers:
            carrier.cancel()

    def _post(self, to: int, message: bytes) -> None:
        if self._failure is not None:
            return
        if to not in self._outboxes:
            self._outboxes[to] = asyncio.Queue()
            self._carriers.append(asyncio.create_task(self._carry(to)))
        self._outboxes[to].put_nowait(message)

    async def _carry(self, to: int) -> None:
        worker, comm = self._worker, None
        greeting = {"fit": self._fit, "sender": self._addresses.index(worker.address)}
        try:
            comm = await connect(self._addresses[to], **worker.connection_args)
            await comm.write({"op": "pyboost_listen", "reply": False} | greeting)
            while True:
                await comm.write(await self._outboxes[to].get())
        except OSError as error:
            self.close(f"a message could not be delivered: {error}")
        finally:
            if comm is not None:
                comm.abort()

    async def listen(self, comm: Any, sender: int) -> None:
        with suppress(OSError):
            while True:
                self._inboxes[sender].put(await comm.read())
        self.close(f"the worker {self._addresses[sender]} is gone")
