"""The stored format: its limits, its reserved keys, and who may have written it."""

import enum
from decimal import Decimal
from typing import Any, Final, Protocol

import msgspec

MAX_BYTES: Final = 16 * 1024 * 1024
MAX_DEPTH: Final = 100

PREFIX: Final = "$axil."
TYPE: Final = PREFIX + "type"
VALUE: Final = PREFIX + "value"
STATE: Final = PREFIX + "state"
PAIRS: Final = PREFIX + "dict"

Shape = dict[str, Any]

to_json: Final = msgspec.json.Encoder().encode
from_json: Final = msgspec.json.Decoder().decode


def tag_of(tree: Any) -> str | None:
    if type(tree) is dict and len(tree) == 1:
        (key,) = tree
        if key.startswith(PREFIX):
            return str(key)
    return None


def kind_of(tree: Any) -> type:
    """The JSON type of a tree, in which a Decimal is a number that was read with all its digits."""
    return float if type(tree) is Decimal else type(tree)


def base_name(label: object) -> str:
    return str(label).partition("[")[0]


class Source(enum.Enum):
    """Who wrote the JSON that is being read."""

    SAME = enum.auto()
    """axil, with the reader's type."""
    EARLIER = enum.auto()
    """axil, with the type that these nodes were built from. The value is to be fitted next."""
    UNKNOWN = enum.auto()
    """axil, with a type that was not recorded."""
    OUTSIDE = enum.auto()
    """Another program. Validators run, whatever keys the JSON holds."""
    ECHO = enum.auto()
    """This application, by the message's own word. Validators run all the same."""


SAME: Final = Source.SAME


class Encode(Protocol):
    def __call__(self, value: Any, what: str = ...) -> bytes: ...


class Decode(Protocol):
    def __call__(self, data: bytes, what: str = ..., source: Source = ...) -> Any: ...
