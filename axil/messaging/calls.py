"""Calls of decorated methods: by users' own code, and as steps and compensations."""

from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from typing import TYPE_CHECKING, Any

import anyio.from_thread

from axil.core.identity import digest
from axil.declarations import CompensationSpec, Event, InboxSpec, StepSpec, describe
from axil.declarations.binding import Invocation
from axil.errors import InvalidState, PayloadError
from axil.machine import Call
from axil.machine.events import DOUBT, NOTHING
from axil.machine.graph import UNDO
from axil.messaging import statements
from axil.messaging.current import Transaction
from axil.messaging.inbox import first_id, inbox_mark
from axil.messaging.returned import without_events
from axil.messaging.work import COMMIT, PROCEED, Work

if TYPE_CHECKING:
    from axil.core.caller import Attempt
    from axil.messaging.hub import Hub


def admit(transaction: Transaction, name: str, inbox: InboxSpec, event: Event) -> bool:
    """Record the event in this handler's inbox. False if it has already taken effect."""
    hub = transaction.hub
    mark, now = inbox_mark(hub.app, name, event.source or hub.source, first_id(event)), hub.now()
    ttl = hub.inbox_ttl if inbox.ttl is None else inbox.ttl
    return statements.admit(transaction.execute, mark, now, now + ttl)


class _InboxCall(Work):
    has_sql = True

    def __init__(self, invocation: Invocation, plain: Work) -> None:
        super().__init__(plain.body, plain.where, None, is_async=plain.is_async)
        self._invocation, method = invocation, invocation.method.__name__
        specs = describe(type(invocation.instance)).methods
        self.name = next((spec.name for spec in specs if spec.method == method), plain.where)

    def before(self, transaction: Transaction) -> Any:
        given = (*self._invocation.args, *self._invocation.kwargs.values())
        event = next((value for value in given if isinstance(value, Event)), None)
        if event is None:
            raise InvalidState(f"{self.where} has @inbox, so pass it the Event, which has an id.")
        if not admit(transaction, self.name, self._invocation.option, event):
            return None
        transaction.admitted.add(self.name)
        return PROCEED


def _work(invocation: Invocation, joined: Transaction | None, *, is_async: bool) -> Work:
    where = f"{type(invocation.instance).__name__}.{invocation.method.__name__}"
    if joined is not None and joined.is_async != is_async:
        raise InvalidState(
            f"{where} cannot join this transaction, since one of the two methods is `def` and the "
            "other `async def`. Make them alike."
        )
    body = partial(invocation.method, *invocation.args, **invocation.kwargs)
    outbox = invocation.option if invocation.kind == "outbox" else None
    work = Work(body, where, outbox, is_async=is_async)
    if invocation.kind != "inbox":
        return work
    guarded = _InboxCall(invocation, work)
    return work if joined is not None and guarded.name in joined.admitted else guarded


def _apart(work: Work, joined: Transaction) -> Any:
    """The caller may catch a failure and commit, and the inbox's mark must not outlive that."""
    return joined.savepoint() if isinstance(work, _InboxCall) else nullcontext()


def call(hub: "Hub", invocation: Invocation) -> Any:
    joined = hub.joined()
    work = _work(invocation, joined, is_async=False)
    if joined is None:
        return hub.database.transact(work)
    with joined.joining(work.where), _apart(work, joined):
        return work.perform(joined)


async def call_async(hub: "Hub", invocation: Invocation) -> Any:
    joined = hub.joined()
    work = _work(invocation, joined, is_async=True)
    if joined is None:
        if hub.on_loop():
            await hub.subscribe_bound()
        return await hub.database.transact_async(work)
    with joined.joining(work.where):
        async with _apart(work, joined):
            return await work.perform_async(joined)


def mark_of(call: Call, *, waits: bool) -> str:
    """Names one effect. Each request that a waiting body sends is an effect of its own."""
    undo = call.role == UNDO
    request = (call.execution, call.sends) if waits else None
    effect = (call.step, call.item, call.origin, undo, call.round * undo, request)
    return digest(call.saga, call.run_id, call.started_at, *effect)[:32]


def stop_if_cancelled(work: Work) -> None:
    """A thread cannot be cancelled, but it can decline to commit once its time is up."""
    if not work.is_async:
        anyio.from_thread.check_cancelled()


class _StepCall(Work):
    marked = has_sql = True

    def __init__(
        self,
        attempt: "Attempt",
        spec: StepSpec | CompensationSpec,
        arguments: Callable[[], dict[str, Any]],
    ) -> None:
        where, body = f"Step {attempt.call.step!r}", partial(attempt.function, **attempt.arguments)
        super().__init__(body, where, spec.outbox, is_async=spec.is_async)
        self._method, self._arguments = attempt.function, arguments
        self._attempt, self._codec = attempt, attempt.codec
        self._mark = mark_of(attempt.call, waits=spec.wait is not None)
        self._keeps_events = hasattr(getattr(spec, "return_type", None), "__required_keys__")
        self.reached_commit = False

    def renew(self) -> None:
        self.reached_commit |= self.phase == COMMIT
        self.body = partial(self._method, **self._arguments())

    def before(self, transaction: Transaction) -> Any:
        run_id = self._attempt.call.run_id
        free, result = transaction.hub.marks.take(transaction.execute, self._mark, run_id)
        if not free and result is None:
            self._attempt.retry_on = ()
            raise InvalidState("this attempt came after its step had been given up")
        return PROCEED if free else result

    def after(self, transaction: Transaction, value: Any) -> bytes:
        if self.outbox is not None and not self._keeps_events:
            value = without_events(value)
        try:
            what = self._attempt.what
            result = b"null" if self._codec is None else self._codec.encode(value, what)
            if len(result) > (limit := self._attempt.max_bytes):
                raise PayloadError(
                    f"{what} has {len(result):,} bytes, and this runtime carries {limit:,}. "
                    "Return a reference to it."
                )
        except PayloadError:
            self._attempt.retry_on = ()
            raise
        transaction.hub.marks.keep(transaction.execute, self._mark, result)
        stop_if_cancelled(self)
        return result


def atomic_step(
    hub: "Hub",
    attempt: "Attempt",
    spec: StepSpec | CompensationSpec,
    arguments: Callable[[], dict[str, Any]],
) -> Callable[[], Any]:
    """A body that commits its encoded result with its writes. `arguments` decodes them anew."""
    work = _StepCall(attempt, spec, arguments)

    async def body() -> Any:
        await hub.ready()
        try:
            result = await hub.database.transact_async(work)
        except Exception:
            attempt.effect = DOUBT if work.reached_commit or work.phase == COMMIT else NOTHING
            raise
        return await hub.marks.open(result, attempt.call)

    return body


async def check_step(hub: "Hub", call: Call, *, waits: bool) -> bytes | None:
    """The result that the step committed. If there is none, it never will."""
    await hub.ready()
    return await hub.marks.settle(mark_of(call, waits=waits), call)
