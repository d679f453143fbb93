"""Values that one type stored and another reads."""

import contextlib
import dataclasses
import enum
import json
from dataclasses import dataclass, field, make_dataclass
from datetime import date, datetime
from decimal import Decimal
from typing import Annotated, Any, Literal, NamedTuple, NotRequired, Union
from uuid import UUID

import attrs
import pydantic
import pytest
from hypothesis import given
from hypothesis import strategies as st
from typing_extensions import TypedDict

from axil.codec import Codec, Source, Was
from axil.codec.stored import PlaceCodec, keep_marks, move
from axil.errors import DefinitionError, PayloadError
from tests.codec.test_classes import CASES, Account, Customer, Taxed
from tests.codec.test_properties import exactly, quick, typed
from tests.codec.test_unions import Left, Right

KINDS = ["dataclass", "attrs", "pydantic", "pydantic dataclass", "TypedDict", "NamedTuple"]
PRICE = Decimal("4.50")


def make(kind, name="Order", /, **fields):
    """A class whose fields all default to 0, or may be absent."""
    if kind == "TypedDict":
        return TypedDict(name, {n: NotRequired[hint] for n, hint in fields.items()})
    if kind == "pydantic":
        return pydantic.create_model(name, **{n: (hint, 0) for n, hint in fields.items()})
    body = {"__annotations__": fields, "__module__": __name__, **dict.fromkeys(fields, 0)}
    if kind == "NamedTuple":
        cls = NamedTuple(name, list(fields.items()))
        cls.__new__.__defaults__, cls._field_defaults = (0,) * len(fields), dict.fromkeys(fields, 0)
        return cls
    decorate = {"dataclass": dataclass, "attrs": attrs.define}.get(kind)
    return (decorate or pydantic.dataclasses.dataclass)(type(name, (), body))


def get(value, name):
    return value.get(name, 0) if isinstance(value, dict) else getattr(value, name)


def fit(before, after, value, *, recorded=True):
    old = Codec(before)
    return Codec(after).fit(old.encode(value), old.shape_json if recorded else None)


@pytest.mark.parametrize("recorded", [True, False])
@pytest.mark.parametrize("kind", KINDS)
def test_a_possible_rename_is_refused_until_the_class_says_which(kind, recorded):
    if kind == "NamedTuple" and not recorded:
        kind = "dataclass"  # Its data holds no names.
    old = make(kind, total=int, discount=int)

    def read(hint):
        new = make(kind, total=int, discount_cents=hint)
        value = {"a": [old(total=1000, discount=300)]}
        found = fit(dict[str, list[old]], dict[str, list[new | None]], value, recorded=recorded)
        return get(found["a"][0], "total"), get(found["a"][0], "discount_cents")

    for silent in (int, Annotated[int, Was("misspelt")]):
        with pytest.raises(PayloadError) as caught:
            read(silent)
        assert "at ['a'][0] holds discount, which Order no longer has" in str(caught.value)
        assert 'discount_cents: Annotated[..., axil.Was("discount")]' in str(caught.value)
        assert "300" not in str(caught.value)
    assert read(Annotated[int, Was("discount")]) == (1000, 300)
    assert read(Annotated[int, Was("rebate", "discount")] | None) == (1000, 300)
    assert read(Annotated[int, Was(None)]) == (1000, 0)


@pytest.mark.parametrize("after", KINDS)
@pytest.mark.parametrize("before", KINDS)
def test_fields_are_found_by_name_in_any_kind_of_class(before, after):
    old = make(before, a=int, b=int, c=int)
    new = make(after, "Renamed", d=Annotated[int, Was("c")], b=int, a=int)
    found = fit(old, new, old(a=1, b=2, c=3))
    assert [get(found, name) for name in "abd"] == [1, 2, 3]
    back = fit(new, old, found)
    assert back == old(a=1, b=2, c=3)


Paid, Refunded, Held = (make_dataclass(n, [("id", str)]) for n in ("Paid", "Refunded", "Held"))
Declined = make_dataclass("Declined", [("reason", str)])
Card, Debit = (make_dataclass(n, [("kind", Literal["card"])]) for n in ("Card", "Debit"))
Bank = make_dataclass("Bank", [("kind", Literal["bank"])])
Point = NamedTuple("Point", [("x", int), ("y", int)])  # noqa: UP014
Tier = enum.Enum("Tier", "BASIC GOLD")
Colour = enum.Enum("Colour", {"RED": "r", "BLUE": "b"})
Crimson = enum.Enum("Colour", {"CRIMSON": "r"})
Aliased = enum.Enum("Tier", [("BASIC", 1), ("PREMIUM", 2), ("GOLD", 2)])
Access = enum.Flag("Access", {"READ": 1, "WRITE": 2, "ALL": 3})
Wider = enum.Flag("Access", {"READ": 1, "WRITE": 2, "RUN": 4, "ALL": 7})


