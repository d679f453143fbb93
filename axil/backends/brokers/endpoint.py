"""What the built-in brokers share: their URLs, TLS, names, and errors that show no secret."""

import hashlib
import re
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress
from typing import NamedTuple, TypeVar
from urllib.parse import quote

import anyio
import attrs
import sniffio

from axil.core.loops import is_cancellation
from axil.core.urls import ESCAPE_HINT, Url, did_you_mean, join_server
from axil.errors import AxilError, ConfigurationError, StoreError
from axil.messaging.broker import Oversized

T = TypeVar("T")
Close = Callable[[], Awaitable[object]]

IDLE = 0.5
"""Seconds that a reader waits for a message before it reports that there is none."""
_CLOSE_TIMEOUT = 3.0
"""Seconds that a connection gets to close politely."""
MAX_LENGTH = 100_000
"""The most messages in one stream. Later ones wait in the sender's database, on disk."""

_TLS = ("cafile", "certfile", "keyfile", "keypassword")
_ALIASES = {  # As redis-py spells them. The names above are aio-pika's.
    "ssl_ca_certs": "cafile",
    "ssl_certfile": "certfile",
    "ssl_keyfile": "keyfile",
    "ssl_password": "keypassword",
}
_LONGEST_NAME = 160
"""With a namespace and a digest, a topic stays within the 255 bytes of RabbitMQ and JetStream."""


def digest(type: str) -> str:
    return hashlib.sha256(type.encode()).hexdigest()[:16]


def topic(type: str) -> str:
    """Escape wildcards and empty words in an event's type. No two types get the same topic."""
    name = quote(type, safe="").replace("~", "%7E")
    if "" in name.split("."):
        name = name.replace(".", "%2E")
    return name if len(name) <= _LONGEST_NAME else f"{name[:_LONGEST_NAME]}~{digest(type)}"


class Dial(NamedTuple):
    """One attempt to connect to one host."""

    host: str
    port: int
    tls: ssl.SSLContext | None
    stack: AsyncExitStack
    close: Callable[[Close], Awaitable[None]]

    def on_close(self, close: Close) -> None:
        """Register how to close the client, which happens even if the attempt fails."""
        self.stack.push_async_callback(self.close, close)


