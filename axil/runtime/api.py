"""The async API. `blocking` derives the same methods from it."""

import logging
import os
import signal
import threading
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial
from types import EllipsisType
from typing import TYPE_CHECKING, Any, TypeVar

import anyio
import anyio.lowlevel
import msgspec

from axil import machine
from axil.codec.stored import PlaceCodec, move, wrap
from axil.core import arguments
from axil.core.compiled import CompiledSaga
from axil.core.engine import (
    Engine,
    Follower,
    Query,
    Settings,
    Snapshot,
    Submission,
    unsure_start,
)
from axil.core.failures import storable
from axil.core.identity import MAX_ID, RunIds, Token, check_run_id
from axil.core.logs import log
from axil.core.places import result_place
from axil.core.views import Entry, Run, RunStatus, StepName, Subject, stored_name
from axil.errors import (
    Blocked,
    ConfigurationError,
    NotConnected,
    PayloadError,
    Reject,
    RunNotFound,
    SagaFailed,
    StepError,
)
from axil.machine import Answer, Started, State
from axil.messaging.current import START, Row
from axil.runtime.subscription import Subscription
from axil.runtime.upkeep import Upkeep

if TYPE_CHECKING:
    from axil.messaging.hub import Hub

T = TypeVar("T")

_STATUSES = {status.value: status for status in RunStatus}
_STORING = 5.0
"""Seconds past its timeout for which `run` waits to know that the run is stored."""
_META = b"#"
"""Begins a line with a run's `meta`, ahead of its input in the outbox. No JSON text begins so."""


