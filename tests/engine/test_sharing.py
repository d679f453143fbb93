"""Requests that share a trip to the database."""

import asyncio

import anyio
import pytest

from axil.errors import StoreError
from axil.runtime.sharing import Shared

pytestmark = pytest.mark.anyio


@pytest.fixture
def anyio_backend():
    return "asyncio"


class Disk:
    """Holds each write until it is let through."""

    def __init__(self):
        self.batches, self.turns = [], anyio.Semaphore(0)
        self.shared = Shared(self.write, 5, 100)

    async def write(self, items):
        self.batches.append(items)
        await self.turns.acquire()
        if "bad" in items:
            raise StoreError("down")
        return len(items)

    async def add(self, *items, size=0):
        tasks = [asyncio.create_task(self.shared.add(item, size)) for item in items]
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


async def test_a_batch_that_has_begun_goes_on_without_its_callers():
    disk = Disk()
    await disk.add("a")
    tasks = await disk.add("b", "c")
    await disk.let_through(1)
    for task in tasks:
        task.cancel()
    settled = asyncio.create_task(disk.shared.settle())
    await anyio.wait_all_tasks_blocked()
    assert [task.done() for task in (*tasks, settled)] == [True, True, False]
    await disk.let_through(1)
    assert (settled.done(), disk.batches) == (True, [["a"], ["b", "c"]])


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
