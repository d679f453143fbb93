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

from axil.backends.sqlite.checkpoints import PRAGMAS, Checkpoints
from axil.core import forks
from axil.core.loops import threadsafe_scheduler
from axil.errors import NotConnected, StoreError

T = TypeVar("T")

_OLDEST_SQLITE = (3, 35)  # For RETURNING.
_BUSY_TIMEOUT = 30.0
_EAGER, _PATIENT, _EASING = 0.004, 0.025, 1.25
"""Seconds between asking whether another process has written, which reads shared memory.

A session is eager when one just has and it has no jobs, and eases off from there.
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


def _is_busy(error: sqlite3.Error) -> bool:
    return _code(error) == sqlite3.SQLITE_BUSY


def _use_wal(db: sqlite3.Connection) -> None:
    # When processes race to switch a new file, SQLite fails the loser at once, without waiting.
    deadline = time.monotonic() + _BUSY_TIMEOUT
    while True:
        try:
            db.execute("PRAGMA journal_mode = WAL").fetchall()
            return
        except sqlite3.OperationalError as error:
            if not _is_busy(error) or time.monotonic() > deadline:
                raise
        time.sleep(0.005)


class _Job:
    __slots__ = ("args", "done", "error", "function", "result")

    def __init__(self, function: Callable[..., Any], args: tuple[Any, ...]) -> None:
        self.function, self.args, self.done = function, args, anyio.Event()
        self.result: Any = None
        self.error: BaseException | None = None


class Session:
    """Runs functions of a connection in order. One that has begun ends, even if its caller left."""

    def __init__(
        self,
        path: Path,
        changed: Callable[[], None] | None = None,
        upkeep: Callable[[sqlite3.Connection], None] = lambda db: None,
        *,
        create: bool = True,
    ) -> None:
        """With `changed`, it watches for other writers, and does its `upkeep` whenever it looks."""
        self._upkeep, self._create = upkeep, create
        self._path, self._changed, self._soon = path, changed, threadsafe_scheduler()
        self._jobs: queue.SimpleQueue[_Job] = queue.SimpleQueue()
        self._kept, self._checkpoints = forks.KeptFile(path.resolve()), Checkpoints(path)
        self._patient = True
        self._lock = self._kept.lock
        self._data_version = self._watched_at = 0.0
        self._watch_every = _PATIENT
        self._last: _Job | None = None
        threading.Thread(target=self._serve, name="axil-sqlite", daemon=True).start()

    @property
    def _db(self) -> sqlite3.Connection | None:
        """`None` until the first job, and again after a fork."""
        return cast("sqlite3.Connection | None", self._kept.db)

    async def run(self, function: Callable[..., T], *args: Any) -> T:
        """Call `function(connection, *args)`."""
        if self._last is not None:
            raise NotConnected("The runtime has been closed.")
        job = _Job(function, args)
        self._jobs.put(job)
        await job.done.wait()
        if job.error is not None:
            raise job.error
        return cast(T, job.result)

    def run_here(self, function: Callable[..., T], *args: Any) -> T | None:
        """The same on the calling thread. `None` if that would have to wait for anything."""
        if self._last is not None or not self._jobs.empty() or not self._lock.acquire(False):
            return None
        try:
            return None if self._db is None else function(self._connection(patient=False), *args)
        except sqlite3.Error as error:
            if _is_busy(error):
                return None
            raise self._failure(error) from None
        finally:
            self._lock.release()

    def _connection(self, *, patient: bool) -> sqlite3.Connection:
        if (db := self._db) is None:
            db = self._kept.db = connect(self._path, self._create)
            self._patient = True
        if patient != self._patient:
            db.execute(f"PRAGMA busy_timeout = {int(_BUSY_TIMEOUT * 1000) * patient}")
            self._patient = patient
        return db

    def _failure(self, error: sqlite3.Error) -> StoreError:
        if _code(error) == sqlite3.SQLITE_READONLY:
            self._kept.close()
            forks.close_idle(self._kept.file)
        return StoreError(f"SQLite failed on {str(self._path)!r}: {error}.")

    async def aclose(self) -> None:
        self._last = _Job(sqlite3.Connection.close, ())
        self._jobs.put(self._last)
        with anyio.CancelScope(shield=True):
            await self._last.done.wait()

    def _serve(self) -> None:
        watches = self._changed is not None
        while True:
            try:
                job = self._jobs.get(timeout=self._watch_every if watches else None)
            except queue.Empty:
                self._watch()
                continue
            with self._lock:
                self._do(job)
            self._report(job.done.set)
            if job is self._last:
                return
            del job  # It may hold large values, and the next may be long in coming.
            if watches and time.monotonic() - self._watched_at > _PATIENT:
                self._watch()

    def _do(self, job: _Job) -> None:
        try:
            if job is self._last:
                self._kept.close()
                return
            job.result = job.function(self._connection(patient=True), *job.args)
        except sqlite3.Error as error:
            job.error = self._failure(error)
        except BaseException as error:
            job.error = error

    def _watch(self) -> None:
        self._watched_at, seen = time.monotonic(), self._data_version
        with self._lock, suppress(sqlite3.Error):
            if (db := self._db) is not None:
                self._data_version = db.execute("PRAGMA data_version").fetchall()[0][0]
                self._upkeep(db)
                self._checkpoints.make_if_due(lambda sql: db.execute(sql).fetchall())
        if self._changed is not None and self._data_version != seen:
            self._watch_every = _EAGER
            self._report(self._changed)
        else:
            self._watch_every = min(self._watch_every * _EASING, _PATIENT)

    def _report(self, callback: Callable[[], object]) -> None:
        with suppress(RuntimeError):  # The loop has ended, and nobody is left to tell.
            self._soon(callback)
