"""The few things that asyncio and trio both do, and anyio does not offer."""

import asyncio
import contextvars
import math
from collections.abc import Callable, Coroutine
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
    (value,) = await anyio.to_thread.run_sync(lambda: (function(),), limiter=limiter)
    return value


def is_cancellation(error: BaseException) -> bool:
    """Whether this task is being cancelled, and has not merely awaited something that was."""
    if not isinstance(error, anyio.get_cancelled_exc_class()):
        return False
    if anyio.current_effective_deadline() == -math.inf:
        return True
    task = asyncio.current_task() if isinstance(error, asyncio.CancelledError) else None
    return task is None or task.cancelling() > 0
