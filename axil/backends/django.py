"""`database="django:<alias>"`: users' transactions are Django's, and the relay's are axil's."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import django.db  # type: ignore[import-untyped]
import django.db.transaction  # type: ignore[import-untyped]
from sqlalchemy import URL, select

from axil.core import forks
from axil.errors import ConfigurationError, Unsupported
from axil.messaging.database.engines import Database
from axil.messaging.database.outages import Outage
from axil.messaging.database.sessions import refuse_in_child
from axil.messaging.messages import OutboxRow
from axil.messaging.transaction import BODY, COMMIT, Transaction, Work
from axil.sql.dialect import find_dialect, through_cursor
from axil.sql.migrations import Rows
from axil.sql.statements import Sql, Tables


def connection_of(handle: Any) -> Any:
    """Return this thread's connection for `"django:<alias>"`, or the connection that is given."""
    if not isinstance(handle, str):
        return handle
    alias = handle.partition(":")[2].strip() or django.db.DEFAULT_DB_ALIAS
    if alias not in django.db.connections:
        known = list(django.db.connections)
        raise ConfigurationError(f"Django's DATABASES has no {alias!r}, only {known}.")
    return django.db.connections[alias]


class DjangoDatabase(Database):
    def __init__(self, name: str, *arguments: Any) -> None:
        self._name, db = name, connection_of(name)
        if db.vendor == "postgresql":
            parameters = db.get_connection_params()
            for own in ("cursor_factory", "context"):  # They adapt values for Django's ORM.
                parameters.pop(own, None)
            dialect = find_dialect(db.vendor, None, None, **parameters)
        else:
            url = URL.create("sqlite", database=str(db.settings_dict["NAME"]))
            dialect = find_dialect(db.vendor, url, None)
        super().__init__(dialect, *arguments)

    @contextmanager
    def atomic(self, transaction: Transaction, use: forks.ConnectionUse) -> Iterator[None]:
        db, work = connection_of(self._name), transaction.work

        def noting(execute: Callable[..., Any], *args: Any) -> Any:
            try:
                return execute(*args)
            except django.db.Error as error:
                work.note(error)
                raise

        def disown() -> None:
            # This is how Django leaves a connection that was closed inside `atomic()`.
            forks.leak(db.connection)
            db.connection, db.closed_in_transaction, db.needs_rollback = None, True, True
            transaction.open = False

        def execute(text: str, values: Sequence[Any] | None) -> Rows:
            with db.cursor() as cursor:
                return through_cursor(cursor)(text, values)

        rows: list[OutboxRow] = []
        numbers: list[int] = []

        def stage(row: OutboxRow) -> None:
            # It is written at once, so that it shares the fate of any `atomic()` block around it.
            numbers.append(sql(_insert, *row)[0][0])
            rows.append(row)
            index = len(rows) - 1
            db.on_commit(lambda: transaction.outbox.committed([rows[index]]))

        sql = transaction.sql = Sql(self.dialect, "format", execute)
        transaction.stage = stage
        transaction.savepoint = partial(django.db.transaction.atomic, using=db.alias)
        driver = None
        try:
            with django.db.transaction.atomic(using=db.alias), db.execute_wrapper(noting):
                driver, use.disown = db.connection, disown
                _socket = None if self.file else forks.KeptSocket(driver)
                self.dialect.begin(execute, begun=True)
                work.probe(sql)
                db.on_commit(partial(setattr, work, "committed", True))
                yield
                if use.inherited:
                    refuse_in_child()
                if transaction.caused:  # An inner `atomic()` may have taken some of them back.
                    kept = {bytes(body) for (body,) in sql.among(_bodies, numbers)}
                    transaction.caused = {b: e for b, e in transaction.caused.items() if b in kept}
                final = transaction.outbox.final_rows(transaction, rows)
                for n, old, new in zip(numbers, rows, final, strict=True):
                    if new is not old:
                        sql(_rewrite, n, old.body, new.body)
                rows[:] = final
                work.phase = COMMIT
        except Exception as error:
            lost = bool(getattr(driver, "closed", False))
            if not work.committed and (lost or work.phase != BODY):
                work.note(error, lost=lost)
            if work.outage in (Outage.LOST, Outage.REFUSED) and not db.in_atomic_block:
                db.close()
            raise
        finally:
            if work.has_receipt and self.file:  # A fork still waits for this transaction now.
                db.close()

    def may_repeat(self, error: Exception, work: Work, deadline: float, *, waits: bool) -> bool:
        # Inside the caller's own block, only the caller can begin again.
        outermost = work.has_receipt or not connection_of(self._name).in_atomic_block
        return outermost and super().may_repeat(error, work, deadline, waits=waits)

    def cannot_begin(self, error: Exception) -> bool:
        lost = isinstance(error, django.db.OperationalError | django.db.InterfaceError)
        return lost or super().cannot_begin(error)

    def session(self, *, is_async: bool) -> None:
        """Django's transactions have no session."""

    async def attempt(self, work: Work) -> Any:
        if work.is_async:
            raise Unsupported(
                f"{work.where} is `async def`, but Django's transactions are not async. "
                "Use a `def`."
            )
        return await super().attempt(work)


def _insert(t: Tables, *row: Any) -> Any:
    return t.insert(t.outbox, " ".join(OutboxRow._fields), row).returning(t.outbox.c.n)


def _bodies(t: Tables, numbers: Any) -> Any:
    return select(t.outbox.c.body).where(t.outbox.c.n.in_(numbers))


def _rewrite(t: Tables, n: Any, old: Any, new: Any) -> Any:
    # If a savepoint has taken the row back, SQLite may have used its number again.
    return t.outbox.update().where(t.outbox.c.n == n, t.outbox.c.body == old).values(body=new)
