"""What users see of a run: frozen snapshots, decoded when they are read."""

from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from enum import StrEnum
from functools import cached_property
from types import MappingProxyType
from typing import Any, TypeVar, overload

import attrs

from axil import machine
from axil.codec import Codec
from axil.codec.stored import PlaceCodec, unwrap
from axil.core.compiled import CompiledSaga
from axil.core.identity import Token
from axil.core.places import PLAIN, decode
from axil.declarations.standalone import item_result_type, step_names
from axil.errors import Blocked, InvalidState, PayloadError
from axil.machine import Failure, Graph, Note, Progress, State, Value

T = TypeVar("T")
StepName = str | Callable[..., Any]
"""A step's name, or its method."""
Subject = State | Progress
"""The run that a note is about. Only its `id` and its `graph` are read."""


class RunStatus(StrEnum):
    PENDING = "pending"
    RUNNING = "running"
    WAITING = "waiting"
    COMPENSATING = "compensating"
    SUSPENDED = "suspended"
    STUCK = "stuck"
    COMPLETED = "completed"
    COMPENSATED = "compensated"


UNFINISHED = [status.value for status in RunStatus if status.value not in machine.ENDED]


class StepStatus(StrEnum):
    PENDING = "pending"
    RUNNING = "running"
    WAITING = "waiting"
    RETRYING = "retrying"
    COMPLETED = "completed"
    SKIPPED = "skipped"
    FAILED = "failed"
    COMPENSATING = "compensating"
    COMPENSATED = "compensated"
    STUCK = "stuck"


@attrs.frozen
class RunError:
    """An error as plain data. `step` is `None` for a cancel, a revert or a deadline."""

    step: str | None
    type: str
    message: str
    traceback: str = attrs.field(repr=False)
    details: Mapping[str, Any] = attrs.field(factory=dict, repr=False, hash=False)
    """What was given to `Reject(details=...)`."""

    @classmethod
    def of(cls, failure: Failure | None) -> "RunError | None":
        if failure is None:
            return None
        details = {} if failure.details is None else PLAIN.decode(failure.details)
        return cls(failure.step, failure.type, failure.message, failure.traceback, details)

    def __str__(self) -> str:
        return f"{self.type}: {self.message}"


@attrs.frozen
class StepState:
    status: StepStatus
    attempts: int
    error: RunError | None
    """What holds up its compensation or lookup, if anything does, or else why the step failed."""
    compensation_error: RunError | None
    lookup_error: RunError | None = None


@attrs.frozen
class Entry:
    """A line of a run's history."""

    run_id: str
    saga: str
    kind: str
    at: datetime
    step: str | None = None
    item: int | None = None
    attempt: int | None = None
    result: Any = None
    error: RunError | None = None
    detail: str | None = None
    """A person's note, a reason, a checkpoint's name or a child's id."""

    @classmethod
    def of(cls, run: Subject, note: Note, saga: CompiledSaga | None) -> "Entry":
        graph = run.graph
        result = note.result and _read(saga, graph, note.step or graph.nodes[-1].name, note.result)
        where = (run.id, graph.saga, note.kind, _moment(note.at), note.step, note.item)
        return cls(*where, note.attempt, result, RunError.of(note.error), note.detail)


