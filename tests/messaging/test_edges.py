"""Ways in which an event could be lost, doubled or sent falsely."""

import asyncio
import itertools
from collections import deque
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from datetime import timedelta
from types import SimpleNamespace

import anyio
import psycopg
import pytest
from sqlalchemy import event as sqlalchemy_event
from sqlalchemy import exc
from sqlalchemy.orm import DeclarativeBase

import axil
import axil.testing
from axil import Event, Reject, Wait, inbox, on_event, outbox, retry, saga, step, transaction
from axil.errors import InvalidState, PayloadError
from axil.messaging.returned import events_in
from tests.messaging.kit import async_note, conflict, note, notes, until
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


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("hook", ["before_commit", "after_commit"])
async def test_a_conflict_repeats_a_method_only_if_it_has_not_committed(db, hook, is_async):
    def fail(_):
        raise errors.pop()

    def body():
        session = axil.async_session().sync_session if is_async else axil.session()
        session.execute(notes.insert().values(text="paid"))
        if errors:
            sqlalchemy_event.listen(session, hook, fail)

    class Service:
        @transaction
        def pay(self):
            body()

        @transaction
        async def pay_async(self):
            await axil.async_session().run_sync(lambda _: body())

    errors, service = [conflict()], Service()
    async with axil.connect("memory://", services=[service], database=db.url, worker=False):
        with pytest.raises(exc.OperationalError) if hook == "after_commit" else nullcontext():
            await (service.pay_async() if is_async else asyncio.to_thread(service.pay))
    assert (db.notes(), errors) == (["paid"], [])


async def test_a_conflict_in_the_flush_of_a_commit_repeats_the_method(db):
    def fail(*_):
        raise conflict()

    def audit(session):
        session.add(Note(text="audited"))

    class Service:
        @transaction
        def pay(self):
            note("paid")
            sqlalchemy_event.listen(axil.session(), "before_commit", audit)
            if next(attempts) == 0:
                sqlalchemy_event.listen(axil.session(), "after_flush", fail)

    attempts, service = itertools.count(), Service()
    async with axil.connect("memory://", services=[service], database=db.url, worker=False):
        await asyncio.to_thread(service.pay)
    assert (db.notes(), next(attempts)) == (["paid", "audited"], 2)
