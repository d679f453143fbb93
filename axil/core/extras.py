"""Loading the parts of axil that need an extra."""

import pkgutil
from typing import Any

from axil.errors import ConfigurationError


def load(name: str, extra: str) -> Any:
    """Import `module:attribute`. If a library is missing, say how to install it."""
    try:
        return pkgutil.resolve_name(name)
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] == "axil":
            raise
        raise ConfigurationError(
            f"This needs axil's {extra!r} extra, since {error.name} is not installed. In axil's "
            f'checkout, run: pip install ".[{extra}]"'
        ) from None
