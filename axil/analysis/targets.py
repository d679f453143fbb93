"""Finds the sagas and services in each TARGET of a command line."""

import sys
from collections.abc import Iterable
from contextlib import redirect_stdout
from types import ModuleType

import attrs

from axil.analysis.importing import TargetError, attribute, import_modules, split
from axil.declarations import SagaSpec, ServiceSpec, describe, is_saga, is_service
from axil.errors import DefinitionError

Spec = SagaSpec | ServiceSpec


@attrs.frozen
class Project:
    """The sagas and services that the targets hold."""

    specs: list[Spec]
    """The specs in the order in which they were found, followed by their child sagas."""
    faults: list[tuple[type, DefinitionError]]
    """The classes that `describe` refuses."""
    file: str
    """The file of the first target."""

    @property
    def sagas(self) -> list[SagaSpec]:
        return [spec for spec in self.specs if isinstance(spec, SagaSpec)]

    def valid(self) -> list[Spec]:
        """Return the specs, or raise the first error if a class is declared wrongly."""
        if self.faults:
            raise self.faults[0][1]
        return self.specs


def load(targets: Iterable[str]) -> Project:
    """Import each module, package, file or folder, or only `:Name` of it, and describe that."""
    classes: list[type] = []
    files: list[str] = []
    for target in targets:
        where, name = split(target.strip())
        with redirect_stdout(sys.stderr):  # What a module prints must not end up in the JSON.
            modules = import_modules(where, whole=not name)
        found = _named(attribute(modules[0], where, name)) if name else _declared_in(modules)
        if not found:
            raise TargetError(f"{target!r} has no class with @saga, @transaction or @on_event.")
        classes += found
        files += [module.__file__ for module in modules if module.__file__]
    specs, faults = _describe(classes)
    return Project(specs, faults, next(iter(files), "."))


def _named(value: object) -> list[type]:
    values = value if isinstance(value, list | tuple) else [value]
    classes = [each if isinstance(each, type) else type(each) for each in values]
    return classes if all(map(_is_declared, classes)) else []


def _declared_in(modules: list[ModuleType]) -> list[type]:
    # Only each value's type is asked, since it may be a lazy proxy.
    values = (value for module in modules for value in list(vars(module).values()))
    classes = dict.fromkeys(value for value in values if issubclass(type(value), type))
    return list(filter(_is_declared, classes))


def _is_declared(cls: type) -> bool:
    try:
        return is_saga(cls) or is_service(cls)
    except DefinitionError:
        return True


def _describe(classes: list[type]) -> tuple[list[Spec], list[tuple[type, DefinitionError]]]:
    specs: list[Spec] = []
    faults = []
    seen = set()
    for cls in classes:  # It grows by the children.
        # One file may have been imported under two names. A factory's classes are all different.
        file = getattr(sys.modules.get(cls.__module__), "__file__", None)
        identity = (file, cls.__qualname__) if file and "<" not in cls.__qualname__ else cls
        if identity in seen:
            continue
        seen.add(identity)
        try:
            specs.append(spec := describe(cls))
        except DefinitionError as error:
            faults.append((cls, error))
        else:
            if isinstance(spec, SagaSpec):
                classes += [step.saga.cls for step in spec.steps if step.saga]
    # A subclass that keeps its base's name takes its place. A base may be too incomplete to run.
    taken: dict[type, set[str]] = {}
    for spec in specs:
        for base in spec.cls.__mro__[1:]:
            taken.setdefault(base, set()).update(_own_names(spec))
    return (
        [spec for spec in specs if taken.get(spec.cls, set()).isdisjoint(_own_names(spec))],
        [fault for fault in faults if fault[0] not in taken],
    )


def _own_names(spec: Spec) -> list[str]:
    if isinstance(spec, SagaSpec):
        return [spec.name]
    return [method.name for method in spec.methods if method.on_event]
