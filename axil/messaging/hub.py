"""One runtime's messaging. It stays dormant, with SQLAlchemy not loaded, until it is needed."""

import logging
import os
import threading
from collections.abc import AsyncIterator, Callable, Collection, Sequence
from contextlib import asynccontextmanager, suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any

import anyio
import anyio.abc

from axil.core.catalog import Catalog
from axil.core.cipher import Cipher
from axil.core.clock import Clock
from axil.core.health import LoopMonitors, supervise
from axil.core.logs import discreet_for, log
from axil.core.loops import threadsafe_scheduler
from axil.declarations import Event, binding, describe
from axil.declarations.binding import Invocation
from axil.errors import ConfigurationError, InvalidState, StoreError
from axil.messaging import calls, names, sending
from axil.messaging.consumers import Handler, consumers_of
from axil.messaging.current import READY, Row, Transaction, current
from axil.messaging.dialect import Dialect
from axil.messaging.marks import Marks
from axil.messaging.options import INBOX_TTL, Options
from axil.messaging.publishing import Publisher
from axil.messaging.starts import start_pending
from axil.messaging.storage import Storage

if TYPE_CHECKING:
    from axil.messaging.database import Database
    from axil.messaging.operations import Operations
    from axil.messaging.queues import Queues
    from axil.messaging.relay import Relay
    from axil.runtime.api import Runtime
    from axil.runtime.observers import Observers

_DORMANT_POLL = 0.5


