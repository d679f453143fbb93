"""A command and its undo take effect both or neither, once each, and the command first."""

import json
import random
import threading
from collections import defaultdict
from contextlib import suppress
from datetime import timedelta

import anyio
import pytest

import axil
import axil.testing
from axil import Event, compensate, inbox, on_event, outbox, saga, step, transaction
from axil.core.identity import Token
from axil.errors import InvalidState
from axil.messaging import wire
from tests.messaging.kit import note, until
from tests.messaging.payments import (
    CHARGED,
    REFUNDED,
    Bank,
    Charges,
    Desk,
    Faults,
    Mail,
    Refunds,
    charges,
    head,
    purchase,
    refunds,
    started,
)

pytestmark = pytest.mark.anyio

BOTH = ["charge a", "refund a"]
receivers = pytest.mark.parametrize("classes", [[Bank], [Charges, Refunds]], ids=["one", "two"])


def listener(type, *, guard=inbox):
    def hear(self, order: str):
        self.write(f"{type} heard")

    method = guard(on_event(type, name=f"hear {type}")(hear))
    return Faults.__class__(f"Hears_{type}", (Faults,), {"hear": method})()


class Careless(Faults):
    refund = refunds()

    @outbox
    @on_event("charge")
    def charge(self, order: str):
        note("charge a")
        return Event("charged", "receipt")


async def reasons(runtime):
    return [letter.reason for letter in await runtime.dead_letters()]


@receivers
async def test_an_undo_that_overtakes_calls_its_command_off(db, classes):
    async with started(db, purchase(), *classes, listener("refunded")) as (runtime, mail):
        await runtime.cancel("a")
        await mail.deliver("refund", "charge")
        assert (await mail.status(), db.notes(), await reasons(runtime)) == ("compensated", [], [])


@receivers
@pytest.mark.parametrize("days", [0, 60])
async def test_a_dead_command_does_nothing_if_replayed_after_its_undo(sqlite, classes, days):
    services = [cls() for cls in classes]
    services[0].broken.add("charge a")
    async with started(sqlite, purchase(wait=None), *services) as (runtime, mail):
        await mail.flush()
        await runtime.advance(timedelta(days=days))
        await runtime.revert("a")
        assert await mail.status() == "compensated"
        services[0].broken.clear()
        await runtime.advance(timedelta(days=days))
        await mail.replay()
        await mail.flush()
        assert (sqlite.notes(), await reasons(runtime)) == ([], [])


@receivers
async def test_the_undo_of_a_refused_command_is_skipped(sqlite, classes):
    services = [cls() for cls in classes]
    services[0].refusing.add("charge a")
    async with started(sqlite, purchase(), *services) as (runtime, mail):
        await mail.deliver("charge")
        await runtime.advance(60)
        await mail.deliver("refund", "refunded")
        assert (await mail.status(), sqlite.notes()) == ("compensated", [])


@pytest.mark.parametrize("takes_result", [False, True])
@pytest.mark.parametrize("undo_wait", [None, REFUNDED])
@pytest.mark.parametrize("keys", [None, ["k" * 32]])
async def test_a_late_success_refunds_once(sqlite, takes_result, undo_wait, keys):
    kind = purchase(takes_result=takes_result, undo_wait=undo_wait)
    async with started(sqlite, kind, Bank, encryption_keys=keys) as (runtime, mail):
        await mail.deliver("charge")
        await runtime.cancel("a")
        await mail.deliver("refund", "charged")
        assert (await mail.status(), sqlite.notes()) == ("compensated", BOTH)
        assert ("receipt" in repr(sqlite.sql("SELECT * FROM axil.marks"))) == (keys is None)


async def test_repeats_have_no_effect_and_are_answered_again(db):
    async with started(db, purchase(), Bank) as (runtime, mail):
        for request, reply, then in [
            ("charge", "charged", "completed"),
            ("refund", "refunded", ""),
        ]:
            await mail.deliver(request)
            mail.take(reply)  # It is lost.
            await runtime.retry_step("a", "charge")
            assert await mail.status() == (then or "compensated")
            if then:
                assert (await runtime.get("a")).result == "receipt a"
                await runtime.revert("a")
    assert db.notes() == BOTH


