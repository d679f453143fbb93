"""Whether a handler's `Reject` is the answer to a request that other handlers have as well.

It is not if another has sent the success, or declares that it sends it. While another may yet do
so, the refusal waits in its queue, and the handler is not called again.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from axil.codec import Codec
from axil.core.failures import encode_details, failure_of, storable
from axil.core.identity import Token, digest
from axil.declarations import Event
from axil.errors import Blocked, ConfigurationError, PayloadError, Reject
from axil.messaging import statements, subscribers, wire
from axil.messaging.dialect import Execute
from axil.messaging.lines import BATCH, Message, line_of
from axil.messaging.outcomes import PATIENCE, Early, Unfit
from axil.messaging.subscribers import DECLARED, UNLIKELY, Subscriber

if TYPE_CHECKING:
    from axil.messaging.hub import Hub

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


def waiting(hub: "Hub", message: Message) -> dict[str, Any] | None:
    """The payload of the refusal that an earlier attempt left with the message."""
    if message.error is None or not message.error.startswith(_WAITING):
        return None
    stored = message.error.removeprefix(_WAITING).encode()
    return dict(_PLAIN.decode(hub.cipher.open(stored)))


def _request(event: Event) -> object:
    return event.extensions.get(wire.REQUEST) or (event.source, event.id)


def _answered(event: Event) -> str:
    return digest("answered", _request(event))[:32]


def _passed_on(event: Event) -> str:
    return digest("passed on", event.source, event.id)[:32]


def note(execute: Execute, hub: "Hub", event: Event, *, answered: bool) -> None:
    """Record that a handler has sent the request's success, or else has passed it on."""
    mark = _answered(event) if answered else _passed_on(event)
    statements.record(execute, [mark], hub.now() + hub.message_ttl)


def check(
    execute: Execute,
    hub: "Hub",
    handler: Subscriber,
    message: Message,
    event: Event,
    payload: dict[str, Any],
    has_answered: bool,
) -> None:
    """Returns if the refusal is to be sent now. Otherwise raises `Early` or `Unfit`.

    `has_answered` says that the handler has replied to another request.
    """
    rank, now = handler.answers(event.extensions), hub.now()
    others = {h.queue: h for h in subscribers.load(execute) if h.queue != handler.queue}
    # The queues are read before the marks, since a handler leaves the one as it writes the other.
    busy = [] if rank == DECLARED else list(_busy(execute, hub, message, event, others, rank))
    marks = statements.admitted(execute, [_answered(event), _passed_on(event)], now)
    reason = f"Reject: {payload['reason']}"
    if _answered(event) in marks:
        raise Unfit(f"{reason} (Another handler has answered the request.)")
    is_patient = now < message.created + PATIENCE
    for other in others.values():
        theirs = other.answers(event.extensions)
        declares = theirs == DECLARED and other.type == message.type
        if theirs > rank and (declares or (other in busy and not is_patient)):
            raise Unfit(f"{reason} (It is {other.name} that answers the request.)")
    unseen = hub.broker is not None or (rank == UNLIKELY and _passed_on(event) in marks)
    is_known = has_answered or rank == DECLARED
    if (busy and is_patient) or (unseen and not is_known and now < message.created + GRACE):
        raise Early(_WAITING + hub.cipher.seal(_PLAIN.encode(payload)).decode())


def _busy(
    execute: Execute,
    hub: "Hub",
    message: Message,
    event: Event,
    others: dict[str, Subscriber],
    rank: int,
) -> Iterator[Subscriber]:
    """The other handlers that have the same request before them, and may still answer it."""
    keys = {message.key}
    with suppress(ConfigurationError):
        keys.add(Token.parse(str(event.extensions[wire.REPLY])).run_id[-500:])
    lines = [line_of(queue, "", key) for queue in others for key in keys if key is not None]
    select = "SELECT queue, error, body FROM {t}messages WHERE "
    rows = statements.among(execute, select + "line IN", lines, then=f"ORDER BY n LIMIT {BATCH}")
    same = "type = ? AND body = (SELECT body FROM {t}messages WHERE n = ?) AND queue IN"
    siblings = [queue for queue, other in others.items() if other.type == message.type]
    if message.key is None:
        rows += statements.among(execute, select + same, siblings, message.type, message.n)
    # A dead letter counts if its handler is the likelier to answer, since it can be replayed.
    likelier = [queue for queue in siblings if others[queue].answers(event.extensions) > rank]
    select = "SELECT queue, NULL, body FROM {t}dead_letters WHERE "
    rows += statements.among(execute, select + same, likelier, message.type, message.n)
    for queue, error, body in rows:
        other = others[queue]
        if (error or "").startswith(_WAITING) and other.answers(event.extensions) <= rank:
            continue
        with suppress(Blocked, PayloadError):
            queued = wire.load(hub.cipher.open(bytes(body))).head
            if wire.FAILURE in queued.extensions and _request(queued) == _request(event):
                yield other
