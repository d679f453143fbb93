"""What answers and control calls do.

The rules that this module keeps:

- A call that does not fit raises `InvalidState` before it changes anything.
- The first answer wins, whenever it comes. An answer to an earlier execution never ends the
  present one, and a success after the wait was given up is a late success.
- A rollback never turns forward, except by a resume from a checkpoint.
- A resume never runs a compensation that was left to a person. The step is decided afresh.
"""

from difflib import get_close_matches

from axil.errors import InvalidState, StepNotFound
from axil.machine import attempts, children, flow, owing
from axil.machine.events import (
    Answer,
    Cancel,
    Failure,
    Order,
    Resume,
    RetryStep,
    Revert,
)
from axil.machine.graph import DO, PAUSE, UNDO
from axil.machine.state import RESTING, State, Task


def position_of(s: State, step: str) -> int:
    position = s.graph.positions.get(step)
    if position is None:
        close = get_close_matches(step.lower().replace("_", "-"), s.graph.positions, n=1)
        hint = f"Did you mean {close[0]!r}?" if close else f"It has {list(s.graph.positions)[:20]}."
        raise StepNotFound(f"Run {s.id!r} has no step {step!r}. {hint}")
    return position


def refusal(s: State, why: str) -> InvalidState:
    return InvalidState(f"Run {s.id!r} is {s.status}: {why}.")


def answer(s: State, event: Answer) -> bool:
    position = position_of(s, event.step)
    step, node = s.steps[position], s.graph.nodes[position]
    if node.waits(UNDO if event.compensation else DO) is None:
        what = f"{'the compensation of ' if event.compensation else ''}step {node.name!r}"
        raise refusal(s, f"{what} does not wait for an answer")
    if step.stage == "skipped" and not step.execution:
        raise refusal(s, f"step {node.name!r} was skipped")
    if event.execution is None and step.execution:
        raise refusal(s, f"step {node.name!r} has run again, so an answer needs token=")
    execution, round = event.execution or (0, 0)
    if not step.work and not execution and not event.compensation:
        flow.only_task(s, position)
    tasks = (s.tasks[id] for id in step.all_work)
    task = next((task for task in tasks if task.origin <= execution <= task.execution), None)
    if task is None:
        raise refusal(s, f"step {node.name!r} has made no such request")
    if event.compensation:
        return _answer_undo(s, task, event, round)
    over = task.phase in ("done", "failed", "stuck") or execution != task.execution
    if over or (task.phase == "idle" and s.backward and not s.floor):
        if event.reason is None:
            attempts.succeed_late(s, task, event.result, paired=event.paired)
        return False
    return _accept(s, task, event)


def _answer_undo(s: State, task: Task, event: Answer, round: int) -> bool:
    if event.execution is None and task.rounds:
        raise refusal(s, f"the compensation of {event.step!r} has run again, so it needs token=")
    if round != task.rounds or task.undone:
        return False
    undo = None if task.undo is None else s.tasks[task.undo]
    if undo is not None and undo.role == UNDO and undo.round == round and owing.undoing(s, task):
        if undo.phase != "stuck":
            return _accept(s, undo, event)
        if event.reason is None:
            flow.finish_undo(s, undo)
        return False
    if not (s.backward and task.step >= s.floor and owing.owed(s.node(task), task)):
        raise refusal(s, f"step {event.step!r} is not being undone")
    if task.undo_answer is not None:
        return False
    task.undo_answer = event
    s.note("compensation.answered", task.step, detail=event.reason)
    return True


def _accept(s: State, task: Task, event: Answer) -> bool:
    if task.answer is not None:
        if event.reason is None and task.answer.reason is not None and task.role == DO:
            attempts.succeed_late(s, task, event.result)
        return False
    task.answer = event
    s.note_task("answered", task, event.result, detail=event.reason)
    if task.phase in RESTING:
        attempts.conclude(s, task, event)
    elif task.phase == "unsure":
        attempts.skip_lookup(s, task)
    return True


