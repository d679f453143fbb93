"""The statements that read runs. Each function here is called on a connection's thread."""

import sqlite3
from collections.abc import Collection, Iterable, Sequence
from typing import Any, get_args

import msgspec

from axil.core.engine import Query
from axil.machine.state import ENDED, Status
from axil.native import Stored
from axil.sql.stores import FEED_PAGE, FEW, FLAGS, flags_of, prefix_range

IN_LIST = "IN (SELECT value FROM json_each(?))"
VERSION = "(SELECT max(version) FROM axil_journal WHERE run = r.n)"
NOW = "(julianday('now') - 2440587.5) * 86400"
TICK = 0.001
_LIVE = ", ".join(f"'{status}'" for status in get_args(Status) if status not in ENDED)


def as_list(values: Iterable[str | int]) -> str:
    """The one parameter of `IN_LIST`."""
    return msgspec.json.encode(list(values)).decode()


def clock(db: sqlite3.Connection) -> float:
    """SQLite's own time, to the millisecond, rounded up so that it is never behind a timer."""
    return float(db.execute(f"SELECT {NOW} + {TICK}").fetchall()[0][0])


def load(db: sqlite3.Connection, ids: Collection[str], after: int | None) -> list[Stored]:
    with db:
        db.execute("BEGIN")
        return by_id(db, ids, after)


def by_id(db: sqlite3.Connection, ids: Collection[str], after: int | None = None) -> list[Stored]:
    return list(_select(db, f"r.id {IN_LIST}", as_list(ids), after).values())


def by_number(db: sqlite3.Connection, numbers: Sequence[int]) -> list[Stored]:
    found = _select(db, f"r.n {IN_LIST}", as_list(numbers), None)
    return [found[number] for number in numbers]


def _select(db: sqlite3.Connection, where: str, which: str, after: int | None) -> dict[int, Stored]:
    rows = db.execute(
        f"""SELECT r.n, r.graph, r.id, {VERSION}, r.status, r.worker, r.due, r.blocked, r.avoid,
            (SELECT id FROM axil_runs WHERE n = (
                SELECT run FROM axil_lines WHERE key = line.key ORDER BY ticket LIMIT 1))
        FROM axil_runs AS r LEFT JOIN axil_lines AS line ON line.run = r.n WHERE {where}""",
        (which,),
    ).fetchall()
    numbers = as_list({row[1] for row in rows})
    graphs = dict(db.execute(f"SELECT n, body FROM axil_graphs WHERE n {IN_LIST}", (numbers,)))
    found = {n: Stored(id, graphs[graph], *rest, records=[]) for n, graph, id, *rest in rows}  # type: ignore[misc]
    for n, version, record in db.execute(
        f"""SELECT r.n, j.version, j.record
        FROM axil_runs AS r JOIN axil_journal AS j ON j.run = r.n
        WHERE r.n {IN_LIST} AND j.version > coalesce(?, r.base - 1) AND j.record IS NOT NULL
        ORDER BY r.n, j.version""",
        (as_list(found), after),
    ):
        found[n].records.append((version, record))
    return found


def peek(db: sqlite3.Connection, ids: Collection[str]) -> dict[str, tuple[int, str]]:
    query = f"SELECT id, {VERSION}, status FROM axil_runs AS r WHERE id {IN_LIST}"
    return {id: (version, status) for id, version, status in db.execute(query, (as_list(ids),))}


