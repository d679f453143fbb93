"""What `describe` returns: a checked saga as frozen data. Durations are seconds."""

from collections.abc import Callable
from types import NoneType
from typing import Any, Literal, TypeAlias

import attrs

from axil.declarations.functions import MethodIndex, title
from axil.declarations.values import Duration, label, limit, suggest
from axil.errors import DefinitionError, StepNotFound

Rejects: TypeAlias = tuple[type[BaseException] | Callable[[Any], object], ...]
"""The errors that say that a step did nothing: classes, and functions of the error."""


def _answer_type(value: Any) -> Any:
    if isinstance(value, str | int | Duration):
        raise DefinitionError(
            f"Wait({value!r}) needs the answer's type first. Give the type itself, and the "
            "rest by name: Wait(Payment, timeout=..., success=...)."
        )
    return NoneType if value is None else value


def _wait_limit(value: Duration | None) -> float | None:
    return None if value is None else limit(value, "The timeout of Wait(...)")


def _event_type(value: str | None) -> str | None:
    return None if value is None else label(value, "An event type in Wait(...)")


@attrs.frozen
class Wait:
    """The body only sends a request. The step or compensation ends when that is answered."""

    type: Any = attrs.field(default=Any, converter=_answer_type)
    timeout: float | None = attrs.field(default=None, kw_only=True, converter=_wait_limit)
    success: str | None = attrs.field(default=None, kw_only=True, converter=_event_type)
    failure: str | None = attrs.field(default=None, kw_only=True, converter=_event_type)

    def __attrs_post_init__(self) -> None:
        if self.success is not None and self.success == self.failure:
            raise DefinitionError(
                f"Wait(...) has {self.success!r} for both success and failure. "
                "Give each its own event type."
            )


@attrs.frozen(kw_only=True)
class RetrySpec:
    attempts: int | None
    """The number of attempts in all, or `None` for no limit."""
    delay: float = 0.25
    backoff: float = 2.0
    max_delay: float = 60.0
    on: tuple[type[BaseException], ...] = (Exception,)
    manual: bool = False


@attrs.frozen(kw_only=True)
class OutboxSpec:
    emits: tuple[str, ...] | None
    """The types of the events that the method returns, if it names them."""


@attrs.frozen(kw_only=True)
class InboxSpec:
    ttl: float | None
    """`None` is the runtime's default, which outlasts a message's life."""


@attrs.frozen(kw_only=True)
class SubscriptionSpec:
    type: str
    name: str
    """The handler's name, under which the subscription is stored."""


@attrs.frozen(kw_only=True)
class MethodSpec:
    """A method with a transaction or a subscription that is neither step nor compensation."""

    name: str
    """The inbox and the subscription are stored under this name, by default `Class.method`."""
    method: str
    function: Callable[..., Any]
    doc: str | None
    is_async: bool
    transaction: bool
    """The method has `@transaction`, or a decorator that implies it."""
    outbox: OutboxSpec | None
    inbox: InboxSpec | None
    on_event: SubscriptionSpec | None = None
    """Set if the method is a handler. The remaining fields are for handlers only."""
    parameter: str | None = None
    takes_event: bool = False
    """The parameter gets the `Event`, and not only its payload."""
    payload_type: Any = Any
    timeout: float | None = None
    retry: RetrySpec | None = None


@attrs.frozen(kw_only=True, eq=False)
class ServiceSpec:
    """A class that is no saga, with its transactions, outboxes, inboxes and subscriptions."""

    name: str
    cls: type[Any]
    doc: str | None
    methods: tuple[MethodSpec, ...]

    def to_dict(self) -> dict[str, Any]:
        """The service as JSON-ready data, with the version of its layout under `format`."""
        from axil.declarations.render import to_dict

        return to_dict(self)


@attrs.frozen(kw_only=True)
class ParameterSpec:
    """One parameter, which is passed by keyword."""

    name: str
    kind: Literal["input", "context", "result", "item"]
    step: str | None
    """The name of the step whose result this is."""
    annotation: Any
    has_default: bool
    nullable: bool
    """`None` is an acceptable value: the annotation allows it, or it is the default."""


@attrs.frozen(kw_only=True)
class FunctionSpec:
    """A `when`, `each` or `key` callable."""

    function: Callable[..., Any]
    parameters: tuple[ParameterSpec, ...]
    is_async: bool
    takes_self: bool
    """The saga's instance goes first, by position."""


