"""Which step goes next, forward and back.

The rules that this module keeps:

- A step begins when every step that it depends on has passed: it completed, was skipped, or was
  optional, failed and has had any compensation that it is owed.
- When a required step fails for good, nothing new starts, waits and backoffs are abandoned, and
  running steps finish. Then a step is undone once every step that depends on it has been.
- A compensation is owed if the effect happened or is in doubt. If the step raised an ordinary
  error, it is owed only where the compensation copes with an unknown outcome.
- A rollback stops at the last completed checkpoint. From the start of a pivot there is none.
- A run is `compensated` only when no compensation is owed.
"""

from axil.machine.events import (
    CHECK,
    DO,
    DOUBT,
    HAPPENED,
    NOTHING,
    PAUSE,
    PLAN,
    UNDO,
    UNKNOWN,
    Failure,
    Role,
    Value,
)
from axil.machine.graph import Node
from axil.machine.state import ENDED, LIVE, UNDOING, State, Status, Step, Task

SETTLED = frozenset({"done", "skipped", "failed"})


def settle(s: State) -> None:
    """Draw every consequence of an event."""
    if s.dirty:
        for position in s.dirty:  # It grows as steps pass.
            _progress(s, position)
        s.dirty.clear()
    if not (s.left or s.backward):  # Every step is through, whatever is still being undone.
        s.deadline = None
    status = _status(s)
    if status != s.status:
        s.status = status
        if status in ENDED:
            s.turn = s.key is None
        if s.notes is not None and status not in ("pending", "running"):
            result = result_of(s, len(s.steps) - 1) if status == "completed" else None
            s.note(f"run.{status}", result=result, error=error_of(s))


def _status(s: State) -> Status:
    if not (s.ready or s.running or s.resting):
        if s.left:
            return "pending"
        return "completed" if not s.backward else "suspended" if s.floor else "compensated"
    if not s.turn:
        return "pending"
    moving: Status = "compensating" if s.backward or not s.left else "running"
    if s.ready or s.running:
        return moving if s.begun or s.backward else "pending"
    resting = [s.tasks[id] for id in s.resting]
    phases = {task.phase for task in resting}
    # A retry with no limit may never end, so it must not hide what needs a person.
    retrying = "backoff" in phases and any(
        task.phase == "backoff" and s.node(task).policy(task.role).attempts for task in resting
    )
    if not retrying and ("stuck" in phases or "held" in phases):
        return "stuck" if "stuck" in phases else "suspended"
    return "waiting" if moving == "running" and "backoff" not in phases else moving


def _progress(s: State, position: int) -> None:
    step, node = s.steps[position], s.graph.nodes[position]
    if step.strays:
        strays = [s.tasks[id] for id in step.strays]
        step.strays = tuple(task.id for task in strays if undoing(s, task))
        _owe(s, step, node, strays)
    if step.todo:
        _release(s, step, node)
    if step.busy or step.stuck or step.passed or step.blockers:
        return
    if not s.backward:
        if step.stage == "done" or _advance(s, position, step, node):
            _pass(s, step, s.graph.dependents[position])
    elif not s.working and not _owe(s, step, node, [s.tasks[id] for id in step.work]):
        _pass(s, step, [earlier for earlier in node.after if earlier >= s.floor])


def _release(s: State, step: Step, node: Node) -> None:
    while step.todo and step.busy < (node.each or len(step.retired or ()) + 1):
        task = s.tasks[step.todo.pop()]
        if task.phase == "idle":
            s.move(task, "ready")


def _pass(s: State, step: Step, neighbours: list[int]) -> None:
    step.passed = True
    s.left -= 1
    for position in neighbours:
        neighbour = s.steps[position]
        neighbour.blockers -= 1
        if not neighbour.blockers:
            s.dirty.append(position)


def _advance(s: State, position: int, step: Step, node: Node) -> bool:
    """Take a step that has nothing under way to its next stage. True if it has passed."""
    stage = step.stage
    if stage in SETTLED:
        return stage != "failed" or not _owe(s, step, node, [s.tasks[id] for id in step.work])
    if not s.turn:
        return False
    if stage == "idle" and (node.conditional or node.each):
        step.stage = "plan"
        s.move(s.add(position, PLAN), "ready")
    elif stage != "pause" and node.delay:
        step.stage = "pause"
        s.move(s.add(position, PAUSE), "waiting", s.now + node.delay)
        s.note("step.delayed", position)
    elif not node.each:
        step.stage, step.open = "work", 1
        s.move(only_task(s, position), "ready")
    elif step.work:
        step.stage, step.open = "work", len(step.work)
        step.defer(reversed(step.work))
        _release(s, step, node)
    else:
        _complete(s, position)
        return True
    return False


