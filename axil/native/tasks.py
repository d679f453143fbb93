"""The two things that a worker does for every run and every step: start a task, and wake one.

On asyncio, anyio's versions of these cost a third of a whole run, so asyncio's own are used there.
"""

import asyncio
import contextvars
from collections.abc import Callable, Coroutine, Generator
from typing import Any, Protocol

import anyio
import sniffio
from anyio.abc import TaskGroup

from axil.runtime.cancellation import Cancellation


class Signal(Protocol):
    """Wakes the one task that awaits it. It is done once it is set, or that task is cancelled."""

    def done(self) -> bool: ...

    def set_result(self, result: None, /) -> None: ...

    def __await__(self) -> Generator[Any, None, None]: ...


def fire(signal: Signal | None) -> None:
    if signal is not None and not signal.done():
        signal.set_result(None)


class _EventSignal:
    def __init__(self) -> None:
        self._event = anyio.Event()

    def done(self) -> bool:
        return self._event.is_set()

    def set_result(self, result: None, /) -> None:
        self._event.set()

    def __await__(self) -> Generator[Any, None, None]:
        return self._event.wait().__await__()


def signals() -> Callable[[], Signal]:
    """What makes a `Signal` for the running event loop."""
    if sniffio.current_async_library() == "asyncio":
        return asyncio.get_running_loop().create_future
    return _EventSignal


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
                if not key.cleaning_up:  # As the step of a run that was lost may still be.
                    task.cancel()
            if self._tasks:
                with anyio.CancelScope(shield=True):
                    await asyncio.wait(self._tasks.values())
