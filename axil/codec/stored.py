"""Keeps track of the type that wrote each of a run's values.

A run's graph records a shape for each place that holds a value. A value that a type of another
shape wrote is wrapped with its own: `{"$axil.shape": shape, "$axil.value": value}`. A null shape
there says that the writer is not known.
"""

from functools import partial
from typing import Any, Final, TypeAlias

import msgspec

from axil.codec.codec import Codec, cached_codec
from axil.codec.plain import may_have_tag
from axil.codec.refusals import too_big
from axil.codec.wire import (
    MAX_BYTES,
    PREFIX,
    SAME,
    STATE,
    VALUE,
    Shape,
    Source,
    from_json,
    tag_of,
    to_json,
)
from axil.errors import PayloadError

Recorded: TypeAlias = str | Shape | None
"""What a graph says of a place: a codec's `shape_json`, or `None` for nothing.

Graphs of format 1 have a dict for each result. That is only the likely writer, since a step that
ran after a deploy wrote with the type of its day, and did not say so.
"""

_OPENING: Final = f'{{"{PREFIX}shape":'.encode()
# The codec writes no other line break, so a wrapped value is told and split without parsing it.
_MIDDLE: Final = f',\n"{VALUE}":'.encode()
_parse_without_floats: Final = msgspec.json.Decoder(float_hook=str).decode


class PlaceCodec:
    """Writes and reads, with today's codec, the values at one place in a run."""

    __slots__ = ("_recorded", "_same", "codec", "decode", "encode")

    def __init__(self, codec: Codec, recorded: Recorded) -> None:
        self.codec, self._recorded = codec, recorded
        self._same = recorded == codec.shape_json
        self.encode = codec.quick_encode if self._same else partial(_encode_wrapped, codec)
        # No quick path takes a wrapped value, since its keys are reserved.
        self.decode = codec.quick_decoder(self._read) if self._same else self._read

    @classmethod
    def without_classes(cls, recorded: Recorded) -> "PlaceCodec":
        """Makes one for a process that has only the recorded shape, and can run no validators.

        Its own shape says that every class has some, since the code that reads the value may.
        """
        if recorded is None:
            return cls(Codec(), None)
        shape = cached_codec(recorded).shape
        for definition in shape["defs"].values():
            if definition["kind"] == "class":
                definition["hooked"] = True
        return cls(cached_codec(shape), recorded)

    @property
    def overhead(self) -> int:
        """The bytes that wrapping adds to a value, which do not count towards the value's limit."""
        return 0 if self._same else len(wrap(b"", self.codec.shape_json))

    def coerce(self, value: Any, what: str = "the value") -> bytes:
        data = self.codec.coerce(value, what)
        return data if self._same else wrap(data, self.codec.shape_json)

    def relay(self, data: bytes, sender: Source) -> bytes | None:
        """Returns an event's payload as it came, if only a process with the classes can judge it.

        That is so if the payload claims to have been through a class. As plain data it would lose
        that claim, and be converted again. Its shape names the sender, for the code that reads it.
        """
        if self.codec.has_classes or STATE.encode() not in data:
            return None
        shape = self.codec.shape
        records = [found for found in shape["defs"].values() if "fields" in found]
        if all(record["kind"] != "class" for record in records):
            return None
        for record in records:
            record["sender"] = sender.name
        return wrap(data, cached_codec(shape).shape_json)

    def _read(self, data: bytes, what: str = "the value", source: Source = SAME) -> Any:
        data, shape = unwrap(data, self._recorded)
        if shape == self.codec.shape_json:
            return self.codec.decode(data, what, source)
        return self.codec.fit(data, _writer(data, shape), what)


def _encode_wrapped(codec: Codec, value: Any, what: str = "the value") -> bytes:
    return wrap(codec.encode(value, what), codec.shape_json)


def keep_marks(stored: bytes, payload: bytes) -> bytes:
    """Marks the objects of a stored value that were instances in the event's `payload`.

    A type that reads an instance as a dict drops its state. Without the mark, a later deploy that
    declares the class would pass the dict to the constructor, and convert its fields again.
    """
    if not may_have_tag(payload):
        return stored
    data, shape = unwrap(stored)
    tree = from_json(data)
    pending = [(tree, _parse_without_floats(payload))]
    for part, sent in pending:
        if type(part) is list and type(sent) is list:
            pending += zip(part, sent, strict=False)
        elif type(part) is dict and type(sent) is dict:
            pending += [(part[key], sent[key]) for key in part if key in sent and key != STATE]
            if STATE in sent and VALUE not in part and not tag_of(part):
                part.setdefault(STATE, True)
    if len(data := to_json(tree)) > MAX_BYTES:
        raise PayloadError(too_big().describe("the payload"))
    return wrap(data, shape) if isinstance(shape, str) else data


def wrap(data: bytes, shape: str | None) -> bytes:
    return b"".join((_OPENING, (shape or "null").encode(), _MIDDLE, data, b"}"))


def unwrap(data: bytes, recorded: Recorded = None) -> tuple[bytes, Recorded]:
    """Returns the value's own JSON, with its own shape or else the recorded one."""
    data = bytes(data)
    if not data.startswith(_OPENING):
        return data, recorded
    shape, _, data = data[len(_OPENING) : -1].partition(_MIDDLE)
    return data, None if shape == b"null" else shape.decode()


def move(data: bytes, origin: Recorded, destination: Recorded) -> bytes:
    """Returns a value from one place as another must store it, with the same writer's shape."""
    data, shape = unwrap(data, origin)
    if shape == destination:
        return data
    return wrap(data, _writer(data, shape))


def _writer(data: bytes, shape: Recorded) -> str | None:
    if not isinstance(shape, dict):
        return shape
    likely = cached_codec(shape)
    try:
        likely.decode(data, source=Source.EARLIER)
    except PayloadError:
        return None
    return likely.shape_json
