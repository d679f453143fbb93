"""Faults within one process: outages, cancellation, unruly steps, and growth."""

import asyncio
import contextvars
import functools
import gc
import logging
import operator
import sqlite3
import threading
from contextlib import suppress

import anyio
import anyio.lowlevel
import pytest

import axil
import axil.testing
from axil import Context, Reject, SagaFailed, StoreError, compensate, retry, saga, step
from axil.backends import memory
from axil.machine import State
from axil.native import worker
from axil.native.journal import Journal
from axil.testing.clock import VirtualClock

pytestmark = pytest.mark.anyio


@pytest.fixture
def url(tmp_path):
    return f"sqlite:///{tmp_path}/axil.db"


@pytest.fixture
def restartable(monkeypatch):
    """Opens virtual runtimes that share a store and a clock, as restarts of one process would."""
    clock = VirtualClock()
    store = memory.MemoryStore(clock)
    monkeypatch.setattr(memory, "MemoryStore", lambda *_, **__: store)
    return functools.partial(axil.testing.runtime, clock=clock)


@saga
class Pair:
    def __init__(self, second=None):
        self.calls, self.act = [], second

    @step
    async def first(self, n: int) -> int:
        self.calls.append(("first", n))
        return n

    @step
    async def second(self, n: int, ctx: Context) -> int:
        self.calls.append(("second", n))
        return await self.act(n, ctx) if self.act else n

    @compensate(first)
    async def undo_first(self, n: int) -> None:
        self.calls.append(("~first", n))


async def until(condition):
    with anyio.fail_after(60):
        while not condition():
            await anyio.sleep(0.002)


class Outage:
    """Fails the store's writes while `on`, either before or after they are stored."""

    def __init__(self, runtime, stored):
        store, self.on, self.failures = runtime._engine.store, False, 0
        real = store.write

        async def write(writes):
            if not self.on:
                return await real(writes)
            if stored:
                await real(writes)
            self.failures += 1
            raise StoreError("down")

        store.write = write


@pytest.mark.parametrize("stored", [False, True])
async def test_an_outage_fails_no_step_and_repeats_none(url, stored):
    gate = anyio.Event()

    async def hold(n, ctx):
        await gate.wait()
        return n

    pair = Pair(hold)
    async with axil.connect(url, services=[pair]) as runtime:
        outage = Outage(runtime, stored)
        ids = [await runtime.start(Pair, n) for n in range(25)]
        await until(lambda: len(pair.calls) == 50)
        outage.on = True
        gate.set()
        async with anyio.create_task_group() as tasks:
            for n in range(25, 50):
                ids.append(f"late-{n}")
                tasks.start_soon(functools.partial(runtime.start, Pair, n, id=ids[-1]))
            await until(lambda: outage.failures > 50)
            outage.on = False
        assert [(await runtime.wait(id)).result for id in ids] == list(range(50))
        kinds = {entry.kind for id in ids for entry in await runtime.history(id)}
    assert sorted(pair.calls) == [(name, n) for name in ("first", "second") for n in range(50)]
    assert "step.interrupted" not in kinds


async def test_a_start_in_a_long_outage_fails_and_names_the_run(url):
    async with axil.connect(url, services=[Pair()]) as runtime:
        outage = Outage(runtime, stored=False)
        outage.on, runtime._engine.worker.writer.patience = True, 0
        with pytest.raises(StoreError, match="'r' may not have been stored"):
            await runtime.run(Pair, 1, id="r")
        outage.on = False
        assert (await runtime.run(Pair, 1, id="r")).result == 1


async def test_a_timeout_in_an_outage_does_not_say_that_the_run_goes_on(url, monkeypatch):
    monkeypatch.setattr("axil.runtime.api._STORING", 0.01)
    async with axil.connect(url, services=[Pair()]) as runtime:
        outage = Outage(runtime, stored=False)
        outage.on = True
        with pytest.raises(StoreError, match="'r' may not have been stored"):
            await runtime.run(Pair, 1, id="r", timeout=0.01)
        outage.on = False
        assert (await runtime.run(Pair, 1, id="r")).result == 1


