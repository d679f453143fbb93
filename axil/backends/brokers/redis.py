"""Redis Streams: a stream for each type of event, and on it a group for each app.

Every reader of an app uses one consumer name, and takes what is pending before anything new. So
nothing has to be claimed from a reader that died, and one that is paused cannot hide an entry.
"""

import logging
import ssl
from collections import defaultdict, deque
from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Any, cast

from redis import exceptions
from redis.asyncio import BlockingConnectionPool, Connection, Redis, SSLConnection
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from axil.backends.brokers.endpoint import IDLE, MAX_LENGTH, Dial, Endpoint, topic
from axil.core.logs import log
from axil.errors import ConfigurationError
from axil.messaging.broker import CONTENT_TYPE, Delivery, Undeliverable

_CONNECTIONS = 16
_DEFAULT_LIMIT = 512 * 2**20
"""Redis's own, for a server that hides its settings."""

# In the scripts that take one stream, the second key is the set of the apps that subscribe to it.
_GROUPS = """
local function groups()
    local found = {}
    if redis.call('EXISTS', KEYS[1]) == 0 then return found end
    for _, flat in ipairs(redis.call('XINFO', 'GROUPS', KEYS[1])) do
        local group = {}
        for i = 1, #flat, 2 do group[flat[i]] = flat[i + 1] end
        found[group.name] = group
    end
    return found
end

-- Drops what every group has acknowledged.
local function trim()
    local found, least_time, least_count = groups()
    for _, app in ipairs(redis.call('SMEMBERS', KEYS[2])) do
        if not found[app] then return end -- Its group was deleted, and it will make another.
    end
    for name, group in pairs(found) do
        local id, skip = group['last-delivered-id'], 1
        if group.pending > 0 then id, skip = redis.call('XPENDING', KEYS[1], name)[2], 0 end
        local time, count = string.match(id, '(%d+)-(%d+)')
        time, count = tonumber(time), tonumber(count) + skip
        if not least_time or time < least_time or (time == least_time and count < least_count) then
            least_time, least_count = time, count
        end
    end
    if least_time then
        redis.call('XTRIM', KEYS[1], 'MINID', string.format('%d-%d', least_time, least_count))
    end
end
"""
# Redis logs a script's writes as a transaction if there are several, and some versions skip those
# at a restart if the default user is off. So a script that adds an entry or a group does no more.
_SUBSCRIBE = f"""{_GROUPS}
if not groups()[ARGV[1]] then redis.call('XGROUP', 'CREATE', KEYS[1], ARGV[1], '0', 'MKSTREAM') end
"""
_PUBLISH = f"""{_GROUPS}
if redis.call('XLEN', KEYS[1]) >= tonumber(ARGV[1]) then
    trim()
    return false
end
return redis.call('XADD', KEYS[1], '*', 'content-type', '{CONTENT_TYPE}', 'data', ARGV[2])
"""
_ACKNOWLEDGE = f"""{_GROUPS}
for i = 2, #ARGV do redis.call('XACK', KEYS[1], ARGV[1], ARGV[i]) end
trim()
"""
_TAKE = """
local function body(fields)
    if not fields then return false end -- Someone deleted the entry while it was pending.
    for i = 1, #fields, 2 do
        if fields[i] == 'data' then return fields[i + 1] end
    end
    return cjson.encode(fields) -- It is no event, so it becomes a dead letter, whole.
end

local taken = {}
for _, key in ipairs(KEYS) do
    for _, from in ipairs({'0', '>'}) do
        local room = tonumber(ARGV[2]) - #taken
        if room == 0 then return taken end
        local read = redis.call(
            'XREADGROUP', 'GROUP', ARGV[1], ARGV[1], 'COUNT', room, 'STREAMS', key, from)
        for _, entry in ipairs(read and read[1][2] or {}) do
            taken[#taken + 1] = {key, entry[1], body(entry[2])}
        end
    end
end
return taken
"""


def broker(url: str, *, app: str) -> "RedisBroker":
    endpoint = Endpoint.parse(url, "Redis", {"redis": 6379, "rediss": 6379}, max_length=MAX_LENGTH)
    if len(endpoint.hosts) > 1:
        raise ConfigurationError("A Redis URL names one host: the primary.")
    if endpoint.path and not (endpoint.path.isascii() and endpoint.path.isdigit()):
        raise ConfigurationError("The path of a Redis URL is the database's number, such as /0.")
    return RedisBroker(endpoint, app)


class _Encrypted(SSLConnection):
    """redis-py's own context would trust the system's CAs besides the one that was named."""

    def __init__(self, context: ssl.SSLContext, **options: Any) -> None:
        super().__init__(**options)
        self.ssl_context.context = context


