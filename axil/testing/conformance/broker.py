"""The suite that every `Broker` passes: first through its protocol, and then under runtimes."""

import json
import random
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable, Collection
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from pathlib import Path
from typing import Any

import anyio
import anyio.to_thread
import attrs
import pytest

import axil
from axil.messaging.broker import Broker, Link, Oversized, Reader, Undeliverable, find_broker

PATIENCE = 90.0
"""Seconds until a test gives up. None waits that long unless it fails."""
ODD_TYPES = [
    *(
        "a.b",
        "a.B",
        "a_b",
        "a%2Eb",
        "a b",
        "a.b.c",
        "a:apps",
        "a.*",
        "a.>",
        "a.#",
        "#",
        "*",
        "a..b",
    ),
    *(".", "{é}/\\'\"$🙂", "🙂" * 499 + "x", "🙂" * 499 + "y"),
]


@attrs.frozen
class BrokerServer:
    """A server that one test has to itself, or at least a namespace of."""

    url: str
    size_limit: int
    """Bytes. The server refuses a larger message. Keep it small, for speed."""
    restart: Callable[[], object]
    """Kills the server, and returns once it is back. It is called in a thread."""
    delete: Callable[[str], Awaitable[object]]
    """Deletes whatever keeps messages for the app of this name, as a careless operator would."""
    stored: Callable[[], Awaitable[int]]
    """Counts the messages that the server holds."""
    factory: Callable[[str, str], Broker] = find_broker
    """From the URL and an app's name. By default the URL's scheme must be registered."""
    settle: float = 0.0
    """Seconds that the server needs to make a new subscription safe from a kill."""

    def broker(self, app: str) -> Broker:
        return self.factory(self.url, app)

    @asynccontextmanager
    async def link(self, app: str, *types: str) -> AsyncIterator[Link]:
        async with self.broker(app).connected() as link:
            await link.subscribe(types)
            yield link


async def take(reader: Reader, count: int, *, acknowledge: bool = True) -> list[bytes]:
    bodies: list[bytes] = []
    with anyio.fail_after(PATIENCE):
        while (missing := count - len(bodies)) > 0:
            if batch := await reader.receive(missing):
                assert len(batch) <= missing
                bodies += [delivery.body for delivery in batch]
                if acknowledge:
                    await reader.acknowledge(batch)
    return bodies


async def read(link: Link, types: Collection[str], count: int) -> list[bytes]:
    async with link.reading(types) as reader:
        return await take(reader, count)


async def send(link: Link, type: str, numbers: range) -> list[bytes]:
    bodies = [b"%d" % n for n in numbers]
    for body in bodies:
        await link.publish(type, body)
    return bodies


async def until(condition: Callable[[], Any]) -> Any:
    """The first true value of a function, which may be async."""
    with anyio.fail_after(PATIENCE):
        while True:
            value = condition()
            if value := await value if isinstance(value, Awaitable) else value:
                return value
            await anyio.sleep(0.02)


def listener(type: str, name: str = "listen", *, inbox: bool = True) -> Any:
    """A service that notes the events it gets in `.events`, and fails while `.broken`."""
    once: Callable[[Any], Callable[..., Awaitable[None]]]
    once = axil.inbox if inbox else lambda method: method

    class RecordingService:
        def __init__(self) -> None:
            self.events: list[axil.Event] = []
            self.broken = False

        @property
        def payloads(self) -> list[Any]:
            return [event.payload for event in self.events]

        @axil.retry(attempts=1)
        @once
        @axil.on_event(type, name=name)
        async def listen(self, event: axil.Event) -> None:
            if self.broken:
                raise RuntimeError("broken")
            self.events.append(event)

    return RecordingService()


Connect = Callable[..., AbstractAsyncContextManager[axil.Runtime]]


