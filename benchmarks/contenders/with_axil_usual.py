"""The checkout as an application would write it, on axil with its default settings.

The steps have `@retry` and `@timeout`, read their idempotency keys and take earlier results. The
input is a pydantic model, the results are dataclasses, and the caller reads the run's result.
"""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial

import pydantic

import axil
from axil import Context, compensate, retry, saga, step, timeout
from benchmarks.harness import Runner
from benchmarks.workload import Data, Refused, Shop


class Line(pydantic.BaseModel):
    sku: str
    quantity: int
    cents: int


class Order(pydantic.BaseModel):
    number: int
    customer: str
    lines: list[Line]


@dataclass
class Hold:
    id: str
    key: str


@dataclass
class Payment:
    id: str
    key: str
    hold: str


@dataclass
class Parcel:
    id: str
    key: str
    hold: str


@dataclass
class Receipt:
    id: str
    payment: str
    parcel: str


@saga("checkout")
class Checkout:
    """`Shop` takes an order as a dict, and `vars` gives the one that the model already has."""

    def __init__(self, shop: Shop) -> None:
        self.shop = shop

    @step
    @retry(attempts=3)
    @timeout(30)
    async def reserve(self, order: Order, ctx: Context) -> Hold:
        return Hold(self.shop.reserve(vars(order))["reserve"], ctx.idempotency_key)

    @step
    @retry(attempts=3)
    @timeout(30)
    async def charge(self, order: Order, reserve: Hold, ctx: Context) -> Payment:
        return Payment(self.shop.charge(vars(order))["charge"], ctx.idempotency_key, reserve.id)

    @step
    @retry(attempts=3)
    @timeout(30)
    async def ship(self, order: Order, reserve: Hold, ctx: Context) -> Parcel:
        try:
            return Parcel(self.shop.ship(vars(order))["ship"], ctx.idempotency_key, reserve.id)
        except Refused as refusal:
            raise axil.Reject(str(refusal)) from None

    @step
    @retry(attempts=3)
    @timeout(30)
    async def notify(self, order: Order, charge: Payment, ship: Parcel) -> Receipt:
        return Receipt(self.shop.notify(vars(order))["notify"], charge.id, ship.id)

    @compensate(reserve)
    async def release(self, order: Order, reserve: Hold | None) -> None:
        self.shop.release(vars(order))

    @compensate(charge)
    async def refund(self, order: Order, charge: Payment | None) -> None:
        self.shop.refund(vars(order))


async def run(runtime: axil.Runtime, order: Data) -> bool:
    try:
        receipt = (await runtime.run(Checkout, Order.model_validate(order))).result
    except axil.SagaFailed as failure:
        if failure.run.status != "compensated":
            raise
        return False
    if receipt.parcel != f"ship-{order['number']}":
        raise AssertionError(f"Order {order['number']} has the wrong result: {receipt}")
    return True


@asynccontextmanager
async def open(url: str, shop: Shop, lanes: int) -> AsyncIterator[Runner]:
    async with axil.connect(url, services=[Checkout(shop)]) as runtime:
        yield partial(run, runtime)
