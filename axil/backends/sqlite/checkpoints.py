"""Copies the write-ahead log into the database, while no connection can commit.

Up to version 3.51.2, SQLite can lose a commit that restarts the log just as another connection
begins a checkpoint (https://sqlite.org/wal.html#walresetbug). Its automatic checkpoints come after
the write lock has been released, which allows that. So axil's connections make none, and axil makes
its own under the write lock. Commits are durable in the log, whenever it is copied.
"""

import os
import sqlite3
import time
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

_LOG_BYTES = 16_000_000
"""Four times the size at which SQLite would make a checkpoint.

A commit that makes the file longer flushes more slowly, as do all between this size and the next
look. With a smaller log, those would be a large share of the commits."""
_LOOK_EVERY = 0.02
"""Seconds. Looking lets go of the interpreter lock, which a busy loop is slow to hand back."""
PRAGMAS = ("PRAGMA wal_autocheckpoint = 0", f"PRAGMA journal_size_limit = {_LOG_BYTES}")
"""The second cuts the file back when the log restarts, so that its size tells when one is due."""


class Checkpoints:
    def __init__(self, path: Path) -> None:
        self._uri, self._log = f"{path.absolute().as_uri()}?mode=rw", f"{path}-wal"
        self._size = 0
        """Of the log at the last checkpoint."""
        self._next_look = 0.0

    def make_if_due(self, execute: Callable[[str], object]) -> None:
        """`execute` runs SQL outside a transaction. If another has the lock, this does nothing."""
        if (now := time.monotonic()) < self._next_look:
            return
        with suppress(Exception):  # The log is whole, and a later call tries again.
            size = os.stat(self._log).st_size
            if size <= _LOG_BYTES or size == self._size:
                self._next_look = now + _LOOK_EVERY
                return
            # A connection cannot make a checkpoint in its own transaction. The modes that take the
            # lock themselves wait for readers, and go on without the lock if they cannot get it.
            with closing(sqlite3.connect(self._uri, timeout=0, uri=True)) as holder:
                holder.execute("BEGIN IMMEDIATE")
                self._size = size
                execute("PRAGMA wal_checkpoint(PASSIVE)")
