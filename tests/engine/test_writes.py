"""Who makes a write, and with which others: a run's own task, one batch, or two."""

import asyncio
import contextvars
import itertools
import random
import sqlite3
from contextlib import closing, suppress
from types import SimpleNamespace

import anyio
import anyio.lowlevel
import pytest

import axil
from axil import retry, saga, step, timeout
from axil.backends.sqlite import store as sqlite_store
from axil.backends.sqlite import writing
from axil.native import Origin, Place, Write

pytestmark = pytest.mark.anyio
tenant = contextvars.ContextVar("tenant", default=None)


@pytest.fixture(params=["memory", "sqlite"])
def url(request, tmp_path):
    return "memory://" if request.param == "memory" else f"sqlite:///{tmp_path}/axil.db"


@saga
class Three:
    def __init__(self):
        self.calls = []

    @step
    async def a(self) -> None:
        self.calls.append(("a", tenant.get()))

    @step
    async def b(self) -> None:
        self.calls.append(("b", tenant.get()))

    @step
    async def c(self) -> None:
        self.calls.append(("c", tenant.get()))


ONCE_EACH = [("a", None), ("b", None), ("c", None)]


async def test_a_step_does_not_see_the_context_of_whoever_waits_for_it(url):
    three = Three()
    async with axil.connect(url, services=[three]) as runtime:
        token = tenant.set("the caller's")
        await runtime.run(Three)
        tenant.reset(token)
    assert three.calls == ONCE_EACH


@pytest.mark.parametrize("stored", [False, True])
@pytest.mark.parametrize("version", range(4))
async def test_an_executor_that_is_cancelled_in_its_write_loses_and_repeats_nothing(
    url, version, stored
):
    three, cut = Three(), []
    async with axil.connect(url, services=[three]) as runtime:
        engine = runtime._engine
        real = engine.store.write

        async def write(writes):
            if writes[0].version != version or cut:
                return await real(writes)
            if stored:
                await real(writes)
            cut.append(version)
            next(iter(engine.worker.spawner._tasks)).cancel()
            await anyio.sleep_forever()

        engine.store.write = write
        await anyio.wait_all_tasks_blocked()  # Or the writer might get there before the executor.
        run = await runtime.run(Three, id="x", timeout=30)
    assert (cut, three.calls) == ([version], ONCE_EACH)
    assert [state.attempts for state in run.steps.values()] == [1, 1, 1]


@pytest.mark.parametrize("anyio_backend", ["asyncio"])
async def test_a_write_whose_task_is_cancelled_in_the_queue_is_made_once(tmp_path, anyio_backend):
    @saga
    class Watched(Three):
        @step
        async def a(self) -> None:
            asyncio.get_running_loop().call_soon(asyncio.current_task().cancel)

    async with axil.connect(f"sqlite:///{tmp_path}/axil.db", services=[Watched]) as runtime:
        store, written = runtime._engine.store, []
        real = store.write

        async def write(writes):
            written.extend((one.run, one.version) for one in writes)
            await anyio.lowlevel.checkpoint()
            return await real(writes)

        store.write = write
        runs = await asyncio.gather(*(runtime.run(Watched) for _ in range(40)))
        kinds = {entry.kind for run in runs for entry in await runtime.history(run.id)}
    assert len(written) == len(set(written))
    assert "step.interrupted" not in kinds


async def test_a_write_that_outlasts_a_renewed_lease_is_not_taken_for_a_stall():
    three, late, renewals = Three(), [], []
    async with axil.connect("memory://", services=[three], lease=100) as runtime:
        store, worker = runtime._engine.store, runtime._engine.worker
        real, now = store.write, store.now
        store.now = worker.now = lambda: now() + 60 * len(late)

        async def write(writes):
            if writes[0].record is None:
                renewals.append(writes[0])
            elif writes[0].version:
                for _ in range(2):
                    late.append(writes[0])
                    await worker.scheduler._renew()
                writes[0].place = writes[0].place or Place("running", worker.name, 100)
            return await real(writes)

        store.write = write
        await runtime.run(Three, timeout=10)
    assert (three.calls, renewals) == (ONCE_EACH, [])


async def test_closing_waits_for_the_batch_that_is_under_way(url, monkeypatch):
    monkeypatch.setattr("axil.native.worker._LAST_WRITES", 0)
    began, ended = anyio.Event(), anyio.Event()

    async def write(writes):
        began.set()
        try:
            await anyio.sleep_forever()
        finally:
            with anyio.CancelScope(shield=True):
                await anyio.sleep(0.05)
            ended.set()

    async def start(runtime):
        with suppress(axil.NotConnected):
            await runtime.start(Three)

    async with anyio.create_task_group() as tasks:
        async with axil.connect(url, worker=False, drain=0) as runtime:
            runtime._engine.store.write = write
            tasks.start_soon(start, runtime)
            await began.wait()
        assert ended.is_set()


