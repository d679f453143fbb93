"""What the start and the end of an attempt do.

The rules that this module keeps:

- A success settles all doubt. Otherwise the worst attempt counts.
- An attempt that is cut off leaves doubt, and is repeated without using up a retry, unless a
  rollback has begun. After `MAX_CRASHES` crashes it is stuck.
- If the step has a lookup, every unknown outcome is looked up first. A result completes the step,
  and a refusal says that its attempts did nothing.
- A compensation or a lookup that fails for good is stuck. It is never skipped.
- A wait that expires is in doubt, and is not retried.
- A success that comes after its step was given up proves the effect, which is then compensated
  with that result, once.
- If an attempt that was cut off succeeds, or ends with an unknown outcome, after its step has been
  undone, the effect may be back. The compensation is repeated under its old key, which is harmless
  if it is not.
- Neither repeats a `@transaction` compensation that could not tell the second call from the first,
  or an undo that was done by hand. A person decides, unless the receiver pairs command and undo.
- A person also decides if two attempts of a step with a lookup have both succeeded.
"""

import zlib
from itertools import islice
from math import inf

from msgspec.structs import replace

from axil.machine import children, flow, owing
from axil.machine.events import (
    DOUBT,
    HAPPENED,
    NOTHING,
    UNKNOWN,
    Answer,
    Call,
    Event,
    Failure,
    Interrupted,
    Outcome,
    Raised,
    Returned,
    Value,
)
from axil.machine.graph import CHECK, DO, LOOKUP, PAUSE, PLAN, REVIEW, UNDO, Node, Policy
from axil.machine.state import LIVE, UNDOING, State, Task

MAX_CRASHES = 5
FAILING = 8
"""A run counts as failing once a compensation or a lookup has failed this often."""
_JITTER = 0.2
"""A backoff is cut short by up to this share, so the declared delay is always enough."""


def start(s: State, slots: int) -> list[Call]:
    """Start up to `slots` of the tasks that are ready."""
    calls = []
    s.begun = True
    for id in [*s.ready] if len(s.ready) <= slots else [*islice(s.ready, slots)]:
        task = s.tasks[id]
        if task.effect and _look_up(s, task, None):  # A deploy has added the lookup.
            continue
        task.serial += 1
        task.began_at, task.refuted, task.by_hand = s.now, False, False
        if task.interrupted:
            task.interrupted = False
        else:
            task.attempts += 1
        if s.notes is not None and task.role != PLAN:
            s.note_task("started", task)
        if task.role == UNDO and s.node(task).child is not None:
            children.order(s, task, undo=True)
        else:
            s.run(task)
            calls.append(_call(s, task))
    return calls


def _call(s: State, task: Task) -> Call:
    graph = s.graph
    call = Call(
        task.id, task.serial, task.role, s.id, graph.saga, graph.nodes[task.step].name, s.input,
        task.attempts, task.item, task.value, task.origin, task.execution, task.round, task.sends,
        s.started_at, s.meta,
    )  # fmt: skip
    if task.of < 0:
        return call
    done = s.tasks[task.of]
    if task.role == CHECK:
        return replace(call, sends=done.sends)
    if task.role == LOOKUP:
        return replace(call, request=done.request, error=done.error)
    known, error = done.effect == HAPPENED, s.error or done.error or s.steps[task.step].error
    return replace(call, known=known, result=done.result, request=done.request, error=error)


def returned(s: State, event: Returned) -> bool:
    task = s.tasks[event.task]
    if task.phase != "running" or task.serial != event.serial:
        return _stale(s, task, event)
    node = s.graph.nodes[task.step]
    if task.role == DO and node.wait is None and node.child is None:
        flow.finish(s, task, event.result)
    elif task.role == PLAN:
        s.move(task, "done")
        if not s.backward:
            flow.plan(s, task.step, event.result)
    elif task.role == CHECK:
        _checked(s, task, event.result)
    elif task.role == LOOKUP:
        s.note_task("completed", task, event.result, detail="it happened")
        end_lookup(s, task, HAPPENED, event.result)
    elif task.role == REVIEW:
        s.move(task, "done")
    elif node.child is not None:
        children.spawn(s, task, event.result)
    elif (waits := node.waits(task.role)) is None:
        succeed(s, task, event.result)
    elif not _supersede(s, task):
        task.request, task.error, task.unchecked = event.result, None, False
        task.sends += 1
        if task.answer is not None:
            conclude(s, task, task.answer)
        elif flow.halted(s, task):
            flow.abandon(s, task)
        else:
            task.began_at = s.now
            s.move(task, "waiting", None if waits.timeout is None else s.now + waits.timeout)
            s.note_task("waiting", task)
    if s.backward:
        _ended(s, task)
    return True


