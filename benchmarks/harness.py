"""Runs the workload on several contenders, each in a new process and on a fresh store.

A contender is an async context manager `open(url, shop, lanes)`. It gives `async run(order)`,
which returns once that run has ended: true if it completed, false if it was undone. To compare
others, write a module that calls `compare` with them, under `if __name__ == "__main__"`.
"""

import argparse
import asyncio
import multiprocessing
import os
import pkgutil
import platform
import resource
import sys
import time
from collections.abc import Awaitable, Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from importlib.metadata import PackageNotFoundError, version
from statistics import median
from typing import Any, TypeVar

import attrs
from rich import box
from rich.console import Console
from rich.table import Table

from benchmarks import workload
from benchmarks.stores import Store

T = TypeVar("T")
Runner = Callable[[workload.Data], Awaitable[bool]]

_WARM_UP = 20
"""Runs before the clock starts, so that imports and first connections are not measured."""


@attrs.frozen
class Contender:
    package: str
    """The distribution that is measured."""
    open: str
    """As `module:function`."""
    variant: str = ""

    @property
    def label(self) -> str:
        return f"{self.package} {version(self.package)} {self.variant}".strip()


AXIL = Contender("axil", "benchmarks.contenders.with_axil:open")
AXIL_USUAL = Contender("axil", "benchmarks.contenders.with_axil_usual:open", "usual saga")


@attrs.frozen
class Sample:
    runs_per_second: float
    cpu_per_run: float
    """Seconds, in the contender's process alone."""
    commits_per_run: float
    megabytes: float
    """The most that the process has held in memory."""


def isolated(function: Callable[..., T], *args: Any) -> T:
    """Call `function` in a new interpreter."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *args).result()


def peak_megabytes() -> float:
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6


async def drive(
    run: Runner,
    shop: workload.Shop,
    lanes: int,
    seconds: float,
    commits: Callable[[], int] = int,
) -> Sample:
    """Each lane starts a run when its last has ended. Every outcome and call count is checked."""
    started = 0

    async def one() -> None:
        nonlocal started
        number, started = started, started + 1
        if await run(workload.order(number)) == workload.refused(number):
            raise AssertionError(f"Order {number} ended in the wrong way.")

    async def lane() -> None:
        await one()
        while time.perf_counter() < began + seconds:
            await one()

    for _ in range(_WARM_UP):
        await one()
    committed, cpu, began = commits(), time.process_time(), time.perf_counter()
    await asyncio.gather(*(lane() for _ in range(lanes)))
    elapsed, cpu = time.perf_counter() - began, time.process_time() - cpu
    shop.check(started)
    runs = started - _WARM_UP
    return Sample(runs / elapsed, cpu / runs, (commits() - committed) / runs, peak_megabytes())


def _sample(
    contender: Contender, store: Store, url: str, lanes: int, seconds: float, counting: bool
) -> Sample:
    commits = store.counter(url) if counting and store.counter else int

    async def main() -> Sample:
        shop = workload.Shop()
        async with pkgutil.resolve_name(contender.open)(url, shop, lanes) as run:
            return await drive(run, shop, lanes, seconds, commits)

    return asyncio.run(main())


def sample(
    contender: Contender, store: Store, lanes: int, seconds: float, *, counting: bool = False
) -> Sample:
    with store.fresh() as url:
        return isolated(_sample, contender, store, url, lanes, seconds, counting)


def parser(description: str | None, *, lanes: bool = True) -> argparse.ArgumentParser:
    """The options that `compare` needs. A benchmark may add its own."""
    made = argparse.ArgumentParser(
        description=description, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    made.add_argument("--seconds", type=float, default=3.0, help="length of one sample")
    made.add_argument("--repeats", type=_positive, default=3, help="samples to take the median of")
    if lanes:
        made.add_argument(
            "--lanes", type=_positive, nargs="+", default=[1, 100], help="runs at once"
        )
    return made


def _positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be 1 or more, not {text}")
    return int(text)


def require(contenders: Iterable[Contender]) -> list[str]:
    """Return the contenders' labels, or exit if one of them is not installed."""
    try:
        return [contender.label for contender in contenders]
    except PackageNotFoundError as error:
        raise SystemExit(f'{error.name} is not installed. Run: pip install ".[bench]"') from None


def compare(store: Store, contenders: Sequence[Contender], options: argparse.Namespace) -> None:
    """Print a table, with the first contender's speed as a multiple of each other's."""
    labels, rows = require(contenders), []
    for lanes in options.lanes:
        # Contenders take turns, so that a change in the machine's load falls on all of them.
        rounds = [
            [sample(contender, store, lanes, options.seconds) for contender in contenders]
            for _ in range(options.repeats)
        ]
        ours = median(samples[0].runs_per_second for samples in rounds)
        for position, contender in enumerate(contenders):
            speed = median(samples[position].runs_per_second for samples in rounds)
            cpu = median(samples[position].cpu_per_run for samples in rounds)
            memory = median(samples[position].megabytes for samples in rounds)
            commits = ""
            if store.counter:  # Counting takes time, so it has a sample of its own.
                counted = sample(contender, store, lanes, options.seconds, counting=True)
                commits = f"{counted.commits_per_run:.2f}"
            ratio = f"{ours / speed:.2f}x" if position else ""
            figures = (
                f"{lanes}",
                f"{speed:,.0f}",
                ratio,
                f"{cpu * 1000:.2f}",
                commits,
                f"{memory:.0f}",
            )
            rows.append((labels[position], *figures))
    heads = ("Lanes", "Runs/s", f"{contenders[0].package} is", "CPU ms/run", "Commits/run", "MB")
    show(f"{store.name}, median of {options.repeats}", ("Contender", *heads), rows)


def show(title: str, heads: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Print a Markdown table under a line that names the machine."""
    table = Table(heads[0], box=box.MARKDOWN)
    for head in heads[1:]:
        table.add_column(head, justify="right")
    for row in rows:
        table.add_row(*row)
    machine = f"{os.cpu_count()} {platform.machine()} cores, Python {platform.python_version()}"
    Console(width=200, markup=False, highlight=False).print(f"{title} ({machine})", table)
