"""The application's database: engines, users' transactions, and axil's own."""

import logging
import os
import random
import threading
import time
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

import anyio
import anyio.to_thread
import sniffio
from sqlalchemy import Connection, Engine, NullPool, exc
from sqlalchemy.ext.asyncio import AsyncEngine, AsyncSession, async_sessionmaker
from sqlalchemy.orm import Session, sessionmaker

from axil.errors import ConfigurationError, InvalidState, StoreError, Unsupported
from axil.messaging import statements
from axil.messaging.current import Transaction, current, note_answer
from axil.messaging.dialect import Dialect, Execute, find_dialect, through_cursor
from axil.messaging.handles import autocommits, has_begun, require_intact
from axil.messaging.sending import final_rows
from axil.messaging.staging import Stager
from axil.messaging.work import BEGIN, BODY, COMMIT, Work
from axil.runtime.logs import log

if TYPE_CHECKING:
    from axil.messaging.hub import Hub

T = TypeVar("T")

_PATIENCE = 30.0
"""Seconds for which a caller's transaction is repeated after lock conflicts."""
_MAX_DISCONNECTS = 5
"""More than this, while one body runs, and it is the body that breaks the connection."""
_HELD_LOCK = (
    ". If it is this caller's own transaction that holds the lock, open the runtime before that "
    "begins, or create the tables beforehand with `axil migrate`."
)
_OWN_WRITERS = 4
_LEAST_SILENCE, _MOST_SILENCE = 5.0, 60.0
"""Bounds on how long a stalled worker may keep the locks that all the others need."""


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
            raise exc.DBAPIError.instance(None, None, error, driver.Error) from error

    return execute_directly if connection.dialect.driver in ("pysqlite", "aiosqlite") else execute


def given(hub: "Hub", database: object, schema: str | None) -> "Database":
    """For an engine or a sessionmaker."""
    maker = database if isinstance(database, sessionmaker | async_sessionmaker) else None
    engine = database if maker is None else maker.kw.get("bind")
    if not isinstance(engine, Engine | AsyncEngine):
        raise ConfigurationError(
            'database= is a URL, an engine, a sessionmaker bound to an engine, or "django:<alias>",'
            f" not a {type(database).__name__}."
        )
    return Database(hub, find_dialect(engine.dialect.name, engine.url, schema), engine, maker)


