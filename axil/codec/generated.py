"""The quick path for typed values: one function to encode and one to decode, written for a type.

The functions know only the usual form of each part, such as an instance that has all its fields
and nothing else. They refuse nothing. At any surprise they pass the whole value to the full walk,
which stores it or says what is wrong. A part whose type has no quick form, such as a union of
classes, goes to its own node.

To encode, Python checks each exact type, since msgspec would take a subclass. To decode, msgspec
checks the JSON against structs that mirror the type, and Python moves the fields into instances.
msgspec never sees the user's classes, because it would run their validators again.

The source holds no text of the user's but field names that are identifiers, and quoted keys.
"""

import contextlib
import functools
import keyword
import re
from collections.abc import Callable, Iterator
from typing import Annotated, Any, Final
from uuid import UUID

import msgspec

from axil.codec.choices import ChoiceNode
from axil.codec.classes import CACHED_HASH, UNSET, AttrsModel, PydanticModel
from axil.codec.containers import ArrayNode, DictNode
from axil.codec.nodes import Decoding, Encoding, TypeNode
from axil.codec.plain import is_literal, may_have_tag
from axil.codec.records import RecordNode
from axil.codec.scalars import STR, ConstantNode, TextNode, read_decimal
from axil.codec.unions import UnionNode
from axil.codec.wire import MAX_BYTES, PREFIX, SAME, STATE, Decode, Encode, Source, to_json

# Parts beyond these limits go to their nodes. Python compiles at most 20 nested blocks, and a
# class is written out again at each place where it is used.
_MAX_LEVELS: Final = 12
_MAX_LINES: Final = 1500
# The encoder gives up at this size, so that a part which is shared a billion times takes no time.
_MAX_SIZE: Final = 1 << 22
_ITEM_SIZE: Final = 64

_SIMPLE_KEY: Final = re.compile(r"[\w .:@/-]+")
_UnreservedKey: Final[Any] = Annotated[str, msgspec.Meta(pattern=f"^(?!{re.escape(PREFIX)})")]


class _NoState(msgspec.Struct, forbid_unknown_fields=True):
    pass


class _UnsetFields(msgspec.Struct, forbid_unknown_fields=True):
    names: tuple[str, ...] = msgspec.field(default=(), name=UNSET)


def has_quick_form(node: TypeNode) -> bool:
    """Whether code can be written for the node itself. Its parts are judged one by one."""
    match node:
        case UnionNode():
            return node.only is not None and has_quick_form(node.only)
        case ChoiceNode():
            return not node.flag and node.kinds in ((str,), (int,))
        case ArrayNode():
            return node.positions is None
        case DictNode():
            return node.key is STR
        case RecordNode(model=model):
            if model is None or model.open or model.slots:
                return False
            if isinstance(model, PydanticModel) and (
                model.cls.__private_attributes__ or model.cls.__pydantic_root_model__
            ):
                return False
            return all(
                name.isascii()
                and name.isidentifier()
                and not keyword.iskeyword(name)
                and _SIMPLE_KEY.fullmatch(key)
                for name, key, _ in node.fields
            )
    return isinstance(node, ConstantNode | TextNode)


_compile: Final = functools.lru_cache(maxsize=512)(compile)


class _Function:
    """The body of a function that is being written, and the objects that it refers to."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self.globals: dict[str, Any] = {}
        self.uses_nodes = False
        self.enclosing: list[TypeNode] = []
        self._indent = self._variables = 0

    def add(self, line: str) -> None:
        self.lines.append("    " * self._indent + line)

    @contextlib.contextmanager
    def block(self, header: str) -> Iterator[None]:
        self.add(header)
        self._indent += 1
        yield
        self._indent -= 1

    def variable(self, expression: str | None = None) -> str:
        self._variables += 1
        name = f"v{self._variables}"
        if expression:
            self.add(f"{name} = {expression}")
        return name

    def refer(self, target: Any) -> str:
        name = f"g{len(self.globals)}"
        self.globals[name] = target
        return name

    def inlines(self, node: TypeNode) -> bool:
        """Whether to write the node out here. If not, the caller must write a call to it."""
        fits = max(self._indent, len(self.enclosing)) < _MAX_LEVELS and len(self.lines) < _MAX_LINES
        inlined = fits and node not in self.enclosing and has_quick_form(node)
        self.uses_nodes |= not inlined
        return inlined

    def define(self, template: str, **names: Any) -> Callable[[Any], Any]:
        """Runs the template, with the body in its place, and returns its function `bind`."""
        source = template.replace("BODY", ("\n" + " " * 12).join(self.lines))
        scope = self.globals | names
        exec(_compile(source, "<axil.codec.generated>", "exec"), scope)
        return scope["bind"]  # type: ignore[no-any-return]


_ENCODE: Final = """
def bind(full):
    def encode(value, what="the value"):
        try:
            size = 0
            encoding = Encoding() if uses_nodes else None
            BODY
        except Exception:
            pass
        return full(value, what)
    return encode
