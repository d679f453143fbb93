"""Parses ages, dates and JSON as people type them. Ambiguous input is refused."""

import re
import sys
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import msgspec

from axil.analysis import json_input
from axil.codec.wire import MAX_BYTES
from axil.errors import ConfigurationError

_UNITS = {
    name: seconds
    for seconds, names in {
        0.001: "ms",
        1: "s sec secs second seconds",
        60: "m min mins minute minutes",
        3600: "h hr hrs hour hours",
        86400: "d day days",
        604800: "w wk wks week weeks",
    }.items()
    for name in names.split()
}
_PART = r"(\d{1,12}(?:\.\d+)?|\.\d+)\s*([a-z]+)"
_AGE = re.compile(rf"{_PART}(?:[\s,]*(?:and\s+)?{_PART})*(?:\s+ago)?", re.IGNORECASE)
_SPELT_DATES = ("%Y/%m/%d", "%Y-%m-%d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y")
_AGES = "an age such as 90m, 2h or '3 days'"


def age(text: str, option: str) -> timedelta:
    found = _age(text.strip(), option)
    if found is None:
        raise ConfigurationError(f"{option} is {_AGES}, not {text!r}.")
    return found


def _age(text: str, option: str) -> timedelta | None:
    if re.fullmatch(r"[\d.]+", text) and text.count(".") < 2:
        raise ConfigurationError(f"{option} {text} has no unit. Write {text}m, {text}h or {text}d.")
    if text[:1] in ("P", "p"):
        with suppress(msgspec.ValidationError):
            return msgspec.convert(text, timedelta)
    if not _AGE.fullmatch(text):
        return None
    parts = re.findall(_PART, text, re.IGNORECASE)
    units = {unit.lower() for _, unit in parts}
    if "M" in text and "m" in units and not units & {"h", "s"}:
        raise ConfigurationError(f"{option} {text!r} could be minutes or months. Use min or days.")
    if any(unit.startswith(("mo", "y")) for unit in units):
        raise ConfigurationError(f"{option} {text!r} has no fixed length. Use days, as in 30d.")
    if units <= _UNITS.keys():
        with suppress(OverflowError):
            return timedelta(seconds=sum(float(n) * _UNITS[unit.lower()] for n, unit in parts))
    return None


def moment(text: str, option: str, now: datetime | None = None) -> datetime:
    """Parse an age, counted back from now, or a date. A date with no offset is local time."""
    text, now = " ".join(text.split()), now or datetime.now(UTC)
    with suppress(OverflowError, ValueError):
        if text.lower() == "now":
            return now
        if text.lower() in ("today", "yesterday"):
            day = now.astimezone().date() - timedelta(days=text.lower() == "yesterday")
            return datetime.combine(day, datetime.min.time()).astimezone()
    if re.match(r"\d\d?[-/.]\d\d?[-/.]\d\d", text):
        raise ConfigurationError(
            f"{option} {text!r} could have the day or the month first. Write it as 2026-01-31."
        )
    ago = _age(text, option)
    found = None if ago is not None else _date(text)
    with suppress(OverflowError):
        if ago is not None:
            return now - ago
        if found is not None and found.year >= 1970:
            if found.astimezone(UTC) == found.replace(fold=1).astimezone(UTC):
                return found.astimezone(UTC)
            raise ConfigurationError(
                f"{option} {text!r} is when the clocks changed. Add an offset, such as +01:00."
            )
    raise ConfigurationError(
        f"{option} is {_AGES}, or a date such as 2026-01-31 or 2026-01-31T14:30Z, not {text!r}."
    )


def _date(text: str) -> datetime | None:
    rest, _, zone = text.rpartition(" ")
    local = _date(rest) if zone.isalpha() and zone.upper() in time.tzname else None
    if local is not None and local.tzinfo is None and local.year >= 1970:
        # As the commands print a time. The name also says which of a repeated hour is meant.
        folds = (local.replace(fold=fold).astimezone() for fold in (0, 1))
        return next((it for it in folds if it.tzname() == zone.upper()), None)
    # fromisoformat takes any character for the T, so it would read "2026-01-31+02:00" as 2 a.m.
    if re.fullmatch(r"[\d-]{10}([T ].*)?|\d{8}T.*", iso := text.upper()):
        with suppress(ValueError):
            return datetime.fromisoformat(re.sub(r" ?(UTC|GMT)$| Z$", "Z", iso))
    for day in _SPELT_DATES:
        for clock in ("", " %H:%M", " %H:%M:%S"):
            with suppress(ValueError):
                return datetime.strptime(text.replace(",", ""), day + clock)
    return None


def value(argument: str, what: str) -> Any:
    """Parse JSON that is inline, in the file named by `@path`, or on standard input for `-`."""
    try:
        source = _source(argument)
    except OSError as error:
        raise ConfigurationError(f"Cannot read {what} from {argument}: {error.strerror}.") from None
    # Inline, a failure at the first character is a bare word or the name of a file.
    hint = """Write text as '"text"', a file as @path, and standard input as -."""
    return json_input.parse(source, what, hint if isinstance(source, str) else "")


def _source(argument: str) -> str | bytes:
    if argument in ("-", "@-"):
        return sys.stdin.buffer.read(MAX_BYTES + 1)
    if argument.startswith("@"):
        with Path(argument[1:]).expanduser().open("rb") as file:
            return file.read(MAX_BYTES + 1)
    return argument