class Database:
    """An engine of the other kind than the one given, sync or async, is made from its URL."""

    def __init__(
        self,
        hub: "Hub",
        dialect: Dialect,
        engine: Engine | AsyncEngine | None = None,
        maker: Any = None,
    ) -> None:
        self.hub, self.dialect, self._given, self._maker = hub, dialect, engine, maker
        self._engines: dict[str, Any] = {}
        self._making = threading.Lock()
        # Waiting in line here costs less than polling for SQLite's lock, and never times out.
        self._gate = anyio.Semaphore(dialect.writers, fast_acquire=True)
        # Slow handlers must not keep the relay from renewing their leases.
        self._own_gate = (
            self._gate if dialect.writers == 1 else anyio.Semaphore(_OWN_WRITERS, fast_acquire=True)
        )
        self._silence = min(max(hub.lease, _LEAST_SILENCE), _MOST_SILENCE)
        self._threads = anyio.CapacityLimiter(2 * dialect.writers + 4)
        self._loops: list[int] = []
        """For each async transaction that is open, the thread of its event loop."""
        _databases.add(self)

    def _engine(self, *, is_async: bool) -> Any:
        # An async connection belongs to one event loop, so only the runtime's may have a pool.
        kind = "sync" if not is_async else "async" if self.hub.on_loop() else "unpooled"
        if self._given is not None and kind == (
            "async" if isinstance(self._given, AsyncEngine) else "sync"
        ):
            return self._given
        with self._making:
            if kind not in self._engines:
                pool: dict[str, Any] = {"pool_size": self.dialect.writers + 4, "max_overflow": 20}
                pool = {"poolclass": NullPool} if kind == "unpooled" else pool
                engine = self.dialect.engine(is_async=is_async, hide_parameters=True, **pool)
                self._engines[kind] = engine
            return self._engines[kind]

    async def aclose(self) -> None:
        _databases.discard(self)
        if "async" in self._engines:
            await self._engines["async"].dispose()
        if "sync" in self._engines:
            self._engines["sync"].dispose()

    async def run(self, function: Callable[..., T], *args: Any, write: bool = True) -> T:
        """Call `function(connection, *args)` in a transaction of axil's own, and see it through.

        Any error but `StoreError` means that nothing was stored.
        """
        may_be_stored = False

        def call(connection: Connection) -> T:
            nonlocal may_be_stored
            may_be_stored = False  # An earlier attempt is repeated only if it was rolled back.
            result = function(connection, *args)
            may_be_stored = write
            return result

        try:
            return await self._persist(partial(self._own, call, write), write=write)
        except Exception as error:  # Such as from a listener on the application's engine.
            if isinstance(error, StoreError) or not may_be_stored:
                raise
            message = f"A commit raised {type(error).__name__}, and may be stored."
            raise StoreError(message) from error

    async def run_sql(self, function: Callable[..., T], *args: Any, write: bool = True) -> T:
        """The same for a function that takes an `Execute`."""
        return await self.run(lambda db: function(through(self.dialect, db), *args), write=write)

    async def _persist(self, task: Callable[[Connection], T], *, write: bool) -> T:
        deadline = time.monotonic() + _PATIENCE
        for pause in _pauses():
            try:
                if not write:
                    return await self._connected(task)
                async with self._own_gate:
                    return await self._connected(task)
            except (exc.SQLAlchemyError, OSError) as error:
                self._raise_unless_passing(error, deadline)
            await anyio.sleep(pause)
        raise AssertionError

    def run_here(self, function: Callable[..., object], *args: Any) -> None:
        """As `run`, on a caller's own thread."""
        deadline = time.monotonic() + _PATIENCE
        for pause in _pauses():
            try:
                with self._engine(is_async=False).connect() as connection:
                    self._own(lambda db: function(db, *args), True, connection)
                return
            except (exc.SQLAlchemyError, OSError) as error:
                self._raise_unless_passing(error, deadline)
            time.sleep(pause)

    def _raise_unless_passing(self, error: Exception, deadline: float) -> None:
        again = self.dialect.is_conflict(error, in_body=False)
        if not again or time.monotonic() > deadline:
            cause = str(getattr(error, "orig", error)).strip()
            hint = _HELD_LOCK if again else ""
            raise StoreError(f"The messaging database failed: {cause}{hint}") from None

    async def _connected(self, task: Callable[[Connection], T]) -> T:
        results: list[T] = []

        def in_thread() -> None:
            with self._engine(is_async=False).connect() as connection:
                results.append(task(connection))

        try:
            if isinstance(self._given, AsyncEngine):
                with anyio.CancelScope(shield=True):
                    async with self._given.connect() as connection:
                        results.append(await connection.run_sync(task))
            else:
                await anyio.to_thread.run_sync(in_thread, limiter=self._threads)
        except Exception as error:
            if not results:
                raise
            # The task has committed, so neither axil nor its caller must repeat it.
            log(logging.WARNING, "Releasing a connection raised %s.", type(error).__name__)
        return results[0]

    def _own(self, function: Callable[[Connection], T], write: bool, connection: Connection) -> T:
        if self.dialect.isolation is not None:
            connection.execution_options(isolation_level=self.dialect.isolation)
        with connection.begin():
            if write:
                self.dialect.limit_silence(self._begin(connection), self._silence)
            return function(connection)

    def _begin(self, connection: Connection) -> Execute:
        execute = through(self.dialect, connection)
        self.dialect.begin(execute, begun=has_begun(connection))
        return execute

    async def check(self) -> None:
        """Refuse an engine whose transactions would be none."""

        def check(connection: Connection) -> None:
            with connection.begin():
                if autocommits(connection):
                    raise ConfigurationError(
                        "database= is an AUTOCOMMIT engine, which has no transactions. Give one "
                        "with another isolation_level."
                    )

        await self._persist(check, write=False)

    def _session(self, *, is_async: bool) -> Any:
        # What a method returns stays readable, and a session that leaks from it is of no use.
        options: dict[str, Any] = {"expire_on_commit": False, "close_resets_only": False}
        own = isinstance(self._maker, async_sessionmaker if is_async else sessionmaker)
        make = self._maker if own else AsyncSession if is_async else Session
        return make(bind=self._engine(is_async=is_async), **options)

    @contextmanager
    def _holding(self, session: Session, transaction: Transaction) -> Iterator[None]:
        """Commit the session, with what was staged, if the block ends well. Close it anyway."""
        try:
            connection = session.connection()
            execute, driver = self._begin(connection), connection.connection.driver_connection

            def checked(sql: str, values: Sequence[Any]) -> Sequence[Sequence[Any]]:
                require_intact(session, driver)
                if session.in_nested_transaction():
                    session.connection()  # A session sends SAVEPOINT only when this is asked for.
                return execute(sql, values)

            transaction.execute, transaction.savepoint = checked, transaction.session.begin_nested
            transaction.stage = Stager(session, transaction).stage
            vars(session).update(commit=_refuse, rollback=_refuse, close=_stay_open)
            yield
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
            type(session).close(session)

    def atomic(self, transaction: Transaction, work: Work) -> AbstractContextManager[None]:
        transaction.session = self._session(is_async=False)
        return self._holding(transaction.session, transaction)

    def _attempt(self, work: Work) -> Any:
        with self._current(work, is_async=False) as transaction, self.atomic(transaction, work):
            value = work.perform(transaction)
            transaction.end()
            return value

    async def _attempt_async(self, work: Work) -> Any:
        if sniffio.current_async_library() != "asyncio":
            raise Unsupported("SQLAlchemy's async sessions need asyncio. On trio, use a `def`.")
        with self._needing_loop(), self._current(work, is_async=True) as transaction:
            session = transaction.session = self._session(is_async=True)
            stack = ExitStack()
            try:
                await _whole(session, lambda s: stack.enter_context(self._holding(s, transaction)))
                value = await work.perform_async(transaction)
                transaction.end()
            except BaseException as error:
                transaction.open, failure = False, (type(error), error, error.__traceback__)
                await _whole(session, lambda _: stack.__exit__(*failure))
                raise
            await _whole(session, lambda _: stack.close())
            return value

    @contextmanager
    def _needing_loop(self) -> Iterator[None]:
        self._loops.append(thread := threading.get_ident())
        try:
            yield
        finally:
            self._loops.remove(thread)

    @contextmanager
    def _current(self, work: Work, *, is_async: bool) -> Iterator[Transaction]:
        work.phase = BEGIN
        transaction = Transaction(self.hub, is_async=is_async)
        transaction.committing = partial(setattr, work, "phase", COMMIT)
        transaction.committed = partial(setattr, work, "ended", True)
        token = current.set(transaction)
        try:
            yield transaction
        finally:
            transaction.open = False
            current.reset(token)
        if transaction.answered:
            note_answer()
        if transaction.rows:
            self.hub.wrote(transaction.rows)

    def may_repeat(self, error: Exception, work: Work, deadline: float) -> bool:
        conflict = self.dialect.is_conflict(error, in_body=work.phase == BODY)
        return conflict and (work.marked or not work.ended) and time.monotonic() < deadline

    def transact(self, work: Work) -> Any:
        """For a caller's own thread."""
        if self.dialect.writers == 1 and threading.get_ident() in self._loops:
            raise InvalidState(
                f"{work.where} is a `def`, and would block the event loop on which an async "
                "transaction holds SQLite's only write lock. Call it in a thread, as with "
                "`await asyncio.to_thread(...)`, or make it `async def`."
            )
        deadline = time.monotonic() + _PATIENCE
        for pause in _pauses():
            try:
                return self._attempt(work)
            except Exception as error:
                if not self.may_repeat(error, work, deadline):
                    raise
            time.sleep(pause)

    async def transact_async(self, work: Work) -> Any:
        """For an event loop. A `def` runs in a thread."""
        deadline = time.monotonic() + (float("inf") if work.marked else _PATIENCE)
        disconnects = 0
        for pause in _pauses():
            try:
                return await self._in_turn(work)
            except Exception as error:
                if not self.may_repeat(error, work, deadline):
                    disconnects += work.phase != BEGIN
                    if not (work.marked and self.is_outage(error, work)):
                        raise
                    if disconnects > _MAX_DISCONNECTS:
                        raise
                    cause = getattr(error, "orig", error)
                    log(logging.WARNING, "A transaction is waiting for its database: %r", cause)
            await anyio.sleep(pause)
            work.renew()

    def is_outage(self, error: Exception, work: Work) -> bool:
        if work.phase == BEGIN:
            return isinstance(
                error, exc.OperationalError | exc.InterfaceError | exc.TimeoutError | OSError
            ) or _lost(error)
        return _lost(error)

    async def _in_turn(self, work: Work) -> Any:
        if not self.hub.on_loop():
            return await self._attempt_async(work)
        async with self._gate:
            if work.is_async:
                return await self._attempt_async(work)
            return await anyio.to_thread.run_sync(self._attempt, work, limiter=self._threads)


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


def _lost(error: Exception) -> bool:
    return isinstance(error, exc.DBAPIError) and error.connection_invalidated


async def _whole(session: AsyncSession, function: Callable[[Session], object]) -> None:
    """A begin, commit or rollback that is cancelled halfway would leave its locks behind."""
    with anyio.CancelScope(shield=True):
        await session.run_sync(function)


def _pauses() -> Iterator[float]:
    pause = 0.005
    while True:
        yield pause * random.uniform(0.5, 1)
        pause = min(2 * pause, 1.0)


def _refuse() -> None:
    raise InvalidState(
        "This session is ended by axil: return to commit, or raise to roll back. To undo only a "
        "part, use session.begin_nested()."
    )


def _stay_open() -> None:
    """So that `with axil.session() as session:` does no harm."""


# A child that inherits an open SQLite connection believes that it holds the parent's locks.
_databases: weakref.WeakSet[Database] = weakref.WeakSet()


def _before_fork() -> None:
    for database in list(_databases):
        if "sync" in database._engines:
            database._engines["sync"].dispose()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork)
