"""What a state says about its run, for callers and for people."""

from collections.abc import Iterator
from typing import NamedTuple

from axil.machine import flow, owing
from axil.machine.attempts import FAILING
from axil.machine.events import Failure
from axil.machine.graph import DO, LOOKUP, REVIEW, UNDO, Node, Role
from axil.machine.state import BUSY, ENDED, LIVE, UNDOING, State, Task


def needs(s: State) -> Iterator[tuple[Node, bool]]:
    """Each step whose code the run may yet call, and whether that is to go forward."""
    if s.status in ENDED:
        return
    for position, (node, step) in enumerate(zip(s.graph.nodes, s.steps, strict=True)):
        if s.backward:
            tasks = (s.tasks[id] for id in step.all_work)
            if position >= s.floor and any(_outstanding(node, task) for task in tasks):
                yield node, False
        elif step.stage not in flow.SETTLED:
            yield node, True
        elif any(_outstanding(node, s.tasks[id]) for id in step.work):
            yield node, False


def _outstanding(node: Node, task: Task) -> bool:
    owed = node.child is None and owing.owed(node, task)
    return owed or task.unchecked or owing.needs_lookup(node, task)


def failing(s: State) -> bool:
    """Whether a compensation or a lookup keeps failing, and is still being retried."""
    tasks = (s.tasks[id] for id in s.failing)
    return any(task.phase in BUSY and task.error and task.attempts >= FAILING for task in tasks)


class StepFacts(NamedTuple):
    status: str
    attempts: int
    error: Failure | None
    compensation_error: Failure | None
    lookup_error: Failure | None


def step_statuses(s: State) -> list[StepFacts]:
    live: dict[int, list[Task]] = {}
    for id in (*s.ready, *s.running, *s.resting):
        if (task := s.tasks[id]).role != REVIEW:
            live.setdefault(task.step, []).append(task)
    found = []
    for position, step in enumerate(s.steps):
        work, active = [s.tasks[id] for id in step.work], live.get(position, [])
        undos = [s.tasks[task.undo] for task in work if task.undo is not None]
        undos += [task for task in active if task.role in UNDOING]
        forward = [task for task in (*active, *work) if task.role not in UNDOING]
        error = step.error or next((task.error for task in forward if task.error), None)
        held_up = [undo for undo in undos if undo.error and undo.phase in LIVE]
        undo_error = next((undo.error for undo in held_up if undo.role != LOOKUP), None)
        lookup_error = next((undo.error for undo in held_up if undo.role == LOOKUP), None)
        attempts = max((task.attempts for task in work), default=0)
        status = _status(step.stage, work, active)
        found.append(StepFacts(status, attempts, error, undo_error, lookup_error))
    return found


def _status(stage: str, work: list[Task], active: list[Task]) -> str:
    phases = {task.phase for task in active}
    if "stuck" in phases:
        return "stuck"
    if any(task.role == UNDO for task in active):
        return "compensating"
    if phases:
        if "running" in phases:
            return "running"
        if phases <= {"ready"}:
            return "running" if any(task.serial for task in work) else "pending"
        return "waiting" if "waiting" in phases else "retrying"
    if any(task.undone for task in work):
        return "compensated"
    if stage in ("done", "skipped"):
        return "completed" if stage == "done" else stage
    return "failed" if stage == "failed" or any(task.attempts for task in work) else "pending"


def owed_steps(s: State) -> list[str]:
    """The steps whose compensation is owed, or would be in a rollback now, in the order of undo."""

    def exposed(node: Node, task: Task) -> bool:
        under_way = task.phase in ("running", "waiting", "unsure") and (node.undo or task.child)
        return bool(under_way) or owing.owed(node, task)

    return [
        node.name
        for node, step in zip(reversed(s.graph.nodes), reversed(s.steps), strict=True)
        if any(exposed(node, s.tasks[id]) for id in step.all_work)
    ]


def actions(s: State) -> frozenset[str]:
    """Which of `cancel`, `revert` and `resume` would change the run now."""
    fits = {
        "cancel": bool(s.floor if s.backward else s.left) and not flow.committed(s),
        "revert": not (s.backward or s.left or flow.committed(s)),
        "resume": s.status in ("suspended", "stuck"),
    }
    return frozenset(action for action, fit in fits.items() if fit and s.steps)


def children_of(s: State) -> dict[str, list[str]]:
    """The ids of the child runs that each step has started."""
    found: dict[str, list[str]] = {}
    for task in s.tasks:
        if task.child is not None:
            found.setdefault(s.node(task).name, []).append(task.child)
    return found


def awaited(s: State, position: int, compensation: bool) -> tuple[int, int] | None:
    """The execution and round that an answer to the step's present wait would name."""
    role: Role = UNDO if compensation else DO
    tasks = (s.tasks[id] for id in (*s.resting, *s.running, *s.ready))
    found = ((t.execution, t.round) for t in tasks if t.step == position and t.role == role)
    return next(found, None) if s.graph.nodes[position].waits(role) else None