async def test_a_repeat_is_refused_again_with_its_details(sqlite):
    (bank := Bank()).refusing.add("charge a")
    async with started(sqlite, purchase(), bank) as (runtime, mail):
        await mail.deliver("charge")
        mail.take("declined")
        bank.refusing.clear()
        await runtime.retry_step("a", "charge")
        assert (await mail.status(), sqlite.notes()) == ("compensated", [])
        error = (await runtime.get("a")).error
    assert (error.message, error.details) == ("no funds", {"code": 51})


async def test_a_refused_undo_can_be_tried_again(sqlite):
    (bank := Bank()).refusing.add("refund a")
    async with started(sqlite, purchase(), bank) as (runtime, mail):
        await mail.flush()
        await runtime.revert("a")
        assert await mail.status() == "stuck"
        bank.refusing.clear()
        await runtime.resume("a")
        assert (await mail.status(), sqlite.notes()) == ("compensated", BOTH)


async def test_a_repeat_is_answered_down_a_chain(sqlite):
    async with started(sqlite, purchase(to="desk."), Desk, Bank) as (runtime, mail):
        await mail.deliver("desk.charge", "charge")
        mail.take("charged")
        await runtime.retry_step("a", "charge")
        assert (await mail.status(), sqlite.notes()) == ("completed", ["charge desk-a", "charge a"])


@pytest.mark.parametrize("undo_wait", [None, REFUNDED])
@pytest.mark.parametrize("payer", [Bank, Careless])
async def test_an_undo_that_overtakes_down_a_chain_is_not_lost(sqlite, payer, undo_wait):
    kind = purchase(to="desk.", takes_result=True, undo_wait=undo_wait)
    async with started(sqlite, kind, Desk, payer) as (runtime, mail):
        await mail.deliver("desk.charge")
        await runtime.cancel("a")
        await mail.deliver("desk.refund", "refund", "charge")
        assert await mail.status() == "compensated"
    at_bank = [] if payer is Bank else ["refund a", *BOTH]
    assert sqlite.notes() == ["charge desk-a", "refund desk-a", *at_bank]


async def test_a_step_that_was_undone_is_a_new_command_after_a_resume(sqlite):
    @saga
    class Resumed:
        @step
        @axil.checkpoint("begun")
        def begin(self) -> None: ...

        @step(wait=CHARGED)
        @outbox
        def charge(self, order: str):
            return Event("charge", order)

        @compensate(charge, always=True)
        @outbox
        def refund(self, order: str):
            return Event("refund", order)

    async with started(sqlite, Resumed, Bank) as (runtime, mail):
        await runtime.advance(60)
        await mail.deliver("refund")
        await runtime.resume("a")
        assert (await mail.status(), sqlite.notes()) == ("completed", ["charge a"])
        await runtime.revert("a")
        assert (await mail.status(), sqlite.notes()) == ("compensated", BOTH)


@pytest.mark.parametrize("slow", ["charge a", "skip"])
async def test_two_workers_take_turns(postgres, slow):
    """One has taken the command's mark, and goes on only when the other is waiting for it."""
    inside, release = threading.Event(), threading.Event()

    def pause(words):
        if words == slow:
            inside.set()
            release.wait(60)

    class Slow(Bank):
        def write(self, words):
            pause(words)
            note(words)

    async with started(postgres, purchase(), Slow, patience=0.01) as (runtime, mail):
        runtime._parts.outbox.listener = lambda _, event: pause(
            event and event.type == "refunded" and "skip"
        )
        await until(lambda: mail.copies)
        await runtime.cancel("a")
        await until(lambda: len(mail.copies) == 2)
        first, second = mail.copies if slow == "charge a" else reversed(mail.copies)
        mail.copies = []
        try:
            await mail.send([first])
            await until(inside.is_set)
            await mail.send([second])
            await until(lambda: postgres.sql(WAITING))
        finally:
            release.set()
        await until(lambda: not postgres.count("messages"))
    assert postgres.notes() == (BOTH if slow == "charge a" else [])


WAITING = """SELECT 1 FROM pg_stat_activity
    WHERE datname = current_database() AND wait_event_type = 'Lock' AND query LIKE '%marks%'"""


