"""What people see and do in Temporal's own UI and CLI, which make these same calls."""

import anyio
import pytest

import axil
from axil import Wait
from axil.testing.conformance import Backend
from axil.testing.conformance.env import Env
from axil.testing.conformance.script import COPES, REQUIRES, Body, Script, do
from tests.temporal.namespaces import client_of

pytestmark = pytest.mark.anyio
A, HELD, WAITS = do("a"), do("b", Body(held=True), COPES), do("w", undo=None, wait=Wait(str))


@pytest.fixture
def env(url):
    return Env(Backend(url), stretch=3)


@pytest.fixture
async def temporal(url):
    return await client_of(url)


@pytest.fixture
def handle(temporal, env):
    return temporal.get_workflow_handle(env.id)


async def status(handle):
    return (await handle.describe()).status.name


async def scheduled(handle):
    events = (await handle.fetch_history()).events
    names = (event.activity_task_scheduled_event_attributes.activity_type.name for event in events)
    return [name for name in names if name]


async def test_names_and_statuses_read_well(env, handle):
    script = Script(env, A, do("b", "reject"), name="checkout")
    async with script.started() as runtime:
        await env.rests(runtime, "compensated")
    assert (await handle.describe()).workflow_type == env.name("checkout")
    assert await scheduled(handle) == ["a", "b", "undo a"]
    assert await status(handle) == "FAILED"
    end = (await handle.fetch_history()).events[-1].workflow_execution_failed_event_attributes
    assert end.failure.message == "The run is compensated: step 'b' failed."
    assert not end.failure.stack_trace


async def test_a_cancel_lets_the_step_finish_and_then_undoes_it(env, handle):
    script = Script(env, A, HELD, do("c"))
    async with script.started(lease=2) as runtime:
        await script.begins("b")
        await handle.cancel()
        await env.records(runtime, "run.cancelled")
        await anyio.sleep(1.2)  # Two heartbeats, whose answers tell the worker of the cancel.
        script.expect("a")
        script.release("b")
        await env.rests(runtime, "compensated")
    script.expect("b ~b(result) ~a")


async def test_a_cancel_before_any_worker_starts_nothing(env, handle):
    script = Script(env, A)
    async with script.started(worker=False):
        await handle.cancel()
    async with script.connect() as runtime:
        await env.rests(runtime, "compensated")
    script.expect("")


async def test_a_cancel_after_the_pivot_is_ignored(env, handle):
    script = Script(env, A, do("p", undo=None, pivot=True), WAITS)
    async with script.started() as runtime:
        await env.reaches(runtime, "waiting")
        await handle.cancel()
        await runtime.complete_step(env.id, "w", "yes")
        await env.rests(runtime, "completed")
    script.expect("a p w")


async def test_a_cancel_of_a_child_goes_to_the_root(env, temporal):
    script = Script(env, do("inner"), WAITS, name="child")
    script.define(A, do("b", undo=None, saga=script.saga))
    async with script.started() as runtime:
        await script.expect_soon("a b inner w")
        await temporal.get_workflow_handle(f"{env.id}:b").cancel()
        await env.rests(runtime, "compensated")
    script.expect("~inner ~a")


async def test_a_blocked_step_is_not_undone_by_a_cancel(env):
    whole, lacking = Script(env, A, do("ship", undo=COPES)), Script(env, A)
    async with whole.started(worker=False), lacking.connect() as runtime:
        await env.until(lambda: runtime.get(env.id), lambda run: run.blocked)
        await runtime.cancel(env.id)
        run = await env.rests(runtime, "compensated")
    assert (run.unconfirmed, lacking.begun) == ([], [])