class BrokerSuite:
    """Subclass it as `Test...`, and override the `server` fixture to give a `BrokerServer`."""

    pytestmark = pytest.mark.anyio

    @pytest.fixture
    def anyio_backend(self) -> str:
        return "asyncio"

    @pytest.fixture
    def server(self) -> BrokerServer:
        raise NotImplementedError("Override the server fixture.")

    @pytest.fixture
    def connect(self, server: BrokerServer, tmp_path: Path) -> Connect:
        """Opens a runtime of an app. Each app has its own database."""

        def connect(app: str, *services: object) -> Any:
            url = f"sqlite:///{tmp_path / app}.db"
            return axil.connect(url, services=services, broker=server.broker(app), app=app)

        return connect

    async def test_each_app_gets_the_exact_bytes_of_its_types(self, server: BrokerServer) -> None:
        bodies = [b"", b"\0\xff\r\n", b"same", b"same", random.Random(1).randbytes(200_000)]
        async with server.link("a", "t") as a, server.link("A", "t", "u") as b:
            await a.publish("u", b"other")
            for body in bodies:
                await a.publish("t", body)
            assert await read(a, ["t"], 5) == bodies
            assert sorted(await read(b, ["t", "u"], 6)) == sorted([*bodies, b"other"])

    async def test_subscriptions_add_up_and_outlast_connections(self, server: BrokerServer) -> None:
        for types in (["t"], ["u"], []):
            async with server.link("a", *types):
                pass
        async with server.link("sender") as sender:
            await sender.publish("t", b"1")
            await sender.publish("u", b"2")
        async with server.link("a", "t", "u") as a:
            assert sorted(await read(a, ["t", "u"], 2)) == [b"1", b"2"]

    async def test_types_stay_text(self, server: BrokerServer) -> None:
        halves = {"-": ODD_TYPES[::2], "_" * 64: ODD_TYPES[1::2]}
        for app, types in halves.items():
            async with server.link(app, *types):
                pass
        async with server.link("sender") as sender:
            for type in ODD_TYPES:
                await sender.publish(type, type.encode())
        for app, types in halves.items():
            async with server.link(app, *types) as link, link.reading(types) as reader:
                assert sorted(await take(reader, len(types))) == sorted(map(str.encode, types))
                assert not await reader.receive(1)

    async def test_a_backlog_from_many_tasks_keeps_its_order(self, server: BrokerServer) -> None:
        async def publish_key(key: int) -> None:
            for n in range(30):
                await link.publish("t", b"%d %d %s" % (key, n, b"x" * 8000))

        async with server.link("a", "t") as link:
            async with anyio.create_task_group() as tasks:
                for key in range(32):
                    tasks.start_soon(publish_key, key)
            got = [body.split() for body in await read(link, ["t"], 32 * 30)]
        for key in range(32):
            assert [int(n) for k, n, _ in got if int(k) == key] == list(range(30))

    async def test_a_new_reader_starts_at_the_unacknowledged(self, server: BrokerServer) -> None:
        rng, done = random.Random(5), 0
        async with server.link("a", "t") as link:
            sent = await send(link, "t", range(5))
            for _ in range(5):
                async with link.reading(["t"]) as reader:
                    count = rng.randint(0, 3)
                    assert await take(reader, count) == sent[done : (done := done + count)]
                    assert await take(reader, 2, acknowledge=False) == sent[done : done + 2]
                    sent += await send(link, "t", range(len(sent), len(sent) + 3))
        async with server.link("a", "t") as link:
            assert await read(link, ["t"], len(sent) - done) == sent[done:]

    async def test_a_paused_reader_cannot_hide_a_message(self, server: BrokerServer) -> None:
        got: list[bytes] = []

        async def succeed() -> None:
            got.extend(await read(new, ["t"], 20))

        async with (
            server.link("a", "t") as old,
            server.link("a", "t") as new,
            anyio.create_task_group() as tasks,
            old.reading(["t"]) as paused,
        ):
            sent = await send(new, "t", range(3))
            await take(paused, 3, acknowledge=False)
            tasks.start_soon(succeed)
            sent += await send(new, "t", range(3, 20))
            await paused.receive(5)
        assert got == sent

    async def test_what_all_have_read_goes_and_no_more(self, server: BrokerServer) -> None:
        async def shrinks_to(count: int, reader: Reader) -> None:
            async def shrunk() -> bool:
                if await server.stored() <= count + 1:  # A stream may keep its last.
                    return True
                assert not await reader.receive(1)
                return False

            await until(shrunk)

        async with server.link("slow", "t") as slow, server.link("fast", "t") as fast:
            sent = await send(fast, "t", range(60))
            async with slow.reading(["t"]) as reader:
                assert await take(reader, 20) == sent[:20]
                await take(reader, 10, acknowledge=False)
            async with fast.reading(["t"]) as reader:
                assert await take(reader, 60) == sent
                await shrinks_to(40, reader)
            async with slow.reading(["t"]) as reader:
                assert await take(reader, 40) == sent[20:]
                await shrinks_to(0, reader)

    async def test_each_size_is_carried_or_refused(self, server: BrokerServer) -> None:
        carried: list[int] = []

        async def attempt(size: int) -> None:
            with suppress(Oversized):
                await link.publish("t", b"x" * size)
                carried.append(size)

        limit = server.size_limit
        async with server.link("a", "t") as link:
            async with anyio.create_task_group() as tasks:
                for size in (1, limit + 1, 2, limit, limit - 20, 2 * limit, limit - 1000, 3):
                    tasks.start_soon(attempt, size)
            assert {1, 2, 3, limit - 1000} <= set(carried) and max(carried) <= limit
            assert set(carried) <= set(map(len, await drain(link)))

    async def test_an_event_waits_for_its_first_subscriber(
        self, server: BrokerServer, connect: Connect
    ) -> None:
        async with server.link("sender") as link:
            try:
                await link.publish("t", _event("raw"))
                early = ["raw"]
            except Undeliverable:
                early = []
        service = listener("t")
        async with connect("sender") as sender:
            for n in range(3):
                await sender.publish(axil.Event("t", n, key="k"))
            await anyio.sleep(0.2)  # Lets it try.
            async with connect("late", service):
                await until(lambda: 2 in service.payloads)
            assert await sender.dead_letters() == []
        assert service.payloads == [*early, 0, 1, 2]

    async def test_a_restart_loses_nothing_and_keeps_order(
        self, server: BrokerServer, connect: Connect
    ) -> None:
        async def publish(numbers: range) -> None:
            for n in numbers:
                await sender.publish(axil.Event("t", n, key=n % 5))

        awake, asleep = listener("t"), listener("t")
        async with connect("asleep", asleep), connect("awake", awake):
            await anyio.sleep(server.settle)
        async with connect("sender") as sender, connect("awake", awake) as receiver:
            await publish(range(40))
            await until(lambda: len(awake.events) >= 10)
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(publish, range(40, 80))
                await anyio.to_thread.run_sync(server.restart)
            await publish(range(80, 100))
            await until(lambda: len(awake.events) >= 100)
            assert await sender.dead_letters() == await receiver.dead_letters() == []
        async with connect("asleep", asleep):
            await until(lambda: len(asleep.events) >= 100)
        for service in (awake, asleep):
            by_key = sorted(service.payloads, key=lambda n: n % 5)
            assert by_key == [n for key in range(5) for n in range(key, 100, 5)]

    async def test_work_resumes_after_a_deletion(
        self, server: BrokerServer, connect: Connect
    ) -> None:
        service = listener("t")
        async with connect("sender") as sender, connect("a", service):
            for n in range(10):
                if n == 3:
                    await until(lambda: len(service.events) == 3)
                    await server.delete("a")
                await sender.publish(axil.Event("t", n, key="k"))
            await until(lambda: 9 in service.payloads)
        assert service.payloads == list(range(10))

    async def test_a_replay_reaches_only_the_handler_that_failed(self, connect: Connect) -> None:
        failing = listener("t", "failing")
        sibling, other = listener("t", inbox=False), listener("t", inbox=False)
        failing.broken = True
        async with connect("a", failing, sibling) as a, connect("b", other):
            await a.publish(axil.Event("t", 1, key="k"))
            (letter,) = await until(a.dead_letters)
            failing.broken = False
            await a.replay(letter.id)
            # With the same key, so that it comes after any second copy.
            await a.publish(axil.Event("t", 2, key="k"))
            await until(lambda: all(2 in each.payloads for each in (failing, sibling, other)))
            assert await a.dead_letters() == []
        assert letter.handler == "failing"
        assert failing.payloads == sibling.payloads == other.payloads == [1, 2]

    async def test_bad_messages_hold_up_nothing(
        self, server: BrokerServer, connect: Connect
    ) -> None:
        service, bad = listener("t"), [b"\xff not JSON", _event("no id", id=None)]
        async with connect("a", service) as runtime, server.link("sender") as link:
            for body in [*bad, _event("good")]:
                await link.publish("t", body)
            await until(lambda: service.events)
            letters = await runtime.dead_letters()
        assert service.payloads == ["good"]
        assert [letter.body for letter in letters] == bad
        assert "JSON" in letters[0].reason and "'id'" in letters[1].reason

    async def test_an_oversized_event_becomes_a_dead_letter(
        self, server: BrokerServer, connect: Connect
    ) -> None:
        service, large = listener("t"), "x" * server.size_limit
        async with connect("a", service) as runtime:
            for payload, key in (("first", "k"), (large, "k"), ("last", "k"), ("other", "j")):
                await runtime.publish(axil.Event("t", payload, key=key))
            await until(lambda: len(service.events) == 3)
            (letter,) = await runtime.dead_letters()
        assert [event.payload for event in service.events if event.key == "k"] == ["first", "last"]
        assert json.loads(letter.body)["data"] == large and "bytes" in letter.reason


async def drain(link: Link) -> list[bytes]:
    """Everything of the type `t` that has been published so far."""
    await link.publish("t", b"the end")
    bodies: list[bytes] = []
    async with link.reading(["t"]) as reader:
        while bodies[-1:] != [b"the end"]:
            bodies += await take(reader, 1)
    return bodies[:-1]


def _event(data: object, **changes: object) -> bytes:
    head = {"specversion": "1.0", "type": "t", "source": "s", "id": secrets.token_hex(8)}
    members = {**head, "partitionkey": "k", "data": data, **changes}
    return json.dumps({name: v for name, v in members.items() if v is not None}).encode()
