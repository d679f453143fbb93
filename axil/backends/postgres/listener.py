"""The connection that receives and sends hints of changes, and reads the database's clock."""

import logging
import math
import secrets
import time
from collections.abc import Callable

import anyio

from axil.backends.postgres.address import PostgresAddress
from axil.backends.postgres.pool import FAILURES, PostgresConnection, connect, failure
from axil.core.backoff import persist
from axil.core.health import LoopMonitor
from axil.core.logs import log
from axil.core.wakeup import Wakeup
from axil.sql.stores import SERVING, DatabaseClock

_TICK = 0.1
"""Seconds for which progress may go unannounced, and between hints where LISTEN cannot work."""
_BRIEF = 0.004
"""Seconds between announcements of runs that have come to rest, while the worker is `SERVING`."""
_PING_EVERY = 2.0
_TIME = "SELECT date_part('epoch', clock_timestamp())"


class Listener:
    _connection: PostgresConnection

    def __init__(
        self, address: PostgresAddress, timeout: float, channel: str, clock: DatabaseClock
    ) -> None:
        self._address, self._timeout, self._channel, self._clock = address, timeout, channel, clock
        self.token = secrets.token_hex(8)
        """The payload of this process's notifications, by which it ignores them."""
        self.monitor, self.claimed_at = LoopMonitor("listener"), -math.inf
        self._written, self._rested = False, Wakeup()

    def announce(self, *, rested: bool) -> None:
        """Tell other processes of a write: within a tick, or at once if a run has come to rest."""
        self._written = True
        if rested:
            self._rested.wake()

    async def open(self, changed: Callable[[], None]) -> None:
        def heard(db: object, pid: int, channel: str, token: str) -> None:
            if token != self.token:
                changed()

        self.close()
        self._connection = await connect(self._address, self._timeout)
        try:
            if not self._connection.pooled:
                await self._connection.db.add_listener(self._channel, heard)
            await self._connection.fetch(
                _TIME
            )  # This prepares the query, so the next reading is quick.
            return await self._ping()
        except FAILURES as error:
            failed = failure(self._address, error)
        raise failed

    async def serve(self, changed: Callable[[], None]) -> None:
        """Use the open connection, and replace it when it fails. The engine polls meanwhile."""
        while True:
            self.monitor.worked(again=False)
            try:
                await self._notify_and_ping(changed)
            except FAILURES as error:
                self.monitor.failed(failure(self._address, error))
            await anyio.sleep(_TICK)
            await persist(lambda: self.open(changed), self.monitor.failed)
            changed()  # Notifications may have been missed.
            log(logging.INFO, "%s answers again", self._address.name)

    async def _notify_and_ping(self, changed: Callable[[], None]) -> None:
        pinged, rested, ticket = time.monotonic(), False, self._rested.ticket()
        while True:
            if rested:  # One was just announced, so the next ones share a notification.
                await anyio.sleep(_BRIEF if time.monotonic() - self.claimed_at < SERVING else _TICK)
            else:
                await self._rested.sleep(_TICK, ticket)
            rested, ticket = ticket.is_set(), self._rested.ticket()
            if self._written:
                self._written = False
                await self._connection.fetch("SELECT pg_notify($1, $2)", self._channel, self.token)
            if self._connection.db.is_closed() or time.monotonic() - pinged >= _PING_EVERY:
                pinged = time.monotonic()
                await self._ping()
            if self._connection.pooled:
                changed()

    async def _ping(self) -> None:
        asked = time.monotonic()
        self._clock.observe(asked, (await self._connection.fetch(_TIME))[0][0])

    def close(self) -> None:
        if hasattr(self, "_connection"):
            self._connection.db.terminate()
