"""A clock that stands still until it is set."""

import math
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

import anyio

from axil.core.clock import Clock, Expiring, Timer


class _VirtualTimer:
    """A timer, which stays in the clock's set until it is cancelled, even after it fires."""

    def __init__(self, timers: dict["_VirtualTimer", None], due: float, timeout: Expiring) -> None:
        self._timers, self.due, self.timeout = timers, due, timeout
        timers[self] = None

    def fire_if_due(self, now: float) -> None:
        if self.due <= now:
            self.due = math.inf
            self.timeout.expire()

    def cancel(self) -> None:
        self._timers.pop(self, None)


class VirtualClock(Clock):
    def __init__(self, now: float | None = None) -> None:
        self._now = float(math.floor(time.time())) if now is None else now
        self._timeouts: dict[anyio.CancelScope, float] = {}
        self._naps: dict[anyio.CancelScope, float] = {}
        self._timers: dict[_VirtualTimer, None] = {}

    def now(self) -> float:
        return self._now

    def timeout(self, seconds: float) -> AbstractContextManager[anyio.CancelScope]:
        return self._scope(self._timeouts, seconds)

    def expire_after(self, seconds: float, timeout: Expiring) -> Timer:
        timer = _VirtualTimer(self._timers, self._now + seconds, timeout)
        timer.fire_if_due(self._now)
        return timer

    @property
    def held(self) -> bool:
        return any(timer.timeout.cleaning_up for timer in self._timers)

    def nap(self, seconds: float) -> AbstractContextManager[anyio.CancelScope]:
        return self._scope(self._naps, seconds)

    @contextmanager
    def _scope(
        self, scopes: dict[anyio.CancelScope, float], seconds: float
    ) -> Iterator[anyio.CancelScope]:
        with anyio.CancelScope() as scope:
            scopes[scope] = self._now + seconds
            if seconds <= 0:
                scope.cancel()
            try:
                yield scope
            finally:
                scopes.pop(scope, None)

    @property
    def next_timeout(self) -> float:
        dues = [*self._timeouts.values(), *(timer.due for timer in self._timers)]
        return min(dues, default=math.inf)

    def set(self, now: float) -> None:
        """Jump forward. Timeouts that are due fire, and every nap ends."""
        self._now = max(self._now, now)
        for scope in [scope for scope, due in self._timeouts.items() if due <= self._now]:
            del self._timeouts[scope]
            scope.cancel()
        for timer in self._timers:
            timer.fire_if_due(self._now)
        for scope in self._naps:
            scope.cancel()
