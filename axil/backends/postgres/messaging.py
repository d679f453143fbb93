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
import psycopg.sql
from psycopg.pq import Conninfo

from axil.backends.postgres.address import read
from axil.core import forks
from axil.errors import ConfigurationError, StoreError
from axil.sql.dialect import Dialect, Execute, causes, through_cursor

_CONFLICTS = {"40001", "40P01", "55P03"}
"""serialization_failure, deadlock_detected and lock_not_available."""
_CONNECT_TIMEOUT = 10


class PostgresDialect(Dialect):
    writers, isolation, placeholder = 10, "READ COMMITTED", "$1"
    now = "date_part('epoch', clock_timestamp())"

    def __init__(self, url: Any, schema: str | None, **parameters: Any) -> None:
        """`parameters` are psycopg's, and take the place of a URL."""
        self.schema = schema = schema or "axil"
        self._quoted = psycopg.sql.Identifier(schema).as_string()
        self._literal = psycopg.sql.Literal(schema).as_string()
        self.prefix = f"{self._quoted}."
        # A copy of a database has the same random id, but another name.
        self.identity = (
            f"(SELECT id || current_database() FROM {self.prefix}messaging_schema"
            " WHERE version = 1)"
        )
        self.is_migrated = (
            "SELECT 1 FROM pg_tables"
            f" WHERE schemaname = {self._literal} AND tablename = 'messaging_schema'"
        )
        serial = "BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY"
        self.types = {
            "serial": serial,
            "unique_serial": serial,
            "bytes": "BYTEA",
            "digest": 'TEXT COLLATE "C"',
            "random": "TEXT DEFAULT gen_random_uuid()::text",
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
                yield through_cursor(psycopg.RawCursor(self._db))
        except psycopg.Error as error:
            self.close()
            raise StoreError(f"The messaging database failed: {str(error).strip()}") from None
        finally:
            self._using.release()

    def core(self) -> tuple[Any, Any]:
        from sqlalchemy.dialects import postgresql

        return postgresql.base.PGDialect, postgresql.insert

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

    def limit_idle_time(self, execute: Execute, seconds: float) -> None:
        execute(f"SET LOCAL idle_in_transaction_session_timeout = {int(seconds * 1000)}", None)

    def lock(self, execute: Execute, name: str, *, wait: bool = True) -> bool:
        digest = hashlib.sha256(f"axil messaging {name} {self.schema}".encode()).digest()
        function = "pg_advisory_xact_lock" if wait else "pg_try_advisory_xact_lock"
        [(taken,)] = execute(f"SELECT {function}({int.from_bytes(digest[:8], signed=True)})", None)
        return wait or bool(taken)

    def create_schema(self, execute: Execute) -> None:
        # IF NOT EXISTS would need the right to create a schema, even where it exists.
        if not execute(f"SELECT 1 FROM pg_namespace WHERE nspname = {self._literal}", None):
            execute(f"CREATE SCHEMA {self._quoted}", None)

    def is_conflict(self, error: BaseException, *, in_body: bool) -> bool:
        return any(
            getattr(cause, "sqlstate", getattr(cause, "pgcode", None)) in _CONFLICTS
            for cause in causes(error)
        )
