"""Calling a blocking function in a thread, for `def` steps, handlers and transactions.

`in_thread` behaves like `anyio.to_thread.run_sync`, which it uses on trio. On asyncio that function
takes several turns of the event loop and two thread switches for each call, which is more than all
the rest of a step costs. The pool here runs a burst of quick calls on one thread, and wakes the
event loop once for all of them.
"""

import asyncio
import math
import os
import sys
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from contextvars import Context, copy_context
from functools import cache
from typing import Any

import anyio
import anyio.to_thread
import sniffio
from anyio._core._eventloop import threadlocals
from anyio.lowlevel import EventLoopToken, current_token
from msgspec import Struct

IDLE_SECONDS = 10.0
"""A thread ends when it has had nothing to do for this long."""


async def in_thread(function: Callable[[], Any]) -> Any:
    """Call the function with a copy of the task's context variables, and return what it returns.

    A thread cannot be cancelled, so the task always waits for it. If a cancel scope is cancelled
    meanwhile, the task still gets the result. `Task.cancel()` takes effect when the call has ended.
    There is no limit on threads here, since the callers limit how many calls they make at once.
    """
    if sniffio.current_async_library() != "asyncio":
        # The result is in a tuple because trio refuses a function that returns a coroutine.
        unlimited = anyio.CapacityLimiter(math.inf)
        return (await anyio.to_thread.run_sync(lambda: (_call(function),), limiter=unlimited))[0]
    backend, cancel_scope = _asyncio_backend()
    await backend.checkpoint_if_cancelled()
    loop, cancelled = asyncio.get_running_loop(), None
    with cancel_scope(shield=True) as shield:
        scope = shield._parent_scope or shield
        job = _ThreadJob(function, copy_context(), backend, loop, scope, loop.create_future())
        _pool.submit(job)
        while not job.reported:
            try:
                await job.waiter
            except asyncio.CancelledError as error:  # `Task.cancel()` passes through a shield.
                cancelled, job.waiter = error, loop.create_future()
    if cancelled is None and job.error is None:
        return job.result
    try:
        raise cancelled or job.error  # type: ignore[misc]
    finally:
        cancelled = job.error = None  # The traceback refers to this frame, which would be a cycle.


def end_idle_threads() -> None:
    """Have the threads that have no work end now, and not after `IDLE_SECONDS`."""
    _pool.end_idle_threads()


@cache
def _asyncio_backend() -> tuple[Any, Any]:
    """anyio's backend and cancel scope for asyncio, which it would look up at every use."""
    return current_token().backend_class, type(anyio.CancelScope())


class _ThreadJob(Struct, eq=False):
    function: Callable[[], Any]
    context: Context
    backend: Any
    loop: asyncio.AbstractEventLoop
    scope: anyio.CancelScope
    """The cancel scope that the waiting task was in."""
    waiter: asyncio.Future[None]
    result: Any = None
    error: BaseException | None = None
    reported: bool = False

    def run(self) -> None:
        # `anyio.from_thread` reads these two, and anyio has no public way to set them.
        threadlocals.current_token = EventLoopToken(self.backend, self.loop)
        threadlocals.current_cancel_scope = self.scope
        try:
            self.context.run(sniffio.current_async_library_cvar.set, None)
            self.result = self.context.run(_call, self.function)
        except BaseException as error:
            self.error = error
        finally:
            del threadlocals.current_token, threadlocals.current_cancel_scope


class _ThreadPool:
    """The threads of this process, shared by its event loops. They do not hold up its exit.

    While a job is queued, at least one thread is always waking up. That thread gets Python's global
    lock as soon as a running job blocks, so a blocked job delays neither the queued jobs nor the
    reports of the finished ones. If no job blocks, it finds the queue empty and sleeps again.
    """

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        """A forked child has none of the parent's threads, and must not repeat its queued jobs."""
        self._lock = threading.Lock()
        self._queued: deque[_ThreadJob] = deque()
        self._finished: list[_ThreadJob] = []
        self._idle: list[threading.Lock] = []
        """Each idle thread waits for a lock of its own. The last to have worked is woken first."""
        self._waking = self._busy = 0
        self._keep_idle = True

    def submit(self, job: _ThreadJob) -> None:
        with self._lock:
            self._keep_idle = True
            # If this raises, the job must not be left in the queue to run at some later time.
            self._wake_for(len(self._queued) + 1)
            self._queued.append(job)

    def end_idle_threads(self) -> None:
        with self._lock:
            self._keep_idle = False
            while self._idle:
                self._wake_one()

    def _wake_for(self, jobs: int) -> None:
        """Wake as many threads as are busy, so that their number doubles while jobs block."""
        while self._waking < jobs and (self._waking < 1 or self._waking < self._busy):
            self._wake_one()

    def _wake_one(self) -> None:
        if self._idle:
            self._idle.pop().release()
        else:
            threading.Thread(target=self._work, name="axil worker thread", daemon=True).start()
        self._waking += 1

    def _work(self) -> None:
        wakeup = threading.Lock()
        wakeup.acquire()
        while self._run_queued(wakeup):
            if not wakeup.acquire(timeout=IDLE_SECONDS):
                with self._lock:
                    if wakeup in self._idle:
                        self._idle.remove(wakeup)
                        return
                wakeup.acquire()  # It was woken just as the time ran out.

    def _run_queued(self, wakeup: threading.Lock) -> bool:
        """Run jobs until none is queued. Returns whether this thread is to wait for more."""
        job = None
        while True:
            with self._lock:
                if job is None:
                    self._waking -= 1
                else:
                    self._busy -= 1
                    self._finished.append(job)
                just_woken, job, finished = job is None, self._take(), None
                if stays := job is None and self._keep_idle:
                    self._idle.append(wakeup)
                # Between two jobs, reporting is left to a thread that is waking up.
                if just_woken or job is None or self._waking <= 0:
                    finished, self._finished = self._finished, []
            if finished:
                _report(finished)
            if job is None:
                return stays
            if job.error is None:
                job.run()

    def _take(self) -> _ThreadJob | None:
        if not self._queued:
            return None
        job = self._queued.popleft()
        self._busy += 1
        try:
            self._wake_for(len(self._queued))
        except Exception as error:
            job.error = error  # No thread can be started, and this job might block the last one.
        return job


def _report(finished: list[_ThreadJob]) -> None:
    for loop in {job.loop for job in finished}:
        with suppress(RuntimeError):  # The loop has been closed.
            loop.call_soon_threadsafe(_resume, [job for job in finished if job.loop is loop])


def _resume(jobs: list[_ThreadJob]) -> None:
    for job in jobs:
        job.reported = True
        if not job.waiter.done():
            job.waiter.set_result(None)


def _call(function: Callable[[], Any]) -> Any:
    _tidy_django()
    try:
        return function()
    finally:
        _tidy_django()


def _tidy_django() -> None:
    """Close stale connections. Django keeps one per thread, and checks it only around requests."""
    if "django.db" not in sys.modules:
        return
    from django.conf import settings  # type: ignore[import-untyped]
    from django.db import connections  # type: ignore[import-untyped]

    for db in connections.all(initialized_only=True) if settings.configured else ():
        with suppress(Exception):  # An error here must not replace the function's outcome.
            # A connection that failed may stay read-only, and SQLite's must not be open at a fork.
            if db.errors_occurred or db.vendor == "sqlite":
                db.close()
            db.close_if_unusable_or_obsolete()
            db.health_check_enabled = True  # A kept connection is tested before its next use.


_pool = _ThreadPool()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.reset)