class Runtime(Upkeep):
    """Starts, reads and steers runs. `async with axil.connect(...)` gives one."""

    def __init__(self, engine: Engine, settings: Settings, drain: float, hub: "Hub") -> None:
        self._messaging = hub
        self._open: Engine | None = engine
        self._settings, self._catalog, self._drain = settings, settings.catalog, drain
        self._pid, self._thread = os.getpid(), threading.get_ident()
        self._token = anyio.lowlevel.current_token()
        self._unserved: set[str] = set()
        self._ids = RunIds()

    @property
    def _engine(self) -> Engine:
        if self._pid != os.getpid():
            raise NotConnected(
                "This runtime was opened before a fork. Connect in the new process, or use "
                "connect(...).blocking(), which does that by itself."
            )
        if self._open is None:
            raise NotConnected("This runtime is closed. Use it inside its `with` block.")
        return self._open

    async def run(
        self,
        saga: type | str,
        input: Any = None,
        *,
        id: str | None = None,
        timeout: float | timedelta | None = None,
    ) -> Run:
        """Start a run and wait for it. Raises `SagaFailed` unless it completes."""
        self._outside_transaction("run")
        limit, submission = arguments.timeout(timeout), self._submission(saga, input, id)
        if limit is None:
            snapshot = await self._engine.run(submission)
        else:
            snapshot = await self._run_within(limit, submission)
        run = self._view(snapshot)
        if run.status is not RunStatus.COMPLETED:
            raise SagaFailed(_explain(run), run) from _cause(snapshot)
        return run

    async def _run_within(self, limit: float, submission: Submission) -> Snapshot:
        id = submission.started.id
        try:
            return await self._within(limit, id, self._engine.run(submission))
        except TimeoutError:  # It says that the run goes on, and the start may have been cut off.
            with anyio.move_on_after(_STORING):
                await self._engine.start(submission)
                raise
        raise unsure_start(id, f"The store did not answer within {limit + _STORING:g} s.")

    async def start(
        self, saga: type | str, input: Any = None, *, id: str | None = None, using: object = None
    ) -> str:
        """Store a new run and return its id. The same id, saga and input are the same run.

        With `using`, or inside a `@transaction`, it exists only if that transaction commits.
        """
        submission = self._submission(saga, input, id)
        if self._joins(using):
            await self._hub.write_async(await self._command(submission, id), using)
        else:
            await self._engine.start(submission)
        return submission.started.id

    def _joins(self, using: object) -> bool:
        return using is not None or bool(self._messaging.joined())

    async def _command(self, submission: Submission, chosen_id: str | None) -> Row:
        """A start, for the outbox. A conflict is raised now, if it can already be seen."""
        started, now = submission.started, self._settings.clock.now()
        if chosen_id is not None:
            with suppress(RunNotFound):
                submission.check((await self._engine.get(started.id)).state)
        head = b"" if started.meta is None else _META + msgspec.json.encode(started.meta) + b"\n"
        # Whichever process takes it out gives the run its graph, and may have other types.
        input = wrap(started.input, submission.graph.input_shape)
        return Row(START, submission.graph.saga, started.id, head + input, now)

    async def _found(self, id: str, read: Callable[[str], Awaitable[T]]) -> T:
        """Read or steer a run, even if its start has been committed and not yet relayed."""
        id = check_run_id(id)
        try:
            return await read(id)
        except RunNotFound:
            if not await self._messaging.settle(id):
                raise
        return await read(id)

    def _submission(self, saga: type | str, input: Any, id: str | None) -> Submission:
        code = self._catalog.of(saga)
        name = code.graph.saga
        id = self._ids.new() if id is None else check_run_id(id, MAX_ID)
        if input is not None and code.spec.input_name is None and code.spec.on_event is None:
            raise PayloadError(
                f"Saga {name!r} takes no input, so this one would be lost. Leave it out, or give "
                "a step a parameter for it."
            )
        data = code.input.encode(input, f"the input of saga {name!r}")
        if name not in self._catalog.instances and self._settings.worker:
            self._warn_unserved(name, id)
        observers = self._messaging.observers
        return _submit(code, data, id, None if observers is None else observers.starting(name, id))

    def _encoded(self, code: CompiledSaga, body: bytes, id: str) -> Submission:
        """The start that `_command` left in the outbox. `Blocked` if its key cannot be found."""
        data, meta = read_command(code, body)
        if code.spec.key is not None:
            try:
                code.places(code.graph).input.decode(data, "its input")
            except PayloadError as error:
                raise Blocked(str(error)) from None
        return _submit(code, data, id, meta)

    def _warn_unserved(self, saga: str, id: str) -> None:
        if saga not in self._unserved:
            self._unserved.add(saga)
            message = (
                "Saga %r is not in this runtime's services, so its runs wait for another worker"
            )
            log(logging.WARNING, message, saga, run_id=id, saga=saga)

    async def wait(self, id: str, *, timeout: float | timedelta | None = None) -> Run:
        """Wait until the run is completed, compensated, suspended or stuck."""
        self._outside_transaction("wait")
        id, limit = check_run_id(id), arguments.timeout(timeout)
        if limit is None:
            return self._view(await self._found(id, self._engine.wait))
        # Read first, so that even the shortest timeout finds a run that is already at rest.
        snapshot = await self._found(id, self._engine.get)
        if snapshot.progress.outline.status not in machine.AT_REST:
            snapshot = await self._within(limit, id, self._engine.wait(id))
        return self._view(snapshot)

    async def _within(self, limit: float, id: str, waiting: Awaitable[Snapshot]) -> Snapshot:
        with self._settings.clock.timeout(limit):
            return await waiting
        raise TimeoutError(f"Run {id!r} did not come to rest within {limit:g} s. It goes on.")

    async def get(self, id: str) -> Run:
        """The run as it is now."""
        return self._view(await self._found(id, self._engine.get))

    async def runs(
        self,
        *,
        saga: type | str | None = None,
        status: str | Iterable[str] | None = None,
        limit: int = 100,
        after: Run | str | None = None,
        started_before: datetime | None = None,
        started_after: datetime | None = None,
        blocked: bool = False,
        unconfirmed: bool = False,
        failing: bool = False,
        id_prefix: str | None = None,
    ) -> list[Run]:
        """A page of runs, newest first. For the next page, pass its last run as `after`."""
        query = Query(
            saga=self._saga_name(saga),
            statuses=arguments.statuses(status),
            limit=arguments.count(limit, "limit"),
            after=after.id if isinstance(after, Run) else after and check_run_id(after),
            started_before=arguments.moment(started_before, "started_before"),
            started_after=arguments.moment(started_after, "started_after"),
            blocked=bool(blocked),
            unconfirmed=bool(unconfirmed),
            failing=bool(failing),
            id_prefix=check_run_id(id_prefix) if id_prefix else None,
        )
        return [self._view(snapshot) for snapshot in await self._engine.runs(query)]

    async def history(self, id: str) -> list[Entry]:
        """Everything that has happened to the run, oldest first."""
        run, notes = await self._found(id, self._engine.history)
        return [Entry.of(run, note, self._code(run)) for note in notes]

    def subscribe(self, id: str | None = None, *, saga: type | str | None = None) -> Subscription:
        """Follow one run from its start to its end, or a saga's runs, or all, from now on."""
        if id is not None and saga is not None:
            raise ConfigurationError("Subscribe to a run or to a saga, not to both.")
        id = None if id is None else check_run_id(id)
        engine, name = self._engine, self._saga_name(saga)

        def follow(id: str | None) -> Awaitable[Follower]:
            return engine.follow(id, name)

        opener = partial(follow, None) if id is None else partial(self._found, id, follow)
        return Subscription(opener, self._catalog)

    async def complete_step(
        self,
        id: str,
        step: StepName,
        result: Any = None,
        *,
        compensation: bool = False,
        token: str | None = None,
    ) -> bool:
        """Answer a waiting step with its result. False for a repeat, or a late answer."""
        return await self._answer(id, step, result, None, compensation, token)

    async def fail_step(
        self,
        id: str,
        step: StepName,
        reason: str,
        *,
        compensation: bool = False,
        token: str | None = None,
    ) -> bool:
        """Answer a waiting step with a refusal: nothing happened. False if it came too late."""
        return await self._answer(id, step, None, storable(str(reason)), compensation, token)

    async def _answer(
        self,
        id: str,
        step: StepName,
        result: Any,
        reason: str | None,
        compensation: bool,
        token: str | None,
    ) -> bool:
        state, name = await self._find(id, step)
        execution = data = None
        if token is not None:
            named = Token.parse(token)
            if (named.run_id, named.step) != (id, name) or compensation > named.compensation:
                raise ConfigurationError(f"That token is for another request: {named!r}.")
            compensation, execution = named.compensation, (named.execution, named.round)
        waits = state.graph.nodes[state.graph.positions[name]].wait
        if reason is None and waits is not None and not compensation:
            data = self._codec(state, name).coerce(result, f"the answer to step {name!r}")
        answer = Answer(name, data, reason, compensation, execution)
        return await self._engine.send(state.id, answer)

    async def retry_step(self, id: str, step: StepName, *, item: int | None = None) -> None:
        """Try now a step or compensation that is backing off, held, waiting or stuck."""
        state, name = await self._find(id, step)
        await self._engine.send(state.id, machine.RetryStep(name, arguments.index(item)))

    async def resume(self, id: str) -> None:
        """Go on from the checkpoint, or retry what is stuck with fresh attempts."""
        self._outside_transaction("resume")
        await self._found(id, lambda id: self._engine.send(id, machine.Resume()))

    async def cancel(self, id: str) -> None:
        """Roll back an unfinished run. For a child, that is the run at its root."""
        await self._engine.send(await self._root(id), machine.Cancel())

    async def revert(self, id: str) -> None:
        """Roll back a completed run. For a child, that is the run at its root."""
        await self._engine.send(await self._root(id), machine.Revert())

    async def _root(self, id: str) -> str:
        self._outside_transaction("cancel() or revert")
        state = (await self._found(id, self._engine.get)).state
        return state.id if state.parent is None else state.parent.root

    async def resolve(
        self,
        id: str,
        step: StepName,
        note: str,
        *,
        happened: bool | None = None,
        result: Any | EllipsisType = ...,
        item: int | None = None,
        compensation: bool = False,
    ) -> None:
        """Record what a person found or did about a stuck or unconfirmed step, and go on.

        Where the step's outcome is unknown, say which of these holds: `result=` or `happened=True`,
        `happened=False`, or `compensation=True` if it has been undone by hand.
        """
        stated, happened = bool(happened), happened is None or bool(happened)
        if result is not ... and (compensation or not happened):
            raise ConfigurationError("result= is for a step that happened. Leave it out.")
        state, name = await self._find(id, step)
        codec, data, blank = self._codec(state, name), None, None
        try:
            if result is ...:
                blank = codec.encode(None)
            else:
                data = codec.coerce(result, f"the result of step {name!r}")
        except PayloadError:
            if result is not ...:
                raise
        facts = (happened, data, arguments.index(item), bool(compensation), blank, stated)
        await self._engine.send(state.id, machine.Resolve(name, storable(str(note)), *facts))

    async def serve(self) -> None:
        """Work until SIGTERM or SIGINT, then drain."""
        with anyio.open_signal_receiver(signal.SIGTERM, signal.SIGINT) as signals:
            await anext(signals)
        await self._stop_working()

    async def _stop_working(self) -> None:
        log(logging.INFO, "Draining: running steps have %g s to finish", self._drain)
        await self._drain_all(self._drain)

    async def _drain_all(self, grace: float) -> None:
        engine = self._engine
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self._messaging.drain, grace)
            await engine.drain(grace)

    async def _find(self, id: str, step: StepName) -> tuple[State, str]:
        self._outside_transaction("complete_step(), fail_step(), retry_step() or resolve")
        snapshot = await self._found(id, self._engine.get)
        if not (state := snapshot.state).steps:
            raise Blocked(snapshot.blocked)
        position = machine.position_of(state, stored_name(state, self._code(state), step))
        return state, state.graph.nodes[position].name

    def _code(self, state: Subject) -> CompiledSaga | None:
        return self._catalog.sagas.get(state.graph.saga)

    def _codec(self, state: State, step: str) -> PlaceCodec:
        return result_place(self._code(state), state.graph, step)

    def _view(self, snapshot: Snapshot) -> Run:
        run, state = snapshot.progress, snapshot.progress.outline
        status = _STATUSES[state.status]
        return Run(run.id, state.graph.saga, status, snapshot.blocked, run, self._code(state))


