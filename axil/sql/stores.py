"""What the SQL stores have in common."""

import hashlib
import time

from axil.core.engine import Query

FEED_PAGE = 500
FEW = 2_000
"""Up to this many runs with an id prefix are sorted. More are met soon enough in a listing."""
FLAGS = {"blocked": "blocked IS NOT NULL", "unconfirmed": "unconfirmed", "failing": "failing"}
"""What runs are counted and found by, beside their status. Each test has a partial index."""
NOTES_AT_A_TIME = 5_000
"""A purge deletes up to this many old notes of purged runs, beyond as many as it makes."""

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
        """The database has just given its time, for which it was asked at that monotonic time."""
        least, most = answer - time.monotonic(), answer - asked
        # Rather behind than ahead: what is due by this clock must be due by the database's.
        if not self._set or not least - _DRIFT < self._offset < most + _DRIFT:
            self._offset, self._set = least, True


def flags_of(query: Query) -> dict[str, str]:
    return {name: test for name, test in FLAGS.items() if getattr(query, name)}


def graph_digest(saga: str, graph: bytes) -> bytes:
    return hashlib.sha256(saga.encode() + b"\0" + graph).digest()[:16]


def prefix_range(prefix: str) -> tuple[str, str]:
    """Bounds for the ids that begin so. Ids are printable, and the last code point is not."""
    return prefix, prefix + "\U0010ffff"
