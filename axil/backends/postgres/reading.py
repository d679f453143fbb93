"""Listings, counts and the feed's cursor."""

from collections.abc import Sequence
from typing import Any, NamedTuple, get_args

from axil.backends.postgres.pool import PostgresConnection
from axil.core.engine import Query
from axil.machine.state import Status
from axil.sql.stores import FEED_PAGE, FEW, FLAGS, flags_of, prefix_range

_NEWEST = "ORDER BY started_at DESC, n DESC"


async def find(conn: PostgresConnection, schema: str, query: Query) -> list[Any]:
    """The rows of the SQL function `load_runs`."""
    if not query.id_prefix or flags_of(query):
        return await _find(conn, schema, query)
    # No index gives a prefix in the order of time. Sorting is quick if few runs have it, and
    # walking back is quick if the newest do, so try both, with a reach that grows.
    reach = query.limit * 4
    while not await _few(conn, schema, query.id_prefix, max(reach * 16, FEW)):
        rows = await _find(conn, schema, query, reach=reach)
        if len({row["id"] for row in rows}) == query.limit:
            return rows
        reach *= 8
    return await _find(conn, schema, query, sort=True)


async def _find(
    conn: PostgresConnection,
    schema: str,
    query: Query,
    *,
    reach: int | None = None,
    sort: bool = False,
) -> list[Any]:
    values: list[object] = []

    def bind(value: object) -> str:
        values.append(value)
        return f"${len(values)}"

    runs, limit = f"{schema}.runs", bind(query.limit)
    statuses = f"{bind(list(set(query.statuses or get_args(Status))))}::text[]"
    filters = {
        "saga = {}": query.saga,
        "started_at < {}": query.started_before,
        "started_at >= {}": query.started_after,
        f"(started_at, n) < (SELECT started_at, n FROM {runs} WHERE id = {{}})": query.after,
        "starts_with(id, {}) IS TRUE": None if reach else query.id_prefix or None,
    }
    tests = [test.format(bind(value)) for test, value in filters.items() if value is not None]
    tests += flags_of(query).values()
    where = " AND ".join(tests) or "true"
    if sort and query.id_prefix:
        low, high = map(bind, prefix_range(query.id_prefix))
        runs = f"(SELECT * FROM {runs} WHERE id >= {low} AND id < {high} OFFSET 0) AS few"
    if flags_of(query) or sort:
        source = f"{runs} WHERE {where} AND (status = ANY ({statuses})) IS TRUE"
    else:  # The index gives the order within one status of one saga, so merge those.
        source = f"""unnest({statuses}) AS statuses (one),
            (SELECT DISTINCT saga FROM {schema}.graphs) AS sagas (name),
            LATERAL (
                SELECT id, started_at, n FROM {runs}
                WHERE status = one COLLATE "C" AND saga = name AND {where}
                {_NEWEST} LIMIT {reach or limit}
            ) AS newest"""
    if reach:
        source = f"""(SELECT id, started_at, n FROM {source} {_NEWEST} LIMIT {reach}) AS near
            WHERE starts_with(id, {bind(query.id_prefix)})"""
    page = f"SELECT id FROM {source} {_NEWEST} LIMIT {limit}"
    load = f"SELECT * FROM {schema}.load_runs(ARRAY({page}), NULL)"
    return list(await conn.db.fetch(load, *values))


async def _few(conn: PostgresConnection, schema: str, prefix: str, most: int) -> bool:
    query = f"""SELECT 1 FROM {schema}.runs WHERE id >= $1 AND id < $2
        ORDER BY id OFFSET {most} LIMIT 1"""
    return not await conn.db.fetch(query, *prefix_range(prefix))


async def count(conn: PostgresConnection, schema: str, saga: str | None) -> dict[str, int]:
    chosen = "($1::text IS NULL OR saga = $1) IS TRUE"
    flagged = " ".join(
        f"UNION ALL SELECT '{name}', count(*) FROM {schema}.runs WHERE {test} AND {chosen}"
        for name, test in FLAGS.items()
    )
    rows = await conn.db.fetch(
        f"""SELECT name, sum(change)::bigint
        FROM {schema}.moves, LATERAL (VALUES (status, runs), (was, -runs)) AS sides (name, change)
        WHERE name IS NOT NULL AND {chosen} GROUP BY name
        {flagged}""",
        saga,
    )
    return {name: runs for name, runs in rows if runs}


class Cursor(NamedTuple):
    """Every transaction before `unseen` has been read, but for those that are `awaited`.

    A transaction that stays open is only remembered, and so holds up no other.
    """

    unseen: int
    awaited: frozenset[int]

    @classmethod
    def of(cls, snapshot: str) -> "Cursor":
        _, unseen, running = snapshot.split(":")
        return cls(int(unseen), frozenset(map(int, filter(None, running.split(",")))))

    def after(self, page: Sequence[Any], now: "Cursor") -> "Cursor":
        if len(page) < FEED_PAGE:
            return now
        last = int(page[-1]["xid"])
        unseen = max(self.unseen, last + 1)
        unread = {xid for xid in self.awaited if xid > last}
        return Cursor(unseen, frozenset(unread | {xid for xid in now.awaited if xid < unseen}))


async def feed(
    conn: PostgresConnection, schema: str, saga: str | None, cursor: object | None
) -> tuple[list[tuple[str, int]], object]:
    if not isinstance(cursor, Cursor):
        return [], Cursor.of((await conn.fetch("SELECT pg_current_snapshot()::text"))[0][0])
    *page, end = await conn.fetch(
        f"SELECT * FROM {schema}.feed($1, $2, $3)",
        [str(xid) for xid in cursor.awaited],
        str(cursor.unseen),
        FEED_PAGE,
    )
    found = [(id, version) for _, id, version, name, _ in page if saga in (None, name)]
    # A cursor that moved with every transaction of the server would keep its reader spinning.
    return found, cursor.after(page, Cursor.of(end["snapshot"])) if page else cursor
