"""Users' text and times, made safe and short for a terminal or a page."""

import json
import re
import unicodedata
from datetime import UTC, datetime

import msgspec

# A password may hold an unescaped @ or /, so it reaches to the last @ of the word.
_IN_URL = re.compile(r"(://[^\s:/]{0,256}:)\S{1,4096}@")
_NAMED = re.compile(r"""((?:password|api_key)=)('[^']*'|"[^"]*"|[^\s&]+)""", re.IGNORECASE)
_UNUSUAL = re.compile(r"[^ -~]")
_JOINERS = "\N{ZERO WIDTH JOINER}\N{ZERO WIDTH NON-JOINER}"
"""These characters are invisible, but some scripts and emoji are spelt with them."""
_UNITS = ((86400, "d"), (3600, "h"), (60, "min"), (1, "s"))
REMARKS = {
    "step.unknown": "to be looked up",
    "lookup.delayed": "the request may still land",
    "compensation.delayed": "the request may still land",
    "run.revised": "it follows newly deployed code",
}
"""Remarks for the kinds of history entry that do not explain themselves."""


def redact(text: str) -> str:
    """Hide the passwords of any URLs and connection strings in the text."""
    return _NAMED.sub(r"\1***", _IN_URL.sub(r"\1***@", text))


def escape(text: str, keep: str = "") -> str:
    """Spell out what would hide or reorder text, or steer a terminal. JSON stays valid JSON."""

    def spell(found: re.Match[str]) -> str:
        char = found[0]
        if char.isprintable() or char in keep + _JOINERS or unicodedata.category(char) == "Zs":
            return char
        return json.dumps(char)[1:-1]

    return text if text.isprintable() else _UNUSUAL.sub(spell, text)


def indent_json(body: bytes) -> bytes:
    """Indent a message. One that is not JSON, as a dead letter may be, is returned as it is."""
    try:
        return msgspec.json.format(body)
    except (msgspec.DecodeError, RecursionError):
        return body


def duration(seconds: float) -> str:
    if seconds < 0.9995:
        return f"{max(seconds, 0) * 1000:.0f} ms"
    if seconds < 10:
        return f"{seconds:.1f} s"
    size, unit = next(pair for pair in _UNITS if seconds >= 2 * pair[0])
    return f"{seconds // size:.0f} {unit}"


def ago(moment: datetime) -> str:
    seconds = (datetime.now(UTC) - moment).total_seconds()
    return "just now" if seconds < 10 else f"{duration(seconds)} ago"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