class Hub:
    runtime: "Runtime"

    def __init__(
        self,
        options: Options,
        catalog: Catalog,
        clock: Clock,
        *,
        worker: bool,
        concurrency: int,
        lease: float,
        cipher: Cipher | None = None,
        monitors: LoopMonitors | None = None,
    ) -> None:
        self.cipher = Cipher(()) if cipher is None else cipher
        self._options, self.catalog, self.clock = options, catalog, clock
        self.worker, self.concurrency, self.lease = worker, concurrency, lease
        self.app, self.source, self.broker = options.app, options.app or "axil", options.broker
        self.message_ttl = options.message_ttl
        # A message may use up its life in the sender's database, and again in the receiver's.
        self.inbox_ttl = max(INBOX_TTL.total_seconds(), 4 * self.message_ttl)
        self.monitors = LoopMonitors() if monitors is None else monitors
        self.relay: Relay | None = None
        self.observers: Observers | None = None
        self.observer: Callable[[bytes, Event | None], None] | None = None
        """Is shown each event with its body when it is written, and the body once committed."""
        self._subscribed = 0
        self._unstored = False
        """`bind` has added a handler whose subscription may not be stored yet."""
        self._bound = anyio.Event()
        self._closed = self._draining = self._waking = False
        self._pid, self._thread = os.getpid(), threading.get_ident()
        self._soon = threadsafe_scheduler()
        self.storage = Storage(self, options)
        self.now = clock.now if options.virtual_time else self.storage.clock.now
        """The database's time. All that is stored or compared there is by this clock."""
        self.marks = Marks(self)
        self.publisher = Publisher(self)
        self.consumers = consumers_of(self)
        """By handler."""

    @property
    def _wanted(self) -> bool:
        given = self._options.database is not None or self.broker is not None
        return given or bool(self.catalog.services or self.consumers)

    @property
    def active(self) -> bool:
        return self.storage.is_open

    def on_loop(self) -> bool:
        return threading.get_ident() == self._thread

    @asynccontextmanager
    async def opened(self) -> AsyncIterator[None]:
        """Around the engine's whole life, since its steps use the database to the last."""
        with discreet_for(self.cipher):
            try:
                for _, instance in self.catalog.services:
                    binding.bind(instance, self)
                if self._options.database is not None:
                    await self.storage.prepare()  # Fails before any step has been claimed.
                yield
            finally:
                self._closed = True
                binding.unbind(self)
                with anyio.CancelScope(shield=True):
                    await self._try_to_subscribe()
                await self.storage.close()

    async def prepare(self) -> None:
        """Enough to send events, with nothing in the background."""
        if not self.storage.prepared.is_set():
            await self.storage.prepare()
        if self._wanted:
            _ = self.database
            await self.subscribe()

    async def start(self, tasks: anyio.abc.TaskGroup) -> None:
        """Once the engine is running. What it starts runs until `tasks` is cancelled."""
        await self.prepare()
        tasks.start_soon(self._follow_binds)
        if self.worker and self.active:
            relay = self._begin_relay(tasks)
            if relay.bridge is not None:
                await relay.bridge.connected()
        elif self.worker:
            tasks.start_soon(self._dormant, tasks)

    async def ready(self) -> None:
        if not self.storage.prepared.is_set():
            await self.storage.prepared.wait()

    @property
    def dialect(self) -> Dialect:
        return self.database.dialect

    @property
    def database(self) -> "Database":
        """Its first use wakes messaging, from any thread."""
        return self.storage.database

    @cached_property
    def queues(self) -> "Queues":
        from axil.messaging.queues import Queues

        return Queues(self.dialect, self.app, self.cipher)

    @cached_property
    def operations(self) -> "Operations":
        from axil.messaging.operations import Operations

        return Operations(self.queues)

    def _subscriptions(self) -> dict[str, Collection[str]]:
        wanted = {consumer.queue: consumer.types for consumer in self.consumers.values()}
        if self.broker is not None:
            wanted[names.queue_of(self.app, names.BROKER)] = [names.EVERY_TYPE]
        return wanted

    async def subscribe_bound(self) -> None:
        """So that a handler gets the events that this process sends after binding it."""
        if self._unstored:
            await self.subscribe()
            self._unstored = len(self._subscriptions()) != self._subscribed

    async def _try_to_subscribe(self) -> None:
        try:
            await self.subscribe_bound()
        except StoreError as error:
            log(logging.ERROR, "The subscriptions of a bound instance are not stored: %s", error)

    async def _follow_binds(self) -> None:
        while True:
            await self._bound.wait()
            self._bound = anyio.Event()
            await self._try_to_subscribe()

    async def subscribe(self) -> None:
        """Store the subscriptions, if there are new ones."""
        wanted = self._subscriptions()
        if len(wanted) == self._subscribed:
            return
        await self.database.run(self.queues.subscribe, wanted, self.now())
        self._subscribed = len(wanted)
        if self.broker is not None or not self.worker:
            return
        if names.EVERY_TYPE in await self.database.run(self.queues.subscribers, write=False):
            message = (
                "This database sends its events through a broker, and this worker has no broker=. "
                "If the broker is gone for good, call unsubscribe(%r) with its app"
            )
            log(logging.WARNING, message, names.BROKER)

    async def _dormant(self, tasks: anyio.abc.TaskGroup) -> None:
        """Wake when this process uses messaging, or another leaves work in the outbox."""

        storage = self.storage

        async def watch() -> None:
            while True:
                with anyio.move_on_after(_DORMANT_POLL):
                    return await storage.needed.wait()
                if await storage.has_work():
                    return
                self.monitors["relay"].worked()

        if storage.can_peek:
            await supervise(self.monitors["relay"], watch)
        else:
            await storage.needed.wait()
        if not self._draining:
            self._begin_relay(tasks)

    def _begin_relay(self, tasks: anyio.abc.TaskGroup) -> "Relay":
        from axil.messaging.relay import Relay

        self.storage.stop_peeking()
        self.relay = Relay(self)
        tasks.start_soon(self.relay.run)
        return self.relay

    async def drain(self, grace: float) -> None:
        self._draining = True
        if self.relay is not None:
            await self.relay.drain(grace)

    def wake(self) -> None:
        """From any thread."""
        if self.relay is not None and not self._waking:
            self._waking = True
            with suppress(RuntimeError):  # The loop has ended.
                self._soon(self._wake, self.relay)

    def _wake(self, relay: "Relay") -> None:
        self._waking = False
        relay.wake()

    def wrote(self, rows: Sequence[Row]) -> None:
        self.wake()
        if self.observer is not None:
            self.routed([row.body for row in rows if row.state == READY])

    def routed(self, bodies: Sequence[bytes]) -> None:
        if self.observer is not None:
            for body in bodies:
                self.observer(body, None)

    def bind(self, instance: object) -> None:
        if isinstance(instance, type):
            raise ConfigurationError(f"bind() takes an instance, as in {instance.__name__}().")
        methods = describe(instance).methods
        _ = self.database
        binding.bind(instance, self)
        new = [m for m in methods if m.on_event is not None and m.name not in self.consumers]
        # Replaced whole, since the relay may be reading it on another thread.
        self.consumers = self.consumers | {m.name: Handler(self, m, instance) for m in new}
        if not new:
            return
        if (
            self.on_loop() or self.joined() is not None
        ):  # Waiting here could block the lock's holder.
            self._unstored = True
            self._soon(lambda: self._bound.set())
        else:
            self.database.run_here(self.queues.subscribe, self._subscriptions(), self.now())

    def rank(self) -> int:
        return 0 if self._closed or self._pid != os.getpid() else 3 if self.joined() else 2

    def call(self, invocation: Invocation) -> Any:
        return calls.call(self, invocation)

    async def call_async(self, invocation: Invocation) -> Any:
        return await calls.call_async(self, invocation)

    def joined(self) -> Transaction | None:
        """The open transaction of this runtime that the caller is in."""
        found = current.get()
        if found is None or found.hub is not self:
            return None
        if found.open:
            return found
        found.refuse_stragglers()
        return None

    def refuse_in_transaction(self, method: str) -> None:
        if current.get() is not None and self.joined() is not None:
            raise InvalidState(
                f"{method}() cannot be called inside a transaction, which could roll back after it "
                "or block it. Call it afterwards. start() and publish() do join a transaction."
            )

    atomic_step, check_step = calls.atomic_step, calls.check_step
    row_of, write, write_async = sending.row_of, sending.write, sending.write_async

    async def settle(self, id: str) -> bool:
        """Carry out a committed start of this run now. False if there can be none to find."""
        if self.joined() is not None or self.storage.identity is None or not self.catalog.sagas:
            return False
        if self.active or await self.storage.has_start(id):
            await start_pending(self, id)
        return True  # Even if there was none, since a relay may have just been quicker.

    async def forget_runs(self, ids: Collection[str]) -> None:
        """Remove the marks of runs that have been purged."""
        if self.storage.identity is not None and ids:
            await self.marks.forget(ids)
