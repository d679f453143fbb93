import json
from contextvars import ContextVar
from datetime import timedelta
from decimal import Decimal

import anyio
import pytest

import axil
import axil.testing
from axil import Event, Reject, inbox, on_event, retry, timeout
from tests import servers
from tests.messaging.kit import Exchange, async_note, connect, note, until
from tests.messaging.test_transactions import Order, Parcels

pytestmark = pytest.mark.anyio


class Notes:
    def __init__(self, *failing):
        self.failing, self.calls = set(failing), 0

    @inbox
    @on_event("a")
    @retry(3, delay=10)
    def write(self, event: Event[str]):
        self.calls += 1
        note(event.payload)
        if event.payload in self.failing:
            raise ValueError(f"no\0 {event.payload}")


class Plain:
    def __init__(self):
        self.seen = []

    @on_event("a")
    async def see(self, payload: str):
        self.seen.append(payload)


async def test_a_failing_event_holds_up_only_its_key_until_it_is_a_dead_letter(db):
    notes, plain = Notes("x1"), Plain()
    async with axil.testing.runtime([notes, plain], db.url) as runtime:
        for payload in ("x1", "x2", "y1"):
            await runtime.publish(Event("a", payload, key=payload[0]))
        await runtime.advance(20)
        assert db.notes() == ["y1"]
        lag = await runtime.outbox_lag()
        assert (lag.pending, lag.seconds) == (2, 20)
        await runtime.advance(10)
        assert db.notes() == ["y1", "x2"]
        [letter] = await runtime.dead_letters()
        assert (letter.handler, letter.attempts) == ("Notes.write", 3)
        assert letter.reason == "ValueError: no\\x00 x1"
        assert json.loads(letter.body)["data"] == "x1"
        notes.failing.clear()
        await runtime.replay(letter.id)
        await runtime.drain()
        assert db.notes() == ["y1", "x2", "x1"]
        assert sorted(plain.seen) == ["x1", "x2", "y1"]
        with pytest.raises(axil.DeadLetterNotFound):
            await runtime.replay(letter.id)


async def test_a_copy_takes_effect_once_until_its_mark_is_purged(db):
    notes, event = Notes(), Event("a", "once")
    async with axil.testing.runtime([notes], db.url) as runtime:
        for _ in range(6):  # They have no key, so the copies are handled side by side.
            await runtime.publish(event)
        await runtime.publish(Event("a", "other", id=event.id, source="elsewhere"))
        await runtime.advance(timedelta(days=15))
        notes.write(event)
        assert sorted(db.notes()) == ["once", "other"]
        await runtime.advance(timedelta(days=16))
        assert db.marks() == 0


async def test_an_event_is_held_for_its_first_subscriber_and_kept_for_an_absent_one(db):
    async with axil.testing.runtime([], db.url) as runtime:
        await runtime.publish(Event("a", "1", key="k"))
        await runtime.drain()
        assert (await runtime.outbox_lag()).held == 1
    async with axil.testing.runtime([Notes], db.url, worker=False):
        pass
    async with axil.testing.runtime([], db.url) as runtime:
        await runtime.publish(Event("a", "2", key="k"))
        await runtime.drain()
        [stored] = await runtime.subscriptions()
        assert (stored.handler, stored.type, stored.pending) == ("Notes.write", "a", 2)
        runtime.bind(notes := Notes())
        await runtime.drain()
    assert (db.notes(), notes.calls) == (["1", "2"], 2)


async def test_what_outlives_its_time_is_a_dead_letter(db):
    async with axil.testing.runtime([Notes], db.url, worker=False):
        pass
    async with axil.testing.runtime([], db.url) as runtime:
        for type in "abb":
            await runtime.publish(Event(type, "late"))
        await runtime.advance(timedelta(days=6))
        assert await runtime.dead_letters() == []
        await runtime.advance(timedelta(days=1))
        first = await runtime.dead_letters(limit=2)
        letters = first + await runtime.dead_letters(after=first[-1])
        assert [letter.handler for letter in letters] == ["axil.outbox"] * 2 + ["Notes.write"]
        assert await runtime.dead_letters(handler="Notes.write") == letters[2:]
        await runtime.discard(letters[0].id)
        await runtime.replay(letters[1].id)
        await runtime.unsubscribe("Notes.write")
        await runtime.drain()
        assert await runtime.outbox_lag() == axil.OutboxLag(
            pending=0, seconds=0, held=1, dead_letters=1
        )
    assert db.count("message_lines") == 0


async def test_refusals_timeouts_and_wrong_payloads(sqlite):
    class Picky:
        @inbox
        @on_event("a")
        @timeout(5)
        @retry(1)
        async def take(self, event: Event[str]):
            await async_note("never")
            if event.payload == "refuse":
                raise Reject("not this one")
            await anyio.sleep_forever()

    async with axil.testing.runtime([Picky], sqlite.url, patience=0.2) as runtime:
        for payload in ("refuse", 5, "hang"):
            await runtime.publish(Event("a", payload, key="k"))
        while len(letters := await runtime.dead_letters()) < 3:
            await runtime.advance(5)
    assert [x.reason.split(":")[0] for x in letters] == [
        "Reject",
        "It cannot be decoded",
        "TimeoutError",
    ]
    assert (sqlite.notes(), sqlite.marks()) == ([], 0)


