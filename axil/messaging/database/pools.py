"""Looks after the connections of a SQLAlchemy engine, axil's own or the application's.

It replaces those that a fork has closed or that an outage may have spoilt, and tells the work under
way of the errors that its database gives.
"""

import os
import threading
import weakref
from pathlib import Path
from typing import Any

from sqlalchemy import Engine, event, exc
from sqlalchemy.engine import ExceptionContext
from sqlalchemy.pool import ConnectionPoolEntry

from axil.core import forks
from axil.messaging.transaction import current

_KEPT, _GENERATION = "axil.kept", "axil.generation"


class PoolWatcher:
    def __init__(self, engine: Engine, file: Path | None) -> None:
        self._file, self._generation = file, 0
        event.listen(engine, "handle_error", _note_error)
        event.listen(engine, "connect", self._connected)
        event.listen(engine, "checkout", self._taken)
        if file is not None:
            event.listen(engine, "checkin", _returned)
            event.listen(engine, "close", _closing)

    def replace_connections(self) -> None:
        """Replace each connection when it is next taken, since it may have stayed read-only."""
        self._generation += 1

    def _connected(self, connection: object, entry: ConnectionPoolEntry) -> None:
        entry.info[_GENERATION] = self._generation

    def _taken(self, connection: object, entry: ConnectionPoolEntry, proxy: object) -> None:
        info, driver = entry.info, entry.driver_connection
        if info.get(_GENERATION, 0) != self._generation and _KEPT in info:
            raise exc.DisconnectionError("it was opened before an outage")
        if self._file is None:
            # What the application does with its own connection across a fork is its affair.
            info[_KEPT] = forks.is_using() and (info.get(_KEPT) or forks.KeptSocket(driver))
            return
        if _KEPT not in info:  # aiosqlite has no public way to close from another thread.
            info[_KEPT] = forks.KeptFile(self._file, getattr(driver, "_conn", driver))
        kept = info[_KEPT]
        with kept.lock:
            if kept.db is None:
                raise exc.DisconnectionError("it was closed while it was idle")
            kept.lent = True


def _returned(connection: object, entry: ConnectionPoolEntry) -> None:
    if (kept := entry.info.get(_KEPT)) is not None:
        kept.lent = False


def _closing(connection: object, entry: ConnectionPoolEntry) -> None:
    if (kept := entry.info.get(_KEPT)) is not None:
        with kept.lock:  # Two threads that close one connection at once would crash.
            kept.db = None


def _note_error(context: ExceptionContext) -> None:
    transaction, error = current.get(), context.original_exception
    # SQLAlchemy also counts a cancellation as a disconnect.
    if transaction is not None and isinstance(error, Exception) and not context.is_pre_ping:
        lost = context.is_disconnect and not isinstance(error, TimeoutError)
        transaction.work.note(error, lost=lost)


_watchers: weakref.WeakKeyDictionary[Engine, PoolWatcher] = weakref.WeakKeyDictionary()
_watching = threading.Lock()
_parents_pools: list[object] = []


def watch(engine: Any, file: Path | None) -> PoolWatcher:
    """Watch the engine for good, since a connection that axil has used stays in its pool."""
    engine = getattr(engine, "sync_engine", engine)
    with _watching:
        if engine not in _watchers:
            _watchers[engine] = PoolWatcher(engine, file)
        return _watchers[engine]


def _in_child() -> None:
    global _watching
    _watching = threading.Lock()
    for engine in list(_watchers):
        _parents_pools.append(engine.pool)
        engine.dispose(close=False)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_in_child)
