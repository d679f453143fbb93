"""RabbitMQ: one topic exchange, and a quorum queue for each app."""

import asyncio
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Sequence
from contextlib import asynccontextmanager
from functools import partial
from typing import Any, cast
from urllib.parse import quote

import aio_pika
import anyio
from aio_pika.abc import AbstractChannel, AbstractConnection, AbstractExchange
from aio_pika.connection import make_url
from aiormq import Channel, abc, exceptions

from axil.backends.brokers.endpoint import IDLE, Dial, Endpoint, topic
from axil.core.urls import join_server
from axil.errors import ConfigurationError
from axil.messaging.broker import CONTENT_TYPE, Delivery, Undeliverable

_QUEUE: dict[str, Any] = {
    "x-queue-type": "quorum",
    # The next reader gets nothing until the last one's messages are back at the head of the queue.
    "x-single-active-consumer": True,
    # RabbitMQ 4 would drop a message after 20 deliveries, as during an outage of the database.
    "x-delivery-limit": 2**31 - 1,
}
_PREFETCH = 400
_REBIND = 2.0
"""Seconds between renewals of a reader's bindings, since nothing tells it that one is gone."""
_TOO_LARGE = re.compile(r"larger than (?:configured )?max size (\d+)")


def broker(url: str, *, app: str) -> "RabbitBroker":
    # A reader that hangs keeps the queue until it has missed two heartbeats.
    endpoint = Endpoint.parse(url, "RabbitMQ", {"amqp": 5672, "amqps": 5671}, heartbeat=10)
    return RabbitBroker(endpoint, app)


class RabbitBroker:
    def __init__(self, endpoint: Endpoint, app: str) -> None:
        self._endpoint, self._app = endpoint, app

    @asynccontextmanager
    async def connected(self) -> AsyncIterator["RabbitLink"]:
        # A server that is short of memory stops reading from connections that publish. The reader
        # has its own, so that its acknowledgements can still relieve the server.
        connect = partial(self._endpoint.connected, self._open)
        async with connect() as sending, connect() as receiving:
            link = RabbitLink(self._endpoint, self._app, sending, receiving)
            with self._endpoint.errors():
                await link.open()
            yield link

    async def _open(self, dial: Dial) -> AbstractConnection:
        endpoint = self._endpoint
        parts = (endpoint.user, endpoint.password or "", endpoint.path)
        user, password, vhost = (quote(part, safe="") for part in parts)
        scheme, server = "amqps" if dial.tls else "amqp", join_server(dial.host, dial.port)
        options = f"heartbeat={endpoint.numbers['heartbeat']}&name={self._app}"
        url = make_url(f"{scheme}://{user}:{password}@{server}/{vhost}?{options}")
        connection = aio_pika.Connection(url, ssl_context=dial.tls)
        dial.on_close(connection.close)
        try:
            await connection.connect()
            return connection
        except exceptions.ProbableAuthenticationError:
            raise endpoint.refused() from None
        except exceptions.InvalidFrameError as error:
            if "Connection.OpenOk" not in str(error):
                raise
            raise ConfigurationError(
                f"{endpoint} has no such virtual host, or this user may not use it. "
                "Check the URL's path."
            ) from None


