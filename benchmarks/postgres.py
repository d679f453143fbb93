"""The checkout workload on PostgreSQL, beside absurd-sdk and DBOS, empty and with many runs stored.

Commits are the transactions that wrote, on the whole server, so nothing else should be using it.
"""

import asyncio
import os
import secrets
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from functools import partial
from statistics import median
from typing import Any
from urllib.parse import urlsplit

import psycopg

from benchmarks import harness, workload
from benchmarks.__main__ import DBOS_ASYNC, DBOS_THREADS
from benchmarks.contenders import with_axil
from benchmarks.harness import AXIL, AXIL_USUAL, Contender, Runner
from benchmarks.stores import Store
from benchmarks.workload import Data, Refused, Shop

ABSURD = Contender("absurd-sdk", "benchmarks.postgres:open_absurd")
_ABSURD_CONNECTIONS = 16

# Copies of ten real runs, one of them undone, with ids of the usual form from a year ago.
_FILL = """
CREATE TEMP TABLE copies AS
SELECT r.n AS model, nextval('axil.run_numbers') AS n, r.started_at - 3e7 + i AS at,
    lpad(to_hex(((r.started_at - 3e7 + i) * 1000)::bigint), 12, '0')
        || left(md5(i || r.id), 20) AS id
FROM generate_series(1, {copies}) AS i, axil.runs AS r ORDER BY i;
INSERT INTO axil.journal (run, version, id, record)
SELECT c.n, j.version, c.id, j.record FROM copies AS c JOIN axil.journal AS j ON j.run = c.model;
INSERT INTO axil.runs (n, id, started_at, ended_at, version, graph, saga, status)
SELECT c.n, c.id, c.at, c.at, r.version, r.graph, r.saga, r.status
FROM copies AS c JOIN axil.runs AS r ON r.n = c.model;
UPDATE axil.moves SET runs = runs * ({copies} + 1);
"""


def _sql(url: str, statement: str) -> Any:
    with psycopg.connect(url, autocommit=True) as db:
        cursor = db.execute(statement)
        return cursor.fetchall()[0][0] if cursor.description else None


@contextmanager
def _database(server: str, template: str = "template0") -> Iterator[str]:
    name = f"axil_benchmark_{secrets.token_hex(4)}"
    _sql(server, f"CREATE DATABASE {name} TEMPLATE {template}")
    try:
        if template != "template0":
            _sql(server, "CHECKPOINT")  # Or writing out the copy would be measured too.
        yield urlsplit(server)._replace(path=f"/{name}").geturl()
    finally:
        _sql(server, f"DROP DATABASE {name} WITH (FORCE)")


def _counter(url: str) -> Callable[[], int]:
    return lambda: int(_sql(url, "SELECT pg_snapshot_xmax(pg_current_snapshot())::text"))


@asynccontextmanager
async def open_absurd(url: str, shop: Shop, lanes: int) -> AsyncIterator[Runner]:
    """`spawn` and then `work_batch`, which needs no polling."""
    from absurd_sdk import AsyncAbsurd
    from absurdctl import BUNDLED_SCHEMA_SQL

    with psycopg.connect(url, autocommit=True) as db:
        db.execute(BUNDLED_SCHEMA_SQL)
    ended: dict[int, asyncio.Future[bool]] = {}
    worked: dict[object, tuple[int, bool]] = {}

    async def checkout(order: Data, ctx: Any) -> bool:
        async def call(body: Callable[[Data], Any]) -> Any:
            return body(order)

        def step(body: Callable[[Data], Any]) -> Awaitable[Any]:
            return ctx.step(body.__name__, partial(call, body))  # type: ignore[no-any-return]

        await step(shop.reserve)
        await step(shop.charge)
        try:
            await step(shop.ship)
        except Refused:
            await step(shop.refund)
            await step(shop.release)
            completed = False
        else:
            await step(shop.notify)
            completed = True
        worked[asyncio.current_task()] = (order["number"], completed)
        return completed

    async def run(order: Data) -> bool:
        ended[order["number"]] = asyncio.get_running_loop().create_future()
        client = await idle.get()
        await client.spawn("checkout", order)
        while asyncio.current_task() not in worked:
            await client.work_batch()
        idle.put_nowait(client)
        number, completed = worked.pop(asyncio.current_task())  # It may be another lane's.
        ended[number].set_result(completed)
        completed = await ended[order["number"]]
        del ended[order["number"]]
        return completed

    clients = [AsyncAbsurd(url) for _ in range(min(lanes, _ABSURD_CONNECTIONS))]
    idle: asyncio.Queue[Any] = asyncio.Queue()
    await clients[0].create_queue()
    for client in clients:
        client.register_task("checkout")(checkout)
        await client.list_queues()  # Connects.
        idle.put_nowait(client)
    try:
        yield run
    finally:
        for client in clients:
            await client.close()


