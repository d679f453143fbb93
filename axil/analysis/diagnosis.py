"""The diagnosis of a whole run: whether it is rolling back, and what it has yet to undo.

The commands and the dashboard both read it here, so that they tell an operator the same.
"""

from axil.analysis.open_tasks import STUCK_CAUSES, settling
from axil.core.views import Run, StepState, machine_state
from axil.machine import flow

FLAGS = ("blocked", "unconfirmed", "failing")
"""Runs can be counted and listed by these flags, as well as by their status."""
HEADLINES = {"unknown": "Outcome unknown", "late": "Succeeded after its undo"}


def readable(run: Run) -> bool:
    """Without its encryption key, a run has only an id, a saga and a status."""
    return bool(run.steps)


def past_pivot(run: Run) -> bool:
    """Tell whether the run has started a pivot, and so can only go forward."""
    return readable(run) and flow.committed(machine_state(run))


def rolling_back(run: Run) -> bool:
    """Whether a rollback has begun, and no resume from a checkpoint has ended it."""
    return machine_state(run).backward


def all_being_undone(run: Run) -> bool:
    return rolling_back(run) and not machine_state(run).floor


def still_owed(run: Run) -> list[str]:
    """Return `run.owed` without the steps that only a cancel or a revert would undo."""

    def due(name: str) -> bool:
        if rolling_back(run) and run.graph.positions[name] >= machine_state(run).floor:
            return True
        step = run.steps[name]  # An optional step or a late success is undone with no rollback.
        return step.status == "compensating" or step.compensation_error is not None

    return list(filter(due, run.owed))


def summary(run: Run) -> str:
    """Say in one line where the run is, or why it stopped."""
    if run.blocked:
        return f"Blocked: {run.blocked}"
    for name, step in run.steps.items():
        if step.status == "stuck" or step.compensation_error or step.lookup_error:
            return "Failing. " * run.failing + _held_up(name, step)
    if names := settling(run):
        return f"Settling: {', '.join(names)}"
    if run.unconfirmed:
        return f"Unconfirmed: {', '.join(run.unconfirmed)}"
    if run.status in ("running", "waiting", "compensating"):
        active = ("running", "waiting", "retrying", "compensating")
        return ", ".join(name for name, step in run.steps.items() if step.status in active)
    if (error := run.error) is None:
        return ""
    return f"{error.step}: {error.message or error.type}" if error.step else error.message


def _held_up(name: str, step: StepState) -> str:
    if step.error and step.error.type in STUCK_CAUSES:
        return f"{HEADLINES[STUCK_CAUSES[step.error.type]]}: {name}"
    doing = "Undoing " if step.compensation_error else "Looking up " if step.lookup_error else ""
    return f"{doing}{name}: {step.error}"