async def test_a_timeout_does_not_hide_a_conflict(url):
    async with axil.connect(url, services=[Pair()]) as runtime:
        await runtime.run(Pair, 1, id="r")
        with pytest.raises(axil.Conflict):
            await runtime.run(Pair, 2, id="r", timeout=1e-6)


async def test_a_timeout_needs_no_write_once_the_run_is_stored(url):
    async with axil.connect(url, worker=False) as runtime:
        outage, real = Outage(runtime, stored=False), runtime._engine.worker.created

        def created(driver):
            real(driver)
            outage.on = True

        runtime._engine.worker.created = created
        with pytest.raises(TimeoutError):
            await runtime.run(Pair, 1, timeout=0.01)


@pytest.mark.parametrize("timeout", [None, 1e-6])
async def test_a_run_that_is_purged_behind_its_caller_s_back_is_not_run_again(url, timeout):
    pair = Pair()
    async with (
        axil.connect(url, services=[pair]) as server,
        axil.connect(url, worker=False) as client,
    ):
        store, real = client._engine.store, client._engine.store.write

        async def write(writes):
            store.write = real
            refused = await real(writes)
            await server.wait("r")
            await until_purged(server)
            return refused

        store.write = write
        with pytest.raises(TimeoutError if timeout else axil.RunNotFound):
            await client.run(Pair, 1, id="r", timeout=timeout)
        assert await server.runs() == []
    assert pair.calls == [("first", 1), ("second", 1)]


async def until_purged(runtime):
    while not await runtime.purge(0):
        await anyio.lowlevel.checkpoint()


async def test_a_run_id_may_be_a_subclass_of_str(url):
    class Id(str):
        pass

    async with axil.connect(url, services=[Pair()]) as runtime:
        assert (await runtime.run(Pair, 1, id=Id("r"))).id == "r"
        await runtime.revert(Id("r"))
        assert (await runtime.wait(Id("r"))).status == "compensated"
        assert (await runtime.get(Id("r"))).id == "r"


async def test_a_worker_cut_off_from_its_store_stops_its_steps(url):
    stopped = anyio.Event()

    async def hang_once(n, ctx):
        if not stopped.is_set():
            try:
                await anyio.sleep_forever()
            finally:
                stopped.set()
        return n

    async def fail(*args):
        raise StoreError("down")

    async with axil.connect(url, services=[Pair(hang_once)], lease=0.1) as runtime:
        runtime._engine.store.renew = runtime._engine.store.claim = fail
        run = await runtime.run(Pair, 1, timeout=60)
    assert stopped.is_set()
    assert run.steps["second"].attempts == 1


async def test_a_caller_cancelled_at_each_await_harms_nothing(url, tmp_path):
    pair = Pair()
    async with axil.connect(url, services=[pair]) as runtime:
        calls = [
            lambda n: runtime.run(Pair, n, id=f"r{n}"),
            lambda n: runtime.history(f"r{n}"),
            lambda n: runtime.cancel(f"none{n}"),
            lambda n: runtime.runs(),
        ]
        for n in range(20):
            for call in calls:
                async with anyio.create_task_group() as tasks:

                    async def quietly(call=call, n=n):
                        with suppress(axil.RunNotFound):
                            await call(n)

                    tasks.start_soon(quietly)
                    for _ in range(n):
                        await anyio.lowlevel.checkpoint()
                    tasks.cancel_scope.cancel()
        assert [(await runtime.run(Pair, n, id=f"r{n}")).result for n in range(20)] == [*range(20)]
        assert runtime._engine.worker.waiters.by_run == {}
    assert len(pair.calls) == 40
    # The last connection to close removes the log, so none is left open.
    assert [path.name for path in tmp_path.iterdir()] == ["axil.db"]


async def test_cancelling_the_block_is_no_failure_and_releases_the_run(url):
    async def hang(n, ctx):
        scope.cancel()
        await anyio.sleep_forever()

    with anyio.CancelScope() as scope:
        async with axil.connect(url, services=[Pair(hang)], lease=600) as runtime:
            await runtime.run(Pair, 1, id="r")
    pair = Pair()
    async with axil.connect(url, services=[pair]) as runtime:
        assert (await runtime.wait("r", timeout=60)).status == "completed"
    assert pair.calls == [("second", 1)]


class Unprintable(Exception):
    def __str__(self):
        raise ValueError


