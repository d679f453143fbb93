"""What axil costs when it does little: its import, the CLI's start, an idle worker, a first run."""

import asyncio
import compileall
import subprocess
import sys
import time
from statistics import median

import axil
from benchmarks import harness, paths, workload
from benchmarks.contenders import with_axil
from benchmarks.postgres import POSTGRES
from benchmarks.stores import SQLITE

_IDLE_SECONDS = 5.0


def seconds(*words: str) -> float:
    def once() -> float:
        began = time.perf_counter()
        subprocess.run([sys.executable, *words], check=True, stdout=subprocess.DEVNULL)
        return time.perf_counter() - began

    return median(once() for _ in range(7))


def idle(url: str) -> float:
    """Return the share of a core that an idle worker uses."""
    with axil.connect(url, services=[with_axil.Checkout(workload.Shop())]):
        time.sleep(1)
        cpu = time.process_time()
        time.sleep(_IDLE_SECONDS)
        return (time.process_time() - cpu) / _IDLE_SECONDS


async def round_trip(url: str) -> float:
    """Seconds from a client's start of one run, on an idle worker, until it has the result."""
    async with paths.beside_a_worker(url) as runtime:
        found = []
        for _ in range(15):
            await asyncio.sleep(0.13)
            found.append(await paths.checkouts(runtime, 1))
        return median(found)


if __name__ == "__main__":
    compileall.compile_dir(axil.__path__[0], quiet=1)  # As pip does when it installs a wheel.
    bare = seconds("-c", "pass")
    ours, theirs = (seconds("-c", f"import {name}") - bare for name in ("axil", "dbos"))
    rows = [
        ("`import axil`", f"{ours * 1000:.0f} ms, {ours / theirs:.2f} of `import dbos`"),
        ("`axil --help`", f"{seconds('-m', 'axil', '--help') * 1000:.0f} ms"),
    ]
    for store in (SQLITE, POSTGRES):
        with store.fresh() as url:
            rows.append(
                (f"Idle worker, {store.name}", f"{harness.isolated(idle, url):.2%} of a core")
            )
            trip = asyncio.run(round_trip(url))
            rows.append((f"One run on a separate worker, {store.name}", f"{trip * 1000:.0f} ms"))
    harness.show("Footprint", ("Measure", "Result"), rows)
