"""Starts runs' workflows, and sends them control calls, messages and late successes."""

import uuid
from contextlib import suppress
from datetime import timedelta
from typing import Any

from msgspec.structs import replace
from temporalio.client import (
    WorkflowUpdateFailedError,
    WorkflowUpdateRPCTimeoutOrCancelledError,
)
from temporalio.common import RawValue, WorkflowIDReusePolicy
from temporalio.exceptions import ApplicationError, WorkflowAlreadyStartedError
from temporalio.service import RPCError, RPCStatusCode

from axil import errors, machine
from axil.backends.temporal import limits, reading, wire
from axil.backends.temporal.reading import Execution
from axil.backends.temporal.server import TemporalServer, is_missing
from axil.backends.temporal.wire import ExecutionId, Reply, Start
from axil.core.engine import Settings
from axil.core.places import for_child, for_parent
from axil.errors import Blocked, PayloadError, RunNotFound, StoreError
from axil.machine import (
    Answer,
    ChildStatus,
    Event,
    Failure,
    Graph,
    Message,
    Order,
    Outcome,
    Returned,
    Started,
    State,
)

UPDATE_TIMEOUT = 30.0
"""How long an update waits for a worker. It outlasts a takeover from one that has died."""
_MIN_TASK_TIMEOUT = 3.0
"""A worker that takes a run over has to replay its history in this time."""


