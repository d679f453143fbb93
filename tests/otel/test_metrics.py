import random
from collections import Counter

import anyio
import pytest

import axil
from axil import Event
from tests.cli import troubles
from tests.messaging.kit import until
from tests.otel.rig import LastWait, Parent, Pay, Warehouse

pytestmark = pytest.mark.anyio


async def test_each_rest_is_counted_once_and_gauged_while_it_lasts(sdk, url):
    pay = Pay(sdk)
    async with sdk.connect(url, pay, interval=0.05) as runtime:
        await runtime.wait(id := await runtime.start(Pay, "stuck"))
        await until(lambda: sdk.metric("axil.runs.stuck") == {(): 1})
        assert sdk.metric("axil.runs.open", "status")["stuck",] == 1
    async with sdk.connect(url, pay, interval=0.05) as runtime:  # It replays the run.
        pay.mended = True
        await runtime.resume(id)
        await runtime.wait(id)
        await until(lambda: sdk.metric("axil.runs.stuck") == {(): 0})
    assert sdk.outcomes() == {("pay", "stuck"): 1, ("pay", "compensated"): 1}
    assert sdk.metric("axil.run.duration", "status") == {("compensated",): 1}
    assert sdk.metric("axil.attempt.duration", "kind", "step", "outcome") == {
        ("step", "hold", "ok"): 1,
        ("step", "charge", "rejected"): 1,
        ("compensation", "hold", "failed"): 1,
        ("compensation", "hold", "ok"): 1,
    }
    assert sdk.metric("axil.runs.stuck") == {}


async def test_repeats_count_nothing_and_a_revert_counts(sdk, url):
    async with sdk.connect(url, LastWait) as runtime:
        id = await runtime.start(LastWait)
        await until(lambda: sdk.named("step approve"))
        for _ in range(2):
            await runtime.complete_step(id, "approve")
            await runtime.run(LastWait, id=id)
            await runtime.history(id)
        await runtime.revert(id)
        await runtime.wait(id)
        await until(lambda: len(sdk.outcomes()) == 2)
    assert sdk.outcomes() == {("last wait", "completed"): 1, ("last wait", "compensated"): 1}


async def test_outcomes_equal_the_stores_with_two_workers_and_cancels(sdk, sqlite):
    choose = random.Random(8).choice
    async with (
        sdk.connect(sqlite, Parent, Pay(sdk), concurrency=4) as one,
        sdk.connect(sqlite, Parent, Pay(sdk), concurrency=4) as other,
    ):

        async def play(starter, saga, how, canceller):
            id = await starter.start(saga, how)
            if how == "declined":
                await canceller.cancel(id)
            await starter.wait(id)

        async with anyio.create_task_group() as tasks:
            for _ in range(30):
                choices = ([one, other], [Parent, Pay], ["well", "flaky", "declined"], [one, other])
                tasks.start_soon(play, *map(choose, choices))
        stored = Counter((run.saga, run.status) for run in await one.runs())
    assert sdk.outcomes() == stored


async def test_the_outbox_is_gauged_after_a_reconnect_too(sdk, sqlite):
    async with sdk.connect(sqlite, Warehouse(sdk), interval=0.02) as runtime:
        await runtime.publish(Event("refused", ""))
        await runtime.publish(Event("unheard", ""))
        await until(lambda: sdk.metric("axil.dead_letters") == {(): 1})
    async with sdk.connect(sqlite, Pay(sdk), database=sqlite, interval=0.02) as runtime:
        await runtime.publish(Event("placed", "its handler is away"))
        await until(lambda: sdk.metric("axil.outbox.pending") == {(): 1})
        await until(lambda: sdk.metric("axil.outbox.lag")[()] > 0)
        await until(lambda: sdk.metric("axil.outbox.held") == {(): 1})


async def test_lookups_are_attempts_of_their_own_kind(sdk, url):
    async with sdk.connect(url, troubles.Mended([])) as runtime:
        await runtime.run(troubles.Mended)
    attempts = sdk.metric("axil.attempt.duration", "kind", "step", "outcome")
    assert (attempts["step", "charge", "failed"], attempts["lookup", "charge", "ok"]) == (1, 1)
    assert sdk.path("lookup charge") == ["start unknown", "lookup charge"]


async def test_failing_runs_are_gauged(sdk, sqlite):
    def fail_often():
        with axil.connect(sqlite, worker=False) as client:
            troubles.prepare(client, troubles.Failing)

    async with sdk.connect(sqlite, troubles.Failing([]), interval=0.02):
        await until(lambda: sdk.metric("axil.runs.failing") == {(): 0})
        await anyio.to_thread.run_sync(fail_often)
        await until(lambda: sdk.metric("axil.runs.failing") == {(): 1})
