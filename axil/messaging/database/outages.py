"""Tells the errors that mean that the database is out of service from those of a statement."""

import enum
import logging
import random
from collections.abc import Iterator

from axil.core.backoff import pauses
from axil.core.logs import log
from axil.errors import StoreError
from axil.sql.dialect import causes


class Outage(enum.Enum):
    LOST = enum.auto()
    """The connection has ended."""
    REFUSED = enum.auto()
    """The database is read-only, or short of a resource."""
    FULL = enum.auto()
    """The disk did not take a write."""
    DISK = enum.auto()
    """The disk failed in another way."""

    @property
    def is_of_connection(self) -> bool:
        """A new connection may do better. A method can also cause this by itself."""
        return self in (Outage.LOST, Outage.REFUSED)

    @property
    def hides_commit(self) -> bool:
        """A COMMIT that fails in this way may have taken effect."""
        return self in (Outage.LOST, Outage.DISK)


class Unavailable(StoreError):
    """A transaction of axil's own failed because of an outage."""


_POSTGRES = {
    "25006": Outage.REFUSED,  # read_only_sql_transaction
    "53000": Outage.REFUSED,  # insufficient_resources
    "53100": Outage.FULL,  # disk_full
    "53200": Outage.REFUSED,  # out_of_memory
    "58030": Outage.DISK,  # io_error
}
_SQLITE = {
    "SQLITE_READONLY": Outage.REFUSED,
    "SQLITE_CANTOPEN": Outage.REFUSED,
    "SQLITE_FULL": Outage.FULL,
    "SQLITE_IOERR_WRITE": Outage.FULL,
    "SQLITE_IOERR": Outage.DISK,
}
"""The key is the start of an error's name, and the first key that fits is used."""


def outage_of(error: BaseException, *, lost: bool = False) -> Outage | None:
    """Classify an error of the messaging database. `lost` is whether its connection has ended."""
    if lost or getattr(error, "connection_invalidated", False):
        return Outage.LOST
    for cause in causes(error):
        state = getattr(cause, "sqlstate", None) or getattr(cause, "pgcode", "")
        if state in _POSTGRES:
            return _POSTGRES[state]
        for name, outage in _SQLITE.items():
            if (getattr(cause, "sqlite_errorname", None) or "").startswith(name):
                return outage
    return None


def retry_pauses() -> Iterator[float]:
    """Yield the pauses between attempts. They vary, so that two rivals do not collide again."""
    return (pause * random.uniform(0.5, 1) for pause in pauses(0.005))


def report_wait(count: int, error: BaseException) -> None:
    if count.bit_count() == 1:  # It is logged ever more rarely, so that an outage floods no log.
        log(logging.WARNING, "A transaction is waiting for its database: %r", error)
