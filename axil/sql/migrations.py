"""The migration runner, for the tables of both SQL stores and of messaging.

A set of tables is described by a `Schema`. The caller supplies two functions: `execute` runs one
statement on its connection, and `lock` begins a transaction that excludes other migrations. The
caller also commits, so a migration is applied whole or not at all. With a blocking driver:

    schema = Schema(
        migrations=[Migration(["CREATE TABLE axil_outbox (...)"])],
        table="axil_messaging_schema",
        exists=("SELECT 1 FROM sqlite_master WHERE name = ?", ["axil_messaging_schema"]),
        columns="version INTEGER PRIMARY KEY, id TEXT",
        describe=lambda found: f"This database has version {found} of axil's messaging tables",
    )
    version = migrate_sync(schema, execute, lock, create=True)

This module does not import SQLAlchemy, because every runtime checks its tables when it connects.
"""

from collections.abc import Awaitable, Callable, Sequence
from typing import Any, NamedTuple

from axil.core.loops import run_inline
from axil.errors import StoreError

Rows = Sequence[Sequence[Any]]


class Migration(NamedTuple):
    statements: Sequence[str]
    needs: int | None = None
    """The oldest version whose code still works after this migration, if the schema records it."""


class Schema(NamedTuple):
    migrations: Sequence[Migration]
    table: str
    """The name of the version table, which has a row for each migration that has been applied."""
    exists: tuple[str, Sequence[Any]]
    """A query and its values. The query returns a row if the version table exists."""
    columns: str | None
    """The columns to create the version table with, or `None` if the first migration creates it."""
    describe: Callable[[int], str]
    """Returns the start of an error message, which says that the database has the given version."""


async def migrate(
    schema: Schema,
    execute: Callable[[str, Sequence[Any]], Awaitable[Rows]],
    lock: Callable[[], Awaitable[object]],
    *,
    create: bool,
) -> int:
    """Apply the missing migrations if `create` is true, and return the database's version.

    A database that is up to date is only read, and `lock` is not called, so a role without DDL
    rights can use it. Raises `StoreError` if the database needs a newer axil.
    """
    known = len(schema.migrations)
    oldest = "version" if schema.migrations[0].needs is None else "needs"

    async def read_version() -> int:
        if not await execute(*schema.exists):
            return 0
        query = f"SELECT max(version), max({oldest}) FROM {schema.table}"
        ((found, needs),) = await execute(query, ())
        if needs > known:
            raise StoreError(
                f"{schema.describe(found)}, and this axil knows only up to {known}. Upgrade axil."
            )
        return int(found)

    if (found := await read_version()) >= known or not create:
        return found
    await lock()
    found = await read_version()  # Another process may have migrated while this one waited.
    if not found and schema.columns is not None:
        await execute(f"CREATE TABLE {schema.table} ({schema.columns})", ())
    for version, (statements, needs) in enumerate(schema.migrations[found:], found + 1):
        for statement in statements:
            await execute(statement, ())
        names, row = ("", "") if needs is None else (", needs", f", {needs}")
        await execute(f"INSERT INTO {schema.table} (version{names}) VALUES ({version}{row})", ())
    return max(found, known)


def migrate_sync(
    schema: Schema,
    execute: Callable[[str, Sequence[Any]], Rows],
    lock: Callable[[], object],
    *,
    create: bool,
) -> int:
    """Run `migrate` with blocking functions. It never suspends then, so it needs no event loop."""

    async def call(function: Callable[..., Any], *args: Any) -> Any:
        return function(*args)

    steps = migrate(schema, lambda *args: call(execute, *args), lambda: call(lock), create=create)
    return run_inline(steps)


def require_current(where: str, found: int, known: int) -> None:
    """Refuse a store's database that `create=False` has left empty or out of date."""
    if found < known:
        state = f"has axil's schema {found} of {known}" if found else "has no axil tables"
        raise StoreError(f"{where} {state}. Check the URL, or connect once without create=False.")
