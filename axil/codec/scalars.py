"""The nodes of values that have no parts."""

import base64
import decimal
import math
from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import partial
from typing import Any, Final
from uuid import UUID
from zoneinfo import ZoneInfo

import msgspec

from axil.codec.nodes import Decoding, Encoding, TypeNode
from axil.codec.refusals import TypeMismatch, too_big
from axil.codec.wire import MAX_BYTES, PREFIX

# Python's limit on the digits of an int can be set as low as 640. Hexadecimal has no limit.
_MAX_DECIMAL_BITS: Final = 2048
# RFC 9557 puts the zone in brackets, and starts the keys that it does not define with "_".
_FOLD: Final = "[_fold=1]"
_DATE_LENGTH: Final = len("2030-01-31")
# The caller's context may turn bad text into NaN, or write the exponent's letter in lower case.
_DECIMALS: Final = decimal.Context(traps=[decimal.InvalidOperation], capitals=1)


class ConstantNode(TypeNode):
    """`None` or `bool`, which JSON holds as they are."""

    def __init__(self, label: str, cls: type) -> None:
        self.label, self.verbatim = label, cls
        self.types = self.kinds = (cls,)

    def dump(self, value: Any, encoding: Encoding, depth: int) -> Any:
        if type(value) is not self.verbatim:
            raise self.wrong(value)
        encoding.size += 4
        return value

    def load(self, tree: Any, decoding: Decoding, depth: int) -> Any:
        return tree if type(tree) is self.verbatim else self.load_other(tree, decoding, depth)


class StrNode(ConstantNode):
    def dump(self, value: Any, encoding: Encoding, depth: int) -> Any:
        if type(value) is not str:
            raise self.wrong(value)
        encoding.size += len(value) + 2
        if not value.isascii():
            if encoding.size > MAX_BYTES:
                raise too_big()
            try:
                value.encode()
            except UnicodeEncodeError:
                raise TypeMismatch(
                    "has a lone surrogate, which UTF-8 cannot hold; replace it, or pass bytes"
                ) from None
        return value


class TextNode(TypeNode):
    """A type that is written as a string: bare where it is declared, and tagged elsewhere."""

    kinds: tuple[type, ...] = (str,)

    def __init__(
        self, cls: type, write: Callable[[Any], str], read: Callable[[str], Any], example: str
    ) -> None:
        self.label, self.types = cls.__name__, (cls,)
        self.tag = PREFIX + cls.__name__.lower()
        self.write, self.read, self.example = write, read, example

    def dump(self, value: Any, encoding: Encoding, depth: int) -> Any:
        if type(value) is not self.types[0]:
            if not (encoding.loose and type(value) is str):
                raise self.wrong(value)
            value = self.parse(value)
        text = self.write(value)
        encoding.size += len(text) + 2
        if encoding.size > MAX_BYTES:
            raise too_big()
        return text

    def load(self, tree: Any, decoding: Decoding, depth: int) -> Any:
        if type(tree) is str and str in self.kinds:
            return self.parse(tree)
        if type(tree) is dict and len(tree) == 1 and type(tree.get(self.tag)) is str:
            return self.parse(tree[self.tag])
        return self.load_other(tree, decoding, depth)

    def mark(self, tree: Any) -> Any:
        return {self.tag: tree}

    def parse(self, text: str) -> Any:
        try:
            return self.read(text)
        except (ValueError, ArithmeticError):
            raise TypeMismatch(
                f"is not a valid {self.label}; write it like {self.example}"
            ) from None


class IntNode(TextNode):
    kinds = (int,)
    verbatim = int

    def dump(self, value: Any, encoding: Encoding, depth: int) -> Any:
        if type(value) is not int:
            raise self.wrong(value)
        bits = value.bit_length()
        if bits > _MAX_DECIMAL_BITS:
            return {self.tag: super().dump(value, encoding, depth)}
        encoding.size += bits >> 2 or 1
        return value

    def load(self, tree: Any, decoding: Decoding, depth: int) -> Any:
        return tree if type(tree) is int else super().load(tree, decoding, depth)


