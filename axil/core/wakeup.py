"""How a background loop sleeps until it is wanted, or until it is time to poll."""

import math

import anyio

from axil.core.clock import Clock

_REAL_TIME = Clock()


class Wakeup:
    """Any number of tasks may sleep on one. Use it on the event loop only.

    Take a `ticket` before looking for work, and pass it to `sleep`. Then a `wake` that comes
    between the look and the sleep is not missed.
    """

    __slots__ = ("_clock", "_event", "sleepers")

    def __init__(self, clock: Clock = _REAL_TIME) -> None:
        self._clock, self.sleepers = clock, 0
        self._event: anyio.Event | None = None

    def wake(self) -> None:
        if self._event is not None:
            self._event.set()
            self._event = None

    @property
    def idle(self) -> bool:
        """Whether a task is asleep, and has not been woken."""
        return self.sleepers > 0 and self._event is not None

    def ticket(self) -> anyio.Event:
        self._event = self._event or anyio.Event()
        return self._event

    async def sleep(self, seconds: float = math.inf, ticket: anyio.Event | None = None) -> None:
        """Until the first `wake` after the ticket was taken, which by default is now."""
        event = ticket or self.ticket()
        self.sleepers += 1
        try:
            with self._clock.nap(seconds):
                await event.wait()
        finally:
            self.sleepers -= 1
