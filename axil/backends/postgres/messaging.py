"""The messaging tables on PostgreSQL.

Nothing outlives a transaction: no prepared statement, setting or lock. So it works through
PgBouncer in transaction mode.
"""

import hashlib
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any
from urllib.parse import quote, urlencode

import psycopg
from psycopg.pq import Conninfo

from axil.backends.postgres.address import read
from axil.core import forks
from axil.errors import ConfigurationError, StoreError
from axil.messaging.dialect import Dialect, Execute, causes, through_cursor

_CONFLICTS = {"40001", "40P01", "55P03"}
"""serialization_failure, deadlock_detected and lock_not_available."""
_CONNECT_TIMEOUT = 10


class PostgresDialect(Dialect):
    writers, isolation = 10, "READ COMMITTED"
    # A copy of a database has the same random id, but another name.
    identity = "(SELECT id || current_database() FROM {t}messaging_schema WHERE version = 1)"

    def __init__(self, url: Any, schema: str | None, **parameters: Any) -> None:
        """`parameters` are psycopg's, and take the place of a URL."""
        super().__init__()
        self.schema = schema or "axil"
        self._quoted = '"' + self.schema.replace('"', '""') + '"'
        self.prefix = f"{self._quoted}."
        serial = "BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY"
        self.types = {
            "serial": serial,
            "unique_serial": serial,
            "bytes": "BYTEA",
            "digest": 'TEXT COLLATE "C"',
            "random": "TEXT DEFAULT gen_random_uuid()::text",
            "schema": self._quoted,
            "now": "date_part('epoch', clock_timestamp())",
            "lock": "FOR UPDATE",
            "skip_locked": "FOR UPDATE SKIP LOCKED",
        }
        self._url, self._parameters = url, parameters
        self._db: psycopg.Connection[Any] | None = None
        self._using = threading.RLock()

    @cached_property
    def _arguments(self) -> dict[str, Any]:
        found: dict[str, Any] = self._parameters
        if (url := self._url) is not None:
            if not isinstance(url, str):  # SQLAlchemy writes a space in the query as a plus.
                query = urlencode(url.query, doseq=True, quote_via=quote)
                url = f"{url.set(query={}).render_as_string(hide_password=False)}?{query}"
            found = read(url)
            if found.keys() - {option.keyword.decode() for option in Conninfo.parse(b"")}:
                raise ConfigurationError(
                    "The PostgreSQL URL cannot be read. Percent-encode its password, and give it "
                    "only libpq's options."
                )
        return {"connect_timeout": _CONNECT_TIMEOUT, **found, "prepare_threshold": None}

    @contextmanager
    def direct(self) -> Iterator[Execute]:
        self._using.acquire()
        try:
            if self._db is None:
                self._db = psycopg.connect(**self._arguments)
                self._socket = forks.KeptSocket(self._db)
                self._db.isolation_level = psycopg.IsolationLevel.READ_COMMITTED
            with self._db.transaction():
                yield through_cursor(self, self._db.cursor(), "format")
        except psycopg.Error as error:
            self.close()
            raise StoreError(f"The messaging database failed: {str(error).strip()}") from None
        finally:
            self._using.release()

    def check_exists(self) -> None:
        """Connecting never creates one."""

    def close(self) -> None:
        with self._using:
            db, self._db = self._db, None
        if db is not None:
            db.close()

    def engine(self, *, is_async: bool, **options: Any) -> Any:
        from sqlalchemy import create_engine
        from sqlalchemy.ext.asyncio import create_async_engine

        create: Any = create_async_engine if is_async else create_engine
        return create("postgresql+psycopg://", connect_args=self._arguments, **options)

    def begin(self, execute: Execute, *, begun: bool) -> None:
        """The driver does."""

    def limit_silence(self, execute: Execute, seconds: float) -> None:
        execute(f"SET LOCAL idle_in_transaction_session_timeout = {int(seconds * 1000)}", ())

    def lock(self, execute: Execute, name: str, *, wait: bool = True) -> bool:
        digest = hashlib.sha256(f"axil messaging {name} {self.schema}".encode()).digest()
        sql = "SELECT pg_advisory_xact_lock(?)" if wait else "SELECT pg_try_advisory_xact_lock(?)"
        return bool(execute(sql, (int.from_bytes(digest[:8], signed=True),))[0][0]) or wait

    def has_table(self, execute: Execute, name: str) -> bool:
        sql = "SELECT 1 FROM pg_tables WHERE schemaname = ? AND tablename = ?"
        return bool(execute(sql, (self.schema, name)))

    def create_schema(self, execute: Execute) -> None:
        # IF NOT EXISTS would need the right to create one, even where it exists.
        if not execute("SELECT 1 FROM pg_namespace WHERE nspname = ?", (self.schema,)):
            execute("CREATE SCHEMA {schema}", ())

    def is_conflict(self, error: BaseException, *, in_body: bool) -> bool:
        return any(
            getattr(cause, "sqlstate", getattr(cause, "pgcode", None)) in _CONFLICTS
            for cause in causes(error)
        )
