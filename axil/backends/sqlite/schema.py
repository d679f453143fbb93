"""The tables. They create themselves, and share a file with the application's if need be."""

import sqlite3

from axil.backends.sqlite.reading import NOW, TICK, VERSION
from axil.sql.migrations import Migration, Schema, migrate_sync, require_current

_COUNT_NEW = """INSERT INTO axil_ended SELECT new.saga, new.status, 1 WHERE new.ended_at IS NOT NULL
    ON CONFLICT DO UPDATE SET runs = runs + 1;"""
_UNCOUNT_OLD = """UPDATE axil_ended SET runs = runs - 1
    WHERE saga = old.saga AND status = old.status;"""
_RUN = "(SELECT n FROM axil_runs WHERE id = new.run)"
_PLACE = f"""new.status, new.owner, coalesce({NOW} + {TICK} + new.lease, new.due), new.blocked,
    new.avoid, new.unconfirmed, iif(new.status IN ('completed', 'compensated'), {NOW}, NULL)"""

MIGRATIONS: list[list[str]] = [
    [
        """CREATE TABLE axil_graphs (
            n INTEGER PRIMARY KEY,
            digest BLOB NOT NULL UNIQUE,
            body BLOB NOT NULL
        )""",
        """CREATE TABLE axil_runs (
            n INTEGER PRIMARY KEY,
            id TEXT NOT NULL UNIQUE,
            saga TEXT NOT NULL,
            graph INTEGER NOT NULL,
            started_at REAL NOT NULL,
            status TEXT NOT NULL,
            owner TEXT,
            due REAL,
            blocked TEXT,
            avoid TEXT,
            base INTEGER NOT NULL DEFAULT 0,
            root TEXT,
            unconfirmed INTEGER NOT NULL DEFAULT 0,
            ended_at REAL
        )""",
        "CREATE INDEX axil_runs_due ON axil_runs (saga, due) WHERE due IS NOT NULL",
        "CREATE INDEX axil_runs_saga ON axil_runs (saga)",
        "CREATE INDEX axil_runs_started ON axil_runs (started_at)",
        "CREATE INDEX axil_runs_status ON axil_runs (status) WHERE status != 'completed'",
        "CREATE INDEX axil_runs_blocked ON axil_runs (n) WHERE blocked IS NOT NULL",
        "CREATE INDEX axil_runs_unconfirmed ON axil_runs (n) WHERE unconfirmed",
        "CREATE INDEX axil_runs_ended ON axil_runs (ended_at) WHERE ended_at IS NOT NULL",
        "CREATE INDEX axil_runs_root ON axil_runs (root) WHERE root IS NOT NULL",
        # Only runs that have ended, since the others are few enough to count in their index.
        """CREATE TABLE axil_ended (
            saga TEXT, status TEXT, runs INTEGER NOT NULL, PRIMARY KEY (saga, status)
        ) WITHOUT ROWID""",
        f"""CREATE TRIGGER axil_runs_added AFTER INSERT ON axil_runs
        WHEN new.ended_at IS NOT NULL BEGIN {_COUNT_NEW} END""",
        f"""CREATE TRIGGER axil_runs_moved AFTER UPDATE OF status ON axil_runs
        WHEN coalesce(new.ended_at, old.ended_at) IS NOT NULL
        BEGIN {_UNCOUNT_OLD} {_COUNT_NEW} END""",
        f"CREATE TRIGGER axil_runs_removed AFTER DELETE ON axil_runs BEGIN {_UNCOUNT_OLD} END",
        # A run's version is that of its last row here, so the unique index is the fence.
        """CREATE TABLE axil_journal (
            n INTEGER PRIMARY KEY,
            run INTEGER NOT NULL,
            version INTEGER NOT NULL,
            record BLOB,
            UNIQUE (run, version)
        )""",
        """CREATE TABLE axil_lines (
            ticket INTEGER PRIMARY KEY,
            key TEXT NOT NULL,
            run INTEGER NOT NULL UNIQUE
        )""",
        "CREATE INDEX axil_lines_key ON axil_lines (key)",
        # A `Write`. The columns of a place or an origin that it lacks are 0.
        f"""CREATE VIEW axil_writes (
            run, version, record,
            status, owner, lease, due, blocked, avoid, unconfirmed, base, key, queued,
            graph, saga, started_at, root
        ) AS SELECT {", ".join("0" * 17)} WHERE FALSE""",
        # A run that is missing, or at another version, gives a NULL, which the journal refuses.
        f"""CREATE TRIGGER axil_write INSTEAD OF INSERT ON axil_writes WHEN new.version >= 0 BEGIN
            INSERT INTO axil_runs (
                id, saga, graph, started_at, root,
                status, owner, due, blocked, avoid, unconfirmed, ended_at)
            SELECT new.run, new.saga, new.graph, new.started_at, new.root, {_PLACE}
            WHERE new.graph;
            INSERT INTO axil_journal (run, version, record) VALUES (
                (SELECT n FROM axil_runs AS r
                    WHERE id = new.run AND coalesce({VERSION}, 0) = new.version),
                new.version + 1, new.record);
            UPDATE axil_runs
            SET (status, owner, due, blocked, avoid, unconfirmed, ended_at) = ({_PLACE}),
                base = iif(new.base, new.version + 1, base)
            WHERE new.status != 0 AND NOT new.graph AND id = new.run;
            INSERT INTO axil_lines (key, run) SELECT new.key, {_RUN}
            WHERE new.key != 0 AND new.queued ON CONFLICT DO NOTHING;
            DELETE FROM axil_lines WHERE new.key != 0 AND NOT new.queued AND run = {_RUN};
            UPDATE axil_runs SET due = {NOW} + {TICK}
            WHERE new.key != 0
                AND n = (SELECT run FROM axil_lines WHERE key = new.key ORDER BY ticket LIMIT 1)
                AND status = 'pending' AND owner IS NULL AND blocked IS NULL;
        END""",
    ],
    [
        "DROP VIEW axil_writes",
        # An older axil that is still running would replay journals by the wrong rules. All that it
        # loads, claims, renews or purges names this column, so it stops as it would in an outage.
        # The pragma keeps a broken view of the application's from failing the statement.
        "PRAGMA writable_schema = ON",
        "ALTER TABLE axil_runs RENAME owner TO worker",
        "PRAGMA writable_schema = OFF",
        "ALTER TABLE axil_runs ADD failing INTEGER NOT NULL DEFAULT 0",
        "ALTER TABLE axil_runs ADD stamp REAL",
        "CREATE INDEX axil_runs_failing ON axil_runs (n) WHERE failing",
        # The starts of runs that have been purged, which must not be stored again.
        """CREATE TABLE axil_purged (
            id TEXT, stamp REAL, started_at REAL NOT NULL, PRIMARY KEY (id, stamp)
        ) WITHOUT ROWID""",
        "CREATE INDEX axil_purged_started ON axil_purged (started_at)",
        f"""CREATE VIEW axil_writes (
            run, version, record,
            status, owner, lease, due, blocked, avoid, unconfirmed, failing, base, key, queued,
            graph, saga, started_at, root, stamp
        ) AS SELECT {", ".join("0" * 19)} WHERE FALSE""",
        # A new run that has been purged is not inserted, so the journal refuses it as missing.
        f"""CREATE TRIGGER axil_write INSTEAD OF INSERT ON axil_writes WHEN new.version >= 0 BEGIN
            INSERT INTO axil_runs (
                id, saga, graph, started_at, root, stamp,
                status, worker, due, blocked, avoid, unconfirmed, ended_at, failing)
            SELECT new.run, new.saga, new.graph, new.started_at, new.root, new.stamp,
                {_PLACE}, new.failing
            WHERE new.graph
                AND NOT EXISTS (SELECT 1 FROM axil_purged WHERE id = new.run AND stamp = new.stamp);
            INSERT INTO axil_journal (run, version, record) VALUES (
                (SELECT n FROM axil_runs AS r
                    WHERE id = new.run AND coalesce({VERSION}, 0) = new.version),
                new.version + 1, new.record);
            UPDATE axil_runs
            SET (status, worker, due, blocked, avoid, unconfirmed, ended_at) = ({_PLACE}),
                failing = new.failing, base = iif(new.base, new.version + 1, base)
            WHERE new.status != 0 AND NOT new.graph AND id = new.run;
            INSERT INTO axil_lines (key, run) SELECT new.key, {_RUN}
            WHERE new.key != 0 AND new.queued ON CONFLICT DO NOTHING;
            DELETE FROM axil_lines WHERE new.key != 0 AND NOT new.queued AND run = {_RUN};
            UPDATE axil_runs SET due = {NOW} + {TICK}
            WHERE new.key != 0
                AND n = (SELECT run FROM axil_lines WHERE key = new.key ORDER BY ticket LIMIT 1)
                AND status = 'pending' AND worker IS NULL AND blocked IS NULL;
        END""",
    ],
]


def migrate(db: sqlite3.Connection, where: str, create: bool) -> None:
    schema = Schema(
        migrations=[Migration(statements) for statements in MIGRATIONS],
        table="axil_schema",
        exists=("SELECT 1 FROM sqlite_master WHERE name = 'axil_schema'", ()),
        columns="version INTEGER PRIMARY KEY",
        describe=lambda found: f"{where} has axil's schema {found}",
    )
    with db:
        found = migrate_sync(
            schema,
            lambda sql, values: db.execute(sql, values).fetchall(),
            lambda: db.execute("BEGIN IMMEDIATE"),
            create=create,
        )
    require_current(where, found, len(MIGRATIONS))
