"""Lets a process that has written to a SQLite file wake the others that have the file open.

The writer updates the file's times, and Linux's inotify reports that to every listener. So there is
no socket or extra file to clean up, and the file's own permissions decide who can send and hear
hints. Neither side opens the file, because closing it would drop SQLite's locks.

A hint only saves time. Listeners also poll, which covers a hint that was never sent, a system
without inotify, and a user who has used up `fs.inotify.max_user_instances`.
"""

import ctypes
import math
import os
import select
import struct
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_IN_ATTRIB, _IN_IGNORED = 0x4, 0x8000
_EVENT = struct.Struct("iIII")
"""A watch, a mask, a cookie and the length of a name, which is 0 when a file is watched."""
_PAUSE = 0.001
"""Seconds after each hint in which further hints merge, so that a busy writer costs little."""
_FEW_WRITES, _BUSY_INTERVAL = 2, 0.025
"""A larger batch sends a hint only this many seconds after the last one. Under load, listeners poll
often anyway, and waking them for each batch would only make their own batches smaller."""


class HintSender:
    def __init__(self, path: Path) -> None:
        self._path, self._sent_at = path, -math.inf

    def send(self, writes: int = 1) -> None:
        """Call this after the commit of so many writes."""
        now = time.monotonic()
        if writes <= _FEW_WRITES or now - self._sent_at > _BUSY_INTERVAL:
            self._sent_at = now
            with suppress(OSError):
                os.utime(self._path)


@contextmanager
def listening(path: Path, heard: Callable[[], object]) -> Iterator[None]:
    """Call `heard` on a thread of its own after any process, this one included, sends a hint."""
    libc = ctypes.CDLL(None) if sys.platform == "linux" else None
    if libc is None or (events := libc.inotify_init1(os.O_CLOEXEC)) < 0:
        yield
        return
    watch = libc.inotify_add_watch(events, os.fsencode(path), _IN_ATTRIB)
    owner, stopped = os.getpid(), threading.Event()

    def listen() -> None:
        readable = select.poll()
        readable.register(events, select.POLLIN)
        while watch >= 0 and readable.poll():
            masks = [mask for _, mask, _, _ in _EVENT.iter_unpack(os.read(events, 4096))]
            if _IN_IGNORED in masks:  # The watch has been removed, or the file has.
                break
            heard()
            time.sleep(_PAUSE)
        stopped.wait()  # Until then the descriptor's number must not go to another file.
        os.close(events)  # This takes milliseconds, so the event loop does not do it.

    threading.Thread(target=listen, name="axil-sqlite-hints", daemon=True).start()
    try:
        yield
    finally:
        if os.getpid() == owner:  # A forked child shares the watch, and must leave it in place.
            libc.inotify_rm_watch(events, watch)
            stopped.set()
