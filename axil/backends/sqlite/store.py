"""The `Store` on a SQLite file."""

import logging
import sqlite3
import time
from collections.abc import AsyncIterator, Callable, Collection, Sequence
from contextlib import aclosing, asynccontextmanager
from pathlib import Path
from typing import Any

from axil.backends.sqlite import batches, reading, schema, writing
from axil.backends.sqlite.session import Session
from axil.core.batcher import Batcher
from axil.core.engine import Query
from axil.core.logs import log
from axil.errors import StoreError
from axil.native import Stored, Write
from axil.sql.stores import DatabaseClock

# Where the disk flushes in microseconds, going to a thread and back costs as much as the commit.
# So while small writes are that quick they are made on the event loop, if no lock is in the way.
_FEW, _SMALL = 4, 16_384
_QUICK, _WEIGHT = 0.0005, 0.1
# Preparing one batch while another is stored takes twice the commits, which a slow disk loses by.
_QUICK_EACH = 0.00004
"""Seconds for each write of a lone batch. Two batches have half as many writes to a commit."""
_SHARERS = 32
"""How many control calls share a commit, and how many reads of one run each share a query."""


class SqliteStore:
    def __init__(self, path: Path, *, create: bool = True) -> None:
        self.path, self._create = path, create
        self._graphs: dict[bytes, int] = {}
        self._clock = DatabaseClock()
        self.now = self._clock.now
        self._usual = 2 * _QUICK
        """A moving average of the seconds that a small write takes."""
        self._excess = 0.0
        """The same for how much longer than quick a larger batch takes."""
        self.batches = 1
        self._amendments: Batcher[writing.Amendment, None] = Batcher(self._amend_all, _SHARERS)
        self._loads: Batcher[str, list[Stored]] = Batcher(
            lambda ids: self._reads.run(reading.load, ids, None), _SHARERS
        )

    @asynccontextmanager
    async def opened(self, changed: Callable[[], None]) -> AsyncIterator[None]:
        # Reads have their own session, so that they go on while a write waits for the lock.
        self._writes = Session(self.path, changed, self._set_clock, create=self._create)
        self._reads = Session(self.path, create=self._create)
        async with aclosing(self._writes), aclosing(self._reads):
            await self._writes.run(schema.migrate, f"The file {str(self.path)!r}", self._create)
            await self._writes.run(self._set_clock)
            log(logging.INFO, "Runs are stored in %r", str(self.path))
            yield

    def _set_clock(self, db: sqlite3.Connection) -> None:
        self._clock.observe(time.monotonic(), reading.clock(db) - reading.TICK)

    async def write(self, writes: Sequence[Write]) -> Collection[str]:
        size, session = 0, self._writes
        for one in writes:
            size += len(one.record or b"")
            if one.origin is not None and one.origin.graph not in self._graphs:
                self._graphs[one.origin.graph] = await session.run(writing.store_graph, one.origin)
        values = batches.pack(writes, self._graphs)
        if len(writes) > _FEW or size > _SMALL:
            refused, took = await session.run(_timed, values)
            excess = took - _QUICK_EACH * len(writes) * self.batches
            self._excess += (excess - self._excess) * _WEIGHT
            self.batches = 2 if self._excess < 0 else 1
        else:
            done = session.run_here(_timed, values) if self._usual < _QUICK else None
            refused, took = done or await session.run(_timed, values)
            self._usual += (took - self._usual) * _WEIGHT
        return refused

    async def amend(self, id: str, decide: Callable[[Stored], Write | None]) -> bool:
        one = writing.Amendment(id, decide)
        try:
            await self._amendments.add(one)
        except StoreError:
            if one.outcome is None:  # Or else what failed came after its commit.
                raise
        if isinstance(one.outcome, Exception):
            raise one.outcome
        return bool(one.outcome)

    async def _amend_all(self, amendments: list[writing.Amendment]) -> None:
        while any(one.outcome is None for one in amendments):
            await self._writes.run(writing.amend, amendments)

    async def claim(
        self, worker: str, sagas: Collection[str], limit: int, lease: float
    ) -> tuple[list[Stored], float | None]:
        return await self._writes.run(writing.claim, worker, sagas, limit, lease)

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


def _timed(db: sqlite3.Connection, values: list[Any]) -> tuple[list[str], float]:
    began = time.perf_counter()
    return batches.write(db, values), time.perf_counter() - began
