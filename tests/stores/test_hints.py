"""A process that writes to a SQLite file wakes the others. Here none of them ever polls."""

import os
import queue
import subprocess
import sys
import threading
import time
from contextlib import asynccontextmanager

import anyio
import pytest

from axil.backends.sqlite import connection, hints
from axil.backends.sqlite.store import SqliteStore
from axil.native import Place, Write
from axil.testing.conformance.store import HOUR, claimed, new, put

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Only Linux has inotify.")


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.setattr(connection, "_FASTEST_POLL", HOUR)
    monkeypatch.setattr(connection, "_SLOWEST_POLL", HOUR)
    return tmp_path / "axil.db"


@asynccontextmanager
async def opened(path):
    store = SqliteStore(path)
    store.heard = anyio.Semaphore(0)
    async with store.opened(store.heard.release):
        yield store


@pytest.mark.anyio
async def test_work_an_amendment_and_the_end_of_a_claimed_run_wake_the_other_side(
    path, monkeypatch
):
    monkeypatch.setattr("axil.backends.sqlite.store.SERVING", HOUR)

    async def wakes(store, action):
        await anyio.sleep(0.02)  # For the echoes of the action before.
        while store.heard.value:
            store.heard.acquire_nowait()
        await action
        with anyio.fail_after(10):
            await store.heard.acquire()

    async with opened(path) as worker, opened(path) as client:
        await wakes(worker, put(client, new("a", due=0.0)))
        assert await claimed(worker, "w") == ["a"]
        await wakes(worker, client.amend("a", lambda run: Write("a", run.version, b"2")))
        await wakes(client, put(worker, Write("a", 3, b"3", Place("completed"))))
    assert [file.name for file in path.parent.iterdir()] == ["axil.db"]


@pytest.mark.anyio
async def test_a_run_that_stays_in_its_process_sends_no_hint(path, monkeypatch):
    sent = []
    monkeypatch.setattr(hints.HintSender, "send", sent.append)
    async with opened(path) as store:
        await put(store, new("a", owner="w", lease=HOUR))
        await put(store, Write("a", 1, b"2"))
        await put(store, Write("a", 2, b"3", Place("completed")))
    assert sent == []


def test_large_batches_share_a_hint_and_small_ones_do_not(path, monkeypatch):
    sent, sender = [], hints.HintSender(path)
    monkeypatch.setattr(os, "utime", sent.append)
    monkeypatch.setattr(hints, "_BUSY_INTERVAL", HOUR)
    for writes, total in [(50, 1), (50, 1), (1, 2), (1, 3), (50, 3)]:
        sender.send(writes)
        assert len(sent) == total


def test_every_listener_hears_another_process(path):
    path.touch()
    first, second = threading.Event(), threading.Event()
    with hints.listening(path, first.set), hints.listening(path, second.set):
        subprocess.run([sys.executable, "-c", f"import os; os.utime({str(path)!r})"], check=True)
        assert first.wait(10) and second.wait(10)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_that_stops_listening_leaves_its_parent_listening(path):
    path.touch()
    heard = queue.SimpleQueue()
    listening = hints.listening(path, lambda: heard.put("hint"))
    with listening:
        if not (child := os.fork()):
            try:
                listening.__exit__(None, None, None)
            finally:
                os._exit(0)
        os.waitpid(child, 0)
        hints.HintSender(path).send()
        assert heard.get(timeout=10) == "hint"


@pytest.mark.parametrize("fate", ["kept", "deleted", "missing"])
def test_no_thread_or_descriptor_is_left(path, fate):
    def listeners():
        return {thread for thread in threading.enumerate() if thread.name == "axil-sqlite-hints"}

    def descriptors():
        with os.scandir("/proc/self/fd") as entries:
            return {entry.name for entry in entries if "inotify" in os.path.realpath(entry)}

    threads, before = listeners(), descriptors()
    if fate != "missing":
        path.touch()
    with hints.listening(path, time.monotonic):
        (thread,) = listeners() - threads
        if fate == "deleted":
            path.unlink()
        hints.HintSender(path).send()
    thread.join(10)
    assert not thread.is_alive() and descriptors() <= before