def only_task(s: State, position: int) -> Task:
    """The task of a step without items. An early answer may need it before the step begins."""
    step = s.steps[position]
    if step.work:
        return s.tasks[step.work[0]]
    task = s.add(position, DO)
    step.work.append(task.id)
    return task


def plan(s: State, position: int, items: list[Value] | None) -> None:
    """Take the verdict of a step's `when` and `each`."""
    step = s.steps[position]
    if items is None:
        step.stage = "skipped"
        s.note("step.skipped", position)
    elif s.graph.nodes[position].each:
        # After a resume, an item keeps its task, and so its key, only if it is the same item.
        old = [s.tasks[id] for id in step.work]
        kept = {
            task.item: task for task, item in zip(old, items, strict=False) if task.value == item
        }
        for task in old:
            if task.item not in kept:
                _retire(step, task)
        step.work = [
            (kept.get(index) or s.add(position, DO, index, item)).id
            for index, item in enumerate(items)
        ]


def finish(s: State, task: Task, result: Value) -> None:
    """A step or an item has succeeded."""
    task.effect, task.result = HAPPENED, result
    task.error, task.unchecked = None, False
    s.move(task, "done")
    if task.item is not None:
        s.note_task("item_completed", task, result)
    step = s.steps[task.step]
    step.open -= 1
    if not step.open:
        _complete(s, task.step)


def finish_undo(s: State, undo: Task) -> None:
    """A compensation has succeeded."""
    task = s.tasks[undo.of]
    undo.error = None
    s.move(undo, "done")
    task.undone = undo.round == task.rounds and not task.redo
    s.note_task("completed", undo)


def _complete(s: State, position: int) -> None:
    step = s.steps[position]
    step.stage, step.error = "done", None
    if s.notes is not None:
        node = s.graph.nodes[position]
        s.note("step.completed", position, result=result_of(s, position))
        if node.checkpoint:
            s.note("checkpoint.reached", position, detail=node.checkpoint)


def halted(s: State, task: Task) -> bool:
    """Whether this task goes forward, but may no longer."""
    return task.role not in UNDOING and (s.backward or s.steps[task.step].stage == "failed")


def committed(s: State) -> bool:
    """Whether a pivot has started, and was not cleanly rejected."""
    return not s.backward and any(
        task.serial and (task.phase != "failed" or task.effect != NOTHING)
        for position in s.graph.pivots
        for task in (s.tasks[id] for id in s.steps[position].work)
    )


def fail_step(s: State, task: Task, error: Failure) -> None:
    """A forward task has failed for good."""
    step, node = s.steps[task.step], s.node(task)
    was_halted = halted(s, task)
    give_up(s, task, error)
    s.note_task("failed", task, error=error)
    if was_halted:
        return
    step.error = error
    if node.optional:
        step.stage = "failed"
        _abandon(s, [task.step])
    elif committed(s):
        stick(s, task, error)
    else:
        step.stage = "failed"
        checkpoints = (
            position + 1
            for position, other in enumerate(s.graph.nodes)
            if other.checkpoint and s.steps[position].stage == "done"
        )
        roll_back(s, error, max(checkpoints, default=0))


def give_up(s: State, task: Task, error: Failure) -> None:
    """End a forward task, and record what is known of its effect."""
    task.error = error
    s.move(task, "failed")
    if task.answer is not None:
        heed_answer(task)
    elif task.request is not None and task.child is None:
        task.effect = max(task.effect, DOUBT)  # The request is out, and nobody has answered.


def heed_answer(task: Task) -> None:
    if task.answer is not None and task.answer.reason is None:
        task.effect, task.result = HAPPENED, task.answer.result


def stick(s: State, task: Task, error: Failure) -> None:
    task.error = error
    s.move(task, "stuck")
    s.note_task("stuck", task, error=error)


def abandon(s: State, task: Task) -> None:
    """Stop a forward task that is not running."""
    if task.role != DO or not (task.attempts or task.child):
        s.move(task, "idle")
        return
    step, node = s.steps[task.step], s.node(task)
    error = task.error or Failure("Abandoned", "the step was given up", step=node.name)
    give_up(s, task, error)
    s.note_task("abandoned", task, error=error)
    if task.child is not None:  # Stop it now, since it would go on starting steps.
        _owe(s, step, node, [task])


def _abandon(s: State, positions: range | list[int]) -> None:
    for position in positions:
        step = s.steps[position]
        step.todo = [id for id in step.todo or () if s.tasks[id].role in UNDOING]
    for task in [s.tasks[id] for id in (*s.ready, *s.resting)]:
        if task.step in positions and task.role not in UNDOING:
            abandon(s, task)


def roll_back(s: State, error: Failure, floor: int) -> None:
    """Begin a rollback that keeps the first `floor` steps, or take one further."""
    s.error = s.error if s.backward else error
    s.backward, s.floor = True, floor
    _abandon(s, range(len(s.steps)))
    if not floor:
        s.deadline = None
        for task in s.tasks:
            if task.phase == "idle":  # It will never begin, but an answer says that it happened.
                heed_answer(task)
    unwind(s)


