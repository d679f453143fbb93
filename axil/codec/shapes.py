"""Turns an annotation into a shape: plain JSON that says all that the codec needs to know.

A type in a shape is a scalar's name, or an object with a `kind`. Classes, enums and aliases are
defined once under `defs` and referred to, so they may be recursive.
"""

import dataclasses
import enum
import functools
import inspect
import operator
import sys
import types
import typing
from collections import abc
from typing import Annotated, Any, Final, ForwardRef, Literal, TypeVar, get_args, get_origin

import typing_extensions as extensions

from axil.codec.classes import (
    DataclassModel,
    Field,
    checked_model,
    from_pydantic,
    has_constraints,
    is_namedtuple,
    is_pydantic,
    model_of,
)
from axil.codec.containers import ANY, ARRAYS
from axil.codec.nodes import Encoding
from axil.codec.refusals import Refusal
from axil.codec.renames import Was
from axil.codec.scalars import SCALARS
from axil.codec.wire import Shape
from axil.declarations.compatibility import is_alias

VERSION: Final = 1

_SCALARS: Final = {node.types[0]: name for name, node in SCALARS.items()}
_ARRAYS: Final[dict[Any, list[str]]] = {
    **{cls: [name] for name, cls in ARRAYS.items()},
    abc.Sequence: ["list", "tuple"],
    abc.MutableSequence: ["list"],
    abc.Set: ["set", "frozenset"],
    abc.MutableSet: ["set"],
    abc.Collection: list(ARRAYS),
    abc.Iterable: list(ARRAYS),
}
_QUALIFIERS: Final = (Annotated, Final, typing.Required, typing.NotRequired, extensions.ReadOnly)
# These classes only constrain: a model's field holds the built-in type.
_PYDANTIC: Final = {
    "EmailStr": "str",
    **dict.fromkeys(["PastDate", "FutureDate"], "date"),
    **{f"{kind}Datetime": "datetime" for kind in ("Aware", "Naive", "Past", "Future")},
}


@dataclasses.dataclass(frozen=True)
class _TypeBindings:
    owner: Any = None  # The annotations of this class or alias are being read.
    variables: dict[Any, Any] = dataclasses.field(default_factory=dict)


