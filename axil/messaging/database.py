"""The application's database: engines, users' transactions, and axil's own."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import anyio
import anyio.from_thread
import anyio.to_thread
import sniffio
from sqlalchemy import Connection, Engine, NullPool, exc
from sqlalchemy.ext.asyncio import AsyncEngine, AsyncSession, async_sessionmaker
from sqlalchemy.orm import Session, sessionmaker

from axil.core import forks
from axil.core.caller import acting
from axil.core.logs import log
from axil.core.threads import in_thread
from axil.errors import ConfigurationError, InvalidState, StoreError, Unsupported
from axil.messaging import pools
from axil.messaging.current import Transaction, current, note_answer
from axil.messaging.dialect import Dialect, find_dialect
from axil.messaging.handles import autocommits
from axil.messaging.outages import Outage, Unavailable, outage_of, pauses, report_wait
from axil.messaging.sessions import begin, holding, through
from axil.messaging.work import BEGIN, BODY, COMMIT, Work, attempting

if TYPE_CHECKING:
    from axil.messaging.hub import Hub

T = TypeVar("T")

_PATIENCE = 30.0
"""Seconds for which a caller's transaction is repeated after lock conflicts."""
_MAX_SUSPICIONS = 10
"""A database that takes axil's write this often, and then fails the method, is not the cause."""
_HELD_LOCK = (
    ". If it is this caller's own transaction that holds the lock, open the runtime before that "
    "begins, or create the tables beforehand with `axil migrate`."
)
_OWN_WRITERS = 4
_LEAST_SILENCE, _MOST_SILENCE = 5.0, 60.0
"""Bounds on how long a stalled worker may keep the locks that all the others need."""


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


