"""The only activity. It makes a call of users' code, or does an internal job for the workflow.

Temporal retries an activity that fails, so no exception may escape once user code has begun. From
then on the outcome is reported through the client, which also shows whether it came in time.
"""

import asyncio
import contextvars
import logging
from collections import OrderedDict
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from datetime import timedelta
from functools import partial

import anyio
import anyio.to_thread
from msgspec.structs import replace
from temporalio import activity
from temporalio.client import (
    AsyncActivityCancelledError,
    AsyncActivityHandle,
    WorkflowUpdateFailedError,
    WorkflowUpdateRPCTimeoutOrCancelledError,
)
from temporalio.common import RawValue
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory
from temporalio.service import RPCError

from axil.backends.temporal import limits, wire
from axil.backends.temporal.client import RunClient
from axil.backends.temporal.reading import Execution
from axil.backends.temporal.server import TemporalServer, is_missing, retry
from axil.backends.temporal.wire import ExecutionId
from axil.backends.temporal.workflow import graph_digest
from axil.core.caller import Attempt, unstorable
from axil.core.cancellation import Cancellation, cancellations
from axil.core.engine import Settings
from axil.core.logs import Reason, is_discreet, log, reason_of
from axil.errors import AxilError, Blocked, InvalidState, PayloadError, RunNotFound
from axil.machine import (
    Call,
    Cancel,
    Interrupted,
    Outcome,
    Progress,
    Returned,
    Revised,
    Value,
    proves_effect,
)
from axil.machine.graph import CHECK, PLAN

_ENVELOPE = 64
_CACHED_EXECUTIONS = 32
"""How many executions are kept, so that each call reads only the new part of their history."""
_REPORT_TIMEOUT = 5.0
"""How long an outcome is still offered to a server that fails, once the worker has to stop."""

_Scope = Cancellation | anyio.CancelScope

_calling: contextvars.ContextVar["Activities | None"] = contextvars.ContextVar(
    "calling", default=None
)


