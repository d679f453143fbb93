"""Finds a class's declared methods, with what each inherits.

Class dictionaries are scanned, so no property is evaluated.
"""

import inspect
from collections.abc import Iterator
from contextlib import suppress
from types import FunctionType
from typing import Any, NamedTuple

from axil.declarations.functions import Function, binds, is_async
from axil.declarations.metadata import (
    BARE,
    METADATA,
    TRANSACTIONAL,
    Metadata,
    check_method,
    decorators_in,
    metadata_of,
    role_of,
)
from axil.errors import DefinitionError


class Definition(NamedTuple):
    owner: type
    function: Function
    metadata: Metadata


class Member(NamedTuple):
    method: str
    where: str
    """`Class.method`, for errors."""
    metadata: Metadata
    definitions: tuple[Definition, ...]
    """The definition in force, and then those that it overrides."""

    @property
    def function(self) -> Function:
        return self.definitions[0].function

    @property
    def has_transaction(self) -> bool:
        return any(kind in self.metadata for kind in TRANSACTIONAL)

    def spec_fields(self) -> dict[str, Any]:
        """Returns the fields that the spec of every kind of method has."""
        return {
            "method": self.method,
            "function": self.function,
            "doc": first_doc(definition.function for definition in self.definitions),
            "is_async": is_async(self.function),
            "transaction": self.has_transaction,
        }


def first_doc(targets: Iterator[object]) -> str | None:
    return next((inspect.cleandoc(t.__doc__) for t in targets if t.__doc__), None)


def class_metadata(cls: type) -> Metadata:
    """Returns each class decorator's options, from the nearest class that has them."""
    metadata: Metadata = {}
    for owner in reversed(cls.__mro__):
        metadata.update(metadata_of(owner))
    return metadata


def members_of(cls: type) -> list[Member]:
    """Lists methods as defined, with bases first from left to right. Overrides keep the place."""
    declared = dict.fromkeys(
        name
        for owner in _bases_first(cls)
        for name, value in vars(owner).items()
        if _is_declared(value, f"{owner.__name__}.{name}")
    )
    for owner in cls.__mro__:
        for name, value in vars(owner).items():
            if name not in declared:
                _check_not_hidden(value, name, f"{owner.__name__}.{name}")
    members = [_member(cls, name) for name in declared]
    seen: dict[int, Member] = {}
    for member in members:
        first = seen.setdefault(id(member.function), member)
        if first is not member:
            raise DefinitionError(
                f"{member.where} is the same function as {first.where}, so it would run twice. "
                "Remove one name, or write a method for each."
            )
    return members


def _bases_first(cls: type) -> list[type]:
    ordered: dict[type, None] = {}
    pending = [cls]
    while pending:
        base = next((b for b in pending[-1].__bases__ if b not in ordered), None)
        if base is None:
            ordered[pending.pop()] = None
        else:
            pending.append(base)
    return list(ordered)


def _is_declared(value: Any, where: str) -> bool:
    if not binds(value):
        is_class = issubclass(type(value), type)
        return not is_class and inspect.getattr_static(value, METADATA, None) is not None
    if inspect.isfunction(value) and (taken := vars(value).get(BARE)):
        kind, method = taken
        if callable(method) and not role_of(metadata_of(method)):
            verb = "undoes" if kind == "compensate" else "looks up"
            raise DefinitionError(
                f'{where} has a bare @{kind}. Say which step it {verb}: @{kind}("name").'
            )
        return False
    # A descriptor that is put above a decorator must not make the declaration vanish.
    inside = (getattr(value, name, None) for name in ("__func__", "fget", "func"))
    return any(metadata_of(function) for function in (value, *inside))


def _check_not_hidden(value: Any, name: str, where: str) -> None:
    """Refuses a wrapper that copies nothing from a step, which would drop the step in silence."""
    for cell in (value.__closure__ or ()) if type(value) is FunctionType else ():
        with suppress(ValueError):  # The cell is empty.
            inner = cell.cell_contents
            role = (
                type(inner) is FunctionType
                and inner.__name__ == name
                and role_of(metadata_of(inner))
            )
            if role:
                raise DefinitionError(
                    f"{where} has a decorator above @{role} that hides it. "
                    "Make that decorator use functools.wraps."
                )


def _member(cls: type, name: str) -> Member:
    found = [(owner, vars(owner)[name]) for owner in cls.__mro__ if name in vars(owner)]
    where = f"{cls.__name__}.{name}"
    metadata: Any = {}
    declarer: type = object
    for owner, value in reversed(found):
        own = metadata_of(getattr(value, "__func__", None) or getattr(value, "fget", value))
        if "step" in metadata and role_of(own) and not issubclass(owner, declarer):
            _check_same_step(where, metadata, own, declarer, owner)
        if role_of(own):
            # An override that calls `super()` still passes through the wrappers of these.
            metadata, declarer = {k: v for k, v in metadata.items() if k in TRANSACTIONAL}, owner
        metadata |= own
    check_method(found[0][1], where, next(iter(decorators_in(metadata)), "step"))
    definitions = tuple(
        Definition(owner, value, metadata_of(value))
        for owner, value in found
        if callable(value) and inspect.isfunction(inspect.unwrap(value))
    )
    return Member(name, where, metadata, definitions)


def _check_same_step(
    where: str, hidden: Metadata, own: Metadata, loser: type, winner: type
) -> None:
    if "step" not in own or own["step"].name != hidden["step"].name:
        raise DefinitionError(
            f"{where} is declared differently by {winner.__name__} and {loser.__name__}, so the "
            f"step of {loser.__name__} would be lost. Rename one of the two methods."
        )