class FloatNode(TextNode):
    """An int is accepted and stays an int, since not every int has an equal float."""

    kinds = (float, int)
    verbatim = float

    def dump(self, value: Any, encoding: Encoding, depth: int) -> Any:
        if type(value) is int:
            return INT.dump(value, encoding, depth)
        if type(value) is not float:
            raise self.wrong(value)
        encoding.size += 3
        return value if math.isfinite(value) else {self.tag: repr(value)}

    def load(self, tree: Any, decoding: Decoding, depth: int) -> Any:
        if type(tree) is float or type(tree) is int:
            return tree
        if type(tree) is Decimal:
            if math.isinf(number := float(tree)):
                raise TypeMismatch("is too large for a float; declare it as Decimal")
            return number
        if type(tree) is dict and INT.tag in tree:
            return INT.load(tree, decoding, depth)
        return super().load(tree, decoding, depth)


class DecimalNode(TextNode):
    """A `Decimal`. It is also read from a JSON number, as other programs often write it."""

    def dump(self, value: Any, encoding: Encoding, depth: int) -> Any:
        if encoding.loose and type(value) in (int, float):
            value = Decimal(repr(value) if type(value) is float else value)
        return super().dump(value, encoding, depth)

    def load(self, tree: Any, decoding: Decoding, depth: int) -> Any:
        if type(tree) is str:
            return self.parse(tree)
        if type(tree) is int or type(tree) is Decimal:
            return Decimal(tree)
        return super().load(tree, decoding, depth)


def read_decimal(text: str) -> Decimal:
    return Decimal(text, _DECIMALS)


def _write_clock(value: datetime | time) -> str:
    text, zone = value.isoformat(), value.tzinfo
    if type(zone) is ZoneInfo and zone.key:
        text += f"[{zone.key}]"
    elif zone is not None and zone.utcoffset(None) is None:
        raise TypeMismatch(
            f"has a time zone of type {type(zone).__name__} that cannot be stored by name; "
            "use ZoneInfo(key) or datetime.timezone"
        )
    return text + _FOLD if value.fold else text


def _read_clock(cls: Any, text: str) -> Any:
    if len(text) > _DATE_LENGTH and "[" not in text:
        return cls.fromisoformat(text.upper())
    stamp, bracket, key = text.removesuffix(_FOLD).partition("[")
    value = cls.fromisoformat(stamp.upper())
    if cls is datetime and len(stamp) <= _DATE_LENGTH:
        raise ValueError("a date alone is no datetime")
    if text.endswith(_FOLD):
        value = value.replace(fold=1)
    if not bracket:
        return value
    try:
        zone = ZoneInfo(key.removesuffix("]"))
    except (KeyError, OSError):
        raise TypeMismatch("names an unknown time zone; correct it, or install tzdata") from None
    if cls is datetime and stamp.endswith(("Z", "z")):
        return value.astimezone(zone)
    local = value.replace(tzinfo=zone)
    # Other programs tell the repeated hour by its offset alone.
    if local.utcoffset() != value.utcoffset() == local.replace(fold=1).utcoffset():
        return local.replace(fold=1)
    return local


STR: Final = StrNode("str", str)
INT: Final = IntNode(int, hex, lambda text: int(text, 16), "0x1f")
SCALARS: Final[dict[str, TypeNode]] = {
    node.label: node
    for node in (
        ConstantNode("None", type(None)),
        ConstantNode("bool", bool),
        STR,
        INT,
        FloatNode(float, repr, float, "nan"),
        DecimalNode(Decimal, _DECIMALS.to_sci_string, read_decimal, "19.90"),
        TextNode(datetime, _write_clock, partial(_read_clock, datetime), "2030-01-31T09:30:00Z"),
        TextNode(time, _write_clock, partial(_read_clock, time), "09:30:00"),
        TextNode(date, date.isoformat, date.fromisoformat, "2030-01-31"),
        TextNode(timedelta, msgspec.to_builtins, lambda t: msgspec.convert(t, timedelta), "PT90S"),
        TextNode(UUID, str, UUID, "123e4567-e89b-12d3-a456-426614174000"),
        TextNode(
            bytes,
            lambda value: base64.b64encode(value).decode(),
            lambda text: base64.b64decode(text, validate=True),
            "aGk= (base64)",
        ),
    )
}