"""


class _Encoder(_Function):
    def require(self, condition: str) -> None:
        self.add(f"if not ({condition}): raise ValueError")

    @contextlib.contextmanager
    def loop(self, header: str) -> Iterator[None]:
        with self.block(header):
            self.require(f"(size := size + {_ITEM_SIZE}) < {_MAX_SIZE}")
            yield

    def dump(self, node: TypeNode, value: str, depth: int) -> str:
        """Writes the checks of the variable `value`, and returns an expression for its tree."""
        if not self.inlines(node):
            return self.variable(f"{self.refer(node.dump)}({value}, encoding, {depth})")
        if isinstance(node, UnionNode):
            assert node.only is not None
            if not node.nullable:
                return self.dump(node.only, value, depth)
            tree = self.variable("None")
            with self.block(f"if {value} is not None:"):
                self.add(f"{tree} = {self.dump(node.only, value, depth)}")
            return tree
        cls = node.types[0]
        if cls is float:
            finite = f"type({value}) is float and {value} - {value} == 0.0"
            self.require(f"{finite} or type({value}) is int and {value}.bit_length() <= 64")
            return value
        self.require(f"type({value}) is {self.refer(cls)}")
        if isinstance(node, ArrayNode | DictNode | RecordNode):
            self.enclosing.append(node)
            tree = self._parts(node, value, depth + 1)
            self.enclosing.pop()
            return tree
        if isinstance(node, ChoiceNode):
            if node.cls:  # An id is quicker to hash than a member.
                trees = {id(member): node.trees[key] for key, member in node.members.items()}
                return self.variable(f"{self.refer(trees)}[id({value})]")
            self.require(f"{value} in {self.refer(set(node.trees.values()))}")
        elif cls is int:
            self.require(f"{value}.bit_length() <= 64")
        elif cls is str:
            self.add(f"size += len({value})")
        elif isinstance(node, TextNode) and cls is not UUID:  # msgspec writes a UUID as `str` does.
            value = self.variable(f"{self.refer(node.write)}({value})")
            self.add(f"size += len({value})")
        return value

    def _parts(self, node: ArrayNode | DictNode | RecordNode, value: str, depth: int) -> str:
        if isinstance(node, RecordNode):
            return self._record(node, value, depth)
        item = self.variable()
        if isinstance(node, DictNode):
            tree, key = self.variable("{}"), self.variable()
            with self.loop(f"for {key}, {item} in {value}.items():"):
                self.require(f"type({key}) is str and not {key}.startswith({PREFIX!r})")
                self.add(f"size += len({key})")
                self.add(f"{tree}[{key}] = {self.dump(node.item, item, depth)}")
            return tree
        tree = self.variable("[]")
        with self.loop(f"for {item} in {value}:"):
            self.add(f"{tree}.append({self.dump(node.item, item, depth)})")
        if node.types[0] in (set, frozenset):
            self.require_small()
            self.add(f"{tree}.sort(key=to_json)")
        return tree

    def require_small(self) -> None:
        self.require(f"(size + encoding.size if encoding else size) < {_MAX_SIZE}")

    def _record(self, node: RecordNode, value: str, depth: int) -> str:
        model = node.model
        assert model is not None
        if model.has_dict:
            self.require(f"{self.refer((model.names | model.caches).issuperset)}({value}.__dict__)")
        entries = [
            f"{key!r}: {self.dump(part, self.variable(f'{value}.{name}'), depth)}"
            for name, key, part in node.fields
        ]
        if model.hooked:
            entries.append(f"{STATE!r}: {{}}")
        tree = self.variable(f"{{{', '.join(entries)}}}")
        if isinstance(model, PydanticModel):
            self.require(f"not ({value}.__pydantic_extra__ or {value}.__pydantic_private__)")
            unset = self.variable(f"{self.refer(model.names)} - {value}.__pydantic_fields_set__")
            self.add(f"if {unset}: {tree}[{STATE!r}] = {{{UNSET!r}: sorted({unset})}}")
        return tree


def generated_encoder(root: TypeNode) -> Callable[[Encode], Encode]:
    """Returns a function that takes the full walk, and puts the quick path in front of it."""
    code = _Encoder()
    tree = code.dump(root, "value", 0)
    code.require_small()
    code.add(f"if len(data := to_json({tree})) <= {MAX_BYTES}: return data")
    return code.define(_ENCODE, Encoding=Encoding, to_json=to_json, uses_nodes=code.uses_nodes)


# JSON from a message is read like stored JSON if it has no tag, since it then claims nothing. A
# class with code to run needs the tag of its state here, so it goes to the full walk.
_DECODE: Final = f"""
def bind(full):
    def decode(data, what="the value", source=SAME):
        if type(data) is not bytes or len(data) > {MAX_BYTES} or not (
            source is SAME or source in MESSAGES and not may_have_tag(data)
        ):
            return full(data, what, source)
        try:
            tree = parse(data)
            BODY
        except Exception:
            pass
        return full(data, what, source)
    return decode
