"""History as it is written, replayed from the workflows of one run or of many."""

from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager, suppress

import anyio

from axil import machine
from axil.backends.temporal import listing, reading
from axil.backends.temporal.reading import Execution
from axil.backends.temporal.server import Server
from axil.backends.temporal.wire import Address
from axil.core.clock import Clock
from axil.errors import Blocked, RunNotFound
from axil.machine import Note, State

POLL = 0.25
_LAG = 60.0
"""How far visibility may be behind without a closed run being missed."""

Guard = Callable[[], AbstractAsyncContextManager[object]]
"""Around a wait that must end when the runtime closes."""


class _Follower:
    def __init__(self, guard: Guard, read: Callable[[], Awaitable[bool]]) -> None:
        """`read` adds to the notes, and is false once there will be no more."""
        self._guard, self._more = guard, read
        self._notes: deque[tuple[State, Note]] = deque()

    async def next(self) -> tuple[State, Note] | None:
        while not self._notes:
            async with self._guard():
                if not await self._more():
                    return None
        return self._notes.popleft()


class RunFollower(_Follower):
    def __init__(
        self, server: Server, guard: Guard, execution: Execution, earlier: list[Note]
    ) -> None:
        super().__init__(guard, self._read)
        self._server, self._execution = server, execution
        self._notes.extend((execution.state, note) for note in earlier)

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


class SagaFollower(_Follower):
    """Temporal has no feed, so this reads every open workflow each time that it looks."""

    def __init__(self, server: Server, guard: Guard, clock: Clock, saga: str | None) -> None:
        super().__init__(guard, self._read)
        self._server, self._clock, self._saga = server, clock, saga
        self._since = self._looked = clock.now()
        self._told: dict[Address, int | None] = {}
        """How many notes of each execution have been passed on, or `None` for all."""

    async def _read(self) -> bool:
        now, told = self._clock.now(), dict[Address, int | None]()
        closed = listing.moment(max(self._since, self._looked - _LAG))
        term = f"(ExecutionStatus = 'Running' OR CloseTime >= {closed})"
        found = await listing.executions(self._server, self._saga, term)
        fresh: list[tuple[State, Note]] = []
        for listed in sorted(found, key=lambda listed: listed.start_time):
            address = Address(listed.id, listed.run_id)
            count = told[address] = self._told.get(address, 0)
            if count is not None:
                with suppress(RunNotFound, Blocked):
                    execution = await Execution(self._server, address, notes=True).read()
                    notes = execution.notes or []
                    fresh += [(execution.state, n) for n in notes[count:] if n.at >= self._since]
                    told[address] = None if execution.closed else len(notes)
        if not fresh:
            await anyio.sleep(max(POLL, self._clock.now() - now))
        # Nothing is awaited from here on, so a reader that is cancelled loses nothing.
        self._told, self._looked = told, now
        self._notes.extend(sorted(fresh, key=lambda pair: pair[1].at))
        return True
