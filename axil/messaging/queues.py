"""Moving messages between tables. Each method is one transaction's work on a connection.

The rules that this module keeps:

- Every row carries its own state. There is no cursor for a slow commit to fall behind.
- Routing and subscribing take one lock, so a line's messages are numbered in the outbox's order.
- A line exists while it has messages. Whoever adds to it or ends it locks its row first, and
  lines are locked in the order of their ids.
- A line's `due` is when its first message may be tried or, if it has an owner, when that lease
  ends. So a key that is backing off costs the others nothing, however long its line.
- A body is encrypted before it is first stored, and moves as it is. So routing needs no key.
"""

import logging
import os
import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from sqlalchemy import Connection, Table, delete, func, insert, select, update

from axil.core.cipher import NO_KEY, Cipher
from axil.core.failures import storable
from axil.core.logs import Reason, log
from axil.errors import Blocked, PayloadError
from axil.messaging import lines, names, statements, subscribers, wire
from axil.messaging.current import HELD, READY, START, Row
from axil.messaging.dialect import Dialect, Execute
from axil.messaging.lines import BATCH, BATCH_BYTES, Message, line_of
from axil.messaging.sessions import through
from axil.messaging.subscribers import Subscriber
from axil.messaging.tables import Tables

HELD_FOR_KEY = f"Blocked: {NO_KEY}"
"""The error of a message that waits for its key. It is stored in the clear, for all to read."""
_RECENT = 1.0
"""Seconds for which the subscribers that were read serve again."""


def _batch(table: Table, *conditions: Any) -> Any:
    """The first rows that meet the conditions, bounded by count and by bytes."""
    sizes = select(table.c.n, func.length(table.c.body).label("size")).where(*conditions)
    first = sizes.order_by(table.c.n).limit(BATCH).subquery()
    before = func.sum(first.c.size).over(order_by=first.c.n) - first.c.size
    sums = select(first.c.n, before.label("before")).subquery()
    within = select(sums.c.n).where(sums.c.before < BATCH_BYTES)
    return select(table).where(table.c.n.in_(within)).order_by(table.c.n)


