"""Runs transactions, both users' and axil's own, and repeats them after conflicts and outages.

Each path is one coroutine. A `blocking` caller drives it with `run_inline`, on its own thread.
"""

import logging
import math
import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import partial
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
from axil.core.loops import run_inline
from axil.core.threads import in_thread
from axil.errors import ConfigurationError, InvalidState, StoreError, Unsupported
from axil.messaging.database import pools
from axil.messaging.database.outages import (
    Outage,
    Unavailable,
    outage_of,
    report_wait,
    retry_pauses,
)
from axil.messaging.database.sessions import autocommits, committing, has_begun, sql_on
from axil.messaging.transaction import BEGIN, BODY, COMMIT, Transaction, Work, current, note_answer
from axil.sql.dialect import Dialect, Execute, find_dialect

if TYPE_CHECKING:
    from axil.messaging.outbox import Outbox

T = TypeVar("T")

_PATIENCE = 30.0
"""Seconds for which a caller's transaction is repeated after lock conflicts."""
_MAX_OWN_OUTAGES = 10
"""A database that takes axil's write this often, and then fails the method, is not the cause."""
_HELD_LOCK = (
    ". If it is this caller's own transaction that holds the lock, open the runtime before that "
    "begins, or create the tables beforehand with `axil migrate`."
)
_OWN_WRITERS = 4
_LEAST_IDLE_TIME, _MOST_IDLE_TIME = 5.0, 60.0
"""Bounds on how long a stalled worker may keep the locks that all the others need."""


class _OwnTransaction(Generic[T]):
    """A transaction of axil's own, and how far its attempts have come."""

    def __init__(
        self, function: Callable[[Connection], T], *, write: bool, isolated: bool = True
    ) -> None:
        """Unless the transaction is `isolated`, it has the engine's level of isolation."""
        self.function, self.write, self.isolated = function, write, isolated
        self.phase, self.reconnected = BEGIN, False
        self.deadline = time.monotonic() + _PATIENCE


