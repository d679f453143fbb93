"""Transactions and events, in a database beside Temporal."""

import sqlite3
from contextlib import closing

import anyio
import pytest
from anyio.to_thread import run_sync
from sqlalchemy import create_engine, text

import axil
from axil import (
    Context,
    Event,
    Reject,
    Wait,
    compensate,
    inbox,
    on_event,
    outbox,
    saga,
    step,
    transaction,
)
from axil.backends.temporal import limits
from axil.testing.conformance import Backend
from axil.testing.conformance.env import Env
from examples.shop import orchestration as shop
from examples.shop.books import create_tables
from examples.shop.trading import ORDERS

pytestmark = pytest.mark.anyio


async def note(what):
    await axil.async_session().execute(text("INSERT INTO notes VALUES (:what)"), {"what": what})


@saga
class Order:
    @step
    @transaction
    async def book(self) -> int:
        await note("book")
        return 7

    @step(wait=Wait(str, success="paid", failure="declined"))
    @outbox
    async def pay(self, cents: int) -> Event[int]:
        return Event("charge", cents)

    @compensate(book)
    @transaction
    async def unbook(self, book: int) -> None:
        await note(f"unbook {book}")


class Payments:
    @inbox
    @on_event("charge")
    async def charge(self, event: Event[int]) -> None:
        if event.payload > 100:
            raise Reject("too dear")
        axil.emit(Event("paid", "receipt"))


@pytest.fixture
def database(tmp_path):
    with closing(sqlite3.connect(tmp_path / "shop.db")) as db:
        db.execute("CREATE TABLE notes (what TEXT)")
        yield (
            f"sqlite:///{tmp_path / 'shop.db'}",
            lambda: [n for (n,) in db.execute("SELECT * FROM notes")],
        )


@pytest.mark.parametrize(
    ("cents", "status", "notes"),
    [(5, "completed", ["book"]), (500, "compensated", ["book", "unbook 7"])],
)
async def test_an_event_answers_a_step(url, database, cents, status, notes):
    async with axil.connect(url, services=[Order, Payments], database=database[0]) as runtime:
        run = await runtime.wait(await runtime.start(Order, cents), timeout=60)
    assert (run.status, database[1]()) == (status, notes)


@pytest.mark.parametrize(("cancel", "notes"), [(False, ["book"]), (True, ["book", "unbook 7"])])
async def test_a_transaction_whose_outcome_was_lost_takes_effect_once(
    url, database, monkeypatch, cancel, notes
):
    env = Env(Backend(url, {"database": database[0], "lease": 2}))
    async with env.connect(Order, Payments) as runtime:
        caller = runtime._settings.caller
        run = caller.run

        async def lose(attempt):
            monkeypatch.undo()
            await run(attempt)
            if cancel:
                await runtime.cancel(env.id)
            raise anyio.BrokenResourceError

        monkeypatch.setattr(caller, "run", lose)
        await runtime.start(Order, 5, id=env.id)
        await env.rests(runtime, "compensated" if cancel else "completed")
        assert "step.interrupted" in [entry.kind for entry in await runtime.history(env.id)]
    assert database[1]() == notes


@saga
class Bulky:
    @step
    @transaction
    async def book(self) -> str:
        await note("book")
        return "x" * 50_000

    @compensate(book)
    @transaction
    async def unbook(self, book: str) -> None:
        await note(f"unbook {len(book)}")


@saga
class BulkyRequest:
    @step(wait=True)
    @transaction
    async def book(self) -> str:
        await note("book")
        return "x" * 50_000

    @compensate(book)
    @transaction
    async def unbook(self, ctx: Context) -> None:
        await note(f"unbook {len(ctx.request)}")


@pytest.mark.parametrize("kind", [Bulky, BulkyRequest])
async def test_a_commit_that_the_run_has_no_room_for_is_undone_with_its_result(
    url, database, monkeypatch, kind
):
    monkeypatch.setattr(limits, "MAX_RUN", 40_000)
    async with axil.connect(url, services=[kind], database=database[0]) as runtime:
        run = await runtime.wait(await runtime.start(kind), timeout=60)
    assert (run.status, run.error.type) == ("compensated", "PayloadError")
    assert database[1]() == ["book", "unbook 50000"]


async def test_the_shop_is_orchestrated(url, database):
    services = orders, payments, inventory = shop.Orders(), shop.Payments(), shop.Inventory()
    engine = create_engine(database[0])
    create_tables(engine, *services)
    engine.dispose()
    env = Env(Backend(url, {"database": database[0]}))
    async with env.connect(*services) as runtime:
        await run_sync(inventory.fill, "mug", 10)
        for order in ORDERS:
            await run_sync(orders.place, order)
        for run in await env.until(runtime.runs, lambda runs: len(runs) == len(ORDERS)):
            await runtime.wait(run.id, timeout=60)
        found = [
            (*await run_sync(orders.status, order.id), await run_sync(payments.status, order.id))
            for order in ORDERS
        ]
        assert await run_sync(inventory.free, "mug") == 8
    assert found == [
        ("completed", None, "paid"),
        ("cancelled", "over the card's limit", None),
        ("cancelled", "out of stock", "refunded"),
    ]


def test_a_transaction_needs_a_database(url):
    with pytest.raises(axil.AxilError, match="database="), axil.connect(url, services=[Order]):
        pass
