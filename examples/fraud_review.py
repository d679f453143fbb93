"""Check a transfer for fraud. A risky one waits up to two days for a person to review it.

    python examples/fraud_review.py

It runs in memory, unless AXIL_URL names a store.
"""

import asyncio
import os
from dataclasses import dataclass
from datetime import timedelta
from uuid import uuid4

import axil
from axil import Context, Wait, compensate, saga, step


@dataclass(frozen=True)
class Transfer:
    id: str
    cents: int


@dataclass(frozen=True)
class Approval:
    note: str


@saga("fraud-check")
class FraudCheck:
    def __init__(self, bank: "Bank", desk: "Desk") -> None:
        self.bank, self.desk = bank, desk

    @step
    async def hold(self, transfer: Transfer) -> None:
        await self.bank.hold(transfer.id, transfer.cents)

    @step
    async def score(self, transfer: Transfer) -> float:
        return min(1.0, transfer.cents / 1_000_000)

    @step(when=lambda score: score >= 0.5, wait=Wait(Approval, timeout=timedelta(days=2)))
    async def review(self, transfer: Transfer, ctx: Context) -> None:
        await self.desk.open_case(transfer.id, ctx.token)

    @step
    async def settle(self, transfer: Transfer, review: Approval | None) -> str:
        await self.bank.settle(transfer.id)
        return review.note if review else "low risk"

    @compensate(hold, always=True)  # `always`: also when the call's outcome is unknown.
    async def release(self, transfer: Transfer) -> None:
        await self.bank.release(transfer.id)

    @compensate(review, always=True)
    async def withdraw(self, transfer: Transfer) -> None:
        await self.desk.close_case(transfer.id)

    @compensate(settle, always=True)
    async def reverse(self, transfer: Transfer) -> None:
        await self.bank.reverse(transfer.id)


# Fakes of the other services. Repeating any call changes nothing.


class Bank:
    def __init__(self) -> None:
        self.held: dict[str, int] = {}
        self.settled: dict[str, int] = {}

    async def hold(self, id: str, cents: int) -> None:
        self.held[id] = cents

    async def release(self, id: str) -> None:
        self.held.pop(id, None)

    async def settle(self, id: str) -> None:
        if id in self.held:
            self.settled[id] = self.held.pop(id)

    async def reverse(self, id: str) -> None:
        if id in self.settled:
            self.held[id] = self.settled.pop(id)


class Desk:
    def __init__(self) -> None:
        self.cases: dict[str, str] = {}

    async def open_case(self, id: str, token: str) -> None:
        self.cases[id] = token

    async def close_case(self, id: str) -> None:
        self.cases.pop(id, None)


def make() -> FraudCheck:
    return FraudCheck(Bank(), Desk())


async def main() -> None:
    service = make()
    async with axil.connect(os.getenv("AXIL_URL") or "memory://", services=[service]) as runtime:
        run = await runtime.run(FraudCheck, Transfer(uuid4().hex, 2_500))
        print(f"25.00: {run.status}, {run.result}; review {run.steps['review'].status}")

        for cents, approved in ((600_000, True), (900_000, False)):
            transfer = Transfer(uuid4().hex, cents)
            id = await runtime.start(FraudCheck, transfer)
            async with runtime.subscribe(id) as entries:
                await anext(entry async for entry in entries if entry.kind == "run.waiting")

            # This is what the buttons of the review screen do.
            token = service.desk.cases.pop(transfer.id)
            if approved:
                await runtime.complete_step(id, "review", Approval("known payee"), token=token)
            else:
                await runtime.fail_step(id, "review", "stolen card", token=token)
            run = await runtime.wait(id)
            print(
                f"{cents / 100:.2f}: {run.status}, {run.error.message if run.error else run.result}"
            )
    print(
        f"settled: {sum(service.bank.settled.values()) / 100:.2f}, holds: {len(service.bank.held)}"
    )


if __name__ == "__main__":
    asyncio.run(main())
