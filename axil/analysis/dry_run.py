"""A dry run finds out whether this code could finish a stored run. It calls no user code.

The verdicts are the worker's own: `CompiledSaga.lacks` and `Caller.prepare`. This module only works
out which calls the run may yet make.
"""

import copy
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from axil import machine
from axil.core.caller import Caller
from axil.core.catalog import Catalog
from axil.core.compiled import CompiledSaga
from axil.errors import Blocked
from axil.machine import Call, Event, Node, Revised, Started, State, Value, flow, owing
from axil.machine.events import HAPPENED
from axil.machine.graph import DO, LOOKUP, PLAN, UNDO, Role
from axil.machine.state import Task

_FUTURE: Value = []
"""Stands for a value that the new code has yet to make. It has no items, so any type decodes it."""


class Obstacle(NamedTuple):
    step: str | None
    undoing: bool
    """Whether the obstacle stops the step's compensation, and not the step itself."""
    reason: str


def obstacles(state: State, catalog: Catalog, caller: Caller) -> list[Obstacle]:
    """List everything that would block the run, now or later, going forward or back."""
    found: dict[str | None, Obstacle] = {}
    saga = catalog.sagas[state.graph.saga]
    for future in _futures(_revised(state, saga)):
        needed = list(machine.needs(future))
        for node, forward in needed:
            if reason := saga.lacks(node, forward=forward):
                found.setdefault(node.name, Obstacle(node.name, not forward, reason))
        ancestors = _ancestors(future)
        for node, forward in needed:
            position = future.graph.positions[node.name]
            for call in () if node.name in found else _calls(future, position, forward):
                try:
                    results = _ExpectedResults(future, ancestors[position], call.role)
                    caller.prepare(call, results, future.graph)
                except Blocked as error:
                    found[node.name] = Obstacle(node.name, call.role == UNDO, str(error))
                    break
    return list(found.values())


def unstarted(saga: CompiledSaga, id: str, input: bytes) -> State:
    """Build the state of the run that a start in the outbox will become."""
    state = State(saga.graph)
    machine.apply(state, Started(id, input), 0.0)
    return state


def _revised(state: State, saga: CompiledSaga) -> State:
    """Return the state as it will be once a worker has applied this code's policies."""
    graph = machine.revise(state, saga.node, saga.graph.deadline, None)
    if graph == state.graph:
        return state
    state = _copy(state)
    events: list[Event] = [*machine.upgrade(state), Revised(graph)]
    for event in events:
        machine.apply(state, event, state.now)
    return state


def _copy(state: State) -> State:
    return copy.deepcopy(state, {id(state.graph): state.graph})


def _futures(state: State) -> Iterator[State]:
    yield state
    if state.backward and state.floor:  # It rests at a checkpoint, or will, and may be resumed.
        resumed = _copy(state)
        flow.go_forward(resumed)
        yield resumed


def _may_undo(state: State, node: Node) -> bool:
    if not flow.committed(state):
        return True
    # A pivot that is under way may still be rejected.
    passed = any(state.steps[pivot].stage == "done" for pivot in state.graph.pivots)
    step = state.steps[state.graph.positions[node.name]]
    return not passed or (node.optional and step.stage != "done")


def _calls(state: State, position: int, forward: bool) -> Iterator[Call]:
    node, step = state.graph.nodes[position], state.steps[position]

    def call(role: Role, task: Task) -> Call:
        happened = task.effect == HAPPENED
        return Call(
            task=task.id,
            serial=task.serial,
            role=role,
            run_id=state.id,
            saga=state.graph.saga,
            step=node.name,
            input=state.input,
            attempt=1,
            item=task.item,
            value=task.value,
            origin=task.origin,
            execution=task.execution,
            round=0,
            sends=task.sends,
            known=happened or forward,
            result=_expected(task) if forward and not happened else task.result,
            request=task.request,
        )

    tasks = [state.tasks[id] for id in step.work]
    forward &= not (node.retired and step.stage == "idle")  # It will be skipped.
    if forward and (node.conditional or node.each) and step.stage in ("idle", "plan"):
        yield call(PLAN, Task(0, position, PLAN))
        tasks = [] if node.each else tasks  # Its items are yet to be listed.
    if forward:
        tasks = tasks or [Task(0, position, DO, value=_FUTURE)]
        yield from (call(DO, task) for task in tasks if task.phase not in ("done", "waiting"))
    if node.lookup is not None:
        for task in tasks:
            if owing.needs_lookup(node, task) or (forward and task.phase != "done"):
                yield call(LOOKUP, task)
    if node.undo is not None and _may_undo(state, node):
        earlier = [state.tasks[id] for id in step.retired or ()]
        yield from (call(UNDO, task) for task in tasks if forward or owing.owed(node, task))
        yield from (call(UNDO, task) for task in earlier if owing.owed(node, task))


def _expected(task: Task) -> Value:
    """An answer may be stored before its step has begun to wait."""
    return task.answer.result if task.answer and task.answer.reason is None else _FUTURE


def _ancestors(state: State) -> list[int]:
    """Return a mask for each step, with a bit set for every step that it comes after."""
    masks: list[int] = []
    for node in state.graph.nodes:
        mask = 0
        for earlier in node.after:
            mask |= masks[earlier] | 1 << earlier
        masks.append(mask)
    return masks


class _ExpectedResults(Mapping[str, Value]):
    """The results that `machine.Progress` will hold by the time that one call is made."""

    def __init__(self, state: State, ancestors: int, role: Role) -> None:
        self._state, self._ancestors, self._role = state, ancestors, role
        self._settled = machine.Progress.of(state)

    def __getitem__(self, name: str) -> Value:
        if name in self._settled:
            return self._settled[name]
        state = self._state
        position = state.graph.positions[name]
        if not (self._role == UNDO or self._ancestors >> position & 1):
            raise KeyError(name)
        tasks = [state.tasks[id] for id in state.steps[position].work]
        if state.graph.nodes[position].each:
            return [task.result for task in tasks if task.effect == HAPPENED]
        return _expected(tasks[0]) if tasks else _FUTURE

    def __iter__(self) -> Iterator[str]:
        return (name for name in self._state.graph.positions if name in self)

    def __len__(self) -> int:
        return sum(1 for _ in self)
