"""What is done with a message once it is first in its line."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection
from functools import partial
from typing import TYPE_CHECKING, Any

import anyio

from axil.codec import Codec
from axil.core.batcher import Batcher
from axil.core.caller import acting
from axil.core.cancellation import Cancellation, cancellations
from axil.core.compiled import CompiledSaga
from axil.core.identity import Token, digest
from axil.core.threads import in_thread
from axil.core.wrappers import Invoker, awaited
from axil.declarations import Event, MethodSpec, RetrySpec
from axil.errors import (
    ConfigurationError,
    Conflict,
    DefinitionError,
    InvalidState,
    PayloadError,
    Reject,
    RunNotFound,
)
from axil.machine import Answer
from axil.machine.state import Task
from axil.messaging import commands, names, refusals, statements, wire
from axil.messaging.calls import admit, stop_if_cancelled
from axil.messaging.current import Transaction, answered, emit
from axil.messaging.inbox import Receipt, first_id, is_tracked
from axil.messaging.lines import BATCH
from axil.messaging.outcomes import Overtaken, Unfit
from axil.messaging.subscribers import Subscriber
from axil.messaging.work import PROCEED, Work

if TYPE_CHECKING:
    from axil.messaging.hub import Hub
    from axil.messaging.lines import Message

_PATIENT = RetrySpec(attempts=None, max_delay=30.0)
"""For axil's own consumers, which only an outage fails. The time to live is their limit."""


class Consumer(ABC):
    retry = _PATIENT
    acknowledges = False
    """It removes each message itself. Otherwise that is done for the whole batch, afterwards."""
    ready = True
    runs_on_loop = False
    """It calls users' code on the event loop, and not only in a thread with a copied context."""

    def __init__(self, hub: "Hub", name: str, types: Collection[str]) -> None:
        self.hub, self.name, self.types = hub, name, types
        self.queue = names.queue_of(hub.app, name)

    @abstractmethod
    async def handle(self, message: "Message") -> None: ...

    def _opened(self, message: "Message") -> wire.Envelope:
        """Raises `Blocked` without the key."""
        envelope: wire.Envelope = _read(wire.load, wire.reveal(message.body, self.hub.cipher))
        return envelope.trusted_by(self.hub.source, has_broker=self.hub.broker is not None)

    def _subscribed(self, message: "Message") -> wire.Envelope:
        """The same, unless it was queued when the code named another type."""
        if message.type not in self.types:
            raise Unfit(f"{self.name} no longer subscribes to {message.type!r}.")
        return self._opened(message)


def _read(function: Callable[..., Any], *args: Any) -> Any:
    try:
        return function(*args)
    except PayloadError as error:
        raise Unfit(f"It cannot be decoded: {error}") from None


