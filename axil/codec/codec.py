"""The codec's public face: it chooses a quick path, and turns refusals into errors."""

import contextlib
import copy
import functools
from collections.abc import Callable
from typing import Any, Final, Self, TypeVar

import msgspec

from axil.codec.build import NodeBuilder
from axil.codec.fitting import fit
from axil.codec.generated import generated_decoder, generated_encoder, has_quick_form
from axil.codec.nodes import Decoding, Encoding
from axil.codec.plain import is_literal, plain_decoder, plain_encoder, plain_types
from axil.codec.refusals import Refusal, check_moves, too_big, too_deep
from axil.codec.scalars import read_decimal
from axil.codec.shapes import VERSION, ShapeBuilder
from axil.codec.wire import MAX_BYTES, SAME, Decode, Encode, Shape, Source, from_json, to_json
from axil.errors import PayloadError

T = TypeVar("T")

_parse_exactly: Final = msgspec.json.Decoder(float_hook=read_decimal).decode


class Codec:
    """Stores values of one type as JSON, and reads them back equal and of the same types.

    Making one compiles the type, so keep it. It may be shared among threads.
    """

    def __init__(self, annotation: Any = Any) -> None:
        try:
            builder = ShapeBuilder(annotation)
            self._compile(builder.shape, builder.classes)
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
            data: Shape = from_json(shape) if isinstance(shape, str) else copy.deepcopy(shape)
            if data["version"] != VERSION:
                raise PayloadError("the shape comes from another version of axil; upgrade this one")
            codec._compile(data, None)
        except (LookupError, TypeError, Refusal, msgspec.DecodeError):
            raise PayloadError("the shape is malformed; pass a codec's `shape` as it is") from None
        return codec

    def _compile(self, shape: Shape, classes: dict[str, Any] | None) -> None:
        built = NodeBuilder(shape, classes)
        self._shape, self._root, self.has_classes = shape, built.root, bool(classes)
        self._parse = _parse_exactly if built.has_decimal else from_json
        self.quick_encode: Encode = self._write
        """`encode` without the cost of a method call."""
        self.quick_decoder: Callable[[Decode], Decode] = lambda full: full
        """Puts this type's quick path in front of a function that reads all other data."""
        if types := plain_types(built.root):
            self.quick_encode = plain_encoder(types, self._write)
            self.quick_decoder = functools.partial(plain_decoder, types)
        elif has_quick_form(built.root):
            self.quick_encode = generated_encoder(built.root)(self._write)
            self.quick_decoder = generated_decoder(built.root, built.has_decimal)
        self._decode = self.quick_decoder(self._read)
        self.shape_json: str = to_json(shape).decode()
        """The shape as the text that runs store."""

    @property
    def shape(self) -> Shape:
        """The type as JSON-ready data, with the names of classes but not their modules."""
        return copy.deepcopy(self._shape)

    def encode(self, value: Any, what: str = "the value") -> bytes:
        """The stored form of `value`. `what` names it in a `PayloadError`."""
        return self.quick_encode(value, what)

    def coerce(self, value: Any, what: str = "the value") -> bytes:
        """Like `encode`, but also takes the plain-JSON spelling of each part."""
        with contextlib.suppress(PayloadError):
            # A value that fits as it is keeps its meaning: "1" in list[Decimal] | list[str].
            return self.encode(value, what)
        data = self._write(value, what, True)
        # Building the classes now runs their validators, and fixes their defaults for good.
        return self.encode(self.decode(data, what), what) if self.has_classes else data

    def _write(self, value: Any, what: str = "the value", loose: bool = False) -> bytes:
        return _explained(what, self._dump, value, Encoding(loose))

    def _dump(self, value: Any, encoding: Encoding) -> bytes:
        tree = self._root.dump(value, encoding, 0)
        if encoding.size > MAX_BYTES or len(data := to_json(tree)) > MAX_BYTES:
            raise too_big()
        return data

    def fit(self, data: bytes, shape: Shape | str | None, what: str = "the value") -> Any:
        """The value that a codec of another `shape` stored, as this type. It is never changed.

        If the shape is not known, only the changes that show in the data are found.
        """
        if shape is None:
            return self.decode(data, what, Source.UNKNOWN)
        decoding = Decoding(source=Source.EARLIER)
        earlier = _explained(what, cached_codec(shape)._load, data, decoding)
        return _explained(what, fit, earlier, self._root, decoding.converted)

    def decode(self, data: bytes, what: str = "the value", source: Source = SAME) -> Any:
        """A fresh copy of the value that `data` holds. Pass its `source` unless you stored it."""
        return self._decode(data, what, source)

    def _read(self, data: bytes, what: str = "the value", source: Source = SAME) -> Any:
        return _explained(what, self._load, data, Decoding(source=source))

    def _load(self, data: bytes, decoding: Decoding) -> Any:
        data = bytes(data)  # In a driver's memoryview, the search for tags would find none.
        if len(data) > MAX_BYTES:
            raise too_big()
        try:
            tree = self._parse(data)
            decoding.literal = self._parse is from_json and is_literal(data, tree)
            value = self._root.load(tree, decoding, 0)
        except msgspec.DecodeError as error:
            raise Refusal(f"cannot be read as JSON: {error}") from None
        except (UnicodeDecodeError, ArithmeticError):
            reason = "cannot be read as JSON: it is not UTF-8, or a number is too large"
            raise Refusal(reason) from None
        if decoding.changes:
            check_moves(decoding.changes)
        return value


def _explained(what: str, walk: Callable[..., T], *arguments: Any) -> T:
    """Calls `walk`, and turns its refusal into a `PayloadError` about `what`."""
    try:
        return walk(*arguments)
    except Refusal as refusal:
        problem = refusal
    except RecursionError:
        problem = too_deep()
    # The error is raised here so that no exception which holds the data becomes its context.
    raise PayloadError(problem.describe(what))


def cached_codec(shape: Shape | str) -> Codec:
    """Calls `Codec.from_shape`, and keeps the codec for the next value of that shape."""
    return _cached_codec(shape if isinstance(shape, str) else to_json(shape).decode())


_cached_codec: Final = functools.lru_cache(maxsize=512)(Codec.from_shape)
