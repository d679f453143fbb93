"""Callers that wait for runs to come to rest."""

from collections.abc import Callable

from msgspec import Struct

from axil import machine
from axil.core.engine import Snapshot
from axil.core.signals import Signal, fire
from axil.machine import Call, Progress
from axil.machine.graph import LOOKUP, UNDO


class Waiter(Struct, eq=False):
    causes: dict[str, BaseException] = {}
    error: BaseException | None = None
    found: bool = False
    """The run has been seen in the store, so if it is missing it has been purged."""
    _rest: tuple[int, Snapshot] | None = None
    _wake: Signal | None = None

    def offer(self, version: int, run: Progress) -> None:
        if self._rest is None or version > self._rest[0]:
            self._rest = (version, Snapshot(run))
            self.wake()

    def fail(self, error: BaseException) -> None:
        self.error = error
        self.wake()

    @property
    def answered(self) -> bool:
        return self._rest is not None and self._wake is not None and self._wake.done()

    def wake(self) -> None:
        fire(self._wake)

    def news(self, signal: Signal) -> Signal:
        """Have the signal fire at the next offer or failure."""
        self._wake = signal
        return signal

    async def rest(self, version: int, signal: Callable[[], Signal]) -> Snapshot:
        """Wait until the run is at rest at `version` or a later one, and return it."""
        while self._rest is None or self._rest[0] < version:
            if self.error is not None:
                raise self.error
            await self.news(signal())
        snapshot = self._rest[1]
        if self.causes and (failure := snapshot.progress.error) is not None:
            cause = self.causes.get(failure.step or "")
            snapshot.cause = cause if type(cause).__name__ == failure.type else None
        return snapshot


class Waiters:
    def __init__(self) -> None:
        self.by_run: dict[str, list[Waiter]] = {}

    def add(self, id: str) -> Waiter:
        waiter = Waiter()
        self.by_run.setdefault(id, []).append(waiter)
        return waiter

    def remove(self, id: str, waiter: Waiter) -> None:
        waiters = self.by_run[id]
        waiters.remove(waiter)
        if not waiters:
            del self.by_run[id]

    def unanswered(self) -> set[str]:
        """The ids of the runs for which some caller still waits."""
        return {id for id, waiters in self.by_run.items() if not all(w.answered for w in waiters)}

    def offer(self, version: int, run: Progress) -> None:
        """Give a released run to the callers that wait for it, if it is at rest."""
        if run.outline.status in machine.AT_REST:
            for waiter in self.by_run.get(run.id, ()):
                waiter.offer(version, run)

    def remember(self, id: str, call: Call, exception: BaseException) -> None:
        """Keep a step's exception, for as long as somebody may want it as a cause."""
        if call.role not in (UNDO, LOOKUP):
            for waiter in self.by_run.get(id, ()):
                waiter.causes[call.step] = exception

    def fail(self, error: BaseException, id: str | None = None) -> None:
        for waiters in self.by_run.values() if id is None else [self.by_run.get(id, [])]:
            for waiter in waiters:
                waiter.fail(error)
