"""What `@lookup`, `rejects=`, `settle=` and `retired=` declare, and what they refuse."""

from typing import Union

import pytest

import axil
from axil import DefinitionError, compensate, lookup, saga, step, transaction


def declare(*, charge=step, **members):
    async def body(self, order: str) -> int: ...

    options = members.pop("options", {})
    return saga(**options)(type("Pay", (), {"charge": charge(body), **members}))


def find(returns=int):
    async def find(self): ...

    find.__annotations__["return"] = returns
    return lookup("charge")(find)


def test_a_lookup_is_retried_like_a_compensation():
    spec = axil.describe(declare(find=find(), charge=step(settle=2))).steps[0]
    assert (spec.lookup.method, spec.lookup.retry.attempts, spec.settle) == ("find", 75, 2)


@pytest.mark.parametrize(
    "given",
    [[KeyError, OSError], KeyError | OSError, Union[KeyError, OSError]],  # noqa: UP007
)
def test_rejects_takes_a_list_or_a_union(given):
    assert axil.describe(declare(charge=step(rejects=given))).steps[0].rejects == (
        KeyError,
        OSError,
    )


async def asks_later(error): ...


@pytest.mark.parametrize("given", ["KeyError", int, KeyError(), lambda: True, asks_later])
def test_rejects_refuses_what_cannot_judge_an_error(given):
    with pytest.raises(DefinitionError, match="Give exception classes, or a plain function"):
        declare(charge=step(rejects=given))


@pytest.mark.parametrize("returns", [int | None, str, None])
def test_a_lookup_returns_its_step_s_result(returns):
    with pytest.raises(DefinitionError, match="raise Reject if it did not"):
        declare(find=find(returns))


def test_a_step_has_one_lookup():
    with pytest.raises(DefinitionError, match="both look up 'charge'"):
        declare(find=find(), again=find())


def test_a_transaction_needs_no_lookup():
    with pytest.raises(DefinitionError, match="finds out by itself"):
        declare(charge=lambda body: step(transaction(body)), find=find())


def test_a_bare_lookup_is_refused():
    async def find(self): ...

    with pytest.raises(DefinitionError, match="bare @lookup"):
        declare(find=lookup(find))


def test_a_step_that_exists_cannot_be_retired():
    with pytest.raises(DefinitionError, match="'charge' is retired, but it still means"):
        declare(options={"retired": "charge"})


def test_a_retired_step_s_result_is_never_taken_for_the_input():
    with pytest.raises(DefinitionError, match="result of the retired step 'order'"):
        declare(options={"retired": "order"})
    with pytest.raises(DefinitionError, match=r"Result\("):

        @saga(retired="buy-insurance")
        class Ship:
            @step
            async def ship(self) -> None: ...

            @compensate("buy-insurance")
            async def cancel(self, insure: str) -> None: ...
