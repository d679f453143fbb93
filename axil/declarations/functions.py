"""Inspects a user's function through the wrappers that other decorators put around it."""

import inspect
from collections.abc import Callable, Iterable
from types import FrameType
from typing import Any, TypeAlias

Function: TypeAlias = Callable[..., Any]


def layers(function: Function) -> list[Any]:
    """The function and all that it wraps, outermost first."""
    outer: list[Any] = []
    # `unwrap` shows each wrapper to `stop`, and guards against a loop of them.
    innermost = inspect.unwrap(function, stop=lambda wrapper: outer.append(wrapper))
    return [*outer, innermost]


def binds(value: object) -> bool:
    """Whether the value is a descriptor. Only its type is asked, since it may be a lazy proxy."""
    return hasattr(type(value), "__get__")


def is_async(function: Function) -> bool:
    """A plain wrapper around a coroutine function counts, since most hand the coroutine on."""
    return any(
        inspect.iscoroutinefunction(layer) or inspect.iscoroutinefunction(type(layer).__call__)
        for layer in layers(function)
    )


def title(target: object) -> str:
    """Returns a name such as `Class.method`, for an error."""
    return str(getattr(target, "__qualname__", repr(target))).rpartition("<locals>.")[2]


def enclosing_frames(function: Function) -> list[FrameType]:
    """The running class bodies and functions that `function` is written in, innermost first."""
    original = inspect.unwrap(function)
    frames = []
    if (code := getattr(original, "__code__", None)) and "." in code.co_qualname:
        frame = inspect.currentframe()
        while frame := frame and frame.f_back:
            if frame.f_globals is original.__globals__ and code.co_qualname.startswith(
                f"{frame.f_code.co_qualname}."
            ):
                frames.append(frame)
    return frames


class MethodIndex:
    """Finds the name of a method from its function, even if wrapped, bound or overridden."""

    def __init__(self, cls: type, names: Iterable[str]) -> None:
        found = [
            (function, name)
            for name in names
            for owner in cls.__mro__
            if callable(function := vars(owner).get(name)) and binds(function)
        ]
        self._found = found  # An id means something only while its object lives.
        self._names = {id(inspect.unwrap(function)): name for function, name in found}
        self._names.update((id(function), name) for function, name in found)

    def name_of(self, function: Function) -> str | None:
        function = getattr(function, "__func__", function)
        return self._names.get(id(function)) or self._names.get(id(inspect.unwrap(function)))
