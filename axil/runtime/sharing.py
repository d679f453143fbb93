"""One trip to the database for the small requests that come while another is under way."""

import contextvars
import math
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Generic, TypeVar

import anyio

from axil.errors import StoreError
from axil.runtime.loops import spawn_detached

T = TypeVar("T")
R = TypeVar("R")


class _Request(Generic[T, R]):
    outcome: R | Exception

    def __init__(self, item: T, size: float) -> None:
        self.item, self.size = item, size
        self.left, self.ended = False, anyio.Event()


class Shared(Generic[T, R]):
    """There is no timer: a request that finds no other under way is made at once, by its caller.

    None joins a batch that has begun, so each sees all that was stored before it came. A batch
    goes on when a caller is cancelled, so that the others lose nothing by it. Its last caller
    cancels it and waits for it to end, as if alone. If `serve` raises anything but `StoreError`,
    it must have stored nothing, since its items are then served again, one by one. All callers
    are on one event loop.
    """

    def __init__(
        self, serve: Callable[[list[T]], Awaitable[R]], most: int, most_bytes: float = math.inf
    ) -> None:
        self._serve, self._most, self._most_bytes = serve, most, most_bytes
        self._busy = False
        self._requests: dict[_Request[T, R], None] = {}
        """In order. Those of the batch that is under way come first."""
        self._batch: list[_Request[T, R]] = []
        self._interrupt: Callable[[], None] = lambda: None
        self._task: object = None

    async def add(self, item: T, size: int = 0, recall: Callable[[], bool] | None = None) -> R:
        """Returns or raises what `serve` did for the batch that held the item.

        A caller with a `recall` never serves itself, so that it can call that as soon as it is
        cancelled during its batch. It then stays to the end only if the answer is false.
        """
        if not self._busy and recall is None:
            self._busy = True
            try:
                return await self._serve([item])
            finally:
                self._pass_on()
        request: _Request[T, R] = _Request(item, size)
        self._requests[request] = None
        if not self._busy:
            self._pass_on()
        try:
            await request.ended.wait()
        except (anyio.get_cancelled_exc_class(), KeyboardInterrupt):  # The second is trio's way.
            await self._withdraw(request, recall)
            raise
        if isinstance(request.outcome, Exception):
            raise request.outcome
        return request.outcome

    async def _withdraw(self, request: _Request[T, R], recall: Callable[[], bool] | None) -> None:
        if request not in self._batch:
            self._requests.pop(request, None)
            return
        request.left = True
        if last := all(other.left for other in self._batch):
            self._interrupt()
        stays = last if recall is None else not recall()
        while stays and not request.ended.is_set():  # No shield stops asyncio's own `cancel()`.
            with suppress(anyio.get_cancelled_exc_class()), anyio.CancelScope(shield=True):
                await request.ended.wait()

    def _pass_on(self) -> None:
        self._busy = bool(self._requests)
        if self._busy:  # On no caller's task, since cancelling one must not fail the others.
            self._task = contextvars.Context().run(spawn_detached, self._serve_all, self._cut_off)

    async def _serve_all(self) -> None:
        while self._requests:
            self._fill_batch()
            with anyio.CancelScope() as scope:
                self._interrupt = scope.cancel
                await self._serve_batch()
            self._batch = [request for request in self._batch if request.left]
            self._end(StoreError("The request was withdrawn."))
        self._busy = False

    def _fill_batch(self) -> None:
        size = 0.0
        for request in self._requests:
            self._batch.append(request)
            size += request.size
            if len(self._batch) >= self._most or size >= self._most_bytes:
                break

    async def _serve_batch(self) -> None:
        try:
            self._end(await self._serve([request.item for request in self._batch]))
        except Exception as error:
            if isinstance(error, StoreError) or len(self._batch) == 1:
                self._end(error)
            for request in self._batch:  # The fault is in some item, so each goes alone.
                request.size = math.inf

    def _end(self, outcome: R | Exception) -> None:
        for request in self._batch:
            self._requests.pop(request, None)
            request.outcome = outcome
            request.ended.set()
        self._batch = []

    async def _cut_off(self) -> None:
        self._end(StoreError("The request was cut off, and may be stored."))
        self._pass_on()
