"""Operations that asyncio and trio both have, and that anyio does not offer."""

import asyncio
import contextvars
import inspect
import math
import traceback
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar, cast

import anyio
import sniffio

T = TypeVar("T")
_AsyncFunction = Callable[[], Coroutine[Any, Any, None]]


def spawn_detached(function: _AsyncFunction, cut_off: _AsyncFunction | None = None) -> object:
    """Start a task outside the caller's cancel scopes. The caller must keep the returned task.

    On asyncio, any code can cancel the task, even before it has begun, and a signal handler can
    raise `SystemExit` in it. If the task ends in such a way, `cut_off` runs in a new task.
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


def run_inline(coroutine: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine that never suspends, with no event loop.

    This lets one `async def` serve blocking callers too, if all that it awaits for them blocks.
    """
    try:
        coroutine.send(None)
    except StopIteration as end:
        return cast(T, end.value)
    except RuntimeError as error:
        # Python replaces a StopIteration that leaves a coroutine. A blocking caller expects it.
        _, *below = traceback.walk_tb(error.__traceback__)
        is_ours = all(frame.f_code.co_flags & inspect.CO_COROUTINE for frame, _ in below)
        stop = error.__cause__
        if not (is_ours and stop and error.args == ("coroutine raised StopIteration",)):
            raise
    else:
        coroutine.close()
        raise AssertionError("A coroutine that serves a blocking caller has suspended.")
    raise stop


def threadsafe_scheduler() -> Callable[..., object]:
    """Return a function that any thread can use to schedule `function(*args)` on this loop."""
    if sniffio.current_async_library() == "asyncio":
        return asyncio.get_running_loop().call_soon_threadsafe
    import trio

    return trio.lowlevel.current_trio_token().run_sync_soon


def is_cancellation(error: BaseException) -> bool:
    """Whether this task is being cancelled, and has not merely awaited something that was."""
    if not isinstance(error, anyio.get_cancelled_exc_class()):
        return False
    if anyio.current_effective_deadline() == -math.inf:
        return True
    task = asyncio.current_task() if isinstance(error, asyncio.CancelledError) else None
    return task is None or task.cancelling() > 0
