"""When a record was written, for a process that cannot replay it."""

import base64

import msgspec

from axil.runtime.cipher import is_sealed


class _Timed(msgspec.Struct, array_like=True):
    """As much of a record as every version has."""

    at: float


def written_at(record: bytes) -> float:
    if not is_sealed(record):
        return msgspec.msgpack.decode(record, type=_Timed).at
    # A Fernet token begins with a version byte, and then the second when it was made, in the clear.
    return float(int.from_bytes(base64.urlsafe_b64decode(record[:12])[1:], "big"))
