"""Waking a task. On asyncio, anyio's events cost several times as much as a future."""

import asyncio
from collections.abc import Callable, Generator
from typing import Any, Protocol

import anyio
import sniffio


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
