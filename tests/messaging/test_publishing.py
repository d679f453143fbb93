"""Publications that share a commit, and publishers that give up."""

import asyncio
import itertools
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import anyio
import pytest
from sqlalchemy import event as sqlalchemy_event

import axil
from axil import Event, on_event, transaction
from axil.errors import StoreError
from tests.messaging.kit import conflict, until

pytestmark = pytest.mark.anyio


@pytest.mark.parametrize("seed", range(3))
async def test_events_published_side_by_side_arrive_once_and_in_order(db, seed):
    pauses, seen = random.Random(seed), {key: [] for key in "abcdefgh"}

    class Listener:
        @on_event("counted")
        async def note(self, event: Event[int]):
            seen[event.key].append(event.payload)

    async def count(key):
        for n in range(20):
            await runtime.publish(Event("counted", n, key=key))
            for _ in range(pauses.randrange(20)):
                await anyio.lowlevel.checkpoint()

    async with axil.connect("memory://", services=[Listener()], database=db.url) as runtime:
        await asyncio.gather(*map(count, seen))
        await until(lambda: db.count("outbox") == db.count("messages") == 0)
    assert list(seen.values()) == [list(range(20))] * len(seen)


def stored_types(db):
    return [type for (type,) in db.sql("SELECT type FROM axil.outbox ORDER BY n")]


async def test_events_given_up_on_behind_a_transaction_are_never_stored(sqlite):
    held, go = asyncio.Event(), asyncio.Event()

    class Service:
        @transaction
        async def hold(self):
            held.set()
            await go.wait()

    service = Service()
    async with axil.connect(sqlite.url, services=[service], worker=False) as runtime:
        holding = asyncio.create_task(service.hold())
        await held.wait()
        tasks = [asyncio.create_task(runtime.publish(Event(type, 1))) for type in "abcd"]
        for task in tasks[:3]:
            await anyio.wait_all_tasks_blocked()
            task.cancel()
        await asyncio.wait(tasks[:3])
        go.set()
        await asyncio.gather(holding, tasks[3])
    assert stored_types(sqlite) == ["d"]


async def test_an_event_may_be_published_from_another_event_loop(postgres):
    def elsewhere():
        asyncio.run(asyncio.wait_for(runtime.publish(Event("there", 1)), 10))

    async with axil.connect("memory://", database=postgres.url, worker=False) as runtime:
        here = asyncio.create_task(runtime.publish(Event("here", 1)))
        await asyncio.sleep(0)
        with ThreadPoolExecutor() as threads:
            threads.submit(elsewhere).result()  # This loop stands still, with its own under way.
        await here
    assert postgres.count("outbox") == 2


@pytest.mark.parametrize("error", [RuntimeError("broken"), conflict()], ids=["any", "conflict"])
async def test_a_failure_after_a_commit_stores_no_event_twice(sqlite, error):
    def fail(*_):
        raise error

    async with axil.connect("memory://", database=sqlite.engine, worker=False) as runtime:
        sqlalchemy_event.listen(sqlite.engine, "checkin", fail, once=True)
        await asyncio.gather(*(runtime.publish(Event(type, 1)) for type in "abcd"))
    assert stored_types(sqlite) == list("abcd")


async def test_a_commit_whose_outcome_is_unknown_is_not_repeated(sqlite):
    def commit_and_fail(connection):
        connection.connection.commit()
        raise RuntimeError

    async with axil.connect("memory://", database=sqlite.engine, worker=False) as runtime:
        sqlalchemy_event.listen(sqlite.engine, "commit", commit_and_fail, once=True)
        calls = [runtime.publish(Event(type, 1)) for type in "abcd"]
        errors = await asyncio.gather(*calls, return_exceptions=True)
    assert sqlite.count("outbox") == 4
    assert all(isinstance(e, StoreError) and "may be stored" in str(e) for e in errors)


class Hold:
    """Stops the thread that calls it, and then may fail it."""

    def __init__(self, error=None):
        self.reached, self.go, self._error = threading.Event(), threading.Event(), error

    def __call__(self, *_):
        self.reached.set()
        assert self.go.wait(60)
        if self._error is not None:
            raise self._error