@pytest.mark.parametrize(
    ("before", "after", "value", "expected"),
    [
        (Decimal, Decimal | str, PRICE, PRICE),
        (str, Decimal | str, "4.50", "4.50"),
        (Decimal, Any, PRICE, PRICE),
        (dict[int, tuple[date]], Any, {1: (date.min,)}, {1: (date.min,)}),
        (list[str], list[Decimal] | list[str], ["1"], ["1"]),
        (list[Decimal], list[str] | list[Decimal], [PRICE], [PRICE]),
        (tuple[int, ...], list[int] | tuple[int, ...], (1,), (1,)),
        (Paid, dict[str, Any] | Paid, Paid("a"), Paid("a")),
        (dict[str, str], Paid | dict[str, str], {"id": "a"}, {"id": "a"}),
        (Paid, Refunded | Paid, Paid("a"), Paid("a")),
        (Paid, Held | Declined, Paid("a"), Held("a")),
        (Card | Bank, Debit | Bank, Card("card"), Debit("card")),
        (Paid, Any, Paid("a"), {"id": "a"}),
        (Any, Paid, {"id": "a"}, Paid("a")),
        (tuple[int, int], Point, (1, 2), Point(1, 2)),
        (Point, Any, Point(1, 2), (1, 2)),
        (int, Decimal, 3, Decimal(3)),
        (int, float, 3, 3),
        (float, Decimal, 0.1, Decimal("0.1")),
        (str, UUID, str(UUID(int=1)), UUID(int=1)),
        (list[int], tuple[int, ...], [1, 1], (1, 1)),
        (set[str], list[str], set("cab"), list("abc")),
        (Colour, str | Colour, Colour.RED, Colour.RED),
        (str, Colour, "r", Colour.RED),
        (Colour, str, Colour.RED, "r"),
        (Colour, Crimson, Colour.RED, Crimson.CRIMSON),
        (Tier, Aliased, Tier.GOLD, Aliased.PREMIUM),
        (Access, Wider, Access.ALL, Wider.READ | Wider.WRITE),
    ],
)
def test_what_comes_out_right(before, after, value, expected):
    assert exactly(fit(before, after, value)) == exactly(expected)


@pytest.mark.parametrize(
    ("before", "after", "value", "message"),
    [
        (Decimal, str, PRICE, r"stored as Decimal, and is now str; declare it as str \| Decimal"),
        (Decimal, float, PRICE, "stored as Decimal"),
        (Decimal, str | int, PRICE, "stored as Decimal"),
        (str, bytes, "abcd", "stored as str"),
        (bytes, str, b"abc", "stored as bytes"),
        (datetime, date, datetime.min, "stored as datetime"),
        (int | None, int, None, "stored as None"),
        (dict[int, int], dict[str, int], {1: 1}, "key.* stored as int"),
        (dict[str, int], dict[Decimal, int], {"1": 1, "1.0": 2}, "equal items"),
        (list[int], set[int], [1, 1], "equal items"),
        (set[int], tuple[int, int], {1, 2}, "stored as set"),
        (Paid, Held | Refunded, Paid("a"), "fits both Held and Refunded"),
        (Paid, Held | dict[str, Any], Paid("a"), "fits both"),
        (Paid, make("dataclass", "Paid", ref=str) | dict[str, Any], Paid("a"), "holds id"),
        (Paid, make("dataclass", "Held", ref=str) | dict[str, Any], Paid("a"), "holds id"),
        (Paid | Refunded, Paid | Held, Refunded("a"), "stored as Refunded"),
        (Paid | Refunded, Held, Refunded("a"), "stored as another class"),
        (Card | Bank, make_dataclass("Card", []), Bank("bank"), "stored as another class"),
        (Tier, enum.Enum("Tier", "FREE BASIC GOLD"), Tier.GOLD, "Tier has lost, renamed or"),
        (Tier, enum.Enum("Tier", "BASIC SILVER"), Tier.GOLD, "Tier has lost"),
        (Colour, enum.Enum("Colour", {"RED": "b", "BLUE": "r"}), Colour.RED, "Colour has lost"),
        (Access, enum.Flag("Access", "WRITE READ"), Access.READ, "Access has lost"),
    ],
)
def test_what_is_refused_with_its_field(before, after, value, message):
    old, new = (make_dataclass("Box", [("part", list[hint])]) for hint in (before, after))
    with pytest.raises(PayloadError, match=rf"at part\[0\].*{message}"):
        fit(old, new, old([value]))


