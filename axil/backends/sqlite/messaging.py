"""The messaging tables on SQLite."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from axil.backends.sqlite.checkpoints import PRAGMAS, Checkpoints
from axil.core import forks
from axil.core.urls import Url
from axil.errors import ConfigurationError, StoreError
from axil.sql.dialect import Dialect, Execute, causes, through_cursor

_BUSY_TIMEOUT = 30.0
_SHORT_BUSY_TIMEOUT = 2.0
"""The wait of transactions that are repeated anyway, and can be cancelled in between."""


class SqliteDialect(Dialect):
    prefix, placeholder, writers = "axil_", "?", 1
    now = "(julianday('now') - 2440587.5) * 86400"
    is_migrated = "SELECT 1 FROM sqlite_master WHERE name = 'axil_messaging_schema'"
    identity = "(SELECT file FROM pragma_database_list WHERE name = 'main')"

    def __init__(self, url: Any, schema: str | None, *, durable: bool = True) -> None:
        self.types = {
            "serial": "INTEGER PRIMARY KEY",
            "unique_serial": "INTEGER PRIMARY KEY AUTOINCREMENT",
            "bytes": "BLOB",
            "digest": "TEXT",
            "random": "TEXT",
        }
        if isinstance(url, str):
            parts = Url.parse(url)
            name = "" if parts.hosts else parts.path
        else:
            name = url.database or ""
        if name in ("", ":memory:") or name.startswith("file:"):
            raise ConfigurationError(
                "Messaging needs a SQLite file, as in sqlite:///app.db, since several connections "
                "share it. In tests, use a temporary file, or memory:// without database=."
            )
        self._path, self._durable = Path(name).expanduser().resolve(), durable
        self.file, self._checkpoints = self._path, Checkpoints(self._path)

    @contextmanager
    def direct(self) -> Iterator[Execute]:
        try:
            with (
                forks.using(self._path),
                closing(sqlite3.connect(self._path, timeout=_BUSY_TIMEOUT)) as db,
                db,
            ):
                db.execute(PRAGMAS[0]).fetchall()
                if not self._durable:
                    self._configure(db, None)
                yield through_cursor(db.cursor())
        except sqlite3.Error as error:
            raise StoreError(f"SQLite failed on {str(self._path)!r}: {error}.") from None

    def check_exists(self) -> None:
        if not self._path.is_file():
            raise StoreError(f"There is no database at {str(self._path)!r}.")

    def core(self) -> tuple[Any, Any]:
        from sqlalchemy.dialects import sqlite

        return sqlite.dialect, sqlite.insert

    def _configure(self, db: Any, record: object) -> None:
        cursor = db.cursor()
        cursor.execute("PRAGMA journal_mode = WAL")  # A race for this is a conflict, and repeated.
        cursor.execute(f"PRAGMA synchronous = {'FULL' if self._durable else 'OFF'}")
        cursor.execute("PRAGMA fullfsync = ON")
        for pragma in PRAGMAS:
            cursor.execute(pragma)
        cursor.close()

    def engine(self, *, is_async: bool, **options: Any) -> Any:
        from sqlalchemy import URL, create_engine, event
        from sqlalchemy.ext.asyncio import create_async_engine

        url = URL.create("sqlite+aiosqlite" if is_async else "sqlite", database=str(self._path))
        create: Any = create_async_engine if is_async else create_engine
        engine = create(url, connect_args={"timeout": _SHORT_BUSY_TIMEOUT}, **options)
        event.listen(engine.sync_engine if is_async else engine, "connect", self._configure)
        return engine

    def begin(self, execute: Execute, *, begun: bool) -> None:
        # A deferred transaction that reads and then writes fails at once if another has written.
        if not begun:
            self._checkpoints.make_if_due(lambda sql: execute(sql, None))
            execute("BEGIN IMMEDIATE", None)
        else:
            execute("DELETE FROM axil_marks WHERE 0", None)

    def is_conflict(self, error: BaseException, *, in_body: bool) -> bool:
        # The body holds the write lock, so what blocks it is a second connection of its own.
        codes = (getattr(cause, "sqlite_errorcode", 0) & 0xFF for cause in causes(error))
        return not in_body and sqlite3.SQLITE_BUSY in codes
