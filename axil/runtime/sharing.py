"""One trip to the database for the small requests that come while another is under way."""

import math
from collections import deque
from collections.abc import Awaitable, Callable
from typing import Generic, TypeVar

import anyio

from axil.errors import StoreError
from axil.runtime.loops import spawn_detached

T = TypeVar("T")
R = TypeVar("R")


class _Batch(Generic[T, R]):
    result: R

    def __init__(self) -> None:
        self.items: dict[object, T] = {}
        self.bytes, self.ended = 0, anyio.Event()
        self.error: Exception | None = StoreError("The request was cut off, and may be stored.")


class Shared(Generic[T, R]):
    """There is no timer: a request that finds no other under way is made at once, by its caller.

    None joins a batch that has begun, so each sees all that was stored before it came.
    """

    def __init__(
        self, serve: Callable[[list[T]], Awaitable[R]], most: int, most_bytes: float = math.inf
    ) -> None:
        self._serve, self._most, self._most_bytes = serve, most, most_bytes
        self._busy = False
        self._waiting: deque[_Batch[T, R]] = deque()
        self._under_way: _Batch[T, R] | None = None
        self._task: object = None

    async def add(self, item: T, size: int = 0) -> R:
        """Returns or raises what `serve` did for the batch that held the item."""
        if not self._busy:
            self._busy = True
            try:
                return await self._serve([item])
            finally:
                self._pass_on()
        batch, ticket = self._open_batch(), object()
        batch.items[ticket] = item
        batch.bytes += size
        try:
            await batch.ended.wait()
        finally:
            del batch.items[ticket]  # A caller that leaves before its batch begins is left out.
        if batch.error is not None:
            raise batch.error
        return batch.result

    async def settle(self) -> None:
        """Wait for a batch that its callers may all have left."""
        if self._under_way is not None:
            await self._under_way.ended.wait()

    def _open_batch(self) -> _Batch[T, R]:
        last = self._waiting[-1] if self._waiting else None
        if last is None or len(last.items) >= self._most or last.bytes >= self._most_bytes:
            self._waiting.append(last := _Batch())
        return last

    def _pass_on(self) -> None:
        self._busy, self._under_way = bool(self._waiting), None
        if self._busy:  # On no caller's task, since cancelling one must not fail the others.
            self._task = spawn_detached(self._serve_next)

    async def _serve_next(self) -> None:
        batch = self._under_way = self._waiting.popleft()
        try:
            if batch.items:
                batch.result = await self._serve(list(batch.items.values()))
            batch.error = None
        except Exception as error:
            batch.error = error
        finally:
            batch.ended.set()
            self._pass_on()