class Handler(Consumer):
    """A method with `@on_event`."""

    acknowledges = True

    def __init__(self, hub: "Hub", spec: MethodSpec, instance: object) -> None:
        assert spec.on_event is not None and spec.retry is not None
        super().__init__(hub, spec.name, [spec.on_event.type])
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
        self.types = {spec.on_event.type: self.subscriber}
        self.runs_on_loop = spec.is_async or not spec.transaction
        self._has_answered = self._interrupted = False
        self.calls: set[Cancellation] = set()
        """Those that are under way."""
        self._invoke_async = Invoker().invoke
        self._acknowledgements = Batcher(self._acknowledge, BATCH)
        try:
            self._codec = Codec(spec.payload_type)
        except PayloadError as error:
            raise DefinitionError(f"{spec.name}: its payload cannot be read. {error}") from None

    def body(self, envelope: wire.Envelope) -> Callable[[], Any]:
        """The call, with a fresh copy of the event."""
        method, parameter = getattr(self._instance, self.spec.method), self.spec.parameter
        if parameter is None:
            return partial(method)
        value = _read(envelope.event if self.spec.takes_event else envelope.payload, self._codec)
        return partial(method, **{parameter: value})

    async def handle(self, message: "Message") -> None:
        envelope = self._subscribed(message)
        hub, head = self.hub, envelope.head
        if head.extensions.get(wire.SKIPPED):
            return await self._remove(message)
        acting.set(head)
        answered.set([])
        if (payload := refusals.waiting(hub, message)) is None:
            try:
                await self._call_in_time(message, envelope)
                self._has_answered |= bool(answered.get())
                return None
            except Reject as refusal:
                # A service that does not use axil may have copied every attribute to its reply.
                settled = answered.get() or wire.is_reply(message.type, head.extensions)
                if settled or not {wire.REPLY, wire.FAILURE} <= head.extensions.keys():
                    raise Unfit(f"Reject: {refusal}") from None
                payload = refusals.payload_of(refusal)
        reply = _read(partial(Event, key=message.key), head.extensions[wire.FAILURE], payload)
        about = (hub, self.subscriber, message, head, payload, self._has_answered)
        await hub.database.run_sql(refusals.check, *about, write=False)
        # The refusal is the message's one effect, so that a copy of it cannot succeed later.
        await hub.database.transact_async(_Handling(self, message, envelope, partial(emit, reply)))

    async def _call_in_time(self, message: "Message", envelope: wire.Envelope) -> None:
        if self._interrupted:
            raise Overtaken
        with cancellations()() as block:
            self.calls.add(block)
            try:
                if self.spec.timeout is None:
                    return await self._call(message, envelope)
                with block.timeout(self.hub.clock, self.spec.timeout):
                    return await self._call(message, envelope)
                raise TimeoutError(f"it took longer than its timeout of {self.spec.timeout:g} s")
            except Exception as error:
                # After an interruption, this is what its clean-up raised, and uses no attempt.
                if isinstance(error, Reject) or not block.cancel_called:
                    raise
            finally:
                self.calls.remove(block)
        raise Overtaken

    def interrupt(self) -> None:
        """Cancel its calls and begin no more. Their messages are left for the next worker."""
        self._interrupted = True
        for block in self.calls:
            block.cancel()

    async def _call(self, message: "Message", envelope: wire.Envelope) -> None:
        database = self.hub.database
        if self.spec.transaction:
            await database.transact_async(_Handling(self, message, envelope))
            return
        body = self.body(envelope)
        if self.spec.is_async:
            await self._invoke_async(body, {})
        else:
            await awaited(await in_thread(body))
        if answered.get() and wire.FAILURE in envelope.head.extensions:
            with anyio.CancelScope(shield=True):
                note = partial(refusals.note, answered=True)
                await database.run_sql(note, self.hub, envelope.head)
        await self._remove(message)

    async def _remove(self, message: "Message") -> None:
        with anyio.CancelScope(shield=True):
            if message.n not in await self._acknowledgements.add(message.n):
                raise Overtaken

    async def _acknowledge(self, numbers: list[int]) -> set[int]:
        return await self.hub.database.run_sql(statements.acknowledge, numbers)


class _Handling(Work):
    """The inbox's mark first, and the message's removal last, in the handler's transaction."""

    marked = has_sql = True

    def __init__(
        self,
        handler: Handler,
        message: "Message",
        envelope: wire.Envelope,
        instead: Callable[[], None] | None = None,
    ) -> None:
        spec = handler.spec
        self._bodies: Callable[[], Callable[[], Any]] = lambda: instead or handler.body(envelope)
        is_async = spec.is_async and instead is None
        super().__init__(self._bodies(), spec.name, spec.outbox, is_async=is_async)
        self._subscriber, self._queued = handler.subscriber, message.created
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
        receipt = Receipt(transaction, self._subscriber, self._inbox, self._head)
        return receipt.admit(self._queued, refusing=self._refusing)

    def after(self, transaction: Transaction, value: Any) -> None:
        if not statements.acknowledge(transaction.execute, [self._n]):
            raise Overtaken
        stop_if_cancelled(self)


