"""One case: a run on fresh fakes, played to its end by one schedule."""

import math
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from functools import partial
from typing import Any, NamedTuple

import anyio

from axil.core.caller import Attempt
from axil.core.catalog import Catalog
from axil.core.engine import Snapshot
from axil.core.views import Run
from axil.machine import ENDED, Cancel, Progress, Resume, State
from axil.machine.graph import DO, LOOKUP, PLAN, UNDO
from axil.machine.state import BUSY, Task
from axil.messaging.messages import REPLIES
from axil.messaging.options import MessagingOptions, subscribed_types
from axil.runtime.api import run_view
from axil.runtime.host import RuntimeConfig, RuntimeHost
from axil.testing.clock import VirtualClock
from axil.testing.verification import faults, hints
from axil.testing.verification.calls import LateRequest, SimulatedCalls, WaitingCall
from axil.testing.verification.delivery import PendingEvent, SimulatedDelivery
from axil.testing.verification.engine import SimulatedEngine
from axil.testing.verification.fibers import Fiber, FiberScheduler
from axil.testing.verification.fixtures import Fixtures
from axil.testing.verification.schedule import Alternative, Schedule
from axil.testing.verification.trace import (
    MAX_ATTEMPTS,
    ROOT,
    NeverEnds,
    Trace,
    in_family,
    name_of,
    subject_of,
)

_FAIR_TURNS = 100
"""After this many awaits a call lets the others go first, in case it polls for one of them."""
_HANG = 10
"""A call that nothing would time out gets this many times `patience`, as it may just be slow."""
_EXPLORED_ATTEMPTS = 3
"""Only so many attempts of a compensation or lookup are explored. Later ones add no cases."""


class Move(NamedTuple):
    """Something that can happen next."""

    name: str
    make: Callable[[], object]
    fiber: Fiber | None = None


