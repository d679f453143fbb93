"""History as it is written, replayed from the journals of one run or of many."""

from collections import OrderedDict, deque

from axil import machine
from axil.errors import NotConnected
from axil.machine import Note, Progress, load_graph
from axil.native.journal import Journal
from axil.native.mailer import not_found
from axil.native.scheduler import POLL
from axil.native.store import Stored
from axil.native.worker import CLOSED, Worker

_REMEMBERED = 1_000
"""A saga's follower keeps this many runs' states. It replays any other run from its start."""


class _JournalFollower:
    def __init__(self, worker: Worker) -> None:
        self._worker, self._store = worker, worker.store
        self._notes: deque[tuple[Progress, Note]] = deque()
        self._ended = False

    async def next(self) -> tuple[Progress, Note] | None:
        while not (self._notes or self._ended):
            if self._worker.closed:
                raise NotConnected(CLOSED)
            ticket = self._worker.written.ticket()
            if not await self._read():
                await self._worker.written.sleep(POLL, ticket)
        return self._notes.popleft() if self._notes else None

    async def _read(self) -> bool:
        """Read more history, and return whether there was any."""
        raise NotImplementedError

    def _replay(self, journal: Journal, stored: Stored, first: int, last: int) -> None:
        for version, data in stored.records:
            if journal.version < version <= last:
                notes = journal.history_of(version, data)
                if version >= first:
                    self._notes.extend((journal, note) for note in notes)


class RunFollower(_JournalFollower):
    def __init__(self, worker: Worker, stored: Stored) -> None:
        super().__init__(worker)
        self._id, self._journal = stored.id, Journal(load_graph(stored.graph))
        self._take(stored)

    async def _read(self) -> bool:
        found = await self._store.load([self._id], after=self._journal.version)
        if not found:
            raise not_found(self._id)
        self._take(found[0])
        return bool(found[0].records)

    def _take(self, stored: Stored) -> None:
        self._replay(self._journal, stored, 0, stored.version)
        self._ended = self._journal.outline.status in machine.ENDED


class SagaFollower(_JournalFollower):
    def __init__(self, worker: Worker, saga: str | None, cursor: object) -> None:
        super().__init__(worker)
        self._saga, self._cursor = saga, cursor
        self._journals: OrderedDict[str, Journal] = OrderedDict()

    async def _read(self) -> bool:
        written, cursor = await self._store.feed(self._saga, self._cursor)
        # One read for the runs that stand at each version, and so usually only a few.
        groups: dict[int, set[str]] = {}
        for id, _ in written:
            known = self._journals.get(id)
            groups.setdefault(0 if known is None else known.version, set()).add(id)
        runs = {}
        for after, ids in groups.items():
            runs.update({stored.id: stored for stored in await self._store.load(ids, after)})
        # Nothing is awaited from here on, so a reader that is cancelled loses nothing.
        moved, self._cursor = cursor != self._cursor, cursor
        for id, version in written:
            if id in runs:
                if id not in self._journals:
                    self._journals[id] = Journal(load_graph(runs[id].graph))
                self._journals.move_to_end(id)
                self._replay(self._journals[id], runs[id], version, version)
        for id in runs:
            if self._journals[id].outline.status in machine.ENDED:
                del self._journals[id]
        while len(self._journals) > _REMEMBERED:
            self._journals.popitem(last=False)
        return moved