@attrs.frozen(eq=False, repr=False, slots=False)
class Run:
    """A run at one moment.

    Values have their declared types if this process knows the saga's class, and they still fit
    it. Otherwise they are plain data. Without the key of an encrypted run there are no steps, and
    reading a value raises `Blocked`.
    """

    id: str
    saga: str
    status: RunStatus
    blocked: str | None
    """Why it cannot go on: the id of the run that holds its key, or what a worker lacked."""
    _progress: Progress = attrs.field(repr=False)
    _code: CompiledSaga | None = attrs.field(repr=False)

    def __repr__(self) -> str:
        error = self.error and f"{self.error.type}: {self.error.message}"
        notes = {"step": self.error and self.error.step, "error": error, "blocked": self.blocked}
        more = "".join(f" {name}={text!r}" for name, text in notes.items() if text)
        return f"<Run {self.id!r} of {self.saga!r}: {self.status.value}{more}>"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Run) and self._facts() == other._facts()

    def __hash__(self) -> int:
        return hash((self.id, self.status))

    def _facts(self) -> tuple[object, ...]:
        return (self.id, self.status, self.blocked, self._state.input, self._state.tasks)

    @property
    def _state(self) -> State:
        return self._progress.state

    @property
    def _readable(self) -> Progress:
        if not self._progress.outline.steps:
            raise Blocked(self.blocked)
        return self._progress

    @cached_property
    def input(self) -> Any:
        return _read(self._code, self.graph, None, self._readable.input)

    @cached_property
    def result(self) -> Any:
        """The result of the last step."""
        value, nodes = self._readable.result_of(-1), self.graph.nodes
        return _read(self._code, self.graph, nodes[-1].name, value)

    @cached_property
    def results(self) -> Mapping[str, Any]:
        """Each completed step's result, undone or not. A skipped or failed optional has `None`."""
        run = self._readable
        return {
            node.name: _read(self._code, self.graph, node.name, run.result_of(position))
            for position, node in enumerate(run.graph.nodes)
            if _has_result(run.outline, position)
        }

    @cached_property
    def steps(self) -> Mapping[str, StepState]:
        found = zip(self._state.graph.nodes, machine.step_statuses(self._state), strict=True)
        return MappingProxyType(
            {
                node.name: StepState(
                    StepStatus(status),
                    attempts,
                    *map(RunError.of, (undo or lookup or error, undo, lookup)),
                )
                for node, (status, attempts, error, undo, lookup) in found
            }
        )

    @property
    def error(self) -> RunError | None:
        """What started the rollback or, without one, what the run is stuck or suspended on."""
        return RunError.of(self._progress.error)

    @property
    def unconfirmed(self) -> list[str]:
        """Steps that failed, may have had an effect all the same, and were not compensated."""
        return machine.unconfirmed(self._progress.outline)

    @property
    def failing(self) -> bool:
        """Whether a compensation or a lookup has failed eight times, and is still being retried."""
        return machine.failing(self._state)

    @property
    def owed(self) -> list[str]:
        """Steps whose compensation is owed, or would be in a rollback now, in the order of undo."""
        return machine.owed_steps(self._state)

    @property
    def actions(self) -> frozenset[str]:
        """Those of `cancel`, `revert` and `resume` that would change it now."""
        return machine.actions(self._state)

    @property
    def graph(self) -> Graph:
        """The steps and edges that it started with, and the policies that it last followed."""
        return self._progress.graph

    @property
    def children(self) -> Mapping[str, list[str]]:
        """The ids of its child runs, by the step that started them."""
        return machine.children_of(self._state)

    @property
    def parent(self) -> str | None:
        """The id of the run that this one is a child of."""
        return None if self._state.parent is None else self._state.parent.run

    @property
    def started_at(self) -> datetime:
        return _moment(self._progress.started_at)

    @property
    def updated_at(self) -> datetime:
        return _moment(self._progress.now)

    def token(self, step: StepName, *, compensation: bool = False) -> str | None:
        """The `ctx.token` of the step's present wait, or of its compensation's, if there is one."""
        state = self._readable.state
        position = machine.position_of(state, stored_name(state, self._code, step))
        request = machine.awaited(state, position, compensation)
        name = state.graph.nodes[position].name
        return None if request is None else str(Token(self.id, name, compensation, *request))

    @overload
    def result_of(self, step: Callable[..., Awaitable[T]]) -> T: ...
    @overload
    def result_of(self, step: Callable[..., T]) -> T: ...
    @overload
    def result_of(self, step: str) -> Any: ...
    def result_of(self, step: StepName) -> Any:
        """One step's result, as its declared type. Raises if there is none, or it does not fit."""
        state = self._readable.outline
        name = stored_name(state, self._code, step)
        position = machine.position_of(
            state if name in state.graph.positions else self._state, name
        )
        name = state.graph.nodes[position].name
        if not _has_result(state, position):
            status = self.steps[name].status
            raise InvalidState(f"Step {name!r} of run {self.id!r} has no result: it is {status}.")
        value, what = self._progress.result_of(position), f"the result of step {name!r}"
        if self._code is None and not isinstance(step, str):
            place = PlaceCodec(Codec(item_result_type(step)), state.graph.nodes[position].shape)
        elif self._code is not None and name in self._code.steps:
            place = self._code.places(state.graph)[name].result
        else:
            return _plain(value)
        return decode(place, value, what)


def machine_state(run: Run) -> State:
    """Return the machine's state of a run, for axil's own tools. They must not change it."""
    return run._state


def stored_name(state: State, saga: CompiledSaga | None, step: StepName) -> str:
    """The name that the run's own graph has for a step."""
    if isinstance(step, str):
        code = saga and saga.steps.get(step)
        names = (step, code.spec.name, *code.spec.was) if code else (step,)
    elif saga is not None:
        spec = saga.spec.step(step)
        names = (spec.name, *spec.was)
    else:
        names = step_names(step)
    return next((name for name in names if name in state.graph.positions), names[0])


def _has_result(state: State, position: int) -> bool:
    stage = state.steps[position].stage
    return stage in ("done", "skipped") or (
        stage == "failed" and state.graph.nodes[position].optional
    )


def _read(saga: CompiledSaga | None, graph: Graph, step: str | None, value: Value) -> Any:
    """Decode a step's result or the input. A run must stay readable when its types have changed."""
    if value is not None and saga is not None and (step is None or step in saga.steps):
        places = saga.places(graph)
        with suppress(PayloadError):
            return decode(places.input if step is None else places[step].result, value)
    return _plain(value)


def _plain(value: Value) -> Any:
    if isinstance(value, bytes):
        return PLAIN.decode(unwrap(value)[0])
    return None if value is None else [_plain(item) for item in value]


def _moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
