"""Writes the fixtures of a new stored format: `python -m tests.stored.make FOLDER`.

Those of a released format are never written again.
"""

import asyncio
import multiprocessing
import os
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import axil
from axil import Event
from axil.core import failures
from tests.servers import fresh_database
from tests.stored.shop import OPTIONS, Checkout, Ledger, Order

ROOT = str(Path(__file__).parents[2])
STATUSES = [status.value for status in axil.RunStatus if status != "pending"]


async def until(condition):
    async with asyncio.timeout(60):
        while not await condition():
            await asyncio.sleep(0.02)


async def fill(url):
    checkout, ledger, clear = Checkout(True), Ledger(True), OPTIONS | {"encryption_keys": []}
    async with axil.connect(url, services=[checkout, ledger], **clear) as runtime:
        for case in [*STATUSES, "waiting-behind"]:
            await runtime.start(Checkout, Order(case), id=case)
        for case in ("handled", "dead"):
            await runtime.publish(Event("paid", Order(case), id=case))
        await runtime.publish(Event("shipped", Order("held")))

        async def ready():
            statuses = [(await runtime.get(case)).status for case in STATUSES]
            hung = {("running", "charge"), ("compensating", "release")} <= set(checkout.calls)
            return statuses == STATUSES and hung and ledger.seen and await runtime.dead_letters()

        await until(ready)
        await asyncio.sleep(0.5)
        os._exit(0)  # As a crash, so that two runs are left in the middle of a call.


async def add_unclaimed(url):
    async with axil.connect(url, worker=False, **OPTIONS) as runtime:
        await runtime.start(Checkout, Order("encrypted"), id="encrypted")
        await runtime.publish(Event("paid", Order("undelivered")))
        await runtime.publish(Event("paid", Order("handled"), id="handled"))


def crash(url):
    storable = failures.storable  # Tracebacks are stored, and should not name this checkout.
    failures.storable = lambda text, *limit: storable(text.replace(ROOT, "."), *limit)
    asyncio.run(fill(url))


def populate(url):
    process = multiprocessing.get_context("spawn").Process(target=crash, args=(url,))
    process.start()
    process.join()
    assert process.exitcode == 0
    asyncio.run(add_unclaimed(url))


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir()
    with tempfile.TemporaryDirectory() as scratch:
        populate(f"sqlite:///{scratch}/axil.db")
        with closing(sqlite3.connect(f"{scratch}/axil.db")) as db:
            (folder / "sqlite.sql").write_text("\n".join(db.iterdump()) + "\n")
    with fresh_database() as url:
        populate(url)
        command = ["pg_dump", "--no-owner", "--no-privileges", "--inserts", url]
        lines = subprocess.check_output(command, text=True).splitlines()
        kept = [line for line in lines if line and not line.startswith(("--", "\\"))]
        (folder / "postgres.sql").write_text("\n".join(kept) + "\n")
