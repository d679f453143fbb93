"""Every option there is, under names that each diagram language could mistake for syntax."""

from dataclasses import dataclass
from datetime import timedelta

import axil
from axil import Context, Event, Wait, checkpoint, compensate, inbox, on_event, outbox, retry, step

NAMES = [
    'say "hi" [now] {x|y}',
    "出荷 (склад) شحن",
    "<b>bold</b> &amp; #35; a\\nb\\",
    "end",
    "`%%` *a* _b_ $$x$$ fa:fa-car",
    "1. direction TB --> x; \\N",
]


@dataclass
class Order:
    id: str


@axil.saga("child 'saga'")
class Child:
    @step
    async def only(self, text: str) -> int: ...


@axil.saga('order "🙂" ]', key=lambda order: order.id, retired=["gone <i>"])
@axil.timeout(timedelta(days=3))
@on_event('placed "a" [b]')
class Everything:
    """Uses every option."""

    @step(NAMES[0], order=1, was=["old"], delay=5, rejects=KeyError, settle=120)
    @retry(None, manual=True, on=OSError)
    @axil.timeout(30)
    async def a(self, order: Order, ctx: Context) -> int: ...

    @step(NAMES[1], order=1, wait=Wait(int, timeout=90, success="paid", failure="отказ"))
    @outbox(emits="charge")
    def b(self) -> None: ...

    @step(NAMES[2], order=2, each=lambda a: range(a), rejects=[lambda e: False], settle=0)
    @checkpoint
    async def c(self, item: int) -> str: ...

    @step(NAMES[3], order=3, optional=True, when=lambda b: b > 0, saga=Child)
    async def d(self) -> str: ...

    @step(NAMES[4], order=4, pivot=True)
    async def e(self) -> None: ...

    @step(NAMES[5], order=5)
    @outbox(emits=["done", "出荷.済み"])
    async def f(self) -> None: ...

    @compensate(a)
    async def 取消(self, a: int | None) -> None: ...

    @axil.lookup(a)
    @axil.timeout(3)
    async def find(self, ctx: Context) -> int: ...

    @compensate("gone <i>", always=True)
    async def restore(self) -> None: ...

    @compensate(b, always=True, wait=Wait(timeout=60))
    @axil.transaction
    def refund(self) -> None: ...


class Payments:
    @inbox(ttl=timedelta(days=9))
    @on_event("charge")
    def charge(self, event: Event[Order]) -> None:
        axil.emit(Event("paid", 1))

    @inbox
    @outbox
    @on_event("done")
    def reorder(self, order: Order):
        return {"events": [{"type": 'placed "a" [b]', "payload": order}]}

    @axil.transaction
    def balance(self) -> int: ...
