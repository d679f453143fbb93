"""What a person's word, given to `resolve`, does.

The rules that this module keeps:

- Only a lookup or a person takes doubt back.
- Where "it happened" would run a compensation and "I have dealt with it" would not, the person must
  say which is meant.
"""

from axil.machine import attempts, children, flow, owing
from axil.machine.events import HAPPENED, NOTHING, Failure, Resolve, Value
from axil.machine.graph import DO, LOOKUP, UNDO
from axil.machine.state import ENDED, State, Task
from axil.machine.steering import named, position_of, refusal, resting_tasks


def resolve(s: State, event: Resolve) -> bool:
    what = named(event.step, event.item)
    tasks = [task for task in resting_tasks(s, event.step, event.item) if task.phase == "stuck"]
    if not tasks:
        _resolve_unconfirmed(s, event, what)
        return True
    if s.graph.version > 1:  # If a step and an earlier undo of it are both stuck, the call chooses.
        tasks.sort(key=lambda task: (task.role == UNDO) != event.compensation)
    task = _only(s, tasks, what, "stuck")
    if (child := children.child_of(s, task)) is not None:
        raise refusal(s, f"{what} is stuck because its child is; resolve run {child!r}")
    if task.role == UNDO:
        _resolve_undo(s, task, event, what)
    elif task.role == LOOKUP:
        _resolve_lookup(s, task, event, what)
    elif task.role != DO:
        raise refusal(s, f"{what} is stuck in its {task.role}, which only resume() can mend")
    elif event.compensation:
        raise refusal(s, f"{what} itself is stuck, and not its compensation")
    else:
        _resolve_step(s, task, event, what)
    return True


def _only(s: State, tasks: list[Task], what: str, how: str) -> Task:
    if len(items := sorted({task.item or 0 for task in tasks})) > 1:
        raise refusal(s, f"items {items[:20]} of {what} are {how}; choose one with item=")
    return tasks[0]


def _resolve_step(s: State, task: Task, event: Resolve, what: str) -> None:
    result = _result_to_go_on_with(s, event, what) if event.happened else None
    _note(s, task, event)
    if event.happened:
        flow.finish(s, task, result)
    else:
        task.effect, task.unchecked, task.request, task.answer = NOTHING, False, None, None
        flow.fail_step(s, task, _rejection(event))


def _result_to_go_on_with(s: State, event: Resolve, what: str) -> Value:
    if (result := event.result or event.blank) is None:
        raise refusal(s, f"later steps need the result of {what}; give it with result=")
    return result


def _resolve_lookup(s: State, lookup: Task, event: Resolve, what: str) -> None:
    """The person answers in the lookup's place. What was undone by hand has left nothing."""
    task, result = s.tasks[lookup.of], event.result
    if exists := event.happened and not event.compensation:
        if task.phase == "unsure" and not flow.halted(s, task):
            result = _result_to_go_on_with(s, event, what)
        _check_stated(s, task, event, what)
    _note(s, task, event)
    task.stated, task.by_hand = exists, event.happened and event.compensation
    attempts.end_lookup(s, lookup, HAPPENED if exists else NOTHING, result)


def _resolve_undo(s: State, undo: Task, event: Resolve, what: str) -> None:
    task, node = s.tasks[undo.of], s.node(undo)
    unknown = owing.lacks_result(node, task) or owing.unsafe_to_undo(node, task)
    if event.compensation or not unknown:
        if event.result is not None:  # Perhaps a repeat, which must not pass for "undone by hand".
            raise refusal(s, f"the compensation of {what} is stuck, and it takes no result=")
        _note(s, undo, event)
        if event.happened:
            task.late, task.by_hand = False, True
            flow.finish_undo(s, undo)
        else:
            flow.stick(s, undo, _rejection(event))
        return
    if event.happened:
        _check_stated(s, task, event, what)
    _note(s, task, event)
    s.move(undo, "failed")
    task.effect, task.result = (HAPPENED, event.result) if event.happened else (NOTHING, None)
    task.stated = event.happened
    flow.reconsider(s, task)


def _check_stated(s: State, task: Task, event: Resolve, what: str) -> None:
    """Refuse to take it that the step happened, unless the person has said enough."""
    if event.result is not None:
        return
    others = "happened=False if it did not, or compensation=True if it has been undone by hand"
    if owing.lacks_result(s.node(task), task):
        why = f"the compensation of {what} requires its result. Give result="
    elif not event.stated:
        why = f"the outcome of {what} is unknown. Give happened=True"
    else:
        return
    raise refusal(s, f"{why} if the step happened, {others}")


def _resolve_unconfirmed(s: State, event: Resolve, what: str) -> None:
    position = position_of(s, event.step)
    node = s.graph.nodes[position]
    found = owing.unconfirmed_tasks(s)
    tasks = [task for task in found if task.step == position and event.item in (None, task.item)]
    if not tasks:
        raise refusal(s, f"{what} is not stuck or unconfirmed")
    if (child := tasks[0].child) is not None:
        raise refusal(s, f"{what} is unconfirmed because its child is; resolve run {child!r}")
    # On a run that has ended, a bare note only says that somebody has looked into it.
    bare = event.happened and not (event.result or event.stated or event.compensation)
    noted = bare and (s.status in ENDED or node.undo is None)
    exists = event.happened and not (noted or event.compensation)
    if not noted:
        _only(s, tasks, what, "unconfirmed")
    if exists:
        _check_stated(s, tasks[0], event, what)
    for task in tasks:
        _note(s, task, event)
        task.resolved = True
        task.undone = task.by_hand = event.happened and event.compensation
        if not event.happened:
            task.effect, task.result = NOTHING, None
        elif exists:  # Even with no compensation, since a deploy may have added one.
            task.effect, task.result, task.stated = HAPPENED, event.result or task.result, True
            flow.reconsider(s, task)
    s.reported = ""  # Its parent lists the step too.


def _note(s: State, task: Task, event: Resolve) -> None:
    error = None if event.happened else _rejection(event)
    s.note_task("resolved", task, event.result if event.happened else None, error, event.note)


def _rejection(event: Resolve) -> Failure:
    return Failure("Reject", event.note, step=event.step, rejected=True)
