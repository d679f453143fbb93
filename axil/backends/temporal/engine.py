"""The `Engine` that a Temporal server and its workers make together."""

import asyncio
import sys
from collections import Counter, OrderedDict
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager, suppress
from functools import partial

import anyio
import attrs
import sniffio
from temporalio.api.enums.v1 import PendingActivityState

from axil import machine
from axil.backends.temporal import listing, reading, wire
from axil.backends.temporal.activities import Activities
from axil.backends.temporal.client import RunClient
from axil.backends.temporal.followers import POLL, RunHistoryFollower, SagaHistoryFollower
from axil.backends.temporal.reading import Execution
from axil.backends.temporal.server import TemporalServer, retry
from axil.backends.temporal.wire import ExecutionId
from axil.backends.temporal.workers import Workers
from axil.backends.temporal.workflow import WorkerContext
from axil.core.engine import Follower, Query, Settings, Snapshot, Submission, unsure_start
from axil.core.loops import threadsafe_scheduler
from axil.errors import Blocked, Conflict, NotConnected, RunNotFound, StoreError, Unsupported
from axil.machine import Call, Control, Note, Progress, State
from axil.machine.graph import DO, PLAN

_MIN_LEASE = 1.0
"""The server's timers are no finer than this."""
_WAIT_FOR_CLOSE = {True: 5.0, False: POLL}
"""How long `run` only waits for the workflow to close, by whether the saga is served here."""
_RECENT, _LAG = 100, 10.0
"""Temporal's listings lag, so `runs` adds this many runs that were started or controlled here
within this many seconds."""
_TERMINATED = "its workflow was terminated in Temporal; cancel() undoes it, and resume() goes on"
_CLOSED = "The runtime has been closed. Its runs go on with the next worker."


@attrs.define(eq=False)
class _RunWaiter:
    hinted: anyio.CancelScope = attrs.Factory(anyio.CancelScope)
    exceptions: dict[str, BaseException] = attrs.Factory(dict)
    """What each step last raised in this process."""


