"""One supervised connection that hears and sends hints, and reads the database's clock."""

import logging
import math
import time
from collections.abc import Callable

import anyio

from axil.backends.postgres.address import Address
from axil.backends.postgres.pool import FAILURES, Link, connect, failure
from axil.core.health import LoopMonitor
from axil.core.logs import log
from axil.errors import StoreError
from axil.sql.stores import DatabaseClock

_TICK = 0.1
"""Seconds for which progress may go unannounced, and between hints where LISTEN cannot work."""
_BRIEF, _SERVING = 0.004, 1.0
"""Seconds between announcing ends, for that long after a claim: other processes wait for those."""
_PING_EVERY = 2.0
_LONGEST_PAUSE = 2.0
_TIME = "SELECT date_part('epoch', clock_timestamp())"


class Listener:
    def __init__(
        self,
        address: Address,
        timeout: float,
        channel: str,
        token: str,
        clock: DatabaseClock,
        monitor: LoopMonitor,
    ) -> None:
        self._address, self._timeout, self._clock = address, timeout, clock
        self._channel, self._token = channel, token
        self._link: Link | None = None
        self.news = False
        """This process has written what others may be waiting to read."""
        self.rested = anyio.Event()
        """Some of that is a run's end. It goes out at once, unless another just has."""
        self.claimed_at = -math.inf
        self.monitor = monitor

    async def open(self, changed: Callable[[], None]) -> Link:
        def heard(db: object, pid: int, channel: str, token: str) -> None:
            if token != self._token:
                changed()

        link = self._link = await connect(self._address, self._timeout)
        try:
            if not link.pooled:
                await link.db.add_listener(self._channel, heard)
            await link.fetch(_TIME)  # So that the reading that counts is a quick one.
            await self._ping(link)
            return link
        except FAILURES as error:
            failed = failure(self._address, error)
        raise failed

    async def serve(self, link: Link | None, changed: Callable[[], None]) -> None:
        pause = _TICK
        while True:
            try:
                if link is None:
                    link = await self.open(changed)
                    changed()  # For whatever was missed.
                    log(logging.INFO, "%s answers again", self._address.name)
                pause = _TICK
                self.monitor.worked(again=False)
                await self._attend(link, changed)
            except (StoreError, *FAILURES) as error:
                known = error if isinstance(error, StoreError) else failure(self._address, error)
                self.monitor.failed(known)  # The engine polls until it is back.
                link = None
            self.close()
            await anyio.sleep(pause)
            pause = min(pause * 2, _LONGEST_PAUSE)

    async def _attend(self, link: Link, changed: Callable[[], None]) -> None:
        pinged, hurried = time.monotonic(), False
        while True:
            serving = time.monotonic() - self.claimed_at < _SERVING
            with anyio.move_on_after(_BRIEF if hurried and serving else _TICK):
                await (anyio.sleep_forever() if hurried else self.rested.wait())
            if hurried := self.rested.is_set():
                self.rested = anyio.Event()
            if self.news:
                self.news = False
                await link.fetch("SELECT pg_notify($1, $2)", self._channel, self._token)
            if link.db.is_closed() or time.monotonic() - pinged >= _PING_EVERY:
                pinged = time.monotonic()
                await self._ping(link)
            if link.pooled:
                changed()

    async def _ping(self, link: Link) -> None:
        asked = time.monotonic()
        self._clock.observe(asked, (await link.fetch(_TIME))[0][0])

    def close(self) -> None:
        if self._link is not None:
            self._link.db.terminate()
            self._link = None
