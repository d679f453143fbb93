"""Making one call or giving one answer, with the fault that the schedule has for it."""

import inspect
from functools import partial
from typing import Any

import attrs
from msgspec.structs import replace

from axil.core.caller import Attempt, Caller
from axil.core.catalog import Catalog
from axil.core.failures import failure_of
from axil.core.identity import Token
from axil.core.parameters import context_of
from axil.core.places import decode
from axil.errors import ConfigurationError, PayloadError, Reject
from axil.machine import Answer, Call, Cut, Outcome, Progress, Returned, State
from axil.machine.graph import DO, LOOKUP, UNDO
from axil.testing.verification import advice, faults
from axil.testing.verification.cast import Cast, invoke
from axil.testing.verification.effects import Effects, Known
from axil.testing.verification.lanes import Lane
from axil.testing.verification.schedule import Schedule
from axil.testing.verification.story import Story, in_family, name_of, show, subject_of
from axil.testing.verification.world import World

_BEFORE: dict[str | None, type[Exception]] = {
    "reject": Reject,
    "timeout-before": TimeoutError,
    "timeout-in-flight": TimeoutError,
    "late": TimeoutError,
    "undo-fails": ConnectionError,
    "lookup-fails": ConnectionError,
}
_AFTER: dict[str | None, type[Exception]] = {
    "timeout-after": TimeoutError,
    "error-after": faults.InjectedError,
}


@attrs.define(eq=False)
class Request:
    """A waiting step or compensation whose body has run, so that somebody may answer."""

    state: State
    call: Call
    sent: bytes | None
    fault: str | None = None

    @property
    def waiting(self) -> bool:
        task = self.state.tasks[self.call.task]
        return task.phase == "waiting" and task.execution == self.call.execution

    @property
    def given_up(self) -> bool:
        task = self.state.tasks[self.call.task]
        if task.execution != self.call.execution:
            return True
        over = task.phase in ("unsure", "failed", "stuck")
        return over and task.answer is None and task.role == DO


@attrs.define(eq=False)
class InFlight:
    """An attempt that has timed out, and whose request has yet to reach the service."""

    state: State
    attempt: Attempt
    due: float
    """It lands before this, when its step's `settle=` is over."""
    landing: bool = False


