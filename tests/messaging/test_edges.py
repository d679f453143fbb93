"""Ways in which an event could be lost, doubled or sent falsely."""

import asyncio
import random
import sqlite3
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import timedelta
from types import SimpleNamespace

import anyio
import psycopg
import pytest
from sqlalchemy import create_engine, exc
from sqlalchemy import event as sqlalchemy_event
from sqlalchemy.orm import DeclarativeBase

import axil
import axil.testing
from axil import Event, Reject, Wait, inbox, on_event, outbox, retry, saga, step, transaction
from axil.errors import InvalidState, PayloadError, StoreError
from axil.messaging.returned import events_in
from tests.messaging.kit import async_note, note, notes, until
from tests.messaging.test_delivery import Plain
from tests.messaging.test_transactions import Orders

pytestmark = pytest.mark.anyio


@saga
class Buy:
    @step(wait=Wait(success="paid", failure="declined"))
    @outbox
    async def pay(self) -> None:
        axil.emit(Event("charge", None))


def refuser(type):
    class Refuser:
        @on_event(type, name=f"refuse {type}")
        async def refuse(self):
            raise Reject("no card")

    return Refuser()


def payer(body):
    class Payer:
        @inbox
        @on_event("charge")
        def charge(self):
            body()

    return Payer()


async def outcome(runtime):
    await runtime.start(Buy, None)
    await runtime.drain()
    declined = [event for event in runtime.events if event.type == "declined"]
    return len(declined), sorted(letter.type for letter in await runtime.dead_letters())


async def test_a_reject_after_the_reply_is_a_dead_letter(db):
    types = ["before", "paid", "then"]
    pay = payer(lambda: [axil.emit(Event(type, None)) for type in types])
    async with axil.testing.runtime([Buy, pay, *map(refuser, types)], db.url) as runtime:
        assert await outcome(runtime) == (0, types)
        assert [event.type for event in runtime.events] == ["charge", *types]


async def test_a_request_that_is_passed_on_unanswered_can_be_refused():
    def forward():
        axil.emit(Event("forwarded", None))
        savepoint = axil.session().begin_nested()
        axil.emit(Event("paid", None))
        savepoint.rollback()

    async with axil.testing.runtime([Buy, payer(forward), refuser("forwarded")]) as runtime:
        assert await outcome(runtime) == (1, [])


async def test_a_handler_with_no_transaction_cannot_refuse_what_it_has_answered():
    class Payer:
        @on_event("charge")
        async def charge(self):
            await runtime.publish(Event("paid", None))
            await runtime.publish(Event("then", None))
            raise Reject("too late")

    async with axil.testing.runtime([Buy, Payer, refuser("then")]) as runtime:
        assert await outcome(runtime) == (0, ["charge", "then"])


class Base(DeclarativeBase):
    pass


class Note(Base):
    __table__ = notes


async def test_a_caught_flush_error_commits_nothing_on_a_driver_in_autocommit(sqlite):
    class Careless:
        @inbox
        @on_event("go")
        @retry(1)
        def handle(self):
            note("parcel")
            axil.emit(Event("prepared", None))
            axil.session().add(Note(n=1))
            with suppress(exc.IntegrityError):
                axil.session().flush()

    engine = sqlite.engine
    engine.dispose()
    sqlalchemy_event.listen(engine, "connect", lambda db, _: setattr(db, "isolation_level", None))
    sqlalchemy_event.listen(engine, "begin", lambda db: db.exec_driver_sql("BEGIN"))
    async with axil.testing.runtime([Careless], database=engine) as runtime:
        await runtime.publish(Event("go", None))
        await runtime.drain()
        [letter] = await runtime.dead_letters()
        assert "begin_nested" in letter.reason
    assert (sqlite.notes(), sqlite.count("outbox")) == ([], 0)