@attrs.frozen(kw_only=True)
class Endpoint:
    """A broker's URL, checked. No message about a URL that cannot be read repeats a part of it."""

    product: str
    hosts: tuple[tuple[str, int], ...]
    secure: bool
    namespace: str
    timeout: float
    numbers: Mapping[str, int]
    """The backend's own options."""
    path: str = attrs.field(repr=False)
    user: str = attrs.field(repr=False)
    password: str | None = attrs.field(repr=False)
    _tls: Mapping[str, str] = attrs.field(repr=False)

    @classmethod
    def parse(cls, url: str, product: str, ports: Mapping[str, int], **numbers: int) -> "Endpoint":
        """`ports` has the plain scheme and then the TLS one. `numbers` are options' defaults."""
        (plain, secure), parts = ports, Url.parse(url)
        scheme, numbers = parts.scheme, {"connect_timeout": 10, **numbers}
        options = {_ALIASES.get(name, name): value for name, value in parts.options()}
        known = [*_TLS, "namespace", *numbers]
        for name in options.keys() - known:
            raise ConfigurationError(
                f"The broker's URL has an option that is not one of {', '.join(known)}."
                f"{did_you_mean(name, known)} {ESCAPE_HINT}"
            )
        if (hosts := parts.servers(ports[scheme])) is None:
            raise ConfigurationError(
                "The host or port of the broker's URL cannot be read. Write it as "
                f"{scheme}://user:password@host:{ports[scheme]}. {ESCAPE_HINT}"
            )
        for name in numbers.keys() & options.keys():
            if not re.fullmatch(r"[1-9][0-9]{0,11}", options[name]):
                raise ConfigurationError(f"The broker's {name} is a whole number above 0.")
            numbers[name] = int(options[name])
        namespace = options.get("namespace", "axil")
        if not re.fullmatch(r"[\w-]{1,40}", namespace, re.ASCII):
            raise ConfigurationError("namespace is up to 40 ASCII letters, digits, _ and -.")
        tls = {name: options[name] for name in _TLS if name in options}
        if tls and scheme == plain:
            raise ConfigurationError(
                f"{plain}:// is not encrypted. With {min(tls)}, use {secure}://."
            )
        if "keyfile" in tls and "certfile" not in tls:
            raise ConfigurationError("The broker's URL has a keyfile, so it needs a certfile too.")
        return cls(
            product=product,
            hosts=tuple(hosts or [("localhost", ports[scheme])]),
            secure=scheme == secure,
            namespace=namespace,
            timeout=numbers.pop("connect_timeout"),
            numbers=numbers,
            path=parts.path,
            user=parts.user,
            password=parts.password,
            tls=tls,
        )

    def __str__(self) -> str:
        return f"{self.product} at {','.join(join_server(*host) for host in self.hosts)}"

    def _context(self) -> ssl.SSLContext:
        """Each connection gets a new context, so that a renewed certificate is picked up."""
        tls, reading = self._tls, "cafile"
        try:
            context = ssl.create_default_context(cafile=tls.get("cafile"))
            if "certfile" in tls:
                reading = "certfile, keyfile or keypassword"
                # Without a password, OpenSSL would ask for one on the terminal.
                password = tls.get("keypassword", "")
                context.load_cert_chain(tls["certfile"], tls.get("keyfile"), password)
        except (OSError, ValueError) as error:
            raise ConfigurationError(f"The {reading} for {self} cannot be used: {error}") from None
        return context

    @asynccontextmanager
    async def connected(self, open: Callable[[Dial], Awaitable[T]]) -> AsyncIterator[T]:
        """Try each host in turn, and close on exit. If none answers, raise the last one's error."""
        if sniffio.current_async_library() != "asyncio":
            raise ConfigurationError(f"The client of {self.product} needs asyncio, not trio.")
        context = self._context() if self.secure else None
        for host, port in self.hosts:
            async with AsyncExitStack() as stack:
                dial = Dial(host, port, context, stack, self.close)
                try:
                    with self.errors(connecting=True), anyio.fail_after(self.timeout):
                        client = await open(dial)
                except AxilError as error:
                    failure = error
                    continue
                yield client
                return
        raise failure

    async def close(self, close: Close) -> None:
        """Call `close`, shielded from cancellation and with a time limit. It is allowed to fail."""
        with anyio.move_on_after(_CLOSE_TIMEOUT, shield=True), suppress(Exception), self.errors():
            await close()

    @contextmanager
    def errors(self, *, connecting: bool = False) -> Iterator[None]:
        """Turn what a client raises into an error of axil's, with no secret and no cause."""
        try:
            yield
        except BaseException as error:
            # A client whose connection has died may cancel what its callers are waiting for.
            kinds = (Exception, anyio.get_cancelled_exc_class())
            if not isinstance(error, kinds) or is_cancellation(error):
                raise
            ours = error if isinstance(error, AxilError) else self._explain(error, connecting)
            try:
                raise ours from None
            finally:
                ours.__context__ = None

    def _explain(self, error: BaseException, connecting: bool) -> AxilError:
        text = f"{type(error).__name__}: {error}".removesuffix(": ").rstrip(".")
        # A NATS token stands where a user's name does.
        secret = self.user if self.password is None else self.password
        text = text.replace(secret, "***") if secret else text
        if not connecting:
            return StoreError(f"{self} failed: {text}.")
        if re.search(r"\[SSL|certificate", f"{error}", re.IGNORECASE):
            return ConfigurationError(
                f"TLS with {self} failed: {text}. Check that the port is for TLS, cafile names "
                "the CA of the server's certificate, and the server trusts certfile."
            )
        hint = "TLS, and whether it wants a client certificate" if self.secure else "no TLS"
        return StoreError(
            f"Cannot connect to {self}: {text}. Check that it is up and expects {hint}."
        )

    def refused(self) -> ConfigurationError:
        return ConfigurationError(f"{self} refused the login. Check the URL's user and password.")

    def check_size(self, size: int, limit: float, setting: str) -> None:
        if size > limit:
            raise Oversized(f"It has {size:,} bytes, and the {setting} of {self} is {limit:,}.")
