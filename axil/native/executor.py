"""The loop that runs a saga: apply what has happened, store that, and make the calls.

Nothing that the machine asks for is done before the write that records it is stored. If a write is
refused, somebody else has written to the run. The executor then reloads the run, and goes on only
if this worker is still its owner.
"""

import logging
from collections.abc import Collection, Sequence
from contextvars import copy_context
from typing import TYPE_CHECKING

import anyio
import anyio.lowlevel
import attrs

from axil import machine
from axil.core.backoff import persist
from axil.core.caller import Attempt
from axil.core.cancellation import Cancellation
from axil.core.failures import failure_of
from axil.core.logs import log
from axil.core.signals import Signal, fire
from axil.errors import Blocked, StoreError
from axil.machine import Call, Delivered, Event, Interrupted, KeyGranted, Message, Outcome, Revised
from axil.native.journal import Journal
from axil.native.store import Origin, Place, Stored, Write
from axil.native.writer import Purged, Queued

if TYPE_CHECKING:
    from axil.native.worker import Worker

_MAX_EVENTS = 50
"""The most events in one record. Even at the codec's limit for each, a database takes that."""
_WRITES_IN_A_ROW = 8
"""Neither a call nor a write need suspend. So one write in this many always waits for a batch,
which lets other tasks run."""
_LARGE, _LINGER, _NEAR = 32, 1.0, 61.0
"""A run with this many tasks is slow to replay. So it is held for a moment after it falls idle, or
after its next timer if that is near."""
_MAX_AVOIDED = 32
_BLOCKED_PAUSE = 1.0
"""With more workers than `avoid` can name, this pause keeps a blocked run from going round fast."""


