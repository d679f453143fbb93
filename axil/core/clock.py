"""Time, behind a seam that tests can replace."""

import asyncio
import time
from contextlib import AbstractContextManager
from typing import Protocol

import anyio


class Timer(Protocol):
    def cancel(self) -> None: ...


class Expiring(Protocol):
    """The timeout of a call on asyncio."""

    def expire(self) -> None: ...

    @property
    def cleaning_up(self) -> bool:
        """Whether the call has been cancelled, and is being given time to end."""


class Clock:
    """Real time."""

    def now(self) -> float:
        """Seconds since the epoch."""
        return time.time()

    def timeout(self, seconds: float) -> AbstractContextManager[anyio.CancelScope]:
        """A scope that is cancelled after `seconds`."""
        return anyio.move_on_after(seconds)

    def expire_after(self, seconds: float, timeout: Expiring) -> Timer:
        """Only on asyncio."""
        return asyncio.get_running_loop().call_later(seconds, timeout.expire)

    @property
    def held(self) -> bool:
        """Whether time has to stand still for a call that is cleaning up. Real time never does."""
        return False

    def nap(self, seconds: float) -> AbstractContextManager[anyio.CancelScope]:
        """The same for a loop that polls, to which it does no harm to be woken early."""
        return anyio.move_on_after(seconds)
