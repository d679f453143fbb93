"""`connect`, and the ways to open what it returns."""

import atexit
import os
import sys
import threading
from collections.abc import Iterable
from concurrent.futures import Future
from contextlib import ExitStack
from datetime import timedelta
from functools import partial
from types import TracebackType
from typing import Any

import anyio
import anyio.from_thread
import anyio.to_thread

from axil.core import arguments
from axil.core.catalog import Catalog
from axil.core.cipher import Cipher
from axil.core.clock import Clock
from axil.core.observer import Observer
from axil.core.urls import choose_url, find_factory
from axil.declarations import binding
from axil.errors import ConfigurationError, NotConnected
from axil.messaging import options as messaging
from axil.messaging.broker import Broker
from axil.runtime.api import Runtime
from axil.runtime.blocking import BlockingRuntime
from axil.runtime.host import RuntimeConfig, RuntimeHost
from axil.runtime.observers import checked

_MIN_LEASE = 0.05


def connect(
    url: str | None = None,
    *,
    services: Iterable[object] = (),
    worker: bool = True,
    concurrency: int = 200,
    lease: float | timedelta = 8.0,
    drain: float | timedelta = 25.0,
    database: object = None,
    broker: str | Broker | None = None,
    app: str | None = None,
    message_ttl: float | timedelta = messaging.MESSAGE_TTL,
    encryption_keys: Iterable[str | bytes] | None = None,
    retention: float | timedelta | None = None,
    observers: Iterable[Observer] = (),
    create: bool = True,
    clock: Clock | None = None,
    **options: Any,
) -> "Connection":
    """Check the services and choose a backend. Nothing is opened until the result is entered.

    `url` defaults to `$AXIL_URL`, and then to `sqlite:///axil.db`. `services` holds instances, or
    classes that need no arguments. With `worker=False` this process runs no steps.

    `concurrency` is how many steps it runs at once. `lease` is how long its runs wait for another
    worker if it dies. `drain` is how long running steps get when it shuts down: by default, a
    little less than Kubernetes allows a pod.

    `encryption_keys`, newest first, encrypt inputs, results, errors and payloads; they default to
    `$AXIL_ENCRYPTION_KEYS`. A worker with a `retention` deletes runs that ended that long ago.
    `observers`, such as `axil.otel.OpenTelemetry()`, are told of runs, attempts and events.

    `database` is where transactions and events are, if not in the runtime's own database: a URL,
    an engine, a sessionmaker or `"django:<alias>"`. `broker` carries events between databases, and
    `app` names this service there. An event that is undelivered after `message_ttl` becomes a dead
    letter. With `create=False` no database or table is created or migrated. Other options go to the
    backend.
    """
    url = choose_url(url)
    if (lease := arguments.duration(lease, "lease")) < _MIN_LEASE:
        raise ConfigurationError(f"lease is at least {_MIN_LEASE} s, not {lease:g}.")
    config = RuntimeConfig(
        factory=partial(find_factory(url, options, create=create), url, **options),
        catalog=Catalog(services, worker=worker),
        clock=clock or Clock(),
        drain=arguments.duration(drain, "drain"),
        messaging=messaging.check(
            url, database, broker, app, message_ttl, options.get("schema"), create
        ),
        retention=None if retention is None else arguments.duration(retention, "retention"),
        observers=checked(observers),
        cipher=Cipher(encryption_keys),
        worker=worker,
        concurrency=arguments.count(concurrency, "concurrency"),
        lease=lease,
    )
    return Connection(config)


class Connection:
    """`async with` gives a `Runtime`; `with` and `blocking()` give a `BlockingRuntime`."""

    def __init__(self, config: RuntimeConfig) -> None:
        self.config, self.url, self.worker = config, config.messaging.url, bool(config.worker)
        self.host: RuntimeHost | None = None
        """The parts of the runtime while it is open, for axil's own tools."""
        self._thread = ExitStack()

    async def __aenter__(self) -> Runtime:
        if self.host is not None:
            raise NotConnected("This connection is already open. Call connect() again for another.")
        host = RuntimeHost(self.config)
        await host.open()
        self.host = host
        return host.runtime

    async def __aexit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        host, self.host = self.host, None
        if host is not None:
            # Whoever cancels or interrupts wants out now. The next worker repeats what was cut off.
            await host.close(hurry=not isinstance(error, Exception | SystemExit | None))

    def __enter__(self) -> BlockingRuntime:
        runtime = self._open_in_thread(self._thread)
        return BlockingRuntime(lambda: runtime)

    def __exit__(self, *exception: Any) -> None:
        self._thread.__exit__(*exception)

    def _open_in_thread(self, owner: ExitStack) -> Runtime:
        # A plain thread, since a portal is finalised in a forked child too, and would wait there.
        opened: Future[Runtime] = Future()
        closed: Future[None] = Future()
        exception: list[Any] = []
        pid, stop = os.getpid(), anyio.Event()

        async def main() -> None:
            try:
                opened.set_result(await self.__aenter__())
                await stop.wait()
                await self.__aexit__(*exception)
                closed.set_result(None)
            except BaseException as error:
                (closed if opened.done() else opened).set_exception(error)

        def close(*raised: Any) -> None:
            if pid == os.getpid():
                exception.extend(raised)
                anyio.from_thread.run_sync(stop.set, token=runtime._host.token)
                thread.join()
                closed.result()

        thread = threading.Thread(target=anyio.run, args=(main,), name="axil", daemon=True)
        thread.start()
        runtime = opened.result()
        owner.push(close)
        return runtime

    def blocking(self) -> "LazyRuntime":
        """A thread-safe client for WSGI servers. It opens on first use, and again after a fork."""
        return LazyRuntime(self)


class LazyRuntime(BlockingRuntime):
    """A `BlockingRuntime` that needs no `with`. It drains when the process exits."""

    def __init__(self, connection: Connection) -> None:
        super().__init__(self._open)
        self._connection, self._stack = connection, ExitStack()
        # By process id. A fork can copy a lock while it is held, so each process has its own.
        self._locks: dict[int, threading.Lock] = {}
        self._runtimes: dict[int, Runtime] = {}
        for _, instance in connection.config.catalog.services:
            binding.bind(instance, _Opener(self))

    def _open(self) -> Runtime:
        pid = os.getpid()
        with self._locks.setdefault(pid, threading.Lock()):
            if pid not in self._runtimes:
                self._connection.host = None
                self._runtimes[pid] = self._connection._open_in_thread(self._stack)
                atexit.register(self.close)
            return self._runtimes[pid]

    def close(self) -> None:
        """Drain and close now. The next use opens it again."""
        atexit.unregister(self.close)
        last = getattr(sys, "last_value", None)  # What ended the program, if anything has.
        if isinstance(last, KeyboardInterrupt) and not threading.main_thread().is_alive():
            self._stack.__exit__(KeyboardInterrupt, last, None)
        self._stack.close()
        self._runtimes.pop(os.getpid(), None)


class _Opener:
    """Makes the call of a service's method count as the first use of a `LazyRuntime`."""

    def __init__(self, runtime: LazyRuntime) -> None:
        self._open = runtime._open

    def rank(self) -> int:
        return 1

    def call(self, invocation: binding.Invocation) -> Any:
        return self._open()._messaging.call(invocation)

    async def call_async(self, invocation: binding.Invocation) -> Any:
        return await (await anyio.to_thread.run_sync(self._open))._messaging.call_async(invocation)
