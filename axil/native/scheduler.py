"""When a worker claims runs, wakes the ones that it holds, and renews their leases.

Recovery is not a separate thing. A dead worker's runs fall due when their leases end, and are
claimed like any others.
"""

import math
from typing import TYPE_CHECKING

import anyio
import anyio.lowlevel

from axil.core.clock import Clock
from axil.core.wakeup import Wakeup
from axil.native.executor import RunExecutor
from axil.native.store import Place

if TYPE_CHECKING:
    from axil.native.worker import Worker

POLL = 0.5
"""The seconds between reads of the store, when no notification or timer asks for one sooner."""


class Scheduler:
    def __init__(self, worker: "Worker", clock: Clock) -> None:
        self._worker, self._store, self._clock = worker, worker.store, clock
        self.backlog = False
        """Runs are due in the store, and this worker has no room for them."""
        self.claiming = False
        """The store may have leased runs to this worker that it has yet to hear of."""
        self.alarms: dict[RunExecutor, float] = {}
        self.next_due = math.inf
        """When the next run that this worker could claim is due, as far as it knows."""
        self._next_poll = self._asleep_until = 0.0
        self._wakeup = Wakeup(clock)
        self.wake = self._wakeup.wake

    @property
    def idle(self) -> bool:
        asleep = self._wakeup.idle or not self._worker.catalog.instances
        return asleep and not self._clock.held

    def look(self) -> None:
        """Have the loop ask the store at once, since there may be a run to claim."""
        self._next_poll = 0.0
        self.wake()

    def placed(self, place: Place) -> None:
        """Note when a run that this process has just written will be due."""
        if place.key is not None:  # The first in its line may be due now.
            self.look()
        elif place.due is not None and place.due < self.next_due and place.blocked is None:
            self.next_due = place.due
            self.wake()

    def alarm(self, executor: RunExecutor, due: float) -> None:
        self.alarms[executor] = due
        if due < self._asleep_until:
            self.wake()

    async def claim_loop(self) -> None:
        worker = self._worker
        while True:
            now = self._store.now()
            self._sound_alarms(now)
            until = min(self.next_due, self._next_poll)
            if until <= now:
                room = max(worker.room(), 0)
                # With no room, it only asks whether runs are waiting, so that new ones queue up.
                if room or (self.next_due > now and not worker.draining):
                    self.claiming = room > 0
                    await self._claim(room, now)
                    self.claiming = False
                    if worker.draining:
                        worker.check_emptied()
                    await anyio.lowlevel.checkpoint()
                    continue
                self.backlog, until = True, now + POLL
            self._asleep_until = min([until, now + POLL, *self.alarms.values()])
            await self._wakeup.sleep(self._asleep_until - now)

    def _sound_alarms(self, now: float) -> None:
        for executor in [executor for executor, due in self.alarms.items() if due <= now]:
            del self.alarms[executor]
            executor.wake()

    async def _claim(self, room: int, began: float) -> None:
        worker, monitor = self._worker, self._worker.monitors["claimer"]
        self.next_due, self._next_poll = math.inf, began + POLL
        monitor.began()
        try:
            found, due = await self._store.claim(
                worker.name, worker.catalog.instances, room, worker.lease
            )
        except Exception as error:
            monitor.failed(error)
            return
        monitor.worked(again=False)
        self.backlog = due is not None and due <= began
        self.next_due = min(self.next_due, math.inf if due is None else due)
        for stored in found:
            worker.take(stored, began)

    async def heartbeat_loop(self) -> None:
        while True:
            await anyio.sleep(self._worker.lease / 4)
            await self._renew()

    async def _renew(self) -> None:
        worker, monitor = self._worker, self._worker.monitors["heartbeat"]
        began, kept = self._store.now(), None
        held = {
            id: executor for id, executor in worker.executors.items() if executor.origin is None
        }
        try:
            with anyio.fail_after(worker.lease / 2):
                kept = set(held and await self._store.renew(worker.name, held, worker.lease))
            monitor.worked(again=False)
        except Exception as error:
            monitor.failed(error)
        for id, executor in held.items():
            if kept is None:
                if self._store.now() - executor.leased_at >= worker.lease:
                    executor.interrupt()  # Another worker may have its steps by now.
            elif id in kept:
                executor.leased_at = max(executor.leased_at, began)
            elif not executor.gone:
                worker.refresh(id)
