"""The sagas and handlers of `axil demo --ui`. An order's `scenario` says what goes wrong."""

import random
from datetime import timedelta
from decimal import Decimal
from typing import Any

import anyio
import attrs

from axil import (
    Context,
    Event,
    Reject,
    Wait,
    checkpoint,
    compensate,
    inbox,
    lookup,
    on_event,
    retry,
    saga,
    step,
)


@attrs.define
class FakeServices:
    """The services that the samples call. Their outage ends, so stuck runs can be fixed."""

    outage: bool = True
    latency: float = 0.03
    charges: dict[str, dict[str, Any]] = attrs.Factory(dict)

    async def call(self, key: str = "") -> None:
        """Pretend to call a service. A real one would use the step's `key` to do or undo once."""
        await anyio.sleep(self.latency * random.uniform(0.3, 1.7))

    async def call_fragile(self, service: str) -> None:
        await self.call()
        if self.outage:
            raise ConnectionError(f"{service} answered 503 Service Unavailable")


@attrs.frozen
class Purchase:
    number: int
    customer: str
    books: list[str]
    total: Decimal
    scenario: str = "fine"


class _Sample:
    def __init__(self, fakes: FakeServices) -> None:
        self.fakes = fakes


@saga("checkout")
class BookCheckout(_Sample):
    @step("reserve-inventory", order=1)
    async def reserve(self, order: Purchase, ctx: Context) -> dict[str, Any]:
        await self.fakes.call(ctx.step_key)
        return {"hold": f"hold-{order.number}", "books": len(order.books)}

    @step("score-risk", order=1)
    async def score(self, order: Purchase) -> float:
        await self.fakes.call()
        return 0.87 if order.scenario == "risky" else 0.04

    @step(order=2, when=lambda score: score > 0.5, wait=Wait(bool, timeout=timedelta(days=2)))
    async def review(self) -> None:
        await self.fakes.call()

    @step("charge-payment", order=3)
    @retry(attempts=3)
    async def charge(self, order: Purchase, ctx: Context) -> dict[str, Any]:
        await self.fakes.call()
        if order.scenario == "declined":
            raise Reject("card declined", details={"code": "insufficient_funds"})
        payment = {"payment": f"pay-{order.number}", "amount": order.total}
        if order.scenario == "flaky":
            self.fakes.charges[ctx.step_key] = payment
            raise TimeoutError("the bank did not answer in time")
        return payment

    @lookup(charge)
    async def find_charge(self, ctx: Context) -> dict[str, Any]:
        await self.fakes.call(ctx.step_key)
        if ctx.step_key not in self.fakes.charges:
            raise Reject("the bank has no such charge")
        return self.fakes.charges[ctx.step_key]

    @step("book-courier", order=4)
    async def book(self, order: Purchase, ctx: Context) -> str:
        await self.fakes.call(ctx.step_key)
        if order.scenario == "unreachable":
            raise Reject("no courier serves this address")
        return f"parcel-{order.number}"

    @step("send-receipt", order=5, optional=True)
    async def receipt(self, order: Purchase) -> None:
        await self.fakes.call()
        if order.scenario == "garbled":
            raise ValueError("the mail service's reply was not JSON")

    @compensate(reserve, always=True)
    async def release(self, ctx: Context) -> None:
        await self.fakes.call(ctx.step_key)

    @compensate(charge)
    @retry(attempts=3, delay=0.1)
    async def refund(self, charge: dict[str, Any]) -> None:
        await self.fakes.call_fragile("The bank's refund service")

    @compensate(book, always=True)
    async def unbook(self, ctx: Context) -> None:
        await self.fakes.call(ctx.step_key)


@saga("send-gift-card")
class Gift(_Sample):
    """The card's issuer cannot be asked what it did, so a person must resolve any error."""

    @step("issue-card")
    async def issue(self, customer: str) -> str:
        await self.fakes.call()
        if self.fakes.outage:
            raise RuntimeError("The card issuer answered 502 Bad Gateway")
        return f"card-for-{customer}"

    @compensate(issue)  # axil: ignore[undo-skipped] It is here to be resolved by hand.
    async def void(self, issue: str) -> None:
        await self.fakes.call()


@saga("publish-audiobook")
class Publish(_Sample):
    @step(each=lambda title: list(range(1, 7)))
    @checkpoint("encoded")
    async def encode(self, title: str, item: int) -> str:
        await self.fakes.call()
        return f"chapter-{item}.opus"

    @step
    async def upload(self) -> None:
        await self.fakes.call_fragile("The file store")

    @step
    async def announce(self) -> None:
        await self.fakes.call()

    @compensate(encode, always=True)
    async def delete(self, title: str, item: int) -> None:
        await self.fakes.call()

    @compensate(upload, always=True)
    async def withdraw(self, title: str) -> None:
        await self.fakes.call()


@saga("renew-subscription")
class Renew(_Sample):
    @step("pick-book")
    async def pick(self, order: Purchase) -> str:
        await self.fakes.call()
        return order.books[0]

    @step("place-order", saga=BookCheckout)
    async def place(self, order: Purchase) -> Purchase:
        return order

    @step("extend-term")
    async def extend(self) -> None:
        await self.fakes.call()


@saga("open-shop")
class OpenShop(_Sample):
    """A wider graph, with a point of no return."""

    @step("create-account")
    async def account(self, name: str) -> str:
        await self.fakes.call()
        return name

    @step("verify-bank", after=[account])
    async def bank(self) -> None:
        await self.fakes.call()

    @step("import-catalog", after=[account])
    async def catalog(self) -> int:
        await self.fakes.call()
        return 1840

    @step("reserve-domain", after=[account])
    async def domain(self) -> None:
        await self.fakes.call()

    @step("build-index", after=[catalog])
    async def index(self) -> None:
        await self.fakes.call()

    @step("issue-certificate", after=[domain])
    async def certificate(self) -> None:
        await self.fakes.call()

    @step("go-live", after=[bank, index, certificate], pivot=True)
    async def launch(self) -> None:
        await self.fakes.call()

    @compensate(account, always=True)
    async def close(self, name: str) -> None:
        await self.fakes.call()


class Loyalty(_Sample):
    @inbox
    @on_event("order.placed")
    @retry(attempts=2, delay=0.05)
    async def award(self, event: Event[Purchase]) -> None:
        if self.fakes.outage:
            raise ConnectionError("The points service answered 503 Service Unavailable")
