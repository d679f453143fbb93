"""Shared commits: every write that is ready goes to the store together.

There is no timer. A batch leaves as soon as the one before it is stored, so a lone run never
waits, and the busier the worker, the more each commit carries. Where there is nothing to share, a
run's own lane makes the write, which spares the way to this task and back.
"""

import logging
from collections.abc import Awaitable, Callable, Collection, Iterable
from typing import TYPE_CHECKING, TypeVar

import anyio
from anyio.abc import TaskGroup

from axil.errors import StoreError
from axil.native.driver import Driver
from axil.native.journal import Journal
from axil.native.store import Write
from axil.native.tasks import Signal, fire

if TYPE_CHECKING:
    from axil.native.worker import Worker

T = TypeVar("T")

# A batch holds the database's write lock, and all of its bytes in memory.
_MAX_WRITES = 512
_MAX_BYTES = 32 * 2**20
_LOOPS, _WORTH_A_BATCH = 2, 16
"""A batch goes out beside another only if it has this many writes."""
_FIRST_PAUSE, _LONGEST_PAUSE = 0.02, 1.0
REFUSALS = 2
"""A start that is refused this often, with no run to be found, has had its run purged.

One refusal may be due to another run with that id, which was purged just afterwards.
"""


async def persist(action: Callable[[], Awaitable[T]]) -> T:
    """Outlast an outage of the store."""
    pause = _FIRST_PAUSE
    while True:
        try:
            return await action()
        except StoreError:
            pass
        await anyio.sleep(pause)
        pause = min(pause * 2, _LONGEST_PAUSE)


class Writer:
    def __init__(self, worker: "Worker") -> None:
        self._worker, self._store = worker, worker.store
        self._now = worker.store.now
        self._pulse = worker.pulses["writer"]
        self._pulse.silence = self._silence
        self._queue: dict[Driver, None] = {}
        self._asleep: list[Signal] = []
        self._under_way = 0
        """How many writes the batches that are with the store hold."""

    @property
    def idle(self) -> bool:
        return len(self._asleep) == _LOOPS

    def schedule(self, driver: Driver) -> None:
        """Have the driver look at its run. One that is busy does so when it is done."""
        self._queue[driver] = None
        if self._asleep and (len(self._asleep) == _LOOPS or self._worth_another()):
            fire(self._asleep.pop())

    def _worth_another(self) -> bool:
        return len(self._queue) >= _WORTH_A_BATCH and self._store.batches > 1

    def start(self, tasks: TaskGroup) -> None:
        for _ in range(_LOOPS):
            tasks.start_soon(self._run)

    async def _run(self) -> None:
        while True:
            if self._queue and (len(self._asleep) == _LOOPS - 1 or self._worth_another()):
                await self._flush()
            else:
                self._asleep.append(wake := self._worker.signal())
                await wake

    def leaves_to_lane(self, driver: Driver) -> bool:
        """Whether the driver's next write is ready, and would gain nothing from a batch."""
        if self._store.batches and len(self._worker.drivers) > 1:
            return False
        return not (driver.calls or driver.busy or driver.stale)

    def keep_place(self, driver: Driver) -> None:
        """For a lane that has yet to start, in case others come and it joins their batch."""
        self._queue[driver] = None

    async def write_alone(self, driver: Driver) -> None:
        if self._queue:
            self._queue.pop(driver, None)
        if (write := driver.prepare(self._now())) is None:
            return
        try:
            refused = await self._store.write([write])
        except BaseException as error:
            self._failed([(driver, write)], error)
        else:
            driver.written(write, refused, now := self._now())
            self._worked(now)

    async def _flush(self) -> None:
        drivers, writes = self._gather()
        if not writes:
            return
        self._under_way += len(writes)
        try:
            refused = await self._store.write(writes)
        except Exception as error:
            self._failed(zip(drivers, writes, strict=True), error)
        else:
            now = self._now()
            for driver, write in zip(drivers, writes, strict=True):
                driver.written(write, refused, now)
            self._worked(now)
        finally:
            self._under_way -= len(writes)

    def _worked(self, now: float) -> None:
        self._pulse.worked_at, self._pulse.failures = now, 0
        self._worker.wrote()

    def _failed(self, writes: Iterable[tuple[Driver, Write]], error: BaseException) -> None:
        """Repeat them one by one, so that one which can never succeed holds up only its own run."""
        if not self._worker.closed:
            for driver, write in writes:
                self._worker.tasks.start_soon(self._retry, driver, write)
        if not isinstance(error, Exception):  # Even a write that is cancelled may have been stored.
            raise error
        self._pulse.failed(error)

    def _silence(self) -> float:
        now, drivers = self._now(), self._worker.drivers.values()
        return now - min((driver.busy_since for driver in drivers if driver.busy), default=now)

    def _gather(self) -> tuple[list[Driver], list[Write]]:
        queue, self._queue, now = self._queue, {}, self._now()
        drivers: list[Driver] = []
        writes: list[Write] = []
        share = (len(queue) + self._under_way) // (self._store.batches or 1)
        size, most = 0, min(max(share, 2 * _WORTH_A_BATCH), _MAX_WRITES)
        for driver in queue:
            if driver.gone or driver.busy:
                continue
            if len(writes) >= most or size >= _MAX_BYTES:
                self.schedule(driver)
            elif driver.stale:
                driver.busy, driver.busy_since = True, now
                self._worker.tasks.start_soon(self._reload, driver)
            elif (write := driver.prepare(now)) is not None:
                drivers.append(driver)
                writes.append(write)
                size += len(write.record or b"")
        return drivers, writes

    async def _retry(self, driver: Driver, write: Write) -> None:
        """Repeat a write that failed, and so may or may not have been stored."""
        store, began = self._store, self._now()

        async def attempt() -> Collection[str] | None:
            try:
                for _ in range(REFUSALS):
                    if not await self._write(write):
                        return ()
                    if (found := await store.load([write.run], write.version)) or write.version:
                        break
                else:  # It was stored, and the run has ended and been purged since.
                    self._worker.created(driver)
            except StoreError as error:
                # A run that exists must go on, but whoever starts a new one must get an answer.
                if write.version or self._now() - began < self._worker.patience:
                    raise
                driver.busy = False
                self._worker.drop(driver, error)
                if not any(other.busy for other in self._worker.drivers.values()):
                    self._pulse.failures = 0  # Nothing is left that fails.
                return None
            ours = found and found[0].records[:1] == [(write.version + 1, write.record)]
            return () if ours else [write.run]

        if (refused := await persist(attempt)) is not None:
            driver.written(write, refused, self._now())

    async def _write(self, write: Write) -> Collection[str]:
        try:
            refused = await self._store.write([write])
        except Exception as error:
            self._pulse.failed(error)
            if isinstance(error, StoreError):
                raise
            raise StoreError(f"The store raised {type(error).__name__}.") from error
        self._pulse.worked(again=False)
        return refused

    async def _reload(self, driver: Driver) -> None:
        driver.stale = False
        if driver.origin is not None:  # It was blocked before its first write.
            driver.journal, driver.busy = Journal(driver.journal.state.graph), False
            self.schedule(driver)
            return
        found = await persist(lambda: self._store.load([driver.id]))
        driver.busy = False
        if found and found[0].owner == self._worker.name:
            self._worker.adopt(driver, found[0])
        else:
            driver.log(logging.WARNING, "has been taken over by another worker")
            self._worker.drop(driver)
