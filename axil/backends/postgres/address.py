"""Reads a URL as libpq does, for both drivers. No message here repeats a part of a URL.

asyncpg has rules of its own for which part of a URL wins, and skips some of libpq's variables. So
everything is settled here, and each driver is given the result.
"""

import configparser
import getpass
import os
import re
import ssl
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote, urlencode

import attrs

from axil.core.urls import ESCAPE_HINT, Url, did_you_mean, is_port, split_server
from axil.errors import ConfigurationError

_SSL_MODES = ("disable", "allow", "prefer", "require", "verify-ca", "verify-full")
_PASSED_ON = {
    *("dbname", "user", "password", "passfile", "options"),
    *("sslmode", "sslcert", "sslkey", "sslpassword", "sslrootcert", "sslcrl", "sslnegotiation"),
    *("ssl_min_protocol_version", "ssl_max_protocol_version", "target_session_attrs"),
    *("krbsrvname", "gsslib", "application_name"),
}
_IGNORED = {  # Every call has a time limit, and text is always sent as UTF-8.
    *("keepalives", "keepalives_idle", "keepalives_interval", "keepalives_count"),
    *("tcp_user_timeout", "client_encoding", "sslcompression", "fallback_application_name"),
    *("prepared_statement_cache_size", "pgbouncer"),
}
_UNSUPPORTED = {
    "channel_binding": ("disable", "prefer"),
    "gssencmode": ("disable", "prefer"),
    "sslcertmode": ("allow",),
    "require_auth": (),
    "requirepeer": (),
    "sslcrldir": (),
}
"""Security options that asyncpg lacks, each with the values that demand nothing of it."""
_ALIASES = {"ssl": "sslmode", "database": "dbname"}
_READ = {*_PASSED_ON, *_UNSUPPORTED, "host", "hostaddr", "port", "service", "connect_timeout"}
_VARIABLES = {name: "PG" + name.replace("_", "").upper() for name in _READ - {"sslpassword"}} | {
    "dbname": "PGDATABASE",
    "application_name": "PGAPPNAME",
    "connect_timeout": "PGCONNECT_TIMEOUT",
}
_UNREADABLE = (
    "The URL's host or port cannot be read. Write it as "
    f"postgresql://user:password@host:5432/database. {ESCAPE_HINT}"
)


@attrs.frozen
class PostgresAddress:
    name: str
    """How error messages and logs name the database."""
    timeout: float
    arguments: dict[str, Any] = attrs.field(repr=False)
    """The arguments of `asyncpg.connect`."""


def read(url: str) -> dict[str, str]:
    """Return libpq's parameters. The URL overrides its service, which overrides `PG*` variables."""
    options = _written(url)
    variables = {name: os.environ[key] for name, key in _VARIABLES.items() if key in os.environ}
    if service := options.get("service", variables.get("service")):
        options = _service(service) | options
    options = {name: value for name, value in (variables | options).items() if name not in _IGNORED}
    if "sslmode" in options:
        mode = options["sslmode"].lower()
        options["sslmode"] = {"true": "require", "false": "disable"}.get(mode, mode)
        if options["sslmode"] not in _SSL_MODES:
            raise ConfigurationError(f"The URL's sslmode is one of {', '.join(_SSL_MODES)}.")
    # To libpq an empty value means the built-in default, where asyncpg would turn to a variable.
    if options.get("user") == "":
        options["user"] = getpass.getuser()
    if options.get("dbname") == "":
        options["dbname"] = options.get("user") or getpass.getuser()
    _complete_hosts(options)
    if "," in options["port"]:
        options.setdefault("target_session_attrs", "read-write")
    options.setdefault("application_name", "axil")
    return options


def _written(url: str) -> dict[str, str]:
    """What the URL itself says. Its query overrides what comes before it."""
    parts = Url.parse(url)
    if "/" in parts.login.partition(":")[0] or not all(map(split_server, parts.hosts.split(","))):
        raise ConfigurationError(_UNREADABLE)
    host, port = _split(parts.hosts)
    login = {"user": parts.user, "password": parts.password}
    written = {**login, "host": unquote(host), "port": port, "dbname": parts.path}
    options = {name: value for name, value in written.items() if value}
    given: dict[str, list[str]] = {}
    for name, value in parts.options():
        given.setdefault(_ALIASES.get(name, name), []).append(value)
    options |= {name: values[-1] for name, values in given.items()}
    if "host" in given:
        # SQLAlchemy lists servers as host=a:1&host=b:2, of which libpq would keep only the last.
        options["host"], port = _split(",".join(given["host"]))
        if port.strip(","):
            options["port"] = options["port"] if "port" in given else port
        elif len(given.get("port", ())) == len(given["host"]):
            options["port"] = ",".join(given["port"])
    return options


