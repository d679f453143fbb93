"""Turns a shape into nodes. The classes are optional, so one path serves both kinds of codec."""

from typing import Any

from axil.codec.choices import Choice
from axil.codec.containers import ANY, ARRAYS, Array, Mapping
from axil.codec.records import Record
from axil.codec.scalars import SCALARS
from axil.codec.shapes import label
from axil.codec.unions import Union
from axil.codec.wire import Node, Shape


class Builder:
    def __init__(self, shape: Shape, classes: dict[str, Any] | None) -> None:
        self._defs, self._classes, self._plain = shape["defs"], classes or {}, classes is None
        self._nodes: dict[str, Node] = {}
        self._unions: list[Union] = []
        self.has_decimal = False
        self.root = self._node(shape["type"])
        for union in self._unions:
            union.prepare()

    def _node(self, shape: Any) -> Node:
        if isinstance(shape, str):
            self.has_decimal |= shape == "Decimal"
            return ANY if shape == "Any" else SCALARS[shape]
        match shape["kind"]:
            case "ref":
                return self._nodes.get(shape["to"]) or self._defined(shape["to"])
            case "literal":
                return Choice(shape, None)
            case "union":
                return self._fill(Union(label(shape)), shape["members"])
            case "dict":
                mapping = Mapping(label(shape), self._plain)
                mapping.key, mapping.item = self._node(shape["key"]), self._node(shape["item"])
                return mapping
            case "tuple":
                array = Array(label(shape), (tuple,), self._plain)
                array.positions = [self._node(item) for item in shape["items"]]
                return array
        array = Array(label(shape), tuple(ARRAYS[name] for name in shape["types"]), self._plain)
        array.item = self._node(shape["item"])
        return array

    def _defined(self, ref: str) -> Node:
        shape, cls = self._defs[ref], self._classes.get(ref)
        if shape["kind"] == "enum":
            return self._nodes.setdefault(ref, Choice(shape, cls))
        if shape["kind"] == "alias":
            # A union of one, so that there is a node to refer to before its target exists.
            alias = self._nodes[ref] = Union(shape["name"])
            return self._fill(alias, [shape["type"]])
        record = self._nodes[ref] = Record(shape, cls)
        record.fields = [(f["name"], f["key"], self._node(f["type"])) for f in shape["fields"]]
        return record

    def _fill(self, union: Union, members: list[Any]) -> Union:
        union.members = [self._node(member) for member in members]
        self._unions.append(union)
        return union
