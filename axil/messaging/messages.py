"""What is stored in the outbox and in queues, and the ways in which an attempt at it can end.

A queue is named `app/handler`, and the names of axil's own handlers start with `axil.`. A queue is
divided into partitions, one for each key. The tables call a partition a `line`.
"""

import hashlib
from typing import NamedTuple

from axil.errors import AxilError

BROKER = "axil.broker"
"""The handler that sends events to the broker."""
READER = "axil.reader"
"""The handler that takes messages from the broker."""
REPLIES = "axil.replies"
"""The handler that answers waiting steps."""
OUTBOX, STARTS = "axil.outbox", "axil.starts"
"""The handlers named in the dead letter of an event or a start that never left the outbox."""
EVERY_TYPE = ""
"""The type that the broker subscribes to. No event has this type."""

READY, HELD, START = range(3)
"""What a row of the outbox is: an event, one that nobody subscribes to yet, or a run to start."""

BATCH = 200
"""Rows that one transaction writes or purges. On SQLite, every other writer waits for it."""
BATCH_BYTES = 4 * 2**20
"""A batch ends with the message that takes it past this size."""
PATIENCE = 300.0
"""Seconds for which a message waits for another. A handler's default retries end well within it."""


class OutboxRow(NamedTuple):
    """For a start, `type` is the saga, `key` is the run's id and `body` is its input."""

    state: int
    type: str
    key: str | None
    body: bytes
    created: float
    app: str | None = None
    """The sender, whose time to live applies while the row is held."""


class QueuedMessage(NamedTuple):
    n: int
    partition: str
    queue: str
    type: str
    key: str | None
    created: float
    attempts: int
    crashes: int
    """How many workers have died while handling it, since an attempt last came to an end."""
    error: str | None
    body: bytes


def queue_of(app: str | None, handler: str) -> str:
    return f"{app or ''}/{handler}"


def split_queue(queue: str) -> tuple[str | None, str]:
    app, _, handler = queue.partition("/")
    return app or None, handler


def partition_of(*parts: str) -> str:
    return hashlib.blake2b("\n".join(parts).encode(), digest_size=16).hexdigest()


class PermanentFailure(AxilError):
    """No attempt could handle the message, so it becomes a dead letter.

    If a person must decide whether it is to be handled, `receipt` records that one has been asked.
    """

    def __init__(self, reason: str, receipt: str | None = None) -> None:
        super().__init__(reason)
        self.receipt = receipt


class Postponed(AxilError):
    """The message must wait for another. That uses no attempt. The text is stored as its error."""


class LeaseLost(AxilError):
    """Another worker has the message and its partition, or will have after this worker's drain."""
