"""Telling observers what happens, so that nothing they do can bear on a run.

A runtime with no observer has no `Observers`, and pays a check for `None` at each hook.
"""

import logging
import threading
from collections import Counter
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import anyio
import attrs

from axil import machine
from axil.core.caller import Attempt, Caller
from axil.core.engine import Counting, Engine, Gauging
from axil.core.event_views import OutboxLag
from axil.core.failures import failure_of
from axil.core.logs import log
from axil.core.loops import is_cancellation, threadsafe_scheduler
from axil.core.observer import Backlog, Ending, Handling, Observer, Rest, StepAttempt
from axil.core.views import UNFINISHED
from axil.declarations import Event
from axil.errors import ConfigurationError, PayloadError, Reject
from axil.machine import Failure, Outcome, Progress, Raised
from axil.machine.graph import CHECK, DO, LOOKUP, PLAN, REVIEW, UNDO
from axil.messaging import wire
from axil.messaging.messages import BROKER, LeaseLost, PermanentFailure, Postponed, QueuedMessage
from axil.messaging.options import Handle

_Lag = Callable[[], Awaitable[OutboxLag | None]]

_KINDS = {DO: "step", UNDO: "compensation", PLAN: "plan", CHECK: "check", LOOKUP: "lookup"}
_OK, _CUT = Ending("ok"), Ending("cut")
_MAX_CARRIED = 2048
"""Bytes. A W3C trace context with a full `tracestate` has about 600."""
_PATIENCE = 30.0


def checked(observers: Iterable[Observer]) -> tuple[Observer, ...]:
    found = tuple(observers) if isinstance(observers, Iterable) else (None,)
    if not all(isinstance(observer, Observer) for observer in found):
        raise ConfigurationError(
            "observers takes a list of instances of Observer, as in "
            "observers=[axil.otel.OpenTelemetry()]."
        )
    return found