def test_a_timeout_fires_on_each_event_loop_that_a_connection_is_opened_on():
    @saga
    class Slow:
        @step
        @timeout(0.2)
        async def wait(self, seconds: float) -> None:
            await anyio.sleep(seconds)

    connection = axil.connect("memory://", services=[Slow])
    with connection as runtime:
        runtime.wait(runtime.start(Slow, 0.0))
    with connection as runtime:
        assert runtime.wait(runtime.start(Slow, 20.0)).error.type == "TimeoutError"


async def test_a_run_that_never_suspends_lets_other_tasks_run():
    attempts, seen = itertools.count(), []

    @saga
    class Spinning:
        @step
        @retry(attempts=200, delay=0)
        async def spin(self) -> None:
            if (attempt := next(attempts)) < 199:
                seen.append(turns)
                raise RuntimeError(attempt)

    async with (
        axil.connect("memory://", services=[Spinning]) as runtime,
        anyio.create_task_group() as tasks,
    ):
        turns = 0
        tasks.start_soon(runtime.run, Spinning)
        while len(seen) < 199:
            turns += 1
            await anyio.lowlevel.checkpoint()
    assert max(len(list(same)) for _, same in itertools.groupby(seen)) < 10


@pytest.mark.parametrize("anyio_backend", ["asyncio"])
async def test_no_executor_goes_through_a_task_factory_that_might_be_eager(url, anyio_backend):
    three, loop, made = Three(), asyncio.get_running_loop(), []
    eager = getattr(asyncio, "eager_task_factory", lambda loop, *a, **k: asyncio.Task(*a, **k))

    def factory(loop, coroutine, **options):
        made.append(coroutine.__name__)
        return eager(loop, coroutine, **options)

    async with axil.connect(url, services=[three]) as runtime:
        loop.set_task_factory(factory)
        try:
            await runtime.run(Three)
            await runtime.wait(await runtime.start(Three))
        finally:
            loop.set_task_factory(None)
    assert three.calls == ONCE_EACH * 2
    assert "_execute" not in made


@pytest.mark.parametrize("anyio_backend", ["asyncio"])
@pytest.mark.parametrize(
    ("key", "methods"),
    [(None, ["run"] * 3)]
    + [(lambda n: "one", mix) for mix in itertools.product(["run", "start"], repeat=3)],
)
async def test_runs_that_are_started_together_go_in_order(url, key, methods, anyio_backend):
    order = []

    @saga(key=key)
    class Note:
        @step
        async def note(self, n: int) -> None:
            order.append(n)

    async with axil.connect(url, services=[Note], concurrency=1) as runtime:
        starts = (getattr(runtime, name)(Note, n, id=f"{n}") for n, name in enumerate(methods))
        await asyncio.gather(*starts)
        for id in "012":
            await runtime.wait(id)
    assert order == [0, 1, 2]


async def test_a_drain_lets_go_of_runs_that_were_being_claimed(tmp_path, monkeypatch):
    url, claimed = f"sqlite:///{tmp_path}/axil.db", anyio.Event()
    real, workers = sqlite_store.SqliteStore.claim, []

    async def claim(*args):
        found = await real(*args)
        claimed.set()
        while not (workers and workers[0].draining):
            await anyio.sleep(0.001)
        return found

    monkeypatch.setattr(sqlite_store.SqliteStore, "claim", claim)
    async with axil.connect(url, worker=False) as client:
        id = await client.start(Three)
        async with axil.connect(url, services=[Three], lease=600, drain=0) as runtime:
            workers.append(runtime._engine.worker)
            await claimed.wait()
        (stored,) = await client._engine.store.load([id])
        assert (stored.status, stored.owner) == ("pending", None)


@saga
class Child:
    def __init__(self):
        self.calls = []

    @step
    async def note(self, n: int) -> int:
        self.calls.append(n)
        return n


@saga
class Parent:
    @step(each=lambda: range(8), saga=Child)
    async def child(self, item: int) -> int:
        return item


@pytest.mark.parametrize("anyio_backend", ["asyncio"])
async def test_children_that_start_together_share_a_commit(url, anyio_backend):
    async with axil.connect(url, services=[Parent]) as runtime:
        store, new = runtime._engine.store, []
        real = store.write

        async def write(writes):
            new.append(sum(one.origin is not None for one in writes))
            return await real(writes)

        store.write = write
        assert (await runtime.run(Parent)).result == list(range(8))
    assert max(new) >= 7


