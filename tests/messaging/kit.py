"""A table to write to, and a broker inside the process."""

import sqlite3
from collections import defaultdict
from contextlib import asynccontextmanager

import anyio
from sqlalchemy import (
    Column,
    Integer,
    MetaData,
    Table,
    Text,
    create_engine,
    exc,
    make_url,
    select,
    text,
)

import axil
from axil.messaging.broker import Delivery, Undeliverable

notes = Table("notes", MetaData(), Column("n", Integer, primary_key=True), Column("text", Text))


def note(words):
    axil.session().execute(notes.insert().values(text=words))


async def async_note(words):
    await axil.async_session().execute(notes.insert().values(text=words))


def conflict():
    """An error that either database takes for a lock conflict."""
    error = sqlite3.OperationalError("database is locked")
    error.sqlite_errorcode, error.sqlstate = sqlite3.SQLITE_BUSY, "40P01"
    wrapped = exc.OperationalError(None, None, error)
    wrapped.__cause__ = error
    return wrapped


class Db:
    def __init__(self, url):
        self.url, self.is_sqlite = url, url.startswith("sqlite")
        self.engine = create_engine(self.spelt("pysqlite", "psycopg"))
        notes.create(self.engine)

    def spelt(self, sqlite, postgres):
        driver = f"sqlite+{sqlite}" if self.is_sqlite else f"postgresql+{postgres}"
        return make_url(self.url).set(drivername=driver)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.engine.dispose()

    def notes(self):
        with self.engine.connect() as db:
            return list(db.scalars(select(notes.c.text).order_by(notes.c.n)))

    def sql(self, statement):
        """`axil.` comes before the name of one of axil's tables."""
        with self.engine.begin() as db:
            rows = db.execute(
                text(statement.replace("axil.", "axil_" if self.is_sqlite else "axil."))
            )
            return rows.all() if rows.returns_rows else None

    def count(self, table):
        return self.sql(f"SELECT count(*) FROM axil.{table}")[0][0]

    def marks(self):
        """How many there are, apart from the one that describes each subscriber."""
        return self.count("marks") - self.count("subscriptions")


async def until(condition):
    with anyio.fail_after(60):
        while not ((await found) if hasattr(found := condition(), "__await__") else found):
            await anyio.sleep(0.01)


class Exchange:
    """Queues by app, as in RabbitMQ. Its attributes break it."""

    def __init__(self):
        self.types, self.queues = defaultdict(set), defaultdict(list)
        self.published, self.connections = [], 0
        self.before_publish = self.before_acknowledge = lambda *what: None
        self.down = False

    def client(self, app):
        return _Client(self, app)

    def check(self):
        if self.down:
            raise ConnectionError("the broker is down")


class _Client:
    def __init__(self, exchange, app):
        self._exchange, self._app = exchange, app

    @asynccontextmanager
    async def connected(self):
        self._exchange.check()
        self._exchange.connections += 1
        yield self

    async def subscribe(self, types):
        self._exchange.types[self._app] |= set(types)

    async def publish(self, type, body):
        await anyio.sleep(0)
        self._exchange.check()
        self._exchange.before_publish(body)
        apps = [app for app, types in self._exchange.types.items() if type in types]
        if not apps:
            raise Undeliverable("no queue is bound")
        self._exchange.published.append(body)
        for app in apps:
            self._exchange.queues[app].append(body)

    @asynccontextmanager
    async def reading(self, types):
        yield self

    async def receive(self, limit):
        await anyio.sleep(0.005)
        self._exchange.check()
        return [Delivery(body) for body in self._exchange.queues[self._app][:limit]]

    async def acknowledge(self, deliveries):
        self._exchange.before_acknowledge()
        del self._exchange.queues[self._app][: len(deliveries)]


def connect(db, exchange, app, *services, **options):
    options |= {"database": db.url, "broker": exchange.client(app), "app": app}
    return axil.connect("memory://", services=services, **options)