class ShapeBuilder:
    def __init__(self, annotation: Any) -> None:
        self.defs: dict[str, Shape] = {}
        self.classes: dict[str, Any] = {}
        self._ids: dict[Any, str] = {}
        self._in_pydantic = False
        self.shape = {
            "version": VERSION,
            "type": self._of(annotation, _TypeBindings()),
            "defs": self.defs,
        }

    def _of(self, hint: Any, scope: _TypeBindings) -> Any:
        origin, args = get_origin(hint) or hint, get_args(hint)
        if hint is Any or hint is object or hint is Final:
            return "Any"
        if hint is None or hint is typing.NoReturn or hint is typing.Never:
            return "None"
        if hint is typing.LiteralString:
            return "str"
        if hint is typing.Self and scope.owner:
            return self._class(scope.owner, [])
        if isinstance(hint, str | ForwardRef):
            return self._forward(hint, scope)
        if isinstance(hint, TypeVar):
            if hint in scope.variables:
                return scope.variables[hint]
            if hint.__constraints__:
                return _union([self._of(arg, scope) for arg in hint.__constraints__])
            return self._of(hint.__bound__ or Any, scope)
        if isinstance(hint, typing.NewType):
            return self._of(hint.__supertype__, scope)
        if origin in _QUALIFIERS and args:
            return self._of(args[0], scope)
        if origin is Literal:
            return self._literal(args, scope)
        if origin is typing.Union or origin is types.UnionType:
            return _union([self._of(arg, scope) for arg in args])
        if is_alias(origin):
            return self._alias(origin, [self._of(arg, scope) for arg in args])
        if isinstance(origin, type):
            return self._type(hint, origin, args, scope)
        raise _unstorable(type(hint).__name__)

    def _type(self, hint: Any, cls: Any, args: tuple[Any, ...], scope: _TypeBindings) -> Any:
        if cls in _SCALARS:
            return _SCALARS[cls]
        if cls is tuple and hasattr(hint, "__args__") and ... not in args:
            return {"kind": "tuple", "items": [self._of(arg, scope) for arg in args]}
        if cls in _ARRAYS:
            item = self._of(args[0], scope) if args else "Any"
            return {"kind": "array", "types": list(_ARRAYS[cls]), "item": item}
        if cls in (dict, abc.Mapping, abc.MutableMapping):
            if len(args) not in (0, 2):
                raise Refusal("needs a type for its keys and one for its values: dict[K, V]")
            key, item = [self._of(arg, scope) for arg in args or (Any, Any)]
            return {"kind": "dict", "key": key, "item": item}
        if issubclass(cls, enum.Enum):
            return self._enum(cls, list(cls.__members__.values()), scope, whole=True)
        if from_pydantic(cls) and cls.__name__ in _PYDANTIC:
            return _PYDANTIC[cls.__name__]
        if is_pydantic(cls) and not cls.__pydantic_complete__:
            cls.model_rebuild(raise_errors=False, _types_namespace=self._names(cls))
            if not cls.__pydantic_complete__:
                raise _unresolved(f"an annotation of {cls.__name__}")
        if model_of(cls) or extensions.is_typeddict(cls) or is_namedtuple(cls):
            return self._class(cls, [self._of(arg, scope) for arg in args])
        raise _unstorable(cls.__name__)

    def _define(
        self, key: Any, name: str, args: list[Any], cls: Any, make: abc.Callable[[], Shape]
    ) -> Shape:
        key = (key, repr(args), self._in_pydantic)
        if key not in self._ids:
            if args:
                name += f"[{', '.join(label(arg) for arg in args)}]"
            ref = name if name not in self.defs else f"{name}#{len(self.defs)}"
            self._ids[key], self.classes[ref] = ref, cls
            self.defs[ref] = {"name": name}
            self.defs[ref].update(make())
        return {"kind": "ref", "to": self._ids[key]}

    def _alias(self, alias: Any, args: list[Any]) -> Shape:
        scope = _TypeBindings(alias, dict(zip(alias.__type_params__, args, strict=False)))
        make = functools.partial(self._aliased, alias.__value__, scope)
        return self._define(alias, alias.__name__, args, None, make)

    def _aliased(self, target: Any, scope: _TypeBindings) -> Shape:
        return {"kind": "alias", "type": self._of(target, scope)}

    def _forward(self, hint: str | ForwardRef, scope: _TypeBindings) -> Any:
        text = hint if isinstance(hint, str) else hint.__forward_arg__
        module = getattr(sys.modules.get(getattr(scope.owner, "__module__", "")), "__dict__", {})
        try:
            target = eval(text, dict(module), self._names(scope.owner))
        except (NameError, AttributeError, SyntaxError):
            # get_type_hints leaves the inner mention of a recursive alias as a reference.
            target = getattr(hint, "__forward_value__", None)
            if target is None:
                raise _unresolved(repr(text)) from None
        if isinstance(target, type | TypeVar) or is_alias(target):
            return self._of(target, scope)
        make = functools.partial(self._aliased, target, scope)
        name = text if text.isidentifier() else "alias"
        return self._define((repr(target), repr(scope.variables)), name, [], None, make)

    def _literal(self, values: abc.Sequence[Any], scope: _TypeBindings) -> Any:
        members = [value for value in values if isinstance(value, enum.Enum)]
        found = [
            self._enum(cls, [member for member in members if type(member) is cls], scope)
            for cls in dict.fromkeys(map(type, members))
        ]
        if plain := [v for v in values if v is not None and not isinstance(v, enum.Enum)]:
            found.append({"kind": "literal", "name": "Literal", "values": _constants(plain)})
        return _union(found + ["None"] * (None in values))

    def _enum(self, cls: Any, members: list[Any], scope: _TypeBindings, whole: bool = False) -> Any:
        values = [member.value for member in members]
        if is_pydantic(scope.owner) and scope.owner.model_config.get("use_enum_values"):
            # Such a model holds values, except in a default, which it does not validate.
            return _union(
                [self._literal(values, scope), self._enum(cls, members, _TypeBindings(), whole)]
            )
        names = list(cls.__members__) if whole else [member.name for member in members]
        shape: Shape = {"kind": "enum", "values": _constants(values), "names": names}
        if whole and issubclass(cls, enum.Flag):
            shape["flag"] = True
            if getattr(cls, "_boundary_", None) is not enum.KEEP:
                shape["mask"] = hex(functools.reduce(operator.or_, values, 0))
        return self._define((cls, repr(shape)), cls.__name__, [], cls, lambda: shape)

    def _class(self, cls: Any, args: list[Any]) -> Shape:
        typed_dict = extensions.is_typeddict(cls)
        by_pydantic = hasattr(cls, "__pydantic_validator__")

        def make() -> Shape:
            model, hints = model_of(cls), self._hints(cls)
            shape: Shape = {"kind": "typeddict" if typed_dict else "namedtuple"}
            if model:
                plain = isinstance(model, DataclassModel) and not by_pydantic
                if checked := plain and self._in_pydantic and has_constraints(cls, hints):
                    model = checked_model(cls)
                fields = model.fields
                shape = {"kind": "class", "hooked": model.hooked, "open": model.open}
                if checked:
                    shape["checked"] = True
            elif typed_dict:
                fields = [Field(name, name, _required(cls, name, hints[name])) for name in hints]
            else:
                fields = [Field(n, n, n not in cls._field_defaults) for n in cls._fields]
            if len({field.key for field in fields}) < len(fields):
                raise Refusal(f"has two fields with one alias in {cls.__name__}; rename one")
            scopes = self._scopes(cls, args)
            shape["fields"] = []
            for field in fields:
                owners = (s for s in scopes if field.name in inspect.get_annotations(s.owner))
                scope = scopes[0] if is_pydantic(cls) else next(owners, scopes[0])
                hint = hints.get(field.name, field.annotation)
                try:
                    found = self._of(hint, scope)
                except Refusal as refusal:
                    refusal.path.append(f".{field.name}")
                    raise
                entry = {"name": field.name, "key": field.key, "type": found}
                entry["required"] = field.required
                markers = (*field.metadata, *_markers(hint))
                if was := [name for m in markers if isinstance(m, Was) for name in m.names]:
                    entry["was"] = was
                shape["fields"].append(entry)
            _check_renames(cls, shape["fields"])
            return shape

        outer = self._in_pydantic
        self._in_pydantic |= by_pydantic
        ref = self._define(cls, cls.__name__, args, None if typed_dict else cls, make)
        self._in_pydantic = outer
        return ref

    def _scopes(self, cls: Any, args: list[Any]) -> list[_TypeBindings]:
        """The class and its bases, each with what its type variables stand for."""
        scope = _TypeBindings(
            cls, dict(zip(getattr(cls, "__parameters__", ()), args, strict=False))
        )
        scopes = [scope]
        if is_pydantic(cls):
            return scopes  # pydantic has substituted the variables already.
        for base in vars(cls).get("__orig_bases__", cls.__bases__):
            origin = get_origin(base) or base
            if isinstance(origin, type) and (model_of(origin) or extensions.is_typeddict(origin)):
                scopes += self._scopes(origin, [self._of(arg, scope) for arg in get_args(base)])
        # A TypedDict copies its bases' annotations, so the last to have a field declared it.
        return scopes[::-1] if extensions.is_typeddict(cls) else scopes

    def _hints(self, cls: Any) -> dict[str, Any]:
        if is_pydantic(cls):
            return {}
        try:
            return extensions.get_type_hints(cls, localns=self._names(cls), include_extras=True)
        except (NameError, AttributeError, SyntaxError, TypeError) as error:
            raise _unresolved(f"an annotation of {cls.__name__} ({error})") from None

    def _names(self, owner: Any) -> dict[str, Any]:
        """What a postponed annotation may name, beside its module's globals."""
        names: dict[str, Any] = {}
        if owner is None:
            return names
        function, local, _ = getattr(owner, "__qualname__", "").rpartition(".<locals>.")
        if local:
            for cls in self.classes.values():
                if cls and cls.__qualname__ == function + local + cls.__name__:
                    names[cls.__name__] = cls
            names |= _running_locals(owner.__module__, function)
        for base in getattr(owner, "__mro__", (owner,))[::-1]:
            if isinstance(base, type):
                names |= {n: item for n, item in vars(base).items() if _nested(base, item)}
            names |= {variable.__name__: variable for variable in _type_params(base)}
        return names | {owner.__name__: owner}


