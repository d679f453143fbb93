"""Hints about the likely cause of a failed case, and about how to fix the saga."""

from axil.machine import Call, Outcome, Returned, State, flow
from axil.machine.graph import LOOKUP, UNDO
from axil.machine.state import Task
from axil.testing.verification.effects import Effect
from axil.testing.verification.trace import name_of

_FIXES = {
    "OutcomeUnknown": (
        "Nothing is lost, since the run waits for resolve(). To need no person:",
        "- Give the step a @lookup that finds out whether it took effect.",
        "- Or undo by ctx.step_key, in a compensation with always=True.",
        "- If an error of the step's own means that nothing happened, raise Reject for it, or list "
        "it in @step(rejects=...).",
        "Do not accept None for the result and then return: that leaves the effect behind.",
        "If a person is to settle such runs, verify the rest with resolve=True.",
    ),
    "LateSuccess": (
        "To need no person, give the step @transaction too, or let the compensation take the "
        "result and tell its two calls apart. For a command, give both handlers @inbox.",
    ),
}
_PIVOT = (
    "From a pivot on there is no way back, so each required step must be retried until it "
    "succeeds: give it @retry with more attempts than there are faults."
)


def why_stuck(state: State) -> str:
    stuck = [task for id in state.resting if (task := state.tasks[id]).phase == "stuck"]
    lines = [_held_up(state, task) for task in stuck]
    for type in dict.fromkeys(task.error.type for task in stuck if task.error):
        lines += _FIXES.get(type, ())
    if flow.committed(state) and any(task.of < 0 for task in stuck):
        lines.append(_PIVOT)
    return "\n  ".join([f"Run {state.id!r} is stuck, and would need a person.", *lines])


def _held_up(state: State, task: Task) -> str:
    assert task.error is not None
    name = state.node(task).name + ("" if task.item is None else f"[{task.item}]")
    if task.error.type == "OutcomeUnknown":
        return (
            f"Step {name!r}: OutcomeUnknown: it may have taken effect, and its compensation "
            "cannot run without knowing."
        )
    what = {UNDO: "The compensation of", LOOKUP: "The lookup of"}.get(task.role, "Step")
    return f"{what} {name!r}: {task.error.type}: {task.error.message!r}"


def hint(state: State, call: Call, outcome: Outcome, effect: Returned | Effect) -> str | None:
    """Return a hint about this compensation or lookup, to be shown if the check fails.

    None of this is wrong in itself. For example, a lookup may call off what it finds.
    """
    node, happened = state.node(state.tasks[call.task]), isinstance(effect, Returned)
    if call.role == UNDO and happened and not call.known and node.undo and node.undo.takes_result:
        return (
            f"The compensation of {name_of(state, call)!r} got None, although the step had taken "
            "effect.\n  None means that the outcome is unknown, so doing nothing leaves the effect "
            "behind.\n  Give the step a @lookup, or undo by ctx.step_key."
        )
    if call.role != LOOKUP:
        return None
    subject = f"The lookup of {name_of(state, call)!r}"
    if not isinstance(outcome, Returned):
        if happened and outcome.error.rejected:
            return (
                f"{subject} found nothing, although the step had taken effect.\n  It must look for "
                "what the step sent. The step's ctx.idempotency_key is the lookup's ctx.step_key."
            )
    elif effect is Effect.NOTHING and node.wait is None:
        return (
            f"{subject} returned, although the step had not taken effect.\n  Any value means that "
            "it did, None too. Raise Reject if it did not."
        )
    return None
