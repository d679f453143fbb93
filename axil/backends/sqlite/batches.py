"""A batch of writes as one statement: rows for a view, whose trigger does the rest.

Python lets go of its interpreter lock around every statement, and a busy event loop is slow to hand
it back. So a batch of several statements would wait for the loop again and again, with the
database locked. One statement runs and commits while the loop prepares the next batch.
"""

import functools
import math
import sqlite3
from collections.abc import Mapping, Sequence
from typing import Any

from axil.native import Write

_WIDTH, _MAX_ROWS = 19, 512
# The event loop stands still while Python binds a batch. It binds a number ten times as fast as
# `None` or a boolean, and a bytearray four times as fast as bytes. SQLite takes a NaN as NULL.
_NULL = math.nan
_NO_PLACE, _NO_ORIGIN = (0,) * 16, (0,) * 5
_PADDING = [0, -1, 0, *_NO_PLACE]


def pack(writes: Sequence[Write], graphs: Mapping[bytes, int]) -> tuple[list[Any], bool, bool]:
    """Return the rows of `axil_writes` end to end, and two facts for other processes.

    The facts are whether some run may have become claimable, and whether some run has no owner.
    `graphs` has the number of each new run's graph.
    """
    values: list[Any] = []
    due = released = False
    for one in writes:
        values += (one.run, one.version, _NULL if one.record is None else bytearray(one.record))
        if (place := one.place) is None:
            values += _NO_PLACE
            continue
        if place.owner is None:
            released, due = True, due or place.due is not None or place.key is not None
        values += (
            place.status,
            _NULL if place.owner is None else place.owner,
            _NULL if place.lease is None else place.lease,
            _NULL if place.due is None else place.due,
            _NULL if place.blocked is None else place.blocked,
            _NULL if place.avoid is None else place.avoid,
            +place.unconfirmed,
            +place.failing,
            +place.base,
            _NULL if place.key is None else place.key,
            +place.queued,
        )
        if (origin := one.origin) is None:
            values += _NO_ORIGIN
        else:
            stamp = _NULL if origin.stamp is None else origin.stamp
            values += (graphs[origin.graph], origin.saga, origin.at, origin.root or _NULL, stamp)
    return values, due, released


def write(db: sqlite3.Connection, values: list[Any]) -> list[str]:
    """Store what `pack` gave. Returns the runs whose writes were refused."""
    if len(values) <= _MAX_ROWS * _WIDTH:
        try:
            insert(db, values)
            return []
        except sqlite3.IntegrityError:
            pass  # A version or an id is taken. That is rare, so only now is the run looked for.
    refused = []
    with db:
        db.execute("BEGIN IMMEDIATE")
        for start in range(0, len(values), _WIDTH):
            try:
                insert(db, values[start : start + _WIDTH])
            except sqlite3.IntegrityError:
                refused.append(values[start])
    return refused


def insert(db: sqlite3.Connection, values: list[Any]) -> None:
    rows = len(values) // _WIDTH
    # Rows are padded to one of four sizes for each doubling, so that all statements stay prepared.
    size = rows + -rows % (1 << max(rows.bit_length() - 3, 0))
    db.execute(_statement(size), values + _PADDING * (size - rows))


@functools.cache
def _statement(rows: int) -> str:
    row = f"({','.join('?' * _WIDTH)})"
    return f"INSERT INTO axil_writes VALUES {','.join([row] * rows)}"