def raised(s: State, event: Raised) -> bool:
    task = s.tasks[event.task]
    if task.phase != "running" or task.serial != event.serial:
        return _stale(s, task, event) if event.result is not None else _fail_late(s, task, event)
    if _supersede(s, task):
        return True
    node, error = s.node(task), event.error
    _record_effect(s, task, event.effect, returned=event.result is not None)
    if event.result is not None and task.role == DO and node.child is None:
        if node.wait is None:
            task.effect, task.result = HAPPENED, event.result
        else:
            task.request = event.result
    if task.answer is not None and not (error.rejected and task.role == DO):
        conclude(s, task, task.answer)
    elif task.role == LOOKUP and (error.rejected or _is_answered(s.tasks[task.of])):
        s.note_task("completed", task, error=error, detail="it found nothing")
        end_lookup(s, task, NOTHING if error.rejected else None)
    elif not _look_up(s, task, event):
        _retry_or_fail(s, task, event)
    _ended(s, task)
    return True


def _retry_or_fail(s: State, task: Task, event: Raised) -> None:
    policy = s.node(task).policy(task.role)
    if not event.retry or task.attempts >= (policy.attempts or inf) or flow.halted(s, task):
        fail(s, task, event.error)
        return
    task.error = event.error
    if policy.manual:
        s.move(task, "held")
    else:
        s.move(task, "backoff", s.now + backoff(policy, task.attempts, f"{s.id} {task.id}"))
    if task.attempts >= FAILING and task.role in (UNDO, LOOKUP):
        s.failing[task.id] = None
    s.note_task("retrying", task, error=event.error)


def interrupted(s: State, event: Interrupted) -> bool:
    task = s.tasks[event.task]
    if task.phase != "running" or task.serial != event.serial:
        return False
    if _supersede(s, task):
        return True
    task.lost += (task.serial,)
    _record_effect(s, task, DOUBT)
    task.crashes += event.crash
    s.note_task("interrupted", task, detail=_interruption(s, task, event).message)
    if not _look_up(s, task, event):
        _repeat_or_fail(s, task, event)
    _ended(s, task)
    return True


def _interruption(s: State, task: Task, event: Interrupted) -> Failure:
    why = "its worker died" if event.crash else "its worker shut down"
    return Failure("Interrupted", why, step=s.node(task).name)


def _repeat_or_fail(s: State, task: Task, event: Interrupted) -> None:
    if flow.halted(s, task):
        flow.fail_step(s, task, _interruption(s, task, event))
    elif task.crashes >= MAX_CRASHES:
        message = f"its worker died {task.crashes} times while running it"
        flow.stick(s, task, Failure("Interrupted", message, step=s.node(task).name))
    else:
        task.interrupted = True
        s.move(task, "ready")


def _look_up(s: State, task: Task, ending: Raised | Interrupted | None) -> bool:
    """Hand the task to its lookup, if it has one and an attempt may have taken effect."""
    node = s.node(task)
    if node.lookup is None or task.role != DO or task.effect == NOTHING or task.unchecked:
        return False
    if task.rerun and ending is None:  # Under its old key, a lookup would find the old effect.
        flow.start_anew(s, task)
        return True
    if task.effect == HAPPENED:  # Another attempt could take effect a second time.
        flow.finish(s, task, task.result)
        return True
    task.ending = ending
    if ending is not None:
        task.error = (
            _interruption(s, task, ending) if isinstance(ending, Interrupted) else ending.error
        )
    s.move(task, "unsure")
    s.note_task("unknown", task, error=task.error)
    flow.begin(s, flow.follow(s, task, LOOKUP))
    return True


def _is_answered(task: Task) -> bool:
    """Whether the outcome has become known in another way, while it was being looked up."""
    return task.effect == HAPPENED or (task.phase == "unsure" and task.answer is not None)


