"""What every part of the codec shares: the limits, the reserved keys, and the node protocol.

A node stands for one type. It turns a value into a *tree*, which holds only JSON's own types, and
back. msgspec turns trees into bytes. It never sees a user's value unchecked, since it would reduce
subclasses, NaN and tuples in silence.
"""

import enum
from collections.abc import Sequence
from decimal import Decimal
from typing import Any, Final, NamedTuple, Protocol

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

# Remembering a smaller part costs more than writing it again.
_WORTH_REMEMBERING: Final = 512


class Refusal(Exception):
    """Why a value was refused. The path grows, innermost part first, as it travels up."""

    def __init__(self, reason: str, *path: str) -> None:
        self.reason = reason
        self.path = list(path)

    def describe(self, what: str) -> str:
        parts = self.path[::-1]
        if len(parts) > 12:
            parts = [*parts[:8], "...", *parts[-3:]]
        place = f" at {''.join(parts).removeprefix('.')}" if parts else ""
        return f"{what}{place} {self.reason}"


class Misfit(Refusal):
    """The value is not of this type, though another member of a union may take it."""


def too_big() -> Refusal:
    return Refusal(
        f"is larger than the limit of {MAX_BYTES >> 20} MiB; keep it elsewhere and pass its id"
    )


def too_deep() -> Refusal:
    return Refusal(f"is nested deeper than the limit of {MAX_DEPTH} levels; flatten it")


def key_path(key: object, position: int) -> str:
    """Only a key that reads as a name is shown, since others are data and may be secret."""
    if type(key) is str and len(key) <= 32 and key.isidentifier():
        return f"[{key!r}]"
    return f"[entry {position}]"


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


class Writer:
    """The state of one encode. `size` never exceeds the bytes that the tree will take."""

    __slots__ = ("ancestors", "loose", "memo", "size")

    def __init__(self, loose: bool = False) -> None:
        self.loose = loose
        self.size = 0
        self.ancestors: dict[int, object] = {}
        self.memo: dict[tuple[int, int], Any] = {}


class Change(NamedTuple):
    """A part was converted to the type `label`, or that class lost or gained fields."""

    label: str
    lost: Sequence[Any] = ()
    gained: Sequence[str] = ()
    renamed: bool = False
    """The part was stored as a class of another name."""
    doubtful: bool = False
    """The fields differ, and no name shows that the part was of this class."""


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


class Reader:
    """The state of one decode. `literal` says that the tree has no tag and breaks no limit."""

    __slots__ = ("changes", "converted", "literal", "memo", "source")

    def __init__(self, literal: bool = False, source: Source = SAME) -> None:
        self.literal, self.source = literal, source
        self.changes: list[Change] = []
        """What the JSON shows of a change of type, if its writer's type is not known."""
        self.converted: dict[int, object] = {}
        """The dicts, by id, that were read from objects which had been through a class."""
        self.memo: dict[tuple[int, int], Any] = {}


class Node:
    """One type. `depth` counts the containers around the value."""

    label = "Any"
    types: tuple[type, ...] = ()  # the exact types of its values
    kinds: tuple[type, ...] = ()  # the JSON types that it writes, tags aside
    verbatim: type | None = None  # a tree of this type is already the value
    named = False  # a class or an enum, which a stored name must match

    def dump(self, value: Any, writer: Writer, depth: int) -> Any:
        raise NotImplementedError

    def load(self, tree: Any, reader: Reader, depth: int) -> Any:
        raise NotImplementedError

    def mark(self, tree: Any) -> Any:
        """Makes a tree say which member of a union wrote it."""
        return {TYPE: self.label, VALUE: tree}

    def wrong(self, value: object) -> Misfit:
        found = type(value)
        for base in self.types:
            if found is not bool and found is not base and isinstance(value, base):
                return Misfit(
                    f"is {found.__name__}, a subclass of {base.__name__} that would not come back "
                    f"as itself; convert it to {base.__name__}, or declare its own type"
                )
        name = "None" if value is None else found.__name__
        return Misfit(f"is {name}, not {self.label}; change the value or the annotation")

    def check_name(self, name: object) -> None:
        if self.named and base_name(name) != base_name(self.label):
            raise Misfit(
                f"was stored as another class than {self.label}; "
                "keep that class in the union, under its name, until its runs have ended"
            )

    def load_other(self, tree: Any, reader: Reader, depth: int) -> Any:
        """Reads a tree that is not in this node's own form: one that a union marked, or none."""
        if type(tree) is dict and VALUE in tree:
            self.check_name(tree.get(TYPE))
            return self.load(tree[VALUE], reader, depth)
        found = "None" if tree is None else kind_of(tree).__name__
        if tag_of(tree):
            found = "a tagged value of another type"
        raise Misfit(f"holds {found}, not {self.label}; change the data or the annotation")


class Container(Node):
    """A node with parts. The limits on writing are kept here, for all of them."""

    def dump(self, value: Any, writer: Writer, depth: int) -> Any:
        if depth:
            if depth >= MAX_DEPTH:
                raise too_deep()
            # As in Floyd's algorithm, a cycle soon meets the ancestor half way up.
            if writer.ancestors.get(depth >> 1, writer) is value:
                raise Refusal("contains itself; break the cycle, for example with an id")
        writer.ancestors[depth] = value
        start = writer.size
        # A shared part is walked once and counted each time, so a billion laughs take no time.
        known = writer.memo.get((id(value), id(self))) if writer.memo else None
        if known and depth <= known[2]:
            tree = known[0]
            writer.size += known[1]
        else:
            tree = self.dump_parts(value, writer, depth + 1)
            if writer.size - start > _WORTH_REMEMBERING:
                writer.memo[id(value), id(self)] = (tree, writer.size - start, depth, value)
        if writer.size > MAX_BYTES:
            raise too_big()
        return tree

    def dump_parts(self, value: Any, writer: Writer, depth: int) -> Any:
        raise NotImplementedError
