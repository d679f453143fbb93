"""Actions. A GET says what one would do and asks; a POST to the same address does it."""

import logging
from collections.abc import Mapping
from typing import Any

from starlette.exceptions import HTTPException
from starlette.responses import Response

from axil.analysis import json_input
from axil.analysis.holds import Hold, holds, resume_limit
from axil.core.logs import log
from axil.core.views import Run
from axil.errors import AxilError, ConfigurationError, InvalidState, PayloadError, StoreError
from axil.runtime.api import Runtime
from axil.ui import effects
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
    seen = effects.letter_digest(action, letter)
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
    held, hold = holds(run, history), None
    family = [effects.Effects(run, history)]
    seen: str | None = None
    if action in _ON_STEPS:
        task = (visit.query.get("step"), visit.number("item"))
        fitting = (h for h in held if (h.entry.step, h.entry.item) == task and action in h.actions)
        if (hold := next(fitting, None)) is not None:
            seen = effects.step_digest(action, family[0], hold)
    # For a child, a cancel or a revert would undo its root, which this page does not show.
    elif action in run.actions and (
        resume_limit(run) != "late" if action == "resume" else run.parent is None
    ):
        family = await effects.with_children(visit.runtime, family[0])
        seen = effects.run_digest(action, family)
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
            if hold is None:
                await getattr(visit.runtime, action)(run.id)
            else:
                await _on_step(visit.runtime, action, run, hold, form)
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
        hold=hold,
        holds=held,
        family=family,
        fits=seen is not None,
        seen=seen,
        form=form,
        error=error,
        in_doubt=isinstance(error, StoreError),
    )


async def _on_step(
    runtime: Runtime, action: str, run: Run, hold: Hold, form: Mapping[str, str]
) -> None:
    step, item = hold.entry.step or "", hold.entry.item
    if action == "retry":
        await runtime.retry_step(run.id, step, item=item)
    elif action == "resolve":
        await runtime.resolve(run.id, step, _note(form), item=item, **_finding(hold, form))
    else:
        to: dict[str, Any] = {"compensation": hold.compensation, "token": hold.token}
        if action == "complete":
            first = await runtime.complete_step(run.id, step, _result(form).get("result"), **to)
        else:
            first = await runtime.fail_step(run.id, step, _note(form), **to)
        if not first:
            raise InvalidState("This answer was not the first. See the run's timeline.")


def _finding(hold: Hold, form: Mapping[str, str]) -> dict[str, Any]:
    """What a person found, as arguments of `resolve`."""
    finding = next((it for it in hold.findings if it.name == form.get("finding")), None)
    if finding is None:
        raise ConfigurationError("Choose what you found.")
    result = _result(form) if finding.happened else {}
    if finding.happened and hold.needs_result and not result:
        raise ConfigurationError("Give the step's result, which is needed for what follows.")
    return {"happened": finding.happened, "compensation": finding.compensation, **result}


def _note(form: Mapping[str, str]) -> str:
    if not (note := form.get("note", "").replace("\r\n", "\n").strip()):
        raise ConfigurationError("Write a few words for the run's history.")
    return note


def _result(form: Mapping[str, str]) -> dict[str, Any]:
    if not (typed := form.get("result", "").strip()):
        return {}
    return {"result": json_input.parse(typed, "the result", 'Text needs "quotes".')}
