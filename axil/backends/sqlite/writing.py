"""Changes other than batches of writes. Each function here is called on the writing thread."""

import sqlite3
import time
from collections.abc import Callable, Collection

from msgspec import Struct

from axil.backends.sqlite import batches, reading
from axil.backends.sqlite.hints import HintSender
from axil.backends.sqlite.reading import IN_LIST, as_list, clock
from axil.native import Origin, Stored, Write
from axil.native.store import REMEMBERED
from axil.sql.stores import NOTES_AT_A_TIME, graph_digest

_LONGEST_LOCK = 0.05
"""Seconds for which amendments hold the write lock. Leases must be renewed in between."""


def store_graph(db: sqlite3.Connection, origin: Origin) -> int:
    digest, graph = graph_digest(origin.saga, origin.graph), origin.graph
    db.execute("INSERT OR IGNORE INTO axil_graphs (digest, body) VALUES (?, ?)", (digest, graph))
    return int(db.execute("SELECT n FROM axil_graphs WHERE digest = ?", (digest,)).fetchall()[0][0])


class Amendment(Struct, eq=False):
    id: str
    decide: Callable[[Stored], Write | None]
    outcome: bool | Exception | None = None
    """Whether there is such a run, or what `decide` raised. It is set after the commit."""


def amend(db: sqlite3.Connection, amendments: list[Amendment], hints: HintSender) -> None:
    """Make each run's first amendment that has no outcome, until `_LONGEST_LOCK` has passed."""
    firsts: dict[str, Amendment] = {}
    for one in amendments:
        if one.outcome is None:
            firsts.setdefault(one.id, one)
    outcomes: dict[Amendment, bool | Exception] = {}
    writes = []
    with db:
        db.execute("BEGIN IMMEDIATE")
        found = {stored.id: stored for stored in reading.by_id(db, firsts)}
        until = time.monotonic() + _LONGEST_LOCK
        for id, one in firsts.items():
            try:
                if id in found and (write := one.decide(found[id])) is not None:
                    writes.append(write)
                outcomes[one] = id in found
            except Exception as error:
                outcomes[one] = error
            if time.monotonic() > until:
                break
        if writes:
            batches.insert(db, batches.pack(writes, {})[0])
    if writes:
        hints.send(len(writes))
    for one, outcome in outcomes.items():
        one.outcome = outcome


def claim(
    db: sqlite3.Connection, worker: str, sagas: Collection[str], limit: int, lease: float
) -> tuple[list[Stored], float | None]:
    def earliest(count: int) -> list[tuple[float, int]]:
        return db.execute(
            f"""SELECT due, n FROM axil_runs INDEXED BY axil_runs_due
            WHERE saga {IN_LIST} AND due IS NOT NULL AND (avoid IS NULL OR NOT instr(avoid, ?))
            ORDER BY due LIMIT ?""",
            (as_list(sagas), worker, count),
        ).fetchall()

    first = earliest(1)
    if not first or first[0][0] > clock(db):  # Usually nothing is due, and no lock is needed.
        return [], first[0][0] if first else None
    with db:
        db.execute("BEGIN IMMEDIATE")
        now, rows = clock(db), earliest(limit + 1)
        taken = [n for due, n in rows[:limit] if due <= now]
        numbers = as_list(taken)
        db.execute(
            f"UPDATE axil_runs SET worker = ?, due = ?, blocked = NULL WHERE n {IN_LIST}",
            (worker, now + lease, numbers),
        )
        db.execute(
            f"""INSERT INTO axil_journal (run, version)
            SELECT r.n, {reading.VERSION} + 1 FROM axil_runs AS r WHERE r.n {IN_LIST}""",
            (numbers,),
        )
        found = reading.by_number(db, taken)
    return found, rows[len(taken)][0] if len(rows) > len(taken) else None


def purge(db: sqlite3.Connection, before: float, limit: int) -> list[str]:
    spent = "ended_at < ?1 AND due IS NULL AND worker IS NULL"
    with db:
        db.execute("BEGIN IMMEDIATE")
        gone = db.execute(
            f"""WITH tops AS (
                SELECT id FROM axil_runs AS r INDEXED BY axil_runs_ended WHERE {spent}
                    AND NOT EXISTS (SELECT 1 FROM axil_runs WHERE id = r.root)
                    AND NOT EXISTS (
                        SELECT 1 FROM axil_runs WHERE root = r.id AND ({spent}) IS NOT TRUE)
                ORDER BY ended_at LIMIT ?2)
            SELECT n, id FROM axil_runs WHERE id IN tops
            UNION ALL SELECT n, id FROM axil_runs WHERE root IN tops""",
            (before, limit),
        ).fetchall()
        oldest = clock(db) - REMEMBERED
        db.execute(
            """DELETE FROM axil_purged WHERE (id, stamp) IN (
                SELECT id, stamp FROM axil_purged WHERE started_at < ? LIMIT ?)""",
            (oldest, NOTES_AT_A_TIME + len(gone)),
        )
        if gone:
            _, last = reading.feed(db, None, None)
            numbers = as_list(n for n, _ in gone)
            db.execute(
                f"""INSERT INTO axil_purged SELECT id, stamp, started_at FROM axil_runs
                WHERE n {IN_LIST} AND stamp IS NOT NULL AND +started_at >= ?""",
                (numbers, oldest),
            )
            db.execute(f"DELETE FROM axil_runs WHERE n {IN_LIST}", (numbers,))
            db.execute(f"DELETE FROM axil_journal WHERE run = 0 OR run {IN_LIST}", (numbers,))
            # A row of no run keeps the feed's last number from being used again. AUTOINCREMENT
            # would too, at the cost of one more page in every commit.
            db.execute("INSERT OR IGNORE INTO axil_journal VALUES (?, 0, 0, NULL)", (last,))
    return [id for _, id in gone]


def renew(db: sqlite3.Connection, worker: str, ids: Collection[str], lease: float) -> list[str]:
    with db:
        db.execute("BEGIN IMMEDIATE")
        rows = db.execute(
            f"UPDATE axil_runs SET due = ? WHERE worker = ? AND id {IN_LIST} RETURNING id",
            (clock(db) + lease, worker, as_list(ids)),
        ).fetchall()
    return [id for (id,) in rows]
