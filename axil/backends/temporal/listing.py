"""Finding runs through Temporal's visibility, which lags a little and cannot sort."""

import math
import re
from collections import Counter
from collections.abc import AsyncGenerator
from datetime import UTC, datetime
from typing import Any, cast, get_args

from temporalio.client import WorkflowExecution, WorkflowExecutionStatus

from axil.backends.temporal import wire
from axil.backends.temporal.server import TemporalServer
from axil.core.engine import Query
from axil.errors import Blocked
from axil.machine.state import Status

_FIRST_WINDOW = 60.0
_WIDENING = 8
_CLOSED: dict[WorkflowExecutionStatus | None, Status] = {
    WorkflowExecutionStatus.COMPLETED: "completed",
    WorkflowExecutionStatus.FAILED: "compensated",
}

Key = tuple[float, str]
"""When a run started, and its id."""


def moment(seconds: float) -> str:
    return f"'{datetime.fromtimestamp(seconds, UTC).isoformat(timespec='microseconds')}'"


def starts(field: str, text: str) -> str:
    """A term that may match too much: it ends before any quote, which stores escape differently."""
    plain = re.split(r"""['"\\]""", text)[0]
    return f"{field} STARTS_WITH '{plain}'" if plain else f"{field} IS NOT NULL"


async def executions(
    server: TemporalServer, saga: str | None, *terms: str
) -> list[WorkflowExecution]:
    """Of one saga or all, that meet every term."""
    query = " AND ".join([starts("TaskQueue", server.queue(saga or "")), *terms])
    with server.errors():
        return [
            found
            async for found in server.client.list_workflows(query)
            if found.task_queue == server.queue(saga or found.workflow_type)
        ]


async def open_counts(server: TemporalServer) -> dict[str, int]:
    found = await executions(server, None, "ExecutionStatus = 'Running'")
    return Counter([await _memo(execution, wire.STATUS) or "running" for execution in found])


async def candidates(
    server: TemporalServer, query: Query, recent: list[Key], now: float
) -> AsyncGenerator[Key, None]:
    """The runs that may match, newest first. Some may come twice.

    It looks back through ever wider windows of time, so a first page does not list every run. An
    execution never starts before its run, so after each window all runs of that age are known.
    `recent` are runs that visibility may not have yet.
    """
    terms = ["ExecutionStatus != 'ContinuedAsNew'"]
    if query.statuses and "completed" not in query.statuses:
        terms.append("ExecutionStatus != 'Completed'")
    if query.statuses and "compensated" not in query.statuses:
        terms.append("ExecutionStatus != 'Failed'")
    if query.id_prefix:
        terms.append(starts("WorkflowId", query.id_prefix))
    floor = max(query.started_after or 0.0, 0.0)
    found, newer, width = set(recent), math.inf, _FIRST_WINDOW
    while newer > floor:
        older = max(now - width, floor)
        window = [f"StartTime >= {moment(older)}"]
        window += [f"StartTime < {moment(newer)}"] if newer < math.inf else []
        for execution in await executions(server, query.saga, *terms, *window):
            found.add(await key_of(execution))
        known = sorted((key for key in found if key[0] >= older), reverse=True)
        found.difference_update(known)
        for key in known:
            yield key
        newer, width = older, width * _WIDENING


async def _memo(execution: WorkflowExecution, name: str) -> Any:
    try:
        return await execution.memo_value(name, None)
    except (Blocked, KeyError):  # Another client's key or codec must not break a whole listing.
        return None


async def status_of(execution: WorkflowExecution) -> Status:
    """As near as Temporal can tell. A workflow that has never had to wait has no memo."""
    shown = _CLOSED.get(execution.status) or await _memo(execution, wire.STATUS)
    return cast(Status, shown) if shown in get_args(Status) else "running"


async def key_of(execution: WorkflowExecution) -> Key:
    started_at = await _memo(execution, wire.STARTED_AT)
    if started_at is None:
        return execution.start_time.timestamp(), execution.id
    return started_at, await _memo(execution, wire.RUN)
