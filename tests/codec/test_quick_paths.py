"""The quick paths must give what the full walk gives, for good values and for bad ones."""

import dataclasses
import decimal
import enum
import json
import random
from collections import OrderedDict
from collections.abc import Sequence
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from typing import Annotated, Any, Literal
from uuid import UUID
from zoneinfo import ZoneInfo

import attrs
import pydantic
import pytest

from axil.codec import MAX_BYTES, Codec, Source
from axil.codec.stored import PlaceCodec, wrap
from axil.errors import PayloadError

Color = enum.Enum("Color", {"RED": "red", "CRIMSON": "red", "BLUE": "blue"})
Rank = enum.IntEnum("Rank", {"ONE": 1, "TWO": 2})
Bits = enum.Flag("Bits", ["A", "B"])
Word = enum.StrEnum("Word", ["a"])
NOON = datetime(2030, 11, 3, 1, 30, 0, 120000)
ZONES = [None, UTC, timezone(timedelta(seconds=-61)), ZoneInfo("America/New_York")]
LEAVES = [
    (None, [None]),
    (bool, [True, False]),
    (int, [0, -7, 2**63, -(2**64), 2**70, 2**3000]),
    (float, [1.5, -0.0, 3, 1e300, 5e-324, 2**70, float("nan"), float("inf")]),
    (str, ["", "a", "é\0", "$5", "$axil.set"]),
    (bytes, [b"", b"\xff"]),
    (Decimal, [Decimal("4.50"), Decimal("-1E+3"), Decimal("NaN")]),
    (UUID, [UUID(int=0), UUID(int=2**127 + 0xABC)]),
    (date, [date(1, 1, 1), date(2030, 1, 31)]),
    (datetime, [NOON.replace(tzinfo=zone, fold=fold) for zone in ZONES for fold in (0, 0, 1)]),
    (time, [time(9), time(9, 0, 0, 5, UTC)]),
    (timedelta, [timedelta(0), timedelta(-1, 5, 7)]),
    (Color, list(Color)),
    (Rank, list(Rank)),
    (Bits, [Bits.A | Bits.B]),
    (Literal["a", "b"], ["a", "b"]),
    (Literal[1, 2], [1, 2]),
    (Literal[Color.RED], [Color.RED]),
    (int | str, [1, "a"]),
    (Any, [1.5, {"a": [1, None]}, (1,), Decimal(1), {"$axil.set": []}, {1: 2}]),
]
WRONG = [
    *(item for _, items in LEAVES for item in items),
    *("\ud800", Word.a, OrderedDict(), [], (), set(), {Word.a: 1}, object()),
    type("Sub", (UUID,), {})(int=1),
    *(type("Sub", (cls,), {})() for cls in (str, int, float, list, Decimal)),
]
WRONG_JSON = [
    *("null", "true", "1", "1.0", "-0", "1e999", "1e-99999999999999999999", "1" * 30, "[]", "{}"),
    *('"red"', '"x"', '" 1_0"', '"2030-01-31"', '"2030-01-31t09:30:00.1234567z"', '"\\ud800"'),
    *(f'"{"A" * 32}"', f'"{{{UUID(int=1)}}}"', '{"__unset__":["a",1]}', '{"__unset__":["a","z"]}'),
    *('{"$axil.value":1}', '{"\\u0024axil.value":1}', '{"$axil.tuple":[]}', '{"$axil.state":{}}'),
    *("[" * depth + "]" * depth for depth in (97, 99, 100)),
]


def make_class(rng, first, second):
    """A class of any kind with the fields `a` and `b`, and a function that makes an instance."""
    frozen, slots, hooked = (rng.random() < 0.4 for _ in range(3))
    kind = rng.randrange(3)
    if kind == 0:
        code = {"__post_init__": lambda self: None} if hooked else {}
        fields = [("a", first), ("b", second, None)]
        cls = dataclasses.make_dataclass("D", fields, namespace=code, frozen=frozen, slots=slots)
        return cls, cls
    if kind == 1:
        check = (lambda *_: None) if hooked else None
        fields = {"_a": attrs.field(type=first, validator=check), "b": attrs.field(type=second)}
        cls = attrs.make_class(
            "A", fields, frozen=frozen, slots=slots, unsafe_hash=True, cache_hash=frozen
        )
        return cls, cls
    cls = pydantic.create_model(
        "P",
        __config__={"frozen": frozen, "arbitrary_types_allowed": True},
        a=(Annotated[first, "checked"] if hooked else first, pydantic.Field(alias="the-a")),
        b=(second, None),
    )
    return cls, lambda a, b: cls.model_construct(rng.choice([{"a"}, {"a", "b"}]), a=a, b=b)