@attrs.define(eq=False)
class RunExecutor:
    """One run, while this worker holds it.

    Each call that is under way has a task in `_execute`. One of those tasks at a time, the one that
    has made the executor `busy`, applies and stores the run's events. A run with no branches
    therefore stays on one task from its start to its end.
    """

    worker: "Worker"
    id: str
    journal: Journal
    owned: bool
    """This is false if the executor only stores a new run, for any worker to claim."""
    origin: Origin | None = None
    """This is set until a new run's first write is stored."""
    events: list[Event] = attrs.Factory(list)
    """The events that are not stored yet."""
    calls: dict[int, Attempt] = attrs.Factory(dict)
    """The calls that have started and have no outcome yet, by task. Each takes up a slot."""
    reserved: int = 0
    """How many slots are kept for this run until its next record."""
    busy: bool = False
    stale: bool = False
    """Somebody else has written to the run."""
    gone: bool = False
    """The run has been released or lost."""
    sending: bool = False
    blocked: str | None = None
    leased_at: float = 0.0
    waiting_since: float | None = None
    """When the write or the reload that is under way began."""
    queued_until: float | None = None
    """A new run waits here for a slot until this time. After that, any worker may claim it."""
    waits: int = 0
    """How many other runs its steps are waiting for."""
    lent: int = 0
    """How many of its slots those runs may use."""

    _woken: bool = False
    """Something has happened since the busy task last looked."""
    _write: Write | None = None
    """The write that is under way. It holds `_taken` events, and starts `_starting`."""
    _taken: int = 0
    _starting: list[Attempt] = attrs.Factory(list)
    _queued: Queued | None = None
    _sent_write: bool = False
    """The write has gone to the store, though its task may not hear back."""
    _unmade: list[Attempt] = attrs.Factory(list)
    """The calls whose start is stored, and which have no task yet."""
    _status: str | None = None
    """The run's status in the store."""
    _placed: str | None = None
    """The status that this executor last wrote. It is `None` until it has written one."""
    _avoid: str | None = None
    _linger_until: float = 0.0
    _listeners: tuple[Signal, ...] = ()

    async def _execute(self, block: Cancellation, attempt: Attempt | None) -> None:
        """Make the call, if one is given. Then go on with the run, unless another task is."""
        worker, context, writes = self.worker, copy_context(), 0
        in_charge = attempt is None
        with block:
            try:
                while not (self.gone or worker.closed):
                    if attempt is not None:
                        if block.spent or worker.aborting:
                            break
                        self._finish(attempt, await worker.caller.run(attempt))
                        attempt = None
                        # What a step sets or cancels in its task must not reach the next step.
                        if self.busy or self.gone or block.spent or copy_context() != context:
                            break
                        self.busy = in_charge = True
                        if self.calls:  # Those that end at the same moment share the record.
                            await anyio.lowlevel.checkpoint()

                    self._woken = False
                    if self.stale and self._write is None:
                        await self._reload()
                    elif (write := self._write or self._apply()) is None:
                        self._act()
                    else:
                        writes += 1
                        await self._store(write, writes % _WRITES_IN_A_ROW == 0)

                    if self._unmade:
                        attempt = self._make_calls(block)
                    if not self._woken:
                        self.busy = in_charge = False
                        if attempt is None:
                            return
            except BaseException as error:
                # It is not raised again, since a task group would then cancel every other run.
                if isinstance(error, GeneratorExit) or worker.closed:
                    raise
                if isinstance(error, Exception) and attempt is None:
                    worker.drop(self, error)
                elif isinstance(error, Exception):
                    log(logging.ERROR, "A call broke off", run_id=self.id, exc_info=error)
            finally:
                worker.spawner.ended(block)
                if attempt is not None:
                    crash = not (block.cancel_called or worker.aborting)
                    self._finish(
                        attempt, Interrupted(attempt.call.task, attempt.call.serial, crash)
                    )
                if in_charge:
                    self.busy = False
                if in_charge or self._woken:
                    self.wake()

    def wake(self) -> None:
        """Have the run looked at again, by the task that is busy with it or else by a new one."""
        self._woken = True
        if not (self.busy or self.gone or self.worker.closed):
            self.busy = True
            block = self.worker.new_block()
            self.worker.spawner.start(block, self._execute, block, None)

    # Applying

    def begin(self, started: Event, *, alone: bool) -> None:
        """Start a new run. New runs take slots, and join a batch, in the order of these calls."""
        self.events.append(started)
        self.wake()
        try:
            if (write := self._apply()) is not None and not alone:
                self._queued = self.worker.writer.queue(write)
            if self.queued_until is not None and self.journal.outline.turn:
                self.worker.slots.want(self)
        except Exception as error:
            self.worker.drop(self, error)

    def _apply(self) -> Write | None:
        """Apply what has happened, and return the write that records it, if one is needed."""
        worker, journal, events, now = self.worker, self.journal, self.events, self.worker.now()
        if self.queued_until is not None:
            self._check_queue(now)
        active = self.owned and self.blocked is None and not worker.draining
        if len(events) > _MAX_EVENTS:
            events = events[:_MAX_EVENTS]
        slots = self.reserved + worker.slots.free if active else 0
        if slots < 0:
            slots = 0
        state = journal.outline
        changed = bool(
            events
            or (slots and state.ready and state.turn)
            or (active and (journal.wake_at or now + 1) <= now)
        )
        if changed and (calls := journal.advance(events, now, slots)):
            self._prepare(calls)
        spare, self.reserved = self.reserved - len(self._starting), 0
        if spare:
            worker.slots.give(spare)
        if self.stale:
            return None
        self._taken, state, place = len(events), journal.outline, None
        if not (self.calls or self._stays(now, active, changed)):
            place = self._release(now)
        elif (
            state.status != self._placed
            or now - self.leased_at > worker.lease / 2
            or (state.failing and changed)
        ):
            place = journal.place(worker.name, worker.lease)
        elif not changed:
            return None
        record = journal.record(events, slots, place) if changed else None
        self._write = Write(self.id, journal.version, record, place, self.origin)
        self.waiting_since = now
        return self._write

    def _prepare(self, calls: Sequence[Call]) -> None:
        """Decode the calls' arguments. If that fails, a reload of the run takes them back."""
        journal, prepare = self.journal, self.worker.caller.prepare
        try:
            for call in calls:
                self.calls[call.task] = attempt = prepare(call, journal, journal.outline.graph)
                self._starting.append(attempt)
        except Exception as error:
            self._forget_calls(self._starting)
            self._block(error)
            self.stale = self._woken = True

    def _check_queue(self, now: float) -> None:
        if self.journal.outline.begun or self.reserved or self.worker.slots.free > 0:
            self.queued_until = None
        elif (self.queued_until or now) <= now:
            self.worker.disown(self)

    def _stays(self, now: float, active: bool, changed: bool) -> bool:
        """Return whether to keep a run that has no call under way, or else to release it."""
        state = self.journal.outline
        return (
            self.sending
            or len(self.events) > self._taken
            or (len(state.tasks) >= _LARGE and self._lingers(now, changed and active))
            or (active and machine.wants_worker(state))
        )

    def _lingers(self, now: float, moved: bool) -> bool:
        if moved:
            due = self.journal.wake_at or now
            self._linger_until = (max(due, now) if due < now + _NEAR else now) + _LINGER
        if (
            self.worker.room() <= 0
            or self.blocked
            or self.journal.outline.status in machine.AT_REST
        ):
            self._linger_until = 0.0
        return now < self._linger_until

    def _release(self, now: float) -> Place:
        place = self.journal.place()
        if self.blocked is not None:
            avoided = (self._avoid or "").split()
            place.blocked = self.blocked
            place.avoid = " ".join([*avoided[-_MAX_AVOIDED:], self.worker.name])
            place.due = now + _BLOCKED_PAUSE * (len(avoided) > _MAX_AVOIDED)
        return place

    def _block(self, error: Exception) -> None:
        """Note why this worker cannot take the run further. It is then released for another."""
        failure = failure_of(error, None)
        prefix = "" if isinstance(error, Blocked) else f"{failure.type}: "
        self.blocked = prefix + failure.message.replace("\0", "")

    # Storing

    async def _store(self, write: Write, in_batch: bool) -> None:
        worker, queued = self.worker, self._queued
        refused: Collection[str] | Exception | None = None
        repeats, self._sent_write = self._sent_write, True
        if queued is None and not repeats:
            if in_batch or len(self.calls) > len(self._starting) or worker.shares_commits():
                queued = self._queued = worker.writer.queue(write)
            else:
                try:
                    refused = await worker.writer.write_now([write])
                except StoreError as error:
                    refused = error
        if queued is not None:
            await (worker.writer.rejoin(queued) if repeats else queued.ended)
            refused = queued.outcome
        if refused is None or isinstance(refused, Exception):
            try:
                refused = await worker.writer.repeat(write)
            except Purged:
                refused = [self.id]
                worker.created(self)
        self._write, self._queued, self._sent_write = None, None, False
        if self.id in refused:
            self._refused(write)
            return
        self.journal.version = write.version + 1
        del self.events[: self._taken]
        self._unmade += self._starting
        self._starting = []
        if self._listeners:
            self._tell_listeners()
        if write.place is not None:
            self._moved(write.place)
        self.waiting_since = None
        if self.events or self.reserved or self.stale:
            self._woken = True
        self._act()

    def _moved(self, place: Place) -> None:
        """Act on a stored write that has changed the run's status, owner or lease."""
        worker = self.worker
        if self.origin is not None:
            self.origin = None
            worker.created(self)
        if worker.moved is not None and place.status != self._status:
            worker.moved(self.journal)
        if place.owner is None:
            self._end()
            worker.released(self, place)
        else:
            self._status = self._placed = place.status
            self.leased_at = max(self.leased_at, self.waiting_since or 0.0)

    def _refused(self, write: Write) -> None:
        self.waiting_since = None
        self.worker.slots.give(self._forget_calls(self._starting))
        if write.version:
            self.stale = self._woken = True
        else:
            self.worker.drop(self)

    async def _reload(self) -> None:
        worker, self.stale, self._woken = self.worker, False, True
        if self.origin is not None:  # It was blocked before its first write.
            self.journal = Journal(self.journal.graph)
            return
        self.waiting_since = worker.now()
        try:
            found = await persist(lambda: worker.store.load([self.id]))
        except BaseException:
            self.stale = True
            raise
        self.waiting_since = None
        if found and found[0].owner == worker.name:
            worker.adopt(self, found[0])
        else:
            self.log(logging.WARNING, "has been taken over by another worker")
            worker.drop(self)

    def adopt(self, stored: Stored) -> None:
        """Take up the run as the store has it, keeping the calls and outcomes that are here."""
        self._status, self._placed, self._avoid = stored.status, None, stored.avoid
        self.events = [e for e in self.events if not isinstance(e, KeyGranted | Revised)]
        try:
            self.journal = Journal.replayed(stored)
        except Exception as error:
            self.journal = Journal.unread(stored)
            self._block(error)
        state = self.journal.outline
        try:
            if self.blocked is None and (graph := self.worker.catalog.check(state)) is not None:
                self.events.insert(0, Revised(graph))
        except Exception as error:
            self._block(error)
        if self.blocked is not None:
            return
        mine = {(id, attempt.call.serial) for id, attempt in self.calls.items()}
        mine |= {(e.task, e.serial) for e in self.events if isinstance(e, Outcome | Interrupted)}
        for id in state.running:
            if (id, serial := state.tasks[id].serial) not in mine:
                self.events.append(Interrupted(id, serial))
                self.log(logging.INFO, "was cut off, and is taken over", step=state.tasks[id].step)
        if machine.wants_key(state) and stored.holder == self.id:
            self.events.append(KeyGranted())

    # Acting on what is stored

    def _act(self) -> None:
        """Send the stored state's messages, ask for slots for its ready calls, and set its
        timer."""
        worker, state = self.worker, self.journal.outline
        if self.gone or self.stale:
            return
        if worker.draining or self.blocked is not None:
            self._woken |= not (self.calls or self.sending)  # To release the run.
            return
        if state.outgoing and not (self.sending or Delivered in map(type, self.events)):
            self.sending = True
            worker.tasks.start_soon(self._send, machine.sendable(state))
        if state.ready and state.turn and not self.reserved:
            worker.slots.want(self)
        if state.timers or state.deadline is not None or self.queued_until or self._linger_until:
            idle = self._linger_until if not (self.calls or self.sending) else None
            dues = [due for due in (self.journal.wake_at, self.queued_until, idle) if due]
            if dues:
                worker.scheduler.alarm(self, min(dues))

    def _make_calls(self, block: Cancellation) -> Attempt | None:
        """Give each call a task. One is returned for this task, unless it has more to store."""
        worker = self.worker
        if worker.now() - self.leased_at >= worker.lease:
            self._woken = True  # This process has stalled, so it must renew the lease first.
            return None
        attempts, self._unmade = self._unmade, []
        own = None if self._woken else attempts[0]
        for attempt in attempts:
            if attempt is own:
                attempt.cancellation = block
            else:
                attempt.cancellation = other = worker.new_block()
                worker.spawner.start(other, self._execute, other, attempt)
        return own

    def _finish(self, attempt: Attempt, event: Outcome | Interrupted) -> None:
        del self.calls[attempt.call.task]
        if attempt.exception is not None:
            self.worker.waiters.remember(self.id, attempt.call, attempt.exception)
            attempt.exception = None  # Its traceback holds the attempt, which would be a cycle.
        if self.gone:
            self.worker.slots.give(1)
            self.worker.mailer.report_late_successes(self.id, [event])
        else:
            self.reserved += 1  # For its own next step, so that runs finish before others begin.
            self.events.append(event)
            self._woken = True

    async def _send(self, messages: list[Message]) -> None:
        """Deliver the messages side by side, so that they share commits."""
        async with anyio.create_task_group() as tasks:
            for message in messages[1:]:
                tasks.start_soon(self._deliver, message)
            await self._deliver(messages[0])
        if self.blocked is None:
            self.events.append(Delivered(messages[-1].serial))
        self.sending = False
        self.wake()

    async def _deliver(self, message: Message) -> None:
        try:
            await self.worker.mailer.deliver(self.journal.state, message)
        except Exception as error:
            self._block(error)

    # What the worker and the mailer call

    @property
    def running(self) -> bool:
        return len(self.calls) > len(self._starting) + len(self._unmade)

    def grant_slot(self) -> None:
        self.reserved += 1
        self.wake()

    async def tell(self, event: Event) -> bool:
        """Store an event that cannot be refused. Return false if the run was lost before that."""
        self.events.append(event)
        self.wake()
        while not self.gone and any(other is event for other in self.events):
            self._listeners += (signal := self.worker.signal(),)
            await signal
        return not any(other is event for other in self.events)

    def _tell_listeners(self) -> None:
        for signal in self._listeners:
            fire(signal)
        self._listeners = ()

    def interrupt(self) -> None:
        """Cancel the running calls. A thread runs on, and its outcome still counts."""
        for attempt in self.calls.values():
            if attempt.cancellation is not None:
                attempt.cancellation.cancel()

    def lose(self) -> None:
        """Stop at once, since another worker has the run, and report any step that has
        succeeded."""
        self._end()
        self.worker.slots.give(
            self._forget_calls(self._starting) + self._forget_calls(self._unmade)
        )
        self.interrupt()
        self.worker.mailer.report_late_successes(self.id, self.events)

    def _forget_calls(self, attempts: list[Attempt]) -> int:
        """Drop calls that have not been made, and return how many they were."""
        count = len(attempts)
        while attempts:
            del self.calls[attempts.pop().call.task]
        return count

    def _end(self) -> None:
        self.gone = True
        self._tell_listeners()

    def log(self, level: int, what: str, *args: object, step: int | None = None) -> None:
        graph = self.journal.graph
        name = None if step is None else graph.nodes[step].name
        subject = f"Run {self.id!r}" if name is None else f"Run {self.id!r}: step {name!r}"
        log(level, f"%s {what}", subject, *args, run_id=self.id, saga=graph.saga, step=name)
