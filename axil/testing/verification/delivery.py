"""The events of one case. The real outbox and handlers run, and the schedule says when."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

import attrs

from axil.core.identity import Token
from axil.messaging import wire
from axil.messaging.messages import REPLIES, QueuedMessage
from axil.messaging.service import Messaging
from axil.testing.verification import faults
from axil.testing.verification.calls import SimulatedCalls, WaitingCall
from axil.testing.verification.fibers import Fiber
from axil.testing.verification.trace import MAX_ATTEMPTS, NeverEnds, in_family

if TYPE_CHECKING:
    from axil.messaging.handlers import Consumer
    from axil.sql.statements import Sql


@attrs.define(eq=False)
class PendingEvent:
    """One event on its way to one handler."""

    consumer: "Consumer"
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
        to = "the run" if self.consumer.name == REPLIES else self.consumer.name
        return f"{self.type} to {to}"


class SimulatedDelivery:
    def __init__(self, messaging: Messaging, calls: SimulatedCalls, now: float) -> None:
        self._messaging, self._calls = messaging, calls
        self._committed: list[bytes] = []
        self._pending: list[PendingEvent] = []
        self._delivering: list[PendingEvent] = []
        self._count = 0
        # The queues' clock moves only while an event waits for another. So no event or inbox record
        # expires, however far a long wait takes the run's clock.
        self.now = now
        messaging.listener = lambda body, event: None if event else self._committed.append(body)

    async def collect(self) -> None:
        """Take up what transactions have committed: runs to start, and events."""
        if self._delivering:
            return
        parts = self._messaging.parts
        while (sweep := await parts.starts.start_all()).last and sweep.last_held is None:
            pass
        bodies, self._committed = self._committed, []
        for body in bodies:
            head = wire.load(body).head
            reply = head.extensions.get(wire.REPLY)
            token = None if reply is None else Token.parse(str(reply))
            self._pending += [
                PendingEvent(consumer, body, head.type, head.key, token)
                for consumer in parts.subscriptions.consumers.values()
                if head.type in consumer.types
            ]
        # A handler that refuses a request looks in the other handlers' queues for it.
        if unqueued := [delivery for delivery in self._pending if delivery.n is None]:
            await parts.database.run(self._enqueue, unqueued)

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
            kinds = ["duplicate"] * (delivery.consumer.subscriber is not None)
            if kinds and (request := self._request(delivery)):
                late = faults.of_answer(calls.engine.states, request.state, request.call)
                kinds += ["late"] * ("late" in late)
        if (kind := calls.schedule.fault(kinds, delivery.name)) is not None:
            calls.trace.fault(subject, kind)
            delivery.fault, delivery.held = kind, kind == "late"
        if delivery.held:
            return
        self._count += not delivery.looks
        self.now += delivery.pause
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

    async def _handle(self, delivery: PendingEvent) -> float | None:
        """Seconds until it is to be looked at again, if it has to wait for another event."""
        from axil.messaging import leases  # It loads SQLAlchemy, which a plain saga does not need.

        parts, consumer = self._messaging.parts, delivery.consumer
        database = parts.database
        message = await database.run(self._read, delivery, write=False)
        while (pause := await parts.dispatcher.deliver(consumer, message)) is not None:
            before, message = message, await database.run(self._read, delivery, write=False)
            if message.attempts == before.attempts:
                return pause
            if message.attempts > MAX_ATTEMPTS:
                raise NeverEnds(f"the event {delivery.name} has failed {MAX_ATTEMPTS:,} times")
        if not consumer.acknowledges:
            await database.run(leases.acknowledge, [message.n])
        return None

    def _enqueue(self, sql: "Sql", deliveries: list[PendingEvent]) -> None:
        copies = [(d.consumer.queue, d.type, d.key, d.body, self.now) for d in deliveries]
        self._messaging.parts.queues.enqueue(sql, copies, self.now)
        rows = sql(
            lambda t, count: t.messages.select().order_by(t.messages.c.n.desc()).limit(count),
            len(copies),
        )
        for delivery, row in zip(reversed(deliveries), rows, strict=True):
            delivery.n = row[0]

    def _read(self, sql: "Sql", delivery: PendingEvent) -> QueuedMessage:
        [row] = sql(lambda t, n: t.messages.select().filter_by(n=n), delivery.n)
        message = QueuedMessage(*row)
        # A message that has an error, even an empty one, is not waited for in real time.
        return message._replace(error=message.error or "")

    async def dead_letter(self) -> str | None:
        if not self._messaging.active:
            return None
        parts = self._messaging.parts
        letters = await parts.database.run(parts.admin.dead_letters, None, 1, None, write=False)
        if not letters:
            return None
        letter = letters[0]
        return (
            f"The event {letter.type!r} for {letter.handler!r} is a dead letter, and would need a "
            f"person: {letter.reason!r}"
        )
