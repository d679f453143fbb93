"""The `Store` on PostgreSQL. Its statements are the functions in `migrations/`."""

import logging
import time
import uuid
from collections.abc import AsyncIterator, Callable, Collection, Sequence
from contextlib import asynccontextmanager, closing
from typing import Any

import anyio
import sniffio
from msgspec.structs import replace

from axil.backends.postgres import batches, reading
from axil.backends.postgres.address import PostgresAddress
from axil.backends.postgres.listener import Listener
from axil.backends.postgres.pool import Pool, PostgresConnection
from axil.backends.postgres.schema import migrate
from axil.core.engine import Query
from axil.core.logs import log
from axil.errors import ConfigurationError
from axil.machine import AT_REST
from axil.native import Origin, Stored, Write
from axil.native.store import REMEMBERED
from axil.sql.stores import NOTES_AT_A_TIME, DatabaseClock, graph_digest

_WORK_CONNECTIONS = 4
"""Two batches, a claim and a heartbeat each get one, so that none queues behind users' reads."""
_SLOWEST_RATE = 2**20
"""Bytes a second. A batch's time limit is extended by the time that it takes at this rate."""
_UNLOCKED_TRIES = 2
_BEGIN = "BEGIN; SET LOCAL idle_in_transaction_session_timeout = '10s'"


