"""What is kept in Temporal, and the one place where it becomes payloads and back.

Structs are stored by position. Add new fields last, with a default.
"""

import zlib
from collections.abc import Sequence
from functools import cache
from typing import Any, Final

import msgspec
from msgspec import Struct
from temporalio.api.common.v1 import Payload
from temporalio.api.failure.v1 import Failure
from temporalio.common import RawValue
from temporalio.converter import (
    DataConverter,
    DefaultFailureConverter,
    PayloadCodec,
    PayloadConverter,
)
from temporalio.exceptions import ApplicationError

from axil.core.cipher import Cipher
from axil.errors import PayloadError
from axil.machine import Call, Event, Graph, State, Value

MAX_PAYLOAD: Final = 2**21 - 2**14
"""Temporal's 2 MiB, less room for metadata and a change of envelope."""
MAX_ENCRYPTED: Final = MAX_PAYLOAD * 3 // 4
"""The same with encryption, whose output is base64."""
INLINE: Final = 2**15
"""Up to this size values are copied to where they are needed. Beyond it they are looked up."""

_ENCRYPTED: Final = b"binary/axil-encrypted"
_CHUNK: Final = 2**17

IN_MARK: Final[Value] = []
"""Stands for a transaction's result that the run had no room for. Its mark still holds it."""

# The names of what a workflow handles, and of its memos.
SEND: Final = "axil.send"
RESERVE: Final = "axil.reserve"
RELEASE: Final = "axil.release"
PAGE: Final = "axil.page"
STARTED_AT: Final = "axil.started_at"
RUN: Final = "axil.run"
STATUS: Final = "status"

# The types of an activity's failure that say that no user code was called.
BLOCKED: Final = "Blocked"
DECLINED: Final = "Declined"


class ExecutionId(Struct, frozen=True, array_like=True):
    """One execution of a workflow. Without `run_id`, the latest."""

    workflow_id: str
    run_id: str = ""


class Turn(Struct, array_like=True):
    """Events, and then a tick with `slots`, all at one time.

    An event that the history already holds is named, by the id of its activity or its update.
    """

    at: float
    events: list[Event | str]
    slots: int


class Start(Struct, array_like=True):
    """A workflow's input: a new run, or the run that the `previous` execution left."""

    id: str
    graph: Graph | None = None
    previous: ExecutionId | None = None
    state: bytes | None = None
    """What `previous` left. If that is too large it is absent, and is recalled in chunks."""
    event: Event | None = None
    """`Started`, or what a follow-up was started for."""
    frozen: bool = False
    released: bool = False
    upgrade: bool = False
    """Whether `event` meets the present rules, whatever rules the run has had so far."""


class _ActivityInput(Struct, array_like=True, kw_only=True):
    """An activity's input."""

    page: list[Turn] = []
    """The records that have not been published yet."""


class Perform(_ActivityInput, tag="perform"):
    task: int
    serial: int
    graph: str
    """A digest, by which a worker sees that the run has the graph of its own code."""
    allowance: int
    """How large a result may be before room must be reserved for it."""
    confirm: bool
    """Whether the worker must leave a heartbeat before it begins, as proof that it did."""
    call: Call | None = None
    """Absent if it is too large, with `results`. Both are then read from the history."""
    results: dict[str, Value] = {}


class Deliver(_ActivityInput, tag="deliver"):
    serial: int


class CancelRoot(_ActivityInput, tag="cancel"):
    root: str


class Review(_ActivityInput, tag="review"):
    """Compare the run's graph with the code, before a timer that a deploy may have moved."""

    graph: str


class Release(_ActivityInput, tag="release"):
    pass


class Recall(_ActivityInput, tag="recall"):
    previous: ExecutionId
    offset: int


Job = Perform | Deliver | CancelRoot | Review | Release | Recall


