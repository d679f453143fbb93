"""Choices among constants: enums, flags and `Literal`."""

import enum
from typing import Any

from axil.codec.containers import ANY
from axil.codec.earlier import Member, as_marked
from axil.codec.scalars import INT
from axil.codec.wire import VALUE, Misfit, Node, Reader, Shape, Source, Writer, to_json


class Choice(Node):
    """A Literal or an enum, stored by value. Without `cls`, an enum's members are their values."""

    def __init__(self, shape: Shape, cls: Any) -> None:
        self.named, self.cls, self.flag = shape["kind"] == "enum", cls, shape.get("flag", False)
        self.label = shape["name"]
        self.trees = {_identity(tree): tree for tree in shape["values"]}
        values = [ANY.load(tree, Reader(), 0) for tree in shape["values"]]
        self.kinds = (int,) if self.flag else tuple(dict.fromkeys(map(type, shape["values"])))
        self.types = (cls,) if cls else tuple(dict.fromkeys(map(type, values)))
        identities = map(_identity, shape["values"])  # An alias repeats its member's.
        self.members = dict(zip(identities, map(cls, values), strict=True)) if cls else {}
        self.constants: dict[str, Any] = dict(zip(shape.get("names", ()), values, strict=False))
        self.mask = shape.get("mask")  # the bits that a flag may have, unless it keeps any

    def dump(self, value: Any, writer: Writer, depth: int) -> Any:
        if type(value) is self.cls:
            value = value._value_
        elif isinstance(value, enum.Enum) and self.named and self.cls is None:
            value = value.value
        elif (self.cls and not writer.loose) or type(value) not in ANY.by_type:
            raise self.wrong(value)
        tree = ANY.dump(value, writer, depth)
        self._check(tree)
        return tree

    def _check(self, tree: Any) -> Any:
        if self.flag:
            bits = INT.load(tree, Reader(), 0)
            if self.mask is not None and bits & ~int(self.mask, 16):
                raise Misfit(f"has bits that {self.label} does not define; remove them")
        elif (identity := _identity(tree)) in self.trees:
            return identity
        else:
            allowed = ", ".join(to_json(tree).decode() for tree in list(self.trees.values())[:12])
            more = ", ..." if len(self.trees) > 12 else ""
            raise Misfit(f"is not a value of {self.label}; use one of {allowed}{more}")

    def load(self, tree: Any, reader: Reader, depth: int) -> Any:
        if type(tree) is not str:
            if type(tree) is dict and VALUE in tree:
                return as_marked(self.load_other(tree, reader, depth))
            tree = ANY.dump(ANY.load(tree, reader, depth), Writer(), 0)
        identity = self._check(tree)
        if self.members and not self.flag:
            return self.members[identity]
        value = ANY.load(tree, Reader(), depth)
        if reader.source is Source.EARLIER and self.named:
            return Member(self, value)
        return self.cls(value) if self.cls else value


def _identity(tree: Any) -> str | bytes:
    """Tells apart the constants that Python holds equal, such as 1, 1.0 and True."""
    return tree if type(tree) is str else to_json(tree)
