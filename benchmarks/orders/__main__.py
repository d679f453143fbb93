"""The command. It exits with 1 if any books are wrong, or a run with lookups is stuck."""

import argparse
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import anyio
from rich.console import Console
from rich.table import Table

from benchmarks import orders
from benchmarks.orders.mocks import SERVICES
from benchmarks.orders.trial import SAGAS, Plan, Report, trial
from benchmarks.stores import SQLITE
from tests.servers import PrivatePostgres


@contextmanager
def _postgres() -> Iterator[str]:
    with PrivatePostgres() as server:
        yield server.url


STORES = {"sqlite": SQLITE.fresh, "postgres": _postgres}


def _show(title: str, report: Report) -> None:
    runs, injected = Table(title, *report.runs), Table("Injected", "")
    for name in next(iter(report.runs.values())):
        runs.add_row(name, *(f"{figures[name]:,}" for figures in report.runs.values()))
    for name, number in report.injected.items():
        injected.add_row(name, f"{number:,}")
    Console().print(runs, injected)


def main() -> None:
    parser = argparse.ArgumentParser(description=orders.__doc__.partition("\n")[0])
    parser.add_argument("--seed", type=int)
    parser.add_argument("--orders", type=int, help="for each saga, on each store")
    parser.add_argument("--kills", type=int, help="how often some of the workers are killed")
    parser.add_argument("--stores", nargs="+", choices=list(STORES), default=list(STORES))
    parser.add_argument("--sagas", nargs="+", choices=SAGAS)
    parser.add_argument(
        "--queued",
        nargs="*",
        choices=list(SERVICES.values()),
        help="the services that may drop a connection at once, and commit later",
    )
    parser.add_argument("--lease", type=float, help="in seconds, in place of axil's default")
    options = {
        name: value for name, value in vars(parser.parse_args()).items() if value is not None
    }
    stores = options.pop("stores")
    plan = Plan(**options)
    if plan.orders < 1 or plan.kills < 0:
        parser.error("--orders is at least 1, and --kills at least 0")
    faults = []
    for store in stores:
        with STORES[store]() as url:
            report = anyio.run(trial, url, plan)
        _show(f"Seed {plan.seed}, on {store}", report)
        faults += [f"On {store}, {fault}" for fault in report.faults[:20]]
    if faults:
        sys.exit("\n".join(faults))


if __name__ == "__main__":
    main()
