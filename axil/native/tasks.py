"""Starting a task for each run. On asyncio, anyio's way costs several times as much."""

import asyncio
import contextvars
from collections.abc import Callable, Coroutine
from typing import Any

import anyio
import sniffio
from anyio.abc import TaskGroup

from axil.core.cancellation import Cancellation


class Spawner:
    """Tasks that end with a task group, and handle their own errors.

    Each begins with the context variables that this was made with, whoever starts it.
    """

    def __init__(self, group: TaskGroup) -> None:
        self._group, self._context = group, contextvars.copy_context()
        self._tasks: dict[Cancellation, asyncio.Task[None]] = {}
        self._loop = None
        if sniffio.current_async_library() == "asyncio":
            self._loop = asyncio.get_running_loop()
            group.start_soon(self._hold)

    def start(
        self, key: Cancellation, function: Callable[..., Coroutine[Any, Any, None]], *args: Any
    ) -> None:
        """The task must call `ended(key)` last, which is cheaper than the loop's callback."""
        if self._loop is None:
            self._context.run(self._group.start_soon, function, *args)
        else:
            # Not through the loop's task factory: an eager one would run it inside its starter.
            context = self._context.copy()
            self._tasks[key] = asyncio.Task(function(*args), loop=self._loop, context=context)

    def ended(self, key: Cancellation) -> None:
        self._tasks.pop(key, None)

    async def _hold(self) -> None:
        try:
            await anyio.sleep_forever()
        finally:
            for key, task in self._tasks.items():
                if not key.cleaning_up:  # A step that is cleaning up is not cancelled again.
                    task.cancel()
            if self._tasks:
                with anyio.CancelScope(shield=True):
                    await asyncio.wait(self._tasks.values())