class Queues:
    def __init__(self, dialect: Dialect, app: str | None, cipher: Cipher) -> None:
        self._dialect, self._app, self.cipher = dialect, app, cipher
        self.tables = t = Tables(dialect)
        self._ready = _batch(t.outbox, t.outbox.c.state == READY)
        self._recent: tuple[float, list[Subscriber]] = (0.0, [])

    def _lock(self, db: Connection) -> None:
        self._dialect.lock(through(self._dialect, db), "routing")

    def store(self, db: Connection, rows: Sequence[Row]) -> None:
        statements.store(through(self._dialect, db), rows)

    def subscribe(self, db: Connection, wanted: Mapping[str, Collection[str]], now: float) -> None:
        """Store each queue's types, and let go of the events that were held for want of them.

        A handler gives its types as a mapping, with its description for each.
        """
        table, outbox = self.tables.subscriptions, self.tables.outbox
        self._lock(db)
        stored = {(row.queue, row.type) for row in db.execute(select(table))}
        new = {(queue, type) for queue, types in wanted.items() for type in types} - stored
        for queue, type in stored:
            # Runs in flight may still wait for a reply that the code no longer names.
            if type not in wanted.get(queue, [type]) and names.parts_of(queue)[1] != names.REPLIES:
                db.execute(delete(table).where(table.c.queue == queue, table.c.type == type))
        execute, self._recent = through(self._dialect, db), (0.0, [])
        for queue, described in wanted.items():
            for type, handler in described.items() if isinstance(described, Mapping) else ():
                subscribers.store(execute, handler, now, is_new=(queue, type) in new)
        if new:
            db.execute(insert(table), [{"queue": q, "type": type, "since": now} for q, type in new])
            release = update(outbox).where(outbox.c.state == HELD).values(state=READY)
            types = {type for _, type in new}
            db.execute(
                release if names.EVERY_TYPE in types else release.where(outbox.c.type.in_(types))
            )

    def subscribers(self, db: Connection, prefix: str = "") -> dict[str, list[str]]:
        """The queues whose names start with `prefix`, by type."""
        found: dict[str, list[str]] = defaultdict(list)
        sql = "SELECT type, queue FROM {t}subscriptions ORDER BY queue"
        for type, queue in through(self._dialect, db)(sql, ()):
            if queue.startswith(prefix):
                found[type].append(queue)
        return dict(found)

    def recent_subscribers(self, execute: Execute) -> list[Subscriber]:
        """For the usual path, where it is enough to know how things stood a moment ago."""
        until, found = self._recent
        if until <= time.monotonic():
            found = subscribers.load(execute)
            self._recent = (time.monotonic() + _RECENT, found)
        return found

    def forget_subscriber(self, db: Connection, queue: str) -> None:
        subscribers.forget(through(self._dialect, db), queue)

    def route(self, db: Connection, now: float) -> list[bytes]:
        """Move a batch from the outbox to the queues and return its bodies, unless another is."""
        execute = through(self._dialect, db)
        if not self._dialect.lock(execute, "routing", wait=False):
            return []
        if not (rows := db.execute(self._ready).all()):
            return []
        by_type = self.subscribers(db)
        # That there is a broker is stored, so a worker that was not told cannot divert an event.
        brokers, own = (
            by_type.get(names.EVERY_TYPE, []),
            names.queue_of(self._app, names.BROKER),
        )
        brokers = [own] if own in brokers else brokers[:1]
        held = [row.n for row in rows if not brokers and row.type not in by_type]
        routed = [row for row in rows if brokers or row.type in by_type]
        copies = (
            (queue, row.type, row.key, row.body, row.created)
            for row in routed
            for queue in brokers or by_type[row.type]
        )
        self.enqueue(db, copies, now)
        statements.among(execute, "DELETE FROM {t}outbox WHERE n IN", [row.n for row in routed])
        statements.among(execute, "UPDATE {t}outbox SET state = ? WHERE n IN", held, HELD)
        return [row.body for row in rows]

    def receive(self, db: Connection, bodies: Sequence[bytes], now: float, app: str | None) -> None:
        """Put what came from the broker in the queues of the app's handlers."""
        self._lock(db)
        by_type, copies = self.subscribers(db, names.queue_of(app, "")), []
        reader = names.queue_of(app, names.READER)
        for received in bodies:
            body = self.cipher.seal(received)  # Its sender may have no key.
            try:
                head = wire.load(received).head
            except PayloadError as error:
                self.bury(db, reader, None, None, body, str(error), 0, now)
                continue
            if head.type not in by_type:
                reason = f"No handler of this app subscribes to {head.type!r}."
                self.bury(db, reader, head.type, head.key, body, reason, 0, now)
            copies += [(q, head.type, head.key, body, now) for q in by_type.get(head.type, ())]
        self.enqueue(db, copies, now)

    def enqueue(
        self,
        db: Connection,
        copies: Iterable[tuple[str, str, str | None, bytes, float]],
        now: float,
    ) -> None:
        """Each copy is a queue, a type, a key, a body and when it was created."""
        messages = []
        new: dict[str, tuple[str, str, float]] = {}
        for queue, type, key, body, created in copies:
            # A handler has one type. So a type that the broker refuses need hold up no other.
            kind = type if queue.endswith(f"/{names.BROKER}") else ""
            line = os.urandom(16).hex() if key is None else line_of(queue, kind, key)
            new.setdefault(line, (line, queue, min(created, now)))
            messages.append((line, queue, type, key, body, created))
        execute = through(self._dialect, db)
        # The update changes nothing. It locks the row against whoever would end the line.
        lock = "ON CONFLICT (line) DO UPDATE SET queue = excluded.queue"
        sql = "INSERT INTO {t}message_lines (line, queue, due)"
        statements.insert(execute, sql, sorted(new.values()), lock)
        sql = "INSERT INTO {t}messages (line, queue, type, key, body, created)"
        statements.insert(execute, sql, messages)

    def _change(self, db: Connection, n: int, **values: Any) -> None:
        messages = self.tables.messages
        db.execute(update(messages).where(messages.c.n == n).values(**values))

    def note_failure(self, db: Connection, n: int, error: str) -> None:
        attempts = self.tables.messages.c.attempts + 1
        self._change(db, n, attempts=attempts, cuts=0, error=self._sealed(error))

    def note_held(self, db: Connection, message: Message, why: str = HELD_FOR_KEY) -> bool:
        """False if that was known. `why` is stored as it is."""
        self._change(db, message.n, cuts=0, error=why)
        return message.error != why

    def expect_cut(self, db: Connection, n: int) -> None:
        """Count a cut beforehand. An attempt that comes to any end takes it back."""
        self._change(db, n, cuts=self.tables.messages.c.cuts + 1)

    def _sealed(self, text: str) -> str:
        text = storable(text).replace("\0", "\\x00")  # PostgreSQL's text cannot hold a NUL.
        return self.cipher.seal(text.encode()).decode()

    def readable(self, stored: str) -> str:
        """An error or a reason, or else why it cannot be read."""
        try:
            return self.cipher.open(stored.encode()).decode()
        except Blocked:
            return f"(unreadable, since {NO_KEY})"

    def outlived(self, message: Message) -> str:
        error = message.error
        last = "" if error is None else f" The last error was {self.readable(error)}"
        return f"It was not delivered within its time to live.{last}"

    def give_up(
        self, db: Connection, message: Message, reason: str, now: float, mark: str | None = None
    ) -> bool:
        """Turn a queued message into a dead letter. False if it is no longer queued.

        `mark` is stored with it for good, for the handler to find after a replay.
        """
        execute = through(self._dialect, db)
        found = bool(statements.acknowledge(execute, [message.n]))
        if found and mark is not None:
            statements.put(execute, mark, None, None)
        if found:
            letter = (message.queue, message.type, message.key, message.body)
            self.bury(db, *letter, reason, message.attempts, now)
        return found

    def bury(
        self,
        db: Connection,
        queue: str,
        type: str | None,
        key: str | None,
        body: bytes,
        reason: str,
        attempts: int,
        now: float,
    ) -> None:
        letter: dict[str, Any] = {
            "queue": queue,
            "type": type,
            "key": key,
            "body": body,
            "attempts": attempts,
        }
        letter |= {"reason": self._sealed(reason), "at": now}
        db.execute(insert(self.tables.dead_letters), letter)
        handler = names.parts_of(queue)[1]
        message = "A message for %r is now a dead letter: %r"
        log(logging.ERROR, message, handler, Reason(reason[:500]))

    def starts(
        self, db: Connection, sagas: Collection[str], id: str | None, after: int
    ) -> Sequence[Any]:
        """The next commands to start these sagas: any, or up to those of one run."""
        outbox = self.tables.outbox.c
        wanted = [outbox.state == START, outbox.type.in_(sagas), outbox.n > after]
        if id is not None:
            if (
                last := db.scalar(select(func.max(outbox.n)).where(*wanted, outbox.key == id))
            ) is None:
                return []
            wanted.append(outbox.n <= last)
        return db.execute(_batch(self.tables.outbox, *wanted)).all()

    def take_out(self, db: Connection, done: Sequence[tuple[Any, str | None]], now: float) -> None:
        """Remove rows of the outbox. One that comes with a reason becomes a dead letter."""
        outbox = self.tables.outbox
        for row, reason in done:
            # SQLite uses a number again, so the number alone might by now be another row's.
            same = (outbox.c[name] == getattr(row, name) for name in ("n", "state", "created"))
            gone = db.execute(delete(outbox).where(*same, outbox.c.key == row.key)).rowcount
            if gone and reason is not None:
                queue = names.queue_of(
                    self._app, names.STARTS if row.state == START else names.OUTBOX
                )
                self.bury(db, queue, row.type, row.key, row.body, reason, 0, now)

    def sweep(self, db: Connection, now: float, ttl: float) -> bool:
        """Expire a batch of this app's messages, and of inbox marks. True if there may be more."""
        outbox, messages, marks = self.tables.outbox, self.tables.messages, self.tables.marks
        self._lock(db)
        counts = []
        for state, why in (
            (HELD, "Nobody subscribed to it"),
            (START, "No worker had its saga, and the key to its input,"),
        ):
            own = (outbox.c.state == state, outbox.c.app == self._app)
            oldest = select(outbox.c.n).where(*own).order_by(outbox.c.n)
            old = _batch(outbox, outbox.c.n.in_(oldest.limit(BATCH)), outbox.c.created <= now - ttl)
            rows = db.execute(old).all()
            self.take_out(db, [(row, f"{why} within its time to live.") for row in rows], now)
            counts.append(len(rows))
        prefix = names.queue_of(self._app, "")
        in_app = func.substr(messages.c.queue, 1, len(prefix)) == prefix
        oldest = select(messages.c.n).where(in_app).order_by(messages.c.n).limit(BATCH)
        old = _batch(messages, messages.c.n.in_(oldest), messages.c.created <= now - ttl)
        expired = [Message(*row) for row in db.execute(old)]
        if expired:
            execute = through(self._dialect, db)
            lines.lock(execute, ids := {message.line for message in expired})
            for message in expired:
                self.give_up(db, message, self.outlived(message), now)
            lines.end_if_empty(execute, ids)
        stale = select(marks.c.id).where(marks.c.expires <= now).limit(BATCH)
        purge = delete(marks).where(marks.c.id.in_(stale), marks.c.expires <= now)
        return any([*counts, expired, db.execute(purge).rowcount == BATCH])
