"""axil's pytest fixtures.

pytest loads this in every project that has axil installed. So it lives outside the package, and
imports axil only in a fixture that a test has asked for.
"""

from __future__ import annotations

import inspect
from collections.abc import AsyncIterator, Callable, Iterator
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from axil.testing import BlockingVirtualRuntime, VirtualRuntime


@pytest.fixture
def axil_services() -> list[object]:
    """The sagas and services of `axil_runtime`. Override it in a test module or a conftest."""
    raise pytest.UsageError(
        "axil_runtime needs to know its sagas. Define a fixture named axil_services that returns "
        "them, such as [Checkout(stock, payments)]."
    )


@pytest.fixture
def axil_options() -> dict[str, Any]:
    """Options of `axil.testing.runtime` for `axil_runtime`. Override it to give some."""
    return {}


@pytest.fixture
def axil_runtime(
    request: pytest.FixtureRequest, axil_services: list[object], axil_options: dict[str, Any]
) -> Iterator[VirtualRuntime | BlockingVirtualRuntime]:
    """A runtime in virtual time: async in an async test, and blocking in any other."""
    from axil.testing import runtime

    if not inspect.iscoroutinefunction(request.function):
        with runtime(axil_services, **axil_options) as blocking:
            yield blocking
    elif "anyio_backend" not in request.fixturenames and request.config.pluginmanager.has_plugin(
        "axil-asyncio"
    ):
        yield request.getfixturevalue("_axil_asyncio_runtime")
    else:
        yield request.getfixturevalue("_axil_anyio_runtime")


async def _open(
    axil_services: list[object], axil_options: dict[str, Any]
) -> AsyncIterator[VirtualRuntime]:
    from axil.testing import runtime

    async with runtime(axil_services, **axil_options) as opened:
        yield opened


@pytest.fixture
async def _axil_anyio_runtime(
    anyio_backend: object, axil_services: list[object], axil_options: dict[str, Any]
) -> AsyncIterator[VirtualRuntime]:
    async for opened in _open(axil_services, axil_options):
        yield opened


def pytest_configure(config: pytest.Config) -> None:
    # pytest-asyncio runs only the fixtures that were made with its own decorator.
    plugin: Any = config.pluginmanager.get_plugin("asyncio")
    if plugin is not None:

        class WithAsyncio:
            @plugin.fixture  # type: ignore[untyped-decorator]
            async def _axil_asyncio_runtime(
                self, axil_services: list[object], axil_options: dict[str, Any]
            ) -> AsyncIterator[VirtualRuntime]:
                async for opened in _open(axil_services, axil_options):
                    yield opened

        config.pluginmanager.register(WithAsyncio(), "axil-asyncio")


@pytest.fixture
def axil_fail() -> Iterator[Callable[..., object]]:
    """Makes one step fail, in every runtime of this process, until the test ends.

    `axil_fail(step, error=Reject, *, times=None, after=False, compensation=False, lookup=False)`
    """
    from axil.testing.failures import failing

    with failing() as failures:
        yield failures.add
