"""What each path costs on SQLite or PostgreSQL, at one size and at ten times that.

Each case does its work, checks it, and returns the seconds that it took. Nothing may cost more
than twice as much for each unit at the larger size.
"""

import asyncio
import dataclasses
import gc
import multiprocessing
import os
import time
import types
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from decimal import Decimal
from functools import partial
from statistics import median
from typing import Any

import attrs
import pydantic

import axil
from axil import saga, step
from benchmarks import harness, workload
from benchmarks.contenders import with_axil, with_axil_usual
from benchmarks.postgres import POSTGRES
from benchmarks.stores import SQLITE

_LANES = 100


async def timed(count: int, one: Callable[[int], Awaitable[object]], lanes: int = _LANES) -> float:
    gc.collect()  # Collecting the imports' garbage takes longer than the smallest cases.
    numbers, began = iter(range(count)), time.perf_counter()

    async def lane() -> None:
        for number in numbers:
            await one(number)

    await asyncio.gather(*(lane() for _ in range(lanes)))
    return time.perf_counter() - began


async def checkouts(
    runtime: axil.Runtime, count: int, run: Callable[..., Awaitable[bool]] = with_axil.run
) -> float:
    async def one(number: int) -> None:
        assert await run(runtime, workload.order(number)) != workload.refused(number)

    return await timed(count, one)


async def plain(url: str, count: int, **options: Any) -> float:
    services = [with_axil.Checkout(workload.Shop())]
    async with axil.connect(url, services=services, **options) as runtime:
        return await checkouts(runtime, count)


async def usual(url: str, count: int) -> float:
    async with axil.connect(url, services=[with_axil_usual.Checkout(workload.Shop())]) as runtime:
        return await checkouts(runtime, count, with_axil_usual.run)


async def encrypted(url: str, count: int) -> float:
    return await plain(url, count, encryption_keys=[os.urandom(32)])


async def traced(url: str, count: int) -> float:
    from opentelemetry.sdk.trace import TracerProvider

    from axil.otel import OpenTelemetry

    return await plain(url, count, observers=[OpenTelemetry(tracer_provider=TracerProvider())])


async def subscribed(url: str, count: int) -> float:
    async def read(entries: axil.Subscription) -> None:
        ended = 0
        async for entry in entries:
            ended += entry.kind in ("run.completed", "run.compensated")
            if ended == count:
                return

    services = [with_axil.Checkout(workload.Shop())]
    async with axil.connect(url, services=services) as runtime, runtime.subscribe() as entries:
        began = time.perf_counter()
        await asyncio.gather(checkouts(runtime, count), read(entries))
        return time.perf_counter() - began


def _serve(url: str) -> None:
    with axil.connect(url, services=[with_axil.Checkout(workload.Shop())]) as runtime:
        runtime.serve()


@asynccontextmanager
async def beside_a_worker(url: str) -> AsyncIterator[axil.Runtime]:
    """Start a worker in another process, and give a client once that worker serves runs."""
    worker = multiprocessing.get_context("spawn").Process(target=_serve, args=(url,))
    worker.start()
    try:
        async with axil.connect(url, worker=False) as runtime:
            await checkouts(runtime, 1)
            yield runtime
    finally:
        worker.terminate()
        worker.join()


async def separate_worker(url: str, count: int) -> float:
    async with beside_a_worker(url) as runtime:
        return await checkouts(runtime, count)


def steps(name: str, count: int, body: Callable[..., Any], **options: Any) -> type:
    """Make a saga with `count` copies of one step."""

    def copy(number: int) -> Any:
        made = types.FunctionType(body.__code__, body.__globals__, f"step_{number}")
        made.__annotations__, made.__qualname__ = body.__annotations__, made.__name__
        return step(**options)(made)

    return saga(name)(type(name, (), {f"step_{n}": copy(n) for n in range(count)}))


def _in_thread(self: object, number: int) -> int:
    return number


async def _on_loop(self: object, number: int) -> int:
    return number


async def four_steps(body: Callable[..., Any], url: str, count: int) -> float:
    cls = steps("four", 4, body)
    async with axil.connect(url, services=[cls]) as runtime:
        return await timed(count, partial(runtime.run, cls))


async def blocking(url: str, count: int) -> float:
    def work() -> float:
        cls = steps("blocking", 4, _on_loop)
        with axil.connect(url, services=[cls]) as runtime:
            began = time.perf_counter()
            assert [runtime.run(cls, n).result for n in range(count)] == list(range(count))
            return time.perf_counter() - began

    return await asyncio.to_thread(work)


async def one_run(url: str, cls: type, input: Any) -> float:
    async with axil.connect(url, services=[cls]) as runtime:
        return await timed(1, lambda _: runtime.run(cls, input), 1)


async def parallel(url: str, count: int) -> float:
    return await one_run(url, steps("wide", count, _on_loop, order=1), 0)


async def delays(url: str, count: int) -> float:
    return await one_run(url, steps("delays", count, _on_loop, delay=0.0001), 0)


async def children(url: str, count: int) -> float:
    @saga
    class Parent:
        @step(each=lambda number: range(number), saga=steps("child", 1, _on_loop))
        async def child(self, item: int) -> int:
            return item

    return await one_run(url, Parent, count)


