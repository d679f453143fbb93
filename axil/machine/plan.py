"""What the machine has already worked out for a graph, so that most runs need not ask it again.

Most runs make one call after another, and each call returns or is refused. The machine decides the
same for all of them, whatever their ids, values and times. So it is run once for each such path,
with placeholders for those, and the states and calls that it gave are kept as a tree of stages.

This module holds no rule of sagas. It only says which inputs and states depend on nothing but the
path. For any other, `Progress` replays the run into the machine.
"""

from typing import Final

from axil.machine import flow, owing, transitions
from axil.machine.events import NOTHING, Call, Event, Failure, Note, Raised, Returned, Started
from axil.machine.graph import Graph
from axil.machine.state import State

# What a record can hold. Add 1 if it also has a slot for a call.
NO_EVENT, STARTED, RETURNED, RETURNED_NOTHING, RETURNED_NO_ITEMS, REFUSED = range(0, 12, 2)

# Each stage holds a state, so the memory for a graph grows with the product of these.
_MAX_STEPS: Final = 64
_MAX_STAGES: Final = 1_000


def kind_of(event: Event, running: Call | None) -> int | None:
    """Which kind of input the event is, or `None` if no plan can hold it."""
    if type(event) is not Returned and type(event) is not Raised:
        plain = type(event) is Started and event.key is None and event.parent is None
        return STARTED if plain else None
    if running is None or event.task != running.task or event.serial != running.serial:
        return None
    if isinstance(event, Returned):
        if type(event.result) is bytes:
            return RETURNED
        if event.result is None:
            return RETURNED_NOTHING
        return None if event.result else RETURNED_NO_ITEMS
    refused = event.error.rejected and event.effect == NOTHING and event.called
    return REFUSED if refused and not event.retry and event.result is None else None


class Stage(dict[int, "Stage | None"]):
    """Where a run is after some records. It maps each kind of record to the next stage.

    In its state, a result or an error stands for the number of the record that brought it. Every
    time in it is 0, so a deadline is a duration.
    """

    __slots__ = (
        "_path", "_stages", "call", "error", "notes", "results", "running", "state", "unconfirmed",
    )  # fmt: skip

    def __init__(self, graph: Graph, path: list[tuple[Event | None, int]], stages: list[int]):
        self._path, self._stages = path, stages
        self.state = state = State(graph)
        self.notes: list[Note] = []
        """The history that the last record made."""
        self.call: Call | None = None
        """The call that the last record started."""
        self.running: Call | None = None
        for event, slots in path:
            self.notes = state.notes = []
            if event is not None:
                transitions.apply(state, event, 0.0)
                self.running = None
            if len(state.ready) + len(state.running) > 1:
                break
            self.call = next(iter(transitions.tick(state, 0.0, slots)), None)
            self.running = self.call or self.running
        state.notes = None
        self.error, self.unconfirmed = flow.error_of(state), bool(owing.unconfirmed(state))
        settled = flow.settled_steps(state) if path else {}
        self.results = {name: flow.result_of(state, position) for name, position in settled.items()}

    def __missing__(self, record: int) -> "Stage | None":
        stage, state = None, self.state
        begins = record // 2 * 2 == STARTED
        if self._stages[0] < _MAX_STAGES and begins != bool(self._path):
            self._stages[0] += 1
            path = [*self._path, (self._placeholder(record // 2 * 2), record % 2)]
            stage = Stage(state.graph, path, self._stages)
        self[record] = stage if stage is not None and stage._depends_on_path_alone() else None
        return self[record]

    def _placeholder(self, kind: int) -> Event | None:
        number, call = str(len(self._path)), self.running
        if kind == STARTED:
            return Started("", b"")
        if kind == NO_EVENT or call is None:
            return None
        if kind == REFUSED:
            failure = Failure(number, "", rejected=True)
            return Raised(call.task, call.serial, failure, NOTHING, retry=False)
        if kind == RETURNED:
            return Returned(call.task, call.serial, number.encode())
        return Returned(call.task, call.serial, None if kind == RETURNED_NOTHING else [])

    def _depends_on_path_alone(self) -> bool:
        """Timers depend on the time, messages on the run's id, and branches on the free slots."""
        state = self.state
        nodes = zip(state.graph.nodes, state.steps, strict=True)
        has_items = any(node.each and step.stage == "done" for node, step in nodes)
        branches = len(state.ready) + len(state.running) > 1
        return not (state.resting or state.outgoing or branches or has_items)


def first_stage(graph: Graph) -> Stage | None:
    """Where each run of the graph is before its first record. It is kept with the graph."""
    kept = vars(graph)
    if "plan" not in kept:
        kept["plan"] = Stage(graph, [], [0]) if 0 < len(graph.nodes) <= _MAX_STEPS else None
    stage: Stage | None = kept["plan"]
    return stage