@pytest.mark.parametrize("type", ["refund", "cancelled"])
@receivers
async def test_a_listener_that_never_hears_the_command_is_not_skipped(sqlite, type, classes):
    kind = purchase(also=["cancelled"])
    async with started(sqlite, kind, *classes, listener(type)) as (runtime, mail):
        await runtime.cancel("a")
        await mail.deliver("refund", to="/refund")
        assert (await mail.status(), sqlite.notes()) == ("compensated", [f"{type} heard"])


async def test_nothing_is_skipped_or_paired_if_the_command_has_no_inbox(sqlite):
    async with started(sqlite, purchase(takes_result=True), Careless) as (runtime, mail):
        await runtime.cancel("a")
        await mail.deliver("refund", "charge")
        assert wire.PAIRED not in head(mail.copies[-1]).extensions
        assert await mail.status() == "compensated"
    assert sqlite.notes() == ["refund a", *BOTH]


@pytest.mark.parametrize(("listed", "paired"), [("x,refund", True), ("x", False), (None, False)])
async def test_a_success_is_paired_only_if_it_lists_the_undo(sqlite, listed, paired):
    async with started(sqlite, purchase(undo_wait=None)) as (runtime, mail):
        await runtime.cancel("a")
        await runtime.drain()
        command, undo = (event.extensions for event in runtime.events)
        assert undo["axilundoes"] == command["axilcommand"]
        assert json.loads(undo["axilsent"])["commands"][0]["ids"] == [runtime.events[0].id]
        attributes = {"axilreply": command["axilreply"]} | (
            {"axilpaired": listed} if listed else {}
        )
        await runtime.publish(Event("charged", "receipt", extensions=attributes))
        assert await mail.status() == ("compensated" if paired else "stuck")


async def test_a_success_is_not_paired_if_the_undo_has_no_inbox(sqlite):
    services = Charges, listener("refund", guard=transaction), listener("other")
    async with started(sqlite, purchase(undo_wait=None), *services) as (runtime, mail):
        await runtime.cancel("a")
        await mail.deliver("refund", "charge")
        assert await mail.status() == "stuck"


async def test_each_receiver_of_a_command_keeps_its_own_pair(sqlite):
    class Points:
        @inbox
        @on_event("charge")
        def give(self):
            note("give")

        @inbox
        @on_event("refund")
        def take(self):
            note("take")

    (bank := Bank()).broken.add("refund a")
    async with started(sqlite, purchase(), bank, Points) as (runtime, mail):
        await mail.deliver("charge", to="/charge")
        await runtime.cancel("a")
        await mail.deliver("refund", to="Points")
        assert (await mail.status(), sqlite.notes()) == ("compensating", ["charge a"])
        bank.broken.clear()
        await mail.replay()
        assert (await mail.status(), sqlite.notes()) == ("compensated", BOTH)


def several(commands, undos, **options):
    @saga
    class Several:
        @step(**options)
        @outbox
        def send(self, order: str):
            return [Event("charge", payload) for payload in commands]

        @compensate(send)
        @outbox
        def undo(self, order: str):
            return [Event("refund", payload) for payload in undos]

    return Several


@pytest.mark.parametrize("style", ["events", "items"])
async def test_each_of_several_commands_is_paired_with_its_own_undo(sqlite, style):
    @saga
    class Items:
        @step(each=lambda: ["x", "y"], concurrency=1)
        @outbox
        def send(self, order: str, item: str):
            return Event("charge", item)

        @compensate(send)
        @outbox
        def undo(self, item: str):
            return Event("refund", item)

    kind = Items if style == "items" else several("xy", "yx")
    async with started(sqlite, kind, Bank) as (runtime, mail):
        await mail.deliver("charge")
        await runtime.revert("a")
        await mail.deliver("refund", "refund", "charge")
    assert sqlite.notes() == ["charge x", "refund x"]


@pytest.mark.parametrize("comes", [True, False])
async def test_an_undo_of_half_a_step_waits_for_the_rest_and_then_asks(sqlite, comes):
    async with started(sqlite, several("xy", ["all"]), Bank) as (runtime, mail):
        await mail.deliver("charge")
        await runtime.revert("a")
        await mail.deliver("refund")
        await runtime.advance(10)
        assert (sqlite.notes(), await reasons(runtime)) == (["charge x"], [])
        if comes:
            await mail.deliver("charge")
        await runtime.advance(400)
        if not comes:
            [reason] = await reasons(runtime)
            assert "cannot tell" in reason and sqlite.notes() == ["charge x"]
            await mail.replay()
            await mail.deliver("refund")
    assert sqlite.notes() == ["charge x", *["charge y"] * comes, "refund all"]