def test_aliases_may_change():
    def model(**aliases):
        fields = {name: (int, pydantic.Field(0, alias=alias)) for name, alias in aliases.items()}
        return pydantic.create_model("Order", **fields)

    old = model(net="a", tax="b")
    assert vars(fit(old, model(net="b", tax="a"), old(a=1, b=2))) == {"net": 1, "tax": 2}
    renamed = fit(old, model(sum="a", vat="b"), old(a=1))
    assert (vars(renamed), renamed.model_fields_set) == ({"sum": 1, "vat": 0}, {"sum"})


@pytest.mark.parametrize("recorded", [True, False])
@pytest.mark.parametrize("name", ["discount", "discount_cents"])
def test_a_field_that_moved_to_another_class_is_not_given_its_default(name, recorded):
    old_part = make("dataclass", "Part", n=int)
    old = make("dataclass", discount=int, part=old_part)

    def read(hint, **kept):
        part = make("dataclass", "Part", n=int, **{name: hint})
        new = make("dataclass", part=part | int, **kept)
        return dataclasses.asdict(fit(old, new, old(300, old_part(1)), recorded=recorded))

    for hint in (int, Annotated[int, Was("discount")]):
        with pytest.raises(PayloadError, match=rf"holds discount in Order, .* {name} in Part"):
            read(hint)
    assert read(Annotated[int, Was(None)]) == {"part": {"n": 1, name: 0}}
    assert read(int, discount=int) == {"part": {"n": 1, name: 0}, "discount": 300}
    moved_up = make("dataclass", discount=int, count=int, part=make("dataclass", "Part"))
    with pytest.raises(PayloadError, match=r"holds n in Part, .* lacks count in Order"):
        fit(old, moved_up, old(300, old_part(1)), recorded=recorded)


Visa = make_dataclass("Visa", [("no", str), ("amount", int)])
Credit = make_dataclass("Credit", [("no", str), ("amount", int), ("cvv", str)])
Voucher = make_dataclass("Voucher", [("no", str), ("amount", int)])
Token = make_dataclass("Token", [("no", str), ("amount", int), ("shop", str, "")])
Gift, Cash = make_dataclass("Gift", [("amount", int)]), make_dataclass("Cash", [])
VISA = Visa("4242", 5)


@pytest.mark.parametrize(
    ("before", "after", "value"),
    [
        (Visa, Credit | Gift, VISA),
        (Visa, Credit | Cash, VISA),
        (Visa, Credit | Voucher, VISA),
        (Visa, Credit | dict[str, Any], VISA),
        (Visa, Declined | Gift, VISA),
        (Visa, Declined | Token, VISA),
        (Visa, Cash | None, VISA),
        (Any, Credit | Gift, vars(VISA)),
        (Any, Cash, vars(VISA)),
        (list[Visa], list[Credit] | list[Gift], [VISA]),
        (list[Visa], list[Credit] | list[Voucher], [VISA]),
        (Colour, enum.Enum("Hue", {"RED": "red"}) | enum.Enum("Side", {"RIGHT": "r"}), Colour.RED),
        (Colour, enum.Enum("Hue", {"RED": "red"}) | str, Colour.RED),
    ],
)
def test_a_value_does_not_become_an_unrelated_class(before, after, value):
    with pytest.raises(PayloadError, match="was stored as"):
        fit(before, after, value)


@pytest.mark.parametrize("other", [Gift, Cash])
def test_a_value_of_an_unrecorded_type_does_not_become_an_unrelated_class(other):
    with pytest.raises(PayloadError, match="nothing says that it was one"):
        fit(Visa, Credit | other, VISA, recorded=False)
    assert fit(Visa, Visa | other, VISA, recorded=False) == VISA


