"""An outage of the database fails no step and no handler. Their own errors still do."""

import sqlite3
import subprocess
import sys
import threading
from collections import Counter
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import anyio
import anyio.to_thread
import pytest
from sqlalchemy import event, exc, text

import axil
from axil import Event
from axil.messaging import leases
from axil.messaging.database import engines
from axil.messaging.database.outages import Unavailable
from tests.messaging.kit import Db, async_note, note, until
from tests.servers import PrivatePostgres, fresh_database, sql

pytestmark = pytest.mark.anyio
once = axil.retry(attempts=1)


@axil.saga
class Book:
    """`hook` is called inside the transaction."""

    def __init__(self, hook=lambda: None):
        self.hook = hook

    @axil.step
    @once
    @axil.transaction
    def in_thread(self, id: str) -> None:
        self.hook()
        try:
            note("in_thread")
        except exc.DBAPIError:
            raise axil.Reject("wrapped") from None


@axil.saga
class Sending:
    """Steps that are no transactions, and are under way when the outage begins."""

    def __init__(self, service):
        self.service, self.go, self.waiting = service, threading.Event(), []

    @axil.step
    @once
    def send(self, kind: str, ctx: axil.Context) -> None:
        self.waiting.append(kind)
        self.go.wait(60)
        if kind == "publish":
            ctx.runtime.publish(Event("a", kind))
        else:
            self.service.send(kind)


class Service:
    @axil.outbox
    def send(self, words):
        return Event("a", words)

    @axil.on_event("a")
    @once
    @axil.transaction
    async def take(self, words: str):
        await async_note(words)


@axil.saga
class InTask:
    @axil.step
    @once
    @axil.transaction
    async def in_task(self, id: str) -> None:
        await async_note("in_task")


@pytest.fixture(scope="module")
def server():
    with PrivatePostgres() as server:
        yield server


@pytest.fixture
def private(server):
    with fresh_database(server.url) as url, Db(url) as db:
        db.server = server
        yield db


@contextmanager
def failover(db):
    """Connections are dropped, and those that are opened meanwhile stay read-only for good."""
    name = db.engine.url.database
    sql(db.server.url, f"ALTER DATABASE {name} SET default_transaction_read_only = on")
    drop(db)
    yield
    sql(db.server.url, f"ALTER DATABASE {name} RESET default_transaction_read_only")


def drop(db):
    ending = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = %s"
    sql(db.server.url, ending, [db.engine.url.database])
    db.engine.dispose()


@contextmanager
def read_only_file(db):
    """The same for the engine's connections to SQLite."""

    def refuse(connection, *_):
        connection.execute("PRAGMA query_only = ON")

    event.listen(db.engine, "checkout", refuse)
    yield
    event.remove(db.engine, "checkout", refuse)


def waits(caplog):
    return sum("waiting for its database" in message for message in caplog.messages)


async def assert_recovered(runtime, service, db, ids, expected):
    await runtime.publish(Event("a", "later"))
    await anyio.to_thread.run_sync(service.send, "later")
    for id in ids:
        run = await runtime.wait(id, timeout=60)
        assert (run.status, {step.attempts for step in run.steps.values()}) == ("completed", {1})
    expected = Counter([*expected, "later", "later"])
    await until(lambda: len(db.notes()) >= expected.total())
    assert (Counter(db.notes()), await runtime.dead_letters()) == (expected, [])


@pytest.mark.parametrize("kind", ["postgres", "sqlite"])
async def test_a_database_that_is_read_only_for_a_while(kind, request, caplog, monkeypatch):
    monkeypatch.setattr(engines, "_MAX_OWN_OUTAGES", 1)
    db = request.getfixturevalue("private" if kind == "postgres" else "sqlite")
    outage, given = (failover, db.url) if kind == "postgres" else (read_only_file, db.engine)
    service = Service()
    sending = Sending(service)
    services = [Book(), sending, service, *([InTask] if kind == "postgres" else [])]
    async with axil.connect("memory://", services=services, database=given) as runtime:
        ids = [await runtime.start(Sending, how) for how in ("publish", "outbox")]
        await until(lambda: len(sending.waiting) == 2)
        with outage(db):
            sending.go.set()
            ids += [await runtime.start(Book, "") for _ in range(3)]
            ids += [await runtime.start(InTask, "") for _ in services[3:]]
            with pytest.raises(axil.StoreError, match=r"read.?only"):
                await until(lambda: runtime.publish(Event("a", "refused")))
            await until(lambda: waits(caplog) >= 3 * len(ids))
        expected = ["publish", "outbox", *["in_thread"] * 3, *["in_task"] * len(services[3:])]
        await assert_recovered(runtime, service, db, ids, expected)


async def test_a_failover_inside_the_statements_of_a_step_and_a_handler(private, caplog):
    inside, go = [], threading.Event()

    def hook():
        inside.append(True)
        go.wait(60)

    class Slow:
        @axil.on_event("b")
        @once
        @axil.transaction
        def take(self):
            hook()
            note("handled")

    service = Service()
    async with axil.connect(private.url, services=[Book(hook), service, Slow]) as runtime:
        ids = [await runtime.start(Book, "")]
        await runtime.publish(Event("b", None))
        await until(lambda: len(inside) == 2)
        with failover(private):
            go.set()
            await anyio.sleep(0.1)
            await runtime.counts()  # It leaves a read-only connection in the store's pool.
            await until(lambda: waits(caplog) >= 6)
        assert len(inside) == 2
        await runtime.purge(0)
        await assert_recovered(runtime, service, private, ids, ["in_thread", "handled"])