class Database:
    """If the application gave a sync engine, an async one is made from its URL, and vice versa."""

    def __init__(
        self,
        dialect: Dialect,
        outbox: "Outbox",
        lease: float,
        loop_thread: int,
        engine: Engine | AsyncEngine | None = None,
        maker: Any = None,
    ) -> None:
        self.dialect, self.file, self._given, self._maker = dialect, dialect.file, engine, maker
        self._outbox, self._loop_thread = outbox, loop_thread
        self._engines: dict[str, Any] = {}
        self._watchers = [] if engine is None else [pools.watch(engine, self.file)]
        self._making = threading.Lock()
        # Waiting here costs less than polling for SQLite's lock, and never times out.
        self._gate = anyio.Semaphore(dialect.writers, fast_acquire=True)
        # Slow handlers must not keep the relay from renewing their leases.
        self._own_gate = (
            self._gate if dialect.writers == 1 else anyio.Semaphore(_OWN_WRITERS, fast_acquire=True)
        )
        self._idle_time = min(max(lease, _LEAST_IDLE_TIME), _MOST_IDLE_TIME)
        self._threads = anyio.CapacityLimiter(2 * dialect.writers + 4)
        self._loops: list[int] = []
        """For each async transaction that is open, the thread of its event loop."""

    @classmethod
    def of_engine(cls, given: object, schema: str | None, *arguments: Any) -> "Database":
        """Return the database of the application's engine or sessionmaker."""
        maker = given if isinstance(given, sessionmaker | async_sessionmaker) else None
        engine = given if maker is None else maker.kw.get("bind")
        if not isinstance(engine, Engine | AsyncEngine):
            raise ConfigurationError(
                "database= is a URL, an engine, a sessionmaker bound to an engine, or "
                f'"django:<alias>", not a {type(given).__name__}.'
            )
        arguments += (engine, maker)
        return cls(find_dialect(engine.dialect.name, engine.url, schema), *arguments)

    def on_loop(self) -> bool:
        """Whether the caller is on the thread of the runtime's event loop."""
        return threading.get_ident() == self._loop_thread

    def _engine(self, *, is_async: bool) -> Any:
        # An async connection belongs to one event loop, so only the runtime's may have a pool.
        kind = "sync" if not is_async else "async" if self.on_loop() else "unpooled"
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

    async def prepare(self, migrate: Callable[[Dialect, Execute, bool], None]) -> None:
        """Refuse an engine that has no transactions, and then call `migrate` in a transaction."""

        def check(connection: Connection) -> None:
            if autocommits(connection):
                raise ConfigurationError(
                    "database= is an AUTOCOMMIT engine, which has no transactions. Give one "
                    "with another isolation_level."
                )

        def run_migrations(connection: Connection) -> None:
            migrate(self.dialect, sql_on(self.dialect, connection).execute, has_begun(connection))

        await self._persist(_OwnTransaction(check, write=False, isolated=False))
        await self._persist(_OwnTransaction(run_migrations, write=False))

    async def run(
        self, function: Callable[..., T], *args: Any, write: bool = True, blocking: bool = False
    ) -> T:
        """Call `function(sql, *args)` in a transaction of axil's own, which is not cancelled.

        Any error but `StoreError` means that nothing was stored.
        """
        own = _OwnTransaction(lambda db: function(sql_on(self.dialect, db), *args), write=write)
        try:
            return await self._persist(own, blocking=blocking)
        except Exception as error:  # It may come from a listener on the application's engine.
            if isinstance(error, StoreError) or not (write and own.phase == COMMIT):
                raise
            message = f"A commit raised {type(error).__name__}, and may be stored."
            raise StoreError(message) from error

    async def _persist(self, own: _OwnTransaction[T], *, blocking: bool = False) -> T:
        for pause in retry_pauses():
            try:
                async with self._own_gate if own.write and not blocking else nullcontext():
                    return await self._attempt_own(own, blocking=blocking)
            except (exc.SQLAlchemyError, OSError) as error:
                self._raise_unless_passing(error, own)
            await _sleep(pause, blocking=blocking)
        raise AssertionError

    def _raise_unless_passing(self, error: Exception, own: _OwnTransaction[Any]) -> None:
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

    async def _attempt_own(self, own: _OwnTransaction[T], *, blocking: bool) -> T:
        results: list[T] = []

        def transact(connection: Connection) -> None:
            dialect = self.dialect
            if dialect.isolation is not None and own.isolated:
                connection.execution_options(isolation_level=dialect.isolation)
            with connection.begin():
                if own.write:
                    execute = sql_on(dialect, connection).execute
                    dialect.begin(execute, begun=has_begun(connection))
                    dialect.limit_idle_time(execute, self._idle_time)
                own.phase = BODY
                result = own.function(connection)
                own.phase = COMMIT
            results.append(result)

        def connect_and_transact() -> None:
            with forks.using(self.file), self._engine(is_async=False).connect() as connection:
                transact(connection)

        try:
            if blocking:
                connect_and_transact()
            elif isinstance(self._given, AsyncEngine):
                with anyio.CancelScope(shield=True), forks.using(self.file):
                    async with self._given.connect() as connection:
                        await connection.run_sync(transact)
            else:
                await anyio.to_thread.run_sync(connect_and_transact, limiter=self._threads)
        except Exception as error:
            if not results:
                raise
            # The transaction has committed, so neither axil nor its caller must repeat it.
            log(logging.WARNING, "Releasing a connection raised %s.", type(error).__name__)
        return results[0]

    async def transact(self, work: Work, *, blocking: bool = False) -> Any:
        """Run a user's method in a transaction. Unless `blocking`, a `def` runs in a thread."""
        if blocking and self.dialect.writers == 1 and threading.get_ident() in self._loops:
            raise InvalidState(
                f"{work.where} is a `def`, and would block the event loop on which an async "
                "transaction holds SQLite's only write lock. Call it in a thread, as with "
                "`await asyncio.to_thread(...)`, or make it `async def`."
            )
        deadline = time.monotonic() + (math.inf if work.has_receipt else _PATIENCE)
        for pause in retry_pauses():
            try:
                if blocking or not self.on_loop():
                    return await self.attempt(work)
                async with self._gate:
                    if work.is_async:
                        return await self.attempt(work)
                    return await in_thread(lambda: run_inline(self.attempt(work)))
            except Exception as error:
                waits = work.has_receipt or acting.get() is not None
                waits = waits and (not blocking or _can_be_cancelled())
                if not self.may_repeat(error, work, deadline, waits=waits):
                    raise
            await _sleep(pause, blocking=blocking)
            if blocking and waits:
                anyio.from_thread.check_cancelled()
            work.renew()

    async def attempt(self, work: Work) -> Any:
        """Make one attempt at the work. It suspends only if the method is an `async def`."""
        if work.is_async and sniffio.current_async_library() != "asyncio":
            raise Unsupported("SQLAlchemy's async sessions need asyncio. On trio, use a `def`.")
        work.phase, work.outage = BEGIN, None
        transaction, thread = Transaction(self._outbox, work), threading.get_ident()
        token = current.set(transaction)
        if work.is_async:
            self._loops.append(thread)
        try:
            with forks.using(self.file) as use:
                atomic = partial(self.atomic, transaction, use)
                transaction.session = self.session(is_async=work.is_async)
                value = await transaction.within(atomic, transaction.perform)
        finally:
            transaction.open = False
            current.reset(token)
            if work.is_async:
                self._loops.remove(thread)
        if transaction.answered:
            note_answer()
        if transaction.rows:
            self._outbox.committed(transaction.rows)
        return value

    def session(self, *, is_async: bool) -> Any:
        # What a method returns stays readable, and a session that leaks from it is of no use.
        options: dict[str, Any] = {"expire_on_commit": False, "close_resets_only": False}
        own = isinstance(self._maker, async_sessionmaker if is_async else sessionmaker)
        make = self._maker if own else AsyncSession if is_async else Session
        return make(bind=self._engine(is_async=is_async), **options)

    def atomic(
        self, transaction: Transaction, use: forks.ConnectionUse
    ) -> AbstractContextManager[None]:
        """Return a block that begins the transaction, and commits it unless the block raises."""
        return committing(self.dialect, transaction, use)

    def may_repeat(self, error: Exception, work: Work, deadline: float, *, waits: bool) -> bool:
        """Whether to repeat a failed attempt. A caller that `waits` sits out a whole outage."""
        if work.committed and not work.has_receipt:
            return False
        if self.dialect.is_conflict(error, in_body=work.phase == BODY):
            return time.monotonic() < deadline
        if (outage := work.outage) is None:
            again = waits and work.phase == BEGIN and self.cannot_begin(error)
        else:
            self._replace_connections(outage)
            work.own_outages += work.phase != BEGIN and outage.is_of_connection
            if work.phase == COMMIT and outage.hides_commit and not work.has_receipt:
                return False
            # Any caller gets one new connection, since its first may have been left by an outage.
            reconnects = outage.is_of_connection and not work.outages
            again = work.own_outages <= _MAX_OWN_OUTAGES if waits else reconnects
        if again:
            work.outages += 1
            report_wait(work.outages, getattr(error, "orig", error))
        return again

    def cannot_begin(self, error: Exception) -> bool:
        return isinstance(
            error, exc.OperationalError | exc.InterfaceError | exc.TimeoutError | OSError
        )


async def _sleep(seconds: float, *, blocking: bool) -> None:
    if blocking:
        time.sleep(seconds)
    else:
        await anyio.sleep(seconds)


def _can_be_cancelled() -> bool:
    """Whether this is a step's or a handler's own thread, which hears of a timeout or a drain."""
    try:
        anyio.from_thread.check_cancelled()
    except anyio.NoEventLoopError:
        return False
    except BaseException:  # It is cancelled. Raising that here would hide the method's own error.
        pass
    return True
