"""What a payload's validators and converters see, by who sent it."""

import json
from typing import Any

import attrs
import pytest

import axil
from axil import Event, Wait, on_event, outbox, saga, step
from tests.messaging.kit import Exchange, connect, until

pytestmark = pytest.mark.anyio


@attrs.define
class Order:
    cents: int = attrs.field(
        alias="units", converter=lambda units: units * 100, validator=attrs.validators.gt(0)
    )


class Till:
    def __init__(self):
        self.got = []

    @on_event("order.created")
    async def created(self, order: Order):
        self.got.append(order.cents)


@saga
@on_event("order.created")
class Shipping:
    @step
    async def ship(self, order: Order) -> int:
        return order.cents


@pytest.mark.parametrize("source", ["/other", "shop"])
async def test_a_key_in_the_payload_skips_no_validator(sqlite, source):
    exchange, till = Exchange(), Till()
    async with connect(sqlite, exchange, "shop", till, Shipping) as runtime:
        for id, data in enumerate([{"units": -1, "$axil.state": {}}, {"units": 3}]):
            event = {"specversion": "1.0", "type": "order.created", "source": source}
            exchange.queues["shop"].append(
                json.dumps(event | {"id": str(id), "data": data}).encode()
            )

        async def settled():
            return len(await runtime.dead_letters()) == 2 and await runtime.runs(status="completed")

        await until(settled)
        await until(lambda: till.got)
        assert all("refused by Order" in letter.reason for letter in await runtime.dead_letters())
        assert till.got == [run.result for run in await runtime.runs()] == [300]


@pytest.mark.parametrize("has_broker", [True, False])
async def test_an_app_s_own_event_is_converted_once(sqlite, has_broker):
    till, options = Till(), {"broker": Exchange().client("shop")} if has_broker else {}
    async with axil.connect(sqlite.url, services=[till], app="shop", **options) as runtime:
        await runtime.publish(Event("order.created", Order(3)))
        await until(lambda: till.got)
    assert till.got == [300]


async def test_another_app_s_converted_event_is_not_converted_again(sqlite):
    till = Till()
    async with connect(sqlite, Exchange(), "shop", till) as runtime:
        await runtime.publish(Event("order.created", Order(3), source="warehouse"))
        await until(runtime.dead_letters)
        assert "at cents is changed by Order" in (await runtime.dead_letters())[0].reason
    assert till.got == []


def asking(name):
    @saga(name)
    class Asking:
        @step(wait=Wait(Order, timeout=60, success="quoted"))
        @outbox
        async def ask(self) -> Event[None]:
            return Event("quote", None)

        @step
        async def total(self, ask: Order) -> int:
            return ask.cents

    return Asking


class Quotes:
    @on_event("quote")
    @outbox
    async def quote(self) -> Event[Order]:
        return Event("quoted", Order(3))


async def test_a_reply_is_converted_once_if_a_process_without_its_saga_takes_it(sqlite):
    mine = asking("mine")
    async with axil.connect(sqlite.url, services=[Quotes()]):
        pass  # It subscribes, so that the request is kept for it.
    async with axil.connect(sqlite.url, services=[mine]) as runtime:
        id = await runtime.start(mine)
        await until(lambda: runtime.runs(status="waiting"))
    async with axil.connect(sqlite.url, services=[asking("other"), Quotes()]) as runtime:

        async def answered():
            return (await runtime.get(id)).status != "waiting"

        await until(answered)
    async with axil.connect(sqlite.url, services=[mine]) as runtime:
        await until(lambda: runtime.runs(status="completed"))
        assert (await runtime.get(id)).result == 300


def billing(hint, *, by_reply):
    """One saga as a deploy declares it, with `hint` for the order that an event brings."""

    class Asked:
        @step(wait=Wait(hint, timeout=60, success="quoted"))
        @outbox
        async def order(self) -> Event[None]:
            return Event("quote", None)

    @saga("billing")
    class Billing(Asked if by_reply else object):
        @step(wait=True)
        async def approve(self) -> None: ...

        @step
        async def total(self, order: hint) -> int:
            return order.cents

    return Billing if by_reply else on_event("order.created")(Billing)


@pytest.mark.parametrize("by_reply", [True, False])
async def test_an_instance_that_was_stored_under_any_is_not_converted_again(sqlite, by_reply):
    before, after = billing(Any, by_reply=by_reply), billing(Order, by_reply=by_reply)
    async with axil.connect(sqlite.url, services=[before, Quotes()]) as runtime:
        await (
            runtime.start(before) if by_reply else runtime.publish(Event("order.created", Order(3)))
        )

        async def approvable():
            runs = await runtime.runs()
            return runs and runs[0].steps["approve"].status == "waiting"

        await until(approvable)
        id = (await runtime.runs())[0].id
    async with axil.connect(sqlite.url, services=[after]) as runtime:
        await runtime.complete_step(id, "approve")

        async def stopped():
            run = await runtime.get(id)
            return run.blocked or run.status == "completed"

        await until(stopped)
        run = await runtime.get(id)
        assert run.result is None
        assert "at cents is changed by Order" in run.blocked
