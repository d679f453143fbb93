"""`verify` searches the schedules breadth first, so it reports the shortest failure."""

import contextvars
import functools
import inspect
import logging
import time
import warnings
from collections import Counter, deque
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, ParamSpec, TypeVar

import anyio
import attrs

from axil.core import arguments
from axil.core.logs import logger
from axil.core.views import Run
from axil.errors import ConfigurationError
from axil.testing.verification import databases
from axil.testing.verification.case import Case
from axil.testing.verification.fixtures import Answers, Fixtures, Services, resolved
from axil.testing.verification.schedule import Schedule, select_kinds
from axil.testing.verification.trace import VerificationError, broken_check

P = ParamSpec("P")
S = TypeVar("S")

_verifying = contextvars.ContextVar("verifying", default=False)


@attrs.frozen(kw_only=True)
class Report:
    """What `verify` tried. All of it passed."""

    cases: int
    statuses: Mapping[str, int]
    """How many cases ended `completed`, and how many `compensated`."""
    injected: Mapping[str, int]
    """How often each kind of fault was injected."""
    resolved: Mapping[str, int] = attrs.Factory(dict)
    """With `resolve=True`, how often each step needed a person."""
    bounded: bool
    """`max_cases` or `max_seconds` was reached before every schedule had been tried."""
    depth: int
    """Every schedule with up to this many faults and changes of order, together, was tried."""
    diverged: int
    """Cases that did not follow their schedule, since the saga or a fake is not repeatable."""

    def __str__(self) -> str:
        ends = ", ".join(f"{count:,} {status}" for status, count in self.statuses.items())
        text = f"{self.cases:,} cases passed ({ends})."
        if self.resolved:
            text += f" A person had to settle {', '.join(map(repr, self.resolved))}."
        if self.bounded:
            text += (
                " The search was bounded by max_cases or max_seconds: it is complete only for "
                f"schedules with up to {self.depth} faults and changes of order."
            )
        if self.diverged:
            text += (
                f" {self.diverged:,} cases did not follow their schedule: the saga or its fakes "
                "do not behave the same each time."
            )
        return text


