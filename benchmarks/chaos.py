"""Money transfers on three workers, which are killed and paused while their servers restart.

    python -m benchmarks.chaos --seed 1 --transfers 20000

It starts a PostgreSQL and a broker of its own, on loopback. The seed fixes the transfers, and which
fault strikes whom after how many of them. It exits with 1 unless every run ends, the money adds
up, and each event takes effect once and in order.
"""

import argparse
import logging
import random
import signal
import sys
import time
from collections import Counter
from contextlib import suppress
from functools import partial
from typing import Any

import anyio
import anyio.to_thread
from rich.console import Console
from rich.table import Table

import axil
from benchmarks import bank
from benchmarks.workers import NO_CONNECTION, Workers, all_runs

WORKERS, LEASE = 3, 2.0
FAULTS = ["Workers killed", "Workers paused", "PostgreSQL crashes", "Broker crashes"]
IN_FLIGHT = 300
PATIENCE = 90.0
"""Seconds without progress, after which the remaining work counts as lost."""


def work(url: str, broker: str) -> None:
    logging.basicConfig(level=logging.CRITICAL)  # Clients log each refused connection as an error.
    logging.getLogger("axil").setLevel(logging.ERROR)
    services, opened = [bank.Transfer, bank.Wire, bank.Clerk], False
    options: dict[str, Any] = {"broker": broker, "app": "bank", "lease": LEASE, "concurrency": 50}
    try:
        with axil.connect(url, services=services, **options) as runtime:
            opened = True
            runtime.serve()
    except axil.StoreError:
        if opened:
            raise
        sys.exit(NO_CONNECTION)


class Cluster(Workers):
    def __init__(self, postgres: Any, broker: Any) -> None:
        super().__init__(WORKERS, work, postgres.url, broker.url)
        self._postgres, self._broker = postgres, broker

    def strike(self, fault: str, victim: int) -> None:
        worker = self.processes[victim]
        if fault == "Workers killed":
            worker.kill()
        elif fault == "Workers paused":
            worker.send_signal(signal.SIGSTOP)
            time.sleep(1.5 * LEASE)
            worker.send_signal(signal.SIGCONT)
        elif fault == "PostgreSQL crashes":
            self._postgres.restart()
        else:
            time.sleep(self._broker.settle)
            self._broker.restart()


