"""Take a return: wait up to 14 days for the parcel, inspect it, and refund.

One parcel is fine and one is damaged. For a parcel that never comes, see
tests/test_examples.py, which lets the 14 days pass in virtual time.

    python examples/returns.py

It runs in memory, unless AXIL_URL names a store.
"""

import asyncio
import os
from dataclasses import dataclass
from datetime import timedelta
from uuid import uuid4

import axil
from axil import Reject, Wait, compensate, retry, saga, step


@dataclass(frozen=True)
class Claim:
    id: str
    cents: int


@dataclass(frozen=True)
class Parcel:
    condition: str


@saga("return")
class Return:
    def __init__(self, depot: "Depot", accounts: "Accounts") -> None:
        self.depot, self.accounts = depot, accounts

    @step("receive-parcel", wait=Wait(Parcel, timeout=timedelta(days=14)))
    async def receive(self, claim: Claim) -> None:
        await self.depot.issue_label(claim.id)

    @step
    async def inspect(self, receive: Parcel) -> None:
        if receive.condition != "as new":
            raise Reject(f"the goods are {receive.condition}")

    @step
    @retry(attempts=5)
    async def refund(self, claim: Claim) -> int:
        return await self.accounts.credit(claim.id, claim.cents)

    @compensate(receive)
    async def turn_down(self, claim: Claim, receive: Parcel | None) -> None:
        # After 14 days this runs with None. If the parcel comes later still, it runs with that.
        await self.depot.void_label(claim.id)
        if receive is not None:
            await self.depot.send_back(claim.id)

    @compensate(refund, always=True)
    async def take_back(self, claim: Claim) -> None:
        await self.accounts.cancel_credit(claim.id)


# Fakes of the other services. Repeating any call changes nothing.


class Depot:
    def __init__(self) -> None:
        self.labels: set[str] = set()
        self.sent_back: set[str] = set()

    async def issue_label(self, id: str) -> None:
        self.labels.add(id)

    async def void_label(self, id: str) -> None:
        self.labels.discard(id)

    async def send_back(self, id: str) -> None:
        self.sent_back.add(id)


class Accounts:
    def __init__(self) -> None:
        self.credits: dict[str, int] = {}

    async def credit(self, id: str, cents: int) -> int:
        return self.credits.setdefault(id, cents)

    async def cancel_credit(self, id: str) -> None:
        self.credits.pop(id, None)


def make() -> Return:
    return Return(Depot(), Accounts())


async def main() -> None:
    service = make()
    async with axil.connect(os.getenv("AXIL_URL") or "memory://", services=[service]) as runtime:
        for condition in ("as new", "damaged"):
            claim = Claim(uuid4().hex, cents=7500)
            id = await runtime.start(Return, claim, id=f"return-{claim.id}")

            # The depot scans the parcel, as a rule days later. An early answer is kept too.
            await runtime.complete_step(id, "receive-parcel", Parcel(condition))
            run = await runtime.wait(id)
            print(f"{condition}: {run.status}", *([f"({run.error.message})"] if run.error else []))
    print(f"refunded: {sum(service.accounts.credits.values()) / 100:.2f}")
    print(f"parcels sent back: {len(service.depot.sent_back)}")


if __name__ == "__main__":
    asyncio.run(main())