class PostgresStore:
    batches = 2

    def __init__(
        self,
        address: PostgresAddress,
        schema: str,
        *,
        create: bool,
        connections: int,
        timeout: float,
    ) -> None:
        self.address, self.schema, self._create = address, schema, create
        self._connections, self._timeout = connections, timeout
        self._clock = DatabaseClock()
        self.now = self._clock.now
        self._quoted = quoted = f'"{schema}"'
        self._write = f"SELECT {quoted}.write_runs($1, $2, $3, $4, $5)"
        self._graphs: dict[str, bytes] = {}
        self.listener = Listener(address, timeout, schema, self._clock)

    @asynccontextmanager
    async def opened(self, changed: Callable[[], None]) -> AsyncIterator[None]:
        if sniffio.current_async_library() != "asyncio":
            raise ConfigurationError(
                "PostgreSQL needs asyncio, since asyncpg does not run on trio. Run on asyncio, "
                "or use sqlite:///."
            )
        address = self.address
        self._work = Pool(address, _WORK_CONNECTIONS, self._timeout)
        self._calls = Pool(address, self._connections, self._timeout)
        with closing(self._work), closing(self._calls), closing(self.listener):
            await self._work.run(migrate, address.name, self.schema, self._create)
            await self.listener.open(changed)
            log(logging.INFO, "Runs are stored in the schema %r of %s", self.schema, address.name)
            raised = None
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(self.listener.serve, changed)
                try:
                    yield
                except Exception as error:  # The task group would wrap it in an ExceptionGroup.
                    raised = error
                tasks.cancel_scope.cancel()
            if raised is not None:
                raise raised

    async def write(self, writes: Sequence[Write]) -> Collection[str]:
        refused = await self._work.run(self._store, writes)
        statuses = [one.place.status for one in writes if one.place is not None]
        self.listener.announce(rested=not AT_REST.isdisjoint(statuses))
        return refused

    async def _store(
        self, conn: PostgresConnection, writes: Sequence[Write], urgent: bool = False
    ) -> set[str]:
        digests, one = conn.digests, writes[0]
        if len(writes) == 1 and not urgent and (call := batches.single_call(one, digests)):
            query, extra = (
                f"SELECT {self._quoted}.{call[0]}",
                len(one.record or b"") / _SLOWEST_RATE,
            )
            answer = await conn.fetch(query, *call[1], extra_time=extra)
            return set() if answer[0][0] else {one.run}
        for one in writes:
            if (origin := one.origin) is not None and (origin.saga, origin.graph) not in digests:
                digests[origin.saga, origin.graph] = await self._store_graph(conn, origin)
        rows, data, keyed, claimable = batches.pack(writes, digests, self.now())
        args = (rows, data, keyed, claimable or urgent, self.listener.token)
        answer = await conn.fetch(self._write, *args, extra_time=len(data) / _SLOWEST_RATE)
        return set(answer[0][0] or ())

    async def _store_graph(self, conn: PostgresConnection, origin: Origin) -> str:
        digest = str(uuid.UUID(bytes=graph_digest(origin.saga, origin.graph)))
        # The write that follows flushes the log, which makes this row durable too.
        query = f"INSERT INTO {self._quoted}.graphs VALUES ($1, $2, $3) ON CONFLICT DO NOTHING"
        await conn.fetch(query, digest, origin.saga, origin.graph)
        self._graphs[digest] = origin.graph
        return digest

    async def amend(self, id: str, decide: Callable[[Stored], Write | None]) -> bool:
        outcome = await self._calls.run(self._amend, id, decide)
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    async def _amend(
        self, conn: PostgresConnection, id: str, decide: Callable[[Stored], Write | None]
    ) -> bool | Exception:
        """Lock only a run that keeps moving, since a process that stalls would hold up its owner.

        What `decide` raises is returned: it is no failure of the connection.
        """
        tries, key = 0, None
        outcome: bool | Exception | None = None
        while outcome is None:
            tries += 1
            if locked := tries > _UNLOCKED_TRIES:
                await conn.db.execute(_BEGIN)
            hold = f"SELECT {self._quoted}.hold($1, $2)"
            if not locked or (await conn.fetch(hold, id, key))[0][0]:
                found = await self._read(conn, "load_runs($1, $2)", [id], None)
                try:
                    write = _keeping_lease(decide(found[0]), found[0]) if found else None
                except Exception as error:
                    outcome = error
                else:
                    if write is None or not await self._store(conn, [write], urgent=True):
                        outcome = bool(found)
                    elif write.version != found[0].version:
                        outcome = ValueError("decide() must write at the version that it is given.")
                    elif write.place is not None and write.place.key is not None:
                        key = batches.key_digest(write.place.key)
            if locked:
                await conn.db.execute("COMMIT")
        return outcome

    async def _read(self, conn: PostgresConnection, call: str, *args: object) -> list[Stored]:
        rows = await conn.fetch(f"SELECT * FROM {self._quoted}.{call}", *args)
        return await self._assemble(conn, rows)

    async def _assemble(self, conn: PostgresConnection, rows: Sequence[Any]) -> list[Stored]:
        """Build runs from the rows of the SQL function `load_runs`."""
        if unknown := {row[1] for row in rows} - self._graphs.keys():
            query = f"""SELECT digest::text, body FROM {self._quoted}.graphs
                WHERE digest = ANY ($1::text[]::uuid[])"""
            self._graphs.update(await conn.fetch(query, list(unknown)))
        found: list[Stored] = []
        for row in rows:
            if not found or found[-1].id != row[0]:
                found.append(Stored(row[0], self._graphs[row[1]], *row[2:9], records=[]))  # type: ignore[misc]
            if row[9] is not None:
                found[-1].records.append((row[9], row[10]))
        return found

    async def load(self, ids: Collection[str], after: int | None = None) -> list[Stored]:
        return await self._calls.run(
            self._read, "load_runs($1, $2)", list(dict.fromkeys(ids)), after
        )

    async def peek(self, ids: Collection[str]) -> dict[str, tuple[int, str]]:
        rows = await self._calls.run(
            PostgresConnection.fetch, f"SELECT * FROM {self._quoted}.peek($1)", [*ids]
        )
        return {id: (version, status) for id, version, status in rows}

    async def find(self, query: Query) -> list[Stored]:
        async def find(conn: PostgresConnection) -> list[Stored]:
            return await self._assemble(conn, await reading.find(conn, self._quoted, query))

        return await self._calls.run(find)

    async def count(self, saga: str | None = None) -> dict[str, int]:
        return await self._calls.run(reading.count, self._quoted, saga)

    async def claim(
        self, worker: str, sagas: Collection[str], limit: int, lease: float
    ) -> tuple[list[Stored], float | None]:
        async def claim(conn: PostgresConnection) -> tuple[list[Stored], float | None]:
            query = f"SELECT * FROM {self._quoted}.claim_runs($1, $2, $3, $4)"
            *rows, end = await conn.fetch(query, worker, list(sagas), limit, lease)
            if rows:
                self.listener.claimed_at = time.monotonic()
            return await self._assemble(conn, rows), end["due"]

        return await self._work.run(claim)

    async def renew(self, worker: str, ids: Collection[str], lease: float) -> Collection[str]:
        query = f"SELECT {self._quoted}.renew_leases($1, $2, $3)"
        return list(
            (await self._work.run(PostgresConnection.fetch, query, worker, list(ids), lease))[0][0]
        )

    async def feed(
        self, saga: str | None, cursor: object | None
    ) -> tuple[list[tuple[str, int]], object]:
        return await self._calls.run(reading.feed, self._quoted, saga, cursor)

    async def purge(self, before: float, limit: int) -> list[str]:
        query = f"SELECT {self._quoted}.purge_runs($1, $2, $3, $4)"
        args = (before, limit, REMEMBERED, NOTES_AT_A_TIME)
        return list((await self._calls.run(PostgresConnection.fetch, query, *args))[0][0])


def _keeping_lease(write: Write | None, stored: Stored) -> Write | None:
    """A renewal takes no version, so one made since the run was read must not be undone."""
    if write is None or (place := write.place) is None or stored.owner is None:
        return write
    if (place.owner, place.due) != (stored.owner, stored.due):
        return write
    return replace(write, place=replace(place, due=None))
