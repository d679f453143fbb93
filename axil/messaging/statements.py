"""Plain SQL, which any driver can run, and so inside users' transactions too."""

from collections.abc import Collection, Sequence
from itertools import chain
from typing import Any

from axil.messaging.current import Row
from axil.messaging.dialect import Execute

_INSERT = "INSERT INTO {t}outbox (state, type, key, body, created, app) "
_PUT = (
    "INSERT INTO {t}marks AS m (id, result, expires) VALUES (?, ?, ?) ON CONFLICT (id) "
    "DO UPDATE SET result = excluded.result, expires = excluded.expires"
)
_ROWS_AT_A_TIME, _ITEMS_AT_A_TIME = 50, 500

CHECKED_INSERT = _INSERT + "SELECT ?, ?, ?, ?, ?, ? WHERE {identity} = ? RETURNING n"
"""Takes a `Row` and the runtime's database's identity. On any other it inserts nothing."""


def slots(values: Collection[object]) -> str:
    return f"({', '.join('?' * len(values)) or 'NULL'})"


def among(
    execute: Execute, sql: str, items: Collection[object], *values: object, then: str = ""
) -> list[Sequence[Any]]:
    """Run SQL that ends in `IN` on the items, unless there are none. `values` come before them."""
    rows: list[Sequence[Any]] = []
    every = list(items)
    for start in range(0, len(every), _ITEMS_AT_A_TIME):
        batch = every[start : start + _ITEMS_AT_A_TIME]
        rows += execute(f"{sql} {slots(batch)} {then}", (*values, *batch))
    return rows


def insert(execute: Execute, sql: str, rows: Sequence[Sequence[object]], then: str = "") -> None:
    """`sql` is the statement up to `VALUES`."""
    for start in range(0, len(rows), _ROWS_AT_A_TIME):
        batch = rows[start : start + _ROWS_AT_A_TIME]
        values = ", ".join([slots(batch[0])] * len(batch))
        execute(f"{sql} VALUES {values} {then}", (*chain(*batch),))


def store(execute: Execute, rows: Sequence[Row]) -> None:
    insert(execute, _INSERT, rows)


def store_one(execute: Execute, row: Row) -> int:
    """Returns its number."""
    return int(execute(f"{_INSERT} VALUES {slots(row)} RETURNING n", row)[0][0])


def rewrite(execute: Execute, n: int, old: Row, new: Row) -> None:
    """Unless a savepoint has taken the row back, after which SQLite may use its number again."""
    execute("UPDATE {t}outbox SET body = ? WHERE n = ? AND body = ?", (new.body, n, old.body))


def admit(
    execute: Execute, mark: str, now: float, expires: float | None, content: bytes | None = None
) -> bool:
    """Record a message in an inbox. False if it is there. Waits for a copy that is under way.

    The mark is locked afterwards in either case.
    """
    return bool(execute(f"{_PUT} WHERE m.expires <= ? RETURNING 1", (mark, content, expires, now)))


def put(execute: Execute, mark: str, content: bytes | None, expires: float | None) -> None:
    execute(_PUT, (mark, content, expires))


def results(execute: Execute, marks: Collection[str]) -> dict[str, bytes | None]:
    """The content of each mark that exists."""
    rows = among(execute, "SELECT id, result FROM {t}marks WHERE id IN", marks)
    return {mark: None if content is None else bytes(content) for mark, content in rows}


def remove(execute: Execute, marks: Collection[str]) -> None:
    among(execute, "DELETE FROM {t}marks WHERE id IN", marks)


def admitted(execute: Execute, marks: Collection[str], now: float) -> set[str]:
    sql = "SELECT id FROM {t}marks WHERE expires > ? AND id IN"
    return {mark for (mark,) in among(execute, sql, marks, now)}


def record(execute: Execute, marks: Collection[str], expires: float) -> None:
    """For messages that have taken effect. In one order, so that two workers cannot deadlock."""
    rows = [(mark, expires) for mark in sorted(set(marks))]
    again = "ON CONFLICT (id) DO UPDATE SET expires = excluded.expires"
    insert(execute, "INSERT INTO {t}marks (id, expires)", rows, again)


def acknowledge(execute: Execute, numbers: Collection[int]) -> set[int]:
    """Remove messages from their queues. Returns those that no other worker had removed."""
    rows = among(execute, "DELETE FROM {t}messages WHERE n IN", numbers, then="RETURNING n")
    return {n for (n,) in rows}
