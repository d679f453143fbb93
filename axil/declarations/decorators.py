"""The decorators. Each checks its own options, records them and returns what it was given.

Options are checked when the decorator is applied, so that an error can name the method.
"""

import inspect
import math
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, TypeAlias, TypeVar, get_args, get_origin, overload

from axil.declarations.compiler import describe, is_saga
from axil.declarations.functions import Function, is_async, title
from axil.declarations.hints import Unresolved
from axil.declarations.metadata import (
    BARE,
    CompensateOptions,
    SagaOptions,
    StepOptions,
    StepRef,
    declare_on_class,
    declare_on_method,
)
from axil.declarations.spec import Rejects, RetrySpec, Wait
from axil.declarations.values import Duration, count, flag, label, limit, seconds
from axil.errors import DefinitionError

C = TypeVar("C", bound=type)
F = TypeVar("F", bound=Callable[..., Any])
Errors: TypeAlias = type[BaseException] | Iterable[type[BaseException]]
RejectRule: TypeAlias = type[BaseException] | Callable[[Any], object]
RejectRules: TypeAlias = RejectRule | Iterable[RejectRule]

_ITEMS_AT_A_TIME = 10
_MAX_DELAY = 60.0
_FORBIDDEN_PAIRS = {
    ("wait", "each"): "An answer names a step, not an item. Give each item a child saga that waits",
    ("wait", "saga"): "The step ends when its child does. Put the wait on a step of the child",
    ("settle", "saga"): "The child's steps make the requests. Put settle on them",
    ("pivot", "optional"): "Every run must pass the point of no return. Remove one of them",
    ("pivot", "when"): "Every run must pass the point of no return. Remove one of them",
    ("pivot", "each"): "Some items could pass while others fail. Make another step the pivot",
}


def make_decorator(
    kind: str, build: Callable[[str], object], *, on_class: bool = False
) -> Callable[[Any], Any]:
    """Makes a decorator. `build` checks its options, given the words that name it in an error."""

    def decorate(target: Any) -> Any:
        value = build(f"{title(target)}: @{kind}")
        if not isinstance(target, type):
            return declare_on_method(target, kind, value)
        if not on_class:
            raise DefinitionError(f"{title(target)} is a class. Put @{kind} on one of its methods.")
        declare_on_class(target, kind, value)
        return target

    return decorate


def is_target(first: object) -> bool:
    """Whether a decorator was used bare, so that its first argument is what it decorates."""
    return callable(first) or isinstance(first, classmethod | property)


@overload
def saga(name: C, /) -> C: ...
@overload
def saga(
    name: str | None = None,
    *,
    key: Function | None = None,
    rejects: RejectRules = (),
    retired: str | Iterable[str] = (),
) -> Callable[[C], C]: ...
def saga(
    name: Any = None,
    *,
    key: Function | None = None,
    rejects: RejectRules = (),
    retired: str | Iterable[str] = (),
) -> Any:
    """Make a class a saga. Its runs with the same `key` go one at a time, in start order.

    `rejects` is the default for its steps. `retired` names steps that have been removed, which a
    run in flight skips unless it has begun them.
    """
    if is_target(name):
        return saga(key=key, rejects=rejects, retired=retired)(name)
    rules, removed = _rules(rejects), several(retired)

    def decorate(cls: Any) -> Any:
        if not isinstance(cls, type):
            raise DefinitionError(
                f"{title(cls)} is not a class. Put @saga on a class, and @step on its methods."
            )
        what = f"{title(cls)}: @saga"
        text = label(cls.__name__ if name is None else name, f"{what}'s name")
        names = tuple(dict.fromkeys(label(old, f"{what}'s retired") for old in removed))
        options = SagaOptions(text, _callable(key, f"{what}'s key"), _rejects(rules, what), names)
        declare_on_class(cls, "saga", options)
        with suppress(Unresolved):  # The name may be defined further down; `describe` decides.
            describe(cls)
        return cls

    return decorate