@attrs.define
class Calls:
    cast: Cast
    instance: object
    catalog: Catalog
    caller: Caller
    world: World
    schedule: Schedule
    story: Story
    handlers: bool = False
    """There are services that can answer a wait with an event."""
    requests: dict[Token, Request] = attrs.Factory(dict)
    stalled: list[tuple[State, Attempt]] = attrs.Factory(list)
    """Attempts that were given up, and whose effect has yet to land."""
    in_flight: list[InFlight] = attrs.Factory(list)
    effects: Effects = attrs.Factory(Effects)
    crashed: str | None = None
    """The step that was cut off last, until the case has seen it."""

    def prepare(self, state: State, call: Call) -> Attempt:
        return self.caller.prepare(call, Progress.of(state))

    async def make(self, state: State, attempt: Attempt, lane: Lane) -> None:
        call = attempt.call
        kind = None
        if exposed := in_family(state) and not self.schedule.spent:
            kinds = faults.of_call(self.world.states, state, call)
            kind = self.schedule.fault(kinds, name_of(state, call))
        event: Outcome | Cut
        if kind in _BEFORE:
            if kind == "late":
                # One fault stands for a lost lease and a repeat that times out. The machine hears
                # a late success only from an attempt that it knows to be lost.
                state.tasks[call.task].lost += (call.serial,)
                self.stalled.append((state, attempt))
            elif kind == "timeout-in-flight":
                settle = state.node(state.tasks[call.task]).settle or 0
                self.in_flight.append(InFlight(state, attempt, self.world.now() + settle))
            event = await self._raise(attempt, _BEFORE[kind])
        else:
            event = await self._run(state, attempt, lane)
            kind = kind if isinstance(event, Returned) else None
            if exposed and (kinds := faults.of_outcome(state, call, event)):
                kind = self.schedule.fault(kinds, name_of(state, call))
            if kind is None:
                self.story.outcome(self.catalog.sagas[call.saga], state, call, event)
            elif kind in _AFTER:
                event = await self._raise(attempt, _AFTER[kind])
            else:
                event, self.crashed = Cut(call.task, call.serial), name_of(state, call)
        if kind is not None:
            self.story.fault(subject_of(state, call), kind)
        self.world.apply(state, event)

    async def _run(self, state: State, attempt: Attempt, lane: Lane) -> Outcome:
        call = attempt.call
        task = state.tasks[call.task]
        if attempt.is_async and self._takes_turns(call):
            attempt = replace(attempt, function=partial(_in_turns, lane, attempt), arguments={})
        outcome = await self.caller.run(attempt)
        if isinstance(outcome, Returned) and state.node(task).waits(call.role):
            request = self.requests[Token.of(call)] = Request(state, call, outcome.result)
            if call.role == DO and not self.answerable(request):
                self.effects.record(call, Known.UNCLEAR)
        elif call.role == DO:
            self.effects.record(call, outcome)
        if task.of >= 0:
            effect = self.effects.behind(state, task)
            if (suspicion := advice.suspicion(state, call, outcome, effect)) is not None:
                self.story.suspicions[suspicion] = None
        return outcome

    def _takes_turns(self, call: Call) -> bool:
        """A transaction is isolated, and parking it would keep its locks from the others."""
        step = self.catalog.sagas[call.saga].steps[call.step].spec
        if call.role == DO:
            return not step.transaction
        spec = step.compensation if call.role == UNDO else step.lookup
        return call.role in (UNDO, LOOKUP) and spec is not None and not spec.transaction

    async def _raise(self, attempt: Attempt, error: type[Exception]) -> Outcome:
        """The step's `rejects=` is not asked, so only `Reject` is a refusal."""
        call = attempt.call
        key = (call.saga, call.step, call.role, error)
        if key not in self.cast.verdicts:
            injected = raising(attempt, error("injected by verify"))
            if call.role != DO:
                injected.retry_on = (error,)  # It stands for whatever its `on=` retries.
            self.cast.verdicts[key] = await self.caller.run(injected)
        return replace(self.cast.verdicts[key], task=call.task, serial=call.serial)

    async def land(self, state: State, attempt: Attempt, lane: Lane) -> None:
        """Let a stalled attempt take effect. Its worker has lost the run, but reports it."""
        outcome = await self._run(state, attempt, lane)
        self.story.add(f"the stalled attempt of {subject_of(state, attempt.call)} goes on")
        self.story.outcome(self.catalog.sagas[attempt.call.saga], state, attempt.call, outcome)
        self.world.apply(state, outcome)

    async def arrive(self, flight: InFlight, lane: Lane) -> None:
        """Let a request that was on its way take effect. Nobody is there to hear the outcome."""
        state, call = flight.state, flight.attempt.call
        outcome = await self._run(state, flight.attempt, lane)
        self.in_flight.remove(flight)
        what = "takes effect" if isinstance(outcome, Returned) else "fails"
        self.story.add(f"the request of {subject_of(state, call)} that was given up {what}")

    def lands_by(self, moment: float) -> bool:
        """Whether a request must land before time gets that far."""
        return any(flight.due <= moment for flight in self.in_flight)

    def answerable(self, request: Request) -> bool:
        call = request.call
        if self._key(call) in self.cast.answers:
            return True
        waits = request.state.node(request.state.tasks[call.task]).waits(call.role)
        by_event = waits is not None and waits.success is not None and self.handlers
        return in_family(request.state) and not by_event

    def _key(self, call: Call) -> tuple[str, str, bool]:
        return call.saga, call.step, call.role == UNDO

    async def answer(self, request: Request, lane: Lane) -> None:
        state, call = request.state, request.call
        subject, saga = subject_of(state, call), self.catalog.sagas[call.saga]
        late, result, reason, details = not request.waiting, None, None, None
        if not late and in_family(state):
            has_effect = callable(self.cast.answers.get(self._key(call)))
            kinds = faults.of_answer(self.world.states, state, call, has_effect=has_effect)
            request.fault = self.schedule.fault(kinds, f"answer to {name_of(state, call)}")
            if request.fault is not None:
                self.story.fault(subject, request.fault)
            if request.fault not in (None, "lost-answer"):
                return
        lost = request.fault == "lost-answer"
        told = f"{subject} {'would have been' if lost else 'is'} answered{' late' * late}"
        try:
            result = await self._result(request)
            self.effects.record(call, Returned(call.task, call.serial, result))
            self.story.add(lambda: f"{told}: {show(saga, call.step, result)}")
        except Reject as error:
            refusal = failure_of(error, call.step)
            reason, details = refusal.message, refusal.details
            self.story.add(f"{told} with the refusal {reason!r}")
        del self.requests[Token.of(call)]
        which = (call.execution, call.round)
        if not lost:
            answer = Answer(call.step, result, reason, call.role == UNDO, which, details=details)
            self.world.apply(state, answer)

    async def _result(self, request: Request) -> bytes | None:
        call = request.call
        saga = self.catalog.sagas[call.saga]
        step = saga.steps[call.step]
        answer = self.cast.answers.get(self._key(call))
        if callable(answer):
            context = context_of(saga.places(saga.graph), call, self.caller._runtime(True))
            if call.role == DO:
                context = attrs.evolve(context, request=decode(step.returns, request.sent))
            answer = await invoke(answer, self.instance, context)
        if call.role == UNDO:
            return None
        try:
            return step.result.coerce(answer, f"the answer to step {call.step!r}")
        except PayloadError:
            if self._key(call) in self.cast.answers:
                raise
        raise ConfigurationError(
            f"Step {call.step!r} waits for an answer. Give verify a value, or a function of the "
            f"saga instance that returns one: answers={{{call.step!r}: ...}}."
        )


def raising(attempt: Attempt, error: BaseException) -> Attempt:
    """The same call with a body that raises, for the caller to judge. It has no `rejects`."""

    async def body() -> None:
        raise error

    return Attempt(attempt.call, body, {}, retry_on=attempt.retry_on)


def _in_turns(lane: Lane, attempt: Attempt) -> Any:
    body = attempt.body()
    return lane.in_turns(body) if inspect.iscoroutine(body) else body
