"""From a URL to the engine that serves it."""

import inspect
import os
import re
from collections.abc import Callable, Iterable, Mapping
from difflib import get_close_matches
from functools import partial
from typing import cast

from axil.core import extras
from axil.core.engine import Engine
from axil.errors import ConfigurationError

DEFAULT_URL = "sqlite:///axil.db"
GROUP = "axil.runtimes"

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

# Named, not imported, so that a driver is loaded only when its URL is used.
_BUILT_IN = {
    "memory": ("axil.backends.memory:engine", "all"),
    "sqlite": ("axil.backends.sqlite:engine", "all"),
    "postgresql": ("axil.backends.postgres:engine", "postgres"),
    "postgres": ("axil.backends.postgres:engine", "postgres"),
    "temporal": ("axil.backends.temporal:engine", "temporal"),
}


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
    if match is None:  # The text is not repeated, since it may hold a password.
        raise ConfigurationError(
            f"The URL has no scheme. Write {DEFAULT_URL!r} for a file, or 'memory://' for tests."
        )
    return match[1].lower()


def find_factory(
    url: str, options: Mapping[str, object], *, create: bool = True
) -> Callable[..., Engine]:
    scheme = scheme_of(url)
    if scheme in _BUILT_IN:
        factory = extras.load(*_BUILT_IN[scheme])
    else:
        from importlib.metadata import entry_points

        found = entry_points(group=GROUP)
        if scheme not in found.names:
            known = sorted({*_BUILT_IN, *found.names})
            choices = f"{did_you_mean(scheme, known)} Installed: {', '.join(known)}."
            raise ConfigurationError(f"No runtime serves {scheme}://.{choices}")
        factory = found[scheme].load()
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