@pytest.mark.parametrize(
    ("verb", "end", "calls"),
    [("cancel", "compensated", "~b(None) ~a"), ("resume", "completed", "b c")],
)
async def test_a_terminated_run_shows_as_blocked_and_can_be_steered(env, handle, verb, end, calls):
    script = Script(env, A, HELD, do("c"))
    async with script.started(lease=2) as runtime:
        await script.begins("b")
        await handle.terminate()
        await script.expect_soon("a b")
        assert "terminated" in (await runtime.get(env.id)).blocked
        with pytest.raises(axil.Blocked, match="resume"):
            await runtime.wait(env.id)
        await runtime.start(script.saga, id=env.id)
        script.release("b")
        await getattr(runtime, verb)(env.id)
        assert (await env.rests(runtime, end)).blocked is None
    script.expect(calls)


async def test_a_thread_that_outlives_a_terminate_is_recorded_and_revives_nothing(env, handle):
    script = Script(env, A, do("b", Body(held=True), REQUIRES), do("c"), threads=True)
    async with script.started(lease=2) as runtime:
        await script.begins("b")
        await handle.terminate()
        script.release("b")
        await env.records(runtime, "step.succeeded_late", "b")
        assert "terminated" in (await runtime.get(env.id)).blocked
        await runtime.cancel(env.id)
        await env.rests(runtime, "compensated")
    script.expect("a b ~b(result) ~a")


async def test_rival_reverts_undo_once(env):
    script = Script(env, A)
    async with script.started() as runtime:
        await env.rests(runtime, "completed")
        accepted = []

        async def revert():
            try:
                accepted.append(await runtime.revert(env.id))
            except axil.InvalidState:
                return

        async with anyio.create_task_group() as tasks:
            for _ in range(8):
                tasks.start_soon(revert)
        await env.rests(runtime, "compensated")
        await runtime.start(script.saga, id=env.id)
        assert [run.status for run in await runtime.runs()] == ["compensated"]
    assert len(accepted) == 1
    script.expect("a ~a")


async def test_a_completed_child_stays_open_until_its_parent_ends(env, temporal):
    script = Script(env, do("inner"), name="child")
    script.define(do("b", undo=None, saga=script.saga), WAITS)
    child = temporal.get_workflow_handle(f"{env.id}:b")
    async with script.started() as runtime:
        await env.reaches(runtime, "waiting", "w")
        assert await status(child) == "RUNNING"
        await runtime.complete_step(env.id, "w", "yes")
        await env.until(lambda: status(child), lambda found: found == "COMPLETED")


async def test_another_workflows_id_is_a_conflict(env, temporal):
    await temporal.start_workflow("theirs", id=env.id, task_queue="theirs")
    script = Script(env, A)
    async with script.connect(worker=False) as runtime:
        with pytest.raises(axil.Conflict, match="another workflow"):
            await runtime.start(script.saga, id=env.id)
        with pytest.raises(axil.RunNotFound):
            await runtime.cancel(env.id)


async def test_quotes_in_names_stay_text_in_a_listing(env):
    script = Script(env, A, name='it\'s 100% \\ "odd"')
    id = env.name("' OR 'a' = 'a\\")
    async with script.connect(worker=False) as one, script.connect(worker=False) as other:
        await one.start(script.saga, id=id)
        found = await env.until(lambda: other.runs(saga=script.saga), bool)
        assert [run.id for run in found] == [id]
        with pytest.raises(axil.RunNotFound):
            await other.get(f"{id}'")


async def test_a_client_with_another_task_queue_reverts_on_the_runs_own(env):
    script = Script(env, A)
    async with (
        script.started() as runtime,
        script.connect(worker=False, task_queue="elsewhere") as client,
    ):
        await env.rests(runtime, "completed")
        await client.revert(env.id)
        await env.rests(runtime, "compensated")
    script.expect("a ~a")


async def test_a_terminated_run_that_an_answer_ends_is_no_longer_blocked(env, handle):
    script = Script(env, A, WAITS)
    async with script.started() as runtime:
        await env.reaches(runtime, "waiting")
        await handle.terminate()
        await runtime.complete_step(env.id, "w", "yes")
        assert (await env.rests(runtime, "completed")).blocked is None
        assert (await runtime.get(env.id)).blocked is None
