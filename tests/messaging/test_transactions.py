import asyncio
import gc
import inspect
import subprocess
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from decimal import Decimal
from types import SimpleNamespace

import anyio
import pytest
from sqlalchemy import create_engine, func, select
from sqlalchemy.ext.asyncio import async_sessionmaker, create_async_engine
from sqlalchemy.orm import sessionmaker

import axil
import axil.testing
from axil import Event, inbox, on_event, outbox, saga, step, transaction
from tests.messaging.kit import async_note, note, notes

pytestmark = pytest.mark.anyio


@dataclass
class Order:
    id: int
    total: Decimal


class Orders:
    @transaction
    @outbox
    async def create(self, value):
        await async_note("order")
        return value

    @outbox
    @transaction
    def create_sync(self, value):
        note("order")
        return value

    @outbox
    async def do(self, function):
        return await function()

    @transaction
    def do_sync(self, function):
        return function()


class Parcels:
    @inbox
    @on_event("created")
    async def prepare(self, event: Event[Order]):
        await async_note(repr(event.payload))


@pytest.fixture(params=["url", "engine", "async engine", "sessionmaker", "async sessionmaker"])
async def database(request, db):
    engine = create_async_engine(db.spelt("aiosqlite", "asyncpg"))
    yield {
        "url": db.url,
        "engine": db.engine,
        "async engine": engine,
        "sessionmaker": sessionmaker(db.engine),
        "async sessionmaker": async_sessionmaker(engine),
    }[request.param]
    await engine.dispose()


async def test_writes_and_events_commit_together_or_not_at_all(db, database):
    orders, order = Orders(), Order(1, Decimal("9.50"))
    async with axil.testing.runtime([orders, Parcels], database) as runtime:
        value = {"order": order, "events": [{"type": "created", "payload": order}]}
        assert await orders.create(value) is value
        await runtime.drain()
        assert await anyio.to_thread.run_sync(orders.create_sync, value) is value
        unstorable = [Event("created", order), Event("created", object())]
        with pytest.raises(axil.PayloadError):
            await orders.create(unstorable)
        with pytest.raises(axil.PayloadError):
            await anyio.to_thread.run_sync(orders.create_sync, unstorable)
        await runtime.drain()
        assert [event.payload for event in runtime.events] == [order, order]
    assert db.notes() == ["order", repr(order)] * 2
    assert [db.count(table) for table in ("outbox", "messages", "message_lines")] == [0, 0, 0]


E1 = Event("a", 1)


async def test_the_shapes_that_hold_events(sqlite):
    orders = Orders()
    async with axil.testing.runtime([orders], sqlite.url) as runtime:
        for value in (Event("a", 0), [Event("a", 1)], SimpleNamespace(events=(Event("a", 2),))):
            await orders.create(value)
        for value in (None, 5, [1], {"events": []}, {"event": "a concert"}):
            await orders.create(value)
        assert [event.payload for event in runtime.events] == [0, 1, 2]


@pytest.mark.parametrize(
    "value",
    [
        {"event": E1},
        {"event": {"type": "a", "payload": 1}},
        {"messages": [E1]},
        {"type": "a", "payload": 1},
        {"events": [{"type": "a", "data": 1}]},
        {"events": [{"type": "a", "payload": 1, "ky": 1}]},
        {"events": {"type": "a", "payload": 1}},
        SimpleNamespace(event=E1),
        ("order", [E1]),
        iter([E1]),
    ],
)
async def test_a_near_miss_rolls_back(sqlite, value):
    orders = Orders()
    async with axil.testing.runtime([orders], sqlite.url):
        with pytest.raises(axil.PayloadError, match=r"Orders\.create"):
            await orders.create(value)
    assert (sqlite.notes(), sqlite.count("outbox")) == ([], 0)


async def test_nested_calls_join_and_pass_events_on_once(db):
    orders = Orders()

    async def fail():
        await orders.create(E1)
        raise ValueError

    async with axil.testing.runtime([orders], db.url) as runtime:
        await orders.do(lambda: orders.create(E1))
        with pytest.raises(ValueError):
            await orders.do(fail)
        await runtime.drain()
    assert (db.notes(), db.count("outbox")) == (["order"], 1)


async def test_a_savepoint_takes_its_events_with_it(db):
    def body():
        axil.emit(Event("a", "before"))
        with pytest.raises(ValueError), axil.session().begin_nested():
            with axil.session().begin_nested():
                axil.emit(Event("a", "inside"))
            raise ValueError
        axil.emit(Event("a", "after"))

    orders = Orders()
    async with axil.testing.runtime([orders], db.url) as runtime:
        orders.do_sync(body)
        assert [event.payload for event in runtime.events] == ["before", "after"]


