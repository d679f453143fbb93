"""Moves messages between tables. Each method is one transaction's work.

The rules that this module keeps:

- Every row carries its own state. There is no cursor for a slow commit to fall behind.
- Routing and subscribing take one lock, so a partition's messages are numbered in outbox order.
- A partition exists while it has messages. Whoever adds to it or removes it locks its row first,
  and partitions are locked in the order of their ids.
- A partition's `due` is when its first message may be tried or, if it has an owner, when that
  lease ends. So a key that is backing off costs the others nothing, however many messages it has.
- A body is encrypted before it is first stored, and moves as it is. So routing needs no key.
"""

import logging
import os
from collections.abc import Iterable, Sequence
from typing import Any

from sqlalchemy import TableClause, func, select

from axil.core.cipher import NO_KEY
from axil.core.failures import storable
from axil.core.logs import Reason, log
from axil.errors import Blocked, PayloadError
from axil.messaging import leases, subscriptions, wire
from axil.messaging.database import receipts
from axil.messaging.messages import (
    BATCH,
    BATCH_BYTES,
    BROKER,
    EVERY_TYPE,
    HELD,
    OUTBOX,
    READER,
    READY,
    START,
    STARTS,
    OutboxRow,
    QueuedMessage,
    partition_of,
    queue_of,
    split_queue,
)
from axil.messaging.options import App
from axil.sql.statements import Sql, Tables

HELD_FOR_KEY = f"Blocked: {NO_KEY}"
"""The error of a message that waits for its key. It is stored in the clear, for all to read."""

Copy = tuple[str, str | None, str | None, bytes, float]
"""An event for one handler: the queue, the type, the key, the body and when it was created."""


def first_batch(table: TableClause, *conditions: Any) -> Any:
    """Select the first rows that meet the conditions, bounded by count and by bytes."""
    sizes = select(table.c.n, func.length(table.c.body).label("size")).where(*conditions)
    first = sizes.order_by(table.c.n).limit(BATCH).subquery()
    before = func.sum(first.c.size).over(order_by=first.c.n) - first.c.size
    sums = select(first.c.n, before.label("before")).subquery()
    within = select(sums.c.n).where(sums.c.before < BATCH_BYTES)
    return select(table).where(table.c.n.in_(within)).order_by(table.c.n)


def numbered(rows: Iterable[Sequence[Any]]) -> dict[int, OutboxRow]:
    return {n: OutboxRow(*row) for n, *row in rows}


