"""The async API. `blocking` derives the same methods from it."""

import logging
import signal
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial
from types import EllipsisType
from typing import TYPE_CHECKING, Any, TypeVar

import anyio

from axil import machine
from axil.codec.stored import PlaceCodec
from axil.core import arguments
from axil.core.catalog import Catalog
from axil.core.engine import (
    Counting,
    Engine,
    Follower,
    Purging,
    Query,
    Snapshot,
    Submission,
    unsure_start,
)
from axil.core.event_views import DeadLetter, OutboxLag, StoredSubscription
from axil.core.failures import storable
from axil.core.health import Health
from axil.core.identity import MAX_ID, RunIds, Token, check_run_id
from axil.core.logs import log
from axil.core.places import result_place
from axil.core.runs import find_step, submission_of
from axil.core.views import Entry, Run, RunStatus, StepName
from axil.declarations import Event
from axil.errors import (
    ConfigurationError,
    InvalidState,
    PayloadError,
    Reject,
    RunNotFound,
    SagaFailed,
    StepError,
    Unsupported,
)
from axil.machine import Answer, State
from axil.messaging.messages import OutboxRow
from axil.messaging.returned import as_event
from axil.messaging.transaction import joined
from axil.runtime.subscription import Subscription

if TYPE_CHECKING:
    from axil.messaging.parts import Parts
    from axil.runtime.host import RuntimeHost

T = TypeVar("T")

_STATUSES = {status.value: status for status in RunStatus}
_STORING = 5.0
"""Seconds past its timeout for which `run` waits to know that the run is stored."""
_PURGE_BATCH = 200
"""This is small, since a batch holds locks that runs in flight may need."""
_ANSWER_TIME = 3.0
_NO_SUCH_RUN = "axil-health-probe"