class Activities:
    def __init__(
        self,
        server: TemporalServer,
        client: RunClient,
        settings: Settings,
        raised: Callable[[Call, BaseException], None],
    ) -> None:
        self._server, self._client, self._raised = server, client, raised
        self._catalog, self._caller = settings.catalog, settings.caller
        self._cipher = settings.cipher
        self._digests = {
            name: graph_digest(self._catalog.sagas[name].graph) for name in self._catalog.instances
        }
        self._slots = asyncio.Semaphore(settings.concurrency)
        self._borrowed = 0
        self._executions: OrderedDict[ExecutionId, tuple[Execution, asyncio.Lock]] = OrderedDict()
        self._scopes: dict[_Scope, float] = {}
        """The scopes that `abort` cancels, each with the seconds that it then has left."""
        self._working: set[asyncio.Task[RawValue | None]] = set()
        self.draining = self._aborting = False

    async def finished(self, timeout: float | None) -> bool:
        """Wait until the activities that are under way have ended. False if there were none."""
        if busy := bool(self._working):
            await asyncio.wait(self._working, timeout=timeout)
        return busy

    def abort(self) -> None:
        """Cancel the running calls. A thread runs on, and its outcome still counts."""
        self._aborting = True
        for scope, grace in self._scopes.items():
            _abort(scope, grace)

    @asynccontextmanager
    async def _abortable(self, scope: _Scope, grace: float = 0) -> AsyncIterator[None]:
        self._scopes[scope] = grace
        if self._aborting:
            _abort(scope, grace)
        try:
            with scope:
                yield
        finally:
            del self._scopes[scope]

    @asynccontextmanager
    async def slot_released(self) -> AsyncIterator[None]:
        """A step that waits for another run gives up its slot, or the two could wait for ever."""
        lent = _calling.get() is self
        if lent:
            self._release_slot()
        try:
            yield
        finally:
            self._borrowed += lent

    def _release_slot(self) -> None:
        if self._borrowed:
            self._borrowed -= 1
        else:
            self._slots.release()

    @activity.defn(dynamic=True)
    async def handle(self, args: Sequence[RawValue]) -> RawValue:
        info, job = activity.info(), wire.unpack(args[0], wire.Job)
        scope = cancellations()() if isinstance(job, wire.Perform) else anyio.CancelScope()
        work = asyncio.create_task(self._work(job, scope))
        self._working.add(work)
        work.add_done_callback(self._working.discard)
        interval = (info.heartbeat_timeout or timedelta(seconds=8)).total_seconds() / 4
        while not work.done():
            try:
                if not (await asyncio.wait([work], timeout=interval))[0]:
                    activity.heartbeat(True)
            except asyncio.CancelledError:
                # A rollback lets running steps finish. Only a lost lease stops one.
                why = activity.cancellation_details()
                if why is None or why.not_found or why.timed_out:
                    scope.cancel()
        try:
            # If the loop is being torn down, let it time out: a failure would say it never began.
            result = None if work.cancelled() else work.result()
        except Blocked as error:
            if info.attempt == 1:
                id, message = info.workflow_id, "Run %r is blocked on this worker: %r"
                log(logging.WARNING, message, id, Reason(error), run_id=id)
            failure = _refusal(wire.BLOCKED, self._cipher.encrypt(str(error).encode()).decode())
        except Exception as error:
            if isinstance(error, ApplicationError) or not is_discreet():
                raise
            failure = ApplicationError(reason_of(error), type=type(error).__name__)
            failure.__traceback__ = error.__traceback__
        else:
            return result or activity.raise_complete_async()
        raise failure  # With no context, since Temporal logs a failure and stores it in the clear.

    async def _work(self, job: wire.Job, scope: _Scope) -> RawValue | None:
        """Return the activity's result, or `None` if the outcome has been reported already."""
        if self.draining:
            raise _declined()
        if isinstance(job, wire.Perform):
            assert isinstance(scope, Cancellation)
            return await self._perform(job, scope)
        async with self._abortable(scope):
            return wire.pack(await self._do_internal_job(job))
        raise _declined()

    async def _do_internal_job(self, job: wire.Job) -> object:
        if isinstance(job, wire.Recall):
            data = (await Execution(self._server, job.previous).read()).run.dump()
            return await anyio.to_thread.run_sync(wire.StateChunk.of, data, job.offset)
        if isinstance(job, wire.Review):
            return await self._review(job)
        if isinstance(job, wire.CancelRoot):
            with suppress(InvalidState, RunNotFound):
                await self._client.send(job.root, Cancel())
        elif isinstance(job, wire.Deliver):
            state = (await self._read(lambda found: found.state.messages >= job.serial)).state
            for message in [found for found in state.outgoing if found.serial == job.serial]:
                await self._client.deliver(state, message)
        else:
            await self._client.release(
                (await Execution(self._server, _current_execution()).read()).state
            )
        return None

    async def _review(self, job: wire.Review) -> Revised | None:
        if job.graph in self._digests.values():
            return None
        state = (await Execution(self._server, _current_execution()).read()).state
        graph = self._catalog.check(state)
        return None if graph is None else Revised(graph)

    async def _read(self, enough: Callable[[Execution], bool]) -> Execution:
        """Read this activity's execution until it has `enough`, which its history must hold."""
        address = _current_execution()
        if address not in self._executions:
            self._executions[address] = (Execution(self._server, address), asyncio.Lock())
        self._executions.move_to_end(address)
        execution, lock = self._executions[address]
        if len(self._executions) > _CACHED_EXECUTIONS:
            self._executions.popitem(last=False)
        async with lock:
            while not (hasattr(execution, "run") and enough(execution)):
                if execution.closed:
                    raise _declined()
                try:
                    await execution.read_on()
                except AxilError:  # Its page token may be what the server refuses.
                    self._executions.pop(address, None)
                    raise
        return execution

    async def _perform(self, job: wire.Perform, scope: Cancellation) -> RawValue | None:
        """Make the call and report its outcome, or else return the graph that the run must get."""
        attempt, began = None, False
        outcome: Outcome | Interrupted = Interrupted(job.task, job.serial)
        try:
            async with self._abortable(scope):
                prepared = await self._prepare(job)
                if isinstance(prepared, Revised):
                    return wire.pack(prepared)
                attempt = prepared
                await self._slots.acquire()
                try:
                    if job.confirm:
                        await self._confirm()
                    if began := not (self.draining or scope.spent or activity.is_cancelled()):
                        _calling.set(self)
                        attempt.cancellation = scope
                        outcome = await self._caller.run(attempt)
                finally:
                    self._release_slot()
        except BaseException as error:
            if not began:
                raise
            log(
                logging.ERROR,
                "A call broke off",
                run_id=_current_execution().workflow_id,
                exc_info=error,
            )
        if attempt is None or not began:
            raise _declined()
        if isinstance(outcome, Interrupted) and self._aborting:
            outcome = Interrupted(job.task, job.serial, crash=False)
        try:
            async with self._abortable(anyio.CancelScope(), _REPORT_TIMEOUT):
                await self._report(job, attempt, outcome)
        except Exception as error:  # Temporal times the activity out, and the machine hears of it.
            id = attempt.call.run_id
            log(logging.ERROR, "Run %r: an outcome is lost", id, run_id=id, exc_info=error)
        return None

    async def _confirm(self) -> None:
        try:
            await self._handle().heartbeat(True)
        except (RPCError, AsyncActivityCancelledError):
            raise _declined() from None

    def _handle(self) -> AsyncActivityHandle:
        return self._server.client.get_async_activity_handle(task_token=activity.info().task_token)

    async def _prepare(self, job: wire.Perform) -> Attempt | Revised:
        call, stored = job.call, None
        results: Mapping[str, Value] = job.results
        if call is None or job.graph != self._digests.get(call.saga):
            execution = await self._read(
                lambda found: job.task in found.calls and found.calls[job.task].serial >= job.serial
            )
            call, results = execution.calls[job.task], Progress.of(execution.state)
            stored = execution.state.graph
            if call.serial != job.serial:  # It timed out, and has been made again.
                raise _declined()
            if job.graph != self._digests.get(call.saga):
                # The call beside this one may have revised the graph since both were offered.
                graph = self._catalog.check(execution.state, job.task) or execution.state.graph
                if graph_digest(graph) != job.graph:
                    return Revised(graph, job.task, job.serial)
        if (call.known and not call.result) or call.request == wire.IN_MARK:
            call = await self._restored(call)
        attempt = self._caller.prepare(call, results, stored)
        attempt.max_bytes = self._server.max_payload - _ENVELOPE
        return attempt

    async def _restored(self, undo: Call) -> Call:
        """Complete the call that undoes a step whose result the run had no room to store."""
        state = (await self._read(lambda found: undo.task in found.calls)).state
        done = state.tasks[state.tasks[undo.task].of]
        node = state.node(done)
        if node.atomic and (node.wait is None or undo.request == wire.IN_MARK):
            check = self._caller.prepare(replace(undo, role=CHECK, sends=done.sends), {})
            if not isinstance(mark := await self._caller.run(check), Returned):
                raise Blocked(f"the result of step {undo.step!r} cannot be read from the database")
            undo = replace(undo, **{"result" if node.wait is None else "request": mark.result})
        return replace(undo, known=undo.known and undo.result is not None)

    async def _report(
        self, job: wire.Perform, attempt: Attempt, outcome: Outcome | Interrupted
    ) -> None:
        call = attempt.call
        what = f"what {'each= of ' * (call.role == PLAN)}step {call.step!r} returned"
        try:
            raw = wire.checked(outcome, what, self._server.max_payload)
            if (weight := limits.weight(outcome)) > job.allowance and not await retry(
                partial(self._reserve, weight)
            ):
                raise PayloadError(f"{what} {limits.FULL}")
        except PayloadError as error:
            raw = wire.pack(_without_result(attempt, error))
        if attempt.exception is not None:
            self._raised(call, attempt.exception)
        counted = await retry(partial(self._found, partial(self._handle().complete, raw)))
        if counted or isinstance(outcome, Interrupted):
            return
        if proves_effect(outcome):
            # The lease was lost, or the workflow terminated. A success still proves an effect.
            await retry(partial(self._client.send, call.run_id, outcome))

    async def _reserve(self, weight: int) -> bool:
        here, granted = _current_execution(), True
        handle = self._server.client.get_workflow_handle(here.workflow_id, run_id=here.run_id)

        async def ask() -> None:
            nonlocal granted
            arguments = [activity.info().activity_id, weight]
            with suppress(WorkflowUpdateFailedError):  # The workflow has closed meanwhile.
                granted = await handle.execute_update(wire.RESERVE, args=arguments)

        await self._found(ask)
        return granted

    async def _found(self, request: Callable[[], Awaitable[None]]) -> bool:
        """False if the server no longer has the activity or its workflow."""
        try:
            await request()
        except (RPCError, WorkflowUpdateRPCTimeoutOrCancelledError) as error:
            if is_missing(error):
                return False
            raise self._server.failure(error) from None
        return True


def _abort(scope: _Scope, grace: float) -> None:
    if isinstance(scope, Cancellation):
        scope.cancel()
    else:
        scope.deadline = anyio.current_time() + grace


def _without_result(attempt: Attempt, error: PayloadError) -> Outcome:
    call = attempt.call
    if call.role == CHECK:
        return Returned(call.task, call.serial, wire.IN_MARK)
    return unstorable(attempt, error)


def _current_execution() -> ExecutionId:
    info = activity.info()
    return ExecutionId(info.workflow_id or "", info.workflow_run_id or "")


def _refusal(kind: str, why: str, pause: timedelta | None = None) -> ApplicationError:
    benign = ApplicationErrorCategory.BENIGN
    return ApplicationError(why, type=kind, category=benign, next_retry_delay=pause)


def _declined() -> ApplicationError:
    why = "this worker is shutting down, or has lost the call"
    return _refusal(wire.DECLINED, why, timedelta(seconds=0.5))
