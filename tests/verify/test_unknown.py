"""Unknown outcomes: how a stuck run is reported, and what lookups and `settle=` add to a search."""

import re
from datetime import timedelta

import pytest

from axil import Context, Reject, Wait, compensate, lookup, retry, saga, step, timeout, transaction
from axil.testing import VerificationError, context, verify_blocking


@saga("pay")
class Natural:
    """Its compensation requires the result, and it has no lookup."""

    def __init__(self):
        self.charges = {}

    @step
    async def charge(self, ctx: Context) -> str:
        return self.charges.setdefault(ctx.idempotency_key, "ch_1")

    @compensate("charge")
    async def refund(self, charge: str) -> None:
        self.charges = {key: other for key, other in self.charges.items() if other != charge}

    @step
    async def ship(self) -> None: ...


@saga("pay")
class LooksUp(Natural):
    @lookup("charge")
    async def find(self, ctx: Context) -> str:
        if ctx.step_key not in self.charges:
            raise Reject("no such charge")
        return self.charges[ctx.step_key]


def balanced(instance, run):
    assert len(instance.charges) == (run.status == "completed")


def failure(make, check=balanced, **options):
    with pytest.raises(VerificationError) as found:
        verify_blocking(make, None, check, **options)
    return found.value


def story(error):
    return [line[6:] for line in str(error).split("\n\n")[2].splitlines()[1:]]


@pytest.mark.parametrize("kind", ["timeout-before", "error-after"])
def test_a_run_that_waits_for_a_person_fails_the_case_and_names_the_cures(kind):
    error = failure(Natural, kinds=kind)
    assert (error.replay, error.run.status) == ([f"{kind} charge"], "stuck")
    assert len(story(error)) == 1
    for words in ("Nothing is lost", "Reject", "rejects=", "@lookup", "step_key", "resolve=True"):
        assert words in str(error)


def test_the_cures_are_named_for_a_child_too():
    @saga
    class Parent:
        @step(saga=Natural)
        async def pay(self) -> None: ...

    error = failure(Parent, lambda instance, run: None, kinds="error-after")
    assert "Run 'verify:pay' is stuck" in str(error) and "@lookup" in str(error)


def test_with_resolve_a_person_tells_the_run_what_happened():
    report = verify_blocking(Natural, None, balanced, resolve=True)
    assert report.resolved.keys() == {"charge"} and report.injected["late"]
    assert str(report).endswith("A person had to settle 'charge'.")
    assert not verify_blocking(LooksUp, None, balanced, resolve=True).resolved


def test_a_person_settles_each_item_and_each_wait():
    @saga
    class Saga(Natural):
        @step(each=lambda: ["a", "b"], concurrency=1)
        async def charge(self, item: str, ctx: Context) -> str:
            return self.charges.setdefault(ctx.idempotency_key, item)

        @step(wait=Wait(str, timeout=60))
        async def ship(self) -> None: ...

        @compensate("ship")
        async def recall(self, ship: str) -> None:
            self.charges.pop(ship, None)

    def check(instance, run):
        assert len(instance.charges) == 3 * (run.status == "completed")

    answers = {"ship": lambda instance: instance.charges.setdefault("parcel", "parcel")}
    report = verify_blocking(Saga, None, check, answers=answers, resolve=True)
    assert report.resolved.keys() == {"charge", "ship"}


def test_the_check_still_judges_a_run_that_a_person_has_settled():
    @saga
    class Saga(Natural):
        @compensate("charge")
        async def refund(self, charge: str) -> None: ...

    assert story(failure(Saga, kinds="error-after", resolve=True)) == [
        "step 'charge' takes effect, then raises",
        "a person finds that step 'charge' took effect",
        "the compensation of 'charge' (result 'ch_1') returned",
    ]


def test_nobody_is_played_who_would_have_to_guess():
    @saga
    class Saga(Natural):
        @step
        async def charge(self) -> str:
            raise PermissionError("declined")

    error = failure(Saga, resolve=True)
    assert (error.replay, error.run.unconfirmed) == ([], ["charge"])


def test_a_late_success_that_needs_a_person_names_its_cures():
    @saga
    class Saga(Natural):
        @compensate("charge", always=True)
        @transaction
        def refund(self) -> None:
            self.charges.clear()

    assert re.search(r"LateSuccess.*\n.*@transaction too", str(failure(Saga, kinds="late")))
    report = verify_blocking(Saga, None, balanced, kinds="late", resolve=True)
    assert report.resolved == {"charge": 1}


