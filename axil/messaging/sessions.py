"""One transaction on SQLAlchemy: axil's SQL in it, and the session that a method is lent."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from sqlalchemy import Connection, exc
from sqlalchemy.orm import Session

from axil.core import forks
from axil.errors import InvalidState, NotConnected
from axil.messaging import statements
from axil.messaging.current import Transaction
from axil.messaging.dialect import Dialect, Execute, through_cursor
from axil.messaging.handles import has_begun, require_intact
from axil.messaging.sending import final_rows
from axil.messaging.staging import Stager
from axil.messaging.work import Work, attempting


def through(dialect: Dialect, connection: Connection) -> Execute:
    style, driver = connection.dialect.paramstyle, connection.dialect.loaded_dbapi

    def execute(sql: str, values: Sequence[Any]) -> Sequence[Sequence[Any]]:
        result = connection.exec_driver_sql(dialect.render(sql, style), tuple(values))
        return result.fetchall() if result.returns_rows else ()

    # SQLAlchemy's execution costs more than SQLite's, and there is no lost connection to notice.
    def execute_directly(sql: str, values: Sequence[Any]) -> Sequence[Sequence[Any]]:
        db: Any = connection.connection
        try:
            if not connection.dialect.is_async:
                return through_cursor(dialect, db.cursor(), style)(sql, values)
            # One trip to aiosqlite's thread, where a cursor makes four.
            sql = dialect.render(sql, style)
            return list(db.run_async(lambda db: db.execute_fetchall(sql, values)))
        except driver.Error as error:
            if (work := attempting.get()) is not None:
                work.note(error)
            raise exc.DBAPIError.instance(None, None, error, driver.Error) from error

    return execute_directly if connection.dialect.driver in ("pysqlite", "aiosqlite") else execute


def begin(dialect: Dialect, connection: Connection) -> Execute:
    execute = through(dialect, connection)
    dialect.begin(execute, begun=has_begun(connection))
    return execute


@contextmanager
def holding(
    dialect: Dialect, session: Session, transaction: Transaction, work: Work, use: forks.Use
) -> Iterator[None]:
    """Commit the session, with what was staged, if the block ends well. Close it anyway."""

    def disown() -> None:
        transaction.open = False
        vars(session).update(get_bind=refuse_in_child)
        forks.leak(session)

    use.disown = disown
    try:
        connection = session.connection()
        execute, driver = begin(dialect, connection), connection.connection.driver_connection
        work.probe(execute)

        def checked(sql: str, values: Sequence[Any]) -> Sequence[Sequence[Any]]:
            if use.inherited:
                refuse_in_child()
            require_intact(session, driver)
            if session.in_nested_transaction():
                session.connection()  # A session sends SAVEPOINT only when this is asked for.
            return execute(sql, values)

        transaction.execute, transaction.savepoint = checked, transaction.session.begin_nested
        transaction.stage = Stager(session, transaction).stage
        vars(session).update(commit=_refuse, rollback=_refuse, close=_stay_open)
        yield
        if use.inherited:
            refuse_in_child()
        require_intact(session, driver)
        # Row locks first, so that events are numbered in the order of commits.
        session.flush()
        transaction.rows[:] = final_rows(transaction, transaction.rows)
        statements.store(transaction.execute, transaction.rows)
        transaction.committing()
        try:
            type(session).commit(session)
        except Exception:
            if _has_committed(session, connection):
                transaction.committed()
            raise
        transaction.committed()
    finally:
        if not use.inherited:
            type(session).close(session)


def _has_committed(session: Session, connection: Connection) -> bool:
    """Of a session whose `commit()` has raised, which a hook may do after the COMMIT too."""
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
    """So that `with axil.session() as session:` does no harm."""