"""


class _Decoder(_Function):
    def __init__(self, has_decimal: bool) -> None:
        super().__init__()
        self._has_decimal = has_decimal

    def load(self, node: TypeNode, tree: str, depth: int) -> tuple[Any, str]:
        """Returns the type that msgspec is to parse `tree` as, and an expression for the value."""
        if not self.inlines(node):
            return Any, self.variable(f"{self.refer(node.load)}({tree}, decoding, {depth})")
        if isinstance(node, UnionNode):
            assert node.only is not None
            if not node.nullable:
                return self.load(node.only, tree, depth)
            value = self.variable(tree)
            with self.block(f"if {value} is not None:"):
                mirror, loaded = self.load(node.only, value, depth)
                self.add(f"{value} = {loaded}")
            return mirror | None, value
        if isinstance(node, ArrayNode | DictNode | RecordNode):
            self.enclosing.append(node)
            found = self._parts(node, tree, depth + 1)
            self.enclosing.pop()
            return found
        if isinstance(node, ChoiceNode):
            values = {item: node.members.get(key, item) for key, item in node.trees.items()}
            return node.kinds[0], f"{self.refer(values)}[{tree}]"
        cls = node.types[0]
        if cls is float:
            if self._has_decimal:  # The number is then parsed as a Decimal, which has its limits.
                return Any, f"{self.refer(node.load)}({tree}, None, {depth})"
            return int | float, tree
        if isinstance(node, TextNode) and cls not in (int, UUID):
            return str, f"{self.refer(node.read)}({tree})"
        return cls, tree

    def _parts(
        self, node: ArrayNode | DictNode | RecordNode, tree: str, depth: int
    ) -> tuple[Any, str]:
        if isinstance(node, RecordNode):
            return self._record(node, tree, depth)
        start, keyed = len(self.lines), isinstance(node, DictNode)
        value, key, item = self.variable("{}" if keyed else "[]"), self.variable(), self.variable()
        header = f"for {key}, {item} in {tree}.items():" if keyed else f"for {item} in {tree}:"
        with self.block(header):
            mirror, loaded = self.load(node.item, item, depth)
            self.add(f"{value}[{key}] = {loaded}" if keyed else f"{value}.append({loaded})")
        if loaded == item:  # msgspec has made the items already.
            del self.lines[start:]
            value = tree
        if keyed:
            return dict[_UnreservedKey, mirror], value  # type: ignore[valid-type]
        if node.types[0] is not list:
            value = f"{self.refer(node.types[0])}({value})"
        return list[mirror], value  # type: ignore[valid-type]

    def _record(self, node: RecordNode, tree: str, depth: int) -> tuple[Any, str]:
        model, cls = node.model, node.cls
        assert model is not None
        fields: list[Any] = []
        keys, values = {"state": STATE}, {}
        for position, (name, key, part) in enumerate(node.fields):
            mirror, values[name] = self.load(part, f"{tree}.f{position}", depth)
            fields.append((f"f{position}", mirror))
            keys[f"f{position}"] = key
        instance = self.variable(f"{self.refer(cls.__new__)}({self.refer(cls)})")
        if isinstance(model, PydanticModel):
            default = () if model.hooked else (msgspec.field(default_factory=_UnsetFields),)
            fields.append(("state", _UnsetFields, *default))
            given = self.variable(f"{self.refer(set(model.names))}.difference({tree}.state.names)")
            values = {
                "__dict__": "{" + ", ".join(f"{n!r}: {v}" for n, v in values.items()) + "}",
                "__pydantic_fields_set__": given,
                "__pydantic_extra__": "None",
                "__pydantic_private__": "None",
            }
        elif model.hooked:
            fields.append(("state", _NoState))
        if isinstance(model, AttrsModel) and model.caches_hash:
            values[CACHED_HASH] = "None"
        for name, value in values.items():
            descriptor: Any = next((vars(c)[name] for c in cls.__mro__ if name in vars(c)), None)
            if cls.__setattr__ is object.__setattr__:
                self.add(f"{instance}.{name} = {value}")
            elif hasattr(descriptor, "__set__"):
                self.add(f"{self.refer(descriptor.__set__)}({instance}, {value})")
            else:
                self.add(f"{instance}.__dict__[{name!r}] = {value}")
        options: Any = {"rename": keys, "forbid_unknown_fields": True, "gc": False}
        return msgspec.defstruct("Mirror", fields, **options), instance


def generated_decoder(root: TypeNode, has_decimal: bool) -> Callable[[Decode], Decode]:
    """Returns a function that takes the full walk, and puts the quick path in front of it."""
    code = _Decoder(has_decimal)
    mirror, value = code.load(root, "tree", 0)
    code.add(f"return {value}")
    if code.uses_nodes:
        code.lines.insert(0, f"decoding = Decoding({not has_decimal} and is_literal(data), source)")
    return code.define(
        _DECODE,
        parse=msgspec.json.Decoder(mirror, float_hook=read_decimal if has_decimal else None).decode,
        is_literal=is_literal,
        Decoding=Decoding,
        SAME=SAME,
        may_have_tag=may_have_tag,
        MESSAGES=(Source.OUTSIDE, Source.ECHO),
    )
