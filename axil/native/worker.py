"""The runs that one process holds: taking them on, and letting them go."""

import logging
import secrets

import anyio
from anyio.abc import TaskGroup
from msgspec import Struct

from axil import machine
from axil.core.caller import Attempt
from axil.core.cancellation import cancellations
from axil.core.engine import Settings, Submission, unsure_start
from axil.core.logs import Reason, log, logger
from axil.core.signals import Signal, fire, signals
from axil.core.wakeup import Wakeup
from axil.errors import NotConnected, StoreError
from axil.native.admission import Slots
from axil.native.executor import RunExecutor
from axil.native.journal import NO_GRAPH, Journal
from axil.native.mailer import RunMailer
from axil.native.scheduler import Scheduler
from axil.native.store import Origin, Place, Store, Stored
from axil.native.tasks import Spawner
from axil.native.waiters import Waiter, Waiters
from axil.native.writer import Writer

CLOSED = "The runtime has been closed. Its runs go on with the next worker."
_LAST_WRITES = 5.0
"""The seconds that a drain waits for a silent store. Its runs then wait for their leases."""
# When all slots are taken, this many new runs for each slot may wait here for this many seconds, if
# their callers wait for them. A short burst then needs no claims, and all workers share a long one.
_QUEUE_LENGTH, _QUEUE_TIME = 10, 0.5


