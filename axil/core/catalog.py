"""The sagas that a runtime knows, and the instances that serve them."""

import inspect
from collections.abc import Iterable

from axil.core.compiled import CompiledSaga
from axil.declarations import SagaSpec, ServiceSpec, describe, describe_saga, is_saga, is_service
from axil.errors import Blocked, ConfigurationError, DefinitionError
from axil.machine import Graph, State, needs, owed_steps, revise


class Catalog:
    def __init__(self, services: Iterable[object], *, worker: bool) -> None:
        self.sagas: dict[str, CompiledSaga] = {}
        """The services, their children, and every saga that was started here, by name."""
        self.instances: dict[str, object] = {}
        """The instances of the sagas that this process runs, by name."""
        self.services: list[tuple[SagaSpec | ServiceSpec, object]] = []
        """The services with transactions or handlers. Without a worker, a class is left as it
        is."""
        self._classes: dict[type, CompiledSaga] = {}
        if isinstance(services, type | str) or not isinstance(services, Iterable):
            raise ConfigurationError("services= takes a list, such as services=[Checkout()].")
        served: dict[str, object] = {}
        for service in services:
            if is_service(service):
                self.services.append((describe(service), _instance(service) if worker else service))
                continue
            name = self.of(service).spec.name
            if served.setdefault(name, service) is not service:
                raise DefinitionError(
                    f"Two services are the saga {name!r}. Pass one, or rename one with @saga(name)."
                )
        unvisited = list(self.sagas.values())
        while unvisited:
            for step in unvisited.pop().steps.values():
                if step.child is not None:
                    known = step.child.spec.name in served
                    child = self.of(step.child.spec.cls)
                    served.setdefault(child.spec.name, child.spec.cls)
                    unvisited += [] if known else [child]
        if worker:
            self.instances = {name: _instance(service) for name, service in served.items()}
        self.served = {name: self.sagas[name] for name in served}
        """The sagas among the services, and their children, by name."""
        for name, service in served.items():
            if _has_messaging(spec := self.sagas[name].spec):
                self.services.append((spec, self.instances.get(name, service)))

    def of(self, saga: object) -> CompiledSaga:
        """The saga that a class, an instance or a known name stands for."""
        if isinstance(saga, str):
            if saga not in self.sagas:
                raise ConfigurationError(
                    f"This runtime has no saga named {saga!r}, only {sorted(self.sagas)}. "
                    "Pass the class."
                )
            return self.sagas[saga]
        cls = saga if isinstance(saga, type) else type(saga)
        if cls not in self._classes:
            self._classes[cls] = self._add(cls)
        return self._classes[cls]

    def _add(self, cls: type) -> CompiledSaga:
        if not is_saga(cls):
            raise DefinitionError(f"{cls.__qualname__} is not a saga. Decorate it with @saga.")
        spec = describe_saga(cls)
        known = self.sagas.get(spec.name)
        if known is None:
            return self.sagas.setdefault(spec.name, CompiledSaga(spec))
        if not (issubclass(known.spec.cls, cls) or issubclass(cls, known.spec.cls)):
            raise DefinitionError(
                f"{cls.__qualname__} and {known.spec.cls.__qualname__} are both the saga "
                f"{spec.name!r}. Rename one with @saga(name)."
            )
        return known

    def check(self, state: State, unmade: int | None = None) -> Graph | None:
        """The graph that this code gives the run, unless the run has it already.

        Raises `Blocked` unless the code is here for all that the run may yet have to do. `unmade`
        is a task whose call has been started, but has not been made yet.
        """
        saga = self.sagas[state.graph.saga]
        if state.graph == saga.graph or state.status == "compensated":
            return None
        graph = revise(state, saga.node, saga.graph.deadline, unmade)
        for node, forward in needs(state):
            if reason := saga.lacks(graph.nodes[graph.positions[node.name]], forward=forward):
                raise Blocked(reason)
        for node in graph.nodes:
            lacks_child = node.retired and node.child is not None and node.child not in self.served
            if lacks_child and node.name in owed_steps(state):
                raise Blocked(
                    f"step {node.name!r} is retired, but its child may have to be undone; "
                    f"keep saga {node.child!r} in services"
                )
        return None if graph == state.graph else graph


def _has_messaging(spec: SagaSpec) -> bool:
    methods = [method for step in spec.steps for method in (step, step.compensation, step.lookup)]
    methods += [step.compensation for step in spec.retired]
    return bool(spec.methods) or any(method and method.transaction for method in methods)


def _instance(service: object) -> object:
    if not isinstance(service, type):
        return service
    try:
        inspect.signature(service).bind()
    except TypeError:
        name = service.__qualname__
        raise DefinitionError(
            f"{name} needs arguments, so put an instance in services: services=[{name}(...)]."
        ) from None
    return service()
