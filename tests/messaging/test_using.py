"""A transaction that is rolled back sends nothing, through every kind of handle."""

import sqlite3
import subprocess
import sys
from contextlib import asynccontextmanager, closing, suppress

import pytest
from sqlalchemy import create_engine
from sqlalchemy.ext.asyncio import AsyncSession, create_async_engine
from sqlalchemy.orm import Session

import axil
import axil.testing
from axil import Event, saga, step
from tests.messaging.kit import until

pytestmark = pytest.mark.anyio


@saga
class Double:
    @step
    async def double(self, n: int) -> int:
        return 2 * n


@asynccontextmanager
async def transaction_on(db, kind):
    """Commits if the block ends well."""
    if kind == "connection":
        with db.engine.begin() as connection:
            yield connection
    elif kind == "session":
        with Session(db.engine) as session:
            yield session
            session.commit()
    elif kind.startswith("async "):
        engine = create_async_engine(db.spelt("aiosqlite", "asyncpg"))
        try:
            async with AsyncSession(engine) if kind == "async session" else engine.connect() as it:
                yield it
                await it.commit()
        finally:
            await engine.dispose()
    elif kind == "sqlite3":
        with closing(sqlite3.connect(db.engine.url.database)) as connection, connection:
            yield connection
    elif kind == "psycopg":
        with pytest.importorskip("psycopg").connect(db.url) as connection:
            yield connection
    elif kind == "psycopg async":
        async with await pytest.importorskip("psycopg").AsyncConnection.connect(db.url) as it:
            yield it
    else:
        pool = pytest.importorskip("asyncpg").create_pool(db.url, min_size=1)
        async with pool, pool.acquire() as connection, connection.transaction():
            yield connection


SQLALCHEMY = ["connection", "session", "async connection", "async session"]
HANDLES = [("sqlite", kind) for kind in (*SQLALCHEMY, "sqlite3")]
HANDLES += [("postgres", kind) for kind in (*SQLALCHEMY, "psycopg", "psycopg async", "asyncpg")]


@pytest.mark.parametrize(("db", "kind"), HANDLES, indirect=["db"])
async def test_only_a_commit_sends(db, kind):
    async with axil.connect(db.url, services=[Double]) as runtime:
        with suppress(KeyError):
            async with transaction_on(db, kind) as handle:
                await runtime.publish(Event("lost", 1), using=handle)
                await runtime.start(Double, 1, id="lost", using=handle)
                raise KeyError
        assert db.count("outbox") == 0
        async with transaction_on(db, kind) as handle:
            await runtime.publish(Event("kept", 1), using=handle)
            id = await runtime.start(Double, 2, using=handle)
        assert (await runtime.wait(id)).result == 4
        assert [run.id for run in await runtime.runs()] == [id]
        await until(lambda: db.count("outbox") == 1)


async def test_autocommit_is_refused(db):
    async def refused(handle):
        with pytest.raises(axil.ConfigurationError, match="autocommit"):
            await runtime.publish(Event("a", 1), using=handle)

    async with axil.testing.runtime([], db.url) as runtime:
        with db.engine.execution_options(isolation_level="AUTOCOMMIT").begin() as connection:
            await refused(connection)
            await refused(Session(connection))
            await refused(connection.connection.driver_connection)
        if not db.is_sqlite:
            connection = await pytest.importorskip("asyncpg").connect(db.url)
            await refused(connection)
            await connection.close()
        with pytest.raises(axil.ConfigurationError, match="holds no transaction"):
            await runtime.publish(Event("a", 1), using=db.engine)
    assert db.count("outbox") == 0


async def test_another_database_is_refused(db, tmp_path):
    other = f"sqlite:///{tmp_path}/other.db"
    async with axil.connect(other) as runtime:
        for _ in ("without axil's tables", "with them"):
            with db.engine.connect() as connection:
                with pytest.raises(axil.ConfigurationError, match="does not read"):
                    await runtime.publish(Event("a", 1), using=connection)
                connection.rollback()
            async with axil.connect(db.url):
                pass
    async with axil.connect(db.url) as runtime:
        engine = create_engine(other)
        with engine.connect() as connection, pytest.raises(axil.ConfigurationError):
            await runtime.publish(Event("a", 1), using=connection)
        engine.dispose()


def test_a_client_finds_its_run_and_a_dormant_worker_finds_the_command(db):
    with axil.connect(db.url, worker=False) as client:
        with db.engine.begin() as connection:
            client.start(Double, 1, id="read", using=connection)
            client.start(Double, 2, id="unread", using=connection)
        with axil.connect(db.url, services=[Double], worker=False) as other:
            assert other.get("read").input == 1
    with axil.connect(db.url, services=[Double]) as worker, worker.subscribe(saga=Double) as feed:
        next(entry for entry in feed if entry.run_id == "unread")
        assert worker.wait("unread").result == 4


async def test_a_conflicting_id_is_raised_or_becomes_a_dead_letter(db):
    async with axil.testing.runtime([Double], db.url) as runtime:
        with db.engine.begin() as connection:
            for input in (1, 1, 2):
                await runtime.start(Double, input, id="same", using=connection)
        assert (await runtime.wait("same")).result == 2
        [letter] = await runtime.dead_letters()
        assert (letter.key, letter.body, letter.reason[:8]) == ("same", b"2", "Conflict")
        with db.engine.begin() as connection, pytest.raises(axil.Conflict):
            await runtime.start(Double, 3, id="same", using=connection)


def test_django(db):
    pytest.importorskip("django")
    subprocess.run([sys.executable, "-m", "tests.messaging.with_django", db.url], check=True)
    assert db.notes() == ["service", "handled direct", "handled service", "paid"]
