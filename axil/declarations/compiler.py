"""Compiles a class, once, into its `SagaSpec` or `ServiceSpec`."""

import inspect
from types import GenericAlias
from typing import Any

import attrs

from axil.declarations import compatibility as types
from axil.declarations.functions import Function, MethodIndex, is_async, layers, title
from axil.declarations.hints import signature
from axil.declarations.members import Member, class_metadata, first_doc, members_of
from axil.declarations.metadata import SAGA_ROLES, SPEC, role_of
from axil.declarations.outline import DeclaredStep, Outline
from axil.declarations.parameters import ParameterBinder, ResultType, accepts_none, result_type_of
from axil.declarations.services import (
    check_decorators,
    describe_methods,
    stored_type,
)
from axil.declarations.signatures import Signature, SignatureReader
from axil.declarations.spec import (
    CompensationSpec,
    FunctionSpec,
    LookupSpec,
    ParameterSpec,
    RetiredSpec,
    RetrySpec,
    SagaSpec,
    ServiceSpec,
    StepSpec,
)
from axil.errors import DefinitionError

_ONE_ATTEMPT = RetrySpec(attempts=1)
_COMPENSATION_RETRY = RetrySpec(attempts=75)
"""Lookups have this default too. The pauses add up to about an hour, longer than most outages."""


def is_saga(cls: object) -> bool:
    """Whether this class, or this instance's class, has or inherits `@saga`."""
    return "saga" in class_metadata(cls if isinstance(cls, type) else type(cls))


def is_service(cls: object) -> bool:
    """Whether the class is no saga, but has a method with a transaction or a subscription."""
    cls = cls if isinstance(cls, type) else type(cls)
    if is_saga(cls):
        return False
    members = members_of(cls)
    if any(role_of(member.metadata) in SAGA_ROLES for member in members):
        return False
    return any("on_event" in member.metadata or member.has_transaction for member in members)


def describe(cls: object) -> SagaSpec | Any:
    """Check a class, or an instance's, and return it as a `SagaSpec` or a `ServiceSpec`."""
    cls = cls if isinstance(cls, type) or inspect.isroutine(cls) else type(cls)
    spec = vars(cls).get(SPEC) if isinstance(cls, type) else None
    if spec is not None and spec.cls is cls:
        return spec
    if isinstance(cls, type) and is_service(cls):
        return _describe_service(cls)
    return describe_saga(cls)


def _describe_service(cls: type) -> ServiceSpec:
    metadata, members = class_metadata(cls), members_of(cls)
    for kind in ("on_event", "timeout"):
        if kind in metadata:
            raise DefinitionError(
                f"{title(cls)} has @{kind} but is not a saga. Add @saga, or move it to a method."
            )
    for member in members:
        check_decorators(member)
    reader = SignatureReader(cls, members)
    methods = describe_methods(cls, members, reader, metadata.get("retry"))
    reader.release()
    spec = ServiceSpec(name=cls.__name__, cls=cls, doc=first_doc(iter([cls])), methods=methods)
    setattr(cls, SPEC, spec)
    return spec


def describe_saga(cls: object) -> SagaSpec:
    """Like `describe`, but refuses anything that is not a saga."""
    if inspect.isroutine(cls):
        raise DefinitionError(f"{title(cls)} is a function. Give the class that has @saga.")
    return _describe(cls if isinstance(cls, type) else type(cls), ())


def _describe(cls: type, parents: tuple[type, ...]) -> SagaSpec:
    # The spec is kept on the class, so that the two are freed together. A decorator such as
    # attrs.define copies the attribute to a new class, which needs a spec of its own.
    spec: SagaSpec | None = vars(cls).get(SPEC)
    if not isinstance(spec, SagaSpec) or spec.cls is not cls:
        if not is_saga(cls):
            raise DefinitionError(f"{title(cls)} is not a saga. Put @saga on the class.")
        spec = _Compiler(cls, parents).compile()
        setattr(cls, SPEC, spec)
    return spec


