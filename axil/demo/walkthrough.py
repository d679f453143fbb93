"""Three checkouts. This process only starts and watches them; workers are other processes."""

import asyncio
import signal
import tempfile
from pathlib import Path

from rich.console import Console

import axil
from axil.demo import worker
from axil.demo.display import Display
from axil.demo.shop import Checkout, Ledger, ShopOrder
from axil.runtime.subscription import Subscription

PAID = ShopOrder("order-1", books=2, dollars=40)
DECLINED = ShopOrder("order-2", books=5, dollars=95, declined=True)
CUT_OFF = ShopOrder("order-3", books=3, dollars=60, answer_lost=True)

_PATIENCE = 60


def play(console: Console) -> None:
    with tempfile.TemporaryDirectory(prefix="axil-demo-") as folder:
        try:
            asyncio.run(_until_stopped(Display(console), Path(folder)))
        except asyncio.CancelledError:
            raise SystemExit(128 + signal.SIGTERM) from None
        except TimeoutError:
            raise axil.AxilError(f"The demo did not finish within {_PATIENCE} s.") from None


async def _until_stopped(display: Display, folder: Path) -> None:
    # asyncio turns Ctrl-C into a cancel. SIGTERM needs the same, or it would leave the folder.
    loop, task = asyncio.get_running_loop(), asyncio.current_task()
    assert task is not None
    previous = signal.signal(signal.SIGTERM, lambda *_: loop.call_soon_threadsafe(task.cancel))
    try:
        async with asyncio.timeout(_PATIENCE):
            await _run_checkouts(display, folder)
    finally:
        signal.signal(signal.SIGTERM, previous)


async def _run_checkouts(display: Display, folder: Path) -> None:
    ledger = Ledger(folder)
    display.opening()
    async with (
        axil.connect(worker.url_in(folder), worker=False) as runtime,
        runtime.subscribe(saga=Checkout) as entries,
    ):
        async with worker.running(folder) as pid:
            display.heading(1, "Every step succeeds")
            await runtime.start(Checkout, PAID, id=PAID.id)
            await _show(display, entries, until="run.completed")

            display.heading(2, "The card is declined, so the run rolls back")
            await runtime.start(Checkout, DECLINED, id=DECLINED.id)
            await _show(display, entries, until="run.compensated")

            display.heading(3, "The worker is killed in the middle of the payment")
            await runtime.start(Checkout, CUT_OFF, id=CUT_OFF.id)
            await _show(display, entries, until="step.completed")
            while not ledger.count(CUT_OFF, "charge"):
                await asyncio.sleep(0.02)
            display.line(
                "running", "blue", "charge-payment", f"the bank has taken ${CUT_OFF.dollars}"
            )
        display.line("killed", "red", f"worker {pid}", "kill -9, before it heard from the bank")

        async with worker.running(folder) as pid:
            display.line("started", "blue", f"worker {pid}", "takes over when the lease runs out")
            await _show(display, entries, until="run.completed")
    display.closing(ledger, (PAID, DECLINED, CUT_OFF))


async def _show(display: Display, entries: Subscription, *, until: str) -> None:
    async for entry in entries:
        display.entry(entry)
        if entry.kind == until:
            return
