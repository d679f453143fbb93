"""Cancelling users' code as its own event loop would, for a timeout, a drain or a lost run.

On trio that is a cancel scope. On asyncio, anyio's scopes cancel a task again at every await. Code
that is written for asyncio does not expect that: its `finally` blocks break off, and its database
driver never gets to cancel the query, which may then take effect after its undo. A bare
`Task.cancel()` would not do either, since it breaks into anyio's shields, and so into commits.
"""

import asyncio
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from functools import partial
from typing import Any, Protocol, Self

import anyio
import anyio.lowlevel
import sniffio

from axil.core.clock import Clock, Timer

CLEANUP = 10.0
"""Real seconds for which cancelled code may go on awaiting, after which each await is cancelled.

psycopg needs that long at worst: 5 s to cancel a query, and 5 s for the query to end.
"""
_REASON = "axil is cancelling the call"


class Timeout(Protocol):
    @property
    def cancel_called(self) -> bool:
        """Whether the time has run out."""


class Cancellation:
    """A block in which a task makes calls, one after another, and which others can cancel.

    Like a cancel scope it is entered once, and swallows its own cancellation. This is trio's.
    """

    __slots__ = ("_scope", "cancel_called", "spent")

    def __init__(self, scope: Callable[[], anyio.CancelScope]) -> None:
        self._scope = scope()
        self.cancel_called = False
        self.spent = False
        """No further call can be made in this block."""

    def __enter__(self) -> Self:
        self._scope.__enter__()
        return self

    def __exit__(self, *exception: Any) -> bool:
        return self._scope.__exit__(*exception)

    def cancel(self) -> None:
        """Cancel the block. A thread or a shielded scope in it is left to end first."""
        self.cancel_called = self.spent = True
        self._begin()

    def _begin(self) -> None:
        self._scope.cancel()

    def timeout(self, clock: Clock, seconds: float) -> AbstractContextManager[Timeout]:
        """Return a scope that cancels one call after `seconds`, which spends this block."""
        return clock.timeout(seconds)

    @property
    def cleaning_up(self) -> bool:
        """Whether the task has been cancelled once, and is being given time to end."""
        return False

    async def raise_if_cancelled(self) -> None:
        await anyio.lowlevel.checkpoint_if_cancelled()


class _AsyncioCancellation(Cancellation):
    """asyncio's. The task gets one `CancelledError`, and `CLEANUP` seconds later one at each await.

    The outer scope is cancelled, so that anyio picks the moment: the first await that is not
    shielded. It then calls the task's `cancel`, which is replaced until that has happened, and from
    then on the inner scope shields the task.
    """

    __slots__ = ("_bound", "_inner", "_task")

    def __init__(self, scope: Callable[[], anyio.CancelScope]) -> None:
        self._scope, self._inner = scope(), scope()
        self.cancel_called = self.spent = False
        self._task: Any = None
        self._bound: Timer | None = None

    def __enter__(self) -> Self:
        self._task = asyncio.current_task()
        self._scope.__enter__()
        self._inner.__enter__()
        if self.spent:
            self._begin()
        return self

    def __exit__(self, *exception: Any) -> bool:
        if self.spent:
            self.end()
        self._task = None
        self._inner.__exit__(*exception)
        self._scope.__exit__(*exception)
        return self.cancel_called and isinstance(exception[1], asyncio.CancelledError)

    def _begin(self) -> None:
        if self._task is not None and not self._scope.cancel_called:
            self._task.cancel = self._intercept
            self._scope.cancel(_REASON)

    def _intercept(self, msg: object = None) -> bool:
        task: asyncio.Task[Any] = self._task
        if not (isinstance(msg, str) and msg.endswith(_REASON)):
            return type(task).cancel(task, msg)  # Such as the call's own `asyncio.timeout`.
        del self._task.cancel
        self._inner.shield = True
        self._bound = task.get_loop().call_later(CLEANUP, self._insist)
        return task.cancel()  # Without anyio's message, so that no scope of the call swallows it.

    def _insist(self) -> None:
        self._bound, self._inner.shield = None, False

    def expire(self) -> None:
        self.spent = True
        self._begin()

    def end(self) -> None:
        """The cancelled call has ended, and nothing more is to be cancelled."""
        with suppress(AttributeError):  # It has been restored already.
            del self._task.cancel
        if self._bound is not None:
            self._bound.cancel()
        self._bound, self._inner.shield = None, True

    def timeout(self, clock: Clock, seconds: float) -> AbstractContextManager[Timeout]:
        return _AsyncioTimeout(self, clock, seconds)

    @property
    def cleaning_up(self) -> bool:
        return self._bound is not None

    async def raise_if_cancelled(self) -> None:
        if self.cancel_called:
            raise asyncio.CancelledError


class _AsyncioTimeout:
    """It cancels through the block, so that a timeout and a drain together still cancel once."""

    __slots__ = ("_block", "_timer", "cancel_called")

    def __init__(self, block: _AsyncioCancellation, clock: Clock, seconds: float) -> None:
        self._block, self.cancel_called = block, False
        self._timer = clock.expire_after(seconds, self)

    def expire(self) -> None:
        self.cancel_called = True
        self._block.expire()

    @property
    def cleaning_up(self) -> bool:
        return self._block.cleaning_up

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        self._timer.cancel()
        if not self.cancel_called:
            return False
        self._block.end()
        return isinstance(error, asyncio.CancelledError) and not self._block.cancel_called


def cancellations() -> Callable[[], Cancellation]:
    """Return the factory of `Cancellation` blocks for the running event loop."""
    kind = _AsyncioCancellation if sniffio.current_async_library() == "asyncio" else Cancellation
    return partial(kind, type(anyio.CancelScope()))
