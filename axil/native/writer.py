"""Stores runs' writes. Those that are ready together share a commit."""

from collections.abc import Collection
from typing import TypeAlias

from axil.core.backoff import persist
from axil.core.batcher import Batcher, Request
from axil.core.health import LoopMonitor
from axil.core.wakeup import Wakeup
from axil.errors import StoreError
from axil.native.store import Store, Write

Queued: TypeAlias = Request[Write, Collection[str]]

# A batch holds the database's write lock, and all of its bytes in memory.
_MAX_WRITES = 512
_MAX_BYTES = 32 * 2**20
REFUSALS = 2
"""A start that is refused this often, with no run to be found, has had its run purged.

One refusal may be due to another run with that id, which was purged just afterwards.
"""


class Purged(Exception):
    """A write that seemed to fail did start the run, which has since ended and been purged."""


class Writer:
    def __init__(
        self, store: Store, monitor: LoopMonitor, written: Wakeup, patience: float
    ) -> None:
        self._store, self._monitor, self._written = store, monitor, written
        self.patience = patience
        """The seconds for which the caller of a start waits for a store that fails."""
        self._batcher = Batcher(self.write_now, _MAX_WRITES, _MAX_BYTES, lambda: store.batches)
        self.rejoin, self.aclose = self._batcher.rejoin, self._batcher.aclose
        self._repeating = 0

    def queue(self, write: Write) -> Queued:
        """Add the write to the next batch. Its outcome is the ids of the runs that were refused."""
        return self._batcher.submit(write, len(write.record or b""))

    async def write_now(self, writes: list[Write]) -> Collection[str]:
        """Returns the ids of the runs whose writes were refused. Raises only `StoreError`."""
        try:
            refused = await self._store.write(writes)
        except Exception as error:
            self._monitor.failed(error)
            if isinstance(error, StoreError):
                raise
            raise StoreError(f"The store raised {type(error).__name__}.") from error
        self._monitor.worked(again=False)
        self._written.wake()
        return refused

    async def repeat(self, write: Write) -> Collection[str]:
        """Repeat a write that failed, and so may or may not have been stored.

        It goes by itself, so that a write which can never succeed holds up only its own run.
        """
        store, began = self._store, self._store.now()

        async def attempt() -> Collection[str]:
            for _ in range(REFUSALS):
                if not await self.write_now([write]):
                    return ()
                if (found := await store.load([write.run], write.version)) or write.version:
                    ours = found and found[0].records[:1] == [(write.version + 1, write.record)]
                    return () if ours else [write.run]
            raise Purged

        def failed(error: StoreError) -> None:
            # A run that exists must go on, but whoever starts a new one must get an answer.
            if not write.version and store.now() - began >= self.patience:
                if self._repeating == 1:
                    self._monitor.failures = 0  # Nothing is left that fails.
                raise error

        self._repeating += 1
        try:
            return await persist(attempt, failed)
        finally:
            self._repeating -= 1
