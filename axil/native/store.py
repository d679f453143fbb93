"""What the native engine needs of a database.

A store knows no rule of sagas. For each run it keeps a journal of opaque records, and a `Place`
by which the run is found. Each write, and each claim, takes the run's next version, and a write
that expects another version is refused. That is the fence: whoever has lost a run cannot write.

Every failure of the database is raised as `StoreError`. A write that fails may have been stored.
"""

from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractAsyncContextManager
from typing import Protocol

from msgspec import Struct

from axil.core.engine import Query

REMEMBERED = 7 * 86_400.0
"""For how many seconds from a run's start a store refuses that start again, if it purges the run.

It is the default time to live of a message, after which axil repeats no start.
"""


class Place(Struct, gc=False):
    """A run's status, owner and due time. An unfinished run that is never due waits for an answer,
    its key or a person."""

    status: str
    owner: str | None = None
    lease: float | None = None
    """If set, the run is due this many seconds after the write, on the database's clock."""
    due: float | None = None
    """Otherwise, when a worker may claim it. `None` is never."""
    blocked: str | None = None
    avoid: str | None = None
    """Holds the name of each worker that must not claim it."""
    key: str | None = None
    queued: bool = False
    """Whether it is in the line for `key`: it joins at the back, and leaves when this is false.

    After each write with a key, the first in that line is due now, if it is pending, unowned and
    not blocked.
    """
    base: bool = False
    """This write's record sums up the earlier ones, which `load` may leave out from now on."""
    unconfirmed: bool = False
    """Whether the run has steps whose outcome nobody knows."""
    failing: bool = False
    """Whether one of its compensations or lookups keeps failing, and is still retried."""


class Origin(Struct, frozen=True, gc=False):
    saga: str
    graph: bytes
    """Many runs share one graph, so store it once."""
    at: float
    root: str | None = None
    """For a child, the id of its topmost ancestor."""
    stamp: float | None = None
    """Tells this start from others of the same id. Every repeat of one start has the same stamp."""


class Write(Struct, gc=False):
    run: str
    version: int
    """The version that the run must have now. With 0, the run must not exist."""
    record: bytes | None
    place: Place | None = None
    """`None` leaves the place as it is."""
    origin: Origin | None = None
    """This is given, together with a place, when `version` is 0."""


class Stored(Struct):
    """A run as one consistent read found it."""

    id: str
    graph: bytes
    version: int
    status: str
    owner: str | None
    due: float | None
    blocked: str | None
    avoid: str | None
    holder: str | None
    """If the run has a key, this is the id of the first run in the queue for that key."""
    records: list[tuple[int, bytes]]
    """The records with their versions, in order. A write without a record leaves a gap."""


class Store(Protocol):
    batches: int
    """How many calls of `write` are worth having under way at once. It may change at any time.

    Mostly 1. With 2, the engine prepares one batch while another is stored. With 0 there are no
    commits to share, and each run writes by itself.
    """

    def opened(self, changed: Callable[[], None]) -> AbstractAsyncContextManager[object]:
        """Open, create what is missing, and close.

        Call `changed` on the event loop when another process may have written. It is a hint that
        saves time: the engine also polls.
        """

    def now(self) -> float:
        """The database's clock, in seconds since the epoch, without a round trip."""

    async def write(self, writes: Sequence[Write]) -> Collection[str]:
        """Durably store writes to different runs, each whole or not at all. Returns the refused.

        A new run is also refused if `purge` has left a note of its id and its origin's stamp.
        """

    async def amend(self, id: str, decide: Callable[[Stored], Write | None]) -> bool:
        """Load a run and store what `decide` makes of it, with no other write between.

        `decide` may be called on any thread, and again if the run has moved: the last call counts.
        What it raises is raised. False if there is no such run.
        """

    async def load(self, ids: Collection[str], after: int | None = None) -> list[Stored]:
        """Return the runs that exist, with their records after that version, or from their base."""

    async def peek(self, ids: Collection[str]) -> dict[str, tuple[int, str]]:
        """Return the version and the status of each of the runs that exist."""

    async def find(self, query: Query) -> list[Stored]:
        """A page of runs. It is empty if `query.after` names no run."""

    async def count(self, saga: str | None = None) -> dict[str, int]:
        """How many runs have each status, or are `blocked`, `unconfirmed` or `failing`.

        Zeros are left out. The time that it takes does not grow with the runs that have ended.
        """

    async def claim(
        self, worker: str, sagas: Collection[str], limit: int, lease: float
    ) -> tuple[list[Stored], float | None]:
        """Take up to `limit` runs that are due, earliest first, and clear their `blocked`.

        Returns them with their new versions, and when the next that this worker could take is due.
        """

    async def renew(self, worker: str, ids: Collection[str], lease: float) -> Collection[str]:
        """Extend the leases that the worker still holds among these. Returns their ids."""

    async def feed(
        self, saga: str | None, cursor: object | None
    ) -> tuple[list[tuple[str, int]], object]:
        """Some of the records written since the cursor, as run ids and versions, and a new cursor.

        None is ever skipped, and a run's come in order. Without a cursor: no records, and the
        cursor of this moment.
        """

    async def purge(self, before: float, limit: int) -> list[str]:
        """Delete up to `limit` spent runs, each with its children. Returns the ids of them all.

        A run is spent if its last place was written before that time, is `completed` or
        `compensated`, and has no owner and nothing due. A root and its children go together, once
        all of them are spent.

        In the same transaction it notes the id and the stamp of each run that has a stamp. It
        deletes notes, or never makes them, once their runs' starts are older than `REMEMBERED`.
        """
