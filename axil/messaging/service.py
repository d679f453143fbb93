"""Opens and closes one runtime's messaging, which stays dormant until it is needed."""

import logging
import os
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Collection
from contextlib import asynccontextmanager, suppress
from typing import TYPE_CHECKING, Any

import anyio
import anyio.abc

from axil.core.caller import Attempt
from axil.core.cipher import Cipher
from axil.core.engine import Settings
from axil.core.health import supervise
from axil.core.logs import discreet_for, log
from axil.core.loops import run_inline, threadsafe_scheduler
from axil.core.runs import Runs
from axil.core.wakeup import Wakeup
from axil.declarations import CompensationSpec, StepSpec, binding, describe
from axil.errors import ConfigurationError, StoreError
from axil.machine import Call
from axil.messaging.database.storage import Storage
from axil.messaging.options import App, EventObservers, MessagingOptions, subscribed_types
from axil.messaging.transaction import joined

if TYPE_CHECKING:
    from axil.messaging.outbox import Listener
    from axil.messaging.parts import Parts
    from axil.messaging.relay import Relay

_DORMANT_POLL = 0.5


class Messaging:
    """This is the `Transactions` of the runtime's steps, and the `Interceptor` of its services."""

    def __init__(
        self, options: MessagingOptions, cipher: Cipher, observers: EventObservers | None
    ) -> None:
        self._options, self._observers = options, observers
        self._storage = storage = Storage(options)
        source = options.app or "axil"
        self.app = App(
            name=options.app,
            source=source,
            store="" if storage.beside_runs else source,
            cipher=cipher,
            now=options.now or storage.clock.now,
            message_ttl=options.message_ttl,
            has_broker=options.broker is not None,
        )
        self.listener: Listener | None = None
        """The testing tools set this before messaging is opened."""
        self.relay: Relay | None = None
        self._parts: Parts | None = None
        self._changed = Wakeup()
        """This is woken when the parts have been built, and when a handler has been bound."""
        self._closed = self._draining = self._waking = False
        self._pid, self._thread = os.getpid(), threading.get_ident()
        self._soon, self._building = threadsafe_scheduler(), threading.RLock()

    @property
    def active(self) -> bool:
        return self._parts is not None

    @property
    def parts(self) -> "Parts":
        """The first use of this, on any thread, builds the parts and so activates messaging."""
        if self._parts is None:
            from axil.messaging.parts import Parts

            with self._building:
                if self._parts is None:
                    given = (self.app, self._storage, self._settings, self._runs, self._observers)
                    self._parts = Parts(*given, self.listener, self._wake, self._thread)
                    self._soon(self._changed.wake)
        if self._storage.identity is None and self._storage.prepared.is_set():
            raise StoreError(
                "The messaging tables are missing or out of date. Connect without create=False."
            )
        return self._parts

    @asynccontextmanager
    async def opened(self, settings: Settings, runs: Runs) -> AsyncIterator[None]:
        """Enter this around the engine's whole life, since steps use the database to the last."""
        self._settings, self._runs = settings, runs
        catalog, given = settings.catalog, self._options.database is not None
        with discreet_for(self.app.cipher):
            try:
                if subscribed_types(catalog) or catalog.services or given or self.app.has_broker:
                    _ = self.parts
                for _, instance in catalog.services:
                    binding.bind(instance, self)
                if given:  # A wrong database fails here, before any step has been claimed.
                    await self._storage.prepare(worker=settings.worker)
                yield
            finally:
                self._closed = True
                binding.unbind(self)
                with anyio.CancelScope(shield=True):
                    await self._subscribe_bound()
                await self._storage.close()

    async def prepare(self) -> None:
        """Do what is needed to send events, and start nothing in the background."""
        if not self._storage.prepared.is_set():
            await self._storage.prepare(worker=self._settings.worker)
        if self.active:
            await self.parts.subscriptions.store()

    async def start(self, tasks: anyio.abc.TaskGroup) -> None:
        """Call this once the engine is running. What it starts runs until `tasks` is cancelled."""
        await self.prepare()
        tasks.start_soon(self._follow_binds)
        if self._settings.worker and self.active:
            if (bridge := self._start_relay(tasks).bridge) is not None:
                await bridge.connected()
        elif self._settings.worker:
            tasks.start_soon(self._dormant, tasks)

    async def _dormant(self, tasks: anyio.abc.TaskGroup) -> None:
        """Start the relay once this process uses messaging, or another adds to the outbox."""
        monitors = self._settings.monitors

        async def watch() -> None:
            while not self.active:
                await self._changed.sleep(_DORMANT_POLL)
                if self.active or await self._storage.has_work():
                    return
                monitors["relay"].worked()

        if self._storage.identity is not None:
            await supervise(monitors["relay"], watch)
        while self._storage.identity is None:  # It has no tables, or none until they are needed.
            await self._changed.sleep()
        if not self._draining:
            self._start_relay(tasks)

    def _start_relay(self, tasks: anyio.abc.TaskGroup) -> "Relay":
        self._storage.disconnect()
        self.relay = self.parts.relay(self._options.broker)
        tasks.start_soon(self.relay.run)
        return self.relay

    async def drain(self, grace: float) -> None:
        self._draining = True
        if self.relay is not None:
            await self.relay.drain(grace)

    def _wake(self) -> None:
        """Wake the relay, from any thread."""

        def wake(relay: "Relay") -> None:
            self._waking = False
            relay.wakeup.wake()

        if self.relay is not None and not self._waking:
            self._waking = True
            with suppress(RuntimeError):  # The loop has ended.
                self._soon(wake, self.relay)

    def bind(self, instance: object) -> None:
        if isinstance(instance, type):
            raise ConfigurationError(f"bind() takes an instance, as in {instance.__name__}().")
        methods, parts = describe(instance).methods, self.parts
        binding.bind(instance, self)
        subscriptions = parts.subscriptions
        if not (
            new := [m for m in methods if m.on_event and m.name not in subscriptions.consumers]
        ):
            return
        subscriptions.add([parts.handler(method, instance) for method in new])
        if parts.database.on_loop() or joined(self.app):  # Waiting could block the lock's holder.
            subscriptions.has_unstored = True
            self._soon(self._changed.wake)
        else:
            run_inline(subscriptions.store(blocking=True))

    async def _follow_binds(self) -> None:
        while True:
            ticket = self._changed.ticket()
            await self._subscribe_bound()
            await self._changed.sleep(ticket=ticket)

    async def _subscribe_bound(self) -> None:
        try:
            if self._parts is not None:
                await self._parts.subscriptions.store_bound()
        except StoreError as error:
            log(logging.ERROR, "The subscriptions of a bound instance are not stored: %s", error)

    def rank(self) -> int:
        return 0 if self._closed or self._pid != os.getpid() else 3 if joined(self.app) else 2

    def call(self, invocation: binding.Invocation) -> Any:
        return run_inline(self.parts.calls.call(invocation, is_async=False))

    async def call_async(self, invocation: binding.Invocation) -> Any:
        return await self.parts.calls.call(invocation, is_async=True)

    def atomic_step(
        self,
        attempt: Attempt,
        spec: StepSpec | CompensationSpec,
        arguments: Callable[[], dict[str, Any]],
    ) -> Callable[[], Awaitable[bytes]]:
        return (self._parts or self.parts).calls.atomic_step(attempt, spec, arguments)

    async def check_step(self, call: Call, *, waits: bool) -> bytes | None:
        return await self.parts.calls.check_step(call, waits=waits)

    async def start_pending(self, id: str) -> bool:
        """Carry out a committed start of this run now. Return False if there can be none."""
        if joined(self.app) or self._storage.identity is None or not self._settings.catalog.sagas:
            return False
        if self.active or await self._storage.has_start(id, stay=self._settings.worker):
            await self.parts.starts.start_all(id)
        return True  # Even if no start was found, a relay may have just been quicker.

    async def forget_runs(self, ids: Collection[str]) -> None:
        """Remove the receipts of runs that have been purged."""
        if self._storage.identity is not None and ids:
            await self.parts.calls.forget_runs(ids)
