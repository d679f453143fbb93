"""The decorators of transactions and events. All but `on_event` also intercept the call."""

from collections.abc import Callable, Iterable
from typing import Any, overload

from axil.declarations.binding import intercept
from axil.declarations.decorators import F, is_target, make_decorator, several
from axil.declarations.functions import title
from axil.declarations.spec import InboxSpec, OutboxSpec, SubscriptionSpec
from axil.declarations.values import Duration, label, limit
from axil.errors import DefinitionError


def _intercepting(kind: str, build: Callable[[str], object]) -> Callable[[Any], Any]:
    def decorate(target: Any) -> Any:
        option = build(f"{title(target)}: @{kind}")
        return intercept(make_decorator(kind, lambda what: option)(target), kind, option)

    return decorate


def _check_bare(method: object, kind: str, option: str) -> None:
    if method is not None and not is_target(method):
        raise DefinitionError(f"@{kind} was given {method!r}. Write @{kind}{option}.")


@overload
def transaction(method: F, /) -> F: ...
@overload
def transaction() -> Callable[[F], F]: ...
def transaction(method: Any = None, /) -> Any:
    """Run the method in one transaction, reached by `session()` or `async_session()`."""
    _check_bare(method, "transaction", ", and name the database in connect(database=...)")
    decorate = _intercepting("transaction", lambda what: True)
    return decorate if method is None else decorate(method)


@overload
def outbox(method: F, /) -> F: ...
@overload
def outbox(*, emits: str | Iterable[str] | None = None) -> Callable[[F], F]: ...
def outbox(method: Any = None, /, *, emits: str | Iterable[str] | None = None) -> Any:
    """Store the events that the method returns, in its transaction.

    `emits` names their types, for tools. Returning another type is then an error.
    """
    _check_bare(method, "outbox", "(emits=[...])")
    types = None if emits is None else several(emits)
    decorate = _intercepting(
        "outbox",
        lambda what: OutboxSpec(emits=types and tuple(label(t, f"{what}'s emits") for t in types)),
    )
    return decorate if method is None else decorate(method)


@overload
def inbox(method: F, /) -> F: ...
@overload
def inbox(*, ttl: Duration | None = None) -> Callable[[F], F]: ...
def inbox(method: Any = None, /, *, ttl: Duration | None = None) -> Any:
    """Let each event take effect once, by recording it for `ttl` in the method's transaction."""
    _check_bare(method, "inbox", "(ttl=...)")
    decorate = _intercepting(
        "inbox", lambda what: InboxSpec(ttl=None if ttl is None else limit(ttl, f"{what}'s ttl"))
    )
    return decorate if method is None else decorate(method)


def on_event(type: str, *, name: str | None = None) -> Callable[[F], F]:
    """Subscribe a method to a type of event or, on a saga, start one run for each such event.

    The subscription is stored under `name`, which is `Class.method` or the saga's unless given.
    """
    if is_target(type):
        raise DefinitionError(f'{title(type)}: @on_event needs a type, as in @on_event("a.b").')

    def build(what: str) -> SubscriptionSpec:
        if name is not None and label(name, f"{what}'s name").startswith("axil."):
            raise DefinitionError(f"{what}'s name starts with 'axil.', like axil's own. Rename it.")
        return SubscriptionSpec(type=label(type, f"{what}'s type"), name=name or "")

    return make_decorator("on_event", build, on_class=True)
