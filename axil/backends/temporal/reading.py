"""A run, replayed from the histories of its workflows. None of this needs a worker."""

from contextlib import suppress
from typing import Any, cast

from temporalio.api.common.v1 import Payloads, WorkflowExecution
from temporalio.api.enums.v1 import EventType, HistoryEventFilterType
from temporalio.api.history.v1 import HistoryEvent
from temporalio.api.workflowservice.v1 import GetWorkflowExecutionHistoryRequest
from temporalio.common import RawValue
from temporalio.service import RPCError, RPCStatusCode

from axil import machine
from axil.backends.temporal import listing, wire
from axil.backends.temporal.run import WorkflowRun
from axil.backends.temporal.server import TemporalServer, is_missing
from axil.backends.temporal.wire import ExecutionId, Start, Turn
from axil.errors import RunNotFound
from axil.machine import Call, Event, Graph, Interrupted, Note, State

_TENTATIVE = (
    EventType.EVENT_TYPE_WORKFLOW_TASK_SCHEDULED,
    EventType.EVENT_TYPE_WORKFLOW_TASK_STARTED,
)
"""The server may show these before it has stored them, and then give their ids to other events."""
_ENDED_FROM_OUTSIDE = frozenset(
    f"workflow_execution_{how}_event_attributes" for how in ("terminated", "timed_out", "canceled")
)


class ForeignWorkflow(RunNotFound):
    """The id is that of a workflow which is not axil's."""


def _not_found(id: str) -> RunNotFound:
    return RunNotFound(f"No run has the id {id!r}.")


def follow_up_id(id: str, closed: ExecutionId) -> str:
    """A follow-up is named after the closed execution, so Temporal allows only one for each."""
    return f"{id} (after {closed.run_id})"


