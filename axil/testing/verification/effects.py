"""Records what the steps of one case really did, which the run itself may never learn."""

from enum import Enum

from axil.machine import Call, Outcome, Returned, State
from axil.machine.state import Task


class Effect(Enum):
    NOTHING = "No attempt has reached the fakes, or each was refused."
    UNCLEAR = "An attempt has reached the fakes, and verify cannot tell what it did there."


class EffectLog:
    def __init__(self) -> None:
        self._known: dict[tuple[str, int], Returned | Effect] = {}

    def record(self, call: Call, outcome: Outcome | Effect) -> None:
        """Note how a step's own code ended, whatever the run is then told. A success is final."""
        key = (call.run_id, call.task)
        if isinstance(outcome, Returned):
            self._known[key] = outcome
        elif isinstance(outcome, Effect) or not outcome.error.rejected:
            self._known.setdefault(key, Effect.UNCLEAR)

    def behind(self, state: State, task: Task) -> Returned | Effect:
        """Return the effect of the step that this compensation or lookup belongs to."""
        return self._known.get((state.id, task.of), Effect.NOTHING)
