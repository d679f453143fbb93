"""What axil needs of a message broker: to carry bytes, in order, and to confirm.

Retries, dead letters, deduplication and reconnecting are axil's, and are the same for all brokers.
So an implementation never retries or reconnects. It raises, and axil leaves `connected()`, pauses
and enters it again.

A backend exposes `broker(url: str, *, app: str) -> Broker`, which checks the URL and does no I/O.
`app` has up to 64 ASCII letters, digits, `_` and `-`, so it is safe in the name of a queue. An
event's type is any printable text, so a backend must escape what its broker takes for a wildcard
or a separator. A third party registers its factory, under the URL's scheme, in the entry-point
group `axil.brokers`.
"""

from collections.abc import Collection, Sequence
from contextlib import AbstractAsyncContextManager
from typing import Protocol, cast

import attrs

from axil.core.urls import load_backend, scheme_of
from axil.errors import AxilError, ConfigurationError

CONTENT_TYPE = "application/cloudevents+json"
"""The content type of every body that axil publishes."""
GROUP = "axil.brokers"

# Named, not imported, so that a client is loaded only when its URL is used.
_BUILT_IN = {
    "amqp": ("axil.backends.brokers.rabbitmq:broker", "rabbitmq"),
    "amqps": ("axil.backends.brokers.rabbitmq:broker", "rabbitmq"),
    "nats": ("axil.backends.brokers.nats:broker", "nats"),
    "tls": ("axil.backends.brokers.nats:broker", "nats"),
    "redis": ("axil.backends.brokers.redis:broker", "redis"),
    "rediss": ("axil.backends.brokers.redis:broker", "redis"),
}


class Undeliverable(AxilError):
    """The broker works, but did not take this one message.

    Nobody subscribes to its type yet, or its stream is full. axil keeps the connection, and tries
    the message again until its time to live is over. The text is the dead letter's reason.
    """


class Oversized(Undeliverable):
    """The message is over the broker's size limit, so it becomes a dead letter at once."""


@attrs.frozen
class Delivery:
    """A message that has been received, and not yet acknowledged."""

    body: bytes
    """Exactly as it was published, whatever it holds."""
    receipt: object = None
    """Whatever `Reader.acknowledge` needs. axil does not look at it."""


class Reader(Protocol):
    """One task uses it: it receives, stores the batch in the database, and then acknowledges."""

    async def receive(self, limit: int) -> Sequence[Delivery]:
        """From 1 to `limit` messages, as soon as there is one; or none, after about a second.

        Messages of one type come in the order in which the broker confirmed them. It raises if the
        connection, or the app's queue or group, is gone: silence must mean that nothing was sent.
        It is cancelled only when the reader is about to be closed.
        """

    async def acknowledge(self, deliveries: Sequence[Delivery]) -> None:
        """Let the broker forget the whole of the last batch, for this app."""


class Link(Protocol):
    """An open connection. Any exception but `Undeliverable` makes axil close it and reconnect."""

    async def subscribe(self, types: Collection[str]) -> None:
        """From now on keep messages of these types for this app, even while nothing is connected.

        It creates whatever is missing, and is called on every connection, perhaps with no types.
        It only adds: other processes of the app may have subscribed to other types. Each app gets
        its own copy of a message. A process that is not reading calls it every few seconds, so it
        raises if the connection is gone, even with no types.
        """

    async def publish(self, type: str, body: bytes) -> None:
        """Return only once the broker has confirmed that it has stored the message durably.

        A message that nobody subscribes to yet must not vanish. Either keep it for the first
        subscriber, as a stream does, or raise `Undeliverable`. Do not deduplicate: the same bytes
        may be sent again on purpose. Many tasks call this at once, but the messages of one type and
        key are published one after another. axil puts a time limit on the call.
        """

    def reading(self, types: Collection[str]) -> AbstractAsyncContextManager[Reader]:
        """Read this app's messages. `types` is all that it subscribes to, and is never empty.

        axil lets one process of an app read at a time, through a lease in the app's database, and
        calls `subscribe(types)` first. A new reader must get what earlier ones left unacknowledged
        before any later message of that type, even if they died or are only paused. It may wait
        for that. Leaving the block acknowledges nothing, and leaves the link usable.
        """


class Broker(Protocol):
    def connected(self) -> AbstractAsyncContextManager[Link]:
        """Connect, or raise at once. One task enters and leaves it, perhaps by being cancelled.

        A failure of the first connection fails `axil.connect`. Raise `ConfigurationError` for a
        refused password or certificate. No exception may show a secret from the URL.
        """


def find_broker(broker: "str | Broker", app: str) -> Broker:
    """The broker that a URL names. An object that is already a broker is used as it is."""
    if not isinstance(broker, str):
        if not hasattr(broker, "connected"):
            raise ConfigurationError(
                f"broker= is a URL such as 'amqp://host', not a {type(broker).__name__}."
            )
        return broker
    url = broker.strip()
    if "://" not in url:  # The text is not repeated, since it may hold a password.
        raise ConfigurationError("The broker's URL has no scheme, such as amqp:// or nats://.")
    factory = load_backend("broker", scheme_of(url), _BUILT_IN, GROUP)
    return cast(Broker, factory(url, app=app))
