"""Keeps each database connection on its own side of a fork.

SQLite keeps a process's file locks in memory. A child that inherits an open connection believes
that it holds locks which it does not, even on connections that it opens later, and loses commits.
So a fork waits for the transactions under way, and every connection is closed before it. Where a
transaction cannot end first, the child never touches its connection, and may not open that file.

A connection to a server stays open in the parent, and the child gives up its copy of the socket.
"""

import os
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from axil.errors import StoreError

_PATIENCE = 5.0
"""Seconds from its start for which a transaction holds up forks, for which it may be waiting."""


class ConnectionUse:
    """A stretch of code that has a connection open. `file` is `None` unless that is to SQLite."""

    def __init__(self, file: Path | None) -> None:
        self.file, self.thread = file, threading.get_ident()
        self.until = time.monotonic() + _PATIENCE
        self.inherited = False
        """This process was forked while it was under way, so the connection is the parent's."""
        self.disown: Callable[[], None] = lambda: None
        """Such a child calls this, to keep the code that goes on there from the connection."""


class KeptFile:
    """A `sqlite3` connection that stays open between uses. A fork closes it, and clears `db`.

    Its owner holds `lock` for a short use, which a fork waits for, or else sets `lent` under it.
    """

    def __init__(self, file: Path, db: Any = None) -> None:
        self.file, self.db, self.lock, self.lent = file, db, threading.Lock(), False
        with _state.changed:
            _state.files.add(self)

    def close(self) -> None:
        if self.db is not None:
            self.db.close()
            self.db = None


class KeptSocket:
    """Shields a psycopg or asyncpg connection from children, for as long as this object lives."""

    def __init__(self, db: Any) -> None:
        self._db = db
        _state.sockets.add(self)

    def give_up(self) -> None:
        """Closing would free the number for another file, to which the driver might then write."""
        with suppress(Exception), open(os.devnull, "rb") as nothing:  # It may be closed already.
            db = self._db
            if not hasattr(db, "fileno"):  # asyncpg has no public way to its socket.
                db = None if db._transport.is_closing() else db._transport.get_extra_info("socket")
            if db is not None:
                os.dup2(nothing.fileno(), db.fileno(), inheritable=False)


class _ProcessState:
    """What this process has open. A child starts with a new one."""

    def __init__(self, forbidden: frozenset[Path] = frozenset()) -> None:
        self.forbidden = forbidden
        """The files to which it has inherited a connection."""
        self.uses: set[ConnectionUse] = set()
        self.files: weakref.WeakSet[KeptFile] = weakref.WeakSet()
        self.sockets: weakref.WeakSet[KeptSocket] = weakref.WeakSet()
        self.changed, self.one_fork = threading.Condition(), threading.Lock()
        self.forking, self.held = False, ExitStack()
        self.left_open: set[Path] = set()


_state = _ProcessState()
_use: ContextVar[ConnectionUse | None] = ContextVar("axil.use", default=None)


def check(file: Path | None) -> None:
    if file in _state.forbidden:
        raise StoreError(
            f"This process was forked during a transaction on {str(file)!r}, so SQLite could lose "
            "what it writes there. Fork outside of transactions, or start the process with "
            "multiprocessing's 'spawn' or 'forkserver'."
        )


def is_using() -> bool:
    return _use.get() in _state.uses


def _own_uses() -> list[ConnectionUse]:
    """Return the uses that cannot end while the caller waits."""
    thread, around = threading.get_ident(), _use.get()
    return [use for use in _state.uses if use.thread == thread or use is around]


@contextmanager
def using(file: Path | None) -> Iterator[ConnectionUse]:
    """Enter this around all use of a connection, from taking it to giving it back."""
    check(file)
    state = _state
    with state.changed:
        while state.forking and file is not None and not _own_uses():
            state.changed.wait()
        state.uses.add(use := ConnectionUse(file))
    token = _use.set(use)
    try:
        yield use
    finally:
        if not use.inherited:
            with state.changed:
                state.uses.discard(use)
                state.changed.notify_all()
        _use.reset(token)


def close_idle(file: Path) -> None:
    """Close idle connections, since SQLite treats a file as read-only until they all close."""
    # The caller may hold a lock that a fork is waiting for, and that fork closes them anyway.
    if _state.changed.acquire(blocking=False):
        files = [kept for kept in _state.files if kept.file == file]
        _state.changed.release()
        for kept in files:
            if kept.lock.acquire(blocking=False):
                _close_unless_lent(kept)
                kept.lock.release()


def leak(value: object) -> None:
    """Keep a finaliser from ever running, even at exit, where it would close a connection."""
    import ctypes

    ctypes.pythonapi.Py_IncRef(ctypes.py_object(value))


def _close_unless_lent(kept: KeptFile) -> None:
    if not kept.lent:
        with suppress(Exception):  # The application may have tied it to a thread.
            kept.close()


def _before_fork() -> None:
    state = _state
    state.one_fork.acquire()
    state.held.enter_context(state.changed)
    state.forking = True
    while True:
        stuck = {None, *(use.file for use in _own_uses())}
        latest = max((use.until for use in state.uses if use.file not in stuck), default=0.0)
        if (left := latest - time.monotonic()) <= 0:
            break
        state.changed.wait(left)
    files = list(state.files)
    state.left_open = {use.file for use in state.uses if use.file is not None}
    state.left_open |= {kept.file for kept in files if kept.lent and kept.db is not None}
    for kept in files:
        # Where a transaction stays open, the others on its file may be waiting for its lock.
        if kept.file not in state.left_open:
            state.held.enter_context(kept.lock)
            _close_unless_lent(kept)
        if kept.db is not None:
            state.left_open.add(kept.file)


def _in_parent() -> None:
    _state.forking = False
    _state.changed.notify_all()
    _state.held.close()
    _state.one_fork.release()


def _in_child() -> None:
    global _state
    parents, _state = _state, _ProcessState(_state.forbidden | _state.left_open)
    for socket in list(parents.sockets):
        socket.give_up()
    for kept in list(parents.files):
        if kept.db is not None:
            leak(kept.db)
    for use in parents.uses:
        use.inherited = True
        use.disown()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_in_parent, after_in_child=_in_child)
