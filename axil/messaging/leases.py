"""Leases on partitions. Each function is one transaction's work, and `queue` has their rules.

This is the relay's hot path, so it uses as many statements for 32 partitions as for one.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Integer, func, literal_column, select, union_all

from axil.messaging.messages import READY, START, QueuedMessage, partition_of
from axil.sql.statements import Sql, Tables

ISOLATE_AFTER = 2
"""After this many crashes, a message is handled one at a time with other such messages."""
_PER_PARTITION = 32
"""Messages read with each claim. Then the partition goes to the back, and other keys are served."""


class Finished(NamedTuple):
    """A partition that a worker is done with for now."""

    partition: str
    pause: float
    delivered: Sequence[int]
    """The messages that have yet to be removed."""


class ClaimLimit(NamedTuple):
    partitions: int
    bytes: int


class PendingMessages(NamedTuple):
    now: float
    events: bool
    last_start: int | None
    due: dict[str, float]
    """When the first partition of each queue is due, for the queues that have any."""


def pending(sql: Sql, queues: list[str], sagas: list[str]) -> PendingMessages:
    """Find what there is to do, without taking a lock."""

    def query(t: Tables, queues: Any, sagas: Any) -> Any:
        c = t.outbox.c
        # The states are in the text, so that a prepared statement's plan uses the index too.
        ready, start = (c.state == literal_column(str(state)) for state in (READY, START))
        parts = [
            select(func.min(c.n)).where(ready),
            select(func.max(c.n)).where(start, c.type.in_(sagas or [literal_column("NULL")])),
            *(
                select(func.min(t.partitions.c.due)).where(t.partitions.c.queue == q)
                for q in queues
            ),
        ]
        return select(t.now, *(part.scalar_subquery() for part in parts))

    [(now, event, start, *dues)] = sql(query, queues, sagas)
    due = {queue: at for queue, at in zip(queues, dues, strict=True) if at is not None}
    return PendingMessages(now, event is not None, start, due)


def lock(sql: Sql, partitions: Collection[str]) -> None:
    def query(t: Tables, partitions: Any) -> Any:
        id = t.partitions.c.line
        return select(id).where(id.in_(partitions)).order_by(id).with_for_update()

    sql.among(query, sorted(partitions))


def acknowledge(sql: Sql, numbers: Collection[int]) -> set[int]:
    """Remove messages from their queues. Return those that no other worker had removed."""

    def delete(t: Tables, numbers: Any) -> Any:
        return t.messages.delete().where(t.messages.c.n.in_(numbers)).returning(t.messages.c.n)

    return {n for (n,) in sql.among(delete, numbers)}


def remove_if_empty(sql: Sql, partitions: Collection[str]) -> None:
    def delete(t: Tables, partitions: Any) -> Any:
        id = t.partitions.c.line
        first = select(t.messages.c.line).where(t.messages.c.line == id).limit(1).scalar_subquery()
        return t.partitions.delete().where(first.is_(None), id.in_(partitions))

    sql.among(delete, partitions)


def _hand_over(t: Tables, partitions: Any, owner: Any, to: Any, due: Any) -> Any:
    c = t.partitions.c
    update = t.partitions.update().where(c.owner == owner, c.line.in_(partitions))
    return update.values(owner=to, due=due).returning(c.line)


def release(sql: Sql, owner: str, finished: Sequence[Finished], now: float) -> None:
    """The partitions must be locked."""
    acknowledge(sql, [n for done in finished for n in done.delivered])
    remove_if_empty(sql, [done.partition for done in finished])
    by_pause = defaultdict(list)
    for done in finished:
        by_pause[done.pause].append(done.partition)
    for pause, partitions in by_pause.items():
        sql.among(_hand_over, partitions, owner, None, now + pause)


def renew(sql: Sql, owner: str, partitions: Collection[str], until: float) -> list[str]:
    """Return the partitions that the owner still had. They must be locked."""
    return [id for (id,) in sql.among(_hand_over, partitions, owner, owner, until)]


def claim(
    sql: Sql,
    owner: str,
    limits: Mapping[str, ClaimLimit],
    working: Collection[str],
    now: float,
    until: float,
) -> list[list[QueuedMessage]]:
    """Lease partitions that are due, within each queue's limit, and read their first messages."""
    numbers: list[int] = []
    crashed: list[int] = []
    claimed: list[str] = []
    for queue, (limit, budget) in limits.items():
        due = {id: last for id, last in sql(_due, queue, now, limit) if id not in working}
        sizes = defaultdict(list)
        for n, id, size in sorted(map(tuple, sql(_sizes, list(due)) if due else ())):
            sizes[id].append((n, size))
        remove_if_empty(sql, due.keys() - sizes.keys())
        for id in (id for id in due if id in sizes):
            if budget <= 0:
                break
            claimed.append(id)
            if due[id] not in (None, owner):  # Its lease ran out, so that worker is gone.
                crashed.append(sizes[id][0][0])
            for n, size in sizes[id]:
                numbers.append(n)
                if (budget := budget - size) <= 0:
                    break
    sql.among(_lease, claimed, owner, until)
    sql.among(_count_crash, crashed)
    batches = defaultdict(list)
    rows = sql.among(lambda t, ns: t.messages.select().where(t.messages.c.n.in_(ns)), numbers)
    for message in sorted(map(QueuedMessage._make, rows)):
        batches[message.partition].append(message)
    return list(batches.values())


def _due(t: Tables, queue: Any, now: Any, limit: Any) -> Any:
    c = t.partitions.c
    due = select(c.line, c.owner).where(c.queue == queue, c.due <= now)
    return due.order_by(c.due).limit(limit).with_for_update(skip_locked=True)


def _sizes(t: Tables, partitions: Any) -> Any:
    """The numbers and sizes of each partition's first messages."""
    c, limit = t.messages.c, literal_column(str(_PER_PARTITION), Integer)
    first = select(c.n, c.line, func.length(c.body)).order_by(c.n).limit(limit)
    return union_all(*(first.where(c.line == id).subquery().select() for id in partitions))


def _lease(t: Tables, partitions: Any, owner: Any, until: Any) -> Any:
    update = t.partitions.update().where(t.partitions.c.line.in_(partitions))
    return update.values(owner=owner, due=until)


def _count_crash(t: Tables, numbers: Any) -> Any:
    # A locked row is in the hands of a worker that has only stalled, and is not waited for.
    c = t.messages.c
    found = select(c.n).where(c.cuts < ISOLATE_AFTER, c.n.in_(numbers)).correlate(None)
    update = t.messages.update().where(c.n.in_(found.with_for_update(skip_locked=True)))
    return update.values(cuts=c.cuts + 1)


def hold(sql: Sql, name: str, owner: str, now: float, until: float) -> bool:
    """Take or renew a lease that has no messages, such as the right to read the broker."""

    def upsert(t: Tables, now: Any, *row: Any) -> Any:
        insert, c = t.insert(t.partitions, "line queue due owner", row), t.partitions.c
        return insert.on_conflict_do_update(
            index_elements=["line"],
            set_={"due": insert.excluded.due, "owner": insert.excluded.owner},
            where=(c.owner == insert.excluded.owner) | (c.due <= now),
        ).returning(c.line)

    return bool(sql(upsert, now, partition_of(name), name, until, owner))
