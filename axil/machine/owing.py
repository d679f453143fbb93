"""What is known of a step's effect, and so what the step is owed.

The rules that this module keeps:

- A compensation is owed if the effect happened or is in doubt. If the step raised an ordinary
  error, it is owed only where the compensation copes with an unknown outcome.
- Only a refusal says that a failed step did nothing. Any other step that has a compensation and
  does not get it needs a person, before its run can be `compensated`.
- A step that has a lookup is looked up before anything else is decided about it.
- A request that was given up can still land, so a lookup or a compensation lets it settle first.
"""

from axil.machine.events import DOUBT, HAPPENED, NOTHING, UNKNOWN, Failure
from axil.machine.graph import DO, UNDO, Node
from axil.machine.state import LIVE, State, Task

_MIN_SETTLE, _MAX_SETTLE = 0.5, 60.0
"""A proxy can answer 502 at once, while the service behind it goes on to commit."""
_NAMES_SHOWN = 10
_CURES = (
    "To settle such a failure without a person, do one of these: raise Reject, or list the error "
    "in @step(rejects=...), where it means that nothing happened; add a @lookup that finds out; "
    "or undo by ctx.step_key in a compensation with always=True"
)


def undoing(s: State, task: Task) -> bool:
    """Whether a compensation, check or lookup of this task is under way, or about to be."""
    return task.undo is not None and (
        s.tasks[task.undo].phase in LIVE or s.tasks[task.undo].phase == "idle"
    )


def owed(node: Node, task: Task) -> bool:
    """Whether the task's effect, as far as it is known, calls for a compensation."""
    if task.undone:
        return False
    if node.child is not None:
        return task.effect >= DOUBT
    if node.undo is None:
        return False
    return task.effect >= DOUBT or (task.effect == UNKNOWN and node.undo.copes)


def needs_lookup(node: Node, task: Task) -> bool:
    return node.lookup is not None and task.effect in (UNKNOWN, DOUBT) and not task.undone


def lacks_result(node: Node, task: Task) -> bool:
    known = task.effect == HAPPENED and not (task.stated and task.result is None)
    return node.undo is not None and node.undo.requires_result and not known


def repeats_blindly(node: Node) -> bool:
    """Whether a second call of its compensation could not be told from the first, and commits."""
    return node.undo is not None and node.undo.atomic and not node.undo.takes_result


def unsafe_to_undo(node: Node, task: Task) -> bool:
    """Whether the step raised an ordinary error, and its compensation does not cope with that."""
    return task.effect == UNKNOWN and node.undo is not None and not (node.undo.copes or task.undone)


def asks_a_person(task: Task) -> bool:
    """Whether this compensation is stuck without ever having been called."""
    return task.role == UNDO and task.phase == "stuck" and not task.serial


def default_settle(lasted: float) -> float:
    """Wait as long again as the attempt lasted. One that took no time made no request."""
    return min(max(lasted, _MIN_SETTLE), _MAX_SETTLE) if lasted > 0 else 0.0


def settles_at(s: State, task: Task) -> float:
    """When the requests that this task gave up can no longer be expected to land."""
    if s.graph.version < 2 or not task.unknown_at:
        return 0.0
    settle = s.node(task).settle
    return task.settles_at if settle is None else task.unknown_at + settle


def unconfirmed_tasks(s: State) -> list[Task]:
    """Return the tasks that failed, may have had an effect, and get no compensation."""
    given_up = ("failed", "idle") if s.backward else ("failed",)

    def is_unconfirmed(task: Task) -> bool:
        node = s.node(task)
        if task.undo is not None and needs_lookup(node, task):
            return s.tasks[task.undo].phase == "stuck"
        over = task.phase in given_up or (task.retired and task.phase == "idle")
        return over and not (task.undone or task.unchecked or owed(node, task))

    return [
        task
        for task in s.tasks
        if task.child_unconfirmed
        or (task.effect != NOTHING and not task.resolved and is_unconfirmed(task))
    ]


def unconfirmed(s: State) -> list[str]:
    """Return the names of the steps that have an unconfirmed task."""
    return list(dict.fromkeys(s.node(task).name for task in unconfirmed_tasks(s)))


def undone_steps(s: State) -> str:
    """A sentence that says what the rollback has undone."""
    names = list(dict.fromkeys(s.node(t).name for t in s.tasks if t.undone and t.role == DO))[::-1]
    if not names:
        return "No other step needed undoing"
    more = f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
    return f"The rollback has undone {', '.join(map(repr, names[:_NAMES_SHOWN]))}{more}"


def unknown_outcome(node: Node, task: Task, undone: str) -> Failure:
    error = task.error
    raised = "had an error" if error is None or error.rejected else f"raised {error.type}"
    message = (
        f"step {node.name!r} {raised}, which does not say whether it took effect, so its "
        f"compensation was not run. {undone}. Find out what happened, and say so with resolve(). "
        f"{_CURES}"
    )
    return Failure("OutcomeUnknown", message, step=node.name)


def missing_result(node: Node) -> Failure:
    message = (
        f"step {node.name!r} may or may not have happened, and its compensation requires the "
        "result. Find out, and say so with resolve(). A @lookup would find out without a person"
    )
    return Failure("OutcomeUnknown", message, step=node.name)


def late_success(node: Node) -> Failure:
    message = (
        f"step {node.name!r} succeeded after it had been undone or repeated, and compensating that "
        "could undo one effect twice. Find out whether the late effect is still there. If it is, "
        "retry_step() runs the compensation for it. If nothing is left, say so with resolve()"
    )
    return Failure("LateSuccess", message, step=node.name)
