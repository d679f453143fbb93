"""What `verify` takes, returns and says."""

import itertools
import logging
import re

import pytest

from axil import ConfigurationError, Wait, compensate, saga, step
from axil.testing import VerificationError, verify, verify_blocking


@saga("pay")
class Pay:
    def __init__(self):
        self.charged = set()

    @step
    async def charge(self) -> str:
        self.charged.add("ch_1")
        return "ch_1"

    @compensate("charge")
    async def refund(self, charge: str | None) -> None:
        self.charged.discard(charge)


def balanced(instance, run):
    if bool(instance.charged) != (run.status == "completed"):
        raise AssertionError("the money is gone")


def anything(instance, run):
    return None


def test_a_failure_reads_as_a_story():
    with pytest.raises(AssertionError) as found:
        verify_blocking(Pay, None, balanced)
    assert re.sub(r" at \S+:\d+", "", str(found.value)).splitlines() == [
        "Saga 'pay' failed in case 6.",
        "",
        "Faults injected:",
        "  step 'charge' takes effect, then times out",
        "",
        "What happened:",
        "!  1. step 'charge' takes effect, then times out",
        "   2. the compensation of 'charge' (outcome unknown) returned",
        "",
        "The run ended compensated. The check failed:",
        '  raise AssertionError("the money is gone")',
        "  AssertionError: the money is gone",
        "",
        "The compensation of 'charge' got None, although the step had taken effect.",
        "  None means that the outcome is unknown, so doing nothing leaves the effect behind.",
        "  Give the step a @lookup, or undo by ctx.step_key.",
        "",
        "To replay it, add to the call: replay=['timeout-after charge']",
    ]
    assert str(found.value.__cause__) == "the money is gone"


@pytest.mark.parametrize(
    "check", [lambda instance, run: False, lambda instance, run: pytest.fail("no")]
)
def test_a_check_fails_in_any_usual_way(check):
    with pytest.raises(VerificationError):
        verify_blocking(Pay, None, check)


@pytest.mark.anyio
async def test_make_and_check_may_be_async():
    async def make():
        return Pay()

    async def check(instance, run):
        balanced(instance, run)

    with pytest.raises(VerificationError, match="the money is gone"):
        await verify(make, None, check)


def test_kinds_narrow_the_faults_however_they_are_spelt():
    report = verify_blocking(Pay, None, balanced, kinds=["Timeout_Before", "undo"])
    assert report.injected == {"timeout-before": 3, "undo-fails": 1, "undo-twice": 1}
    assert str(report) == "4 cases passed (1 completed, 3 compensated)."


def test_a_bounded_search_says_so():
    whole = verify_blocking(Pay, None, anything)
    assert verify_blocking(Pay, None, anything, max_cases=whole.cases) == whole
    with pytest.warns(UserWarning, match="bounded"):
        report = verify_blocking(Pay, None, anything, max_cases=whole.cases - 1)
    assert (report.cases, report.bounded, report.depth) == (whole.cases - 1, True, 1)
    with pytest.warns(UserWarning, match="bounded"):
        report = verify_blocking(Pay, None, anything, max_seconds=1e-9)
    assert (report.cases, report.bounded, report.depth) == (1, True, 0)


def test_a_saga_that_is_not_repeatable_is_reported():
    calls = itertools.count()

    @saga
    class Moody:
        @step(when=lambda: next(calls) == 0)
        async def sometimes(self) -> None: ...

    with pytest.warns(UserWarning, match="did not follow their schedule"):
        assert verify_blocking(Moody, None, anything).diverged


def test_injected_failures_are_not_logged(caplog):
    caplog.set_level(logging.DEBUG, "axil")
    verify_blocking(Pay, None, anything)
    logging.getLogger("axil").warning("afterwards")
    assert caplog.messages == ["afterwards"]


@saga
class Asks:
    @step(wait=Wait(int))
    async def approve(self) -> None: ...


SHARED = Pay()


@pytest.mark.parametrize(
    ("make", "options", "message"),
    [
        (SHARED, {}, "not the saga itself"),
        (lambda: SHARED, {}, "same instance twice"),
        (lambda: Pay, {}, "must return an instance"),
        (Pay, {"faults": -1}, "how many"),
        (Pay, {"kinds": ["crush"]}, "Did you mean 'crash'"),
        (Pay, {"replay": ["crash gone"]}, "never came to"),
        (Asks, {}, "answers={'approve': ...}"),
        (Asks, {"answers": {"aprove": 1}}, "Did you mean 'approve'"),
    ],
)
def test_a_mistake_in_the_call_names_its_fix(make, options, message):
    with pytest.raises(ConfigurationError, match=re.escape(message)):
        verify_blocking(make, None, anything, **options)


def test_a_check_with_the_wrong_parameters_is_not_blamed_on_the_saga():
    with pytest.raises(ConfigurationError, match="the saga instance and the run"):
        verify_blocking(Pay, None, lambda run: True)
