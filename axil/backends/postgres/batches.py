"""Writes, as the arguments of SQL functions."""

import hashlib
from collections.abc import Mapping, Sequence

import msgspec

from axil.machine import ENDED
from axil.native import Place, Write

Digests = Mapping[tuple[str, bytes], str]
"""The digest of each stored graph, by its saga's name and its bytes."""

_SOON = 1.0
"""A run that falls due later than this is found in good time by polling."""


class _WriteRow(msgspec.Struct, omit_defaults=True, gc=False):
    id: str
    version: int
    start: int | None = None
    size: int | None = None
    status: str | None = None
    owner: str | None = None
    lease: float | None = None
    due: float | None = None
    blocked: str | None = None
    avoid: str | None = None
    unconfirmed: bool = False
    failing: bool = False
    base: int | None = None
    key: str | None = None
    queued: bool = False
    saga: str | None = None
    graph: str | None = None
    at: float | None = None
    root: str | None = None
    stamp: float | None = None


_encode = msgspec.json.Encoder().encode


def key_digest(key: str) -> str:
    return hashlib.sha256(key.encode(errors="surrogatepass")).hexdigest()[:32]


def single_call(one: Write, digests: Digests) -> tuple[str, tuple[object, ...]] | None:
    """Return the SQL call and arguments that store a simple write by itself, or else `None`."""
    place, origin = one.place, one.origin
    if one.record is None:
        return None
    if place is None:
        return "append_record($1, $2, $3)", (one.run, one.version, one.record)
    where = (place.status, place.owner, place.lease)
    if place != Place(*where) or (place.owner is None) != (place.lease is None):
        return None
    if origin is None:
        return "move_run($1, $2, $3, $4, $5, $6)", (one.run, one.version, one.record, *where)
    digest = digests.get((origin.saga, origin.graph))
    if digest is None or origin.root is not None or place.status in ENDED:
        return None
    args = (one.run, one.record, *where, origin.saga, digest, origin.at, origin.stamp)
    return "add_run($1, $2, $3, $4, $5, $6, $7, $8, $9)", args


def pack(writes: Sequence[Write], digests: Digests, now: float) -> tuple[str, bytes, bool, bool]:
    """Return the rows as JSON, the records, whether any has a key, and whether any is claimable."""
    rows, records, start, keyed, claimable = [], [], 1, False, False
    for one in writes:
        if (record := one.record) is None:
            row = _WriteRow(one.run, one.version)
        else:
            row = _WriteRow(one.run, one.version, start, size := len(record))
            records.append(record)
            start += size
        rows.append(row)
        if (place := one.place) is None:
            continue
        row.status, row.owner, row.lease = place.status, place.owner, place.lease
        row.due, row.avoid = place.due, place.avoid
        row.unconfirmed, row.failing = place.unconfirmed, place.failing
        if place.blocked is not None:  # It can quote users' text, and the server refuses some.
            row.blocked = place.blocked.replace("\0", "\\0").encode(errors="replace").decode()
        if place.base:
            row.base = one.version + 1
        if place.key is not None:
            row.key, row.queued, keyed = key_digest(place.key), place.queued, True
        if place.owner is None and place.due is not None and place.due < now + _SOON:
            claimable = True
        if (origin := one.origin) is not None:
            row.saga, row.graph = origin.saga, digests[origin.saga, origin.graph]
            row.at, row.root, row.stamp = origin.at, origin.root, origin.stamp
    return _encode(rows).decode(), b"".join(records), keyed, claimable