async def test_a_step_without_a_transaction_pairs_what_its_services_send(sqlite):
    class Post:
        @outbox
        def send(self, type, order):
            return Event(type, order)

    @saga
    class Indirect:
        @step
        def charge(self, order: str) -> None:
            post.send("charge", order)

        @compensate(charge)
        def refund(self, order: str) -> None:
            post.send("refund", order)

    async with started(sqlite, Indirect, Bank, post := Post()) as (runtime, mail):
        await runtime.revert("a")
        await mail.deliver("refund", "charge")
    assert sqlite.notes() == []


async def test_an_undo_long_after_the_inbox_has_forgotten_is_run(db, caplog):
    async with started(db, purchase(), Bank) as (runtime, mail):
        await mail.flush()
        await runtime.advance(timedelta(days=60))
        assert db.sql("SELECT count(expires) FROM axil.marks") == [(0,)]
        await runtime.revert("a")
        assert (await mail.status(), db.notes()) == ("compensated", BOTH)
    assert "no longer on record" in caplog.text


def as_format_1(copy):
    return (*copy[:3], wire.amend(copy[3], {}, [*wire.PAIRING, *wire.INHERITED]), copy[4])


@pytest.mark.parametrize("old", ["sender", "receiver", "receiver of a repeat"])
async def test_the_undo_of_a_command_in_format_1_is_run(sqlite, old):
    """Format 1 leaves only the inbox's empty mark, and the sender keeps no record."""
    async with started(sqlite, purchase(), Bank) as (runtime, mail):
        if old == "sender":
            sqlite.sql("DELETE FROM axil.marks WHERE run IS NOT NULL")
        await runtime.retry_step("a", "charge")
        await runtime.drain()
        copies = [mail.take("charge"), mail.take("charge")]
        await mail.send([as_format_1(copies[old == "receiver of a repeat"])])
        mail.take("charged")
        await runtime.cancel("a")
        assert (await mail.status(), sqlite.notes()) == ("compensated", BOTH)


@pytest.mark.parametrize("change", ["renamed", "given an inbox"])
async def test_the_undo_of_a_command_that_earlier_code_handled_is_run(sqlite, change):
    class Renamed(Faults):
        charge = charges("old name")

    class Unguarded(Faults):
        @transaction
        @on_event("charge", name="charge")
        def charge(self):
            note("charge a")

    kind = purchase(wait=None)
    async with axil.testing.runtime([kind], sqlite.url) as sender:
        clock, old = sender._clock, Renamed if change == "renamed" else Unguarded
        options = {"clock": clock}
        async with axil.testing.runtime([old], sqlite.url, **options):
            await sender.run(kind, "a", id="a")
            await until(sqlite.notes)
        await sender.advance(10)
        async with axil.testing.runtime([Bank], sqlite.url, **options) as receiver:
            await sender.revert("a")
            await sender.drain()
            await receiver.advance(400)
            await until(lambda: len(sqlite.notes()) == 2)
    assert sqlite.notes() == BOTH


