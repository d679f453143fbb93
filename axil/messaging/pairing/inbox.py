"""What an inbox does with a command, with an undo, and with a request that is sent again.

The rules that this module keeps:

- A handler has one receipt for an event and all its repeats. Whoever reads a receipt has locked
  it, so a command and its undo that are handled at the same moment take turns.
- An undo is skipped only if its commands have provably done nothing, and it then takes their
  receipts for good, so that they never will.
- Where that cannot be proved, the undo waits for its commands. Then it runs or, if they may have
  done only a part of what it undoes, it becomes a dead letter.
- A repeat has no effect of its own, and is answered as the first was.
- Where a command was passed on, the events of its undo's handler undo what was passed on.
"""

import logging
import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, Literal, NamedTuple

import msgspec
from msgspec.structs import replace
from sqlalchemy import select

from axil.core.identity import Token, digest
from axil.core.logs import log
from axil.declarations import Event, InboxSpec
from axil.declarations.event import Extension
from axil.errors import Blocked, ConfigurationError, PayloadError
from axil.messaging import subscriptions, wire
from axil.messaging.database import receipts
from axil.messaging.messages import PATIENCE, READY, OutboxRow, PermanentFailure, Postponed
from axil.messaging.options import INBOX_TTL
from axil.messaging.pairing.commands import MAX_COMMANDS, SentEvent, UndoHeader
from axil.messaging.subscriptions import DECLARED, Subscriber
from axil.messaging.transaction import Transaction
from axil.sql.statements import Sql, Tables

_REMEMBERED = INBOX_TTL.total_seconds() - 86_400
"""The age up to which a command's receipt is sure to exist, less a day for clocks that differ."""
_MAX_PAIRED = 50
"""Types that a reply lists. A late success whose undo is not among them is left to a person."""

DONE, NOTHING, AWAITED, FORGOTTEN, UNRECORDED, DOUBLED = range(6)
"""What is known of a command at one handler: it took effect; it was refused or called off; it has
not been handled yet; it may have been handled without leaving a receipt; the handler has no inbox;
it was dropped as a copy of another step's event, which had the same id.
"""


class Receipt(msgspec.Struct, omit_defaults=True):
    """The content of a receipt. One with no content is of an event that took effect."""

    outcome: Literal["done", "refused", "called off"] = "done"
    ids: list[str] = []
    """The ids of the event and of the repeats that have been handled."""
    effect: str | None = None
    token: str | None = None
    round: int | None = None
    """The round of an undo that may have preceded its command. A later round runs again."""
    answered: bool = False
    time: float = 0.0
    """When the handler sent the events in `sent`."""
    sent: list[tuple[str, str | None, str]] = []
    """The type, key and body of its reply, and of the events that passed it on."""


class _Part(NamedTuple):
    """One command at one of the handlers that an undo is paired with."""

    handler: Subscriber
    command: SentEvent
    receipt_id: str
    state: int
    receipt: Receipt = Receipt()


_encode, _decode = msgspec.json.encode, msgspec.json.Decoder(Receipt).decode
_CALLED_OFF = _encode(Receipt("called off"))


def inbox_receipt(app: str | None, handler: str, source: str | None, id: str) -> str:
    return digest(app, handler, source, id)[:32]


def _receipt_ids(handler: Subscriber, command: SentEvent) -> list[str]:
    """Return the ids of the receipts of the command's first copy, and then of its repeats."""
    return [inbox_receipt(handler.app, handler.name, command.source, id) for id in command.ids]


def first_id(event: Event) -> str:
    """The id that the event had when it was first sent."""
    return str(_attributes(event).get(wire.FIRST, event.id))


def _attributes(event: Event) -> Mapping[str, Extension]:
    # A service that does not use axil may have copied every attribute to its reply.
    return {} if wire.is_reply(event.type, event.extensions) else event.extensions


