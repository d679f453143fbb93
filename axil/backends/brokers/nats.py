"""NATS JetStream: a stream for each type of event, and one more with each app's place in them.

A durable consumer would not keep order. It sends what a dead reader left unacknowledged only after
later messages, and feeds a paused reader beside its successor. So each reader has a consumer of its
own, which starts at the app's stored place, and acknowledging moves that place.
"""

import asyncio
import re
from collections.abc import AsyncIterator, Collection, Iterator, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager, suppress
from typing import Any, cast

import anyio
import attrs
from nats import errors
from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.aio.subscription import Subscription
from nats.js import api
from nats.js.errors import APIError, NoStreamResponseError, NotFoundError

from axil.backends.brokers.endpoint import (
    IDLE,
    MAX_LENGTH,
    Dial,
    Endpoint,
    digest,
    topic,
)
from axil.core.urls import join_server
from axil.errors import ConfigurationError
from axil.messaging.broker import CONTENT_TYPE, Delivery, Oversized, Undeliverable

_HEADERS = {"Content-Type": CONTENT_TYPE}
_HEADER_BYTES = len(f"NATS/1.0\r\nContent-Type: {CONTENT_TYPE}\r\n\r\n")
_READER = "axil reader"
"""The description of a reader's consumer."""
_REQUEST_TIMEOUT = 20.0
_HEARTBEAT = 1.0
_TRIM_EVERY = 1.0
_ROUNDING = 1e-5
"""Seconds by which the client's two readings of a message's time may differ."""
# JetStream's error codes.
_TOO_LARGE, _NAME_IN_USE, _WRONG_LAST_SEQUENCE, _NOT_STORED = 10054, 10058, 10071, 10077


def broker(url: str, *, app: str) -> "NatsBroker":
    ports = {"nats": 4222, "tls": 4222}
    endpoint = Endpoint.parse(url, "NATS", ports, max_length=MAX_LENGTH, replicas=1)
    if endpoint.path:
        raise ConfigurationError("A NATS URL has no path. To keep systems apart, use ?namespace=.")
    return NatsBroker(endpoint, app)


class NatsBroker:
    def __init__(self, endpoint: Endpoint, app: str) -> None:
        self._endpoint, self._app = endpoint, app

    def connected(self) -> AbstractAsyncContextManager["NatsLink"]:
        return self._endpoint.connected(lambda dial: NatsLink(self._endpoint, self._app).open(dial))


