"""Records what happened in one case, and formats it when the case fails."""

import traceback
from collections.abc import Callable, Sequence

import attrs

from axil.core.compiled import CompiledSaga
from axil.core.views import Entry, Run
from axil.machine import Call, Note, Outcome, Raised, State, Value
from axil.machine.graph import CHECK, LOOKUP, PLAN, UNDO
from axil.testing.verification.schedule import KINDS

ROOT = "verify"
"""The id of the run under test."""
MAX_ATTEMPTS = 1_000
_MAX_LINES = 60
_MAX_VALUE = 70
_SUBJECTS = {UNDO: "the compensation of", CHECK: "the check of", LOOKUP: "the lookup of"}


class NeverEnds(Exception):
    """The run would never end."""


class VerificationError(AssertionError):
    """A schedule broke the saga. `replay` is that schedule, and `run` the run that it left."""

    def __init__(self, message: str, replay: Sequence[str] = (), run: Run | None = None) -> None:
        super().__init__(message)
        self.replay, self.run = list(replay), run


@attrs.define
class Trace:
    lines: list[tuple[Callable[[], str], bool]] = attrs.Factory(list)
    """Each line, and whether it is a fault. Lines are lazy, since few traces are shown."""
    hints: dict[str, None] = attrs.Factory(dict)
    """Hints about the likely cause, which are shown if the check fails."""

    def add(self, line: str | Callable[[], str], *, fault: bool = False) -> None:
        self.lines.append((line if callable(line) else lambda: line, fault))

    def fault(self, subject: str, kind: str, when: str = "") -> None:
        self.add(f"{subject} {KINDS[kind]} {when}".rstrip(), fault=True)

    def outcome(self, saga: CompiledSaga, state: State, call: Call, outcome: Outcome) -> None:
        if call.role != PLAN or isinstance(outcome, Raised):
            self.add(lambda: _outcome(saga, state, call, outcome))

    def format(self, headline: str, ending: str, replay: Sequence[str]) -> str:
        lines = [(line(), fault) for line, fault in self.lines]
        faults = [f"  {line}" for line, fault in lines if fault] or ["  none"]
        calls = [
            f"{'!' if fault else ' '}{number:3}. {line}"
            for number, (line, fault) in enumerate(lines, 1)
        ]
        if (extra := len(calls) - _MAX_LINES) > 0:
            calls[_MAX_LINES // 2 : -_MAX_LINES // 2] = [f"      ({extra:,} more)"]
        again = f"To replay it, add to the call: replay={list(replay)!r}"
        parts = [headline, "", "Faults injected:", *faults, "", "What happened:", *calls]
        return "\n".join([*parts, "", ending, "", again])


def name_of(state: State, call: Call) -> str:
    """Return the name that a schedule uses for this call's step."""
    item = "" if call.item is None else f"[{call.item}]"
    if state.id == ROOT:
        return f"{call.step}{item}"
    # The ids of runs that a step starts may be random, and a schedule must not depend on them.
    run = state.id.removeprefix(f"{ROOT}:") if in_family(state) else call.saga
    return f"{run}/{call.step}{item}"


def in_family(state: State) -> bool:
    return (state.id if state.parent is None else state.parent.root) == ROOT


def subject_of(state: State, call: Call) -> str:
    return f"{_SUBJECTS.get(call.role, 'step')} {name_of(state, call)!r}"


def show(saga: CompiledSaga, state: State, step: str, value: Value) -> str:
    text = repr(Entry.of(state, Note("step.completed", 0, step, result=value), saga).result)
    return text if len(text) <= _MAX_VALUE else f"{text[:_MAX_VALUE]}..."


def _outcome(saga: CompiledSaga, state: State, call: Call, outcome: Outcome) -> str:
    notes = [f"attempt {call.attempt}"] * (call.attempt > 1)
    if call.role == UNDO:
        given = show(saga, state, call.step, call.result)
        notes.append(f"result {given}" if call.known else "outcome unknown")
    subject = subject_of(state, call) + (f" ({', '.join(notes)})" if notes else "")
    if isinstance(outcome, Raised):
        error = outcome.error
        if error.rejected and call.role == LOOKUP:
            return f"{subject} found nothing: {error.message!r}"
        listed = ", a refusal" * (error.rejected and error.type != "Reject")
        return f"{subject} raised {error.type}{listed}: {error.message!r}"
    if call.role == LOOKUP:
        return f"{subject} found {show(saga, state, call.step, outcome.result)}"
    node = state.node(state.tasks[call.task])
    if node.waits(call.role):
        return f"{subject} sent its request"
    if node.child is not None:
        return f"{subject} starts its child"
    if call.role == UNDO or outcome.result is None:
        return f"{subject} returned"
    return f"{subject} returned {show(saga, state, call.step, outcome.result)}"


def broken_check(error: BaseException) -> str:
    frame = traceback.extract_tb(error.__traceback__)[-1]
    message = "".join(traceback.format_exception_only(error)).strip().splitlines()
    lines = [*filter(None, [frame.line]), *message]
    escaped = (line if line.isprintable() else repr(line)[1:-1] for line in lines)
    return "\n  ".join([f"The check failed at {frame.filename}:{frame.lineno}:", *escaped])
