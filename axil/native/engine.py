"""The `Engine` that a `Store` and a worker make together."""

from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import asynccontextmanager
from typing import Any, cast

import anyio

from axil import machine
from axil.errors import Blocked, NotConnected, RunNotFound
from axil.machine import Control, Note, State
from axil.messaging.current import acting
from axil.native.courier import not_found
from axil.native.followers import RunFollower, SagaFollower
from axil.native.journal import Journal, load_graph
from axil.native.scheduler import POLL
from axil.native.sealed import SealedStore
from axil.native.store import Store, Stored
from axil.native.times import written_at
from axil.native.waiters import Waiter
from axil.native.worker import Worker
from axil.native.writer import REFUSALS
from axil.runtime.caller import Attempt
from axil.runtime.cipher import NO_KEY, is_sealed
from axil.runtime.engine import Follower, Query, Settings, Snapshot, Submission
from axil.runtime.repeats import Repeatable

_CLOSED = "The runtime has been closed. Its runs go on with the next worker."


class NativeEngine:
    def __init__(self, store: Store, settings: Settings) -> None:
        if settings.cipher:
            store = cast(Store, SealedStore(store, settings.cipher))
        self.store, self._settings = store, settings
        self.worker = Worker(store, settings)
        self._hinted = anyio.Event()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with self.store.opened(self._changed), anyio.create_task_group() as tasks:
            self.worker.start(tasks)
            tasks.start_soon(self._watch_loop)
            try:
                yield
            finally:
                self.worker.close(NotConnected(_CLOSED))
                tasks.cancel_scope.cancel()

    async def drain(self, grace: float) -> None:
        await self.worker.drain(grace)

    def _changed(self) -> None:
        self.worker.wrote()
        self._hinted.set()
        self.worker.scheduler.look()

    async def _watch_loop(self) -> None:
        """Notice what other processes do to the runs that are held or waited for here."""
        pulse = self._settings.pulses["watcher"]
        while True:
            with anyio.move_on_after(POLL):
                await self._hinted.wait()
            self._hinted = anyio.Event()
            try:
                await self._watch()
                pulse.worked()
            except Exception as error:
                pulse.failed(error)

    async def _watch(self) -> None:
        worker = self.worker
        held = {id: d.journal.version for id, d in worker.drivers.items() if not d.busy}
        awaited = worker.waiters.by_run.keys() - worker.drivers.keys()
        if not (held or awaited):
            return
        sure = [(id, one) for id in awaited for one in worker.waiters.by_run[id] if one.found]
        found = await self.store.peek(awaited | held.keys())
        for id, waiter in sure:
            if id not in found:
                waiter.fail(RunNotFound(f"Run {id!r} ended, and was purged before it was read."))
        for id, version in held.items():
            driver = worker.drivers.get(id)
            unmoved = driver is not None and not driver.busy and driver.journal.version == version
            if unmoved and id in found and found[id][0] != version:
                worker.refresh(id)
        rested = [id for id in awaited if id in found and found[id][1] in machine.AT_REST]
        for stored in await self.store.load(rested) if rested else ():
            try:
                worker.waiters.offer(stored.version, Journal.of(stored).state)
            except Exception as error:
                worker.waiters.fail(error, stored.id)

    async def start(self, submission: Submission) -> None:
        id = submission.started.id
        for _ in range(REFUSALS):
            if await self.worker.create(submission):
                return
            if found := await self.store.load([id]):
                return submission.check(Journal.of(found[0]).state)
        if type(submission) is not Repeatable:
            raise not_found(id)

    def run(self, submission: Submission) -> Coroutine[Any, Any, Snapshot]:
        return self.wait(submission.started.id, submission)

    async def wait(self, id: str, submission: Submission | None = None) -> Snapshot:
        worker = self.worker
        waiter, step = worker.waiters.add(id), acting.get()
        driver = worker.driver_of(step) if type(step) is Attempt else None
        if driver is not None:
            worker.lend(driver, 1)
        try:
            new = submission and await worker.create(submission, waiter)
            version = 0 if new else await self._join(id, submission, waiter)
            return await waiter.rest(version, worker.signal)
        finally:
            if driver is not None:
                worker.lend(driver, -1)
            worker.waiters.remove(id, waiter)

    async def _join(self, id: str, submission: Submission | None, waiter: Waiter) -> int:
        """Begin to wait for a run that exists. Returns its version."""
        stored, waiter.found = await self._load(id), True
        if submission is not None or stored.status in machine.AT_REST:
            state = Journal.of(stored).state
            if submission is not None:
                submission.check(state)
            if state.status in machine.AT_REST:
                waiter.offer(stored.version, state)
        return stored.version

    async def _load(self, id: str, after: int | None = None) -> Stored:
        found = await self.store.load([id], after)
        if not found:
            raise not_found(id)
        return found[0]

    async def get(self, id: str) -> Snapshot:
        return await self._snapshot(await self._load(id))

    async def runs(self, query: Query) -> list[Snapshot]:
        found = await self.store.find(query)
        if not found and query.after is not None:
            await self._load(query.after)
        return [await self._snapshot(stored) for stored in found]

    async def _snapshot(self, stored: Stored) -> Snapshot:
        try:
            state, blocked = Journal.of(stored).state, stored.blocked
        except Blocked as error:
            return Snapshot(await self._unread(stored), str(error))
        if blocked is not None and is_sealed(blocked.encode()):  # Only the reason is encrypted.
            blocked = NO_KEY
        if machine.wants_key(state) and stored.holder != stored.id:
            blocked = stored.holder
        elif blocked is None and self._settings.worker:
            overdue = stored.due is not None and stored.due <= self.store.now()
            if overdue and state.graph.saga not in self._settings.catalog.instances:
                blocked = f"no worker has taken it, and this one has no saga {state.graph.saga!r}"
        return Snapshot(state, blocked)

    async def _unread(self, stored: Stored) -> State:
        """What can be told of a run that cannot be replayed here."""
        state, (version, first) = Journal.unread(stored).state, stored.records[0]
        if version > 1:  # A summary stands for the earlier records.
            for whole in await self.store.load([stored.id], after=0):
                first = whole.records[0][1]
        state.started_at = written_at(first)
        state.now = max(state.started_at, written_at(stored.records[-1][1]))
        return state

    async def counts(self, saga: str | None) -> dict[str, int]:
        return await self.store.count(saga)

    async def purge(self, age: float, limit: int) -> list[str]:
        return await self.store.purge(self.store.now() - age, limit)

    async def history(self, id: str) -> tuple[State, list[Note]]:
        stored = await self._load(id, after=0)
        journal = Journal(load_graph(stored.graph))
        notes = [note for version, data in stored.records for note in journal.retell(version, data)]
        return journal.state, notes

    async def follow(self, id: str | None, saga: str | None) -> Follower:
        if id is not None:
            return RunFollower(self.store, self._pause, await self._load(id, after=0))
        _, cursor = await self.store.feed(saga, None)
        return SagaFollower(self.store, self._pause, saga, cursor)

    def _pause(self) -> Callable[[], Awaitable[None]]:
        if self.worker.closed:
            raise NotConnected(_CLOSED)
        written = self.worker.next_write()

        async def wait() -> None:
            with anyio.move_on_after(POLL):
                await written.wait()

        return wait

    async def send(self, id: str, event: Control) -> bool:
        return await self.worker.courier.send(id, event)
