"""The `Engine` that a `Store` and a worker make together."""

from collections.abc import AsyncIterator, Coroutine
from contextlib import aclosing, asynccontextmanager
from typing import Any, cast

import anyio

from axil import machine
from axil.core.caller import Attempt, acting
from axil.core.cipher import NO_KEY, is_encrypted
from axil.core.engine import Follower, Query, Settings, Snapshot, Submission
from axil.core.wakeup import Wakeup
from axil.errors import Blocked, NotConnected, RunNotFound
from axil.machine import Control, Note, Progress, load_graph
from axil.native.encrypted import EncryptedStore
from axil.native.followers import RunFollower, SagaFollower
from axil.native.journal import Journal, written_at
from axil.native.mailer import not_found
from axil.native.scheduler import POLL
from axil.native.store import Store, Stored
from axil.native.waiters import Waiter
from axil.native.worker import CLOSED, Worker
from axil.native.writer import REFUSALS


class NativeEngine:
    def __init__(self, store: Store, settings: Settings) -> None:
        if settings.cipher:
            store = cast(Store, EncryptedStore(store, settings.cipher))
        self.store, self._settings = store, settings
        self.worker = Worker(store, settings)
        self._hinted = Wakeup()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with (
            self.store.opened(self._changed),
            aclosing(self.worker.writer),
            anyio.create_task_group() as tasks,
        ):
            self.worker.start(tasks)
            tasks.start_soon(self._watch_loop)
            try:
                yield
            finally:
                self.worker.close(NotConnected(CLOSED))
                tasks.cancel_scope.cancel()

    async def drain(self, grace: float) -> None:
        await self.worker.drain(grace)

    def _changed(self) -> None:
        self.worker.written.wake()
        self._hinted.wake()
        self.worker.scheduler.look()

    async def _watch_loop(self) -> None:
        """Notice what other processes do to the runs that are held or waited for here."""
        monitor = self._settings.monitors["watcher"]
        ticket = self._hinted.ticket()
        while True:
            await self._hinted.sleep(POLL, ticket)
            ticket = self._hinted.ticket()
            try:
                await self._watch()
                monitor.worked()
            except Exception as error:
                monitor.failed(error)

    async def _watch(self) -> None:
        worker = self.worker
        held = {id: d.journal.version for id, d in worker.executors.items() if not d.busy}
        awaited = worker.waiters.unanswered() - worker.executors.keys()
        if not (held or awaited):
            return
        sure = [(id, one) for id in awaited for one in worker.waiters.by_run[id] if one.found]
        found = await self.store.peek(awaited | held.keys())
        for id, waiter in sure:
            if id not in found:
                waiter.fail(RunNotFound(f"Run {id!r} ended, and was purged before it was read."))
        for id, version in held.items():
            executor = worker.executors.get(id)
            unmoved = (
                executor is not None and not executor.busy and executor.journal.version == version
            )
            if unmoved and id in found and found[id][0] != version:
                worker.refresh(id)
        rested = [id for id in awaited if id in found and found[id][1] in machine.AT_REST]
        for stored in await self.store.load(rested) if rested else ():
            try:
                worker.waiters.offer(stored.version, Journal.replayed(stored))
            except Exception as error:
                worker.waiters.fail(error, stored.id)

    async def start(self, submission: Submission) -> None:
        id = submission.started.id
        for _ in range(REFUSALS):
            if await self.worker.create(submission):
                return
            if found := await self.store.load([id]):
                return submission.check(Journal.replayed(found[0]).state)
        if submission.stamp is None:
            raise not_found(id)

    def run(self, submission: Submission) -> Coroutine[Any, Any, Snapshot]:
        return self.wait(submission.started.id, submission)

    async def wait(self, id: str, submission: Submission | None = None) -> Snapshot:
        worker = self.worker
        waiter, step = worker.waiters.add(id), acting.get()
        executor = worker.executor_of(step) if type(step) is Attempt else None
        if executor is not None:
            worker.lend(executor, 1)
        try:
            new = submission and await worker.create(submission, waiter)
            version = 0 if new else await self._join(id, submission, waiter)
            return await waiter.rest(version, worker.signal)
        finally:
            if executor is not None:
                worker.lend(executor, -1)
            worker.waiters.remove(id, waiter)

    async def _join(self, id: str, submission: Submission | None, waiter: Waiter) -> int:
        """Begin to wait for a run that exists. Returns its version."""
        stored, waiter.found = await self._load(id), True
        if submission is not None or stored.status in machine.AT_REST:
            journal = Journal.replayed(stored)
            if submission is not None:
                submission.check(journal.state)
            if journal.outline.status in machine.AT_REST:
                waiter.offer(stored.version, journal)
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
            journal = Journal.replayed(stored)
        except Blocked as error:
            return Snapshot(await self._unread(stored), str(error))
        state, blocked = journal.outline, stored.blocked
        if blocked is not None and is_encrypted(blocked.encode()):  # Only the reason is encrypted.
            blocked = NO_KEY
        if machine.wants_key(state) and stored.holder != stored.id:
            blocked = stored.holder
        elif blocked is None and self._settings.worker:
            overdue = stored.due is not None and stored.due <= self.store.now()
            if overdue and state.graph.saga not in self._settings.catalog.instances:
                blocked = f"no worker has taken it, and this one has no saga {state.graph.saga!r}"
        return Snapshot(journal, blocked)

    async def _unread(self, stored: Stored) -> Progress:
        """Return the saga, status and times of a run that cannot be replayed here."""
        state, (version, first) = Journal.unread(stored).state, stored.records[0]
        if version > 1:  # A summary stands for the earlier records.
            for whole in await self.store.load([stored.id], after=0):
                first = whole.records[0][1]
        state.started_at = written_at(first)
        state.now = max(state.started_at, written_at(stored.records[-1][1]))
        return Progress.of(state)

    async def counts(self, saga: str | None) -> dict[str, int]:
        return await self.store.count(saga)

    async def purge(self, age: float, limit: int) -> list[str]:
        return await self.store.purge(self.store.now() - age, limit)

    async def history(self, id: str) -> tuple[Progress, list[Note]]:
        stored = await self._load(id, after=0)
        journal = Journal(load_graph(stored.graph))
        notes = [
            note for version, data in stored.records for note in journal.history_of(version, data)
        ]
        return journal, notes

    async def follow(self, id: str | None, saga: str | None) -> Follower:
        if id is not None:
            return RunFollower(self.worker, await self._load(id, after=0))
        _, cursor = await self.store.feed(saga, None)
        return SagaFollower(self.worker, saga, cursor)

    async def send(self, id: str, event: Control) -> bool:
        return await self.worker.mailer.send(id, event)
