"""Things that reach a workflow in one task, which Temporal's SDK may run as several turns."""

import threading
from contextlib import asynccontextmanager

import anyio
import anyio.to_thread
import pytest
from temporalio.worker import Replayer

from axil import Wait
from axil.backends.temporal import wire
from axil.backends.temporal.workflow import SagaWorkflow
from axil.testing.conformance import Backend
from axil.testing.conformance.env import Env
from axil.testing.conformance.script import COPES, REQUIRES, Body, Script, do
from tests.temporal.namespaces import client_of

pytestmark = pytest.mark.anyio
A = do("a")


@pytest.fixture
def env(url):
    return Env(Backend(url))


@pytest.fixture
async def handle(url, env):
    handle = (await client_of(url)).get_workflow_handle(env.id)
    yield handle
    await Replayer(workflows=[SagaWorkflow]).replay_workflow(await handle.fetch_history())


@pytest.fixture
def together(handle, monkeypatch):
    """Holds a workflow task open, so that all that happens meanwhile comes in the next."""

    @asynccontextmanager
    async def together():
        turn, entered, gate = SagaWorkflow._turn, threading.Event(), threading.Event()

        def held(self):
            entered.set()
            gate.wait(20)
            turn(self)

        monkeypatch.setattr(SagaWorkflow, "_turn", held)
        await handle.signal(wire.RELEASE)
        await anyio.to_thread.run_sync(entered.wait, 20)
        try:
            yield
            await anyio.sleep(0.2)  # For an update, which the server does not show until it is run.
        finally:
            gate.set()

    return together


async def reported(env, handle):
    await env.until(handle.describe, lambda found: not found.raw_description.pending_activities)


async def test_an_answer_starts_a_step_that_a_failure_takes_back(env, handle, together):
    waits = do("w", undo=COPES, wait=Wait(str), after=["a"])
    fails = do("b", Body("reject", held=True), after=["a"])
    script = Script(env, A, waits, fails, do("c", after=["w"]))
    async with script.started() as runtime, anyio.create_task_group() as tasks:
        await env.reaches(runtime, "waiting", "w")
        await script.begins("b")
        async with together():
            tasks.start_soon(runtime.complete_step, env.id, "w", "w done")
            script.release("b")
            await reported(env, handle)
        await env.rests(runtime, "compensated")
    calls = [str(call) for call in script.ended]
    assert calls[-2:] == ["~w(result)", "~a"]
    assert calls.count("c") == calls.count("~c")


@pytest.mark.parametrize("first", ["cancel", "outcome"])
async def test_temporals_cancel_comes_with_an_outcome(env, handle, together, first):
    script = Script(env, A, do("b", Body(held=True), REQUIRES), do("c"))
    async with script.started() as runtime:
        await script.begins("b")
        async with together():
            if first == "cancel":
                await handle.cancel()
            script.release("b")
            await reported(env, handle)
            await handle.cancel()
        await env.rests(runtime, "compensated")
    script.expect("a b ~b(result) ~a")
