"""Gives each case of `verify` a fresh database, from its `database=` argument."""

import os
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import Any

from axil.errors import ConfigurationError
from axil.testing.verification.fixtures import invoke


class FreshDatabase:
    """A SQLite file that is restored before each case, or a function that makes a database."""

    def __init__(self, given: Any, path: str | None = None, saved: Any = None) -> None:
        self._given, self._path, self._saved = given, path, saved

    async def of(self, instance: object) -> Any:
        if self._path is None and callable(self._given):
            return await invoke(self._given, instance)
        return self._given

    def reset(self) -> None:
        if self._path is not None:
            with closing(sqlite3.connect(self._path)) as file:
                file.execute("PRAGMA synchronous = OFF")
                self._saved.backup(file)


@contextmanager
def fresh(database: Any) -> Iterator[FreshDatabase]:
    if database is None:
        yield FreshDatabase(None)
        return
    from sqlalchemy import MetaData, create_engine, make_url

    with ExitStack() as stack:
        if isinstance(tables := database, MetaData):
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="axil-"))
            database = create_engine(f"sqlite:///{os.path.join(folder, 'verify.db')}")
            stack.callback(database.dispose)
            tables.create_all(database)
        engine = database.kw.get("bind") if hasattr(database, "kw") else database
        if callable(engine):
            yield FreshDatabase(database)
            return
        is_sqlite = isinstance(engine, str) and engine.strip().lower().startswith("sqlite")
        url = make_url(engine.strip()) if is_sqlite else getattr(engine, "url", None)
        if (
            url is None
            or url.get_backend_name() != "sqlite"
            or url.database in (None, "", ":memory:")
        ):
            raise ConfigurationError(
                "Each case needs a fresh database. Give database= your tables' MetaData, a SQLite "
                "file's URL, engine or sessionmaker, or a function that returns an empty database."
            )
        path = os.path.expanduser(url.database or "")
        saved = stack.enter_context(closing(sqlite3.connect(":memory:")))
        with closing(sqlite3.connect(path)) as file:
            file.backup(saved)
        found = FreshDatabase(database, path, saved)
        stack.callback(found.reset)
        yield found