async def waits(url: str, count: int) -> float:
    cls = steps("waits", 1, _on_loop, wait=True)
    async with axil.connect(url, services=[cls]) as runtime:

        async def one(number: int) -> None:
            id = await runtime.start(cls, number)
            await runtime.complete_step(id, "step_0", number)
            assert (await runtime.wait(id)).result == number

        return await timed(count, one)


async def event_starts(url: str, count: int) -> float:
    cls = axil.on_event("go")(steps("started", 1, _on_loop))
    async with axil.connect(url, services=[cls]) as runtime:
        took = await timed(count, lambda number: runtime.publish(axil.Event("go", number)))
        return took + await completed(runtime, count)


async def completed(runtime: axil.Runtime, count: int) -> float:
    began = time.perf_counter()
    while (await runtime.counts()).get("completed") != count:
        await asyncio.sleep(0.02)
    return time.perf_counter() - began


@saga
class Ask:
    @step(wait=axil.Wait(int, success="answered"))
    @axil.outbox
    def ask(self, number: int) -> None:
        axil.emit(axil.Event("asked", number))


class Answerer:
    @axil.inbox
    @axil.on_event("asked")
    def answer(self, event: axil.Event[int]) -> None:
        axil.emit(axil.Event("answered", event.payload))


async def requests(url: str, count: int) -> float:
    async with axil.connect(url, services=[Ask, Answerer]) as runtime:
        return await timed(count, partial(runtime.run, Ask))


async def _hang(self: object, number: int) -> int:
    await asyncio.Event().wait()
    return number


async def recovery(url: str, count: int) -> float:
    before, after = steps("cut", 2, _hang), steps("cut", 2, _on_loop)
    async with axil.connect(url, services=[before], concurrency=count, drain=0) as runtime:
        await timed(count, partial(runtime.start, before))
    began = time.perf_counter()
    async with axil.connect(url, services=[after]) as runtime:
        await completed(runtime, count)
        return time.perf_counter() - began


_FIELDS = {"sku": str, "quantity": int, "price": Decimal, "note": str}
_KINDS: dict[str, type] = {
    "attrs": attrs.make_class("Line", {n: attrs.field(type=t) for n, t in _FIELDS.items()}),
    "dataclass": dataclasses.make_dataclass("Line", _FIELDS.items()),
    "pydantic": pydantic.create_model("Line", **{n: (t, ...) for n, t in _FIELDS.items()}),
}


async def payload(kind: str, url: str, count: int) -> float:
    """Time one step that takes and returns `count` lines of 100 bytes each."""
    line = _KINDS[kind]

    @saga
    class Echo:
        @step
        async def echo(self, lines: list[line]) -> list[line]:
            return lines

    lines = [
        line(sku=f"{n:012}", quantity=1, price=Decimal("9.90"), note="x" * 38) for n in range(count)
    ]
    return await one_run(url, Echo, lines)


CASES: dict[str, tuple[Callable[[str, int], Awaitable[float]], int]] = {
    "Checkout, a run": (plain, 1_000),
    "Usual checkout, a run": (usual, 1_000),
    "With encryption, a run": (encrypted, 1_000),
    "With tracing, a run": (traced, 500),
    "With a subscriber, a run": (subscribed, 500),
    "With a separate worker, a run": (separate_worker, 500),
    "Four async steps, a run": (partial(four_steps, _on_loop), 500),
    "Four `def` steps, a run": (partial(four_steps, _in_thread), 500),
    "Blocking API with 1 lane, a run": (blocking, 100),
    "Start, answer and wait, a run": (waits, 500),
    "Started by an event, a run": (event_starts, 500),
    "Request and reply by events, a run": (requests, 200),
    "Recovery, a run": (recovery, 1_000),
    "Parallel steps, a step": (parallel, 100),
    "Delayed steps, a step": (delays, 100),
    "`each` with a child, an item": (children, 200),
    **{f"{kind} payload, 100 bytes of it": (partial(payload, kind), 10_000) for kind in _KINDS},
}


def measure(name: str, url: str, count: int) -> float:
    return asyncio.run(CASES[name][0](url, count)) / count


if __name__ == "__main__":
    parser = harness.parser(__doc__, lanes=False)
    parser.add_argument("--only", default="", help="the cases with this in their name")
    parser.add_argument("--postgres", action="store_true", help="in place of SQLite")
    options, rows = parser.parse_args(), []
    store = POSTGRES if options.postgres else SQLITE
    for name, (_, size) in CASES.items():
        if options.only.lower() in name.lower():
            costs = []
            for count in [size, size * 10] * options.repeats:
                with store.fresh() as url:
                    costs.append(harness.isolated(measure, name, url, count) * 1e6)
            small, large = median(costs[::2]), median(costs[1::2])
            rows.append(
                (name, f"{size:,}", f"{small:,.0f}", f"{large:,.0f}", f"{large / small:.2f}x")
            )
    heads = ("Microseconds for", "Size", "At that size", "At ten times", "Ratio")
    harness.show(f"Paths on {store.name}, median of {options.repeats}", heads, rows)
