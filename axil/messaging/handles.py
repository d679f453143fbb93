"""`using=`: one INSERT through the caller's own handle, on the caller's own thread.

Nothing here begins, commits or creates anything. A handle is known by its class's module, so no
driver is imported.
"""

import inspect
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from axil.core import extras
from axil.errors import ConfigurationError, InvalidState
from axil.messaging.current import Row
from axil.messaging.dialect import Dialect, causes
from axil.messaging.statements import CHECKED_INSERT

DJANGO = "axil.backends.django"
_ELSEWHERE = (
    "using= is on a database that this runtime does not read, so nothing would be sent. "
    "Name that database in connect(database=...)."
)


def _require_transaction(atomic: object, fix: str) -> None:
    if not atomic:
        raise ConfigurationError(
            f"using= is in autocommit, so a rollback would not take the message back. {fix}"
        )


def has_begun(connection: Any) -> bool:
    """Whether the SQLite driver under a SQLAlchemy connection is in a transaction."""
    return getattr(connection.connection.driver_connection, "in_transaction", None) is True


def require_intact(session: Any, driver: Any) -> None:
    """After a rollback, a driver in autocommit would commit each further statement by itself."""
    status = getattr(getattr(driver, "info", None), "transaction_status", None)
    failed = getattr(status, "name", None) == "INERROR"  # psycopg's COMMIT would roll back quietly.
    if failed or not session.is_active or getattr(driver, "in_transaction", None) is False:
        raise InvalidState(
            "This transaction was rolled back by a database error that the method caught. Let the "
            "error out, or put what may fail inside `with session.begin_nested():`."
        )


def autocommits(connection: Any) -> bool:
    """Of a SQLAlchemy connection that has begun, which it believes of itself even in autocommit."""
    # SQLAlchemy's recipe for SQLite turns on the driver's autocommit, and sends BEGIN itself.
    if has_begun(connection):
        return False
    return bool(
        connection.dialect.detect_autocommit_setting(connection.connection.dbapi_connection)
    )


class Writer:
    """Writes one row."""

    def __init__(self, dialect: Dialect, identity: str, row: Row) -> None:
        self._dialect, self._values = dialect, (*row, identity)

    def _sql(self, style: str) -> str:
        return self._dialect.render(CHECKED_INSERT, style)

    def write(self, handle: Any) -> None:
        insert = self._choose(handle)
        if inspect.iscoroutinefunction(insert):
            raise ConfigurationError(
                "using= is async, and this runtime is blocking. Open it with `async with`."
            )
        with _checked() as check:
            check(insert(handle))

    async def write_async(self, handle: Any) -> None:
        with _checked() as check:
            rows = self._choose(handle)(handle)
            check(await rows if isinstance(rows, Awaitable) else rows)

    def _choose(self, handle: Any) -> Callable[[Any], Any]:
        libraries = {cls.__module__.partition(".")[0] for cls in type(handle).__mro__}
        if isinstance(handle, str) and handle.lower().partition(":")[0].strip() == "django":
            libraries = {"django"}
        if "django" in libraries and (isinstance(handle, str) or hasattr(handle, "alias")):
            return self._django
        if "sqlalchemy" in libraries and hasattr(handle, "execute"):
            is_async = inspect.iscoroutinefunction(handle.execute)
            return self._sqlalchemy_async if is_async else self._sqlalchemy
        if "sqlite3" in libraries:
            return self._sqlite
        if "psycopg" in libraries and hasattr(handle, "execute"):
            is_async = inspect.iscoroutinefunction(handle.execute)
            return self._psycopg_async if is_async else self._psycopg
        if "asyncpg" in libraries and hasattr(handle, "is_in_transaction"):
            return self._asyncpg
        raise ConfigurationError(
            f"using= is a {type(handle).__name__}, which holds no transaction. Pass a SQLAlchemy "
            'session or connection, a psycopg, asyncpg or sqlite3 connection, or "django:<alias>".'
        )

    def _sqlalchemy(self, handle: Any) -> Sequence[Any]:
        if hasattr(handle, "flush"):
            handle.flush()  # Row locks first, so that events are numbered in the order of commits.
            handle = handle.connection()
        if not handle.in_transaction():
            handle.begin()  # What any first statement does; it may fire the engine's own BEGIN.
        _require_transaction(not autocommits(handle), "Use an engine that is not AUTOCOMMIT.")
        result = handle.exec_driver_sql(self._sql(handle.dialect.paramstyle), self._values)
        return list(result)

    async def _sqlalchemy_async(self, handle: Any) -> Any:
        session = handle if hasattr(handle, "run_sync") else handle()  # An async_scoped_session.
        return await session.run_sync(self._sqlalchemy)

    def _sqlite(self, handle: Any) -> Sequence[Any]:
        db = getattr(handle, "connection", handle)  # Of a cursor.
        begins = db.isolation_level is not None and getattr(db, "autocommit", None) is not True
        _require_transaction(db.in_transaction or begins, "Execute BEGIN first.")
        return list(db.execute(self._sql("qmark"), self._values))

    def _psycopg_execute(self, handle: Any) -> Any:
        db = handle.connection
        idle = db.info.transaction_status.name == "IDLE"
        _require_transaction(not (db.autocommit and idle), "Use `with connection.transaction():`.")
        raw = any(cls.__name__.endswith("RawCursor") for cls in db.cursor_factory.__mro__)
        sql = self._sql("numeric_dollar" if raw else "format")
        return db.execute(sql, self._values, prepare=False)

    def _psycopg(self, handle: Any) -> Sequence[Any]:
        return list(self._psycopg_execute(handle))

    async def _psycopg_async(self, handle: Any) -> Any:
        return await (await self._psycopg_execute(handle)).fetchall()

    async def _asyncpg(self, db: Any) -> Any:
        _require_transaction(db.is_in_transaction(), "Use `async with connection.transaction():`.")
        return await db.fetch(self._sql("numeric_dollar"), *self._values)

    def _django(self, handle: Any) -> Sequence[Any]:
        db = extras.load(f"{DJANGO}:connection_of", "django")(handle)
        _require_transaction(db.in_atomic_block, "Call it inside `transaction.atomic()`.")
        with db.cursor() as cursor:
            cursor.execute(self._sql("format"), self._values)
            return list(cursor.fetchall())


@contextmanager
def _checked() -> Iterator[Callable[[Any], None]]:
    def check(rows: Any) -> None:
        if not rows:
            raise ConfigurationError(_ELSEWHERE)

    try:
        yield check
    except Exception as error:
        if any(map(_lacks_the_tables, causes(error))):
            raise ConfigurationError(_ELSEWHERE) from error
        raise


def _lacks_the_tables(error: BaseException) -> bool:
    # SQLite has no code for it. PostgreSQL's are undefined_table and syntax_error.
    missing = getattr(error, "sqlite_errorname", None) and "no such table: axil" in str(error)
    return bool(missing) or getattr(error, "sqlstate", None) in ("42P01", "42601")
