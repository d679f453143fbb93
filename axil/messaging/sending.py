"""Makes rows of the outbox, and puts them in the right transaction."""

from collections.abc import Callable, Collection
from typing import TYPE_CHECKING

import attrs
from msgspec.structs import replace

from axil.core.caller import acting
from axil.core.identity import Token, digest
from axil.declarations import Event
from axil.declarations.event import Extension
from axil.messaging import commands, refusals, wire
from axil.messaging.current import READY, START, Row, Transaction, answered, note_answer
from axil.messaging.handles import Writer

if TYPE_CHECKING:
    from axil.messaging.hub import Hub


def row_of(hub: "Hub", event: Event) -> Row:
    """The event, with what it takes from the step or the event that is being acted for."""
    key, cause, now = event.key, acting.get(), hub.now()
    inherited: dict[str, Extension] = {}
    if isinstance(cause, Event):
        inherited = {n: cause.extensions[n] for n in wire.INHERITED if n in cause.extensions}
    elif cause is not None:
        key = cause.call.run_id[-500:] if key is None else key
        if (wait := cause.wait) is not None and (wait.success or wait.failure):
            token = str(Token.of(cause.call))
            request = digest(commands.effect_of(cause.call), token)[:32]
            inherited = {wire.REPLY: token, wire.APP: hub.source, wire.REQUEST: request}
            types = {wire.SUCCESS: wait.success, wire.FAILURE: wait.failure}
            inherited |= {name: type for name, type in types.items() if type is not None}
    if wire.REPLY in event.extensions:
        inherited = {}
    if cause is not None and not event.extensions.keys().isdisjoint(wire.PAIRING):
        own = {name: value for name, value in event.extensions.items() if name not in wire.PAIRING}
        event = attrs.evolve(event, extensions=own)
    if hub.observers is not None:
        inherited |= hub.observers.publishing(event)
    body = wire.dump(event, hub.source, key, inherited, now, hub.cipher)
    joined = None if cause is None else hub.joined()
    if isinstance(cause, Event) and _follows(event, cause):
        # Once a request is answered, a `Reject` further on must not answer it again.
        is_reply = wire.is_reply(event.type, cause.extensions)
        if is_reply or answered.get():
            body = wire.amend(body, {}, [wire.FAILURE])
        if is_reply and joined is None:
            note_answer()
    if joined is not None:
        joined.cause, joined.caused[body] = cause, event
    if hub.observer is not None:
        hub.observer(body, event)
    return Row(READY, event.type, key, body, now, hub.app)


def _follows(event: Event, request: Event) -> bool:
    """Whether the event carries the token of the request that it is sent for."""
    token = request.extensions.get(wire.REPLY)
    return token is not None and event.extensions.get(wire.REPLY, token) == token


def final_rows(transaction: Transaction, rows: list[Row]) -> list[Row]:
    """The rows as they are to commit. Only now is it known which events are among them."""
    cause, caused = transaction.cause, transaction.caused
    events = {n: caused[row.body] for n, row in enumerate(rows) if row.body in caused}
    if cause is None or not events:
        return rows
    final = list(rows)

    def amend(n: int, changes: dict[str, Extension], without: Collection[str]) -> None:
        if changes or without:
            final[n] = rows[n]._replace(body=wire.amend(rows[n].body, changes, without))
            if transaction.hub.observer is not None:
                transaction.hub.observer(final[n].body, events[n])

    if isinstance(cause, Event):
        _finish_handling(transaction, cause, events, final, amend)
    else:
        names = commands.attributes(transaction, cause.call, list(events.values()))
        for n, changes in zip(events, names, strict=True):
            amend(n, changes, ())
    return final


def _finish_handling(
    transaction: Transaction,
    cause: Event,
    events: dict[int, Event],
    rows: list[Row],
    amend: Callable[[int, dict[str, Extension], Collection[str]], None],
) -> None:
    """For a handler's events, by their places in `rows`, which `amend` changes."""
    request, receipt = cause.extensions, transaction.receipt
    following = [n for n, event in events.items() if _follows(event, cause)]
    replies = [n for n in following if wire.is_reply(rows[n].type, request)]
    successes = [n for n in replies if rows[n].type == request.get(wire.SUCCESS)]
    transaction.answered = bool(replies)
    undo = None if receipt is None else receipt.onward
    onward = [] if undo is None else [n for n in events if n not in replies]
    changes: dict[int, dict[str, Extension]] = {n: {} for n in events}
    if undo is not None:
        text = str(replace(undo, types=sorted({rows[n].type for n in onward})))
        changes |= {n: {wire.SENT: text} for n in onward}
    if receipt is not None:
        changes |= {n: receipt.paired_types() for n in successes}
    settled = set(following) - set(replies) if replies else set()
    for n in events:
        amend(n, changes[n], [wire.FAILURE] if n in settled else ())
    if receipt is not None and (kept := sorted({*(replies or following), *onward})):
        receipt.keep([rows[n] for n in kept], answered=bool(replies))
    if wire.FAILURE in request and (successes or (following and not replies)):
        refusals.note(transaction.execute, transaction.hub, cause, answered=bool(successes))


def _stored(hub: "Hub", row: Row) -> Row:
    """A start comes with its input in the clear, and the time by this machine's clock."""
    if row.state != START:
        return row
    return row._replace(body=hub.cipher.seal(row.body), created=hub.now(), app=hub.app)


def _writer(hub: "Hub", row: Row) -> Writer:
    dialect = hub.dialect
    hub.wake()  # It polls more often for a while, and so sees the caller's commit sooner.
    return Writer(dialect, hub.storage.identity or "", _stored(hub, row))


def write(hub: "Hub", row: Row, using: object) -> bool:
    """Put the row in the caller's transaction, on this thread. False if there is none."""
    if using is not None:
        _writer(hub, row).write(using)
    elif (joined := hub.joined()) is not None:
        joined.stage(_stored(hub, row))
    else:
        return False
    return True


async def write_async(hub: "Hub", row: Row, using: object) -> None:
    """Put the row in the caller's transaction, or else in one of its own."""
    if using is not None:
        await _writer(hub, row).write_async(using)
    elif not write(hub, row, None):
        await hub.subscribe_bound()
        await hub.publisher.publish(_stored(hub, row))
