"""Calls the `@on_event` method for a message that is first in its partition."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection
from functools import partial
from typing import Any

import anyio

from axil.codec import Codec
from axil.core.batcher import Batcher
from axil.core.caller import acting
from axil.core.cancellation import Cancellation, cancellations
from axil.core.clock import Clock
from axil.core.threads import in_thread
from axil.core.wrappers import Invoker, awaited
from axil.declarations import Event, MethodSpec, RetrySpec
from axil.errors import DefinitionError, PayloadError, Reject
from axil.messaging import leases, wire
from axil.messaging.calls import stop_if_cancelled
from axil.messaging.database.engines import Database
from axil.messaging.messages import BATCH, LeaseLost, PermanentFailure, QueuedMessage, queue_of
from axil.messaging.options import App
from axil.messaging.pairing import refusals
from axil.messaging.pairing.inbox import TrackedEvent, admit, is_tracked
from axil.messaging.subscriptions import Subscriber
from axil.messaging.transaction import PROCEED, Transaction, Work, answered, emit
from axil.sql.statements import Sql

_PATIENT = RetrySpec(attempts=None, max_delay=30.0)
"""The retries of axil's own consumers, which only an outage fails. The time to live ends them."""


class Consumer(ABC):
    """Takes the messages of one queue: a `Handler`, a `Starter`, `Replies` or the `Bridge`."""

    subscriber: Subscriber | None = None
    retry = _PATIENT
    acknowledges = False
    """Whether it removes each message itself. Otherwise the relay removes the whole batch."""
    ready = True
    runs_on_loop = False
    """Whether it calls users' code on the event loop, where the context is not copied."""

    def __init__(self, app: App, database: Database, name: str, types: Collection[str]) -> None:
        self._app, self._database, self.name, self.types = app, database, name, types
        self.queue = queue_of(app.name, name)

    @abstractmethod
    async def handle(self, message: QueuedMessage) -> None: ...

    def _opened(self, message: QueuedMessage) -> wire.Envelope:
        """Decrypt and parse the message. Raises `Blocked` without the key."""
        envelope: wire.Envelope = decoded(wire.load, wire.reveal(message.body, self._app.cipher))
        return envelope.trusted_by(self._app.source, has_broker=self._app.has_broker)

    def _subscribed(self, message: QueuedMessage) -> wire.Envelope:
        """Open the message, unless it was queued when the code named another type."""
        if message.type not in self.types:
            raise PermanentFailure(f"{self.name} no longer subscribes to {message.type!r}.")
        return self._opened(message)


def decoded(function: Callable[..., Any], *args: Any) -> Any:
    try:
        return function(*args)
    except PayloadError as error:
        raise PermanentFailure(f"It cannot be decoded: {error}") from None


