"""Whether a handler's `Reject` is the answer to a request that other handlers have as well.

It is not if another has sent the success, or declares that it sends it. While another may yet do
so, the refusal waits in its queue, and the handler is not called again.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from sqlalchemy import TableClause, null, select

from axil.codec import Codec
from axil.core.failures import encode_details, failure_of, storable
from axil.core.identity import Token, digest
from axil.declarations import Event
from axil.errors import Blocked, ConfigurationError, PayloadError, Reject
from axil.messaging import subscriptions, wire
from axil.messaging.database import receipts
from axil.messaging.messages import (
    BATCH,
    PATIENCE,
    PermanentFailure,
    Postponed,
    QueuedMessage,
    partition_of,
)
from axil.messaging.options import App
from axil.messaging.subscriptions import DECLARED, UNLIKELY, Subscriber
from axil.sql.statements import Sql, Tables

GRACE = 5.0
"""Seconds that a handler which is not known to answer leaves to others that cannot be seen."""
_WAITING = "Reject, which waits for the request's other handlers: "
_PLAIN = Codec()


def payload_of(refusal: Reject) -> dict[str, Any]:
    """The payload of the failure reply."""
    failure = failure_of(refusal, None)
    details = {} if failure.details is None else {"details": _PLAIN.decode(failure.details)}
    return {"reason": failure.message, **details}


def read(reply: wire.Envelope) -> tuple[str, bytes | None]:
    """The reason and the encoded details of a failure reply, whoever sent it."""
    payload, details = reply.payload(), None
    if isinstance(payload, dict):
        with suppress(PayloadError):  # The refusal counts without them.
            details = encode_details(payload.get("details"))
        if payload.get("reason") is not None:
            payload = payload["reason"]
    return storable(reply.head.type if payload is None else str(payload)), details


def waiting(app: App, message: QueuedMessage) -> dict[str, Any] | None:
    """The payload of the refusal that an earlier attempt left with the message."""
    if message.error is None or not message.error.startswith(_WAITING):
        return None
    stored = message.error.removeprefix(_WAITING).encode()
    return dict(_PLAIN.decode(app.cipher.decrypt(stored)))


def _request(event: Event) -> object:
    return event.extensions.get(wire.REQUEST) or (event.source, event.id)


def _answered(event: Event) -> str:
    return digest("answered", _request(event))[:32]


def _passed_on(event: Event) -> str:
    return digest("passed on", event.source, event.id)[:32]


def note(sql: Sql, app: App, event: Event, *, answered: bool) -> None:
    """Record that a handler has sent the request's success, or else has passed it on."""
    id = _answered(event) if answered else _passed_on(event)
    receipts.record(sql, [id], app.now() + app.message_ttl)


def check(
    sql: Sql,
    app: App,
    handler: Subscriber,
    message: QueuedMessage,
    event: Event,
    payload: dict[str, Any],
    has_answered: bool,
) -> None:
    """Returns if the refusal is to be sent now. Otherwise raises `Postponed` or `PermanentFailure`.

    `has_answered` says that the handler has replied to another request.
    """
    rank, now = handler.answers(event.extensions), app.now()
    others = {h.queue: h for h in subscriptions.load(sql) if h.queue != handler.queue}
    # The queues are read before the receipts, since a handler writes one as it leaves its queue.
    busy = [] if rank == DECLARED else list(_busy(sql, app, message, event, others, rank))
    recorded = receipts.unexpired(sql, [_answered(event), _passed_on(event)], now)
    reason = f"Reject: {payload['reason']}"
    if _answered(event) in recorded:
        raise PermanentFailure(f"{reason} (Another handler has answered the request.)")
    is_patient = now < message.created + PATIENCE
    for other in others.values():
        theirs = other.answers(event.extensions)
        declares = theirs == DECLARED and other.type == message.type
        if theirs > rank and (declares or (other in busy and not is_patient)):
            raise PermanentFailure(f"{reason} (It is {other.name} that answers the request.)")
    unseen = app.has_broker or (rank == UNLIKELY and _passed_on(event) in recorded)
    is_known = has_answered or rank == DECLARED
    if (busy and is_patient) or (unseen and not is_known and now < message.created + GRACE):
        raise Postponed(_WAITING + app.cipher.encrypt(_PLAIN.encode(payload)).decode())


def _busy(
    sql: Sql,
    app: App,
    message: QueuedMessage,
    event: Event,
    others: dict[str, Subscriber],
    rank: int,
) -> Iterator[Subscriber]:
    """The other handlers that have the same request before them, and may still answer it."""
    keys = {message.key}
    with suppress(ConfigurationError):
        keys.add(Token.parse(str(event.extensions[wire.REPLY])).run_id[-500:])
    partitions = [partition_of(q, "", key) for q in others for key in keys if key is not None]
    rows = sql.among(_in_partitions, partitions)
    siblings = [queue for queue, other in others.items() if other.type == message.type]
    if message.key is None:
        rows += sql.among(
            lambda t, *a: _copies(t, t.messages, *a), siblings, message.type, message.n
        )
    # A dead letter counts if its handler is the likelier to answer, since it can be replayed.
    likelier = [queue for queue in siblings if others[queue].answers(event.extensions) > rank]
    rows += sql.among(
        lambda t, *a: _copies(t, t.dead_letters, *a), likelier, message.type, message.n
    )
    for queue, error, body in rows:
        other = others[queue]
        if (error or "").startswith(_WAITING) and other.answers(event.extensions) <= rank:
            continue
        with suppress(Blocked, PayloadError):
            queued = wire.load(app.cipher.decrypt(bytes(body))).head
            if wire.FAILURE in queued.extensions and _request(queued) == _request(event):
                yield other


def _in_partitions(t: Tables, partitions: Any) -> Any:
    c = t.messages.c
    return select(c.queue, c.error, c.body).where(c.line.in_(partitions)).order_by(c.n).limit(BATCH)


def _copies(t: Tables, table: TableClause, queues: Any, type: Any, n: Any) -> Any:
    """Select the rows of these queues that have the same body as the queued message `n`."""
    c, body = table.c, select(t.messages.c.body).filter_by(n=n).correlate(None).scalar_subquery()
    found = select(c.queue, c.get("error", null()), c.body)
    return found.where(c.type == type, c.body == body, c.queue.in_(queues))