class TemporalEngine:
    def __init__(self, server: TemporalServer, settings: Settings) -> None:
        self._server, self._settings = server, settings
        for saga in settings.catalog.sagas.values():
            if saga.spec.key is not None:
                raise _no_keys(saga.spec.name)
        self._client = RunClient(server, settings)
        self._activities = Activities(server, self._client, settings, self._raised)
        self._waiters: dict[str, set[_RunWaiter]] = {}
        self._waits: set[anyio.CancelScope] = set()
        self._recent: OrderedDict[str, float] = OrderedDict()
        self._closed = False

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        if sniffio.current_async_library() != "asyncio":
            raise Unsupported(
                "Temporal's client runs on asyncio only. Under trio, use the blocking API from a "
                "thread, or sqlite:// or memory://."
            )
        await self._server.connect()
        rested = partial(threadsafe_scheduler(), self._rested)
        context = WorkerContext(max(self._settings.lease, _MIN_LEASE), rested)
        if self._settings.moved is not None:
            context = attrs.evolve(context, moved=self._settings.moved)
        self._workers = Workers(self._server, self._settings, self._activities, context)
        watch = asyncio.create_task(self._workers.watch())
        try:
            self._workers.start()
            await anyio.lowlevel.checkpoint()  # A worker must have begun before it can be stopped.
            yield
        finally:
            watch.cancel()
            await self._workers.drain(0)
            self._closed = True
            for scope in self._waits:
                scope.cancel()

    async def drain(self, grace: float) -> None:
        await self._workers.drain(grace)

    @asynccontextmanager
    async def _while_open(self) -> AsyncIterator[None]:
        with anyio.CancelScope() as scope:
            self._waits.add(scope)
            try:
                if self._closed:
                    raise NotConnected(_CLOSED)
                yield
                return
            finally:
                self._waits.discard(scope)
        raise NotConnected(_CLOSED)

    def _rested(self, id: str) -> None:
        for waiter in self._waiters.get(id, ()):
            waiter.hinted.cancel()

    def _raised(self, call: Call, error: BaseException) -> None:
        if call.role in (DO, PLAN):
            for waiter in self._waiters.get(call.run_id, ()):
                waiter.exceptions[call.step] = error

    def _note_recent(self, id: str) -> None:
        self._recent[id] = self._settings.clock.now()
        self._recent.move_to_end(id)
        if len(self._recent) > _RECENT:
            self._recent.popitem(last=False)

    async def start(self, submission: Submission) -> None:
        if not submission.stored:
            await self._create(submission)

    async def _create(self, submission: Submission) -> ExecutionId | None:
        graph, id = submission.graph, submission.started.id
        if submission.started.key is not None:
            raise _no_keys(graph.saga)
        try:
            address = await self._client.create(graph, submission.started)
        except StoreError as error:
            raise unsure_start(id, error) from None
        if address is None:
            try:
                submission.check((await reading.latest(self._server, id)).state)
            except RunNotFound:
                raise Conflict(f"The id {id!r} is taken by another workflow.") from None
        submission.stored = True
        self._note_recent(id)
        return address

    async def run(self, submission: Submission) -> Snapshot:
        return await self.wait(submission.started.id, submission)

    async def wait(self, id: str, submission: Submission | None = None) -> Snapshot:
        waiter, state = _RunWaiter(), None
        self._waiters.setdefault(id, set()).add(waiter)
        try:
            async with self._while_open(), self._activities.slot_released():
                if submission is not None and (address := await self._create(submission)):
                    # Most runs end soon, and following each event costs the server a read.
                    served = submission.graph.saga in self._settings.catalog.instances
                    waiter.hinted.deadline = anyio.current_time() + _WAIT_FOR_CLOSE[served]
                    with waiter.hinted, suppress(StoreError):
                        state = await reading.final_state(self._server, address)
                state = state or await retry(partial(self._wait_for_rest, id))
        finally:
            self._waiters[id].discard(waiter)
            if not self._waiters[id]:
                del self._waiters[id]
        error = machine.error_of(state)
        cause = waiter.exceptions.get(error.step or "") if error else None
        same = error and type(cause).__name__ == error.type
        return Snapshot(Progress.of(state), None, cause if same else None)

    async def _wait_for_rest(self, id: str) -> State:
        """After a failure, the caller starts afresh, since the server may refuse the page token."""
        while True:
            execution = await reading.latest(self._server, id)
            if execution.run.frozen and execution.state.status not in machine.AT_REST:
                raise Blocked(f"Run {id!r} will not come to rest: {_TERMINATED}.")
            while not (execution.closed or execution.state.status in machine.AT_REST):
                await execution.read_on()
            if execution.state.status in machine.AT_REST:
                return execution.state

    async def get(self, id: str) -> Snapshot:
        try:
            execution = await reading.latest(self._server, id)
        except Blocked as error:
            return Snapshot(Progress.of(await reading.unread(self._server, id)), str(error))
        return Snapshot(Progress.of(execution.state), await self._blocked(execution))

    async def _blocked(self, execution: Execution) -> str | None:
        state, address = execution.state, execution.address
        if execution.run.frozen:
            return _TERMINATED
        if execution.closed:
            return None
        if not execution.taken and self._settings.worker:
            if state.graph.saga not in self._settings.catalog.instances:
                return f"no worker has taken it, and this one has no saga {state.graph.saga!r}"
        elif (state.running or state.outgoing) and (
            description := await self._server.describe(address.workflow_id)
        ):
            for pending in description.raw_description.pending_activities:
                begun = pending.state == PendingActivityState.PENDING_ACTIVITY_STATE_STARTED
                failure = pending.last_failure
                if not begun and failure.application_failure_info.type == wire.BLOCKED:
                    return self._settings.cipher.decrypt(failure.message.encode()).decode()
        return None

    async def runs(self, query: Query) -> list[Snapshot]:
        before = (query.started_before or float("inf"), "")
        if query.after is not None:
            after = (await self.get(query.after)).state
            before = min(before, (after.started_at, after.id))
        now, read = self._settings.clock.now(), {}
        for id in [id for id, at in self._recent.items() if at > now - _LAG]:
            with suppress(RunNotFound):
                read[id] = await self.get(id)
        recent = [(snapshot.state.started_at, id) for id, snapshot in read.items()]
        found: dict[str, Snapshot] = {}
        async with aclosing(listing.candidates(self._server, query, recent, now)) as keys:
            async for key in keys:
                if key < before and (id := key[1]) not in found:
                    with suppress(RunNotFound):
                        snapshot = read.get(id) or await self.get(id)
                        if _matches(snapshot, query):
                            found[id] = snapshot
                    if len(found) == query.limit:
                        break
        return list(found.values())

    async def counts(self, saga: str | None) -> dict[str, int]:
        """Temporal does not know a run's status, so this reads every run."""
        counts: Counter[str] = Counter()
        for snapshot in await self.runs(Query(saga=saga, limit=sys.maxsize)):
            counts[snapshot.state.status] += 1
            counts["blocked"] += snapshot.blocked is not None
            counts["unconfirmed"] += bool(machine.unconfirmed(snapshot.state))
            counts["failing"] += machine.failing(snapshot.state)
        return dict(+counts)

    async def open_counts(self) -> dict[str, int]:
        return await listing.open_counts(self._server)

    async def history(self, id: str) -> tuple[State, list[Note]]:
        execution = await reading.with_history(self._server, id)
        return execution.state, execution.notes or []

    async def follow(self, id: str | None, saga: str | None) -> Follower:
        if id is None:
            return SagaHistoryFollower(self._server, self._while_open, self._settings.clock, saga)
        execution = await reading.with_history(self._server, id)
        return RunHistoryFollower(self._server, self._while_open, execution)

    async def send(self, id: str, event: Control) -> bool:
        async with self._while_open():
            counted = await self._client.send(id, event)
        self._note_recent(id)
        return counted


def _matches(snapshot: Snapshot, query: Query) -> bool:
    state = snapshot.state
    return (
        query.saga in (None, state.graph.saga)
        and (not query.statuses or state.status in query.statuses)
        and (query.started_after is None or state.started_at > query.started_after)
        and state.id.startswith(query.id_prefix or "")
        and (not query.blocked or snapshot.blocked is not None)
        and (not query.unconfirmed or bool(machine.unconfirmed(state)))
        and (not query.failing or machine.failing(state))
    )


def _no_keys(saga: str) -> Unsupported:
    return Unsupported(
        f"Saga {saga!r} has key=, and Temporal cannot keep runs in line. Run it on PostgreSQL "
        "or SQLite, or remove the key."
    )