class Runtime:
    """Starts, reads and steers runs. `async with axil.connect(...)` gives one."""

    def __init__(self, host: "RuntimeHost") -> None:
        self._host, self._messaging = host, host.messaging
        self._settings, self._catalog = host.settings, host.settings.catalog
        self._unserved: set[str] = set()
        self._ids = RunIds()

    @property
    def _engine(self) -> Engine:
        return self._host.engine

    @property
    def _parts(self) -> "Parts":
        _ = self._host.engine
        return self._messaging.parts

    def _outside_transaction(self, method: str) -> None:
        if joined(self._messaging.app) is not None:
            raise InvalidState(
                f"{method}() cannot be called inside a transaction, which could roll back after it "
                "or block it. Call it afterwards. start() and publish() do join a transaction."
            )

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
        run = run_view(snapshot, self._catalog)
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
            await self._parts.publisher.write(await self._start_row(submission, id), using)
        else:
            await self._engine.start(submission)
        return submission.started.id

    def _joins(self, using: object) -> bool:
        return using is not None or joined(self._messaging.app) is not None

    async def _start_row(self, submission: Submission, chosen_id: str | None) -> OutboxRow:
        """Return the start as a row of the outbox. A conflict that can be seen is raised now."""
        if chosen_id is not None:
            with suppress(RunNotFound):
                submission.check((await self._engine.get(submission.started.id)).state)
        return self._parts.starts.row_of(submission)

    async def _found(self, id: str, read: Callable[[str], Awaitable[T]]) -> T:
        """Read or steer a run, even if its start has been committed and not yet relayed."""
        id = check_run_id(id)
        try:
            return await read(id)
        except RunNotFound:
            if not await self._messaging.start_pending(id):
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
        observers = self._host.observers
        meta = None if observers is None else observers.starting(name, id)
        return submission_of(code, data, id, meta)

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
            return run_view(await self._found(id, self._engine.wait), self._catalog)
        # Read first, so that even the shortest timeout finds a run that is already at rest.
        snapshot = await self._found(id, self._engine.get)
        if snapshot.progress.outline.status not in machine.AT_REST:
            snapshot = await self._within(limit, id, self._engine.wait(id))
        return run_view(snapshot, self._catalog)

    async def _within(self, limit: float, id: str, waiting: Awaitable[Snapshot]) -> Snapshot:
        with self._settings.clock.timeout(limit):
            return await waiting
        raise TimeoutError(f"Run {id!r} did not come to rest within {limit:g} s. It goes on.")

    async def get(self, id: str) -> Run:
        """The run as it is now."""
        return run_view(await self._found(id, self._engine.get), self._catalog)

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
        return [run_view(snapshot, self._catalog) for snapshot in await self._engine.runs(query)]

    async def history(self, id: str) -> list[Entry]:
        """Everything that has happened to the run, oldest first."""
        run, notes = await self._found(id, self._engine.history)
        code = self._catalog.sagas.get(run.graph.saga)
        return [Entry.of(run, note, code) for note in notes]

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
        await self._host.stop_working()

    async def counts(self, saga: type | str | None = None) -> dict[str, int]:
        """How many runs have each status, or are `blocked` or `unconfirmed`. Zeros are left out."""
        if not isinstance(engine := self._engine, Counting):
            raise Unsupported("This runtime cannot count its runs.")
        return await engine.counts(self._saga_name(saga))

    async def purge(self, older_than: float | timedelta) -> int:
        """Delete the completed and compensated runs that ended that long ago. Returns how many."""
        age, purged = arguments.duration(older_than, "older_than"), 0
        while ids := await purging(self._engine).purge(age, _PURGE_BATCH):
            purged += len(ids)
            await self._messaging.forget_runs(ids)
        return purged

    async def health(self) -> Health:
        """Whether the store answers now, and each background loop is really working."""
        engine, monitors = self._engine, self._settings.monitors
        try:
            with anyio.fail_after(_ANSWER_TIME), suppress(RunNotFound):
                await engine.get(_NO_SUCH_RUN)
            monitors["store"].worked(again=False)
        except Exception as error:
            monitors["store"].failed(error)
        return monitors.health()

    def bind(self, instance: T) -> T:
        """Serve an instance that was not in `services`, for as long as it lives, and return it."""
        _ = self._engine
        self._messaging.bind(instance)
        return instance

    async def publish(self, event: Event, *, using: object = None) -> str:
        """Store an event for delivery, and return its id.

        With `using`, or inside a `@transaction`, it is sent only if that transaction commits.
        """
        return await self._publish(event, using, blocking=False)

    async def _publish(self, event: Event, using: object, *, blocking: bool) -> str:
        event, parts = as_event(event, "The caller of publish()"), self._parts
        await parts.publisher.write(parts.outbox.row_of(event), using, blocking=blocking)
        return event.id

    async def dead_letters(
        self, *, handler: str | None = None, limit: int = 100, after: DeadLetter | str | None = None
    ) -> list[DeadLetter]:
        """A page of dead letters, oldest first. For the next, pass its last one as `after`."""
        limit = arguments.count(limit, "limit")
        return await self._read(self._parts.admin.dead_letters, handler, limit, after)

    async def dead_letter(self, id: str) -> DeadLetter:
        """One dead letter. Raises `DeadLetterNotFound`."""
        return await self._read(self._parts.admin.dead_letter, id)

    async def replay(self, id: str) -> None:
        """Send a dead letter again, only to the handler that it failed in, with fresh attempts."""
        await self._repair(self._parts.admin.replay, id)

    async def discard(self, id: str) -> None:
        """Delete a dead letter for good."""
        await self._repair(self._parts.admin.discard, id)

    async def outbox_lag(self) -> OutboxLag:
        """How much is waiting to be delivered, and for how long."""
        return await self._read(self._parts.admin.lag)

    async def subscriptions(self) -> list[StoredSubscription]:
        """Every subscription in the database, whether or not its handler is in this process."""
        return await self._read(self._parts.admin.subscriptions)

    async def unsubscribe(self, handler: str) -> None:
        """Queue no more events for a handler of this app that has been removed from the code."""
        await self._repair(self._parts.admin.unsubscribe, handler)

    async def _read(self, operation: Callable[..., T], *args: object) -> T:
        return await self._parts.database.run(operation, *args, write=False)

    async def _repair(self, operation: Callable[..., object], *args: object) -> None:
        self._outside_transaction(operation.__name__)
        await self._parts.database.run(operation, *args)
        self._parts.outbox.wake()

    async def _find(self, id: str, step: StepName) -> tuple[State, str]:
        self._outside_transaction("complete_step(), fail_step(), retry_step() or resolve")
        return find_step(await self._found(id, self._engine.get), self._catalog, step)

    def _saga_name(self, saga: type | str | None) -> str | None:
        if saga is None or isinstance(saga, str):
            return saga
        return self._catalog.of(saga).graph.saga

    def _codec(self, state: State, step: str) -> PlaceCodec:
        return result_place(self._catalog.sagas.get(state.graph.saga), state.graph, step)


def run_view(snapshot: Snapshot, catalog: Catalog) -> Run:
    run, state = snapshot.progress, snapshot.progress.outline
    saga, status = state.graph.saga, _STATUSES[state.status]
    return Run(run.id, saga, status, snapshot.blocked, run, catalog.sagas.get(saga))


def purging(engine: Engine) -> Purging:
    if not isinstance(engine, Purging):
        raise Unsupported(
            "This runtime deletes finished runs by its own rules, such as a Temporal namespace's "
            "retention. Set it there."
        )
    return engine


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
