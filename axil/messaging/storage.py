"""Where a runtime's messages are: finds the database, migrates it, and opens it on first use."""

import os
import shutil
import tempfile
import threading
import time
import weakref
from contextlib import ExitStack, closing
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import anyio
import anyio.to_thread

from axil.core import extras
from axil.core.loops import threadsafe_scheduler
from axil.core.urls import scheme_of
from axil.errors import ConfigurationError, StoreError
from axil.messaging.current import READY, START
from axil.messaging.dialect import Dialect, Execute, find_dialect, has_dialect, migrate
from axil.messaging.handles import DJANGO, has_begun
from axil.messaging.options import Options
from axil.sql.stores import DatabaseClock

if TYPE_CHECKING:
    from axil.messaging.database import Database
    from axil.messaging.hub import Hub


def _remove(folder: str, owner: int) -> None:
    if os.getpid() == owner:  # A forked child runs its parent's finalisers when it exits.
        shutil.rmtree(folder, ignore_errors=True)


class Storage:
    def __init__(self, hub: "Hub", options: Options) -> None:
        self._hub, self._options, self._scheme = hub, options, scheme_of(options.url)
        self.beside_runs = options.database is None and has_dialect(self._scheme)
        """It is the database that holds the runs."""
        self.identity: str | None = None
        """Of the tables, once they are known to be there."""
        self.clock = DatabaseClock()
        self.prepared, self.needed = anyio.Event(), anyio.Event()
        self._dialect: Dialect | None = None
        self._database: Database | None = None
        self._soon, self._opening = threadsafe_scheduler(), threading.RLock()
        self._threads, self._resources = anyio.CapacityLimiter(1), ExitStack()

    @property
    def is_open(self) -> bool:
        return self._database is not None

    async def prepare(self) -> None:
        """Make sure of the tables. SQLAlchemy is loaded only if `database=` was given."""
        options = self._options
        if options.database is not None:
            from axil.messaging.sessions import through

            database = self.database
            if not options.create:
                database.dialect.check_exists()
            await database.check()
            dialect = database.dialect
            await database.run(
                lambda db: self._migrate(dialect, through(dialect, db), has_begun(db)), write=False
            )
        elif self.beside_runs:
            dialect = self._use(find_dialect(self._scheme, options.url, options.schema))
            await anyio.to_thread.run_sync(self._migrate_directly, dialect, limiter=self._threads)
        self.prepared.set()

    def _migrate(self, dialect: Dialect, execute: Execute, begun: bool = False) -> None:
        self.identity = migrate(dialect, execute, create=self._options.create, begun=begun)
        asked = time.monotonic()
        self.clock.observe(asked, execute("SELECT {now}", ())[0][0])

    def _migrate_directly(self, dialect: Dialect) -> None:
        with dialect.direct() as execute:
            self._migrate(dialect, execute)
        if not self._hub.worker:
            dialect.close()

    def _use(self, dialect: Dialect) -> Dialect:
        self._dialect = dialect
        self._resources.callback(dialect.close)
        return dialect

    async def close(self) -> None:
        with anyio.CancelScope(shield=True), self._resources:
            if self._database is not None:
                await self._database.aclose()

    @property
    def database(self) -> "Database":
        """Its first use sets `needed`, from any thread."""
        if self._database is None:
            with self._opening:
                if self._database is None:
                    self._database = self._open()
                    self._soon(self.needed.set)
        if self.identity is None and self.prepared.is_set():
            raise StoreError(
                "The messaging tables are missing or out of date. Connect without create=False."
            )
        return self._database

    def _open(self) -> "Database":
        from axil.messaging import database

        hub, given, schema = self._hub, self._options.database, self._options.schema
        if isinstance(given, str) and given.lower().partition(":")[0] == "django":
            django: Database = extras.load(f"{DJANGO}:DjangoDatabase", "django")(hub, given)
            return django
        if isinstance(given, str):
            self._use(find_dialect(scheme_of(given), given, schema))
        elif given is not None:
            return database.given(hub, given, schema)
        elif self._scheme == "memory":
            folder = tempfile.mkdtemp(prefix="axil-")
            self._resources.callback(weakref.finalize(self, _remove, folder, os.getpid()))
            url = f"sqlite:///{quote(os.path.join(folder, 'messages.db'))}"
            self._migrate_directly(self._use(find_dialect("sqlite", url, None, durable=False)))
        if self._dialect is None:
            raise ConfigurationError(
                f"Transactions and events need a database, and {self._scheme}:// has none. Give "
                'one, as in connect(..., database="postgresql://...").'
            )
        return database.Database(hub, self._dialect)

    @property
    def can_peek(self) -> bool:
        """Whether the outbox can be looked at without opening `database`."""
        return self._dialect is not None and self.identity is not None

    async def has_work(self) -> bool:
        return await self._peek("state IN (?, ?)", READY, START)

    async def has_start(self, id: str) -> bool:
        return await self._peek("state = ? AND key = ?", START, id, stay=self._hub.worker)

    async def _peek(self, condition: str, *values: Any, stay: bool = True) -> bool:
        def peek() -> bool:
            assert self._dialect is not None
            with ExitStack() as stack:
                if not stay:
                    stack.enter_context(closing(self._dialect))
                execute = stack.enter_context(self._dialect.direct())
                return bool(execute(f"SELECT 1 FROM {{t}}outbox WHERE {condition} LIMIT 1", values))

        return await anyio.to_thread.run_sync(peek, limiter=self._threads)

    def stop_peeking(self) -> None:
        if self._dialect is not None:
            self._dialect.close()
