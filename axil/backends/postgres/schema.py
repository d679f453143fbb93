"""Migrations: the files in `migrations/`, in the order of their names."""

from collections.abc import Sequence
from importlib.resources import files
from typing import NamedTuple

import asyncpg

from axil.backends.postgres.pool import Link
from axil.errors import StoreError
from axil.sql.stores import needs_migration

_LOCK = "SELECT pg_advisory_xact_lock(hashtext('axil migration'), hashtext($1))"
_LONGEST_MIGRATION = 3600.0


class Migration(NamedTuple):
    script: str
    needs: int = 1
    """The oldest version whose code still works after it."""


def _script(name: str) -> str:
    return (files(__package__) / "migrations" / name).read_text(encoding="utf-8")


MIGRATIONS = [
    Migration(_script("1_tables.sql")),
    Migration(_script("2_functions.sql"), needs=2),
    Migration(_script("3_failing_and_purged.sql"), needs=3),
]

# A function's plans are cached for the life of a connection. One made while the tables were empty
# would scan them, and go on doing so as they grow. Bitmap scans never mark dead entries as dead.
_PLANS = """SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off
    SET plan_cache_mode = force_generic_plan"""
_DURABLY = """IF current_setting('synchronous_commit') NOT IN ('on', 'remote_apply') THEN
        PERFORM set_config('synchronous_commit', 'on', true);
    END IF"""
# The server does not notice that a client has gone while it waits for a lock.
_PATIENCE = "SET lock_timeout = '10s'"


def render(script: str, schema: str) -> str:
    words = {"$plans": _PLANS, "$durably": _DURABLY, "$patience": _PATIENCE}
    for word, text in {**words, "$schema": f'"{schema}"', "$name": f"'{schema}'"}.items():
        script = script.replace(word, text)
    return script


async def migrate(
    link: Link, where: str, schema: str, create: bool, migrations: Sequence[Migration] = MIGRATIONS
) -> None:
    """A schema that is up to date is only read, so a role without DDL rights can use it."""
    db, known, where = link.db, len(migrations), f"The schema {schema!r} of {where}"
    if not needs_migration(where, *await _version(db, schema), known, create=create):
        return
    await db.execute("BEGIN; SET LOCAL idle_in_transaction_session_timeout = '60s'")
    await db.execute(_LOCK, schema, timeout=_LONGEST_MIGRATION)
    found, needs = await _version(db, schema)  # Another process may have been quicker.
    try:
        if needs_migration(where, found, needs, known, create=create):
            await _apply(db, schema, found, migrations)
    except asyncpg.InsufficientPrivilegeError as error:
        raise StoreError(
            f"{where} needs a migration that this role may not run ({error.args[0]}). Connect "
            "once as a role that may."
        ) from None
    await db.execute("COMMIT")


async def _apply(
    db: asyncpg.Connection, schema: str, found: int, migrations: Sequence[Migration]
) -> None:
    # IF NOT EXISTS would ask for the right to create schemas even where there is one.
    if not await db.fetch("SELECT 1 FROM pg_namespace WHERE nspname = $1", schema):
        await db.execute(f'CREATE SCHEMA "{schema}"')
    for version, (script, needs) in enumerate(migrations[found:], found + 1):
        await db.execute(render(script, schema), timeout=_LONGEST_MIGRATION)
        await db.execute(f'INSERT INTO "{schema}".axil_versions VALUES ($1, $2)', version, needs)


async def _version(db: asyncpg.Connection, schema: str) -> tuple[int, int]:
    query = "SELECT 1 FROM pg_tables WHERE schemaname = $1 AND tablename = 'axil_versions'"
    if not await db.fetch(query, schema):
        return 0, 0
    found, needs = await db.fetchrow(
        f'SELECT max(version), max(needs) FROM "{schema}".axil_versions'
    )
    return found, needs
