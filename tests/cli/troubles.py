"""Runs whose outcomes are unknown in each way, for the commands and the dashboard alike."""

from decimal import Decimal

from axil import Reject, Wait, compensate, lookup, retry, saga, step
from tests.engine.processes import until

DETAILS = {"code": "<b>[red]51\x1b[2J", "limit": Decimal("20.00"), "at": "amqp://me:hunter2@mq"}


class Shop:
    """`calls` lists the compensations and the later steps that have run."""

    def __init__(self, calls):
        self.calls = calls

    @step(order=1)
    async def reserve(self) -> None: ...

    @step(order=2, settle=0)
    async def charge(self) -> int:
        raise RuntimeError("502 Bad Gateway")

    @step(order=3)
    async def ship(self, charge: int | None) -> None:
        self.calls.append(f"ship {charge}")

    @compensate(reserve, always=True)
    async def release(self) -> None: ...

    @compensate("charge")
    async def refund(self, charge: int) -> None:
        self.calls.append(f"refund {charge}")


@saga("unknown")
class Unknown(Shop): ...


@saga("unknown")
class Mended(Shop):
    """A later deploy of `Unknown`."""

    @lookup("charge")
    async def find(self) -> int:
        return 5


@saga("resultless")
class Resultless(Shop):
    @compensate("charge")
    async def refund(self) -> None:
        self.calls.append("refund")


@saga("unsure")
class Unsure(Shop):
    @lookup("charge")
    @retry(attempts=1)
    async def find(self) -> int:
        raise ConnectionError("the bank's search is down")


@saga("settling")
class Settling(Mended):
    @step(order=2, settle=3600)
    async def charge(self) -> int:
        raise TimeoutError("no answer")


@saga("optional")
class Optional(Shop):
    @step(order=2, optional=True, settle=0)
    async def charge(self) -> int:
        raise RuntimeError("502 Bad Gateway")


@saga("irreversible")
class Irreversible:
    @step
    async def charge(self) -> None:
        raise RuntimeError("502 Bad Gateway")


@saga("family")
class Family:
    @step(saga=Irreversible)
    async def inner(self) -> None: ...


@saga("late")
class Late(Shop):
    @step(order=2, wait=Wait(int, timeout=0.01))
    async def charge(self) -> None: ...


@saga("failing")
class Failing(Shop):
    @step(order=2)
    async def charge(self) -> int:
        raise Reject("declined", details=DETAILS)

    @compensate("reserve", always=True)
    @retry(attempts=20, delay=3600, max_delay=3600)
    async def release(self) -> None:
        raise ConnectionError("the warehouse is down")


def services(calls):
    shops = (Unknown, Resultless, Unsure, Settling, Optional, Late, Failing)
    return [*(cls(calls) for cls in shops), Irreversible, Family]


def prepare(runtime, cls, id="r"):
    """Start a run on a blocking runtime, and bring it to its trouble."""

    def count(kind):
        return [entry.kind for entry in runtime.history(id)].count(kind)

    runtime.start(cls, id=id)
    if cls is Settling:
        until(lambda: count("lookup.delayed"))
    elif cls is Failing:
        for failures in range(1, 9):
            until(lambda failures=failures: count("compensation.retrying") == failures)
            if failures < 8:
                runtime.retry_step(id, "reserve")
    else:
        runtime.wait(id, timeout=60)
    if cls is Late:
        runtime.resolve(id, "charge", "refunded by transfer", compensation=True)
        runtime.wait(id, timeout=60)
        runtime.complete_step(id, "charge", 7)
        until(lambda: runtime.get(id).status == "stuck")