class _Own(Generic[T]):
    """A transaction of axil's own, and how far its attempts have come."""

    def __init__(
        self, function: Callable[[Connection], T], *, write: bool, isolated: bool = True
    ) -> None:
        """Unless it is `isolated`, it has the engine's level of isolation."""
        self.function, self.write, self.isolated = function, write, isolated
        self.phase, self.reconnected = BEGIN, False
        self.deadline = time.monotonic() + _PATIENCE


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
        self.file: Path | None = getattr(dialect, "file", None)
        """Of a SQLite database."""
        self._engines: dict[str, Any] = {}
        self._watchers = [] if engine is None else [pools.watch(engine, self.file)]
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
                self._watchers.append(pools.watch(engine, self.file))
                self._engines[kind] = engine
            return self._engines[kind]

    async def aclose(self) -> None:
        with forks.using(self.file):
            if "async" in self._engines:
                await self._engines["async"].dispose()
            if "sync" in self._engines:
                self._engines["sync"].dispose()

    async def run(self, function: Callable[..., T], *args: Any, write: bool = True) -> T:
        """Call `function(connection, *args)` in a transaction of axil's own, and see it through.

        Any error but `StoreError` means that nothing was stored.
        """
        own = _Own(lambda db: function(db, *args), write=write)
        try:
            return await self._persist(own)
        except Exception as error:  # Such as from a listener on the application's engine.
            if isinstance(error, StoreError) or not (write and own.phase == COMMIT):
                raise
            message = f"A commit raised {type(error).__name__}, and may be stored."
            raise StoreError(message) from error

    async def run_sql(self, function: Callable[..., T], *args: Any, write: bool = True) -> T:
        """The same for a function that takes an `Execute`."""
        return await self.run(lambda db: function(through(self.dialect, db), *args), write=write)

    async def _persist(self, own: _Own[T]) -> T:
        for pause in pauses():
            try:
                if not own.write:
                    return await self._connected(own)
                async with self._own_gate:
                    return await self._connected(own)
            except (exc.SQLAlchemyError, OSError) as error:
                self._raise_unless_passing(error, own)
            await anyio.sleep(pause)
        raise AssertionError

    def run_here(self, function: Callable[..., object], *args: Any) -> None:
        """As `run`, on a caller's own thread."""
        own = _Own(lambda db: function(db, *args), write=True)
        for pause in pauses():
            try:
                return self._connect_and(partial(self._own, own))
            except (exc.SQLAlchemyError, OSError) as error:
                self._raise_unless_passing(error, own)
            time.sleep(pause)

    def _raise_unless_passing(self, error: Exception, own: _Own[Any]) -> None:
        phase, own.phase = own.phase, BEGIN
        message = f"The messaging database failed: {str(getattr(error, 'orig', error)).strip()}"
        if self.dialect.is_conflict(error, in_body=False):
            if time.monotonic() > own.deadline:
                raise StoreError(message + _HELD_LOCK) from None
            return
        if (outage := outage_of(error)) is None:
            unreachable = phase == BEGIN and self.cannot_begin(error)
            raise (Unavailable if unreachable else StoreError)(message) from None
        self._replace_connections(outage)
        # A connection that an earlier outage has spoilt fails at its first statement or write.
        unused = phase == BEGIN or not own.write
        if own.reconnected or not (outage is Outage.REFUSED or (outage is Outage.LOST and unused)):
            raise Unavailable(message) from None
        own.reconnected = True

    def _replace_connections(self, outage: Outage) -> None:
        if outage is Outage.REFUSED:  # SQLAlchemy does the same when one is lost.
            for watcher in self._watchers:
                watcher.replace_connections()
            if self.file is not None:
                forks.close_idle(self.file)

    def _connect_and(self, task: Callable[[Connection], object]) -> None:
        with forks.using(self.file), self._engine(is_async=False).connect() as connection:
            task(connection)

    async def _connected(self, own: _Own[T]) -> T:
        results: list[T] = []

        def task(connection: Connection) -> None:
            results.append(self._own(own, connection))

        try:
            if isinstance(self._given, AsyncEngine):
                with anyio.CancelScope(shield=True), forks.using(self.file):
                    async with self._given.connect() as connection:
                        await connection.run_sync(task)
            else:
                await anyio.to_thread.run_sync(self._connect_and, task, limiter=self._threads)
        except Exception as error:
            if not results:
                raise
            # The task has committed, so neither axil nor its caller must repeat it.
            log(logging.WARNING, "Releasing a connection raised %s.", type(error).__name__)
        return results[0]

    def _own(self, own: _Own[T], connection: Connection) -> T:
        if self.dialect.isolation is not None and own.isolated:
            connection.execution_options(isolation_level=self.dialect.isolation)
        with connection.begin():
            if own.write:
                self.dialect.limit_silence(begin(self.dialect, connection), self._silence)
            own.phase = BODY
            result = own.function(connection)
            own.phase = COMMIT
            return result

    async def check(self) -> None:
        """Refuse an engine whose transactions would be none."""

        def check(connection: Connection) -> None:
            if autocommits(connection):
                raise ConfigurationError(
                    "database= is an AUTOCOMMIT engine, which has no transactions. Give one "
                    "with another isolation_level."
                )

        await self._persist(_Own(check, write=False, isolated=False))

    def _session(self, *, is_async: bool) -> Any:
        # What a method returns stays readable, and a session that leaks from it is of no use.
        options: dict[str, Any] = {"expire_on_commit": False, "close_resets_only": False}
        own = isinstance(self._maker, async_sessionmaker if is_async else sessionmaker)
        make = self._maker if own else AsyncSession if is_async else Session
        return make(bind=self._engine(is_async=is_async), **options)

    def atomic(
        self, transaction: Transaction, work: Work, use: forks.Use
    ) -> AbstractContextManager[None]:
        transaction.session = self._session(is_async=False)
        return holding(self.dialect, transaction.session, transaction, work, use)

    def _attempt(self, work: Work) -> Any:
        with (
            self._current(work, is_async=False) as (transaction, use),
            self.atomic(transaction, work, use),
        ):
            value = work.perform(transaction)
            transaction.end()
            return value

    async def _attempt_async(self, work: Work) -> Any:
        if sniffio.current_async_library() != "asyncio":
            raise Unsupported("SQLAlchemy's async sessions need asyncio. On trio, use a `def`.")
        with self._needing_loop(), self._current(work, is_async=True) as (transaction, use):
            session = transaction.session = self._session(is_async=True)
            stack, held = (
                ExitStack(),
                holding(self.dialect, session.sync_session, transaction, work, use),
            )
            try:
                await _whole(session, lambda _: stack.enter_context(held))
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
    def _current(self, work: Work, *, is_async: bool) -> Iterator[tuple[Transaction, forks.Use]]:
        work.phase, work.outage = BEGIN, None
        transaction = Transaction(self.hub, is_async=is_async)
        transaction.committing = partial(setattr, work, "phase", COMMIT)
        transaction.committed = partial(setattr, work, "ended", True)
        token, attempt = current.set(transaction), attempting.set(work)
        try:
            with forks.using(self.file) as use:
                yield transaction, use
        finally:
            transaction.open = False
            attempting.reset(attempt)
            current.reset(token)
        if transaction.answered:
            note_answer()
        if transaction.rows:
            self.hub.wrote(transaction.rows)

    def may_repeat(self, error: Exception, work: Work, deadline: float, *, waits: bool) -> bool:
        """After a failed attempt. A caller that `waits` does so for as long as an outage lasts."""
        if work.ended and not work.marked:
            return False
        if self.dialect.is_conflict(error, in_body=work.phase == BODY):
            return time.monotonic() < deadline
        if (outage := work.outage) is None:
            again = waits and work.phase == BEGIN and self.cannot_begin(error)
        else:
            self._replace_connections(outage)
            work.suspicions += work.phase != BEGIN and outage.is_of_connection
            if work.phase == COMMIT and outage.hides_commit and not work.marked:
                return False
            # Any caller gets one new connection, since its first may have been left by an outage.
            reconnects = outage.is_of_connection and not work.outages
            again = work.suspicions <= _MAX_SUSPICIONS if waits else reconnects
        if again:
            work.outages += 1
            report_wait(work.outages, getattr(error, "orig", error))
        return again

    def cannot_begin(self, error: Exception) -> bool:
        return isinstance(
            error, exc.OperationalError | exc.InterfaceError | exc.TimeoutError | OSError
        )

    def transact(self, work: Work) -> Any:
        """For a caller's own thread."""
        if self.dialect.writers == 1 and threading.get_ident() in self._loops:
            raise InvalidState(
                f"{work.where} is a `def`, and would block the event loop on which an async "
                "transaction holds SQLite's only write lock. Call it in a thread, as with "
                "`await asyncio.to_thread(...)`, or make it `async def`."
            )
        deadline = time.monotonic() + _PATIENCE
        for pause in pauses():
            try:
                return self._attempt(work)
            except Exception as error:
                waits = acting.get() is not None and _can_be_cancelled()
                if not self.may_repeat(error, work, deadline, waits=waits):
                    raise
            time.sleep(pause)
            if waits:
                anyio.from_thread.check_cancelled()

    async def transact_async(self, work: Work) -> Any:
        """For an event loop. A `def` runs in a thread."""
        deadline = time.monotonic() + (float("inf") if work.marked else _PATIENCE)
        waits = work.marked or acting.get() is not None
        for pause in pauses():
            try:
                return await self._in_turn(work)
            except Exception as error:
                if not self.may_repeat(error, work, deadline, waits=waits):
                    raise
            await anyio.sleep(pause)
            work.renew()

    async def _in_turn(self, work: Work) -> Any:
        if not self.hub.on_loop():
            return await self._attempt_async(work)
        async with self._gate:
            if work.is_async:
                return await self._attempt_async(work)
            async with self._threads:
                return await in_thread(partial(self._attempt, work))


def _can_be_cancelled() -> bool:
    """Whether this is a step's or a handler's own thread, which hears of a timeout or a drain."""
    try:
        anyio.from_thread.check_cancelled()
    except anyio.NoEventLoopError:
        return False
    except BaseException:  # It has been. Raising that here would hide the method's own error.
        pass
    return True


async def _whole(session: AsyncSession, function: Callable[[Session], object]) -> None:
    """A begin, commit or rollback that is cancelled halfway would leave its locks behind."""
    with anyio.CancelScope(shield=True):
        await session.run_sync(function)
