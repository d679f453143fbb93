"""The base classes of the full walk.

A node stands for one type. It turns a value into a *tree*, which holds only JSON's own types, and
back. msgspec turns trees into bytes. It never sees a user's value unchecked, since it would reduce
subclasses, NaN and tuples in silence.
"""

from typing import Any, Final

from axil.codec.refusals import Refusal, TypeChange, TypeMismatch, too_big, too_deep
from axil.codec.wire import (
    MAX_BYTES,
    MAX_DEPTH,
    SAME,
    TYPE,
    VALUE,
    Source,
    base_name,
    kind_of,
    tag_of,
)

# Remembering a part of fewer bytes than this costs more than writing it again.
_WORTH_REMEMBERING: Final = 512


class Encoding:
    """The state of one encode. `size` never exceeds the bytes that the tree will take."""

    __slots__ = ("ancestors", "loose", "memo", "size")

    def __init__(self, loose: bool = False) -> None:
        self.loose = loose
        self.size = 0
        self.ancestors: dict[int, object] = {}
        self.memo: dict[tuple[int, int], Any] = {}


class Decoding:
    """The state of one decode. `literal` says that the tree has no tag and breaks no limit."""

    __slots__ = ("changes", "converted", "literal", "memo", "source")

    def __init__(self, literal: bool = False, source: Source = SAME) -> None:
        self.literal, self.source = literal, source
        self.changes: list[TypeChange] = []
        """What the JSON shows of a change of type, if its writer's type is not known."""
        self.converted: dict[int, object] = {}
        """The dicts, by id, that were read from objects which had been through a class."""
        self.memo: dict[tuple[int, int], Any] = {}


class TypeNode:
    """Writes and reads the values of one type. `depth` counts the containers around the value."""

    label = "Any"
    types: tuple[type, ...] = ()
    """The exact types of the node's values."""
    kinds: tuple[type, ...] = ()
    """The JSON types that the node writes, apart from tags."""
    verbatim: type | None = None
    """A tree of this type is already the value."""
    named = False
    """Whether the node is a class or an enum, which a stored name must match."""

    def dump(self, value: Any, encoding: Encoding, depth: int) -> Any:
        raise NotImplementedError

    def load(self, tree: Any, decoding: Decoding, depth: int) -> Any:
        raise NotImplementedError

    def mark(self, tree: Any) -> Any:
        """Makes a tree say which member of a union wrote it."""
        return {TYPE: self.label, VALUE: tree}

    def wrong(self, value: object) -> TypeMismatch:
        found = type(value)
        for base in self.types:
            if found is not bool and found is not base and isinstance(value, base):
                return TypeMismatch(
                    f"is {found.__name__}, a subclass of {base.__name__} that would not come back "
                    f"as itself; convert it to {base.__name__}, or declare its own type"
                )
        name = "None" if value is None else found.__name__
        return TypeMismatch(f"is {name}, not {self.label}; change the value or the annotation")

    def check_name(self, name: object) -> None:
        if self.named and base_name(name) != base_name(self.label):
            raise TypeMismatch(
                f"was stored as another class than {self.label}; "
                "keep that class in the union, under its name, until its runs have ended"
            )

    def load_other(self, tree: Any, decoding: Decoding, depth: int) -> Any:
        """Reads a tree that is not in this node's own form: one that a union marked, or none."""
        if type(tree) is dict and VALUE in tree:
            self.check_name(tree.get(TYPE))
            return self.load(tree[VALUE], decoding, depth)
        found = "None" if tree is None else kind_of(tree).__name__
        if tag_of(tree):
            found = "a tagged value of another type"
        raise TypeMismatch(f"holds {found}, not {self.label}; change the data or the annotation")


class ContainerNode(TypeNode):
    """A node whose values have parts. This class enforces the limits on writing."""

    def dump(self, value: Any, encoding: Encoding, depth: int) -> Any:
        if depth:
            if depth >= MAX_DEPTH:
                raise too_deep()
            # As in Floyd's algorithm, a cycle soon meets the ancestor half way up.
            if encoding.ancestors.get(depth >> 1, encoding) is value:
                raise Refusal("contains itself; break the cycle, for example with an id")
        encoding.ancestors[depth] = value
        start = encoding.size
        # A shared part is walked once and counted each time, so a value that expands to
        # billions of items is refused at once.
        known = encoding.memo.get((id(value), id(self))) if encoding.memo else None
        if known and depth <= known[2]:
            tree = known[0]
            encoding.size += known[1]
        else:
            tree = self.dump_parts(value, encoding, depth + 1)
            if encoding.size - start > _WORTH_REMEMBERING:
                encoding.memo[id(value), id(self)] = (tree, encoding.size - start, depth, value)
        if encoding.size > MAX_BYTES:
            raise too_big()
        return tree

    def dump_parts(self, value: Any, encoding: Encoding, depth: int) -> Any:
        raise NotImplementedError
