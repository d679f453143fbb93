"""Reads and repairs messaging for an operator, with none of the users' code.

Each method is one transaction's work.
"""

from datetime import UTC, datetime
from typing import Any

import attrs
from sqlalchemy import func, literal, select

from axil.codec.stored import unwrap
from axil.core.event_views import DeadLetter, OutboxLag, StoredSubscription
from axil.errors import Blocked, DeadLetterNotFound, InvalidState
from axil.messaging import subscriptions, wire
from axil.messaging.messages import (
    HELD,
    OUTBOX,
    READER,
    READY,
    START,
    STARTS,
    OutboxRow,
    queue_of,
    split_queue,
)
from axil.messaging.options import App
from axil.messaging.outbox import Outbox
from axil.messaging.queue import HELD_FOR_KEY, Queues
from axil.sql.statements import Sql, Tables


def _number(id: object) -> int:
    text = str(id.id if isinstance(id, DeadLetter) else id).strip()
    if not (text.isascii() and text.isdigit() and len(text) < 19):
        raise _not_found(text[:80])
    return int(text)


def _not_found(id: object) -> DeadLetterNotFound:
    return DeadLetterNotFound(f"No dead letter has the id {str(id)!r}.")


@attrs.define
class Admin:
    _app: App
    _queues: Queues

    def _view(self, row: Any) -> DeadLetter:
        n, queue, type, key, reason, attempts, at, body = row
        app, handler = split_queue(queue)
        try:
            body, encrypted = wire.reveal(body, self._app.cipher), False
        except Blocked:
            encrypted = True
        return DeadLetter(
            id=str(n),
            app=app,
            handler=handler,
            type=type,
            key=key,
            body=unwrap(body)[0] if handler == STARTS else body,
            encrypted=encrypted,
            reason=self._queues.readable(reason),
            attempts=attempts,
            at=datetime.fromtimestamp(at, UTC),
        )

    def dead_letters(
        self, sql: Sql, handler: str | None, limit: int, after: object
    ) -> list[DeadLetter]:
        def query(t: Tables, limit: Any, after: Any, suffix: Any, length: Any) -> Any:
            c = t.dead_letters.c
            matches = func.substr(c.queue, func.length(c.queue) - length + 1) == suffix
            return t.dead_letters.select().where(c.n > after, matches).order_by(c.n).limit(limit)

        suffix, first = "" if handler is None else f"/{handler}", 0 if after is None else after
        return [self._view(row) for row in sql(query, limit, _number(first), suffix, len(suffix))]

    def dead_letter(self, sql: Sql, id: object) -> DeadLetter:
        for row in sql(lambda t, n: t.dead_letters.select().filter_by(n=n), _number(id)):
            return self._view(row)
        raise _not_found(_number(id))

    def discard(self, sql: Sql, id: object) -> Any:
        def delete(t: Tables, n: Any) -> Any:
            return t.dead_letters.delete().filter_by(n=n).returning(*t.dead_letters.c)

        for row in sql(delete, _number(id)):
            return row
        raise _not_found(_number(id))

    def replay(self, sql: Sql, id: object) -> None:
        """Put a dead letter back where it failed, last for its key, with a new time to live."""
        _, queue, type, key, *_, body = self.discard(sql, id)
        (app, handler), now = split_queue(queue), self._app.now()
        if handler in (OUTBOX, STARTS):
            state = READY if handler == OUTBOX else START
            Outbox.store(sql, [OutboxRow(state, type, key, body, now, app)])
        elif handler == READER:
            self._queues.receive(sql, [self._app.cipher.decrypt(body)], now, app)
        else:
            self._queues.enqueue(sql, [(queue, type, key, body, now)], now)

    def lag(self, sql: Sql) -> OutboxLag:
        def query(t: Tables) -> Any:
            outbox, messages, count = t.outbox.c, t.messages.c, select(func.count())
            unrouted = outbox.state.in_([literal(READY), literal(START)])
            parts = [
                count.where(unrouted),
                count.select_from(t.messages),
                count.where(outbox.state == HELD),
                count.where(messages.error == HELD_FOR_KEY),
                count.select_from(t.dead_letters),
                select(func.min(outbox.created)).where(unrouted),
                select(func.min(messages.created)),
            ]
            return select(*(part.scalar_subquery() for part in parts))

        [(unrouted, queued, held, blocked, dead, *oldest)] = sql(query)
        age = max([0.0, *(self._app.now() - at for at in oldest if at is not None)])
        return OutboxLag(
            pending=unrouted + queued, seconds=age, held=held, blocked=blocked, dead_letters=dead
        )

    def subscriptions(self, sql: Sql) -> list[StoredSubscription]:
        def count(t: Tables) -> Any:
            c = t.messages.c
            return select(c.queue, c.type, func.count()).group_by(c.queue, c.type)

        counts = sql(count)
        return [
            StoredSubscription(
                app=split_queue(queue)[0],
                handler=split_queue(queue)[1],
                type=type or None,
                since=datetime.fromtimestamp(since, UTC),
                pending=sum(n for q, of, n in counts if q == queue and type in (of, "")),
            )
            for type, queue, since in sql(subscriptions.every_subscription)
        ]

    def unsubscribe(self, sql: Sql, handler: str) -> None:
        if not subscriptions.remove(sql, queue_of(self._app.name, handler)):
            raise InvalidState(
                f"The app {self._app.name!r} has no subscription {handler!r}. subscriptions() "
                "lists them."
            )