def _type_params(owner: Any) -> tuple[Any, ...]:
    found = getattr(owner, "__type_params__", ())
    return found if isinstance(found, tuple) else ()


def _nested(cls: type, item: Any) -> bool:
    return isinstance(item, type) and item.__qualname__.startswith(cls.__qualname__ + ".")


def _running_locals(module: str, function: str) -> dict[str, Any]:
    """The variables of a function and of those around it, where they are on the stack."""
    names: dict[str, Any] = {}
    frame = inspect.currentframe()
    while frame:
        inside = f"{function}.<locals>.".startswith(f"{frame.f_code.co_qualname}.<locals>.")
        if inside and frame.f_globals.get("__name__") == module:
            names = {**frame.f_locals, **names}
        frame = frame.f_back
    return names


def _markers(hint: Any) -> list[Any]:
    """What `Annotated` says of a field, also from inside a qualifier or `... | None`."""
    origin, args = get_origin(hint), get_args(hint)
    if origin is typing.Union or origin is types.UnionType:
        return [marker for arg in args for marker in _markers(arg)]
    return [*_markers(args[0]), *args[1:]] if origin in _QUALIFIERS and args else []


def _check_renames(cls: type, fields: list[Shape]) -> None:
    """A stored name must mean one field, whichever version of the class wrote it."""
    owners = {field[part]: field["name"] for field in fields for part in ("name", "key")}
    for field in fields:
        for old in filter(None, field.get("was", ())):
            if (owner := owners.setdefault(old, field["name"])) != field["name"]:
                raise Refusal(
                    f"has Was({old!r}), but that name also stands for {owner} in {cls.__name__}; "
                    "use an old name again only once the runs that hold it have ended",
                    f".{field['name']}",
                )


