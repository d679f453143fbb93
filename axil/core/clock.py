"""Time, behind a seam that tests can replace."""

import asyncio
import time
from contextlib import AbstractContextManager
from contextvars import Context
from functools import cached_property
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


class Clock:
    """Real time."""

    @cached_property
    def _deadlines(self) -> dict[float, dict[_Deadline, None]]:
        """The timeouts by duration. Those of one duration expire in the order of their starts."""
        return {}

    def now(self) -> float:
        """Seconds since the epoch."""
        return time.time()

    def timeout(self, seconds: float) -> AbstractContextManager[anyio.CancelScope]:
        """A scope that is cancelled after `seconds`."""
        return anyio.move_on_after(seconds)

    def expire_after(self, seconds: float, timeout: Expiring) -> Timer:
        """Only on asyncio, whose own timers cost several times as much, and few ever fire.

        So all the timeouts of one duration share a timer, which is set for the oldest.
        """
        loop = asyncio.get_running_loop()
        if (queue := self._deadlines.get(seconds)) is None:
            queue = self._deadlines[seconds] = {}
            loop.call_later(seconds, self._expire, seconds, context=Context())
        queue[deadline := _Deadline(queue, loop.time() + seconds, timeout)] = None
        return deadline

    def _expire(self, seconds: float) -> None:
        loop, queue = asyncio.get_running_loop(), self._deadlines[seconds]
        now = loop.time()
        due = list(takewhile(lambda deadline: deadline.at <= now, queue))
        for deadline in due:
            deadline.cancel()
        if queue:
            loop.call_at(next(iter(queue)).at, self._expire, seconds)
        else:
            del self._deadlines[seconds]
        for deadline in due:
            deadline.timeout.expire()

    @property
    def held(self) -> bool:
        """Whether time has to stand still for a call that is cleaning up. Real time never does."""
        return False

    def nap(self, seconds: float) -> AbstractContextManager[anyio.CancelScope]:
        """Like `timeout`, for a loop that polls, and so may be woken early."""
        return anyio.move_on_after(seconds)
