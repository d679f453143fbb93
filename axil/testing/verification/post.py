"""The events of one case. The real outbox and handlers run, and the schedule says when."""

from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any

import attrs

from axil.messaging import wire
from axil.messaging.consumers import Consumer, Handler, Replies
from axil.messaging.lines import Message
from axil.messaging.starts import start_pending
from axil.runtime.identity import Token
from axil.testing.verification import faults
from axil.testing.verification.calls import Calls, Request
from axil.testing.verification.lanes import Lane
from axil.testing.verification.story import MAX_ATTEMPTS, Endless, in_family

if TYPE_CHECKING:
    from axil.messaging.hub import Hub
    from axil.messaging.relay import Relay


@attrs.define(eq=False)
class Delivery:
    """One event on its way to one handler."""

    consumer: Consumer
    body: bytes
    type: str
    key: str | None
    token: Token | None
    fault: str | None = None
    held: bool = False

    @property
    def name(self) -> str:
        to = "the run" if isinstance(self.consumer, Replies) else self.consumer.name
        return f"{self.type} to {to}"


class Post:
    def __init__(self, hub: "Hub", calls: Calls) -> None:
        self._hub, self._calls = hub, calls
        self._committed: list[bytes] = []
        self._pending: list[Delivery] = []
        self._delivering: list[Delivery] = []
        self._count = 0
        hub.observer = lambda body, event: None if event else self._committed.append(body)

    async def collect(self) -> None:
        """Take up what transactions have committed: runs to start, and events."""
        if not self._hub.active or self._delivering:
            return
        while await start_pending(self._hub):
            pass
        bodies, self._committed = self._committed, []
        for body in bodies:
            head = wire.load(body).head
            reply = head.extensions.get(wire.REPLY)
            token = None if reply is None else Token.parse(str(reply))
            self._pending += [
                Delivery(consumer, body, head.type, head.key, token)
                for consumer in self._hub.consumers.values()
                if head.type in consumer.types
            ]

    def deliverable(self) -> Iterator[Delivery]:
        """Events with one key reach a handler in order, and others in any."""
        busy = set()
        for delivery in self._pending:
            line = delivery if delivery.key is None else (delivery.consumer, delivery.key)
            if line not in busy and not delivery.held and delivery not in self._delivering:
                yield delivery
            busy.add(line)

    def release(self) -> bool:
        """Let the events go that were held up. False if there are none."""
        held = [delivery for delivery in self._pending if delivery.held]
        for delivery in held:
            delivery.held = False
        return bool(held)

    def _request(self, delivery: Delivery) -> Request | None:
        request = None if delivery.token is None else self._calls.requests.get(delivery.token)
        return request if request and request.waiting and in_family(request.state) else None

    async def deliver(self, delivery: Delivery, lane: Lane) -> None:
        calls, subject = self._calls, f"the event {delivery.name}"
        kinds = []
        if delivery.fault is None:
            kinds = ["duplicate"] * isinstance(delivery.consumer, Handler)
            if kinds and (request := self._request(delivery)):
                late = faults.of_answer(calls.world.states, request.state, request.call)
                kinds += ["late"] * ("late" in late)
        if (kind := calls.schedule.fault(kinds, delivery.name)) is not None:
            calls.story.fault(subject, kind)
            delivery.fault, delivery.held = kind, kind == "late"
        if delivery.held:
            return
        self._count += 1
        if self._count > MAX_ATTEMPTS:
            raise Endless(f"its handlers have had {MAX_ATTEMPTS:,} events, and send more")
        self._delivering.append(delivery)
        try:
            await self._handle(delivery)
        finally:
            self._delivering.remove(delivery)
        calls.story.add(f"{subject} is delivered")
        if kind is None:
            self._pending.remove(delivery)

    @cached_property
    def _relay(self) -> "Relay":
        from axil.messaging.relay import Relay

        return Relay(self._hub)

    async def _handle(self, delivery: Delivery) -> None:
        message = await self._hub.database.run(self._enqueue, delivery)
        while await self._relay._deliver(delivery.consumer, message) is not None:
            message = message._replace(attempts=message.attempts + 1)
            if message.attempts > MAX_ATTEMPTS:
                raise Endless(f"the event {delivery.name} has failed {MAX_ATTEMPTS:,} times")

    def _enqueue(self, db: Any, delivery: Delivery) -> Message:
        queues, now = self._hub.queues, self._hub.clock.now()
        queue, table = delivery.consumer.queue, queues.tables.messages
        queues.enqueue(db, [(queue, delivery.type, delivery.key, delivery.body, now)], now)
        return Message(*db.execute(table.select().order_by(table.c.n.desc()).limit(1)).one())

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
