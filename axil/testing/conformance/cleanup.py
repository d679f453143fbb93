"""How an async call is cancelled: as its own event loop would, and before anything follows."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

import anyio
import anyio.to_thread
import pytest
import sniffio

from axil import Context, Reject, compensate, lookup, retry, saga, step, timeout
from axil.runtime import cancellation
from axil.testing.conformance.rig import NEVER, Cases, Rig

Hang = Callable[[], Awaitable[None]]


class Witness:
    """Makes calls that hang until they are cancelled, and notes how they end."""

    def __init__(self, rig: Rig) -> None:
        self._rig, self.began = rig, anyio.Event()
        self.seen: list[str] = []

    async def hang(self) -> None:
        try:
            self.began.set()
            await anyio.sleep_forever()
        finally:
            # On trio it is the user's part to shield a clean-up.
            with anyio.CancelScope(shield=sniffio.current_async_library() == "trio"):
                await anyio.sleep(self._rig.moment)
                await anyio.sleep(self._rig.moment)
            self.seen.append("cleaned up")

    def saga(self, body: Hang, limit: float) -> type:
        seen = self.seen

        @saga(self._rig.name("hanging"))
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
        hanging = self.saga(body, self._rig.limit)
        async with self._rig.connect(hanging) as runtime:
            await runtime.start(hanging, id=self._rig.id)
            run = await self._rig.rests(runtime, status)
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
    async def test_a_timed_out_step_cleans_up_before_its_compensation(self, rig: Rig) -> None:
        witness = Witness(rig)
        assert await witness.times_out(witness.hang) == ["cleaned up", "undone"]

    @pytest.mark.parametrize("around", AROUND, ids=lambda around: around.__name__.strip("_"))
    @on_asyncio
    async def test_a_clean_up_may_await_whatever_is_around_it(
        self, rig: Rig, around: Callable[[Hang], Awaitable[None]]
    ) -> None:
        witness = Witness(rig)
        assert await witness.times_out(lambda: around(witness.hang)) == ["cleaned up", "undone"]

    async def test_a_timeout_waits_for_a_shielded_block(self, rig: Rig) -> None:
        witness = Witness(rig)

        async def body() -> None:
            with anyio.CancelScope(shield=True):
                await anyio.sleep(rig.limit * 1.5)
            witness.seen.append("committed")
            await witness.hang()

        assert await witness.times_out(body) == ["committed", "cleaned up", "undone"]

    async def test_a_step_that_swallows_its_cancellation_and_returns_is_done(
        self, rig: Rig
    ) -> None:
        witness = Witness(rig)

        async def body() -> None:
            with suppress(anyio.get_cancelled_exc_class()):
                await witness.hang()

        assert await witness.times_out(body, "completed") == ["cleaned up"]

    async def test_the_time_for_cleaning_up_is_bounded(
        self, rig: Rig, monkeypatch: pytest.MonkeyPatch
    ) -> None:
        monkeypatch.setattr(cancellation, "CLEANUP", rig.moment)

        async def body() -> None:
            for _ in range(3):
                with suppress(anyio.get_cancelled_exc_class()):
                    await anyio.sleep_forever()
            await anyio.sleep_forever()

        assert await Witness(rig).times_out(body) == ["undone"]

    async def test_a_lookup_and_a_compensation_clean_up_before_their_retries(
        self, rig: Rig
    ) -> None:
        witness = Witness(rig)

        async def hang_once(ctx: Context, name: str) -> None:
            witness.seen.append(name)
            if ctx.attempt == 1:
                await witness.hang()

        @saga(rig.name("retrying"))
        class Retrying:
            @step(settle=0)
            async def act(self) -> None:
                raise ConnectionError

            @step
            async def refuse(self) -> None:
                raise Reject("no")

            @lookup(act)
            @timeout(rig.limit)
            @retry(2, delay=0)
            async def find(self, ctx: Context) -> None:
                await hang_once(ctx, "find")

            @compensate(act)
            @timeout(rig.limit)
            @retry(2, delay=0)
            async def undo(self, ctx: Context) -> None:
                await hang_once(ctx, "undo")

        async with rig.connect(Retrying) as runtime:
            await runtime.start(Retrying, id=rig.id)
            await rig.rests(runtime, "compensated")
        assert witness.seen == ["find", "cleaned up", "find", "undo", "cleaned up", "undo"]

    @pytest.mark.parametrize("call", ["step", "when", "each"])
    async def test_a_drain_waits_for_the_clean_up(self, rig: Rig, call: str) -> None:
        witness = Witness(rig)

        async def wanted() -> bool:
            if call == "when":
                await witness.hang()
            return True

        async def items() -> list[int]:
            if call == "each":
                await witness.hang()
            return [1]

        @saga(rig.name("drained"))
        class Drained:
            @step(when=wanted, each=items)
            async def act(self, item: int) -> None:
                await witness.hang()

        async with rig.connect(Drained, drain=0) as runtime:
            await runtime.start(Drained, id=rig.id)
            await witness.began.wait()
        assert witness.seen == ["cleaned up"]

    @on_asyncio
    async def test_a_drain_does_not_cancel_a_timed_out_step_again(self, rig: Rig) -> None:
        witness, cancelled = Witness(rig), anyio.Event()

        async def body() -> None:
            try:
                await anyio.sleep_forever()
            finally:
                cancelled.set()
                await anyio.sleep(rig.limit)
                witness.seen.append("cleaned up")

        hanging = witness.saga(body, rig.limit)
        async with rig.connect(hanging, drain=0) as runtime:
            await runtime.start(hanging, id=rig.id)
            await cancelled.wait()
        assert witness.seen == ["cleaned up"]
