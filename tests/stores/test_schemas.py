"""Creating, migrating and not creating the tables."""

import asyncio
import re
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from urllib.parse import urlsplit

import pytest

import axil
from axil.errors import StoreError
from tests.engine.processes import Log, Transfer
from tests.servers import fresh_database, fresh_schema, sql, unique_name

FORMAT_1 = Path(__file__).parents[1] / "stored" / "format_1"


@pytest.fixture
def anyio_backend():
    return "asyncio"


def opens(url, **options):
    with axil.connect(url, worker=False, **options) as runtime:
        return list(runtime.runs()) == []


def test_sqlite_creates_nothing_when_told_not_to(tmp_path):
    path = tmp_path / "a #1.db"
    with pytest.raises(StoreError, match="There is no database"):
        opens(f"sqlite:///{path}", create=False)
    assert list(tmp_path.iterdir()) == []
    with closing(sqlite3.connect(path)) as db:
        db.execute("CREATE TABLE theirs (n)")
    before = path.read_bytes()
    with pytest.raises(StoreError, match="has no axil tables"):
        opens(f"sqlite:///{path}", create=False)
    assert path.read_bytes() == before
    assert opens(f"sqlite:///{path}")
    assert opens(f"sqlite:///{path}", create=False)


def test_postgres_creates_nothing_when_told_not_to(database, schema):
    with pytest.raises(StoreError, match="has no axil tables"):
        opens(database, schema=schema, create=False)
    assert not sql(database, "SELECT 1 FROM pg_namespace WHERE nspname = %s", [schema])
    assert opens(database, schema=schema)
    assert opens(database, schema=schema, create=False)


def test_eight_processes_start_on_an_empty_database(database, pooled, schema):
    program = (
        "import sys, axil, axil.backends.postgres\n"
        "print(flush=True); input()\n"
        "with axil.connect(sys.argv[1], schema=sys.argv[2]) as runtime: runtime.runs()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    processes = [
        subprocess.Popen([sys.executable, "-c", program, url, schema], bufsize=0, **pipes)
        for url in [database, pooled] * 4
    ]
    for process in processes:
        process.stdout.readline()
    for process in processes:
        process.stdin.write(b"\n")
    for process in processes:
        process.communicate()
    assert [process.returncode for process in processes] == [0] * 8


def described(url, schema):
    rows = sql(
        url,
        """SELECT concat_ws(' ', table_name, column_name, data_type, is_nullable, column_default)
        FROM information_schema.columns WHERE table_schema = %(s)s
        UNION ALL SELECT indexdef FROM pg_indexes WHERE schemaname = %(s)s
        UNION ALL SELECT pg_get_functiondef(oid) FROM pg_proc
        WHERE pronamespace = %(s)s::regnamespace""",
        {"s": schema},
    )
    return sorted(text.replace(schema, "") for (text,) in rows)


async def migrate(url, schema, migrations):
    from axil.backends.postgres import address, pool
    from axil.backends.postgres.schema import migrate

    with closing(pool.Pool(address.parse(url), 1, 60)) as connections:
        await connections.run(migrate, "the test's", schema, True, migrations)


@pytest.mark.anyio
async def test_a_migrated_schema_equals_a_fresh_one(database, schema):
    from axil.backends.postgres.schema import MIGRATIONS

    async with axil.connect(database, schema=schema):
        pass
    for version in range(1, len(MIGRATIONS)):
        with fresh_schema(database) as old:
            await migrate(database, old, MIGRATIONS[:version])
            assert described(database, old) != described(database, schema)
            with pytest.raises(StoreError, match=f"schema {version} of"):
                async with axil.connect(database, schema=old, create=False):
                    pass
            async with axil.connect(database, schema=old):
                assert described(database, old) == described(database, schema)


def test_format_1_on_postgres_migrates_to_a_fresh_schema_and_stops_its_workers():
    with fresh_database() as old, fresh_database() as fresh:
        sql(old, (FORMAT_1 / "postgres.sql").read_text())
        sql(fresh, "CREATE SCHEMA axil")
        names = "SELECT proname FROM pg_proc WHERE pronamespace = 'axil'::regnamespace"
        before = set(sql(old, names))
        assert not opens(old) and opens(fresh)
        # The fixture has messaging's tables too, which a fresh database gets on first use.
        tables = "SELECT tablename FROM pg_tables WHERE schemaname = 'axil'"
        for (table,) in set(sql(old, tables)) - set(sql(fresh, tables)):
            sql(old, f"DROP TABLE axil.{table} CASCADE")
        assert described(old, "axil") == described(fresh, "axil")
        assert sql(old, "SELECT max(needs) > 2 FROM axil.axil_versions") == [(True,)]
        gone = {name for (name,) in before - set(sql(old, names))}
        assert gone >= {"load", "append", "create_run", "move", "write", "claim", "renew", "purge"}