def test_a_story_names_lookups():
    replay = ["timeout-after charge", "lookup-fails charge", "lookup-twice charge", "reject ship"]
    error = failure(LooksUp, lambda instance, run: False, replay=replay)
    assert [re.sub(r"[\d.]+ s", "N s", line) for line in story(error)] == [
        "step 'charge' takes effect, then times out",
        "the lookup of 'charge' fails before it has looked",
        "N s pass",
        "the lookup of 'charge' has looked, then its worker dies",
        "the lookup of 'charge' (attempt 2) found 'ch_1'",
        "step 'ship' is refused",
        "the compensation of 'charge' (result 'ch_1') returned",
    ]
    error = failure(LooksUp, lambda instance, run: False, replay=["timeout-before charge"])
    assert story(error)[1:] == ["the lookup of 'charge' found nothing: 'no such charge'"]
    assert "although" not in str(error)


@pytest.mark.parametrize(
    ("finds", "words"), [(False, "found nothing, although"), (True, "returned, although")]
)
def test_a_lookup_that_was_wrong_is_named_as_the_likely_cause(finds, words):
    @saga
    class Saga(Natural):
        @lookup("charge")
        async def find(self) -> str:
            if not finds:
                raise Reject("no such charge")
            return "ch_1"

    assert f"The lookup of 'charge' {words}" in str(failure(Saga))


def test_a_lookup_that_always_fails_is_reported_briefly():
    @saga
    class Saga(Natural):
        @lookup("charge")
        async def find(self) -> str:
            raise KeyError("typo")

    error = failure(Saga, resolve=True)
    assert "The lookup of 'charge': KeyError" in str(error) and len(str(error).splitlines()) < 80


@pytest.mark.parametrize("rejects", [Exception, lambda error: True])
def test_an_injected_fault_is_never_taken_for_a_listed_refusal(rejects):
    @saga(rejects=rejects)
    class Saga(LooksUp): ...

    assert verify_blocking(Saga, None, balanced) == verify_blocking(LooksUp, None, balanced)


@pytest.mark.parametrize("looks_up", [False, True])
def test_a_request_in_flight_lands_before_its_lookup_or_compensation(looks_up):
    @saga
    @timeout(10)
    class Saga(LooksUp if looks_up else Natural):
        @step(settle=30)
        async def charge(self, ctx: Context) -> str:
            return self.charges.setdefault(ctx.idempotency_key, "ch_1")

        @compensate("charge", always=True)
        async def refund(self, ctx: Context) -> None:
            self.charges.pop(ctx.step_key, None)

    assert verify_blocking(Saga, None, balanced).injected["timeout-in-flight"]
    error = failure(Saga, lambda instance, run: False, replay=["timeout-in-flight charge"])
    assert story(error)[1] == "the request of step 'charge' that was given up takes effect"


def test_a_retry_can_overtake_a_request_unless_there_is_a_lookup():
    def declare(base):
        @saga
        class Saga(base):
            @step(settle=30)
            @retry(2)
            async def charge(self, ctx: Context) -> str:
                self.charges[ctx.idempotency_key] = f"ch_{ctx.attempt}"
                return self.charges[ctx.idempotency_key]

        return Saga

    def check(instance, run):
        assert [*instance.charges.values()] == [run.results["charge"]]

    options = {"kinds": "timeout-in-flight", "faults": 1}
    assert (
        "a timer ahead of request of charge" in failure(declare(Natural), check, **options).replay
    )
    assert verify_blocking(declare(LooksUp), None, check, **options).cases == 2


def test_more_failures_of_a_lookup_or_compensation_make_no_more_cases():
    def cases(failures):
        def outage(ctx):
            if ctx.attempt <= failures:
                raise ConnectionError("down")

        @saga
        @timeout(timedelta(days=1))
        class Saga(LooksUp):
            @lookup("charge")
            async def find(self, ctx: Context) -> str:
                outage(ctx)
                return await super().find(ctx)

            @compensate("charge")
            async def refund(self, charge: str, ctx: Context) -> None:
                outage(ctx)
                await super().refund(charge)

        return verify_blocking(Saga, None, balanced, kinds=["crash", "cancel", "lookup", "undo"])

    assert cases(74).cases == cases(5).cases


def test_a_context_gives_a_lookup_the_key_of_its_step():
    assert context(idempotency_key="key-1").step_key == "key-1"
    undoing = context(idempotency_key="key-2", error=TimeoutError())
    assert undoing.step_key == context().idempotency_key