@pytest.mark.parametrize("recorded", [True, False])
def test_code_that_a_class_gains_neither_changes_nor_refuses_a_stored_value(recorded):
    old = make_dataclass("Taxed", [("net", int)])
    for net in (3, -3):
        assert fit(old, Taxed, old(net), recorded=recorded).net == net
    assert fit(old, Taxed, old(0), recorded=recorded).derived == (0,)


def test_a_new_field_that_only_the_constructor_would_set_is_refused():
    new = make_dataclass("Taxed", [("net", int), ("gross", int, field(init=False))], bases=(Taxed,))
    with pytest.raises(PayloadError, match="at gross is new"):
        fit(Taxed, new, Taxed(1))


def test_an_answer_from_a_process_without_the_class_is_still_validated():
    old = Codec(Taxed)
    new = Codec(make_dataclass("Taxed", [("note", str, "")], bases=(Taxed,)))
    remote = Codec.from_shape(old.shape)
    assert new.fit(remote.coerce({"net": 3}), old.shape).net == 6
    with pytest.raises(PayloadError, match="refused by Taxed"):
        new.fit(remote.coerce({"net": -3}), old.shape)


def test_a_name_stands_for_one_field():
    for other in ({"a": int}, {"c": Annotated[int, Was("a")]}):
        with pytest.raises(PayloadError, match=r"has Was\('a'\), but that name also stands for"):
            Codec(make("dataclass", b=Annotated[int, Was("a")], **other))
    with pytest.raises(DefinitionError, match="Was takes the names"):
        Was(["a"])


def test_nested_unions_do_not_multiply_when_their_classes_are_renamed():
    value = None
    for _ in range(60):
        value = Right(value, 1)
    codec = Codec(Left | Right)
    assert codec.fit(codec.encode(value), codec.shape) == value
    tree = json.loads(codec.encode(value).replace(b'"$axil.type":"Right",', b""))
    assert fit(Any, Left | Right, tree) == value


@pytest.mark.parametrize(("annotation", "value"), CASES)
def test_an_unchanged_type_fits_itself(annotation, value):
    codec = Codec(annotation)
    stored = codec.encode(value)
    for shape in (codec.shape, None):
        assert codec.fit(stored, shape) == value
        assert codec.encode(codec.fit(stored, shape)) == stored


# Values from other programs


def outside(codec, data):
    return codec.decode(data, source=Source.OUTSIDE)


class Item(TypedDict):
    qty: Annotated[int, pydantic.Field(gt=0)]


class Basket(pydantic.BaseModel):
    item: Item


@attrs.define
class Coupon:
    code: str = attrs.field(converter=str.upper)
    uses: int = attrs.field(init=False, default=1, validator=attrs.validators.gt(0))


@pytest.mark.parametrize("state", [{}, None, 1, {"derived": 1, "__unset__": ["age"]}])
def test_no_key_lets_outside_json_skip_validators(state):
    def receive(annotation, data):
        tree = [data | {"$axil.state": state}]
        return outside(Codec(list[annotation | None]), json.dumps(tree).encode())[0]

    for annotation, data in (
        (Taxed, {"net": -1}),
        (Customer, {"fullName": "A", "age": -1}),
        (Basket, {"item": {"qty": 0}}),
        (Coupon, {"code": "A", "uses": 0}),
    ):
        with pytest.raises(PayloadError, match="was refused by"):
            receive(annotation, data)
    assert receive(Coupon, {"code": "a"}).code == "A"
    assert receive(Taxed, {"net": 0}).derived == (0,)


def test_a_value_from_another_service_is_never_converted_twice():
    codec = Codec(Account)
    assert outside(codec, b'{"secret":"s","units":3}').cents == 300
    with pytest.raises(PayloadError, match="at cents is changed by Account each time"):
        outside(codec, codec.encode(Account("s", 3)))
    patch = Codec(make("pydantic", a=Annotated[int, pydantic.Field(gt=0)], b=int))
    assert outside(patch, patch.coerce({"b": 2})).model_dump(exclude_unset=True) == {"b": 2}


def test_a_value_that_comes_back_through_a_broker_is_validated_and_kept_whole():
    customer = Customer(fullName="A")
    customer._token = b"t"
    for value in (Account("s", 3), Taxed(2, 5), customer):
        codec = Codec(type(value))
        assert codec.encode(codec.decode(codec.encode(value), source=Source.ECHO)) == codec.encode(
            value
        )
    with pytest.raises(PayloadError, match="refused by Taxed"):
        Codec(Taxed).decode(b'{"net":-1,"$axil.state":{}}', source=Source.ECHO)
    assert Codec(Coupon).decode(b'{"code":"a","$axil.state":{}}', source=Source.ECHO).code == "A"