class _Compiler:
    def __init__(self, cls: type, parents: tuple[type, ...]) -> None:
        self._cls = cls
        self._lineage = (*parents, cls)
        self._metadata = class_metadata(cls)
        self._outline = outline = Outline(cls, self._metadata["saga"].retired)
        self._reader = SignatureReader(cls, outline.members)
        self._binder = ParameterBinder(outline)
        self._methods = MethodIndex(
            cls, {name for owner in cls.__mro__[:-1] for name in vars(owner)}
        )
        self._checked_children: set[SagaSpec] = set()

    def compile(self) -> SagaSpec:
        options = self._metadata["saga"]
        steps = tuple(self._step(i) for i in self._outline.graph.sequence)
        retired = tuple(self._retired(*pair) for pair in self._outline.retired.items())
        key = self._function(options.key, "key", None)
        input_name, input_type = self._binder.input(options.retired)
        methods = describe_methods(self._cls, self._outline.members, self._reader)
        trigger = self._metadata.get("on_event")
        self._reader.release()
        return SagaSpec(
            name=options.name,
            cls=self._cls,
            doc=first_doc(owner for owner in self._cls.__mro__ if is_saga(owner)),
            steps=steps,
            input_type=input_type,
            input_name=input_name,
            timeout=self._metadata.get("timeout"),
            key=key,
            on_event=trigger and attrs.evolve(trigger, name=trigger.name or options.name),
            methods=methods,
            retired=retired,
        )

    def _step(self, i: int) -> StepSpec:
        step = self._outline.steps[i]
        member, options = step.member, step.options
        found = self._reader.method(member)
        parameters = self._binder.bind(found, i, item=options.each is not None)
        return_type = stored_type(found.hints.get("return", Any), member.metadata)
        child = self._child(step, return_type)
        one = (
            child.steps[-1].result_type
            if child
            else options.wait.type
            if options.wait
            else return_type
        )
        inherited = _ONE_ATTEMPT if child else self._metadata.get("retry", _ONE_ATTEMPT)
        spec = StepSpec(
            name=step.name,
            **member.spec_fields(),
            order=options.order,
            optional=options.optional,
            depends_on=self._outline.graph.needs[i],
            parameters=parameters,
            return_type=return_type,
            result_type=GenericAlias(list, (one,)) if options.each else one,
            item_result_type=one,
            item_type=_item_type(parameters),
            when=self._function(options.when, "when", i),
            each=self._function(options.each, "each", i),
            compensation=self._compensation(i, one, _item_type(parameters)),
            checkpoint=step.checkpoint,
            timeout=member.metadata.get("timeout"),
            retry=member.metadata.get("retry", inherited),
            concurrency=options.concurrency,
            wait=options.wait,
            delay=options.delay,
            pivot=options.pivot,
            saga=child,
            was=options.was,
            outbox=member.metadata.get("outbox"),
            rejects=self._metadata["saga"].rejects if options.rejects is None else options.rejects,
            lookup=self._lookup(i, one, _item_type(parameters)),
            settle=options.settle,
        )
        self._binder.result_types[i] = result_type_of(spec)
        return spec

    def _bind_helper(
        self, member: Member, i: int, item_type: Any, own: ResultType | None = None
    ) -> tuple[Signature, tuple[ParameterSpec, ...]]:
        """Binds the parameters of the compensation or the lookup of step `i`."""
        step, found = self._outline.steps[i], self._reader.method(member)
        parameters = self._binder.bind(found, i, item=step.options.each is not None, own=own)
        if not types.overlaps(item_type, _item_type(parameters)):
            raise DefinitionError(
                f"{member.where}: 'item' is annotated {types.show(_item_type(parameters))} here, "
                f"but {types.show(item_type)} in {step.member.where}. Use one type."
            )
        return found, parameters

    def _compensation(self, i: int, result_type: Any, item_type: Any) -> CompensationSpec | None:
        if (member := self._outline.compensations.get(i)) is None:
            return None
        found, parameters = self._bind_helper(member, i, item_type, ResultType(result_type, None))
        return _compensation(member, found, parameters, self._outline.steps[i].name, result_type)

    def _retired(self, name: str, member: Member | None) -> RetiredSpec:
        if member is None:
            return RetiredSpec(name=name, compensation=None, item_result_type=Any, item_type=Any)
        found = self._reader.method(member)
        parameters = self._binder.bind_retired(found, name)
        result_type = next((p.annotation for p in parameters if p.step == name), Any)
        return RetiredSpec(
            name=name,
            compensation=_compensation(member, found, parameters, name, result_type),
            item_result_type=result_type,
            item_type=_item_type(parameters),
        )

    def _lookup(self, i: int, result_type: Any, item_type: Any) -> LookupSpec | None:
        if (member := self._outline.lookups.get(i)) is None:
            return None
        step = self._outline.steps[i]
        found, parameters = self._bind_helper(member, i, item_type)
        if not types.fits(returned := found.hints.get("return", Any), result_type):
            raise DefinitionError(
                f"{member.where} returns {types.show(returned)}, but the result of {step.name!r} "
                f"is {types.show(result_type)}. Return that result if the step took effect, and "
                "raise Reject if it did not."
            )
        return LookupSpec(**_helper_fields(member, parameters))

    def _function(self, given: Function | None, option: str, i: int | None) -> FunctionSpec | None:
        if given is None:
            return None
        member: Member | None = None if i is None else self._outline.steps[i].member
        where = f"The {option} of {member.where if member else self._cls.__name__}"
        function = given
        takes_self = next(iter(signature(given, where).parameters), None) == "self"
        if takes_self and (name := self._methods.name_of(given)):
            function = getattr(self._cls, name)  # A subclass may have overridden it.
        if option == "key" and (takes_self or is_async(function)):
            raise DefinitionError(
                f"{where} {'takes self' if takes_self else 'is async'}, but whoever starts a run "
                "works it out, with no instance. Use a plain function of the run's input."
            )
        for layer in layers(function):
            if inspect.isasyncgenfunction(layer) or (
                option != "each" and inspect.isgeneratorfunction(layer)
            ):
                raise DefinitionError(f"{where} is a generator. Use `return` in place of `yield`.")
        found = self._reader.function(function, where, member, takes_self=takes_self)
        return FunctionSpec(
            function=function,
            parameters=self._binder.bind(found, i),
            is_async=is_async(function),
            takes_self=takes_self,
        )

    def _child(self, step: DeclaredStep, return_type: Any) -> SagaSpec | None:
        if (cls := step.options.saga) is None:
            return None
        where = step.member.where
        child = None if cls in self._lineage else _describe(cls, self._lineage)
        if child is None or self._contains_this_saga(child):
            raise DefinitionError(
                f"{where} makes the saga {self._metadata['saga'].name!r} its own descendant. Run a "
                "different saga, or give this class a name of its own with @saga."
            )
        refused = ["a key"] if child.key else []
        refused += [f"the pivot {s.name!r}" for s in child.steps if s.pivot]
        refused += [f"the checkpoint {s.checkpoint!r}" for s in child.steps if s.checkpoint]
        if refused:
            raise DefinitionError(
                f"{where} runs {child.cls.__name__} as a child, but that has {refused[0]}. A "
                "child has no key, pivot or checkpoint, so move it to the parent."
            )
        if not types.overlaps(return_type, child.input_type):
            raise DefinitionError(
                f"{where} returns {types.show(return_type)}, but that is the input of "
                f"{child.cls.__name__}, which is {types.show(child.input_type)}. "
                "Make the two agree."
            )
        return child

    def _contains_this_saga(self, child: SagaSpec) -> bool:
        pending = [child]
        while pending:
            if (spec := pending.pop()).name == self._metadata["saga"].name:
                return True
            if spec not in self._checked_children:
                self._checked_children.add(spec)
                pending += [step.saga for step in spec.steps if step.saga]
        return False


