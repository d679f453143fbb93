"""How far a run has come. It follows its graph's plan while it can, and then the machine."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self

from msgspec.structs import replace

from axil.machine import flow, owing, transitions
from axil.machine.events import Call, Event, Failure, Note, Value
from axil.machine.graph import Graph
from axil.machine.plan import NO_EVENT, STARTED, Stage, first_stage, kind_of
from axil.machine.state import State


class Progress(Mapping[str, Value]):
    """One run. As a mapping, it has what each settled step gives to later ones, by name.

    In a rollback all steps count as settled.
    """

    __slots__ = ("_records", "_stage", "_started", "first_graph", "now", "outline")
    __hash__, __eq__ = object.__hash__, object.__eq__

    def __init__(self, graph: Graph, state: State | None = None) -> None:
        self.first_graph = graph
        self._stage = stage = first_stage(graph) if state is None else None
        self.outline = (state or State(graph)) if stage is None else stage.state
        """The state as far as statuses, steps and tasks go. Do not change it, since it may be
        shared with other runs, and read ids, values, errors and times from this object."""
        self._started: Any = self.outline
        """Has the run's `id`, `input`, `meta` and `parent`: its `Started` event or its state."""
        self._records: list[tuple[float, Any, int]] = []
        self.now = self.outline.now

    @classmethod
    def of(cls, state: State) -> Self:
        """For a state that the machine has made."""
        return cls(state.graph, state)

    def advance(self, events: Sequence[Event], now: float, slots: int) -> Sequence[Call]:
        """Apply the events, and then start up to `slots` calls."""
        if now > self.now:
            self.now = now
        if self._stage is None or (stage := self._follow(self._stage, events, slots)) is None:
            return self._ask_the_machine(events, slots)
        return () if stage.call is None else (self._call(stage.call),)

    def advance_with_notes(self, events: Sequence[Event], now: float, slots: int) -> list[Note]:
        """The same, for the history that it makes."""
        self.now = max(self.now, now)
        if (
            self._stage is not None
            and (stage := self._follow(self._stage, events, slots)) is not None
        ):
            return [self._note(note) for note in stage.notes]
        notes: list[Note] = []
        self.state.notes = notes
        self._ask_the_machine(events, slots)
        self.state.notes = None
        return notes

    def apply(self, events: Sequence[Event], now: float) -> bool:
        """Apply events from outside, and start nothing. False if the last one did not count."""
        self.now = max(self.now, now)
        return [transitions.apply(self.state, event, self.now) for event in events][-1]

    def _follow(self, stage: Stage, events: Sequence[Event], slots: int) -> Stage | None:
        """Take the plan's next stage, if it has one for this record."""
        event = events[0] if events else None
        kind = NO_EVENT if event is None else kind_of(event, stage.running)
        if kind is None or len(events) > 1:
            return None
        if (limit := stage.state.deadline) is not None and self.started_at + limit <= self.now:
            return None
        if (following := stage[kind + (slots > 0)]) is not None:
            self._records.append((self.now, event, slots))
            self._stage, self.outline = following, following.state
            if kind == STARTED:
                self._started = event
        return following

    def _ask_the_machine(self, events: Sequence[Event], slots: int) -> list[Call]:
        state = self.state
        for event in events:
            transitions.apply(state, event, self.now)
        return transitions.tick(state, self.now, slots)

    @property
    def state(self) -> State:
        """The machine's own state. Asking for it takes the run off the plan."""
        if self._stage is not None:
            state = State(self.outline.graph)
            for at, event, slots in self._records:
                if event is not None:
                    transitions.apply(state, event, at)
                transitions.tick(state, at, slots)
            self.outline = self._started = state
            self._stage = None
        return self.outline

    # A plan's placeholders, filled in.

    def _call(self, call: Call) -> Call:
        started, at = self._started, self._records[0][0]
        call = replace(
            call, run_id=started.id, input=started.input, started_at=at, meta=started.meta
        )
        if call.result is None and call.error is None:
            return call
        return replace(call, result=self._value(call.result), error=self._error(call.error))

    def _note(self, note: Note) -> Note:
        result, error = self._value(note.result), self._error(note.error)
        return replace(note, at=self.now, result=result, error=error)

    def _value(self, placeholder: Value) -> Value:
        return placeholder and self._records[int(placeholder)][1].result

    def _error(self, placeholder: Failure | None) -> Failure | None:
        error: Failure | None = placeholder and self._records[int(placeholder.type)][1].error
        return error

    # What most readers want. None of these takes the run off the plan.

    @property
    def id(self) -> str:
        return str(self._started.id)

    @property
    def input(self) -> bytes:
        return bytes(self._started.input)

    @property
    def meta(self) -> dict[str, str]:
        return dict(self._started.meta or {})

    @property
    def graph(self) -> Graph:
        return self.outline.graph

    @property
    def started_at(self) -> float:
        on_plan = self._stage is not None and self._records
        return self._records[0][0] if on_plan else self.outline.started_at

    @property
    def wake_at(self) -> float | None:
        """When the next timer is due."""
        due = transitions.wake_at(self.outline)
        return due if due is None or self._stage is None else self._records[0][0] + due

    @property
    def error(self) -> Failure | None:
        """What started the rollback or, without one, what the run is stuck or suspended on."""
        stage = self._stage
        return flow.error_of(self.outline) if stage is None else self._error(stage.error)

    @property
    def has_unconfirmed(self) -> bool:
        stage = self._stage
        return bool(owing.unconfirmed(self.outline)) if stage is None else stage.unconfirmed

    def result_of(self, position: int) -> Value:
        """What later steps get from this one."""
        stage: Stage | None = self._stage
        if stage is None:
            return flow.result_of(self.outline, position)
        return self._value(flow.result_of(stage.state, position))

    def __getitem__(self, name: str) -> Value:
        if (stage := self._stage) is not None:  # It is read once, since a thread may be asking.
            return self._value(stage.results[name])
        if not flow.is_settled(self.outline, position := self.outline.graph.positions[name]):
            raise KeyError(name)
        return flow.result_of(self.outline, position)

    def __iter__(self) -> Iterator[str]:
        return iter(flow.settled_steps(self.outline))

    def __len__(self) -> int:
        return len(flow.settled_steps(self.outline))
