"""What differs between databases, and the tables that are the same in all of them.

Nothing here loads SQLAlchemy, since every runtime makes sure that the tables exist: a caller's
open transaction is no place to create them.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any, TypeAlias, cast

from axil.core import extras
from axil.errors import ConfigurationError, StoreError

Execute: TypeAlias = Callable[[str, Sequence[Any]], Sequence[Sequence[Any]]]
"""Runs SQL and returns its rows, if any. The SQL has `?` for a value and `{t}` before a table."""

_MAX_RENDERED = 500
"""Statements that are remembered. A list of values makes a new one for each length."""
_DIALECTS = {
    "sqlite": ("axil.backends.sqlite.messaging:SqliteDialect", "all"),
    "postgresql": ("axil.backends.postgres.messaging:PostgresDialect", "postgres"),
    "postgres": ("axil.backends.postgres.messaging:PostgresDialect", "postgres"),
}

MIGRATIONS: list[list[str]] = [
    [
        """CREATE TABLE {t}outbox (
            n {serial}, state INTEGER NOT NULL, type TEXT NOT NULL, key TEXT,
            body {bytes} NOT NULL, created DOUBLE PRECISION NOT NULL, app TEXT
        )""",
        "CREATE INDEX axil_outbox_state ON {t}outbox (state, n)",
        """CREATE TABLE {t}subscriptions (
            type TEXT NOT NULL, queue TEXT NOT NULL, since DOUBLE PRECISION NOT NULL,
            PRIMARY KEY (type, queue)
        )""",
        """CREATE TABLE {t}messages (
            n {unique_serial}, line {digest} NOT NULL, queue TEXT NOT NULL, type TEXT NOT NULL,
            key TEXT, created DOUBLE PRECISION NOT NULL, attempts INTEGER NOT NULL DEFAULT 0,
            cuts INTEGER NOT NULL DEFAULT 0, error TEXT, body {bytes} NOT NULL
        )""",
        "CREATE INDEX axil_messages_line ON {t}messages (line, n)",
        """CREATE TABLE {t}message_lines (
            line {digest} NOT NULL PRIMARY KEY, queue TEXT NOT NULL,
            due DOUBLE PRECISION NOT NULL, owner TEXT
        )""",
        "CREATE INDEX axil_message_lines_due ON {t}message_lines (queue, due)",
        """CREATE TABLE {t}marks (
            id {digest} NOT NULL PRIMARY KEY, run TEXT, store TEXT, result {bytes},
            expires DOUBLE PRECISION
        )""",
        "CREATE INDEX axil_marks_run ON {t}marks (run) WHERE run IS NOT NULL",
        "CREATE INDEX axil_marks_expires ON {t}marks (expires) WHERE expires IS NOT NULL",
        """CREATE TABLE {t}dead_letters (
            n {unique_serial}, queue TEXT NOT NULL, type TEXT, key TEXT, reason TEXT NOT NULL,
            attempts INTEGER NOT NULL, at DOUBLE PRECISION NOT NULL, body {bytes} NOT NULL
        )""",
        "CREATE INDEX axil_dead_letters_queue ON {t}dead_letters (queue, n)",
    ],
]


class Dialect(ABC):
    """One database. It is made from a URL and the name of a schema, and opens nothing."""

    schema: str | None
    prefix: str
    """Of a table's name in SQL."""
    types: dict[str, str]
    """The column types that `MIGRATIONS` names, of which a `unique_serial` is never used again;
    the clauses `lock` and `skip_locked`; and `now`, the database's time in seconds."""
    identity: str
    """An SQL expression for a text that no other database gives."""
    writers: int
    """How many transactions one process should have open at once."""
    isolation: str | None
    """The level for axil's own transactions, in which each statement sees the latest commits."""

    def __init__(self) -> None:
        self._rendered: dict[tuple[str, str], str] = {}

    def render(self, sql: str, style: str) -> str:
        """The SQL for a driver with this `paramstyle`."""
        if (found := self._rendered.get((sql, style))) is None:
            if len(self._rendered) > _MAX_RENDERED:
                self._rendered.clear()
            text = sql.replace("{identity}", self.identity)
            first, *rest = (part.format(t=self.prefix, **self.types) for part in text.split("?"))
            if style in ("format", "pyformat"):
                found = "%s".join(part.replace("%", "%%") for part in (first, *rest))
            else:
                mark = "?" if style == "qmark" else "${}"
                found = first + "".join(mark.format(n) + part for n, part in enumerate(rest, 1))
            self._rendered[sql, style] = found
        return found

    @abstractmethod
    def direct(self) -> AbstractContextManager[Execute]:
        """A transaction on the bare driver. Raises `StoreError`."""

    @abstractmethod
    def check_exists(self) -> None:
        """Raise `StoreError` if connecting would create the database."""

    @abstractmethod
    def close(self) -> None:
        """Let go of what `direct` holds."""

    @abstractmethod
    def engine(self, *, is_async: bool, **options: Any) -> Any:
        """A new SQLAlchemy engine."""

    @abstractmethod
    def begin(self, execute: Execute, *, begun: bool) -> None:
        """Start a transaction that will write. `begun` is whether the driver has sent BEGIN."""

    @abstractmethod
    def limit_silence(self, execute: Execute, seconds: float) -> None:
        """Have the server end this transaction if the process stalls in it, where it can."""

    @abstractmethod
    def lock(self, execute: Execute, name: str, *, wait: bool = True) -> bool:
        """Until this transaction ends, keep out others that take the same lock.

        Without `wait`, returns False if another has it.
        """

    @abstractmethod
    def has_table(self, execute: Execute, name: str) -> bool: ...

    @abstractmethod
    def create_schema(self, execute: Execute) -> None: ...

    @abstractmethod
    def is_conflict(self, error: BaseException, *, in_body: bool) -> bool:
        """Whether another transaction got in the way, so that this one is worth repeating."""