@pytest.mark.parametrize(
    "error",
    [
        SystemExit(3),
        asyncio.CancelledError(),
        GeneratorExit(),
        StopIteration(),
        Unprintable(),
        ValueError("\0 \udc80 " + "x" * 1_000_000),
        BaseExceptionGroup("both", [SystemExit(), ValueError()]),
    ],
    ids=lambda error: type(error).__name__,
)
async def test_nothing_that_a_step_raises_stops_the_worker(url, error):
    async def act(n, ctx):
        if n == 0:
            raise error
        return n

    async with axil.connect(url, services=[Pair(act)]) as runtime:
        with pytest.raises(SagaFailed) as failed:
            await runtime.run(Pair, 0, timeout=60)
        assert (await runtime.run(Pair, 1)).result == 1
        run = await runtime.get(failed.value.run.id)
    assert run.status == "compensated"
    assert len(run.error.message) < 5_000


@pytest.mark.parametrize("anyio_backend", ["asyncio"])
async def test_a_step_that_kills_its_task_five_times_is_stuck(url, anyio_backend):
    async def act(n, ctx):
        asyncio.current_task().cancel()
        await asyncio.sleep(1)

    pair = Pair(act)
    async with axil.connect(url, services=[pair]) as runtime:
        run = await runtime.wait(await runtime.start(Pair, 0), timeout=60)
    assert (run.status, run.error.type) == ("stuck", "Interrupted")
    assert pair.calls.count(("second", 0)) == 5


async def test_retries_survive_restarts_on_time_and_in_number(restartable):
    @saga
    class Refund:
        @step
        async def charge(self) -> None: ...

        @step
        async def ship(self) -> None:
            raise Reject

        @compensate(charge)
        @retry(3, delay=10, backoff=1)
        async def refund(self, ctx: Context) -> None:
            attempts.append(ctx.attempt)
            raise RuntimeError

    attempts = []
    for expected in ([1], [1, 2], [1, 2, 3], [1, 2, 3]):
        async with restartable([Refund]) as runtime:
            await runtime.start(Refund, id="r")
            await runtime.advance(3)
            assert attempts == expected
        async with restartable([]) as runtime:
            await runtime.advance(7)
    async with restartable([]) as runtime:
        assert (await runtime.get("r")).status == "stuck"


async def test_a_run_that_retries_for_days_is_not_replayed_from_its_start(restartable):
    @saga
    class Stubborn:
        @step
        @retry(None, delay=60)
        async def call(self, ctx: Context) -> int:
            if ctx.attempt < 200:
                raise RuntimeError
            return ctx.attempt

    async with restartable([Stubborn]) as runtime:
        run = await runtime.run(Stubborn)
        (stored,) = await runtime._engine.store.load([run.id])
        history = await runtime.history(run.id)
    assert run.result == 200
    assert len(stored.records) < 40
    assert sum(entry.kind == "step.started" for entry in history) == 200


async def test_a_run_that_cannot_be_read_is_blocked_and_left_whole(url, tmp_path):
    async with axil.connect(url, worker=False) as runtime:
        await runtime.start(Pair, 1, id="r")
    db = sqlite3.connect(tmp_path / "axil.db", isolation_level=None)
    ((record,),) = db.execute("SELECT record FROM axil_journal")
    db.execute("UPDATE axil_journal SET record = x'c1'")
    async with axil.connect(url, services=[Pair()]) as runtime:
        assert (await runtime.run(Pair, 2)).result == 2
        await until(lambda: db.execute("SELECT max(blocked) FROM axil_runs").fetchone()[0])
    db.execute("UPDATE axil_journal SET record = ? WHERE record = x'c1'", (record,))
    db.close()
    async with axil.connect(url, services=[Pair()]) as runtime:
        assert (await runtime.wait("r", timeout=60)).result == 1


