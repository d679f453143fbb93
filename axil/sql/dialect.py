"""What differs between the databases that messaging can use. This module loads no SQLAlchemy."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, TypeAlias, cast

from axil.core import extras
from axil.errors import ConfigurationError
from axil.sql.migrations import Rows

Execute: TypeAlias = Callable[[str, Sequence[Any] | None], Rows]
"""Sends SQL to a driver and returns its rows. With `None` for values, no placeholder is read."""

DIALECTS = {
    "sqlite": ("axil.backends.sqlite.messaging:SqliteDialect", "all"),
    "postgresql": ("axil.backends.postgres.messaging:PostgresDialect", "postgres"),
    "postgres": ("axil.backends.postgres.messaging:PostgresDialect", "postgres"),
}


class Dialect(ABC):
    """One database. It is made from a URL and the name of a schema, and opens nothing."""

    schema: str | None = None
    file: Path | None = None
    """The file of a SQLite database."""
    prefix: str
    """The text that comes before a table's name in SQL."""
    types: dict[str, str]
    """The column types that migrations name. A `unique_serial` is never used again."""
    now: str
    """An SQL expression for the database's time in seconds."""
    identity: str
    """An SQL expression for a text that no other database gives."""
    is_migrated: str
    """A query that returns a row if the table `messaging_schema` exists."""
    placeholder: str
    """The placeholder for the only value of a statement that is sent through `direct`."""
    writers: int
    """How many transactions one process should have open at once."""
    isolation: str | None = None
    """The level for axil's own transactions, in which each statement sees the latest commits."""

    @abstractmethod
    def core(self) -> tuple[Any, Any]:
        """Return SQLAlchemy's dialect class, and its `insert` function, which has ON CONFLICT."""

    @abstractmethod
    def engine(self, *, is_async: bool, **options: Any) -> Any:
        """Return a new SQLAlchemy engine."""

    @abstractmethod
    def direct(self) -> AbstractContextManager[Execute]:
        """Open a transaction on the bare driver. It raises `StoreError` for the driver's errors."""

    @abstractmethod
    def is_conflict(self, error: BaseException, *, in_body: bool) -> bool:
        """Whether another transaction got in the way, so that this one is worth repeating."""

    def check_exists(self) -> None:
        """Raise `StoreError` if connecting would create the database."""
        return

    def close(self) -> None:
        """Close the connection that `direct` keeps, if it keeps one."""
        return

    def begin(self, execute: Execute, *, begun: bool) -> None:
        """Start a transaction that will write. `begun` is whether the driver has sent BEGIN."""
        return

    def limit_idle_time(self, execute: Execute, seconds: float) -> None:
        """Have the server, if there is one, end this transaction if the process stalls in it."""
        return

    def lock(self, execute: Execute, name: str, *, wait: bool = True) -> bool:
        """Take a named lock until the transaction ends. Without `wait`, return False if it is held.

        A database with one writer has nothing to do, since `begin` has taken its only lock.
        """
        return True

    def create_schema(self, execute: Execute) -> None:
        """Create `schema`, if the database has schemas and this one is missing."""
        return


def find_dialect(scheme: str, url: Any, schema: str | None, **options: Any) -> Dialect:
    """`url` is text, or SQLAlchemy's `URL`."""
    if scheme not in DIALECTS:
        raise ConfigurationError(f"database= is SQLite or PostgreSQL, not {scheme!r}.")
    return cast(Dialect, extras.load(*DIALECTS[scheme])(url, schema, **options))


def causes(error: BaseException | None) -> Iterator[BaseException]:
    """Yield the error, and the driver's errors that SQLAlchemy or Django have wrapped in it."""
    for _ in range(4):
        if error is not None:
            yield error
            error = error.__cause__


def through_cursor(cursor: Any) -> Execute:
    """Return a function that executes SQL on a DB-API cursor."""

    def execute(sql: str, values: Sequence[Any] | None) -> Rows:
        cursor.execute(*((sql,) if values is None else (sql, values)))
        return cursor.fetchall() if cursor.description else ()

    return execute