class Execution:
    """One execution of a run's workflow, as far as it has been read."""

    start: Start
    run: WorkflowRun
    queue: str
    """Its task queue, which need not be this client's, since ids are the whole namespace's."""

    def __init__(
        self, server: TemporalServer, address: ExecutionId, *, notes: bool = False
    ) -> None:
        self._server, self.address = server, address
        self.notes: list[Note] | None = [] if notes else None
        self.calls: dict[int, Call] = {}
        """The latest call of each task."""
        self.next: ExecutionId | None = None
        """The execution that this one continued as."""
        self.closed = self.terminated = self.taken = False
        self.leased_until = 0.0
        """After a termination, the time by which a worker with a running call will know of it."""
        self._token, self._seen, self._began = b"", 0, 0.0
        self._lease = 0.0
        self._activities: dict[int, tuple[str, wire.Job]] = {}
        self._sources: dict[str, Event] = {}
        self._recalled = bytearray()

    @property
    def state(self) -> State:
        return self.run.state

    async def read(self) -> "Execution":
        """Read all that there is now."""
        while await self._page(wait=False):
            pass
        return await self._opened()

    async def read_on(self) -> None:
        """Read some more, waiting for it if there is none."""
        await self._page(wait=True)
        await self._opened()

    async def _opened(self) -> "Execution":
        if not hasattr(self, "run"):  # The workflow has yet to recall its state.
            assert self.start.previous is not None
            self._open((await Execution(self._server, self.start.previous).read()).run.dump())
        return self

    def _open(self, carried: bytes | None) -> None:
        if not hasattr(self, "run"):
            self.run = WorkflowRun.open(self.start, carried, self._began, self.notes)

    async def _page(self, *, wait: bool) -> bool:
        events, token = await _history(self._server, self.address, self._token, wait=wait)
        for event in events:
            if event.event_id > self._seen and event.event_type not in _TENTATIVE:
                await self._take(event)
                self._seen = event.event_id
        self._token = token
        return bool(token)

    async def _first(self, payloads: Payloads) -> RawValue | None:
        raw = await self._server.decode(payloads.payloads[0]) if payloads.payloads else None
        return raw if raw is not None and wire.is_ours(raw) else None

    async def _take(self, event: HistoryEvent) -> None:
        kind = event.WhichOneof("attributes") or ""
        facts: Any = getattr(event, kind, None)
        match kind.removesuffix("_event_attributes"):
            case "workflow_execution_started":
                await self._started(facts, event.event_time.ToMicroseconds() / 1e6)
            case "workflow_task_completed":
                self.taken = True
            case "workflow_task_failed" if facts.new_run_id:  # It was reset.
                self.address = ExecutionId(self.address.workflow_id, facts.new_run_id)
            case "activity_task_scheduled" if raw := await self._first(facts.input):
                job: wire.Job = wire.unpack(raw, wire.Job)
                self._activities[event.event_id] = (facts.activity_id, job)
                self._lease = facts.heartbeat_timeout.ToMilliseconds() / 1e3
                self._replay(job.page)
            case "activity_task_completed" if raw := await self._first(facts.result):
                self._completed(*self._activities.pop(facts.scheduled_event_id), raw)
            case "workflow_execution_update_accepted":
                request = facts.accepted_request
                if request.input.name == wire.SEND and (
                    raw := await self._first(request.input.args)
                ):
                    self._sources[request.meta.update_id] = wire.unpack(raw, Event)
            case "workflow_properties_modified" if wire.PAGE in facts.upserted_memo.fields:
                raw = await self._server.decode(facts.upserted_memo.fields[wire.PAGE])
                self._replay(wire.unpack(raw, list[Turn]))
            case "workflow_execution_continued_as_new":
                self.next = ExecutionId(self.address.workflow_id, facts.new_execution_run_id)
                self.closed = True
            case "workflow_execution_completed" | "workflow_execution_failed":
                if (end := await _end_of(self._server, event)) is None:
                    await self._ended_from_outside(event)
                else:
                    self._replay(end.page)
                    self.closed = True
            case _ if kind in _ENDED_FROM_OUTSIDE:
                await self._ended_from_outside(event)

    async def _started(self, facts: Any, at: float) -> None:
        id, raw = self.address.workflow_id, await self._first(facts.input)
        if raw is None:
            raise ForeignWorkflow(
                f"The id {id!r} is that of a workflow which this axil cannot read."
            )
        self.address = ExecutionId(id, self.address.run_id or facts.original_execution_run_id)
        self.start, self.queue, self._began = wire.unpack(raw, Start), facts.task_queue.name, at
        if self.start.graph or self.start.state:
            self._open(self.start.state)

    def _completed(self, activity: str, job: wire.Job, raw: RawValue) -> None:
        if isinstance(job, wire.Perform):
            self._sources[activity] = wire.unpack(raw, Event)
        elif isinstance(job, wire.Recall):
            chunk: wire.StateChunk = wire.unpack(raw, wire.StateChunk)
            self._recalled += chunk.read()
            if chunk.last:
                self._open(bytes(self._recalled))
                self._recalled.clear()

    def _replay(self, page: list[Turn]) -> None:
        for record in page:
            for event in record.events:
                found = self._sources.pop(event) if isinstance(event, str) else event
                self.run.apply(found, record.at)
            for call in self.run.tick(record.at, record.slots):
                self.calls[call.task] = call

    async def _ended_from_outside(self, event: HistoryEvent) -> None:
        """The workflow was ended from outside. Outcomes that it had yet to see still count."""
        state, at = (await self._opened()).state, event.event_time.ToMicroseconds() / 1e6
        for found in self._sources.values():
            if isinstance(found, machine.Outcome | Interrupted):
                machine.apply(state, found, at)
        for id in list(state.running):
            machine.apply(state, Interrupted(id, state.tasks[id].serial, crash=False), at)
            self.leased_until = at + self._lease
        self.run.freeze(True)
        self.closed = self.terminated = True


async def _history(
    server: TemporalServer, address: ExecutionId, token: bytes, *, wait: bool, last: bool = False
) -> tuple[list[HistoryEvent], bytes]:
    request = GetWorkflowExecutionHistoryRequest(
        namespace=server.target.namespace,
        execution=WorkflowExecution(workflow_id=address.workflow_id, run_id=address.run_id),
        next_page_token=token,
        wait_new_event=wait,
        history_event_filter_type=HistoryEventFilterType.HISTORY_EVENT_FILTER_TYPE_CLOSE_EVENT
        if last
        else HistoryEventFilterType.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT,
        skip_archival=True,
    )
    try:
        found = await server.client.workflow_service.get_workflow_execution_history(
            request, retry=True
        )
    except RPCError as error:
        if is_missing(error):
            raise _not_found(address.workflow_id) from None
        if wait and error.status == RPCStatusCode.DEADLINE_EXCEEDED:
            return [], token
        raise server.failure(error) from None
    return list(found.history.events), found.next_page_token


