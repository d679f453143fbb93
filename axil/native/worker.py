"""The runs that one process holds: taking them on, and letting them go."""

import logging
import secrets

import anyio
from anyio.abc import TaskGroup
from msgspec import Struct

from axil import machine
from axil.errors import NotConnected, StoreError
from axil.native.courier import Courier
from axil.native.driver import Driver
from axil.native.journal import NO_GRAPH, Journal, dump_graph
from axil.native.scheduler import Scheduler
from axil.native.slots import Slots
from axil.native.store import Origin, Place, Store, Stored
from axil.native.tasks import Signal, Spawner, fire, signals
from axil.native.waiters import Waiter, Waiters
from axil.native.writer import Writer
from axil.runtime.caller import Attempt
from axil.runtime.cancellation import cancellations
from axil.runtime.engine import Settings, Submission, unsure_start
from axil.runtime.logs import Reason, log, logger
from axil.runtime.repeats import Repeatable

_LAST_WRITES = 5.0
"""How long a drain waits for a store that does not answer. Leases take care of the rest."""
# A run whose caller waits for it here may stand in line here for a moment, up to this many for
# each slot. That spares a short burst the way through the store, and leaves a long one to share.
_QUEUE_LENGTH, _QUEUE_TIME = 10, 0.5


class _Creation(Struct):
    """A new run on its way to the store, and the callers that wait for it to get there."""

    submission: Submission
    signals: list[Signal]
    waiter: Waiter | None
    """Of a caller that waits for the run's end too, and need not wake unless this goes wrong."""
    stored: bool | None = None
    error: BaseException | None = None

    def end(self, stored: bool, error: BaseException | None = None) -> None:
        self.stored, self.error = stored, error
        self.submission.stored = stored
        for signal in self.signals:
            fire(signal)
        if self.waiter is not None:
            self.waiter.found = stored
            if not stored:
                self.waiter.wake()


