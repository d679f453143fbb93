"""Statements are compiled once, and mean the same to every driver."""

import asyncio

import pytest
from sqlalchemy import create_engine, select
from sqlalchemy.ext.asyncio import create_async_engine

import axil
import axil.testing
from axil import Event, Reject, inbox, on_event, saga, step, transaction
from axil.messaging.database import receipts
from axil.sql import statements
from tests import servers
from tests.messaging.kit import until

pytestmark = pytest.mark.anyio


class Picky:
    refuses = True

    @inbox
    @on_event("a")
    def take(self):
        if self.refuses:
            raise Reject("not yet")


@saga
class Write:
    @step
    @transaction
    def write(self) -> int:
        return 7


@pytest.mark.parametrize("driver", ["psycopg", "asyncpg"])
async def test_every_kind_of_statement_runs_on_each_driver(driver):
    with servers.fresh_database() as url:
        make = create_engine if driver == "psycopg" else create_async_engine
        engine, picky = make(url.replace("postgresql:", f"postgresql+{driver}:")), Picky()
        async with axil.testing.runtime([picky, Write], engine, message_ttl=100) as runtime:
            for event in (Event("a", 1, key="k"), Event("unheard", 2)):
                await runtime.publish(event)
            await runtime.drain()
            [letter] = await runtime.dead_letters(handler="Picky.take")
            assert await runtime.dead_letters(handler="take") == []
            assert await runtime.dead_letters(after=letter) == []
            picky.refuses = False
            await runtime.replay(letter.id)
            assert (await runtime.run(Write)).results["write"] == 7
            assert (await runtime.outbox_lag()).held == 1
            await runtime.advance(200)
            [letter] = await runtime.dead_letters()
            assert (letter.type, await runtime.dead_letter(letter.id)) == ("unheard", letter)
            assert await runtime.purge(0) == 1
            await runtime.unsubscribe("Picky.take")
            assert await runtime.subscriptions() == []
        if (closing := engine.dispose()) is not None:
            await closing


async def test_a_schema_may_be_named_by_a_keyword():
    with servers.fresh_database() as url:
        async with axil.connect(url, schema="order", services=[Picky]) as runtime:
            await runtime.publish(Event("a", 1))
            await until(runtime.dead_letters)


async def test_lists_of_any_length_match_exactly_and_share_few_statements(db, monkeypatch):
    monkeypatch.setattr(statements, "_compiled", {})
    ids = [str(n) for n in range(600)]
    async with axil.connect(db.url, worker=False) as runtime:
        run = runtime._parts.database.run
        await run(receipts.record, ids, 1.0)
        for length in (*range(100), 513, 600):
            assert await run(receipts.unexpired, ids[:length], 0.0) == set(ids[:length])
    assert len(statements._compiled) < 30


async def test_a_statement_cannot_keep_a_value_from_its_first_use(sqlite):
    async with axil.connect(sqlite.url, worker=False) as runtime:
        for id in "ab":
            with pytest.raises(AssertionError, match="as arguments"):
                await runtime._parts.database.run(
                    lambda sql, id: sql(lambda t: select(t.receipts).filter_by(id=id)), id
                )


def test_a_def_raises_its_own_stop_iteration(sqlite):
    class Empty:
        @transaction
        def first(self):
            return next(iter(()))

    with axil.connect(sqlite.url, services=[empty := Empty()]), pytest.raises(StopIteration):
        empty.first()


def test_a_def_keeps_the_errors_that_only_resemble_that(sqlite):
    class Odd:
        @transaction
        def own_loop(self):
            async def first():
                return next(iter(()))

            asyncio.run(first())

        @transaction
        def chained(self):
            raise StopIteration from KeyError()

    with axil.connect(sqlite.url, services=[odd := Odd()]):
        with pytest.raises(RuntimeError, match="coroutine raised"):
            odd.own_loop()
        with pytest.raises(StopIteration) as caught:
            odd.chained()
    assert isinstance(caught.value.__cause__, KeyError)


async def test_a_sqlite_engine_may_have_named_parameters(sqlite):
    engine = create_engine(sqlite.url, paramstyle="named")
    async with axil.connect(sqlite.url, services=[Write], database=engine) as runtime:
        assert (await runtime.run(Write)).result == 7
    engine.dispose()


async def test_a_schema_may_be_a_reserved_word():
    with servers.fresh_database() as url:
        async with axil.connect(url, services=[Write], schema="lateral") as runtime:
            assert (await runtime.run(Write)).result == 7
