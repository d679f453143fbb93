"""Lists, tuples, sets and dicts, and `Any`, which is made of them."""

from collections.abc import Iterable
from decimal import Decimal
from itertools import repeat
from typing import Any, Final

from axil.codec.nodes import ContainerNode, Decoding, Encoding, TypeNode
from axil.codec.refusals import Refusal, TypeMismatch, key_path, too_big, too_deep
from axil.codec.scalars import SCALARS, STR, TextNode
from axil.codec.wire import (
    MAX_BYTES,
    MAX_DEPTH,
    PAIRS,
    PREFIX,
    STATE,
    TYPE,
    VALUE,
    Source,
    tag_of,
    to_json,
)

ARRAYS: Final[dict[str, type]] = {cls.__name__: cls for cls in (list, tuple, set, frozenset)}
_ARRAY_TAGS: Final[dict[Any, type]] = {
    PREFIX + name: cls for name, cls in ARRAYS.items() if cls is not list
}


class ArrayNode(ContainerNode):
    """A collection of one of `types`. The first is a bare array, and the others are tagged."""

    kinds = (list,)
    item: TypeNode
    positions: list[TypeNode] | None = None  # Only a tuple of fixed length has these.

    def __init__(self, label: str, types: tuple[type, ...], plain: bool = False) -> None:
        self.label, self.types, self.plain = label, types, plain

    def nodes(self, count: int) -> Iterable[TypeNode]:
        if self.positions is None:
            return repeat(self.item)
        if count != len(self.positions):
            raise TypeMismatch(f"has {count} items, but {self.label} has {len(self.positions)}")
        return self.positions

    def dump_parts(self, value: Any, encoding: Encoding, depth: int) -> Any:
        cls = type(value)
        if cls not in self.types:
            # Without their class, the members of a set may be dicts, which only a list can hold.
            if not (cls is list and (encoding.loose or (self.plain and self._item_is_class()))):
                raise self.wrong(value)
            cls = self.types[0]
        encoding.size += len(value) + 1
        if encoding.size + len(value) > MAX_BYTES:
            raise too_big()
        tree: list[Any] = []
        nodes = self.nodes(len(value))
        try:
            for node, item in zip(nodes, value, strict=False):
                tree.append(node.dump(item, encoding, depth))
        except Refusal as refusal:
            refusal.path.append(f"[{len(tree)}]")
            raise
        if (cls is set or cls is frozenset) and encoding.size <= MAX_BYTES:
            tree.sort(key=to_json)  # Equal sets must give equal bytes in every process.
        return tree if cls is self.types[0] else {PREFIX + cls.__name__: tree}

    def _item_is_class(self) -> bool:
        return self.types[0] is not tuple and dict in self.item.kinds

    def load(self, tree: Any, decoding: Decoding, depth: int) -> Any:
        cls = self.types[0]
        if type(tree) is not list:
            tag = tag_of(tree)
            if tag not in _ARRAY_TAGS or type(tree[tag]) is not list:
                return self.load_other(tree, decoding, depth)
            tree = tree[tag]
            if _ARRAY_TAGS[tag] in self.types:
                cls = _ARRAY_TAGS[tag]
        if depth >= MAX_DEPTH:
            raise too_deep()
        depth += 1
        items: list[Any] = []
        nodes = self.nodes(len(tree))
        try:
            for node, item in zip(nodes, tree, strict=False):
                part = item if type(item) is node.verbatim else node.load(item, decoding, depth)
                items.append(part)
        except Refusal as refusal:
            refusal.path.append(f"[{len(items)}]")
            raise
        try:
            value = items if cls is list else cls(items)
        except TypeError:
            if self.plain:
                return items
            raise TypeMismatch(
                f"holds an item that cannot be hashed, so is no {self.label}"
            ) from None
        if len(value) != len(items) and decoding.source is Source.UNKNOWN:
            raise TypeMismatch(
                f"has equal items, of which {self.label} would keep one; keep the old type"
            )
        return value

    def mark(self, tree: Any) -> Any:
        return {PREFIX + self.types[0].__name__: tree} if type(tree) is list else tree