class StateChunk(Struct, array_like=True):
    """A part of a state, compressed: the errors of many items are large, and much alike."""

    data: bytes
    last: bool

    @classmethod
    def of(cls, state: bytes, offset: int) -> "StateChunk":
        """As much from `offset` on as fits into a payload."""
        packer, data = zlib.compressobj(1), bytearray()
        while offset < len(state) and len(data) < MAX_ENCRYPTED - 2 * _CHUNK:
            data += packer.compress(state[offset : offset + _CHUNK])
            data += packer.flush(zlib.Z_SYNC_FLUSH)
            offset += _CHUNK
        return cls(bytes(data + packer.flush()), offset >= len(state))

    def read(self) -> bytes:
        return zlib.decompress(self.data)


class Reply(Struct, array_like=True):
    """What the machine made of an event: `counted`, or the name and text of its refusal."""

    counted: bool = False
    refusal: str | None = None
    message: str = ""


class End(Struct, array_like=True):
    """A workflow's result."""

    page: list[Turn]
    state: bytes | None
    """If it is small, so that whoever waits needs no other read."""


def origin(state: State) -> dict[str, object]:
    """The memo by which a listing knows which run a later execution belongs to."""
    return {RUN: state.id, STARTED_AT: state.started_at}


encode: Final = msgspec.msgpack.Encoder().encode


@cache
def _decoder(kind: Any) -> "msgspec.msgpack.Decoder[Any]":
    return msgspec.msgpack.Decoder(kind)


def decode(data: bytes, kind: Any) -> Any:
    return _decoder(kind).decode(data)


def pack(value: object) -> RawValue:
    return RawValue(Payload(metadata={"encoding": b"binary/axil"}, data=encode(value)))


def unpack(raw: RawValue, kind: Any) -> Any:
    return decode(raw.payload.data, kind)


def size(raw: RawValue) -> int:
    return len(raw.payload.data)


def is_ours(raw: RawValue) -> bool:
    return raw.payload.metadata.get("encoding") == b"binary/axil"


def checked(value: object, what: str, limit: int) -> RawValue:
    """Pack what comes from users, or raise `PayloadError` if Temporal would refuse it."""
    raw = pack(value)
    if size(raw) > limit:
        raise PayloadError(
            f"{what} takes {size(raw):,} bytes, and Temporal's limit of 2 MiB leaves room for "
            f"{limit:,}. Store the data elsewhere, and pass a reference."
        )
    return raw


class EncryptingCodec(PayloadCodec):
    """Encrypts axil's payloads if there is a key, and then applies the client's own codec.

    It hides the serialization context from a client's own codec, because the payloads of a
    workflow and of its activities are all read back from one history.
    """

    def __init__(self, inner: PayloadCodec | None, cipher: Cipher) -> None:
        self._inner, self._cipher = inner, cipher

    async def encode(self, payloads: Sequence[Payload]) -> list[Payload]:
        if self._cipher:
            encrypt = self._cipher.encrypt
            # The others hold only ids, times and statuses, which a listing needs without a key.
            payloads = [
                Payload(
                    metadata={"encoding": _ENCRYPTED}, data=encrypt(payload.SerializeToString())
                )
                if is_ours(RawValue(payload))
                else payload
                for payload in payloads
            ]
        return list(payloads) if self._inner is None else await self._inner.encode(payloads)

    async def decode(self, payloads: Sequence[Payload]) -> list[Payload]:
        """Raises `Blocked` without the right key."""
        return [
            Payload.FromString(self._cipher.decrypt(payload.data))
            if payload.metadata.get("encoding") == _ENCRYPTED
            else payload
            for payload in (payloads if self._inner is None else await self._inner.decode(payloads))
        ]


class _Failures(DefaultFailureConverter):
    def to_failure(
        self, exception: BaseException, payload_converter: PayloadConverter, failure: Failure
    ) -> None:
        super().to_failure(exception, payload_converter, failure)
        if isinstance(exception, ApplicationError):  # It is an outcome, and not a crash.
            failure.stack_trace = ""


def converter(codec: PayloadCodec | None, cipher: Cipher) -> DataConverter:
    outer = EncryptingCodec(codec, cipher) if codec or cipher else None
    return DataConverter(payload_codec=outer, failure_converter_class=_Failures)
