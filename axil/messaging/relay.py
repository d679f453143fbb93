"""A worker's messaging loop: routes the outbox, leases partitions, and works through them.

It polls, which is all that correctness needs. A commit in this process also wakes it.
"""

import logging
import math
import os
import time
from collections.abc import Callable
from contextlib import suppress

import anyio
import attrs

from axil.core.engine import Settings
from axil.core.health import supervise
from axil.core.logs import log
from axil.core.wakeup import Wakeup
from axil.errors import StoreError
from axil.messaging import leases
from axil.messaging.bridge import Bridge
from axil.messaging.database.engines import Database
from axil.messaging.delivery import Dispatcher
from axil.messaging.handlers import Consumer, Handler
from axil.messaging.leases import ISOLATE_AFTER, ClaimLimit, Finished, PendingMessages
from axil.messaging.messages import BATCH_BYTES, LeaseLost, QueuedMessage
from axil.messaging.options import App
from axil.messaging.queue import Queues
from axil.messaging.starts import PendingStarts
from axil.messaging.subscriptions import Subscriptions
from axil.messaging.transaction import current
from axil.sql.statements import Sql
from axil.sql.stores import DatabaseClock

_PARTITIONS = 32
"""How many of one queue are worked on at once. So a slow handler holds up no other handler."""
_SHORTEST_POLL, _LONGEST_POLL = 0.02, 0.2
_SWEEP_EVERY = 60.0
_OUTAGE_PAUSE = 1.0
_HELD_STARTS_PAUSE = 30.0


@attrs.define
class Claim:
    """A partition that this worker is working through."""

    queue: str
    bytes: int
    until: float
    """When the lease ends."""
    began: float = attrs.field(factory=time.monotonic)
    """When work on its present message began, in real time."""