def _compensation(
    member: Member,
    found: Signature,
    parameters: tuple[ParameterSpec, ...],
    step: str,
    result_type: Any,
) -> CompensationSpec:
    options = member.metadata["compensate"]
    own = {
        spec.name: accepts_none(parameter, spec.annotation)
        for spec, parameter in zip(parameters, found.parameters, strict=True)
        if spec.step == step
    }
    # A result that can only be None is known even when the step's outcome is not.
    has_result = not types.is_none(result_type)
    required = [name for name, accepts in own.items() if has_result and not accepts]
    if options.always and required:
        raise DefinitionError(
            f"{member.where} has always=True, so it may run without a result, but "
            f"{required[0]!r} does not accept None. Remove that parameter and undo by "
            "ctx.step_key, or remove always=True and give the step a @lookup."
        )
    return CompensationSpec(
        **_helper_fields(member, parameters),
        always=options.always,
        wait=options.wait,
        requires_result=bool(required),
        copes=options.always or (bool(own) and all(own.values())),
        outbox=member.metadata.get("outbox"),
        takes_result=has_result and bool(own),
    )


def _helper_fields(member: Member, parameters: tuple[ParameterSpec, ...]) -> dict[str, Any]:
    """Returns the fields that a compensation and a lookup have in common."""
    retry = member.metadata.get("retry", _COMPENSATION_RETRY)
    timeout = member.metadata.get("timeout")
    return member.spec_fields() | {"parameters": parameters, "timeout": timeout, "retry": retry}


def _item_type(parameters: tuple[ParameterSpec, ...]) -> Any:
    return next((p.annotation for p in parameters if p.kind == "item"), Any)