def end_lookup(s: State, lookup: Task, effect: int | None = None, result: Value = None) -> None:
    """Go on with the task that was looked up. Without an `effect`, nothing was found out."""
    task = s.tasks[lookup.of]
    lookup.error = None
    s.move(lookup, "done")
    if effect is not None and task.effect != HAPPENED:
        task.effect, task.result, task.refuted = effect, result, effect == NOTHING
    if task.phase != "unsure":  # It had been given up already.
        flow.mark_stray(s, task)
        return
    ending, task.ending = task.ending, None
    if task.answer is not None and (task.answer.reason is None or task.effect != HAPPENED):
        conclude(s, task, task.answer)
    elif task.effect == HAPPENED:
        flow.finish(s, task, task.result)
    elif isinstance(ending, Raised):
        _retry_or_fail(s, task, ending)
    elif isinstance(ending, Interrupted):
        _repeat_or_fail(s, task, ending)
    elif flow.halted(s, task):
        flow.abandon(s, task)
    else:
        s.move(task, "ready")


def skip_lookup(s: State, task: Task) -> None:
    """The outcome of an `unsure` task has become known. A lookup that is running ends first."""
    assert task.undo is not None
    if (lookup := s.tasks[task.undo]).phase != "running":
        end_lookup(s, lookup)


def _supersede(s: State, task: Task) -> bool:
    """Drop a compensation that began without the result, now that another will have it."""
    superseded = task.role == UNDO and task.round < s.tasks[task.of].rounds
    if superseded:
        s.move(task, "failed")
    return superseded


def _record_effect(s: State, task: Task, effect: int, *, returned: bool = False) -> None:
    node = s.node(task)
    # The body of a child's step only works out the child's input.
    if task.role == DO and node.child is None:
        task.effect = max(task.effect, effect)
        task.unchecked |= node.atomic and effect != NOTHING
        if effect in (UNKNOWN, DOUBT) and not (node.atomic or returned):
            due = s.now + owing.default_settle(s.now - task.began_at)
            task.unknown_at, task.settles_at = s.now, max(task.settles_at, due)


def _ended(s: State, task: Task) -> None:
    if s.backward and not s.working and task.role not in UNDOING:
        flow.unwind(s)  # The rollback was waiting for this one.


def backoff(policy: Policy, attempts: int, seed: str) -> float:
    """How long to pause after this many failed attempts. The jitter is a hash, so it replays."""
    try:
        delay = min(policy.delay * float(policy.backoff) ** (attempts - 1), policy.max_delay)
    except OverflowError:
        delay = policy.max_delay if policy.delay else 0.0
    return delay * (1 - _JITTER * zlib.crc32(f"{seed} {attempts}".encode()) / 2**32)


def expire(s: State, task: Task) -> None:
    """Act on a task whose timer is due."""
    if task.role == PAUSE:
        s.move(task, "done")
    elif task.phase == "backoff":
        s.move(task, "ready")
    else:
        error = Failure("TimeoutError", "no answer came in time", step=s.node(task).name)
        if task.role == DO and s.node(task).lookup is not None:
            task.effect = max(task.effect, DOUBT)
        end_attempts(s, task, error)


def end_attempts(s: State, task: Task, error: Failure) -> None:
    """Fail a task that is not running, unless its lookup finds that it took effect."""
    if not _look_up(s, task, Raised(task.id, task.serial, error, task.effect, retry=False)):
        fail(s, task, error)


def conclude(s: State, task: Task, answer: Answer) -> None:
    """End a waiting task with its answer."""
    task.answer = answer
    if answer.reason is None:
        succeed(s, task, answer.result)
    else:
        fail(s, task, Failure("Reject", answer.reason, "", s.node(task).name, True, answer.details))


def succeed(s: State, task: Task, result: Value) -> None:
    if task.role == UNDO:
        flow.finish_undo(s, task)
    else:
        flow.finish(s, task, result)


def fail(s: State, task: Task, error: Failure) -> None:
    if task.role in UNDOING:
        flow.stick(s, task, error)
    else:
        flow.fail_step(s, task, error)


