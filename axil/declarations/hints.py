"""Turns a function's annotations into types, wherever it was written."""

import inspect
import re
import typing
from collections import ChainMap
from collections.abc import Iterable, Mapping
from types import FrameType, SimpleNamespace
from typing import Any

from axil.declarations.functions import Function, enclosing_frames
from axil.errors import DefinitionError


class Unresolved(DefinitionError):
    """An annotation names something that does not exist, though it may be defined later."""


class Scope:
    """The local names that a function's postponed annotations can mention.

    A frame sees names that are bound later, but keeps its whole stack alive. So frames are held
    only until the annotations have been resolved, and then just the names that they used.
    """

    def __init__(self, frames: Iterable[FrameType] = ()) -> None:
        # A class body's names are read from the class.
        self._frames = [f for f in frames if f.f_code.co_flags & inspect.CO_OPTIMIZED]
        self._used: dict[str, Any] = {}

    def __getitem__(self, name: str) -> Any:
        for frame in self._frames:
            if name not in self._used and name in (local := frame.f_locals):
                self._used[name] = local[name]
        return self._used[name]

    def release(self) -> None:
        self._frames = []


def class_names(owner: type) -> dict[str, Any]:
    """What a class adds to its methods' annotations: itself, nested classes and aliases."""
    names = {
        name: value
        for name, value in vars(owner).items()
        if issubclass(type(value), type) or type(value).__module__ in ("types", "typing")
    }
    return {owner.__name__: owner, **_type_parameters(owner), **names}


def _type_parameters(generic: object) -> dict[str, Any]:
    return {p.__name__: p for p in getattr(generic, "__type_params__", ())}


def signature(function: Function, where: str) -> inspect.Signature:
    try:
        return inspect.signature(function)
    except NameError as error:  # Python 3.14 evaluates annotations only now.
        raise _unresolved(where, "an annotation", error) from None
    except (TypeError, ValueError):
        raise DefinitionError(
            f"{where} has no parameter names to fill. Use a function or a lambda, such as "
            "`lambda order: order.id`."
        ) from None


def resolve(
    function: Function,
    annotations: Mapping[str, Any],
    names: Mapping[str, Any],
    scopes: Iterable[Scope],
    where: str,
) -> dict[str, Any]:
    """Evaluate `annotations`, which are `function`'s, with its class's `names` and `scopes`."""
    original = inspect.unwrap(function)
    original = getattr(original, "func", original)  # A functools.partial.
    module = getattr(original, "__globals__", None) or getattr(
        inspect.getmodule(original), "__dict__", {}
    )
    local = _type_parameters(original)
    sources: list[Any] = [names, *scopes, Scope(enclosing_frames(original))]
    outer: ChainMap[str, Any] = ChainMap(*sources)
    hints: dict[str, Any] = {}
    for name, annotation in annotations.items():
        what = "the return annotation" if name == "return" else f"the annotation of {name!r}"
        for word in _words(annotation) - local.keys():
            try:
                local[word] = outer[word]
            except KeyError:
                continue
        holder = SimpleNamespace(__annotations__={name: annotation})
        try:
            hints |= typing.get_type_hints(holder, module, local, include_extras=True)
        except NameError as error:
            raise _unresolved(where, what, error) from None
        except Exception as error:
            # A module that is still being imported lacks attributes that it will have.
            kind = Unresolved if isinstance(error, AttributeError) else DefinitionError
            raise kind(
                f"{where}: {what}, {annotation!r}, cannot be evaluated: {error}. "
                "Write a type that exists at run time."
            ) from error
    return hints


def _words(annotation: Any) -> set[str]:
    """Every name that the quoted parts of an annotation might look up."""
    if isinstance(annotation, typing.ForwardRef):
        annotation = annotation.__forward_arg__
    if isinstance(annotation, str):
        return set(re.findall(r"\w+", annotation))
    return set().union(*map(_words, typing.get_args(annotation)))


def _unresolved(where: str, what: str, error: NameError) -> Unresolved:
    return Unresolved(
        f"{where}: {what} names {error.name!r}, which is not defined at run time. axil needs the "
        "type to store values, so check its spelling, and if it is imported under "
        "`if TYPE_CHECKING:`, import it normally."
    )