@dataclass
class Line:
    qty: Annotated[int, pydantic.Field(gt=0, lt=10)]
    price: int = pydantic.Field(1, ge=0)

    def __post_init__(self):
        self.qty *= 100


@dataclass
class Parcel:
    lines: list[Line]


class Delivery(pydantic.BaseModel):
    parcel: Parcel | None


def test_a_dataclass_in_a_model_keeps_to_its_constraints():
    codec = Codec(tuple[Parcel, Delivery])

    def data(**line):
        return [{"lines": []}, {"parcel": {"lines": [line]}}]

    for line in ({"qty": 0}, {"qty": 1, "price": -1}, {"qty": 0, "$axil.state": {}}):
        with pytest.raises(PayloadError, match=r"lines\[0\]\.\w+ was refused by Line"):
            outside(codec, json.dumps(data(**line)).encode())
    with pytest.raises(PayloadError, match="refused by Line"):
        codec.coerce(data(qty=0))
    assert vars(codec.decode(codec.coerce(data(qty=2)))[1].parcel.lines[0]) == {
        "qty": 200,
        "price": 1,
    }


@pytest.mark.parametrize("sender", [Source.SAME, Source.ECHO, Source.OUTSIDE])
def test_an_event_reads_the_same_if_a_process_without_its_class_stored_it(sender):
    def outcome(read, *args):
        try:
            return codec.encode(read(*args))
        except PayloadError as error:
            return str(error)

    for cls, data in (
        (Account, Codec(Account).encode(Account("s", 3))),
        (Taxed, b'{"net":-1,"$axil.state":{}}'),
        (Coupon, b'{"code":"a",\n"other":1,"$axil.state":{"x":1}}'),
    ):
        codec = Codec(cls)
        stored = PlaceCodec.without_classes(codec.shape_json).relay(data, sender)
        worker = PlaceCodec(codec, codec.shape_json)
        assert outcome(worker.decode, stored) == outcome(codec.decode, data, "the value", sender)
        assert worker.relay(data, sender) is None


@attrs.define
class Cents:
    units: int = attrs.field(converter=lambda units: units * 100)


@attrs.define
class Code:
    units: str = attrs.field(converter=str.upper)


def stored_from_event(hint, payload, recorded):
    place = PlaceCodec(Codec(hint), Codec(recorded).shape_json)
    return keep_marks(place.coerce(place.codec.decode(payload, source=Source.OUTSIDE)), payload)


@pytest.mark.parametrize("wrapped", [False, True])
@pytest.mark.parametrize("loose", [Any, dict[str, Any], make("TypedDict", units=Any)])
@pytest.mark.parametrize("nested", [False, True])
def test_an_instance_that_an_event_brought_as_a_dict_is_not_converted_twice(loose, nested, wrapped):
    def around(hint):
        return list[make("dataclass", part=hint)] if nested else hint

    def read(sent, today):
        payload = b'[{"part":%s}]' % sent if nested else sent
        recorded = int if wrapped else around(loose)
        stored = stored_from_event(around(loose), payload, recorded)
        value = PlaceCodec(Codec(around(today)), Codec(recorded).shape_json).decode(stored)
        return value[0].part if nested else value

    instance = Codec(Cents).encode(Cents(3))
    assert read(instance, loose) == read(instance, Any) == {"units": 300}
    with pytest.raises(PayloadError, match="units is changed by Cents each time"):
        read(instance, Cents)
    assert read(b'{"units":3}', Cents) == Cents(3)
    assert read(Codec(Code).encode(Code("a")), Code) == Code("A")


def test_a_kept_mark_does_not_stand_for_code_that_a_class_gains_later():
    @dataclass
    class Order:
        units: int

        def __post_init__(self):
            self.double = self.units * 2

    before = make("dataclass", units=int)
    stored = stored_from_event(before, Codec(Cents).encode(Cents(3)), before)
    assert Codec(before).decode(stored) == before(300)
    assert Codec(Order).fit(stored, Codec(before).shape_json).double == 600


def test_outside_json_may_use_a_field_s_earlier_name():
    codec = Codec(make("dataclass", cents=Annotated[int, Was("discount")]))
    assert outside(codec, b'{"discount":3}').cents == 3
    assert codec.coerce({"discount": 3}) == b'{"cents":3}'