@pytest.mark.parametrize("concurrency", [1, 3])
async def test_no_more_steps_run_at_once_than_concurrency_allows(url, concurrency):
    running, peaks = set(), []

    @saga
    class Wide:
        @step(each=lambda: range(4))
        async def work(self, ctx: Context, item: int) -> int:
            running.add(ctx.idempotency_key)
            peaks.append(len(running))
            await until(lambda: max(peaks) >= concurrency)
            await anyio.sleep(0.002)
            running.remove(ctx.idempotency_key)
            return item

    async with axil.connect(url, services=[Wide], concurrency=concurrency) as runtime:
        ids = [await runtime.start(Wide) for _ in range(8)]
        assert [(await runtime.wait(id, timeout=60)).result for id in ids] == [[0, 1, 2, 3]] * 8
    assert max(peaks) == concurrency


async def test_a_step_that_waits_for_another_run_cannot_starve_it(url):
    @saga
    class Outer:
        @step
        async def awaited(self, n: int, ctx: Context) -> int:
            return (await ctx.runtime.run(Pair, n)).result

        @step
        def blocking(self, awaited: int, ctx: Context) -> int:
            return ctx.runtime.run(Pair, awaited + 1).result

    async with axil.connect(url, services=[Outer, Pair()], concurrency=1) as runtime:
        ids = [await runtime.start(Outer, n) for n in range(3)]
        assert [(await runtime.wait(id, timeout=60)).result for id in ids] == [1, 2, 3]


async def test_a_drain_keeps_the_run_of_a_thread_until_it_returns(url, monkeypatch):
    monkeypatch.setattr(worker, "_LAST_WRITES", 0.2)
    began, calls = threading.Event(), []

    @saga
    class Slow:
        @step
        def work(self) -> str:
            calls.append("work")
            began.set()
            threading.Event().wait(0.5)
            return "done"

    async with axil.connect(url, services=[Slow], drain=0) as runtime:
        await runtime.start(Slow, id="r")
        await until(began.is_set)
    async with axil.connect(url, services=[Slow]) as runtime:
        assert (await runtime.wait("r", timeout=60)).result == "done"
    assert calls == ["work"]


async def test_a_plain_wrapper_that_returns_a_coroutine_is_awaited():
    def traced(function):
        @functools.wraps(function)
        def wrapper(*args, **kwargs):
            return function(*args, **kwargs)

        return wrapper

    async def answer():
        return 42

    @saga
    class Wrapped:
        @step
        @traced
        async def wrapped(self) -> int:
            return 1

        @step
        def hands_on(self):
            return answer()

    async with axil.connect("memory://", services=[Wrapped]) as runtime:
        assert (await runtime.run(Wrapped)).results == {"wrapped": 1, "hands_on": 42}


async def test_after_ten_thousand_runs_tasks_threads_and_memory_are_back(url):
    @saga
    class Tiny:
        @step
        async def only(self) -> None: ...

    def footprint():
        gc.collect()
        states = sum(type(thing) is State for thing in gc.get_objects())
        return len(anyio.get_running_tasks()), threading.active_count(), states

    async def lane(runtime):
        for _ in range(100):
            await runtime.run(Tiny)

    async with axil.connect(url, services=[Tiny]) as runtime:
        await runtime.run(Tiny)
        await anyio.wait_all_tasks_blocked()
        tasks, threads, states = footprint()
        before = (tasks, threads + 1, states)  # One thread polls the outbox now and then.
        async with anyio.create_task_group() as tasks:
            for _ in range(100):
                tasks.start_soon(lane, runtime)
        await until(lambda: all(map(operator.le, footprint(), before)))


async def test_every_log_record_names_its_run_and_step_and_keeps_text_as_text(caplog):
    async def fail(n, ctx):
        raise RuntimeError("line\nbreak \x1b[31m")

    caplog.set_level(logging.DEBUG, "axil")
    async with axil.connect("memory://", services=[Pair(fail)]) as runtime:
        await runtime.wait(await runtime.start(Pair, 1, id="r"))
    assert [(record.run_id, record.step) for record in caplog.records] == [
        *(("r", step) for step in ("first", "second", "second", "first", None))
    ]
    assert all(record.getMessage().isprintable() for record in caplog.records)