async def audit(db, seed, count, *, chained=False):
    """Each run meets its own order of deliveries, copies, failures, repeats, cancels and expiry."""
    rng = random.Random(seed)
    kind = purchase(
        wait=None if seed % 4 == 3 else CHARGED,
        undo_wait=None if seed % 3 == 2 else REFUNDED,
        takes_result=seed % 4 == 1 or chained,
        to="desk." * chained,
    )
    services = [Bank()] if seed % 2 else [Charges(), Refunds()]
    orders = [f"o{n}" for n in range(count)]
    async with axil.testing.runtime([kind, *services, Desk], db.url) as runtime:
        mail = Mail(runtime)
        if seed % 4 != 3:  # Without a wait, a refusal would be a dead letter.
            services[0].refusing |= {f"charge {order}" for order in rng.sample(orders, count // 5)}
        for turn in range(14):
            for order in orders[turn::4] if turn < 4 else ():
                await runtime.start(kind, order, id=order)
            await runtime.advance(13)
            failing = rng.sample(orders, count // 4)
            for service in services:
                service.broken = {f"{verb} {o}" for o in failing for verb in ("charge", "refund")}
            for letter in await runtime.dead_letters(limit=1000):
                if rng.random() < 0.3:
                    await runtime.replay(letter.id)
            for order in rng.sample(orders, count // 3):
                with suppress(InvalidState, axil.RunNotFound):
                    call = rng.choice([runtime.cancel, runtime.revert, None, None])
                    await (call(order) if call else runtime.retry_step(order, "charge"))
            await runtime.drain()
            mail.copies.sort(key=lambda copy: (order_of(copy), copy[:2]))
            rng.shuffle(mail.copies)
            now = [copy for copy in mail.copies if rng.random() < 0.35]
            mail.copies = [c for c in mail.copies if c not in now or rng.random() < 0.2]
            await mail.send(now)
        for service in services:
            service.broken = set()
        await mail.replay()
        await mail.flush()
        assert await reasons(runtime) == []
        statuses = {order: (await runtime.get(order)).status for order in orders}
    books = defaultdict(list)
    for verb, order in map(str.split, db.notes()):
        books[order].append(verb)
    allowed = {"completed": [["charge"]], "compensated": [[], ["charge", "refund"]]}
    wrong = {o: (s, books[o]) for o, s in statuses.items() if books[o] not in allowed.get(s, [])}
    assert wrong == {}
    assert all(verbs in ([], ["charge"], ["charge", "refund"]) for verbs in books.values())
    assert {len(books[order]) for order in orders} >= {0, 2}


def order_of(copy):
    event = head(copy)
    token = event.extensions.get(wire.REPLY)
    return event.key or (Token.parse(token).run_id if token else "")


@pytest.mark.parametrize("seed", range(6))
async def test_the_books_balance_in_any_order(sqlite, seed):
    with anyio.fail_after(120):
        await audit(sqlite, seed, 60)


@pytest.mark.parametrize("seed", range(3))
async def test_the_books_balance_down_a_chain(sqlite, seed):
    with anyio.fail_after(120):
        await audit(sqlite, seed, 40, chained=True)


@pytest.mark.parametrize("seed", range(2))
async def test_the_books_balance_on_postgres(postgres, seed):
    with anyio.fail_after(120):
        await audit(postgres, seed, 24)


async def test_the_undo_of_a_retired_step_is_sent_and_paired(sqlite):
    @saga("purchase", retired=["charge"])
    class Later:
        @step
        def thank(self, order: str) -> None: ...

        @compensate("charge", always=True, wait=REFUNDED)
        @outbox
        def refund(self, order: str):
            return Event("refund", order)

    class Audit:
        @on_event("refund")
        def hear(self, event: Event[str]):
            undone.append(event.extensions[wire.UNDOES])

    undone, first = [], purchase()
    async with axil.connect(sqlite.url, services=[first, Bank]) as runtime:
        await runtime.run(first, "a", id="a")
    async with axil.connect(sqlite.url, services=[Later, Bank, Audit]) as runtime:
        await runtime.revert("a")
        assert (await runtime.wait("a", timeout=30)).status == "compensated"
        await until(lambda: undone)
    assert sqlite.notes() == BOTH


async def test_a_step_may_send_through_another_runtime(sqlite):
    class Sender:
        @outbox
        async def send(self):
            return Event("sent", 1)

    @saga
    class Sends:
        @step
        async def send(self) -> None:
            await sender.send()

    async with (
        axil.connect(sqlite.url, services=[sender := Sender()]),
        axil.connect("memory://", services=[Sends]) as runtime,
    ):
        assert (await runtime.run(Sends)).status == "completed"


async def test_a_retired_step_that_is_waiting_takes_its_reply(sqlite):
    @saga("purchase", retired=["charge"])
    class Later:
        @step
        def thank(self, order: str) -> None: ...

        @compensate("charge", always=True)
        @outbox
        def refund(self, order: str):
            return Event("refund", order)

    async def is_waiting():
        return (await runtime.get("a")).steps["charge"].status == "waiting"

    first = purchase(undo_wait=None)
    async with axil.connect(sqlite.url, services=[first]) as runtime:
        await runtime.start(first, "a", id="a")
        await until(is_waiting)
    async with axil.connect(sqlite.url, services=[Later, Bank]) as runtime:
        assert (await runtime.wait("a", timeout=30)).status == "completed"
    assert sqlite.notes() == ["charge a"]
