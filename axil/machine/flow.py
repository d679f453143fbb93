"""Which step goes next, forward and back.

The rules that this module keeps:

- A step begins when every step that it depends on has passed: it completed, was skipped, or was
  optional, failed and has had any compensation that it is owed.
- When a required step fails for good, nothing new starts, waits and backoffs are abandoned, and
  running steps finish. Then a step is undone once every step that depends on it has been.
- A deploy may have added a compensation. So an effect is passed over, or left to a person, only
  once a worker has reviewed the graph.
- A rollback stops at the last completed checkpoint. From the start of a pivot there is none.
- A run is `compensated` only when nothing is owed. If an outcome is still unknown once all else
  has been undone, the run is `stuck`.
"""

from axil.machine import owing
from axil.machine.events import DOUBT, HAPPENED, NOTHING, Failure, Value
from axil.machine.graph import CHECK, DO, LOOKUP, PAUSE, PLAN, REVIEW, UNDO, Node, Role
from axil.machine.state import ENDED, UNDOING, State, Status, Step, Task

SETTLED = frozenset({"done", "skipped", "failed"})


def settle(s: State) -> None:
    """Advance every step that an event has affected, and then set the run's status."""
    if s.dirty:
        for position in s.dirty:  # It grows as steps pass.
            _progress(s, position)
        s.dirty.clear()
    if not (s.left or s.backward):  # Every step is through, whatever is still being undone.
        s.deadline = None
    status = _status(s)
    if status != s.status:
        if status == "compensated" and s.graph.version > 1 and _ask_about_unknown(s):
            s.dirty.clear()
            if (status := _status(s)) == s.status:
                return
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
        unreviewed = s.graph.version > 1 and not s.reviewed
        step.strays = tuple(task.id for task in strays if unreviewed or owing.undoing(s, task))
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
            begin(s, task)


def begin(s: State, task: Task) -> None:
    """Make a task ready. A lookup or a compensation first lets its step's requests settle."""
    if task.of >= 0 and (due := owing.settles_at(s, s.tasks[task.of])) > s.now:
        s.move(task, "backoff", due)
        s.note_task("delayed", task)
    else:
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
    if stage == "idle" and node.retired:
        step.stage = "skipped"
        s.note("step.skipped", position, detail="retired")
        return True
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
    """Skip a step or give it its items, as its `when` and `each` have decided."""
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
                if task.effect != NOTHING and s.graph.version > 1:
                    mark_stray(s, task)
        step.work = [
            (kept.get(index) or s.add(position, DO, index, item)).id
            for index, item in enumerate(items)
        ]


def finish(s: State, task: Task, result: Value) -> None:
    """Record that a step or an item has succeeded."""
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
    """Record that a compensation has succeeded."""
    task = s.tasks[undo.of]
    undo.error = None
    s.move(undo, "done")
    task.undone = undo.round == task.rounds and not (task.redo or task.late)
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
    """Act on a forward task that has failed and will not be retried."""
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
    elif task.request is not None and task.child is None and not task.refuted:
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
    """Start a run forward again after it was rolled back to a checkpoint."""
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
    task.execution, task.attempts, task.crashes, task.interrupted = step.execution, 0, 0, False
    task.error = task.answer = task.request = None
    task.resolved, task.rerun = False, task.effect == HAPPENED
    return task


def start_anew(s: State, task: Task) -> None:
    """Put a task with a new idempotency key in the place of one that is ready."""
    step, new = s.steps[task.step], s.add(task.step, DO, task.item, task.value)
    step.work[task.item or 0], new.answer = new.id, task.answer
    s.move(task, "done")
    _retire(step, task)
    mark_stray(s, task)  # A deploy may have given it a compensation since the rollback.
    s.move(new, "ready")


def add_duplicate(s: State, task: Task, result: Value) -> None:
    """A second attempt has succeeded too. Only a person can tell if that is a second effect."""
    twin = s.add(task.step, DO, task.item, task.value)
    twin.origin, twin.execution, twin.phase = task.origin, task.execution, "failed"
    twin.effect, twin.result, twin.late = HAPPENED, result, True
    twin.rounds = twin.id  # So that its compensation has a key of its own.
    s.note_task("succeeded_late", task, result)
    _retire(s.steps[task.step], twin)
    reconsider(s, twin)