async def test_a_disk_that_is_full_for_the_steps_own_statement(sqlite, caplog, monkeypatch):
    monkeypatch.setattr(engines, "_MAX_OWN_OUTAGES", 1)
    pages = [1]  # SQLite raises the limit to the file's present size.

    def hook():
        axil.session().execute(text(f"PRAGMA max_page_count = {pages[0]}"))
        note("x" * 100_000)

    async with axil.connect("memory://", services=[Book(hook)], database=sqlite.url) as runtime:
        id = await runtime.start(Book, "")
        await until(lambda: waits(caplog) >= 3)
        pages[0] = 10**6
        run = await runtime.wait(id, timeout=60)
    assert (run.status, len(sqlite.notes())) == ("completed", 2)


async def test_the_store_reopens_a_file_that_was_read_only(sqlite):
    async with axil.connect(sqlite.url, services=[Book()]) as runtime:
        await runtime._engine.store._writes.run(lambda db: db.execute("PRAGMA query_only = ON"))
        assert (await runtime.run(Book, "", timeout=60)).status == "completed"


_FAILING_WRITES = """
import logging, resource, signal, sys, threading, axil
from tests.messaging.test_outages import Book, InTask, Service

class Waits(logging.Handler):
    def emit(self, record):
        if "waiting for its database" in record.getMessage():
            waits.release()

waits, service = threading.Semaphore(0), Service()
logging.getLogger("axil").addHandler(Waits())
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
with axil.connect("memory://", services=[Book(), InTask, service], database=sys.argv[1]) as runtime:
    runtime.run(InTask, "")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
    ids = [runtime.start(saga, "") for saga in (Book, InTask)]
    assert all(waits.acquire(timeout=30) for _ in range(8))
    resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    print(*(runtime.wait(id).status for id in ids))
    service.send("later")
"""


def test_writes_that_the_system_refuses_for_a_while(sqlite):
    command = [sys.executable, "-c", _FAILING_WRITES, sqlite.url]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "completed completed\n"), done.stderr
    assert Counter(sqlite.notes()) - Counter(["later"]) == {"in_task": 2, "in_thread": 1}


def write_elsewhere():
    with closing(sqlite3.connect(":memory:")) as other:
        other.execute("PRAGMA max_page_count = 1")
        other.execute("CREATE TABLE t (n)")


@pytest.mark.parametrize(
    ("statement", "error"),
    [
        ("INSERT INTO notes (n) VALUES (1), (1)", "IntegrityError"),
        ("SELECT * FROM nothing_here", "ProgrammingError"),
        ("SET LOCAL statement_timeout = 1; SELECT pg_sleep(10)", "OperationalError"),
        ("SET TRANSACTION READ ONLY; DELETE FROM notes", "InternalError"),
        ("SELECT pg_terminate_backend(pg_backend_pid())", "OperationalError"),
        (write_elsewhere, "OperationalError"),
    ],
)
async def test_an_error_of_the_steps_own_fails_it(private, statement, error, monkeypatch):
    monkeypatch.setattr(engines, "_MAX_OWN_OUTAGES", 2)

    def hook():
        for part in [] if callable(statement) else statement.split(";"):
            axil.session().execute(text(part))
        statement()

    async with axil.connect("memory://", services=[Book(hook)], database=private.url) as runtime:
        run = await runtime.wait(await runtime.start(Book, ""), timeout=60)
    assert (run.status, run.error.type, private.notes()) == ("compensated", error, [])


async def test_a_worker_shuts_down_while_its_steps_wait(private, caplog):
    service = Service()
    sending = Sending(service)
    services = [Book(), sending, service]
    with anyio.fail_after(60), ExitStack() as stack:
        async with axil.connect(
            "memory://", services=services, database=private.url, drain=0
        ) as runtime:
            stack.enter_context(failover(private))
            sending.go.set()
            for saga, how in (Sending, "publish"), (Sending, "outbox"), (Book, ""):
                await runtime.start(saga, how)
            await until(lambda: waits(caplog) >= 9)
    assert not [message for message in caplog.messages if "failed with" in message]


@pytest.mark.parametrize("database", ["", "django:default"])
def test_django_reconnects(private, database):
    pytest.importorskip("django")
    command = [sys.executable, "-m", "tests.messaging.django_outages", private.url, database]
    subprocess.run(command, cwd=Path(__file__).parents[2], check=True, timeout=100)
    assert Counter(private.notes()) == {"step": 3, "undo": 3, "handled": 3}


async def test_an_outage_of_the_acknowledgement_uses_no_attempt(sqlite, monkeypatch):
    seen, real, failures = [], leases.acknowledge, [Unavailable("it is read-only")]

    def acknowledge(*args):
        if failures:
            raise failures.pop()
        return real(*args)

    class Plain:
        @axil.on_event("b")
        @once
        async def take(self):
            seen.append(None)

    monkeypatch.setattr(leases, "acknowledge", acknowledge)
    async with axil.connect(sqlite.url, services=[Plain], lease=0.2) as runtime:
        await runtime.publish(Event("b", None))

        async def handled():
            return not (await runtime.outbox_lag()).pending

        await until(handled)
        assert (failures, await runtime.dead_letters(), bool(seen)) == ([], [], True)