class NatsLink:
    def __init__(self, endpoint: Endpoint, app: str) -> None:
        self._endpoint, self._app, self.client = endpoint, app, Client()
        self.js = self.client.jetstream(timeout=_REQUEST_TIMEOUT)
        self._places = f"{endpoint.namespace}~places"
        self._failure: Exception | None = None
        self._calls: set[anyio.CancelScope] = set()

    async def open(self, dial: Dial) -> "NatsLink":
        dial.on_close(self.client.close)
        endpoint = self._endpoint
        login: dict[str, Any] = {"user": endpoint.user, "password": endpoint.password}
        try:
            with self._watched():
                await self.client.connect(
                    f"{'tls' if dial.tls else 'nats'}://{join_server(dial.host, dial.port)}",
                    name=self._app,
                    tls=dial.tls,
                    allow_reconnect=False,
                    connect_timeout=int(endpoint.timeout),
                    ping_interval=10,
                    error_cb=self._fail,
                    closed_cb=self._fail,
                    **({"token": endpoint.user or None} if endpoint.password is None else login),
                )
                await self.js.account_info()
            return self
        except APIError:
            raise ConfigurationError(
                f"{endpoint} has no JetStream for this account. Start it with --jetstream."
            ) from None
        except errors.Error as error:
            if "authorization violation" in str(error).lower():
                raise endpoint.refused() from None
            raise

    async def _fail(self, error: Exception | None = None) -> None:
        closed = self.client.last_error or ConnectionError("the connection was closed")
        self._failure = self._failure or error or closed
        for call in self._calls:
            call.cancel()

    @contextmanager
    def _watched(self) -> Iterator[None]:
        """The client tells only a callback that it has failed, and leaves its callers waiting."""
        if self._failure is None:
            with anyio.CancelScope() as call:
                self._calls.add(call)
                try:
                    yield
                finally:
                    self._calls.remove(call)
        if self._failure is not None:
            raise self._failure

    @contextmanager
    def calling(self) -> Iterator[None]:
        with self._endpoint.errors(), self._watched():
            yield

    def _subject(self, type: str) -> str:
        return f"{self._endpoint.namespace}.{topic(type)}"

    def _stream(self, type: str) -> str:
        # It names a folder on the server, whose file system may ignore letter case.
        readable = re.sub(r"[^\w-]", "_", type[:60], flags=re.ASCII)
        return f"{self._endpoint.namespace}~{readable}~{digest(type)}"

    async def _ensure(self, name: str, subject: str, **limits: Any) -> None:
        """A stream that exists is used as it is, so that an operator may change its limits."""
        with suppress(NotFoundError):
            await self.js.stream_info(name)
            return
        with _unless(_NAME_IN_USE):
            await self.js.add_stream(
                name=name,
                subjects=[subject],
                storage=api.StorageType.FILE,
                num_replicas=self._endpoint.numbers["replicas"],
                **limits,
            )

    async def _ensure_stream(self, type: str) -> None:
        length = self._endpoint.numbers["max_length"] + 1  # Trimming leaves one.
        limits = {"max_msgs": length, "discard": api.DiscardPolicy.NEW}
        await self._ensure(self._stream(type), self._subject(type), **limits)

    def _place(self, stream: str, app: str | None = None) -> str:
        return f"{self._places}.{stream}.{app or self._app}"

    async def _read_place(self, subject: str, stream: str) -> int:
        """The number of the last message that was acknowledged, or 0 if that message is gone.

        A stream that was deleted, or lost its tail in a crash, gives out its numbers again. So a
        place counts only if the message there has the same time.
        """
        number, time = ((await self.js.get_last_msg(self._places, subject)).data or b"").split()
        if int(number):
            with suppress(NotFoundError):
                found = (await self.js.get_msg(stream, int(number))).time
                if found and abs(found.timestamp() - float(time)) < _ROUNDING:
                    return int(number)
        return 0

    async def move(self, stream: str, to: Msg.Metadata) -> None:
        place = f"{to.sequence.stream} {to.timestamp.timestamp()}"
        await self.js.publish(self._place(stream), place.encode())

    async def trim(self, name: str) -> None:
        """Drop what every app, and every consumer that is not axil's, has acknowledged.

        The last such message stays, so that the places that name it can be checked.
        """
        js, stream = self.js, await self.js.stream_info(name)
        consumers = await js.consumers_info(name)
        if len(consumers) < stream.state.consumer_count:
            return  # One has just left, or they fill more than a page.
        floors = [
            consumer.ack_floor.stream_seq if consumer.ack_floor else 0
            for consumer in consumers
            if consumer.config.description != _READER
        ]
        with suppress(NotFoundError):
            places = await js.stream_info(self._places, subjects_filter=self._place(name, "*"))
            floors += [await self._read_place(each, name) for each in places.state.subjects or ()]
        if (floor := min(floors, default=0)) > max(stream.state.first_seq, 1):
            await js.purge_stream(name, seq=floor)

    async def subscribe(self, types: Collection[str]) -> None:
        if not types:
            with self.calling():
                await self.js.account_info()
            return
        first = {api.Header.EXPECTED_LAST_SUBJECT_SEQUENCE.value: "0"}
        with self.calling():
            await self._ensure(self._places, f"{self._places}.>", max_msgs_per_subject=1)
            for type in types:
                await self._ensure_stream(type)
                with _unless(_WRONG_LAST_SEQUENCE):
                    await self.js.publish(self._place(self._stream(type)), b"0 0", headers=first)

    async def publish(self, type: str, body: bytes) -> None:
        # The server counts the headers too, and drops a connection that goes over.
        self._endpoint.check_size(len(body) + _HEADER_BYTES, self.client.max_payload, "max_payload")
        with self.calling():
            try:
                return await self._send(type, body)
            except NoStreamResponseError:
                await self._ensure_stream(type)
            except Undeliverable:
                await self.trim(self._stream(type))  # Its only readers may be plain clients.
            await self._send(type, body)

    async def _send(self, type: str, body: bytes) -> None:
        try:
            # With no Nats-Msg-Id, since JetStream would take a deliberate resend for a duplicate.
            await self.js.publish(self._subject(type), body, headers=dict(_HEADERS))
        except APIError as error:
            if error.err_code not in (_TOO_LARGE, _NOT_STORED):
                raise
            refusal = Oversized if error.err_code == _TOO_LARGE else Undeliverable
            stream = self._stream(type)
            raise refusal(f"The stream {stream!r} refused it: {error.description}.") from None

    @asynccontextmanager
    async def reading(self, types: Collection[str]) -> AsyncIterator["NatsReader"]:
        reader, subscriptions = NatsReader(self), list[Subscription]()

        async def unsubscribe() -> None:
            for subscription in subscriptions:
                await subscription.unsubscribe()

        try:
            with self.calling():
                for name in map(self._stream, types):
                    feed = _PushConsumer(name, reader.arrived)
                    inbox = self.client.new_inbox()
                    subscriptions.append(await self.client.subscribe(inbox, cb=feed.deliver))
                    config = api.ConsumerConfig(
                        description=_READER,
                        deliver_subject=inbox,
                        deliver_policy=api.DeliverPolicy.BY_START_SEQUENCE,
                        opt_start_seq=await self._read_place(self._place(name), name) + 1,
                        ack_policy=api.AckPolicy.NONE,
                        flow_control=True,
                        idle_heartbeat=_HEARTBEAT,
                        mem_storage=True,
                        num_replicas=1,
                    )
                    feed.consumer = (await self.js.add_consumer(name, config)).name
                    reader.feeds.append(feed)
            yield reader
        finally:
            # The server removes a consumer that nobody has listened to for a few seconds.
            await self._endpoint.close(unsubscribe)


