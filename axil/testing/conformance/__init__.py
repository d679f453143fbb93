"""Test suites for backends. They need pytest, which `axil.testing` itself does not."""

import pkgutil

import pytest

# Before any of them is imported, so that a failed assertion shows what was found.
pytest.register_assert_rewrite(*(m.name for m in pkgutil.iter_modules(__path__, f"{__name__}.")))

from axil.testing.conformance.broker import BrokerServer, BrokerSuite  # noqa: E402
from axil.testing.conformance.env import Backend  # noqa: E402
from axil.testing.conformance.runtime import RuntimeSuite  # noqa: E402
from axil.testing.conformance.store import StoreSuite  # noqa: E402

__all__ = ["Backend", "BrokerServer", "BrokerSuite", "RuntimeSuite", "StoreSuite"]