def read_command(code: CompiledSaga, body: bytes) -> tuple[bytes, dict[str, str] | None]:
    """The input of a start in the outbox, as a run of this code must hold it, and its `meta`."""
    meta = None
    if body.startswith(_META):
        head, _, body = body.partition(b"\n")
        meta = msgspec.json.decode(head[1:], type=dict[str, str])
    return move(body, None, code.graph.input_shape), meta


def _submit(code: CompiledSaga, data: bytes, id: str, meta: dict[str, str] | None) -> Submission:
    return Submission(code, Started(id, data, code.key_of(data), None, meta))


def _explain(run: Run) -> str:
    error = run.error
    text = f"Run {run.id!r} of saga {run.saga!r} is {run.status}."
    if error is not None:
        where = "" if error.step is None else f"Step {error.step!r} failed with "
        text += f" {where}{error.type}: {error.message!r}."
    if run.status is RunStatus.STUCK:
        for name, step in run.steps.items():
            if (undo := step.compensation_error) is not None:
                text += f" The compensation of {name!r} is stuck on {undo.type}: {undo.message!r}."
            if (lookup := step.lookup_error) not in (None, error):
                text += f" The lookup of {name!r} is stuck on {str(lookup)!r}."
    return text


def _cause(snapshot: Snapshot) -> BaseException | None:
    error = snapshot.progress.error
    if snapshot.cause is not None or error is None or error.step is None:
        return snapshot.cause
    return Reject(error.message) if error.rejected else StepError(f"{error.type}: {error.message}")