def _required(cls: Any, name: str, hint: Any) -> bool:
    # __required_keys__ cannot see a qualifier inside a postponed annotation.
    while (origin := get_origin(hint)) in _QUALIFIERS:
        if origin is typing.Required or origin is typing.NotRequired:
            return origin is typing.Required
        hint = get_args(hint)[0]
    return name in cls.__required_keys__


def _constants(values: abc.Iterable[Any]) -> list[Any]:
    try:
        return [ANY.dump(value, Encoding(), 0) for value in values]
    except Refusal:
        raise Refusal("has a constant that cannot be stored; use strings or numbers") from None


def _union(members: list[Any]) -> Any:
    unique: list[Any] = []
    for member in members:
        if member not in unique:
            unique.append(member)
    if "Any" in unique:
        return "Any"
    return unique[0] if len(unique) == 1 else {"kind": "union", "members": unique}


def _unstorable(name: str) -> Refusal:
    if name.startswith("Secret"):
        return Refusal(f"is {name}, which would be stored readable; pass the secret's id instead")
    return Refusal(
        f"is {name}, which cannot be stored; in its place use a str or other plain data, an enum, "
        "a dataclass, an attrs class or a pydantic model, or pass an id"
    )


def _unresolved(what: str) -> Refusal:
    return Refusal(
        f"has {what} that cannot be resolved; define or import the name at the top level of its "
        "module, outside any function and `if TYPE_CHECKING`"
    )


def label(shape: Any) -> str:
    """A type's name in messages, and in the mark of a union's member."""
    if isinstance(shape, str):
        return shape
    match shape["kind"]:
        case "ref":
            return str(shape["to"].partition("#")[0])
        case "union":
            return " | ".join(map(label, shape["members"]))
        case "tuple":
            return f"tuple[{', '.join(map(label, shape['items']))}]"
        case "array":
            more = ", ..." if shape["types"] == ["tuple"] else ""
            return f"{'/'.join(shape['types'])}[{label(shape['item'])}{more}]"
        case "dict":
            return f"dict[{label(shape['key'])}, {label(shape['item'])}]"
    return str(shape["name"])
