"""Pauses between tries at something that an outage has failed."""

from collections.abc import Awaitable, Callable, Iterator
from typing import TypeVar

import anyio

from axil.errors import StoreError

T = TypeVar("T")


def pauses(first: float = 0.02, longest: float = 1.0) -> Iterator[float]:
    """Yield pauses without end. Each is twice the one before, up to `longest`."""
    while True:
        yield first
        first = min(first * 2, longest)


async def persist(
    action: Callable[[], Awaitable[T]], failed: Callable[[StoreError], object] = lambda error: None
) -> T:
    """Repeat the action until it raises no `StoreError`. `failed` gets each one, and may raise."""
    waits = pauses()
    while True:
        try:
            return await action()
        except StoreError as error:
            failed(error)
        await anyio.sleep(next(waits))
