"""Fibers take turns, so that the schedule, and not the event loop, orders parallel calls.

A call runs in a real task and its awaits reach the real loop. But when an await is over, the call
is parked until it is given the turn again. So only one call runs at a time, on asyncio and on trio.
"""

import contextvars
import time
import types
from collections.abc import Awaitable, Callable, Coroutine, Generator, Iterator
from contextlib import contextmanager
from typing import Any

import anyio
import anyio.lowlevel
from anyio.abc import TaskGroup

_QUIET_TURNS = 12
"""A wake-up that needs no real time takes fewer turns of the event loop than this."""
_FREE_TURNS = 4
"""A call that runs alone passes this many awaits unparked. After that it may be polling."""
_LIBRARIES = ("asyncio.", "anyio.", "trio.")
_NEEDS_ANOTHER_TASK = frozenset({"acquire", "wait", "get", "put", "receive", "send"})

_current: contextvars.ContextVar["Fiber | None"] = contextvars.ContextVar("activity", default=None)


class Fiber:
    """One call, answer or delivery in progress, which runs only when it has the turn."""

    def __init__(self, scheduler: "FiberScheduler", name: str, subject: str) -> None:
        self._scheduler, self.name, self.subject = scheduler, name, subject
        self.gate: anyio.Event | None = None
        """The event that resumes the fiber while it is parked, and otherwise `None`."""
        self.done = False
        self.waiting_for_run = False
        """Whether the fiber waits for another run, so that only the schedule can move it."""
        self.hung = False
        self.turns = 0
        self.spent = 0.0
        """The real seconds for which the case has waited for this fiber."""
        self._body: Coroutine[Any, Any, Any] | None = None

    @property
    def away(self) -> bool:
        return not (self.done or self.gate or self.waiting_for_run)

    @property
    def blocked(self) -> bool:
        """Whether the fiber waits on a lock, event or queue, and not a sleep, thread or socket."""
        link: Any = self._body
        while (frame := getattr(link, "cr_frame", None)) is not None:
            ours = frame.f_globals.get("__name__", "").startswith(_LIBRARIES)
            if ours and frame.f_code.co_name in _NEEDS_ANOTHER_TASK:
                return True
            link = link.cr_await
        return False

    @types.coroutine
    def in_turns(self, body: Coroutine[Any, Any, Any]) -> Generator[Any, Any, Any]:
        """`await body`, but park each time that the loop resumes it."""
        self._body = body
        resume: Callable[[Any], Any] = body.send
        value = None
        while True:
            try:
                request = resume(value)
            except StopIteration as stop:
                return stop.value
            try:
                try:
                    resume, value = body.send, (yield request)
                except Exception as error:
                    resume, value = body.throw, error
                if self.turns < _FREE_TURNS and not self.hung and self._scheduler.runs_alone(self):
                    self.turns += 1
                    self.notify()
                else:
                    yield from self._park().__await__()
            except BaseException as error:  # A cancellation, which must not wait for a turn.
                resume, value = body.throw, error

    async def _park(self) -> None:
        if self._scheduler.closed:
            return
        self.gate, self.hung = anyio.Event(), False
        self._scheduler.notify()
        try:
            # The body's own await is over, so a cancellation is for its next one.
            with anyio.CancelScope(shield=True):
                await self.gate.wait()
        finally:
            self.gate = None

    def notify(self) -> None:
        self._scheduler.notify()


@contextmanager
def waiting_for_run() -> Iterator[Callable[[], None]]:
    """Give up the turn while waiting for a run. Call the yielded function when the wait ends."""
    fiber = _current.get()

    def mark(standing: bool = False) -> None:
        if fiber is not None:
            fiber.waiting_for_run = standing
            fiber.notify()

    mark(True)
    try:
        yield mark
    finally:
        mark()


class FiberScheduler:
    def __init__(
        self, tasks: TaskGroup, patience: float, runs_alone: Callable[[Fiber], bool]
    ) -> None:
        self._tasks, self.patience, self.runs_alone = tasks, patience, runs_alone
        self.live: list[Fiber] = []
        self.closed = False
        self._changed: anyio.Event | None = None
        self._error: Exception | None = None

    def start(self, name: str, subject: str, work: Callable[[Fiber], Awaitable[None]]) -> Fiber:
        fiber = Fiber(self, name, subject)
        self.live.append(fiber)
        self._tasks.start_soon(self._run, fiber, work, name=name)
        return fiber

    async def _run(self, fiber: Fiber, work: Callable[[Fiber], Awaitable[None]]) -> None:
        _current.set(fiber)
        try:
            await work(fiber)
        except Exception as error:
            self._error = error  # Raised by `settle`, where the task group does not wrap it.
        finally:
            fiber.done = True
            self.live.remove(fiber)
            self.notify()

    def resume(self, fiber: Fiber) -> None:
        gate, fiber.gate = fiber.gate, None
        fiber.turns += 1
        if gate is not None:
            gate.set()

    def notify(self) -> None:
        if self._changed is not None:
            self._changed.set()

    async def settle(self) -> None:
        """Return once each call has ended, is parked, needs another to go on, or seems to hang."""
        turns, began = 0, time.monotonic()
        before = moving = away = [fiber for fiber in self.live if fiber.away]
        while away:
            if away != before:  # What one call did may have woken another.
                turns, before = 0, away
            if turns < _QUIET_TURNS:
                turns += 1
                await anyio.lowlevel.checkpoint()
            elif not (working := [fiber for fiber in away if not (fiber.hung or fiber.blocked)]):
                break
            elif await self.changed(self.patience):
                turns = 0
            else:
                for fiber in working:
                    fiber.hung = True
            away = [fiber for fiber in self.live if fiber.away]
        for fiber in moving:
            fiber.spent += 0 if fiber.away else time.monotonic() - began
        if self._error is not None:
            raise self._error

    async def changed(self, seconds: float) -> bool:
        """Wait up to these real seconds, and return whether any fiber parked or ended."""
        self._changed = changed = anyio.Event()
        with anyio.move_on_after(seconds):
            await changed.wait()
        return changed.is_set()

    def close(self) -> None:
        self.closed = True
        if self.live:
            self._tasks.cancel_scope.cancel()
        for fiber in self.live:
            self.resume(fiber)