class DictNode(ContainerNode):
    """A dict. It is written as an object if every key has a string form, and else as pairs."""

    types = kinds = (dict,)
    key: TypeNode
    item: TypeNode

    def __init__(self, label: str, plain: bool = False) -> None:
        self.label, self.plain = label, plain

    def dump_parts(self, value: Any, encoding: Encoding, depth: int) -> Any:
        if type(value) is not dict:
            raise self.wrong(value)
        encoding.size += 2 * len(value) + 1
        if encoding.size + 2 * len(value) > MAX_BYTES:
            raise too_big()
        numbered = self.key.kinds == (int,)
        spelt = numbered and encoding.loose
        dump_key, dump_item = self.key.dump, self.item.dump
        pairs: list[Any] = []
        as_object = True
        for key, item in value.items():
            part = "(key)"
            try:
                name = dump_key(_number(key) if spelt else key, encoding, depth)
                part = ""
                pairs.append((name, dump_item(item, encoding, depth)))
            except Refusal as refusal:
                refusal.path.append(key_path(key, len(pairs)) + part)
                raise
            if type(name) is str:
                if name.startswith(PREFIX):
                    as_object = False
            elif not (numbered and type(name) is int):
                as_object = False
        if not as_object:
            return {PAIRS: [list(pair) for pair in pairs]}
        tree = {str(name): item for name, item in pairs} if numbered else dict(pairs)
        if len(tree) != len(pairs):
            raise TypeMismatch("has two keys that are written alike; remove one")
        return tree

    def load(self, tree: Any, decoding: Decoding, depth: int) -> Any:
        if type(tree) is not dict or VALUE in tree:
            return self.load_other(tree, decoding, depth)
        if depth >= MAX_DEPTH:
            raise too_deep()
        pairs: Any = tree.items()
        tag = tag_of(tree)
        if tag == PAIRS:
            pairs = tree[PAIRS]
            if type(pairs) is not list or any(type(p) is not list or len(p) != 2 for p in pairs):
                raise TypeMismatch(f"has a {PAIRS} tag that holds no list of pairs")
        elif tag in TAGGED:
            return self.load_other(tree, decoding, depth)
        elif TYPE in tree or STATE in tree:
            pairs = [pair for pair in pairs if pair[0] != TYPE and pair[0] != STATE]
        elif self.key.kinds == (int,):
            pairs = [(_number(key), item) for key, item in pairs]
        depth += 1
        keys, items = self.key, self.item
        loaded: list[Any] = []
        try:
            for key, item in pairs:
                name = key if type(key) is keys.verbatim else keys.load(key, decoding, depth)
                part = item if type(item) is items.verbatim else items.load(item, decoding, depth)
                loaded.append((name, part))
        except Refusal as refusal:
            refusal.path.append(key_path(key, len(loaded)))
            raise
        try:
            value = dict(loaded)
        except TypeError:
            if self.plain:
                return loaded
            raise TypeMismatch(
                f"holds a key that cannot be hashed, so is no {self.label}"
            ) from None
        if len(value) != len(loaded):
            if self.plain and tag == PAIRS:
                return loaded
            raise TypeMismatch(f"has two keys that are equal as {keys.label}; remove one")
        if STATE in tree:
            decoding.converted[id(value)] = value
        return value


def _number(key: Any) -> Any:
    """Returns the int that a key spells. Any other key is left for its node to refuse."""
    try:
        return int(key) if type(key) is str else key
    except ValueError:
        return key


class AnyNode(TypeNode):
    """The node for `Any`. The value's own type picks another node, and a tag records that."""

    verbatim = str

    def __init__(self) -> None:
        self.array = ArrayNode("list", tuple(ARRAYS.values()), plain=True)
        self.mapping = DictNode("dict", plain=True)
        self.array.item = self.mapping.key = self.mapping.item = self
        nodes = [*SCALARS.values(), self.array, self.mapping]
        self.by_type = {cls: node for node in nodes for cls in node.types}
        self.by_tag: dict[str | None, TypeNode] = dict.fromkeys(_ARRAY_TAGS, self.array)
        self.by_tag.update({node.tag: node for node in nodes if isinstance(node, TextNode)})
        self.needs_tag = {node for node in nodes if node.kinds == (str,) and node is not STR}

    def dump(self, value: Any, encoding: Encoding, depth: int) -> Any:
        if type(value) is str and value.isascii():
            encoding.size += len(value) + 2
            return value
        node = self.by_type.get(type(value))
        if node is None:
            base = next((cls for cls in self.by_type if isinstance(value, cls)), None)
            raise TypeMismatch(
                f"is {type(value).__name__}, which cannot be stored under Any; convert it to "
                f"{base.__name__ if base else 'plain data'}, or annotate it if it is an enum, a "
                "NamedTuple, a dataclass, an attrs class or a pydantic model"
            )
        tree = node.dump(value, encoding, depth)
        return node.mark(tree) if node in self.needs_tag else tree

    def load(self, tree: Any, decoding: Decoding, depth: int) -> Any:
        if decoding.literal:
            return tree
        cls = type(tree)
        if cls is dict:
            if VALUE in tree:
                return self.load_other(tree, decoding, depth)
            return self.by_tag.get(tag_of(tree), self.mapping).load(tree, decoding, depth)
        if cls is list:
            return self.array.load(tree, decoding, depth)
        return self.by_type[float].load(tree, decoding, depth) if cls is Decimal else tree


ANY: Final = AnyNode()
TAGGED: Final[dict[str | None, type]] = {
    **{tag: node.types[0] for tag, node in ANY.by_tag.items()},
    **_ARRAY_TAGS,
    PAIRS: dict,
}
