"""A SQLite connection on a thread of its own, so that no slow flush or lock stalls the loop."""

import queue
import sqlite3
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import anyio
from msgspec import Struct

from axil.backends.sqlite.checkpoints import PRAGMAS, Checkpoints
from axil.core import forks
from axil.core.backoff import pauses
from axil.core.loops import threadsafe_scheduler
from axil.core.signals import Signal, fire, signals
from axil.errors import NotConnected, StoreError

T = TypeVar("T")

_OLDEST_SQLITE = (3, 35)  # For RETURNING.
_BUSY_TIMEOUT = 30.0
_FASTEST_POLL, _SLOWEST_POLL, _POLL_GROWTH = 0.004, 0.025, 1.25
"""Seconds between checks of whether another process has written. A check reads shared memory.

The interval is shortest just after another process has written, and then grows with each check.
"""


def connect(path: Path, create: bool = True) -> sqlite3.Connection:
    if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
        raise StoreError(f"axil needs SQLite 3.35 or newer, and has {sqlite3.sqlite_version}.")
    if not path.parent.is_dir():
        raise StoreError(f"The folder of the database, {str(path.parent)!r}, does not exist.")
    if not (create or path.exists()):
        raise StoreError(f"There is no database at {str(path)!r}. Check the URL.")
    forks.check(path.resolve())
    uri = f"{path.absolute().as_uri()}?mode={'rwc' if create else 'rw'}"
    db = sqlite3.connect(
        uri, timeout=_BUSY_TIMEOUT, isolation_level=None, check_same_thread=False, uri=True
    )
    try:
        if create:  # Otherwise the file is either in that mode already, or not axil's to change.
            _use_wal(db)
        db.execute("PRAGMA synchronous = FULL")
        db.execute("PRAGMA fullfsync = ON")  # On macOS, fsync alone leaves data in the drive.
        for pragma in PRAGMAS:
            db.execute(pragma).fetchall()
    except BaseException:
        db.close()
        raise
    return db


def _code(error: sqlite3.Error) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def _use_wal(db: sqlite3.Connection) -> None:
    # When processes race to switch a new file, SQLite fails the loser at once, without waiting.
    deadline = time.monotonic() + _BUSY_TIMEOUT
    for pause in pauses(0.005, 0.05):
        try:
            db.execute("PRAGMA journal_mode = WAL").fetchall()
            return
        except sqlite3.OperationalError as error:
            if _code(error) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
        time.sleep(pause)


class _Job(Struct, eq=False):
    function: Callable[..., Any]
    args: tuple[Any, ...]
    done: Signal
    result: Any = None
    error: BaseException | None = None


class ConnectionThread:
    """Runs functions on one connection, in order. A function runs even if its caller has left."""

    def __init__(
        self,
        path: Path,
        changed: Callable[[], None] | None = None,
        on_poll: Callable[[sqlite3.Connection], None] = lambda db: None,
        *,
        create: bool = True,
    ) -> None:
        """With `changed`, the thread polls for other writers, and calls `on_poll` each time."""
        self._path, self._changed, self._on_poll, self._create = path, changed, on_poll, create
        self._soon, self._signal = threadsafe_scheduler(), signals()
        self._jobs: queue.SimpleQueue[_Job | None] = queue.SimpleQueue()
        self._kept, self._checkpoints = forks.KeptFile(path.resolve()), Checkpoints(path)
        self._waits_for_locks = True
        self._data_version = self._polled_at = 0.0
        self._poll_every = _SLOWEST_POLL
        self._last: _Job | None = None
        threading.Thread(target=self._serve, name="axil-sqlite", daemon=True).start()

    @property
    def _db(self) -> sqlite3.Connection | None:
        """The connection. It is `None` until the first job, and again after a fork."""
        return cast("sqlite3.Connection | None", self._kept.db)

    async def run(self, function: Callable[..., T], *args: Any) -> T:
        """Call `function(connection, *args)` on the thread."""
        if self._last is not None:
            raise NotConnected("The runtime has been closed.")
        self._jobs.put(job := _Job(function, args, self._signal()))
        await job.done
        if job.error is not None:
            raise job.error
        return cast(T, job.result)

    def run_here(self, function: Callable[..., T], *args: Any) -> T | None:
        """Call the function on the caller's thread, or return `None` if that would have to wait."""
        if self._last is not None or not self._jobs.empty() or not self._kept.lock.acquire(False):
            return None
        try:
            return None if self._db is None else function(self._connection(wait=False), *args)
        except sqlite3.Error as error:
            if _code(error) == sqlite3.SQLITE_BUSY:
                return None
            raise self._failure(error) from None
        finally:
            self._kept.lock.release()

    def poll_now(self) -> None:
        """Have the thread poll at once, or after its next job. Any thread may call this."""
        self._polled_at = 0.0
        if self._jobs.empty():
            self._jobs.put(None)

    async def aclose(self) -> None:
        self._last = _Job(self._kept.close, (), self._signal())
        self._jobs.put(self._last)
        with anyio.CancelScope(shield=True):
            await self._last.done

    def _connection(self, *, wait: bool) -> sqlite3.Connection:
        if (db := self._db) is None:
            db = self._kept.db = connect(self._path, self._create)
            self._waits_for_locks = True
        if wait != self._waits_for_locks:
            db.execute(f"PRAGMA busy_timeout = {int(_BUSY_TIMEOUT * 1000) * wait}")
            self._waits_for_locks = wait
        return db

    def _failure(self, error: sqlite3.Error) -> StoreError:
        if _code(error) == sqlite3.SQLITE_READONLY:
            self._kept.close()
            forks.close_idle(self._kept.file)
        return StoreError(f"SQLite failed on {str(self._path)!r}: {error}.")

    def _serve(self) -> None:
        polls = self._changed is not None
        while True:
            job = None  # The last job may hold large values, so it is not kept during the wait.
            with suppress(queue.Empty):
                job = self._jobs.get(timeout=self._poll_every if polls else None)
            if job is not None:
                with self._kept.lock:
                    self._do(job)
                self._call_on_loop(fire, job.done)
                if job is self._last:
                    return
            if polls and (job is None or time.monotonic() - self._polled_at > _SLOWEST_POLL):
                self._poll()

    def _do(self, job: _Job) -> None:
        try:
            args = () if job is self._last else (self._connection(wait=True), *job.args)
            job.result = job.function(*args)
        except sqlite3.Error as error:
            job.error = self._failure(error)
        except BaseException as error:
            job.error = error

    def _poll(self) -> None:
        self._polled_at, seen = time.monotonic(), self._data_version
        with self._kept.lock, suppress(sqlite3.Error):
            if (db := self._db) is not None:
                self._data_version = db.execute("PRAGMA data_version").fetchall()[0][0]
                self._on_poll(db)
                self._checkpoints.make_if_due(lambda sql: db.execute(sql).fetchall())
        if self._changed is not None and self._data_version != seen:
            self._poll_every = _FASTEST_POLL
            self._call_on_loop(self._changed)
        else:
            self._poll_every = min(self._poll_every * _POLL_GROWTH, _SLOWEST_POLL)

    def _call_on_loop(self, callback: Callable[..., object], *args: object) -> None:
        with suppress(RuntimeError):  # The loop has ended, so nobody is waiting.
            self._soon(callback, *args)
