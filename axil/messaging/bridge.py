"""Drives a `Broker`: connects and reconnects, sends the outbox, and stores what it reads."""

from collections.abc import Awaitable
from typing import TYPE_CHECKING

import anyio

from axil.core.health import supervise
from axil.errors import AxilError, StoreError
from axil.messaging import lines, names
from axil.messaging.broker import Broker, Link, Undeliverable
from axil.messaging.consumers import Consumer
from axil.messaging.dialect import Execute
from axil.messaging.lines import BATCH, Message

if TYPE_CHECKING:
    from axil.messaging.hub import Hub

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
    def __init__(self, hub: "Hub", broker: Broker, owner: str) -> None:
        super().__init__(hub, names.BROKER, [names.EVERY_TYPE])
        self._broker, self._owner, self.ready = broker, owner, False
        self._link: Link | None = None
        self._scope, self._broken = anyio.CancelScope(), None
        self._first, self._first_error = anyio.Event(), None
        self._lease = names.queue_of(hub.app, names.READER)
        self._monitor = hub.monitors["broker connection"]

    _broken: Exception | None
    _first_error: Exception | None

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
        prefix = names.queue_of(self.hub.app, "")
        found = await self.hub.database.run(self.hub.queues.subscribers, prefix, write=False)
        return sorted(found.keys() - {names.EVERY_TYPE})

    async def _hold(self, seconds: float) -> bool:
        def hold(execute: Execute) -> bool:
            now = self.hub.now()
            return lines.hold(execute, self._lease, self._owner, now, now + seconds)

        return await self.hub.database.run_sql(hold)

    async def release(self) -> None:
        await self._hold(0)

    async def _serve(self, link: Link) -> None:
        """Read when it is this process's turn, until the app's subscriptions change."""
        types = await self._types()
        await _limited(link.subscribe(types))
        self.ready = True
        self._first.set()
        self.hub.wake()
        self._monitor.worked()
        probed = anyio.current_time()
        while await self._types() == types:
            if types and await self._hold(self.hub.lease):
                async with anyio.create_task_group() as tasks:
                    tasks.start_soon(self._read, link, types)
                    while True:
                        await anyio.sleep(min(self.hub.lease / 3, 1.0))
                        if not await self._hold(self.hub.lease) or await self._types() != types:
                            break
                    tasks.cancel_scope.cancel()
            else:
                if anyio.current_time() - probed > _PROBE_EVERY:
                    await _limited(link.subscribe(types))
                    probed = anyio.current_time()
                    self._monitor.worked()
                await anyio.sleep(min(self.hub.lease, _STANDBY))

    async def _read(self, link: Link, types: list[str]) -> None:
        hub, limit = self.hub, _FIRST_BATCH
        async with link.reading(types) as reader:
            while True:
                with anyio.fail_after(_TIME_LIMIT):
                    deliveries = await reader.receive(limit)
                if deliveries:
                    bodies = [bytes(delivery.body) for delivery in deliveries]
                    await hub.database.run(hub.queues.receive, bodies, hub.now(), hub.app)
                    hub.wake()
                    # A broker is asked for a count, so the last batch has to tell what fits.
                    fits = lines.BATCH_BYTES // max(1, *map(len, bodies))
                    limit = max(1, min(fits, 2 * limit, BATCH))
                    await _limited(reader.acknowledge(deliveries))
                    await anyio.sleep(_GATHER if len(bodies) < limit else 0)
                self._monitor.worked()

    async def handle(self, message: Message) -> None:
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
