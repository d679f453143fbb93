"""The state of one run, and the bookkeeping that keeps its indexes right.

It is plain data, linked by position, so it can be copied and stored. The machine advances it in
place: a copy per event would make a long saga cost the square of its length.
"""

from collections.abc import Iterable
from typing import Final, Literal, TypeAlias

from msgspec import Struct

from axil.machine.events import (
    NOTHING,
    Answer,
    ChildStatus,
    Failure,
    Interrupted,
    Message,
    Note,
    Order,
    Parent,
    Raised,
    Started,
    Value,
)
from axil.machine.graph import CHECK, LOOKUP, REVIEW, UNDO, Graph, Node, Role

Status: TypeAlias = Literal[
    "pending",
    "running",
    "waiting",
    "compensating",
    "suspended",
    "stuck",
    "completed",
    "compensated",
]
ENDED: Final = frozenset({"completed", "compensated"})
AT_REST: Final = ENDED | {"suspended", "stuck"}

Phase: TypeAlias = Literal[
    "idle", "ready", "running", "backoff", "held", "waiting", "unsure", "stuck", "done", "failed"
]
"""A task is `unsure` while its lookup is under way. The lookup is what keeps its step busy."""
BUSY: Final = frozenset({"ready", "running", "backoff", "held", "waiting"})
RESTING: Final = frozenset({"backoff", "held", "waiting", "stuck"})
LIVE: Final = BUSY | RESTING
UNDOING: Final = frozenset({UNDO, CHECK, LOOKUP, REVIEW})
"""The roles that a rollback does not stop."""

Stage: TypeAlias = Literal["idle", "plan", "pause", "work", "done", "skipped", "failed"]


class Task(Struct, array_like=True, gc=False):
    """One thing to get done for a step, over as many attempts as it takes."""

    id: int
    step: int
    role: Role
    item: int | None = None
    value: Value = None
    origin: int = 0
    execution: int = 0
    phase: Phase = "idle"
    serial: int = 0
    """This counts every start, so that an outcome names exactly one."""
    attempts: int = 0
    crashes: int = 0
    interrupted: bool = False
    """The next start repeats an attempt, and uses none up."""
    sends: int = 0
    error: Failure | None = None
    answer: Answer | None = None

    # Of a step or an item.
    effect: int = NOTHING
    result: Value = None
    request: Value = None
    unchecked: bool = False
    undo: int | None = None
    undo_answer: Answer | None = None
    undone: bool = False
    rounds: int = 0
    retired: bool = False
    """A resume has put another task, with another idempotency key, in its place."""
    child: str | None = None
    child_status: str = "pending"
    child_serial: int = 0
    child_unconfirmed: bool = False

    # Of a compensation, a check or a lookup.
    of: int = -1
    round: int = 0

    lost: tuple[int, ...] = ()
    """The serials of attempts that were cut off, and may yet report."""
    redo: bool = False
    """An attempt that was cut off succeeded after the undo began, so the undo is repeated."""

    began_at: float = 0.0
    """When the present attempt or wait began."""
    unknown_at: float = 0.0
    """When an attempt last ended with an unknown outcome."""
    settles_at: float = 0.0
    """When all such attempts have been left alone for as long as they had lasted."""
    ending: Raised | Interrupted | None = None
    """How the attempt ended that is being looked up."""
    refuted: bool = False
    """The lookup has said that the request that was sent had no effect."""
    late: bool = False
    """It succeeded late, and only a person can say whether to undo that."""
    resolved: bool = False
    """A person has looked into it, so it is no longer unconfirmed."""
    stated: bool = False
    """A person has said that it happened, perhaps without giving its result."""
    by_hand: bool = False
    """A person has undone it."""
    rerun: bool = False
    """It had happened before a resume, which asks for it once more."""
    child_unknown: Failure | None = None
    """Its child has rolled back, and is stuck only on this unknown outcome."""


class Step(Struct, array_like=True, gc=False):
    """How far a step has come. The lists that few steps need are made only then."""

    blockers: int
    """How many steps must pass first: its dependencies, or in a rollback its dependents."""
    passed: bool = False
    """It has nothing more to do in the run's present direction."""
    stage: Stage = "idle"
    execution: int = 0
    work: list[int] = []
    """Its `do` task, or one for each item."""
    retired: list[int] | None = None
    open: int = 0
    """How many of `work` have not succeeded yet."""
    todo: list[int] | None = None
    """The items that wait because `each` has a limit. The next one is last."""
    strays: tuple[int, ...] = ()
    """Tasks that succeeded late, where no rollback will come for them."""
    busy: int = 0
    stuck: int = 0
    error: Failure | None = None

    @property
    def all_work(self) -> list[int]:
        """Return the step's tasks, with those from before a resume."""
        return self.work + (self.retired or [])

    def defer(self, ids: Iterable[int]) -> None:
        self.todo = self.todo or []
        self.todo += ids