class Handler(Consumer):
    """A method with `@on_event`."""

    acknowledges = True
    subscriber: Subscriber

    def __init__(
        self,
        app: App,
        database: Database,
        spec: MethodSpec,
        instance: object,
        clock: Clock,
        recent_subscribers: Callable[[Sql], list[Subscriber]],
    ) -> None:
        assert spec.on_event is not None and spec.retry is not None
        super().__init__(app, database, spec.name, [spec.on_event.type])
        self.spec, self._instance, self.retry = spec, instance, spec.retry
        self.subscriber = Subscriber(
            self.queue,
            spec.on_event.type,
            type(instance).__name__,
            transaction=spec.transaction,
            inbox=spec.inbox is not None,
            outbox=spec.outbox is not None,
            emits=None if spec.outbox is None else spec.outbox.emits,
        )
        self._clock, self.recent_subscribers = clock, recent_subscribers
        self.runs_on_loop = spec.is_async or not spec.transaction
        self._has_answered = self._interrupted = False
        self.calls: set[Cancellation] = set()
        """The calls that are under way."""
        self._invoke_async = Invoker().invoke
        self._acknowledgements = Batcher(self._acknowledge, BATCH)
        try:
            self._codec = Codec(spec.payload_type)
        except PayloadError as error:
            raise DefinitionError(f"{spec.name}: its payload cannot be read. {error}") from None

    def body(self, envelope: wire.Envelope) -> Callable[[], Any]:
        """Return the call, with a fresh copy of the event."""
        method, parameter = getattr(self._instance, self.spec.method), self.spec.parameter
        if parameter is None:
            return partial(method)
        value = decoded(envelope.event if self.spec.takes_event else envelope.payload, self._codec)
        return partial(method, **{parameter: value})

    async def handle(self, message: QueuedMessage) -> None:
        envelope = self._subscribed(message)
        app, head = self._app, envelope.head
        if head.extensions.get(wire.SKIPPED):
            return await self._remove(message)
        acting.set(head)
        answered.set([])
        if (payload := refusals.waiting(app, message)) is None:
            try:
                await self._call_in_time(message, envelope)
                self._has_answered |= bool(answered.get())
                return None
            except Reject as refusal:
                # A service that does not use axil may have copied every attribute to its reply.
                settled = answered.get() or wire.is_reply(message.type, head.extensions)
                if settled or not {wire.REPLY, wire.FAILURE} <= head.extensions.keys():
                    raise PermanentFailure(f"Reject: {refusal}") from None
                payload = refusals.payload_of(refusal)
        reply = decoded(partial(Event, key=message.key), head.extensions[wire.FAILURE], payload)
        about = (app, self.subscriber, message, head, payload, self._has_answered)
        await self._database.run(refusals.check, *about, write=False)
        # The refusal is the message's one effect, so that a copy of it cannot succeed later.
        await self._database.transact(_HandlerCall(self, message, envelope, partial(emit, reply)))

    async def _call_in_time(self, message: QueuedMessage, envelope: wire.Envelope) -> None:
        if self._interrupted:
            raise LeaseLost
        with cancellations()() as block:
            self.calls.add(block)
            try:
                if self.spec.timeout is None:
                    return await self._call(message, envelope)
                with block.timeout(self._clock, self.spec.timeout):
                    return await self._call(message, envelope)
                raise TimeoutError(f"it took longer than its timeout of {self.spec.timeout:g} s")
            except Exception as error:
                # After an interruption, this is what its clean-up raised, and uses no attempt.
                if isinstance(error, Reject) or not block.cancel_called:
                    raise
            finally:
                self.calls.remove(block)
        raise LeaseLost

    def interrupt(self) -> None:
        """Cancel its calls and begin no more. Their messages are left for the next worker."""
        self._interrupted = True
        for block in self.calls:
            block.cancel()

    async def _call(self, message: QueuedMessage, envelope: wire.Envelope) -> None:
        if self.spec.transaction:
            await self._database.transact(_HandlerCall(self, message, envelope))
            return
        body = self.body(envelope)
        if self.spec.is_async:
            await self._invoke_async(body, {})
        else:
            await awaited(await in_thread(body))
        if answered.get() and wire.FAILURE in envelope.head.extensions:
            with anyio.CancelScope(shield=True):
                note = partial(refusals.note, answered=True)
                await self._database.run(note, self._app, envelope.head)
        await self._remove(message)

    async def _remove(self, message: QueuedMessage) -> None:
        with anyio.CancelScope(shield=True):
            if message.n not in await self._acknowledgements.add(message.n):
                raise LeaseLost

    async def _acknowledge(self, numbers: list[int]) -> set[int]:
        return await self._database.run(leases.acknowledge, numbers)


class _HandlerCall(Work):
    """The handler's work, which writes the inbox's receipt first and removes the message last."""

    has_receipt = True

    def __init__(
        self,
        handler: Handler,
        message: QueuedMessage,
        envelope: wire.Envelope,
        instead: Callable[[], None] | None = None,
    ) -> None:
        spec = handler.spec
        self._bodies: Callable[[], Callable[[], Any]] = lambda: instead or handler.body(envelope)
        is_async = spec.is_async and instead is None
        super().__init__(self._bodies(), spec.name, spec.outbox, is_async=is_async)
        self._handler, self._queued = handler, message.created
        self._refusing = instead is not None
        self._inbox, self._n, self._head = spec.inbox, message.n, envelope.head

    def renew(self) -> None:
        self.body = self._bodies()

    def before(self, transaction: Transaction) -> Any:
        if not self._admit(transaction):
            return self.after(transaction, None)
        transaction.admitted.add(self.where)
        return PROCEED

    def _admit(self, transaction: Transaction) -> bool:
        if self._inbox is None:
            return True
        if not is_tracked(self._head):
            return admit(transaction, self.where, self._inbox, self._head)
        subscriber, recent = self._handler.subscriber, self._handler.recent_subscribers
        tracked = TrackedEvent(transaction, subscriber, self._inbox, self._head, recent)
        return tracked.admit(self._queued, refusing=self._refusing)

    def after(self, transaction: Transaction, value: Any) -> None:
        if not leases.acknowledge(transaction.sql, [self._n]):
            raise LeaseLost
        stop_if_cancelled(self)