def causes(error: BaseException | None) -> Iterator[BaseException]:
    """The error, and the driver's errors that SQLAlchemy or Django have wrapped in it."""
    for _ in range(4):
        if error is not None:
            yield error
            error = error.__cause__


def has_dialect(scheme: str) -> bool:
    return scheme in _DIALECTS


def find_dialect(scheme: str, url: Any, schema: str | None, **options: Any) -> Dialect:
    """`url` is text, or SQLAlchemy's `URL`."""
    if scheme not in _DIALECTS:
        raise ConfigurationError(f"database= is SQLite or PostgreSQL, not {scheme!r}.")
    return cast(Dialect, extras.load(*_DIALECTS[scheme])(url, schema, **options))


def migrate(dialect: Dialect, execute: Execute, *, create: bool, begun: bool = False) -> str | None:
    """Bring the tables up to date, in the caller's transaction, and return their `identity`.

    Without `create` it only reads, and returns `None` if there is work to do.
    """
    if _version(dialect, execute) < len(MIGRATIONS):
        if not create:
            return None
        if not begun:
            dialect.begin(execute, begun=False)
        dialect.lock(execute, "migration")
        version = _version(dialect, execute)  # Another process may have been quicker.
        if not version:
            dialect.create_schema(execute)
            execute(
                "CREATE TABLE {t}messaging_schema (version INTEGER PRIMARY KEY, id {random})", ()
            )
        for number, statements in enumerate(MIGRATIONS[version:], version + 1):
            for statement in statements:
                execute(statement, ())
            execute("INSERT INTO {t}messaging_schema (version) VALUES (?)", (number,))
    return str(execute("SELECT {identity}", ())[0][0])


def _version(dialect: Dialect, execute: Execute) -> int:
    if not dialect.has_table(execute, "messaging_schema"):
        return 0
    version: int = execute("SELECT max(version) FROM {t}messaging_schema", ())[0][0]
    if version > len(MIGRATIONS):
        raise StoreError(
            f"This database has version {version} of axil's messaging tables, and this axil "
            f"knows only up to {len(MIGRATIONS)}. Upgrade axil."
        )
    return version


def through_cursor(dialect: Dialect, cursor: Any, style: str) -> Execute:
    """For a DB-API cursor."""

    def execute(sql: str, values: Sequence[Any]) -> Sequence[Sequence[Any]]:
        cursor.execute(dialect.render(sql, style), values)
        return cursor.fetchall() if cursor.description else ()

    return execute
