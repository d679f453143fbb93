"""The `axil` logger. Every record has `run_id`, `saga` and `step`, each of which may be `None`.

An error's text may quote the values that encryption is there to hide. The logger belongs to the
whole process, so while any runtime with encryption is open, no record has such text. For that, give
`log` an error as the exception or as a `Reason`, and never as part of a string.
"""

import logging
import re
import traceback
from collections.abc import Iterator
from contextlib import contextmanager

from axil.core.cipher import NO_KEY, Cipher
from axil.core.failures import chain
from axil.errors import StoreError
from axil.machine import Failure

logger = logging.getLogger("axil")

_WITHHELD = "(withheld, since encryption is on)"
_TYPE = re.compile(r"\w+: ")
_encrypting: list[Cipher] = []


class Reason(str):
    """Why something went wrong, in words that may quote users' values. It may begin `Type: `."""

    @classmethod
    def of(cls, failure: Failure) -> "Reason":
        return cls(f"{failure.type}: {failure.message}")


@contextmanager
def discreet_for(cipher: Cipher) -> Iterator[None]:
    """Around the life of a runtime."""
    _encrypting.append(cipher)
    try:
        yield
    finally:
        _encrypting.remove(cipher)


def is_discreet() -> bool:
    return any(_encrypting)


def reason_of(error: BaseException) -> str:
    """`Type: message`, as far as that may be shown."""
    text = f"{type(error).__name__}: {error}"
    # A store or a broker has only ever seen encrypted values, and an outage needs its cause.
    return text if isinstance(error, StoreError) else shown(text)


def shown(reason: str) -> str:
    """As much of a `Reason` as may be seen without the key."""
    if not is_discreet():
        return reason
    kind = _TYPE.match(reason)
    return (kind[0] if kind else "") + (NO_KEY if NO_KEY in reason else _WITHHELD)


def log(
    level: int,
    message: str,
    *args: object,
    run_id: str | None = None,
    saga: str | None = None,
    step: str | None = None,
    exc_info: BaseException | None = None,
) -> None:
    """Format users' text with `%r`, so that it cannot forge a line or steer a terminal."""
    if is_discreet():
        args = tuple(map(_without_values, args))
        if exc_info is not None:  # A handler could read the messages and the locals from it.
            message, args, exc_info = f"{message}\n%s", (*args, _frames(exc_info)), None
    extra = {"run_id": run_id, "saga": saga, "step": step}
    logger.log(level, message, *args, extra=extra, exc_info=exc_info, stacklevel=2)


def _without_values(argument: object) -> object:
    if isinstance(argument, BaseException):
        return reason_of(argument)
    return shown(argument) if isinstance(argument, Reason) else argument


def _frames(error: BaseException) -> str:
    """Where the error and those behind it were raised, and their types."""
    return "\n".join(
        "Traceback (most recent call last):\n"
        f"{''.join(traceback.format_tb(link.__traceback__))}{type(link).__name__}: {_WITHHELD}"
        for link in reversed(list(chain(error)))
    )