def _checked(s: State, check: Task, result: Value) -> None:
    task = s.tasks[check.of]
    s.move(check, "done")
    s.note_task("completed", check, detail="rolled back" if result is None else "committed")
    task.unchecked = False
    if task.effect == HAPPENED:
        return
    if result is None:
        task.effect = NOTHING if task.request is None else task.effect
    elif s.node(task).wait is None:
        task.effect, task.result = HAPPENED, result
    else:
        task.request = result


def proves_effect(event: Event) -> bool:
    """Whether the run must hear of this even from a worker that has lost it."""
    return isinstance(event, Returned) or (isinstance(event, Raised) and event.effect != NOTHING)


def _stale(s: State, task: Task, event: Outcome) -> bool:
    """Take in a success that comes from a worker which had lost the run."""
    node, s.reviewed = s.node(task), False
    if event.serial in task.lost and node.child is None and node.waits(task.role) is None:
        task.lost = tuple(serial for serial in task.lost if serial != event.serial)
        if task.role == DO and _may_be_a_second_effect(node, task, event):
            flow.add_duplicate(s, task, event.result)
        elif task.role == DO and task.effect == HAPPENED:
            _succeed_again(s, task, event.result)
        elif task.role == DO:
            succeed_late(s, task, event.result)
        elif task.role == UNDO and task.phase in LIVE and task.phase != "running":
            flow.finish_undo(s, task)
    return False


def _fail_late(s: State, task: Task, event: Raised) -> bool:
    """Take in an error from a worker that had lost the run. Its request may follow the undo."""
    node, s.reviewed = s.node(task), False
    counts = task.role == DO and event.effect != NOTHING and event.serial in task.lost
    if counts and s.graph.version > 1 and node.child is None and not node.atomic:
        task.lost = tuple(serial for serial in task.lost if serial != event.serial)
        s.note_task("failed_late", task, error=event.error)
        _record_effect(s, task, event.effect)
        task.refuted = False
        _undo_once_more(s, task)
        if task.phase not in (*LIVE, "unsure"):
            flow.reconsider(s, task)
    return False


def _may_be_a_second_effect(node: Node, task: Task, event: Outcome) -> bool:
    """A step with a lookup need not be idempotent, and its lookup let another attempt begin."""
    repeated = node.lookup is not None and event.serial < task.serial
    if not repeated or (task.effect == NOTHING and task.phase != "running"):
        return False
    return bool(event.result != task.result or event.result == b"null")


def _succeed_again(s: State, task: Task, result: Value) -> None:
    if _undo_once_more(s, task):
        s.note_task("succeeded_late", task, result)
        flow.reconsider(s, task)


def _undo_once_more(s: State, task: Task) -> bool:
    """Have the effect undone again. Return false if its compensation has yet to begin."""
    undo = None if task.undo is None else s.tasks[task.undo]
    node, called = s.node(task), undo is not None and undo.role == UNDO and undo.serial > 0
    if called and not node.atomic:
        atomic = node.undo is not None and node.undo.atomic
        task.undone, task.redo = False, True
        task.late = s.graph.version > 1 and (atomic or task.by_hand)
    return called and not node.atomic


def succeed_late(s: State, task: Task, result: Value, *, paired: bool = False) -> None:
    """The effect of a step exists, though the attempt or the wait that caused it was given up."""
    if task.effect == HAPPENED:
        return
    task.effect, task.result, task.unchecked = HAPPENED, result, False
    s.note_task("succeeded_late", task, result)
    if task.phase == "unsure":
        skip_lookup(s, task)
        return
    undo, code = None if task.undo is None else s.tasks[task.undo], s.node(task).undo
    called = undo is not None and undo.role == UNDO and undo.serial > 0
    if s.graph.version > 1 and (task.by_hand or (called and owing.repeats_blindly(s.node(task)))):
        if paired and code is not None and code.sends and not task.by_hand:
            return
        task.late = True
    elif undo is not None:
        if called:
            task.rounds = undo.round + 1  # That one went without the result, so it is not enough.
        if owing.undoing(s, task) and undo.phase != "running":
            s.move(undo, "failed")
    task.undone = False
    if task.phase == "stuck" and not task.retired:
        flow.finish(s, task, result)
    elif task.phase not in LIVE:
        flow.reconsider(s, task)