class Starter(Consumer):
    """A saga with `@on_event`. The run's id follows from the event's, so a copy starts nothing."""

    runs_on_loop = True

    def __init__(self, hub: "Hub", saga: CompiledSaga) -> None:
        assert saga.spec.on_event is not None
        super().__init__(hub, saga.spec.on_event.name, [saga.spec.on_event.type])
        self._saga = saga
        self._admitted, self._records = Batcher(self._find, BATCH), Batcher(self._record, BATCH)

    async def _find(self, marks: list[str]) -> set[str]:
        hub = self.hub
        return await hub.database.run_sql(statements.admitted, marks, hub.now(), write=False)

    async def _record(self, marks: list[str]) -> None:
        hub = self.hub
        await hub.database.run_sql(statements.record, marks, hub.now() + hub.inbox_ttl)

    async def handle(self, message: "Message") -> None:
        envelope = self._subscribed(message)
        saga, head, runtime = self._saga.spec.name, envelope.head, self.hub.runtime
        mark = digest(self.queue, head.source, first_id(head))[:32]
        if head.extensions.get(wire.SKIPPED) or mark in await self._admitted.add(mark):
            return
        id = f"{saga[:200]}-{mark}"
        input = _read(envelope.payload, self._saga.input)
        try:
            submission = runtime._submission(saga, input, id)
        except Exception as error:  # It may come from the saga's own key function.
            raise Unfit(f"{type(error).__name__}: {error}") from None
        try:
            await runtime._engine.start(submission.repeatable())
        except Conflict as error:
            raise Unfit(f"Conflict: {error}") from None
        # Afterwards, so that a crash loses no start. It outlasts a run that is purged.
        await self._records.add(mark)


class Replies(Consumer):
    """Answers the steps and compensations that wait for an event. It needs none of their code."""

    def __init__(self, hub: "Hub", types: Collection[str]) -> None:
        super().__init__(hub, names.REPLIES, types)

    async def handle(self, message: "Message") -> None:
        hub = self.hub
        extensions = _read(wire.load, message.body).head.extensions
        if extensions.get(wire.APP, hub.source) != hub.source:
            return  # Asked first, since another app's reply may need that app's key.
        if wire.REPLY not in extensions:
            subscribers = await hub.database.run(hub.queues.subscribers, write=False)
            if set(subscribers.get(message.type, ())) - {self.queue}:
                return  # It is an ordinary event too.
            raise Unfit(f"It has no {wire.REPLY!r} attribute. Copy that from the request.")
        try:
            await self._answer(Token.parse(str(extensions[wire.REPLY])), self._opened(message))
        except (ConfigurationError, RunNotFound, InvalidState, PayloadError) as error:
            raise Unfit(f"{type(error).__name__}: {error}") from None

    async def _answer(self, token: Token, envelope: wire.Envelope) -> None:
        runtime = self.hub.runtime
        state, step = await runtime._find(token.run_id, token.step)
        node = state.graph.nodes[state.graph.positions[step]]
        waits = node.waits("undo" if token.compensation else "do")
        result = reason = details = None
        task, paired = commands.task_of(state, step, token.execution), False
        if waits is None or envelope.head.type not in (waits.success, waits.failure):
            return  # It only descends from the request, and has inherited its token.
        if envelope.head.type == waits.failure:
            reason, details = refusals.read(envelope)
        elif not token.compensation:
            codec = runtime._codec(state, step)
            result = codec.coerce(envelope.payload(codec.codec), f"the answer to step {step!r}")
            result = codec.relay(envelope._data, envelope.writer) or result
            if task is not None:
                paired = await commands.is_paired(self.hub, state, step, task, envelope.head)
        elif envelope.head.extensions.get(wire.SKIPPED) and _was_carried_out(task):
            return  # The receiver that did so has an undo to run, and will reply.
        execution = (token.execution, token.round)
        answer = Answer(step, result, reason, token.compensation, execution, paired, details)
        await runtime._engine.send(token.run_id, answer)


def _was_carried_out(task: Task | None) -> bool:
    return task is not None and task.answer is not None and task.answer.paired


def consumers_of(hub: "Hub") -> dict[str, Consumer]:
    """Those of the runtime's services, by name."""
    found: dict[str, Consumer] = {}

    def add(consumer: Consumer, owner: str) -> None:
        if found.setdefault(consumer.name, consumer) is not consumer:
            raise DefinitionError(
                f"Two services have the handler {consumer.name!r}, one of them {owner}. Pass each "
                "once, or rename one with @on_event(type, name=...)."
            )

    replies: set[str] = set()
    for name, saga in hub.catalog.served.items():
        if saga.spec.on_event is not None:
            add(Starter(hub, saga), name)
        for node in saga.graph.nodes:
            waits = (node.wait, node.undo and node.undo.wait)
            replies |= {type for w in waits if w for type in (w.success, w.failure) if type}
    if replies:
        add(Replies(hub, replies), "")
    for spec, instance in hub.catalog.services:
        for method in spec.methods:
            if method.on_event is not None:
                add(Handler(hub, method, instance), spec.name)
    return found
