"""The metadata that decorators leave on a function or class.

The metadata is never changed in place, because `functools.wraps` shares it with a wrapper.
"""

import inspect
from collections.abc import Mapping
from functools import update_wrapper
from types import FunctionType
from typing import Any, NamedTuple, TypeAlias, TypedDict, cast

from axil.declarations.functions import Function, binds, enclosing_frames, layers, title
from axil.declarations.hints import Scope
from axil.declarations.spec import InboxSpec, OutboxSpec, Rejects, RetrySpec, SubscriptionSpec, Wait
from axil.errors import DefinitionError

StepRef: TypeAlias = str | Function

METADATA = "__axil__"
SPEC = "__axil_spec__"
BARE = "__axil_bare__"
"""Set on the decorator that `compensate(function)` or `lookup(function)` returns, which is no use
as a method. It holds the decorator's name and that function."""

SAGA_ROLES = ("step", "compensate", "lookup")
ROLES = (*SAGA_ROLES, "on_event")
"""The decorators that say what a method is. A method has one, and its others adjust that one."""
TRANSACTIONAL = ("transaction", "outbox", "inbox")


class SagaOptions(NamedTuple):
    name: str
    key: Function | None
    rejects: Rejects
    retired: tuple[str, ...]


class StepOptions(NamedTuple):
    name: str | None
    order: float | None
    after: tuple[StepRef, ...] | None
    optional: bool
    when: Function | None
    wait: Wait | None
    delay: float | None
    pivot: bool
    saga: type | None
    each: Function | None
    concurrency: int
    was: tuple[str, ...]
    rejects: Rejects | None
    settle: float | None


class CompensateOptions(NamedTuple):
    step: StepRef
    always: bool
    wait: Wait | None


class Metadata(TypedDict, total=False):
    """The options of each decorator on a function or class, under the decorator's name."""

    saga: SagaOptions
    step: StepOptions
    compensate: CompensateOptions
    lookup: StepRef
    checkpoint: str | None
    timeout: float
    retry: RetrySpec
    transaction: bool
    outbox: OutboxSpec
    inbox: InboxSpec
    on_event: SubscriptionSpec
    scope: Scope
    """This entry is no decorator's. The names in the target's annotations are looked up in it."""


def metadata_of(target: object) -> Metadata:
    """Returns what was declared on this very class or function, and not what it inherits."""
    if isinstance(target, type):
        return cast(Metadata, vars(target).get(METADATA, {}))
    if callable(target):
        for layer in layers(target):
            if isinstance(metadata := getattr(layer, METADATA, None), dict):
                return cast(Metadata, metadata)
    return {}


def decorators_in(metadata: Mapping[str, object]) -> list[str]:
    return [kind for kind in metadata if kind != "scope"]


def role_of(metadata: Metadata) -> str | None:
    return next((role for role in ROLES if role in metadata), None)


def declare_on_class(cls: type, kind: str, value: object) -> None:
    metadata = metadata_of(cls)
    _check_once(cls, metadata, kind)
    setattr(cls, METADATA, {**metadata, kind: value})
    if SPEC in vars(cls):
        delattr(cls, SPEC)


def declare_on_method(function: Any, kind: str, value: object) -> Any:
    """Records a decorator's options, and returns the function that carries them."""
    check_method(function, title(function), kind)
    metadata = metadata_of(function)
    frames = enclosing_frames(function)
    original = inspect.unwrap(function)
    written_in = original.__code__.co_qualname.rpartition(".")[0]
    if written_in and not written_in.endswith(">"):
        body = next((f for f in frames if f.f_code.co_qualname == written_in), None)
        if body is None:
            # As in `charge = retry(5)(Parent.charge)`: the parent must stay as it is.
            function = _copy(function)
            if kind in ROLES:
                metadata = cast(Metadata, {k: v for k, v in metadata.items() if k not in ROLES})
        else:
            _check_not_redefined(original, body.f_locals.get(original.__name__))
            _check_once(function, metadata, kind)
    else:
        _check_once(function, metadata, kind)
    if kind in ROLES and (role := role_of(metadata)):
        raise DefinitionError(
            f"{title(function)} has both @{role} and @{kind}. Write a method for each."
        )
    setattr(function, METADATA, {"scope": Scope(frames), **metadata, kind: value})
    return function


def check_method(value: Any, where: str, kind: str) -> None:
    """Refuse what a runtime could not call as `instance.method(...)` and get an outcome from."""
    if isinstance(value, staticmethod | classmethod | property):
        raise DefinitionError(
            f"{where} has @{kind}, which needs an ordinary method. "
            f"Remove @{type(value).__name__} and take `self` first."
        )
    if not (callable(value) and binds(value) and inspect.isfunction(inspect.unwrap(value))):
        raise DefinitionError(
            f"{where} has @{kind} but is not a method. Write it with `def` or `async def`, and "
            "make any decorator around it use functools.wraps."
        )
    if any(inspect.isgeneratorfunction(f) or inspect.isasyncgenfunction(f) for f in layers(value)):
        raise DefinitionError(
            f"{where} is a generator, so calling it would not run its body. Use `return` in "
            "place of `yield`, and put what undoes a step in a @compensate method."
        )


def _check_once(target: object, metadata: Metadata, kind: str) -> None:
    if kind in metadata:
        fix = "Write a method for each." if kind in ROLES else "Keep one."
        raise DefinitionError(f"{title(target)} has @{kind} twice. {fix}")


def _check_not_redefined(function: FunctionType, earlier: Any) -> None:
    if role := role_of(metadata_of(earlier)):
        code = getattr(inspect.unwrap(earlier), "__code__", None)
        if code is not function.__code__:
            raise DefinitionError(
                f"{title(function)} is defined twice, which would drop the first one and its "
                f"@{role}. Rename one of them."
            )


def _copy(function: Any) -> Any:
    if type(function) is not FunctionType:
        raise DefinitionError(
            f"{title(function)} belongs to a class that is already defined. To declare it "
            "differently, override the method in a subclass and decorate that."
        )
    copy = FunctionType(
        function.__code__, function.__globals__, None, function.__defaults__, function.__closure__
    )
    copy.__kwdefaults__ = function.__kwdefaults__
    return update_wrapper(copy, function)