async def _end_of(server: TemporalServer, event: HistoryEvent) -> wire.End | None:
    failed = event.workflow_execution_failed_event_attributes.failure.application_failure_info
    result = event.workflow_execution_completed_event_attributes.result
    for payload in (*result.payloads, *failed.details.payloads):
        if wire.is_ours(raw := await server.decode(payload)):
            end: wire.End = wire.unpack(raw, wire.End)
            return end
    return None


async def final_state(server: TemporalServer, address: ExecutionId) -> State | None:
    """Wait for an execution to close, in one call. `None` if that does not tell how it ended."""
    events, _ = await _history(server, address, b"", wait=True, last=True)
    end = await _end_of(server, events[-1]) if events else None
    return None if end is None or end.state is None else wire.decode(end.state, State)


async def successor(
    server: TemporalServer, closed: Execution, *, notes: bool = False
) -> Execution | None:
    """Return the execution in which the run went on after this one closed, if there is one."""
    if closed.next is not None:
        return await Execution(server, closed.next, notes=notes).read()
    try:
        address = ExecutionId(follow_up_id(closed.start.id, closed.address))
        return await Execution(server, address, notes=notes).read()
    except RunNotFound:
        return None


async def latest(server: TemporalServer, id: str, *, notes: bool = False) -> Execution:
    """The execution that has the run now, or had it last."""
    try:
        execution = await Execution(server, ExecutionId(id), notes=notes).read()
    except ForeignWorkflow:
        raise
    except RunNotFound:
        address = ExecutionId(await _find_follow_up(server, id))
        execution = await Execution(server, address, notes=notes).read()
    if execution.start.id != id:
        raise _not_found(id)
    while execution.closed and (later := await successor(server, execution, notes=notes)):
        execution = later
    return execution


async def _find_follow_up(server: TemporalServer, id: str) -> str:
    """The id of a follow-up that lives on, when retention has taken the run's first workflow."""
    prefix = follow_up_id(id, ExecutionId(id)).removesuffix(")")
    for info in await listing.executions(server, None, listing.starts("WorkflowId", prefix)):
        if info.id.startswith(prefix):
            return info.id
    raise _not_found(id)


async def unread(server: TemporalServer, id: str) -> State:
    """What Temporal itself knows of a run whose history this process cannot read."""
    found = await server.describe(id) or await server.describe(await _find_follow_up(server, id))
    if found is None:
        raise _not_found(id)
    while found.close_time and (
        later := await server.describe(follow_up_id(id, ExecutionId(found.id, found.run_id)))
    ):
        found = later
    started_at, owner = await listing.key_of(found)
    if owner != id:
        raise _not_found(id)
    status = await listing.status_of(found)
    now = max(started_at, await _last_event_at(server, ExecutionId(found.id, found.run_id)))
    return State(Graph(found.workflow_type, ()), id, status=status, started_at=started_at, now=now)


async def _last_event_at(server: TemporalServer, address: ExecutionId) -> float:
    at, token = 0.0, b""
    while True:
        events, token = await _history(server, address, token, wait=False)
        at = max([at, *(event.event_time.ToMicroseconds() / 1e6 for event in events)])
        if not token:
            return at


async def with_history(server: TemporalServer, id: str) -> Execution:
    """Return the latest execution, with the notes of all the run's executions that still exist."""
    earlier = execution = await latest(server, id, notes=True)
    with suppress(RunNotFound):  # Retention has deleted the rest.
        while (previous := earlier.start.previous) is not None:
            earlier = await Execution(server, previous, notes=True).read()
            cast("list[Note]", execution.notes)[:0] = earlier.notes or []
    return execution
