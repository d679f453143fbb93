"""No start that axil repeats by itself runs a saga again that has ended and been purged."""

import anyio
import pytest

import axil
from axil import Event, RunNotFound, StoreError, on_event, saga, step
from axil.messaging.starts import Starter
from tests.messaging.kit import Db, until
from tests.servers import fresh_database, sql

pytestmark = pytest.mark.anyio


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture(scope="module")
def database():
    with fresh_database() as url:
        yield url


@pytest.fixture(params=["sqlite", "postgres"])
def url(request, tmp_path):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/axil.db"
    url = request.getfixturevalue("database")
    sql(url, "DROP SCHEMA IF EXISTS axil CASCADE; DROP TABLE IF EXISTS notes")
    return url


@saga
class Charge:
    def __init__(self):
        self.calls = []

    @step
    async def charge(self, n: int) -> None:
        self.calls.append(n)


async def purge(runtime):
    await until(lambda: runtime.purge(0))


@pytest.mark.parametrize("method", ["start", "run"])
async def test_a_write_whose_answer_was_lost(url, method):
    charge = Charge()
    async with (
        axil.connect(url, services=[charge]) as server,
        axil.connect(url, worker=False) as client,
    ):
        store, real = client._engine.store, client._engine.store.write

        async def write(writes):
            store.write = real
            await real(writes)
            await purge(server)
            raise StoreError("The connection was lost.")

        store.write = write
        if method == "start":
            assert await client.start(Charge, 1, id="r") == "r"
        else:
            with pytest.raises(RunNotFound, match="purged"):
                await client.run(Charge, 1, id="r")
        assert await server.runs() == []
        await client.run(Charge, 2, id="r")
    assert charge.calls == [1, 2]


async def test_a_write_that_arrives_after_its_own_repeat(url):
    charge, delayed = Charge(), []
    async with axil.connect(url, services=[charge]) as runtime:
        store, real = runtime._engine.store, runtime._engine.store.write

        async def write(writes):
            store.write = real
            delayed.extend(writes)
            raise StoreError("The store did not answer.")

        store.write = write
        await runtime.run(Charge, 1, id="r")
        await purge(runtime)
        assert list(await store.write(delayed)) == ["r"]
    assert charge.calls == [1]


async def test_a_start_that_is_still_in_the_outbox(url):
    charge = Charge()
    with Db(url) as db:

        async def start(runtime, n):
            def in_transaction():
                with db.engine.begin() as connection:
                    anyio.from_thread.run(
                        lambda: runtime.start(Charge, n, id="r", using=connection)
                    )

            await anyio.to_thread.run_sync(in_transaction)

        async with axil.connect(url, database=db.engine, worker=False) as client:
            await start(client, 1)
        db.sql("CREATE TABLE axil.kept AS SELECT * FROM axil.outbox")
        async with axil.connect(url, services=[charge], database=db.engine) as runtime:
            await purge(runtime)
            await until(lambda: not db.count("outbox"))
            # This is what a process leaves that dies before it removes the row.
            columns = "state, type, key, body, created, app"
            db.sql(f"INSERT INTO axil.outbox ({columns}) SELECT {columns} FROM axil.kept")
            await until(lambda: not db.count("outbox"))
            assert (await runtime.runs(), await runtime.dead_letters()) == ([], [])
            await start(runtime, 2)
            await runtime.wait("r")
    assert charge.calls == [1, 2]


async def test_an_event_whose_mark_was_not_written(url, monkeypatch):
    calls, real = [], Starter._record

    @saga
    @on_event("placed")
    class Ship:
        @step
        async def ship(self, input: int) -> None:
            calls.append(input)

    async def record(self, marks):
        attempts.append(marks)
        if len(attempts) == 1:
            await purge(runtime)
            raise StoreError("The connection was lost.")
        await real(self, marks)

    attempts = []
    monkeypatch.setattr(Starter, "_record", record)
    async with axil.connect(url, services=[Ship]) as runtime:
        await runtime.publish(Event("placed", 1))
        await until(lambda: len(attempts) == 2)
        assert (await runtime.runs(), await runtime.dead_letters()) == ([], [])
    assert calls == [1]


@saga
class Parent:
    @step(saga=Charge)
    async def child(self, n: int) -> int:
        return n


@pytest.mark.parametrize("stalls_in", ["write", "deliver"])
async def test_a_child_whose_parent_has_been_taken_over(url, stalls_in):
    charge, stalled, go_on, done = Charge(), anyio.Event(), anyio.Event(), anyio.Event()
    async with axil.connect(url, services=[Parent, charge]) as slow:
        store, mailer = slow._engine.store, slow._engine.worker.mailer
        real_write, real_deliver = store.write, mailer.deliver

        async def stall(where):
            if where == stalls_in:
                stalled.set()
                await go_on.wait()

        async def write(writes):
            if any(one.run == "p:child" for one in writes):
                await stall("write")
            return await real_write(writes)

        async def deliver(*args):
            await stall("deliver")
            try:
                await real_deliver(*args)
            finally:
                done.set()

        store.write, mailer.deliver = write, deliver
        store.claim = lambda *args: anyio.sleep_forever()
        slow._engine.worker.scheduler._renew = anyio.sleep_forever
        await slow.start(Parent, 1, id="p")
        await stalled.wait()
        await store.renew(slow._engine.worker.name, ["p"], -1.0)
        async with axil.connect(url, services=[Parent, charge]) as other:
            await purge(other)
            go_on.set()
            await done.wait()
            assert await other.runs() == []
            await other.run(Parent, 2, id="p")
        slow._engine.worker.scheduler.claiming = False
    assert charge.calls == [1, 2]
