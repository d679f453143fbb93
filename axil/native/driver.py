"""One run, while a worker holds it: from events, through a write, to calls and back.

Nothing that the machine asks for is done before the write that records it is stored. If a write
is refused, somebody else has written: the driver reloads the run, and goes on only if it is still
the owner.
"""

import logging
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

import anyio

from axil import machine
from axil.errors import Blocked
from axil.machine import Cut, Event, KeyGranted, Message, Outcome, Revised, Sent
from axil.native.journal import Journal, place_of
from axil.native.lanes import Lanes
from axil.native.store import Origin, Place, Stored, Write
from axil.native.tasks import Signal, fire
from axil.runtime.caller import Attempt
from axil.runtime.failures import failure_of
from axil.runtime.logs import log

if TYPE_CHECKING:
    from axil.native.worker import Worker

_MAX_EVENTS = 50
"""Per record. At the codec's limit for each, that is still a value that databases take."""
_LARGE, _LINGER, _NEAR = 32, 1.0, 61.0
_MAX_AVOIDED = 32
_BLOCKED_PAUSE = 1.0
"""Keeps more workers than `avoid` can name from passing a blocked run around in a tight loop."""


class Driver:
    def __init__(self, worker: "Worker", id: str, journal: Journal, *, owned: bool = True) -> None:
        self.worker, self.id, self.journal = worker, id, journal
        self.owned = owned
        """False if it only stores a new run, for any worker to claim."""
        self.origin: Origin | None = None
        self.events: list[Event] = []
        """Not stored yet."""
        self.busy = False
        """A write or a reload is under way."""
        self.busy_since = 0.0
        self.stale = False
        self.gone = False
        self.leased_at = 0.0
        self.blocked: str | None = None
        self.calls: dict[int, Attempt] = {}
        """By task: from the tick that starts them to their outcomes. Each takes up a slot."""
        self.spare = 0
        """Slots that are kept for it until it next looks at its run."""
        self.queued_until: float | None = None
        """It is a new run that waits here for a slot. After this, any worker may have it."""
        self._avoid: str | None = None
        self._status: str | None = None
        """What the store has."""
        self._placed: str | None = None
        """The same, once it has written the run's place since it took the run up."""
        self._unlaunched: list[Attempt] = []
        # Of the write under way: how many events and calls it has.
        self._taken = self._bound = 0
        self._linger_until = 0.0
        self.sending = False
        self.waits = self.lent = 0
        """How many runs its steps wait for, and how many slots it has lent for that."""
        self._listeners: list[Signal] = []
        self.lanes = Lanes()

    def adopt(self, stored: Stored) -> None:
        """Take up the run as the store has it, keeping the calls and outcomes that are here."""
        self._status, self._placed, self._avoid = stored.status, None, stored.avoid
        self.events = [e for e in self.events if not isinstance(e, KeyGranted | Revised)]
        self.journal = Journal.unread(stored)
        try:
            self.journal = Journal.of(stored)
            if (graph := self.worker.catalog.check(self.journal.state)) is not None:
                self.events.insert(0, Revised(graph))
        except Exception as error:
            self._block(error)
        if self.blocked is not None:
            return
        state = self.journal.state
        mine = {(id, attempt.call.serial) for id, attempt in self.calls.items()}
        mine |= {(e.task, e.serial) for e in self.events if isinstance(e, Outcome | Cut)}
        for id in state.running:
            if (id, serial := state.tasks[id].serial) not in mine:
                self.events.append(Cut(id, serial))
                self.log(logging.INFO, "was cut off, and is taken over", step=state.tasks[id].step)
        if machine.wants_key(state) and stored.holder == self.id:
            self.events.append(KeyGranted())

    @property
    def running(self) -> bool:
        return len(self.calls) > len(self._unlaunched)

    def feed(self, event: Event) -> None:
        self.events.append(event)
        self.worker.writer.schedule(self)

    async def tell(self, event: Event) -> bool:
        """Feed an event that cannot be refused. False if the run was lost before it was stored."""
        self.feed(event)
        while not self.gone and any(other is event for other in self.events):
            self._listeners.append(signal := self.worker.signal())
            await signal
        return not any(other is event for other in self.events)

    def _tell_listeners(self) -> None:
        while self._listeners:
            fire(self._listeners.pop())

    def prepare(self, now: float) -> Write | None:
        """Apply what has happened, and return the write that records it, if one is needed."""
        worker, journal, events = self.worker, self.journal, self.events
        state = journal.state
        if self.queued_until is not None:
            self._check_queue(now)
        active = self.owned and self.blocked is None and not worker.draining
        if len(events) > _MAX_EVENTS:
            events = events[:_MAX_EVENTS]
        spare, self.spare, self._taken = self.spare, 0, len(events)
        slots = spare + worker.slots.free
        if slots < 0 or not active:
            slots = 0
        try:
            changed = True
            if not (events or (slots and state.ready and state.turn)):
                changed = active and (machine.wake_at(state) or now + 1) <= now
            if changed:
                for event in events:
                    machine.apply(state, event, now)
                calls = machine.tick(state, now, slots)
                if calls and not self._bind(calls):
                    worker.slots.give(spare)
                    return None
            if spare != self._bound:
                worker.slots.give(spare - self._bound)
            place = None
            if not (self.calls or self._stays(now, active, changed)):
                place = self._release(now)
            elif (
                state.status != self._placed
                or now - self.leased_at > worker.lease / 2
                or (state.failing and changed)
            ):
                place = place_of(state, worker.name, worker.lease)
            elif not changed:
                self._act(now)
                return None
            record = journal.record(events, slots, place) if changed else None
        except Exception as error:
            worker.drop(self, error)
            return None
        self.busy, self.busy_since = True, now
        return Write(self.id, journal.version, record, place, self.origin)

    def _check_queue(self, now: float) -> None:
        if self.journal.state.begun or self.spare or self.worker.slots.free > 0:
            self.queued_until = None
        elif (self.queued_until or now) <= now:
            self.worker.disown(self)

    def _stays(self, now: float, active: bool, changed: bool) -> bool:
        """Whether to hold a run that has no call under way."""
        state = self.journal.state
        return (
            self.sending
            or len(self.events) > self._taken
            or (len(state.tasks) >= _LARGE and self._linger(now, changed and active))
            or (active and machine.wants_worker(state))
        )

    def _linger(self, now: float, moved: bool) -> bool:
        """Whether to hold a large run a moment longer, since taking it up again costs its size."""
        if moved:
            due = machine.wake_at(self.journal.state) or now
            self._linger_until = (max(due, now) if due < now + _NEAR else now) + _LINGER
        if self.worker.room() <= 0 or self.blocked or self.journal.state.status in machine.AT_REST:
            self._linger_until = 0.0
        return now < self._linger_until

    def _bind(self, calls: Sequence[machine.Call]) -> bool:
        """Decode the calls' arguments. If that fails, take back the tick that started them."""
        caller, results = self.worker.caller, self.journal.results
        try:
            for call in calls:
                self.calls[call.task] = attempt = caller.prepare(call, results)
                self._unlaunched.append(attempt)
                self._bound += 1
        except Exception as error:
            self._unbind()
            self._block(error)
            self.stale = True
            self.worker.writer.schedule(self)
            return False
        return True

    def _unbind(self) -> None:
        while self._bound:
            del self.calls[self._unlaunched.pop().call.task]
            self._bound -= 1

    def _block(self, error: Exception) -> None:
        """This worker cannot take the run further. That is never the run's fault."""
        failure = failure_of(error, None)
        prefix = "" if isinstance(error, Blocked) else f"{failure.type}: "
        self.blocked = prefix + failure.message.replace("\0", "")

    def _release(self, now: float) -> Place:
        place = place_of(self.journal.state)
        if self.blocked is not None:
            avoided = (self._avoid or "").split()
            place.blocked = self.blocked
            place.avoid = " ".join([*avoided[-_MAX_AVOIDED:], self.worker.name])
            place.due = now + _BLOCKED_PAUSE * (len(avoided) > _MAX_AVOIDED)
        return place

    def written(self, write: Write, refused: Collection[str], now: float) -> None:
        """The store has answered."""
        self.busy = False
        if self.id in refused:
            self._refused(write)
            return
        self.journal.version, self._bound = write.version + 1, 0
        del self.events[: self._taken]
        if self._listeners:
            self._tell_listeners()
        if self.origin is not None:
            self.origin = None
            self.worker.created(self)
        if (place := write.place) is not None:
            if self.worker.observers is not None and place.status != self._status:
                self.worker.observers.moved(self.journal.state)
            if place.owner is None:
                self._end()
                self.worker.released(self, place)
                return
            self._status = self._placed = place.status
            self.leased_at = self.busy_since
        if self.events or self.stale or self.spare:
            self.worker.writer.schedule(self)
        self._act(now)

    def _refused(self, write: Write) -> None:
        """Somebody else has written."""
        self._take_back()
        if write.version:
            self.stale = True
            self.worker.writer.schedule(self)
        else:
            self.worker.drop(self)

    def _take_back(self) -> None:
        """Drop the calls of a write that was not stored."""
        bound = self._bound
        self._unbind()
        self.worker.slots.give(bound)

    def _act(self, now: float) -> None:
        """Do what the stored state calls for."""
        worker, state = self.worker, self.journal.state
        if self._unlaunched and now - self.leased_at >= worker.lease:
            worker.writer.schedule(self)  # This process has stalled. Renew first, or find out.
            return
        for attempt in self._unlaunched:
            self.lanes.launch(self, attempt)
        self._unlaunched.clear()
        if worker.draining or self.blocked is not None:
            if not (self.calls or self.sending):
                worker.writer.schedule(self)
            return
        if state.outgoing and not (self.sending or Sent in map(type, self.events)):
            self.sending = True
            worker.tasks.start_soon(self._send, machine.sendable(state))
        if state.ready and state.turn and not self.spare:
            worker.slots.want(self)
        if state.timers or state.deadline is not None or self.queued_until or self._linger_until:
            self._set_alarm()

    def _set_alarm(self) -> None:
        due = machine.wake_at(self.journal.state)
        if self.queued_until is not None:
            due = min(due or self.queued_until, self.queued_until)
        if self._linger_until and not (self.calls or self.sending):
            due = min(due or self._linger_until, self._linger_until)
        if due is not None:
            self.worker.scheduler.alarm(self, due)

    def finish(self, attempt: Attempt, event: Outcome | Cut) -> None:
        """The lane that says so sees to the write."""
        del self.calls[attempt.call.task]
        if attempt.exception is not None:
            self.worker.waiters.remember(self.id, attempt.call, attempt.exception)
            attempt.exception = None  # Its traceback holds the attempt, which would be a cycle.
        if self.gone:
            self.worker.slots.give(1)
            self.worker.courier.salvage(self.id, [event])
        else:
            self.spare += 1  # For its own next step, so that runs finish before others begin.
            self.events.append(event)

    def grant_slot(self) -> None:
        self.spare += 1
        self.worker.writer.schedule(self)

    async def _send(self, messages: list[Message]) -> None:
        """Side by side, so that they share commits."""
        async with anyio.create_task_group() as tasks:
            for message in messages[1:]:
                tasks.start_soon(self._deliver, message)
            await self._deliver(messages[0])
        if self.blocked is None:
            self.events.append(Sent(messages[-1].serial))
        self.sending = False
        self.worker.writer.schedule(self)

    async def _deliver(self, message: Message) -> None:
        try:
            await self.worker.courier.deliver(self.journal.state, message)
        except Exception as error:
            self._block(error)

    def lose(self) -> None:
        """Another worker has the run. Stop at once, but let it know of effects that exist."""
        self._bound = len(self._unlaunched)
        self._take_back()
        self._end()
        self.lanes.interrupt()
        self.worker.courier.salvage(self.id, self.events)

    def _end(self) -> None:
        self.gone = True
        self._tell_listeners()
        self.lanes.dismiss()

    def log(self, level: int, what: str, *args: object, step: int | None = None) -> None:
        graph = self.journal.state.graph
        name = None if step is None else graph.nodes[step].name
        subject = f"Run {self.id!r}" if name is None else f"Run {self.id!r}: step {name!r}"
        log(level, f"%s {what}", subject, *args, run_id=self.id, saga=graph.saga, step=name)