def make_type(rng, depth):
    """An annotation, and a function that makes a value with parts that are wrong at some rate."""
    kind = rng.randrange(9) if depth else None
    if kind is None or kind == 8:
        hint, values = rng.choice(LEAVES)
        return hint, lambda rate: rng.choice(WRONG if rng.random() < rate else values)
    hint, make = make_type(rng, depth - 1)
    if kind == 0:
        return (hint or int) | None, lambda rate: rng.choice([None, make(rate)])
    if kind == 1:
        keys = ["a", "b", "a", "b", "$axil.value", Word.a]
        return dict[str, hint], lambda rate: {rng.choice(keys): make(rate) for _ in range(2)}
    if kind in (2, 3):
        outer, cls = rng.choice([(list[hint], list), (tuple[hint, ...], tuple)])
        if rng.random() < 0.2:
            outer = Sequence[hint]
        return outer, lambda rate: cls(make(rate) for _ in range(rng.randrange(3)))
    if kind == 4:
        hint, values = rng.choice(LEAVES[:-1])
        cls = rng.choice([set, frozenset])
        return cls[hint], lambda rate: cls(rng.choices(values, k=3))
    other, make_other = make_type(rng, depth - 1)
    cls, construct = make_class(rng, hint, other)

    subclass = type("Sub", (cls,), {"__slots__": ()})

    def instance(rate):
        value = construct(make(rate), make_other(rate))
        if rng.random() < rate and hasattr(value, "__dict__"):
            vars(value)["note"] = 1
        elif rng.random() < rate:
            object.__delattr__(value, "b")
        elif rng.random() < rate:
            object.__setattr__(value, "__class__", subclass)
        return value

    return cls, instance


def exactly(value):
    """Equal only for equal values of the same types, with the same attributes in the same order."""
    if isinstance(value, set | frozenset):
        return type(value), sorted(map(repr, value))
    if isinstance(value, list | tuple):
        return type(value), [exactly(item) for item in value]
    if isinstance(value, dict):
        return type(value), exactly(list(value.items()))
    if type(value).__name__ in "DAP":
        slots = [name for cls in type(value).__mro__ for name in getattr(cls, "__slots__", ())]
        held = [getattr(value, name, "absent") for name in ["__dict__", *slots]]
        return type(value), exactly(held)
    return type(value), hex(value) if type(value) is int else repr(value)


def outcome(function, *arguments):
    try:
        return exactly(function(*arguments))
    except PayloadError as error:
        return str(error), error.__context__


def damage(rng, tree):
    """The JSON of a tree, in which some parts are replaced, left out, repeated or reordered."""
    if rng.random() < 0.12:
        return rng.choice(WRONG_JSON)
    if type(tree) is list:
        return f"[{','.join(damage(rng, item) for item in tree)}]"
    if type(tree) is not dict:
        return json.dumps(tree)
    pairs = list(tree.items())
    if rng.random() < 0.3:
        pairs += [*pairs[:1], (rng.choice(["z", "a", "$axil.state", "$axil.type"]), {})]
        pairs = rng.sample(pairs, rng.randrange(len(pairs) + 1))
    return "{" + ",".join(f"{json.dumps(key)}:{damage(rng, item)}" for key, item in pairs) + "}"


