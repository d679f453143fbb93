"""The quick path for plain JSON under a type that takes it whole, such as `dict[str, Any]`."""

import re
from typing import Any, Final

from axil.codec.containers import ANY, ArrayNode, DictNode
from axil.codec.nodes import TypeNode
from axil.codec.scalars import STR
from axil.codec.unions import UnionNode
from axil.codec.wire import (
    MAX_BYTES,
    MAX_DEPTH,
    PREFIX,
    SAME,
    Decode,
    Encode,
    Source,
    from_json,
    to_json,
)

# An int is found in bytes several times faster than a substring or a pattern.
_DOLLAR, _BACKSLASH = b"$\\"
_TAG: Final = b'"' + PREFIX.encode()
_ESCAPED_ASCII: Final = re.compile(rb"\\u00[2-7]")

# Together with at most MAX_DEPTH containers, these keep the output well under the size limit.
_MAX_ITEMS: Final = 2000
_MAX_CHARACTERS: Final = 1 << 20
# Each level takes two brackets, so JSON of this length cannot be too deep.
_ALWAYS_SHALLOW: Final = 2 * MAX_DEPTH


def plain_types(node: TypeNode) -> frozenset[type]:
    """The types of plain JSON value that `node` takes whole, with nothing to check inside."""
    if node is ANY:
        return frozenset({type(None), bool, int, float, str, list, dict})
    if isinstance(node, UnionNode):
        inner = plain_types(node.only) if node.only else frozenset()
        return inner | {type(None)} if inner and node.nullable else inner
    if isinstance(node, DictNode) and node.key in (ANY, STR) and node.item is ANY:
        return frozenset({dict})
    if isinstance(node, ArrayNode) and node.types[0] is list and node.item is ANY:
        return frozenset({list})
    return frozenset({node.verbatim} if node.verbatim else ())


def plain_encoder(types: frozenset[type], full: Encode) -> Encode:
    """Passes a value to msgspec if msgspec keeps all of it exactly and it is far from any limit."""

    def encode(value: Any, what: str = "the value") -> bytes:
        cls = type(value)
        if cls not in types:
            return full(value, what)
        characters = 0
        pending: list[Any] = [value if cls is dict else [value]]
        for items in pending:
            if len(items) > _MAX_ITEMS:
                return full(value, what)
            keyed = type(items) is dict
            for item in items:
                if keyed:
                    if type(item) is not str:
                        return full(value, what)
                    characters += len(item)
                    item = items[item]
                cls = type(item)
                if cls is str:
                    characters += len(item)
                elif cls is int:
                    if item.bit_length() > 64:
                        return full(value, what)
                elif (cls is dict or cls is list) and len(pending) < MAX_DEPTH:
                    pending.append(item)
                # Subtracting a float from itself gives zero, unless it is NaN or infinite.
                elif not (item is None or cls is bool or (cls is float and item - item == 0.0)):
                    return full(value, what)
        if characters < _MAX_CHARACTERS:
            try:
                data = to_json(value)
                if _DOLLAR not in data or _TAG not in data:
                    return data
            except UnicodeEncodeError:
                pass  # The full walk finds the lone surrogate.
        return full(value, what)

    return encode


def plain_decoder(types: frozenset[type], full: Decode) -> Decode:
    """Returns the parsed JSON as it is, if it has no tag and breaks no limit."""

    def decode(data: bytes, what: str = "the value", source: Source = SAME) -> Any:
        if (
            type(data) is bytes
            and (size := len(data)) <= MAX_BYTES
            and ((_DOLLAR not in data and _BACKSLASH not in data) or not may_have_tag(data))
        ):
            try:
                tree = from_json(data)
                if type(tree) in types and (size <= _ALWAYS_SHALLOW or is_literal(data, tree)):
                    return tree
            except (ValueError, RecursionError):
                pass  # The full walk says what is wrong.
        return full(data, what, source)

    return decode


def may_have_tag(data: bytes) -> bool:
    """Whether JSON may have a reserved key, which another program could spell with escapes."""
    return (_DOLLAR in data and _TAG in data) or (
        _BACKSLASH in data and _ESCAPED_ASCII.search(data) is not None
    )


def is_literal(data: bytes, tree: Any = None) -> bool:
    """Whether JSON has no tag and keeps to the limit on nesting. `tree` saves parsing it again."""
    if may_have_tag(data):
        return False
    if len(data) <= _ALWAYS_SHALLOW or data.count(b"{") + data.count(b"[") <= MAX_DEPTH:
        return True
    level: list[Any] = [[from_json(data) if tree is None else tree]]
    for _ in range(MAX_DEPTH + 1):
        level = [
            item
            for items in level
            for item in (items.values() if isinstance(items, dict) else items)
            if type(item) is dict or type(item) is list
        ]
        if not level:
            return True
    return False
