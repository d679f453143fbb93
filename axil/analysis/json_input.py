"""Parses the JSON that a person typed into a command or a form, exactly or not at all."""

import json
from collections import Counter
from contextlib import suppress
from decimal import Decimal
from typing import Any

from axil.codec import Codec
from axil.codec.wire import MAX_BYTES, MAX_DEPTH
from axil.errors import ConfigurationError


def parse(source: str | bytes, what: str, hint: str = "") -> Any:
    """`what` names the value in an error. `hint` is added if it does not even begin as JSON."""
    try:
        if len(source) > MAX_BYTES:
            raise ValueError(f"it is over the limit of {MAX_BYTES >> 20} MiB")
        tree = json.loads(
            source, object_pairs_hook=_members, parse_float=_number, parse_constant=_constant
        )
    except json.JSONDecodeError as error:
        advice = f" {hint}" if hint and error.pos == 0 else ""
        raise ConfigurationError(f"Cannot read {what} as JSON: {error}.{advice}") from None
    except UnicodeDecodeError:
        raise ConfigurationError(f"Cannot read {what}: save it as UTF-8.") from None
    except RecursionError:
        raise ConfigurationError(f"Cannot read {what}: it nests over {MAX_DEPTH} levels.") from None
    except ValueError as error:
        raise ConfigurationError(f"Cannot read {what}: {error}.") from None
    # Through the codec, so that the tagged values which --json prints can be given back.
    return Codec().decode(json.dumps(tree).encode(), what)


def _members(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(members := dict(pairs)) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"the key {key!r} appears twice")
    return members


def _number(text: str) -> float:
    number = float(text)
    with suppress(ArithmeticError):
        if Decimal(repr(number)) == Decimal(text):
            return number
    raise ValueError(f"the number {text[:40]} would be rounded. Put a Decimal in double quotes")


def _constant(text: str) -> None:
    raise ValueError(f"{text} is not JSON")
