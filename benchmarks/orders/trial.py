"""Feeds orders to the workers on one store, cancels and kills, and then has the books audited."""

import logging
import random
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib import import_module

import anyio
import httpx
from anyio.abc import TaskGroup

import axil
from benchmarks.chaos import PATIENCE, WORKERS
from benchmarks.orders import client, mocks
from benchmarks.orders.audit import Claim, audit
from benchmarks.workers import Workers, all_runs
from tests.servers import free_port, listening

SAGAS = ("natural", "lookup")
"""Each is the name of a saga and of its module. They are imported only when chosen, so that the
natural one can also be run on a version of axil that has no `@lookup`."""
CANCELLED = 0.25
IN_FLIGHT = 150
_AT_REST = ("completed", "compensated", "stuck")


@dataclass
class Plan:
    seed: int = 1
    orders: int = 2000
    """For each saga."""
    kills: int = 20
    sagas: Sequence[str] = SAGAS
    queued: Sequence[str] = ("parcels",)
    """The services that may drop a connection at once, and commit later."""
    lease: float | None = None


@dataclass
class Report:
    runs: dict[str, Counter[str]]
    """The figures of each saga."""
    injected: dict[str, int]
    faults: list[str]


def _saga(name: str) -> type:
    return import_module(f"benchmarks.orders.{name}").Checkout


def work(url: str, services: str, lease: str, *sagas: str) -> None:
    logging.basicConfig(level=logging.CRITICAL)  # Each run that gets stuck is logged as an error.
    options = {"lease": float(lease)} if lease else {}

    async def serve() -> None:
        async with client.connect(services) as http:
            made = [_saga(name)(http) for name in sagas]
            async with axil.connect(url, services=made, **options) as runtime:
                await runtime.serve()

    anyio.run(serve)


@contextmanager
def _services(plan: Plan) -> Iterator[str]:
    port = free_port()
    with Workers(1, mocks.serve, port, plan.seed, *plan.queued) as server:
        while not listening("127.0.0.1", port):
            server.revive()
            time.sleep(0.05)
        yield f"http://127.0.0.1:{port}"


class _Traffic:
    def __init__(self, plan: Plan, runtime: axil.Runtime, workers: Workers) -> None:
        self._runtime, self._workers = runtime, workers
        rng = random.Random(plan.seed)
        self.orders = {f"{saga}-{n}": saga for n in range(plan.orders) for saga in plan.sagas}
        total = len(self.orders)
        # Most runs take a few milliseconds and those with faults take seconds, so the pauses
        # before the cancels are spread over both scales.
        self._cancels = {
            order: 10 ** rng.uniform(-2.5, 0.5) for order in self.orders if rng.random() < CANCELLED
        }
        moments = sorted(rng.randint(1, max(total * 4 // 5, 1)) for _ in range(plan.kills))
        # The first kill takes every worker, so that even a short trial has runs cut off.
        self._kills = [
            (at, rng.sample(range(WORKERS), rng.randint(1, WORKERS) if n else WORKERS))
            for n, at in enumerate(moments)
        ]
        self._window = min(IN_FLIGHT, max(total // 2, 1))
        self._rested = self.killed = 0
        self.cancelled: set[str] = set()

    async def run(self) -> None:
        """Wait until every run has ended or is stuck, or until progress has stopped."""
        async with anyio.create_task_group() as watcher:
            watcher.start_soon(self._watch, watcher.cancel_scope)
            async with anyio.create_task_group() as cancels:
                await self._feed(cancels)
            # A cancel can set a stuck run going again, so only a later count is final.
            while await self._count() < len(self.orders):
                await anyio.sleep(0.1)
            watcher.cancel_scope.cancel()

    async def _feed(self, cancels: TaskGroup) -> None:
        for number, (order, saga) in enumerate(self.orders.items()):
            while number >= self._rested + self._window:
                await anyio.sleep(0.02)
            await self._runtime.start(_saga(saga), order, id=order)
            if order in self._cancels:
                cancels.start_soon(self._cancel, order)

    async def _cancel(self, order: str) -> None:
        await anyio.sleep(self._cancels[order])
        with suppress(axil.InvalidState):  # The run has already completed.
            await self._runtime.cancel(order)
            self.cancelled.add(order)

    async def _count(self) -> int:
        counts = await self._runtime.counts()
        return sum(counts.get(status, 0) for status in _AT_REST)

    async def _watch(self, scope: anyio.CancelScope) -> None:
        moved = time.monotonic()
        while time.monotonic() - moved < PATIENCE:
            await anyio.sleep(0.05)
            self._workers.revive()
            if (rested := await self._count()) > self._rested:
                self._rested, moved = rested, time.monotonic()
            if self._kills and self._kills[0][0] <= rested:
                for victim in self._kills.pop(0)[1]:
                    self._workers.processes[victim].kill()
                    self.killed += 1
        scope.cancel()


async def trial(url: str, plan: Plan) -> Report:
    with _services(plan) as services:
        async with axil.connect(url, worker=False) as runtime:
            with Workers(WORKERS, work, url, services, plan.lease or "", *plan.sagas) as workers:
                traffic = _Traffic(plan, runtime, workers)
                await traffic.run()
            runs = {run.id: run for run in await all_runs(runtime)}
            kinds = {id: {entry.kind for entry in await runtime.history(id)} for id in runs}
        async with httpx.AsyncClient(trust_env=False, timeout=PATIENCE) as http:
            books = (await http.get(f"{services}/books")).json()
    records = [mocks.Record(**record) for record in books["records"]]
    wrong = audit({id: Claim.of(run) for id, run in runs.items()}, records)
    faults = [f"{order} {fault}." for order, found in wrong.items() for fault in found]
    faults += [f"{order} has no run." for order in traffic.orders if order not in runs]
    live = {record.order for record in records if not record.undos}
    figures = {saga: Counter[str]() for saga in plan.sagas}
    for id, run in runs.items():
        stuck = run.status == "stuck"
        if stuck and run.saga == "lookup":
            faults.append(f"{id} is stuck, in spite of its lookups: {run!r}")
        if run.status == "completed" and id in traffic.cancelled:
            faults.append(f"{id} is completed, though its cancel was accepted.")
        facts = {
            "Orders": True,
            "Completed": run.status == "completed",
            "Compensated": run.status == "compensated",
            "Stuck": stuck,
            "Stuck, with an effect left": stuck and id in live,
            "Cancelled in time": "run.cancelled" in kinds[id],
            "Cut off by a kill": any(kind.endswith(".interrupted") for kind in kinds[id]),
            "Wrong books": id in wrong,
        }
        figures[run.saga].update({name: int(fact) for name, fact in facts.items()})
    injected = {"Workers killed": traffic.killed, "Requests": books["requests"]}
    return Report(figures, injected | dict(sorted(books["faults"].items())), faults)
