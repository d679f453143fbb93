"""Drives a `Broker`: connects and reconnects, sends the outbox, and stores what it reads."""

import os
from collections.abc import Awaitable, Callable

import anyio

from axil.core.health import LoopMonitor, supervise
from axil.errors import AxilError, StoreError
from axil.messaging import leases, subscriptions
from axil.messaging.broker import Broker, Link, Undeliverable
from axil.messaging.database.engines import Database
from axil.messaging.handlers import Consumer
from axil.messaging.messages import (
    BATCH,
    BATCH_BYTES,
    BROKER,
    EVERY_TYPE,
    READER,
    QueuedMessage,
    queue_of,
)
from axil.messaging.options import App
from axil.messaging.queue import Queues
from axil.sql.statements import Sql

_TIME_LIMIT = 30.0
"""Seconds after which a broker that has not answered is taken to be gone."""
_STANDBY = 0.5
"""Seconds between asking whether it is this process's turn to read."""
_PROBE_EVERY = 2.0
"""Seconds between asking the broker something, while there is nothing to read from it."""
_FIRST_BATCH = 8
_GATHER = 0.01
"""Seconds between batches that are not full. Storing one message costs as much as storing many."""


class Bridge(Consumer):
    def __init__(
        self,
        app: App,
        database: Database,
        queues: Queues,
        broker: Broker,
        lease: float,
        monitor: LoopMonitor,
        wake: Callable[[], None],
    ) -> None:
        super().__init__(app, database, BROKER, [EVERY_TYPE])
        self._queues, self._broker, self._lease = queues, broker, lease
        self._monitor, self._wake = monitor, wake
        self._owner, self.ready = os.urandom(8).hex(), False
        self._scope, self._first = anyio.CancelScope(), anyio.Event()
        self._link: Link | None = None
        self._broken: Exception | None = None
        self._first_error: Exception | None = None

    async def run(self) -> None:
        await supervise(self._monitor, self._connection)

    async def connected(self) -> None:
        """Wait for the first connection, and raise if that failed."""
        await self._first.wait()
        error: BaseException | None = self._first_error
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, AxilError):
            raise error
        if error is not None:
            raise StoreError(f"The broker failed: {type(error).__name__}: {error}") from None

    async def _connection(self) -> None:
        try:
            async with self._broker.connected() as link:
                self._link, self._broken = link, None
                with anyio.CancelScope() as self._scope:
                    while True:
                        await self._serve(link)
            raise self._broken or ConnectionError("the connection ended")
        except Exception as error:
            if self._first.is_set():
                raise
            self._first_error = error
        finally:
            self._link, self.ready = None, False
            self._first.set()

    async def _types(self) -> list[str]:
        prefix = queue_of(self._app.name, "")
        found = await self._database.run(subscriptions.queues_by_type, prefix, write=False)
        return sorted(found.keys() - {EVERY_TYPE})

    async def _hold(self, seconds: float) -> bool:
        def hold(sql: Sql) -> bool:
            now = self._app.now()
            return leases.hold(
                sql, queue_of(self._app.name, READER), self._owner, now, now + seconds
            )

        return await self._database.run(hold)

    async def release(self) -> None:
        await self._hold(0)

    async def _serve(self, link: Link) -> None:
        """Read when it is this process's turn, until the app's subscriptions change."""
        types = await self._types()
        await _limited(link.subscribe(types))
        self.ready = True
        self._first.set()
        self._wake()
        self._monitor.worked()
        probed = anyio.current_time()
        while await self._types() == types:
            if types and await self._hold(self._lease):
                async with anyio.create_task_group() as tasks:
                    tasks.start_soon(self._read, link, types)
                    while True:
                        await anyio.sleep(min(self._lease / 3, 1.0))
                        if not await self._hold(self._lease) or await self._types() != types:
                            break
                    tasks.cancel_scope.cancel()
            else:
                if anyio.current_time() - probed > _PROBE_EVERY:
                    await _limited(link.subscribe(types))
                    probed = anyio.current_time()
                    self._monitor.worked()
                await anyio.sleep(min(self._lease, _STANDBY))

    async def _read(self, link: Link, types: list[str]) -> None:
        app, limit = self._app, _FIRST_BATCH
        async with link.reading(types) as reader:
            while True:
                with anyio.fail_after(_TIME_LIMIT):
                    deliveries = await reader.receive(limit)
                if deliveries:
                    bodies = [bytes(delivery.body) for delivery in deliveries]
                    await self._database.run(self._queues.receive, bodies, app.now(), app.name)
                    self._wake()
                    # A broker is asked for a count, so the last batch has to tell what fits.
                    fits = BATCH_BYTES // max(1, *map(len, bodies))
                    limit = max(1, min(fits, 2 * limit, BATCH))
                    await _limited(reader.acknowledge(deliveries))
                    await anyio.sleep(_GATHER if len(bodies) < limit else 0)
                self._monitor.worked()

    async def handle(self, message: QueuedMessage) -> None:
        if (link := self._link) is None:
            raise ConnectionError("the broker is not connected")
        try:
            await _limited(link.publish(message.type, message.body))
        except Undeliverable:
            raise
        except Exception as error:
            if self._link is link:
                self._broken, self.ready = error, False
                self._scope.cancel()
            raise


async def _limited(call: Awaitable[None]) -> None:
    with anyio.move_on_after(_TIME_LIMIT):
        return await call
    raise TimeoutError(f"the broker did not answer within {_TIME_LIMIT:g} s")