def test_format_1_on_sqlite_migrates_to_a_fresh_schema_and_stops_its_workers(tmp_path):
    def described(db):
        tables = "'axil_(runs|graphs|ended|journal|lines|writes|purged|schema)'"
        db.create_function("regexp", 2, lambda pattern, name: bool(re.fullmatch(pattern, name)))
        query = f"SELECT name, sql FROM sqlite_master WHERE tbl_name REGEXP {tables}"
        return {name: text and text.split() for name, text in db.execute(query)}

    old, fresh = tmp_path / "old.db", tmp_path / "fresh.db"
    with closing(sqlite3.connect(old)) as db:
        db.executescript((FORMAT_1 / "sqlite.sql").read_text())
        db.execute("CREATE VIEW theirs AS SELECT * FROM a_table_that_was_dropped")
        assert not opens(f"sqlite:///{old}") and opens(f"sqlite:///{fresh}")
        with closing(sqlite3.connect(fresh)) as other:
            assert described(db) == described(other)
        with pytest.raises(sqlite3.OperationalError, match="no such column"):
            db.execute("UPDATE axil_runs SET due = 1 WHERE owner = 'an older worker'")


@pytest.mark.anyio
async def test_migrations_are_whole_and_can_go_ahead_of_a_deploy(database, schema):
    from axil.backends.postgres.schema import MIGRATIONS, Migration

    added = Migration(["ALTER TABLE $schema.runs ADD extra int"], needs=1)
    with pytest.raises(StoreError, match="division by zero"):
        await migrate(database, schema, [*MIGRATIONS, added, Migration(["SELECT 1 / 0"], 1)])
    assert not sql(database, "SELECT 1 FROM pg_namespace WHERE nspname = %s", [schema])
    await migrate(database, schema, [*MIGRATIONS, added])
    await migrate(database, schema, MIGRATIONS)
    breaking = Migration(["SELECT 1"], needs=len(MIGRATIONS) + 2)
    await migrate(database, schema, [*MIGRATIONS, added, breaking])
    with pytest.raises(StoreError, match="Upgrade axil"):
        await migrate(database, schema, MIGRATIONS)


def test_a_role_without_ddl_rights_works_once_migrated(database, schema, tmp_path):
    role, parts = unique_name(), urlsplit(database)
    url = parts._replace(netloc=f"{role}:pw@{parts.netloc.rpartition('@')[2]}").geturl()
    sql(database, f"CREATE ROLE {role} LOGIN PASSWORD 'pw'")
    try:
        with pytest.raises(StoreError, match="this role may not run"):
            opens(url, schema=schema)
        assert opens(database, schema=schema)
        sql(
            database,
            f"""GRANT USAGE ON SCHEMA {schema} TO {role};
            GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA {schema} TO {role};
            GRANT USAGE ON ALL SEQUENCES IN SCHEMA {schema} TO {role}""",
        )
        with axil.connect(
            url, schema=schema, services=[Transfer(Log(tmp_path / "log"))]
        ) as runtime:
            assert runtime.run(Transfer, {}).status == "completed"
    finally:
        sql(database, f"DROP OWNED BY {role}; DROP ROLE {role}")


def test_a_new_table_is_granted_as_the_runs_are(database, schema):
    from axil.backends.postgres.schema import MIGRATIONS

    role = f'"{unique_name()} A"'
    asyncio.run(migrate(database, schema, MIGRATIONS[:2]))
    sql(database, f"CREATE ROLE {role}")
    try:
        sql(database, f"GRANT SELECT, INSERT, DELETE ON {schema}.runs TO {role}")
        assert opens(database, schema=schema)
        rights = "SELECT aclexplode(relacl)::text FROM pg_class WHERE oid = %s::regclass"
        runs, purged = (sql(database, rights, [f"{schema}.{name}"]) for name in ("runs", "purged"))
        assert sorted(purged) == sorted(runs) != []
    finally:
        sql(database, f"DROP OWNED BY {role}; DROP ROLE {role}")
