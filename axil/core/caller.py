"""Calling users' code: from a `Call` of the machine to its `Outcome`.

Every engine uses this, so arguments, threads, timeouts and errors behave alike on all of them.
"""

import logging
from collections.abc import Awaitable, Callable, Iterable, Mapping
from contextvars import ContextVar
from functools import partial
from itertools import islice
from typing import Any, Protocol

from anyio.lowlevel import checkpoint_if_cancelled
from msgspec import Struct

from axil.codec import MAX_BYTES
from axil.codec.stored import PlaceCodec
from axil.core.cancellation import Cancellation, cancellations
from axil.core.catalog import Catalog
from axil.core.clock import Clock
from axil.core.compiled import CompiledSaga, CompiledStep, StepCode
from axil.core.failures import effect_of, failure_of, is_exit, is_refusal
from axil.core.logs import Reason, log, logger
from axil.core.loops import is_cancellation
from axil.core.parameters import Parameters
from axil.core.places import Places
from axil.core.threads import in_thread
from axil.core.wrappers import Invoker, Unrunnable, awaited
from axil.declarations import CompensationSpec, Event, FunctionSpec, LookupSpec, StepSpec, Wait
from axil.declarations.spec import Rejects
from axil.errors import Blocked, PayloadError, Reject
from axil.machine import Call, Graph, Outcome, Raised, Returned, Value
from axil.machine.events import DOUBT, NOTHING
from axil.machine.graph import CHECK, DO, LOOKUP, PLAN, REVIEW, UNDO

MAX_ITEMS = 100_000
_NO_RESULT: Any = object()
acting: "ContextVar[Attempt | Event | None]" = ContextVar("axil.acting", default=None)
"""The call that is being made, or the event that is being handled."""
# Python binds an imported object's method anew at each call, and every step makes these.
_logs, _act_for, _stop_acting = logger.isEnabledFor, acting.set, acting.reset


class Attempt(Struct, eq=False, weakref=True):
    """A call with its arguments decoded, ready for `Caller.run`."""

    call: Call
    function: Callable[..., Any]
    arguments: dict[str, Any]
    is_async: bool = True
    codec: PlaceCodec | None = None
    """The codec for what the body returns, if that is stored."""
    timeout: float | None = None
    retry_on: tuple[type[BaseException], ...] = ()
    wait: Wait | None = None
    what: str = "the result"
    """The words by which an error names what the body returns."""
    rejects: Rejects = ()
    max_bytes: int = MAX_BYTES
    """The largest result. An engine that carries less lowers it, and a transaction rolls back."""
    effect: int | None = None
    """What a transaction that failed knows of its effect, whatever the exception suggests."""
    exception: BaseException | None = None
    """The exception that the call raised."""
    cancellation: Cancellation | None = None
    """The block that an engine makes the call in, so that it can cancel it."""

    def body(self) -> Any:
        return self.function(**self.arguments)


class _Method(Struct):
    """What is the same for each call of one step, compensation or lookup."""

    graph: Graph
    instance: object
    spec: StepSpec | CompensationSpec | LookupSpec
    parameters: Parameters
    codec: PlaceCodec | None = None
    wait: Wait | None = None
    what: str = "the result"
    rejects: Rejects = ()


class Transactions(Protocol):
    """What runs need of messaging: steps that commit their outcomes with their effects."""

    def atomic_step(
        self,
        attempt: Attempt,
        spec: StepSpec | CompensationSpec,
        arguments: Callable[[], dict[str, Any]],
    ) -> Callable[[], Awaitable[bytes]]:
        """Return a body that commits its result with its writes. `arguments` decodes them anew."""

    async def check_step(self, call: Call, *, waits: bool) -> bytes | None:
        """Return the result that the step committed, or else make sure that it never commits."""


