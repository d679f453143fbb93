"""Timeouts and drains against real drivers: a query is cancelled, and a commit is left whole."""

import asyncio
import logging

import anyio
import asyncpg
import httpx
import psycopg
import pytest
import sqlalchemy
from sqlalchemy.ext.asyncio import create_async_engine

import axil
import axil.testing
from axil import Event, compensate, on_event, retry, saga, step, timeout, transaction
from tests import servers
from tests.messaging.kit import until

pytestmark = pytest.mark.anyio

LOCK = 4711
INSERT = f"INSERT INTO charges SELECT 1 FROM pg_advisory_xact_lock({LOCK})"


async def with_asyncpg(url):
    db = await asyncpg.connect(url)
    try:
        await db.execute(INSERT)
    finally:
        await db.close()


async def with_an_asyncpg_pool(url):
    async with asyncpg.create_pool(url, min_size=1) as pool:
        await pool.execute(INSERT)


async def with_psycopg(url):
    async with await psycopg.AsyncConnection.connect(url, autocommit=True) as db:
        await db.execute(INSERT)


class Bank:
    """An autocommit INSERT that waits at the server for as long as the test holds a lock."""

    def __init__(self, url, db, insert):
        self._url, self._db, self._insert = url, db, insert

    async def charge(self):
        await self._insert(self._url)

    def waiting(self):
        sql = (
            "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND NOT granted AND "
            "database = (SELECT oid FROM pg_database WHERE datname = current_database())"
        )
        return self._db.execute(sql).fetchone()[0]

    def charges(self):
        """Once whatever still waits has had its turn."""
        self._db.execute(f"SELECT pg_advisory_unlock({LOCK})")
        self._db.execute(f"SELECT pg_advisory_lock({LOCK})")
        return self._db.execute("SELECT count(*) FROM charges").fetchone()[0]


@pytest.fixture(scope="module")
def bank_url():
    with servers.fresh_database() as url:
        yield url


@pytest.fixture(params=[with_asyncpg, with_an_asyncpg_pool, with_psycopg])
def bank(request, bank_url):
    with psycopg.connect(bank_url, autocommit=True) as db:
        db.execute(f"SELECT pg_advisory_lock({LOCK})")
        db.execute("DROP TABLE IF EXISTS charges; CREATE TABLE charges (n int)")
        yield Bank(bank_url, db, request.param)


def paying(act, undo=lambda: None):
    @saga
    class Pay:
        @step(settle=0)
        @timeout(600)
        async def charge(self) -> None:
            await act()

        @compensate(charge)
        async def refund(self) -> None:
            undo()

    return Pay


def listening(act):
    class Listener:
        @on_event("order.placed")
        @timeout(600)
        @retry(1)
        async def charge(self, event: Event) -> None:
            await act()

    return Listener()


async def test_a_timed_out_insert_does_not_land_after_its_undo(bank):
    waiting = []
    pay = paying(bank.charge, lambda: waiting.append(bank.waiting()))
    async with axil.testing.runtime([pay], patience=0.01) as runtime:
        id = await runtime.start(pay)
        await until(bank.waiting)
        assert (await runtime.wait(id)).status == "compensated"
    assert (waiting, bank.charges()) == ([0], 0)


async def test_a_drained_insert_does_not_land(bank):
    pay = paying(bank.charge)
    async with axil.connect("memory://", services=[pay], drain=0) as runtime:
        await runtime.start(pay)
        await until(bank.waiting)
    assert bank.charges() == 0


async def test_a_timed_out_handler_s_insert_does_not_land(bank):
    async with axil.testing.runtime([listening(bank.charge)], patience=0.01) as runtime:
        await runtime.publish(Event("order.placed", None))
        await until(bank.waiting)
        await runtime.advance(600)
        (letter,) = await runtime.dead_letters()
    assert "TimeoutError" in letter.reason
    assert bank.charges() == 0


async def test_a_drained_handler_s_insert_does_not_land(bank, tmp_path):
    url = f"sqlite:///{tmp_path}/axil.db"
    async with axil.connect(url, services=[listening(bank.charge)], drain=0) as runtime:
        await runtime.publish(Event("order.placed", None))
        await until(bank.waiting)
    assert bank.charges() == 0


