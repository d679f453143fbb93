"""The real engine on a memory store, in virtual time."""

import math
import time
import weakref
from collections.abc import Awaitable, Iterable
from datetime import UTC, datetime, timedelta
from typing import Any, TypeVar, cast

import anyio
import anyio.lowlevel
import attrs

from axil.core import arguments
from axil.core.caller import Attempt, acting
from axil.core.views import Run
from axil.declarations import Event
from axil.errors import Blocked
from axil.messaging import wire
from axil.native import NativeEngine
from axil.runtime.api import Runtime
from axil.runtime.blocking import BlockingRuntime, derive
from axil.runtime.connection import Connection, connect
from axil.runtime.host import RuntimeHost
from axil.testing.clock import VirtualClock

T = TypeVar("T")

_FOREVER = timedelta(days=36_500)
_QUIET_TURNS = 12
"""Turns of the event loop without any activity. A wake-up crosses fewer tasks than this."""
_REAL_PAUSE = 0.001


class VirtualRuntime(Runtime):
    """Time moves only in `advance`, and while the test is in `run` or `wait`."""

    patience = 1.0
    """Real seconds after which a step that has not returned is taken to hang."""

    def __init__(self, host: RuntimeHost) -> None:
        super().__init__(host)
        self._virtual, self._clock = host, cast(VirtualClock, host.settings.clock)
        self._moving = anyio.Lock()
        self._seen: weakref.WeakKeyDictionary[Attempt, float] = weakref.WeakKeyDictionary()
        self._written: dict[bytes, Event] = {}
        self._events: dict[bytes, Event] = {}
        host.messaging.listener = self._observe

    def _observe(self, body: bytes, written: Event | None) -> None:
        if written is not None:
            self._written[body] = written
        elif body not in self._events:
            sent = wire.load(self._revealed(body))
            own = self._written.pop(body, None)
            payload = sent.payload() if own is None else own.payload
            self._events[body] = attrs.evolve(sent.head, payload=payload)

    def _revealed(self, body: bytes) -> bytes:
        try:
            return wire.reveal(body, self._virtual.settings.cipher)
        except Blocked:
            return body

    @property
    def events(self) -> list[Event]:
        """Those committed so far, in order. One written with `using=` is here after `drain`."""
        return list(self._events.values())

    @property
    def now(self) -> datetime:
        return datetime.fromtimestamp(self._clock.now(), UTC)

    async def drain(self) -> None:
        """Do everything that can be done without time passing."""
        worker, quiet = cast(NativeEngine, self._virtual.engine).worker, 0
        while quiet < _QUIET_TURNS:
            await anyio.lowlevel.checkpoint()
            quiet = quiet + 1 if worker.idle else 0
            if quiet == _QUIET_TURNS and (self._calls_under_way() or await self._delivering()):
                await anyio.sleep(_REAL_PAUSE)
                quiet = 0

    async def _delivering(self) -> bool:
        messaging = self._virtual.messaging
        if not (messaging.active and self._virtual.settings.worker):
            return False
        if messaging.relay is None or await messaging.relay.look():
            return True
        now, worker = time.monotonic(), cast(NativeEngine, self._virtual.engine).worker
        claims = messaging.relay.working.values()
        handling = any(now - claim.began < self.patience for claim in claims)
        return handling or not worker.idle or self._calls_under_way()

    def _calls_under_way(self) -> bool:
        executors, now = (
            cast(NativeEngine, self._virtual.engine).worker.executors.values(),
            time.monotonic(),
        )
        ages = [now - self._seen.setdefault(a, now) for e in executors for a in e.calls.values()]
        return any(age < self.patience for age in ages)

    async def advance(self, duration: float | timedelta) -> None:
        """Let time pass. Each timer on the way fires at its own time, and its work is done."""
        until = self._clock.now() + arguments.duration(duration, "The duration")
        async with self._moving:
            await self.drain()
            while self._clock.now() < until:
                self._clock.set(min(self._next_timer(), until))
                await self.drain()

    def _next_timer(self) -> float:
        scheduler = cast(NativeEngine, self._virtual.engine).worker.scheduler
        timers = (self._clock.next_timeout, scheduler.next_due, *scheduler.alarms.values())
        if (relay := self._virtual.messaging.relay) is not None:
            timers += (relay.next_due,)
        now = self._clock.now()
        horizon = now + _FOREVER.total_seconds() / 2  # Beyond it are only leases.
        return min((due for due in timers if now < due < horizon), default=math.inf)

    async def run(
        self,
        saga: type | str,
        input: Any = None,
        *,
        id: str | None = None,
        timeout: float | timedelta | None = None,
    ) -> Run:
        return await self._skipping_time(super().run(saga, input, id=id, timeout=timeout))

    async def wait(self, id: str, *, timeout: float | timedelta | None = None) -> Run:
        return await self._skipping_time(super().wait(id, timeout=timeout))

    async def _skipping_time(self, waiting: Awaitable[T]) -> T:
        if isinstance(acting.get(), Attempt):  # It is a step that waits, and not the test.
            return await waiting
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self._skip)
            try:
                return await waiting
            except Exception as error:
                failure = error  # Raised below, where the task group does not wrap it.
            finally:
                tasks.cancel_scope.cancel()
        raise failure

    async def _skip(self) -> None:
        while not self._virtual.closed:
            async with self._moving:
                await self.drain()
                if (due := self._next_timer()) < math.inf:
                    self._clock.set(due)
                    continue
            await anyio.sleep(_REAL_PAUSE)  # Only another task or a slow step can move the run now.


class BlockingVirtualRuntime(BlockingRuntime):
    def __init__(self, runtime: VirtualRuntime) -> None:
        super().__init__(lambda: runtime)
        self._virtual = runtime

    advance = derive(VirtualRuntime.advance)
    drain = derive(VirtualRuntime.drain)

    @property
    def now(self) -> datetime:
        return self._virtual.now

    @property
    def events(self) -> list[Event]:
        return self._virtual.events


class VirtualConnection:
    """`async with` gives a `VirtualRuntime`, and `with` its blocking form."""

    def __init__(self, connection: Connection, patience: float) -> None:
        messaging = attrs.evolve(connection.config.messaging, now=connection.config.clock.now)
        config = attrs.evolve(connection.config, messaging=messaging, runtime_type=VirtualRuntime)
        self._connection, self._patience = Connection(config), patience

    def _opened(self) -> VirtualRuntime:
        runtime = self._connection.host and self._connection.host.runtime
        assert isinstance(runtime, VirtualRuntime)
        runtime.patience = self._patience
        return runtime

    async def __aenter__(self) -> VirtualRuntime:
        await self._connection.__aenter__()
        return self._opened()

    async def __aexit__(self, *exception: Any) -> None:
        await self._connection.__aexit__(*exception)

    def __enter__(self) -> BlockingVirtualRuntime:
        self._connection.__enter__()
        return BlockingVirtualRuntime(self._opened())

    def __exit__(self, *exception: Any) -> None:
        self._connection.__exit__(*exception)


def runtime(
    services: Iterable[object] = (),
    database: object = None,
    *,
    patience: float = 1.0,
    **options: Any,
) -> VirtualConnection:
    """A runtime in virtual time. Other options are those of `axil.connect`.

    Virtual time waits for steps that are really working, but for no more than `patience` real
    seconds. Then a step is taken to hang, and its timeout can fire.
    """
    fixed: dict[str, Any] = {"clock": VirtualClock(), "lease": _FOREVER, "drain": 0}
    connection = connect("memory://", services=services, database=database, **fixed | options)
    return VirtualConnection(connection, patience)
