"""Runs of format 1, which did not record the type of their input, meet a changed class."""

import asyncio
from dataclasses import dataclass
from decimal import Decimal
from typing import Annotated

import axil
from axil import Was, saga, step
from tests.stored.shop import OPTIONS
from tests.stored.test_stored import url  # noqa: F401


def read(url, annotation):  # noqa: F811
    @dataclass
    class Order:
        case: str
        amount: annotation = Decimal(0)

    @saga("checkout")
    class Checkout:
        @step
        async def reserve(self, order: Order) -> str | Decimal: ...

    async def get():
        async with axil.connect(url, services=[Checkout], worker=False, **OPTIONS) as runtime:
            return await runtime.get("waiting")

    return asyncio.run(get())


def test_a_rename_is_found_and_a_result_keeps_its_type(url):  # noqa: F811
    assert read(url, Decimal).input == {"case": "waiting", "total": "19.90"}
    run = read(url, Annotated[Decimal, Was("total")])
    assert run.input.amount == run.results["reserve"] == Decimal("19.90")