class Observers:
    """The observers of one runtime."""

    def __init__(self, observers: tuple[Observer, ...], *, encrypted: bool) -> None:
        self._observers, self._encrypted = observers, encrypted
        self._thread, self._soon = threading.get_ident(), threadsafe_scheduler()
        self._failures: Counter[str] = Counter()

    def _guard(self, hook: str, function: Callable[..., Any], *args: Any) -> Any:
        try:
            return function(*args)
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            self._complain(hook, error)
            return None

    def _complain(self, hook: str, error: BaseException) -> None:
        self._failures[hook] += 1
        if self._failures[hook].bit_count() == 1:  # It is logged ever more rarely.
            log(logging.ERROR, "An observer's %s failed, and is passed over", hook, exc_info=error)

    def _tell(self, hook: str, *args: Any) -> list[Any]:
        """Call one method of every observer, and return the answers that are not `None`."""
        answers = []
        for observer in self._observers:
            if (answer := self._guard(hook, getattr(observer, hook), *args)) is not None:
                answers.append(answer)
        return answers

    def _carried(self, hook: str, *args: Any) -> dict[str, str]:
        carried: dict[str, str] = {}
        for given in self._tell(hook, *args):
            carried |= self._guard(hook, _storable, given) or {}
        return carried

    def _end(self, hook: str, ends: list[Any], ending: Ending) -> None:
        for end in reversed(ends):
            self._guard(hook, end, ending)

    def _discreet(self, failure: Failure) -> Failure:
        """An error's text may quote what encryption is there to hide."""
        if self._encrypted:
            return Failure(failure.type, "", "", failure.step, failure.rejected)
        return failure

    def _failed(self, failure: Failure) -> Ending:
        return Ending("rejected" if failure.rejected else "failed", self._discreet(failure))

    def starting(self, saga: str, run_id: str) -> dict[str, str] | None:
        return self._carried("starting", saga, run_id) or None

    def publishing(self, event: Event) -> dict[str, str]:
        return self._carried("publishing", attrs.evolve(event, payload=None))

    async def attempt(self, attempt: Attempt, run: Callable[[Attempt], Any]) -> Outcome:
        call, ending = attempt.call, _CUT
        about = StepAttempt(
            saga=call.saga,
            run_id=call.run_id,
            started_at=call.started_at,
            meta=dict(call.meta or {}),
            step=call.step,
            kind=_KINDS[call.role],
            number=call.attempt,
            item=call.item,
        )
        ends = self._tell("attempting", about)
        try:
            outcome: Outcome = await run(attempt)
            ending = _OK
            if isinstance(outcome, Raised):
                ending = self._failed(outcome.error)
            return outcome
        finally:
            self._end("attempting", ends, ending)

    async def handle(self, handler: str, message: QueuedMessage, age: float, call: Handle) -> None:
        if handler == BROKER:  # Forwarding to the broker handles nothing.
            return await call(message)
        head, ending = None, _CUT
        with suppress(PayloadError):  # The consumer finds that out too, and says so.
            head = wire.load(message.body).head
        about = Handling(
            handler=handler,
            type=message.type,
            event=head,
            number=message.attempts + 1,
            age=age,
        )
        ends = self._tell("handling", about)
        try:
            await call(message)
            ending = _OK
        except BaseException as error:
            if not (isinstance(error, Postponed | LeaseLost) or is_cancellation(error)):
                # A handler's refusal arrives as the reason for a dead letter.
                refused = isinstance(error, PermanentFailure) and isinstance(
                    error.__context__, Reject
                )
                cause = error.__context__ if refused else None
                ending = self._failed(failure_of(error if cause is None else cause, None))
            raise
        finally:
            self._end("handling", ends, ending)

    def moved(self, run: Progress) -> None:
        """The run's status has changed for good. An engine says so once, from any thread."""
        if run.outline.status not in machine.AT_REST:
            return
        if (rest := self._guard("rested", self._rest, run)) is None:
            return
        if threading.get_ident() == self._thread:
            self._tell("rested", rest)
        else:  # Temporal fails a workflow task that is held up.
            with suppress(RuntimeError):  # The loop has ended.
                self._soon(partial(self._tell, "rested", rest))

    def _rest(self, run: Progress) -> Rest:
        state = run.outline
        error = machine.stuck_on(run.state)[1] if state.status == "stuck" else run.error
        return Rest(
            saga=state.graph.saga,
            run_id=run.id,
            started_at=run.started_at,
            meta=run.meta,
            status=state.status,
            at=run.now,
            parent=None if state.parent is None else state.parent.run,
            error=error and self._discreet(error),
        )

    async def watch(self, engine: Engine, lag: _Lag) -> None:
        """Measure the backlog for those that want it, until this is cancelled."""
        async with anyio.create_task_group() as tasks:
            for observer in self._observers:
                if observer.interval is not None:
                    tasks.start_soon(self._watch, engine, lag, observer, observer.interval)

    async def _watch(self, engine: Engine, lag: _Lag, observer: Observer, interval: float) -> None:
        try:
            while True:
                backlog = None
                try:
                    with anyio.fail_after(max(interval, _PATIENCE)):
                        backlog = await _measure(engine, lag)
                except Exception as error:
                    self._complain("measurement", error)
                self._guard("measured", observer.measured, backlog)
                await anyio.sleep(interval)
        except Exception as error:
            self._complain("interval", error)
        finally:
            self._guard("measured", observer.measured, None)


async def _measure(engine: Engine, lag: _Lag) -> Backlog:
    found, known = {}, []
    if isinstance(engine, Gauging):
        found, known = await engine.open_counts(), UNFINISHED
    elif isinstance(engine, Counting):
        found, known = await engine.counts(None), [*UNFINISHED, "blocked", "unconfirmed", "failing"]
    counts = {name: found.get(name, 0) for name in known}
    return Backlog(counts, await lag())


def _storable(given: Mapping[str, str]) -> dict[str, str]:
    """Check that an observer's attributes can neither fail a write nor replace axil's own."""
    carried = dict(given)
    Event("check", None, id="check", extensions=carried)  # Raises if a name or a value is invalid.
    size = sum(len(name) + len(value.encode()) for name, value in carried.items())
    if size > _MAX_CARRIED or any(name.startswith("axil") for name in carried):
        raise ValueError(f"Return at most {_MAX_CARRIED} bytes, and no name that begins with axil.")
    return carried


class ObservedCaller(Caller):
    """Takes the place of `Caller`, so that calls which nobody observes cost nothing more."""

    def __init__(self, observers: Observers, *parts: Any) -> None:
        super().__init__(*parts)
        self._observers = observers

    def run(self, attempt: Attempt) -> Coroutine[Any, Any, Outcome]:
        if attempt.call.role == REVIEW:
            return super().run(attempt)
        return self._observers.attempt(attempt, super().run)
