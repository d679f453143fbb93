"""The suite that every `Store` passes."""

import itertools
import random
from collections import Counter
from collections.abc import AsyncIterator, Callable
from typing import Any

import anyio
import pytest
from msgspec.structs import replace

from axil.core.engine import Query
from axil.native import Origin, Place, Store, Stored, Write
from axil.native.store import REMEMBERED

GRAPH = b"a graph\0\xff"
HOUR = 3600.0
_times = itertools.count(1_700_000_000)


def new(id: str, status: str = "running", saga: str = "s", root: Any = None, **place: Any) -> Write:
    """The write that creates a run, which starts later than any before it."""
    return Write(id, 0, b"1", Place(status, **place), Origin(saga, GRAPH, next(_times), root))


async def put(store: Store, *writes: Write) -> None:
    assert not await store.write(writes)


async def one(store: Store, id: str, after: int | None = None) -> Stored:
    (stored,) = await store.load([id], after)
    return stored


async def claimed(store: Store, worker: str = "w", limit: int = 100) -> list[str]:
    return [stored.id for stored in (await store.claim(worker, ["s"], limit, HOUR))[0]]


async def found(store: Store, **query: Any) -> list[str]:
    return [stored.id for stored in await store.find(Query(**query))]


async def fed(store: Store, cursor: object, saga: str | None = None) -> tuple[list[Any], object]:
    """Everything since the cursor."""
    records = []
    while True:
        page, moved = await store.feed(saga, cursor)
        records += page
        if moved == cursor:
            return records, cursor
        cursor = moved


