"""One transaction on SQLAlchemy: axil's SQL in it, and the session that a method is lent."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from sqlalchemy import Connection, event, exc
from sqlalchemy.orm import Session, SessionTransaction

from axil.core import forks
from axil.errors import InvalidState, NotConnected
from axil.messaging.messages import OutboxRow
from axil.messaging.transaction import COMMIT, Transaction, current
from axil.sql.dialect import Dialect, through_cursor
from axil.sql.migrations import Rows
from axil.sql.statements import Sql


def style_of(connection: Connection) -> str:
    """Return the `paramstyle` with which the connection's driver takes values by position."""
    return connection.dialect.paramstyle.replace("pyformat", "format").replace("named", "qmark")


def sql_on(dialect: Dialect, connection: Connection) -> Sql:
    driver = connection.dialect.loaded_dbapi

    def execute(sql: str, values: Sequence[Any] | None) -> Rows:
        options = {"no_parameters": True} if values is None else None
        result = connection.exec_driver_sql(sql, values, options)
        rows = result.fetchall() if result.returns_rows else ()
        if connection.dialect.driver == "psycopg2":  # It gives a memoryview for bytes.
            return [[bytes(v) if type(v) is memoryview else v for v in row] for row in rows]
        return rows

    # SQLAlchemy's execution costs more than SQLite's, and there is no lost connection to notice.
    def execute_directly(sql: str, values: Sequence[Any] | None) -> Rows:
        db: Any = connection.connection
        try:
            if not connection.dialect.is_async:
                return through_cursor(db.cursor())(sql, values)
            # This makes one trip to aiosqlite's thread, where a cursor would make four.
            return list(db.run_async(lambda db: db.execute_fetchall(sql, values)))
        except driver.Error as error:
            if (transaction := current.get()) is not None:
                transaction.work.note(error)
            raise exc.DBAPIError.instance(None, None, error, driver.Error) from error

    is_sqlite = connection.dialect.driver in ("pysqlite", "aiosqlite")
    return Sql(dialect, style_of(connection), execute_directly if is_sqlite else execute)


def has_begun(connection: Any) -> bool:
    """Whether the SQLite driver under a SQLAlchemy connection is in a transaction."""
    return getattr(connection.connection.driver_connection, "in_transaction", None) is True


def _require_intact(session: Any, driver: Any) -> None:
    """After a rollback, a driver in autocommit would commit each further statement by itself."""
    status = getattr(getattr(driver, "info", None), "transaction_status", None)
    failed = getattr(status, "name", None) == "INERROR"  # psycopg's COMMIT would roll back quietly.
    if failed or not session.is_active or getattr(driver, "in_transaction", None) is False:
        raise InvalidState(
            "This transaction was rolled back by a database error that the method caught. Let the "
            "error out, or put what may fail inside `with session.begin_nested():`."
        )


def autocommits(connection: Any) -> bool:
    """Whether a connection is in autocommit, even though SQLAlchemy believes that it has begun."""
    # SQLAlchemy's recipe for SQLite turns on the driver's autocommit, and sends BEGIN itself.
    if has_begun(connection):
        return False
    return bool(
        connection.dialect.detect_autocommit_setting(connection.connection.dbapi_connection)
    )


@contextmanager
def committing(
    dialect: Dialect, transaction: Transaction, use: forks.ConnectionUse
) -> Iterator[None]:
    """Commit the session, with its events, unless the block raises. Close it in any case."""
    work, outbox = transaction.work, transaction.outbox
    session: Session = transaction.session.sync_session if work.is_async else transaction.session

    def disown() -> None:
        transaction.open = False
        vars(session).update(get_bind=refuse_in_child)
        forks.leak(session)

    def check() -> None:
        if use.inherited:
            refuse_in_child()
        _require_intact(session, driver)

    def execute(text: str, values: Sequence[Any] | None) -> Rows:
        check()
        if session.in_nested_transaction():
            session.connection()  # A session sends SAVEPOINT only when this is asked for.
        return sql.execute(text, values)

    use.disown = disown
    try:
        connection = session.connection()
        sql, driver = sql_on(dialect, connection), connection.connection.driver_connection
        dialect.begin(sql.execute, begun=has_begun(connection))
        work.probe(sql)
        transaction.sql = Sql(dialect, sql.style, execute)
        transaction.savepoint = session.begin_nested
        transaction.stage = _PendingRows(session, transaction).stage
        vars(session).update(commit=_refuse, rollback=_refuse, close=_stay_open)
        yield
        check()
        # Row locks are taken first, so that events are numbered in the order of commits.
        session.flush()
        transaction.rows[:] = outbox.final_rows(transaction, transaction.rows)
        outbox.store(transaction.sql, transaction.rows)
        work.phase = COMMIT
        try:
            type(session).commit(session)
        except Exception:
            work.committed |= _has_committed(session, connection)
            raise
        work.committed = True
    finally:
        if not use.inherited:
            type(session).close(session)


class _PendingRows:
    """Keeps rows until the commit, and forgets those of a savepoint that is rolled back."""

    def __init__(self, session: Session, transaction: Transaction) -> None:
        self._session, self._rows = session, transaction.rows
        self._starts: dict[SessionTransaction, int] = {}
        self._connection = session.connection()
        self._named: dict[str, int] = {}

    def stage(self, row: OutboxRow) -> None:
        savepoint = self._session.get_nested_transaction()
        if savepoint is not None and not self._starts:
            event.listen(self._session, "after_soft_rollback", self._rolled_back)
        while savepoint is not None:
            self._starts.setdefault(savepoint, len(self._rows))
            savepoint = savepoint.parent
        # The session does not know of its connection's own. Their names have no public accessor.
        nested: Any = self._connection.get_nested_transaction()
        if nested is not None and not self._named:
            event.listen(self._connection, "rollback_savepoint", self._rolled_back_to)
        while nested is not None:
            self._named.setdefault(nested._savepoint, len(self._rows))
            nested = nested._previous_nested
        self._rows.append(row)

    def _rolled_back_to(self, connection: object, name: str, context: object) -> None:
        del self._rows[self._named.get(name, len(self._rows)) :]

    def _rolled_back(self, session: Session, ended: SessionTransaction) -> None:
        # A flush that fails rolls back the savepoint around it, and reports only itself.
        while not ended.nested and ended.parent is not None:
            ended = ended.parent
        del self._rows[self._starts.get(ended, len(self._rows)) :]


def _has_committed(session: Session, connection: Connection) -> bool:
    """Whether a session has committed although `commit()` raised, as a hook may do afterwards."""
    if connection.get_transaction() is not None:  # Only a COMMIT or a rollback removes it.
        return False
    try:
        if session.in_transaction():
            session.connection()
    except exc.InvalidRequestError as state:
        return not isinstance(state, exc.PendingRollbackError)  # A failed flush has rolled back.
    return True


def refuse_in_child(*args: object, **options: object) -> None:
    raise NotConnected("This transaction began before a fork, and only the parent can use it.")


def _refuse() -> None:
    raise InvalidState(
        "This session is ended by axil: return to commit, or raise to roll back. To undo only a "
        "part, use session.begin_nested()."
    )


def _stay_open() -> None:
    """Take the place of `close`, so that `with axil.session() as session:` does no harm."""
