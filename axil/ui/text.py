"""Values and users' text, made short and safe to read."""

import dataclasses
import json
from collections.abc import Iterator, Mapping
from enum import Enum
from typing import Any, NamedTuple

import attrs

from axil.analysis.text import escape, redact

_MARGIN = 5_000
"""This many characters past a cut are searched, which is more than any password takes."""


def visible(text: str) -> str:
    return escape(text.replace("\r\n", "\n"), keep="\t\n")


def clip(value: object, limit: int = 200) -> str:
    """Cut out the middle: ids, messages and tracebacks say the most at their ends."""
    text = str(value)
    if len(text) > 2 * (end := limit + _MARGIN):
        text = f"{text[:end]} … {text[-end:]}"
    text = redact(text)  # Before the cut, since half of a URL is not recognised as one.
    if len(text) <= limit:
        return text
    return f"{text[: limit // 2]}…{text[-((limit - 1) // 2) :]}"


class Preview(NamedTuple):
    text: str
    cut: bool


def preview(value: Any, limit: int, *, inline: bool = False) -> Preview:
    """Format the start of a value. The work is bounded by `limit`, and not by its size."""
    parts, size = [], 0
    for part in spell_value(value, limit, None if inline else "\n"):
        parts.append(part)
        if (size := size + len(part)) > limit:
            return Preview("".join(parts)[:limit] + "…", True)
    return Preview("".join(parts), False)


def spell_value(value: Any, limit: int | None = None, margin: str | None = "\n") -> Iterator[str]:
    """Yield a value in parts, much as JSON. Keys keep their types, and NaN stays NaN."""
    value = _fields(value)
    keyed = isinstance(value, Mapping)
    if not (keyed or isinstance(value, list | tuple | set | frozenset)):
        yield _scalar(value, limit)
        return
    inner = margin and margin + "  "
    yield "{" if keyed else "["
    for position, item in enumerate(value):
        yield ("," if position else "") + (inner or " " * bool(position))
        yield from spell_value(item, limit, None if keyed else inner)
        if keyed:
            yield ": "
            yield from spell_value(value[item], limit, inner)
    yield (margin if value and margin else "") + ("}" if keyed else "]")


def _fields(value: Any) -> Any:
    """A mounted dashboard gets the application's own classes. Show them as they are stored."""
    cls = type(value)
    if attrs.has(cls):
        return attrs.asdict(value, recurse=False)
    if dataclasses.is_dataclass(cls):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(cls)}
    if hasattr(cls, "model_fields"):
        return dict(value)
    return value.value if isinstance(value, Enum) else value


def _scalar(value: Any, limit: int | None) -> str:
    if isinstance(value, bytes):
        return repr(value[:limit])
    if isinstance(value, int) and value.bit_length() > 2000:  # Python may refuse it in decimal.
        return hex(value)
    if value is None or isinstance(value, int | float):
        return json.dumps(value)
    return json.dumps(str(value)[:limit], ensure_ascii=False)
