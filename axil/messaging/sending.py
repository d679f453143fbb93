"""Makes rows of the outbox, and puts them in the right transaction."""

from typing import TYPE_CHECKING

from axil.declarations import Event
from axil.declarations.event import Extension
from axil.messaging import wire
from axil.messaging.current import READY, START, Row, Transaction, acting, answered, note_answer
from axil.messaging.handles import Writer
from axil.runtime.identity import Token

if TYPE_CHECKING:
    from axil.messaging.hub import Hub

_INHERITED = (wire.REPLY, wire.SUCCESS, wire.FAILURE, wire.APP)


def row_of(hub: "Hub", event: Event) -> Row:
    """The event, with what it takes from the step or the event that is being acted for."""
    key, cause, now = event.key, acting.get(), hub.now()
    inherited: dict[str, Extension] = {}
    if isinstance(cause, Event):
        inherited = {n: cause.extensions[n] for n in _INHERITED if n in cause.extensions}
    elif cause is not None:
        key = cause.call.run_id[-500:] if key is None else key
        if (wait := cause.wait) is not None and (wait.success or wait.failure):
            inherited = {wire.REPLY: str(Token.of(cause.call)), wire.APP: hub.source}
            types = {wire.SUCCESS: wait.success, wire.FAILURE: wait.failure}
            inherited |= {name: type for name, type in types.items() if type is not None}
    token = event.extensions.get(wire.REPLY, inherited.get(wire.REPLY))
    refusable = wire.FAILURE in inherited and token == inherited.get(wire.REPLY)
    is_reply = refusable and wire.is_reply(event.type, inherited)
    if wire.REPLY in event.extensions:
        inherited = {}
    if hub.observers is not None:
        inherited |= hub.observers.publishing(event)
    body = wire.dump(event, hub.source, key, inherited, now, hub.cipher)
    if refusable:
        body = _follow_request(hub.joined(), event, body, is_reply=is_reply)
    if hub.observer is not None:
        hub.observer(body, event)
    return Row(READY, event.type, key, body, now, hub.app)


def _follow_request(
    joined: Transaction | None, event: Event, body: bytes, *, is_reply: bool
) -> bytes:
    """Once a request is answered, a `Reject` further on must not answer it again."""
    if is_reply or answered.get():
        body = wire.without_failure(body)
    elif joined is not None:
        joined.refusable[body] = event
    if is_reply and joined is not None:
        joined.replies.add(body)
    elif is_reply:
        note_answer()
    return body


def final_rows(transaction: Transaction, rows: list[Row]) -> list[Row]:
    """The rows as they are to commit. Only now is it known whether a reply is among them."""
    replies = transaction.replies
    transaction.answered = bool(replies) and any(row.body in replies for row in rows)
    if not transaction.answered:
        return rows

    def final(row: Row) -> Row:
        if (event := transaction.refusable.get(row.body)) is None:
            return row
        body = wire.without_failure(row.body)
        if transaction.hub.observer is not None:
            transaction.hub.observer(body, event)
        return row._replace(body=body)

    return [final(row) for row in rows]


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