@contextmanager
def _unless(code: int) -> Iterator[None]:
    try:
        yield
    except APIError as error:
        if error.err_code != code:
            raise


@attrs.define(eq=False)
class _PushConsumer:
    """The JetStream consumer of one stream, and the count of the messages that it has sent."""

    stream: str
    _arrived: "asyncio.Queue[tuple[_PushConsumer, Msg]]"
    consumer: str = ""
    count: int = 0
    heard_at: float = attrs.field(factory=anyio.current_time)

    async def deliver(self, message: Msg) -> None:
        self.heard_at = anyio.current_time()
        self._arrived.put_nowait((self, message))

    async def unwrap(self, message: Msg, client: Client) -> list[Delivery]:
        """Flow control is answered here, so the server stays only a little ahead of the reader."""
        headers = message.headers or {}
        if message.reply.startswith("$JS.ACK."):
            about, self.count = message.metadata, self.count + 1
            sent, found = about.sequence.consumer, [Delivery(message.data, about)]
        else:
            sent, found = int(headers.get(api.Header.LAST_CONSUMER, self.count)), []
            if waiting := message.reply or headers.get(api.Header.CONSUMER_STALLED):
                await client.publish(waiting)
        if sent != self.count:
            raise ConnectionError("a message went missing on its way from the stream")
        return found


class NatsReader:
    def __init__(self, link: NatsLink) -> None:
        self._link = link
        self.feeds: list[_PushConsumer] = []
        self.arrived: asyncio.Queue[tuple[_PushConsumer, Msg]] = asyncio.Queue()
        self._untrimmed: set[str] = set()
        self._checked_at = anyio.current_time()

    async def receive(self, limit: int) -> Sequence[Delivery]:
        batch: list[Delivery] = []
        with self._link.calling():
            if anyio.current_time() - self._checked_at > _TRIM_EVERY:
                await self._trim_and_check()
            with anyio.move_on_after(IDLE):
                while not batch or (len(batch) < limit and not self.arrived.empty()):
                    feed, message = await self.arrived.get()
                    batch += await feed.unwrap(message, self._link.client)
        return batch

    async def _trim_and_check(self) -> None:
        while self._untrimmed:
            await self._link.trim(self._untrimmed.pop())
        self._checked_at = now = anyio.current_time()
        for feed in self.feeds:
            if now - feed.heard_at > 1.5 * _HEARTBEAT:  # This raises if the consumer is gone.
                await self._link.js.consumer_info(feed.stream, feed.consumer)

    async def acknowledge(self, deliveries: Sequence[Delivery]) -> None:
        receipts = (cast(Msg.Metadata, delivery.receipt) for delivery in deliveries)
        with self._link.calling():
            for stream, last in {receipt.stream: receipt for receipt in receipts}.items():
                await self._link.move(stream, last)
                self._untrimmed.add(stream)
