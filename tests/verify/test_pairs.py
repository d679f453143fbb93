"""A command and its undo end in `verify` as they do in a real runtime."""

from datetime import timedelta

import pytest

import axil.testing
from axil import Event, Reject, Wait, compensate, inbox, on_event, outbox, saga, step, transaction
from axil.machine import Answer
from axil.messaging import replies
from axil.testing import VerificationError, verify, verify_blocking
from tests.messaging.payments import Mail


@saga
class Purchase:
    def __init__(self):
        self.books = []

    @step(wait=Wait(timeout=60, success="charged", failure="declined"))
    @outbox
    def charge(self) -> Event:
        return Event("charge", 5)

    @compensate("charge", always=True)
    @outbox
    def refund(self) -> Event:
        return Event("refund", 5)


def bank(purchase, guard=inbox):
    """It has no guard of its own: each call moves money."""

    class Bank:
        @guard
        @outbox
        @on_event("charge")
        def charge(self, cents: int) -> Event:
            purchase.books.append("charge")
            return Event("charged", None)

        @guard
        @on_event("refund")
        def refund(self, cents: int) -> None:
            purchase.books.append("refund")

    return Bank()


def balanced(purchase, run):
    expected = [["charge"]] if run.status == "completed" else [[], ["charge", "refund"]]
    assert purchase.books in expected


@pytest.fixture
def paired(monkeypatch):
    """`Answer.paired` of each reply that reaches a run."""
    seen = []

    def answer(*fields):
        seen.append((made := Answer(*fields)).paired)
        return made

    monkeypatch.setattr(replies, "Answer", answer)
    return seen


CANCEL_EARLY, CANCEL_LATE = (
    "cancel during charge to Bank.charge",
    "cancel during charged to the run",
)
OVERTAKE = "refund to Bank.refund ahead of charge to Bank.charge"
BOTH = ["charge", "refund"]


@pytest.mark.anyio
@pytest.mark.parametrize("anyio_backend", ["asyncio"])
@pytest.mark.parametrize(
    ("guard", "replay", "script", "ending"),
    [
        (inbox, [], "charge charged", ("completed", ["charge"], [True])),
        (inbox, [CANCEL_EARLY], "cancel charge refund charged", ("compensated", BOTH, [True])),
        (inbox, [CANCEL_LATE], "charge cancel charged refund", ("compensated", BOTH, [True])),
        (inbox, [CANCEL_EARLY, OVERTAKE], "cancel refund charge", ("compensated", [], [])),
        (inbox, ["late charge to Bank.charge"], "expire refund charge", ("compensated", [], [])),
        (transaction, [CANCEL_LATE], "charge cancel charged refund", ("stuck", BOTH, [False])),
        (
            transaction,
            ["late charge to Bank.charge"],
            "expire refund charge charged",
            ("stuck", ["refund", "charge"], [False]),
        ),
    ],
)
async def test_a_schedule_ends_as_on_a_real_runtime(guard, replay, script, ending, paired):
    real = Purchase()
    async with axil.testing.runtime([real, bank(real, guard)]) as runtime:
        mail, id = Mail(runtime), await runtime.start(Purchase)
        for word in script.split():
            await runtime.drain()
            if word == "cancel":
                await runtime.cancel(id)
            else:
                await (runtime.advance(60) if word == "expire" else mail.deliver(word))
        assert not mail.copies
        assert ((await runtime.get(id)).status, real.books, paired) == ending

    paired.clear()
    made = Purchase()
    with pytest.raises(VerificationError) as found:
        await verify(
            lambda: made, None, lambda *_: False, services=[bank(made, guard)], replay=replay
        )
    assert found.value.replay == replay
    assert (found.value.run.status, made.books, paired) == ending


def test_an_inbox_is_all_that_the_receiver_needs():
    report = verify_blocking(Purchase, None, balanced, services=bank, faults=1)
    assert report.injected.keys() >= {"cancel", "late", "duplicate"} and not report.bounded


def test_a_command_is_still_called_off_after_a_wait_of_months():
    @saga
    class Patient(Purchase):
        @step(wait=Wait(timeout=timedelta(days=90), success="charged"))
        @outbox
        def charge(self) -> Event:
            return Event("charge", 5)

    report = verify_blocking(Patient, None, balanced, services=bank, kinds="late", faults=1)
    assert report.statuses == {"completed": 1, "compensated": 1}


def test_a_receiver_without_an_inbox_is_found():
    with pytest.raises(VerificationError, match="give both handlers @inbox"):
        verify_blocking(
            Purchase, None, balanced, services=lambda p: bank(p, transaction), kinds="late"
        )


def test_a_refusal_waits_for_the_handler_that_may_answer():
    class Audit:
        @inbox
        @on_event("charge")
        def note(self, cents: int) -> None:
            raise Reject("not mine")

    def services(purchase):
        return [Audit(), bank(purchase)]

    with pytest.raises(VerificationError, match="Another handler has answered") as found:
        verify_blocking(Purchase, None, balanced, services=services, faults=0)
    assert "charge to Audit.note waits for another event" in str(found.value)
    assert (found.value.replay, found.value.run.status) == ([], "completed")


def test_an_undo_that_waits_for_a_command_does_so_in_virtual_time():
    @saga
    class Twice(Purchase):
        @step(wait=Wait(timeout=60, success="charged"))
        @outbox
        def charge(self) -> list[Event]:
            return [Event("hold", 5), Event("charge", 5)]

    def services(purchase):
        class Holds(type(bank(purchase))):
            @inbox
            @on_event("hold")
            def hold(self, cents: int) -> None: ...

        return Holds()

    with pytest.raises(VerificationError, match=r"dead letter.*has not taken effect") as found:
        verify_blocking(
            Twice, None, balanced, services=services, replay="late charge to Holds.charge"
        )
    assert "refund to Holds.refund waits for another event" in str(found.value)
