"""What the SQL stores have in common."""

import hashlib
import time

from axil.core.engine import Query

FEED_PAGE = 500
FEW = 2_000
"""A listing sorts up to this many matching runs. With more, it scans back from the newest run."""
FLAGS = {"blocked": "blocked IS NOT NULL", "unconfirmed": "unconfirmed", "failing": "failing"}
"""The conditions besides status by which runs are counted and found. Each has a partial index."""
NOTES_AT_A_TIME = 5_000
"""A purge deletes up to this many old notes of purged runs, beyond as many as it makes."""
SERVING = 1.0
"""For this many seconds after a claim, a worker tells other processes at once when a run rests.

A run that was claimed was probably started by another process, which may be waiting for it.
"""

_DRIFT = 0.005
"""A smaller difference from the database's clock is the noise of measuring it."""


class DatabaseClock:
    """The database's time, carried forward by this machine's monotonic clock."""

    def __init__(self) -> None:
        self._offset = time.time() - time.monotonic()
        self._set = False

    def now(self) -> float:
        return time.monotonic() + self._offset

    def observe(self, asked: float, answer: float) -> None:
        """Take in the time that the database just gave. `asked` is when, by `time.monotonic`."""
        least, most = answer - time.monotonic(), answer - asked
        # This clock errs on the slow side, so a run that is due by it is due in the database too.
        if not self._set or not least - _DRIFT < self._offset < most + _DRIFT:
            self._offset, self._set = least, True


def flags_of(query: Query) -> dict[str, str]:
    return {name: test for name, test in FLAGS.items() if getattr(query, name)}


def graph_digest(saga: str, graph: bytes) -> bytes:
    return hashlib.sha256(saga.encode() + b"\0" + graph).digest()[:16]


def prefix_range(prefix: str) -> tuple[str, str]:
    """Return bounds for the ids with this prefix. No id holds the last code point."""
    return prefix, prefix + "\U0010ffff"
