"""Values that wait in the database, outside their run, while their types change."""

import sqlite3
from contextlib import closing
from typing import NamedTuple

import pytest

import axil
from axil import saga, step
from tests.messaging.kit import until

pytestmark = pytest.mark.anyio


def version(*names, **options):
    pair = NamedTuple("Pair", [(name, int) for name in names])

    @saga("pairs", **options)
    class Pairs:
        @step
        async def read(self, given: pair) -> dict:
            return given._asdict()

    return Pairs, pair


async def leave_in_outbox(url, cls, input):
    with closing(sqlite3.connect(url.removeprefix("sqlite:///"))) as db:
        async with axil.connect(url, worker=False) as runtime:
            await runtime.subscriptions()  # Creates the outbox.
            db.execute("BEGIN")
            await runtime.start(cls, input, id="r", using=db)
        db.commit()


async def test_a_start_in_the_outbox_is_read_by_the_type_that_wrote_it(sqlite):
    old, pair = version("a", "b")
    await leave_in_outbox(sqlite.url, old, pair(a=1, b=2))
    async with axil.connect(sqlite.url, services=[version("b", "a")[0]]) as runtime:
        assert (await runtime.wait("r")).result == {"a": 1, "b": 2}


async def test_a_start_whose_key_cannot_be_found_waits_for_code_that_can(sqlite):
    old, pair = version("a", "b", key=lambda given: given.a)
    await leave_in_outbox(sqlite.url, old, pair(a=1, b=2))
    renamed, _ = version("a", "c", key=lambda given: given.a)
    async with axil.connect(sqlite.url, services=[renamed]) as runtime:
        with pytest.raises(axil.Blocked, match="holds b, which Pair no longer has"):
            await runtime.get("r")
        assert await runtime.dead_letters() == []
    async with axil.connect(sqlite.url, services=[old]) as runtime:
        await until(runtime.runs)
        assert (await runtime.wait("r")).result == {"a": 1, "b": 2}


async def test_a_transaction_s_result_is_read_by_the_type_that_wrote_it(sqlite):
    def booking(*names):
        _, pair = version(*names)

        @saga("booking")
        class Booking:
            @step
            @axil.transaction
            async def book(self) -> pair:
                return pair(a=1, b=2)

        return Booking

    async with axil.connect(sqlite.url, worker=False) as runtime:
        await runtime.start(booking("a", "b"), id="r")
    async with axil.connect(sqlite.url, services=[booking("b", "a")]) as runtime:
        await runtime.wait("r")
    async with axil.connect(sqlite.url, services=[booking("a", "b")]) as runtime:
        assert (await runtime.get("r")).result == (1, 2)
