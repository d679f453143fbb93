"""The tasks on which one run's calls are made. A run without branches stays on one."""

import contextvars
import logging
from typing import TYPE_CHECKING

from axil.machine import Cut
from axil.native.tasks import Signal, fire
from axil.runtime.caller import Attempt
from axil.runtime.cancellation import Cancellation
from axil.runtime.logs import log

if TYPE_CHECKING:
    from axil.native.driver import Driver

_WRITES_IN_A_ROW = 8
"""Neither a call nor a write need suspend, so after this many a lane lets other tasks run."""


class Lanes:
    """Each call that is launched ends in `driver.finish`, with its outcome or a `Cut`."""

    __slots__ = ("_idle", "_next", "_parked", "_scopes")

    def __init__(self) -> None:
        self._scopes: dict[Cancellation, None] = {}
        # At most one lane is parked between calls. It writes, or sleeps until `_idle` wakes it,
        # and then makes the `_next` call or ends.
        self._parked = False
        self._idle: Signal | None = None
        self._next: Attempt | None = None

    def launch(self, driver: "Driver", attempt: Attempt | None) -> None:
        """Without an attempt, the lane begins by having the driver's events stored."""
        if self._parked and self._next is None:
            self._next = attempt
            if self._idle is not None:
                fire(self._idle)
        else:
            scope = driver.worker.scope()
            driver.worker.spawner.start(scope, self._lane, driver, scope, attempt)

    def interrupt(self) -> None:
        """Cancel the running calls. A thread runs on, and its outcome still counts."""
        for scope in self._scopes:
            scope.cancel()

    def dismiss(self) -> None:
        fire(self._idle)

    async def _lane(self, driver: "Driver", scope: Cancellation, attempt: Attempt | None) -> None:
        worker, context, writes = driver.worker, contextvars.copy_context(), 0
        writer, last = worker.writer, False
        with scope:
            self._scopes[scope] = None
            try:
                while not (driver.gone or worker.aborting or scope.spent):
                    if attempt is not None:
                        last = driver.journal.state.left == 1 and attempt.call.item is None
                        attempt.cancellation = scope
                        driver.finish(attempt, await worker.caller.run(attempt))
                        attempt = None
                    if self._parked or driver.gone or scope.spent:
                        break
                    if contextvars.copy_context() != context:
                        break  # What a step sets must not reach the next, as after a restart.
                    self._parked = True
                    try:
                        if writes < _WRITES_IN_A_ROW and writer.leaves_to_lane(driver):
                            writes += 1
                            await writer.write_alone(driver)
                        elif last:
                            break  # It would most likely be woken only to end.
                        else:
                            writer.schedule(driver)
                        if self._next is None and not driver.gone:
                            self._idle, writes = worker.signal(), 0
                            await self._idle
                    finally:
                        attempt, self._next = self._next, None
                        self._parked, self._idle = False, None
            except BaseException as error:
                # Not passed on: to a task group, a cancelled child means that all must stop.
                if isinstance(error, GeneratorExit) or worker.closed:
                    raise
                if isinstance(error, Exception):
                    log(logging.ERROR, "A call broke off", run_id=driver.id, exc_info=error)
            finally:
                del self._scopes[scope]
                worker.spawner.ended(scope)
                if attempt is not None:
                    crash = not (scope.cancel_called or worker.aborting)
                    driver.finish(attempt, Cut(attempt.call.task, attempt.call.serial, crash))
                if driver.events and not driver.gone:
                    writer.schedule(driver)
