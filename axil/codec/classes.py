"""How instances of dataclasses, attrs classes and pydantic models are taken apart and rebuilt.

A stored instance is *restored*: its fields are set, and none of the class's code runs. Converters
and validators have had their turn, and a second one could change the value, or refuse it on the day
that a compensation needs it. Data from elsewhere is *constructed*, so they get their one turn.
"""

import dataclasses
import functools
import sys
import types
from typing import Annotated, Any, Final, get_args, get_origin

import attrs
import typing_extensions

from axil.codec.refusals import TypeMismatch
from axil.codec.renames import Was
from axil.declarations.compatibility import is_alias

MISSING: Final[Any] = object()
CACHED_HASH: Final = "_attrs_cached_hash"
UNSET: Final = "__unset__"
"""The key, in a stored state, of the fields that a pydantic model was not given."""


@attrs.frozen
class Field:
    name: str
    key: str  # The field has this key in the JSON object.
    required: bool
    init: bool = True
    annotation: Any = Any  # This is used if the class's type hints lack the field.
    metadata: tuple[Any, ...] = ()  # pydantic has taken these out of `Annotated`.


class ClassModel:
    """A class with fields. `hooked` says that constructing it runs the user's code."""

    open = False  # An open class takes fields that it does not declare.

    def __init__(self, cls: Any, fields: list[Field], hooked: bool) -> None:
        self.cls, self.fields, self.hooked = cls, fields, hooked
        self.names = frozenset(field.name for field in fields)
        members = {name: item for base in cls.__mro__[::-1] for name, item in vars(base).items()}
        self.caches = {"__orig_class__", CACHED_HASH}
        self.caches |= {n for n, v in members.items() if isinstance(v, functools.cached_property)}
        self.slots = {
            name: item
            for name, item in members.items()
            if isinstance(item, types.MemberDescriptorType)
            and not name.startswith("__")
            and name not in self.names | self.caches
        }
        self.has_dict = cls.__dictoffset__ != 0
        self.only_dict = not any(hasattr(members.get(name), "__set__") for name in self.names)

    def extras(self, instance: Any) -> dict[str, Any]:
        return {}

    def state(self, instance: Any) -> dict[str, Any]:
        """Returns what an instance holds beside its fields."""
        found = {}
        if self.has_dict and not self.names.issuperset(held := instance.__dict__):
            found = {n: v for n, v in held.items() if n not in self.names and n not in self.caches}
        for name, slot in self.slots.items():
            try:
                found[name] = slot.__get__(instance)
            except AttributeError:
                continue
        return found

    def renamed(self, state: dict[str, Any], names: dict[str, str]) -> dict[str, Any]:
        """Returns a stored state with today's names for the fields that it speaks of."""
        return state

    def given(self, values: dict[str, Any], state: Any) -> dict[str, Any]:
        """Drops those of another program's values that its state calls unset."""
        return values

    def default(self, name: str, instance: Any) -> Any:
        raise NotImplementedError

    def restore(self, values: dict[str, Any], extras: dict[str, Any], state: dict[str, Any]) -> Any:
        instance = self.cls.__new__(self.cls)
        if self.only_dict and self.has_dict:
            instance.__dict__.update(values)
        else:
            for name, value in values.items():
                object.__setattr__(instance, name, value)
        if len(values) < len(self.fields):
            for field in self.fields:
                if field.name in values:
                    continue
                if (value := self.default(field.name, instance)) is not MISSING:
                    object.__setattr__(instance, field.name, value)
        for name, value in state.items():
            if name.startswith("__") or name in self.names:
                continue
            if name in self.slots:
                self.slots[name].__set__(instance, value)
            elif self.has_dict:
                instance.__dict__[name] = value
        return instance

    def instantiate(self, arguments: dict[str, Any]) -> Any:
        return self.cls(**arguments)

    def construct(self, values: dict[str, Any], extras: dict[str, Any]) -> Any:
        given = [field for field in self.fields if field.name in values]
        instance = self.instantiate({f.key: values[f.name] for f in given if f.init})
        for field in given:
            if not field.init:
                object.__setattr__(instance, field.name, values[field.name])
        return instance


