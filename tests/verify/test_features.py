"""Every feature of a saga is explored, and a correct use of it passes."""

import asyncio
import itertools
import time

import anyio
import anyio.lowlevel
import pytest

from axil import Context, Reject, Wait, checkpoint, compensate, lookup, retry, saga, step, timeout
from axil.testing import VerificationError, verify
from axil.testing.verification import KINDS

pytestmark = pytest.mark.anyio


class Logs:
    def __init__(self):
        self.log = []


async def logs_of(cls, input=None, **options):
    found = []
    await verify(cls, input, lambda instance, run: found.append(tuple(instance.log)), **options)
    return found


def anything(instance, run):
    assert run.status in ("completed", "compensated")


async def test_every_kind_of_fault_is_injected():
    @saga
    @timeout(600)
    class Saga:
        @step(wait=Wait(int, timeout=5), settle=10)
        async def ask(self) -> None: ...

        @lookup("ask")
        async def find(self) -> int:
            return 1

        @compensate("ask", always=True, wait=Wait(timeout=5))
        async def unask(self) -> None: ...

    report = await verify(Saga, None, anything, answers={Saga.ask: lambda: 1})
    assert report.injected.keys() == KINDS.keys() - {"duplicate"}


async def test_parallel_steps_are_interleaved_in_every_way_once():
    @saga
    class Saga(Logs):
        @step(each=lambda: ["a", "b", "c"])
        async def work(self, item: str) -> None:
            self.log.append(item)
            await anyio.lowlevel.checkpoint()
            self.log.append(item)

    assert sorted(await logs_of(Saga, faults=0)) == sorted(set(itertools.permutations("aabbcc")))


async def test_a_delayed_step_may_go_before_or_after_its_neighbour():
    @saga
    class Saga(Logs):
        @step(order=1, delay=3600)
        async def a(self) -> None:
            self.log.append("a")

        @step(order=1)
        async def b(self) -> None:
            self.log.append("b")

    assert set(await logs_of(Saga, faults=0)) == {("a", "b"), ("b", "a")}


async def test_real_sleeps_are_points_of_interleaving():
    @saga
    class Saga(Logs):
        @step(each=lambda: ["a", "b"])
        async def work(self, item: str) -> None:
            self.log.append(item)
            await anyio.sleep(0.002)
            self.log.append(item)

    assert len(set(await logs_of(Saga, faults=0))) == 6


async def test_steps_that_wait_for_each_other_are_not_a_deadlock():
    @saga
    class Saga(Logs):
        def __init__(self):
            self.log, self.ready = [], anyio.Event()

        @step(order=1)
        async def waits(self) -> None:
            await self.ready.wait()
            self.log.append("waited")

        @step(order=1)
        async def sets(self) -> None:
            self.ready.set()

    assert set(await logs_of(Saga, faults=0)) == {("waited",)}


async def test_a_step_that_polls_for_its_neighbour_lets_it_run():
    @saga
    class Saga(Logs):
        @step(order=1)
        async def polls(self) -> None:
            while not self.log:
                await anyio.lowlevel.checkpoint()

        @step(order=1)
        async def sets(self) -> None:
            self.log.append("set")

    assert set(await logs_of(Saga, faults=0, max_cases=3)) == {("set",)}


async def poll():
    while True:
        await anyio.sleep(0.001)


@pytest.mark.parametrize("hang", [anyio.sleep_forever, poll])
async def test_a_step_that_hangs_times_out_or_else_fails_the_case(hang):
    def declare(limit):
        @saga
        class Saga:
            @step
            @limit
            async def hangs(self) -> None:
                await hang()

        return Saga

    report = await verify(declare(timeout(3600)), None, anything, faults=0, patience=0.01)
    assert report.statuses == {"compensated": 1}
    with pytest.raises(VerificationError, match="step 'hangs' did not return"):
        await verify(declare(retry(1)), None, anything, faults=0, patience=0.01)


async def test_a_step_keeps_its_own_timeouts_and_task_groups(anyio_backend):
    @saga
    class Saga(Logs):
        @step
        async def work(self) -> None:
            with anyio.move_on_after(0.001):
                await anyio.sleep_forever()
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(anyio.sleep, 0)
            if anyio_backend == "asyncio":
                with pytest.raises(TimeoutError):
                    await asyncio.wait_for(asyncio.Event().wait(), 0.001)
            self.log.append(await anyio.to_thread.run_sync(str, "done"))

    assert await logs_of(Saga, faults=0) == [("done",)]


async def test_a_slow_thread_is_waited_for():
    @saga
    class Saga(Logs):
        @step
        def slow(self) -> None:
            time.sleep(0.02)
            self.log.append("done")

    assert await logs_of(Saga, faults=0) == [("done",)]


