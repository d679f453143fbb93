"""The sender's side of commands and their undo.

What a step and its compensation have sent is recorded in a receipt that lives as long as the run.
It is written in the transaction that sends the events, so an undo names exactly the commands that
exist, and an event that is sent again names its first copy.
"""

import hashlib
from collections import Counter
from collections.abc import Sequence

import msgspec
from msgspec.structs import replace

from axil.core.compiled import CompiledSaga
from axil.core.identity import digest
from axil.declarations import CompensationSpec, Event, StepSpec
from axil.declarations.event import Extension
from axil.errors import Blocked
from axil.machine import Call, State
from axil.machine.graph import DO, UNDO
from axil.machine.state import Task
from axil.messaging import wire
from axil.messaging.database import receipts
from axil.messaging.database.engines import Database
from axil.messaging.options import App
from axil.messaging.transaction import Transaction

MAX_COMMANDS = 100
"""A step that sends more events is not paired, since each undo would have to list them all."""


class SentEvent(msgspec.Struct, omit_defaults=True):
    """One event, however often it has been sent."""

    type: str
    source: str
    ids: list[str]
    time: float
    key: str | None = None
    payload: str = ""
    """A digest, which never leaves the sender."""
    call: tuple[int, int, int] | None = None
    """The round, task and serial of the call that last sent it. This stays with the sender too."""


class UndoHeader(msgspec.Struct):
    """What an event of a compensation carries in `axilsent`."""

    round: int
    types: list[str]
    """The types of all the events that the compensation has sent."""
    commands: list[SentEvent]
    succeeded: bool = False
    """The step has had its success reply, so some receiver has carried out a command."""

    def __str__(self) -> str:
        return msgspec.json.encode(self).decode()


class _SentLog(msgspec.Struct):
    complete: bool = True
    """Whether `commands` lists everything that the step has sent."""
    commands: list[SentEvent] = []
    undos: list[SentEvent] = []


def effect_of(call: Call) -> str:
    """Return an id that is the same for a step's repeats and its undo, and new after the undo."""
    return _effect(call.saga, call.run_id, call.started_at, call.step, call.item, call.origin)


def _effect(*parts: object) -> str:
    return digest("command", *parts)[:32]


def _read(app: App, stored: bytes | None) -> _SentLog | None:
    try:
        return msgspec.json.decode(app.cipher.decrypt(stored), type=_SentLog) if stored else None
    except Blocked:  # Its key has been retired. An undo that names no command is never skipped.
        return _SentLog(complete=False)


def _sender(
    saga: CompiledSaga | None, call: Call
) -> tuple[StepSpec | CompensationSpec | None, bool]:
    """Return the method that is called, if its events are paired, and whether its step waits.

    The saga may be unknown here, since a step can call the methods of another runtime.
    """
    if saga is not None and call.step in saga.retired and call.role == UNDO:
        return saga.retired[call.step].compensation, call.request is not None
    if saga is None or call.step not in saga.steps:
        return None, False
    step = saga.steps[call.step].spec
    waits = step.wait is not None
    own = step if waits or step.compensation is not None else None
    return {DO: own, UNDO: step.compensation}.get(call.role), waits


def attributes(
    transaction: Transaction, saga: CompiledSaga | None, call: Call, events: Sequence[Event]
) -> list[dict[str, Extension]]:
    """Record the events that a step or a compensation is committing, and give each one's names."""
    app, effect = transaction.app, effect_of(call)
    spec, waits = _sender(saga, call)
    if spec is None:
        return [{} for _ in events]
    is_first = not call.sends and call.execution == call.origin
    record = None
    if not (is_first and spec.transaction and call.role == DO):
        record = _read(app, receipts.update(transaction.sql, app, effect, call.run_id))
    # Without a record, an earlier request may have been sent by a version that kept none.
    record = record or _SentLog(complete=is_first and call.role == DO)
    if call.role == DO and max(len(record.commands), len(events)) > MAX_COMMANDS:
        record.complete, record.commands = False, []
    found: list[dict[str, Extension]] = [{} for _ in events]
    if record.complete or call.role == UNDO:
        earlier = record.commands if call.role == DO else record.undos
        sent = [_sent(app, event, call) for event in events]
        firsts = _match(sent, earlier, is_whole=spec.transaction)
        for names, new, first in zip(found, sent, firsts, strict=True):
            if first is None:
                earlier.append(new)
                continue
            first.call = new.call
            if call.role == UNDO:
                first.key, first.payload = new.key, new.payload
            if new.ids[0] not in first.ids:
                first.ids += new.ids
            if first.ids[0] != new.ids[0]:
                names[wire.FIRST] = first.ids[0]
        types = sorted({undo.type for undo in record.undos})
        for names, new in zip(found, sent, strict=True):
            if call.role == DO:
                names[wire.COMMAND] = effect
                continue
            succeeded = call.known and waits
            undo = UndoHeader(call.round, types, _undone_by(new, record.commands), succeeded)
            names[wire.SENT] = str(undo)
            if undo.commands:
                names[wire.UNDOES] = effect
    receipts.update(transaction.sql, app, effect, call.run_id, msgspec.json.encode(record))
    return found


