"""One commit for the small writes that are asked for while another is under way."""

from collections import deque
from collections.abc import Awaitable, Callable
from typing import Generic, TypeVar

import anyio

from axil.errors import StoreError
from axil.messaging.lines import BATCH, BATCH_BYTES
from axil.runtime.loops import spawn_detached

T = TypeVar("T")
R = TypeVar("R")


class _Batch(Generic[T, R]):
    result: R

    def __init__(self) -> None:
        self.items: dict[object, T] = {}
        self.bytes, self.begun, self.ended = 0, False, anyio.Event()
        self.error: Exception | None = StoreError("The write was cut off, and may be stored.")


class SharedCommit(Generic[T, R]):
    """There is no timer: a write that finds no other under way is made at once, by its caller."""

    def __init__(self, write: Callable[[list[T]], Awaitable[R]]) -> None:
        self._write, self._busy = write, False
        self._batches: deque[_Batch[T, R]] = deque()
        self._task: object = None

    async def add(self, item: T, size: int = 0) -> R:
        """Returns what the write that held the item returned, once that has committed."""
        if not self._busy:
            self._busy = True
            try:
                return await self._write([item])
            finally:
                self._pass_on()
        batch, ticket = self._open_batch(), object()
        batch.items[ticket] = item
        batch.bytes += size
        try:
            await batch.ended.wait()
        finally:
            if not batch.begun:
                del batch.items[ticket]
            elif not batch.ended.is_set():
                with anyio.CancelScope(shield=True):  # So that no write outlives its runtime.
                    await batch.ended.wait()
        if batch.error is not None:
            raise batch.error
        return batch.result

    def _open_batch(self) -> _Batch[T, R]:
        last = self._batches[-1] if self._batches else None
        if last is None or len(last.items) >= BATCH or last.bytes >= BATCH_BYTES:
            self._batches.append(last := _Batch())
        return last

    def _pass_on(self) -> None:
        self._busy = bool(self._batches)
        if self._busy:  # On no caller's task, since cancelling one must not fail the others.
            self._task = spawn_detached(self._flush)

    async def _flush(self) -> None:
        batch = self._batches.popleft()
        batch.begun = True
        try:
            if batch.items:
                batch.result = await self._write(list(batch.items.values()))
            batch.error = None
        except Exception as error:
            batch.error = error
        finally:
            batch.ended.set()
            self._pass_on()