class State(Struct, array_like=True, gc=False):
    """One run."""

    graph: Graph
    id: str = ""
    input: bytes = b""
    key: str | None = None
    parent: Parent | None = None
    meta: dict[str, str] | None = None
    status: Status = "pending"
    started_at: float = 0.0
    now: float = 0.0
    deadline: float | None = None
    begun: bool = False
    turn: bool = True
    """The run holds its key, or has none, so its steps may start."""
    backward: bool = False
    floor: int = 0
    """How many of the first steps a rollback keeps."""
    error: Failure | None = None
    left: int = 0
    """How many steps have not passed."""
    steps: list[Step] = []
    tasks: list[Task] = []
    # Ordered sets of task ids.
    ready: dict[int, None] = {}
    running: dict[int, None] = {}
    resting: dict[int, None] = {}
    working: int = 0
    """How many running tasks go forward."""
    timers: dict[int, float] = {}
    dirty: list[int] = []
    """The steps to look at again before the present event is finished."""
    outgoing: list[Message] = []
    messages: int = 0
    reported: str = "running"
    ordered: int = 0
    notes: list[Note] | None = None
    """Set this to a list, and the history is appended to it."""
    reviewed: bool = False
    """The event in hand comes from a worker, so the graph agrees with the deployed code."""
    failing: dict[int, None] = {}
    """The compensations and lookups that have failed often. Some may have ended since."""

    def node(self, task: Task) -> Node:
        return self.graph.nodes[task.step]

    def add(self, step: int, role: Role, item: int | None = None, value: Value = None) -> Task:
        execution = self.steps[step].execution
        task = Task(len(self.tasks), step, role, item, value, execution, execution)
        self.tasks.append(task)
        return task

    def move(self, task: Task, phase: Phase, due: float | None = None) -> None:
        """Change a task's phase. Nothing but this and `run` does so."""
        old, step, id = task.phase, self.steps[task.step], task.id
        task.phase = phase
        if old == "running":
            del self.running[id]
            if task.role not in UNDOING:
                self.working -= 1
        elif old == "ready":
            del self.ready[id]
        elif old in RESTING:
            del self.resting[id]
            self.timers.pop(id, None)
            step.stuck -= old == "stuck"
        if phase == "ready":
            self.ready[id] = None
        elif phase in RESTING:
            self.resting[id] = None
            step.stuck += phase == "stuck"
            if due is not None:
                self.timers[id] = due
        if phase not in BUSY:
            self.dirty.append(task.step)
            if old in BUSY:
                step.busy -= 1
        elif old not in BUSY:
            step.busy += 1

    def run(self, task: Task) -> None:
        """Move a task from `ready` to `running`, which none reaches in another way."""
        task.phase, self.running[task.id] = "running", self.ready.pop(task.id)
        if task.role not in UNDOING:
            self.working += 1

    def send(self, run: str, event: Started | Order | ChildStatus, step: str | None = None) -> None:
        self.messages += 1
        self.outgoing.append(Message(self.messages, run, event, step))

    def note(
        self,
        kind: str,
        step: int | None = None,
        *,
        item: int | None = None,
        attempt: int | None = None,
        result: Value = None,
        error: Failure | None = None,
        detail: str | None = None,
    ) -> None:
        if self.notes is not None:
            name = None if step is None else self.graph.nodes[step].name
            self.notes.append(Note(kind, self.now, name, item, attempt, result, error, detail))

    def note_task(
        self,
        verb: str,
        task: Task,
        result: Value = None,
        error: Failure | None = None,
        detail: str | None = None,
    ) -> None:
        if self.notes is not None and task.role != REVIEW:
            subject = {UNDO: "compensation", CHECK: "check", LOOKUP: "lookup"}.get(
                task.role, "step"
            )
            self.note(
                f"{subject}.{verb}",
                task.step,
                item=task.item,
                attempt=task.attempts or None,
                result=result,
                error=error,
                detail=detail,
            )