@attrs.define(kw_only=True, slots=False)
class Relay:
    _app: App
    _database: Database
    _queues: Queues
    _subscriptions: Subscriptions
    _dispatcher: Dispatcher
    _starts: PendingStarts
    bridge: Bridge | None
    _routed: Callable[[list[bytes]], None]
    _clock: DatabaseClock
    _settings: Settings

    def __attrs_post_init__(self) -> None:
        self._owner, self._lease = os.urandom(8).hex(), self._settings.lease
        self._monitor = self._settings.monitors["relay"]
        self.working: dict[str, Claim] = {}
        self._finished: list[Finished] = []
        self._held_start: tuple[int | None, float] = (None, -math.inf)
        """The last start that could not be decrypted, and when to try it again."""
        self.next_due, self._swept_at = math.inf, -math.inf
        self.wakeup, self._passed = Wakeup(), Wakeup()
        self._passes = self._busy_passes = 0
        self._starting = self._stopping = False
        self._stopped, self._scope = anyio.Event(), anyio.CancelScope()

    async def look(self) -> bool:
        """Have the loop make one whole pass. Return True if it found anything to do."""
        busy, until = self._busy_passes, self._passes + 2
        while self._passes < until and not self._stopped.is_set():
            self.wakeup.wake()
            await self._passed.sleep()
        return self._busy_passes != busy or self._starting or bool(self._finished)

    async def run(self) -> None:
        current.set(None)
        try:
            async with anyio.create_task_group() as self._tasks:
                self._scope = self._tasks.cancel_scope
                if self.bridge is not None:
                    self._tasks.start_soon(self.bridge.run)
                await supervise(self._monitor, self._loop)
                self._tasks.cancel_scope.cancel()
        finally:
            with anyio.CancelScope(shield=True), suppress(StoreError):
                # Whatever is not given back here is taken over when its lease ends.
                if self._finished:
                    await self._sync_leases({})
                if self.bridge is not None:
                    await self.bridge.release()
            self._stopped.set()
            self._passed.wake()

    async def drain(self, grace: float) -> None:
        """Begin no more messages, and give those under way `grace` seconds."""
        self._stopping = True
        self.wakeup.wake()
        with anyio.move_on_after(grace):
            await self._stopped.wait()
        handlers = [each for each in self._consumers().values() if isinstance(each, Handler)]
        for handler in handlers:
            handler.interrupt()
        while any(handler.calls for handler in handlers):  # Their leases are renewed meanwhile.
            await anyio.sleep(_SHORTEST_POLL)
        self._scope.cancel()

    async def _loop(self) -> None:
        poll = _SHORTEST_POLL
        while not self._stopping or self.working:
            ticket, began = self.wakeup.ticket(), time.monotonic()
            try:
                busy = await self._pass()
            finally:
                self._passes += 1
                self._passed.wake()
            self._monitor.worked()
            poll = _SHORTEST_POLL if busy else min(2 * poll, _LONGEST_POLL, self._lease / 3)
            if self.working:
                # A pass costs as much for one message as for many, so let them gather.
                await anyio.sleep(min(2 * (time.monotonic() - began), _SHORTEST_POLL))
            if not busy:
                await self.wakeup.sleep(min(poll, self.next_due - self._app.now()), ticket)

    def _consumers(self) -> dict[str, Consumer]:
        bridges = [] if self.bridge is None else [self.bridge]
        return {c.queue: c for c in (*self._subscriptions.consumers.values(), *bridges)}

    async def _pass(self) -> bool:
        consumers = [queue for queue, consumer in self._consumers().items() if consumer.ready]
        database, queues = self._database, self._queues
        if self._stopping:
            return await self._sync_leases({})
        await self._subscriptions.store()
        pending = await database.run(self._pending, consumers, write=False)
        now, busy = self._app.now(), False
        held, retry_at = self._held_start
        only_held = pending.last_start == held and now < retry_at
        if pending.last_start is not None and not (self._starting or only_held):
            self._starting = busy = True
            self._tasks.start_soon(self._start_runs)
        if pending.events and (bodies := await database.run(queues.route, now)):
            self._routed(bodies)
            busy = True
        limits = self._limits([q for q in consumers if pending.due.get(q, math.inf) <= now])
        self.next_due = min((due for due in pending.due.values() if due > now), default=math.inf)
        busy |= await self._sync_leases(limits)
        if now - self._swept_at >= _SWEEP_EVERY:
            more = await database.run(queues.sweep, now)
            self._swept_at, busy = -math.inf if more else now, busy or more
        self._busy_passes += busy
        return busy

    def _pending(self, sql: Sql, queues: list[str]) -> PendingMessages:
        asked = time.monotonic()
        pending = leases.pending(sql, queues, list(self._settings.catalog.sagas))
        self._clock.observe(asked, pending.now)
        return pending

    def _limits(self, queues: list[str]) -> dict[str, ClaimLimit]:
        most = min(self._settings.concurrency, _PARTITIONS)
        limits = dict.fromkeys(queues, ClaimLimit(most, BATCH_BYTES))
        for claim in self.working.values():
            if (left := limits.get(claim.queue)) is not None:
                limits[claim.queue] = ClaimLimit(left.partitions - 1, left.bytes - claim.bytes)
        return {queue: left for queue, left in limits.items() if min(left) > 0}

    async def _sync_leases(self, limits: dict[str, ClaimLimit]) -> bool:
        """Release the finished partitions, renew the others if that is due, and claim more."""
        owner, finished = self._owner, list(self._finished)
        working, soon = dict(self.working), self._app.now() + self._lease * 2 / 3
        kept = list(working) if any(0 < c.until < soon for c in working.values()) else []
        if not (finished or limits or kept):
            return False

        def sync_leases(sql: Sql) -> tuple[float, list[str], list[list[QueuedMessage]]]:
            leases.lock(sql, [*kept, *(done.partition for done in finished)])
            now = self._app.now()  # It is read after the wait for locks, so a lease is whole.
            until = now + self._lease
            if finished:
                leases.release(sql, owner, finished, now)
            renewed = leases.renew(sql, owner, kept, until)
            return until, renewed, leases.claim(sql, owner, limits, working, now, until)

        until, renewed, claimed = await self._database.run(sync_leases)
        del self._finished[: len(finished)]
        for partition in kept:
            working[partition].until = until if partition in renewed else 0
        consumers = self._consumers()
        for messages in claimed:
            claim = Claim(messages[0].queue, sum(len(m.body) for m in messages), until)
            self.working[messages[0].partition] = claim
            self._tasks.start_soon(self._work, consumers[claim.queue], claim, messages)
        return bool(finished or claimed)

    async def _start_runs(self) -> None:
        monitor = self._settings.monitors["starter"]

        async def start() -> None:
            sweep = await self._starts.start_all(stopping=lambda: self._stopping)
            if sweep.last_held not in (None, self._held_start[0]):
                log(logging.WARNING, "A run cannot be started yet: %s", sweep.why_held)
            self._held_start = (sweep.last_held, self._app.now() + _HELD_STARTS_PAUSE)

        try:
            await supervise(monitor, start)
            monitor.worked(again=False)
        finally:
            self._starting = False
            self.wakeup.wake()

    async def _work(self, consumer: Consumer, claim: Claim, messages: list[QueuedMessage]) -> None:
        partition, pause = messages[0].partition, 0.0
        delivered: list[int] = []
        try:
            for message in messages:
                if self._stopping:
                    break
                claim.began = time.monotonic()
                if (retry_in := await self._dispatcher.deliver(consumer, message)) is not None:
                    pause = retry_in
                    break
                if not consumer.acknowledges:
                    delivered.append(message.n)
                # An isolated message is removed before a later crash could be counted against it.
                if message.crashes >= ISOLATE_AFTER or claim.until <= self._app.now():
                    break
        except LeaseLost:
            pass
        except Exception as error:
            self._monitor.failed(error)
            pause = _OUTAGE_PAUSE
        finally:
            del self.working[partition]
            self._finished.append(Finished(partition, pause, delivered))
            self.wakeup.wake()
