"""Leases on lines. Each function is one transaction's work, and `queues` has their rules.

This is the relay's hot path, so it is plain SQL, with as many statements for 32 lines as for one.
"""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from axil.messaging.current import READY, START
from axil.messaging.dialect import Execute
from axil.messaging.statements import acknowledge, among, slots

BATCH = 200
"""Rows that one transaction writes or purges. On SQLite, every other writer waits for it."""
BATCH_BYTES = 4 * 2**20
"""A batch ends with the message that takes it past this."""
SUSPECT = 2
"""Cuts after which a message is handled apart from the other suspects, and counts its own cuts."""
_PER_LINE = 32
"""Messages read with each claim. Then the line goes to the back, and other keys get a turn."""


class Message(NamedTuple):
    n: int
    line: str
    queue: str
    type: str
    key: str | None
    created: float
    attempts: int
    cuts: int
    """How often a worker has died over it since an attempt last came to an end."""
    error: str | None
    body: bytes


class Finished(NamedTuple):
    """A line that a worker is done with for now."""

    line: str
    pause: float
    delivered: Sequence[int]
    """Messages that have yet to be removed."""


class Room(NamedTuple):
    lines: int
    bytes: int


class Outlook(NamedTuple):
    now: float
    events: bool
    last_start: int | None
    due: dict[str, float]
    """By queue, for those that have lines."""


def line_of(*parts: str) -> str:
    return hashlib.blake2b("\n".join(parts).encode(), digest_size=16).hexdigest()


def outlook(execute: Execute, queues: Sequence[str], sagas: Sequence[str]) -> Outlook:
    """What there is to do, found without taking a lock."""
    sql = (
        f"SELECT {{now}}, (SELECT min(n) FROM {{t}}outbox WHERE state = {READY}), "
        f"(SELECT max(n) FROM {{t}}outbox WHERE state = {START} AND type IN {slots(sagas)})"
    ) + ", (SELECT min(due) FROM {t}message_lines WHERE queue = ?)" * len(queues)
    now, event, start, *dues = execute(sql, (*sagas, *queues))[0]
    due = {queue: at for queue, at in zip(queues, dues, strict=True) if at is not None}
    return Outlook(now, event is not None, start, due)


def lock(execute: Execute, lines: Collection[str]) -> None:
    sql = f"SELECT 1 FROM {{t}}message_lines WHERE line IN {slots(lines)} ORDER BY line {{lock}}"
    execute(sql, (*lines,))


def end_if_empty(execute: Execute, lines: Collection[str]) -> None:
    sql = (
        "DELETE FROM {t}message_lines AS l "
        "WHERE (SELECT 1 FROM {t}messages AS m WHERE m.line = l.line LIMIT 1) IS NULL AND line IN"
    )
    among(execute, sql, lines)


def give_back(execute: Execute, owner: str, finished: Sequence[Finished], now: float) -> None:
    """The lines must be locked."""
    delivered = [n for done in finished for n in done.delivered]
    acknowledge(execute, delivered)
    end_if_empty(execute, [done.line for done in finished])
    by_pause = defaultdict(list)
    for done in finished:
        by_pause[done.pause].append(done.line)
    sql = "UPDATE {t}message_lines SET owner = NULL, due = ? WHERE owner = ? AND line IN"
    for pause, lines in by_pause.items():
        among(execute, sql, lines, now + pause, owner)


def renew(execute: Execute, owner: str, lines: Collection[str], until: float) -> list[str]:
    """Returns those that it still had. The lines must be locked."""
    sql = "UPDATE {t}message_lines SET due = ? WHERE owner = ? AND line IN"
    return [line for (line,) in among(execute, sql, lines, until, owner, then="RETURNING line")]


def claim(
    execute: Execute,
    owner: str,
    room: Mapping[str, Room],
    working: Collection[str],
    now: float,
    until: float,
) -> list[list[Message]]:
    """The first messages of lines that are due, as many as there is room for in each queue."""
    numbers: list[int] = []
    cut: list[int] = []
    claimed: list[str] = []
    for queue, (limit, budget) in room.items():
        sql = (
            "SELECT line, owner FROM {t}message_lines WHERE queue = ? AND due <= ? "
            "ORDER BY due LIMIT ? {skip_locked}"
        )
        rows = execute(sql, (queue, now, limit))
        due = {line: last for line, last in rows if line not in working}
        sizes = _sizes(execute, list(due))
        end_if_empty(execute, due.keys() - sizes.keys())
        for line in (line for line in due if line in sizes):
            if budget <= 0:
                break
            claimed.append(line)
            if due[line] not in (None, owner):  # Its lease ran out, so that worker is gone.
                cut.append(sizes[line][0][0])
            for n, size in sizes[line]:
                numbers.append(n)
                if (budget := budget - size) <= 0:
                    break
    sql = "UPDATE {t}message_lines SET owner = ?, due = ? WHERE line IN"
    among(execute, sql, claimed, owner, until)
    # A row that is locked is in the hands of a worker that has only stalled, and is not waited for.
    sql = "UPDATE {t}messages SET cuts = cuts + 1 WHERE n IN (SELECT n FROM {t}messages WHERE "
    among(execute, sql + "cuts < ? AND n IN", cut, SUSPECT, then="{skip_locked})")
    batches = defaultdict(list)
    sql = f"SELECT {', '.join(Message._fields)} FROM {{t}}messages WHERE n IN"
    for row in sorted(map(Message._make, among(execute, sql, numbers))):
        batches[row.line].append(row)
    return list(batches.values())


def _sizes(execute: Execute, lines: Sequence[str]) -> dict[str, list[tuple[int, int]]]:
    """The numbers and sizes of each line's first messages."""
    first = (
        "SELECT * FROM (SELECT n, line, length(body) FROM {t}messages WHERE line = ? "
        f"ORDER BY n LIMIT {_PER_LINE}) AS f"
    )
    sizes = defaultdict(list)
    rows = execute(" UNION ALL ".join([first] * len(lines)), lines) if lines else ()
    for n, line, size in sorted(map(tuple, rows)):
        sizes[line].append((n, size))
    return sizes


def hold(execute: Execute, name: str, owner: str, now: float, until: float) -> bool:
    """Take or renew a lease that has no messages, such as the right to read the broker."""
    sql = (
        "INSERT INTO {t}message_lines AS l (line, queue, due, owner) VALUES (?, ?, ?, ?) "
        "ON CONFLICT (line) DO UPDATE SET due = excluded.due, owner = excluded.owner "
        "WHERE l.owner = excluded.owner OR l.due <= ? RETURNING 1"
    )
    return bool(execute(sql, (line_of(name), name, until, owner, now)))
