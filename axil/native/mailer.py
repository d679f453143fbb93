"""Events for runs that may be anybody's: control calls, messages and late successes."""

import logging
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from axil import machine
from axil.core.backoff import persist
from axil.core.engine import Submission
from axil.core.logs import log
from axil.core.places import for_child, for_parent
from axil.errors import Blocked, RunNotFound, StoreError
from axil.machine import ChildStatus, Event, Graph, Message, Started, State
from axil.native.journal import NO_GRAPH, Journal
from axil.native.store import Place, Stored, Write

if TYPE_CHECKING:
    from axil.native.worker import Worker


def not_found(id: str) -> RunNotFound:
    return RunNotFound(f"No run has the id {id!r}.")


class RunMailer:
    def __init__(self, worker: "Worker") -> None:
        self._worker, self._store = worker, worker.store
        self.pending_reports = 0
        """How many late successes are on their way to the store."""

    async def send(self, id: str, event: Event) -> bool:
        """Apply a control call, and tell the run's parents at once, so that a wait on them sees
        it."""
        counted, state = await self._amend(id, event)
        with suppress(StoreError, RunNotFound):  # A worker delivers the report in any case.
            while reports := [m for m in state.outgoing if isinstance(m.event, ChildStatus)]:
                child = state.graph
                for report in reports:
                    _, state = await self._amend(report.run, report.event, child)
        return counted

    async def _amend(
        self, id: str, event: Event, sender: Graph | None = None
    ) -> tuple[bool, State]:
        """Append an event to a run's journal. A worker that holds the run then reloads it."""
        counted, place, journal, before = False, Place(""), Journal(NO_GRAPH), ""

        def decide(stored: Stored) -> Write:
            nonlocal counted, place, journal, before
            journal, before = Journal.replayed(stored), stored.status
            arrived = for_parent(event, sender, journal.state)
            events: list[Event] = [*machine.upgrade(journal.state), arrived]
            counted = journal.apply(events, self._store.now())
            place = journal.place(stored.owner)
            if stored.owner is not None:
                place.due = stored.due
            return Write(id, stored.version, journal.record(events, 0, place), place)

        if not await self._store.amend(id, decide):
            raise not_found(id)
        if self._worker.moved is not None and place.status != before:
            self._worker.moved(journal)
        self._worker.refresh(id)
        self._worker.scheduler.placed(place)
        if place.owner is None:
            self._worker.waiters.offer(journal.version + 1, journal)
        self._worker.written.wake()
        return counted, journal.state

    async def deliver(self, sender: State, message: Message) -> None:
        """Carry a message between a parent and its child."""
        event, sagas = message.event, self._worker.catalog.sagas
        if not isinstance(event, Started):
            executor = self._worker.executors.get(message.run)
            here = executor is not None and executor.origin is None and executor.blocked is None
            if executor is not None and here:
                arrived = for_parent(event, sender.graph, executor.journal.state)
                if await executor.tell(arrived):
                    return
            with suppress(RunNotFound):
                await persist(partial(self._amend, message.run, event, sender.graph))
            return
        name = machine.saga_of(sender, message)
        if name not in sagas:
            raise Blocked(f"this worker has no saga {name!r}")
        event = for_child(event, sender, message, sagas[name].graph)
        if await persist(partial(self._worker.create, Submission(sagas[name], event))):
            return
        found = await persist(partial(self._store.load, [event.id]))
        if found and Journal.replayed(found[0]).state.parent != event.parent:
            await persist(partial(self._amend, sender.id, machine.unborn(event)))

    def report_late_successes(self, id: str, events: Iterable[Event]) -> None:
        """Pass on the successes of a run that was lost, since each proves an effect."""
        for event in events:
            if machine.proves_effect(event) and not self._worker.closed:
                self.pending_reports += 1
                self._worker.tasks.start_soon(self._report_late_success, id, event)

    async def _report_late_success(self, id: str, event: Event) -> None:
        try:
            await persist(partial(self._amend, id, event))
        except Exception as error:
            log(logging.ERROR, "Run %r: a late success is lost", id, run_id=id, exc_info=error)
        finally:
            self.pending_reports -= 1
            self._worker.check_emptied()
