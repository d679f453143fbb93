"""Only the handler that answers a request can refuse it."""

import pytest

import axil
from axil import Event, Reject, inbox, on_event, outbox, transaction
from axil.messaging.pairing import refusals
from tests.messaging.kit import Db, Exchange, connect, note, until
from tests.messaging.payments import Bank, purchase, started

pytestmark = pytest.mark.anyio


def subscriber(name, body, guard=transaction, type="charge"):
    class Subscriber:
        calls = 0

        @guard
        @on_event(type, name=name)
        def handle(self):
            self.calls += 1
            body()

    return Subscriber()


def refuse():
    raise Reject("not mine")


def pay():
    note("charge a")
    axil.emit(Event("charged", "receipt"))


def unguarded(method):
    return method


async def letters(runtime):
    return [letter.handler for letter in await runtime.dead_letters()]


@pytest.mark.parametrize("first", ["payer", "audit"])
@pytest.mark.parametrize(
    ("payer", "audit"),
    [(inbox, inbox), (outbox, outbox), (outbox(emits="charged"), unguarded), (transaction, outbox)],
)
async def test_a_second_subscriber_cannot_fail_the_step(sqlite, first, payer, audit):
    services = subscriber("payer", pay, payer), subscriber("audit", refuse, audit)
    async with started(sqlite, purchase(), *services) as (runtime, mail):
        copies = sorted(mail.copies, key=lambda copy: first not in copy[0])
        mail.copies = []
        # Both are queued, and the second is held back as if it had failed an attempt.
        await runtime._parts.database.run(hold_back, mail, copies)
        await runtime.advance(30)
        assert (await mail.status(), await letters(runtime)) == ("completed", ["audit"])
        assert "declined" not in [event.type for event in runtime.events]
    assert services[1].calls == 1


def hold_back(sql, mail, copies):
    now = mail.now()
    mail._enqueue(sql, copies, now)
    sql.execute("UPDATE axil_message_lines SET due = ? WHERE queue = ?", (now + 5, copies[1][0]))


@pytest.mark.parametrize("other", [list, refuse])
@pytest.mark.parametrize("guard", [inbox, outbox])
async def test_a_refusal_stands_if_no_other_subscriber_answers(db, other, guard):
    services = subscriber("payer", refuse, guard), subscriber("audit", other)
    async with started(db, purchase(), *services) as (runtime, mail):
        assert (await mail.status(), await letters(runtime)) == ("compensated", [])


@pytest.mark.parametrize("refuser", ["charge", "logged"])
async def test_a_bystander_cannot_fail_a_step_that_is_answered_down_a_chain(sqlite, refuser):
    services = [
        subscriber("desk", lambda: axil.emit(Event("forwarded", None))),
        subscriber("payer", pay, type="forwarded"),
        subscriber("log", lambda: axil.emit(Event("logged", None))),
        subscriber("audit", refuse, type=refuser),
    ]
    async with started(sqlite, purchase(), *services) as (runtime, mail):
        await mail.deliver("charge", to="desk")
        await mail.deliver("charge", to="log")
        await mail.flush()
        await runtime.advance(10)
        assert (await mail.status(), await letters(runtime)) == ("completed", ["audit"])


async def test_a_refusal_that_waits_is_encrypted(sqlite):
    services = subscriber("audit", refuse), Bank
    async with started(sqlite, purchase(), *services, encryption_keys=["k" * 32]) as (
        runtime,
        mail,
    ):
        await runtime._parts.database.run(hold_back, mail, sorted(mail.copies))
        await runtime.drain()
        [(error,)] = sqlite.sql("SELECT error FROM axil.messages WHERE error IS NOT NULL")
    assert error.startswith("Reject") and "not mine" not in error


@pytest.mark.parametrize("with_payer", [True, False])
async def test_a_refusal_in_another_app_waits(sqlite, tmp_path, monkeypatch, with_payer):
    exchange, kind, audit = Exchange(), purchase(), subscriber("audit", refuse, outbox)
    monkeypatch.setattr(refusals, "GRACE", 60 if with_payer else 0.1)
    with Db(f"sqlite:///{tmp_path}/audit.db") as apart:
        async with (
            connect(apart, exchange, "audit", audit),
            connect(sqlite, exchange, "shop", kind, *[Bank] * with_payer) as shop,
        ):
            run = await shop.wait(await shop.start(kind, "a"), timeout=60)
            await until(lambda: audit.calls)
    assert run.status == ("completed" if with_payer else "compensated")
