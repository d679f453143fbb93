"""Failing one named step of a real runtime, for the `axil_fail` fixture."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from unittest import mock

import attrs

from axil.core import arguments
from axil.core.caller import Attempt, Caller
from axil.core.views import StepName
from axil.declarations import SagaSpec
from axil.errors import ConfigurationError, Reject, StepNotFound
from axil.machine import Call, Outcome, Returned
from axil.machine.graph import DO, LOOKUP, UNDO, Role
from axil.testing.verification.calls import raising

_NAME = "axil_fail"


@attrs.define
class InjectedFailure:
    step: StepName
    error: BaseException | type[BaseException]
    times: int | None
    after: bool
    role: Role
    count: int = 0
    """How often the failure has been injected."""

    def applies_to(self, saga: SagaSpec, call: Call) -> bool:
        if call.role != self.role or self.count == self.times:
            return False
        with suppress(StepNotFound):
            return saga.step(self.step) is saga.step(call.step)
        return False


class FailureInjector:
    def __init__(self) -> None:
        self._failures: list[InjectedFailure] = []
        self._seen: dict[SagaSpec, None] = {}
        self._run = Caller.run

    def add(
        self,
        step: StepName,
        error: BaseException | type[BaseException] = Reject,
        *,
        times: int | None = None,
        after: bool = False,
        compensation: bool = False,
        lookup: bool = False,
    ) -> InjectedFailure:
        kind = error if isinstance(error, type) else type(error)
        if not issubclass(kind, BaseException):
            raise ConfigurationError(f"{_NAME} takes an exception or its class, not {error!r}.")
        if after and issubclass(kind, Reject):
            raise ConfigurationError(
                "Reject says that nothing happened. With after=True, give another error, such as "
                "TimeoutError."
            )
        if compensation and lookup:
            raise ConfigurationError(
                f"Call {_NAME} once with compensation=True, and once with lookup=True."
            )
        role: Role = UNDO if compensation else LOOKUP if lookup else DO
        times = None if times is None else arguments.count(times, "times")
        self._failures.append(InjectedFailure(step, error, times, after, role))
        return self._failures[-1]

    async def run(self, caller: Caller, attempt: Attempt) -> Outcome:
        sagas = caller.catalog.sagas
        self._seen.update({saga.spec: None for saga in sagas.values()})
        saga = sagas[attempt.call.saga].spec
        failure = next((f for f in self._failures if f.applies_to(saga, attempt.call)), None)
        if failure is None:
            return await self._run(caller, attempt)
        failure.count += 1
        if failure.after and not isinstance(outcome := await self._run(caller, attempt), Returned):
            return outcome
        error = failure.error
        injected = raising(attempt, error(f"injected by {_NAME}") if callable(error) else error)
        injected.rejects = attempt.rejects  # The test chose this error, to see what it does.
        outcome = await self._run(caller, injected)
        attempt.exception = injected.exception
        return outcome

    def check_names(self) -> None:
        """Raise for an unknown step name, which would let a test pass without its failure."""
        for failure in self._failures:
            missed = []
            for saga in self._seen:
                try:
                    saga.step(failure.step)
                except StepNotFound as error:
                    missed.append(str(error))
            if missed and len(missed) == len(self._seen):
                raise StepNotFound(f"{_NAME} had no effect. {' '.join(missed)}")


@contextmanager
def failing() -> Iterator[FailureInjector]:
    failures = FailureInjector()
    with mock.patch.object(Caller, "run", lambda caller, attempt: failures.run(caller, attempt)):
        yield failures
    failures.check_names()
