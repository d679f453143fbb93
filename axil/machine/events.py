"""What goes into the machine, and what comes out.

Events are stored by tag and position. Add new fields last, with a default.
"""

from typing import Any, Final, TypeAlias

from msgspec import Struct

from axil.machine.graph import Graph, Role

Value: TypeAlias = Any
"""An encoded value, opaque here: `bytes`, `None` for no value, or a list of values for items."""


# What is known of a step's effect. Over several attempts, the highest counts.
NOTHING: Final = 0
UNKNOWN: Final = 1
DOUBT: Final = 2
HAPPENED: Final = 3


class Failure(Struct, frozen=True, array_like=True):
    """An error, as plain data."""

    type: str
    message: str
    traceback: str = ""
    step: str | None = None
    rejected: bool = False
    details: bytes | None = None
    """The encoded `details` of a `Reject`."""


class Parent(Struct, frozen=True, array_like=True):
    """Where a child run reports to."""

    run: str
    task: int
    root: str


class _JournalEvent(Struct, frozen=True, array_like=True, gc=False):
    pass


class Started(_JournalEvent, frozen=True, tag="started"):
    id: str
    input: bytes
    key: str | None = None
    parent: Parent | None = None
    meta: dict[str, str] | None = None
    """Carried along for tools, such as a trace context."""


class KeyGranted(_JournalEvent, frozen=True, tag="key"):
    """The run is first in line for its key."""


class Returned(_JournalEvent, frozen=True, tag="ok"):
    """A call returned. `task` and `serial` are those of the `Call`.

    A plan returns `None` to skip the step, and otherwise its items. A check returns the step's
    result, or `None` if the step never committed. A lookup returns the step's result.
    """

    task: int
    serial: int
    result: Value = None


class Raised(_JournalEvent, frozen=True, tag="raised"):
    """A call failed. `result` is what it returned all the same, after its timeout."""

    task: int
    serial: int
    error: Failure
    effect: int
    retry: bool
    result: Value = None
    called: bool = True
    """False if the call was taken back before any worker had looked at it."""


class Interrupted(_JournalEvent, frozen=True, tag="cut"):
    """A call will have no outcome: its worker died or, if not `crash`, shut down."""

    task: int
    serial: int
    crash: bool = True


class Answer(_JournalEvent, frozen=True, tag="answer"):
    """The answer to a waiting step or compensation: a failure if it has a `reason`."""

    step: str
    result: Value = None
    reason: str | None = None
    compensation: bool = False
    execution: tuple[int, int] | None = None
    """The `execution` and `round` of the `Call` that it answers, if it came with a token."""
    paired: bool = False
    """The receiver pairs the command with its undo, so an undo that was sent covers this effect."""
    details: bytes | None = None
    """The encoded `details` of the refusal."""


class Cancel(_JournalEvent, frozen=True, tag="cancel"):
    pass


class Revert(_JournalEvent, frozen=True, tag="revert"):
    pass


class Resume(_JournalEvent, frozen=True, tag="resume"):
    pass


class RetryStep(_JournalEvent, frozen=True, tag="retry"):
    step: str
    item: int | None = None


class Resolve(_JournalEvent, frozen=True, tag="resolve"):
    step: str
    note: str
    happened: bool = True
    result: Value = None
    item: int | None = None
    compensation: bool = False
    blank: Value = None
    """The encoded `None`, if the step may go on with that for want of a `result`."""
    stated: bool = False
    """The person said that it `happened`, and did not merely leave the default."""


class Revised(_JournalEvent, frozen=True, tag="revised"):
    """A worker's code has other policies than the run's graph, and this graph has them."""

    graph: Graph
    task: int | None = None
    """With `serial`, a call that the worker was offered and has not made."""
    serial: int = 0


class Upgraded(_JournalEvent, frozen=True, tag="upgraded"):
    """From here on, the run follows this version of the rules."""

    version: int


class IdTaken(_JournalEvent, frozen=True, tag="taken"):
    """A child could not be created, because another run has its id."""

    task: int
    id: str


class Order(_JournalEvent, frozen=True, tag="order"):
    """From a parent to its child: undo yourself, or else resume."""

    serial: int
    undo: bool
    run: str
    task: int


class ChildStatus(_JournalEvent, frozen=True, tag="report"):
    """From a child to its parent: the child's status has changed."""

    serial: int
    task: int
    status: str
    result: Value = None
    error: Failure | None = None
    unconfirmed: bool = False
    unknown: Failure | None = None
    """The child has rolled back, and is stuck only on this unknown outcome."""


class Delivered(_JournalEvent, frozen=True, tag="sent"):
    """The messages up to this serial have been delivered."""

    serial: int


Outcome: TypeAlias = Returned | Raised
Control: TypeAlias = Answer | Cancel | Revert | Resume | RetryStep | Resolve
Deploy: TypeAlias = Revised | Upgraded
Event: TypeAlias = (
    Started
    | KeyGranted
    | Outcome
    | Interrupted
    | Control
    | Deploy
    | Order
    | ChildStatus
    | IdTaken
    | Delivered
)


class Call(Struct, frozen=True, gc=False):
    """A command: run user code, and feed back its outcome."""

    task: int
    serial: int
    role: Role
    run_id: str
    saga: str
    step: str
    input: bytes
    attempt: int
    item: int | None
    value: Value
    """The item."""
    origin: int
    """The execution of the step that began this effect. Part of the idempotency key."""
    execution: int
    """How often the step has been run again by a resume. Part of the token."""
    round: int
    """How many compensations this effect has had before. Part of both."""
    sends: int
    """How often a waiting body has already returned, so that it is now asked to send again."""
    started_at: float = 0.0
    """When the run started, which tells it from a purged run that had the same id."""
    meta: dict[str, str] | None = None
    known: bool = False
    """For a compensation: `result` is the step's, and the outcome is not unknown."""
    result: Value = None
    request: Value = None
    error: Failure | None = None


class Message(Struct, frozen=True, array_like=True):
    """A command: deliver `event` to another run, at least once, and feed back `Delivered`.

    A `Started` creates that run, of the child saga of the step named `step`.
    """

    serial: int
    run: str
    event: Started | Order | ChildStatus
    step: str | None = None


class Note(Struct, frozen=True):
    """A line of a run's history."""

    kind: str
    at: float
    step: str | None = None
    item: int | None = None
    attempt: int | None = None
    result: Value = None
    error: Failure | None = None
    detail: str | None = None
