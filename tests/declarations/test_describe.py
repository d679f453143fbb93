import asyncio
import functools
import gc
import inspect
import itertools
import json
import weakref
from datetime import timedelta
from types import NoneType
from typing import Annotated, Any, Optional, Protocol

import attrs
import pytest

from axil.declarations import (
    Context,
    Result,
    RetrySpec,
    Wait,
    checkpoint,
    compensate,
    describe,
    is_saga,
    retry,
    saga,
    seconds,
    step,
    timeout,
)
from axil.errors import DefinitionError, StepNotFound


class Order: ...


class Hold: ...


class Payment: ...


def passing(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        return function(*args, **kwargs)

    return wrapper


@saga("checkout", key=lambda order: order.id)
class Checkout:
    """Sells something."""

    @step("reserve-inventory", order=1)
    async def reserve(self, order: Order) -> Hold:
        """Holds the stock."""
        return "held"

    @step("charge-payment", order=2, was="pay")
    @retry(attempts=3)
    @timeout(30)
    async def charge(self, order: Order, ctx: Context) -> Payment: ...

    @step("send-receipt", order=3, optional=True)
    def receipt(self, order: Order, charge: Payment) -> None: ...

    @compensate("reserve-inventory")
    async def release(self, order: Order, reserve: Hold | None) -> None: ...

    @compensate(charge)
    async def refund(self, charge: Payment) -> None: ...

    @property
    def trap(self):
        raise AssertionError("a property was evaluated")


def test_a_saga_is_described():
    spec = describe(Checkout)
    reserve, charge, receipt = spec.steps
    assert (spec.name, spec.cls, spec.doc) == ("checkout", Checkout, "Sells something.")
    assert (spec.input_name, spec.input_type, spec.timeout) == ("order", Order, None)
    assert [p.kind for p in spec.key.parameters] == ["input"]
    assert (reserve.method, reserve.doc) == ("reserve", "Holds the stock.")
    assert (reserve.retry, reserve.compensation.retry) == (
        RetrySpec(attempts=1),
        RetrySpec(attempts=75),
    )
    assert (charge.timeout, charge.retry.attempts) == (30.0, 3)
    assert charge.depends_on == ("reserve-inventory",)
    assert [p.kind for p in charge.parameters] == ["input", "context"]
    assert (receipt.is_async, receipt.optional, receipt.result_type) == (False, True, NoneType)
    assert receipt.parameters[1].step == "charge-payment"


def test_a_spec_is_cached_and_frozen():
    assert describe(Checkout()) is describe(Checkout)
    with pytest.raises(AttributeError):
        describe(Checkout).name = "other"
    assert is_saga(Checkout) and not is_saga(Order)


def test_a_step_stays_an_ordinary_method():
    assert inspect.iscoroutinefunction(Checkout.reserve)
    assert asyncio.run(Checkout().reserve(Order())) == "held"


@pytest.mark.parametrize("ref", ["charge-payment", "pay", Checkout.charge, Checkout().charge])
def test_a_step_is_found(ref):
    assert describe(Checkout).step(ref).method == "charge"


def test_an_unknown_step_gets_a_suggestion():
    with pytest.raises(StepNotFound, match="Did you mean 'charge-payment'"):
        describe(Checkout).step("charge")
    with pytest.raises(StepNotFound):
        describe(Checkout).step(Checkout.refund)


def test_decorators_stack_in_any_order_around_a_wrapper():
    for stack in itertools.permutations([step("s"), retry, timeout(5), checkpoint, passing]):

        async def body(self, order: Order) -> Hold: ...

        function = body
        for decorator in stack:
            decorated = decorator(function)
            assert decorated is function or decorator is passing
            function = decorated
        spec = describe(saga(type("S", (), {"run": function})))
        found = spec.step(body)
        assert (found.name, found.checkpoint) == ("s", "s")
        assert (found.timeout, found.retry.attempts) == (5, 3)
        assert (found.is_async, found.result_type, spec.input_type) == (True, Hold, Order)


@pytest.mark.parametrize(
    "stack", list(itertools.permutations([saga, retry(5), timeout(timedelta(days=1))]))
)
def test_class_decorators_stack_in_any_order(stack):
    class S:
        @step
        def a(self): ...
        @step
        @retry(None)
        def b(self): ...
        @step(saga=Child)
        def c(self): ...
        @compensate(a)
        def undo(self): ...

    for decorator in stack:
        assert decorator(S) is S
    spec = describe(S)
    assert (spec.name, spec.timeout) == ("S", 86400)
    assert [s.retry.attempts for s in spec.steps] == [5, None, 1]
    assert (spec.steps[0].timeout, spec.steps[0].compensation.retry.attempts) == (None, 75)


@saga
class Child:
    @step
    def first(self, number: int) -> str: ...
    @step
    def last(self) -> Payment: ...


def test_result_types():
    @saga
    class S:
        @step(wait=Wait(Payment, timeout=timedelta(days=2)))
        def ask(self) -> str: ...
        @step(wait=True)
        def anything(self): ...
        @step(saga=Child, each=lambda ask: ask.parts, concurrency=3, delay=timedelta(minutes=1))
        def many(self, item: int) -> int: ...
        @step(each=lambda many: many)
        def hold(self, item: Payment, many: list[Payment]) -> Hold: ...
        @compensate(hold)
        def release(self, item: Payment, hold: Hold | None): ...

    ask, anything, many, hold = describe(S).steps
    assert (ask.return_type, ask.result_type, ask.wait.timeout) == (str, Payment, 172800)
    assert (anything.wait, anything.result_type) == (Wait(Any), Any)
    assert (many.result_type, many.item_result_type) == (list[Payment], Payment)
    assert (many.saga, many.item_type, many.delay) == (describe(Child), int, 60)
    assert (many.concurrency, hold.concurrency) == (3, 10)
    assert [p.kind for p in hold.compensation.parameters] == ["item", "result"]
    assert (describe(S).input_name, describe(S).input_type) == (None, Any)


EMPTY = inspect.Parameter.empty


@pytest.mark.parametrize(
    ("returns", "annotation", "default", "requires", "copes"),
    [
        (Hold, Hold, EMPTY, True, False),
        (Hold, EMPTY, EMPTY, True, False),
        (Hold, Any, EMPTY, True, False),
        (Hold, Hold | None, EMPTY, False, True),
        (Hold, Optional[Hold], EMPTY, False, True),  # noqa: UP045
        (Hold, EMPTY, None, False, True),
        (Hold, Hold, None, False, True),
        (Hold, Annotated[Hold | None, Result("a")], EMPTY, False, True),
        (Hold, Annotated[Hold, Result("a")] | None, EMPTY, False, True),
        (None, None, EMPTY, False, True),
        (None, EMPTY, EMPTY, False, False),
    ],
)
def test_what_a_compensation_says_about_an_unknown_outcome(
    returns, annotation, default, requires, copes
):
    @saga
    class S:
        @step(optional=True)
        def a(self) -> returns: ...
        @compensate(a)
        def undo(self, a: annotation = default): ...

    undo = describe(S).steps[0].compensation
    assert (undo.requires_result, undo.copes) == (requires, copes)
    assert undo.parameters[0].nullable or not copes


@pytest.mark.parametrize("always", [True, False])
def test_a_compensation_without_the_result_copes_only_if_it_says_so(always):
    @saga
    class S:
        @step
        def a(self) -> int: ...
        @step
        def b(self) -> int: ...
        @compensate(b, always=always)
        def undo(self, a: int | None): ...

    undo = describe(S).step("b").compensation
    assert (undo.requires_result, undo.copes) == (False, always)


def test_result_is_stripped_and_other_metadata_kept():
    @saga
    class S:
        @step("the-a")
        def a(self) -> int: ...
        @step
        def b(
            self, x: Annotated[int, Result("the-a")], y: Annotated[int, "m", Result("the-a")]
        ): ...

    x, y = describe(S).step("b").parameters
    assert (x.step, x.annotation, y.annotation) == ("the-a", int, Annotated[int, "m"])


def test_the_input_has_the_narrowest_annotation():
    class HasId(Protocol):
        id: str

    class Rush(Order): ...

    @saga
    class S:
        @step
        def a(self, order: HasId): ...
        @step
        def b(self, order: Order | None): ...
        @step
        def c(self, order: Rush): ...
        @step
        def d(self, order): ...

    assert describe(S).input_type is Rush


def test_callables():
    def above(order, limit):
        return order > limit

    @saga
    class S:
        async def wanted(self, order): ...
        @staticmethod
        def lines(order):
            yield order

        @step(when=wanted, each=lines)
        def a(self, item): ...
        @step(when=functools.partial(above, limit=3))
        def b(self): ...

    class Double(S):
        def wanted(self, order): ...

    a, b = describe(S).steps
    assert (a.when.takes_self, a.when.is_async, a.each.takes_self) == (True, True, False)
    assert [p.name for p in b.when.parameters] == ["order"]
    assert describe(Double).step("a").when.function is Double.wanted


def test_an_undecorated_subclass_is_the_same_saga_with_new_bodies():
    class Fake(Checkout):
        def charge(self, ctx): ...

    spec = describe(Fake)
    charge = spec.step(Checkout.charge)
    assert (spec.name, spec.cls, spec.doc) == ("checkout", Fake, "Sells something.")
    assert spec.key is not None
    assert (charge.function, charge.is_async, charge.timeout) == (Fake.charge, False, 30)
    assert (charge.result_type, charge.parameters[0].kind) == (Payment, "context")
    assert charge.compensation.method == "refund"
    assert describe(Checkout).step("pay").function is Checkout.charge


def test_a_subclass_never_changes_its_parent():
    @timeout(9)
    @saga
    class Sub(Checkout):
        charge = retry(7)(Checkout.charge)

        @timeout(2)
        async def reserve(self, order): ...

    class Again(Checkout): ...

    sub, parent = describe(Sub), describe(Again)
    assert (sub.name, sub.timeout, parent.timeout) == ("Sub", 9, None)
    assert (sub.step("pay").retry.attempts, parent.step("pay").retry.attempts) == (7, 3)
    assert (sub.steps[0].timeout, parent.steps[0].timeout) == (2, None)
    assert sub.step("pay").timeout == 30


def test_a_new_step_decorator_starts_afresh():
    class Sub(Checkout):
        @step("charge-payment", order=2)
        async def charge(self): ...

    charge = describe(Sub).step("charge-payment")
    assert (charge.timeout, charge.retry.attempts, charge.compensation.method) == (
        None,
        1,
        "refund",
    )


def test_mixins_run_from_left_to_right():
    class First:
        @step
        def a(self): ...

    class Second:
        @step
        def b(self): ...

    @saga
    class S(First, Second):
        @step
        def c(self): ...
        def a(self): ...

    assert [s.name for s in describe(S).steps] == ["a", "b", "c"]


def test_a_class_that_attrs_rebuilds_gets_its_own_spec():
    @attrs.define
    @saga
    class S:
        service: int

        @step
        def a(self): ...

    assert describe(S).cls is S


def test_a_lazy_class_attribute_is_left_alone():
    class Lazy:
        def __call__(self): ...
        def __getattribute__(self, name):
            raise AssertionError(name)

    @saga
    class S:
        service = Lazy()

        @step
        def a(self):
            self.service()

    assert len(describe(S).steps) == 1


def test_a_described_class_is_freed():
    def make():
        @saga
        class S:
            @step
            def a(self): ...

        return weakref.ref(describe(S).cls)

    reference = make()
    gc.collect()
    assert reference() is None


def test_durations():
    assert [seconds(v, "x") for v in (0, 3600, timedelta(days=1))] == [0, 3600, 86400]


@pytest.mark.parametrize(
    "value", [True, "5", None, -1, timedelta(-1), float("nan"), float("inf"), 3600.5, 10**400]
)
def test_bad_durations(value):
    with pytest.raises(DefinitionError, match=r"^the lease is"):
        seconds(value, "the lease")


def test_a_long_first_delay_is_not_cut_by_the_default_cap():
    @saga
    class S:
        @step
        @retry(delay=timedelta(hours=2), on=[KeyError, OSError], manual=True)
        def a(self): ...

    assert describe(S).steps[0].retry == RetrySpec(
        attempts=3, delay=7200, max_delay=7200, on=(KeyError, OSError), manual=True
    )


def test_to_dict_is_json():
    data = describe(Checkout).to_dict()
    assert json.loads(json.dumps(data, allow_nan=False)) == data
    assert (data["format"], data["name"], data["input_type"]) == (1, "checkout", "Order")
    assert data["steps"][1]["retry"]["on"] == ["Exception"]
    assert data["steps"][0]["compensation"]["parameters"][1]["annotation"] == "Hold | None"


def test_to_mermaid():
    @saga
    class S:
        @step('say "hi" [<b>] #1; `%%`', order=1)
        def a(self): ...
        @step("出荷", order=1, wait=Wait(timeout=timedelta(days=14)))
        def b(self): ...
        @checkpoint("direction TB")
        @step("end", order=2)
        def c(self): ...
        @step(order=3, pivot=True)
        def d(self): ...
        @step(order=4, saga=Child, optional=True)
        def e(self): ...
        @compensate(b, wait=True)
        def send_back(self): ...

    assert [line.strip() for line in describe(S).to_mermaid().splitlines()] == [
        "flowchart TD",
        's0["say #34;hi#34; #91;#60;b#62;#93; #35;1#59; #96;#37;#37;#96;"]',
        's1(["出荷<br/>waits up to 14 d"])',
        's1u("send_back<br/>waits")',
        "s1 -. undo .-> s1u",
        's2[("end<br/>checkpoint direction#32;TB")]',
        "s0 --> s2",
        "s1 --> s2",
        's3{{"d<br/>pivot"}}',
        "s2 --> s3",
        's4[["e<br/>saga Child<br/>optional"]]',
        "s3 --> s4",
    ]