async def test_endless_retries_fail_the_case():
    @saga
    class Saga:
        @step
        @retry(None)
        async def never(self) -> None:
            raise ValueError("no")

    with pytest.raises(VerificationError, match="has failed 1,000 times") as found:
        await verify(Saga, None, anything)
    assert len(str(found.value).splitlines()) < 80


async def test_a_manual_retry_is_both_made_and_cancelled():
    @saga
    class Saga(Logs):
        @step
        @retry(2, manual=True)
        async def work(self, ctx: Context) -> None:
            self.log.append(ctx.attempt)

    assert set(await logs_of(Saga, faults=1, kinds="timeout-before")) == {(1,), (2,), ()}


async def test_a_step_that_always_fails_after_a_checkpoint_is_resumed_once():
    @saga
    class Saga(Logs):
        @step
        @checkpoint
        async def first(self) -> None: ...

        @step
        async def second(self) -> None:
            self.log.append("tried")
            raise Reject("never")

    assert await logs_of(Saga, faults=0) == [("tried", "tried"), ("tried",)]


async def test_only_the_pivot_and_optional_steps_are_refused_from_the_pivot_on():
    @saga
    @retry(3)
    @timeout(60)
    class Child:
        @step
        async def inner(self) -> None: ...

    @saga
    class Saga:
        @step(pivot=True, wait=Wait(timeout=60))
        @retry(3)
        async def pivot(self) -> None: ...

        @step(optional=True)
        async def extra(self) -> None: ...

        @step(saga=Child)
        async def child(self) -> None: ...

        @step(wait=Wait(timeout=60))
        @retry(3)
        async def last(self) -> None: ...

    errors = set()

    def check(instance, run):
        errors.update(name for name, state in run.steps.items() if state.status == "failed")

    await verify(Saga, None, check)
    assert errors == {"pivot", "extra"}


async def test_an_answer_sees_the_request_and_may_refuse():
    @saga
    class Saga(Logs):
        @step(wait=Wait(int))
        async def ask(self, amount: int) -> int:
            return amount

        @compensate("ask", always=True, wait=True)
        async def unask(self) -> None: ...

    async def answer(instance, ctx):
        if ctx.request > 10:
            raise Reject("too much")
        instance.log.append(ctx.request)
        return ctx.request

    answers = {"ask": answer, "unask": lambda instance: instance.log.append("undone")}
    assert await logs_of(Saga, 3, answers=answers, faults=0) == [(3,)]
    assert await logs_of(Saga, 11, answers=answers, faults=0) == [()]
    assert ("undone", 3, "undone") in await logs_of(Saga, 3, answers=answers)


async def test_a_step_may_answer_itself_through_its_runtime():
    @saga
    class Saga:
        @step(wait=Wait(int))
        def ask(self, ctx: Context) -> None:
            ctx.runtime.complete_step(ctx.run_id, ctx.step, 7, token=ctx.token)

    await verify(Saga, None, lambda instance, run: run.result == 7, faults=0)


@pytest.mark.parametrize("in_thread", [False, True])
async def test_runs_that_a_step_starts_take_turns_by_key(in_thread):
    @saga(key=lambda: "one")
    class Other:
        def __init__(self, log):
            self.log = log

        @step(delay=60)
        async def work(self, n: int) -> int:
            self.log.append(n)
            return n

    @saga(key=lambda: "one")
    class Saga(Logs):
        @step(when=lambda: not in_thread)
        async def spawn(self, ctx: Context) -> None:
            first = await ctx.runtime.start(Other, 1, id="first")
            await ctx.runtime.start(Other, 2, id="second")
            assert (await ctx.runtime.get("second")).blocked in (first, None)
            async with ctx.runtime.subscribe("second") as entries:
                assert [entry.kind async for entry in entries][-1] == "run.completed"
            assert [run.id for run in await ctx.runtime.runs(saga=Other)] == ["second", "first"]
            self.log.append("over")

        @step(when=lambda: in_thread)
        def spawn_in_thread(self, ctx: Context) -> None:
            ctx.runtime.start(Other, 1, id="first")
            assert ctx.runtime.run(Other, 2, id="second").result == 2
            self.log.append("over")

    logs = await logs_of(Saga, services=[lambda parent: Other(parent.log)], kinds="crash", faults=1)
    assert set(logs) == {(1, 2, "over"), (1, 2, "over", "over")}


async def test_a_child_that_needs_no_arguments_is_fresh_in_each_case():
    @saga
    class Child(Logs):
        @step
        async def work(self) -> int:
            self.log.append(1)
            return len(self.log)

    @saga
    class Saga:
        @step(saga=Child)
        async def child(self) -> None: ...

    results = set()
    await verify(Saga, None, lambda instance, run: results.add(run.result), kinds="timeout")
    assert results == {1, None}
