"""Keeping background loops going, and telling whether they really work."""

import logging
import time
from collections.abc import Awaitable, Callable, Mapping
from datetime import UTC, datetime

import anyio
import attrs

from axil.core.backoff import pauses
from axil.core.logs import log, reason_of
from axil.errors import AxilError

SILENCE = 30.0
"""A loop that reports nothing for this many seconds is stalled. Each reports every few."""


@attrs.frozen
class LoopHealth:
    ok: bool
    worked_at: datetime | None
    """When the loop last made a pass without an error, even with nothing to do."""
    failed_at: datetime | None
    error: str | None
    """The last error. It stays after the loop has recovered."""


@attrs.frozen
class Health:
    """True if every loop is working."""

    ok: bool
    loops: Mapping[str, LoopHealth]

    def __bool__(self) -> bool:
        return self.ok


@attrs.define
class LoopMonitor:
    """How one loop is doing."""

    name: str
    worked_at: float | None = None
    failed_at: float | None = None
    error: str | None = None
    failures: int = 0
    """How often the loop has failed since it last worked."""
    silence: Callable[[], float] | None = None
    """How long its oldest work has been under way, for a loop too quick to call `began`."""
    _expected_since: float | None = None

    def began(self) -> None:
        """Note that the loop has work. It counts as stalled unless it reports in time."""
        self._expected_since = self._expected_since or time.monotonic()

    def worked(self, *, again: bool = True) -> None:
        """Note a pass without an error. With `again=False`, the loop may now be silent for good."""
        self.worked_at, self.failures = time.time(), 0
        self._expected_since = time.monotonic() if again else None

    def failed(self, error: BaseException) -> None:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        self.failed_at, self.error = time.time(), reason_of(error)
        self.failures += 1
        expected = isinstance(error, AxilError | OSError)
        message = "The %s failed, and is being retried: %r"
        if self.failures.bit_count() == 1:  # Ever more rarely, so that an outage floods no log.
            trace = None if expected else error
            log(logging.WARNING, message, self.name, self.error, exc_info=trace)

    def health(self) -> LoopHealth:
        now = time.monotonic()
        silence = self.silence() if self.silence else now - (self._expected_since or now)
        stalled = silence > SILENCE
        error = f"It has not come round for {silence:.0f} s." if stalled else self.error
        worked, failed = (
            None if at is None else datetime.fromtimestamp(at, UTC)
            for at in (self.worked_at, self.failed_at)
        )
        return LoopHealth(not (stalled or self.failures), worked, failed, error)


class LoopMonitors(dict[str, LoopMonitor]):
    """The monitors of one runtime, by name. Each is made when a loop first asks for it."""

    def __missing__(self, name: str) -> LoopMonitor:
        return self.setdefault(name, LoopMonitor(name))

    def health(self) -> Health:
        loops = {name: monitor.health() for name, monitor in self.items()}
        return Health(all(loop.ok for loop in loops.values()), loops)


async def supervise(monitor: LoopMonitor, loop: Callable[[], Awaitable[object]]) -> None:
    """Run `loop` until it returns."""
    waits = pauses(0.05, 5.0)
    while True:
        try:
            await loop()
            return
        except Exception as error:
            monitor.failed(error)
        if monitor.failures == 1:  # It has worked in between.
            waits = pauses(0.05, 5.0)
        await anyio.sleep(next(waits))
