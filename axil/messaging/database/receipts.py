"""Receipts: rows that commit with an effect, and so prove that it has happened.

An inbox's receipt names an event and expires. A step's receipt names a run and lives as long as
the run does. The table is called `marks`.
"""

from collections.abc import Collection
from typing import Any

from sqlalchemy import exists, func, select

from axil.messaging.options import App
from axil.sql.statements import Sql, Tables


def _put(t: Tables, id: Any, content: Any, expires: Any, now: Any = None) -> Any:
    insert = t.insert(t.receipts, "id result expires", (id, content, expires))
    return insert.on_conflict_do_update(
        index_elements=["id"],
        set_={"result": insert.excluded.result, "expires": insert.excluded.expires},
        where=None if now is None else t.receipts.c.expires <= now,
    )


def put(sql: Sql, id: str, content: bytes | None, expires: float | None) -> None:
    sql(_put, id, content, expires)


def admit(
    sql: Sql, id: str, now: float, expires: float | None, content: bytes | None = None
) -> bool:
    """Record a message in an inbox, or return False if it is there already.

    This waits for a copy that is being handled. Afterwards the receipt is locked in either case.
    """
    values = (id, content, expires, now)
    return bool(sql(lambda t, *values: _put(t, *values).returning(t.receipts.c.id), *values))


def record(sql: Sql, ids: Collection[str], expires: float) -> None:
    """Record messages that have taken effect. They are sorted, so that workers cannot deadlock."""

    def upsert(t: Tables, rows: Any) -> Any:
        insert = t.insert(t.receipts, "id expires", *rows)
        again = {"expires": insert.excluded.expires}
        return insert.on_conflict_do_update(index_elements=["id"], set_=again)

    sql.insert(upsert, [(id, expires) for id in sorted(set(ids))])


def contents(sql: Sql, ids: Collection[str]) -> dict[str, bytes | None]:
    """Return the content of each receipt that exists."""

    def query(t: Tables, ids: Any) -> Any:
        return select(t.receipts.c.id, t.receipts.c.result).where(t.receipts.c.id.in_(ids))

    return {id: None if data is None else bytes(data) for id, data in sql.among(query, ids)}


def unexpired(sql: Sql, ids: Collection[str], now: float) -> set[str]:
    def query(t: Tables, ids: Any, now: Any) -> Any:
        return select(t.receipts.c.id).where(t.receipts.c.id.in_(ids), t.receipts.c.expires > now)

    return {id for (id,) in sql.among(query, ids, now)}


def remove(sql: Sql, ids: Collection[str]) -> None:
    sql.among(lambda t, ids: t.receipts.delete().where(t.receipts.c.id.in_(ids)), ids)


def remove_expired(sql: Sql, now: float, limit: int) -> int:
    def delete(t: Tables, now: Any, limit: Any) -> Any:
        id, expired = t.receipts.c.id, t.receipts.c.expires <= now
        first = select(id).where(expired).limit(limit).correlate(None)
        return t.receipts.delete().where(id.in_(first), expired).returning(id)

    return len(sql(delete, now, limit))


def take(sql: Sql, app: App, id: str, run_id: str) -> tuple[bool, bytes | None]:
    """Take a step's receipt. Return whether it was free and, if not, the result that it holds.

    A receipt that is committed without a result says that the step will never take effect.
    """

    def insert(t: Tables, *row: Any) -> Any:
        statement = t.insert(t.receipts, "id run store", row)
        return statement.on_conflict_do_nothing(index_elements=["id"]).returning(t.receipts.c.id)

    if sql(insert, id, run_id, app.store):
        return True, None
    return False, contents(sql, [id])[id]


def update(sql: Sql, app: App, id: str, run_id: str, content: bytes | None = None) -> bytes | None:
    """Lock a receipt of the run, store `content` in it if that is given, and return its content."""

    def upsert(t: Tables, *row: Any) -> Any:
        insert, result = t.insert(t.receipts, "id run store result", row), t.receipts.c.result
        again = {"result": func.coalesce(insert.excluded.result, result)}
        return insert.on_conflict_do_update(index_elements=["id"], set_=again).returning(result)

    encrypted = None if content is None else app.cipher.encrypt(content)
    [(stored,)] = sql(upsert, id, run_id, app.store, encrypted)
    return None if stored is None else bytes(stored)


def set_result(sql: Sql, app: App, id: str, result: bytes) -> None:
    sql(
        lambda t, id, result: t.receipts.update().filter_by(id=id).values(result=result),
        id,
        app.cipher.encrypt(result),
    )


def of_runs(sql: Sql, app: App, run_ids: Collection[str]) -> dict[str, list[str]]:
    """Return the ids of these runs' receipts, by run."""

    def query(t: Tables, runs: Any, store: Any) -> Any:
        c = t.receipts.c
        return select(c.run, c.id).where(c.store == store, c.run.in_(runs))

    found: dict[str, list[str]] = {}
    for run, id in sql.among(query, run_ids, app.store):
        found.setdefault(run, []).append(id)
    return found


def orphaned_runs(sql: Sql, after: str, limit: int) -> list[str]:
    """Return the ids of runs that have receipts, and are no longer in this database's store."""

    def query(t: Tables, after: Any, limit: Any) -> Any:
        c = t.receipts.c
        gone = (c.run > after, c.store == "", ~exists().where(t.runs.c.id == c.run))
        return select(c.run).distinct().where(*gone).order_by(c.run).limit(limit)

    return [run for (run,) in sql(query, after, limit)]
