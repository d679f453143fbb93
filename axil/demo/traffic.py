"""`axil demo --ui`: a shop just after an outage, with new orders coming in."""

import random
import socket
import tempfile
from collections.abc import Callable
from decimal import Decimal
from pathlib import Path

import anyio

import axil
from axil.demo import samples
from axil.demo.samples import BookCheckout, FakeServices, Gift, OpenShop, Publish, Purchase, Renew
from axil.demo.worker import url_in
from axil.ui import Authorize, dashboard
from axil.ui.server import serve

_BOOKS = ["Middlemarch", "Moby-Dick", "Persuasion", "Frankenstein", "Walden", "Dracula"]
_SCENARIOS = {"fine": 12, "flaky": 3, "declined": 2, "unreachable": 1}
_MAX_ORDERS = 5000
"""The orders stop here, so that a demo which is left running does not fill the disk."""


def services(fakes: FakeServices) -> list[object]:
    return [cls(fakes) for cls in (BookCheckout, Gift, Publish, Renew, OpenShop, samples.Loyalty)]


def purchase(number: int, scenario: str) -> Purchase:
    chance = random.Random(number)
    books = chance.sample(_BOOKS, chance.randint(1, 3))
    return Purchase(
        number, f"customer-{number % 97}", books, Decimal("18.50") * len(books), scenario
    )


async def seed(runtime: axil.Runtime, fakes: FakeServices) -> None:
    """Create a run or a dead letter for each action of the dashboard, and end the outage."""

    async def order(number: int, scenario: str) -> str:
        return await runtime.start(BookCheckout, purchase(number, scenario), id=f"order-{number}")

    scenarios = ["fine", "flaky", "fine", "declined", "fine", "garbled", "unreachable"]
    ids = [
        await order(number, scenario)
        for number, scenario in zip(range(1001, 1014), scenarios * 2, strict=False)
    ]
    ids += [
        await runtime.start(Publish, "Middlemarch", id="audiobook-middlemarch"),
        await runtime.start(Gift, "customer-31", id="gift-1001"),
        await runtime.start(OpenShop, "corner-books", id="shop-corner-books"),
        await runtime.start(Renew, purchase(1014, "fine"), id="renewal-1014"),
    ]
    await order(1015, "risky")
    for number in (1001, 1003):
        await runtime.publish(axil.Event("order.placed", purchase(number, "fine")))
    for id in ids:
        await runtime.wait(id)
    while (await runtime.outbox_lag()).pending:
        await anyio.sleep(0.05)
    fakes.outage, fakes.latency = False, 0.8


async def _keep_busy(runtime: axil.Runtime) -> None:
    for number in range(1016, 1016 + _MAX_ORDERS):
        [scenario] = random.choices(list(_SCENARIOS), list(_SCENARIOS.values()))
        if number % 9:
            await runtime.start(BookCheckout, purchase(number, scenario), id=f"order-{number}")
        else:
            await runtime.start(Renew, purchase(number, scenario), id=f"renewal-{number}")
        await anyio.sleep(random.uniform(1, 3))


async def show(listener: socket.socket, authorize: Authorize, ready: Callable[[], None]) -> None:
    fakes = FakeServices()

    async def live(runtime: axil.Runtime) -> None:
        await seed(runtime, fakes)
        ready()
        await _keep_busy(runtime)

    with tempfile.TemporaryDirectory(prefix="axil-demo-") as folder:
        async with (
            axil.connect(url_in(Path(folder)), services=services(fakes), drain=0) as runtime,
            anyio.create_task_group() as tasks,
        ):
            app = dashboard(runtime, authorize=authorize, title="Sample data")
            await serve(app, listener, lambda: tasks.start_soon(live, runtime))
            tasks.cancel_scope.cancel()