async def test_a_handler_s_clean_up_that_raises_in_a_drain_uses_no_attempt(tmp_path):
    url, began, again = f"sqlite:///{tmp_path}/axil.db", anyio.Event(), anyio.Event()

    async def act():
        if began.is_set():
            return again.set()
        try:
            began.set()
            await anyio.sleep_forever()
        finally:
            await anyio.sleep(0.01)
            raise RuntimeError("the session is closed")

    async with axil.connect(url, services=[listening(act)], drain=0, lease=600) as runtime:
        await runtime.publish(Event("order.placed", None))
        await began.wait()
    async with axil.connect(url, services=[listening(act)]):
        await until(again.is_set)


async def test_a_timed_out_request_can_be_withdrawn_over_the_same_client():
    seen = []

    async def serve(reader, writer):
        seen.append((await reader.readuntil(b"\r\n\r\n")).split()[0].decode())
        if seen[-1] == "DELETE":
            writer.write(b"HTTP/1.1 204 No Content\r\n\r\n")
        await reader.read()
        writer.close()

    async def act():
        async with httpx.AsyncClient(timeout=60, trust_env=False) as client:
            try:
                await client.post(address)
            finally:
                await client.delete(address)

    pay = paying(act, lambda: seen.append("refund"))
    async with (
        await asyncio.start_server(serve, "127.0.0.1", 0) as server,
        axil.testing.runtime([pay], patience=0.01) as runtime,
    ):
        address = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/"
        id = await runtime.start(pay)
        await until(lambda: seen)
        await runtime.advance(600)
        assert (await runtime.get(id)).status == "compensated"
    assert seen == ["POST", "DELETE", "refund"]


@pytest.mark.parametrize("waits_in", ["body", "commit"])
@pytest.mark.parametrize("driver", ["asyncpg", "psycopg"])
async def test_a_timeout_rolls_a_transaction_back_unless_its_commit_has_begun(
    driver, waits_in, caplog
):
    @saga
    class Book:
        @step
        @transaction
        @timeout(600)
        async def charge(self) -> None:
            await axil.async_session().execute(sqlalchemy.text("INSERT INTO charges VALUES (1)"))

    with servers.fresh_database() as url, psycopg.connect(url, autocommit=True) as db:
        db.execute(
            f"""SELECT pg_advisory_lock({LOCK});
            CREATE TABLE charges (n int);
            CREATE FUNCTION hold() RETURNS trigger LANGUAGE plpgsql
            AS 'BEGIN PERFORM pg_advisory_xact_lock({LOCK}); RETURN NULL; END';
            CREATE CONSTRAINT TRIGGER hold AFTER INSERT ON charges
            INITIALLY {"DEFERRED" if waits_in == "commit" else "IMMEDIATE"}
            FOR EACH ROW EXECUTE FUNCTION hold()"""
        )
        bank = Bank(url, db, None)
        engine = create_async_engine(url.replace("postgresql:", f"postgresql+{driver}:"))
        async with axil.testing.runtime([Book], engine, patience=0.01) as runtime:
            id = await runtime.start(Book)
            await until(bank.waiting)
            await runtime.advance(600)
            db.execute(f"SELECT pg_advisory_unlock({LOCK})")
            run = await runtime.wait(id)
        await engine.dispose()
        found = (run.status, bank.charges())
    assert found == (("completed", 1) if waits_in == "commit" else ("compensated", 0))
    assert [record for record in caplog.records if record.levelno >= logging.ERROR] == []


async def test_the_step_of_a_lost_run_cleans_up_even_if_its_worker_then_closes():
    began, seen = anyio.Event(), []

    async def act():
        try:
            began.set()
            await anyio.sleep_forever()
        finally:
            await anyio.sleep(0.05)
            seen.append("cleaned up")

    pay = paying(act)
    async with axil.connect("memory://", services=[pay]) as runtime:
        id = await runtime.start(pay)
        await began.wait()
        worker = runtime._engine.worker
        worker.drop(worker.executors[id])
    assert seen == ["cleaned up"]
