"""Histories recorded by an earlier build replay, with no saga class anywhere.

If this fails, runs in flight would break on an upgrade: guard the change with `workflow.patched`.
`python -m tests.temporal.test_replay` records the cases that have no file yet.

The files named `format_1` are runs that the first stored format left in flight, or ended after a
plain error. Those named `upgraded` are such runs after they had gone on under the next rules.
"""

import asyncio
import gzip
from pathlib import Path
from unittest import mock

import pytest
from temporalio.client import WorkflowHistory
from temporalio.worker import Replayer

from axil import Wait
from axil.backends.temporal.workflow import SagaWorkflow
from axil.testing.conformance import Backend
from axil.testing.conformance.env import NEVER, Env
from axil.testing.conformance.script import COPES, Body, Script, do
from tests.temporal.namespaces import client_of, fresh_namespace

pytestmark = pytest.mark.anyio
FOLDER = Path(__file__).with_name("histories")
A, WAITS = do("a"), do("w", undo=COPES, wait=Wait(str))


async def retries_and_rollback(env, client):
    flaky, items = Body("error ok", attempts=2), {"each": lambda: ["x", "y"]}
    steps = [A, do("b", flaky, delay=0.01), do("c", **items), do("d", "reject")]
    async with Script(env, *steps, deadline=NEVER).started() as runtime:
        await env.rests(runtime, "compensated")


async def answer_child_and_revert(env, client):
    script = Script(env, A, name="child")
    script.define(do("b", undo=None, saga=script.saga), WAITS)
    async with script.started() as runtime:
        await env.reaches(runtime, "waiting", "w")
        await runtime.complete_step(env.id, "w", "yes")
        await env.rests(runtime, "completed")
        await closed(env, client)
        await runtime.revert(env.id)
        await env.rests(runtime, "compensated")
        await closed(env, client)


async def shutdown_and_cancel(env, client):
    script = Script(env, A, do("b", Body(held=True), COPES))
    async with script.started():
        await script.begins("b")
    async with script.connect() as runtime:
        await script.begins("b", 2)
        await client.get_workflow_handle(env.id).cancel()
        await env.records(runtime, "run.cancelled")
        script.release("b")
        await env.rests(runtime, "compensated")


async def lookup_and_deploy(env, client):
    old = Script(env, do("a", undo=None), WAITS, do("c", "error"))
    new = Script(env, A, WAITS, do("c", "error", lookup="reject"))
    async with old.started() as runtime:
        await env.reaches(runtime, "waiting", "w")
    async with new.connect() as runtime:
        await runtime.complete_step(env.id, "w", "yes")
        await env.rests(runtime, "compensated")


CASES = [retries_and_rollback, answer_child_and_revert, shutdown_and_cancel, lookup_and_deploy]


async def closed(env, client):
    await asyncio.sleep(1)
    await env.until(
        lambda: client.count_workflows("ExecutionStatus='Running'"), lambda n: not n.count
    )


async def replay(history):
    await Replayer(workflows=[SagaWorkflow]).replay_workflow(history)


def test_each_case_has_been_recorded():
    assert [case for case in CASES if not list(FOLDER.glob(f"{case.__name__}-*.json.gz"))] == []


@pytest.mark.parametrize("file", sorted(FOLDER.glob("*.json.gz")), ids=lambda file: file.name)
async def test_a_recorded_history_replays(file):
    await replay(WorkflowHistory.from_json(file.stem, gzip.decompress(file.read_bytes()).decode()))


async def test_a_history_replays_after_its_class_has_been_edited(url):
    env = Env(Backend(url))
    before, after = Script(env, A, WAITS, do("c")), Script(env, do("c"), do("new"), WAITS, A)
    async with before.started() as runtime:
        await env.reaches(runtime, "waiting")
    async with after.connect() as runtime:
        await runtime.complete_step(env.id, "w", "yes")
        await env.rests(runtime, "completed")
    after.expect("c")
    await replay(await (await client_of(url)).get_workflow_handle(env.id).fetch_history())


async def record(case):
    url = fresh_namespace()
    env, client = Env(Backend(url)), await client_of(url)
    await case(env, client)
    await closed(env, client)
    histories = [history async for history in client.list_workflows().map_histories()]
    for number, history in enumerate(histories):
        data = gzip.compress(history.to_json().encode(), mtime=0)
        (FOLDER / f"{case.__name__}-{number}.json.gz").write_bytes(data)


if __name__ == "__main__":
    # Tracebacks and workers' identities would name the machine that made the recording.
    mock.patch("socket.gethostname", lambda: "host").start()
    mock.patch("axil.core.failures.traceback", None).start()
    for case in CASES:
        if not list(FOLDER.glob(f"{case.__name__}-*")):
            asyncio.run(record(case))