@pytest.mark.parametrize("others", ["", "bc"])
async def test_an_event_given_up_on_while_it_is_inserted_is_not_stored(postgres, others):
    waiting = "SELECT 1 FROM pg_locks WHERE NOT granted AND relation = 'axil.outbox'::regclass"
    async with axil.connect("memory://", database=postgres.url, worker=False) as runtime:
        with postgres.engine.begin() as holder:
            holder.exec_driver_sql("LOCK TABLE axil.outbox")
            tasks = [asyncio.create_task(runtime.publish(Event(t, 1))) for t in f"a{others}"]
            await until(lambda: postgres.sql(waiting))
            tasks[0].cancel()
            await until(tasks[0].done)
        await runtime.publish(Event("d", 1))
    assert stored_types(postgres) == list(f"{others}d")


@pytest.mark.parametrize("others", ["", "bc"])
@pytest.mark.parametrize("commits", [True, False])
async def test_a_publisher_stays_for_a_commit_that_has_begun(db, others, commits):
    async with axil.connect("memory://", database=db.engine, worker=False) as runtime:
        hold = Hold(None if commits else conflict())
        sqlalchemy_event.listen(db.engine, "commit", hold, once=True)
        tasks = [asyncio.create_task(runtime.publish(Event(t, 1))) for t in f"a{others}"]
        await until(hold.reached.is_set)
        for _ in range(3):
            tasks[0].cancel()
            await anyio.wait_all_tasks_blocked()
        stayed = not tasks[0].done()
        hold.go.set()
        await asyncio.wait(tasks)
    assert stayed and tasks[0].cancelled()
    assert stored_types(db) == list("a" * commits + others)


async def test_an_event_keeps_its_place_in_line_when_others_are_given_up_on(sqlite):
    turns, seen = anyio.Semaphore(0), []

    class Service:
        @transaction
        async def hold(self):
            seen.append(stored_types(sqlite))
            await turns.acquire()

    async def begin(*calls):
        tasks = [asyncio.create_task(call) for call in calls]
        await anyio.wait_all_tasks_blocked()
        return tasks

    service = Service()
    async with axil.connect(sqlite.url, services=[service], worker=False) as runtime:
        (first,) = await begin(service.hold())
        await until(lambda: seen)
        b, c = await begin(*(runtime.publish(Event(type, 1)) for type in "bc"))
        (second,) = await begin(service.hold())
        b.cancel()
        await asyncio.wait([b])
        turns.release()
        turns.release()
        await asyncio.gather(first, second, c)
    assert seen == [[], ["c"]]


@pytest.mark.parametrize("seed", range(3))
async def test_no_event_is_stored_after_its_publisher_has_left(sqlite, seed):
    rng, on_leaving = random.Random(seed), {}

    async def publish(type, timeout):
        with anyio.move_on_after(timeout):
            await runtime.publish(Event(type, 1))
        on_leaving[type] = stored_types(sqlite).count(type)

    async with axil.connect(sqlite.url, worker=False) as runtime:
        await publish("first", None)
        async with anyio.create_task_group() as tasks:
            for n in range(150):
                tasks.start_soon(publish, f"e{n}", rng.uniform(0, 0.004) if n % 3 else None)
                await anyio.lowlevel.checkpoint()
    assert sorted(stored_types(sqlite)) == sorted(type for type, n in on_leaving.items() if n)
    assert all(on_leaving[f"e{n}"] == 1 for n in range(0, 150, 3))


async def test_an_event_recalled_from_a_repeated_transaction_fails_no_other(postgres):
    def hold_the_second_insert(connection, cursor, sql, *_):
        if sql.startswith("INSERT") and next(inserts) == 1:
            hold()

    def fail(_):
        raise conflict()

    hold, inserts, engine = Hold(), itertools.count(), postgres.engine
    async with axil.connect("memory://", database=engine, worker=False) as runtime:
        sqlalchemy_event.listen(engine, "commit", fail, once=True)
        sqlalchemy_event.listen(engine, "after_cursor_execute", hold_the_second_insert)
        a, b = (asyncio.create_task(runtime.publish(Event(type, 1))) for type in "ab")
        await until(hold.reached.is_set)
        a.cancel()
        await asyncio.wait([a])
        hold.go.set()
        await b
    assert stored_types(postgres) == ["b"]