@pytest.mark.parametrize("failing", [0, 3, 7])
async def test_a_child_that_cannot_be_started_is_left_to_the_next_worker(tmp_path, failing):
    url, child = f"sqlite:///{tmp_path}/axil.db", Child()
    async with axil.connect(url, services=[Parent, child]) as runtime:
        mailer = runtime._engine.worker.mailer
        real = mailer.deliver

        async def deliver(sender, message):
            if message.run == f"p:child[{failing}]":
                raise RuntimeError("not here")
            await real(sender, message)

        mailer.deliver = deliver
        await runtime.start(Parent, id="p")
        while "not here" not in ((await runtime.get("p")).blocked or ""):
            await anyio.sleep(0.001)
    async with axil.connect(url, services=[Parent, child]) as runtime:
        assert (await runtime.wait("p", timeout=60)).result == list(range(8))
    assert sorted(child.calls) == list(range(8))


def created(ids):
    return [Write(str(id), 0, b"1", Place("running"), Origin("s", b"{}", 1.0)) for id in ids]


@pytest.mark.parametrize("count", [1, 2, 3, 5, 64, 65, 511, 512, 513, 1100])
async def test_a_sqlite_batch_of_any_size_stores_exactly_its_writes(tmp_path, count):
    store = sqlite_store.SqliteStore(tmp_path / "axil.db")
    async with store.opened(lambda: None):
        assert not await store.write(created(range(count)))
        assert list(await store.write(created(range(count - 1, 2 * count)))) == [str(count - 1)]
    with closing(sqlite3.connect(store.path)) as db:
        for table in ("axil_runs", "axil_journal"):
            assert db.execute(f"SELECT count(*) FROM {table}").fetchone() == (2 * count,)


async def test_slow_amendments_let_go_of_sqlite_s_lock_in_between(tmp_path, monkeypatch):
    monkeypatch.setattr(writing, "_LONGEST_LOCK", -1)
    store, seen = sqlite_store.SqliteStore(tmp_path / "axil.db"), []

    def decide(run):
        with closing(sqlite3.connect(store.path)) as db:
            seen.append(db.execute("SELECT count(*) FROM axil_journal").fetchone()[0])
        return Write(run.id, run.version, b"2")

    async with store.opened(lambda: None):
        await store.write(created(range(5)))
        async with anyio.create_task_group() as tasks:
            for id in "01234":
                tasks.start_soon(store.amend, id, decide)
    assert seen == [5, 6, 7, 8, 9]


async def test_a_failed_amendment_does_not_fail_those_committed_before_it(tmp_path, monkeypatch):
    store, real, rounds = sqlite_store.SqliteStore(tmp_path / "axil.db"), writing.amend, []

    def amend(*args):
        rounds.append(None)
        if len(rounds) == 3:
            raise sqlite3.OperationalError("disk I/O error")
        real(*args)

    async def call(id):
        with suppress(axil.StoreError):
            done.append(await store.amend(id, lambda run: Write(id, run.version, b"2")) and id)

    monkeypatch.setattr(writing, "amend", amend)
    async with store.opened(lambda: None):
        await store.write(created(range(1)))
        done = []
        async with anyio.create_task_group() as tasks:
            for _ in range(3):
                tasks.start_soon(call, "0")
        assert (done, await store.peek(["0"])) == (["0", "0"], {"0": (3, "running")})


@pytest.mark.parametrize("seed", range(3))
async def test_an_amendment_is_made_once_whoever_is_cancelled_beside_it(tmp_path, seed):
    store, rng = sqlite_store.SqliteStore(tmp_path / "axil.db"), random.Random(seed)
    scopes, ids = [], [str(id) for id in range(200)]

    async def call(id):
        with anyio.CancelScope() as scope:
            if int(id) % 2:
                scopes.append(scope)
            await store.amend(id, lambda run: Write(id, run.version, b"2"))

    async with store.opened(lambda: None):
        await store.write(created(ids))
        async with anyio.create_task_group() as tasks:
            for id in ids:
                tasks.start_soon(call, id)
                await anyio.lowlevel.checkpoint()
                if scopes and rng.random() < 0.4:
                    scopes.pop(rng.randrange(len(scopes))).cancel()
        versions = await store.peek(ids)
    assert {versions[id][0] for id in ids[::2]} == {2}
    assert {versions[id][0] for id in ids[1::2]} <= {1, 2}


async def test_sqlite_takes_two_batches_only_while_its_disk_is_quick(tmp_path, monkeypatch):
    store, ids, clock = sqlite_store.SqliteStore(tmp_path / "axil.db"), itertools.count(), [0.0]

    def perf_counter():
        clock[0] += flush
        return clock[0]

    fake = SimpleNamespace(perf_counter=perf_counter, monotonic=sqlite_store.time.monotonic)
    monkeypatch.setattr(sqlite_store, "time", fake)
    found = []
    async with store.opened(lambda: None):
        for flush in (0.001, 0.010, 0.001):  # noqa: B007
            for _ in range(30):
                await store.write(created(itertools.islice(ids, 50)))
            found.append(store.batches)
    assert found == [2, 1, 2]