def find(db: sqlite3.Connection, query: Query) -> list[Stored]:
    filters: dict[str, Any] = {
        "saga = ?": query.saga,
        "n < (SELECT n FROM axil_runs WHERE id = ?)": query.after,
        "+started_at < ?": query.started_before,  # The + keeps SQLite from sorting every match.
        "+started_at >= ?": query.started_after,
    }
    flags = flags_of(query)
    index = next((f"axil_runs_{name}" for name in flags), None)
    numbers: list[int] = []
    with db:
        db.execute("BEGIN")
        filters["instr(id, ?) = 1"] = query.id_prefix or None
        narrow, bounds = _narrow(db, query)
        few = [f"n IN (SELECT n FROM axil_runs WHERE {narrow})"] if narrow else []
        # One read for each status, since an index gives the order only within one.
        for status in query.statuses or (None,):
            live = status not in (None, "completed")
            best = index or ("axil_runs_status" if live else None)
            by = "NOT INDEXED" if few else best and f"INDEXED BY {best}"
            filters["status = ?"] = status
            given = {test: value for test, value in filters.items() if value is not None}
            tests = [*given, *few, *flags.values(), "status != 'completed'" if live else "1"]
            rows = db.execute(
                f"""SELECT n FROM axil_runs {by or ""}
                WHERE {" AND ".join(tests)} ORDER BY n DESC LIMIT ?""",
                (*given.values(), *bounds, query.limit),
            )
            numbers += [n for (n,) in rows]
        return by_number(db, sorted(numbers, reverse=True)[: query.limit])


def _narrow(db: sqlite3.Connection, query: Query) -> tuple[str, Sequence[Any]]:
    """A test that so few runs pass that sorting them beats walking back from the newest run."""
    times = {"started_at >= ?": query.started_after, "started_at < ?": query.started_before}
    times = {test: value for test, value in times.items() if value is not None}
    ranges: dict[str, Sequence[Any]] = {" AND ".join(times): [*times.values()]} if times else {}
    if query.saga is not None and query.statuses:
        ranges["saga = ?"] = [query.saga]
    if query.id_prefix:
        ranges["id >= ? AND id < ?"] = prefix_range(query.id_prefix)
    reach = FEW
    while True:
        for test, bounds in ranges.items():
            beyond = f"SELECT 1 FROM axil_runs WHERE {test} LIMIT 1 OFFSET {reach}"
            if not db.execute(beyond, bounds).fetchall():
                return test, bounds
        # Many runs have the prefix, but they may all be old.
        near = f"""SELECT 1 FROM (SELECT id FROM axil_runs ORDER BY n DESC LIMIT {reach})
            WHERE instr(id, ?) = 1 LIMIT 1 OFFSET ?"""
        if not query.id_prefix or db.execute(near, (query.id_prefix, query.limit)).fetchall():
            return "", ()
        reach *= 4


def count(db: sqlite3.Connection, saga: str | None) -> dict[str, int]:
    chosen = "(?1 IS NULL OR saga = ?1)"
    flagged = " ".join(
        f"""UNION ALL SELECT '{name}', count(*) FROM axil_runs INDEXED BY axil_runs_{name}
        WHERE {test} AND {chosen}"""
        for name, test in FLAGS.items()
    )
    rows = db.execute(
        f"""SELECT status, sum(runs) FROM axil_ended WHERE {chosen} GROUP BY status
        UNION ALL SELECT status, count(*) FROM axil_runs INDEXED BY axil_runs_status
        WHERE status != 'completed' AND status IN ({_LIVE}) AND {chosen} GROUP BY status
        {flagged}""",
        (saga,),
    )
    return {name: runs for name, runs in rows if runs}


def feed(
    db: sqlite3.Connection, saga: str | None, cursor: object | None
) -> tuple[list[tuple[str, int]], object]:
    """SQLite has one writer at a time, so rows are numbered in the order of their commits."""
    if cursor is None:
        return [], db.execute("SELECT coalesce(max(n), 0) FROM axil_journal").fetchall()[0][0]
    rows = db.execute(
        """SELECT j.n, r.id, j.version, r.saga, length(j.record)
        FROM axil_journal AS j CROSS JOIN axil_runs AS r ON r.n = j.run
        WHERE j.n > ? ORDER BY j.n LIMIT ?""",
        (cursor, FEED_PAGE),
    ).fetchall()
    found = [(id, version) for _, id, version, name, size in rows if size and saga in (None, name)]
    return found, rows[-1][0] if rows else cursor
