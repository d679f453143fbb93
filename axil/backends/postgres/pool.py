"""The store's connections to PostgreSQL.

A connection that fails, or whose caller is cancelled, is terminated and never used again.
Terminating needs no await, so nothing can interrupt it. The server rolls back what was open.
"""

import asyncio
import ssl
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar, cast

import asyncpg

from axil.backends.postgres.address import PostgresAddress
from axil.core import forks
from axil.errors import AxilError, NotConnected, StoreError

T = TypeVar("T")

FAILURES = (
    OSError,
    asyncpg.PostgresError,
    asyncpg.InterfaceError,
    asyncpg.InternalClientError,
)


def failure(address: PostgresAddress, error: Exception) -> StoreError:
    """Raise the result outside the `except` block, since the driver's frames hold the password."""
    if isinstance(error, TimeoutError):
        reason = "it did not answer in time"
    elif isinstance(error, ssl.SSLCertVerificationError):
        reason = f"its certificate was refused ({error.verify_message}); check sslrootcert"
    elif isinstance(error, ConnectionRefusedError):
        reason = "the connection was refused; check the host and port, and that it is running"
    elif isinstance(error, FileNotFoundError):
        reason = "a file that the URL names, a certificate, a key or a socket, does not exist"
    else:  # Without the server's DETAIL, which can quote a row.
        text = error.args[0] if isinstance(error, asyncpg.PostgresError) else str(error)
        reason = text.partition("\n")[0].rstrip(".") or type(error).__name__
    return StoreError(f"{address.name} failed: {reason}.")


class PostgresConnection:
    def __init__(self, db: asyncpg.Connection, timeout: float, *, pooled: bool) -> None:
        self.db, self._timeout = db, timeout
        self._socket = forks.KeptSocket(db)
        self.pooled = pooled
        """Whether it goes through a pooler such as PgBouncer, so nothing outlives a transaction."""
        self.digests: dict[tuple[str, bytes], str] = {}
        """The graphs stored through this connection. After a failover, a server may lack them."""
        self._prepared: dict[str, Any] = {}

    async def fetch(self, query: str, *args: object, extra_time: float = 0.0) -> list[Any]:
        """Run a statement whose text and plan never change, and keep it prepared if possible."""
        timeout = self._timeout + extra_time
        if self.pooled:
            return cast("list[Any]", await self.db.fetch(query, *args, timeout=timeout))
        if query not in self._prepared:
            name = f"axil_{len(self._prepared)}"
            self._prepared[query] = await self.db.prepare(query, name=name)
        return cast("list[Any]", await self._prepared[query].fetch(*args, timeout=timeout))


async def connect(address: PostgresAddress, timeout: float) -> PostgresConnection:
    conn = None
    # A handshake that is cancelled makes asyncpg log an error, so it is left to end by itself.
    opening = asyncio.create_task(
        asyncpg.connect(
            **address.arguments,
            timeout=min(address.timeout, timeout),
            command_timeout=timeout,
            statement_cache_size=0,
        )
    )
    try:
        await asyncio.wait([opening])
        conn = await _check_server(address, opening.result(), timeout)
        return conn
    except AxilError:
        raise
    except (*FAILURES, ValueError, asyncpg.TargetServerAttributeNotMatched) as error:
        failed = failure(address, error)
    finally:
        if conn is None:
            opening.add_done_callback(_abandon)
    raise failed


def _abandon(opening: asyncio.Task[asyncpg.Connection]) -> None:
    if not opening.cancelled() and opening.exception() is None:
        opening.result().terminate()


async def _check_server(
    address: PostgresAddress, db: asyncpg.Connection, timeout: float
) -> PostgresConnection:
    if db.get_server_version().major < 13:
        raise StoreError(f"{address.name} is older than version 13, which axil needs.")
    pid, isolation, encoding = await db.fetchrow(
        """SELECT pg_backend_pid(), current_setting('default_transaction_isolation'),
            current_setting('server_encoding')"""
    )
    if encoding not in ("UTF8", "SQL_ASCII"):
        raise StoreError(f"{address.name} has the encoding {encoding}, and axil needs UTF8.")
    pooled = pid != db.get_server_pid()  # A pooler makes up the id that it gives a client.
    # After a wait for a lock, the next statement must see what its holder committed.
    if isolation != "read committed":
        setting = "SET default_transaction_isolation = 'read committed'"
        if pooled:
            raise StoreError(
                f"{address.name} defaults to {isolation}, which axil cannot change through a "
                f"pooler. For axil's role, run: ALTER ROLE ... {setting}"
            )
        await db.execute(setting)
    return PostgresConnection(db, timeout, pooled=pooled)


class Pool:
    """Connects on demand. Taking a connection and giving it back cost no round trip."""

    def __init__(self, address: PostgresAddress, size: int, timeout: float) -> None:
        self._address, self._timeout = address, timeout
        self._permits = asyncio.Semaphore(size)
        self._idle: list[PostgresConnection] = []
        self._closed = False

    async def run(self, function: Callable[..., Awaitable[T]], *args: Any, **options: Any) -> T:
        """Call `function(conn, *args, **options)`."""
        try:
            if self._permits.locked():
                async with asyncio.timeout(self._timeout):
                    await self._permits.acquire()
            else:
                await self._permits.acquire()
            conn = None
            try:
                while True:
                    idle = self._take()
                    conn = idle or await connect(self._address, self._timeout)
                    try:
                        result = await function(conn, *args, **options)
                        break
                    except asyncpg.ReadOnlySQLTransactionError:
                        if idle is None:
                            raise
                    # A connection that was opened during a failover can stay read-only after it.
                    conn.db.terminate()
                    self._drop_idle()
                if not self._closed:
                    self._idle.append(conn)
                    conn = None
                return result
            finally:
                self._permits.release()
                if conn is not None:
                    conn.db.terminate()
        except FAILURES as error:
            failed = failure(self._address, error)
        self._drop_idle()  # The idle connections are probably dead too, and would each time out.
        raise failed

    def _take(self) -> PostgresConnection | None:
        if self._closed:
            raise NotConnected("The runtime has been closed.")
        while self._idle:
            if not (conn := self._idle.pop()).db.is_closed():
                return conn
        return None

    def _drop_idle(self) -> None:
        while self._idle:
            self._idle.pop().db.terminate()

    def close(self) -> None:
        self._closed = True
        self._drop_idle()