async def test_a_caught_error_does_not_pass_for_a_commit(postgres):
    def careless():
        with suppress(exc.DBAPIError):
            axil.session().connection().exec_driver_sql("SELECT 1 / 0")

    async with axil.testing.runtime([orders := Orders()], postgres.url):
        with pytest.raises(InvalidState, match="rolled back"):
            await asyncio.to_thread(orders.do_sync, careless)


async def test_queued_events_of_a_former_type_are_dead_letters(sqlite):
    class Changed(Plain):
        @on_event("b", name="Plain.see")
        async def see(self, payload: str):
            self.seen.append(payload)

    async with axil.connect(sqlite.url, services=[Plain()], worker=False) as runtime:
        await runtime.publish(Event("a", "x"))
    async with axil.testing.runtime([Orders], sqlite.url) as runtime:
        await runtime.drain()
    async with axil.testing.runtime([changed := Changed()], sqlite.url) as runtime:
        await runtime.advance(60)
        [letter] = await runtime.dead_letters()
    assert "no longer subscribes to 'a'" in letter.reason
    assert changed.seen == []


async def test_a_joined_call_that_is_still_running_commits_nothing(db):
    halfway, go, tasks = anyio.Event(), anyio.Event(), []

    async def move():
        await orders.do(lambda: async_note("debit"))
        halfway.set()
        await go.wait()
        await orders.do(lambda: async_note("credit"))

    async def outer():
        tasks.append(asyncio.create_task(orders.do(move)))
        await halfway.wait()

    async with axil.testing.runtime([orders := Orders()], db.url):
        with pytest.raises(InvalidState, match="still running"):
            await orders.do(outer)
        go.set()
        with pytest.raises(InvalidState, match="outlived"):
            await tasks[0]
    assert db.notes() == []


async def test_a_joined_inbox_call_that_fails_leaves_no_mark(db):
    class Batch:
        @inbox
        async def one(self, event: Event, fails: bool):
            await async_note(f"fails: {fails}")
            if fails:
                raise ValueError

        @transaction
        async def every(self, event):
            for fails in (True, False, False):
                with suppress(ValueError):
                    await self.one(event, fails)

    async with axil.testing.runtime([batch := Batch()], db.url):
        await batch.every(Event("a", 1))
    assert db.notes() == ["fails: False"]


@dataclass(slots=True)
class Aggregate:
    pending: list

    @property
    def event(self):
        raise AssertionError("a property was evaluated")


EVENT = Event("a", 1)


@pytest.mark.parametrize(
    "value",
    [
        [{"type": "a", "data": 1}],
        {"event": {"type": "a"}},
        {"messages": [{"type": "a", "payload": 1}]},
        SimpleNamespace(domain_events=[EVENT]),
        {"order": Aggregate([EVENT])},
        deque([EVENT]),
        {1: EVENT}.values(),
        ({"events": [EVENT]}, 201),
        {"events": [], "more": [EVENT]},
    ],
)
def test_a_nested_event_is_refused(value):
    with pytest.raises(PayloadError, match="events"):
        events_in(value, "method")


def test_plain_values_and_events_that_are_sent_are_no_near_miss():
    assert events_in([Aggregate([1]), {"type": "card", "data": 1, "owner": 2}], "method") == []
    assert events_in({"events": [EVENT], "order": Aggregate([EVENT])}, "method") == [EVENT]
    assert events_in({"inner": {"events": [EVENT]}}, "method", {id(EVENT)}) == []


@pytest.mark.parametrize("then", ["thread", "publish", "nothing"])
async def test_bind_stores_the_subscription_without_a_worker(db, then):
    async with axil.connect(db.url, worker=False) as runtime:
        if then == "thread":
            await asyncio.to_thread(runtime.bind, Plain())
        else:
            runtime.bind(Plain())
        if then == "publish":
            await runtime.publish(Event("a", "x"))
        elif then == "nothing":
            await until(lambda: db.count("subscriptions"))
        assert db.sql("SELECT queue FROM axil.subscriptions") == [("/Plain.see",)]