def cancel(s: State, event: Cancel) -> bool:
    if s.backward and not s.floor:
        return False
    if not s.backward and not s.left:
        raise refusal(s, "use revert() to undo a run that has completed")
    return _roll_back(s, "cancelled")


def revert(s: State, event: Revert) -> bool:
    if s.backward or s.left:
        raise refusal(s, "only a completed run can be reverted; cancel() undoes an unfinished one")
    return _roll_back(s, "reverted")


def _roll_back(s: State, verb: str) -> bool:
    if flow.committed(s):
        pivot = s.graph.nodes[s.graph.pivots[0]].name
        raise refusal(s, f"it cannot be {verb}, since its pivot {pivot!r} has started")
    s.note(f"run.{verb}")
    flow.roll_back(s, Failure(verb.capitalize(), f"the run was {verb}"), 0)
    return True


def resume(s: State, event: Resume) -> bool:
    tasks = _needing_a_person(s)
    if not tasks and s.status != "suspended":
        raise refusal(s, "only a suspended or stuck run can be resumed")
    s.note("run.resumed")
    if not tasks:
        flow.go_forward(s)
    # Only `retry_step`, which names the step, repeats an undo after a late success.
    _retry(s, [task for task in tasks if not _follows_late_success(s, task)])
    return True


def _follows_late_success(s: State, task: Task) -> bool:
    return owing.asks_a_person(task) and s.tasks[task.of].late


def _needing_a_person(s: State) -> list[Task]:
    return [s.tasks[id] for id in s.resting if s.tasks[id].phase in ("stuck", "held")]


def ordered(s: State, event: Order) -> bool:
    stranger = s.parent is None or (s.parent.run, s.parent.task) != (event.run, event.task)
    if stranger or event.serial <= s.ordered:  # Any run may have taken the id of a child.
        return False
    s.ordered, s.reported = event.serial, ""
    if not event.undo:
        if _needing_a_person(s):
            resume(s, Resume())
    elif not s.backward:
        _roll_back(s, "cancelled" if s.left else "reverted")
    return True


def resting_tasks(s: State, step: str, item: int | None) -> list[Task]:
    position = position_of(s, step)
    tasks = (s.tasks[id] for id in s.resting)
    return [
        task
        for task in tasks
        if task.step == position and task.role != PAUSE and item in (None, task.item)
    ]


def named(step: str, item: int | None) -> str:
    return f"step {step!r}" if item is None else f"item {item!r} of step {step!r}"


def retry_step(s: State, event: RetryStep) -> bool:
    tasks = [
        task
        for task in resting_tasks(s, event.step, event.item)
        if task.phase != "waiting" or children.child_of(s, task) is None
    ]
    if not tasks:
        what = named(event.step, event.item)
        raise refusal(s, f"{what} is not backing off, held, waiting for an answer or stuck")
    for task in tasks:
        s.note_task("retried", task)
    _retry(s, tasks)
    return True


def _retry(s: State, tasks: list[Task]) -> None:
    renewed, dropped = set(), False
    for task in tasks:
        step = s.steps[task.step]
        if children.child_of(s, task) is not None:
            children.order(s, task, undo=False)
            continue
        if task.phase != "stuck":
            s.move(task, "ready")
            continue
        if _follows_late_success(s, task):
            s.tasks[task.of].late = False
        elif owing.asks_a_person(task) and s.graph.version > 1:
            flow.drop_undo(s, task)
            flow.mark_stray(s, s.tasks[task.of])
            dropped = True
            continue
        if task.role == DO:
            step.execution += task.step not in renewed
            renewed.add(task.step)
            answer, task = task.answer, flow.renew(s, task)
            if answer is not None and answer.reason is None:
                task.answer = answer
            step.work[task.item or 0] = task.id
        else:
            s.move(task, "idle")
            task.attempts, task.crashes, task.interrupted, task.answer = 0, 0, False, None
        step.defer([task.id])
    if dropped and s.backward:
        flow.unwind(s)
