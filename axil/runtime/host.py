"""Builds the parts of a runtime, and runs them from its opening to its drain."""

import logging
import os
import threading
from collections.abc import Callable
from datetime import timedelta

import anyio
import anyio.lowlevel
import attrs

from axil.core.caller import Caller
from axil.core.catalog import Catalog
from axil.core.cipher import Cipher
from axil.core.clock import Clock
from axil.core.engine import Engine, Settings
from axil.core.event_views import OutboxLag
from axil.core.health import supervise
from axil.core.logs import log
from axil.core.loops import spawn_detached
from axil.core.observer import Observer
from axil.core.threads import end_idle_threads
from axil.core.wakeup import Wakeup
from axil.errors import NotConnected
from axil.messaging.options import MessagingOptions
from axil.messaging.service import Messaging
from axil.runtime.api import Runtime, purging
from axil.runtime.blocking import BlockingRuntime
from axil.runtime.observers import ObservedCaller, Observers

_PURGE_EVERY = 60.0


@attrs.frozen(kw_only=True)
class RuntimeConfig:
    """The arguments of `connect`, checked."""

    factory: Callable[[Settings], Engine] = attrs.field(repr=False)
    catalog: Catalog
    clock: Clock
    messaging: MessagingOptions
    worker: bool
    concurrency: int
    lease: float
    drain: float = 0.0
    retention: float | None = None
    cipher: Cipher = attrs.Factory(lambda: Cipher(()))
    observers: tuple[Observer, ...] = ()
    runtime_type: type[Runtime] = Runtime


class RuntimeHost:
    """Runs an engine and its messaging in a task of their own.

    So the `with` block may be left by another task than entered it, as test fixtures do, its
    exceptions are not wrapped in groups, and cancelling it does not cancel a write.
    """

    def __init__(self, config: RuntimeConfig) -> None:
        def for_context(is_async: bool) -> Runtime | BlockingRuntime:
            return self.runtime if is_async else BlockingRuntime(lambda: self.runtime)

        self._config, self._grace = config, config.drain
        self.pid, self.thread = os.getpid(), threading.get_ident()
        self.token = anyio.lowlevel.current_token()
        self.observers = observers = (
            Observers(config.observers, encrypted=bool(config.cipher)) if config.observers else None
        )
        self.messaging = Messaging(config.messaging, config.cipher, observers)
        given = (config.catalog, config.clock, for_context, self.messaging)
        self.settings = Settings(
            catalog=config.catalog,
            caller=Caller(*given) if observers is None else ObservedCaller(observers, *given),
            clock=config.clock,
            worker=config.worker,
            concurrency=config.concurrency,
            lease=config.lease,
            cipher=config.cipher,
            moved=None if observers is None else observers.moved,
        )
        self._engine = config.factory(self.settings)
        if config.worker and config.retention is not None:
            purging(self._engine)
        self.closed = False
        self._opened, self._stop, self._ended = anyio.Event(), anyio.Event(), anyio.Event()
        self._error: BaseException | None = None
        self.runtime = config.runtime_type(self)

    @property
    def engine(self) -> Engine:
        """The engine. This raises `NotConnected` after a fork, and once the runtime is closed."""
        if self.pid != os.getpid():
            raise NotConnected(
                "This runtime was opened before a fork. Connect in the new process, or use "
                "connect(...).blocking(), which does that by itself."
            )
        if self.closed:
            raise NotConnected("This runtime is closed. Use it inside its `with` block.")
        return self._engine

    async def open(self) -> None:
        self._task = spawn_detached(self._main)
        try:
            await self._opened.wait()
        finally:
            if self.closed or not self._opened.is_set():
                await self.close(hurry=True)

    async def close(self, *, hurry: bool) -> None:
        if self.pid != os.getpid():  # A forked child leaves the runtime to its parent.
            return
        self._grace *= not hurry
        self._stop.set()
        with anyio.CancelScope(shield=True):
            await self._ended.wait()
        if self._error is not None:
            raise self._error

    async def stop_working(self) -> None:
        log(logging.INFO, "Draining: running steps have %g s to finish", self._config.drain)
        await self._drain(self._config.drain)

    async def _drain(self, grace: float) -> None:
        engine = self.engine
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self.messaging.drain, grace)
            await engine.drain(grace)

    async def _main(self) -> None:
        config, messaging = self._config, self.messaging
        try:
            async with (
                messaging.opened(self.settings, self._engine),
                self._engine.running(),
                anyio.create_task_group() as tasks,
            ):
                try:
                    await messaging.start(tasks)
                    if config.worker and config.retention is not None:
                        tasks.start_soon(self._purge_regularly, config.retention)
                    if config.worker and self.observers is not None:
                        tasks.start_soon(self.observers.watch, self._engine, self._outbox_lag)
                    self._opened.set()
                    await self._stop.wait()
                except Exception as error:  # It is caught here, before a task group wraps it.
                    self._error, self._grace = error, 0
                await self._drain(self._grace)
                tasks.cancel_scope.cancel()
        except Exception as error:
            self._error = error
        finally:
            self.closed = True
            end_idle_threads()
            self._ended.set()
            self._opened.set()

    async def _outbox_lag(self) -> OutboxLag | None:
        # Asking would activate messaging, and a worker does that once there is work to deliver.
        return await self.runtime.outbox_lag() if self.messaging.active else None

    async def _purge_regularly(self, retention: float) -> None:
        monitor, timer = self.settings.monitors["purger"], Wakeup(self.settings.clock)

        async def loop() -> None:
            while True:
                await self.runtime.purge(timedelta(seconds=retention))
                monitor.worked(again=False)
                await timer.sleep(min(max(retention / 2, 0.1), _PURGE_EVERY))

        await supervise(monitor, loop)