class StoreSuite:
    """Subclass it as `Test...`, and override the `make_store` fixture.

    That gives a function whose every call returns an unopened store, all on one fresh database.
    """

    pytestmark = pytest.mark.anyio

    @pytest.fixture
    def make_store(self) -> Callable[[], Store]:
        raise NotImplementedError("Override the make_store fixture.")

    @pytest.fixture
    async def store(self, make_store: Callable[[], Store]) -> AsyncIterator[Store]:
        store = make_store()
        async with store.opened(lambda: None):
            yield store

    @pytest.fixture
    async def other(self, store: Store, make_store: Callable[[], Store]) -> AsyncIterator[Store]:
        other = make_store()
        async with other.opened(lambda: None):
            yield other

    async def test_a_run_comes_back_as_it_was_written(self, store: Store, other: Store) -> None:
        id, record = 'it\'s "é" \\ {%_} 🙂', bytes(range(256)) * 5000
        await put(store, new(id, owner="w", due=1.7e9 + 0.1, blocked="why", avoid="x y"))
        await put(store, Write(id, 1, record))
        await put(store, Write(id, 2, None))
        await put(store, Write(id, 3, b"4"), new("b"))
        place, records = ("running", "w", 1.7e9 + 0.1, "why", "x y"), [(2, record), (4, b"4")]
        assert await one(other, id) == Stored(id, GRAPH, 4, *place, None, [(1, b"1"), *records])
        assert (await one(other, id, after=1)).records == records
        assert (await one(other, id, after=4)).records == []
        assert await other.peek([id, "none"]) == {id: (4, "running")}
        assert await other.load(["none"]) == await other.load([]) == []

    async def test_loading_starts_at_the_base(self, store: Store) -> None:
        await put(store, new("a"))
        await put(store, Write("a", 1, b"2", Place("waiting", base=True)))
        await put(store, Write("a", 2, b"3", Place("running")))
        assert (await one(store, "a")).records == [(2, b"2"), (3, b"3")]
        assert len((await one(store, "a", after=0)).records) == 3

    @pytest.mark.parametrize("together", [True, False])
    async def test_only_the_expected_version_is_written(self, store: Store, together: bool) -> None:
        await put(store, *(new(id) for id in "abcde"))
        await put(store, Write("b", 1, b"2"))
        before, ended = await store.load("abcd"), Place("completed", key="k", queued=True)
        wrong = [new("a"), Write("b", 1, b"x", ended), Write("c", 5, b"x"), Write("d", 2, None)]
        wrong += [Write("x", 1, b"x"), Write("y", 3, b"x", ended)]
        writes = [*wrong, Write("e", 1, b"2")]
        batches = [writes] if together else [[write] for write in writes]
        assert {id for batch in batches for id in await store.write(batch)} == set("abcdxy")
        assert await store.load("abcdxy") == before
        assert (await one(store, "e")).version == 2
        assert await store.count() == {"running": 5}

    async def test_rival_batches_never_deadlock_and_one_wins(
        self, store: Store, other: Store
    ) -> None:
        ids, rng = [f"r{n}" for n in range(40)], random.Random(1)
        won: Counter[str] = Counter()

        async def write(store: Store, version: int) -> None:
            writes = [new(id, key=id[-1], queued=True) for id in rng.sample(ids, len(ids))]
            if version:
                writes = [Write(w.run, version, b"x", rng.choice([None, w.place])) for w in writes]
            won.update(set(ids) - set(await store.write(writes)))

        for version in range(8):
            async with anyio.create_task_group() as tasks:
                for rival in (store, other) * 2:
                    tasks.start_soon(write, rival, version)
        assert won == dict.fromkeys(ids, 8)

    async def test_amendments_lose_nothing_beside_a_busy_owner(
        self, store: Store, other: Store
    ) -> None:
        place = Place("running", "w", HOUR, key="k", queued=True)
        _, cursor = await store.feed(None, None)
        await put(store, new("a"))
        left = 8

        async def amend() -> None:
            nonlocal left
            assert await other.amend("a", lambda run: Write("a", run.version, b"amended", place))
            left -= 1

        async with anyio.create_task_group() as tasks:
            for _ in range(left):
                tasks.start_soon(amend)
            version = 1
            while left:
                refused = await store.write([Write("a", version, b"owner")])
                version = (await one(store, "a")).version if refused else version + 1
                await anyio.sleep(0)
        records = (await one(store, "a")).records
        assert [record for _, record in records].count(b"amended") == 8
        assert (await fed(store, cursor))[0] == [("a", version) for version, _ in records]

    async def test_an_amendment_may_decline_or_raise(self, store: Store) -> None:
        def fail(stored: Stored) -> None:
            raise TimeoutError("mine")

        await put(store, new("a"))
        assert await store.amend("a", lambda stored: None)
        assert not await store.amend("none", fail)
        with pytest.raises(TimeoutError, match="mine"):
            await store.amend("a", fail)
        await put(store, Write("a", 1, b"2"))

    async def test_calls_side_by_side_each_get_their_own_answer(self, store: Store) -> None:
        await put(store, new("a"), new("b"), new("bad"))
        answers: dict[str, list[object]] = {id: [] for id in ("a", "b", "bad", "none")}

        def decide(run: Stored) -> Write:
            if run.id == "bad":
                raise TimeoutError(run.id)
            return Write(run.id, run.version, b"amended")

        async def call(id: str) -> None:
            try:
                answer: object = await store.amend(id, decide)
            except TimeoutError as error:
                answer = str(error)
            found = await store.load([id])
            answers[id].append((answer, [(run.id, run.version > 1) for run in found]))

        async with anyio.create_task_group() as tasks:
            for id in [*answers] * 10:
                tasks.start_soon(call, id)
        assert answers == {
            "a": [(True, [("a", True)])] * 10,
            "b": [(True, [("b", True)])] * 10,
            "bad": [("bad", [("bad", False)])] * 10,
            "none": [(False, [])] * 10,
        }
        assert await store.peek(["a", "b"]) == dict.fromkeys("ab", (11, "running"))

    async def test_claims_take_what_is_due_earliest_first(self, store: Store) -> None:
        now = store.now()
        await put(store, new("b", due=now - 5, blocked="why"), new("a", due=now - 9))
        await put(store, new("c", due=now - 1), new("later", due=now + 60), new("never"))
        await put(store, new("foreign", saga="t", due=0.0), new("shunned", due=0.0, avoid="v me"))
        runs, due = await store.claim("me", ["s", "unknown"], 2, HOUR)
        assert [(r.id, r.version, r.owner, r.blocked, r.records) for r in runs] == [
            (id, 2, "me", None, [(1, b"1")]) for id in "ab"
        ]
        assert runs[0].due == pytest.approx(now + HOUR, abs=60)
        assert due == now - 1
        assert await claimed(store, "me") == ["c"]
        assert await store.claim("me", ["s"], 5, HOUR) == ([], now + 60)
        assert await claimed(store, "you") == ["shunned"]
        assert await store.claim("me", ["unknown"], 5, HOUR) == ([], None)
        assert list(await store.write([Write("a", 1, b"stale")])) == ["a"]

    async def test_rival_claims_share_no_run(self, store: Store, other: Store) -> None:
        await put(store, *(new(f"r{n}", due=float(n)) for n in range(120)))
        taken: list[str] = []

        async def work(store: Store, name: str) -> None:
            while ids := await claimed(store, name, 7):
                taken.extend(ids)

        async with anyio.create_task_group() as tasks:
            for name, rival in enumerate((store, other) * 2):
                tasks.start_soon(work, rival, f"w{name}")
        assert sorted(taken) == sorted(f"r{n}" for n in range(120))

    async def test_a_lease_is_renewed_only_by_its_owner(self, store: Store) -> None:
        await put(store, new("a", owner="w", lease=-1.0), new("b", owner="v", lease=-1.0))
        assert list(await store.renew("w", ["a", "b", "none"], HOUR)) == ["a"]
        assert await claimed(store, "x") == ["b"]
        assert list(await store.renew("v", ["b"], HOUR)) == []
        await put(store, Write("a", 1, b"a renewal takes no version"))

    async def test_a_line_keeps_the_order_of_arrival(self, store: Store) -> None:
        key = "a long key \0 " + random.Random(0).randbytes(9000).hex()
        await put(store, new("z", owner="w", lease=HOUR, key=key, queued=True))
        await put(store, *(new(id, "pending", key=key, queued=True) for id in "ca"))
        await put(store, Write("c", 1, b"2", Place("pending", key=key, queued=True)))
        assert [run.holder for run in await store.load("zca")] == ["z"] * 3
        assert await claimed(store) == []
        await put(store, Write("z", 1, b"2", Place("completed", key=key)))
        assert {r.id: r.holder for r in await store.load("zca")} == {"z": None, "c": "c", "a": "c"}
        assert await claimed(store) == ["c"]

    async def test_joining_as_the_holder_leaves_strands_nobody(
        self, store: Store, other: Store
    ) -> None:
        keys = [f"k{n}" for n in range(25)]
        await put(store, *(new(f"first-{key}", key=key, queued=True) for key in keys))
        for key in keys:
            leave = Write(f"first-{key}", 1, b"2", Place("completed", key=key))
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(put, store, leave)
                tasks.start_soon(put, other, new(key, "pending", key=key, queued=True))
        assert sorted(await claimed(store)) == sorted(keys)

    async def test_listings_are_filtered_and_paged_newest_first(self, store: Store) -> None:
        runs = [new("b-1", "completed"), new("a%2", "stuck", "t", unconfirmed=True)]
        runs += [new("a_3", blocked="why"), new("ab4", "compensated", unconfirmed=True)]
        await put(store, *runs, new("A-5", "completed", "t"))
        assert await found(store) == ["A-5", "ab4", "a_3", "a%2", "b-1"]
        assert await found(store, limit=2, after="ab4") == ["a_3", "a%2"]
        assert await found(store, after="none") == []
        assert await found(store, saga="t") == ["A-5", "a%2"]
        assert await found(store, statuses=("stuck", "completed"), limit=2) == ["A-5", "a%2"]
        assert await found(store, blocked=True) == ["a_3"]
        assert await found(store, unconfirmed=True) == ["ab4", "a%2"]
        assert await found(store, unconfirmed=True, statuses=("stuck",), saga="t") == ["a%2"]
        assert await found(store, id_prefix="a") == ["ab4", "a_3", "a%2"]
        assert await found(store, id_prefix="a", after="ab4", saga="s") == ["a_3"]
        assert await found(store, id_prefix="a%") == ["a%2"]
        assert await found(store, id_prefix="a_") == ["a_3"]
        times = [write.origin.at for write in runs if write.origin]
        assert await found(store, started_after=times[1], started_before=times[3]) == ["a_3", "a%2"]

    async def test_a_common_prefix_is_listed_too(self, store: Store) -> None:
        await put(store, *(new(f"run-{n}") for n in range(2100)), new("other"))
        assert await found(store, id_prefix="run-", limit=2) == ["run-2099", "run-2098"]

    @pytest.mark.parametrize("batch", [1, 4])
    async def test_counts_follow_every_change(self, store: Store, batch: int) -> None:
        rng = random.Random(2)
        places: dict[str, Place] = {}
        for _ in range(120 // batch):
            ids = rng.sample([saga + str(n) for saga in "st" for n in range(6)], batch)
            versions, writes = await store.peek(ids), []
            for id in ids:
                status = rng.choice(["running", "stuck", "completed", "compensated"])
                blocked, unconfirmed = rng.choice([None, None, "why"]), rng.random() < 0.3
                place = places[id] = Place(status, blocked=blocked, unconfirmed=unconfirmed)
                origin = None if id in versions else Origin(id[0], GRAPH, 1.0)
                writes.append(Write(id, versions.get(id, (0,))[0], b"x", place, origin))
            await put(store, *writes)
            for id in await store.purge(store.now() + rng.choice([HOUR, -HOUR, -HOUR]), 1):
                del places[id]
            saga = rng.choice([None, "s", "t"])
            chosen = [place for id, place in places.items() if saga in (None, id[0])]
            expected = Counter(place.status for place in chosen)
            expected.update("blocked" for place in chosen if place.blocked)
            expected.update("unconfirmed" for place in chosen if place.unconfirmed)
            assert await store.count(saga) == expected

    @pytest.mark.parametrize("together", [True, False])
    async def test_failing_runs_are_counted_and_found(self, store: Store, together: bool) -> None:
        async def write(*writes: Write) -> None:
            for batch in [writes] if together else [[write] for write in writes]:
                await put(store, *batch)

        held, status = Place("compensating", "w", HOUR), "compensating"
        await write(new("a", status, due=1.0, failing=True), new("b"), new("c", saga="t"), new("d"))
        await write(*(Write(id, 1, b"2", replace(held, failing=True)) for id in "bc"))
        # A claim, a renewal and a write without a place all leave it as it is.
        assert await claimed(store) == ["a"]
        await store.renew("w", ["a", "b"], HOUR)
        await write(Write("b", 2, b"3"), Write("d", 1, b"2"))
        assert await store.count() == {status: 3, "running": 1, "failing": 3}
        assert await store.count("t") == {status: 1, "failing": 1}
        assert await found(store, failing=True) == ["c", "b", "a"]
        assert await found(store, failing=True, saga="s", after="c", limit=1) == ["b"]
        assert await found(store, failing=True, id_prefix="a", statuses=(status,)) == ["a"]
        assert await found(store, failing=True, unconfirmed=True) == []
        await write(Write("a", 2, b"3", held), Write("b", 3, b"4", Place("compensated")))
        assert await found(store, failing=True) == ["c"]
        assert await store.count("s") == {status: 1, "running": 1, "compensated": 1}

    async def test_the_feed_skips_nothing_beside_rival_writers(
        self, store: Store, other: Store
    ) -> None:
        await put(store, new("earlier"))
        _, start = await store.feed(None, None)
        left = 4

        async def write(store: Store, saga: str) -> None:
            nonlocal left
            ids = [f"{saga}-{n}" for n in range(30)]
            await put(store, *(new(id, saga=saga) for id in ids))
            for version in range(1, 10):
                await put(
                    store, *(Write(id, version, None if version == 5 else b"x") for id in ids)
                )
            left -= 1

        live, cursor = [], start
        async with anyio.create_task_group() as tasks:
            for saga, writer in zip("stuv", (store, other) * 2, strict=True):
                tasks.start_soon(write, writer, saga)
            while left:
                page, cursor = await store.feed(None, cursor)
                live += page
        live += (await fed(store, cursor))[0]
        late, some = (await fed(store, start))[0], (await fed(store, start, "t"))[0]
        for records, sagas in ((live, "stuv"), (late, "stuv"), (some, "t")):
            versions: dict[str, list[int]] = {}
            for id, version in records:
                versions.setdefault(id, []).append(version)
            ids = [f"{saga}-{n}" for saga in sagas for n in range(30)]
            assert versions == {id: [1, 2, 3, 4, 5, 7, 8, 9, 10] for id in ids}

    async def test_a_purge_takes_only_spent_runs(self, store: Store) -> None:
        live = ["pending", "running", "waiting", "compensating", "suspended", "stuck"]
        await put(store, *(new(status, status) for status in live))
        await put(store, new("due", "completed", due=1.0), new("owned", "completed", owner="w"))
        await put(store, *(new(id, "completed") for id in ("a", "b", "touched", "reopened")))
        await put(store, new("c", "compensated"))
        assert await store.purge(store.now() - HOUR, 9) == []
        await anyio.sleep(0.3)
        before = store.now()
        await put(store, Write("reopened", 1, b"2", Place("compensating")))
        await anyio.sleep(0.02)
        await put(store, Write("touched", 1, b"2", Place("completed")))
        first = await store.purge(before - 0.1, 2)
        assert len(first) == 2
        assert sorted(first + await store.purge(before - 0.1, 9)) == ["a", "b", "c"]
        assert set(await found(store)) == {*live, "due", "owned", "touched", "reopened"}
        assert list(await store.write([Write("a", 1, b"late")])) == ["a"]

    async def test_a_family_is_purged_together(self, store: Store) -> None:
        await put(store, new("done", "completed"), new("open", "waiting"), new("held", "completed"))
        children = [new(f"{root}/1", "completed", root=root) for root in ("done", "open", "held")]
        await put(store, *children, new("done/2", "compensated", root="done"))
        await put(store, new("held/2", "stuck", root="held"))
        assert sorted(await store.purge(store.now() + HOUR, 1)) == ["done", "done/1", "done/2"]
        assert await store.purge(store.now() + HOUR, 9) == []
        await put(store, new("orphan", "completed", root="done"))
        assert await store.purge(store.now() + HOUR, 9) == ["orphan"]

    async def test_an_id_and_the_feed_go_on_after_a_purge(self, store: Store) -> None:
        _, cursor = await store.feed(None, None)
        for _ in range(3):
            await put(store, new("a"))
            await put(store, Write("a", 1, b"2", Place("completed")))
            records, cursor = await fed(store, cursor)
            assert records == [("a", 1), ("a", 2)]
            assert (await one(store, "a")).records == [(1, b"1"), (2, b"2")]
            assert await store.purge(store.now() + HOUR, 9) == ["a"]

    @pytest.mark.parametrize("key", [None, "k"])
    async def test_the_start_of_a_purged_run_is_refused(self, store: Store, key: Any) -> None:
        def start(id: str, stamp: float, age: float = 0.0) -> Write:
            origin = Origin("s", GRAPH, store.now() - age, stamp=stamp)
            return Write(id, 0, b"1", Place("running", key=key, queued=bool(key)), origin)

        async def run_and_purge(write: Write) -> None:
            await put(store, write)
            await put(store, Write(write.run, 1, b"2", Place("completed", key=key)))
            assert await store.purge(store.now() + HOUR, 9) == [write.run]

        stamps = (1.7e9 + 0.1, 0.0)
        for stamp in stamps:
            await run_and_purge(start("a", stamp))
        await run_and_purge(start("old", 1.0, age=REMEMBERED + HOUR))
        _, cursor = await store.feed(None, None)
        for stamp in stamps:
            assert list(await store.write([start("a", stamp)])) == ["a"]
        assert list(await store.write([start("a", 0.0), start("old", 1.0)])) == ["a"]
        assert await store.count() == {"running": 1}
        assert [(run.id, run.holder) for run in await store.load(["a", "old"])] == [
            ("old", key and "old")
        ]
        assert (await fed(store, cursor))[0] == [("old", 1)]
        await put(store, start("a", 2.0), start("b", 0.0))
