"""Time, behind a seam that tests can replace."""

import asyncio
import time
from contextlib import AbstractContextManager
from contextvars import Context
from itertools import takewhile
from typing import Protocol

import anyio
from msgspec import Struct


class Timer(Protocol):
    def cancel(self) -> None: ...


class Expiring(Protocol):
    """The timeout of a call on asyncio."""

    def expire(self) -> None: ...

    @property
    def cleaning_up(self) -> bool:
        """Whether the call has been cancelled, and is being given time to end."""


class _Deadline(Struct, eq=False):
    queue: "dict[_Deadline, None]"
    at: float
    timeout: Expiring

    def cancel(self) -> None:
        self.queue.pop(self, None)


class _Timers:
    """The timeouts on one event loop. Its own timers cost several times as much, and few ever fire.

    Those of one duration expire in the order of their starts, so they share a timer for the oldest.
    """

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.loop = loop
        self._queues: dict[float, dict[_Deadline, None]] = {}

    def add(self, seconds: float, timeout: Expiring) -> Timer:
        if (queue := self._queues.get(seconds)) is None:
            queue = self._queues[seconds] = {}
            self.loop.call_later(seconds, self._expire, seconds, context=Context())
        queue[deadline := _Deadline(queue, self.loop.time() + seconds, timeout)] = None
        return deadline

    def _expire(self, seconds: float) -> None:
        queue, now = self._queues[seconds], self.loop.time()
        due = list(takewhile(lambda deadline: deadline.at <= now, queue))
        for deadline in due:
            deadline.cancel()
        if queue:
            self.loop.call_at(next(iter(queue)).at, self._expire, seconds)
        else:
            del self._queues[seconds]
        for deadline in due:
            deadline.timeout.expire()


class Clock:
    """Real time."""

    _on_loop: _Timers | None = None

    def now(self) -> float:
        """Seconds since the epoch."""
        return time.time()

    def timeout(self, seconds: float) -> AbstractContextManager[anyio.CancelScope]:
        """A scope that is cancelled after `seconds`."""
        return anyio.move_on_after(seconds)

    def expire_after(self, seconds: float, timeout: Expiring) -> Timer:
        """Only on asyncio."""
        loop, timers = asyncio.get_running_loop(), self._on_loop
        if timers is None or timers.loop is not loop:  # A clock outlives a fork and a reopening.
            timers = self._on_loop = _Timers(loop)
        return timers.add(seconds, timeout)

    @property
    def held(self) -> bool:
        """Whether time has to stand still for a call that is cleaning up. Real time never does."""
        return False

    def nap(self, seconds: float) -> AbstractContextManager[anyio.CancelScope]:
        """Like `timeout`, for a loop that polls, and so may be woken early."""
        return anyio.move_on_after(seconds)
