"""The few things that asyncio and trio both do, and anyio does not offer."""

import asyncio
import contextvars
import math
import sys
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any

import anyio
import anyio.to_thread
import sniffio

_Job = Callable[[], Coroutine[Any, Any, None]]


def spawn_detached(function: _Job, cut_off: _Job | None = None) -> object:
    """Start a task outside the caller's cancel scopes. Keep the result while the task runs.

    On asyncio anybody can cancel it, even before it has begun, and a signal's handler can raise
    `SystemExit` in it. Then `cut_off` runs.
    """
    if sniffio.current_async_library() == "asyncio":
        task = asyncio.create_task(function())
        if cut_off is not None:
            task.add_done_callback(lambda _: _failed(task) and asyncio.create_task(cut_off()))
        return task
    import trio

    return trio.lowlevel.spawn_system_task(function, context=contextvars.copy_context())


def _failed(task: asyncio.Task[None]) -> bool:
    return task.cancelled() or task.exception() is not None


def threadsafe_scheduler() -> Callable[..., object]:
    """A function with which any thread has this loop call `function(*args)`, without waiting."""
    if sniffio.current_async_library() == "asyncio":
        return asyncio.get_running_loop().call_soon_threadsafe
    import trio

    return trio.lowlevel.current_trio_token().run_sync_soon


async def in_thread(function: Callable[[], Any], limiter: anyio.CapacityLimiter) -> Any:
    """What the function returns, even if that is a coroutine, which trio would refuse."""
    (value,) = await anyio.to_thread.run_sync(_call, function, limiter=limiter)
    return value


def _call(function: Callable[[], Any]) -> tuple[Any]:
    _tidy_django()
    try:
        return (function(),)
    finally:
        _tidy_django()


def _tidy_django() -> None:
    """Django keeps a connection for each thread, and looks after it only around a request."""
    if "django.db" not in sys.modules:
        return
    from django.conf import settings  # type: ignore[import-untyped]
    from django.db import connections  # type: ignore[import-untyped]

    for db in connections.all(initialized_only=True) if settings.configured else ():
        with suppress(Exception):  # It must not take the place of the function's outcome.
            # One that failed may be read-only for good, and SQLite's must not be open at a fork.
            if db.errors_occurred or db.vendor == "sqlite":
                db.close()
            db.close_if_unusable_or_obsolete()
            db.health_check_enabled = True  # One that is kept is tested before its next use.


def is_cancellation(error: BaseException) -> bool:
    """Whether this task is being cancelled, and has not merely awaited something that was."""
    if not isinstance(error, anyio.get_cancelled_exc_class()):
        return False
    if anyio.current_effective_deadline() == -math.inf:
        return True
    task = asyncio.current_task() if isinstance(error, asyncio.CancelledError) else None
    return task is None or task.cancelling() > 0
