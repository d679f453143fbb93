"""A server of the test's own, which forgets a workflow, or is killed and comes back."""

import signal

import anyio
import anyio.to_thread
import pytest
from temporalio.api.common.v1 import WorkflowExecution
from temporalio.api.workflowservice.v1 import DeleteWorkflowExecutionRequest

import axil
from axil.testing.conformance import Backend
from axil.testing.conformance.env import Env
from axil.testing.conformance.script import Body, Script, UndoBody, do
from tests.servers import _Private, _program
from tests.temporal.namespaces import client_of

pytestmark = pytest.mark.anyio
SETTINGS = [
    "frontend.enableServerVersionCheck=false",
    "worker.perNamespaceWorkerCount=0",
    "matching.numTaskqueueReadPartitions=1",
    "matching.numTaskqueueWritePartitions=1",
    # A deletion waits for these, which are 30 s by default.
    'history.transferProcessorUpdateAckInterval="100ms"',
    'history.visibilityProcessorUpdateAckInterval="100ms"',
]


class PrivateTemporal(_Private):
    _user = {}  # noqa: RUF012

    @property
    def url(self):
        return f"temporal://127.0.0.1:{self.port}/default"

    def _prepare(self):
        return [
            *(_program("temporal", "temporal"), "server", "start-dev", "--headless"),
            *("--ip", "127.0.0.1", "--port", str(self.port), "--db-filename", "temporal.db"),
            *(f"--dynamic-config-value={setting}" for setting in SETTINGS),
        ]

    def _ready(self):
        return "Temporal Server:" in (self.folder / "log").read_text()

    def kill(self):
        self._end(signal.SIGKILL)
        (self.folder / "log").write_text("")


@pytest.fixture(scope="module")
def server():
    with PrivateTemporal() as server:
        yield server


async def test_a_follow_up_is_found_when_the_first_workflow_has_gone(server):
    env, temporal = Env(Backend(server.url)), await client_of(server.url)
    script = Script(env, do("a", undo=UndoBody("reject ok")))
    async with script.started() as runtime:
        await env.rests(runtime, "completed")
        await runtime.revert(env.id)
        await env.rests(runtime, "stuck")
        await temporal.workflow_service.delete_workflow_execution(
            DeleteWorkflowExecutionRequest(
                namespace=temporal.namespace,
                workflow_execution=WorkflowExecution(workflow_id=env.id),
            )
        )

        async def first_entry():
            try:
                return (await runtime.history(env.id))[0].kind
            except axil.RunNotFound:  # Visibility lags.
                return None

        env.patience = 90  # The server deletes in the background, once its queues have caught up.
        await env.until(first_entry, lambda kind: kind == "run.reverted")
        await runtime.resume(env.id)
        await env.rests(runtime, "compensated")


async def test_an_outcome_waits_out_an_outage_and_so_does_whoever_waits(server):
    env = Env(Backend(server.url, slowness=4))
    script = Script(env, do("a"), do("b", undo=UndoBody(held=True)), do("c", Body("reject")))
    async with script.started(lease=30) as runtime, anyio.create_task_group() as tasks:
        tasks.start_soon(env.rests, runtime, "compensated")
        await script.begins("~b")
        server.kill()
        script.release("~b")
        await script.expect_soon("a b c ~b")
        await env.until(runtime.health, lambda health: not health.ok)
        await anyio.to_thread.run_sync(server.start)
    script.expect("~a")


async def test_a_worker_that_stops_is_started_again(url):
    env = Env(Backend(url))
    script = Script(env, do("a"))
    async with script.connect() as runtime:
        (worker,) = runtime._engine._workers._workers.values()
        await worker.shutdown()
        await runtime.run(script.saga, timeout=env.patience)
    script.expect("a")
