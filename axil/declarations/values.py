"""Checks of the plain values that decorators take, and the wording that their errors share."""

import math
import re
from collections.abc import Iterable
from datetime import timedelta
from typing import TypeAlias

from axil.errors import DefinitionError

Duration: TypeAlias = float | timedelta

_LONGEST_BARE_NUMBER = 3600
# Control characters, line separators, marks that reorder text on a screen, and lone surrogates.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def seconds(value: object, what: str) -> float:
    """Turn a number of seconds or a `timedelta` into seconds. `what` names it in an error."""
    if isinstance(value, timedelta):
        number = value.total_seconds()
    elif isinstance(value, int | float) and not isinstance(value, bool):
        number = value
    else:
        raise DefinitionError(f"{what} is {value!r}. Give a number of seconds or a timedelta.")
    if not 0 <= number < math.inf:
        raise DefinitionError(f"{what} is {value!r}. Give a finite duration that is not negative.")
    if number > _LONGEST_BARE_NUMBER and not isinstance(value, timedelta):
        raise DefinitionError(
            f"{what} is {value!r}, which looks like milliseconds, but a bare number is seconds "
            f"and at most {_LONGEST_BARE_NUMBER}. Write timedelta(milliseconds={value!r}) or "
            f"timedelta(seconds={value!r})."
        )
    return float(number)


def limit(value: object, what: str) -> float:
    """Checks a duration that something must finish within."""
    if not (number := seconds(value, what)):
        raise DefinitionError(f"{what} is zero, so it would expire at once. Give a longer one.")
    return number


def label(value: object, what: str) -> str:
    """Checks a name that is stored, logged and shown."""
    if not isinstance(value, str) or not value.strip():
        raise DefinitionError(f"{what} is {value!r}. Give a string that is not empty.")
    if _UNPRINTABLE.search(value) or value != value.strip():
        raise DefinitionError(
            f"{what} is {value!r}. Remove its control characters and the spaces at its ends."
        )
    return str.__str__(value)  # The plain text of an enum member.


def flag(value: object, what: str) -> bool:
    if not isinstance(value, bool):
        raise DefinitionError(f"{what} is {value!r}. Give True or False.")
    return value


def count(value: object, what: str) -> int:
    if not isinstance(value, int) or isinstance(value, bool) or value < 1:
        raise DefinitionError(f"{what} is {value!r}. Give a whole number, 1 or more.")
    return value


def closest(word: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    from difflib import get_close_matches

    folded = {name.casefold(): name for name in known}
    matches = get_close_matches(word.casefold(), folded, n=1, cutoff=cutoff)
    return folded[matches[0]] if matches else None


def suggest(word: str, spellings: dict[str, str]) -> str:
    """Returns a hint to append to an error. `spellings` maps what people type to the name."""
    if match := closest(word, spellings):
        return f" Did you mean {spellings[match]!r}?"
    names = [repr(name) for name in dict.fromkeys(spellings.values())]
    if not names:
        return ""
    return f" Choose from {', '.join(names[:10])}{', ...' if len(names) > 10 else '.'}"
