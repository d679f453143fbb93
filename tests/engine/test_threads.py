"""Calls in threads: isolation, cancellation, `anyio.from_thread`, and the life of the threads."""

import asyncio
import contextvars
import random
import subprocess
import sys
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import anyio
import anyio.from_thread
import pytest
import sniffio

from axil.core import threads
from axil.core.threads import in_thread

pytestmark = pytest.mark.anyio
on_asyncio = pytest.mark.parametrize("anyio_backend", ["asyncio"])
PATIENCE = 20
variable = contextvars.ContextVar("variable", default="unset")


@pytest.fixture(params=["asyncio", "trio"])
def anyio_backend(request):
    return request.param


@pytest.fixture
def pool(monkeypatch):
    """A pool that has no threads yet."""
    monkeypatch.setattr(threads, "_pool", threads._ThreadPool())
    yield
    threads.end_idle_threads()


async def test_blocked_calls_do_not_delay_each_other():
    barrier, places = threading.Barrier(60), []

    async def call():
        places.append(await in_thread(partial(barrier.wait, PATIENCE)))

    async with anyio.create_task_group() as tasks:
        for _ in range(60):
            tasks.start_soon(call)
    assert sorted(places) == list(range(60))


@pytest.mark.parametrize("seed", range(5))
async def test_quick_calls_return_while_others_of_their_burst_block(seed):
    blocks = random.Random(seed).choices([True, False], [1, 4], k=40)
    release, returned = threading.Event(), []

    async def call(blocking):
        assert await in_thread(partial(release.wait, PATIENCE) if blocking else lambda: True)
        returned.append(blocking)
        if len(returned) == blocks.count(False):
            release.set()

    async with anyio.create_task_group() as tasks:
        for blocking in blocks:
            tasks.start_soon(call, blocking)
    assert returned == sorted(blocks)


async def test_context_variables_are_copied_in_and_do_not_leak():
    def swap():
        with pytest.raises(sniffio.AsyncLibraryNotFoundError):
            sniffio.current_async_library()
        return variable.set("thread").old_value

    assert [await in_thread(swap) for _ in range(2)] == [contextvars.Token.MISSING] * 2
    token = variable.set("task")
    assert await in_thread(swap) == "task" == variable.get()
    variable.reset(token)


@pytest.mark.parametrize("kind", [ValueError, SystemExit, GeneratorExit])
async def test_what_a_call_raises_reaches_the_task(kind):
    def fail():
        raise kind("from the thread")

    with pytest.raises(kind, match="from the thread"):
        await in_thread(fail)


async def test_a_call_can_use_the_event_loop():
    async def ident():
        await anyio.sleep(0)
        return threading.get_ident()

    def call():
        anyio.from_thread.check_cancelled()
        return anyio.from_thread.run(ident), anyio.from_thread.run_sync(threading.get_ident)

    assert await in_thread(call) == (threading.get_ident(),) * 2


async def test_a_cancelled_scope_is_seen_by_the_call_and_still_gets_its_result():
    cancelled = anyio.get_cancelled_exc_class()

    def call():
        anyio.from_thread.run_sync(scope.cancel)
        with pytest.raises(cancelled):
            anyio.from_thread.check_cancelled()
        return "result"

    results = []
    with anyio.CancelScope() as scope, anyio.CancelScope():
        results.append(await in_thread(call))
        await in_thread(partial(results.append, "begun after the cancellation"))
    assert results == ["result"] and scope.cancelled_caught


@on_asyncio
async def test_a_cancelled_task_waits_for_its_call(anyio_backend):
    ended = []

    def call():
        for _ in range(3):
            anyio.from_thread.run_sync(task.cancel)
            anyio.from_thread.run(asyncio.sleep, 0)
        ended.append(task.done())

    task = asyncio.create_task(in_thread(call))
    with pytest.raises(asyncio.CancelledError):
        await task
    assert ended == [False]


def test_event_loops_share_the_threads_and_get_their_own_results():
    async def main(name):
        async def lane(number):
            for turn in range(20):
                assert await in_thread(partial(tuple, (name, number, turn))) == (name, number, turn)
            return await in_thread(partial(anyio.from_thread.run_sync, threading.get_ident))

        return set(await asyncio.gather(*map(lane, range(20)))) == {threading.get_ident()}

    with ThreadPoolExecutor(3) as loops:
        assert all(loops.map(lambda name: asyncio.run(main(name)), "abc"))


@on_asyncio
async def test_a_thread_is_reused_and_keeps_no_result(anyio_backend, pool):
    thread = await in_thread(threading.current_thread)
    assert await in_thread(threading.current_thread) is thread
    result = weakref.ref(await in_thread(threading.Event))
    with anyio.fail_after(PATIENCE):
        while result() is not None:
            await anyio.sleep(0.001)
    threads.end_idle_threads()
    thread.join(threads.IDLE_SECONDS / 2)
    assert not thread.is_alive()
    assert await in_thread(lambda: "again") == "again"


@on_asyncio
async def test_no_call_is_lost_to_a_thread_that_is_ending(anyio_backend, pool, monkeypatch):
    monkeypatch.setattr(threads, "IDLE_SECONDS", 0.0002)
    pauses, used = random.Random(0), set()
    for _ in range(200):
        used.add(await in_thread(threading.current_thread))
        time.sleep(pauses.uniform(0, 0.0004))
    for thread in used:
        thread.join(PATIENCE)
        assert not thread.is_alive()


@on_asyncio
async def test_a_call_that_gets_no_thread_fails_and_never_runs(anyio_backend, pool, monkeypatch):
    def refuse(self):
        raise RuntimeError("can't start new thread")

    ran = []
    with monkeypatch.context() as patch:
        patch.setattr(threading.Thread, "start", refuse)
        with pytest.raises(RuntimeError, match="new thread"):
            await in_thread(partial(ran.append, "first"))
    await in_thread(int)
    monkeypatch.setattr(threading.Thread, "start", refuse)
    calls = [in_thread(partial(ran.append, number)) for number in range(10)]
    outcomes = await asyncio.gather(*calls, return_exceptions=True)
    assert ran == [number for number, outcome in enumerate(outcomes) if outcome is None]
    assert all(outcome is None or isinstance(outcome, RuntimeError) for outcome in outcomes)


FORK_AND_EXIT = """
import asyncio, os, threading, time
from axil.core import threads

def fork():
    if (child := os.fork()) == 0:
        os.write(1, asyncio.run(threads.in_thread(lambda: b"child ")))
        threading.Timer(0.2, os._exit, [0]).start()  # Meanwhile this thread is back in the pool.
    else:
        os.waitpid(child, 0)

async def main():
    queued = [threads.in_thread(lambda: os.write(1, b"queued ")) for _ in range(20)]
    await asyncio.gather(threads.in_thread(fork), *queued)
    blocked = asyncio.create_task(threads.in_thread(lambda: time.sleep(600)))
    await asyncio.sleep(0)

asyncio.new_event_loop().run_until_complete(main())
"""


def test_a_forked_child_repeats_no_queued_call_and_a_blocked_call_does_not_hold_up_exit():
    done = subprocess.run([sys.executable, "-c", FORK_AND_EXIT], capture_output=True, timeout=60)
    assert done.returncode == 0, done.stderr
    assert sorted(done.stdout.split()) == [b"child"] + [b"queued"] * 20
