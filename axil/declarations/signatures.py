"""Reads the parameters and annotations of a saga's methods and callables."""

import functools
import inspect
from collections.abc import Sequence
from typing import Any, NamedTuple

from axil.declarations.functions import Function, enclosing_frames
from axil.declarations.hints import Scope, class_names, resolve, signature
from axil.declarations.members import Definition, Member
from axil.errors import DefinitionError


class Signature(NamedTuple):
    where: str
    parameters: list[inspect.Parameter]
    """The parameters other than `self`."""
    hints: dict[str, Any]


class SignatureReader:
    """Reads the signatures of one class's methods and callables."""

    def __init__(self, cls: type, members: Sequence[Member]) -> None:
        self._cls = cls
        self._names = {owner: class_names(owner) for owner in cls.__mro__}
        # An overridden method may be only partly read, so its scope is not among these.
        self._scopes = [
            d.metadata["scope"] for m in members for d in m.definitions[:1] if d.metadata
        ]

    def method(self, member: Member, *, returns: bool = True) -> Signature:
        """An override that leaves an annotation out has the one of the method that it replaces."""
        parameters = _parameters(member.function, member.where, takes_self=True)
        wanted = {*["return"] * returns, *(parameter.name for parameter in parameters)}
        hints: dict[str, Any] = {}
        for definition in member.definitions:
            hints |= self._hints(definition, wanted - hints.keys(), member)
        return Signature(member.where, parameters, hints)

    def function(
        self, function: Function, where: str, member: Member | None, *, takes_self: bool
    ) -> Signature:
        parameters = _parameters(function, where, takes_self=takes_self)
        owner = member.definitions[0].owner if member else self._cls
        annotations = {p.name: p.annotation for p in parameters if p.annotation is not p.empty}
        scopes = _scopes(member) if member else self._scopes
        hints = resolve(function, annotations, self._names[owner], scopes, where)
        return Signature(where, parameters, hints)

    def _hints(self, definition: Definition, wanted: set[str], member: Member) -> dict[str, Any]:
        found = signature(definition.function, member.where)
        written = {name: parameter.annotation for name, parameter in found.parameters.items()}
        written["return"] = found.return_annotation
        annotations = {n: a for n, a in written.items() if n in wanted and a is not found.empty}
        names = self._names[definition.owner]
        if definition.metadata:
            scopes = [definition.metadata["scope"]]
        else:  # No decorator saw where this override was written, so its parents' scopes help.
            scopes = [Scope(enclosing_frames(definition.function)), *_scopes(member)]
        return resolve(definition.function, annotations, names, scopes, member.where)

    def release(self) -> None:
        for scope in self._scopes:
            scope.release()


def _scopes(member: Member) -> list[Scope]:
    return [d.metadata["scope"] for d in member.definitions if d.metadata]


def _parameters(function: Function, where: str, *, takes_self: bool) -> list[inspect.Parameter]:
    parameters = list(signature(function, where).parameters.values())
    if takes_self:
        first = parameters.pop(0) if parameters else None
        if first is None or first.kind is first.KEYWORD_ONLY:
            raise DefinitionError(f"{where} is a method. Give it `self` as its first parameter.")
        if first.kind in (first.VAR_POSITIONAL, first.VAR_KEYWORD):
            parameters.insert(0, first)
    for parameter in parameters:
        if parameter.kind is parameter.POSITIONAL_ONLY:
            raise DefinitionError(
                f"{where}: {parameter.name!r} is positional-only, but parameters are filled by "
                "name. Remove the `/`, or use a lambda."
            )
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            raise DefinitionError(
                f"{where} takes {parameter.replace(annotation=parameter.empty)}, but parameters "
                "are filled by name. Name each one that it needs, and make any decorator around "
                "it use functools.wraps."
            )
    bound = function.keywords if isinstance(function, functools.partial) else {}
    return [parameter for parameter in parameters if parameter.name not in bound]
