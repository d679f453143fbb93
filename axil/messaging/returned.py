"""Finding the events in what an `@outbox` method returns. A near miss is an error."""

import functools
from collections import deque
from collections.abc import Collection, Iterator, Mapping, MappingView
from contextlib import suppress
from types import MemberDescriptorType, ModuleType
from typing import Any

from axil.declarations import Event
from axil.errors import PayloadError

_FIELDS = {"type", "payload", "id", "key", "source", "extensions"}
_NEAR_MISSES = ("event", "Event", "Events", "EVENTS", "evnts", "evts", "event_list", "outbox")
_SHAPES = "Return an Event, a list of them, or something with an `events` key or attribute."
_MISSPELT_FIELDS = _FIELDS | {"data", "specversion", "subject", "time", "datacontenttype"}
_CONTAINERS = (list, tuple, set, frozenset, deque, MappingView)
_SCALARS = frozenset({str, bytes, int, float, bool, type(None)})
_ORM_STATE = ("_sa_instance_state", "_state")
_DEPTH = 3
"""Two levels of containers or fields, and then the list that holds the events."""


def events_in(value: Any, where: str, sent: Collection[int] = ()) -> list[Any]:
    """The events, as they were written: `as_event` reads each.

    `sent` has the `id` of each that has been stored already, and so may stand anywhere.
    """
    if isinstance(value, Event):
        return [value]
    if isinstance(value, Iterator):
        raise PayloadError(f"{where} returned an iterator, which can be read only once. {_SHAPES}")
    found = value.get("events") if isinstance(value, Mapping) else getattr(value, "events", None)
    if found is None and isinstance(value, list | tuple) and _looks_like_events(value):
        return _listed(value, where)
    events = [] if found is None else _listed([found] if isinstance(found, Event) else found, where)
    _refuse_strays(value, where, {*sent, *map(id, events)}, has_events=found is not None)
    return events


def _refuse_strays(value: Any, where: str, seen: set[int], *, has_events: bool) -> None:
    sent = seen.copy()
    level: list[tuple[Any, Any]] = [(None, value)]
    for depth in range(_DEPTH + 1):
        below: list[tuple[Any, Any]] = []
        for name, item in level:
            if type(item) in _SCALARS or id(item) in seen:
                continue
            seen.add(id(item))
            name = name if isinstance(name, str) else None
            if (depth or not has_events) and _is_stray(name, item, sent):
                if name in _NEAR_MISSES:
                    raise PayloadError(
                        f"{where} returned its events as {name!r}. Name that `events`."
                    )
                place = "" if name is None else f", under {name[:80]!r}"
                raise PayloadError(
                    f"{where} returned an event where it would not be sent{place}. {_SHAPES}"
                )
            if depth < _DEPTH:
                below += _parts(name, item)
        level = below


def _is_stray(name: str | None, item: Any, sent: set[int]) -> bool:
    # By its type, since `isinstance` would have a lazy proxy load its object.
    if not issubclass(type(item), Mapping):
        return issubclass(type(item), Event)
    events = item.get("events")
    if issubclass(type(events), list | tuple) and any(id(e) not in sent for e in events):
        return True
    return "type" in item and (
        "payload" in item
        or name in _NEAR_MISSES
        or ("data" in item and item.keys() <= _MISSPELT_FIELDS)
    )


def _parts(name: str | None, item: Any) -> list[tuple[Any, Any]]:
    """Return the item's parts, by name. No property is evaluated, and nothing lazy is loaded."""
    cls: Any = type(item)
    if issubclass(cls, Mapping):
        return list(item.items())
    if issubclass(cls, _CONTAINERS):
        return [(name, part) for part in item]
    if issubclass(cls, type | ModuleType):
        return []
    fields: dict[str, Any] = {}
    with suppress(AttributeError):
        fields |= object.__getattribute__(item, "__dict__")
    for slot in _slots(cls):
        with suppress(AttributeError):
            fields[slot.__name__] = slot.__get__(item)
    return [field for field in fields.items() if field[0] not in _ORM_STATE]


@functools.lru_cache(maxsize=256)
def _slots(cls: type) -> list[MemberDescriptorType]:
    members = (m for base in cls.__mro__ for m in vars(base).values())
    return [m for m in members if type(m) is MemberDescriptorType and m.__name__[:2] != "__"]


def without_events(value: Any) -> Any:
    """Return what a step keeps as its result."""
    if isinstance(value, Mapping):
        return {name: item for name, item in value.items() if name != "events"}
    only_events = isinstance(value, Event | list | tuple) and not hasattr(value, "events")
    return None if only_events and _looks_like_events(value) else value


def _is_event(value: Any) -> bool:
    return isinstance(value, Event) or (
        isinstance(value, Mapping) and "type" in value and "payload" in value
    )


def _looks_like_events(value: Any) -> bool:
    return any(map(_is_event, value)) if isinstance(value, list | tuple) else _is_event(value)


def _listed(events: Any, where: str) -> list[Any]:
    if not isinstance(events, list | tuple):
        raise PayloadError(f"{where} returned its events as a {type(events).__name__}. Use a list.")
    return list(events)


def as_event(item: Any, where: str) -> Event:
    if isinstance(item, Event):
        return item
    if not _is_event(item) or item.keys() - _FIELDS:
        found = f"the keys {list(item)[:10]}" if isinstance(item, Mapping) else type(item).__name__
        raise PayloadError(
            f"{where} gave {found} where an event belongs. Give an Event, or a mapping of `type` "
            "and `payload`, and optionally `id`, `key`, `source` and `extensions`."
        )
    return Event(**item)
