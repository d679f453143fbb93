"""Temporal's limits on payloads and histories."""

import random
import threading
import uuid
from contextlib import asynccontextmanager

import anyio
import anyio.to_thread
import pytest

import axil
from axil import Context, Reject, Wait, compensate, saga, step
from axil.backends.temporal import limits
from axil.testing.conformance import Backend
from axil.testing.conformance.env import Env
from axil.testing.conformance.script import COPES, Script, UndoBody, do
from tests.temporal.namespaces import client_of

pytestmark = pytest.mark.anyio
MIB = 2**20


def text(seed, size):
    return random.Random(seed).randbytes(size // 2).hex()


@saga
class Batch:
    """Its input is the size of each item's result."""

    def __init__(self, refuse=False) -> None:
        self.refuse, self.made, self.undone = refuse, [], []

    @step(each=lambda sizes: range(len(sizes)))
    async def make(self, sizes: list[int], item: int) -> str:
        self.made.append(item)
        return text(item, sizes[item])

    @step
    async def total(self, make: list[str]) -> int:
        if self.refuse:
            raise Reject("no")
        return sum(map(len, make))

    @compensate(make)
    async def unmake(self, sizes: list[int], item: int, make: str | None) -> None:
        self.undone.append((item, make and make == text(item, sizes[item])))


@saga
class Asks:
    @step(wait=Wait(str))
    async def ask(self, question: str) -> None: ...


async def executions(url, id):
    """The histories of a workflow, last first."""
    client, found, run_id = await client_of(url), [], None
    while run_id != "":
        found.append((await client.get_workflow_handle(id, run_id=run_id).fetch_history()).events)
        run_id = found[-1][0].workflow_execution_started_event_attributes.continued_execution_run_id
    return found


async def test_an_input_or_an_answer_past_2_mib_is_refused_before_it_is_sent(url):
    async with axil.connect(url, services=[Asks]) as runtime:
        with pytest.raises(axil.PayloadError, match="2 MiB"):
            await runtime.start(Asks, "x" * 2 * MIB)
        id = await runtime.start(Asks, "x" * (2 * MIB - 20_000))
        with pytest.raises(axil.PayloadError, match="2 MiB"):
            await runtime.complete_step(id, "ask", "y" * 2 * MIB)
        assert await runtime.complete_step(id, "ask", "y" * (2 * MIB - 20_000))
        assert len((await runtime.wait(id)).result) == 2 * MIB - 20_000
        await runtime.revert(id)
        assert (await runtime.wait(id)).status == "compensated"


async def test_a_result_past_2_mib_is_in_doubt_and_not_retried(url):
    async with axil.connect(url, services=[batch := Batch()]) as runtime:
        with pytest.raises(axil.SagaFailed) as failure:
            await runtime.run(Batch, [2 * MIB])
    assert isinstance(failure.value.__cause__, axil.PayloadError)
    assert (batch.made, batch.undone) == ([0], [(0, None)])


async def test_large_results_reach_later_steps_and_a_follow_up(url):
    async with axil.connect(url, services=[batch := Batch()]) as runtime:
        run = await runtime.run(Batch, [MIB] * 6)
        assert run.result == 6 * MIB
        await runtime.revert(run.id)
        assert (await runtime.wait(run.id)).status == "compensated"
    assert sorted(batch.undone) == [(item, True) for item in range(6)]


async def test_results_that_would_overfill_the_history_roll_the_run_back(url):
    async with axil.connect(url, services=[batch := Batch()], lease=30) as runtime:
        run = await runtime.wait(await runtime.start(Batch, [2 * MIB - 20_000] * 40))
    assert (run.status, run.error.type) == ("compensated", "PayloadError")
    assert "24 MiB" in run.error.message
    assert sorted(item for item, _ in batch.undone) == sorted(batch.made)
    assert {known for _, known in batch.undone} == {True, None}


@pytest.mark.parametrize("size", [10, 40_000])
async def test_a_large_each_continues_as_new_and_its_history_stays_whole(url, monkeypatch, size):
    monkeypatch.setattr(limits, "MAX_EVENTS", 120)
    id, count = uuid.uuid4().hex, 45
    async with axil.connect(url, services=[batch := Batch(refuse=True)]) as runtime:
        await runtime.start(Batch, [size] * count, id=id)
        async with runtime.subscribe(id) as entries:
            followed = [entry async for entry in entries]
    assert sorted(batch.made) == list(range(count))
    assert sorted(batch.undone) == [(item, True) for item in range(count)]
    async with axil.connect(url, worker=False) as client:
        history = await client.history(id)
        assert [run.id for run in await client.runs()] == [id]
    kinds = [entry.kind for entry in history]
    assert history == followed
    assert (kinds[0], kinds[-1]) == ("run.started", "run.compensated")
    assert kinds.count("step.item_completed") == kinds.count("compensation.completed") == count
    assert len(await executions(url, id)) > 2


@saga
class Slow:
    """Its step is a thread, so it outlives its lease."""

    def __init__(self) -> None:
        self.begun, self.gate, self.undone = threading.Event(), threading.Event(), []

    @step
    def make(self, size: int) -> str:
        self.begun.set()
        self.gate.wait(60)
        return "x" * size

    @compensate(make)
    async def unmake(self, make: str | None, ctx: Context) -> None:
        self.undone.append((make, ctx.idempotency_key))


@saga
class Strict(Slow):
    @compensate("make")
    async def unmake(self, make: str) -> None:
        self.undone.append(make)


@asynccontextmanager
async def late(env, slow, size):
    """A run whose step succeeds after it has been cut off, and its rollback has come to rest."""
    async with env.connect(slow, lease=1) as runtime:
        await runtime.start(type(slow), size, id=env.id)
        await anyio.to_thread.run_sync(slow.begun.wait, 60)
        await (await client_of(env.backend.url)).get_workflow_handle(env.id).terminate()
        await runtime.cancel(env.id)
        await runtime.wait(env.id, timeout=60)
        slow.gate.set()
        await env.records(runtime, "step.succeeded_late", "make")
        yield runtime


@pytest.mark.parametrize("size", [50_000, 2 * MIB])
async def test_a_late_success_that_has_no_room_is_undone_again(url, monkeypatch, size):
    monkeypatch.setattr(limits, "MAX_RUN", 40_000)
    env = Env(Backend(url))
    async with late(env, slow := Slow(), size) as runtime:
        await env.rests(runtime, "compensated")
    assert [result for result, _ in slow.undone] == [None, None]
    assert len({key for _, key in slow.undone}) == 2


async def test_a_late_success_that_has_no_room_is_stuck_if_its_result_is_required(url, monkeypatch):
    monkeypatch.setattr(limits, "MAX_RUN", 40_000)
    env = Env(Backend(url))
    async with late(env, strict := Strict(), 50_000) as runtime:
        run = await env.rests(runtime, "stuck")
        assert "result is required" in run.steps["make"].compensation_error.message
        await runtime.resolve(env.id, "make", "undone by hand")
        await env.rests(runtime, "compensated")
    assert strict.undone == []


@pytest.mark.parametrize("undo", ["ok", "reject"], ids=["ended", "open"])
async def test_an_answer_that_has_no_room_is_refused_unless_it_is_late(url, monkeypatch, undo):
    monkeypatch.setattr(limits, "MAX_RUN", 40_000)
    env = Env(Backend(url))
    script = Script(env, do("a", undo=UndoBody(undo)), do("w", undo=COPES, wait=Wait(str)))
    async with script.started() as runtime:
        await env.reaches(runtime, "waiting")
        async with env.refused(runtime, axil.PayloadError, "reference"):
            await runtime.complete_step(env.id, "w", "x" * 50_000)
        await runtime.cancel(env.id)
        await script.expect_soon("a w ~w(None) ~a")
        status = (await runtime.wait(env.id, timeout=60)).status
        assert not await runtime.complete_step(env.id, "w", "x" * 50_000)
        await script.expect_soon("~w(None)")
        await env.rests(runtime, status)
    assert len(set(script.keys("~w"))) == 2
