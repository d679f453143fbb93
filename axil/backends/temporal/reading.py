"""A run, replayed from the histories of its workflows. None of this needs a worker."""

from typing import Any

from temporalio.api.common.v1 import Payloads, WorkflowExecution
from temporalio.api.enums.v1 import EventType, HistoryEventFilterType
from temporalio.api.history.v1 import HistoryEvent
from temporalio.api.workflowservice.v1 import GetWorkflowExecutionHistoryRequest
from temporalio.common import RawValue
from temporalio.service import RPCError, RPCStatusCode

from axil import machine
from axil.backends.temporal import listing, wire
from axil.backends.temporal.journal import Journal
from axil.backends.temporal.server import Server, is_missing
from axil.backends.temporal.wire import Address, Record, Start
from axil.errors import RunNotFound
from axil.machine import Call, Cut, Event, Graph, Note, State

_TENTATIVE = (
    EventType.EVENT_TYPE_WORKFLOW_TASK_SCHEDULED,
    EventType.EVENT_TYPE_WORKFLOW_TASK_STARTED,
)
"""The server may show these before it has stored them, and then give their ids to other events."""
_BROKEN_OFF = frozenset(
    f"workflow_execution_{how}_event_attributes" for how in ("terminated", "timed_out", "canceled")
)


class Foreign(RunNotFound):
    """The id is that of a workflow which is not axil's."""


def _not_found(id: str) -> RunNotFound:
    return RunNotFound(f"No run has the id {id!r}.")


def follow_up_id(id: str, closed: Address) -> str:
    """Named after the execution that it follows, so Temporal lets that have only one."""
    return f"{id} (after {closed.run_id})"


class Execution:
    """One execution of a run's workflow, as far as it has been read."""

    start: Start
    journal: Journal
    queue: str
    """Its task queue, which need not be this client's, since ids are the whole namespace's."""

    def __init__(self, server: Server, address: Address, *, notes: bool = False) -> None:
        self._server, self.address = server, address
        self.notes: list[Note] | None = [] if notes else None
        self.calls: dict[int, Call] = {}
        """The latest call of each task."""
        self.next: Address | None = None
        """What it continued as."""
        self.closed = self.terminated = self.taken = False
        self.leased_until = 0.0
        """If it was terminated: when a worker that was running a call will have found out."""
        self._token, self._seen, self._began = b"", 0, 0.0
        self._lease = 0.0
        self._activities: dict[int, tuple[str, wire.Job]] = {}
        self._sources: dict[str, Event] = {}
        self._recalled = bytearray()

    @property
    def state(self) -> State:
        return self.journal.state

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
        if not hasattr(self, "journal"):  # The workflow has yet to recall its state.
            await self._recall()
        return self

    async def _recall(self) -> None:
        assert self.start.previous is not None
        self._open((await Execution(self._server, self.start.previous).read()).journal.dump())

    def _open(self, carried: bytes | None) -> None:
        if not hasattr(self, "journal"):
            self.journal = Journal.open(self.start, carried, self._began, self.notes)

    async def _page(self, *, wait: bool) -> bool:
        events, token = await _history(self._server, self.address, self._token, wait=wait)
        for event in events:
            if event.event_id > self._seen and event.event_type not in _TENTATIVE:
                await self._take(event)
                self._seen = event.event_id
        self._token = token
        return bool(token)

    async def _first(self, payloads: Payloads) -> RawValue | None:
        raw = await self._server.unseal(payloads.payloads[0]) if payloads.payloads else None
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
                self.address = Address(self.address.workflow_id, facts.new_run_id)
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
                raw = await self._server.unseal(facts.upserted_memo.fields[wire.PAGE])
                self._replay(wire.unpack(raw, list[Record]))
            case "workflow_execution_continued_as_new":
                self.next = Address(self.address.workflow_id, facts.new_execution_run_id)
                self.closed = True
            case "workflow_execution_completed" | "workflow_execution_failed":
                if (end := await _end_of(self._server, event)) is None:
                    await self._broken_off(event)
                else:
                    self._replay(end.page)
                    self.closed = True
            case _ if kind in _BROKEN_OFF:
                await self._broken_off(event)

    async def _started(self, facts: Any, at: float) -> None:
        id, raw = self.address.workflow_id, await self._first(facts.input)
        if raw is None:
            raise Foreign(f"The id {id!r} is that of a workflow which this axil cannot read.")
        self.address = Address(id, self.address.run_id or facts.original_execution_run_id)
        self.start, self.queue, self._began = wire.unpack(raw, Start), facts.task_queue.name, at
        if self.start.graph or self.start.state:
            self._open(self.start.state)

    def _completed(self, activity: str, job: wire.Job, raw: RawValue) -> None:
        if isinstance(job, wire.Perform):
            self._sources[activity] = wire.unpack(raw, Event)
        elif isinstance(job, wire.Recall):
            piece: wire.Piece = wire.unpack(raw, wire.Piece)
            self._recalled += piece.read()
            if piece.last:
                self._open(bytes(self._recalled))
                self._recalled.clear()

    def _replay(self, page: list[Record]) -> None:
        for record in page:
            for event in record.events:
                found = self._sources.pop(event) if isinstance(event, str) else event
                self.journal.apply(found, record.at)
            for call in self.journal.tick(record.at, record.slots):
                self.calls[call.task] = call

    async def _broken_off(self, event: HistoryEvent) -> None:
        """The workflow was ended from outside. Outcomes that it had yet to see still count."""
        state, at = (await self._opened()).state, event.event_time.ToMicroseconds() / 1e6
        for found in self._sources.values():
            if isinstance(found, machine.Outcome | Cut):
                machine.apply(state, found, at)
        for id in list(state.running):
            machine.apply(state, Cut(id, state.tasks[id].serial, crash=False), at)
            self.leased_until = at + self._lease
        self.journal.freeze(True)
        self.closed = self.terminated = True