def unwind(s: State) -> None:
    """Look at every step of the rollback afresh, from the last."""
    s.left = len(s.steps) - s.floor
    for position in reversed(range(s.floor, len(s.steps))):
        step = s.steps[position]
        step.passed, step.blockers = False, len(s.graph.dependents[position])
        s.dirty.append(position)


def go_forward(s: State) -> None:
    """Turn a run that was rolled back to a checkpoint around."""
    s.left = len(s.steps) - s.floor
    for position in range(s.floor, len(s.steps)):
        step = s.steps[position]
        step.passed, step.stage, step.error = False, "idle", None
        step.blockers = sum(earlier >= s.floor for earlier in s.graph.nodes[position].after)
        tasks = [s.tasks[id] for id in step.work]
        step.execution += any(task.serial for task in tasks)
        step.work = [(renew(s, task) if task.serial else task).id for task in tasks]
        s.dirty.append(position)
    s.backward, s.floor, s.error = False, 0, None


def renew(s: State, task: Task) -> Task:
    """The idle task for the step's next execution: a new one if the old effect is gone."""
    step = s.steps[task.step]
    if task.undone or task.effect == NOTHING or task.child is not None:
        s.move(task, "done" if task.phase == "done" else "failed")
        _retire(step, task)
        return s.add(task.step, DO, task.item, task.value)
    s.move(task, "idle")
    task.execution, task.attempts, task.cuts, task.interrupted = step.execution, 0, 0, False
    task.error = task.answer = task.request = None
    return task


def _retire(step: Step, task: Task) -> None:
    task.retired = True
    step.retired = step.retired or []
    step.retired.append(task.id)


def undoing(s: State, task: Task) -> bool:
    """Whether a compensation or a check of this task is under way, or about to be."""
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


def _owe(s: State, step: Step, node: Node, tasks: list[Task]) -> bool:
    """Begin whatever these tasks are owed. True if that is anything."""
    found = False
    for task in tasks:
        if undoing(s, task) or not (task.unchecked or owed(node, task)):
            continue
        found = True
        undo = follow(s, task, CHECK if task.unchecked else UNDO)
        if undo.role == UNDO and lacks_result(node, task):
            message = (
                f"step {node.name!r} may or may not have happened, and its compensation requires "
                "the result. Find out, and say so with resolve()"
            )
            stick(s, undo, Failure("OutcomeUnknown", message, step=node.name))
        else:
            step.defer([undo.id])
    _release(s, step, node)
    return found


def lacks_result(node: Node, task: Task) -> bool:
    return node.undo is not None and node.undo.requires_result and task.effect != HAPPENED


def follow(s: State, task: Task, role: Role) -> Task:
    """Add the compensation or the check of a task."""
    undo = s.add(task.step, role, task.item, task.value)
    undo.of, undo.origin, undo.execution = task.id, task.origin, task.execution
    undo.round, task.undo = task.rounds, undo.id
    if role == UNDO:
        undo.answer, task.undo_answer, task.redo = task.undo_answer, None, False
    return undo


def reconsider(s: State, task: Task) -> None:
    """More is now known of the effect of a task that had been given up."""
    step = s.steps[task.step]
    if task.retired or (step.stage == "failed" and s.node(task).optional):
        step.strays += (task.id,)
        s.dirty.append(task.step)
    if s.backward:
        unwind(s)


def result_of(s: State, position: int) -> Value:
    """What later steps get from this one."""
    step = s.steps[position]
    if step.stage != "done":
        return None
    if s.graph.nodes[position].each:
        return [s.tasks[id].result for id in step.work]
    return s.tasks[step.work[0]].result


def error_of(s: State) -> Failure | None:
    """What started the rollback or, without one, what the run is stuck or suspended on."""
    if s.error is not None:
        return s.error
    tasks = (s.tasks[id] for id in s.resting)
    return next((task.error for task in tasks if task.phase in ("stuck", "held")), None)


def stuck_on(s: State) -> tuple[int, Failure]:
    """The first step that holds up a stuck run, and why."""
    tasks = (s.tasks[id] for id in s.resting)
    return next((task.step, task.error) for task in tasks if task.phase == "stuck" and task.error)


def unconfirmed(s: State) -> list[str]:
    """The steps that failed, may have had an effect, and get no compensation."""
    found, given_up = {}, ("failed", "idle") if s.backward else ("failed",)
    for task in s.tasks:
        if task.child_unconfirmed or (
            task.phase in given_up
            and task.effect != NOTHING
            and not (task.undone or task.unchecked or owed(s.node(task), task))
        ):
            found[s.node(task).name] = True
    return list(found)
