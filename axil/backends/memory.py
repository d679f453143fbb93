"""`memory://`: a store that lives and dies with its runtime, for tests."""

import heapq
import math
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from itertools import count, islice
from operator import attrgetter, itemgetter

import anyio.lowlevel
from msgspec import Struct
from msgspec.structs import replace

from axil.core.clock import Clock
from axil.core.engine import Query, Settings
from axil.errors import ConfigurationError
from axil.machine import ENDED
from axil.native import NativeEngine, Origin, Place, Stored, Write
from axil.native.store import REMEMBERED

_FEED_PAGE = 500


def engine(url: str, settings: Settings) -> NativeEngine:
    if url.partition("://")[2].strip("/"):
        raise ConfigurationError("memory:// takes no name: each runtime has a memory of its own.")
    return NativeEngine(MemoryStore(settings.clock), settings)


class _RecordRow(Struct, gc=False):
    number: int
    run: str
    version: int
    data: bytes


class _RunRow(Struct, eq=False, gc=False):
    id: str
    number: int
    origin: Origin
    place: Place
    counts: dict[str, int]
    """The counts of its saga's runs, by status."""
    due: float | None = None
    version: int = 0
    base: int = 0
    placed_at: float = 0.0
    key: str | None = None
    records: list[_RecordRow] = []