async def _fill(url: str, runs: int) -> None:
    async with with_axil.open(url, Shop(), 1) as run:
        for number in range(10):
            await run(workload.order(number))
    _sql(url, _FILL.format(copies=runs // 10))
    _sql(url, "VACUUM ANALYZE")


async def _reads(url: str) -> list[tuple[str, str]]:
    # These are internals. They are imported here so that the rest runs on any version of axil.
    from axil.backends import postgres
    from axil.core.engine import Query

    store, rows = postgres.make_store(url), []
    calls: dict[str, Callable[[], Awaitable[object]]] = {
        "claim": lambda: store.claim("benchmark", ["checkout"], 100, 10.0),
        "count by status": store.count,
        "list the newest 100": lambda: store.find(Query()),
        "list the stuck": lambda: store.find(Query(statuses=("stuck",))),
        "list the blocked": lambda: store.find(Query(blocked=True)),
        "list by a common prefix": lambda: store.find(Query(id_prefix="0")),
        "list by a rare prefix": lambda: store.find(Query(id_prefix="x")),
        "purge 100": lambda: store.purge(store.now(), 100),
    }
    async with store.opened(lambda: None):
        for name, call in calls.items():
            times = []
            for _ in range(9):
                began = time.perf_counter()
                await call()
                times.append(time.perf_counter() - began)
            rows.append((name, f"{median(times) * 1000:.1f}"))
    return rows


SERVER = os.environ.get("AXIL_TEST_POSTGRES", "postgresql://postgres@127.0.0.1:5432/postgres")
POSTGRES = Store("PostgreSQL", partial(_database, SERVER))


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--url", help="of a superuser; by default $AXIL_TEST_POSTGRES or loopback")
    parser.add_argument("--stored", type=int, default=1_000_000, help="finished runs; 0 for none")
    parser.add_argument("--no-dbos", action="store_true", help="leave DBOS out")
    options = parser.parse_args()
    server = options.url or SERVER
    empty = Store(
        f"PostgreSQL {_sql(server, 'SHOW server_version')}", partial(_database, server), _counter
    )
    harness.compare(
        empty,
        [AXIL, AXIL_USUAL, ABSURD, *[DBOS_ASYNC, DBOS_THREADS] * (not options.no_dbos)],
        options,
    )
    if not options.stored:
        return
    with _database(server) as url:
        asyncio.run(_fill(url, options.stored))
        full, rows = Store("", partial(_database, server, urlsplit(url).path[1:])), []
        for lanes in options.lanes:
            rounds = [
                [
                    harness.sample(AXIL, s, lanes, options.seconds).runs_per_second
                    for s in (empty, full)
                ]
                for _ in range(options.repeats)
            ]
            without, filled = map(median, zip(*rounds, strict=True))
            rows.append(
                (f"{lanes}", f"{without:,.0f}", f"{filled:,.0f}", f"{filled / without:.0%}")
            )
        title = f"axil with {options.stored:,} finished runs stored"
        harness.show(title, ("Lanes", "Runs/s, empty", "Runs/s, filled", "Share"), rows)
        harness.show(title, ("Call", "ms"), asyncio.run(_reads(url)))


if __name__ == "__main__":
    main()
