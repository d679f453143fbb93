"""Requests that share a trip to the database."""

import asyncio
import contextvars
import signal

import anyio
import pytest
import trio

from axil.core.batcher import Batcher
from axil.errors import StoreError

pytestmark = pytest.mark.anyio


@pytest.fixture
def anyio_backend():
    return "asyncio"


class Disk:
    """Holds each write until it is let through."""

    def __init__(self, sees_through=False):
        self.sees_through = sees_through
        self.batches, self.turns = [], anyio.Semaphore(0)
        self.shared = Batcher(self.write, 5, 100)

    async def write(self, items):
        self.batches.append(items)
        with anyio.CancelScope(shield=self.sees_through):
            await self.turns.acquire()
        if "bad" in items:
            raise StoreError("down")
        if "unfit" in items:
            raise TypeError
        return len(items)

    async def add(self, *items, **options):
        tasks = [asyncio.create_task(self.shared.add(item, **options)) for item in items]
        await anyio.wait_all_tasks_blocked()
        return tasks

    async def let_through(self, count):
        for _ in range(count):
            self.turns.release()
        await anyio.wait_all_tasks_blocked()


async def test_nobody_returns_before_the_commit_that_holds_their_item():
    disk = Disk()
    tasks = await disk.add("a", "b", "c")
    await disk.let_through(1)
    assert [task.done() for task in tasks] == [True, False, False]
    tasks += await disk.add("d")
    await disk.let_through(1)
    assert [task.done() for task in tasks] == [True, True, True, False]
    await disk.let_through(1)
    assert disk.batches == [["a"], ["b", "c"], ["d"]]
    assert await asyncio.gather(*tasks) == [1, 2, 2, 1]


@pytest.mark.parametrize("cancelled", ["a", "b", "c"])
async def test_a_cancelled_caller_fails_no_other(cancelled):
    disk = Disk()
    tasks = dict(zip("abc", await disk.add(*"abc"), strict=True))
    tasks.pop(cancelled).cancel()
    await anyio.wait_all_tasks_blocked()
    await disk.let_through(2)
    assert disk.batches == [["a"], [item for item in "bc" if item != cancelled]]
    assert all(task.result() for task in tasks.values())


@pytest.mark.parametrize("recalled", [False, True])
async def test_a_batch_goes_on_when_one_of_its_callers_is_cancelled(recalled):
    disk = Disk()
    await disk.add("a")
    b, c = await disk.add("b", "c", recall=lambda: recalled)
    await disk.let_through(1)
    b.cancel()
    await anyio.wait_all_tasks_blocked()
    assert b.done() == recalled
    await disk.let_through(1)
    assert (b.cancelled(), c.result(), disk.batches) == (True, 2, [["a"], ["b", "c"]])


@pytest.mark.parametrize("sees_through", [False, True])
async def test_the_last_caller_calls_its_batch_off_and_waits_for_that(sees_through):
    disk = Disk(sees_through)
    await disk.add("a")
    b, c = await disk.add("b", "c")
    await disk.let_through(1)
    (d,) = await disk.add("d")
    b.cancel()
    c.cancel()
    await anyio.wait_all_tasks_blocked()
    assert (b.done(), c.done()) == (True, not sees_through)
    await disk.let_through(1 + sees_through)
    assert (c.cancelled(), d.result(), disk.batches) == (True, 1, [["a"], ["b", "c"], ["d"]])


async def test_an_item_whose_caller_has_left_is_not_served_again():
    disk = Disk()
    await disk.add("a")
    b, unfit, c = await disk.add("b", "unfit", "c")
    await disk.let_through(1)
    b.cancel()
    await anyio.wait_all_tasks_blocked()
    await disk.let_through(3)
    assert (type(unfit.exception()), c.result()) == (TypeError, 1)
    assert disk.batches[2:] == [["unfit"], ["c"]]


async def test_an_item_that_cannot_be_stored_fails_only_its_caller():
    disk = Disk()
    tasks = await disk.add("a", "b", "unfit", "c")
    await disk.let_through(5)
    results = await asyncio.gather(*tasks, return_exceptions=True)
    assert [type(result) for result in results] == [int, int, TypeError, int]
    assert disk.batches[2:] == [["b"], ["unfit"], ["c"]]


@pytest.mark.parametrize("turns", range(1, 5))
async def test_cancelling_every_task_does_not_stop_later_requests(turns):
    disk, before = Disk(), asyncio.all_tasks()
    await disk.add("a", "b")
    disk.turns.release()
    for _ in range(turns):
        await asyncio.sleep(0)
    for task in asyncio.all_tasks() - before:
        task.cancel()
    disk.turns.release()
    with anyio.fail_after(5):
        assert await disk.shared.add("c") == 1


async def test_a_batch_sees_no_caller_s_context():
    who, seen = contextvars.ContextVar("who", default=None), []

    async def serve(items):
        seen.append((who.get(), items))
        await asyncio.sleep(0)

    async def add(name):
        who.set(name)
        await shared.add(name)

    shared = Batcher(serve, 5)
    await asyncio.gather(*map(add, "abc"))
    assert seen == [("a", ["a"]), (None, ["b", "c"])]


async def test_a_failure_reaches_all_in_its_batch_and_no_later_one():
    disk = Disk()
    tasks = await disk.add("a", "bad", "c")
    await disk.let_through(1)
    tasks += await disk.add("d")
    await disk.let_through(2)
    results = await asyncio.gather(*tasks, return_exceptions=True)
    assert [type(result) for result in results] == [int, StoreError, StoreError, int]


@pytest.mark.parametrize(("size", "most"), [(0, 5), (50, 2)])
async def test_a_batch_is_bounded(size, most):
    disk = Disk()
    await disk.add(*range(2 * most + 2), size=size)
    await disk.let_through(4)
    assert [len(batch) for batch in disk.batches] == [1, most, most, 1]


def test_an_exit_inside_a_batch_lets_its_callers_go():
    async def serve(_):
        raise SystemExit

    async def main():
        await Batcher(serve, 5).add("a", recall=lambda: False)

    with pytest.raises(SystemExit):
        asyncio.run(main())


def test_ctrl_c_on_trio_recalls_an_item():
    recalled = []

    async def serve(_):
        signal.raise_signal(signal.SIGINT)
        await trio.sleep_forever()

    async def main():
        await Batcher(serve, 5).add("a", recall=lambda: not recalled.append("a"))

    with pytest.raises(KeyboardInterrupt):
        trio.run(main)
    assert recalled == ["a"]