class Storm:
    def __init__(self, seed: int, transfers: int, rounds: int) -> None:
        rng = random.Random(seed)
        self.payments = bank.payments(rng, transfers)
        kinds = rng.sample(FAULTS * rounds, len(FAULTS) * rounds)
        moments = sorted(rng.randint(1, max(transfers * 4 // 5, 1)) for _ in kinds)
        self._plan = [(at, k, rng.randrange(WORKERS)) for at, k in zip(moments, kinds, strict=True)]
        self.struck: Counter[str] = Counter()
        self.counts: dict[str, int] = {}
        self.started = self.ended = 0
        self.longest_stall = 0.0
        # A short trial starts fewer, so that each fault still finds work to disturb.
        self._window = min(IN_FLIGHT, max(transfers // 10, 1))

    async def blow(self, runtime: axil.Runtime, cluster: Cluster) -> None:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self._strike, cluster)
            waiting = iter(self.payments)
            for _ in range(16):
                tasks.start_soon(self._feed, runtime, waiting)
            await self._watch(runtime, cluster)
            tasks.cancel_scope.cancel()

    async def _feed(self, runtime: axil.Runtime, waiting: Any) -> None:
        for saga, payment in waiting:
            self.started = number = self.started + 1
            while number > min([self.ended, *(at for at, *_ in self._plan[:1])]) + self._window:
                await anyio.sleep(0.05)
            while True:
                with suppress(axil.StoreError):
                    await runtime.start(saga, payment, id=payment.id)
                    break
                await anyio.sleep(0.2)

    async def _strike(self, cluster: Cluster) -> None:
        while self._plan:
            while self.ended < self._plan[0][0]:
                await anyio.sleep(0.02)
            _, fault, victim = self._plan.pop(0)
            await anyio.to_thread.run_sync(cluster.strike, fault, victim)
            self.struck[fault] += 1

    async def _watch(self, runtime: axil.Runtime, cluster: Cluster) -> None:
        """Wait until every run has ended, or until no run has ended for too long."""
        moved = time.monotonic()
        while self.ended < len(self.payments) and time.monotonic() - moved < PATIENCE:
            await anyio.sleep(0.2)
            cluster.revive()
            with suppress(axil.StoreError):
                self.counts = await runtime.counts()
            ended = self.counts.get("completed", 0) + self.counts.get("compensated", 0)
            if ended > self.ended:
                stall = (time.monotonic() - moved) * bool(self.ended)
                self.longest_stall = max(self.longest_stall, stall)
                self.ended, moved = ended, time.monotonic()


async def _await_events(runtime: axil.Runtime, cluster: Cluster, query: Any) -> None:
    """Wait until every message is delivered, or until none has moved for too long."""
    owed = "(SELECT count(*) FROM entries WHERE kind <> 'debit') - (SELECT count(*) FROM notices)"
    last, moved = None, time.monotonic()
    while last != (0, 0) and time.monotonic() - moved < PATIENCE:
        await anyio.sleep(0.2)
        cluster.revive()
        with suppress(axil.StoreError):
            now = (await runtime.outbox_lag()).pending, max(query(f"SELECT {owed}")[0][0], 0)
            last, moved = now, moved if now == last else time.monotonic()


async def chaos(
    seed: int, transfers: int, broker: str, rounds: int
) -> tuple[dict[str, str], list[str]]:
    """Return the trial's figures and the faults that the audit found."""
    from tests.brokers.private import PRIVATE
    from tests.servers import PrivatePostgres, sql

    storm = Storm(seed, transfers, rounds)
    with PrivatePostgres(max_connections=200) as postgres, PRIVATE[broker]() as server:
        query = partial(sql, postgres.url)
        query(bank.SCHEMA)
        async with axil.connect(postgres.url, worker=False) as runtime:
            with Cluster(postgres, server) as cluster:
                began = time.monotonic()
                await storm.blow(runtime, cluster)
                await _await_events(runtime, cluster, query)
                seconds = time.monotonic() - began
            faults = [f"Dead letter: {letter}" for letter in await runtime.dead_letters()]
            if storm.ended < transfers:
                faults.append(f"Not every run has ended: {storm.counts}")
            made = [payment for _, payment in storm.payments]
            undone = {run.id for run in await all_runs(runtime, status="compensated")}
            faults += bank.audit(query, made, undone)
        figures = {
            "Transfers": transfers,
            "Completed": storm.counts.get("completed", 0),
            "Compensated": storm.counts.get("compensated", 0),
            "Refunds": query("SELECT count(*) FROM entries WHERE kind = 'refund'")[0][0],
            "Notices sent": query("SELECT count(*) FROM entries WHERE kind <> 'debit'")[0][0],
            "Notices applied": query("SELECT count(*) FROM notices")[0][0],
            "Cents before": bank.ACCOUNTS * bank.OPENING,
            "Cents after": query("SELECT sum(cents) FROM accounts")[0][0],
            **{fault: storm.struck[fault] for fault in FAULTS},
            "Seconds": round(seconds, 1),
            "Longest time with no run ending, in seconds": round(storm.longest_stall, 1),
            "Faults found": len(faults),
        }
    return {name: f"{value:,}" for name, value in figures.items()}, faults


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--transfers", type=int, default=20_000)
    parser.add_argument("--broker", choices=["rabbitmq", "nats", "redis"], default="rabbitmq")
    parser.add_argument("--rounds", type=int, default=4, help="how often each fault strikes")
    options = parser.parse_args()
    if options.transfers < 1 or options.rounds < 0:
        parser.error("--transfers is at least 1, and --rounds at least 0")
    logging.basicConfig(level=logging.ERROR)
    figures, faults = anyio.run(partial(chaos, **vars(options)))
    table = Table(f"Seed {options.seed}, over {options.broker}", "")
    for row in figures.items():
        table.add_row(*row)
    Console().print(table)
    if faults:
        sys.exit("\n".join(faults[:20]))


if __name__ == "__main__":
    main()
