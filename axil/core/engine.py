"""What `Runtime` needs of whatever runs its sagas."""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from typing import Protocol, runtime_checkable

import attrs
from msgspec import Struct

from axil.core.caller import Caller
from axil.core.catalog import Catalog
from axil.core.cipher import Cipher
from axil.core.clock import Clock
from axil.core.compiled import CompiledSaga
from axil.core.health import LoopMonitors
from axil.core.views import Subject
from axil.errors import StoreError
from axil.machine import Control, Graph, Note, Progress, Started, State


@attrs.frozen(kw_only=True)
class Settings:
    """What an engine is made with. The entry point is `factory(url, settings, **options)`."""

    catalog: Catalog
    caller: Caller
    clock: Clock
    worker: bool
    concurrency: int
    lease: float
    cipher: Cipher = attrs.Factory(lambda: Cipher(()))
    """It encrypts every input, result and error that the engine stores or sends."""
    monitors: LoopMonitors = attrs.Factory(LoopMonitors)
    """Where each of the engine's loops reports, for `Runtime.health`."""
    moved: Callable[[Progress], None] | None = None
    """If it is given, the engine calls it once for each stored change of a run's status."""


class Snapshot(Struct):
    """A run as it was at one moment. Nothing changes its state any more."""

    progress: Progress
    blocked: str | None = None
    cause: BaseException | None = None
    """The exception that failed it, if that was raised in this process."""

    @property
    def state(self) -> State:
        return self.progress.state


class Submission(Struct, gc=False):
    """A run to start."""

    code: CompiledSaga
    started: Started
    stored: bool = False
    """The engine sets it once the store has the run, even if the caller has left by then."""
    stamp: float | None = None
    """Given if axil itself may repeat this start. It tells it from other starts of the same id.

    An engine that purges runs must not store it again after its run has been purged.
    """

    def repeatable(self, stamp: float = 0.0) -> "Submission":
        """Return the same start, for any process to repeat. An id with one start needs no stamp."""
        return Submission(self.code, self.started, stamp=stamp)

    @property
    def graph(self) -> Graph:
        return self.code.graph

    def check(self, state: State) -> None:
        """Call it with the run that already has the id. Raises `Conflict` if that is another."""
        self.code.check_same(self.started.input, state)
        self.stored = True


def unsure_start(id: str, why: object) -> StoreError:
    advice = "Starting it again with that id is safe"
    return StoreError(f"Run {id!r} may not have been stored. {advice}. {why}")


@attrs.frozen(kw_only=True)
class Query:
    """A page of runs, newest first."""

    saga: str | None = None
    statuses: tuple[str, ...] = ()
    """Any of these, or any at all if there are none."""
    limit: int = 100
    after: str | None = None
    """The id of the last run of the previous page."""
    started_before: float | None = None
    started_after: float | None = None
    blocked: bool = False
    """Only those that a worker has marked as blocked."""
    unconfirmed: bool = False
    """Only those that have unconfirmed steps."""
    failing: bool = False
    """Only those with a compensation or a lookup that keeps failing, and is still retried."""
    id_prefix: str | None = None


class Follower(Protocol):
    """Reads history as it is written. It does nothing between calls, so it holds nobody up."""

    async def next(self) -> tuple[Subject, Note] | None:
        """The next note, with its run. `None` once a followed run has ended."""


class Engine(Protocol):
    """Every method that takes an id raises `RunNotFound` for an unknown one."""

    def running(self) -> AbstractAsyncContextManager[object]:
        """Open, work in the background, and close. One task enters and leaves it."""

    async def drain(self, grace: float) -> None:
        """Start nothing more, give running calls `grace` seconds, and let go of every run."""

    async def start(self, submission: Submission) -> None:
        """Return once the run is stored. A submission that is `stored` is never stored again."""

    async def run(self, submission: Submission) -> Snapshot:
        """Start the run, and wait for it."""

    async def wait(self, id: str) -> Snapshot:
        """Return once the run is at rest."""

    async def get(self, id: str) -> Snapshot: ...

    async def runs(self, query: Query) -> list[Snapshot]: ...

    async def history(self, id: str) -> tuple[Subject, list[Note]]: ...

    async def follow(self, id: str | None, saga: str | None) -> Follower:
        """Follow one run from its start, or else the runs of one saga or of all from now on."""

    async def send(self, id: str, event: Control) -> bool:
        """Apply the event and store it. Returns, or raises, what the machine does."""


@runtime_checkable
class Counting(Protocol):
    """An engine that can count its runs."""

    async def counts(self, saga: str | None) -> dict[str, int]:
        """Count runs by status, and as `blocked`, `unconfirmed` and `failing`. Leave out zeros."""


@runtime_checkable
class Gauging(Protocol):
    """An engine whose `counts` cost too much for every worker to ask again and again."""

    async def open_counts(self) -> dict[str, int]:
        """The runs that have not ended, by status. It may lag, and other keys are ignored."""


@runtime_checkable
class Purging(Protocol):
    """An engine that keeps finished runs until it is told otherwise."""

    async def purge(self, age: float, limit: int) -> list[str]:
        """Delete about `limit` runs that ended more than `age` seconds ago. Returns their ids."""