class Queues:
    def __init__(self, app: App) -> None:
        self._app, self._cipher = app, app.cipher

    def route(self, sql: Sql, now: float) -> list[bytes]:
        """Move a batch from the outbox to the queues, unless another worker is doing so.

        Returns the bodies of the batch.
        """
        if not sql.lock("routing", wait=False):
            return []
        if not (rows := numbered(sql(lambda t: first_batch(t.outbox, t.outbox.c.state == READY)))):
            return []
        by_type = subscriptions.queues_by_type(sql)
        # That there is a broker is stored, so a worker that was not told cannot divert an event.
        brokers, own = by_type.get(EVERY_TYPE, []), queue_of(self._app.name, BROKER)
        brokers = [own] if own in brokers else brokers[:1]
        routed = {n: row for n, row in rows.items() if brokers or row.type in by_type}
        copies = [
            (queue, row.type, row.key, row.body, row.created)
            for row in routed.values()
            for queue in brokers or by_type[row.type]
        ]
        self.enqueue(sql, copies, now)
        sql.among(lambda t, ns: t.outbox.delete().where(t.outbox.c.n.in_(ns)), routed)
        sql.among(
            lambda t, ns: t.outbox.update().where(t.outbox.c.n.in_(ns)).values(state=HELD),
            rows.keys() - routed.keys(),
        )
        return [row.body for row in rows.values()]

    def receive(self, sql: Sql, bodies: Sequence[bytes], now: float, app: str | None) -> None:
        """Put what came from the broker in the queues of the app's handlers."""
        sql.lock("routing")
        by_type, copies = subscriptions.queues_by_type(sql, queue_of(app, "")), []
        reader = queue_of(app, READER)
        for received in bodies:
            body = self._cipher.encrypt(received)  # Its sender may have no key.
            try:
                head = wire.load(received).head
            except PayloadError as error:
                self._dead_letter(sql, (reader, None, None, body, now), str(error))
                continue
            if head.type not in by_type:
                reason = f"No handler of this app subscribes to {head.type!r}."
                self._dead_letter(sql, (reader, head.type, head.key, body, now), reason)
            copies += [(q, head.type, head.key, body, now) for q in by_type.get(head.type, ())]
        self.enqueue(sql, copies, now)

    def enqueue(self, sql: Sql, copies: Iterable[Copy], now: float) -> None:
        messages, new = [], dict[str, tuple[str, str, float]]()
        for queue, type, key, body, created in copies:
            # A handler has one type. So a type that the broker refuses need hold up no other.
            kind = str(type) if queue.endswith(f"/{BROKER}") else ""
            partition = os.urandom(16).hex() if key is None else partition_of(queue, kind, key)
            new.setdefault(partition, (partition, queue, min(created, now)))
            messages.append((partition, queue, type, key, body, created))

        def add_partitions(t: Tables, rows: Any) -> Any:
            # The update changes nothing. It locks the row against whoever would remove it.
            insert = t.insert(t.partitions, "line queue due", *rows)
            same = {"queue": insert.excluded.queue}
            return insert.on_conflict_do_update(index_elements=["line"], set_=same)

        sql.insert(add_partitions, sorted(new.values()))
        sql.insert(
            lambda t, rows: t.insert(t.messages, "line queue type key body created", *rows),
            messages,
        )

    def note_failure(self, sql: Sql, n: int, error: str) -> None:
        sql(_note, n, self._encrypted(error), 1)

    def note_held(self, sql: Sql, n: int, why: str) -> None:
        """Record why a message waits, which uses no attempt. `why` is not encrypted here."""
        sql(_note, n, why, 0)

    def expect_crash(self, sql: Sql, n: int) -> None:
        """Count a crash beforehand. An attempt that comes to any end takes it back."""
        sql(lambda t, n: t.messages.update().filter_by(n=n).values(cuts=t.messages.c.cuts + 1), n)

    def _encrypted(self, text: str) -> str:
        text = storable(text).replace("\0", "\\x00")  # PostgreSQL's text cannot hold a NUL.
        return self._cipher.encrypt(text.encode()).decode()

    def readable(self, stored: str) -> str:
        """Decrypt an error or a reason, or else say why it cannot be read."""
        try:
            return self._cipher.decrypt(stored.encode()).decode()
        except Blocked:
            return f"(unreadable, since {NO_KEY})"

    def why_expired(self, message: QueuedMessage) -> str:
        error = message.error
        last = "" if error is None else f" The last error was {self.readable(error)}"
        return f"It was not delivered within its time to live.{last}"

    def give_up(
        self, sql: Sql, message: QueuedMessage, reason: str, receipt: str | None = None
    ) -> bool:
        """Turn a queued message into a dead letter. Return False if it is no longer queued.

        `receipt` is stored with it for good, for the handler to find after a replay.
        """
        if not leases.acknowledge(sql, [message.n]):
            return False
        if receipt is not None:
            receipts.put(sql, receipt, None, None)
        letter = (message.queue, message.type, message.key, message.body, self._app.now())
        self._dead_letter(sql, letter, reason, message.attempts)
        return True

    def _dead_letter(self, sql: Sql, letter: Copy, reason: str, attempts: int = 0) -> None:
        sql.insert(
            lambda t, r: t.insert(t.dead_letters, "queue type key body at reason attempts", *r),
            [(*letter, self._encrypted(reason), attempts)],
        )
        message = "A message for %r is now a dead letter: %r"
        log(logging.ERROR, message, split_queue(letter[0])[1], Reason(reason[:500]))

    def remove_from_outbox(
        self, sql: Sql, done: Iterable[tuple[int, OutboxRow, str | None]], now: float
    ) -> None:
        """Remove rows, given with their numbers. One that has a reason becomes a dead letter."""

        def delete(t: Tables, n: Any, state: Any, created: Any, key: Any) -> Any:
            # SQLite uses a number again, so the number alone might by now be another row's.
            same = t.outbox.delete().filter_by(n=n, state=state, created=created)
            return same.where(t.outbox.c.key.is_not_distinct_from(key)).returning(t.outbox.c.n)

        for n, row, reason in done:
            if sql(delete, n, row.state, row.created, row.key) and reason is not None:
                queue = queue_of(self._app.name, STARTS if row.state == START else OUTBOX)
                self._dead_letter(sql, (queue, row.type, row.key, row.body, now), reason)

    def sweep(self, sql: Sql, now: float) -> bool:
        """Expire a batch of this app's messages, and of receipts. True if there may be more."""
        sql.lock("routing")
        app, before, more = self._app.name, now - self._app.message_ttl, False
        for state, why in (
            (HELD, "Nobody subscribed to it"),
            (START, "No worker had its saga, and the key to its input,"),
        ):
            rows = numbered(sql(_expired_rows, state, app, before))
            reason = f"{why} within its time to live."
            self.remove_from_outbox(sql, [(n, row, reason) for n, row in rows.items()], now)
            more |= bool(rows)
        prefix = queue_of(app, "")
        expired = [QueuedMessage(*row) for row in sql(_expired, prefix, len(prefix), before)]
        leases.lock(sql, partitions := {message.partition for message in expired})
        for message in expired:
            self.give_up(sql, message, self.why_expired(message))
        leases.remove_if_empty(sql, partitions)
        return receipts.remove_expired(sql, now, BATCH) == BATCH or more or bool(expired)


def _note(t: Tables, n: Any, error: Any, attempts: Any) -> Any:
    update = t.messages.update().filter_by(n=n)
    return update.values(attempts=t.messages.c.attempts + attempts, cuts=0, error=error)


def _oldest(table: TableClause, before: Any, *conditions: Any) -> Any:
    oldest = select(table.c.n).where(*conditions).order_by(table.c.n).limit(BATCH)
    return first_batch(table, table.c.n.in_(oldest), table.c.created <= before)


def _expired_rows(t: Tables, state: Any, app: Any, before: Any) -> Any:
    c = t.outbox.c
    return _oldest(t.outbox, before, c.state == state, c.app.is_not_distinct_from(app))


def _expired(t: Tables, prefix: Any, length: Any, before: Any) -> Any:
    return _oldest(t.messages, before, func.substr(t.messages.c.queue, 1, length) == prefix)