async def test_what_a_transaction_refuses(sqlite):
    orders, release, tasks = Orders(), asyncio.Event(), []

    async def late():
        await release.wait()
        axil.emit(E1)

    async def spawn():
        tasks.append(asyncio.create_task(late()))

    async def commit():
        await async_note("early")
        await axil.async_session().commit()

    async def mixed():
        orders.create_sync(None)

    async with axil.testing.runtime([orders], sqlite.url) as runtime:
        await orders.do(spawn)
        release.set()
        with pytest.raises(axil.InvalidState, match="outlived"):
            await tasks[0]
        with pytest.raises(axil.InvalidState, match="outside a transaction"):
            axil.emit(E1)
        for call in (commit, mixed, lambda: runtime.wait("a"), lambda: runtime.cancel("a")):
            with pytest.raises(axil.InvalidState):
                await orders.do(call)
    assert (sqlite.notes(), sqlite.count("outbox")) == ([], 0)


async def test_an_instance_needs_an_open_runtime():
    orders = Orders()
    assert inspect.iscoroutinefunction(orders.create)
    assert not inspect.iscoroutinefunction(orders.create_sync)
    async with axil.testing.runtime() as runtime:
        with pytest.raises(axil.NotConnected, match="bind"):
            orders.do_sync(list)
        assert runtime.bind(orders).do_sync(list) == []
        passing = weakref.ref(runtime.bind(Orders()))
        gc.collect()
        assert passing() is None
        folder = runtime._parts.database.file.parent
    assert not folder.exists()
    with pytest.raises(axil.NotConnected):
        await orders.create(None)


async def test_a_cancelled_transaction_leaves_no_lock(db):
    orders = Orders()

    async def busy():
        while True:
            await async_note("never")

    async with axil.testing.runtime([orders], db.url):
        for delay in range(8):
            with anyio.move_on_after(delay / 500):
                await orders.do(busy)
        await orders.create(None)
    assert db.notes() == ["order"]


def test_a_lock_conflict_is_repeated(db):
    def count():
        note(str(axil.session().scalar(select(func.count()).select_from(notes))))

    orders = Orders()
    engine = create_engine(db.engine.url, isolation_level="SERIALIZABLE")
    with (
        axil.connect("memory://", services=[orders], database=engine),
        ThreadPoolExecutor(4) as pool,
    ):
        list(pool.map(orders.do_sync, [count] * 20))
    engine.dispose()
    assert sorted(map(int, db.notes())) == list(range(20))


def test_a_lazy_client_opens_for_a_service_and_serves_other_loops(db):
    orders = Orders()
    client = axil.connect(db.url, services=[orders], worker=False).blocking()
    try:
        orders.create_sync(E1)
        for _ in range(2):
            asyncio.run(orders.create(E1))
        assert client.outbox_lag().pending == 3
    finally:
        client.close()


def test_def_methods_work_on_trio(sqlite):
    @saga
    class Reacts:
        @step
        @transaction
        def write(self):
            note("step")

    async def main():
        async with axil.connect(sqlite.url, services=[Reacts]) as runtime:
            await runtime.run(Reacts)

    anyio.run(main, backend="trio")
    assert sqlite.notes() == ["step"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"database": "sqlite://"}, "needs a SQLite file"),
        ({"database": "mysql://u:secret@h/d"}, "SQLite or PostgreSQL"),
        ({"database": 5}, "not a int"),
        ({"broker": "amqp://u:secret@h"}, "needs app="),
        ({"broker": "kafka://u:secret@h", "app": "a"}, "No broker serves"),
        ({"app": "a b"}, "ASCII"),
    ],
)
def test_bad_options(options, words):
    with pytest.raises(axil.ConfigurationError, match=words) as caught:
        axil.connect("memory://", **options).__enter__()
    assert "secret" not in str(caught.value)


def test_an_autocommit_engine_is_refused(db):
    engine = db.engine.execution_options(isolation_level="AUTOCOMMIT")
    with pytest.raises(axil.ConfigurationError, match="AUTOCOMMIT"):
        axil.connect("memory://", database=engine).__enter__()


def test_plain_sagas_do_not_load_sqlalchemy(db):
    program = f"""
import sys, axil
@axil.saga
class Plain:
    @axil.step
    def only(self): ...
with axil.connect({db.url!r}, services=[Plain]) as runtime:
    runtime.run(Plain)
assert "sqlalchemy" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_eight_runtimes_start_on_an_empty_database(db):
    def start(_):
        with axil.connect("memory://", services=[Parcels], database=db.url) as runtime:
            return len(runtime.subscriptions())

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(start, range(8))) == [1] * 8


def test_a_reader_creates_no_database(tmp_path):
    with pytest.raises(axil.StoreError, match="no database at"):
        axil.connect(
            "memory://", database=f"sqlite:///{tmp_path}/typo.db", create=False
        ).__enter__()
    assert list(tmp_path.iterdir()) == []