def admit(transaction: Transaction, name: str, inbox: InboxSpec, event: Event) -> bool:
    """Record the event in this handler's inbox. Return False if it has already taken effect."""
    app, now = transaction.app, transaction.app.now()
    receipt_id = inbox_receipt(app.name, name, event.source or app.source, first_id(event))
    ttl = app.inbox_ttl if inbox.ttl is None else inbox.ttl
    return receipts.admit(transaction.sql, receipt_id, now, now + ttl)


def is_tracked(event: Event) -> bool:
    """Whether an inbox must record more about the event than that it has come."""
    return not _attributes(event).keys().isdisjoint((wire.COMMAND, wire.SENT, wire.REPLY))


class TrackedEvent:
    """One delivery of a command, undo or request to an `@inbox`, within its transaction."""

    def __init__(
        self,
        transaction: Transaction,
        handler: Subscriber,
        inbox: InboxSpec,
        event: Event,
        recent: Callable[[Sql], list[Subscriber]],
    ) -> None:
        self._recent_subscribers = recent
        self._transaction, self._sql = transaction, transaction.sql
        self._handler, self._event, self._app = handler, event, transaction.app
        self._receipt_id = inbox_receipt(handler.app, handler.name, event.source, first_id(event))
        self._now = self._app.now()
        self._expires = self._now + max(inbox.ttl or 0, self._app.inbox_ttl)
        effect, token = (event.extensions.get(name) for name in (wire.COMMAND, wire.REPLY))
        self._receipt = Receipt(ids=[event.id], effect=_text(effect), token=_text(token))
        self._stored = b""
        self._unpaired: tuple[UndoHeader, list[Subscriber], float] | None = None
        """An undo that is paired with no handler, the app's handlers, and when it was queued."""
        self.onward: UndoHeader | None = None
        """For an undo whose command was passed on, what the handler's events undo in turn."""

    def admit(self, queued: float, *, refusing: bool) -> bool:
        """Whether the handler is to run, or to send its refusal. `queued` is when the event was."""
        receipt, undo = self._receipt, _undo_in(self._event)
        receipt.outcome = "refused" if refusing else "done"
        self._stored = _encode(receipt)
        if not receipts.admit(self._sql, self._receipt_id, self._now, self._expires, self._stored):
            stored = receipts.contents(self._sql, [self._receipt_id])[self._receipt_id]
            if not self._is_due_again(_decode(stored) if stored else None, undo):
                return False
        runs = refusing or undo is None or self._follows_its_commands(undo, queued)
        self._save()
        if runs:
            self._transaction.tracked = self
        return runs

    def _save(self) -> None:
        if (stored := _encode(self._receipt)) != self._stored:
            receipts.put(self._sql, self._receipt_id, stored, self._expires)
            self._stored = stored

    def _is_due_again(self, earlier: Receipt | None, undo: UndoHeader | None) -> bool:
        event, receipt = self._event, self._receipt
        if earlier is None or event.id in earlier.ids:
            return False
        if earlier.outcome == "called off" and undo is None:
            self._log(logging.INFO, "is skipped, since its undo came first")
            return False
        receipt.ids = earlier.ids = [*earlier.ids, event.id]
        if earlier.outcome == "refused":
            # A refusal stands for the request that it answered. An undo may be tried again.
            due = earlier.token != receipt.token or _asks_for_undo(receipt.token)
        else:
            later = undo is not None and earlier.round is not None and earlier.round < undo.round
            due = later or earlier.outcome == "called off"
        if not due:
            self._log(logging.WARNING, "is skipped, since it repeats one that has been handled")
            self._answer_again(earlier, undo)
            self._receipt, self._stored = earlier, b""
            self._save()
        return due

    def _answer_again(self, earlier: Receipt, undo: UndoHeader | None) -> None:
        request = self._event.extensions
        for type, key, text in earlier.sent:
            body = text.encode()
            sent = wire.load(body).head
            changes = {
                n: request[n] for n in wire.INHERITED if n in request and n in sent.extensions
            }
            if not wire.is_reply(type, request):  # The handlers further on are asked again.
                changes |= {wire.FIRST: sent.id, "id": os.urandom(16).hex()}
            if undo is not None and (onward := _undo_in(sent)) is not None:
                changes[wire.SENT] = str(
                    replace(onward, round=undo.round, succeeded=undo.succeeded)
                )
            row = OutboxRow(READY, type, key, wire.amend(body, changes), self._now, self._app.name)
            self._transaction.stage(row)

    def paired_types(self) -> dict[str, Extension]:
        """Return the attribute of a success that lists the undos this app would pair."""
        if self._receipt.effect is None:
            return {}
        every = self._recent_subscribers(self._sql)
        in_app = [other for other in every if other.app == self._handler.app]
        own = [other for other in in_app if other.owner == self._handler.owner]
        # A handler without an inbox could be the one that undoes the command, and too early.
        safe = all(h.inbox for h in own) and all(h.inbox for h in in_app if h.transaction)
        # A class that handles the command too pairs the undo with its own handler.
        doers = {h.owner for h in in_app if h.type == self._event.type}
        handlers = own + [h for h in in_app if safe and h.owner not in doers]
        types = dict.fromkeys(h.type for h in handlers if h.inbox)
        return {wire.PAIRED: ",".join([*types][:_MAX_PAIRED])} if types else {}

    def keep(self, rows: list[OutboxRow], *, answered: bool) -> None:
        """Remember how the request was answered or passed on, for its repeats."""
        if answered and self._unpaired is not None:
            self._check_answer(*self._unpaired)
        self._receipt.answered, self._receipt.time = answered, self._now
        self._receipt.sent = [(row.type, row.key, row.body.decode()) for row in rows]
        self._save()

    def _check_answer(self, undo: UndoHeader, in_app: list[Subscriber], queued: float) -> None:
        """A handler that answers an undo is the one that carries it out, whatever was inferred.

        This raises, and so rolls it back, if no command is known to have taken effect.
        """
        parts = self._lock(in_app, undo.commands)
        receipts.remove(self._sql, {p.receipt_id for p in parts if p.state in (AWAITED, FORGOTTEN)})
        if any(part.state == DONE and part.receipt.answered for part in parts):
            self._receipt.round = None
        elif not undo.succeeded:
            deciding = _deciding(parts, undo)
            if all(part.state in (NOTHING, AWAITED) for part in deciding):
                self._wait_or_ask(deciding, queued)

    def _follows_its_commands(self, undo: UndoHeader, queued: float) -> bool:
        """Whether an undo is to run. It raises if that cannot be said yet, or at all."""
        in_app = [h for h in subscriptions.load(self._sql) if h.app == self._handler.app]
        partners, is_sure = _partners(self._handler, self._event, undo, in_app)
        parts = self._lock(partners, undo.commands)
        deciding = parts
        if not partners:
            self._unpaired = (undo, in_app, queued)
        elif any(handler.owner != self._handler.owner for handler in partners):
            # After a success, an inference is not enough: it may have come from another app.
            deciding, is_sure = _deciding(parts, undo), is_sure and not undo.succeeded
        states = {part.state for part in deciding}
        skips = is_sure and bool(states) and states <= {NOTHING, AWAITED}
        skips = skips and not self._is_needed_by_others(undo, in_app)
        # A refusal may have been a bystander's, so no other handler may act on the command later.
        idle = [part for part in parts if part.state in (NOTHING, AWAITED)]
        called_off = {part.receipt_id: part for part in idle if skips}
        unused = {part.receipt_id for part in parts if part.state in (AWAITED, FORGOTTEN)}
        receipts.remove(self._sql, unused - called_off.keys())
        if skips:
            for receipt_id, part in called_off.items():
                receipt = Receipt("called off", answered=part.receipt.answered)
                receipts.put(self._sql, receipt_id, _encode(receipt), None)
            self._skip(undo, partners[0], in_app)
            return False
        self._wait_or_ask(deciding, queued)
        if not states or states & {UNRECORDED, AWAITED}:
            self._receipt.round = undo.round
        if passed_on := [command for part in deciding for command in _passed_on(part.receipt)]:
            listed = passed_on if len(passed_on) <= MAX_COMMANDS else []
            self.onward = UndoHeader(undo.round, [], listed, undo.succeeded)
        if FORGOTTEN in states:
            self._log(logging.WARNING, "is run, although its command is no longer on record")
        return True

    def _is_needed_by_others(self, undo: UndoHeader, in_app: list[Subscriber]) -> bool:
        """Whether another class has carried out a command, and no other is there to undo it."""
        request, types = self._event.extensions, {command.type for command in undo.commands}
        doers = {other.owner for other in in_app if other.type in types}
        undoers = [other for other in in_app if other.type in undo.types]
        return not any(
            other.owner not in doers and other.answers(request) >= self._handler.answers(request)
            for other in undoers
            if other.inbox
        ) and self._has_answered(doers - {other.owner for other in undoers}, undo, in_app)

    def _lock(self, partners: list[Subscriber], commands: list[SentEvent]) -> list[_Part]:
        unique = {
            _receipt_ids(handler, command)[0]: (handler, command)
            for handler in partners
            for command in commands
            if command.type == handler.type
        }
        # In one order, so that two undos cannot deadlock.
        return [self._look_up(receipt_id, *unique[receipt_id]) for receipt_id in sorted(unique)]

    def _look_up(self, receipt_id: str, handler: Subscriber, command: SentEvent) -> _Part:
        if not handler.inbox:
            return _Part(handler, command, receipt_id, UNRECORDED)
        is_free = receipts.admit(self._sql, receipt_id, 0, None, _CALLED_OFF)
        # A worker of an earlier version gives each repeat a receipt of its own.
        stored = receipts.contents(self._sql, _receipt_ids(handler, command)[is_free:])
        receipt = _decode(content) if (content := stored.get(receipt_id)) else None
        if None in stored.values():
            if is_free:
                receipts.put(self._sql, receipt_id, None, self._expires)
            state = DONE
        elif receipt is not None:
            state = DONE if receipt.outcome == "done" else NOTHING
            if state == DONE and receipt.effect != self._event.extensions.get(wire.UNDOES):
                state = DOUBLED
        elif max(handler.since, self._now - _REMEMBERED) <= command.time:
            state = AWAITED
        else:
            state = AWAITED if self._is_dead_letter(handler, command) else FORGOTTEN
        return _Part(handler, command, receipt_id, state, receipt or Receipt())

    def _is_dead_letter(self, handler: Subscriber, command: SentEvent) -> bool:
        missing = set(command.ids)
        for (body,) in self._sql(_dead_letters, handler.queue, command.type):
            with suppress(Blocked, PayloadError):
                missing.discard(wire.load(self._app.cipher.decrypt(bytes(body))).head.id)
        return not missing

    def _wait_or_ask(self, parts: list[_Part], queued: float) -> None:
        """Raise if the undo must wait for its commands, or if a person must decide."""
        asked = digest("undecided", self._receipt_id, self._event.id)[:32]
        undone = [part for part in parts if part.state in (NOTHING, AWAITED, DOUBLED)]
        on_its_way = self._now - self._app.message_ttl
        late = [
            part
            for part in parts
            if part.state == AWAITED or (part.state == FORGOTTEN and part.command.time > on_its_way)
        ]
        if not (undone or late) or receipts.contents(self._sql, [asked]):
            return
        if late and self._now < queued + PATIENCE:
            raise Postponed(
                f"It waits for {late[0].handler.name} to handle {late[0].command.type!r}."
            )
        if undone:
            raise PermanentFailure(
                f"It undoes a step whose command {undone[0].command.type!r} has not taken effect "
                f"at {undone[0].handler.name}, and axil cannot tell whether {self._handler.name} "
                "undoes that very command. Replay it to run the handler, or discard it. To have "
                "axil decide, give each command's handler and its undo's a class of their own.",
                asked,
            )

    def _skip(self, undo: UndoHeader, partner: Subscriber, in_app: list[Subscriber]) -> None:
        self._receipt.outcome, request = "called off", self._event.extensions
        # Pairing with another class is an inference, which somebody may want to correct.
        level = logging.INFO if partner.owner == self._handler.owner else logging.WARNING
        self._log(level, f"is skipped, since its command has not taken effect at {partner.name}")
        if wire.REPLY not in request or wire.SUCCESS not in request:
            return
        owner = self._handler.owner
        others = [h for h in in_app if h.type == self._event.type and h.owner != owner]
        if self._handler.answers(request) != DECLARED and (
            any(other.answers(request) == DECLARED for other in others)
            or self._has_answered({other.owner for other in others}, undo, in_app)
        ):
            return  # That one's undo may still fail, so the reply is left to it.
        reply = Event(str(request[wire.SUCCESS]), None, key=self._event.key)
        row = self._transaction.outbox.row_of(reply)
        self._transaction.stage(row._replace(body=wire.amend(row.body, {wire.SKIPPED: True})))

    def _has_answered(self, owners: set[str], undo: UndoHeader, in_app: list[Subscriber]) -> bool:
        """Whether a handler of one of these classes has carried out a command, and replied."""
        receipt_ids = [
            _receipt_ids(handler, command)[0]
            for handler in in_app
            for command in undo.commands
            if handler.owner in owners and handler.type == command.type
        ]
        found = map(_decode, filter(None, receipts.contents(self._sql, receipt_ids).values()))
        return any(receipt.outcome == "done" and receipt.answered for receipt in found)

    def _log(self, level: int, what: str) -> None:
        words = (self._handler.name, self._event.type, self._event.id, what)
        log(level, "Handler %r: the event %r with the id %r %s", *words)


