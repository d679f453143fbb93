"""Fulfil an order: wait for the payment's webhook, pick and label side by side, then dispatch.

One payment succeeds, and its webhook comes twice. Another fails.

    python examples/fulfilment.py

It runs in memory, unless AXIL_URL names a store.
"""

import asyncio
import os
from dataclasses import dataclass
from datetime import timedelta
from typing import Any
from uuid import uuid4

import axil
from axil import Wait, compensate, saga, step


@dataclass(frozen=True)
class Order:
    id: str
    cents: int


@dataclass(frozen=True)
class Payment:
    id: str


@saga("fulfilment")
class Fulfilment:
    def __init__(self, gateway: "Gateway", warehouse: "Warehouse", carrier: "Carrier") -> None:
        self.gateway, self.warehouse, self.carrier = gateway, warehouse, carrier

    @step("payment", order=1, wait=Wait(Payment, timeout=timedelta(hours=1)))
    async def pay(self, order: Order) -> None:
        await self.gateway.request(order.id, order.cents)

    @step(order=2)
    async def pick(self, order: Order) -> str:
        return await self.warehouse.pick(order.id)

    @step(order=2)
    async def label(self, order: Order) -> str:
        return await self.carrier.label(order.id)

    @step(order=3)
    async def dispatch(self, pick: str, label: str) -> str:
        return await self.carrier.book(label, pick)

    # Each compensation finds what to undo by the order. So it can run `always`, also when a call
    # failed and nobody knows whether it took effect.

    @compensate(pay, always=True)
    async def refund(self, order: Order) -> None:
        # With no answer yet, the customer may or may not have paid. The gateway knows.
        await self.gateway.cancel_or_refund(order.id)

    @compensate(pick, always=True)
    async def put_back(self, order: Order) -> None:
        await self.warehouse.put_back(order.id)

    @compensate(label, always=True)
    async def void_label(self, order: Order) -> None:
        await self.carrier.void(order.id)

    @compensate(dispatch, always=True)
    async def call_off(self, label: str) -> None:
        await self.carrier.call_off(label)


async def webhook(runtime: axil.Runtime, body: dict[str, Any]) -> bool:
    """What a web handler does, in any process, once it has checked the gateway's signature."""
    id = f"fulfilment-{body['order']}"
    if body["status"] == "paid":
        return await runtime.complete_step(id, "payment", Payment(body["payment"]))
    return await runtime.fail_step(id, "payment", body["status"])


# Fakes of the other services. Repeating any call changes nothing.


class Gateway:
    def __init__(self) -> None:
        self.payments: dict[str, int] = {}

    async def request(self, order_id: str, cents: int) -> None:
        self.payments[order_id] = cents

    async def cancel_or_refund(self, order_id: str) -> None:
        self.payments.pop(order_id, None)

    def settle(self, order_id: str, status: str) -> dict[str, Any]:
        """The customer pays, or fails to. Returns the body of the webhook."""
        if status != "paid":
            del self.payments[order_id]
        return {"order": order_id, "status": status, "payment": f"payment-{order_id}"}


class Warehouse:
    def __init__(self) -> None:
        self.picked: set[str] = set()

    async def pick(self, order_id: str) -> str:
        self.picked.add(order_id)
        return f"box-{order_id}"

    async def put_back(self, order_id: str) -> None:
        self.picked.discard(order_id)


class Carrier:
    def __init__(self) -> None:
        self.labels: dict[str, str] = {}
        self.collections: dict[str, str] = {}

    async def label(self, order_id: str) -> str:
        return self.labels.setdefault(order_id, f"label-{order_id}")

    async def void(self, order_id: str) -> None:
        self.labels.pop(order_id, None)

    async def book(self, label: str, box: str) -> str:
        self.collections[label] = box
        return f"collection-{label}"

    async def call_off(self, label: str) -> None:
        self.collections.pop(label, None)


def make() -> Fulfilment:
    return Fulfilment(Gateway(), Warehouse(), Carrier())


async def main() -> None:
    service = make()
    async with axil.connect(os.getenv("AXIL_URL") or "memory://", services=[service]) as runtime:
        for outcome in ("paid", "insufficient funds"):
            order = Order(uuid4().hex, cents=4990)
            id = await runtime.start(Fulfilment, order, id=f"fulfilment-{order.id}")
            async with runtime.subscribe(id) as entries:
                await anext(entry async for entry in entries if entry.kind == "run.waiting")

            body = service.gateway.settle(order.id, outcome)
            first, repeat = await webhook(runtime, body), await webhook(runtime, body)
            run = await runtime.wait(id)
            print(f"{outcome}: {run.status} (webhook counted: {first}, its repeat: {repeat})")
    print(f"payments: {len(service.gateway.payments)}, picked: {len(service.warehouse.picked)}")
    print(f"collections booked: {len(service.carrier.collections)}")


if __name__ == "__main__":
    asyncio.run(main())