async def test_a_slot_that_comes_during_an_outage_is_used(url):
    gate, mended = anyio.Event(), anyio.Event()

    async def hold(n, ctx):
        await gate.wait()
        return n

    async with axil.connect(url, services=[Pair(hold)], concurrency=1) as runtime:
        worker, real = runtime._engine.worker, runtime._engine.store.write

        async def write(writes):
            if not mended.is_set() and any(one.run == "second" for one in writes):
                raise axil.StoreError("The database is down.")
            return await real(writes)

        await runtime.start(Pair, 1, id="first")
        await until(lambda: worker.executors["first"].journal.version == 2)
        runtime._engine.store.write = write
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(functools.partial(runtime.run, Pair, 2, id="second", timeout=30))
            await until(lambda: worker.slots.waiting and worker.monitors["writer"].failed_at)
            gate.set()
            await until(lambda: worker.executors["second"].reserved)
            mended.set()
        assert (await runtime.get("second")).result == 2


async def test_a_step_that_waits_for_many_runs_lends_only_its_one_slot():
    running, peaks = set(), []

    async def count(n, ctx):
        running.add(n)
        peaks.append(len(running))
        await anyio.sleep(0.002)
        running.remove(n)
        return n

    @saga
    class Fan:
        @step
        async def out(self, ctx: Context) -> None:
            async with anyio.create_task_group() as tasks:
                for n in range(20):
                    tasks.start_soon(ctx.runtime.run, Pair, n)

    async with axil.connect("memory://", services=[Fan, Pair(count)], concurrency=2) as runtime:
        await runtime.run(Fan, timeout=60)
    assert max(peaks) == 2


async def test_a_step_of_another_runtime_lends_no_slot_here():
    began, go = anyio.Event(), anyio.Event()

    async def hold(n, ctx):
        began.set()
        await go.wait()
        return n

    async def wait_there(n, ctx):
        await there.start(Pair, 1, id="same")
        await began.wait()
        await there.start(Pair, 2, id="next")
        with suppress(TimeoutError):
            await there.wait("same", timeout=0.05)
        seen.extend(held.calls)
        go.set()
        return n

    held, seen = Pair(hold), []
    async with (
        axil.connect("memory://", services=[held], concurrency=1) as there,
        axil.connect("memory://", services=[Pair(wait_there)]) as here,
    ):
        await here.run(Pair, 0, id="same")
    assert seen == [("first", 1), ("second", 1)]


async def test_a_context_variable_does_not_reach_the_next_step():
    tenant = contextvars.ContextVar("tenant", default=None)

    @saga
    class Two:
        @step
        async def sets(self) -> None:
            tenant.set("acme")

        @step
        async def gets(self) -> str | None:
            return tenant.get()

    async with axil.connect("memory://", services=[Two]) as runtime:
        assert (await runtime.run(Two)).result is None


async def test_a_wait_on_the_parent_sees_what_was_done_to_its_child(url):
    @saga
    class Child:
        @step
        async def act(self) -> None:
            raise ConnectionError

        @compensate(act)
        async def undo(self) -> None:
            raise Reject

    @saga
    class Parent:
        @step(saga=Child)
        async def child(self) -> None: ...

    async with axil.connect(url, services=[Parent]) as runtime:
        assert (await runtime.wait(await runtime.start(Parent, id="p"))).status == "stuck"
    async with axil.connect(url, worker=False) as runtime:
        await runtime.resolve("p:child", "act", "by hand")
        assert (await runtime.wait("p")).status == "compensated"


async def test_a_large_run_is_not_replayed_for_each_child(restartable, monkeypatch):
    @saga
    class Many:
        @step(each=lambda: range(200), saga=Pair)
        async def children(self, item: int) -> int:
            return item

    replays, replay = [], Journal.of
    monkeypatch.setattr(Journal, "of", lambda stored: replays.append(stored.id) or replay(stored))
    async with restartable([Many, Pair()]) as runtime:
        assert (await runtime.run(Many, id="r")).result == list(range(200))
    assert replays.count("r") < 5


async def test_a_clean_up_that_raises_during_a_shutdown_is_no_failure(url):
    began = anyio.Event()

    async def hang(n, ctx):
        try:
            began.set()
            await anyio.sleep_forever()
        finally:
            raise RuntimeError("the session is closed")

    async with axil.connect(url, services=[Pair(hang)], drain=0) as runtime:
        await runtime.start(Pair, 1, id="r")
        await began.wait()
    async with axil.connect(url, services=[Pair()]) as runtime:
        assert (await runtime.wait("r", timeout=60)).status == "completed"