@overload
def step(name: F, /) -> F: ...
@overload
def step(
    name: str | None = None,
    *,
    order: float | None = None,
    optional: bool = False,
    after: StepRef | Iterable[StepRef] | None = None,
    when: Function | None = None,
    wait: bool | Wait = False,
    delay: Duration | None = None,
    pivot: bool = False,
    saga: type | None = None,
    each: Function | None = None,
    concurrency: int | None = None,
    was: str | Iterable[str] = (),
    rejects: RejectRules | None = None,
    settle: Duration | None = None,
) -> Callable[[F], F]: ...
def step(
    name: Any = None,
    *,
    order: float | None = None,
    optional: bool = False,
    after: StepRef | Iterable[StepRef] | None = None,
    when: Function | None = None,
    wait: bool | Wait = False,
    delay: Duration | None = None,
    pivot: bool = False,
    saga: type | None = None,
    each: Function | None = None,
    concurrency: int | None = None,
    was: str | Iterable[str] = (),
    rejects: RejectRules | None = None,
    settle: Duration | None = None,
) -> Any:
    """Make a method a step of its saga, named `name` or after the method.

    An error in `rejects` counts as a `Reject`: it says that nothing happened. After any other
    error, a lookup or a compensation waits for `settle`, since the request may still land.
    """
    rules = None if rejects is None else _rules(rejects)
    bare = is_target(name)
    needs = None if after is None else several(after)
    earlier_names = several(was)

    def build(what: str) -> StepOptions:
        if order is not None and not _is_number(order):
            raise DefinitionError(f"{what}'s order is {order!r}. Give a number.")
        if saga is not None and not (isinstance(saga, type) and is_saga(saga)):
            raise DefinitionError(f"{what}'s saga is {saga!r}. Give a class that has @saga.")
        if concurrency is not None and each is None:
            raise DefinitionError(
                f"{what} has concurrency, which limits the items of each. Add each=, or remove it."
            )
        at_a_time = _ITEMS_AT_A_TIME if concurrency is None else concurrency
        options = StepOptions(
            name=None if bare or name is None else label(name, f"{what}'s name"),
            order=order,
            after=needs and tuple(_step_ref(ref, f"{what}'s after") for ref in needs),
            optional=flag(optional, f"{what}'s optional"),
            when=_callable(when, f"{what}'s when"),
            wait=_wait(wait, what),
            delay=None if delay is None else seconds(delay, f"{what}'s delay"),
            pivot=flag(pivot, f"{what}'s pivot"),
            saga=saga,
            each=_callable(each, f"{what}'s each"),
            concurrency=count(at_a_time, f"{what}'s concurrency"),
            was=tuple(label(old, f"{what}'s was") for old in earlier_names),
            rejects=None if rules is None else _rejects(rules, what),
            settle=None if settle is None else seconds(settle, f"{what}'s settle"),
        )
        for (one, other), fix in _FORBIDDEN_PAIRS.items():
            if getattr(options, one) and getattr(options, other):
                raise DefinitionError(f"{what} cannot have both {one} and {other}. {fix}.")
        return options

    decorate = make_decorator("step", build)
    return decorate(name) if bare else decorate


def compensate(
    step: StepRef, *, always: bool = False, wait: bool | Wait = False
) -> Callable[[F], F]:
    """Make a method undo `step`, which is given by its name or as the function.

    With `always`, it also runs when the step raised an error that leaves its outcome unknown.
    """

    def build(what: str) -> CompensateOptions:
        return CompensateOptions(
            _step_ref(step, f"{what}'s step"), flag(always, f"{what}'s always"), _wait(wait, what)
        )

    return _for_step("compensate", step, build)


def lookup(step: StepRef) -> Callable[[F], F]:
    """Make a method find out whether `step` took effect, after an attempt that does not say.

    It returns the step's result if it did, and raises `Reject` if it did not.
    """
    return _for_step("lookup", step, lambda what: _step_ref(step, f"{what}'s step"))


def _for_step(kind: str, step: StepRef, build: Callable[[str], object]) -> Callable[[F], F]:
    decorate = make_decorator(kind, build)
    # Used bare, this takes the method for its step and leaves `decorate` in the method's place.
    setattr(decorate, BARE, (kind, step))
    return decorate


@overload
def checkpoint(name: F, /) -> F: ...
@overload
def checkpoint(name: str | None = None) -> Callable[[F], F]: ...
def checkpoint(name: Any = None) -> Any:
    """Once this step has completed, a rollback stops at it, and the run can resume from it."""
    if is_target(name):
        return checkpoint()(name)
    return make_decorator(
        "checkpoint", lambda what: None if name is None else label(name, f"{what}'s name")
    )


