"""Choices among constants: enums, flags and `Literal`."""

import enum
from typing import Any

from axil.codec.containers import ANY
from axil.codec.earlier import StoredMember, as_marked
from axil.codec.nodes import Decoding, Encoding, TypeNode
from axil.codec.refusals import TypeMismatch
from axil.codec.scalars import INT
from axil.codec.wire import VALUE, Shape, Source, to_json


class ChoiceNode(TypeNode):
    """A Literal or an enum, stored by value. Without `cls`, an enum's members are their values."""

    def __init__(self, shape: Shape, cls: Any) -> None:
        self.named, self.cls, self.flag = shape["kind"] == "enum", cls, shape.get("flag", False)
        self.label = shape["name"]
        self.trees = {_identity(tree): tree for tree in shape["values"]}
        values = [ANY.load(tree, Decoding(), 0) for tree in shape["values"]]
        self.kinds = (int,) if self.flag else tuple(dict.fromkeys(map(type, shape["values"])))
        self.types = (cls,) if cls else tuple(dict.fromkeys(map(type, values)))
        identities = map(_identity, shape["values"])  # An alias repeats its member's.
        self.members = dict(zip(identities, map(cls, values), strict=True)) if cls else {}
        self.constants: dict[str, Any] = dict(zip(shape.get("names", ()), values, strict=False))
        self.mask = shape.get("mask")  # A flag may have only these bits, unless it keeps any.

    def dump(self, value: Any, encoding: Encoding, depth: int) -> Any:
        if type(value) is self.cls:
            value = value._value_
        elif isinstance(value, enum.Enum) and self.named and self.cls is None:
            value = value.value
        elif (self.cls and not encoding.loose) or type(value) not in ANY.by_type:
            raise self.wrong(value)
        tree = ANY.dump(value, encoding, depth)
        self._check(tree)
        return tree

    def _check(self, tree: Any) -> Any:
        if self.flag:
            bits = INT.load(tree, Decoding(), 0)
            if self.mask is not None and bits & ~int(self.mask, 16):
                raise TypeMismatch(f"has bits that {self.label} does not define; remove them")
        elif (identity := _identity(tree)) in self.trees:
            return identity
        else:
            allowed = ", ".join(to_json(tree).decode() for tree in list(self.trees.values())[:12])
            more = ", ..." if len(self.trees) > 12 else ""
            raise TypeMismatch(f"is not a value of {self.label}; use one of {allowed}{more}")

    def load(self, tree: Any, decoding: Decoding, depth: int) -> Any:
        if type(tree) is not str:
            if type(tree) is dict and VALUE in tree:
                return as_marked(self.load_other(tree, decoding, depth))
            tree = ANY.dump(ANY.load(tree, decoding, depth), Encoding(), 0)
        identity = self._check(tree)
        if self.members and not self.flag:
            return self.members[identity]
        value = ANY.load(tree, Decoding(), depth)
        if decoding.source is Source.EARLIER and self.named:
            return StoredMember(self, value)
        return self.cls(value) if self.cls else value


def _identity(tree: Any) -> str | bytes:
    """Tells apart the constants that Python holds equal, such as 1, 1.0 and True."""
    return tree if type(tree) is str else to_json(tree)