class RedisBroker:
    def __init__(self, endpoint: Endpoint, app: str) -> None:
        self._endpoint, self._app, self._warned = endpoint, app, False

    @asynccontextmanager
    async def connected(self) -> AsyncIterator["RedisLink"]:
        async with self._endpoint.connected(self._open) as client:
            with self._endpoint.errors():
                settings = await _settings(client)
            self._warn(settings)
            limit = int(settings.get("proto-max-bulk-len", _DEFAULT_LIMIT))
            yield RedisLink(self._endpoint, self._app, client, limit)

    async def _open(self, dial: Dial) -> Redis:
        endpoint = self._endpoint
        user, password = endpoint.user, endpoint.password
        if password is None:  # As redis-cli reads redis://password@host.
            user, password = "", user
        tls: dict[str, Any] = {"context": dial.tls} if dial.tls else {}
        pool = BlockingConnectionPool(
            _CONNECTIONS,
            timeout=None,
            connection_class=_Encrypted if dial.tls else Connection,
            host=dial.host,
            port=dial.port,
            db=int(endpoint.path or 0),
            username=user or None,
            password=password or None,
            protocol=2,
            retry=Retry(NoBackoff(), 0),
            socket_connect_timeout=endpoint.timeout,
            socket_timeout=None,
            **tls,
        )
        client = Redis.from_pool(pool)
        dial.on_close(client.aclose)
        try:
            await client.ping()
        except exceptions.AuthenticationError:
            raise endpoint.refused() from None
        return client

    def _warn(self, settings: dict[str, str]) -> None:
        wanted = {"appendonly": "yes", "appendfsync": "always"}
        if settings.get("maxmemory-policy", "").startswith("allkeys"):
            wanted["maxmemory-policy"] = "noeviction"
        fixes = [f"{name} {to}" for name, to in wanted.items() if settings.get(name, to) != to]
        if fixes and not self._warned:
            self._warned = True
            message = "%s can lose events that it has confirmed. Configure it with: %s."
            log(logging.WARNING, message, str(self._endpoint), ", ".join(fixes))


async def _settings(client: Redis) -> dict[str, str]:
    with suppress(exceptions.ResponseError):  # Hosted servers often forbid CONFIG.
        found = await client.config_get("append*", "maxmemory-policy", "proto-max-bulk-len")
        return cast(dict[str, str], found)
    return {}


class RedisLink:
    def __init__(self, endpoint: Endpoint, app: str, client: Redis, limit: int) -> None:
        self._endpoint, self._app, self._client, self._limit = endpoint, app, client, limit
        self._subscribe = client.register_script(_SUBSCRIBE)
        self._publish = client.register_script(_PUBLISH)

    def _keys(self, type: str) -> list[str]:
        stream = f"{self._endpoint.namespace}:{topic(type)}"
        return [stream, f"{stream}:apps"]

    async def subscribe(self, types: Collection[str]) -> None:
        with self._endpoint.errors():
            if not types:
                await self._client.ping()
            # Only what is missing is written, so that a reader can join a full server and empty it.
            for stream, apps in map(self._keys, types):
                await self._subscribe([stream], [self._app])
                if not await self._client.sismember(apps, self._app):
                    await self._client.sadd(apps, self._app)

    async def publish(self, type: str, body: bytes) -> None:
        endpoint, keys = self._endpoint, self._keys(type)
        endpoint.check_size(len(body), self._limit, "proto-max-bulk-len")
        add = partial(self._publish, keys, [endpoint.numbers["max_length"], body])
        with endpoint.errors():
            try:
                stored = await add() or await add()  # A refusal has trimmed the stream.
            except exceptions.OutOfMemoryError:
                raise Undeliverable(f"{endpoint} has reached its maxmemory.") from None
        if stored is None:
            raise Undeliverable(f"The stream {keys[0]!r} is full of unread messages.")

    @asynccontextmanager
    async def reading(self, types: Collection[str]) -> AsyncIterator["RedisReader"]:
        yield RedisReader(self._endpoint, self._app, self._client, dict(map(self._keys, types)))


class RedisReader:
    def __init__(self, endpoint: Endpoint, app: str, client: Redis, apps: dict[str, str]) -> None:
        self._endpoint, self._app, self._client, self._apps = endpoint, app, client, apps
        self._streams = deque(apps)
        self._take = client.register_script(_TAKE)
        self._acknowledge = client.register_script(_ACKNOWLEDGE)

    async def receive(self, limit: int) -> Sequence[Delivery]:
        app, streams = self._app, self._streams
        streams.rotate()  # So that a busy type starves no other.
        with self._endpoint.errors():
            taken = await self._take(list(streams), [app, limit])
            if not taken:
                # What ends the wait stays pending, and so is taken in its turn.
                new: dict[Any, Any] = dict.fromkeys(streams, ">")
                if await self._client.xreadgroup(app, app, new, count=1, block=int(IDLE * 1000)):
                    taken = await self._take(list(streams), [app, limit])
        await self.acknowledge(
            [Delivery(b"", (key, id)) for key, id, body in taken if body is None]
        )
        return [Delivery(body, (key, id)) for key, id, body in taken if body is not None]

    async def acknowledge(self, deliveries: Sequence[Delivery]) -> None:
        ids = defaultdict(list)
        for delivery in deliveries:
            key, id = cast(tuple[bytes, bytes], delivery.receipt)
            ids[key.decode()].append(id)
        with self._endpoint.errors():
            for stream, done in ids.items():
                await self._acknowledge([stream, self._apps[stream]], [self._app, *done])
