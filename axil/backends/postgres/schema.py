"""Migrations: the files in `migrations/`, in the order of their names."""

from collections.abc import Sequence
from importlib.resources import files
from typing import Any

import asyncpg

from axil.backends.postgres.pool import PostgresConnection
from axil.errors import StoreError
from axil.sql import migrations as runner
from axil.sql.migrations import Migration, Rows, Schema

_LOCK = "SELECT pg_advisory_xact_lock(hashtext('axil migration'), hashtext($1))"
_EXISTS = "SELECT 1 FROM pg_tables WHERE schemaname = $1 AND tablename = 'axil_versions'"
_LONGEST_MIGRATION = 3600.0


def _migration(name: str, needs: int) -> Migration:
    return Migration([(files(__package__) / "migrations" / name).read_text("utf-8")], needs)


MIGRATIONS = [
    _migration("1_tables.sql", needs=1),
    _migration("2_functions.sql", needs=2),
    _migration("3_failing_and_purged.sql", needs=3),
]

# A function's plans are cached for the life of a connection. One made while the tables were empty
# would scan them, and go on doing so as they grow. Bitmap scans never mark dead entries as dead.
_PLANS = """SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off
    SET plan_cache_mode = force_generic_plan"""
_DURABLY = """IF current_setting('synchronous_commit') NOT IN ('on', 'remote_apply') THEN
        PERFORM set_config('synchronous_commit', 'on', true);
    END IF"""
# The server does not notice that a client has gone while it waits for a lock.
_LOCK_TIMEOUT = "SET lock_timeout = '10s'"


def render(script: str, schema: str) -> str:
    words = {"$plans": _PLANS, "$durably": _DURABLY, "$patience": _LOCK_TIMEOUT}
    for word, text in {**words, "$schema": f'"{schema}"', "$name": f"'{schema}'"}.items():
        script = script.replace(word, text)
    return script


async def migrate(
    conn: PostgresConnection,
    where: str,
    schema: str,
    create: bool,
    migrations: Sequence[Migration] = MIGRATIONS,
) -> None:
    db, where = conn.db, f"The schema {schema!r} of {where}"

    async def execute(sql: str, values: Sequence[Any]) -> Rows:
        if sql.startswith("SELECT"):
            return list(await db.fetch(sql, *values))
        # Only `execute` takes a script of several statements, and it returns no rows.
        await db.execute(render(sql, schema), timeout=_LONGEST_MIGRATION)
        return ()

    async def lock() -> None:
        await db.execute("BEGIN; SET LOCAL idle_in_transaction_session_timeout = '60s'")
        await db.execute(_LOCK, schema, timeout=_LONGEST_MIGRATION)
        # IF NOT EXISTS would need the right to create schemas even if this one exists.
        if not await db.fetch("SELECT 1 FROM pg_namespace WHERE nspname = $1", schema):
            await db.execute(f'CREATE SCHEMA "{schema}"')

    tables = Schema(
        migrations=migrations,
        table=f'"{schema}".axil_versions',
        exists=(_EXISTS, [schema]),
        columns=None,
        describe=lambda found: f"{where} has axil's schema {found}",
    )
    try:
        found = await runner.migrate(tables, execute, lock, create=create)
    except asyncpg.InsufficientPrivilegeError as error:
        if not db.is_in_transaction():
            raise
        raise StoreError(
            f"{where} needs a migration that this role may not run ({error.args[0]}). Connect "
            "once as a role that may."
        ) from None
    if db.is_in_transaction():
        await db.execute("COMMIT")
    runner.require_current(where, found, len(migrations))