async def test_a_copy_of_an_event_starts_nothing_after_a_purge(db):
    started = []

    @saga
    @on_event("placed")
    class Ship:
        @step
        async def go(self, input: int) -> None:
            started.append(input)

    async with axil.testing.runtime([Ship], db.url) as runtime:
        for purged in (1, 0):
            await runtime.publish(Event("placed", 7, id="once"))
            await runtime.advance(60)
            assert await runtime.purge(timedelta(seconds=1)) == purged
    assert started == [7]


async def test_an_app_expires_only_its_own_messages(db):
    async with axil.connect(db.url, services=[Plain()], app="billing", worker=False) as runtime:
        await runtime.publish(Event("a", "queued"))
        await runtime.publish(Event("nobody's", "held"))
    async with axil.connect(db.url, services=[Orders()], app="bill") as runtime:
        await runtime.publish(Event("own", "held"))
        await until(lambda: db.sql("SELECT count(*) FROM axil.outbox WHERE state = 1") == [(2,)])
    async with axil.connect(db.url, services=[Orders()], app="bill", message_ttl=1e-3) as runtime:
        await until(runtime.dead_letters)
        assert [letter.type for letter in await runtime.dead_letters()] == ["own"]


async def test_a_savepoint_of_the_connection_takes_its_events_back(db):
    def body():
        connection = axil.session().connection()
        axil.emit(Event("first", None))
        outer = connection.begin_nested()
        with connection.begin_nested():
            axil.emit(Event("undone", None))
        outer.rollback()
        with connection.begin_nested():
            axil.emit(Event("last", None))

    async with axil.testing.runtime([orders := Orders()], db.url) as runtime:
        await asyncio.to_thread(orders.do_sync, body)
        assert [event.type for event in runtime.events] == ["first", "last"]


async def test_a_def_that_would_freeze_the_loop_is_refused(sqlite):
    began, go = anyio.Event(), anyio.Event()

    async def hold():
        began.set()
        await go.wait()

    async with axil.testing.runtime([orders := Orders()], sqlite.url):
        task = asyncio.create_task(orders.do(hold))
        await began.wait()
        with pytest.raises(InvalidState, match="to_thread"):
            orders.do_sync(list)
        go.set()
        await task


async def test_using_takes_a_connection_with_raw_cursors(postgres):
    async with axil.connect(postgres.url, worker=False) as runtime:
        with psycopg.connect(postgres.url, cursor_factory=psycopg.RawCursor) as db:
            await runtime.publish(Event("a", 1), using=db)
    assert postgres.count("outbox") == 1


@pytest.mark.parametrize("seed", range(3))
async def test_events_published_side_by_side_arrive_once_and_in_order(db, seed):
    pauses, seen = random.Random(seed), {key: [] for key in "abcdefgh"}

    class Listener:
        @on_event("counted")
        async def note(self, event: Event[int]):
            seen[event.key].append(event.payload)

    async def count(key):
        for n in range(20):
            await runtime.publish(Event("counted", n, key=key))
            for _ in range(pauses.randrange(20)):
                await anyio.lowlevel.checkpoint()

    async with axil.connect("memory://", services=[Listener()], database=db.url) as runtime:
        await asyncio.gather(*map(count, seen))
        await until(lambda: db.count("outbox") == db.count("messages") == 0)
    assert list(seen.values()) == [list(range(20))] * len(seen)


def stored_types(path):
    with closing(sqlite3.connect(path)) as db:
        return [type for (type,) in db.execute("SELECT type FROM axil_outbox ORDER BY n")]


