"""The interface for tracing and metrics tools, and the facts they get, which hold no payloads."""

from collections.abc import Callable, Mapping
from typing import Literal

from msgspec import Struct

from axil.core.event_views import OutboxLag
from axil.declarations import Event
from axil.machine import Failure


class RunInfo(Struct, frozen=True, kw_only=True):
    """The run that an attempt or a change of status belongs to."""

    saga: str
    run_id: str
    started_at: float
    meta: Mapping[str, str]
    """What `Observer.starting` returned for this run or, for a child, for the run at its root."""


class StepAttempt(RunInfo, frozen=True, kw_only=True):
    """An attempt of a step, or of other code that belongs to a step."""

    step: str
    kind: str
    """`step`, `compensation`, `lookup`, `plan` or `check`.

    A `plan` evaluates `when` and `each`, and a `check` finds out whether a transaction committed.
    A `lookup` that finds nothing ends as `rejected`.
    """
    number: int
    item: int | None


class Rest(RunInfo, frozen=True, kw_only=True):
    """A run has become completed, compensated, suspended or stuck."""

    status: str
    at: float
    parent: str | None
    error: Failure | None
    """The error that the run is stuck on, or else the one that started its rollback.

    With encryption, the error has no message or traceback.
    """


class Handling(Struct, frozen=True, kw_only=True):
    """An attempt of a handler."""

    handler: str
    type: str
    event: Event[None] | None
    """The event without its payload, or `None` if the message is not an event."""
    number: int
    age: float
    """Seconds since the message reached this database."""


class Ending(Struct, frozen=True):
    """How an attempt ended. `cut` means that a shutdown or a lost lease interrupted it."""

    outcome: Literal["ok", "rejected", "failed", "cut"]
    error: Failure | None = None
    """With encryption, the error has no message or traceback."""


class Backlog(Struct, frozen=True):
    """The unfinished work in the store, as a worker last measured it."""

    counts: Mapping[str, int]
    """Unended runs by status, and `blocked`, `unconfirmed` and `failing`, where they are known."""
    lag: OutboxLag | None
    """What `Runtime.outbox_lag` returns, if this worker uses messaging."""


End = Callable[[Ending], object]


class Observer:
    """Override what you need. Methods must not block, and may be called from any thread.

    If a method raises, the error is logged, and nothing else is affected.
    """

    interval: float | None = None
    """Seconds between a worker's calls of `measured`, or `None` for no measuring."""

    def starting(self, saga: str, run_id: str) -> Mapping[str, str] | None:
        """Called where a run is started. The result is stored with the run, as `meta`."""
        return None

    def attempting(self, attempt: StepAttempt) -> End | None:
        """Called before an attempt. It may return a function, which is called after the attempt.

        The step sees the context variables that this method sets.
        """
        return None

    def rested(self, rest: Rest) -> None:
        """Called when a run ends, is suspended or gets stuck, in the process that did it."""

    def publishing(self, event: Event[None]) -> Mapping[str, str] | None:
        """Called where an event is sent. It returns extensions, which the event's own override."""
        return None

    def handling(self, handling: Handling) -> End | None:
        """Called before an attempt of a handler, in the same way as `attempting`."""
        return None

    def measured(self, backlog: Backlog | None) -> None:
        """Called every `interval`, with `None` if the store did not answer, and at close."""
