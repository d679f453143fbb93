"""What each stored subscription's handler is like, for processes that do not have its code.

The description is kept in a mark that does not expire. A subscription without one is taken to have
a transaction and no inbox, so nothing is ever skipped on its account.
"""

from collections.abc import Mapping

import msgspec
from msgspec.structs import replace

from axil.core.identity import digest
from axil.declarations.event import Extension
from axil.messaging import names, statements, wire
from axil.messaging.dialect import Execute

_DEPLOY = 3600.0
"""Seconds for which workers with a handler's earlier code are assumed to keep running."""

UNLIKELY, POSSIBLE, DECLARED = range(3)
"""How clearly a handler's decorators say that it answers a request."""


class Subscriber(msgspec.Struct, frozen=True):
    queue: str
    type: str
    owner: str
    """The class that the handler belongs to."""
    transaction: bool = True
    inbox: bool = False
    outbox: bool = False
    emits: tuple[str, ...] | None = None
    since: float = 0.0
    """Its inbox has recorded every command that was sent after this time and took effect."""

    @property
    def app(self) -> str | None:
        return names.parts_of(self.queue)[0]

    @property
    def name(self) -> str:
        return names.parts_of(self.queue)[1]

    def answers(self, request: Mapping[str, Extension]) -> int:
        if not self.outbox or wire.REPLY not in request:
            return UNLIKELY
        if self.emits is None:
            return POSSIBLE
        return DECLARED if request.get(wire.SUCCESS) in self.emits else UNLIKELY


_decode = msgspec.json.Decoder(Subscriber).decode


def _mark(queue: str) -> str:
    return digest("subscriber", queue)[:32]


def store(execute: Execute, subscriber: Subscriber, now: float, *, is_new: bool) -> None:
    """`is_new` says that the subscription itself was not stored before."""
    mark, since = _mark(subscriber.queue), now if is_new else now + _DEPLOY
    stored = statements.results(execute, [mark]).get(mark)
    if stored and not is_new and (earlier := _decode(stored)).inbox:
        since = earlier.since
    if (description := msgspec.json.encode(replace(subscriber, since=since))) != stored:
        statements.put(execute, mark, description, None)


def forget(execute: Execute, queue: str) -> None:
    statements.remove(execute, [_mark(queue)])


def load(execute: Execute) -> list[Subscriber]:
    """The handlers and sagas of every app in this database."""
    rows = execute("SELECT queue, type, since FROM {t}subscriptions ORDER BY queue", ())
    rows = [row for row in rows if names.parts_of(row[0])[1] not in (names.REPLIES, names.BROKER)]
    stored = statements.results(execute, [_mark(queue) for queue, _, _ in rows])
    found = []
    for queue, type, since in rows:
        description = stored.get(_mark(queue))
        if description and (known := _decode(description)).type == type:
            found.append(replace(known, since=max(known.since, since)))
        else:
            found.append(Subscriber(queue, type, names.parts_of(queue)[1].partition(".")[0]))
    return found
