"""The metadata that decorators leave on a function or class.

Marks are immutable and are replaced whole, because `functools.wraps` shares them with a wrapper.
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

MARKS = "__axil__"
SPEC = "__axil_spec__"
BARE = "__axil_bare__"
"""Set on the decorator that `compensate(function)` or `lookup(function)` returns, which is no use
as a method. It holds the decorator's name and that function."""

ROLES = ("step", "compensate", "lookup", "on_event")
"""The marks that say what a method is. It has one; its other marks adjust that."""
TRANSACTIONAL = ("transaction", "outbox", "inbox")


class SagaMark(NamedTuple):
    name: str
    key: Function | None
    rejects: Rejects
    retired: tuple[str, ...]


class StepMark(NamedTuple):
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


class CompensateMark(NamedTuple):
    step: StepRef
    always: bool
    wait: Wait | None


class Marks(TypedDict, total=False):
    """By the name of the decorator that left each."""

    saga: SagaMark
    step: StepMark
    compensate: CompensateMark
    lookup: StepRef
    checkpoint: str | None
    timeout: float
    retry: RetrySpec
    transaction: bool
    outbox: OutboxSpec
    inbox: InboxSpec
    on_event: SubscriptionSpec
    scope: Scope
    """No decorator's own: where the names in the target's annotations are looked up."""


def marks_of(target: object) -> Marks:
    """What was declared on this very class or function, and not on one that it inherits from."""
    if isinstance(target, type):
        return cast(Marks, vars(target).get(MARKS, {}))
    if callable(target):
        for layer in layers(target):
            if isinstance(marks := getattr(layer, MARKS, None), dict):
                return cast(Marks, marks)
    return {}


def decorators_in(marks: Mapping[str, object]) -> list[str]:
    return [kind for kind in marks if kind != "scope"]


def role_of(marks: Marks) -> str | None:
    return next((role for role in ROLES if role in marks), None)


def mark_class(cls: type, kind: str, value: object) -> None:
    marks = marks_of(cls)
    _check_once(cls, marks, kind)
    setattr(cls, MARKS, {**marks, kind: value})
    if SPEC in vars(cls):
        delattr(cls, SPEC)


def mark_method(function: Any, kind: str, value: object) -> Any:
    """Add a mark, and return the function that carries it."""
    check_method(function, title(function), kind)
    marks = marks_of(function)
    frames = enclosing_frames(function)
    original = inspect.unwrap(function)
    written_in = original.__code__.co_qualname.rpartition(".")[0]
    if written_in and not written_in.endswith(">"):
        body = next((f for f in frames if f.f_code.co_qualname == written_in), None)
        if body is None:
            # As in `charge = retry(5)(Parent.charge)`: the parent must stay as it is.
            function = _copy(function)
            if kind in ROLES:
                marks = cast(Marks, {k: v for k, v in marks.items() if k not in ROLES})
        else:
            _check_not_redefined(original, body.f_locals.get(original.__name__))
            _check_once(function, marks, kind)
    else:
        _check_once(function, marks, kind)
    if kind in ROLES and (role := role_of(marks)):
        raise DefinitionError(
            f"{title(function)} has both @{role} and @{kind}. Write a method for each."
        )
    setattr(function, MARKS, {"scope": Scope(frames), **marks, kind: value})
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


def _check_once(target: object, marks: Marks, kind: str) -> None:
    if kind in marks:
        fix = "Write a method for each." if kind in ROLES else "Keep one."
        raise DefinitionError(f"{title(target)} has @{kind} twice. {fix}")


def _check_not_redefined(function: FunctionType, earlier: Any) -> None:
    if role := role_of(marks_of(earlier)):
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
