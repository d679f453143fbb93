"""Where a runtime's messages are: finds the database, migrates it, and opens it on first use."""

import os
import shutil
import tempfile
import time
import weakref
from collections.abc import Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import anyio
import anyio.to_thread

from axil.core import extras
from axil.core.urls import scheme_of
from axil.errors import ConfigurationError
from axil.messaging.database.schema import migrate
from axil.messaging.messages import READY, START
from axil.messaging.options import MessagingOptions
from axil.sql.dialect import DIALECTS, Dialect, Execute, find_dialect
from axil.sql.stores import DatabaseClock

if TYPE_CHECKING:
    from axil.messaging.database.engines import Database


def _remove(folder: str, owner: int) -> None:
    if os.getpid() == owner:  # A forked child runs its parent's finalisers when it exits.
        shutil.rmtree(folder, ignore_errors=True)


class Storage:
    def __init__(self, options: MessagingOptions) -> None:
        self._options, self._scheme = options, scheme_of(options.url)
        self.beside_runs = options.database is None and self._scheme in DIALECTS
        """Whether the messages are in the database that holds the runs."""
        self.identity: str | None = None
        """The identity of the database, once its tables are known to exist."""
        self.clock, self.prepared = DatabaseClock(), anyio.Event()
        self._dialect: Dialect | None = None
        self._database: Database | None = None
        self._threads, self._resources = anyio.CapacityLimiter(1), ExitStack()

    def open(self, *arguments: Any) -> "Database":
        """Load SQLAlchemy and make the `Database`. The arguments are those of its constructor."""
        from axil.messaging.database.engines import Database

        given, schema = self._options.database, self._options.schema
        if isinstance(given, str) and given.lower().partition(":")[0] == "django":
            make = extras.load("axil.backends.django:DjangoDatabase", "django")
            database: Database = make(given, *arguments)
        elif isinstance(given, str) or given is None:
            database = Database(self._own_dialect(), *arguments)
        else:
            database = Database.of_engine(given, schema, *arguments)
        self._database = database
        return database

    def _own_dialect(self) -> Dialect:
        """Return the dialect of a database that axil connects to by itself."""
        options = self._options
        if self._dialect is not None:
            return self._dialect
        if options.database is not None or self.beside_runs:
            url = options.url if self.beside_runs else options.database
            self._dialect = find_dialect(scheme_of(url), url, options.schema)
        elif self._scheme == "memory":
            folder = tempfile.mkdtemp(prefix="axil-")
            self._resources.callback(weakref.finalize(self, _remove, folder, os.getpid()))
            url = f"sqlite:///{quote(os.path.join(folder, 'messages.db'))}"
            self._dialect = find_dialect("sqlite", url, None, durable=False)
            self._migrate_directly()
        else:
            raise ConfigurationError(
                f"Transactions and events need a database, and {self._scheme}:// has none. Give "
                'one, as in connect(..., database="postgresql://...").'
            )
        return self._dialect

    async def prepare(self, *, worker: bool) -> None:
        """Create or migrate the tables. If `database=` was given, call `open` first."""
        if self.beside_runs:
            self._own_dialect()
            await anyio.to_thread.run_sync(self._migrate_directly, limiter=self._threads)
            if not worker:
                self.disconnect()
        elif self._options.database is not None:
            assert self._database is not None
            if not self._options.create:
                self._database.dialect.check_exists()
            await self._database.prepare(self._migrate)
        self.prepared.set()

    def _migrate(self, dialect: Dialect, execute: Execute, begun: bool) -> None:
        self.identity = migrate(dialect, execute, create=self._options.create, begun=begun)
        asked = time.monotonic()
        self.clock.observe(asked, execute(f"SELECT {dialect.now}", None)[0][0])

    def _migrate_directly(self) -> None:
        dialect = self._own_dialect()
        with dialect.direct() as execute:
            self._migrate(dialect, execute, False)

    async def close(self) -> None:
        with anyio.CancelScope(shield=True), self._resources:
            self._resources.callback(self.disconnect)
            if self._database is not None:
                await self._database.aclose()

    async def has_work(self) -> bool:
        """Whether the outbox has an event or a start to deliver. This loads no SQLAlchemy."""
        return await self._peek(f"state IN ({READY}, {START})", None, stay=True)

    async def has_start(self, id: str, *, stay: bool) -> bool:
        """Whether the outbox has the start of this run. With `stay`, the connection stays open."""
        condition = f"state = {START} AND key = {self._own_dialect().placeholder}"
        return await self._peek(condition, [id], stay=stay)

    async def _peek(self, condition: str, values: Sequence[str] | None, *, stay: bool) -> bool:
        dialect = self._own_dialect()
        query = f"SELECT 1 FROM {dialect.prefix}outbox WHERE {condition} LIMIT 1"

        def peek() -> bool:
            try:
                with dialect.direct() as execute:
                    return bool(execute(query, values))
            finally:
                if not stay:
                    dialect.close()

        return await anyio.to_thread.run_sync(peek, limiter=self._threads)

    def disconnect(self) -> None:
        """Close the connection on which the outbox is watched while messaging is not in use."""
        if self._dialect is not None:
            self._dialect.close()
