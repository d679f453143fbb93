"""The dashboard, as an ASGI app. It uses only `Runtime`'s public API, and none of users' code."""

from axil.core.extras import load

# Before the imports that need them, so that a missing extra says how to install it.
load("starlette", "ui")
load("jinja2", "ui")

from axil.ui.app import dashboard  # noqa: E402
from axil.ui.guards import Authorize, loopback  # noqa: E402
from axil.ui.tokens import token  # noqa: E402

__all__ = ["Authorize", "dashboard", "loopback", "token"]
