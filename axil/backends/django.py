"""`database="django:<alias>"`: users' transactions are Django's, and the relay's are axil's."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any

import django.db  # type: ignore[import-untyped]
import django.db.transaction  # type: ignore[import-untyped]
from sqlalchemy import URL

from axil.core import forks
from axil.errors import ConfigurationError, Unsupported
from axil.messaging import statements
from axil.messaging.current import Row, Transaction
from axil.messaging.database import Database
from axil.messaging.dialect import find_dialect, through_cursor
from axil.messaging.outages import Outage
from axil.messaging.sending import final_rows
from axil.messaging.sessions import refuse_in_child
from axil.messaging.work import BODY, Work

if TYPE_CHECKING:
    from axil.messaging.hub import Hub


def connection_of(handle: Any) -> Any:
    """This thread's connection, given `"django:<alias>"`, or the connection that was given."""
    if not isinstance(handle, str):
        return handle
    alias = handle.partition(":")[2].strip() or django.db.DEFAULT_DB_ALIAS
    if alias not in django.db.connections:
        known = list(django.db.connections)
        raise ConfigurationError(f"Django's DATABASES has no {alias!r}, only {known}.")
    return django.db.connections[alias]


class DjangoDatabase(Database):
    def __init__(self, hub: "Hub", name: str) -> None:
        self._name, db = name, connection_of(name)
        if db.vendor == "postgresql":
            parameters = db.get_connection_params()
            for own in ("cursor_factory", "context"):  # They adapt values for Django's ORM.
                parameters.pop(own, None)
            dialect = find_dialect(db.vendor, None, None, **parameters)
        else:
            url = URL.create("sqlite", database=str(db.settings_dict["NAME"]))
            dialect = find_dialect(db.vendor, url, None)
        super().__init__(hub, dialect)

    @contextmanager
    def atomic(self, transaction: Transaction, work: Work, use: forks.Use) -> Iterator[None]:
        db = connection_of(self._name)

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

        def execute(sql: str, values: Sequence[Any]) -> Sequence[Sequence[Any]]:
            with db.cursor() as cursor:
                return through_cursor(self.dialect, cursor, "format")(sql, values)

        rows: list[Row] = []
        numbers: list[int] = []

        def stage(row: Row) -> None:
            # Written at once, so that it shares the fate of any `atomic()` block around it.
            numbers.append(statements.store_one(execute, row))
            rows.append(row)
            index = len(rows) - 1
            db.on_commit(lambda: self.hub.wrote([rows[index]]))

        transaction.execute, transaction.stage = execute, stage
        transaction.savepoint = partial(django.db.transaction.atomic, using=db.alias)
        driver = None
        try:
            with django.db.transaction.atomic(using=db.alias), db.execute_wrapper(noting):
                driver, use.disown = db.connection, disown
                _socket = None if self.file else forks.KeptSocket(driver)
                self.dialect.begin(execute, begun=True)
                work.probe(execute)
                db.on_commit(transaction.committed)
                yield
                if use.inherited:
                    refuse_in_child()
                if transaction.caused:  # An inner `atomic()` may have taken some of them back.
                    sql = "SELECT body FROM {t}outbox WHERE n IN"
                    kept = {bytes(body) for (body,) in statements.among(execute, sql, numbers)}
                    transaction.caused = {b: e for b, e in transaction.caused.items() if b in kept}
                final = final_rows(transaction, rows)
                for n, old, new in zip(numbers, rows, final, strict=True):
                    if new is not old:
                        statements.rewrite(execute, n, old, new)
                rows[:] = final
                transaction.committing()
        except Exception as error:
            lost = bool(getattr(driver, "closed", False))
            if not work.ended and (lost or work.phase != BODY):
                work.note(error, lost=lost)
            if work.outage in (Outage.LOST, Outage.REFUSED) and not db.in_atomic_block:
                db.close()
            raise
        finally:
            if work.marked and self.file:  # Now, while a fork still waits for this transaction.
                db.close()

    def may_repeat(self, error: Exception, work: Work, deadline: float, *, waits: bool) -> bool:
        # Inside the caller's own block, only the caller can begin again.
        outermost = work.marked or not connection_of(self._name).in_atomic_block
        return outermost and super().may_repeat(error, work, deadline, waits=waits)

    def cannot_begin(self, error: Exception) -> bool:
        lost = isinstance(error, django.db.OperationalError | django.db.InterfaceError)
        return lost or super().cannot_begin(error)

    async def _attempt_async(self, work: Work) -> Any:
        raise Unsupported(
            f"{work.where} is `async def`, but Django's transactions are not async. Use a `def`."
        )
