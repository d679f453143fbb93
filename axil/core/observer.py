"""What a tool for traces or metrics implements, and what it is shown. That is never a payload."""

from collections.abc import Callable, Mapping
from typing import Literal

import attrs

from axil.core.event_views import OutboxLag
from axil.declarations import Event
from axil.machine import Failure


@attrs.frozen(kw_only=True)
class OfRun:
    saga: str
    run_id: str
    started_at: float
    meta: Mapping[str, str]
    """What `Observer.starting` returned for this run or, for a child, for the run at its root."""


@attrs.frozen(kw_only=True)
class StepAttempt(OfRun):
    step: str
    kind: str
    """`step`, `compensation`, `lookup`, `plan` or `check`.

    A `plan` evaluates `when` and `each`, and a `check` finds out whether a transaction committed.
    A `lookup` that finds nothing ends as `rejected`.
    """
    number: int
    item: int | None


@attrs.frozen(kw_only=True)
class Rest(OfRun):
    """A run has become completed, compensated, suspended or stuck."""

    status: str
    at: float
    parent: str | None
    error: Failure | None
    """What it is stuck on, or else what started its rollback. With encryption it has no text."""


@attrs.frozen(kw_only=True)
class Handling:
    """An attempt of a handler."""

    handler: str
    type: str
    event: Event[None] | None
    """Without its payload. `None` if the message is not an event."""
    number: int
    age: float
    """Seconds since the message reached this database."""


@attrs.frozen
class Ending:
    """How an attempt ended. One that is `cut` was broken off by a shutdown or a lost lease."""

    outcome: Literal["ok", "rejected", "failed", "cut"]
    error: Failure | None = None
    """With encryption it has no text."""


@attrs.frozen
class Backlog:
    counts: Mapping[str, int]
    """Unended runs by status, and `blocked`, `unconfirmed` and `failing`, where they are known."""
    lag: OutboxLag | None
    """As `Runtime.outbox_lag`, if this worker uses messaging."""


End = Callable[[Ending], object]


class Observer:
    """Override what you need. Methods must not block, and may be called from any thread.

    Whatever one raises is logged, and changes nothing else.
    """

    interval: float | None = None
    """Seconds between a worker's calls of `measured`, or `None` for no measuring."""

    def starting(self, saga: str, run_id: str) -> Mapping[str, str] | None:
        """Called in the starter's context. What it returns is stored with the run, as `meta`."""
        return None

    def attempting(self, attempt: StepAttempt) -> End | None:
        """What it returns is called at the end. The step sees context variables that it sets."""
        return None

    def rested(self, rest: Rest) -> None:
        """Called in the one process that brought the run to rest."""

    def publishing(self, event: Event[None]) -> Mapping[str, str] | None:
        """Called in the sender's context. Returns extensions, which the event's own override."""
        return None

    def handling(self, handling: Handling) -> End | None:
        """As `attempting`, for a handler."""
        return None

    def measured(self, backlog: Backlog | None) -> None:
        """`None` if the store did not answer, or the runtime has closed."""
