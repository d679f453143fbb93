"""Makes the calls and gives the answers of one case, with the faults of its schedule."""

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
from axil.machine import (
    Answer,
    Call,
    Interrupted,
    Outcome,
    Progress,
    Resolve,
    RetryStep,
    Returned,
    State,
    owing,
)
from axil.machine.graph import DO, LOOKUP, UNDO
from axil.testing.verification import faults, hints
from axil.testing.verification.effects import Effect, EffectLog
from axil.testing.verification.engine import SimulatedEngine
from axil.testing.verification.fibers import Fiber
from axil.testing.verification.fixtures import Fixtures, invoke
from axil.testing.verification.schedule import Schedule
from axil.testing.verification.trace import Trace, in_family, name_of, show, subject_of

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
class WaitingCall:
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
class LateRequest:
    """An attempt that has timed out, and whose request has yet to reach the service."""

    state: State
    attempt: Attempt
    due: float
    """The request arrives before this time, at which its step's `settle=` is over."""
    landing: bool = False


@attrs.define
class SimulatedCalls:
    fixtures: Fixtures
    instance: object
    catalog: Catalog
    caller: Caller
    engine: SimulatedEngine
    schedule: Schedule
    trace: Trace
    runtime: object = None
    """What a function in `answers=` gets as `ctx.runtime`."""
    handlers: bool = False
    """Whether any service can answer a wait with an event."""
    requests: dict[Token, WaitingCall] = attrs.Factory(dict)
    stalled: list[tuple[State, Attempt]] = attrs.Factory(list)
    """The attempts that were given up, and that have yet to take effect."""
    in_flight: list[LateRequest] = attrs.Factory(list)
    effects: EffectLog = attrs.Factory(EffectLog)
    crashed: str | None = None
    """The step whose worker crashed last. The case clears it once it has seen it."""

    def prepare(self, state: State, call: Call) -> Attempt:
        return self.caller.prepare(call, Progress.of(state), state.graph)

    async def make(self, state: State, attempt: Attempt, fiber: Fiber) -> None:
        call = attempt.call
        kind = None
        if exposed := in_family(state) and not self.schedule.spent:
            kinds = faults.of_call(self.engine.states, state, call)
            kind = self.schedule.fault(kinds, name_of(state, call))
        event: Outcome | Interrupted
        if kind in _BEFORE:
            if kind == "late":
                # One fault stands for a lost lease and a repeat that times out. The machine hears
                # a late success only from an attempt that it knows to be lost.
                state.tasks[call.task].lost += (call.serial,)
                self.stalled.append((state, attempt))
            elif kind == "timeout-in-flight":
                settle = state.node(state.tasks[call.task]).settle or 0
                self.in_flight.append(LateRequest(state, attempt, self.engine.now() + settle))
            event = await self._raise(attempt, _BEFORE[kind])
        else:
            event = await self._run(state, attempt, fiber)
            kind = kind if isinstance(event, Returned) else None
            if exposed and (kinds := faults.of_outcome(state, call, event)):
                kind = self.schedule.fault(kinds, name_of(state, call))
            if kind is None:
                self.trace.outcome(self.catalog.sagas[call.saga], state, call, event)
            elif kind in _AFTER:
                event = await self._raise(attempt, _AFTER[kind])
            else:
                event, self.crashed = Interrupted(call.task, call.serial), name_of(state, call)
        if kind is not None:
            self.trace.fault(subject_of(state, call), kind)
        self.engine.apply(state, event)

    async def _run(self, state: State, attempt: Attempt, fiber: Fiber) -> Outcome:
        call = attempt.call
        task = state.tasks[call.task]
        if attempt.is_async and self._takes_turns(call):
            attempt = replace(attempt, function=partial(_in_turns, fiber, attempt), arguments={})
        outcome = await self.caller.run(attempt)
        if isinstance(outcome, Returned) and state.node(task).waits(call.role):
            request = self.requests[Token.of(call)] = WaitingCall(state, call, outcome.result)
            if call.role == DO and not self.answerable(request):
                self.effects.record(call, Effect.UNCLEAR)
        elif call.role == DO:
            self.effects.record(call, outcome)
        if task.of >= 0:
            effect = self.effects.behind(state, task)
            if (hint := hints.hint(state, call, outcome, effect)) is not None:
                self.trace.hints[hint] = None
        return outcome

    def _takes_turns(self, call: Call) -> bool:
        """A transaction is never interleaved, since a parked one would keep its locks."""
        step = self.catalog.sagas[call.saga].steps[call.step].spec
        if call.role == DO:
            return not step.transaction
        spec = step.compensation if call.role == UNDO else step.lookup
        return call.role in (UNDO, LOOKUP) and spec is not None and not spec.transaction

    async def _raise(self, attempt: Attempt, error: type[Exception]) -> Outcome:
        """Make the attempt raise an error. `rejects=` is ignored, so only `Reject` is a refusal."""
        call = attempt.call
        key = (call.saga, call.step, call.role, error)
        if key not in self.fixtures.injected_outcomes:
            injected = raising(attempt, error("injected by verify"))
            if call.role != DO:
                injected.retry_on = (error,)  # It stands for whatever its `on=` retries.
            self.fixtures.injected_outcomes[key] = await self.caller.run(injected)
        return replace(self.fixtures.injected_outcomes[key], task=call.task, serial=call.serial)

    async def land(self, state: State, attempt: Attempt, fiber: Fiber) -> None:
        """Let a stalled attempt take effect. Its worker has lost the run, but reports it."""
        outcome = await self._run(state, attempt, fiber)
        self.trace.add(f"the stalled attempt of {subject_of(state, attempt.call)} goes on")
        self.trace.outcome(self.catalog.sagas[attempt.call.saga], state, attempt.call, outcome)
        self.engine.apply(state, outcome)

    async def arrive(self, flight: LateRequest, fiber: Fiber) -> None:
        """Let a request that was on its way take effect. The run never learns the outcome."""
        state, call = flight.state, flight.attempt.call
        outcome = await self._run(state, flight.attempt, fiber)
        self.in_flight.remove(flight)
        what = "takes effect" if isinstance(outcome, Returned) else "fails"
        self.trace.add(f"the request of {subject_of(state, call)} that was given up {what}")

    def lands_by(self, moment: float) -> bool:
        """Tell whether some request must arrive before time reaches this moment."""
        return any(flight.due <= moment for flight in self.in_flight)

    def answerable(self, request: WaitingCall) -> bool:
        call = request.call
        if self._key(call) in self.fixtures.answers:
            return True
        waits = request.state.node(request.state.tasks[call.task]).waits(call.role)
        by_event = waits is not None and waits.success is not None and self.handlers
        return in_family(request.state) and not by_event

    def _key(self, call: Call) -> tuple[str, str, bool]:
        return call.saga, call.step, call.role == UNDO

    async def answer(self, request: WaitingCall, fiber: Fiber) -> None:
        state, call = request.state, request.call
        subject, saga = subject_of(state, call), self.catalog.sagas[call.saga]
        late, result, reason, details = not request.waiting, None, None, None
        if not late and in_family(state):
            has_effect = callable(self.fixtures.answers.get(self._key(call)))
            kinds = faults.of_answer(self.engine.states, state, call, has_effect=has_effect)
            request.fault = self.schedule.fault(kinds, f"answer to {name_of(state, call)}")
            if request.fault is not None:
                self.trace.fault(subject, request.fault)
            if request.fault not in (None, "lost-answer"):
                return
        lost = request.fault == "lost-answer"
        told = f"{subject} {'would have been' if lost else 'is'} answered{' late' * late}"
        try:
            result = await self._result(request)
            self.effects.record(call, Returned(call.task, call.serial, result))
            self.trace.add(lambda: f"{told}: {show(saga, state, call.step, result)}")
        except Reject as error:
            refusal = failure_of(error, call.step)
            reason, details = refusal.message, refusal.details
            self.trace.add(f"{told} with the refusal {reason!r}")
        del self.requests[Token.of(call)]
        which = (call.execution, call.round)
        if not lost:
            answer = Answer(call.step, result, reason, call.role == UNDO, which, details=details)
            self.engine.apply(state, answer)

    async def _result(self, request: WaitingCall) -> bytes | None:
        call = request.call
        saga = self.catalog.sagas[call.saga]
        step = saga.steps[call.step]
        answer = self.fixtures.answers.get(self._key(call))
        if callable(answer):
            context = context_of(saga.places(saga.graph), call, self.runtime)
            if call.role == DO:
                context = attrs.evolve(context, request=decode(step.returns, request.sent))
            answer = await invoke(answer, self.instance, context)
        if call.role == UNDO:
            return None
        try:
            return step.result.coerce(answer, f"the answer to step {call.step!r}")
        except PayloadError:
            if self._key(call) in self.fixtures.answers:
                raise
        raise ConfigurationError(
            f"Step {call.step!r} waits for an answer. Give verify a value, or a function of the "
            f"saga instance that returns one: answers={{{call.step!r}: ...}}."
        )

    def resolve_one(self) -> str | None:
        """Act as a person would: tell one stuck run what its step really did.

        Returns the name of the step, or `None` if the case knows of no step to repair.
        """
        for state in self.engine.states.values():
            for undo in [state.tasks[id] for id in state.resting]:
                node, effect = state.node(undo), self.effects.behind(state, undo)
                if not owing.asks_a_person(undo) or effect is Effect.UNCLEAR:
                    continue
                event: Resolve | RetryStep
                if not state.tasks[undo.of].late:
                    happened = isinstance(effect, Returned)
                    result = effect.result if isinstance(effect, Returned) else None
                    event = Resolve(node.name, "verify", happened, result, undo.item, stated=True)
                    found = "took effect" if happened else "did nothing"
                elif node.wait is None:  # A stalled attempt lands last, so its effect remains.
                    event, found = RetryStep(node.name, undo.item), "must be undone again"
                else:
                    continue
                self.trace.add(f"a person finds that step {node.name!r} {found}")
                self.engine.apply(state, event)
                return node.name
        return None


def raising(attempt: Attempt, error: BaseException) -> Attempt:
    """Copy an attempt with a body that raises the error. The copy has no `rejects`."""

    async def body() -> None:
        raise error

    return Attempt(attempt.call, body, {}, retry_on=attempt.retry_on)


def _in_turns(fiber: Fiber, attempt: Attempt) -> Any:
    body = attempt.body()
    return fiber.in_turns(body) if inspect.iscoroutine(body) else body
