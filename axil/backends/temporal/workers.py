"""Temporal's workers for the sagas that this process serves: starting them, and draining them."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from typing import Any

from temporalio import workflow
from temporalio.worker import (
    ExecuteWorkflowInput,
    Interceptor,
    PollerBehaviorAutoscaling,
    Worker,
    WorkflowInboundInterceptor,
    WorkflowInterceptorClassInput,
)

from axil import machine
from axil.backends.temporal.activities import Activities
from axil.backends.temporal.server import TemporalServer
from axil.backends.temporal.workflow import SagaWorkflow, WorkerContext
from axil.core.engine import Settings
from axil.errors import ConfigurationError, StoreError

_SHUTDOWN_TIMEOUT = 5.0
"""Seconds that an idle worker gets to shut down, since the server may be unreachable."""
_SETTLE = 0.25
"""Seconds to wait for the workflow tasks that the last outcomes cause, before polls are closed.

A task that is handed to a closing poll has to time out.
"""
_RESTART, _WATCH = 1.0, 5.0
_WORKFLOW_TASKS = 100


def _name(saga: str) -> str:
    return f"Temporal worker of {saga!r}"


class _ContextInterceptor(Interceptor):
    def __init__(self, context: WorkerContext) -> None:
        class Inbound(WorkflowInboundInterceptor):
            async def execute_workflow(self, input: ExecuteWorkflowInput) -> Any:
                workflow.instance().context = context
                return await super().execute_workflow(input)

        self._inbound = Inbound

    def workflow_interceptor_class(
        self, input: WorkflowInterceptorClassInput
    ) -> type[WorkflowInboundInterceptor]:
        return self._inbound


class Workers:
    """A worker for each saga. Each runs the workflows too, so it is handed their calls eagerly."""

    def __init__(
        self,
        server: TemporalServer,
        settings: Settings,
        activities: Activities,
        context: WorkerContext,
    ) -> None:
        self._server, self._settings = server, settings
        self._activities, self._context = activities, context
        self._threads = ThreadPoolExecutor(_WORKFLOW_TASKS, "axil-workflow")
        self._workers: dict[str, Worker] = {}
        self._tasks: list[asyncio.Task[None]] = []

    def start(self) -> None:
        for saga in self._settings.catalog.instances:
            try:
                self._workers[saga] = self._worker(saga)
            except RuntimeError as error:
                if "multiple workers" not in str(error):
                    raise
                raise ConfigurationError(
                    f"This client already has a worker for saga {saga!r}, and Temporal allows it "
                    "only one. Give the second runtime a client of its own, or worker=False."
                ) from None
            self._tasks.append(asyncio.create_task(self._supervise(saga)))

    def _worker(self, saga: str) -> Worker:
        lease = self._context.lease
        return Worker(
            self._server.client,
            task_queue=self._server.queue(saga),
            build_id=f"axil-{machine.VERSION}",
            workflows=[SagaWorkflow],
            activities=[self._activities.handle],
            interceptors=[_ContextInterceptor(self._context)],
            workflow_task_executor=self._threads,
            max_concurrent_workflow_tasks=_WORKFLOW_TASKS,
            # The spare half is for internal jobs, and for runs that steps are waiting for.
            max_concurrent_activities=2 * self._settings.concurrency,
            # Each open poll of a worker that has frozen delays a call by a lease.
            activity_task_poller_behavior=PollerBehaviorAutoscaling(initial=2),
            max_heartbeat_throttle_interval=timedelta(seconds=lease / 4),
            sticky_queue_schedule_to_start_timeout=timedelta(seconds=min(lease, 5)),
        )

    async def _supervise(self, saga: str) -> None:
        """A worker gives up on errors that it takes for lasting, such as a key that is refused."""
        while True:
            try:
                if saga not in self._workers:
                    self._workers[saga] = self._worker(saga)
                await self._workers[saga].run()
            except Exception as error:
                cause = self._server.failure(error.__cause__ or error)
                self._settings.monitors[_name(saga)].failed(cause)
            self._workers.pop(saga, None)
            if not self._activities.draining:
                await asyncio.sleep(_RESTART)
            if self._activities.draining:
                return

    async def watch(self) -> None:
        """Temporal's pollers retry in silence, so health asks the server itself."""
        monitors = self._settings.monitors
        while True:
            for saga, worker in self._workers.items():
                if worker.is_running:
                    monitors[_name(saga)].worked(again=False)
            try:
                with self._server.errors():
                    await self._server.probe()
                monitors["Temporal connection"].worked()
            except StoreError as error:
                monitors["Temporal connection"].failed(error)
            await asyncio.sleep(_WATCH)

    async def drain(self, grace: float) -> None:
        """The workers decline new calls but poll on, since a running one may need its workflow."""
        activities = self._activities
        activities.draining = True
        busy = await activities.finished(grace)
        activities.abort()
        await activities.finished(None)
        if busy:
            await asyncio.sleep(_SETTLE)
        running, self._tasks = self._tasks, []
        stopping = [asyncio.create_task(worker.shutdown()) for worker in self._workers.values()]
        if running:
            await asyncio.wait(running, timeout=_SHUTDOWN_TIMEOUT)
        for task in stopping:
            task.cancel()
        self._threads.shutdown(wait=False)
