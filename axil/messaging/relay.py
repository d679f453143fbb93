"""A worker's messaging loop: routes the outbox, claims lines, and works through them.

It polls, which is all that correctness needs. A commit in this process also wakes it.
"""

import logging
import math
import os
import time
from contextlib import suppress
from typing import TYPE_CHECKING

import anyio
import anyio.abc
import attrs

from axil.core.health import supervise
from axil.core.logs import log
from axil.errors import StoreError
from axil.messaging import lines
from axil.messaging.bridge import Bridge
from axil.messaging.consumers import Consumer, Handler
from axil.messaging.current import current
from axil.messaging.delivery import Courier
from axil.messaging.dialect import Execute
from axil.messaging.lines import BATCH_BYTES, SUSPECT, Finished, Message, Outlook, Room
from axil.messaging.outcomes import Overtaken
from axil.messaging.starts import Starts

if TYPE_CHECKING:
    from axil.messaging.hub import Hub

_LINES = 32
"""Of one queue at a time. Each queue has its own, so a slow handler holds up no other."""
_SHORTEST_POLL, _LONGEST_POLL = 0.02, 0.2
_SWEEP_EVERY = 60.0
_OUTAGE_PAUSE = 1.0
_HELD_STARTS_PAUSE = 30.0


@attrs.define
class Claim:
    """A line that this worker is working through."""

    queue: str
    bytes: int
    until: float
    """When its lease ends."""
    began: float = attrs.field(factory=time.monotonic)
    """When, in real time, its present message was begun."""


