"""How much a run may hold, so that its history stays below the 50 MB at which Temporal kills it.

A run's values are carried into each of its executions, so their sum is limited. Whatever else a
history gathers is shed by continuing as new. At worst a history holds `MAX_RUN`, `MAX_OVERHEAD`,
and the inputs and outcomes of `MAX_CALLS` calls.
"""

from typing import Final

from axil.backends.temporal import wire
from axil.machine import Event

MAX_RUN: Final = 24 * 2**20
MAX_OVERHEAD: Final = 4 * 2**20
MAX_EVENTS: Final = 4_000
"""Temporal allows 51,200 events, but every read and every takeover replays all of them."""
MAX_CALLS: Final = 200

FULL: Final = (
    f"would take the run past the {MAX_RUN // 2**20} MiB that it can hold on Temporal. "
    "Store the data elsewhere, and pass a reference."
)
_TASK: Final = 100
"""About what the state needs for a step or an item and its compensation, beside their values."""
_ALWAYS_FITS: Final = 2 * _TASK


def weight(event: Event) -> int:
    """Return how many bytes the event may add to the state."""
    result = getattr(event, "result", None)
    values = result if isinstance(result, list) else [result]
    return sum(_TASK + len(value) for value in values if isinstance(value, bytes))


class SizeBudget:
    def __init__(self, used: int) -> None:
        self.used = used
        self._reserved: dict[str, int] = {}

    @property
    def allowance(self) -> int:
        """The bytes that a call may return without a reservation. A `None` or an id always fits."""
        return wire.INLINE if self.fits(wire.INLINE) else _ALWAYS_FITS

    def fits(self, size: int) -> bool:
        return size <= _ALWAYS_FITS or self.used + sum(self._reserved.values()) + size <= MAX_RUN

    def reserve(self, activity: str, size: int) -> bool:
        self.free(activity)
        if fits := self.fits(size):
            self._reserved[activity] = size
        return fits

    def free(self, activity: str) -> None:
        self._reserved.pop(activity, None)
