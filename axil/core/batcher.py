"""Group commit: requests that come while others are being served share one trip to the database."""

import contextvars
import math
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import cached_property, partial
from typing import Any, Generic, TypeVar

import anyio
from msgspec import Struct

from axil.core.loops import spawn_detached
from axil.core.signals import Signal, fire, signals
from axil.errors import StoreError

T = TypeVar("T")
R = TypeVar("R")

_WORTH_A_BATCH = 16
"""A batch goes out beside another only if this many requests are waiting."""
_PENDING: Any = object()


class Request(Struct, Generic[T, R], eq=False):
    item: T
    size: float
    ended: Signal
    outcome: R | Exception = _PENDING
    withdrawn: bool = False
    """Its caller was cancelled while its batch was under way."""


class _Server(Struct, Generic[T, R], eq=False):
    """A task that serves one batch after another, until no request is left."""

    batch: list[Request[T, R]] = []
    scope: anyio.CancelScope | None = None
    task: object = None


class Batcher(Generic[T, R]):
    """There is no timer, so a request that is alone never waits, and a busy batcher shares most.

    No request joins a batch that has begun, so each sees all that was stored before it came. If
    `serve` raises anything but `StoreError`, it must have stored nothing, since its items are then
    served again, one by one. All callers are on one event loop.
    """

    def __init__(
        self,
        serve: Callable[[list[T]], Awaitable[R]],
        most: int,
        most_bytes: float = math.inf,
        at_once: Callable[[], int] = lambda: 1,
    ) -> None:
        """`at_once` says how many batches are worth having under way."""
        self._serve, self._most, self._most_bytes, self._at_once = serve, most, most_bytes, at_once
        self._waiting: dict[Request[T, R], None] = {}
        self._servers: list[_Server[T, R]] = []

    @cached_property
    def _signal(self) -> Callable[[], Signal]:
        return signals()

    def submit(self, item: T, size: float = 0) -> Request[T, R]:
        """Queue the item. Await the request's `ended`, and then read its `outcome`."""
        request: Request[T, R] = Request(item, size, self._signal())
        self._waiting[request] = None
        if not self._servers or (len(self._waiting) == _WORTH_A_BATCH and self._wants_server()):
            self._start_server()
        return request

    async def add(self, item: T, size: int = 0, recall: Callable[[], bool] | None = None) -> R:
        """Returns or raises what `serve` did for the batch that held the item.

        A caller that finds the batcher idle serves itself. A batch goes on when one of its callers
        is cancelled, so that the others lose nothing. Its last caller cancels it, and waits for it.

        A caller with a `recall` never serves itself, so that it can call that as soon as it is
        cancelled during its batch. It then stays to the end only if the answer is false.
        """
        if not self._servers and recall is None:
            server = self._add_server()
            try:
                return await self._serve([item])
            finally:
                self._retire(server)
        request = self.submit(item, size)
        try:
            await request.ended
        except (anyio.get_cancelled_exc_class(), KeyboardInterrupt):  # The second is trio's way.
            await self._withdraw(request, recall)
            raise
        if isinstance(request.outcome, Exception):
            raise request.outcome
        return request.outcome

    def rejoin(self, request: Request[T, R]) -> Signal:
        """Return a new signal for the end of a request, after a wait for it was cancelled."""
        request.ended = self._signal()
        if request.outcome is not _PENDING:
            fire(request.ended)
        return request.ended

    async def aclose(self) -> None:
        """Cancel the batches that are under way, and wait for them. Nobody else may be waiting."""
        self._waiting.clear()
        for server in self._servers:
            if server.scope is not None:
                server.scope.cancel()
        with anyio.CancelScope(shield=True):
            while requests := [request for server in self._servers for request in server.batch]:
                await self.rejoin(requests[0])
                self._waiting.clear()

    async def _withdraw(self, request: Request[T, R], recall: Callable[[], bool] | None) -> None:
        server = next((server for server in self._servers if request in server.batch), None)
        if server is None:
            self._waiting.pop(request, None)
            return
        request.withdrawn = True
        if (last := all(other.withdrawn for other in server.batch)) and server.scope is not None:
            server.scope.cancel()
        stays = last if recall is None else not recall()
        while stays and request.outcome is _PENDING:  # No shield stops asyncio's own `cancel()`.
            with suppress(anyio.get_cancelled_exc_class()), anyio.CancelScope(shield=True):
                await self.rejoin(request)

    def _wants_server(self) -> bool:
        if not self._servers:
            return bool(self._waiting)
        return len(self._waiting) >= _WORTH_A_BATCH and len(self._servers) < self._at_once()

    def _add_server(self) -> _Server[T, R]:
        self._servers.append(_Server())
        return self._servers[-1]

    def _start_server(self) -> None:
        """Start a task in an empty context, since it works for all callers and for none alone."""
        server = self._add_server()
        work, broke_off = partial(self._serve_all, server), partial(self._broke_off, server)
        server.task = contextvars.Context().run(spawn_detached, work, broke_off)

    def _retire(self, server: _Server[T, R]) -> None:
        self._servers.remove(server)
        if self._wants_server():
            self._start_server()

    async def _serve_all(self, server: _Server[T, R]) -> None:
        while self._waiting and (len(self._servers) == 1 or len(self._waiting) >= _WORTH_A_BATCH):
            server.batch = self._next_batch()
            if self._wants_server():
                self._start_server()
            with anyio.CancelScope() as server.scope:
                await self._serve_batch(server)
            self._end(server, StoreError("The request was withdrawn."))
        self._retire(server)

    def _next_batch(self) -> list[Request[T, R]]:
        """With two batches at once, each takes half, so that one is made while one is stored."""
        everyone = len(self._waiting) + sum(len(server.batch) for server in self._servers)
        most = min(max(everyone // max(self._at_once(), 1), 2 * _WORTH_A_BATCH), self._most)
        batch, size = [], 0.0
        for request in self._waiting:
            batch.append(request)
            size += request.size
            if len(batch) >= most or size >= self._most_bytes:
                break
        for request in batch:
            del self._waiting[request]
        return batch

    async def _serve_batch(self, server: _Server[T, R]) -> None:
        try:
            self._end(server, await self._serve([request.item for request in server.batch]))
        except Exception as error:
            if isinstance(error, StoreError) or len(server.batch) == 1:
                self._end(server, error)
            again = [request for request in server.batch if not request.withdrawn]
            for request in again:  # The fault is in some item, so each goes alone.
                request.size = math.inf
            self._waiting = dict.fromkeys(again) | self._waiting
            server.batch = [request for request in server.batch if request.withdrawn]

    def _end(self, server: _Server[T, R], outcome: R | Exception) -> None:
        for request in server.batch:
            request.outcome = outcome
            fire(request.ended)
        server.batch = []

    async def _broke_off(self, server: _Server[T, R]) -> None:
        self._end(server, StoreError("The request was cut off, and may be stored."))
        self._retire(server)
