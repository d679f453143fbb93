"""The pairing holds for steps, undos and subscribers that are less plain."""

import pytest

import axil
from axil import Event, Reject, compensate, inbox, on_event, outbox, retry, saga, step
from tests.messaging.kit import note
from tests.messaging.payments import (
    CHARGED,
    Bank,
    Charges,
    Desk,
    Faults,
    Refunds,
    purchase,
    started,
)

pytestmark = pytest.mark.anyio

BOTH = ["charge a", "refund a"]


class Post:
    @outbox
    def send(self, type, order):
        return Event(type, order)


def indirect(post, charge_body, refund_body, wait=None):
    @saga
    class Indirect:
        @step(wait=wait)
        @retry(2)
        def charge(self, order: str, ctx: axil.Context) -> None:
            charge_body(lambda: post.send("charge", order), ctx.attempt)

        @compensate(charge, always=True)
        def refund(self, order: str, ctx: axil.Context) -> None:
            refund_body(lambda: post.send("refund", order), ctx.attempt)

    return Indirect


def once(send, attempt):
    send()


def twice(send, attempt):
    send()
    send()


def fails_after(send, attempt):
    send()
    if attempt == 1:
        raise ConnectionError


def fails_before(send, attempt):
    if attempt == 1:
        raise ConnectionError
    send()


@pytest.mark.parametrize(("body", "count"), [(fails_after, 1), (twice, 2)])
async def test_what_a_retry_sends_through_a_service_is_a_repeat(sqlite, body, count):
    post = Post()
    async with started(sqlite, indirect(post, body, body), Bank, post) as (runtime, mail):
        await runtime.advance(100)
        await mail.flush()
        await runtime.revert("a")
        await runtime.advance(100)
        assert await mail.status() == "compensated"
    assert sqlite.notes() == ["charge a"] * count + ["refund a"] * count


async def test_a_late_success_refunds_once_through_a_service(sqlite):
    post = Post()
    async with started(sqlite, indirect(post, once, once, CHARGED), Bank, post) as (runtime, mail):
        await mail.deliver("charge")
        await runtime.cancel("a")
        await mail.deliver("refund", "charged")
        assert (await mail.status(), sqlite.notes()) == ("compensated", BOTH)


async def test_a_command_that_only_a_retry_sends_is_paired(sqlite):
    post = Post()
    async with started(sqlite, indirect(post, fails_before, once), Bank, post) as (runtime, mail):
        await runtime.advance(100)
        await runtime.revert("a")
        await mail.deliver("refund", "charge")
    assert sqlite.notes() == []


async def test_an_undo_whose_key_comes_from_the_result_refunds_once(sqlite):
    @saga
    class Keyed:
        @step(wait=CHARGED)
        @outbox
        def charge(self, order: str):
            return Event("charge", order)

        @compensate(charge)
        @outbox
        def refund(self, order: str, charge: str | None):
            return Event("refund", order, key=charge)

    async with started(sqlite, Keyed, Bank) as (runtime, mail):
        await mail.deliver("charge")
        await runtime.cancel("a")
        await mail.deliver("refund", "charged")
        assert (await mail.status(), sqlite.notes()) == ("compensated", BOTH)


async def test_a_command_and_its_undo_may_have_one_type(sqlite):
    @saga
    class Adjusting:
        @step(wait=CHARGED)
        @outbox
        def charge(self, order: str):
            return Event("adjust", "charge a")

        @compensate(charge, always=True)
        @outbox
        def refund(self):
            return Event("adjust", "refund a")

    class Wallet:
        @inbox
        @outbox
        @on_event("adjust")
        def adjust(self, words: str):
            note(words)
            return Event("charged", "receipt")

    async with started(sqlite, Adjusting, Wallet) as (runtime, mail):
        await mail.deliver("adjust")
        await runtime.cancel("a")
        await mail.deliver("adjust", "charged")
        assert (await mail.status(), sqlite.notes()) == ("compensated", BOTH)


