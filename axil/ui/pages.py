"""The pages that only read."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from os.path import commonprefix
from typing import Any

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.responses import PlainTextResponse, Response

from axil.analysis import diagnosis
from axil.analysis.open_tasks import open_tasks
from axil.analysis.text import indent_json
from axil.core.views import Entry, Run, RunStatus
from axil.errors import AxilError, Blocked, ConfigurationError, RunNotFound, Unsupported
from axil.ui import text, timeline
from axil.ui.web import Visit

PAGE = 50
TIMELINE_PAGE = 100
_OVERVIEW_ROWS = 8
_MAX_BODY = 20_000
_ATTENTION = ("stuck", "suspended", *diagnosis.FLAGS)
_AGES = {
    "15m": ("Last 15 minutes", timedelta(minutes=15)),
    "1h": ("Last hour", timedelta(hours=1)),
    "1d": ("Last 24 hours", timedelta(days=1)),
    "7d": ("Last 7 days", timedelta(days=7)),
    "-1h": ("Over an hour ago", -timedelta(hours=1)),
    "-1d": ("Over a day ago", -timedelta(days=1)),
}


def _having(visit: Visit, status: str) -> Callable[..., Awaitable[list[Run]]]:
    """Lists runs of a status, or with one of the flags that are counted like statuses."""
    flag = status in diagnosis.FLAGS
    chosen: dict[str, Any] = {status: True} if flag else {"status": status or None}
    return partial(visit.runtime.runs, **chosen)


async def _counts(visit: Visit, saga: str | None = None) -> dict[str, int] | None:
    try:
        return await visit.runtime.counts(saga)
    except Unsupported:
        return None


async def overview(visit: Visit) -> Response:
    runtime, counts = visit.runtime, await _counts(visit)
    found = {
        status: await _having(visit, status)(limit=_OVERVIEW_ROWS + 1)
        for status in _ATTENTION
        if counts is None or counts.get(status)
    }
    attention = {run.id: run for runs in found.values() for run in runs[:_OVERVIEW_ROWS]}
    lag = no_lag = None
    try:
        lag = await runtime.outbox_lag()
    except AxilError as error:  # Messaging may have another database, or none.
        no_lag = error
    return visit.render(
        "overview",
        counted=counts is not None,
        counts=counts or {status: len(runs) for status, runs in found.items()},
        statuses=list(RunStatus),
        total=sum((counts or {}).get(status, 0) for status in RunStatus),
        attention=list(attention.values()),
        more=[status for status, runs in found.items() if len(runs) > _OVERVIEW_ROWS],
        recent=await runtime.runs(limit=_OVERVIEW_ROWS),
        lag=lag,
        no_lag=no_lag,
    )


async def runs(visit: Visit) -> Response:
    filters = {name: visit.query.get(name, "").strip() for name in ("q", "saga", "status", "age")}
    filters["status"] = filters["status"].lower()
    filters |= {name: visit.query.get(name, "") for name in ("parent", "step")}
    bounds = {}
    if filters["age"]:
        if filters["age"] not in _AGES:
            raise HTTPException(400, f"age is one of {', '.join(_AGES)}.")
        age = _AGES[filters["age"]][1]
        bounds["started_after" if age.days >= 0 else "started_before"] = datetime.now(UTC) - abs(
            age
        )
    if not (filters["q"] + filters["saga"]).isprintable():
        raise HTTPException(400, "The search has unprintable characters, which no id or saga has.")
    listing = partial(_having(visit, filters["status"]), limit=PAGE + 1, **bounds)
    after = visit.query.get("after") or None
    if filters["parent"]:
        found = await _children(await visit.runtime.get(filters["parent"]), listing, filters, after)
    else:
        found = await listing(
            saga=filters["saga"] or None, id_prefix=filters["q"] or None, after=after
        )
    narrowed = filters["q"] or filters["age"] or filters["parent"]  # The counts know none of them.
    counts = None if narrowed else await _counts(visit, filters["saga"] or None)
    return visit.render(
        "runs",
        runs=found[:PAGE],
        more=len(found) > PAGE,
        filters=filters,
        ages=_AGES,
        counts=counts or {},
        statuses=[*_ATTENTION, *(status for status in RunStatus if status not in _ATTENTION)],
    )


async def _children(
    parent: Run,
    listing: Callable[..., Awaitable[list[Run]]],
    filters: dict[str, str],
    after: str | None,
) -> list[Run]:
    """List a run's children. The store filters by id prefix, which other runs can share."""
    children, step = parent.children, filters["step"]
    chosen = children.get(step, []) if step else [id for ids in children.values() for id in ids]
    ids = {id for id in chosen if id.startswith(filters["q"])}
    saga = filters["saga"] or next((n.child for n in parent.graph.nodes if n.name == step), None)
    prefix = commonprefix(list(ids))  # noqa: RUF071 (ids are not paths)
    found: list[Run] = []
    while ids and len(found) <= PAGE:
        page = await listing(saga=saga, id_prefix=prefix, after=after)
        found += [run for run in page if run.id in ids and run.parent == parent.id]
        if len(page) <= PAGE:
            break
        after = page[-1].id
    return found