class DataclassModel(ClassModel):
    def __init__(self, cls: Any, infos: dict[str, Any] | None = None) -> None:
        self.declared = {field.name: field for field in dataclasses.fields(cls)}
        # A pydantic dataclass keeps its defaults in pydantic's own description of a field.
        self.infos = getattr(cls, "__pydantic_fields__", {}) | (infos or {})
        fields = []
        for name, field in self.declared.items():
            required = field.default is field.default_factory is dataclasses.MISSING
            if name in self.infos:
                required = self.infos[name].is_required()
            fields.append(Field(name, name, required and field.init, field.init))
        super().__init__(cls, fields, hasattr(cls, "__post_init__") or bool(self.infos))

    def default(self, name: str, instance: Any) -> Any:
        field = self.declared[name]
        if name in self.infos and not self.infos[name].is_required():
            return self.infos[name].get_default(call_default_factory=True)
        if field.default_factory is not dataclasses.MISSING:
            return field.default_factory()
        return MISSING if field.default is dataclasses.MISSING else field.default


class CheckedDataclassModel(DataclassModel):
    """A plain dataclass with constraints, inside a pydantic class.

    pydantic checks such a class when it makes one from a dict, but takes an instance on trust.
    """

    def __init__(self, cls: Any) -> None:
        fields = dataclasses.fields(cls)
        super().__init__(cls, {f.name: f.default for f in fields if _is_field_info(f.default)})
        self.hooked = True

    @functools.cached_property
    def _adapter(self) -> Any:
        # An adapter takes a config only if the dataclass is not its outermost type.
        outer = types.GenericAlias(tuple, self.cls)
        return sys.modules["pydantic"].TypeAdapter(outer, config={"arbitrary_types_allowed": True})

    def instantiate(self, arguments: dict[str, Any]) -> Any:
        try:
            return self._adapter.validate_python((arguments,), by_alias=False, by_name=True)[0]
        except sys.modules["pydantic"].ValidationError as error:
            raise _refused(self, error, 1) from None


class AttrsModel(ClassModel):
    def __init__(self, cls: Any) -> None:
        self.declared: dict[str, Any] = attrs.fields_dict(cls)
        fields = [
            Field(
                name,
                field.alias if field.init else name,
                field.init and field.default is attrs.NOTHING,
                field.init,
                field.type or Any,
            )
            for name, field in self.declared.items()
        ]
        hooked = any(field.converter or field.validator for field in self.declared.values())
        super().__init__(cls, fields, hooked or hasattr(cls, "__attrs_post_init__"))
        code = getattr(cls.__hash__, "__code__", None)
        self.caches_hash = code is not None and CACHED_HASH in code.co_names

    def default(self, name: str, instance: Any) -> Any:
        field = self.declared[name]
        value, convert = field.default, field.converter
        if value is attrs.NOTHING:
            return MISSING
        if hasattr(value, "takes_self"):
            value = value.factory(instance) if value.takes_self else value.factory()
        if hasattr(convert, "takes_field"):
            context = [instance] * convert.takes_self + [field] * convert.takes_field
            return convert.converter(value, *context)
        return convert(value) if convert else value

    def restore(self, values: dict[str, Any], extras: dict[str, Any], state: dict[str, Any]) -> Any:
        instance = super().restore(values, extras, state)
        if self.caches_hash:
            object.__setattr__(instance, CACHED_HASH, None)
        return instance

    def construct(self, values: dict[str, Any], extras: dict[str, Any]) -> Any:
        instance = super().construct(values, extras)
        for name, field in self.declared.items():
            if name in values and field.validator and not field.init:
                field.validator(instance, field, values[name])
        return instance


