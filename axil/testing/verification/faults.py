"""Which faults are possible where. Only those are injected that a correct saga can survive.

- A pivot is a promise that nothing after it refuses. Past it a required step still fails in every
  other way, and must be retried until it succeeds.
- A compensation or a lookup is never refused or left unanswered, and fails or is cut off only once.
- A request stays on its way only for as long as its step's `settle=` says that it can.
- An answer is lost only where a lookup could find it.
- A wait goes unanswered only if something would end it.
- A refusal means that nothing happened, so a waiting step is refused in place of its request. After
  the request, only the user's own fake could take back what that did.
"""

from collections.abc import Iterator, Mapping

from axil.machine import Call, Outcome, Returned, State, flow
from axil.machine.attempts import MAX_CRASHES
from axil.machine.events import NOTHING
from axil.machine.graph import DO, LOOKUP, UNDO
from axil.machine.state import Task

States = Mapping[str, State]


class InjectedError(RuntimeError):
    """The error that a step raises after its effect, in the fault `error-after`."""


def of_call(states: States, state: State, call: Call) -> list[str]:
    """List the faults that can be chosen before the call is made."""
    task = state.tasks[call.task]
    node = state.node(task)
    if call.role in (UNDO, LOOKUP):
        return [f"{call.role}-fails"] * (call.attempt == 1)
    if call.role != DO or node.child is not None:
        return []
    last = node.retry.attempts is not None and call.attempt >= node.retry.attempts
    return [
        *["reject"] * _may_refuse(states, state, task),
        *["timeout-before", "timeout-after"],
        *["timeout-in-flight"] * bool(node.settle and not node.atomic),
        "error-after",
        *["crash"] * (task.crashes + 1 < MAX_CRASHES),
        *["late"] * (last and node.wait is None and not node.atomic),
    ]


def of_outcome(state: State, call: Call, outcome: Outcome) -> list[str]:
    """List the faults that can be chosen once a compensation or lookup has done its work.

    So the attempts that fail by themselves, of which there can be many, add no cases.
    """
    if call.role not in (UNDO, LOOKUP) or state.tasks[call.task].crashes:
        return []
    worked = isinstance(outcome, Returned) or (call.role == LOOKUP and outcome.error.rejected)
    return [f"{call.role}-twice"] * worked


def of_answer(states: States, state: State, call: Call, *, has_effect: bool = False) -> list[str]:
    """List the faults of an answer. With `has_effect`, a lookup can find what the answer did."""
    task = state.tasks[call.task]
    if call.role == UNDO:
        return []
    lineage = _lineage(states, state, task)
    if task.id not in state.timers and not any(may_expire(states, run) for run, _ in lineage):
        return []
    findable = has_effect and state.node(task).lookup is not None
    lost = ["lost-answer"] * (findable and task.id in state.timers)
    if flow.committed(state) and not state.node(task).optional:
        return ["late", *lost]  # The run is stuck meanwhile, and the late answer frees it.
    return ["no-answer", "late", *lost] if _may_refuse(states, state, task) else lost


def may_cancel(state: State) -> bool:
    under_way = bool(state.floor) if state.backward else bool(state.left)
    return under_way and not flow.committed(state)


def may_expire(states: States, state: State) -> bool:
    if state.deadline is None or flow.committed(state):
        return False
    if state.parent is None:
        return True
    parent = states[state.parent.run]
    return _may_refuse(states, parent, parent.tasks[state.parent.task])


def _may_refuse(states: States, state: State, task: Task) -> bool:
    lineage = list(_lineage(states, state, task))
    root, top = lineage[-1]
    if not flow.committed(root) or any(run.node(step).optional for run, step in lineage):
        return True
    # The pivot itself, unless an earlier attempt has left doubt that a refusal cannot settle.
    return top.step == root.graph.pivots[0] and (top is not task or task.effect == NOTHING)


def _lineage(states: States, state: State, task: Task) -> Iterator[tuple[State, Task]]:
    """Yield the task, and the task of each ancestor run that waits for it."""
    yield state, task
    while (parent := state.parent) is not None:
        state = states[parent.run]
        yield state, state.tasks[parent.task]
