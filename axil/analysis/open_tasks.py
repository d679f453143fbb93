"""The tasks that a run is waiting or stuck on, and what a person can do about each.

The commands and the dashboard both read it here, so that they tell an operator the same.
"""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Any, Literal, NamedTuple

import attrs

from axil.codec import Codec
from axil.core.views import Entry, Run, RunError, machine_state
from axil.errors import PayloadError
from axil.machine import ENDED, State, children, flow, owing
from axil.machine.attempts import FAILING
from axil.machine.graph import CHECK, DO, LOOKUP, PAUSE, REVIEW, UNDO
from axil.machine.state import Task

StuckCause = Literal["unknown", "late"]
OpenState = Literal["stuck", "retrying", "waiting", "settling", "unconfirmed"]

_SUBJECTS = {UNDO: "compensation", CHECK: "check", LOOKUP: "lookup"}
_STATES: dict[tuple[str, str], OpenState] = {
    ("stuck", "stuck"): "stuck",
    ("waiting", "waiting"): "waiting",
    ("held", "waiting"): "waiting",  # For a child that is suspended.
    ("held", "retrying"): "retrying",
    ("backoff", "retrying"): "retrying",
    ("backoff", "delayed"): "settling",
}
"""A task's state, by its phase and its last history entry. Any other pair means that the run moved
between the reading of its state and of its history.
"""
_LATEST = datetime(9999, 1, 1, tzinfo=UTC).timestamp()
"""A timeout may reach further than a `datetime` can."""
_SIDE_NOTES = (".succeeded_late", ".failed_late", ".reached")
STUCK_CAUSES: dict[str, StuckCause] = {"OutcomeUnknown": "unknown", "LateSuccess": "late"}
"""Why a run is stuck, by the type of its error."""

PREVENTION = (
    "To settle this without a person, raise Reject or use rejects= where the error means that "
    "nothing happened, add a @lookup, or undo by ctx.step_key with always=True."
)
AFTER_A_DEPLOY = (
    "A resume helps only after a deploy has added a lookup, or a compensation that copes with an "
    "unknown outcome."
)


class Resolution(NamedTuple):
    """One thing that a person can tell `resolve`."""

    name: str
    words: str
    effect: str
    happened: bool | None = None
    compensation: bool = False


@attrs.frozen
class OpenTask:
    """A step, item, lookup or compensation that is waiting, retrying, stuck or unconfirmed."""

    entry: Entry
    position: int
    """The entry's index in the history. It changes if the task moves, even to the same state."""
    state: OpenState
    subject: str
    """`step`, `compensation`, `lookup` or `check`."""
    cause: StuckCause | None
    """Why a compensation has been left to a person, and was not called."""
    error: RunError | None
    """The error that holds the task up. For an unknown outcome, it is the step's own error."""
    child: str | None
    """The saga of the child run that the task waits for. That child is the run to fix."""
    resolutions: tuple[Resolution, ...]
    needs_result: bool
    """Whether a person who says that the step took effect must also give its result."""
    token: str | None
    """The token of the task's wait. An answer with it can end this wait, and no later one."""
    due: datetime | None
    """When the task's pause or wait ends by itself."""
    failing: bool

    @property
    def compensation(self) -> bool:
        return self.subject == "compensation"

    @property
    def question(self) -> str:
        """Say what a person must find out, and why. The text is empty if there is nothing."""
        if self.cause == "late":
            return (
                "Running its compensation again could undo it twice. Find out whether its effect "
                "is still there."
            )
        if self.state == "unconfirmed" and self.child:
            return "Its child has a step that may have taken effect, and was not undone."
        if self.cause == "unknown" or self.state == "unconfirmed":
            return "It may have taken effect, and has not been undone. Find out whether it did."
        if (self.state, self.subject) == ("stuck", "lookup"):
            return "Its lookup could not tell. Try that again, or find out whether it took effect."
        return ""

    @property
    def actions(self) -> tuple[str, ...]:
        if self.child:
            return ()
        if self.state == "waiting":
            return ("complete", "fail", "retry")
        retried = self.state != "unconfirmed" and self.cause != "unknown"
        return ("retry",) * retried + ("resolve",) * bool(self.resolutions)


