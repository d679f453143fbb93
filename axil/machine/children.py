"""How a parent and its child keep in step. Each is a run of its own, and they exchange messages.

The rules that this module keeps:

- The parent's task mirrors the child: it succeeds, fails or is stuck as the child is.
- A child that has compensated itself is owed nothing. Undoing any other child rolls it back.
- A child that has rolled back, and is stuck only on an unknown outcome, counts as a step with an
  unknown outcome. Its parent is stuck on it at the end of its own rollback, if there is one.
- A child whose id another run has taken gets the next one that is free.
- Messages reach a run in order and may come twice, so each has a serial and old ones are ignored.
"""

from msgspec.structs import replace

from axil.machine import flow, owing
from axil.machine.events import (
    DOUBT,
    NOTHING,
    ChildStatus,
    Failure,
    IdTaken,
    Message,
    Order,
    Parent,
    Started,
    Value,
)
from axil.machine.graph import CHECK, UNDO
from axil.machine.state import AT_REST, ENDED, LIVE, State, Task


def spawn(s: State, task: Task, input: Value) -> None:
    """Start a child run with the input that the step's body has returned."""
    if flow.halted(s, task):
        flow.abandon(s, task)
        return
    name = s.node(task).name
    item = "" if task.item is None else f"[{task.item}]"
    again = f"~{task.execution}" if task.execution else ""
    task.child, task.effect = f"{s.id}:{name}{item}{again}", DOUBT
    parent = Parent(s.id, task.id, s.id if s.parent is None else s.parent.root)
    s.send(task.child, Started(task.child, input, None, parent, s.meta), name)
    s.move(task, "waiting")
    s.note_task("waiting", task, detail=task.child)


def sendable(s: State) -> list[Message]:
    """The next messages that may go out together, since each is for another run."""
    found: dict[str, Message] = {}
    for message in s.outgoing:
        if found.setdefault(message.run, message) is not message:
            break
    return list(found.values())


def saga_of(s: State, message: Message) -> str:
    """The saga of the child that this message starts."""
    return s.graph.nodes[s.graph.positions[message.step or ""]].child or ""


def unborn(child: Started, failure: Failure | None = None) -> ChildStatus | IdTaken:
    """Return the event that tells a parent that its child cannot be created."""
    assert child.parent is not None
    if failure is None:
        return IdTaken(child.parent.task, child.id)
    return ChildStatus(1, child.parent.task, "compensated", None, failure)


def id_taken(s: State, event: IdTaken) -> bool:
    task = s.tasks[event.task]
    if task.child != event.id:
        return False
    task.child = id = f"{event.id}+"
    unsent = [message for message in s.outgoing if message.run == event.id]
    s.outgoing = [message for message in s.outgoing if message.run != event.id]
    for message in unsent:
        again = message.event
        s.send(id, replace(again, id=id) if isinstance(again, Started) else again, message.step)
    s.note_task("waiting", task, detail=id)
    return True


def child_of(s: State, task: Task) -> str | None:
    """The child that this task is waiting for."""
    owner = task if task.of < 0 else s.tasks[task.of]
    return None if owner is task and task.child_status == "compensated" else owner.child


def order(s: State, task: Task, *, undo: bool) -> None:
    """Tell the task's child to undo itself or to resume. It reports back in any case."""
    child = child_of(s, task)
    assert child is not None
    s.send(child, Order(s.messages + 1, undo, s.id, task.id if task.of < 0 else task.of))
    s.move(task, "waiting")


def report(s: State, parent: Parent) -> None:
    """Tell the parent if the run has come to rest, or left it."""
    status = s.status if s.status in AT_REST else "running"
    if status != s.reported:
        s.reported = status
        result = flow.result_of(s, len(s.steps) - 1) if status == "completed" else None
        stuck = flow.stuck_on(s)[1] if status == "stuck" else None
        unknown = stuck if stuck and _only_unknown_is_left(s) else None
        error = stuck if stuck and not unknown else flow.error_of(s)
        facts = (status, result, error, bool(owing.unconfirmed(s)), unknown)
        s.send(parent.run, ChildStatus(s.messages + 1, parent.task, *facts))


def _only_unknown_is_left(s: State) -> bool:
    errors = (s.tasks[id].error for id in s.resting)
    return s.backward and not s.left and all(e and e.type == "OutcomeUnknown" for e in errors)


def reported(s: State, event: ChildStatus) -> bool:
    task = s.tasks[event.task]
    if event.serial <= task.child_serial:
        return False
    task.child_serial, task.child_status = event.serial, event.status
    task.child_unconfirmed = event.unconfirmed
    error = replace(event.error or Failure("Cancelled", "cancelled"), step=s.node(task).name)
    unknown = event.unknown and replace(event.unknown, step=error.step)
    if task.phase in LIVE and flow.committed(s):  # No rollback will end by asking about it.
        error, unknown = unknown or error, None
    task.child_unknown, status = unknown, "compensated" if unknown else event.status
    if task.phase in LIVE:
        if status == "completed":
            flow.finish(s, task, event.result)
        elif status == "compensated":
            task.effect = NOTHING
            flow.fail_step(s, task, error)
        else:
            _mirror(s, task, status, error)
        return True
    undo = s.tasks[task.undo] if task.undo is not None and owing.undoing(s, task) else None
    if undo is None:
        # A late success has reopened the child, or has left an outcome unknown in it.
        if status not in ENDED or (unknown and s.status == "compensated"):
            _mirror(s, flow.follow(s, task, CHECK), event.status, unknown or error)
            if s.backward:
                flow.unwind(s)
    elif undo.role == UNDO and status == "compensated":
        flow.finish_undo(s, undo)
    elif undo.role == CHECK and status in ENDED:
        s.move(undo, "done")
    elif undo.serial or undo.role == CHECK:
        _mirror(s, undo, status, error)
    return True


def _mirror(s: State, task: Task, status: str, error: Failure) -> None:
    if status == "stuck":
        flow.stick(s, task, error)
    elif status == "suspended":
        task.error = error
        s.move(task, "held")
    else:
        task.error = None
        s.move(task, "waiting")
