"""`sqlite:///path`: one machine, any number of processes."""

from pathlib import Path

from axil.backends.sqlite.store import SqliteStore
from axil.core.engine import Settings
from axil.core.urls import Url
from axil.errors import ConfigurationError
from axil.native import NativeEngine


def engine(url: str, settings: Settings, *, create: bool = True) -> NativeEngine:
    return NativeEngine(SqliteStore(path_of(url), create=create), settings)


def path_of(url: str) -> Path:
    """Return the file that a URL names. The spelling is the same as SQLAlchemy's."""
    parts = Url.parse(url)
    if parts.hosts:
        raise ConfigurationError(
            "A SQLite URL has three slashes before a relative path, as in sqlite:///axil.db, "
            "and four before an absolute one."
        )
    if parts.path in ("", ":memory:"):
        raise ConfigurationError("Name a file, as in sqlite:///axil.db, or use memory:// in tests.")
    if "?" in url:
        raise ConfigurationError("A SQLite URL takes no options. Write a ? in a name as %3F.")
    return Path(parts.path).expanduser().resolve()