def timeout(duration: Duration) -> Callable[[F], F]:
    """Limit one attempt of a method or, on the class, set the run's deadline."""
    if is_target(duration):
        raise DefinitionError(f"{title(duration)}: @timeout needs a duration, as in @timeout(30).")
    return make_decorator("timeout", lambda what: limit(duration, what), on_class=True)


@overload
def retry(attempts: F, /) -> F: ...
@overload
def retry(
    attempts: int | None = 3,
    *,
    delay: Duration = 0.25,
    backoff: float = 2,
    max_delay: Duration | None = None,
    on: Errors = Exception,
    manual: bool = False,
) -> Callable[[F], F]: ...
def retry(
    attempts: Any = 3,
    *,
    delay: Duration = 0.25,
    backoff: float = 2,
    max_delay: Duration | None = None,
    on: Errors = Exception,
    manual: bool = False,
) -> Any:
    """Allow `attempts` in all (`None`: no limit). On the class, it is the default for its steps.

    `max_delay` is 60 seconds unless it is given, or `delay` if that is longer.
    """
    if _is_error(attempts):
        raise DefinitionError(
            f"@retry takes the number of attempts first. Write @retry(on={attempts.__name__})."
        )
    bare = is_target(attempts)
    total = 3 if bare else attempts
    errors = several(on)

    def build(what: str) -> RetrySpec:
        if not _is_number(backoff) or backoff < 1:
            raise DefinitionError(f"{what}'s backoff is {backoff!r}. Give a factor of 1 or more.")
        if not errors or not all(map(_is_error, errors)):
            raise DefinitionError(f"{what}'s on is {on!r}. Give one or more exception classes.")
        first = seconds(delay, f"{what}'s delay")
        longest = max(first, _MAX_DELAY)
        return RetrySpec(
            attempts=None if total is None else count(total, f"{what}'s attempts"),
            delay=first,
            backoff=float(backoff),
            max_delay=longest if max_delay is None else seconds(max_delay, f"{what}'s max_delay"),
            on=errors,
            manual=flag(manual, f"{what}'s manual"),
        )

    decorate = make_decorator("retry", build, on_class=True)
    return decorate(attempts) if bare else decorate


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < math.inf


def _is_error(value: object) -> bool:
    return isinstance(value, type) and issubclass(value, BaseException)


def _rules(value: Any) -> tuple[Any, ...]:
    """A union of classes stands for its members, as it does in `isinstance`."""
    values = (value,) if get_origin(value) else several(value)
    return tuple(member for one in values for member in (get_args(one) or (one,)))


def _rejects(values: tuple[Any, ...], what: str) -> Rejects:
    for value in values:
        if not (_is_error(value) if isinstance(value, type) else _is_predicate(value)):
            raise DefinitionError(
                f"{what}'s rejects has {value!r}. Give exception classes, or a plain function "
                "that takes the error and returns whether it means that nothing happened."
            )
    return values


def _is_predicate(value: Any) -> bool:
    try:
        inspect.signature(value).bind(None)
    except TypeError:
        return False
    except ValueError:  # A built-in need not have a signature.
        pass
    return not (is_async(value) or inspect.isgeneratorfunction(value))


def several(value: Any) -> tuple[Any, ...]:
    """One value stands for a list of one, so that a name is never read letter by letter."""
    return tuple(value) if isinstance(value, Iterable) and not isinstance(value, str) else (value,)


def _step_ref(value: Any, what: str) -> StepRef:
    if isinstance(value, str):
        return label(value, what)
    if callable(value) and inspect.isfunction(inspect.unwrap(value)):
        method: Function = value
        return method
    raise DefinitionError(f"{what} is {value!r}. Give a step's name or its method.")


def _callable(value: Any, what: str) -> Function | None:
    if value is not None and not callable(value):
        raise DefinitionError(
            f"{what} is {value!r}. Give a function, such as `lambda order: order.id`."
        )
    function: Function | None = value.__func__ if isinstance(value, staticmethod) else value
    return function


def _wait(value: object, what: str) -> Wait | None:
    if isinstance(value, bool):
        return Wait() if value else None
    if value is not None and not isinstance(value, Wait):
        raise DefinitionError(f"{what}'s wait is {value!r}. Give True or Wait(type, timeout=...).")
    return value
