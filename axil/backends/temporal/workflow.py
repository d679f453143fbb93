"""The only workflow. It feeds the machine, and turns its calls and timers into Temporal's.

It holds no rule of sagas and no user code. Each turn applies what has happened, ticks, and
publishes a record of both in the history: inside an activity's input or the workflow's result if
there is one, and else as a memo. `reading` replays those, so a read needs no worker.

Running workflows replay this module. A change to the commands that it issues, or to their order,
needs `workflow.patched`; the recorded histories in the tests catch one that lacks it.
"""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import timedelta
from functools import partial
from typing import Any

import attrs
from temporalio import exceptions, workflow
from temporalio.common import RawValue, RetryPolicy

from axil import machine
from axil.backends.temporal import limits, wire
from axil.backends.temporal.run import WorkflowRun
from axil.backends.temporal.wire import ExecutionId, Reply, Start, Turn
from axil.core.identity import digest
from axil.errors import InvalidState, PayloadError
from axil.machine import (
    Call,
    Cancel,
    Delivered,
    Event,
    Failure,
    Graph,
    Interrupted,
    Raised,
    Revised,
    flow,
)
from axil.machine.events import NOTHING
from axil.machine.graph import DO, PLAN, UNDO

_FOREVER = timedelta(days=3650)
_OFFER = RetryPolicy(maximum_interval=timedelta(seconds=30), backoff_coefficient=1.3)
_OFFER_ONCE = RetryPolicy(
    maximum_interval=_OFFER.maximum_interval,
    backoff_coefficient=_OFFER.backoff_coefficient,
    non_retryable_error_types=["TemporalTimeout:Heartbeat", "TemporalTimeout:StartToClose"],
)
"""Temporal offers a call until a worker takes it. One that is taken and lost is the machine's."""
_MAX_COMMANDS = 2**20
"""Bytes of inputs in one turn. A workflow task's commands share one gRPC message of 4 MB."""
_VERBS = {DO: "", UNDO: "undo ", PLAN: "plan "}


def graph_digest(graph: Graph) -> str:
    return digest(graph)[:16]


@attrs.frozen
class WorkerContext:
    """The worker that a workflow is on. Nothing here bears on which commands it issues."""

    lease: float = 8.0
    rested: Callable[[str], object] = lambda id: None
    """Is called when a run is at rest while its workflow stays open."""
    moved: Callable[[machine.Progress], object] = lambda run: None
    """Is called at each change of a run's status, except in a replay."""


@attrs.define
class _Arrival:
    event: Event
    source: str | None = None
    reply: "asyncio.Future[Reply] | None" = None


@attrs.define
class _ScheduledCall:
    call: Call
    handle: workflow.ActivityHandle[Any]
    made: int
    """The history's length when the call was scheduled, which identifies that workflow task."""
    withdrawn: bool = False


