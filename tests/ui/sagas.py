"""Sagas that stop where a test wants them, and a world that shows what they did."""

from typing import Any

import anyio
import attrs

from axil import (
    Event,
    Reject,
    Wait,
    checkpoint,
    compensate,
    inbox,
    on_event,
    retry,
    saga,
    step,
)

NASTY = '<img src=x onerror="window.hacked=1"></pre></title></textarea>\x1b[31m\u202e{{7*7}}'
ODD = "a/../b?c=d&e#f%2F <script>\"'+ü"


@attrs.define
class World:
    down: bool = True
    why: str = "the bank is down"
    done: list = attrs.Factory(list)
    gate: anyio.Event | None = None
    """Holds up a refund until it is set."""
    turns: anyio.Semaphore | None = None
    """Lets the items of a list go one at a time."""

    def do(self, *what):
        if self.down:
            raise Reject(self.why)
        self.done.append(what)


class Service:
    def __init__(self, world):
        self.world = world


@saga("refund")
class Refund(Service):
    @step
    async def reserve(self, input: Any) -> Any:
        return input

    @step
    async def charge(self) -> str:
        return "pay-1"

    @step
    async def ship(self) -> None:
        raise Reject("no carrier")

    @compensate(reserve)
    async def release(self) -> None:
        self.world.done.append(("release",))

    @compensate(charge)
    async def give_back(self, charge: str | None) -> None:
        if self.world.gate:
            await self.world.gate.wait()
        self.world.do("refund", charge)


@saga("doubt")
class Doubt(Service):
    @step
    async def charge(self) -> str:
        raise TimeoutError("no answer")

    @compensate(charge)
    async def give_back(self, charge: str) -> None:
        self.world.do("refund", charge)


@saga("approval")
class Approval(Service):
    @step
    async def hold(self) -> None: ...

    @step(wait=Wait(int))
    async def review(self) -> None: ...

    @compensate(hold)
    async def release(self) -> None:
        self.world.done.append(("release",))


@saga("pivot")
class Pivot(Service):
    @step(pivot=True)
    async def capture(self) -> None: ...

    @step
    async def label(self) -> int:
        self.world.do("label")
        return 1


@saga("upload")
class Upload(Service):
    @step
    @checkpoint
    async def encode(self) -> None: ...

    @step
    async def copy(self) -> None: ...

    @step
    async def send(self) -> None:
        self.world.do("send")

    @compensate(encode)
    async def delete(self) -> None: ...

    @compensate(copy)
    async def uncopy(self) -> None:
        self.world.do("uncopy")


@saga("rework")
class Rework(Service):
    @step
    @checkpoint
    async def draft(self) -> None: ...

    @step(wait=Wait(int))
    async def review(self) -> None: ...


@saga("extra")
class Extra(Service):
    """Goes forward while it owes the compensation of an optional step."""

    @step
    async def book(self) -> None: ...

    @step(optional=True)
    async def insure(self) -> None:
        raise TimeoutError("no answer")

    @step(wait=True)
    async def confirm(self) -> None: ...

    @compensate(book)
    async def unbook(self) -> None: ...

    @compensate(insure, always=True)
    async def uninsure(self) -> None:
        self.world.do("uninsure")


@saga("unplanned")
class Unplanned(Service):
    @step(pivot=True)
    async def capture(self) -> None: ...

    @step(when=lambda: 1 / 0)
    async def label(self) -> None: ...


@saga("batch")
class Batch(Service):
    @step(each=lambda count: list(range(count)))
    async def pay(self, count: int, item: int) -> int:
        return item

    @compensate(pay)
    async def take_back(self, item: int) -> None:
        self.world.do("take back", item)


@saga("parent")
class Parent(Service):
    @step(saga=Refund)
    async def order(self) -> Any:
        return 1


@saga("bulk")
class Bulk(Service):
    @step(saga=Refund, each=lambda count: list(range(count)))
    async def order(self, count: int, item: int) -> Any:
        return item


@saga("account", key=lambda account: account)
class Account(Service):
    @step(wait=True)
    async def confirm(self, account: str) -> None: ...


@saga("vague")
class Vague(Service):
    @step
    async def notify(self) -> None:
        raise ValueError("half sent")


@saga(ODD)
class Odd(Service):
    @step(ODD)
    async def first(self, input: Any) -> Any:
        return input

    @step
    async def second(self) -> None:
        raise ValueError(NASTY)

    @compensate(first)
    async def undo(self) -> None:
        self.world.do("undo")


class Points(Service):
    @inbox
    @on_event("order.placed")
    @retry(attempts=1)
    async def award(self, event: Event[Any]) -> None:
        if self.world.down:
            raise ValueError(self.world.why)
        self.world.done.append(("award", event.payload))


SAGAS = (
    Rework,
    Extra,
    Unplanned,
    Refund,
    Doubt,
    Approval,
    Pivot,
    Upload,
    Batch,
    Parent,
    Bulk,
    Vague,
    Odd,
    Account,
)


def services(world, url=""):
    """Temporal has no keys."""
    return [c(world) for c in (*SAGAS, Points) if c is not Account or "temporal:" not in url]


async def until(look):
    with anyio.fail_after(60):
        while not (found := await look()):
            await anyio.sleep(0.02)
    return found


async def rest(runtime, cls, input=None, *, id):
    """Start a run, and wait until it can go no further."""
    await runtime.start(cls, input, id=id)

    async def stopped():
        run = await runtime.get(id)
        moving = ("pending", "running", "compensating", *["waiting"] * (cls in (Parent, Bulk)))
        return run.status not in moving and run

    return await until(stopped)


async def dead_letter(runtime, payload):
    await runtime.publish(Event("order.placed", payload))
    return (await until(runtime.dead_letters))[-1]
