"""The codec's public face: bytes, errors and the quick path for plain JSON."""

import contextlib
import copy
import functools
from typing import Any, Final, Self

import msgspec

from axil.codec.build import Builder
from axil.codec.containers import ANY, Array, Mapping
from axil.codec.fitting import fit
from axil.codec.plain import is_shallow, is_small_json
from axil.codec.renames import check_moves
from axil.codec.scalars import STR, read_decimal
from axil.codec.shapes import VERSION, Shaper
from axil.codec.unions import Union
from axil.codec.wire import (
    MAX_BYTES,
    MAX_DEPTH,
    PREFIX,
    SAME,
    Node,
    Reader,
    Refusal,
    Shape,
    Source,
    Writer,
    to_json,
    too_big,
    too_deep,
)
from axil.errors import PayloadError

_TAG: Final = b'"' + PREFIX.encode()
_DOLLAR: Final = ord("$")  # an int is found in bytes several times faster than a substring
_parse: Final = msgspec.json.Decoder().decode
_parse_exactly: Final = msgspec.json.Decoder(float_hook=read_decimal).decode


class Codec:
    """Stores values of one type as JSON, and reads them back equal and of the same types.

    Making one compiles the type, so keep it. It may be shared among threads.
    """

    __slots__ = ("_parse", "_plain", "_root", "_shape", "has_classes", "shape_json")

    def __init__(self, annotation: Any = Any) -> None:
        try:
            shaper = Shaper(annotation)
            self._compile(shaper.shape, shaper.classes)
        except Refusal as refusal:
            name = f" {annotation.__name__}" if isinstance(annotation, type) else ""
            raise PayloadError(refusal.describe("the type" + name * bool(refusal.path))) from None
        except RecursionError:
            raise PayloadError("the type expands without end; simplify its generics") from None

    @classmethod
    def from_shape(cls, shape: Shape | str) -> Self:
        """A codec for a process that lacks the classes. It takes and gives plain data for them."""
        codec = cls.__new__(cls)
        try:
            data: Shape = _parse(shape) if isinstance(shape, str) else copy.deepcopy(shape)
            if data["version"] != VERSION:
                raise PayloadError("the shape comes from another version of axil; upgrade this one")
            codec._compile(data, None)
        except (LookupError, TypeError, Refusal, msgspec.DecodeError):
            raise PayloadError("the shape is malformed; pass a codec's `shape` as it is") from None
        return codec

    def _compile(self, shape: Shape, classes: dict[str, Any] | None) -> None:
        built = Builder(shape, classes)
        self._shape, self._root, self.has_classes = shape, built.root, bool(classes)
        self._parse = _parse_exactly if built.has_decimal else _parse
        self._plain = _plain_types(built.root)
        self.shape_json: str = to_json(shape).decode()
        """The shape as the text that runs store."""

    @property
    def shape(self) -> Shape:
        """The type as JSON-ready data, with the names of classes but not their modules."""
        return copy.deepcopy(self._shape)

    def encode(self, value: Any, what: str = "the value") -> bytes:
        """The stored form of `value`. `what` names it in a `PayloadError`."""
        cls = type(value)
        if cls in self._plain and is_small_json(value if cls is dict else [value]):
            try:
                data = to_json(value)
            except UnicodeEncodeError:
                pass  # the full walk finds the place
            else:
                if _DOLLAR not in data or _TAG not in data:
                    return data
        return self._write(value, what, False)

    def coerce(self, value: Any, what: str = "the value") -> bytes:
        """Like `encode`, but also takes the plain-JSON spelling of each part."""
        with contextlib.suppress(PayloadError):
            # A value that fits as it is keeps its meaning: "1" in list[Decimal] | list[str].
            return self.encode(value, what)
        data = self._write(value, what, True)
        # Building the classes now runs their validators, and fixes their defaults for good.
        return self.encode(self.decode(data, what), what) if self.has_classes else data

    def _write(self, value: Any, what: str, loose: bool) -> bytes:
        try:
            writer = Writer(loose)
            tree = self._root.dump(value, writer, 0)
            if writer.size <= MAX_BYTES and len(data := to_json(tree)) <= MAX_BYTES:
                return data
            problem = too_big()
        except Refusal as refusal:
            problem = refusal
        except RecursionError:
            problem = too_deep()
        raise PayloadError(problem.describe(what))

    def fit(self, data: bytes, shape: Shape | str | None, what: str = "the value") -> Any:
        """The value that a codec of another `shape` stored, as this type. It is never changed.

        If the shape is not known, only the changes that show in the data are found.
        """
        if shape is None:
            return self.decode(data, what, Source.UNKNOWN)
        earlier = stand_in(shape).decode(data, what, Source.EARLIER)
        try:
            return fit(earlier, self._root)
        except Refusal as refusal:
            problem = refusal
        except RecursionError:
            problem = too_deep()
        raise PayloadError(problem.describe(what))

    def decode(self, data: bytes, what: str = "the value", source: Source = SAME) -> Any:
        """A fresh copy of the value that `data` holds. Pass its `source` unless you stored it."""
        if type(data) is not bytes:
            data = bytes(data)  # in a driver's memoryview, the search for tags would find none
        try:
            size = len(data)
            if size > MAX_BYTES:
                raise too_big()
            tree = self._parse(data)
            literal = (_DOLLAR not in data or _TAG not in data) and (
                size <= 2 * MAX_DEPTH
                or data.count(b"{") + data.count(b"[") <= MAX_DEPTH
                or is_shallow(tree)
            )
            if literal and type(tree) in self._plain:
                return tree
            reader = Reader(literal and self._parse is _parse, source)
            value = self._root.load(tree, reader, 0)
            if reader.changes:
                check_moves(reader.changes)
            return value
        except Refusal as refusal:
            problem = refusal
        except RecursionError:
            problem = too_deep()
        except msgspec.DecodeError as error:
            problem = Refusal(f"cannot be read as JSON: {error}")
        except (UnicodeDecodeError, ArithmeticError):
            problem = Refusal("cannot be read as JSON: it is not UTF-8, or a number is too large")
        # Raised here so that no exception which holds the data becomes its context.
        raise PayloadError(problem.describe(what))


def stand_in(shape: Shape | str) -> Codec:
    """`Codec.from_shape`, which is kept for the next value of that shape."""
    return _stand_in(shape if isinstance(shape, str) else to_json(shape).decode())


_stand_in: Final = functools.lru_cache(maxsize=512)(Codec.from_shape)


def _plain_types(node: Node) -> frozenset[type]:
    """The types of plain JSON value that `node` takes whole, with nothing to check inside."""
    if node is ANY:
        return frozenset({type(None), bool, int, float, str, list, dict})
    if isinstance(node, Union):
        nothing = frozenset({type(None)} if node.nullable else ())
        return nothing | _plain_types(node.only) if node.only else nothing
    if isinstance(node, Mapping) and node.key in (ANY, STR) and node.item is ANY:
        return frozenset({dict})
    if isinstance(node, Array) and node.types[0] is list and node.item is ANY:
        return frozenset({list})
    return frozenset({node.verbatim} if node.verbatim else ())
