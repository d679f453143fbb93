"""Events as structured CloudEvents JSON.

`dump` is the one place where a payload becomes bytes, and `Envelope` the one where it is read.
An encrypted event keeps its attributes in the clear, and has a Fernet token as its `data`.
"""

import base64
import functools
import re
from collections.abc import Collection, Mapping
from datetime import UTC, datetime
from typing import Any

import attrs
import msgspec

from axil.codec import Codec, Source
from axil.codec.wire import STATE
from axil.core.cipher import Cipher
from axil.declarations.event import CORE_ATTRIBUTES, Event, Extension
from axil.errors import PayloadError

REPLY = "axilreply"
"""The token of the step that waits for a reply."""
SUCCESS = "axilsuccess"
"""The type of the reply that completes it."""
FAILURE = "axilfailure"
"""The type of the reply that refuses it. It is passed on only until either reply is sent."""
APP = "axilapp"
"""The app that the step belongs to, so that other apps leave its reply alone."""
REQUEST = "axilrequest"
"""Tells the request from one of a purged run that had the same id, and so the same token."""
INHERITED = (REPLY, SUCCESS, FAILURE, APP, REQUEST)
"""The attributes that a handler's events take from the event that it handles."""

COMMAND = "axilcommand"
"""On a step's event, names the step's effect."""
UNDOES = "axilundoes"
"""On a compensation's event, the `axilcommand` of the events that it undoes."""
SENT = "axilsent"
"""On a compensation's event, a `commands.UndoHeader` in JSON, which lists those events."""
FIRST = "axilfirst"
"""On an event that is sent again, the id that it had the first time."""
PAIRED = "axilpaired"
"""On a success, the types of undo that its sender pairs with the command, with commas between."""
SKIPPED = "axilskipped"
"""On a success that an inbox sent for an undo which it skipped. Only the run acts on it."""
PAIRING = (COMMAND, UNDOES, SENT, FIRST, PAIRED, SKIPPED)
"""The attributes that hold for one event alone, and so must not be copied to another."""

ENCRYPTED = "application/vnd.axil.fernet"
"""The `datacontenttype` of an encrypted payload, which is JSON once it is decrypted."""

_JSON, _ENCRYPTED = "application/json", ENCRYPTED.encode()
_members = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_PLAIN = Codec()
_VERSIONS = re.compile(r"1\.\d+(\.\d+)?|0\.3")
"""The versions of CloudEvents that keep the payload in `data`, and name the attributes alike."""


@functools.lru_cache(maxsize=256)
def _codec_for(cls: Any, *, in_list: bool) -> Codec:
    return _PLAIN if cls.__module__ == "builtins" else Codec(list[cls] if in_list else cls)


def encode_payload(event: Event) -> bytes:
    payload, what = event.payload, f"the payload of event {event.type!r}"
    in_list = type(payload) is list and len(set(map(type, payload))) == 1
    cls: type = type(payload[0] if in_list else payload)
    return _codec_for(cls, in_list=in_list).encode(payload, what)


def dump(
    event: Event,
    source: str,
    key: str | None,
    inherited: Mapping[str, Extension],
    now: float,
    cipher: Cipher | None = None,
) -> bytes:
    data = encode_payload(event)
    members: dict[str, Any] = {
        "specversion": "1.0",
        "type": event.type,
        "id": event.id,
        "source": event.source or source,
        "time": datetime.fromtimestamp(now, UTC),
        **inherited,
        **event.extensions,
        "datacontenttype": ENCRYPTED if cipher else _JSON,
        "data": cipher.encrypt(data).decode() if cipher else msgspec.Raw(data),
    }
    if key is not None:
        members["partitionkey"] = key
    try:
        return msgspec.json.encode(members)
    except UnicodeEncodeError:
        raise PayloadError(f"An extension of event {event.type!r} is not valid Unicode.") from None


def amend(body: bytes, changes: Mapping[str, Extension], without: Collection[str] = ()) -> bytes:
    """The event with other attributes. Its payload is not read, so this needs no key."""
    kept = {name: raw for name, raw in _members(body).items() if name not in without}
    return msgspec.json.encode({**kept, **changes})


def is_reply(type: str, request: Mapping[str, Extension]) -> bool:
    return type in (request.get(SUCCESS), request.get(FAILURE))


def reveal(stored: bytes, cipher: Cipher) -> bytes:
    """A stored message as it would be with no encryption. Raises `Blocked` without the key."""
    body = cipher.decrypt(stored)  # What came from the broker is encrypted whole.
    if _ENCRYPTED.partition(b"/")[2] not in body:  # JSON may have escaped the slash.
        return body
    try:
        members: dict[str, Any] = _members(body)
        if msgspec.json.decode(members["datacontenttype"]) != ENCRYPTED:
            return body
        token = msgspec.json.decode(members["data"], type=str).encode()
    except (msgspec.DecodeError, KeyError, ValueError, RecursionError):
        return body  # It is not one of axil's, and whoever reads it will say what is wrong.
    members |= {"datacontenttype": _JSON, "data": msgspec.Raw(cipher.decrypt(token))}
    return msgspec.json.encode(members)


@attrs.frozen
class Envelope:
    """A message whose attributes have been read, and whose payload has not."""

    head: Event[None]
    data: bytes
    writer: Source = Source.OUTSIDE

    def trusted_by(self, source: str, *, has_broker: bool) -> "Envelope":
        """Return it as the app with this `source` reads it. Any user of a broker can claim one."""
        doubts = has_broker + (self.head.source != source)
        return attrs.evolve(self, writer=(Source.SAME, Source.ECHO, Source.OUTSIDE)[doubts])

    def payload(self, codec: Codec = _PLAIN) -> Any:
        what = f"the payload of event {self.head.type!r}"
        try:
            return codec.decode(self.data, what, self.writer)
        except PayloadError as error:
            if STATE.encode() in self.data:
                raise  # Taken for plain data, what has been converted would be converted again.
            # A sender with no class for it stores a tuple or a date differently from one with.
            try:
                return codec.decode(codec.coerce(_PLAIN.decode(self.data)))
            except PayloadError:
                raise error from None

    def event(self, codec: Codec = _PLAIN) -> Event:
        return attrs.evolve(self.head, payload=self.payload(codec))


def load(body: bytes) -> Envelope:
    """Raises `PayloadError` for what is not a CloudEvent."""
    try:
        members = _members(body)
        data = bytes(members.pop("data", b"null"))
        found = {name: msgspec.json.decode(value) for name, value in members.items()}
        if found.get("data_base64") is not None:
            data = base64.b64decode(found["data_base64"], validate=True)
            if "json" not in str(found.get("datacontenttype")).lower():
                data = _PLAIN.encode(data)
    except (msgspec.DecodeError, ValueError, TypeError, RecursionError) as error:
        raise PayloadError(f"The message is not a CloudEvent in JSON: {error}.") from None
    for name in ("id", "type", "source", "specversion"):
        if found.get(name) is None:
            raise PayloadError(f"The message has no {name!r}, which a CloudEvent requires.")
    if not _VERSIONS.fullmatch(version := str(found["specversion"])):
        raise PayloadError(f"The message has the specversion {version[:40]!r}, and not '1.0'.")
    extensions = {
        name.lower(): value
        for name, value in found.items()
        if name.lower() not in CORE_ATTRIBUTES
        and name.isascii()
        and name.isalnum()
        and isinstance(value, str | int)
    }
    head = Event(
        found["type"],
        None,
        id=found["id"],
        key=found.get("partitionkey") or None,
        source=found["source"],
        extensions=extensions,
    )
    return Envelope(head, data)
