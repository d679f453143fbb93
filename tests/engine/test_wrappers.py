"""An `async def` under a plain decorator, which hands the coroutine on or runs it itself."""

import asyncio
import functools
import threading
from concurrent.futures import ThreadPoolExecutor

import anyio
import pytest
import trio
from asgiref.sync import async_to_sync

import axil
from axil import Context, Event, compensate, on_event, retry, saga, step, transaction

pytestmark = [pytest.mark.anyio, pytest.mark.filterwarnings("ignore:coroutine .* never awaited")]


@pytest.fixture
def anyio_backend():
    return "asyncio"


def decorator(run):
    def decorate(function):
        @functools.wraps(function)
        def wrapper(*args, **kwargs):
            return run(functools.partial(function, *args, **kwargs))

        return wrapper

    return decorate


def translating(call):
    try:
        return asyncio.run(call())
    except RuntimeError as error:
        raise LookupError("the call failed") from error


def on_a_new_loop(call):
    loop = asyncio.new_event_loop()
    try:
        return loop.run_until_complete(call())
    finally:
        loop.close()


RUNNERS = {
    "asyncio.run": lambda call: asyncio.run(call()),
    "async_to_sync": lambda call: async_to_sync(call)(),
    "anyio.run": anyio.run,
    "run_until_complete": on_a_new_loop,
    "translating": translating,
    "hands on": lambda call: call(),
    "hands on a task": lambda call: asyncio.create_task(call()),
}
blocking = decorator(RUNNERS["asyncio.run"])


async def until(read):
    with anyio.fail_after(30):
        while not (found := await read()):
            await anyio.sleep(0.005)
    return found


@pytest.mark.parametrize("runner", RUNNERS)
async def test_each_kind_of_call_is_made_once(runner):
    wrapped, calls = decorator(RUNNERS[runner]), []

    @wrapped
    async def wanted() -> bool:
        calls.append("when")
        return True

    @saga
    class Pay:
        @step(when=wanted)
        @wrapped
        async def charge(self, ctx: Context) -> str:
            calls.append("charge")
            await asyncio.sleep(0)
            await ctx.runtime.publish(Event("charged", None))
            return str((await ctx.runtime.get(ctx.run_id)).status)

        @compensate(charge)
        @wrapped
        async def refund(self) -> None:
            calls.append("refund")

    class Listener:
        @on_event("charged")
        @retry(1)
        @wrapped
        async def hear(self, event: Event) -> None:
            heard.set()

    async with axil.connect("memory://", services=[Pay, Listener()]) as runtime:
        for id in "ab":
            heard = threading.Event()
            assert (await runtime.run(Pay, id=id)).result == "running"
            assert await anyio.to_thread.run_sync(heard.wait, 30)
            await runtime.revert(id)
            assert (await runtime.wait(id)).status == "compensated"
    assert calls == ["when", "charge", "refund"] * 2


def test_a_wrapper_with_trio_run_works_on_trio():
    @saga
    class Pay:
        @step
        @decorator(trio.run)
        async def charge(self) -> int:
            return 1

    async def main():
        async with axil.connect("memory://", services=[Pay]) as runtime:
            return (await runtime.run(Pay)).result

    assert trio.run(main) == 1


async def test_a_body_that_misuses_asyncio_run_is_not_called_again():
    calls = []

    def in_another_thread(call):
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(asyncio.run, call()).result()

    @saga
    class Pay:
        @step
        @decorator(in_another_thread)
        async def charge(self) -> None:
            calls.append("charge")
            asyncio.run(asyncio.sleep(0))

    async with axil.connect("memory://", services=[Pay]) as runtime:
        run = await runtime.wait(await runtime.start(Pay))
    assert (run.error.type, calls) == ("RuntimeError", ["charge"])


def on_the_current_loop(call):
    return asyncio.get_event_loop().run_until_complete(call())


@pytest.mark.parametrize(
    "wrapped",
    [
        lambda function: transaction(blocking(function)),
        lambda function: blocking(transaction(function)),
        decorator(on_the_current_loop),
    ],
    ids=["in a transaction", "around a transaction", "on a loop that no thread has"],
)
async def test_a_wrapper_that_cannot_work_blocks_the_run_until_it_is_removed(wrapped, tmp_path):
    url, calls = f"sqlite:///{tmp_path}/axil.db", []

    def version(wrap):
        @saga
        class Pay:
            @step
            async def reserve(self) -> None: ...

            @step
            @wrap
            async def charge(self) -> None:
                calls.append("charge")

            @compensate(reserve)
            async def release(self) -> None:
                calls.append("release")

        return Pay

    async with axil.connect(url, services=[first := version(wrapped)]) as runtime:
        await runtime.start(first, id="r")
        (run,) = await until(lambda: runtime.runs(blocked=True))
    assert "charge" in run.blocked and "Remove that decorator" in run.blocked
    plain = transaction if axil.describe(first).step("charge").transaction else lambda f: f
    async with axil.connect(url, services=[version(plain)]) as runtime:
        assert (await runtime.wait("r", timeout=30)).status == "completed"
    assert calls == ["charge"]
