"""What an operator reads about messaging."""

from datetime import datetime

import attrs


@attrs.frozen(kw_only=True)
class DeadLetter:
    """A message that could not be delivered or handled."""

    id: str
    app: str | None
    handler: str
    """The handler's name. If no handler was reached, it is a name that starts with `axil.`."""
    type: str | None
    key: str | None
    body: bytes = attrs.field(repr=False)
    """The original bytes, decrypted."""
    encrypted: bool = False
    """This process lacks the key, so `body` is as it is stored."""
    reason: str
    attempts: int
    at: datetime


@attrs.frozen(kw_only=True)
class StoredSubscription:
    app: str | None
    handler: str
    type: str | None
    """`None` for the broker, which gets every event."""
    since: datetime
    pending: int
    """Messages in its queue."""


@attrs.frozen(kw_only=True)
class OutboxLag:
    pending: int
    """Events and starts on their way. An event counts once for each queue that it is in."""
    seconds: float
    """The age of the oldest of those, or 0."""
    held: int
    """Events that nobody subscribes to yet."""
    blocked: int = 0
    """Pending events that a worker could not decrypt. Each holds up its key."""
    dead_letters: int