class Caller:
    def __init__(
        self,
        catalog: Catalog,
        clock: Clock,
        runtime: Callable[[bool], object],
        transactions: Transactions,
    ) -> None:
        """`runtime(is_async)` gives what `ctx.runtime` is in such a function."""
        self.catalog, self._clock, self._runtime = catalog, clock, runtime
        self._transactions = transactions
        self._invoke_async = Invoker(runtime).invoke
        self._methods: dict[tuple[str, str, str], _Method] = {}
        """The methods by saga, step and role, for the runs that have this code's graph."""
        self._unrunnable: dict[tuple[str, str, str], str] = {}
        """Why a method cannot be called at all, by saga, step and role."""

    def prepare(
        self, call: Call, results: Mapping[str, Value], graph: Graph | None = None
    ) -> Attempt:
        """Find the code and decode its arguments, or raise `Blocked`. Runs no step.

        `results` holds what the run's settled steps gave, by the names in the run's `graph`, which
        is that of this code unless it is given.
        """
        try:
            method = self._methods.get((call.saga, call.step, call.role))
            if method is None or method.graph is not graph:
                saga = self.catalog.sagas[call.saga]
                if call.role not in (DO, UNDO, LOOKUP):
                    return self._own_call(saga, saga.places(graph or saga.graph), call, results)
                method = self._find_method(saga, graph or saga.graph, call)
            spec, function = method.spec, getattr(method.instance, method.spec.method)
            attempt = Attempt(
                call, function, method.parameters.fill(call, results), spec.is_async, method.codec,
                spec.timeout, spec.retry.on, method.wait, method.what, method.rejects,
            )  # fmt: skip
        except PayloadError as error:
            raise Blocked(str(error)) from None
        except Reject as error:
            return Attempt(call, partial(_raise, error), {})
        if spec.transaction and not isinstance(spec, LookupSpec):
            fresh = partial(method.parameters.fill, call, results)
            attempt.function = self._transactions.atomic_step(attempt, spec, fresh)
            attempt.arguments, attempt.is_async, attempt.codec = {}, True, None
        return attempt

    def _find_method(self, saga: CompiledSaga, graph: Graph, call: Call) -> _Method:
        key, places = (call.saga, call.step, call.role), saga.places(graph)
        if why := self._unrunnable.get(key):
            raise Blocked(why)
        if (known := self._methods.get(key)) is not None and known.graph is graph:
            return known
        spec: StepSpec | CompensationSpec | LookupSpec | None
        code: StepCode
        if call.role == UNDO:
            code = saga.retired.get(call.step) or _step_of(saga, call)
            spec = code.compensation
        else:
            code = step = _step_of(saga, call)
            spec = step.spec if call.role == DO else step.spec.lookup
        if spec is None:
            raise _lacks(call)
        parameters = Parameters(spec.parameters, saga, places, code, self._runtime(spec.is_async))
        method = _Method(graph, self.catalog.instances[call.saga], spec, parameters)
        if isinstance(spec, LookupSpec):
            method.codec = places[call.step].result
            method.what = f"what the lookup of {code.name!r} returned"
        else:
            method.wait = spec.wait
        if isinstance(spec, StepSpec):
            method.codec, method.rejects = places[call.step].returns, spec.rejects
            method.what = f"what step {code.name!r} returned"
        if graph is saga.graph:
            self._methods[key] = method
        return method

    def _own_call(
        self, saga: CompiledSaga, places: Places, call: Call, results: Mapping[str, Value]
    ) -> Attempt:
        """A call that is axil's own work, though it may use a step's `when` and `each`."""
        if call.role == REVIEW:
            return Attempt(call, _nothing, {})
        if why := self._unrunnable.get((call.saga, call.step, call.role)):
            raise Blocked(why)
        step = _step_of(saga, call)
        if call.role == CHECK:
            check = partial(self._transactions.check_step, call, waits=step.spec.wait is not None)
            return Attempt(call, check, {}, retry_on=(Exception,))

        def bind(spec: FunctionSpec) -> Attempt:
            parameters = Parameters(
                spec.parameters, saga, places, step, self._runtime(spec.is_async)
            )
            instance = [self.catalog.instances[call.saga]] if spec.takes_self else []
            function = partial(spec.function, *instance)
            return Attempt(call, function, parameters.fill(call, results), spec.is_async)

        when, each = (bind(spec) if spec else None for spec in (step.spec.when, step.spec.each))
        return Attempt(call, partial(self._plan, step, places[call.step].item, when, each), {})

    async def run(self, attempt: Attempt) -> Outcome:
        """Make the call. Raises only if it is cancelled, interrupted or `Unrunnable`."""
        call, value, scope, block = attempt.call, _NO_RESULT, None, attempt.cancellation
        if _logs(logging.DEBUG):
            _log(logging.DEBUG, call, "started")
        acted = _act_for(attempt)
        try:
            if attempt.timeout is None:
                value = await self._invoke(attempt)
            elif block is not None:
                with block.timeout(self._clock, attempt.timeout) as scope:
                    value = await self._invoke(attempt)
            else:
                with cancellations()() as own, own.timeout(self._clock, attempt.timeout) as scope:
                    value = await self._invoke(attempt)
        except BaseException as error:
            if isinstance(error, KeyboardInterrupt) or is_cancellation(error) or is_exit(error):
                raise
            if isinstance(error, Unrunnable):  # The call is cut off, and its repeat is blocked.
                self._unrunnable[call.saga, call.step, call.role] = str(error)
                self._methods.pop((call.saga, call.step, call.role), None)
                raise
            if attempt.is_async and not isinstance(error, Reject):
                # If the worker is cancelling it, this is what its clean-up raised, and no outcome.
                await (block.raise_if_cancelled() if block else checkpoint_if_cancelled())
            if scope is None or not scope.cancel_called:
                refused = attempt.effect != DOUBT and is_refusal(error, attempt.rejects)
                effect = effect_of(error) if attempt.effect is None else attempt.effect
                return _raised(attempt, error, NOTHING if refused else effect, refused=refused)
            return _timed_out(attempt, cause=error)
        finally:
            _stop_acting(acted)
        if value is _NO_RESULT:
            return _timed_out(attempt)
        if attempt.codec is None:
            return Returned(call.task, call.serial, None if call.role == UNDO else value)
        try:
            result = attempt.codec.encode(value, attempt.what)
        except Exception as error:
            return unstorable(attempt, error)
        if scope is not None and scope.cancel_called and not attempt.is_async:
            return _timed_out(attempt, result)
        return Returned(call.task, call.serial, result)

    def _invoke(self, attempt: Attempt) -> Awaitable[Any]:
        if not attempt.is_async:
            return self._in_thread(attempt)
        return self._invoke_async(attempt.function, attempt.arguments)

    async def _in_thread(self, attempt: Attempt) -> Any:
        """A thread cannot be cancelled, so this returns only when the thread does."""
        return await awaited(await in_thread(attempt.body))

    async def _plan(
        self, step: CompiledStep, place: PlaceCodec, when: Attempt | None, each: Attempt | None
    ) -> Value:
        if when is not None and not await self._invoke(when):
            return None
        if each is None:
            return []
        items = await self._invoke(each)
        where = f"each= of step {step.spec.name!r}"
        if isinstance(items, str | bytes) or not isinstance(items, Iterable):
            raise PayloadError(f"{where} returned {type(items).__name__}. Return a list of items.")
        encoded, size = [], 0
        for item in islice(items, MAX_ITEMS + 1):
            encoded.append(place.encode(item, f"an item from {where}"))
            size += len(encoded[-1]) - place.overhead
            if size > MAX_BYTES or len(encoded) > MAX_ITEMS:
                raise PayloadError(
                    f"{where} returned more than {MAX_ITEMS:,} items or {MAX_BYTES:,} bytes. "
                    "Return batches or references."
                )
        return encoded


