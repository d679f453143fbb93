"""Programs that fork, each run in a process of its own: `forking NAME URL`."""

import gc
import multiprocessing
import os
import signal
import socket
import sys
import threading
from contextlib import suppress

import anyio.to_thread
import pytest
from sqlalchemy import create_engine, text
from sqlalchemy.ext.asyncio import create_async_engine

import axil
from tests.messaging.kit import async_note, note

NAME, URL = sys.argv[1:]
FORK = multiprocessing.get_context("fork")


@axil.saga
class InTask:
    @axil.step
    @axil.transaction
    async def book(self, words: str) -> None:
        await async_note(words)


@axil.saga
class InThread:
    @axil.step
    @axil.transaction
    def book(self, words: str) -> None:
        note(words)


@axil.saga
class Calling:
    @axil.step
    @axil.retry(attempts=1)
    def call(self, words: str) -> None:
        action()


@axil.saga
class Holding:
    @axil.step
    @axil.retry(attempts=1)
    @axil.transaction
    def hold(self, words: str) -> None:
        note("before")
        action()
        note("after")


@axil.saga
class HoldingLoop:
    @axil.step
    @axil.retry(attempts=1)
    @axil.transaction
    async def hold(self, words: str) -> None:
        await async_note("before")
        await anyio.to_thread.run_sync(action)
        await async_note("after")


def client(url=URL, **options):
    services = [InTask, InThread, Calling, Holding, HoldingLoop]
    return axil.connect(url, services=services, **options).blocking()


def book(sagas, words):
    for saga in InTask, InThread:
        sagas.run(saga, words, timeout=30)


def start(function):
    def limited():
        signal.alarm(60)
        function()

    child = FORK.Process(target=limited)
    child.start()
    return child


def join(child):
    child.join()
    assert child.exitcode == 0


def outlive(sagas):
    """The child opens the database, the parent closes it, and the child goes on."""
    opened, closed = FORK.Event(), FORK.Event()

    def child():
        book(sagas, "child")
        opened.set()
        closed.wait()
        book(sagas, "orphan")

    book(sagas, "parent")
    process = start(child)
    assert opened.wait(60)
    book(sagas, "parent")
    sagas.close()
    closed.set()
    join(process)


def preloaded():
    outlive(client())


def with_an_engine():
    outlive(client(database=create_engine(URL.replace("postgresql:", "postgresql+psycopg:"))))


def with_an_async_engine():
    url = URL.replace("postgresql:", "postgresql+asyncpg:").replace("sqlite:", "sqlite+aiosqlite:")
    outlive(client(database=create_async_engine(url)))


def with_django():
    from tests.messaging import django_settings, with_django

    @axil.saga
    class Django:
        @axil.step
        @axil.retry(attempts=1)
        @axil.transaction
        def hold(self, words: str) -> None:
            with_django.note("before")
            join(start(child))
            with_django.note("after")

    def child():
        with pytest.raises(Exception, match="atomic"):
            with_django.note("child")

    django_settings.configure(URL)
    with axil.connect("memory://", services=[Django], database="django:default") as runtime:
        for _ in range(2):
            runtime.run(Django, "", timeout=60)


def under_load():
    sagas, stop, done = client(), threading.Event(), []

    def work():
        while not stop.is_set():
            book(sagas, "parent")
            done.append(2)

    def child():
        book(sagas, "child")
        sagas.close()

    book(sagas, "first")
    threads = [threading.Thread(target=work) for _ in range(3)]
    for thread in threads:
        thread.start()
    try:
        for _ in range(5):
            join(start(child))
    finally:
        stop.set()
        for thread in threads:
            thread.join()
    print(sum(done))


def in_a_step():
    global action
    sagas = client()

    def action():
        join(start(lambda: book(sagas, "child")))

    book(sagas, "parent")
    sagas.run(Calling, "", timeout=60)


def in_a_transaction():
    global action
    sagas = client()

    def action():
        def child():
            with pytest.raises(axil.InvalidState):
                axil.emit(axil.Event("lost", None))
            with pytest.raises(axil.NotConnected, match="before a fork"):
                session.execute(text("SELECT 1"))
            if URL.startswith("sqlite"):
                with pytest.raises(axil.StoreError, match="forked during a transaction"):
                    sagas.counts()
            gc.collect()

        session = axil.messaging.transaction.current.get().session
        session = getattr(session, "sync_session", session)
        join(start(child))
        with FORK.Pool(2) as pool:
            assert pool.map(abs, [-1, -2]) == [1, 2]

    for saga in Holding, HoldingLoop:
        sagas.run(saga, "", timeout=60)


def leaving_a_transaction():
    """One child returns from the method and another exits from it. Neither ends it."""

    class Service:
        @axil.transaction
        def fork(self, leave):
            note("before")
            if not os.fork():
                signal.alarm(60)
                return leave()
            assert os.wait()[1] == 0
            note("after")

    service, parent = Service(), os.getpid()
    with axil.connect(URL, services=[service]):
        for leave in sys.exit, lambda: None:
            with suppress(axil.NotConnected):
                service.fork(leave)
            if os.getpid() != parent:
                sys.exit()


def with_a_temporary_file():
    sagas = client("memory://")
    sagas.publish(axil.Event("a", None))
    if not os.fork():
        sys.exit()
    os.wait()
    sagas.publish(axil.Event("a", None))
    print(sagas._open()._parts.database.file.exists())


def holding_no_socket():
    """A child that lives on must not keep a dead parent's connections, and so its locks, open."""

    def servers():
        found = []
        for number in range(3, 200):
            with suppress(OSError), socket.fromfd(number, socket.AF_INET, 0) as copy:
                found += [peer] if isinstance(peer := copy.getpeername(), tuple) else []
        return found

    def child():
        assert servers() == []

    sagas = client()
    book(sagas, "parent")
    assert len(servers()) >= 4
    join(start(child))
    book(sagas, "parent")


globals()[NAME]()
