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
from axil.demo.samples import Checkout, Gift, OpenShop, Publish, Purchase, Renew, World
from axil.demo.worker import url_in
from axil.ui import Authorize, dashboard
from axil.ui.server import serve

_BOOKS = ["Middlemarch", "Moby-Dick", "Persuasion", "Frankenstein", "Walden", "Dracula"]
_FATES = {"fine": 12, "flaky": 3, "declined": 2, "unreachable": 1}
_MAX_ORDERS = 5000
"""So that a demo which is left running does not fill the disk."""


def services(world: World) -> list[object]:
    return [cls(world) for cls in (Checkout, Gift, Publish, Renew, OpenShop, samples.Loyalty)]


def purchase(number: int, fate: str) -> Purchase:
    chance = random.Random(number)
    books = chance.sample(_BOOKS, chance.randint(1, 3))
    return Purchase(number, f"customer-{number % 97}", books, Decimal("18.50") * len(books), fate)


async def seed(runtime: axil.Runtime, world: World) -> None:
    """Leave something to mend for each action, and then end the outage."""

    async def order(number: int, fate: str) -> str:
        return await runtime.start(Checkout, purchase(number, fate), id=f"order-{number}")

    fates = ["fine", "flaky", "fine", "declined", "fine", "garbled", "unreachable"]
    ids = [
        await order(number, fate)
        for number, fate in zip(range(1001, 1014), fates * 2, strict=False)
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
    world.outage, world.latency = False, 0.8


async def _keep_busy(runtime: axil.Runtime) -> None:
    for number in range(1016, 1016 + _MAX_ORDERS):
        [fate] = random.choices(list(_FATES), list(_FATES.values()))
        if number % 9:
            await runtime.start(Checkout, purchase(number, fate), id=f"order-{number}")
        else:
            await runtime.start(Renew, purchase(number, fate), id=f"renewal-{number}")
        await anyio.sleep(random.uniform(1, 3))


async def show(listener: socket.socket, authorize: Authorize, ready: Callable[[], None]) -> None:
    world = World()

    async def live(runtime: axil.Runtime) -> None:
        await seed(runtime, world)
        ready()
        await _keep_busy(runtime)

    with tempfile.TemporaryDirectory(prefix="axil-demo-") as folder:
        async with (
            axil.connect(url_in(Path(folder)), services=services(world), drain=0) as runtime,
            anyio.create_task_group() as tasks,
        ):
            app = dashboard(runtime, authorize=authorize, title="Sample data")
            await serve(app, listener, lambda: tasks.start_soon(live, runtime))
            tasks.cancel_scope.cancel()