class Worker:
    tasks: TaskGroup
    spawner: Spawner

    def __init__(self, store: Store, settings: Settings) -> None:
        self.store, self.catalog, self.caller = store, settings.catalog, settings.caller
        self.name, self.lease = secrets.token_hex(6), settings.lease
        self.patience = max(settings.lease, _LAST_WRITES)
        """How long whoever starts a run waits for a store that fails."""
        self.signal, self.scope = signals(), cancellations()
        self.pulses, self.observers = settings.pulses, settings.observers
        self.draining = self.aborting = self.closed = False
        self.drivers: dict[str, Driver] = {}
        self.waiters, self.writer, self.courier = Waiters(), Writer(self), Courier(self)
        self.scheduler = Scheduler(self, settings.clock)
        self.slots = Slots(settings.concurrency, Driver.grant_slot)
        self._room, self._queue = settings.concurrency, settings.concurrency * _QUEUE_LENGTH
        self._creating: dict[str, _Creation] = {}
        self._reclaimed: dict[str, tuple[Stored, float]] = {}
        self._graphs: dict[str, bytes] = {}
        self._emptied = anyio.Event()
        self._written: anyio.Event | None = None

    def start(self, tasks: TaskGroup) -> None:
        self.tasks, self.spawner = tasks, Spawner(tasks)
        self.writer.start(tasks)
        if self.catalog.instances:
            tasks.start_soon(self.scheduler.claim_loop)
            tasks.start_soon(self.scheduler.heartbeat_loop)

    def next_write(self) -> anyio.Event:
        """Is set when anything may have been written to the store."""
        self._written = self._written or anyio.Event()
        return self._written

    def wrote(self) -> None:
        if self._written is not None:
            self._written.set()
            self._written = None

    def room(self) -> int:
        """For how many more runs."""
        return 0 if self.draining else self._room

    async def create(self, submission: Submission, waiter: Waiter | None = None) -> bool:
        """Store a new run, and begin it here if there is room. False if it is refused.

        It is refused if the id is taken, or if this start has made a run that has been purged.
        With the caller's `waiter`, it returns True only once that has news.
        """
        graph, started = submission.code.graph, submission.started
        id, saga, awaited = started.id, graph.saga, waiter is not None
        while (earlier := self._creating.get(id)) is not None:
            earlier.signals.append(signal := self.signal())
            await signal
            if earlier.submission is submission and earlier.error is not None:
                raise earlier.error  # It may have been stored, and the writer has repeated it.
        if submission.stored:  # It may have ended and been purged, and must not run again.
            return True
        if self.closed:
            raise NotConnected("The runtime has been closed.")
        if id in self.drivers:
            return False
        now = self.store.now()
        stamp, root = submission.stamp if type(submission) is Repeatable else now, None
        if started.parent is not None:
            if (parent := self.drivers.get(started.parent.run)) is None:
                return True  # Whoever has taken the parent over starts its child.
            # Every worker that holds this parent gives its child the same stamp.
            stamp, root = parent.journal.state.started_at, started.parent.root
        if saga not in self._graphs:
            self._graphs[saga] = dump_graph(graph)
        # Runs that have been waiting for room go first.
        owned = saga in self.catalog.instances and not (self.scheduler.backlog or self.draining)
        queued = self._room <= 0
        driver = self._add(id, Journal(graph), owned and self._room > -self._queue * awaited)
        if queued and driver.owned:
            driver.queued_until = now + _QUEUE_TIME
        driver.origin = Origin(saga, self._graphs[saga], now, root, stamp)
        creation = self._creating[id] = _Creation(submission, [], waiter)
        # Runs with a key join its line as they are stored, and the writer keeps them in order.
        at_once = awaited and driver.owned and not queued and started.key is None
        if at_once and self.writer.leaves_to_lane(driver):
            driver.events.append(started)
            self.writer.keep_place(driver)
            driver.lanes.launch(driver, None)
        else:
            driver.feed(started)
        while creation.stored is None:
            if waiter is None:
                creation.signals.append(signal := self.signal())
                await signal
            else:
                await waiter.news(self.signal())
        if creation.error is not None:
            raise creation.error
        return creation.stored

    def created(self, driver: Driver) -> None:
        if (creation := self._creating.pop(driver.id, None)) is not None:
            creation.end(stored=True)

    def take(self, stored: Stored, leased_at: float) -> None:
        """Take on a run that has been claimed."""
        if stored.id in self.drivers:
            # Either its lease ran out here, or the write that lets it go has yet to be reported.
            self._reclaimed[stored.id] = (stored, leased_at)
            self.refresh(stored.id)
            return
        driver = self._add(stored.id, Journal(NO_GRAPH), True)
        driver.leased_at = leased_at
        self.adopt(driver, stored)

    def _add(self, id: str, journal: Journal, owned: bool) -> Driver:
        driver = self.drivers[id] = Driver(self, id, journal, owned=owned)
        self._room -= owned
        return driver

    def disown(self, driver: Driver) -> None:
        """Have the driver put its run back, for whichever worker has room first."""
        driver.owned, driver.queued_until = False, None
        self._room += 1

    def adopt(self, driver: Driver, stored: Stored) -> None:
        claim = self._reclaimed.get(driver.id)
        if claim is not None and claim[0].version <= stored.version:
            del self._reclaimed[driver.id]
        try:
            driver.adopt(stored)
        except Exception as error:
            self.drop(driver, error)
        self.writer.schedule(driver)

    def refresh(self, id: str) -> None:
        """Somebody else has written to this run. If it is held here, reload it."""
        driver = self.drivers.get(id)
        if driver is not None and driver.origin is None:
            driver.stale = True
            self.writer.schedule(driver)

    def released(self, driver: Driver, place: Place) -> None:
        state = driver.journal.state
        self.waiters.offer(driver.journal.version, state)
        self.scheduler.placed(place)
        if place.blocked is not None:
            driver.log(logging.WARNING, "is blocked on this worker: %r", Reason(place.blocked))
        elif state.status == "stuck":
            position, error = machine.stuck_on(state)
            driver.log(logging.ERROR, "is stuck on %r", Reason.of(error), step=position)
        elif logger.isEnabledFor(logging.DEBUG):
            driver.log(logging.DEBUG, f"is {state.status}")
        self._forget(driver)

    def drop(self, driver: Driver, error: BaseException | None = None) -> None:
        """Let go of a run without a write. If it is still leased here, it falls due in time."""
        id, creation = driver.id, self._creating.pop(driver.id, None)
        if creation is not None:
            if isinstance(error, StoreError):
                error = unsure_start(id, error)
            creation.end(False, error)
        elif error is not None:
            log(logging.ERROR, "Run %r cannot go on here", id, run_id=id, exc_info=error)
        driver.lose()
        self._forget(driver)

    def _forget(self, driver: Driver) -> None:
        del self.drivers[driver.id]
        self._room += driver.owned
        self.scheduler.alarms.pop(driver, None)
        self.slots.hungry.pop(driver, None)
        self.slots.give(driver.spare)
        if driver.id in self._reclaimed:
            self.take(*self._reclaimed.pop(driver.id))
        if self.scheduler.backlog:
            self.scheduler.rouse()
        if self.draining:
            self.check_emptied()

    def driver_of(self, attempt: Attempt) -> Driver | None:
        """`None` if the call has ended, or is another runtime's."""
        driver = self.drivers.get(attempt.call.run_id)
        return driver if driver and driver.calls.get(attempt.call.task) is attempt else None

    def lend(self, driver: Driver, waits: int) -> None:
        """A step that waits for another run gives up its room, or the two could wait for ever."""
        driver.waits += waits
        more = min(driver.waits, len(driver.calls)) - driver.lent
        driver.lent += more
        self._room += more
        self.slots.give(more)
        self.scheduler.rouse()

    @property
    def idle(self) -> bool:
        """Nothing is under way but calls, and nothing will be until they end or time passes."""
        quiet = self.writer.idle and self.scheduler.idle and not self.courier.errands
        return quiet and not any(driver.busy or driver.sending for driver in self.drivers.values())

    async def drain(self, grace: float) -> None:
        self.draining = True
        for driver in self.drivers.values():
            self.writer.schedule(driver)
        await self._until_empty(grace)
        self.aborting = True
        for driver in self.drivers.values():
            driver.lanes.interrupt()
        # A thread cannot be stopped, and its run must stay leased for as long as it runs.
        while not await self._until_empty(_LAST_WRITES):
            if not any(driver.running for driver in self.drivers.values()):
                break

    async def _until_empty(self, seconds: float) -> bool:
        with anyio.move_on_after(seconds):
            while not self._empty:
                if self._emptied.is_set():
                    self._emptied = anyio.Event()
                await self._emptied.wait()
        return self._empty

    @property
    def _empty(self) -> bool:
        return not (self.drivers or self.courier.errands or self.scheduler.claiming)

    def check_emptied(self) -> None:
        if self._empty:
            self._emptied.set()

    def close(self, error: BaseException) -> None:
        """Let nobody wait any longer."""
        self.closed = True
        for creation in self._creating.values():
            creation.end(False, error)
        self._creating.clear()
        self.waiters.fail(error)
        self.wrote()