class Case:
    _scheduler: FiberScheduler
    _root: State

    def __init__(
        self,
        fixtures: Fixtures,
        instance: object,
        catalog: Catalog,
        schedule: Schedule,
        database: object,
    ) -> None:
        self.instance, self.schedule, self.trace = instance, schedule, Trace()
        self._clock = clock = VirtualClock()
        self._engine = engine = SimulatedEngine(catalog, clock)
        config = RuntimeConfig(
            factory=lambda settings: engine,
            catalog=catalog,
            clock=clock,
            messaging=MessagingOptions(database=database, now=lambda: self._delivery.now),
            worker=False,
            concurrency=1,
            lease=math.inf,
        )
        host = RuntimeHost(config)
        self._runtime, self._messaging, self._settings = host.runtime, host.messaging, host.settings
        caller = host.settings.caller
        self._calls = SimulatedCalls(
            fixtures, instance, catalog, caller, engine, schedule, self.trace
        )
        self._calls.runtime = self._runtime
        self._calls.handlers = bool(subscribed_types(catalog).keys() - {REPLIES})
        self._delivery = SimulatedDelivery(host.messaging, self._calls, clock.now())
        self._unstarted: list[tuple[State, Attempt]] = []
        self._turn: Fiber | None = None
        self._resumes = 0
        self._repeating: dict[tuple[str, int], Task] = {}
        self._may_resolve = False
        self.resolved: list[str] = []
        """The steps that a person has settled."""

    def opened(self) -> AbstractAsyncContextManager[None]:
        """Return a block within which the fakes can use transactions and events."""
        return self._messaging.opened(self._settings, self._engine)

    @property
    def run(self) -> Run:
        return run_view(Snapshot(Progress.of(self._root)), self._settings.catalog)

    async def play(self, input: Any, patience: float, *, resolve: bool) -> str | None:
        """Run to the end. Returns what is wrong, if the run did not get there."""
        self._may_resolve = resolve
        await self._runtime.start(type(self.instance), input, id=ROOT)
        self._root, failure = self._engine.states[ROOT], None
        async with anyio.create_task_group() as tasks:
            self._scheduler = FiberScheduler(tasks, patience, self._runs_alone)
            try:
                await self._messaging.prepare()
                self._interrupt("at the start")
                while await self._advance():
                    await self._scheduler.settle()
            except Exception as error:
                failure = error  # Raised below, where the task group does not wrap it.
            finally:
                self._scheduler.close()
        if isinstance(failure, NeverEnds):
            return f"The run never ends: {failure}."
        if failure is not None:
            raise failure
        if (letter := await self._delivery.dead_letter()) is not None:
            return letter
        for state in reversed(self._engine.states.values()):  # A child knows why its parent is.
            if state.status == "stuck":
                return hints.why_stuck(state)
        if self._root.status not in ENDED:
            return f"The run never ends: it is {self._root.status}, and nothing will move it."
        return None

    async def _advance(self) -> bool:
        """Let one thing happen. Return `False` if nothing is left to happen."""
        if (crashed := self._calls.crashed) is not None:
            self._calls.crashed = None
            self._interrupt(f"before {crashed} is taken over")
        if self._messaging.active:
            await self._delivery.collect()
        for state, call in self._engine.tick():
            if call.attempt > MAX_ATTEMPTS:
                raise NeverEnds(f"{subject_of(state, call)} has failed {MAX_ATTEMPTS:,} times")
            if call.attempt > _EXPLORED_ATTEMPTS and call.role in (UNDO, LOOKUP):
                self._repeating[state.id, call.task] = state.tasks[call.task]
            self._unstarted.append((state, self._calls.prepare(state, call)))
        for state, attempt in self._unstarted:
            if _only_computes(state, attempt):
                self._begin(state, attempt)
                return True
        self._time_out_pollers()
        moves, turn = self._moves(), self._turn
        if not moves:
            return await self._idle()
        # Nothing has reached the machine since the last such point, unless a call has ended.
        if (turn is None or turn.done) and self._interrupt(f"during {moves[0].name}"):
            return True
        move, *others = moves
        if others and not self._only_repeats():
            ahead = [Alternative(None, f"{other.name} ahead of {move.name}") for other in others]
            if (position := self.schedule.choose(ahead)) is not None:
                move = others[position]
        if turn is not None and turn.gate is not None and move.fiber is not turn:
            self.trace.add(f"{turn.subject} is overtaken at an await")
        move.make()
        return True

    def _only_repeats(self) -> bool:
        """Whether a call keeps failing or an event keeps waiting, so no other order is new."""
        if self._repeating and any(task.phase in BUSY for task in self._repeating.values()):
            return True
        return self._messaging.active and self._delivery.most_looks > _EXPLORED_ATTEMPTS

    def _runs_alone(self, fiber: Fiber) -> bool:
        """Tell whether resuming this fiber would be the only possible move, were it parked."""
        return (
            fiber is self._turn
            and len(self._scheduler.live) == len(self._engine.states) == 1
            and not (self._unstarted or self._root.ready or self._root.timers)
            and not (self._calls.requests or self._calls.in_flight or self._messaging.active)
            and self._clock.next_timeout == math.inf
        )

    def _time_out_pollers(self) -> None:
        """Time out a call that keeps polling. It never seems to hang, but it is just as late."""
        fiber, patience = self._turn, self._scheduler.patience
        if fiber is None or fiber.gate is None or fiber.spent < patience:
            return
        if self._clock.next_timeout < math.inf:
            fiber.spent = 0
            self._pass_time(self._clock.next_timeout)
        elif fiber.spent > patience * _HANG:
            raise NeverEnds(f"{fiber.subject} did not return")

    def _moves(self) -> list[Move]:
        """List what can happen next. The first move is the default: the current fiber goes on."""
        parked = [fiber for fiber in self._scheduler.live if fiber.gate is not None]
        parked.sort(key=lambda fiber: (fiber.turns // _FAIR_TURNS, fiber is not self._turn))
        moves = [Move(fiber.name, partial(self._resume, fiber), fiber) for fiber in parked]
        begins = [Move(_name(s, a), partial(self._begin, s, a)) for s, a in self._unstarted]
        # After a switch, the call that was overtaken does not go on before the others have begun.
        keep = 1 if parked and parked[0] is self._turn and parked[0].turns < _FAIR_TURNS else 0
        moves[keep:keep] = begins
        for request in self._calls.requests.values():
            if request.waiting and request.fault is None and self._calls.answerable(request):
                moves.append(Move(_answer(request), partial(self._answer, request)))
        if self._messaging.active:
            moves += [Move(d.name, partial(self._deliver, d)) for d in self._delivery.deliverable()]
        for flight in self._calls.in_flight:
            if not flight.landing:
                moves.append(Move(_request(flight), partial(self._arrive, flight)))
        if moves and (due := self._harmless_timer()) is not None:
            moves.append(Move("a timer", partial(self._pass_time, due)))
        return moves

    def _harmless_timer(self) -> float | None:
        """Return the next timer's time, unless it would be a fault for calls to take so long."""
        if not (self._root.timers or len(self._engine.states) > 1):
            return None
        due, state = self._engine.next_timer()
        if state is None or due >= self._clock.next_timeout or due == state.deadline:
            return None
        if self._calls.lands_by(due):
            return None
        for request in self._calls.requests.values():
            if request.fault is None and request.state.timers.get(request.call.task) == due:
                return None
        return due

    def _start(self, name: str, subject: str, work: Callable[[Fiber], Awaitable[None]]) -> None:
        self._turn = self._scheduler.start(name, subject, work)

    def _begin(self, state: State, attempt: Attempt) -> None:
        self._unstarted = [other for other in self._unstarted if other[1] is not attempt]
        work = partial(self._calls.make, state, attempt)
        self._start(_name(state, attempt), subject_of(state, attempt.call), work)

    def _resume(self, fiber: Fiber) -> None:
        self._turn = fiber
        self._scheduler.resume(fiber)

    def _answer(self, request: WaitingCall) -> None:
        self._start(_answer(request), _answer(request), partial(self._calls.answer, request))

    def _arrive(self, flight: LateRequest) -> None:
        flight.landing = True
        subject = subject_of(flight.state, flight.attempt.call)
        self._start(_request(flight), subject, partial(self._calls.arrive, flight))

    def _deliver(self, delivery: PendingEvent) -> None:
        subject = f"the event {delivery.name}"
        self._start(delivery.name, subject, partial(self._delivery.deliver, delivery))

    def _pass_time(self, until: float) -> None:
        self.trace.add(f"{until - self._clock.now():,.1f} s pass")
        self._clock.set(until)
        self._turn = None

    def _interrupt(self, when: str) -> bool:
        """Offer the schedule a cancel, a deadline or a late answer. Return whether it took one."""
        if (self.schedule.spent and not self._calls.requests) or self._only_repeats():
            return False
        offers: list[tuple[Alternative, Callable[[], object]]] = []
        if faults.may_cancel(self._root):
            offers.append((Alternative("cancel", f"cancel {when}"), partial(self._cancel, when)))
        for state in () if self._scheduler.live else self._engine.states.values():
            if (
                in_family(state)
                and faults.may_expire(self._engine.states, state)
                and not self._calls.lands_by(state.deadline or 0)
            ):
                choice = Alternative("deadline", f"deadline of {state.graph.saga} {when}")
                offers.append((choice, partial(self._expire, state, when)))
        for request in self._calls.requests.values():
            if (
                request.given_up
                and request.fault != "no-answer"
                and self._calls.answerable(request)
                and in_family(request.state)
            ):
                choice = Alternative(
                    None if request.fault else "late", f"late {_answer(request)} {when}"
                )
                offers.append((choice, partial(self._answer_late, request)))
        position = self.schedule.choose([choice for choice, _ in offers]) if offers else None
        if position is not None:
            offers[position][1]()
        return position is not None

    def _cancel(self, when: str) -> None:
        self.trace.fault("the run", "cancel", when)
        self._engine.apply(self._root, Cancel())

    def _expire(self, state: State, when: str) -> None:
        self.trace.fault(f"the run of {state.graph.saga!r}", "deadline", when)
        self._clock.set(state.deadline or 0)

    def _answer_late(self, request: WaitingCall) -> None:
        if request.fault is None:
            self.trace.fault(subject_of(request.state, request.call), "late")
        request.fault = "no-answer"  # No other than this one.
        self._answer(request)

    async def _idle(self) -> bool:
        """Nothing can happen at once: wait for slow calls, let time pass, or act as a person."""
        scheduler, root = self._scheduler, self._root
        due = min(self._engine.next_timer()[0], self._clock.next_timeout, self._delivery.next_due)
        if away := [fiber for fiber in scheduler.live if fiber.away]:
            waited = due < math.inf and all(fiber.hung for fiber in away)
            limit = scheduler.patience * (1 if due < math.inf else _HANG)
            if not waited and await scheduler.changed(limit):
                return True
        if due < math.inf and (scheduler.live or root.status != "suspended"):
            if not self._interrupt("during a pause"):
                self._pass_time(due)
            return True
        if scheduler.live:
            raise NeverEnds(
                f"{' and '.join(fiber.subject for fiber in scheduler.live)} did not return"
            )
        return self._at_rest()

    def _at_rest(self) -> bool:
        if self._delivery.release():
            return True
        if self._calls.stalled:
            state, attempt = self._calls.stalled.pop(0)
            work = partial(self._calls.land, state, attempt)
            self._start(_name(state, attempt), subject_of(state, attempt.call), work)
            return True
        for request in self._calls.requests.values():
            if request.fault == "late" and request.given_up:
                self._answer_late(request)
                return True
        if self._may_resolve and (step := self._calls.resolve_one()) is not None:
            self.resolved.append(step)
            return True
        if self._root.status != "suspended":
            return self._interrupt("at the end")
        # A step that fails by itself would be resumed for ever.
        cancel = faults.may_cancel(self._root) and (
            self._resumes > self.schedule.faults
            or self.schedule.choose([Alternative(None, "cancel when suspended")]) is not None
        )
        self._resumes += 1
        self.trace.add(f"the run is suspended, and is {'cancelled' if cancel else 'resumed'}")
        self._engine.apply(self._root, Cancel() if cancel else Resume())
        return True


def _only_computes(state: State, attempt: Attempt) -> bool:
    """A `when`, an `each` and a child's input have no effect, so their order does not matter."""
    call = attempt.call
    child = state.node(state.tasks[call.task]).child
    return call.role == PLAN or (call.role == DO and child is not None)


def _name(state: State, attempt: Attempt) -> str:
    role = attempt.call.role
    return f"{role} " * (role in (UNDO, LOOKUP)) + name_of(state, attempt.call)


def _request(flight: LateRequest) -> str:
    return f"request of {name_of(flight.state, flight.attempt.call)}"


def _answer(request: WaitingCall) -> str:
    return (
        f"answer to {'undo ' * (request.call.role == UNDO)}{name_of(request.state, request.call)}"
    )
