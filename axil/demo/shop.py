"""The demo's saga, and the outside world that it acts on."""

from collections.abc import Iterator
from pathlib import Path
from uuid import uuid4

import anyio
import attrs

from axil import Context, Reject, compensate, lookup, saga, step

_LATENCY = 0.15
"""The seconds that each pretended call takes, so that the eye can follow the demo."""


@attrs.frozen
class ShopOrder:
    id: str
    books: int
    dollars: int
    declined: bool = False
    answer_lost: bool = False
    """The bank takes the money and never answers, so that the kill falls at the worst moment."""


class Ledger:
    """Stands in for a warehouse, a bank and an order service. Its files outlive a kill."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def record(self, order: ShopOrder, kind: str, key: str) -> None:
        """Record an effect. The bank charges each time, and the others act once for each key."""
        copy = uuid4() if kind == "charge" else "only"
        (self._folder / f"{order.id}.{kind}.{key}.{copy}").touch()

    def has(self, key: str) -> bool:
        return any(self._entries(key))

    def erase(self, key: str) -> None:
        for entry in self._entries(key):
            entry.unlink(missing_ok=True)

    def count(self, order: ShopOrder, kind: str) -> int:
        return len(list(self._folder.glob(f"{order.id}.{kind}.*")))

    def _entries(self, key: str) -> Iterator[Path]:
        return self._folder.glob(f"*.{key}.*")


@saga("checkout")
class Checkout:
    def __init__(self, ledger: Ledger) -> None:
        self.ledger = ledger

    @step("reserve-inventory")
    async def reserve(self, order: ShopOrder, ctx: Context) -> str:
        await anyio.sleep(_LATENCY)
        self.ledger.record(order, "hold", ctx.step_key)
        return f"{order.books} books held"

    @step("charge-payment", settle=_LATENCY)
    async def charge(self, order: ShopOrder, ctx: Context) -> str:
        await anyio.sleep(_LATENCY)
        if order.declined:
            raise Reject("card declined")
        self.ledger.record(order, "charge", ctx.step_key)
        if order.answer_lost:
            await anyio.sleep_forever()
        return f"${order.dollars} charged"

    @step("create-order")
    async def create(self, order: ShopOrder, ctx: Context) -> str:
        await anyio.sleep(_LATENCY)
        self.ledger.record(order, "order", ctx.step_key)
        return "order placed"

    @lookup(charge)
    async def find_charge(self, order: ShopOrder, ctx: Context) -> str:
        await anyio.sleep(_LATENCY)
        if not self.ledger.has(ctx.step_key):
            raise Reject("the bank has no such charge")
        return f"${order.dollars} charged, and only once"

    @compensate(reserve, always=True)
    async def release(self, ctx: Context) -> None:
        await anyio.sleep(_LATENCY)
        self.ledger.erase(ctx.step_key)

    @compensate(charge)
    async def refund(self, ctx: Context) -> None:
        await anyio.sleep(_LATENCY)
        self.ledger.erase(ctx.step_key)
