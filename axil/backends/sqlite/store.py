"""The `Store` on a SQLite file."""

import logging
import math
import sqlite3
import time
from collections.abc import AsyncIterator, Callable, Collection, Sequence
from contextlib import aclosing, asynccontextmanager
from pathlib import Path
from typing import Any

from axil.backends.sqlite import batches, hints, reading, schema, writing
from axil.backends.sqlite.connection import ConnectionThread
from axil.core.batcher import Batcher
from axil.core.engine import Query
from axil.core.logs import log
from axil.errors import StoreError
from axil.native import Stored, Write
from axil.sql.stores import SERVING, DatabaseClock

# Where the disk flushes in microseconds, going to a thread and back costs as much as the commit. So
# while small batches are that quick, they are stored on the event loop if no lock is in the way.
_FEW_WRITES, _FEW_BYTES = 4, 16_384
_QUICK, _WEIGHT = 0.0005, 0.1
_QUICK_EACH = 0.00004
"""The seconds for each write of a batch, below which two batches at once are worth having.

Preparing one batch while another is stored takes twice the commits, which is a loss on a slow disk.
"""
_MAX_SHARED = 32
"""How many control calls share a commit, and how many reads of one run each share a query."""


class SqliteStore:
    def __init__(self, path: Path, *, create: bool = True) -> None:
        self.path, self._create = path, create
        self._graphs: dict[bytes, int] = {}
        self._clock, self._hints = DatabaseClock(), hints.HintSender(path)
        self.now = self._clock.now
        self._usual = 2 * _QUICK
        """A moving average of the seconds that a small write takes."""
        self._excess = 0.0
        """A moving average of the seconds by which a larger batch exceeds `_QUICK_EACH`."""
        self.batches, self._claimed_at = 1, -math.inf
        self._amendments: Batcher[writing.Amendment, None] = Batcher(self._amend_all, _MAX_SHARED)
        self._loads: Batcher[str, list[Stored]] = Batcher(
            lambda ids: self._reads.run(reading.load, ids, None), _MAX_SHARED
        )

    @asynccontextmanager
    async def opened(self, changed: Callable[[], None]) -> AsyncIterator[None]:
        # Reads have their own connection, so that they go on while a write waits for the lock.
        self._writes = ConnectionThread(self.path, changed, self._set_clock, create=self._create)
        self._reads = ConnectionThread(self.path, create=self._create)
        async with aclosing(self._writes), aclosing(self._reads):
            await self._writes.run(schema.migrate, f"The file {str(self.path)!r}", self._create)
            await self._writes.run(self._set_clock)
            log(logging.INFO, "Runs are stored in %r", str(self.path))
            with hints.listening(self.path, self._writes.poll_now):
                yield

    def _set_clock(self, db: sqlite3.Connection) -> None:
        self._clock.observe(time.monotonic(), reading.clock(db) - reading.TICK)

    async def write(self, writes: Sequence[Write]) -> Collection[str]:
        thread = self._writes
        for one in writes:
            if (origin := one.origin) is not None and origin.graph not in self._graphs:
                self._graphs[origin.graph] = await thread.run(writing.store_graph, origin)
        values, due, released = batches.pack(writes, self._graphs)
        awaited = due or (released and time.monotonic() - self._claimed_at < SERVING)
        args = (values, len(writes), awaited)
        if len(writes) > _FEW_WRITES or sum([len(w.record or b"") for w in writes]) > _FEW_BYTES:
            refused, took = await thread.run(self._write, *args)
            excess = took - _QUICK_EACH * len(writes) * self.batches
            self._excess += (excess - self._excess) * _WEIGHT
            self.batches = 2 if self._excess < 0 else 1
        else:
            done = thread.run_here(self._write, *args) if self._usual < _QUICK else None
            refused, took = done or await thread.run(self._write, *args)
            self._usual += (took - self._usual) * _WEIGHT
        return refused

    def _write(
        self, db: sqlite3.Connection, values: list[Any], writes: int, awaited: bool
    ) -> tuple[list[str], float]:
        """Return the runs whose writes were refused, and the seconds that the commit took."""
        began = time.perf_counter()
        outcome = batches.write(db, values), time.perf_counter() - began
        if awaited:
            self._hints.send(writes)
        return outcome

    async def amend(self, id: str, decide: Callable[[Stored], Write | None]) -> bool:
        one = writing.Amendment(id, decide)
        try:
            await self._amendments.add(one)
        except StoreError:
            if one.outcome is None:  # Otherwise the failure came after this amendment's commit.
                raise
        if isinstance(one.outcome, Exception):
            raise one.outcome
        return bool(one.outcome)

    async def _amend_all(self, amendments: list[writing.Amendment]) -> None:
        while any(one.outcome is None for one in amendments):
            await self._writes.run(writing.amend, amendments, self._hints)

    async def claim(
        self, worker: str, sagas: Collection[str], limit: int, lease: float
    ) -> tuple[list[Stored], float | None]:
        found, due = await self._writes.run(writing.claim, worker, sagas, limit, lease)
        if found:
            self._claimed_at = time.monotonic()
        return found, due

    async def renew(self, worker: str, ids: Collection[str], lease: float) -> Collection[str]:
        return await self._writes.run(writing.renew, worker, ids, lease)

    async def purge(self, before: float, limit: int) -> list[str]:
        return await self._writes.run(writing.purge, before, limit)

    async def count(self, saga: str | None = None) -> dict[str, int]:
        return await self._reads.run(reading.count, saga)

    async def load(self, ids: Collection[str], after: int | None = None) -> list[Stored]:
        if len(ids) != 1 or after is not None:
            return await self._reads.run(reading.load, ids, after)
        (id,) = ids
        return [stored for stored in await self._loads.add(id) if stored.id == id]

    async def peek(self, ids: Collection[str]) -> dict[str, tuple[int, str]]:
        return await self._reads.run(reading.peek, ids)

    async def find(self, query: Query) -> list[Stored]:
        return await self._reads.run(reading.find, query)

    async def feed(
        self, saga: str | None, cursor: object | None
    ) -> tuple[list[tuple[str, int]], object]:
        return await self._reads.run(reading.feed, saga, cursor)
