"""A run within one execution. The workflow and whoever reads its history advance it alike."""

from contextlib import suppress

from axil import machine
from axil.backends.temporal import wire
from axil.backends.temporal.wire import Start
from axil.errors import Blocked, InvalidState
from axil.machine import Call, Cancel, Event, Note, Order, Resolve, Resume, RetryStep, Revert, State

_UNFREEZING = (Cancel, Revert, RetryStep, Resolve, Order)


class WorkflowRun:
    def __init__(self, state: State, *, frozen: bool = False) -> None:
        if state.graph.version > machine.VERSION:
            raise Blocked("the run was started by a newer axil; upgrade this one")
        self.state = state
        self.frozen = frozen
        """Its workflow was terminated, so it only records events until a control call comes."""
        self.reported_status = state.status
        """The last status that observers have heard of."""

    @classmethod
    def open(
        cls, start: Start, carried: bytes | None, at: float, notes: list[Note] | None = None
    ) -> "WorkflowRun":
        """The run as an execution finds it. `carried` is the state that the previous one left."""
        state = State(start.graph) if start.graph else wire.decode(carried or b"", State)
        state.notes = notes
        run = cls(state, frozen=start.frozen)
        if start.upgrade:
            run.upgrade(at)
        if start.event is not None:
            with suppress(InvalidState):  # Time has passed since its sender tried it out.
                run.apply(start.event, at)
        return run

    def upgrade(self, now: float) -> None:
        for event in machine.upgrade(self.state):
            machine.apply(self.state, event, now)

    def apply(self, event: Event, now: float) -> bool:
        if self.frozen and isinstance(event, Resume):
            self.frozen = False
            with suppress(InvalidState):  # It need not be stuck as well.
                machine.apply(self.state, event, now)
            return True
        counted = machine.apply(self.state, event, now)
        if self.frozen:
            self.freeze(not isinstance(event, _UNFREEZING))
        return counted

    def tick(self, now: float, slots: int) -> list[Call]:
        calls = machine.tick(self.state, now, slots)
        self.freeze(self.frozen)
        return calls

    def freeze(self, frozen: bool) -> None:
        """A run that has ended is never frozen, so a late success is undone without a person."""
        state = self.state
        self.frozen = frozen and (state.status not in machine.ENDED or bool(state.outgoing))

    def dump(self) -> bytes:
        notes, self.state.notes = self.state.notes, None
        try:
            return wire.encode(self.state)
        finally:
            self.state.notes = notes
