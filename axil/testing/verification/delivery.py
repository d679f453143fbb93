"""The events of one case. The real outbox and handlers run, and the schedule says when."""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any

import attrs

from axil.core.identity import Token
from axil.messaging import statements, wire
from axil.messaging.consumers import Consumer, Handler, Replies
from axil.messaging.lines import Message
from axil.messaging.starts import start_pending
from axil.testing.verification import faults
from axil.testing.verification.calls import SimulatedCalls, WaitingCall
from axil.testing.verification.fibers import Fiber
from axil.testing.verification.trace import MAX_ATTEMPTS, NeverEnds, in_family

if TYPE_CHECKING:
    from axil.messaging.hub import Hub
    from axil.messaging.relay import Relay


@attrs.define(eq=False)
class PendingEvent:
    """One event on its way to one handler."""

    consumer: Consumer
    body: bytes
    type: str
    key: str | None
    token: Token | None
    fault: str | None = None
    held: bool = False
    n: int | None = None
    """Its row in the handler's queue."""
    looks: int = 0
    """How often it has been put back, to wait for another event."""
    pause: float = 0.0
    due: float = 0.0
    """When its pause is over, by the run's clock."""

    @property
    def name(self) -> str:
        to = "the run" if isinstance(self.consumer, Replies) else self.consumer.name
        return f"{self.type} to {to}"


class SimulatedDelivery:
    def __init__(self, hub: "Hub", calls: SimulatedCalls) -> None:
        self._hub, self._calls = hub, calls
        self._committed: list[bytes] = []
        self._pending: list[PendingEvent] = []
        self._delivering: list[PendingEvent] = []
        self._count = 0
        # The queues' clock moves only while an event waits for another. So no event or inbox record
        # expires, however far a long wait takes the run's clock.
        self._now = hub.clock.now()
        hub.now = lambda: self._now
        hub.observer = lambda body, event: None if event else self._committed.append(body)

    async def collect(self) -> None:
        """Take up what transactions have committed: runs to start, and events."""
        if self._delivering:
            return
        while await start_pending(self._hub):
            pass
        bodies, self._committed = self._committed, []
        for body in bodies:
            head = wire.load(body).head
            reply = head.extensions.get(wire.REPLY)
            token = None if reply is None else Token.parse(str(reply))
            self._pending += [
                PendingEvent(consumer, body, head.type, head.key, token)
                for consumer in self._hub.consumers.values()
                if head.type in consumer.types
            ]
        # A handler that refuses a request looks in the other handlers' queues for it.
        if unqueued := [delivery for delivery in self._pending if delivery.n is None]:
            await self._hub.database.run(self._enqueue, unqueued)

    def deliverable(self) -> Iterator[PendingEvent]:
        """Events with one key reach a handler in order, and others in any."""
        busy, now = set(), self._calls.engine.now()
        for delivery in self._pending:
            partition = delivery if delivery.key is None else (delivery.consumer, delivery.key)
            resting = delivery.held or delivery.due > now
            if partition not in busy and not resting and delivery not in self._delivering:
                yield delivery
            busy.add(partition)

    @property
    def next_due(self) -> float:
        """When an event that waits for another is looked at again, unless one comes sooner."""
        now = self._calls.engine.now()
        return min((d.due for d in self._pending if d.due > now), default=math.inf)

    @property
    def most_looks(self) -> int:
        return max((delivery.looks for delivery in self._pending), default=0)

    def release(self) -> bool:
        """Let the events go that were held up. False if there are none."""
        held = [delivery for delivery in self._pending if delivery.held]
        for delivery in held:
            delivery.held = False
        return bool(held)

    def _request(self, delivery: PendingEvent) -> WaitingCall | None:
        request = None if delivery.token is None else self._calls.requests.get(delivery.token)
        return request if request and request.waiting and in_family(request.state) else None

    async def deliver(self, delivery: PendingEvent, fiber: Fiber) -> None:
        calls, subject = self._calls, f"the event {delivery.name}"
        kinds = []
        if delivery.fault is None and not delivery.looks:
            kinds = ["duplicate"] * isinstance(delivery.consumer, Handler)
            if kinds and (request := self._request(delivery)):
                late = faults.of_answer(calls.engine.states, request.state, request.call)
                kinds += ["late"] * ("late" in late)
        if (kind := calls.schedule.fault(kinds, delivery.name)) is not None:
            calls.trace.fault(subject, kind)
            delivery.fault, delivery.held = kind, kind == "late"
        if delivery.held:
            return
        self._count += not delivery.looks
        self._now += delivery.pause
        if self._count > MAX_ATTEMPTS:
            raise NeverEnds(f"its handlers have had {MAX_ATTEMPTS:,} events, and send more")
        self._delivering.append(delivery)
        try:
            pause = await self._handle(delivery)
        finally:
            self._delivering.remove(delivery)
        if pause is not None:
            if not delivery.looks:
                calls.trace.add(f"{subject} waits for another event")
            delivery.looks += 1
            delivery.pause, delivery.due = pause, calls.engine.now() + pause
            return
        calls.trace.add(f"{subject} is delivered")
        for other in self._pending:
            other.pause = other.due = 0.0
        if delivery.fault == "duplicate":
            delivery.fault, delivery.n, delivery.looks = "repeated", None, 0
        else:
            self._pending.remove(delivery)

    @cached_property
    def _relay(self) -> "Relay":
        from axil.messaging.relay import Relay

        return Relay(self._hub)

    async def _handle(self, delivery: PendingEvent) -> float | None:
        """Seconds until it is to be looked at again, if it has to wait for another event."""
        database, consumer = self._hub.database, delivery.consumer
        message = await database.run(self._read, delivery, write=False)
        while (pause := await self._relay._deliver(consumer, message)) is not None:
            before, message = message, await database.run(self._read, delivery, write=False)
            if message.attempts == before.attempts:
                return pause
            if message.attempts > MAX_ATTEMPTS:
                raise NeverEnds(f"the event {delivery.name} has failed {MAX_ATTEMPTS:,} times")
        if not consumer.acknowledges:
            await database.run_sql(statements.acknowledge, [message.n])
        return None

    def _enqueue(self, db: Any, deliveries: list[PendingEvent]) -> None:
        queues, now = self._hub.queues, self._now
        queues.enqueue(
            db, [(d.consumer.queue, d.type, d.key, d.body, now) for d in deliveries], now
        )
        table = queues.tables.messages
        rows = db.execute(table.select().order_by(table.c.n.desc()).limit(len(deliveries)))
        for delivery, row in zip(reversed(deliveries), rows, strict=True):
            delivery.n = row.n

    def _read(self, db: Any, delivery: PendingEvent) -> Message:
        table = self._hub.queues.tables.messages
        message = Message(*db.execute(table.select().filter_by(n=delivery.n)).one())
        # A message that has an error, even an empty one, is not waited for in real time.
        return message._replace(error=message.error or "")

    async def dead_letter(self) -> str | None:
        hub = self._hub
        if not hub.active:
            return None
        letters = await hub.database.run(hub.operations.dead_letters, None, 1, None, write=False)
        if not letters:
            return None
        letter = letters[0]
        return (
            f"The event {letter.type!r} for {letter.handler!r} is a dead letter, and would need a "
            f"person: {letter.reason!r}"
        )
