"""The dashboard's actions. A GET asks for confirmation, and a POST to the same URL acts."""

import logging
from collections.abc import Mapping
from typing import Any

from starlette.exceptions import HTTPException
from starlette.responses import Response

from axil.analysis import json_input
from axil.analysis.open_tasks import OpenTask, open_tasks, resume_limit
from axil.core.logs import log
from axil.core.views import Run
from axil.errors import AxilError, ConfigurationError, InvalidState, PayloadError, StoreError
from axil.runtime.api import Runtime
from axil.ui import digests
from axil.ui.pages import read_run
from axil.ui.web import Visit, link, see

_ON_RUNS = ("cancel", "revert", "resume")
_ON_STEPS = ("retry", "resolve", "complete", "fail")
_ON_LETTERS = ("replay", "discard")
_STATUSES = {LookupError: 404, InvalidState: 409, ConfigurationError: 400, PayloadError: 400}


def status_of(error: Exception) -> int:
    return next((code for kind, code in _STATUSES.items() if isinstance(error, kind)), 503)


async def confirm(visit: Visit) -> Response:
    if visit.read_only:
        raise HTTPException(403, "This dashboard is read-only.")
    action = visit.query.get("action", "")
    if action in _ON_LETTERS:
        return await _on_letter(visit, action)
    if action in _ON_RUNS or action in _ON_STEPS:
        return await _on_run(visit, action)
    raise HTTPException(404, "There is no such action.")


async def _on_letter(visit: Visit, action: str) -> Response:
    runtime = visit.runtime
    letter = await runtime.dead_letter(visit.query.get("id", ""))
    seen = digests.letter_digest(action, letter)
    if visit.form.get("seen") != seen:
        moved = bool(visit.form)
        status = 409 if moved else 200
        return visit.render(
            "confirm_letter", status, action=action, letter=letter, seen=seen, moved=moved
        )
    await (runtime.replay if action == "replay" else runtime.discard)(letter.id)
    log(logging.INFO, "Dashboard: %s of dead letter %s", action, letter.id)
    return see(link("dead-letters", done=action))


async def _on_run(visit: Visit, action: str) -> Response:
    run, history = await read_run(visit)
    held, task = open_tasks(run, history), None
    family = [digests.RunHistory(run, history)]
    seen: str | None = None
    if action in _ON_STEPS:
        wanted = (visit.query.get("step"), visit.number("item"))
        fitting = (
            h for h in held if (h.entry.step, h.entry.item) == wanted and action in h.actions
        )
        if (task := next(fitting, None)) is not None:
            seen = digests.step_digest(action, family[0], task)
    # For a child, a cancel or a revert would undo its root, which this page does not show.
    elif action in run.actions and (
        resume_limit(run) != "late" if action == "resume" else run.parent is None
    ):
        family = await digests.with_children(visit.runtime, family[0])
        seen = digests.run_digest(action, family)
    form = visit.form
    error: AxilError | None = None
    if seen is None:
        error = InvalidState(f"The run is {run.status} now, and this action does not fit it.")
    elif form:
        try:
            # Otherwise it could undo a charge, or write off a compensation, that nobody has seen.
            if form["seen"] != seen:
                raise InvalidState(
                    "The run has moved since this form was opened, so nothing was done. "
                    "This is how it stands now."
                )
            if task is None:
                await getattr(visit.runtime, action)(run.id)
            else:
                await _on_step(visit.runtime, action, run, task, form)
        except AxilError as refusal:
            error = refusal
        else:
            log(logging.INFO, "Dashboard: %s on run %r", action, run.id, run_id=run.id)
            return see(link("run", id=run.id, done=action))
    return visit.render(
        "confirm_run",
        200 if error is None else status_of(error),
        action=action,
        run=run,
        task=task,
        tasks=held,
        family=family,
        fits=seen is not None,
        seen=seen,
        form=form,
        error=error,
        in_doubt=isinstance(error, StoreError),
    )


async def _on_step(
    runtime: Runtime, action: str, run: Run, task: OpenTask, form: Mapping[str, str]
) -> None:
    step, item = task.entry.step or "", task.entry.item
    if action == "retry":
        await runtime.retry_step(run.id, step, item=item)
    elif action == "resolve":
        await runtime.resolve(run.id, step, _note(form), item=item, **_resolution(task, form))
    else:
        to: dict[str, Any] = {"compensation": task.compensation, "token": task.token}
        if action == "complete":
            first = await runtime.complete_step(run.id, step, _result(form).get("result"), **to)
        else:
            first = await runtime.fail_step(run.id, step, _note(form), **to)
        if not first:
            raise InvalidState("This answer was not the first. See the run's timeline.")


def _resolution(task: OpenTask, form: Mapping[str, str]) -> dict[str, Any]:
    """Turn what the person chose in the form into arguments of `resolve`."""
    resolution = next((it for it in task.resolutions if it.name == form.get("finding")), None)
    if resolution is None:
        raise ConfigurationError("Choose what you found.")
    result = _result(form) if resolution.happened else {}
    if resolution.happened and task.needs_result and not result:
        raise ConfigurationError("Give the step's result, which is needed for what follows.")
    return {"happened": resolution.happened, "compensation": resolution.compensation, **result}


def _note(form: Mapping[str, str]) -> str:
    if not (note := form.get("note", "").replace("\r\n", "\n").strip()):
        raise ConfigurationError("Write a few words for the run's history.")
    return note


def _result(form: Mapping[str, str]) -> dict[str, Any]:
    if not (typed := form.get("result", "").strip()):
        return {}
    return {"result": json_input.parse(typed, "the result", 'Text needs "quotes".')}