@pytest.mark.parametrize("seed", range(4))
def test_the_quick_path_and_the_full_walk_agree(seed):
    rng = random.Random(seed)
    for _ in range(100):
        hint, make = make_type(rng, rng.randrange(4))
        codec = Codec(hint)
        for rate in [0, 0.15] * 5:
            value = make(rate)
            written = outcome(codec._write, value)
            assert outcome(codec.encode, value) == written
            if written[0] is not bytes:
                continue
            stored = codec.encode(value)
            damaged = [damage(rng, json.loads(stored)).encode() for _ in range(3)]
            for data in [stored, stored.replace(b"$", rb"\u0024"), *damaged]:
                for source in (Source.SAME, Source.OUTSIDE, Source.ECHO, Source.UNKNOWN):
                    arguments = (data, "it", source)
                    assert outcome(codec.decode, *arguments) == outcome(codec._read, *arguments)


@dataclasses.dataclass(frozen=True)
class Line:
    price: Decimal
    color: Color


@attrs.define
class Customer:
    id: UUID
    points: int = attrs.field(converter=lambda points: points * 100)


class Order(pydantic.BaseModel, arbitrary_types_allowed=True):
    customer: Customer
    lines: list[Line]
    at: datetime
    notes: dict[str, Any]
    coupon: str | None = None


ORDER = Order(
    customer=Customer(UUID(int=1), 2),
    lines=[Line(Decimal("4.50"), Color.RED)],
    at=NOON,
    notes={"a": [1.5]},
)


@pytest.mark.parametrize(("hint", "value"), [(Order, ORDER), (dict[str, Any], {"a": [{"b": 1}]})])
def test_usual_values_do_not_reach_the_full_walk(hint, value, monkeypatch):
    monkeypatch.setattr(Codec, "_write", None)
    monkeypatch.setattr(Codec, "_read", None)
    codec = Codec(hint)
    place = PlaceCodec(codec, codec.shape_json)
    assert place.decode(place.encode(value)) == codec.decode(codec.encode(value)) == value


@pytest.mark.parametrize("hint", [dict[str, Any], dict[str, dict[str, Any]]])
def test_a_wrapped_value_is_not_taken_for_a_dict(hint):
    codec, writer = Codec(hint), Codec(dict[str, dict[str, Decimal]])
    value = {"a": {"b": Decimal(1)}}
    data = wrap(writer.encode(value), writer.shape_json)
    assert PlaceCodec(codec, codec.shape_json).decode(data) == value


@pytest.mark.parametrize("key", ["$axil.state", r"\u0024axil.state", r"$\u0061xil.state"])
def test_no_spelling_of_the_state_key_lets_outside_data_skip_its_class(key):
    data = f'{{"id":"{UUID(int=1)}","points":2,"{key}":{{}}}}'.encode()
    with pytest.raises(PayloadError, match="is changed by Customer"):
        Codec(Customer).decode(data, source=Source.OUTSIDE)


@pytest.mark.parametrize("number", WRONG_JSON[2:8])
def test_a_float_beside_a_decimal_is_read_as_the_full_walk_reads_it(number):
    codec = Codec(dataclasses.make_dataclass("D", [("a", float), ("b", Decimal)]))
    data = f'{{"a":{number},"b":"1"}}'.encode()
    assert outcome(codec.decode, data) == outcome(codec._read, data)


def test_the_callers_decimal_context_is_not_used():
    with decimal.localcontext(traps=[], capitals=0):
        assert Codec(list[Decimal]).encode([Decimal("1E+3")]) == b'["1E+3"]'
        with pytest.raises(PayloadError, match="is not a valid Decimal"):
            Codec(list[Decimal]).decode(b'["x"]')


@pytest.mark.parametrize("leaf", [str, Any])
def test_shared_parts_are_refused_before_they_are_written_out(leaf):
    codec = Codec(list[list[list[leaf]]])
    for value in ([[["a"] * 2000] * 2000] * 2000, [[["a" * (MAX_BYTES // 2)] * 50_000]]):
        with pytest.raises(PayloadError, match="larger than the limit"):
            codec.encode(value)


def test_a_type_that_is_too_large_to_write_out_still_works():
    deep, nested, wide, instance = int, 1, int, 1
    for _ in range(40):
        deep, nested = list[deep] | None, [nested]
    for _ in range(6):
        wide = dataclasses.make_dataclass("D", [(name, wide) for name in "abcd"])
        instance = wide(*[instance] * 4)
    for codec, value in ((Codec(deep), nested), (Codec(wide), instance)):
        assert codec.decode(codec.encode(value)) == value
