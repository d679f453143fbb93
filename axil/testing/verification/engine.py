"""The `Engine` behind `ctx.runtime` in a case. Its runs are bare states of the machine."""

import copy
import math
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractAsyncContextManager, nullcontext

import anyio
from msgspec.structs import replace

from axil import machine
from axil.core.catalog import Catalog
from axil.core.engine import Follower, Query, Snapshot, Submission
from axil.machine import (
    Call,
    Delivered,
    Event,
    Graph,
    KeyGranted,
    Note,
    Progress,
    Returned,
    Started,
    State,
)
from axil.machine.graph import REVIEW
from axil.native.mailer import not_found
from axil.testing.clock import VirtualClock
from axil.testing.verification.fibers import waiting_for_run


class SimulatedEngine:
    def __init__(self, catalog: Catalog, clock: VirtualClock) -> None:
        self._catalog, self._clock = catalog, clock
        self.states: dict[str, State] = {}
        self._key_queues: dict[str, list[State]] = {}
        self._watchers: list[tuple[Callable[[], bool], Callable[[], None]]] = []

    def now(self) -> float:
        return self._clock.now()

    def create(self, graph: Graph, started: Started) -> State:
        state = self.states[started.id] = State(graph, notes=[])
        self.apply(state, started)
        return state

    def apply(self, state: State, event: Event) -> bool:
        counted = machine.apply(state, event, self._clock.now())
        self._follow_up(state)
        return counted

    def tick(self) -> Iterator[tuple[State, Call]]:
        """Fire the timers that are due, and start every call that is ready."""
        now = self._clock.now()
        while due := [s for s in self.states.values() if _has_work(s, now) and self._serves(s)]:
            for state in due:
                for call in machine.tick(state, now, sys.maxsize):
                    if call.role == REVIEW:  # No deploy comes during a case, so it finds nothing.
                        self.apply(state, Returned(call.task, call.serial))
                    else:
                        yield state, call
                self._follow_up(state)

    def next_timer(self) -> tuple[float, State | None]:
        timers = ((machine.wake_at(state) or math.inf, state) for state in self._served())
        return min(timers, key=lambda timer: timer[0], default=(math.inf, None))

    def _served(self) -> Iterator[State]:
        return filter(self._serves, self.states.values())

    def _serves(self, state: State) -> bool:
        return state.graph.saga in self._catalog.instances

    def _follow_up(self, state: State) -> None:
        while state.outgoing:
            message = state.outgoing[0]
            machine.apply(state, Delivered(message.serial), self._clock.now())
            if isinstance(message.event, Started):
                child = self._catalog.sagas[machine.saga_of(state, message)]
                self.create(child.graph, message.event)
            else:
                self.apply(self.states[message.run], message.event)
        if state.key is not None:
            queue = self._key_queues.setdefault(state.key, [])
            if all(other is not state for other in queue):
                queue.append(state)
            queue[:] = [other for other in queue if other.status not in machine.ENDED]
            if queue and machine.wants_key(queue[0]):
                self.apply(queue[0], KeyGranted())
        for watcher in self._watchers and [w for w in self._watchers if w[0]()]:
            self._watchers.remove(watcher)
            watcher[1]()

    async def until(self, ready: Callable[[], bool]) -> None:
        while not ready():
            woken = anyio.Event()
            with waiting_for_run() as recall:

                def wake(woken: anyio.Event = woken, recall: Callable[[], None] = recall) -> None:
                    recall()
                    woken.set()

                self._watchers.append((ready, wake))
                await woken.wait()

    def _state(self, id: str) -> State:
        if id not in self.states:
            raise not_found(id)
        return self.states[id]

    def running(self) -> AbstractAsyncContextManager[object]:
        return nullcontext()

    async def drain(self, grace: float) -> None:
        """Do nothing, since the case decides what runs, and there is no worker to drain."""

    async def start(self, submission: Submission) -> None:
        if submission.started.id in self.states:
            submission.check(self.states[submission.started.id])
        else:
            self.create(submission.graph, submission.started)

    async def run(self, submission: Submission) -> Snapshot:
        await self.start(submission)
        return await self.wait(submission.started.id)

    async def wait(self, id: str) -> Snapshot:
        state = self._state(id)
        await self.until(lambda: state.status in machine.AT_REST)
        return await self.get(id)

    async def get(self, id: str) -> Snapshot:
        state = self._state(id)
        holder = (
            self._key_queues[state.key][0].id if state.key and machine.wants_key(state) else None
        )
        return Snapshot(Progress.of(_copy(state)), holder)

    async def runs(self, query: Query) -> list[Snapshot]:
        states = list(reversed(self.states.values()))
        if query.after is not None:
            states = states[states.index(self._state(query.after)) + 1 :]
        found = [
            state.id
            for state in states
            if query.saga in (None, state.graph.saga)
            and not query.blocked
            and (not query.unconfirmed or machine.unconfirmed(state))
            and state.id.startswith(query.id_prefix or "")
            and (not query.statuses or state.status in query.statuses)
            and (query.started_after or 0) < state.started_at < (query.started_before or math.inf)
        ]
        return [await self.get(id) for id in found[: query.limit]]

    async def history(self, id: str) -> tuple[State, list[Note]]:
        state = self._state(id)
        return state, list(state.notes or ())

    async def follow(self, id: str | None, saga: str | None) -> Follower:
        return _SimulatedFollower(self, None if id is None else self._state(id), saga)

    async def send(self, id: str, event: machine.Control) -> bool:
        return self.apply(self._state(id), event)


def _copy(state: State) -> State:
    return copy.deepcopy(replace(state, notes=None), {id(state.graph): state.graph})


def _has_work(state: State, now: float) -> bool:
    return bool(state.ready and state.turn) or (machine.wake_at(state) or math.inf) <= now


class _SimulatedFollower:
    def __init__(self, engine: SimulatedEngine, run: State | None, saga: str | None) -> None:
        self._engine, self._run, self._saga = engine, run, saga
        self._read = Counter({} if run else {s.id: len(s.notes or ()) for s in self._states()})

    def _states(self) -> list[State]:
        states = self._engine.states.values() if self._run is None else [self._run]
        return [state for state in states if self._saga in (None, state.graph.saga)]

    def _unread(self) -> State | None:
        return next((s for s in self._states() if self._read[s.id] < len(s.notes or ())), None)

    def _ended(self) -> bool:
        return self._run is not None and self._run.status in machine.ENDED

    async def next(self) -> tuple[State, Note] | None:
        await self._engine.until(lambda: self._unread() is not None or self._ended())
        if (state := self._unread()) is None or state.notes is None:
            return None
        self._read[state.id] += 1
        return state, state.notes[self._read[state.id] - 1]