class _Creation(Struct):
    """A new run on its way to the store, and the callers that wait for it to get there."""

    submission: Submission
    signals: list[Signal]
    waiter: Waiter | None
    """This is set if the caller waits for the run's end too. It is woken only if the start
    fails."""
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
        self.now, self.signal, self.new_block = store.now, signals(), cancellations()
        self.monitors, self.moved = settings.monitors, settings.moved
        self.draining = self.aborting = self.closed = False
        self.executors: dict[str, RunExecutor] = {}
        self.written = Wakeup()
        """This is woken whenever anything may have been written to the store."""
        patience = max(settings.lease, _LAST_WRITES)
        self.writer = Writer(store, self.monitors["writer"], self.written, patience)
        self.monitors["writer"].silence = self._longest_wait
        self.waiters, self.mailer = Waiters(), RunMailer(self)
        self.scheduler, self.slots = Scheduler(self, settings.clock), Slots(settings.concurrency)
        self._room, self._queue = settings.concurrency, settings.concurrency * _QUEUE_LENGTH
        self._creating: dict[str, _Creation] = {}
        self._reclaimed: dict[str, tuple[Stored, float]] = {}
        self._emptied = Wakeup()

    def start(self, tasks: TaskGroup) -> None:
        self.tasks, self.spawner = tasks, Spawner(tasks)
        if self.catalog.instances:
            tasks.start_soon(self.scheduler.claim_loop)
            tasks.start_soon(self.scheduler.heartbeat_loop)

    def _longest_wait(self) -> float:
        now, executors = self.now(), self.executors.values()
        return now - min((executor.waiting_since or now for executor in executors), default=now)

    def shares_commits(self) -> bool:
        """Return whether a write could share a commit with that of another run."""
        return self.store.batches > 0 and len(self.executors) > 1

    def room(self) -> int:
        """Return how many more runs this worker may take on."""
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
        if id in self.executors:
            return False
        now = self.store.now()
        stamp, root = now if submission.stamp is None else submission.stamp, None
        if started.parent is not None:
            if (parent := self.executors.get(started.parent.run)) is None:
                return True  # Whoever has taken the parent over starts its child.
            # Every worker that holds this parent gives its child the same stamp.
            stamp, root = parent.journal.started_at, started.parent.root
        # Runs that have been waiting for room go first.
        owned = saga in self.catalog.instances and not (self.scheduler.backlog or self.draining)
        queued = self._room <= 0
        executor = self._add(id, Journal(graph), owned and self._room > -self._queue * awaited)
        if queued and executor.owned:
            executor.queued_until = now + _QUEUE_TIME
        executor.origin = Origin(saga, graph.as_json, now, root, stamp)
        creation = self._creating[id] = _Creation(submission, [], waiter)
        # Runs with a key join its line as they are stored, and the writer keeps them in order.
        at_once = awaited and executor.owned and not queued and started.key is None
        executor.begin(started, alone=at_once and not self.shares_commits())
        while creation.stored is None:
            if waiter is None:
                creation.signals.append(signal := self.signal())
                await signal
            else:
                await waiter.news(self.signal())
        if creation.error is not None:
            raise creation.error
        return creation.stored

    def created(self, executor: RunExecutor) -> None:
        if (creation := self._creating.pop(executor.id, None)) is not None:
            creation.end(stored=True)

    def take(self, stored: Stored, leased_at: float) -> None:
        """Take on a run that has been claimed."""
        if stored.id in self.executors:
            # Either its lease ran out here, or the write that lets it go has yet to be reported.
            self._reclaimed[stored.id] = (stored, leased_at)
            self.refresh(stored.id)
            return
        executor = self._add(stored.id, Journal(NO_GRAPH), True)
        executor.leased_at = leased_at
        self.adopt(executor, stored)

    def _add(self, id: str, journal: Journal, owned: bool) -> RunExecutor:
        executor = self.executors[id] = RunExecutor(self, id, journal, owned)
        self._room -= owned
        return executor

    def disown(self, executor: RunExecutor) -> None:
        """Have the executor put its run back, for whichever worker has room first."""
        executor.owned, executor.queued_until = False, None
        self._room += 1

    def adopt(self, executor: RunExecutor, stored: Stored) -> None:
        claim = self._reclaimed.get(executor.id)
        if claim is not None and claim[0].version <= stored.version:
            del self._reclaimed[executor.id]
        try:
            executor.adopt(stored)
        except Exception as error:
            self.drop(executor, error)
        executor.wake()

    def refresh(self, id: str) -> None:
        """Reload the run if it is held here, since somebody else has written to it."""
        executor = self.executors.get(id)
        if executor is not None and executor.origin is None:
            executor.stale = True
            executor.wake()

    def released(self, executor: RunExecutor, place: Place) -> None:
        journal = executor.journal
        self.waiters.offer(journal.version, journal)
        self.scheduler.placed(place)
        if place.blocked is not None:
            executor.log(logging.WARNING, "is blocked on this worker: %r", Reason(place.blocked))
        elif place.status == "stuck":
            position, error = machine.stuck_on(journal.state)
            executor.log(logging.ERROR, "is stuck on %r", Reason.of(error), step=position)
        elif logger.isEnabledFor(logging.DEBUG):
            executor.log(logging.DEBUG, f"is {place.status}")
        self._forget(executor)

    def drop(self, executor: RunExecutor, error: BaseException | None = None) -> None:
        """Let go of a run without a write. If it is still leased here, it falls due in time."""
        if executor.gone:
            return
        id, creation = executor.id, self._creating.pop(executor.id, None)
        if creation is not None:
            if isinstance(error, StoreError):
                error = unsure_start(id, error)
            creation.end(False, error)
        elif error is not None:
            log(logging.ERROR, "Run %r cannot go on here", id, run_id=id, exc_info=error)
        executor.lose()
        self._forget(executor)

    def _forget(self, executor: RunExecutor) -> None:
        del self.executors[executor.id]
        self._room += executor.owned
        self.scheduler.alarms.pop(executor, None)
        self.slots.waiting.pop(executor, None)
        self.slots.give(executor.reserved)
        if executor.id in self._reclaimed:
            self.take(*self._reclaimed.pop(executor.id))
        if self.scheduler.backlog:
            self.scheduler.wake()
        if self.draining:
            self.check_emptied()

    def executor_of(self, attempt: Attempt) -> RunExecutor | None:
        """Return `None` if the call has ended, or belongs to another runtime."""
        executor = self.executors.get(attempt.call.run_id)
        return executor if executor and executor.calls.get(attempt.call.task) is attempt else None

    def lend(self, executor: RunExecutor, waits: int) -> None:
        """Free the slot of a step while it waits for another run, which may need that slot."""
        executor.waits += waits
        more = min(executor.waits, len(executor.calls)) - executor.lent
        executor.lent += more
        self._room += more
        self.slots.give(more)
        self.scheduler.wake()

    @property
    def idle(self) -> bool:
        """Nothing is under way but calls, and nothing will be until they end or time passes."""
        quiet = self.scheduler.idle and not self.mailer.pending_reports
        return quiet and not any(
            executor.busy or executor.sending for executor in self.executors.values()
        )

    async def drain(self, grace: float) -> None:
        self.draining = True
        for executor in self.executors.values():
            executor.wake()
        await self._until_empty(grace)
        self.aborting = True
        for executor in self.executors.values():
            executor.interrupt()
        # A thread cannot be stopped, and its run must stay leased for as long as it runs.
        while not await self._until_empty(_LAST_WRITES):
            if not any(executor.running for executor in self.executors.values()):
                break

    async def _until_empty(self, seconds: float) -> bool:
        with anyio.move_on_after(seconds):
            while not self._empty:
                await self._emptied.sleep()
        return self._empty

    @property
    def _empty(self) -> bool:
        return not (self.executors or self.mailer.pending_reports or self.scheduler.claiming)

    def check_emptied(self) -> None:
        if self._empty:
            self._emptied.wake()

    def close(self, error: BaseException) -> None:
        """Fail every caller that still waits for a start or for a run."""
        self.closed = True
        for creation in self._creating.values():
            creation.end(False, error)
        self._creating.clear()
        self.waiters.fail(error)
        self.written.wake()
