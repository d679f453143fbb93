"""Turns a shape into nodes, with its classes or, in a process that lacks them, without."""

from typing import Any

from axil.codec.choices import ChoiceNode
from axil.codec.containers import ANY, ARRAYS, ArrayNode, DictNode
from axil.codec.nodes import TypeNode
from axil.codec.records import RecordNode
from axil.codec.scalars import SCALARS
from axil.codec.shapes import label
from axil.codec.unions import UnionNode
from axil.codec.wire import Shape


class NodeBuilder:
    def __init__(self, shape: Shape, classes: dict[str, Any] | None) -> None:
        self._defs, self._classes, self._plain = shape["defs"], classes or {}, classes is None
        self._nodes: dict[str, TypeNode] = {}
        self._unions: list[UnionNode] = []
        self.has_decimal = False
        self.root = self._node(shape["type"])
        for union in self._unions:
            union.prepare()

    def _node(self, shape: Any) -> TypeNode:
        if isinstance(shape, str):
            self.has_decimal |= shape == "Decimal"
            return ANY if shape == "Any" else SCALARS[shape]
        match shape["kind"]:
            case "ref":
                return self._nodes.get(shape["to"]) or self._defined(shape["to"])
            case "literal":
                return ChoiceNode(shape, None)
            case "union":
                return self._fill(UnionNode(label(shape)), shape["members"])
            case "dict":
                mapping = DictNode(label(shape), self._plain)
                mapping.key, mapping.item = self._node(shape["key"]), self._node(shape["item"])
                return mapping
            case "tuple":
                array = ArrayNode(label(shape), (tuple,), self._plain)
                array.positions = [self._node(item) for item in shape["items"]]
                return array
        array = ArrayNode(label(shape), tuple(ARRAYS[name] for name in shape["types"]), self._plain)
        array.item = self._node(shape["item"])
        return array

    def _defined(self, ref: str) -> TypeNode:
        shape, cls = self._defs[ref], self._classes.get(ref)
        if shape["kind"] == "enum":
            return self._nodes.setdefault(ref, ChoiceNode(shape, cls))
        if shape["kind"] == "alias":
            # An alias is a union of one member, so that it has a node before its target does.
            alias = self._nodes[ref] = UnionNode(shape["name"])
            return self._fill(alias, [shape["type"]])
        record = self._nodes[ref] = RecordNode(shape, cls)
        record.fields = [(f["name"], f["key"], self._node(f["type"])) for f in shape["fields"]]
        return record

    def _fill(self, union: UnionNode, members: list[Any]) -> UnionNode:
        union.members = [self._node(member) for member in members]
        self._unions.append(union)
        return union
