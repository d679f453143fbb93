"""The messaging options of `connect`, and the settings that follow from them."""

import re
from collections.abc import Awaitable, Callable
from datetime import timedelta
from typing import Any, Protocol

import attrs

from axil.core import arguments
from axil.core.catalog import Catalog
from axil.core.cipher import Cipher
from axil.declarations import Event
from axil.errors import ConfigurationError, DefinitionError
from axil.messaging.broker import Broker, find_broker
from axil.messaging.messages import REPLIES, QueuedMessage

MESSAGE_TTL = timedelta(days=7)
INBOX_TTL = timedelta(days=30)
"""The shortest time for which an inbox remembers an event, unless its `ttl` says otherwise."""


@attrs.frozen(kw_only=True)
class MessagingOptions:
    url: str = attrs.field(default="memory://", repr=False)
    """The URL of the runtime's store."""
    database: Any = attrs.field(default=None, repr=False)
    broker: Broker | None = attrs.field(default=None, repr=False)
    app: str | None = None
    message_ttl: float = MESSAGE_TTL.total_seconds()
    schema: str | None = None
    create: bool = True
    now: Callable[[], float] | None = None
    """A clock to use in place of the database's."""


@attrs.frozen(kw_only=True, eq=False)
class App:
    """The settings with which one runtime sends and handles events."""

    name: str | None
    source: str
    """The `source` of its events."""
    store: str
    """Names its store in the receipts of steps. It is empty if the runs are in the same database.

    Several stores may share the database, each with a run of the same id.
    """
    cipher: Cipher
    now: Callable[[], float]
    """The database's time. Every time that is stored or compared there comes from this clock."""
    message_ttl: float
    has_broker: bool

    @property
    def inbox_ttl(self) -> float:
        # A message may use up its life in the sender's database, and again in the receiver's.
        return max(INBOX_TTL.total_seconds(), 4 * self.message_ttl)


Handle = Callable[[QueuedMessage], Awaitable[None]]


class EventObservers(Protocol):
    """How messaging reports to the observers that were given to `connect`."""

    def starting(self, saga: str, run_id: str) -> dict[str, str] | None: ...

    def publishing(self, event: Event) -> dict[str, str]: ...

    async def handle(
        self, handler: str, message: QueuedMessage, age: float, call: Handle
    ) -> None: ...


def check(
    url: str,
    database: Any,
    broker: str | Broker | None,
    app: str | None,
    message_ttl: float | timedelta,
    schema: str | None,
    create: bool,
) -> MessagingOptions:
    if app is not None and not (isinstance(app, str) and re.fullmatch(r"[\w-]{1,64}", app, re.A)):
        raise ConfigurationError(f"app is up to 64 ASCII letters, digits, _ and -, not {app!r}.")
    if broker is not None and app is None:
        raise ConfigurationError('broker= needs app=, which names its queues, as in app="shop".')
    if not (ttl := arguments.duration(message_ttl, "message_ttl")):
        raise ConfigurationError("message_ttl is zero, so every message would expire at once.")
    return MessagingOptions(
        url=url,
        database=database.strip() if isinstance(database, str) else database,
        broker=None if broker is None else find_broker(broker, app or ""),
        app=app,
        message_ttl=ttl,
        schema=schema,
        create=create,
    )


def subscribed_types(catalog: Catalog) -> dict[str, set[str]]:
    """Return the event types that the services subscribe to, by the name of the handler."""
    specs = [saga.spec for saga in catalog.served.values()]
    steps = [step for spec in specs for step in spec.steps]
    undos = [step.compensation for step in steps]
    undos += [step.compensation for spec in specs for step in spec.retired]
    waits = [step.wait for step in steps] + [undo.wait for undo in undos if undo]
    replies = {type for wait in waits if wait for type in (wait.success, wait.failure) if type}
    found = {REPLIES: replies} if replies else {}
    declared = [(s.name, s.on_event.name, s.on_event.type) for s in specs if s.on_event]
    for spec, _ in catalog.services:
        declared += [(spec.name, m.name, m.on_event.type) for m in spec.methods if m.on_event]
    for owner, name, type in declared:
        if name in found:
            raise DefinitionError(
                f"Two services have the handler {name!r}, one of them {owner}. Pass each once, or "
                "rename one with @on_event(type, name=...)."
            )
        found[name] = {type}
    return found