class PydanticModel(ClassModel):
    def __init__(self, cls: Any) -> None:
        self.declared = cls.model_fields
        fields = [
            Field(n, _pydantic_key(n, i), i.is_required(), True, i.annotation, tuple(i.metadata))
            for n, i in self.declared.items()
        ]
        found = cls.__pydantic_decorators__
        hooked = (
            found.validators
            or found.field_validators
            or found.root_validators
            or found.model_validators
            or cls.__pydantic_post_init__
            or cls.__pydantic_custom_init__
            or any(option.startswith("str_") for option in cls.model_config)
            or any(_constrains(field.annotation) for field in fields)
            or any(not isinstance(item, Was) for field in fields for item in field.metadata)
        )
        super().__init__(cls, fields, bool(hooked))
        self.open = cls.model_config.get("extra") == "allow"

    def extras(self, instance: Any) -> dict[str, Any]:
        return getattr(instance, "__pydantic_extra__", None) or {}

    def state(self, instance: Any) -> dict[str, Any]:
        found = super().state(instance)
        found.update(getattr(instance, "__pydantic_private__", None) or {})
        # model_dump(exclude_unset=True) depends on this.
        if unset := self.names - instance.__pydantic_fields_set__:
            found[UNSET] = sorted(unset)
        return found

    def renamed(self, state: dict[str, Any], names: dict[str, str]) -> dict[str, Any]:
        unset = state.get(UNSET)
        unset = unset if type(unset) is list else []  # Another program may have written it.
        return state | {UNSET: [new for old, new in names.items() if old in unset]}

    def given(self, values: dict[str, Any], state: Any) -> dict[str, Any]:
        unset = state.get(UNSET) if type(state) is dict else None
        if type(unset) is not list:
            return values
        return {n: v for n, v in values.items() if n not in unset or v != self.declared[n].default}

    def restore(self, values: dict[str, Any], extras: dict[str, Any], state: dict[str, Any]) -> Any:
        given = {*values, *extras}.difference(state.pop(UNSET, ()))
        if len(values) < len(self.fields):
            stored, values = values, {}
            for name, info in self.declared.items():
                values[name] = (
                    stored[name]
                    if name in stored
                    else info.get_default(call_default_factory=True, validated_data=values)
                )
        private = {}
        for name, attribute in self.cls.__private_attributes__.items():
            if name in state:
                private[name] = state.pop(name)
            elif attribute.default_factory:
                private[name] = attribute.default_factory()
            elif attribute.default is not sys.modules["pydantic_core"].PydanticUndefined:
                private[name] = attribute.get_default()
        instance = self.cls.__new__(self.cls)
        put = object.__setattr__
        put(instance, "__dict__", state | values if state else values)
        put(instance, "__pydantic_fields_set__", given)
        if not self.cls.__pydantic_root_model__:
            put(instance, "__pydantic_extra__", extras if self.open else None)
        if self.cls.__private_attributes__:
            put(instance, "__pydantic_private__", private)
        elif not self.cls.__pydantic_root_model__:
            put(instance, "__pydantic_private__", None)
        return instance

    def construct(self, values: dict[str, Any], extras: dict[str, Any]) -> Any:
        try:
            if self.cls.__pydantic_root_model__:
                return self.cls(**values)
            return self.cls.model_validate(extras | values, by_alias=False, by_name=True)
        except sys.modules["pydantic"].ValidationError as error:
            raise _refused(self, error, 0) from None


def _refused(model: ClassModel, error: Any, level: int) -> TypeMismatch:
    """Rewords pydantic's error, which quotes the value. Its path names the field at `level`."""
    first = error.errors()[0]
    path = [f".{name}" for name in first["loc"][level : level + 1] if name in model.names]
    return TypeMismatch(
        f"was refused by {model.cls.__name__} ({first['type']}); correct the data", *path
    )


def _is_field_info(default: Any) -> bool:
    return isinstance(default, sys.modules["pydantic.fields"].FieldInfo)


def has_constraints(cls: Any, hints: dict[str, Any]) -> bool:
    """Whether pydantic would check more than the types of this plain dataclass."""
    members = (item for base in cls.__mro__ for item in vars(base).values())
    return (
        hasattr(cls, "__pydantic_config__")
        or any(_constrains(hints[field.name]) for field in dataclasses.fields(cls))
        or any(_is_field_info(field.default) for field in dataclasses.fields(cls))
        or any(from_pydantic(type(item)) for item in members)  # Its validators are among these.
    )


def _pydantic_key(name: str, info: Any) -> str:
    return info.validation_alias if isinstance(info.validation_alias, str) else name


def _constrains(annotation: Any) -> bool:
    """Whether pydantic may check more about this annotation than its types."""
    origin = get_origin(annotation) or annotation
    return (
        origin is Annotated
        or is_alias(origin)
        or hasattr(origin, "__supertype__")
        or typing_extensions.is_typeddict(origin)
        or is_namedtuple(origin)
        or (from_pydantic(origin) and not is_pydantic(origin))
        or any(map(_constrains, get_args(annotation)))
    )


def is_namedtuple(cls: Any) -> bool:
    return isinstance(cls, type) and issubclass(cls, tuple) and hasattr(cls, "_field_defaults")


def from_pydantic(cls: Any) -> bool:
    return isinstance(cls, type) and cls.__module__.startswith("pydantic.")


def is_pydantic(cls: Any) -> bool:
    # A model can exist only once its owner has imported this.
    main = sys.modules.get("pydantic.main")
    return main is not None and isinstance(cls, type) and issubclass(cls, main.BaseModel)


checked_model: Final = functools.lru_cache(maxsize=1024)(CheckedDataclassModel)


@functools.lru_cache(maxsize=1024)
def model_of(cls: type) -> ClassModel | None:
    if is_pydantic(cls):
        return PydanticModel(cls)
    if issubclass(cls, dict | list | tuple | set | frozenset | str | bytes | int | float):
        return None  # Such a class holds more than its fields.
    if attrs.has(cls):
        return AttrsModel(cls)
    return DataclassModel(cls) if dataclasses.is_dataclass(cls) else None
