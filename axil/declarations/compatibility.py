"""Compares annotations. In a case of doubt, two types are taken to agree."""

from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NewType, TypeVar, Union, get_args, get_origin


def is_alias(annotation: Any) -> bool:
    # typing and typing_extensions may each have a class of this name.
    return type(annotation).__name__ == "TypeAliasType"


def alternatives(annotation: Any) -> list[Any]:
    """The members of a union, seen through `Annotated`, aliases, `NewType` and `Literal`."""
    origin, args = get_origin(annotation), get_args(annotation)
    if origin in (Union, UnionType):
        return [member for arg in args for member in alternatives(arg)]
    if origin is Annotated:
        return alternatives(args[0])
    if origin is Literal:
        return [type(arg) for arg in args]
    if isinstance(annotation, NewType):
        return alternatives(annotation.__supertype__)
    if is_alias(origin or annotation):
        return alternatives((origin or annotation).__value__)
    return [NoneType if annotation is None else annotation]


def admits_none(annotation: Any) -> bool:
    """Whether the annotation names `None` explicitly, which `Any` does not."""
    return NoneType in alternatives(annotation)


def is_none(annotation: Any) -> bool:
    return all(member is NoneType for member in alternatives(annotation))


def is_open(annotation: Any) -> bool:
    """Whether the annotation allows every value."""
    return any(m is Any or m is object or isinstance(m, TypeVar) for m in alternatives(annotation))


def overlaps(first: Any, second: Any) -> bool:
    """Whether some value could be of both types, apart from a `None` that both merely allow."""
    ones = [m for m in alternatives(first) if m is not NoneType] or [NoneType]
    return any(
        _within(one, other, overlaps) or _within(other, one, overlaps)
        for one in ones
        for other in alternatives(second)
    )


def fits(value: Any, target: Any) -> bool:
    """Whether every value of the first type is one of the second."""
    return all(
        any(_within(one, other, fits) for other in alternatives(target))
        for one in alternatives(value)
    )


def _within(value: Any, target: Any, agree: Any) -> bool:
    inner, outer = get_origin(value) or value, get_origin(target) or target
    if inner is Any or outer is Any or not (isinstance(inner, type) and isinstance(outer, type)):
        return True
    if inner is outer:
        # Aliases inside are not opened, since one may contain itself.
        pairs = zip(get_args(value), get_args(target), strict=False)
        return inner is tuple or all(_has_alias(a, b) or agree(a, b) for a, b in pairs)
    if outer is float and issubclass(inner, int):
        return True
    if getattr(outer, "_is_protocol", False):
        return inner is not NoneType
    try:
        return issubclass(inner, outer)
    except TypeError:  # A TypedDict does not support issubclass.
        return issubclass(inner, dict)


def _has_alias(*annotations: Any) -> bool:
    return any(
        is_alias(get_origin(a) or a)
        or (get_origin(a) in (Union, UnionType, Annotated) and _has_alias(*get_args(a)))
        for a in annotations
    )


def show(annotation: Any) -> str:
    """Formats an annotation much as it was written."""
    origin, args = get_origin(annotation), get_args(annotation)
    if annotation is NoneType:
        return "None"
    if annotation is Ellipsis:
        return "..."
    if origin in (Union, UnionType):
        return " | ".join(map(show, args))
    if origin is Annotated:
        return show(args[0])
    if origin is not None and args:
        return f"{show(origin)}[{', '.join(map(repr if origin is Literal else show, args))}]"
    return str(getattr(annotation, "__name__", annotation))
