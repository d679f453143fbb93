"""`postgresql://...`: any number of workers on any number of machines."""

import re
from datetime import timedelta

from axil.backends.postgres.address import parse
from axil.backends.postgres.store import PostgresStore
from axil.core import arguments
from axil.core.engine import Settings
from axil.errors import ConfigurationError
from axil.native import NativeEngine


def engine(
    url: str,
    settings: Settings,
    *,
    schema: str = "axil",
    create: bool = True,
    connections: int = 4,
    store_timeout: float | timedelta = 15.0,
) -> NativeEngine:
    store = make_store(url, schema, create, connections, store_timeout)
    settings.monitors["listener"] = store.listener.monitor
    return NativeEngine(store, settings)


def make_store(
    url: str,
    schema: str = "axil",
    create: bool = True,
    connections: int = 4,
    store_timeout: float | timedelta = 15.0,
) -> PostgresStore:
    if not isinstance(schema, str) or not re.fullmatch(r"(?!pg_)[a-z_][a-z0-9_]{0,62}", schema):
        raise ConfigurationError(
            f"schema is a name such as 'axil', not {schema!r}: up to 63 lower-case letters, digits "
            "and underscores, which begins with neither a digit nor pg_."
        )
    size = arguments.count(connections, "connections")
    timeout = arguments.duration(store_timeout, "store_timeout")
    return PostgresStore(parse(url), schema, create=create, connections=size, timeout=timeout)
