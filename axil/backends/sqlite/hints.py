"""Lets a process that has written to a SQLite file wake the others that have the file open.

The writer updates the file's times, and Linux's inotify reports that to every listener. So there is
no socket or extra file to clean up, and the file's own permissions decide who can send and hear
hints. Neither side opens the file, because closing it would drop SQLite's locks.

A hint only saves time. Listeners also poll, which covers a hint that was never sent, a system
without inotify, and a user who has used up `fs.inotify.max_user_instances`.
"""

import ctypes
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


def send(path: Path) -> None:
    with suppress(OSError):
        os.utime(path)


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