class RunClient:
    def __init__(self, server: TemporalServer, settings: Settings) -> None:
        self._server, self._catalog, self._clock = server, settings.catalog, settings.clock
        self._task_timeout = timedelta(seconds=max(settings.lease, _MIN_TASK_TIMEOUT))

    async def create(self, graph: Graph, started: Started) -> ExecutionId | None:
        """Start a new run's workflow. `None` if the id is taken."""
        raw = wire.checked(
            Start(started.id, graph, event=started),
            f"the input of saga {graph.saga!r}",
            self._server.max_payload,
        )
        return await self._start(graph.saga, self._server.queue(graph.saga), started.id, raw)

    async def _start(
        self, saga: str, queue: str, id: str, raw: RawValue, **more: Any
    ) -> ExecutionId | None:
        try:
            with self._server.errors():
                handle = await self._server.client.start_workflow(
                    saga,
                    raw,
                    id=id,
                    task_queue=queue,
                    task_timeout=self._task_timeout,
                    id_reuse_policy=WorkflowIDReusePolicy.REJECT_DUPLICATE,
                    request_eager_start=saga in self._catalog.instances and not more,
                    **more,
                )
        except WorkflowAlreadyStartedError:
            return None
        return ExecutionId(id, handle.result_run_id or "")

    async def send(self, id: str, event: Event) -> bool:
        """Apply an event to a run. A late success whose result has no room goes without it."""
        try:
            return await self._send(id, event)
        except PayloadError:
            if isinstance(event, Answer):
                bare: Event = replace(event, result=None)
            elif isinstance(event, Outcome):
                bare = Returned(event.task, event.serial)
            else:
                raise
            if not _only_proves(await reading.latest(self._server, id), bare):
                raise
        return await self._send(id, bare)

    async def _send(self, id: str, event: Event, sender: Graph | None = None) -> bool:
        """Send the event to the run's open workflow, or else start a follow-up workflow with it."""
        update = f"u{uuid.uuid4().hex}"
        while True:
            execution = await reading.latest(self._server, id)
            sent = for_parent(event, sender, execution.state)
            raw = wire.checked(sent, "the result", self._server.max_payload)
            if execution.closed:
                counted = await self._follow_up(execution, sent)
            else:
                counted = await self._update(execution, raw, update)
            if counted is not None:
                return counted

    async def _update(self, execution: Execution, raw: RawValue, update: str) -> bool | None:
        """Return whether the event counted, or `None` if the workflow closed first."""
        handle = self._server.client.get_workflow_handle(execution.address.workflow_id)
        try:
            with self._clock.timeout(UPDATE_TIMEOUT) as scope:
                try:
                    answer = await handle.execute_update(
                        wire.SEND, raw, id=update, result_type=RawValue
                    )
                except WorkflowUpdateRPCTimeoutOrCancelledError as error:
                    # The client reports the cancellation of its own caller in this way too.
                    if error.__cause__ is not None and not isinstance(error.__cause__, Exception):
                        raise error.__cause__ from None
                    scope.cancel()
        except WorkflowUpdateFailedError as error:
            cause = error.cause
            if isinstance(cause, ApplicationError) and cause.type == PayloadError.__name__:
                raise PayloadError(f"the result {cause.message}") from None
            if (await execution.read()).closed:
                return None
            raise self._server.failure(cause) from None
        except RPCError as error:
            if is_missing(error) or error.status == RPCStatusCode.ABORTED:
                return None
            raise self._server.failure(error) from None
        if scope.cancel_called:
            state = execution.state
            raise StoreError(
                f"No worker of saga {state.graph.saga!r} answered for run {state.id!r} in time. "
                "On Temporal this call needs one. It may yet take effect when one is up."
            )
        reply: Reply = wire.unpack(answer, Reply)
        if reply.refusal is not None:
            raise getattr(errors, reply.refusal, errors.InvalidState)(reply.message)
        return reply.counted

    async def _follow_up(self, closed: Execution, event: Event) -> bool | None:
        """Return whether the event counted, or `None` if another process started the follow-up."""
        run, state, now = closed.run, closed.state, self._clock.now()
        run.upgrade(state.now)
        before, frozen = run.dump(), run.frozen
        # The event is tried here first, so that a refusal or a repeat starts no workflow.
        counted = run.apply(event, now if frozen else state.now)
        if run.dump() == before and run.frozen == frozen:
            return counted
        if not limits.SizeBudget(len(before)).fits(limits.weight(event)):
            raise PayloadError(f"the result {limits.FULL}")
        released = closed.start.released or not closed.terminated
        start = Start(state.id, None, closed.address, before, event, frozen, released, upgrade=True)
        if wire.size(raw := wire.pack(start)) > self._server.max_payload:
            start.state = None
            raw = wire.pack(start)
        started = await self._start(
            state.graph.saga,
            closed.queue,
            reading.follow_up_id(state.id, closed.address),
            raw,
            memo=wire.origin(state),
            start_delay=timedelta(seconds=max(closed.leased_until - now, 0)),
        )
        return None if started is None else counted

    async def deliver(self, sender: State, message: Message) -> None:
        """Carry a message between a parent and its child. If that cannot be, tell the parent."""
        event = message.event
        try:
            if isinstance(event, Started):
                await self._spawn(sender, message, event)
            elif isinstance(event, ChildStatus):
                await self._send(message.run, event, sender.graph)
            else:
                await self.send(message.run, event)
        except PayloadError as error:
            if not isinstance(event, ChildStatus):
                raise
            failure = Failure(PayloadError.__name__, f"of child {sender.id!r}, {error}")
            await self.send(
                message.run, ChildStatus(event.serial, event.task, "stuck", None, failure)
            )
        except RunNotFound:
            if isinstance(event, Order):
                task = next(task for task in sender.tasks if task.child == message.run)
                failure = Failure("RunNotFound", f"Temporal no longer has child {message.run!r}")
                report = ChildStatus(task.child_serial + 1, task.id, "stuck", None, failure)
                await self.send(sender.id, report)

    async def _spawn(self, sender: State, message: Message, event: Started) -> None:
        name, failure = machine.saga_of(sender, message), None
        if name not in self._catalog.sagas:
            raise Blocked(f"this worker has no saga {name!r}")
        try:
            graph = self._catalog.sagas[name].graph
            if await self.create(graph, for_child(event, sender, message, graph)):
                return
            with suppress(reading.ForeignWorkflow):
                if (await reading.latest(self._server, event.id)).state.parent == event.parent:
                    return
        except PayloadError as error:
            failure = Failure(PayloadError.__name__, str(error))
        await self.send(sender.id, machine.unborn(event, failure))

    async def release(self, parent: State) -> None:
        """Let the workflows of an ended run's children close."""
        for task in parent.tasks:
            if task.child is not None and task.child_status == "completed":
                with suppress(RunNotFound):
                    await self._release(task.child)

    async def _release(self, id: str) -> None:
        execution = await reading.latest(self._server, id)
        if not execution.closed:
            handle = self._server.client.get_workflow_handle(execution.address.workflow_id)
            with self._server.errors():
                await handle.signal(wire.RELEASE)


def _only_proves(execution: Execution, success: Event) -> bool:
    """Whether the machine takes the success as late, so that no step will use its result."""
    state = execution.state
    if isinstance(success, Returned):
        task = state.tasks[success.task]
        if (task.phase, task.serial) == ("running", success.serial):
            raise StoreError(f"Run {state.id!r} has yet to hear that it lost a call.")
    unfinished = [task for task in state.tasks if task.phase != "done"]
    counted = execution.run.apply(success, state.now)
    return not (counted or any(task.phase == "done" for task in unfinished))
