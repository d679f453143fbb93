"""History as it is written, replayed from the workflows of one run or of many."""

from collections import deque
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, suppress

import anyio

from axil import machine
from axil.backends.temporal import listing, reading
from axil.backends.temporal.reading import Execution
from axil.backends.temporal.server import TemporalServer
from axil.backends.temporal.wire import ExecutionId
from axil.core.clock import Clock
from axil.errors import Blocked, RunNotFound
from axil.machine import Note, State

POLL = 0.25
_LAG = 60.0
"""How far visibility may be behind without a closed run being missed."""

Guard = Callable[[], AbstractAsyncContextManager[object]]
"""Returns a context that ends the wait inside it when the runtime closes."""


class _HistoryFollower:
    def __init__(self, server: TemporalServer, guard: Guard) -> None:
        self._server, self._guard = server, guard
        self._notes: deque[tuple[State, Note]] = deque()

    async def next(self) -> tuple[State, Note] | None:
        while not self._notes:
            async with self._guard():
                if not await self._read():
                    return None
        return self._notes.popleft()

    async def _read(self) -> bool:
        """Add to the notes. Returns false once there will be no more."""
        raise NotImplementedError


class RunHistoryFollower(_HistoryFollower):
    def __init__(self, server: TemporalServer, guard: Guard, execution: Execution) -> None:
        super().__init__(server, guard)
        self._execution = execution

    async def _read(self) -> bool:
        execution = self._execution
        if execution.notes:
            self._notes.extend((execution.state, note) for note in execution.notes)
            execution.notes.clear()
        elif execution.state.status in machine.ENDED:
            return False
        elif not execution.closed:
            await execution.read_on()
        elif later := await reading.successor(self._server, execution, notes=True):
            self._execution = later
        else:
            await anyio.sleep(POLL)
        return True


class SagaHistoryFollower(_HistoryFollower):
    """Temporal has no feed, so this reads every open workflow each time that it looks."""

    def __init__(
        self, server: TemporalServer, guard: Guard, clock: Clock, saga: str | None
    ) -> None:
        super().__init__(server, guard)
        self._clock, self._saga = clock, saga
        self._since = self._looked = clock.now()
        self._delivered: dict[ExecutionId, int | None] = {}
        """How many notes of each execution have been passed on, or `None` for all."""

    async def _read(self) -> bool:
        now, delivered = self._clock.now(), dict[ExecutionId, int | None]()
        closed = listing.moment(max(self._since, self._looked - _LAG))
        term = f"(ExecutionStatus = 'Running' OR CloseTime >= {closed})"
        found = await listing.executions(self._server, self._saga, term)
        fresh: list[tuple[State, Note]] = []
        for listed in sorted(found, key=lambda listed: listed.start_time):
            address = ExecutionId(listed.id, listed.run_id)
            count = delivered[address] = self._delivered.get(address, 0)
            if count is not None:
                with suppress(RunNotFound, Blocked):
                    execution = await Execution(self._server, address, notes=True).read()
                    notes = execution.notes or []
                    fresh += [(execution.state, n) for n in notes[count:] if n.at >= self._since]
                    delivered[address] = None if execution.closed else len(notes)
        if not fresh:
            await anyio.sleep(max(POLL, self._clock.now() - now))
        # Nothing is awaited from here on, so a reader that is cancelled loses nothing.
        self._delivered, self._looked = delivered, now
        self._notes.extend(sorted(fresh, key=lambda pair: pair[1].at))
        return True
