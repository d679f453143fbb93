"""What an exception says about a step's effect, and how it is kept as plain data."""

import threading
import traceback
from collections.abc import Iterator, Mapping
from contextlib import suppress

from axil.codec import Codec
from axil.declarations.spec import Rejects
from axil.errors import PayloadError, Reject
from axil.machine import Failure
from axil.machine.events import DOUBT, NOTHING, UNKNOWN

# Enough to read, and small enough that a step retried for days does not fill the store.
_MAX_MESSAGE = 4_000
_MAX_TRACEBACK = _MAX_DETAILS = 16_000
_PLAIN = Codec()


def chain(error: BaseException) -> Iterator[BaseException]:
    """The error, its causes and contexts, and the members of any group among them."""
    seen: set[int] = set()
    unseen = [error]
    while unseen:
        link = unseen.pop()
        if id(link) not in seen:
            seen.add(id(link))
            yield link
            unseen += [other for other in (link.__cause__, link.__context__) if other is not None]
            unseen += link.exceptions if isinstance(link, BaseExceptionGroup) else ()


def is_refusal(error: BaseException, rejects: Rejects) -> bool:
    """Whether the step has declared that this error means that nothing happened."""
    for rule in rejects if isinstance(error, Exception) else ():
        # A function such as `lambda e: e.response.status_code == 402` raises for other errors.
        with suppress(Exception):
            if isinstance(error, rule) if isinstance(rule, type) else rule(error):
                return True
    return False


def effect_of(error: BaseException) -> int:
    if isinstance(error, Reject):
        return NOTHING
    # Whatever is not an `Exception` broke the step off at an arbitrary point.
    doubt = any(
        isinstance(link, TimeoutError | ConnectionError) or not isinstance(link, Exception)
        for link in chain(error)
    )
    return DOUBT if doubt else UNKNOWN


def is_exit(error: BaseException) -> bool:
    """Whether Python refused a step a thread because the process is exiting."""
    return not threading.main_thread().is_alive() and any(
        isinstance(link, RuntimeError) and "shutdown" in str(link) for link in chain(error)
    )


def failure_of(error: BaseException, step: str | None, *, refused: bool = False) -> Failure:
    """Turn an exception into plain data. This never raises, whatever the exception does."""
    name, rejected = type(error).__name__, refused or isinstance(error, Reject)
    message, trace = "(the message could not be read)", ""
    try:
        message = str(error)
        if rejected:  # Refusals are routine, and quoting source lines costs more than a whole run.
            frames = "".join(
                f'  File "{frame.f_code.co_filename}", line {line}, in {frame.f_code.co_name}\n'
                for frame, line in traceback.walk_tb(error.__traceback__)
            )
            trace = f"Traceback (most recent call last):\n{frames}{name}: {message}\n"
    except BaseException:
        pass
    try:
        trace = trace or "".join(traceback.format_exception(error))
    except BaseException:
        trace = f"{name}: {message}\n"
    message, details = storable(message), None
    if isinstance(error, Reject) and error.details is not None:
        try:
            details = encode_details(error.details)
        except Exception as problem:  # The refusal itself still counts.
            message += storable(f" (Its details were not kept: {problem})")
    return Failure(
        storable(name), message, storable(trace, _MAX_TRACEBACK), step, rejected, details
    )


def encode_details(details: object) -> bytes:
    """The stored form of a refusal's `details`. Raises `PayloadError`."""
    if not isinstance(details, Mapping):
        raise PayloadError(f"details= takes a dict, not {type(details).__name__}.")
    data = _PLAIN.encode(dict(details), "details=")
    if len(data) > _MAX_DETAILS:
        raise PayloadError(f"details= takes {len(data):,} bytes, over {_MAX_DETAILS:,}.")
    return data


def storable(text: str, limit: int = _MAX_MESSAGE) -> str:
    """The text as valid Unicode, without its middle if it is too long."""
    if len(text) > limit:
        text = f"{text[: limit // 2]} [...] {text[-limit // 2 :]}"
    return text.encode(errors="backslashreplace").decode()
