"""What messaging needs of runs. `caller.Transactions` is what runs need of messaging."""

from typing import Protocol

from axil.core.catalog import Catalog
from axil.core.compiled import CompiledSaga
from axil.core.engine import Snapshot, Submission
from axil.core.views import StepName, stored_name
from axil.errors import Blocked
from axil.machine import Answer, Started, State, position_of


class Runs(Protocol):
    """Every engine has these methods."""

    async def start(self, submission: Submission) -> None:
        """Start a run, and return once it is stored."""

    async def get(self, id: str) -> Snapshot:
        """Read a run. Raises `RunNotFound` if it does not exist."""

    async def send(self, id: str, event: Answer) -> bool:
        """Answer a waiting step. Returns False for a repeat, or for a late answer."""


def submission_of(
    code: CompiledSaga, input: bytes, id: str, meta: dict[str, str] | None
) -> Submission:
    return Submission(code, Started(id, input, code.key_of(input), None, meta))


def find_step(snapshot: Snapshot, catalog: Catalog, step: StepName) -> tuple[State, str]:
    """Return the run's state, and the name that the step has in the run's own graph."""
    if not (state := snapshot.state).steps:
        raise Blocked(snapshot.blocked)
    position = position_of(state, stored_name(state, catalog.sagas.get(state.graph.saga), step))
    return state, state.graph.nodes[position].name