async def read_run(visit: Visit) -> tuple[Run, list[Entry]]:
    run = await visit.runtime.get(visit.query.get("id", ""))
    try:
        return run, await visit.runtime.history(run.id)
    except Blocked:  # This process lacks the run's key, which `run.blocked` says.
        return run, []


async def run(visit: Visit) -> Response:
    run, history = await read_run(visit)
    holder = None
    if run.blocked and run.status == "pending":
        with suppress(RunNotFound, ConfigurationError):  # Then it is a reason, and not an id.
            holder = await visit.runtime.get(run.blocked)
    lines = timeline.lines_of(history)
    step, errors = visit.query.get("step"), bool(visit.query.get("errors"))
    if step:
        lines = [line for line in lines if line.entry.step == step]
    if errors:
        lines = [line for line in lines if line.entry.error]
    end = min(visit.number("until") or len(lines), len(lines))
    start = max(end - TIMELINE_PAGE, 0)
    timeline.place(lines[start:end])
    return visit.render(
        "run",
        run=run,
        holder=holder,
        tasks=open_tasks(run, history),
        lines=lines[start:end],
        window={"start": start, "end": end, "total": len(lines), "size": TIMELINE_PAGE},
        chosen={"step": step, "errors": int(errors) or None},
    )


async def value(visit: Visit) -> Response:
    """Download the whole of a run's input, or of a step's result."""
    run = await visit.runtime.get(visit.query.get("id", ""))
    step = visit.query.get("step")
    if step is not None and step not in run.results:
        raise HTTPException(404, "That step has no result.")
    parts = text.spell_value(run.input if step is None else run.results[step])
    whole = await run_in_threadpool(lambda: text.visible("".join(parts)))
    return PlainTextResponse(whole, headers=_saved_as("value.txt"))


async def dead_letters(visit: Visit) -> Response:
    handler = visit.query.get("handler") or None
    if handler and not handler.isprintable():
        raise HTTPException(400, "The handler's name has unprintable characters.")
    after = visit.query.get("after") or None
    found = await visit.runtime.dead_letters(handler=handler, after=after, limit=PAGE + 1)
    return visit.render(
        "dead_letters",
        letters=found[:PAGE],
        more=len(found) > PAGE,
        handler=handler,
        queues=await visit.runtime.subscriptions(),
    )


async def dead_letter(visit: Visit) -> Response:
    letter = await visit.runtime.dead_letter(visit.query.get("id", ""))
    body = indent_json(letter.body[:_MAX_BODY])
    cut = max(len(letter.body), len(body)) > _MAX_BODY
    shown = text.Preview(body[:_MAX_BODY].decode(errors="backslashreplace"), cut)
    return visit.render("dead_letter", letter=letter, body=shown)


async def dead_letter_body(visit: Visit) -> Response:
    letter = await visit.runtime.dead_letter(visit.query.get("id", ""))
    headers = _saved_as(f"dead-letter-{letter.id}.bin")
    return Response(letter.body, headers=headers, media_type="application/octet-stream")


def _saved_as(name: str) -> dict[str, str]:
    return {"Content-Disposition": f'attachment; filename="{name}"'}