def _sent(app: App, event: Event, call: Call) -> SentEvent:
    payload = hashlib.blake2b(wire.encode_payload(event), digest_size=12).hexdigest()
    source, by = event.source or app.source, (call.round, call.task, call.serial)
    return SentEvent(event.type, source, [event.id], app.now(), event.key, payload, by)


def _match(
    sent: list[SentEvent], earlier: list[SentEvent], *, is_whole: bool
) -> list[SentEvent | None]:
    """The earlier event that each repeats: one with an equal payload, or else the next in order.

    A method that is one transaction sends everything again when it is repeated. If it `is_whole`
    in that way and sends as many events of a type as before, even their keys may have changed.
    Any other method may go on where it left off, so within a round it repeats only what is equal.
    """
    counts = [Counter((event.type, event.source) for event in side) for side in (sent, earlier)]

    def repeats(new: SentEvent, old: SentEvent, leeway: int) -> bool:
        kind = (new.type, new.source)
        if kind != (old.type, old.source) or (not is_whole and old.call == new.call):
            return False
        if leeway == 0:
            return (old.key, old.payload) == (new.key, new.payload)
        if not (is_whole or (old.call and new.call and old.call[0] < new.call[0])):
            return False
        return old.key == new.key if leeway == 1 else counts[0][kind] == counts[1][kind]

    left, firsts = dict(enumerate(earlier)), dict[int, SentEvent]()
    for leeway in range(3):
        for index, new in enumerate(sent):
            fits = (n for n, old in left.items() if repeats(new, old, leeway))
            if index not in firsts and (position := next(fits, None)) is not None:
                firsts[index] = left.pop(position)
    return [firsts.get(index) for index in range(len(sent))]


def _undone_by(undo: SentEvent, commands: list[SentEvent]) -> list[SentEvent]:
    """For each type, return the commands with the undo's payload, or its key, or else all."""
    found = []
    for type in dict.fromkeys(command.type for command in commands):
        every = [command for command in commands if command.type == type]
        same_payload = [command for command in every if command.payload == undo.payload]
        same_key = [command for command in every if undo.key and command.key == undo.key]
        found += same_payload or same_key or every
    return [replace(command, key=None, payload="", call=None) for command in found]


def task_of(state: State, step: str, execution: int) -> Task | None:
    """The task that sent the request with this token."""
    tasks = (state.tasks[id] for id in state.steps[state.graph.positions[step]].all_work)
    return next((task for task in tasks if task.origin <= execution <= task.execution), None)


async def is_paired(
    app: App, database: Database, state: State, step: str, task: Task, reply: Event
) -> bool:
    """Whether the receiver that sent this success pairs the command with the step's undo."""
    listed = reply.extensions.get(wire.PAIRED)
    if not isinstance(listed, str):
        return False
    if task.undo is None:
        return True  # The command has taken effect already, so any undo comes after it.
    effect = _effect(state.graph.saga, state.id, state.started_at, step, task.item, task.origin)
    stored = await database.run(receipts.contents, [effect], write=False)
    record = _read(app, stored.get(effect))
    if record is None or not record.commands:
        return False
    if not record.undos:  # If the compensation has returned, what it sent named no command.
        return not (task.undone or state.tasks[task.undo].sends)
    return any(f",{undo.type}," in f",{listed}," for undo in record.undos)
