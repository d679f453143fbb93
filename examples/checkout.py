"""A checkout: reserve inventory, charge the payment, create the order.

One order goes through. A second is declined, and its stock is released.

    python examples/checkout.py

It runs in memory, unless AXIL_URL names a store.
"""

import asyncio
import os
from dataclasses import dataclass
from decimal import Decimal
from uuid import uuid4

import axil
from axil import Context, Reject, compensate, lookup, retry, saga, step, timeout


@dataclass(frozen=True)
class Order:
    id: str
    quantity: int
    total: Decimal
    card: str = "good"


@dataclass(frozen=True)
class Payment:
    id: str
    order_id: str
    amount: Decimal


class Declined(Exception):
    """What the payment provider's client raises for a refused card."""


@saga("checkout")
class Checkout:
    def __init__(self, stock: "Stock", payments: "Payments", orders: "Orders") -> None:
        self.stock, self.payments, self.orders = stock, payments, orders

    @step("reserve-inventory")
    async def reserve(self, order: Order) -> str:
        return await self.stock.hold(order.id, order.quantity)

    @step("charge-payment", rejects=Declined)  # A decline means that nothing was charged.
    @retry(attempts=3)
    @timeout(30)
    async def charge(self, order: Order, ctx: Context) -> Payment:
        return await self.payments.charge(order, key=ctx.idempotency_key)

    @step("create-order")
    async def create(self, order: Order, charge: Payment) -> str:
        return await self.orders.create(order.id, charge.id)

    # Any other error can come after the call has taken effect. There are two ways to be ready for
    # that. A lookup finds out what happened, so the compensation always gets a real result:

    @lookup(charge)
    async def find_charge(self, ctx: Context) -> Payment:
        if payment := await self.payments.find(key=ctx.step_key):
            return payment
        raise Reject("there is no such payment")

    @compensate(charge)
    async def refund(self, charge: Payment) -> None:
        await self.payments.refund(charge.id)

    # Or the compensation needs no result, and does nothing if there is nothing to undo:

    @compensate(reserve, always=True)
    async def release(self, order: Order) -> None:
        await self.stock.release(order.id)

    @compensate(create, always=True)
    async def cancel(self, order: Order) -> None:
        await self.orders.cancel(order.id)


# Fakes of the other services. Repeating any call changes nothing.


class Stock:
    def __init__(self, total: int = 10) -> None:
        self.total = total
        self.holds: dict[str, int] = {}

    @property
    def available(self) -> int:
        return self.total - sum(self.holds.values())

    async def hold(self, order_id: str, quantity: int) -> str:
        if order_id not in self.holds and quantity > self.available:
            raise Reject("out of stock")
        self.holds[order_id] = quantity
        return f"hold-{order_id}"

    async def release(self, order_id: str) -> None:
        self.holds.pop(order_id, None)


class Payments:
    def __init__(self) -> None:
        self.charges: dict[str, Payment] = {}

    async def charge(self, order: Order, key: str) -> Payment:
        if order.card != "good":
            raise Declined("card declined")
        return self.charges.setdefault(key, Payment(f"payment-{key}", order.id, order.total))

    async def find(self, key: str) -> Payment | None:
        return self.charges.get(key)

    async def refund(self, id: str) -> None:
        self.charges = {key: paid for key, paid in self.charges.items() if paid.id != id}


class Orders:
    def __init__(self) -> None:
        self.placed: dict[str, str] = {}

    async def create(self, order_id: str, payment_id: str) -> str:
        self.placed[order_id] = payment_id
        return order_id

    async def cancel(self, order_id: str) -> None:
        self.placed.pop(order_id, None)


def make() -> Checkout:
    return Checkout(Stock(), Payments(), Orders())


async def main() -> None:
    checkout = make()
    async with axil.connect(os.getenv("AXIL_URL") or "memory://", services=[checkout]) as runtime:
        for card in ("good", "expired"):
            order = Order(uuid4().hex, quantity=2, total=Decimal("39.90"), card=card)
            try:
                run = await runtime.run(Checkout, order, id=f"checkout-{order.id}")
                print(f"{card} card: {run.status}, paid {run.result_of(Checkout.charge).amount}")
            except axil.SagaFailed as failure:
                print(f"{card} card: {failure.run.status}, {failure.run.error.message}")
    print(f"in stock: {checkout.stock.available} of {checkout.stock.total}")
    print(f"charges: {len(checkout.payments.charges)}, orders: {len(checkout.orders.placed)}")


if __name__ == "__main__":
    asyncio.run(main())