def open_tasks(run: Run, history: Sequence[Entry]) -> list[OpenTask]:
    """List the run's open tasks, with the stuck ones first and the unconfirmed ones last."""
    s = machine_state(run)
    resting = [task for id in s.resting if (task := s.tasks[id]).role not in (PAUSE, REVIEW)]
    # A step and an earlier execution's compensation can both be stuck. `resolve` takes the step.
    stuck = sorted((t for t in resting if t.phase == "stuck"), key=lambda t: t.role == UNDO)
    first_stuck = {(t.step, t.item): t for t in reversed(stuck)}
    last = {
        (entry.kind.partition(".")[0], entry.step, entry.item): position
        for position, entry in enumerate(history)
        if not entry.kind.endswith(_SIDE_NOTES)
    }

    def found(tasks: Sequence[Task], known: OpenState | None = None) -> Iterator[OpenTask]:
        for task in tasks:
            position = last.get((_SUBJECTS.get(task.role, "step"), s.node(task).name, task.item))
            if position is not None:
                entry = history[position]
                if state := known or _STATES.get((task.phase, entry.kind.partition(".")[2])):
                    shown = _describe(run, task, state, entry, position)
                    resolvable = first_stuck.get((task.step, task.item), task) is task
                    yield shown if resolvable else attrs.evolve(shown, resolutions=())

    held = sorted(found(resting), key=lambda shown: (shown.state != "stuck", shown.position))
    # A step that is stuck, or whose child rests, is already shown.
    covered = {(t.step, t.item) for t in resting if t.phase == "stuck" or s.node(t).child}
    others = {(task.step, task.item): task for task in owing.unconfirmed_tasks(s)}
    return [*held, *found([t for key, t in others.items() if key not in covered], "unconfirmed")]


def _describe(run: Run, task: Task, state: OpenState, entry: Entry, position: int) -> OpenTask:
    s = machine_state(run)
    node, work = s.node(task), task if task.of < 0 else s.tasks[task.of]
    cause = None if node.child else _cause(s, task)
    goes_on = state != "unconfirmed" and (task.role == DO or _goes_on(s, work))
    about_the_step = cause == "unknown" or state in ("settling", "unconfirmed")
    due = s.timers.get(task.id)
    undoing = task.role == UNDO
    stuck_forward = task.role == DO and goes_on
    undo_needs_result = owing.lacks_result(node, work) and not stuck_forward
    return OpenTask(
        entry,
        position,
        state,
        _SUBJECTS.get(task.role, "step"),
        cause,
        None if cause == "late" else RunError.of(work.error) if about_the_step else entry.error,
        node.child,
        () if node.child else tuple(_resolutions(s, task, state, cause, goes_on)),
        (goes_on and not _takes_none(node.shape)) or undo_needs_result,
        run.token(node.name, compensation=undoing) if state == "waiting" else None,
        None if due is None else datetime.fromtimestamp(min(due, _LATEST), UTC),
        state == "retrying" and task.role in (UNDO, LOOKUP) and task.attempts >= FAILING,
    )


def _cause(s: State, task: Task) -> StuckCause | None:
    if owing.asks_a_person(task):
        return "late" if s.tasks[task.of].late else "unknown"
    if task.phase == "stuck" and task.error and children.child_of(s, task) is not None:
        return STUCK_CAUSES.get(task.error.type)
    return None


def _goes_on(s: State, work: Task) -> bool:
    """Whether the step that is being looked up would be completed by a result."""
    return work.phase == "unsure" and not flow.halted(s, work)


def _takes_none(shape: Any) -> bool:
    try:
        (Codec() if shape is None else Codec.from_shape(shape)).encode(None)
    except PayloadError:
        return False
    return True


def _resolutions(
    s: State, task: Task, state: OpenState, cause: StuckCause | None, goes_on: bool
) -> Iterator[Resolution]:
    if state not in ("stuck", "unconfirmed") or task.role not in (DO, UNDO, LOOKUP):
        return  # Only a retry fixes a step's `when`, its `each` or a check.
    if task.role == UNDO and cause != "unknown":
        words = "Nothing of it is left" if cause else "It has been undone by hand"
        yield Resolution("undone", words, "The compensation does not run again.", compensation=True)
        effect = "Only the note is recorded, and the run stays stuck."
        yield Resolution("not-undone", "It is not undone yet", effect, False, compensation=True)
        return
    undoable = s.node(task).undo is not None and not goes_on
    if goes_on:
        effect = "The run goes on."
    else:
        effect = "Its compensation runs." if undoable else "It has no compensation, so none runs."
    yield Resolution("happened", "The step took effect", effect, happened=True)
    if goes_on and task.role == LOOKUP:
        effect = "It is tried again if it has attempts left, and otherwise fails."
    else:
        effect = "It counts as rejected, and is not compensated."
    yield Resolution("not-happened", "The step had no effect", effect, happened=False)
    if not goes_on:
        effect = "No compensation runs for it."
        yield Resolution("undone", "It has been undone by hand", effect, compensation=True)
    if undoable and s.status in ENDED:
        yield Resolution(
            "kept", "Leave it as it is", "Only the note is recorded, and nothing runs."
        )


def settling(run: Run) -> list[str]:
    """List the steps whose lookup or compensation waits out the step's `settle=` time."""
    s = machine_state(run)
    tasks = (s.tasks[id] for id in s.resting)
    names = (s.node(task).name for task in tasks if task.phase == "backoff" and not task.attempts)
    return list(dict.fromkeys(names))


def resume_limit(run: Run) -> StuckCause | None:
    """Return why the run is stuck if a resume would retry nothing, and otherwise `None`."""
    s = machine_state(run)
    tasks = (s.tasks[id] for id in s.resting)
    causes = {_cause(s, task) for task in tasks if task.phase in ("stuck", "held")}
    if None in causes or not causes or run.blocked:
        return None
    return "unknown" if "unknown" in causes else "late"