def _split(servers: str) -> tuple[str, str]:
    """The hosts and the ports of a list such as `a:1,[::1]:2,/tmp`."""
    pairs = (split_server(server) or (server, "") for server in servers.split(","))
    hosts, ports = zip(*pairs, strict=True)
    return ",".join(hosts), ",".join(ports)


def _service(name: str) -> dict[str, str]:
    files = [os.environ.get("PGSERVICEFILE") or os.path.expanduser("~/.pg_service.conf")]
    if folder := os.environ.get("PGSYSCONFDIR"):
        files.append(os.path.join(folder, "pg_service.conf"))
    for file in files:
        services = configparser.ConfigParser(delimiters="=", interpolation=None, strict=False)
        try:
            services.read(file, encoding="utf-8")
        except (configparser.Error, UnicodeError):  # Its text may quote a password.
            break
        if services.has_section(name):
            return dict(services[name])
    raise ConfigurationError(
        "The service that the URL or PGSERVICE names cannot be read from PGSERVICEFILE, "
        "~/.pg_service.conf or the pg_service.conf in PGSYSCONFDIR."
    )


def _complete_hosts(options: dict[str, str]) -> None:
    """Give each server a port, and a host unless the only one is left to the driver to find."""
    hosts, addresses, ports = (options.get(n, "").split(",") for n in ("host", "hostaddr", "port"))
    count = len(addresses if options.get("hostaddr") else hosts)
    ports = [port.strip() or "5432" for port in ports] * (count if len(ports) == 1 else 1)
    if not all(map(is_port, ports)):
        raise ConfigurationError(_UNREADABLE)
    if len(ports) != count or (options.get("host") and len(hosts) != count):
        raise ConfigurationError(
            "The URL's lists of host, hostaddr and port differ in length. Give one port for all "
            "hosts, or one for each."
        )
    options["port"] = ",".join(ports)
    if "host" in options or options.get("hostaddr"):
        sockets = "/var/run/postgresql" if Path("/var/run/postgresql").is_dir() else "/tmp"
        hosts, addresses = (items if any(items) else [""] * count for items in (hosts, addresses))
        pairs = zip(hosts, addresses, strict=True)
        options["host"] = ",".join(host or address or sockets for host, address in pairs)


def parse(url: str) -> PostgresAddress:
    """Read a URL for asyncpg, and refuse any option that asyncpg would ignore."""
    for name in _written(url).keys() - _READ - _IGNORED:
        hint = did_you_mean(name, _READ | _IGNORED)
        raise ConfigurationError(
            f"The URL has an option that axil does not know.{hint} {ESCAPE_HINT}"
        )
    options = read(url)
    for name, harmless in _UNSUPPORTED.items():
        if options.get(name, "").lower() not in ("", *harmless):
            raise ConfigurationError(
                f"asyncpg cannot honour what {name} or {_VARIABLES[name]} demands. Use "
                "sslmode=verify-full in its place."
            )
    ports = [int(port) for port in options["port"].split(",")]
    hosts = _hosts_to_dial(options)
    arguments: dict[str, Any] = {"host": hosts or None, "port": ports if hosts else ports[0]}
    if options.get("sslrootcert") == "system":
        arguments["ssl"] = _system_trust(options)
    timeout = options.get("connect_timeout") or "10"
    if not re.fullmatch(r"-?[0-9]{1,6}(\.[0-9]+)?", timeout):
        raise ConfigurationError("The URL's connect_timeout is a number of seconds.")
    passed = {name: value for name, value in options.items() if name in _PASSED_ON and value}
    arguments["dsn"] = f"postgresql://?{urlencode(passed, quote_via=quote)}"
    servers = (f"{host}:{port}" for host, port in zip(hosts or ["localhost"], ports, strict=True))
    where = f"{','.join(servers)}/{options.get('dbname', '')}"
    return PostgresAddress(f"PostgreSQL at {where!r}", max(float(timeout), 0) or 10.0, arguments)


def _hosts_to_dial(options: dict[str, str]) -> list[str]:
    hosts = options["host"].split(",") if "host" in options else []
    if not options.get("hostaddr"):
        return hosts
    pairs = zip(options["hostaddr"].split(","), hosts, strict=True)
    addresses = [address or host for address, host in pairs]
    checks_name = options.get("sslmode") == "verify-full" or options.get("sslrootcert") == "system"
    if checks_name and addresses != hosts:
        raise ConfigurationError(
            "asyncpg cannot connect to a hostaddr and check the certificate for another host. "
            "Leave out hostaddr."
        )
    return addresses


def _system_trust(options: dict[str, str]) -> ssl.SSLContext:
    if options.get("sslmode", "verify-full") != "verify-full" or "sslcert" in options:
        raise ConfigurationError("sslrootcert=system goes with sslmode=verify-full and no sslcert.")
    del options["sslrootcert"]
    return ssl.create_default_context()
