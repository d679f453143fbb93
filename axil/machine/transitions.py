"""The machine's two inputs: an event, and a worker with room for calls."""

from collections.abc import Callable
from typing import Any

from axil.machine import attempts, children, deploys, events, flow, resolving, steering
from axil.machine.events import Call, Event, Failure
from axil.machine.graph import PAUSE
from axil.machine.state import ENDED, State, Step


def apply(s: State, event: Event, now: float) -> bool:
    """Advance the run by an event. False if it was a repeat or came too late to count.

    Timers that are due fire first, unless the event is a deploy's, which may move them. An event
    that does not fit raises `InvalidState`, and changes nothing more.
    """
    if now > s.now:
        s.now = now
    kind = type(event)
    if (s.timers or s.deadline is not None) and not isinstance(event, events.Deploy):
        _fire_timers(s)
    s.reviewed = kind is events.Returned or _is_from_a_worker(event)
    counted = _HANDLERS[kind](s, event)
    _settle(s)
    return counted


def _is_from_a_worker(event: Event) -> bool:
    return event.called if isinstance(event, events.Raised) else isinstance(event, events.Revised)


def tick(s: State, now: float, slots: int) -> list[Call]:
    """Fire the timers that are due, and start up to `slots` calls.

    Store the tick before making them. Each must end in `Returned`, `Raised` or `Interrupted`.
    """
    if now > s.now:
        s.now = now
    if s.timers or s.deadline is not None:
        _fire_timers(s)
    if not (slots and s.ready and s.turn):
        return []
    calls = attempts.start(s, slots)
    if s.status != "running" or s.dirty or not s.running:  # Or nothing can have changed.
        _settle(s)
        # A task that went to its lookup in place of a call has made another one ready.
        while s.ready and len(calls) < slots and s.graph.version > 1:
            calls += attempts.start(s, slots - len(calls))
            _settle(s)
    return calls


def wake_at(s: State) -> float | None:
    """When the next timer is due."""
    due = min(s.timers.values()) if s.timers else None
    if s.deadline is not None and (due is None or s.deadline < due) and not flow.committed(s):
        return s.deadline
    return due


def expires(s: State, now: float) -> bool:
    """Whether a wait or the deadline is over by then. A deploy may extend those."""
    due = (s.tasks[id] for id, at in s.timers.items() if at <= now)
    return (s.deadline is not None and s.deadline <= now) or any(
        task.phase == "waiting" and task.role != PAUSE for task in due
    )


def wants_worker(s: State) -> bool:
    """Whether there is something to do at once."""
    return bool(s.running or s.outgoing or (s.ready and s.turn))


def wants_key(s: State) -> bool:
    """Whether the run waits for `KeyGranted`."""
    return not s.turn and s.status not in ENDED


def _fire_timers(s: State) -> None:
    while (due := wake_at(s)) is not None and due <= s.now:
        s.reviewed = False
        if due == s.deadline and not flow.committed(s):
            s.note("run.expired")
            flow.roll_back(s, Failure("TimeoutError", "the run passed its deadline"), 0)
        else:
            attempts.expire(s, s.tasks[min(s.timers, key=s.timers.__getitem__)])
        _settle(s)


def _settle(s: State) -> None:
    flow.settle(s)
    if s.parent is not None:
        children.report(s, s.parent)


def _started(s: State, event: events.Started) -> bool:
    s.id, s.input, s.key, s.parent = event.id, event.input, event.key, event.parent
    s.meta, s.started_at, s.turn = event.meta, s.now, event.key is None
    if s.graph.deadline is not None:
        s.deadline = s.now + s.graph.deadline
    s.steps = [Step(len(node.after)) for node in s.graph.nodes]
    s.left = len(s.steps)
    s.dirty += s.graph.roots
    s.note("run.started")
    return True


def _key_granted(s: State, event: events.KeyGranted) -> bool:
    if not wants_key(s):
        return False
    s.turn = True
    s.dirty += s.graph.roots
    return True


def _sent(s: State, event: events.Delivered) -> bool:
    before = len(s.outgoing)
    s.outgoing = [message for message in s.outgoing if message.serial > event.serial]
    return len(s.outgoing) < before


_HANDLERS: dict[type[Event], Callable[[State, Any], bool]] = {
    events.Started: _started,
    events.KeyGranted: _key_granted,
    events.Returned: attempts.returned,
    events.Raised: attempts.raised,
    events.Interrupted: attempts.interrupted,
    events.Answer: steering.answer,
    events.Cancel: steering.cancel,
    events.Revert: steering.revert,
    events.Resume: steering.resume,
    events.RetryStep: steering.retry_step,
    events.Resolve: resolving.resolve,
    events.Revised: deploys.revised,
    events.Upgraded: deploys.upgraded,
    events.IdTaken: children.id_taken,
    events.Order: steering.ordered,
    events.ChildStatus: children.reported,
    events.Delivered: _sent,
}