async def verify(
    make: Callable[[], Awaitable[S]] | Callable[[], S],
    input: Any,
    check: Callable[[S, Run], object],
    *,
    faults: int = 2,
    answers: Answers | None = None,
    services: Services = (),
    database: Any = None,
    kinds: Iterable[str] | str | None = None,
    resolve: bool = False,
    replay: Sequence[str] | None = None,
    max_cases: int = 10_000,
    max_seconds: float = 60.0,
    patience: float = 1.0,
) -> Report:
    """Run a saga under every schedule of up to `faults` faults, in every order, in virtual time.

    `make()` returns a fresh saga instance on fresh fakes, and `check(instance, run)` asserts the
    invariant once the run has ended. Either may be async. The shortest schedule that breaks the
    check, or leaves the run stuck, is raised as an `AssertionError`; `replay` runs only that one.

    `answers` has a value or a function for each waiting step. `services` is a function of the
    instance that returns its children and handlers. `database` is for `@transaction`, and is fresh
    in each case. `kinds` narrows the faults. A call that has not moved for `patience` real seconds
    is taken to hang, and its timeout fires. With `resolve`, a run that is stuck on an unknown
    outcome is told what really happened, as a person would tell it, and goes on to the check.
    """
    __tracebackhide__ = True
    if not isinstance(faults, int) or faults < 0:
        raise ConfigurationError(f"faults is how many to inject in one case, not {faults!r}.")
    try:
        inspect.signature(check).bind(None, None)
    except TypeError:
        raise ConfigurationError("check is a function of the saga instance and the run.") from None
    max_cases = arguments.count(max_cases, "max_cases")
    patience = arguments.duration(patience, "patience")
    until = time.monotonic() + arguments.duration(max_seconds, "max_seconds")
    fixtures, selected = Fixtures(make, services, answers or {}), select_kinds(kinds)
    queue = deque([(replay,) if isinstance(replay, str) else tuple(replay or ())])
    statuses: Counter[str] = Counter()
    injected: Counter[str] = Counter()
    settled: Counter[str] = Counter()
    depth, dropped, diverged = 0, None, 0
    with _quiet(), databases.fresh(database) as fresh:
        while queue:
            names = queue.popleft()
            schedule, depth = Schedule(names, faults), len(names)
            fresh.reset()
            instance, catalog = await fixtures.fresh()
            case = Case(fixtures, instance, catalog, schedule, await fresh.of(instance))
            async with case.opened():  # The check may read through a @transaction.
                wrong = await case.play(input, patience, resolve=resolve)
                await _judge(case, wrong, check, statuses.total() + 1)
            settled.update(case.resolved)
            statuses[case.run.status.value] += 1
            injected.update(choice.kind for choice in schedule.taken if choice.kind)
            if replay is not None and schedule.unused:
                raise ConfigurationError(
                    f"The run passed, but never came to {sorted(schedule.unused)!r} in replay=. "
                    "If the saga has changed, verify it again without replay=."
                )
            diverged += bool(schedule.unused)
            allowed = {None, *(selected if schedule.faults < faults else ())}
            for choice in schedule.further if replay is None else ():
                if choice.kind not in allowed:
                    continue
                if statuses.total() + len(queue) < max_cases:
                    queue.append((*names, choice.name))
                elif dropped is None:
                    dropped = depth
            if queue and time.monotonic() > until:
                dropped = len(queue[0]) - 1
                break
    report = Report(
        cases=statuses.total(),
        statuses=dict(statuses),
        injected=dict(injected),
        resolved=dict(settled),
        bounded=dropped is not None,
        depth=depth if dropped is None else dropped,
        diverged=diverged,
    )
    if report.diverged or (report.bounded and report.depth < faults):
        warnings.warn(f"verify did not try every fault. {report}", stacklevel=2)
    return report


async def _judge(
    case: Case, wrong: str | None, check: Callable[[Any, Run], object], number: int
) -> None:
    __tracebackhide__ = True
    run, cause = case.run, None
    if wrong is None:
        try:
            if await resolved(check(case.instance, run)) is not False:
                return
            wrong = "The check returned False."
        except BaseException as error:
            # What `pytest.fail` and `pytest.raises` raise is no `Exception`.
            if not isinstance(error, Exception) and type(error).__name__ != "Failed":
                raise
            wrong, cause = broken_check(error), error
        unconfirmed = f", with {run.unconfirmed!r} unconfirmed" if run.unconfirmed else ""
        ending = f"The run ended {run.status}{unconfirmed}. {wrong}"
        wrong = "\n\n".join([ending, *case.trace.hints])
    replay = [choice.name for choice in case.schedule.taken]
    headline = f"Saga {run.saga!r} failed in case {number:,}."
    raise VerificationError(case.trace.format(headline, wrong, replay), replay, run) from cause


@contextmanager
def _quiet() -> Iterator[None]:
    """Drop what axil logs for these cases, as the trace has it all. Other tasks still log."""

    def elsewhere(record: logging.LogRecord) -> bool:
        return not _verifying.get()

    token = _verifying.set(True)
    logger.addFilter(elsewhere)
    try:
        yield
    finally:
        logger.removeFilter(elsewhere)
        _verifying.reset(token)


def _blocking(function: Callable[P, Coroutine[Any, Any, Report]]) -> Callable[P, Report]:
    @functools.wraps(function, assigned=())
    def verify_blocking(*args: P.args, **kwargs: P.kwargs) -> Report:
        """`verify` for a test that is not async. It runs on an asyncio loop of its own."""
        __tracebackhide__ = True
        try:
            return anyio.run(functools.partial(function, *args, **kwargs))
        except VerificationError as error:  # The frames of the event loop would bury the trace.
            raise error.with_traceback(None) from error.__cause__

    return verify_blocking


verify_blocking = _blocking(verify)
