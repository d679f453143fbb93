"""The parser of every URL that axil takes, and the choice of the engine that serves one.

A URL may hold a password, and in a malformed URL the password may be in any part. So no error
message about a URL that cannot be read repeats any of its text.
"""

import inspect
import os
import re
from collections.abc import Callable, Iterable, Mapping
from difflib import get_close_matches
from functools import partial
from typing import cast
from urllib.parse import unquote

import attrs

from axil.core import extras
from axil.core.engine import Engine
from axil.errors import ConfigurationError

DEFAULT_URL = "sqlite:///axil.db"
GROUP = "axil.runtimes"
ESCAPE_HINT = "In a password, write ? as %3F and % as %25."

_SERVER = re.compile(r"(?:\[([0-9a-f:.]+(?:%\w+)?)\]|([\w.%-]*))(?::([0-9]*))?", re.I)

_COMMON = [
    "services",
    "worker",
    "concurrency",
    "lease",
    "drain",
    "database",
    "broker",
    "app",
    "message_ttl",
]

# The factories are named instead of imported, so that a driver is loaded only when its URL is used.
_BUILT_IN = {
    "memory": ("axil.backends.memory:engine", "all"),
    "sqlite": ("axil.backends.sqlite:engine", "all"),
    "postgresql": ("axil.backends.postgres:engine", "postgres"),
    "postgres": ("axil.backends.postgres:engine", "postgres"),
    "temporal": ("axil.backends.temporal:make_engine", "temporal"),
}


@attrs.frozen(repr=False)
class Url:
    """The parts of `scheme://login@hosts/path?query`. Only `path` has been percent-decoded."""

    scheme: str
    login: str
    hosts: str
    """A comma-separated list, in which each host may have a port."""
    path: str
    query: str

    @classmethod
    def parse(cls, url: str) -> "Url":
        scheme, rest, login = scheme_of(url), url.partition("://")[2], ""
        if scheme == "sqlite":  # It has no login, so an @ belongs to the file's name.
            location, _, query = rest.partition("?")
        else:
            # A password is often pasted in unescaped, so it ends at the last @ before the options.
            mark = re.search(r"\?(?=\w+=|[^@]*$)", rest)
            head, query = (rest[: mark.start()], rest[mark.end() :]) if mark else (rest, "")
            login, _, location = head.rpartition("@")
        hosts, _, path = location.partition("/")
        return cls(scheme, login, hosts, unquote(path), query)

    @property
    def user(self) -> str:
        return unquote(self.login.partition(":")[0])

    @property
    def password(self) -> str | None:
        _, colon, password = self.login.partition(":")
        return unquote(password) if colon else None

    def options(self, decode: Callable[[str], str] = unquote) -> list[tuple[str, str]]:
        """Return the options in order, with names in lower case. By default a + stays a plus."""
        pairs = (pair.partition("=") for pair in self.query.split("&") if pair)
        return [(decode(name).lower(), decode(value)) for name, _, value in pairs]

    def servers(self, default_port: int) -> list[tuple[str, int]] | None:
        """Return each TCP host with its port, or `None` if one of them is malformed."""
        found = []
        for server in self.hosts.split(",") if self.hosts else ():
            host, port = split_server(server) or ("", "")
            escaped = "%" in host and ":" not in host  # Only an IPv6 zone has a percent sign.
            if not host or escaped or (port and not is_port(port)):
                return None
            found.append((host, int(port or default_port)))
        return found


def split_server(server: str) -> tuple[str, str] | None:
    """Split `host:port` or `[::1]:port`, of which either part may be empty. `None` if malformed."""
    match = _SERVER.fullmatch(server)
    return (match[1] or match[2], match[3] or "") if match else None


def join_server(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def is_port(text: str) -> bool:
    return re.fullmatch(r"[0-9]{1,5}", text) is not None and 0 < int(text) < 2**16


def choose_url(url: str | None) -> str:
    if url is None:
        return os.environ.get("AXIL_URL", "").strip() or DEFAULT_URL
    if not isinstance(url, str):
        raise ConfigurationError(
            f"The URL is a str such as {DEFAULT_URL!r}, not a {type(url).__name__}."
        )
    return url.strip()


def scheme_of(url: str) -> str:
    """The scheme in lower case, without the driver that SQLAlchemy's spelling adds."""
    match = re.match(r"([a-z][a-z0-9.-]*)(\+\w+)?://", url, re.IGNORECASE)
    if match is None:
        raise ConfigurationError(
            f"The URL has no scheme. Write {DEFAULT_URL!r} for a file, or 'memory://' for tests."
        )
    return match[1].lower()


def load_backend(
    kind: str, scheme: str, built_in: Mapping[str, tuple[str, ...]], group: str
) -> Callable[..., object]:
    """Return the factory for a URL's scheme: axil's own, or one from the entry-point group."""
    if scheme in built_in:
        return cast(Callable[..., object], extras.load(*built_in[scheme]))
    from importlib.metadata import entry_points

    found = entry_points(group=group)
    if scheme not in found.names:
        known = sorted({*built_in, *found.names})
        choices = f"{did_you_mean(scheme, known)} Installed: {', '.join(known)}."
        raise ConfigurationError(f"No {kind} serves {scheme}://.{choices}")
    return cast(Callable[..., object], found[scheme].load())


def find_factory(
    url: str, options: Mapping[str, object], *, create: bool = True
) -> Callable[..., Engine]:
    scheme = scheme_of(url)
    factory = load_backend("runtime", scheme, _BUILT_IN, GROUP)
    parameters = inspect.signature(factory).parameters.values()
    if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters):
        own = [p.name for p in parameters if p.kind is p.KEYWORD_ONLY]
        for name in options.keys() - own:
            hint = did_you_mean(name, [*own, *_COMMON])
            raise ConfigurationError(f"connect() has no option {name!r} for {scheme}://.{hint}")
    if any(parameter.name == "create" for parameter in parameters):
        factory = partial(factory, create=create)
    return cast(Callable[..., Engine], factory)


def did_you_mean(word: str, known: Iterable[str]) -> str:
    return "".join(f" Did you mean {close!r}?" for close in get_close_matches(word, known, n=1))