class MemoryStore:
    """Several engines on one event loop may share one, as processes share a database."""

    def __init__(self, clock: Clock) -> None:
        self.now, self.batches = clock.now, 0
        self._runs: dict[str, _RunRow] = {}
        self._due: dict[str, list[tuple[float, str]]] = {}
        """A heap of due times for each saga. An entry counts only while it matches its run."""
        self._newly_due: dict[_RunRow, float] = {}
        """These join the heaps at the next claim. Most leases are given up before then."""
        self._lines: dict[str, dict[str, None]] = {}
        self._feed: list[_RecordRow] = []
        self._purged: dict[tuple[str, float | None], float] = {}
        """When each purged run started, by its id and its stamp."""
        self._numbers = count(1)
        self._counts: dict[str, dict[str, int]] = defaultdict(lambda: defaultdict(int))

    def opened(self, changed: Callable[[], None]) -> AbstractAsyncContextManager[object]:
        return nullcontext()

    async def write(self, writes: Sequence[Write]) -> Collection[str]:
        refused = []
        for write in writes:
            if not self._write(write):
                refused.append(write.run)
        return refused

    def _write(self, write: Write) -> bool:
        run = self._runs.get(write.run)
        if run is None and write.origin is not None and write.place is not None:
            if self._purged and (write.run, write.origin.stamp) in self._purged:
                return False
            counts = self._counts[write.origin.saga]
            run = _RunRow(write.run, next(self._numbers), write.origin, write.place, counts)
            self._runs[write.run] = run
            _tally(counts, write.place, 1)
        if run is None or run.version != write.version:
            return False
        run.version = version = write.version + 1
        if write.record is not None:
            record = _RecordRow(next(self._numbers), run.id, version, write.record)
            run.records.append(record)
            self._feed.append(record)
        if (place := write.place) is not None:
            run.placed_at = now = self.now()
            self._put(run, place, place.due if place.lease is None else now + place.lease)
            if place.base:
                run.base = len(run.records) - 1
            if place.key is not None:
                self._queue(run, place.key, place.queued)
        return True

    def _put(self, run: _RunRow, place: Place, due: float | None) -> None:
        if place is not run.place:
            _tally(run.counts, run.place, -1)
            _tally(run.counts, place, 1)
        run.place, run.due = place, due
        if due is None:
            self._newly_due.pop(run, None)
        else:
            self._newly_due[run] = due

    def _queue(self, run: _RunRow, key: str, queued: bool) -> None:
        line = self._lines.setdefault(key, {})
        run.key = key if queued else None
        if queued:
            line[run.id] = None
        else:
            line.pop(run.id, None)
        if not line:
            del self._lines[key]
            return
        first = self._runs[next(iter(line))]
        if first.place.status == "pending" and not (first.place.owner or first.place.blocked):
            self._put(first, first.place, self.now())

    def _stored(self, run: _RunRow, after: int | None = None) -> Stored:
        place = run.place
        holder = None if run.key is None else next(iter(self._lines[run.key]))
        start = run.base
        if after is not None:
            start = bisect_right(run.records, after, key=attrgetter("version"))
        records = [(record.version, record.data) for record in run.records[start:]]
        where = (place.status, place.owner, run.due, place.blocked, place.avoid, holder)
        return Stored(run.id, run.origin.graph, run.version, *where, records)

    # Calls that users make in a loop yield first, as a real database's would.

    async def amend(self, id: str, decide: Callable[[Stored], Write | None]) -> bool:
        await anyio.lowlevel.checkpoint()
        if id in self._runs and (write := decide(self._stored(self._runs[id]))) is not None:
            self._write(write)
        return id in self._runs

    async def load(self, ids: Collection[str], after: int | None = None) -> list[Stored]:
        await anyio.lowlevel.checkpoint()
        return [self._stored(self._runs[id], after) for id in ids if id in self._runs]

    async def peek(self, ids: Collection[str]) -> dict[str, tuple[int, str]]:
        runs = (self._runs[id] for id in ids if id in self._runs)
        return {run.id: (run.version, run.place.status) for run in runs}

    async def find(self, query: Query) -> list[Stored]:
        await anyio.lowlevel.checkpoint()
        if query.after is not None and query.after not in self._runs:
            return []
        before = math.inf if query.after is None else self._runs[query.after].number
        found = (
            run
            for run in reversed(self._runs.values())
            if run.number < before
            and query.saga in (None, run.origin.saga)
            and (not query.statuses or run.place.status in query.statuses)
            and (query.started_before is None or run.origin.at < query.started_before)
            and (query.started_after is None or run.origin.at >= query.started_after)
            and (run.place.blocked is not None or not query.blocked)
            and (run.place.unconfirmed or not query.unconfirmed)
            and (run.place.failing or not query.failing)
            and run.id.startswith(query.id_prefix or "")
        )
        return [self._stored(run) for run in islice(found, query.limit)]

    async def count(self, saga: str | None = None) -> dict[str, int]:
        await anyio.lowlevel.checkpoint()
        counts: Counter[str] = Counter()
        for name, found in self._counts.items():
            if saga in (None, name):
                counts.update(found)
        return dict(+counts)

    async def claim(
        self, worker: str, sagas: Collection[str], limit: int, lease: float
    ) -> tuple[list[Stored], float | None]:
        for run, due in self._newly_due.items():
            heapq.heappush(self._due.setdefault(run.origin.saga, []), (due, run.id))
        self._newly_due.clear()
        now, heaps = self.now(), [self._due[saga] for saga in sagas if saga in self._due]
        claimed: list[_RunRow] = []
        avoided: list[_RunRow] = []
        next_due = None
        while heaps := [heap for heap in heaps if heap]:
            heap = min(heaps, key=itemgetter(0))
            due, id = heap[0]
            if id in self._runs and (run := self._runs[id]).due == due and run.origin.saga in sagas:
                if worker in (run.place.avoid or ""):
                    avoided.append(run)
                elif due > now or len(claimed) == limit:
                    next_due = due
                    break
                else:
                    run.version += 1
                    self._put(run, replace(run.place, owner=worker, blocked=None), None)
                    claimed.append(run)
            heapq.heappop(heap)
        for run in claimed:
            self._put(run, run.place, now + lease)
        for run in set(avoided):
            self._put(run, run.place, run.due)
        return [self._stored(run) for run in claimed], next_due

    async def renew(self, worker: str, ids: Collection[str], lease: float) -> Collection[str]:
        kept = [id for id in ids if id in self._runs and self._runs[id].place.owner == worker]
        for id in kept:
            self._put(self._runs[id], self._runs[id].place, self.now() + lease)
        return kept

    async def feed(
        self, saga: str | None, cursor: object | None
    ) -> tuple[list[tuple[str, int]], object]:
        await anyio.lowlevel.checkpoint()
        if not isinstance(cursor, int):
            return [], next(self._numbers)
        start = bisect_right(self._feed, cursor, key=attrgetter("number"))
        page = self._feed[start : start + _FEED_PAGE]
        found = [(r.run, r.version) for r in page if saga in (None, self._runs[r.run].origin.saga)]
        return found, page[-1].number if page else cursor

    async def purge(self, before: float, limit: int) -> list[str]:
        await anyio.lowlevel.checkpoint()
        families: dict[str, list[_RunRow]] = {}
        for run in self._runs.values():
            root = run.origin.root
            families.setdefault(root if root in self._runs else run.id, []).append(run)
        spent = (runs for runs in families.values() if all(_spent(run, before) for run in runs))
        gone = [run for runs in islice(spent, limit) for run in runs]
        for run in gone:
            del self._runs[run.id]
            _tally(run.counts, run.place, -1)
            if run.origin.stamp is not None:
                self._purged[run.id, run.origin.stamp] = run.origin.at
        oldest = self.now() - REMEMBERED
        self._purged = {start: at for start, at in self._purged.items() if at >= oldest}
        if gone:
            self._feed = [record for record in self._feed if record.run in self._runs]
        return [run.id for run in gone]


def _tally(counts: dict[str, int], place: Place, change: int) -> None:
    counts[place.status] += change
    if place.blocked is not None:
        counts["blocked"] += change
    if place.unconfirmed:
        counts["unconfirmed"] += change
    if place.failing:
        counts["failing"] += change


def _spent(run: _RunRow, before: float) -> bool:
    place = run.place
    return place.status in ENDED and run.placed_at < before and not place.owner and run.due is None
