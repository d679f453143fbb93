"""The stored subscriptions, with a description of each handler for processes that lack its code.

The description is kept in a receipt that does not expire. A subscription without one is taken to
have a transaction and no inbox, so nothing is ever skipped on its account.
"""

import logging
import time
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import msgspec
from msgspec.structs import replace

from axil.core.identity import digest
from axil.core.logs import log
from axil.declarations.event import Extension
from axil.messaging import wire
from axil.messaging.database import receipts
from axil.messaging.database.engines import Database
from axil.messaging.messages import BROKER, EVERY_TYPE, HELD, READY, REPLIES, queue_of, split_queue
from axil.messaging.options import App
from axil.sql.statements import Sql, Tables

if TYPE_CHECKING:
    from axil.messaging.handlers import Consumer

_RECENT = 1.0
"""Seconds for which the subscribers that were read are used again."""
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
    """The handler's inbox has every command that was sent after this time and took effect."""

    @property
    def app(self) -> str | None:
        return split_queue(self.queue)[0]

    @property
    def name(self) -> str:
        return split_queue(self.queue)[1]

    def answers(self, request: Mapping[str, Extension]) -> int:
        if not self.outbox or wire.REPLY not in request:
            return UNLIKELY
        if self.emits is None:
            return POSSIBLE
        return DECLARED if request.get(wire.SUCCESS) in self.emits else UNLIKELY


_decode = msgspec.json.Decoder(Subscriber).decode


class Subscriptions:
    """The consumers of this process, and the storing of what they subscribe to."""

    def __init__(self, app: App, database: Database, *, worker: bool) -> None:
        self._app, self._database, self._worker = app, database, worker
        self.consumers: dict[str, Consumer] = {}
        """The key is the handler's name."""
        self.has_unstored = False
        """Whether `bind` has added a handler whose subscription may not be stored yet."""
        self._stored = None if app.has_broker else 0
        """How many of the consumers have been stored."""
        self._recent: tuple[float, list[Subscriber]] = (0.0, [])

    def add(self, consumers: Iterable["Consumer"]) -> None:
        # The dictionary is replaced whole, since the relay may be reading it on another thread.
        self.consumers = self.consumers | {consumer.name: consumer for consumer in consumers}

    async def store_bound(self) -> None:
        """Call this before sending, so that a handler which was just bound gets the event."""
        if self.has_unstored:
            await self.store()
            self.has_unstored = len(self.consumers) != self._stored

    async def store(self, *, blocking: bool = False) -> None:
        """Store the subscriptions, if there are new ones."""
        if len(self.consumers) == self._stored:
            return
        consumers = list(self.consumers.values())
        stored = await self._database.run(self._store, consumers, blocking=blocking)
        self._stored = len(consumers)
        if EVERY_TYPE in stored and self._worker and not self._app.has_broker:
            message = (
                "This database sends its events through a broker, and this worker has no broker=. "
                "If the broker is gone for good, call unsubscribe(%r) with its app"
            )
            log(logging.WARNING, message, BROKER)

    def _store(self, sql: Sql, consumers: list["Consumer"]) -> set[str]:
        """Also releases the events that were held for these types. Returns the earlier types."""
        now, wanted = self._app.now(), {each.queue: each.types for each in consumers}
        if self._app.has_broker:
            wanted[queue_of(self._app.name, BROKER)] = [EVERY_TYPE]
        sql.lock("routing")
        stored = {(queue, type) for type, queue, _ in sql(every_subscription)}
        new = {(queue, type) for queue, types in wanted.items() for type in types} - stored
        for queue, type in stored:
            # Runs in flight may still wait for a reply that the code no longer names.
            if type not in wanted.get(queue, [type]) and split_queue(queue)[1] != REPLIES:
                sql(
                    lambda t, q, k: t.subscriptions.delete().filter_by(queue=q, type=k), queue, type
                )
        self._recent = (0.0, [])
        for handler in filter(None, (each.subscriber for each in consumers)):
            _describe(sql, handler, now, is_new=(handler.queue, handler.type) in new)
        sql.insert(
            lambda t, rows: t.insert(t.subscriptions, "queue type since", *rows),
            [(queue, type, now) for queue, type in new],
        )
        if EVERY_TYPE in (types := {type for _, type in new}):
            sql(_release)
        else:
            sql.among(lambda t, types: _release(t).where(t.outbox.c.type.in_(types)), types)
        return {type for _, type in stored}

    def recent(self, sql: Sql) -> list[Subscriber]:
        """Return the subscribers as they were a moment ago, which is enough on the usual path."""
        until, found = self._recent
        if until <= time.monotonic():
            found = load(sql)
            self._recent = (time.monotonic() + _RECENT, found)
        return found


def every_subscription(t: Tables) -> Any:
    return t.subscriptions.select().order_by(t.subscriptions.c.queue, t.subscriptions.c.type)


def _release(t: Tables) -> Any:
    return t.outbox.update().filter_by(state=HELD).values(state=READY)


def queues_by_type(sql: Sql, prefix: str = "") -> dict[str, list[str]]:
    """Return the subscribed queues whose names start with `prefix`."""
    found: dict[str, list[str]] = {}
    for type, queue, _ in sql(every_subscription):
        if queue.startswith(prefix):
            found.setdefault(type, []).append(queue)
    return found


def _receipt(queue: str) -> str:
    return digest("subscriber", queue)[:32]


def _describe(sql: Sql, subscriber: Subscriber, now: float, *, is_new: bool) -> None:
    """`is_new` says that the subscription itself was not stored before."""
    id, since = _receipt(subscriber.queue), now if is_new else now + _DEPLOY
    stored = receipts.contents(sql, [id]).get(id)
    if stored and not is_new and (earlier := _decode(stored)).inbox:
        since = earlier.since
    if (description := msgspec.json.encode(replace(subscriber, since=since))) != stored:
        receipts.put(sql, id, description, None)


def remove(sql: Sql, queue: str) -> bool:
    """Remove the subscriptions of a queue. Return False if it had none."""

    def delete(t: Tables, queue: Any) -> Any:
        return t.subscriptions.delete().filter_by(queue=queue).returning(t.subscriptions.c.type)

    receipts.remove(sql, [_receipt(queue)])
    return bool(sql(delete, queue))


def load(sql: Sql) -> list[Subscriber]:
    """Return the handlers and sagas of every app in this database."""
    rows = [r for r in sql(every_subscription) if split_queue(r[1])[1] not in (REPLIES, BROKER)]
    stored = receipts.contents(sql, [_receipt(queue) for _, queue, _ in rows])
    found = []
    for type, queue, since in rows:
        description = stored.get(_receipt(queue))
        if description and (known := _decode(description)).type == type:
            found.append(replace(known, since=max(known.since, since)))
        else:
            found.append(Subscriber(queue, type, split_queue(queue)[1].partition(".")[0]))
    return found
