"""What the user gives to `verify`: the saga, the services beside it, and the answers."""

import copy
import inspect
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from axil.core.catalog import Catalog
from axil.core.compiled import CompiledSaga
from axil.declarations import is_saga
from axil.declarations.values import suggest
from axil.errors import ConfigurationError
from axil.machine import Outcome

Services = Iterable[object] | Callable[..., Any]
Answers = Mapping[Any, Any]


async def invoke(function: Callable[..., Any], *offered: object) -> Any:
    """Call a sync or async function with as many of these arguments as it requires."""
    if offered:
        required = [
            parameter
            for parameter in inspect.signature(function).parameters.values()
            if parameter.default is parameter.empty and parameter.kind < parameter.VAR_POSITIONAL
        ]
        offered = offered[: len(required)]
    return await resolved(function(*offered))


async def resolved(value: Any) -> Any:
    return await value if inspect.isawaitable(value) else value


class Fixtures:
    def __init__(self, make: Callable[[], Any], services: Services, answers: Answers) -> None:
        if not callable(make):
            raise ConfigurationError(
                "make is a function that returns a fresh saga for each case, not the saga itself: "
                f"lambda: {type(make).__name__}(...)."
            )
        self._make, self._answers = make, answers
        self._services = services if callable(services) else list(services)
        self._previous: object = None
        self._classes: list[type] = []
        self._catalog: Catalog | None = None
        self.answers: dict[tuple[str, str, bool], Any] = {}
        """The answers, by saga, step, and whether they are for the compensation."""
        self.injected_outcomes: dict[object, Outcome] = {}
        """The outcome of each injected error. It is cached, as a traceback is slow to format."""

    async def fresh(self) -> tuple[Any, Catalog]:
        instance = await invoke(self._make)
        if isinstance(instance, type) or not is_saga(type(instance)):
            raise ConfigurationError(
                f"make() must return an instance of a @saga class, not {instance!r:.80}."
            )
        if instance is self._previous:
            raise ConfigurationError(
                "make() returned the same instance twice. Build the saga and its fakes inside it, "
                "so that no case sees the effects of another."
            )
        self._previous = instance
        return instance, self._catalog_of([instance, *await self._others(instance)])

    async def _others(self, instance: object) -> list[object]:
        given = self._services
        if callable(given):
            made = await invoke(given, instance)
            given = list(made) if isinstance(made, Iterable) else [made]
        return [await invoke(s, instance) if inspect.isroutine(s) else s for s in given]

    def _catalog_of(self, services: list[object]) -> Catalog:
        classes = [s if isinstance(s, type) else type(s) for s in services]
        if self._catalog is None or classes != self._classes:
            self._catalog, self._classes = Catalog(services, worker=True), classes
            self.answers, self.injected_outcomes = (
                _index(self._answers, self._catalog.sagas.values()),
                {},
            )
            return self._catalog
        # Compiling a saga costs more than running it, so only the instances are replaced.
        catalog = copy.copy(self._catalog)
        made = {type(s): s for s in services if not isinstance(s, type)}
        for old in (*catalog.instances.values(), *(old for _, old in catalog.services)):
            if type(old) not in made:
                made[type(old)] = type(old)()
        catalog.instances = {name: made[type(old)] for name, old in catalog.instances.items()}
        catalog.services = [(spec, made[type(old)]) for spec, old in catalog.services]
        return catalog


def _index(answers: Answers, sagas: Iterable[CompiledSaga]) -> dict[tuple[str, str, bool], Any]:
    known: dict[object, list[tuple[str, str, bool]]] = {}
    for saga in sagas:
        for step in saga.spec.steps:
            for spec, names in ((step, [step.name]), (step.compensation, [])):
                if spec is not None and spec.wait is not None:
                    where = (saga.spec.name, step.name, spec is not step)
                    for key in (*names, spec.method, getattr(saga.spec.cls, spec.method)):
                        known.setdefault(key, []).append(where)
    for key in answers:
        if key not in known:
            word = getattr(key, "__name__", str(key))
            hint = suggest(word, {name: name for name in known if isinstance(name, str)})
            raise ConfigurationError(
                f"answers= names {word!r}, which is no waiting step or compensation.{hint}"
            )
    return {where: answer for key, answer in answers.items() for where in known[key]}