def auditor(type="charge"):
    class Audit:
        @inbox
        @outbox
        @on_event(type)
        def check(self):
            raise Reject("not mine")

    return Audit


async def test_a_bystanders_refusal_does_not_hold_up_the_undo(sqlite):
    (charges := Charges()).broken.add("charge a")
    async with started(sqlite, purchase(), charges, Refunds, auditor()) as (_, mail):
        assert await mail.status() == "compensated"
        charges.broken.clear()
        await mail.replay()
        assert (await mail.status(), sqlite.notes()) == ("compensated", BOTH)


async def test_an_undo_that_is_skipped_after_a_refusal_calls_off_every_handler(sqlite):
    async with started(sqlite, purchase(), Charges, Refunds, auditor()) as (runtime, mail):
        await mail.deliver("charge", to="Audit")
        await runtime.cancel("a")
        await mail.deliver("refund", "charge")
        assert (await mail.status(), sqlite.notes()) == ("compensated", [])


async def test_a_bystanders_refusal_does_not_skip_the_undo_of_what_was_passed_on(sqlite):
    class Forward:
        charge = Desk.charge

    class Backward:
        refund = Desk.refund

    services = Forward, Backward, Bank, auditor("desk.charge")
    async with started(sqlite, purchase(to="desk."), *services) as (_, mail):
        await mail.deliver("desk.charge", to="Forward")
        await mail.deliver("desk.charge", "declined", "charge")
        assert await mail.status() == "compensated"
    assert sqlite.notes() == ["charge desk-a", "charge a", "refund desk-a", "refund a"]


async def test_the_undo_of_a_step_that_succeeded_elsewhere_is_not_skipped(sqlite):
    """The command's real handler is in another app, and the one in this app has not had it yet."""
    async with started(sqlite, purchase(), Refunds, auditor()) as (runtime, mail):
        await runtime.complete_step("a", "charge", "receipt")
        await runtime.drain()
        await runtime.revert("a")
        await mail.deliver("refund")
        await runtime.advance(400)
        await mail.replay()
        await mail.flush()
    assert sqlite.notes() == ["refund a"]


@pytest.mark.parametrize("charged", [False, True])
@pytest.mark.parametrize("bystander", ["mailer", "charges"])
async def test_the_handler_that_answers_an_undo_follows_the_command(sqlite, bystander, charged):
    class Emitting:
        @inbox
        @on_event("refund")
        def refund(self, order: str):
            note(f"refund {order}")
            axil.emit(Event("refunded", None))

    class Mailer(Charges if bystander == "charges" else Faults):
        @inbox
        @outbox
        @on_event("refund")
        def mail(self):
            return Event("mail.send", None)

    services = [Emitting, Mailer, *[Charges] * (bystander == "mailer")]
    async with started(sqlite, purchase(takes_result=True), *services) as (runtime, mail):
        await mail.deliver(*["charge"] * charged)
        await runtime.cancel("a")
        await mail.deliver("refund", to="Emitting")
        await mail.deliver("refund")
        await runtime.advance(400)
        assert (await mail.status(), sqlite.notes()) == ("compensated", BOTH * charged)


@pytest.mark.parametrize("order", [("charge", "refund"), ("refund", "charge")])
async def test_an_undo_is_not_lost_because_its_class_also_listens_to_the_command(sqlite, order):
    class Listening(Refunds):
        @inbox
        @on_event("charge")
        def listen(self): ...

    async with started(sqlite, purchase(), Charges, Listening) as (runtime, mail):
        await runtime.cancel("a")
        for type in order:
            await mail.deliver(type, to=f"/{type}")
        await runtime.advance(400)
        assert await mail.status() == ("stuck" if order[0] == "refund" else "compensating")
        if order[0] == "refund":
            await runtime.retry_step("a", "charge")
            await mail.flush()
        [letter] = await runtime.dead_letters()
        assert "cannot tell" in letter.reason
        await mail.replay()
        await mail.flush()
    assert sqlite.notes() == BOTH
