"""What a deploy does to a run in flight.

The rules that this module keeps:

- A run keeps its shape: its steps, their edges and the types that their values were stored as.
- Its compensations, lookups, retries and timeouts follow the deployed code. A worker feeds each
  change in as an event, so a replay needs no code.
- A compensation is never taken away, and one that has begun keeps how it commits and waits.
- A timer that is running is extended or removed, and never shortened.
- A run that has not begun a retired step skips it.
- A run that has ended is not opened again.
"""

from collections.abc import Callable
from math import inf

from msgspec.structs import replace

from axil.machine import attempts, flow, owing
from axil.machine.events import NOTHING, Revised, Upgraded
from axil.machine.graph import DO, LOOKUP, UNDO, VERSION, Graph, Node, Undo, Waits
from axil.machine.state import ENDED, LIVE, UNDOING, State, Task


def upgrade(s: State) -> list[Upgraded]:
    """What must be applied ahead of a new event, so that it meets the present rules."""
    return [Upgraded(VERSION)] if s.graph.version < VERSION else []


def upgraded(s: State, event: Upgraded) -> bool:
    s.graph = replace(s.graph, version=event.version)
    return True


def revise(
    s: State, deployed: Callable[[str], Node | None], deadline: float | None, unmade: int | None
) -> Graph:
    """The run's graph with the policies of the deployed steps.

    `unmade` is a task whose call has been started, but has not been made yet.
    """
    begun = {(t.step, t.role) for t in _under_way(s) if t.serial > (t.id == unmade)}

    def revised(position: int, node: Node) -> Node:
        if (code := deployed(node.name)) is None:
            return node
        return replace(
            node,
            retry=code.retry,
            undo=_undo(node.undo, code.undo, begun=(position, UNDO) in begun),
            wait=_waits(node.wait, code.wait, begun=(position, DO) in begun),
            lookup=code.lookup if node.child is None else None,
            settle=code.settle,
            retired=code.retired,
        )

    nodes = tuple(revised(position, node) for position, node in enumerate(s.graph.nodes))
    before = s.graph.deadline
    deadline = None if before is None or deadline is None else max(before, deadline)
    return replace(s.graph, nodes=nodes, deadline=deadline, version=VERSION)


def _under_way(s: State) -> list[Task]:
    """With the compensations and lookups that wait for room among their step's items."""
    return [t for t in s.tasks if t.phase in LIVE or (t.phase == "idle" and t.of >= 0)]


def _undo(stored: Undo | None, code: Undo | None, *, begun: bool) -> Undo | None:
    if stored is None or code is None or not begun:
        return code or stored
    wait = _waits(stored.wait, code.wait, begun=True)
    return replace(code, atomic=stored.atomic or code.atomic, wait=wait)


def _waits(stored: Waits | None, code: Waits | None, *, begun: bool) -> Waits | None:
    if stored is None or code is None:
        return stored
    # A request that is out has named the types of its replies.
    return replace(stored, timeout=code.timeout) if begun else code


def revised(s: State, event: Revised) -> bool:
    if event.graph != s.graph:
        s.graph = event.graph
        s.note("run.revised")
    if event.task is not None:
        _take_back(s, s.tasks[event.task], event.serial)
    if s.status in ENDED:
        return True
    if s.deadline is not None:
        s.deadline = None if s.graph.deadline is None else s.started_at + s.graph.deadline
    for position, node in enumerate(s.graph.nodes):
        if node.retired and not s.backward:
            _retire(s, position)
    for task in _under_way(s):
        _follow_the_code(s, task)
    for task in s.tasks:
        if task.role == DO and task.phase not in LIVE and task.effect != NOTHING:
            flow.mark_stray(s, task)
    if s.backward:
        flow.unwind(s)
    return True


def _take_back(s: State, task: Task, serial: int) -> None:
    """The call was never made, so it uses no attempt."""
    if (task.phase, task.serial) != ("running", serial):
        return
    if task.role == DO and task.attempts == 1 and (task.effect != NOTHING or task.sends):
        task.interrupted = True
    else:
        task.attempts -= 1
    s.move(task, "ready")
    if flow.halted(s, task):
        flow.abandon(s, task)


def _retire(s: State, position: int) -> None:
    """Send a step that has not called its body back to its start, where it is skipped."""
    step = s.steps[position]
    work = [s.tasks[id] for id in step.work]
    if step.stage not in ("plan", "pause", "work") or any(
        task.attempts or task.effect != NOTHING for task in work
    ):
        return
    for task in _under_way(s):
        if task.step == position and task.role not in UNDOING:
            s.move(task, "idle")
    step.stage, step.todo = "idle", None
    step.work = [task.id for task in work if task.answer is not None]


def _follow_the_code(s: State, task: Task) -> None:
    """Bring a task that the old policies made into line with the new ones."""
    node = s.node(task)
    if task.role == LOOKUP and node.lookup is None:
        attempts.end_lookup(s, task)
    elif task.phase == "waiting" and task.id in s.timers and (waits := node.waits(task.role)):
        if waits.timeout is None:
            del s.timers[task.id]
        else:
            s.timers[task.id] = max(s.timers[task.id], task.began_at + waits.timeout)
    elif task.role == DO and task.phase in ("ready", "backoff", "held") and task.error is not None:
        if task.attempts >= (node.retry.attempts or inf) and not task.interrupted:
            attempts.end_attempts(s, task, task.error)
    elif task.role == UNDO and task.phase not in ("running", "waiting") and _is_outdated(s, task):
        flow.drop_undo(s, task)
    elif task.of >= 0 and task.phase in ("ready", "backoff") and not task.attempts:
        due = owing.settles_at(s, s.tasks[task.of])
        if due > s.timers.get(task.id, s.now):
            s.move(task, "backoff", due)


def _is_outdated(s: State, undo: Task) -> bool:
    """Whether the new code might decide otherwise about the step that this would undo."""
    node, task = s.node(undo), s.tasks[undo.of]
    if node.child is not None or owing.asks_a_person(undo):
        return node.child is None and not task.late
    return (
        not owing.owed(node, task)
        or owing.needs_lookup(node, task)
        or owing.lacks_result(node, task)
        or (undo.round > 0 and not undo.attempts and owing.repeats_blindly(node))
    )