def _step_of(saga: CompiledSaga, call: Call) -> CompiledStep:
    if call.step in saga.retired:
        raise Blocked(f"step {call.step!r} is retired, but this run has begun it; restore it")
    if call.step not in saga.steps:
        raise _lacks(call)
    return saga.steps[call.step]


def _lacks(call: Call) -> Blocked:
    return Blocked(f"saga {call.saga!r} lacks the code of step {call.step!r}")


async def _nothing() -> None:
    pass


async def _raise(error: Exception) -> None:
    raise error


def unstorable(attempt: Attempt, error: Exception) -> Raised:
    """The call returned what cannot be stored. It may have had its effect, and is not retried."""
    attempt.retry_on = ()
    return _raised(attempt, error, DOUBT)


def _timed_out(
    attempt: Attempt, result: Value = None, cause: BaseException | None = None
) -> Raised:
    error = TimeoutError(f"it took longer than its timeout of {attempt.timeout:g} s")
    error.__cause__ = cause
    return _raised(attempt, error, DOUBT, result)


def _raised(
    attempt: Attempt,
    error: BaseException,
    effect: int,
    result: Value = None,
    *,
    refused: bool = False,
) -> Raised:
    call, attempt.exception = attempt.call, error
    failure = failure_of(error, call.step, refused=refused)
    level = logging.INFO if failure.rejected else logging.WARNING
    if logger.isEnabledFor(level):
        _log(level, call, "failed with %r", Reason.of(failure))
    retry = not failure.rejected and isinstance(error, attempt.retry_on)
    return Raised(
        call.task, call.serial, failure, NOTHING if call.role == PLAN else effect, retry, result
    )


def _log(level: int, call: Call, what: str, *args: object) -> None:
    subject = {UNDO: "the compensation of step", LOOKUP: "the lookup of step"}.get(
        call.role, "step"
    )
    words = (call.run_id, call.attempt, subject, call.step, *args)
    where = {"run_id": call.run_id, "saga": call.saga, "step": call.step}
    log(level, f"Run %r: attempt %d of %s %r {what}", *words, exc_info=None, **where)
