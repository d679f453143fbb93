"""The messaging options of `connect`, checked."""

import re
from datetime import timedelta
from typing import Any

import attrs

from axil.core import arguments
from axil.errors import ConfigurationError
from axil.messaging.broker import Broker, find_broker

MESSAGE_TTL = timedelta(days=7)
INBOX_TTL = timedelta(days=30)
"""The least that an inbox remembers for, unless its `ttl` says otherwise."""


@attrs.frozen(kw_only=True)
class Options:
    url: str = attrs.field(default="memory://", repr=False)
    """The runtime's."""
    database: Any = attrs.field(default=None, repr=False)
    broker: Broker | None = attrs.field(default=None, repr=False)
    app: str | None = None
    message_ttl: float = MESSAGE_TTL.total_seconds()
    schema: str | None = None
    create: bool = True
    virtual_time: bool = False
    """Go by the runtime's clock, and not the database's."""


def check(
    url: str,
    database: Any,
    broker: str | Broker | None,
    app: str | None,
    message_ttl: float | timedelta,
    schema: str | None,
    create: bool,
) -> Options:
    if app is not None and not (isinstance(app, str) and re.fullmatch(r"[\w-]{1,64}", app, re.A)):
        raise ConfigurationError(f"app is up to 64 ASCII letters, digits, _ and -, not {app!r}.")
    if broker is not None and app is None:
        raise ConfigurationError('broker= needs app=, which names its queues, as in app="shop".')
    if not (ttl := arguments.duration(message_ttl, "message_ttl")):
        raise ConfigurationError("message_ttl is zero, so every message would expire at once.")
    return Options(
        url=url,
        database=database.strip() if isinstance(database, str) else database,
        broker=None if broker is None else find_broker(broker, app or ""),
        app=app,
        message_ttl=ttl,
        schema=schema,
        create=create,
    )