class RabbitLink:
    def __init__(
        self,
        endpoint: Endpoint,
        app: str,
        sending: AbstractConnection,
        receiving: AbstractConnection,
    ) -> None:
        self._endpoint, self._sending, self._receiving = endpoint, sending, receiving
        self._queue = f"{endpoint.namespace}.{app}"
        self._largest, self._trying = 0, anyio.Lock()

    async def open(self) -> None:
        channel = await self._sending.channel(publisher_confirms=True, on_return_raises=True)
        self._exchange = await self._declare(channel)

    async def _declare(self, channel: AbstractChannel) -> AbstractExchange:
        return await channel.declare_exchange(self._endpoint.namespace, "topic", durable=True)

    async def _bind(self, channel: AbstractChannel, types: Collection[str]) -> None:
        exchange = await self._declare(channel)
        queue = await channel.declare_queue(self._queue, durable=True, arguments=_QUEUE)
        for type in types:
            await queue.bind(exchange, topic(type))

    @asynccontextmanager
    async def _channel(self, connection: AbstractConnection) -> AsyncIterator[AbstractChannel]:
        with self._endpoint.errors():
            channel = await connection.channel(publisher_confirms=True, on_return_raises=True)
        try:
            yield channel
        finally:
            await self._endpoint.close(channel.close)

    async def subscribe(self, types: Collection[str]) -> None:
        async with self._channel(self._receiving) as channel:
            if types:
                with self._endpoint.errors():
                    await self._bind(channel, types)

    async def publish(self, type: str, body: bytes) -> None:
        with self._endpoint.errors():
            # The server tells its size limit only by closing the channel, which fails every message
            # on it. So one that is larger than any before it goes on a channel of its own.
            if len(body) > self._largest:
                async with self._trying:
                    if len(body) > self._largest:
                        async with self._channel(self._sending) as channel:
                            name = self._endpoint.namespace
                            exchange = await channel.get_exchange(name, ensure=False)
                            return await self._send(exchange, type, body)
            await self._send(self._exchange, type, body)

    async def _send(self, exchange: AbstractExchange, type: str, body: bytes) -> None:
        message = aio_pika.Message(
            body, content_type=CONTENT_TYPE, delivery_mode=aio_pika.DeliveryMode.PERSISTENT
        )
        refusal = None
        try:
            await exchange.publish(message, topic(type), mandatory=True)
        except exceptions.PublishError:
            refusal = f"No queue subscribes to {type!r}."
        except exceptions.DeliveryError:
            refusal = "A queue refused it, as a full one does."
        except exceptions.ChannelPreconditionFailed as error:
            if limit := _TOO_LARGE.search(str(error)):
                self._endpoint.check_size(len(body), int(limit[1]), "max_message_size")
            raise
        self._largest = max(self._largest, len(body))
        if refusal:
            raise Undeliverable(refusal)

    @asynccontextmanager
    async def reading(self, types: Collection[str]) -> AsyncIterator["RabbitReader"]:
        # Closing the channel gives its messages back. Cancelling the consumer first would let the
        # next reader start before that.
        async with self._channel(self._receiving) as channel:
            with self._endpoint.errors():
                await channel.set_qos(_PREFETCH)
                raw = cast(Channel, await channel.get_underlay_channel())
                reader = RabbitReader(self._endpoint, raw, partial(self._bind, channel, types))
                await raw.basic_consume(self._queue, reader.deliver)
            yield reader


class RabbitReader:
    def __init__(
        self, endpoint: Endpoint, channel: Channel, bind: Callable[[], Awaitable[None]]
    ) -> None:
        self._endpoint, self._channel, self._bind = endpoint, channel, bind
        self._arrived: asyncio.Queue[Delivery] = asyncio.Queue()
        self._bound_at = anyio.current_time()

    async def deliver(self, message: abc.DeliveredMessage) -> None:
        self._arrived.put_nowait(Delivery(message.body, message.delivery_tag))

    async def receive(self, limit: int) -> Sequence[Delivery]:
        batch = []
        with anyio.move_on_after(IDLE):
            batch.append(await self._arrived.get())
        with self._endpoint.errors():
            if self._channel.is_closed:
                raise ConnectionError("the reader's channel was closed")
            if not self._channel.consumers:
                raise ConnectionError("the app's queue was deleted")
            if anyio.current_time() - self._bound_at > _REBIND:
                await self._bind()
                self._bound_at = anyio.current_time()
        more = min(limit - len(batch), self._arrived.qsize())
        return batch + [self._arrived.get_nowait() for _ in range(more)]

    async def acknowledge(self, deliveries: Sequence[Delivery]) -> None:
        with self._endpoint.errors():
            await self._channel.basic_ack(cast(int, deliveries[-1].receipt), multiple=True)
