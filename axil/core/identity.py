"""Run ids, idempotency keys and tokens. Other services store them, so their form never changes."""

import base64
import hashlib
import os
import time

import attrs
import msgspec

from axil.errors import ConfigurationError
from axil.machine import Call
from axil.machine.graph import UNDO

MAX_ID = 255
"""Characters in a run id. It leaves a database index room for the ids of nested children."""


class RunIds:
    """Random ids that sort by time, which keeps an index's newest pages together.

    Randomness is fetched ahead, since each fetch lets go of the interpreter lock. So this must not
    be used on both sides of a fork. Threads may share it.
    """

    def __init__(self) -> None:
        self._tails: list[str] = []

    def new(self) -> str:
        try:
            tail = self._tails.pop()
        except IndexError:
            tail, *self._tails = os.urandom(1000).hex(" ", 10).split()
        return (time.time_ns() // 1_000_000).to_bytes(6).hex() + tail


def check_run_id(id: object, limit: int | None = None) -> str:
    if not isinstance(id, str):
        raise ConfigurationError(f"A run id is a str, not {type(id).__name__}. Pass str(id).")
    if not id or not id.isprintable():
        raise ConfigurationError(f"The run id {id[:80]!r} is empty or has unprintable characters.")
    if limit is not None and len(id) > limit:
        raise ConfigurationError(f"A run id has at most {limit} characters, not {len(id)}.")
    return str.__str__(id)  # A subclass, such as an enum, becomes plain text.


def digest(*parts: object) -> str:
    return hashlib.sha256(msgspec.json.encode(parts)).hexdigest()


def idempotency_key(call: Call, *, of_step: bool = False) -> str:
    """Shaped as a UUID, since some services take nothing else."""
    undo = call.role == UNDO and not of_step
    h = digest(call.saga, call.run_id, call.step, call.item, undo, call.origin, call.round * undo)
    return f"{h[:8]}-{h[8:12]}-4{h[13:16]}-8{h[17:20]}-{h[20:32]}"


@attrs.frozen
class Token:
    """Names the request that an answer is for. It is an address, not a secret."""

    run_id: str
    step: str
    compensation: bool
    execution: int
    round: int

    @classmethod
    def of(cls, call: Call) -> "Token":
        return cls(*_request(call))

    @classmethod
    def parse(cls, text: str) -> "Token":
        try:
            data = base64.urlsafe_b64decode(text.strip() + "==")
            return cls(*msgspec.json.decode(data, type=tuple[str, str, bool, int, int]))
        except (ValueError, AttributeError, msgspec.DecodeError):
            raise ConfigurationError("This is not a token. Pass ctx.token unchanged.") from None

    def __str__(self) -> str:
        return _token(self.run_id, self.step, self.compensation, self.execution, self.round)


def token_of(call: Call) -> str:
    return _token(*_request(call))


def _request(call: Call) -> tuple[str, str, bool, int, int]:
    return call.run_id, call.step, call.role == UNDO, call.execution, call.round


def _token(*parts: object) -> str:
    return base64.urlsafe_b64encode(msgspec.json.encode(parts)).rstrip(b"=").decode()