async def _history(
    server: Server, address: Address, token: bytes, *, wait: bool, last: bool = False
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


async def _end_of(server: Server, event: HistoryEvent) -> wire.End | None:
    failed = event.workflow_execution_failed_event_attributes.failure.application_failure_info
    result = event.workflow_execution_completed_event_attributes.result
    for payload in (*result.payloads, *failed.details.payloads):
        if wire.is_ours(raw := await server.unseal(payload)):
            end: wire.End = wire.unpack(raw, wire.End)
            return end
    return None


async def final_state(server: Server, address: Address) -> State | None:
    """Wait for an execution to close, in one call. `None` if that does not tell how it ended."""
    events, _ = await _history(server, address, b"", wait=True, last=True)
    end = await _end_of(server, events[-1]) if events else None
    return None if end is None or end.state is None else wire.decode(end.state, State)


async def successor(server: Server, closed: Execution, *, notes: bool = False) -> Execution | None:
    """The execution that the run went on in, if it did."""
    if closed.next is not None:
        return await Execution(server, closed.next, notes=notes).read()
    try:
        address = Address(follow_up_id(closed.start.id, closed.address))
        return await Execution(server, address, notes=notes).read()
    except RunNotFound:
        return None


async def latest(server: Server, id: str, *, notes: bool = False) -> Execution:
    """The execution that has the run now, or had it last."""
    try:
        execution = await Execution(server, Address(id), notes=notes).read()
    except Foreign:
        raise
    except RunNotFound:
        execution = await Execution(
            server, Address(await _survivor(server, id)), notes=notes
        ).read()
    if execution.start.id != id:
        raise _not_found(id)
    while execution.closed and (later := await successor(server, execution, notes=notes)):
        execution = later
    return execution


async def _survivor(server: Server, id: str) -> str:
    """The id of a follow-up that lives on, when retention has taken the run's first workflow."""
    prefix = follow_up_id(id, Address(id)).removesuffix(")")
    for info in await listing.executions(server, None, listing.starts("WorkflowId", prefix)):
        if info.id.startswith(prefix):
            return info.id
    raise _not_found(id)


async def unread(server: Server, id: str) -> State:
    """What Temporal itself knows of a run whose history this process cannot read."""
    found = await server.describe(id) or await server.describe(await _survivor(server, id))
    if found is None:
        raise _not_found(id)
    while found.close_time and (
        later := await server.describe(follow_up_id(id, Address(found.id, found.run_id)))
    ):
        found = later
    started_at, owner = await listing.key_of(found)
    if owner != id:
        raise _not_found(id)
    status = await listing.status_of(found)
    now = max(started_at, await _last_event_at(server, Address(found.id, found.run_id)))
    return State(Graph(found.workflow_type, ()), id, status=status, started_at=started_at, now=now)


async def _last_event_at(server: Server, address: Address) -> float:
    at, token = 0.0, b""
    while True:
        events, token = await _history(server, address, token, wait=False)
        at = max([at, *(event.event_time.ToMicroseconds() / 1e6 for event in events)])
        if not token:
            return at


async def earlier_notes(server: Server, execution: Execution) -> list[Note]:
    """The history that came before an execution, as far as retention has left it."""
    parts = []
    while (previous := execution.start.previous) is not None:
        try:
            execution = await Execution(server, previous, notes=True).read()
        except RunNotFound:
            break
        parts.append(execution.notes or [])
    return [note for part in reversed(parts) for note in part]
