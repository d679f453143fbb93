"""Calls of decorated methods: by users' own code, and as steps and compensations."""

import logging
from collections.abc import Awaitable, Callable, Collection
from functools import partial
from typing import Any

import anyio
import anyio.from_thread
import attrs

from axil.core.caller import Attempt
from axil.core.health import LoopMonitors
from axil.core.identity import digest
from axil.core.logs import log
from axil.core.runs import Runs
from axil.declarations import CompensationSpec, Event, StepSpec, describe
from axil.declarations.binding import Invocation
from axil.errors import Blocked, InvalidState, PayloadError, RunNotFound
from axil.machine import Call
from axil.machine.events import DOUBT, NOTHING
from axil.machine.graph import UNDO
from axil.messaging.database import receipts
from axil.messaging.database.engines import Database
from axil.messaging.messages import BATCH
from axil.messaging.options import App
from axil.messaging.pairing.inbox import admit
from axil.messaging.returned import without_events
from axil.messaging.subscriptions import Subscriptions
from axil.messaging.transaction import COMMIT, PROCEED, Transaction, Work, joined


@attrs.define
class Calls:
    _app: App
    _database: Database
    _subscriptions: Subscriptions
    _runs: Runs
    _monitors: LoopMonitors
    _prepared: anyio.Event
    """This is set once the tables exist. The engine may begin a step before that."""
    _has_checked_orphans: bool = False

    async def call(self, invocation: Invocation, *, is_async: bool) -> Any:
        """Call a method that has `@transaction`, `@outbox` or `@inbox`, for the user's own code."""
        where = f"{type(invocation.instance).__name__}.{invocation.method.__name__}"
        transaction = joined(self._app)
        if transaction is not None and transaction.is_async != is_async:
            raise InvalidState(
                f"{where} cannot join this transaction, since one of the two methods is `def` and "
                "the other `async def`. Make them alike."
            )
        body = partial(invocation.method, *invocation.args, **invocation.kwargs)
        outbox = invocation.option if invocation.kind == "outbox" else None
        work = Work(body, where, outbox, is_async=is_async)
        if invocation.kind == "inbox":
            guarded = _InboxCall(invocation, work)
            work = work if transaction and guarded.name in transaction.admitted else guarded
        if transaction is not None:
            # The caller may catch a failure and commit, and an inbox's receipt must not survive it.
            return await transaction.join(work, savepoint=isinstance(work, _InboxCall))
        if is_async and self._database.on_loop():
            await self._subscriptions.store_bound()
        return await self._database.transact(work, blocking=not is_async)

    def atomic_step(
        self,
        attempt: Attempt,
        spec: StepSpec | CompensationSpec,
        arguments: Callable[[], dict[str, Any]],
    ) -> Callable[[], Awaitable[bytes]]:
        work = _StepCall(attempt, spec, arguments)

        async def body() -> bytes:
            if not self._prepared.is_set():
                await self._prepared.wait()
            try:
                result = await self._database.transact(work)
            except Exception:
                attempt.effect = DOUBT if work.reached_commit or work.phase == COMMIT else NOTHING
                raise
            return await self.decrypt_result(result, attempt.call)

        return body

    async def check_step(self, call: Call, *, waits: bool) -> bytes | None:
        await self._prepared.wait()
        id = receipt_of(call, waits=waits)
        _, result = await self._database.run(receipts.take, self._app, id, call.run_id)
        return None if result is None else await self.decrypt_result(result, call)

    async def decrypt_result(self, result: bytes, call: Call) -> bytes:
        """Without the key this never returns. The step has happened, so it must not fail."""
        try:
            return self._app.cipher.decrypt(result)
        except Blocked as error:
            why = Blocked(
                f"the result of step {call.step!r} of run {call.run_id!r} is held: {error}"
            )
        log(logging.ERROR, "%s", why, run_id=call.run_id, saga=call.saga, step=call.step)
        self._monitors["step results"].failed(why)
        await anyio.sleep_forever()
        raise AssertionError

    async def forget_runs(self, ids: Collection[str]) -> None:
        """Remove the receipts of purged runs and, once, any that a crash during a purge left."""
        await self._forget(ids)
        after = ""
        while not (self._has_checked_orphans or self._app.store):
            orphans = await self._database.run(receipts.orphaned_runs, after, BATCH, write=False)
            await self._forget(orphans)
            self._has_checked_orphans, after = len(orphans) < BATCH, "".join(orphans[-1:])

    async def _forget(self, ids: Collection[str]) -> None:
        # The receipts are read first. If the id is free after that, none of them is a new run's.
        by_run, spent = await self._database.run(receipts.of_runs, self._app, ids, write=False), []
        for run, found in by_run.items():
            try:
                await self._runs.get(run)
            except RunNotFound:
                spent += found
        if spent:
            await self._database.run(receipts.remove, spent)


class _InboxCall(Work):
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


def receipt_of(call: Call, *, waits: bool) -> str:
    """Return the id of one effect. Each request that a waiting body sends is its own effect."""
    undo = call.role == UNDO
    request = (call.execution, call.sends) if waits else None
    effect = (call.step, call.item, call.origin, undo, call.round * undo, request)
    return digest(call.saga, call.run_id, call.started_at, *effect)[:32]


def stop_if_cancelled(work: Work) -> None:
    """A thread cannot be cancelled, but it can decline to commit once its time is up."""
    if not work.is_async:
        anyio.from_thread.check_cancelled()


class _StepCall(Work):
    has_receipt = True

    def __init__(
        self,
        attempt: Attempt,
        spec: StepSpec | CompensationSpec,
        arguments: Callable[[], dict[str, Any]],
    ) -> None:
        where, body = f"Step {attempt.call.step!r}", partial(attempt.function, **attempt.arguments)
        super().__init__(body, where, spec.outbox, is_async=spec.is_async)
        self._method, self._arguments = attempt.function, arguments
        self._attempt, self._codec = attempt, attempt.codec
        self._receipt = receipt_of(attempt.call, waits=spec.wait is not None)
        self._keeps_events = hasattr(getattr(spec, "return_type", None), "__required_keys__")
        self.reached_commit = False

    def renew(self) -> None:
        self.reached_commit |= self.phase == COMMIT
        self.body = partial(self._method, **self._arguments())

    def before(self, transaction: Transaction) -> Any:
        run_id = self._attempt.call.run_id
        free, result = receipts.take(transaction.sql, transaction.app, self._receipt, run_id)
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
        receipts.set_result(transaction.sql, transaction.app, self._receipt, result)
        stop_if_cancelled(self)
        return result