def _deciding(parts: list[_Part], undo: UndoHeader) -> list[_Part]:
    """Among other classes, the one that answered a command is the one that carries it out.

    A success outweighs a refusal, which may have been a bystander's.
    """

    def weight(part: _Part) -> int:
        if not part.receipt.answered:
            return 0
        return 2 if part.state != NOTHING else -1 if undo.succeeded else 1

    return [
        part
        for part in parts
        if weight(part) == max(weight(other) for other in parts if other.command == part.command)
    ]


def _dead_letters(t: Tables, queue: Any, type: Any) -> Any:
    return select(t.dead_letters.c.body).filter_by(queue=queue, type=type)


def _passed_on(receipt: Receipt) -> list[SentEvent]:
    """The events with which a handler left a command's reply to others."""
    events = (
        [] if receipt.answered else [wire.load(body.encode()).head for _, _, body in receipt.sent]
    )
    return [SentEvent(event.type, event.source or "", [event.id], receipt.time) for event in events]


def _partners(
    handler: Subscriber, event: Event, undo: UndoHeader, in_app: list[Subscriber]
) -> tuple[list[Subscriber], bool]:
    """The handlers whose work an undo's handler may take back, and whether it surely does."""
    types = {command.type for command in undo.commands}
    doers = [other for other in in_app if other.type in types]
    if own := [doer for doer in doers if doer.owner == handler.owner]:
        return own, True
    undoers = [other for other in in_app if other.type in undo.types]
    paired = {doer.owner for doer in doers} & {undoer.owner for undoer in undoers}
    rivals = [undoer for undoer in undoers if undoer.transaction and undoer.owner not in paired]
    best = max((rival.answers(event.extensions) for rival in rivals), default=0)
    owners = {rival.owner for rival in rivals if rival.answers(event.extensions) == best}
    if handler.owner not in owners:
        return [], True
    return [doer for doer in doers if doer.owner not in paired], len(owners) == 1


def _undo_in(event: Event) -> UndoHeader | None:
    if (text := event.extensions.get(wire.SENT)) is None:
        return None
    try:
        undo = msgspec.json.decode(str(text), type=UndoHeader)
    except msgspec.DecodeError as error:
        raise PermanentFailure(f"Its {wire.SENT!r} attribute cannot be read: {error}.") from None
    if not all(command.ids for command in undo.commands):
        raise PermanentFailure(f"Its {wire.SENT!r} attribute names a command without an id.")
    return undo


def _asks_for_undo(token: str | None) -> bool:
    try:
        return Token.parse(token or "").compensation
    except ConfigurationError:
        return False


def _text(value: Extension | None) -> str | None:
    return None if value is None else str(value)