async def test_events_given_up_on_behind_a_transaction_are_never_stored(tmp_path):
    held, go = asyncio.Event(), asyncio.Event()

    class Service:
        @transaction
        async def hold(self):
            held.set()
            await go.wait()

    service, path = Service(), tmp_path / "axil.db"
    async with axil.connect(f"sqlite:///{path}", services=[service], worker=False) as runtime:
        holding = asyncio.create_task(service.hold())
        await held.wait()
        tasks = [asyncio.create_task(runtime.publish(Event(type, 1))) for type in "abcd"]
        for task in tasks[:3]:
            await anyio.wait_all_tasks_blocked()
            task.cancel()
        await asyncio.wait(tasks[:3])
        go.set()
        await asyncio.gather(holding, tasks[3])
    assert stored_types(path) == ["d"]


async def test_an_event_may_be_published_from_another_event_loop(postgres):
    def elsewhere():
        asyncio.run(asyncio.wait_for(runtime.publish(Event("there", 1)), 10))

    async with axil.connect("memory://", database=postgres.url, worker=False) as runtime:
        here = asyncio.create_task(runtime.publish(Event("here", 1)))
        await asyncio.sleep(0)
        with ThreadPoolExecutor() as threads:
            threads.submit(elsewhere).result()  # This loop stands still, with its own under way.
        await here
    assert postgres.count("outbox") == 2


async def test_a_failure_after_a_shared_commit_stores_no_event_twice(tmp_path):
    path = tmp_path / "app.db"
    engine = create_engine(f"sqlite:///{path}")

    def fail(*_):
        raise RuntimeError("the pool's listener is broken")

    async with axil.connect("memory://", database=engine, worker=False) as runtime:
        sqlalchemy_event.listen(engine, "checkin", fail)
        calls = [runtime.publish(Event(type, 1)) for type in "abcd"]
        errors = await asyncio.gather(*calls, return_exceptions=True)
        sqlalchemy_event.remove(engine, "checkin", fail)
    engine.dispose()
    assert stored_types(path) == list("abcd")
    assert all(isinstance(e, StoreError) and "may be stored" in str(e) for e in errors)


async def test_an_event_keeps_its_place_in_line_when_others_are_given_up_on(tmp_path):
    path, turns, seen = tmp_path / "axil.db", anyio.Semaphore(0), []

    class Service:
        @transaction
        async def hold(self):
            seen.append(stored_types(path))
            await turns.acquire()

    async def begin(*calls):
        tasks = [asyncio.create_task(call) for call in calls]
        await anyio.wait_all_tasks_blocked()
        return tasks

    service = Service()
    async with axil.connect(f"sqlite:///{path}", services=[service], worker=False) as runtime:
        (first,) = await begin(service.hold())
        await until(lambda: seen)
        a, b, c = await begin(*(runtime.publish(Event(type, 1)) for type in "abc"))
        a.cancel()  # Now the other two wait in line together.
        await anyio.wait_all_tasks_blocked()
        (second,) = await begin(service.hold())
        b.cancel()
        await asyncio.wait([a, b])
        turns.release()
        turns.release()
        await asyncio.gather(first, second, c)
    assert seen == [[], ["c"]]


@pytest.mark.parametrize("seed", range(3))
async def test_no_event_is_stored_after_its_publisher_has_left(tmp_path, seed):
    path, rng, on_leaving = tmp_path / "axil.db", random.Random(seed), {}

    async def publish(type, timeout):
        with anyio.move_on_after(timeout):
            await runtime.publish(Event(type, 1))
        on_leaving[type] = stored_types(path).count(type)

    async with axil.connect(f"sqlite:///{path}", worker=False) as runtime:
        await publish("first", None)
        async with anyio.create_task_group() as tasks:
            for n in range(150):
                tasks.start_soon(publish, f"e{n}", rng.uniform(0, 0.004) if n % 3 else None)
                await anyio.lowlevel.checkpoint()
    assert sorted(stored_types(path)) == sorted(type for type, n in on_leaving.items() if n)
    assert all(on_leaving[f"e{n}"] == 1 for n in range(0, 150, 3))