@attrs.frozen(kw_only=True)
class CompensationSpec:
    method: str
    function: Callable[..., Any]
    doc: str | None
    parameters: tuple[ParameterSpec, ...]
    is_async: bool
    always: bool
    wait: Wait | None
    timeout: float | None
    retry: RetrySpec
    requires_result: bool
    """The compensation cannot be called without its step's result."""
    copes: bool
    """The compensation declares that it can run when its step's outcome is unknown."""
    transaction: bool
    outbox: OutboxSpec | None
    takes_result: bool
    """One of its parameters gets its step's result."""


@attrs.frozen(kw_only=True)
class LookupSpec:
    """Finds out whether its step took effect. It returns the step's result, or raises `Reject`."""

    method: str
    function: Callable[..., Any]
    doc: str | None
    parameters: tuple[ParameterSpec, ...]
    is_async: bool
    timeout: float | None
    retry: RetrySpec
    transaction: bool


@attrs.frozen(kw_only=True)
class RetiredSpec:
    """A step that has been removed, and that runs in flight may still have in their graphs."""

    name: str
    compensation: CompensationSpec | None
    item_result_type: Any
    """This type and `item_type` are as the parameters of the compensation declare them."""
    item_type: Any


@attrs.frozen(kw_only=True, eq=False)
class StepSpec:
    name: str
    method: str
    function: Callable[..., Any]
    doc: str | None
    order: float | None
    optional: bool
    depends_on: tuple[str, ...]
    """The names of its direct dependencies."""
    parameters: tuple[ParameterSpec, ...]
    return_type: Any
    """What the body returns: the result, a wait's request or a child's input."""
    result_type: Any
    """What later steps get."""
    item_result_type: Any
    """The result of one item of `each`; without `each`, the same as `result_type`."""
    item_type: Any
    is_async: bool
    compensation: CompensationSpec | None
    checkpoint: str | None
    timeout: float | None
    retry: RetrySpec
    when: FunctionSpec | None
    each: FunctionSpec | None
    concurrency: int
    wait: Wait | None
    delay: float | None
    pivot: bool
    saga: "SagaSpec | None"
    was: tuple[str, ...]
    transaction: bool
    """The method has `@transaction`, or a decorator that implies it."""
    outbox: OutboxSpec | None
    rejects: Rejects
    """The step's own rules, or else the saga's."""
    lookup: LookupSpec | None
    settle: float | None
    """How long a request that was given up is left to land. `None` is as long as it had lasted."""


@attrs.frozen(kw_only=True, eq=False)
class SagaSpec:
    name: str
    cls: type[Any]
    doc: str | None
    steps: tuple[StepSpec, ...] = attrs.field(repr=lambda steps: repr([s.name for s in steps]))
    """Each step comes after its dependencies. Ties go by order, and then by definition."""
    input_type: Any
    input_name: str | None
    timeout: float | None
    """The run's deadline."""
    key: FunctionSpec | None
    on_event: SubscriptionSpec | None
    """Each such event starts a run."""
    methods: tuple[MethodSpec, ...]
    """The saga's other methods that have a transaction or a subscription."""
    retired: tuple[RetiredSpec, ...]
    _by_name: dict[str, StepSpec] = attrs.field(init=False, repr=False)
    _by_method: dict[str, StepSpec] = attrs.field(init=False, repr=False)
    _methods: MethodIndex = attrs.field(init=False, repr=False)

    def __attrs_post_init__(self) -> None:
        by_name = {name: step for step in self.steps for name in (step.name, *step.was)}
        object.__setattr__(self, "_by_name", by_name)
        object.__setattr__(self, "_by_method", {step.method: step for step in self.steps})
        object.__setattr__(self, "_methods", MethodIndex(self.cls, self._by_method))

    def step(self, step: str | Callable[..., Any]) -> StepSpec:
        """Find a step by its name, an earlier name or its method. Raises `StepNotFound`."""
        if isinstance(step, str):
            found = self._by_name.get(step)
        else:
            found = self._by_method.get(self._methods.name_of(step) or "")
        if found is None:
            word = step if isinstance(step, str) else title(step)
            spellings = {text: s.name for s in self.steps for text in (s.method, s.name)}
            raise StepNotFound(
                f"The saga {self.name!r} has no step {word!r}.{suggest(word, spellings)}"
            )
        return found

    def to_dict(self) -> dict[str, Any]:
        """The saga as JSON-ready data, with the version of its layout under `format`."""
        from axil.declarations.render import to_dict

        return to_dict(self)

    def to_mermaid(self) -> str:
        """The saga as a Mermaid flowchart."""
        from axil.declarations.render import to_mermaid

        return to_mermaid(self)
