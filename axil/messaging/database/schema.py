"""Creates and migrates messaging's tables.

This module does not use SQLAlchemy, because every runtime checks the tables when it connects. It
cannot wait until they are needed, since a caller's open transaction is no place to create them.
"""

from axil.sql.dialect import Dialect, Execute
from axil.sql.migrations import Migration, Schema, migrate_sync

_VERSION_1 = [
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
]
MIGRATIONS = [_VERSION_1]
"""Each is formatted with the dialect's column types, and with its prefix for tables as `t`."""


def migrate(dialect: Dialect, execute: Execute, *, create: bool, begun: bool) -> str | None:
    """Bring the tables up to date, in the caller's transaction, and return their `identity`.

    Without `create` this only reads, and returns `None` if the tables are out of date.
    """

    def lock() -> None:
        if not begun:
            dialect.begin(execute, begun=False)
        dialect.lock(execute, "migration")
        dialect.create_schema(execute)

    names = {"t": dialect.prefix, **dialect.types}
    schema = Schema(
        migrations=[Migration([sql.format(**names) for sql in each]) for each in MIGRATIONS],
        table=f"{dialect.prefix}messaging_schema",
        exists=(dialect.is_migrated, ()),
        columns=f"version INTEGER PRIMARY KEY, id {dialect.types['random']}",
        describe="This database has version {} of axil's messaging tables".format,
    )
    version = migrate_sync(schema, lambda sql, _: execute(sql, None), lock, create=create)
    if version < len(MIGRATIONS):
        return None
    return str(execute(f"SELECT {dialect.identity}", None)[0][0])
