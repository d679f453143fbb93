"""Checks of the plain arguments that `connect` and `Runtime` take."""

from collections.abc import Iterable
from datetime import datetime, timedelta

from axil.core.views import RunStatus
from axil.declarations import seconds
from axil.errors import ConfigurationError, DefinitionError


def duration(value: float | timedelta, what: str) -> float:
    try:
        return seconds(value, what)
    except DefinitionError as error:
        raise ConfigurationError(str(error)) from None


def timeout(value: float | timedelta | None) -> float | None:
    return None if value is None else duration(value, "timeout")


def count(value: int, what: str, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, int) or not least <= value < 2**31:
        raise ConfigurationError(f"{what} is a whole number from {least} up, not {value!r}.")
    return value


def index(item: int | None) -> int | None:
    return None if item is None else count(item, "item, the position in the list,", 0)


def statuses(value: str | Iterable[str] | None) -> tuple[str, ...]:
    given = [] if value is None else [value] if isinstance(value, str) else list(value)
    try:
        return tuple({RunStatus(str(status).strip().lower()).value for status in given})
    except ValueError:
        choices = ", ".join(RunStatus)
        raise ConfigurationError(f"Unknown status in {value!r}. Choose from {choices}.") from None


def moment(value: datetime | None, what: str) -> float | None:
    if value is not None and (not isinstance(value, datetime) or value.utcoffset() is None):
        raise ConfigurationError(f"{what} is a datetime with a time zone, not {value!r}.")
    return None if value is None else value.timestamp()
