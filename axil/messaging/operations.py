"""Reading and mending messaging from outside. None of it needs users' code."""

from datetime import UTC, datetime
from typing import Any

from sqlalchemy import Connection, delete, func, literal, select

from axil.codec.stored import unwrap
from axil.core.event_views import DeadLetter, OutboxLag, StoredSubscription
from axil.errors import Blocked, DeadLetterNotFound, InvalidState
from axil.messaging import names, wire
from axil.messaging.current import HELD, READY, START, Row
from axil.messaging.queues import HELD_FOR_KEY, Queues


def _number(id: object) -> int:
    text = str(id.id if isinstance(id, DeadLetter) else id).strip()
    if not (text.isascii() and text.isdigit() and len(text) < 19):
        raise _not_found(text[:80])
    return int(text)


def _not_found(id: object) -> DeadLetterNotFound:
    return DeadLetterNotFound(f"No dead letter has the id {str(id)!r}.")


class Operations:
    def __init__(self, queues: Queues) -> None:
        self._queues, self._tables = queues, queues.tables

    def _view(self, row: Any) -> DeadLetter:
        app, handler = names.parts_of(row.queue)
        try:
            body, encrypted = wire.reveal(row.body, self._queues.cipher), False
        except Blocked:
            body, encrypted = row.body, True
        return DeadLetter(
            id=str(row.n),
            app=app,
            handler=handler,
            at=datetime.fromtimestamp(row.at, UTC),
            body=unwrap(body)[0] if handler == names.STARTS else body,
            encrypted=encrypted,
            reason=self._queues.readable(row.reason),
            **{name: getattr(row, name) for name in ("type", "key", "attempts")},
        )

    def dead_letters(
        self, db: Connection, handler: str | None, limit: int, after: object
    ) -> list[DeadLetter]:
        table = self._tables.dead_letters
        query = select(table).order_by(table.c.n).limit(limit)
        if after is not None:
            query = query.where(table.c.n > _number(after))
        if handler is not None:
            tail = func.substr(table.c.queue, func.length(table.c.queue) - len(handler))
            query = query.where(tail == literal(f"/{handler}"))
        return [self._view(row) for row in db.execute(query)]

    def dead_letter(self, db: Connection, id: object) -> DeadLetter:
        table = self._tables.dead_letters
        if (row := db.execute(select(table).where(table.c.n == _number(id))).first()) is None:
            raise _not_found(_number(id))
        return self._view(row)

    def discard(self, db: Connection, id: object) -> Any:
        table = self._tables.dead_letters
        removal = delete(table).where(table.c.n == _number(id)).returning(*table.c)
        if (row := db.execute(removal).first()) is None:
            raise _not_found(_number(id))
        return row

    def replay(self, db: Connection, id: object, now: float) -> None:
        """Put it back where it failed, at the end of its key's line, with a fresh life."""
        row = self.discard(db, id)
        app, handler = names.parts_of(row.queue)
        if handler in (names.OUTBOX, names.STARTS):
            state = READY if handler == names.OUTBOX else START
            self._queues.store(db, [Row(state, row.type, row.key, row.body, now, app)])
        elif handler == names.READER:
            self._queues.receive(db, [self._queues.cipher.open(row.body)], now, app)
        else:
            self._queues.enqueue(db, [(row.queue, row.type, row.key, row.body, now)], now)

    def lag(self, db: Connection, now: float) -> OutboxLag:
        outbox, messages = self._tables.outbox.c, self._tables.messages.c
        parts = [
            db.execute(query).one()
            for query in (
                select(func.count(), func.min(outbox.created)).where(
                    outbox.state.in_([READY, START])
                ),
                select(func.count(), func.min(messages.created)),
            )
        ]
        return OutboxLag(
            pending=sum(count for count, _ in parts),
            seconds=max([0.0, *(now - oldest for count, oldest in parts if count)]),
            held=db.scalar(select(func.count()).where(outbox.state == HELD)) or 0,
            blocked=db.scalar(select(func.count()).where(messages.error == HELD_FOR_KEY)) or 0,
            dead_letters=db.scalar(select(func.count()).select_from(self._tables.dead_letters))
            or 0,
        )

    def subscriptions(self, db: Connection) -> list[StoredSubscription]:
        table, messages = self._tables.subscriptions, self._tables.messages.c
        counts = select(messages.queue, messages.type, func.count())
        pending = db.execute(counts.group_by(messages.queue, messages.type)).all()
        return [
            StoredSubscription(
                app=names.parts_of(row.queue)[0],
                handler=names.parts_of(row.queue)[1],
                type=row.type or None,
                since=datetime.fromtimestamp(row.since, UTC),
                pending=sum(
                    n for q, type, n in pending if q == row.queue and row.type in (type, "")
                ),
            )
            for row in db.execute(select(table).order_by(table.c.queue, table.c.type)).all()
        ]

    def unsubscribe(self, db: Connection, queue: str) -> None:
        table = self._tables.subscriptions
        if not db.execute(delete(table).where(table.c.queue == queue)).rowcount:
            app, handler = names.parts_of(queue)
            raise InvalidState(
                f"The app {app!r} has no subscription {handler!r}. subscriptions() lists them."
            )
        self._queues.forget_subscriber(db, queue)