@workflow.defn(dynamic=True, sandboxed=False)
class SagaWorkflow:
    context = WorkerContext()

    @workflow.init
    def __init__(self, args: Sequence[RawValue]) -> None:
        self._start: Start = wire.unpack(args[0], Start)
        self._budget = limits.SizeBudget(wire.size(args[0]))
        self._inbox: list[_Arrival] = []
        self._page: list[Turn] = []
        self._calls: dict[str, _ScheduledCall] = {}
        self._internal_jobs = self._activities = self._turns = 0
        self._alarm: tuple[float, asyncio.Task[None]] | None = None
        self._now = 0.0
        self._has_input = self._cancelled = self._sending = self._has_released = False
        self._released: bool = self._start.released
        self._shown: str | None = None

    @workflow.update(name=wire.SEND)
    async def send(self, raw: RawValue) -> RawValue:
        update = workflow.current_update_info()
        assert update is not None
        event: Event = wire.unpack(raw, Event)
        reply: asyncio.Future[Reply] = asyncio.Future()
        self._arrive(event, update.id, reply)
        return wire.pack(await reply)

    @send.validator
    def _admit(self, raw: RawValue) -> None:
        if not self._budget.fits(limits.weight(wire.unpack(raw, Event))):
            raise exceptions.ApplicationError(limits.FULL, type=PayloadError.__name__)

    @workflow.update(name=wire.RESERVE)
    def reserve(self, activity: str, size: int) -> bool:
        return activity not in self._calls or self._budget.reserve(activity, size)

    @workflow.signal(name=wire.RELEASE)
    def release(self) -> None:
        """The parent has ended, so this child may close and be deleted by retention."""
        self._released = self._has_input = True

    def _arrive(
        self, event: Event, source: str | None = None, reply: "asyncio.Future[Reply] | None" = None
    ) -> None:
        self._budget.used += limits.weight(event)
        self._inbox.append(_Arrival(event, source, reply))
        self._has_input = True

    @workflow.run
    async def run(self, args: Sequence[RawValue]) -> RawValue:
        start, at = self._start, workflow.info().workflow_start_time.timestamp()
        carried = start.state if start.graph or start.state else await self._recall()
        self._run = WorkflowRun.open(start, carried, at)
        self._state = self._run.state
        self._digest = graph_digest(self._state.graph)
        self._initial_overhead = self._overhead()
        while True:
            self._turn()
            if (
                self._calls
                or self._internal_jobs
                or not (self._is_finished() or self._should_continue_as_new())
            ):
                self._publish()
                await self._until(lambda: self._has_input or self._newly_cancelled())
                continue
            await self._until(lambda: self._has_input or workflow.all_handlers_finished())
            if not (self._has_input or self._newly_cancelled()):
                return self._close()

    async def _until(self, condition: Callable[[], bool]) -> None:
        """Always ends in `wait_condition`, so the activities that have ended report first."""
        while True:
            # Temporal's own cancel is an event for the machine, and breaks nothing off.
            with suppress(asyncio.CancelledError):
                return await workflow.wait_condition(condition)

    def _newly_cancelled(self) -> bool:
        return not self._cancelled and workflow.cancellation_reason() is not None

    async def _recall(self) -> bytes:
        assert self._start.previous is not None
        data = bytearray()
        while True:
            handle = self._schedule("axil: recall", wire.Recall(self._start.previous, len(data)))
            await self._until(handle.done)
            if handle.exception() is None:
                chunk: wire.StateChunk = wire.unpack(handle.result(), wire.StateChunk)
                data += chunk.read()
                if chunk.last:
                    self._budget.used += len(data)
                    return bytes(data)

    def _turn(self) -> None:
        state, self._has_input = self._state, False
        now = self._now = max(self._now, workflow.time())
        if self._newly_cancelled():
            self._cancelled = True
            if state.parent is None:
                self._inbox.insert(0, _Arrival(Cancel()))
            else:
                self._start_internal_job(
                    "axil: cancel the root", wire.CancelRoot(state.parent.root)
                )
        self._turns += 1
        # A patch is decided once for each name. With one for each turn, a run under older rules
        # replays as it was, and is upgraded in its first new turn.
        if (upgrade := machine.upgrade(state)) and workflow.patched(f"rules-{self._turns}"):
            self._inbox[:0] = map(_Arrival, upgrade)
        inbox, self._inbox, graph = self._inbox, [], state.graph
        events = [arrival.source or arrival.event for arrival in inbox if self._apply(arrival)]
        if state.graph is not graph:
            self._digest = graph_digest(state.graph)
        # Activities do not outlive their execution, so none starts once it is time for the next.
        active = not (self._run.frozen or self._should_continue_as_new())
        slots = limits.MAX_CALLS - len(self._calls) if active else 0
        calls = self._run.tick(now, slots)
        self._page.append(Turn(now, events, slots))
        self._perform(calls)
        withdrawn = self._withdraw()
        if active:
            self._send_outgoing()
        self._set_alarm(machine.wake_at(state) if withdrawn else now)
        if state.status != self._run.reported_status:
            self._run.reported_status = state.status
            if not workflow.unsafe.is_replaying():
                self.context.moved(machine.Progress.of(state))

    def _apply(self, arrival: _Arrival) -> bool:
        """False if the machine refused the event."""
        try:
            reply = Reply(self._run.apply(arrival.event, self._now))
        except InvalidState as error:
            reply = Reply(False, type(error).__name__, str(error))
            if arrival.reply is None:
                workflow.logger.warning("Temporal's cancel is refused: %s", error)
        if arrival.reply is not None:
            arrival.reply.set_result(reply)
        return reply.refusal is None

    def _perform(self, calls: list[Call]) -> None:
        small = calls and self._budget.used <= wire.INLINE
        results = dict(machine.Progress.of(self._state)) if small else {}
        for call in calls:
            job = wire.Perform(
                call.task, call.serial, self._digest, self._budget.allowance, self._confirms(call)
            )
            if small:
                size = self._budget.used + len(wire.encode(call.error))
                if size <= wire.INLINE and size * len(calls) <= _MAX_COMMANDS:
                    job.call, job.results = call, results
            name = _VERBS.get(call.role, f"{call.role} ") + call.step
            item = "" if call.item is None else f"item {call.item}, "
            handle = self._schedule(name, job, _OFFER_ONCE, f"{item}attempt {call.attempt}")
            id = str(self._activities)
            self._calls[id] = _ScheduledCall(call, handle, _events())
            handle.add_done_callback(partial(self._performed, id))

    def _confirms(self, call: Call) -> bool:
        """Whether the worker must prove that it began the call.

        Each open poll of a frozen worker swallows a call, and those must not count as crashes.
        """
        return self._state.tasks[call.task].crashes > 0

    def _performed(self, id: str, handle: "asyncio.Future[RawValue]") -> None:
        offer = self._calls.pop(id)
        self._budget.free(id)
        call = offer.call
        error = asyncio.CancelledError() if handle.cancelled() else handle.exception()
        if error is None and wire.is_ours(handle.result()):
            self._arrive(wire.unpack(handle.result(), Event), id)
        elif offer.withdrawn and _never_began(error):
            failure = Failure("Abandoned", "the step was given up", step=call.step)
            self._arrive(Raised(call.task, call.serial, failure, NOTHING, False, called=False))
        else:
            self._arrive(
                Interrupted(
                    call.task,
                    call.serial,
                    not (self._confirms(call) and _never_sent_heartbeat(error)),
                )
            )

    def _withdraw(self) -> bool:
        """Take back halted calls that no worker has begun. A worker lets the others finish.

        False if one must wait for the next workflow task. An activity that is cancelled in the task
        that made it never reaches the history, and nor would the records in its input.
        """
        state, done = self._state, True
        for offer in self._calls.values():
            if not offer.withdrawn and flow.halted(state, state.tasks[offer.call.task]):
                if offer.made == _events():
                    done = False
                else:
                    offer.withdrawn = True
                    offer.handle.cancel()
        return done

    def _send_outgoing(self) -> None:
        state = self._state
        if state.outgoing:
            if not self._sending:
                message, self._sending = state.outgoing[0], True
                name = f"axil: {message.event.__struct_config__.tag}"
                self._start_internal_job(name, wire.Deliver(message.serial), message.run)
        elif not self._has_released and self._is_finished():
            self._has_released = True
            if any(task.child_status == "completed" for task in state.tasks):
                self._start_internal_job("axil: release children", wire.Release())

    def _start_internal_job(self, name: str, job: wire.Job, summary: str | None = None) -> None:
        def done(handle: "asyncio.Future[RawValue]") -> None:
            self._internal_jobs -= 1
            self._has_input = True
            succeeded = not handle.cancelled() and handle.exception() is None
            if isinstance(job, wire.Deliver):
                self._sending = False
                if succeeded:
                    self._arrive(Delivered(job.serial))
            elif isinstance(job, wire.Review) and succeeded:
                revised = wire.unpack(handle.result(), Revised | None)
                if revised is not None:
                    self._inbox.insert(0, _Arrival(revised))

        self._internal_jobs += 1
        self._schedule(name, job, _OFFER, summary).add_done_callback(done)

    def _schedule(
        self, name: str, job: wire.Job, retry: RetryPolicy = _OFFER, summary: str | None = None
    ) -> workflow.ActivityHandle[Any]:
        job.page, self._page = self._page, []
        self._activities += 1
        return workflow.start_activity(
            name[:200],
            wire.pack(job),
            result_type=RawValue,
            activity_id=str(self._activities),
            start_to_close_timeout=_FOREVER,
            heartbeat_timeout=timedelta(seconds=self.context.lease),
            retry_policy=retry,
            cancellation_type=workflow.ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
            summary=summary and summary[:80],
        )

    def _set_alarm(self, due: float | None) -> None:
        if self._alarm is not None and self._alarm[0] != due:
            self._alarm[1].cancel()
            self._alarm = None
        if self._alarm is None and due is not None:
            self._alarm = (due, asyncio.create_task(self._sleep(due)))

    async def _sleep(self, due: float) -> None:
        until = min(due, self._now + _FOREVER.total_seconds())
        await workflow.sleep(max(until - workflow.time(), 0.001))
        self._now, self._alarm = max(self._now, until), None
        if self._state.graph.version > 1 and machine.expires(self._state, until):
            self._start_internal_job("axil: review", wire.Review(self._digest))
        else:
            self._has_input = True

    def _is_finished(self) -> bool:
        state = self._state
        # Retention starts when a workflow closes, and the parent may yet have to undo this one.
        kept = state.parent is not None and state.status == "completed" and not self._released
        return state.status in machine.ENDED and not (state.outgoing or kept)

    def _should_continue_as_new(self) -> bool:
        if self._is_finished():
            return False
        return (
            _events() > limits.MAX_EVENTS
            or self._overhead() - self._initial_overhead > limits.MAX_OVERHEAD
        )

    def _overhead(self) -> int:
        return workflow.info().get_current_history_size() - self._budget.used

    def _publish(self) -> None:
        """Put into the history what no activity's input has taken there."""
        state = self._state
        status = "terminated" if self._run.frozen else state.status
        if self._page or self._shown not in (None, status):
            self._show(status, {wire.PAGE: wire.pack(self._page)})
            self._page = []
        if state.status in machine.AT_REST and not workflow.unsafe.is_replaying():
            self.context.rested(state.id)

    def _show(self, status: str, memo: dict[str, Any]) -> None:
        self._shown = status
        workflow.upsert_memo({wire.STATUS: status, **memo})

    def _close(self) -> RawValue:
        state, info = self._state, workflow.info()
        data = self._run.dump()
        if not self._is_finished():
            self._show(state.status, {wire.PAGE: wire.pack(self._page)})
            here = ExecutionId(info.workflow_id, info.run_id)
            carried = data if len(data) <= _MAX_COMMANDS else None
            start = Start(state.id, None, here, carried, None, self._run.frozen, self._released)
            workflow.continue_as_new(wire.pack(start), memo=wire.origin(state))
        if self._shown is not None:
            self._show(state.status, {})
        end = wire.pack(wire.End(self._page, data if len(data) <= wire.INLINE else None))
        if state.status == "completed":
            return end
        step = state.error and state.error.step
        why = f"step {step!r} failed" if step else "it was cancelled, reverted or overdue"
        raise exceptions.ApplicationError(
            f"The run is compensated: {why}.", end, type="Compensated", non_retryable=True
        )


def _events() -> int:
    return workflow.info().get_current_history_length()


def _never_sent_heartbeat(error: BaseException | None) -> bool:
    cause = error and error.__cause__
    return isinstance(cause, exceptions.TimeoutError) and not cause.last_heartbeat_details


def _never_began(error: BaseException | None) -> bool:
    cause = error and error.__cause__
    if isinstance(cause, exceptions.ApplicationError):
        return cause.type in (wire.BLOCKED, wire.DECLINED)
    return isinstance(cause, exceptions.CancelledError)