def _retire(step: Step, task: Task) -> None:
    task.retired = True
    step.retired = step.retired or []
    step.retired.append(task.id)


def _owe(s: State, step: Step, node: Node, tasks: list[Task]) -> bool:
    """Begin the compensations, checks and lookups of these tasks. Return true if there are any."""
    found, unreviewed = False, None
    for task in tasks:
        if (task.effect == NOTHING and not task.unchecked) or owing.undoing(s, task):
            continue
        owed = owing.owed(node, task)
        task.late |= (
            owed and task.rounds > 0 and owing.repeats_blindly(node) and s.graph.version > 1
        )
        if task.unchecked or owing.needs_lookup(node, task):
            step.defer([follow(s, task, CHECK if task.unchecked else LOOKUP).id])
        elif owed and not (task.late or owing.lacks_result(node, task)):
            step.defer([follow(s, task, UNDO).id])
        elif not (s.reviewed or s.graph.version < 2 or task.undone or node.child is not None):
            unreviewed = task
        elif not owed:
            continue
        elif task.late:
            _undo_again(s, step, node, task)
        else:
            stick(s, follow(s, task, UNDO), owing.missing_result(node))
        found = True
    if unreviewed is not None:
        _review(s, unreviewed.step)
    _release(s, step, node)
    return found


def _review(s: State, position: int) -> None:
    s.move(s.add(position, REVIEW), "ready")


def _undo_again(s: State, step: Step, node: Node, task: Task) -> None:
    """Repeat an undo after a late success, if the result tells this call from the last."""
    called = task.undo is not None and s.tasks[task.undo].serial
    can_tell = (
        called
        and not (task.redo or task.by_hand)
        and node.undo is not None
        and node.undo.takes_result
    )
    task.rounds += 1
    undo = follow(s, task, UNDO)
    if can_tell:
        task.late = False
        step.defer([undo.id])
    else:
        stick(s, undo, owing.late_success(node))


def _ask_about_unknown(s: State) -> bool:
    """At the end of a rollback, leave each unknown outcome to a person. True if there is one."""
    tasks = [task for task in s.tasks if owing.unsafe_to_undo(s.node(task), task)]
    if tasks and not s.reviewed:
        _review(s, tasks[0].step)
    elif tasks:
        undone = owing.undone_steps(s)
        for task in tasks:
            task.resolved = False
            stick(s, follow(s, task, UNDO), owing.unknown_outcome(s.node(task), task, undone))
    parents = [(task, task.child_unknown) for task in s.tasks if task.child_unknown]
    for task, error in parents:
        stick(s, follow(s, task, CHECK), error)
    return bool(tasks or parents)


def drop_undo(s: State, undo: Task) -> None:
    """Take back a compensation that is not running, so that its step is decided afresh."""
    s.move(undo, "failed")
    if undo.answer is not None and undo.answer.reason is None:
        s.tasks[undo.of].undo_answer = undo.answer


def follow(s: State, task: Task, role: Role) -> Task:
    """Add the compensation, the check or the lookup of a task."""
    undo = s.add(task.step, role, task.item, task.value)
    undo.of, undo.origin, undo.execution = task.id, task.origin, task.execution
    undo.round, task.undo = task.rounds, undo.id
    if role == UNDO:
        undo.answer, task.undo_answer, task.redo = task.undo_answer, None, False
    return undo


def reconsider(s: State, task: Task) -> None:
    """Decide again about a task that had been given up, now that more is known of its effect."""
    mark_stray(s, task)
    if s.backward:
        unwind(s)


def mark_stray(s: State, task: Task) -> None:
    """Have the task looked at now, if no rollback will come for it."""
    step = s.steps[task.step]
    if task.retired or (step.stage == "failed" and s.node(task).optional):
        step.strays += (task.id,)
        s.dirty.append(task.step)


def is_settled(s: State, position: int) -> bool:
    """Whether later calls may ask for the step's result. In a rollback they may for any step."""
    return s.backward or s.steps[position].stage in SETTLED


def settled_steps(s: State) -> dict[str, int]:
    return {name: at for name, at in s.graph.positions.items() if is_settled(s, at)}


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