# Places


def test_a_value_carries_its_shape_only_where_the_run_recorded_another():
    first, second, third = Codec(Decimal), Codec(str), Codec(Decimal | str)
    recorded = first.shape_json
    assert PlaceCodec(first, recorded).encode(PRICE) == b'"4.50"'
    later = PlaceCodec(second, recorded).encode("4.50")
    assert json.loads(later) == {"$axil.shape": second.shape, "$axil.value": "4.50"}
    assert PlaceCodec(third, recorded).decode(b'"4.50"') == PRICE
    assert PlaceCodec(third, recorded).decode(later) == "4.50"
    assert move(later, recorded, second.shape_json) == b'"4.50"'
    assert (
        PlaceCodec(third, second.shape_json).decode(move(b'"1"', recorded, second.shape_json)) == 1
    )


def test_an_answer_from_a_process_without_code_meets_validators_that_came_after_the_start():
    recorded = Codec(make_dataclass("Taxed", [("net", int)])).shape_json
    remote, worker = PlaceCodec.without_classes(recorded), PlaceCodec(Codec(Taxed), recorded)
    assert worker.decode(remote.coerce({"net": 3})).net == 6
    with pytest.raises(PayloadError, match="refused by Taxed"):
        worker.decode(remote.coerce({"net": -3}))


def test_a_shape_of_format_1_is_trusted_only_if_the_value_bears_it_out():
    old, new = make("dataclass", a=Decimal), make("dataclass", a=Decimal | str, b=int)
    place = PlaceCodec(Codec(new), Codec(old).shape)
    assert place.decode(Codec(old).encode(old(PRICE))) == new(PRICE, 0)
    assert place.decode(Codec(new).encode(new(PRICE, 7))) == new(PRICE, 7)


# Pairs of generated types


@quick
@given(typed, typed, st.data())
def test_a_wider_type_reads_every_value_as_it_was(case, other, data):
    value = data.draw(case[1])
    wider = [Union[other[0], case[0]], Union[case[0], other[0]]]  # noqa: UP007
    for after in (case[0], *wider):
        assert exactly(fit(case[0], after, value)) == exactly(value)
    assert exactly(fit(case[0], case[0], value, recorded=False)) == exactly(value)


def meaning(value):
    """What a value says, whichever class or container holds it."""
    if isinstance(value, enum.Enum):
        return meaning(value.value)
    if dataclasses.is_dataclass(value):
        return meaning(vars(value))
    if isinstance(value, dict):
        return meaning(list(value.items()))
    if isinstance(value, list | tuple | set | frozenset):
        return [leaf for part in value for leaf in meaning(part)]
    return [str(Decimal(repr(value)) if type(value) is float else value)]


@quick
@given(typed, st.lists(typed, min_size=3, max_size=3), st.data())
def test_any_other_type_keeps_the_meaning_or_refuses(case, others, data):
    value = data.draw(case[1])
    for after in (Any, *(other[0] for other in others)):
        with contextlib.suppress(PayloadError):
            found = fit(case[0], after, value)
            leaves, kept = (set(meaning(one)) for one in (value, found))
            assert kept - {"a", "b"} <= leaves  # A class may lose a field, or name its items.
            assert after is not Any or kept == leaves
            assert exactly(Codec(after).decode(Codec(after).encode(found))) == exactly(found)


names = st.lists(st.sampled_from("abcde"), unique=True, min_size=1, max_size=4)


@quick
@given(st.sampled_from(KINDS), st.sampled_from(KINDS), names, names, st.data())
def test_each_field_gets_its_own_value_or_the_whole_is_refused(before, after, old, new, data):
    vanished, expected, hints, unexplained = [n for n in old if n not in new], {}, {}, False
    for name in new:
        said = name if name in old else data.draw(st.sampled_from(["", None, *vanished]))
        hints[name] = int if said in ("", name) else Annotated[int, Was(said)]
        expected[name] = ord(said) if said else 0
        unexplained |= said == ""
        vanished = [n for n in vanished if n != said]
    writer, reader = make(before, **dict.fromkeys(old, int)), make(after, **hints)
    value = writer(**{name: ord(name) for name in old})
    if vanished and unexplained:
        with pytest.raises(PayloadError, match=f"holds {min(vanished)}"):
            fit(writer, reader, value)
    else:
        found = fit(writer, reader, value)
        assert {name: get(found, name) for name in new} == expected
