"""How an async call is cancelled: as its own event loop would, and before anything follows."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

import anyio
import anyio.to_thread
import pytest
import sniffio

from axil import Context, Reject, compensate, lookup, retry, saga, step, timeout
from axil.core import cancellation
from axil.testing.conformance.env import NEVER, Cases, Env

Hang = Callable[[], Awaitable[None]]


class HangingCalls:
    """Makes calls that hang until they are cancelled, and notes how they end."""

    def __init__(self, env: Env) -> None:
        self._env, self.began = env, anyio.Event()
        self.seen: list[str] = []

    async def hang(self) -> None:
        try:
            self.began.set()
            await anyio.sleep_forever()
        finally:
            # On trio it is the user's part to shield a clean-up.
            with anyio.CancelScope(shield=sniffio.current_async_library() == "trio"):
                await anyio.sleep(self._env.moment)
                await anyio.sleep(self._env.moment)
            self.seen.append("cleaned up")

    def saga(self, body: Hang, limit: float) -> type:
        seen = self.seen

        @saga(self._env.name("hanging"))
        class Hanging:
            @step(settle=0)
            @timeout(limit)
            async def act(self) -> None:
                await body()

            @compensate(act)
            async def undo(self) -> None:
                seen.append("undone")

        return Hanging

    async def times_out(self, body: Hang, status: str = "compensated") -> list[str]:
        hanging = self.saga(body, self._env.limit)
        async with self._env.started(hanging) as runtime:
            run = await self._env.rests(runtime, status)
        assert (run.error and run.error.type) == (None if status == "completed" else "TimeoutError")
        return self.seen


async def _gather(hang: Hang) -> None:
    await asyncio.gather(hang())


async def _task_group(hang: Hang) -> None:
    async def child() -> None:
        await hang()

    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(child())


async def _wait_for(hang: Hang) -> None:
    await asyncio.wait_for(hang(), NEVER)


async def _own_timeouts(hang: Hang) -> None:
    try:
        async with asyncio.timeout(NEVER):
            await anyio.sleep_forever()
    finally:
        await _cut_short(hang)


async def _anyio_scopes(hang: Hang) -> None:
    try:
        with anyio.fail_after(NEVER):
            await hang()
    finally:
        with anyio.move_on_after(0):
            await anyio.sleep_forever()


async def _anyio_task_group(hang: Hang) -> None:
    try:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(anyio.sleep_forever)
    finally:
        await _cut_short(hang)


async def _cut_short(hang: Hang) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(0):
            await hang()


async def _between_threads(hang: Hang) -> None:
    try:
        while True:
            await anyio.to_thread.run_sync(sum, range(10_000))
    finally:
        await _cut_short(hang)


AROUND = [
    *(_gather, _task_group, _wait_for, _own_timeouts),
    *(_anyio_scopes, _anyio_task_group, _between_threads),
]


on_asyncio = pytest.mark.parametrize("anyio_backend", ["asyncio"])


class CleanupCases(Cases):
    async def test_a_timed_out_step_cleans_up_before_its_compensation(self, env: Env) -> None:
        calls = HangingCalls(env)
        assert await calls.times_out(calls.hang) == ["cleaned up", "undone"]

    @pytest.mark.parametrize("around", AROUND, ids=lambda around: around.__name__.strip("_"))
    @on_asyncio
    async def test_a_clean_up_may_await_whatever_is_around_it(
        self, env: Env, around: Callable[[Hang], Awaitable[None]]
    ) -> None:
        calls = HangingCalls(env)
        assert await calls.times_out(lambda: around(calls.hang)) == ["cleaned up", "undone"]

    async def test_a_timeout_waits_for_a_shielded_block(self, env: Env) -> None:
        calls = HangingCalls(env)

        async def body() -> None:
            with anyio.CancelScope(shield=True):
                await anyio.sleep(env.limit * 1.5)
            calls.seen.append("committed")
            await calls.hang()

        assert await calls.times_out(body) == ["committed", "cleaned up", "undone"]

    async def test_a_step_that_swallows_its_cancellation_and_returns_is_done(
        self, env: Env
    ) -> None:
        calls = HangingCalls(env)

        async def body() -> None:
            with suppress(anyio.get_cancelled_exc_class()):
                await calls.hang()

        assert await calls.times_out(body, "completed") == ["cleaned up"]

    async def test_the_time_for_cleaning_up_is_bounded(
        self, env: Env, monkeypatch: pytest.MonkeyPatch
    ) -> None:
        monkeypatch.setattr(cancellation, "CLEANUP", env.moment)

        async def body() -> None:
            for _ in range(3):
                with suppress(anyio.get_cancelled_exc_class()):
                    await anyio.sleep_forever()
            await anyio.sleep_forever()

        assert await HangingCalls(env).times_out(body) == ["undone"]

    async def test_a_lookup_and_a_compensation_clean_up_before_their_retries(
        self, env: Env
    ) -> None:
        calls = HangingCalls(env)

        async def hang_once(ctx: Context, name: str) -> None:
            calls.seen.append(name)
            if ctx.attempt == 1:
                await calls.hang()

        @saga(env.name("retrying"))
        class Retrying:
            @step(settle=0)
            async def act(self) -> None:
                raise ConnectionError

            @step
            async def refuse(self) -> None:
                raise Reject("no")

            @lookup(act)
            @timeout(env.limit)
            @retry(2, delay=0)
            async def find(self, ctx: Context) -> None:
                await hang_once(ctx, "find")

            @compensate(act)
            @timeout(env.limit)
            @retry(2, delay=0)
            async def undo(self, ctx: Context) -> None:
                await hang_once(ctx, "undo")

        async with env.started(Retrying) as runtime:
            await env.rests(runtime, "compensated")
        assert calls.seen == ["find", "cleaned up", "find", "undo", "cleaned up", "undo"]

    @pytest.mark.parametrize("call", ["step", "when", "each"])
    async def test_a_drain_waits_for_the_clean_up(self, env: Env, call: str) -> None:
        calls = HangingCalls(env)

        async def wanted() -> bool:
            if call == "when":
                await calls.hang()
            return True

        async def items() -> list[int]:
            if call == "each":
                await calls.hang()
            return [1]

        @saga(env.name("drained"))
        class Drained:
            @step(when=wanted, each=items)
            async def act(self, item: int) -> None:
                await calls.hang()

        async with env.started(Drained, drain=0):
            await calls.began.wait()
        assert calls.seen == ["cleaned up"]

    @on_asyncio
    async def test_a_drain_does_not_cancel_a_timed_out_step_again(self, env: Env) -> None:
        calls, cancelled = HangingCalls(env), anyio.Event()

        async def body() -> None:
            try:
                await anyio.sleep_forever()
            finally:
                cancelled.set()
                await anyio.sleep(env.limit)
                calls.seen.append("cleaned up")

        hanging = calls.saga(body, env.limit)
        async with env.started(hanging, drain=0):
            await cancelled.wait()
        assert calls.seen == ["cleaned up"]