class Relay:
    def __init__(self, hub: "Hub") -> None:
        self._hub, self._owner = hub, os.urandom(8).hex()
        self._limit = min(hub.concurrency, _LINES)
        self.bridge = None if hub.broker is None else Bridge(hub, hub.broker, self._owner)
        self.working: dict[str, Claim] = {}
        self._deliver = Courier(hub).deliver
        self._held_start: tuple[int | None, float] = (None, -math.inf)
        """The last start that could not be decrypted, and when to try it again."""
        self.next_due = math.inf
        self._finished: list[Finished] = []
        self._woken, self._passed = anyio.Event(), anyio.Event()
        self.passes = self.busy_passes = 0
        self.starting = self._stopping = False
        self._swept_at = -math.inf
        self._monitor = hub.monitors["relay"]
        self._stopped = anyio.Event()
        self._lines = anyio.CancelScope()

    def wake(self) -> None:
        self._woken.set()

    async def look(self) -> bool:
        """Have it go round, from the start. True if it found anything to do."""
        busy, until = self.busy_passes, self.passes + 2
        while self.passes < until and not self._stopped.is_set():
            self.wake()
            await self._passed.wait()
        return self.busy_passes != busy or self.starting or bool(self._finished)

    async def run(self) -> None:
        current.set(None)
        try:
            async with anyio.create_task_group() as self._tasks:
                self._lines = self._tasks.cancel_scope
                if self.bridge is not None:
                    self._tasks.start_soon(self.bridge.run)
                await supervise(self._monitor, self._loop)
                self._tasks.cancel_scope.cancel()
        finally:
            with anyio.CancelScope(shield=True), suppress(StoreError):
                # Whatever is not given back here is taken over when its lease ends.
                if self._finished:
                    await self._turn({})
                if self.bridge is not None:
                    await self.bridge.release()
            self._stopped.set()
            self._passed.set()

    async def drain(self, grace: float) -> None:
        """Begin no more messages, and give those under way `grace` seconds."""
        self._stopping = True
        self.wake()
        with anyio.move_on_after(grace):
            await self._stopped.wait()
        handlers = [each for each in self._hub.consumers.values() if isinstance(each, Handler)]
        for handler in handlers:
            handler.interrupt()
        while any(handler.calls for handler in handlers):  # Their leases are renewed meanwhile.
            await anyio.sleep(_SHORTEST_POLL)
        self._lines.cancel()

    async def _loop(self) -> None:
        poll = _SHORTEST_POLL
        while not self._stopping or self.working:
            self._woken, began = anyio.Event(), time.monotonic()
            try:
                busy = await self._pass()
            finally:
                self.passes += 1
                self._passed.set()
                self._passed = anyio.Event()
            self._monitor.worked()
            poll = _SHORTEST_POLL if busy else min(2 * poll, _LONGEST_POLL, self._hub.lease / 3)
            if self.working:
                # A pass costs as much for one message as for many, so let them gather.
                await anyio.sleep(min(2 * (time.monotonic() - began), _SHORTEST_POLL))
            if not busy:
                with anyio.move_on_after(min(poll, self.next_due - self._hub.now())):
                    await self._woken.wait()

    def _consumers(self) -> dict[str, Consumer]:
        bridges = [] if self.bridge is None else [self.bridge]
        return {c.queue: c for c in (*self._hub.consumers.values(), *bridges)}

    async def _pass(self) -> bool:
        hub = self._hub
        consumers = [queue for queue, consumer in self._consumers().items() if consumer.ready]
        database, queues = hub.database, hub.queues
        if self._stopping:
            return await self._turn({})
        await hub.subscribe()
        outlook = await database.run_sql(self._outlook, consumers, write=False)
        now, busy = hub.now(), False
        held, retry_at = self._held_start
        only_held = outlook.last_start == held and now < retry_at
        if outlook.last_start is not None and not (self.starting or only_held):
            self.starting = busy = True
            self._tasks.start_soon(self._start_runs)
        if outlook.events and (bodies := await database.run(queues.route, now)):
            hub.routed(bodies)
            busy = True
        room = self._room([q for q in consumers if outlook.due.get(q, math.inf) <= now])
        self.next_due = min((due for due in outlook.due.values() if due > now), default=math.inf)
        busy |= await self._turn(room)
        if now - self._swept_at >= _SWEEP_EVERY:
            more = await database.run(queues.sweep, now, hub.message_ttl)
            self._swept_at, busy = -math.inf if more else now, busy or more
        self.busy_passes += busy
        return busy

    def _outlook(self, execute: Execute, queues: list[str]) -> Outlook:
        asked = time.monotonic()
        outlook = lines.outlook(execute, queues, list(self._hub.catalog.sagas))
        self._hub.storage.clock.observe(asked, outlook.now)
        return outlook

    def _room(self, queues: list[str]) -> dict[str, Room]:
        room = dict.fromkeys(queues, Room(self._limit, BATCH_BYTES))
        for claim in self.working.values():
            if (left := room.get(claim.queue)) is not None:
                room[claim.queue] = Room(left.lines - 1, left.bytes - claim.bytes)
        return {queue: left for queue, left in room.items() if min(left) > 0}

    async def _turn(self, room: dict[str, Room]) -> bool:
        """Give back the finished lines, renew the others if that is due, and claim more."""
        hub, owner, finished = self._hub, self._owner, list(self._finished)
        working, soon = dict(self.working), hub.now() + hub.lease * 2 / 3
        kept = list(working) if any(0 < c.until < soon for c in working.values()) else []
        if not (finished or room or kept):
            return False

        def turn(execute: Execute) -> tuple[float, list[str], list[list[Message]]]:
            if finished or kept:
                lines.lock(execute, [*kept, *(done.line for done in finished)])
            now = hub.now()  # Read after the waits for the database, so that a lease is whole.
            until = now + hub.lease
            lines.give_back(execute, owner, finished, now)
            renewed = lines.renew(execute, owner, kept, until)
            return until, renewed, lines.claim(execute, owner, room, working, now, until)

        until, renewed, claimed = await hub.database.run_sql(turn)
        del self._finished[: len(finished)]
        for line in kept:
            working[line].until = until if line in renewed else 0
        consumers = self._consumers()
        for messages in claimed:
            claim = Claim(messages[0].queue, sum(len(m.body) for m in messages), until)
            self.working[messages[0].line] = claim
            self._tasks.start_soon(self._work, consumers[claim.queue], claim, messages)
        return bool(finished or claimed)

    async def _start_runs(self) -> None:
        hub = self._hub

        async def start() -> None:
            starts = Starts(hub)
            while not self._stopping and await starts.next_batch():
                pass
            if starts.last_held not in (None, self._held_start[0]):
                log(logging.WARNING, "A run cannot be started yet: %s", starts.why_held)
            self._held_start = (starts.last_held, hub.now() + _HELD_STARTS_PAUSE)

        try:
            await supervise(hub.monitors["starter"], start)
            hub.monitors["starter"].worked(again=False)
        finally:
            self.starting = False
            self.wake()

    async def _work(self, consumer: Consumer, claim: Claim, messages: list[Message]) -> None:
        line, pause = messages[0].line, 0.0
        delivered: list[int] = []
        try:
            for message in messages:
                if self._stopping:
                    break
                claim.began = time.monotonic()
                if (retry_in := await self._deliver(consumer, message)) is not None:
                    pause = retry_in
                    break
                if not consumer.acknowledges:
                    delivered.append(message.n)
                # A suspect is cleared before a later message can be taken for its fault.
                if message.cuts >= SUSPECT or claim.until <= self._hub.now():
                    break
        except Overtaken:
            pass
        except Exception as error:
            self._monitor.failed(error)
            pause = _OUTAGE_PAUSE
        finally:
            del self.working[line]
            self._finished.append(Finished(line, pause, delivered))
            self.wake()
