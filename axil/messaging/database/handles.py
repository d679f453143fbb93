"""`using=`: one INSERT through the caller's own handle, on the caller's own thread.

Nothing here begins, commits or creates anything. A handle is known by its class's module, so no
driver is imported.
"""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

from sqlalchemy import select

from axil.core import extras
from axil.errors import ConfigurationError
from axil.messaging.database.sessions import autocommits, style_of
from axil.messaging.messages import OutboxRow
from axil.sql.dialect import Dialect, causes
from axil.sql.statements import Tables, compile_statement

_ELSEWHERE = (
    "using= is on a database that this runtime does not read, so nothing would be sent. "
    "Name that database in connect(database=...)."
)

_Compile = Callable[[str], tuple[str, tuple[Any, ...]]]
"""Returns the INSERT and its values for a `paramstyle`."""


def _checked_insert(t: Tables, identity: Any, *row: Any) -> Any:
    """On a database with another identity than the runtime's, this inserts nothing."""
    values = select(*row).where(t.identity == identity)
    return t.outbox.insert().from_select(OutboxRow._fields, values).returning(t.outbox.c.n)


async def insert(
    handle: Any, dialect: Dialect, identity: str | None, row: OutboxRow, *, blocking: bool
) -> None:
    """Add the row to the outbox, in the handle's transaction."""
    write = _writer_for(handle)
    method = getattr(handle, "execute", None)
    if blocking and (write is _asyncpg or inspect.iscoroutinefunction(method)):
        raise ConfigurationError(
            "using= is async, and this runtime is blocking. Open it with `async with`."
        )
    try:
        rows = await _result(
            write(handle, lambda s: compile_statement(dialect, s, _checked_insert, identity, *row))
        )
    except Exception as error:
        if any(map(_lacks_the_tables, causes(error))):
            raise ConfigurationError(_ELSEWHERE) from error
        raise
    if not rows:
        raise ConfigurationError(_ELSEWHERE)


async def _result(value: Any) -> Any:
    return await value if inspect.isawaitable(value) else value


def _writer_for(handle: Any) -> Callable[[Any, _Compile], Any]:
    libraries = {cls.__module__.partition(".")[0] for cls in type(handle).__mro__}
    if isinstance(handle, str) and handle.lower().partition(":")[0].strip() == "django":
        return _django
    if "django" in libraries and hasattr(handle, "alias"):
        return _django
    if "sqlalchemy" in libraries and hasattr(handle, "execute"):
        return _sqlalchemy
    if "sqlite3" in libraries:
        return _sqlite
    if "psycopg" in libraries and hasattr(handle, "execute"):
        return _psycopg
    if "asyncpg" in libraries and hasattr(handle, "is_in_transaction"):
        return _asyncpg
    raise ConfigurationError(
        f"using= is a {type(handle).__name__}, which holds no transaction. Pass a SQLAlchemy "
        'session or connection, a psycopg, asyncpg or sqlite3 connection, or "django:<alias>".'
    )


def _require_transaction(atomic: object, fix: str) -> None:
    if not atomic:
        raise ConfigurationError(
            f"using= is in autocommit, so a rollback would not take the message back. {fix}"
        )


def _sqlalchemy(handle: Any, compile: _Compile) -> Any:
    if inspect.iscoroutinefunction(handle.execute):
        session = handle if hasattr(handle, "run_sync") else handle()  # An async_scoped_session.
        return session.run_sync(partial(_sqlalchemy, compile=compile))
    if hasattr(handle, "flush"):
        handle.flush()  # Row locks come first, so that events are numbered in the order of commits.
        handle = handle.connection()
    if not handle.in_transaction():
        handle.begin()  # Any first statement does this, and it may fire the engine's own BEGIN.
    _require_transaction(not autocommits(handle), "Use an engine that is not AUTOCOMMIT.")
    return list(handle.exec_driver_sql(*compile(style_of(handle))))


def _sqlite(handle: Any, compile: _Compile) -> Any:
    db = getattr(handle, "connection", handle)  # The handle may be a cursor.
    begins = db.isolation_level is not None and getattr(db, "autocommit", None) is not True
    _require_transaction(db.in_transaction or begins, "Execute BEGIN first.")
    return list(db.execute(*compile("qmark")))


async def _psycopg(handle: Any, compile: _Compile) -> Any:
    db = handle.connection
    idle = db.info.transaction_status.name == "IDLE"
    _require_transaction(not (db.autocommit and idle), "Use `with connection.transaction():`.")
    raw = any(cls.__name__.endswith("RawCursor") for cls in db.cursor_factory.__mro__)
    statement = compile("numeric_dollar" if raw else "format")
    cursor = await _result(db.execute(*statement, prepare=False))
    return await _result(cursor.fetchall())


def _asyncpg(db: Any, compile: _Compile) -> Any:
    _require_transaction(db.is_in_transaction(), "Use `async with connection.transaction():`.")
    sql, values = compile("numeric_dollar")
    return db.fetch(sql, *values)


def _django(handle: Any, compile: _Compile) -> Any:
    db = extras.load("axil.backends.django:connection_of", "django")(handle)
    _require_transaction(db.in_atomic_block, "Call it inside `transaction.atomic()`.")
    with db.cursor() as cursor:
        cursor.execute(*compile("format"))
        return cursor.fetchall()


def _lacks_the_tables(error: BaseException) -> bool:
    # SQLite has no code for it. PostgreSQL's are undefined_table and syntax_error.
    missing = getattr(error, "sqlite_errorname", None) and "no such table: axil" in str(error)
    return bool(missing) or getattr(error, "sqlstate", None) in ("42P01", "42601")
