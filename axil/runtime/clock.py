"""Time, behind a seam that tests can replace."""

import time
from contextlib import AbstractContextManager

import anyio


class Clock:
    """Real time."""

    def now(self) -> float:
        """Seconds since the epoch."""
        return time.time()

    def timeout(self, seconds: float) -> AbstractContextManager[anyio.CancelScope]:
        """A scope that is cancelled after `seconds`."""
        return anyio.move_on_after(seconds)

    def nap(self, seconds: float) -> AbstractContextManager[anyio.CancelScope]:
        """The same for a loop that polls, to which it does no harm to be woken early."""
        return anyio.move_on_after(seconds)