async def test_a_sender_needs_no_class_and_extensions_travel(sqlite):
    class Traced:
        @on_event("created")
        def see(self, event):
            self.trace = event.extensions["traceparent"]

    async with axil.testing.runtime([Parcels, traced := Traced()], sqlite.url) as runtime:
        payload = {"id": 1, "total": Decimal("1.10")}
        await runtime.publish(Event("created", payload, extensions={"traceparent": "00-ab"}))
        await runtime.drain()
    assert (sqlite.notes(), traced.trace) == ([repr(Order(**payload))], "00-ab")


async def test_a_slow_commit_is_not_skipped(postgres):
    async with axil.testing.runtime([Notes], postgres.url) as runtime:
        with postgres.engine.begin() as slow:
            await runtime.publish(Event("a", "slow"), using=slow)
            await runtime.publish(Event("a", "quick"))
            await runtime.drain()
        await runtime.drain()
    assert postgres.notes() == ["quick", "slow"]


async def test_through_pgbouncer(postgres):
    with servers.PrivatePgBouncer(postgres.url) as bouncer:
        async with axil.testing.runtime([Notes], bouncer.url) as runtime:
            for n in range(40):
                await runtime.publish(Event("a", str(n), key=n % 8))
            await runtime.drain()
    assert sorted(map(int, postgres.notes())) == list(range(40))


def once(error):
    errors = [error]

    def fail(*_):
        if errors:
            raise errors.pop()

    return fail


async def test_two_relays_keep_one_key_in_order_across_a_failed_send(db):
    exchange, fail = Exchange(), once(ConnectionError("lost"))
    exchange.before_publish = lambda body: json.loads(body)["data"] == "40" and fail()
    exchange.before_acknowledge = once(ConnectionError("lost before the acknowledgement"))
    async with connect(db, exchange, "shop", Notes) as one, connect(db, exchange, "shop", Notes):
        await one.publish(Event("nobody.wants", "unsendable", key="k"))
        for n in range(100):
            await one.publish(Event("a", str(n), key="k"))
        await until(lambda: len(db.notes()) >= 100 and db.count("messages") == 1)
    expected = [str(n) for n in range(100)]
    assert [json.loads(body)["data"] for body in exchange.published] == db.notes() == expected


async def test_bad_messages_from_the_broker_land_whole_among_the_dead_letters(db):
    exchange = Exchange()
    good = {"specversion": "1.0", "type": "a", "source": "/x", "data": "good"}
    bad = [b"\xff\0 not JSON", json.dumps(good).encode(), b"[" * 100_000]
    exchange.queues["shop"] += [*bad, json.dumps({**good, "id": "1"}).encode()]
    async with connect(db, exchange, "shop", Notes) as runtime:
        await until(lambda: db.notes() and not exchange.queues["shop"])
        assert [letter.body for letter in await runtime.dead_letters()] == bad
    assert db.notes() == ["good"]


async def test_work_resumes_after_an_outage_which_its_pulse_showed(sqlite):
    exchange = Exchange()
    exchange.down = True
    with pytest.raises(axil.StoreError, match="the broker is down"):
        await connect(sqlite, exchange, "shop", Notes).__aenter__()
    exchange.down = False
    async with connect(sqlite, exchange, "shop", Notes) as runtime:
        monitor, exchange.down = runtime._settings.monitors["broker connection"], True
        await runtime.publish(Event("a", "patient"))
        await until(lambda: monitor.failures > 1)
        exchange.types.clear()
        exchange.down = False
        await until(lambda: sqlite.notes() == ["patient"] and not monitor.failures)
        assert "the broker is down" in monitor.error


async def test_a_worker_without_the_broker_does_not_divert_events(sqlite):
    exchange = Exchange()
    async with connect(sqlite, exchange, "shop", Notes):
        pass
    async with axil.testing.runtime([Notes], sqlite.url, app="shop") as runtime:
        await runtime.publish(Event("a", "far"))
        await runtime.drain()
    async with connect(sqlite, exchange, "shop", Notes):
        await until(sqlite.notes)
    assert len(exchange.published) == 1


@pytest.mark.parametrize("guard", [inbox, lambda method: method])
async def test_each_event_is_handled_in_a_fresh_context(sqlite, guard):
    tenant, seen = ContextVar("tenant", default=None), []

    class Tenants:
        @guard
        @on_event("a")
        async def see(self, name: str):
            seen.append(tenant.get())
            tenant.set(name)

    async with axil.testing.runtime([Tenants], sqlite.url, worker=False) as runtime:
        for n in range(40):
            await runtime.publish(Event("a", f"tenant {n}", key="k"))
    async with axil.testing.runtime([Tenants], sqlite.url) as runtime:
        await runtime.drain()
    assert seen == [None] * 40


@pytest.mark.parametrize("version", [None, "0.1", "2.0", "", True, {"major": 1}])
async def test_a_message_that_only_resembles_a_cloudevent_is_a_dead_letter(sqlite, version):
    plain, message = Plain(), {"id": "1", "type": "a", "source": "crm", "payload": "x"}
    body = json.dumps(message | ({} if version is None else {"specversion": version})).encode()
    async with axil.testing.runtime([plain], sqlite.url) as runtime:
        parts, now = runtime._parts, runtime._messaging.app.now()
        await parts.database.run(parts.queues.receive, [body], now, None)
        await runtime.drain()
        [letter] = await runtime.dead_letters()
    assert (plain.seen, letter.body) == ([], body) and "specversion" in letter.reason
