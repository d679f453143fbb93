"""`Event`, the message that services send to each other."""

import os
import re
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, Generic, TypeAlias
from uuid import UUID

import attrs
from typing_extensions import TypeVar

from axil.declarations.values import label
from axil.errors import DefinitionError, PayloadError

T = TypeVar("T", covariant=True, default=Any)
Extension: TypeAlias = str | int | bool

MAX_ATTRIBUTE = 500
"""The most characters that a type, id, key or source may have."""
CORE_ATTRIBUTES = frozenset(
    {"specversion", "type", "id", "source", "data", "data_base64", "datacontenttype"}
    | {"partitionkey"}
)
"""The members of a CloudEvent that an `Event` has fields for, or that axil writes itself."""
_EXTENSION = re.compile(r"[a-z0-9]+")
_NONE: Mapping[str, Extension] = MappingProxyType({})


def _text(value: object, what: str) -> str:
    if type(value) is int or isinstance(value, UUID):
        value = str(value)
    if isinstance(value, str) and len(value) > MAX_ATTRIBUTE:
        raise PayloadError(f"{what} has {len(value):,} characters. The limit is {MAX_ATTRIBUTE}.")
    if type(value) is str and value.isprintable() and value.strip() == value != "":
        return value
    try:
        return label(value, what)
    except DefinitionError as error:
        raise PayloadError(str(error)) from None


def _type(value: str) -> str:
    return _text(value, "An event's type")


def _id(value: str | int | UUID | None) -> str:
    return os.urandom(16).hex() if value is None else _text(value, "An event's id")


def _key(value: str | int | UUID | None) -> str | None:
    return None if value is None else _text(value, "An event's key")


def _source(value: str | None) -> str | None:
    return None if value is None else _text(value, "An event's source")


def _extensions(value: Mapping[str, Extension] | None) -> Mapping[str, Extension]:
    for name, content in (value or _NONE).items():
        if not (isinstance(name, str) and _EXTENSION.fullmatch(name)) or name in CORE_ATTRIBUTES:
            raise PayloadError(
                f"An event cannot have the extension {name!r}. Use lower-case letters and digits, "
                "and a name that is not one of an event's own fields."
            )
        if not isinstance(content, str | int):
            raise PayloadError(
                f"The extension {name!r} is a {type(content).__name__}. Give a str, int or bool."
            )
    return dict(value or _NONE)


@attrs.frozen
class Event(Generic[T]):
    """A message. An id or a key may be given as an int or a UUID, and is kept as text."""

    type: str = attrs.field(converter=_type)
    payload: T
    id: str = attrs.field(default=None, kw_only=True, converter=_id)
    """An inbox knows the event by this and `source`. The default is random."""
    key: str | None = attrs.field(default=None, kw_only=True, converter=_key)
    """Events with one key reach each handler in order."""
    source: str | None = attrs.field(default=None, kw_only=True, converter=_source)
    """The default is the sender's `app`."""
    extensions: Mapping[str, Extension] = attrs.field(
        default=None, kw_only=True, converter=_extensions, hash=False
    )
    """Further CloudEvents attributes, such as `traceparent`."""
