"""Records which runtime serves an instance, and wraps methods to pass their calls to it.

The bindings are kept here and not on the instances, which may be frozen or have slots.
"""

import weakref
from typing import Any, NamedTuple, Protocol

import wrapt

from axil.declarations.functions import Function, is_async
from axil.errors import NotConnected


class Invocation(NamedTuple):
    """A call of a decorated method, on its way through one decorator."""

    kind: str
    """The decorator: "transaction", "outbox" or "inbox"."""
    option: Any
    """What that decorator was given."""
    instance: object
    method: Function
    """The method, bound to the instance."""
    args: tuple[Any, ...]
    kwargs: dict[str, Any]


class Interceptor(Protocol):
    def rank(self) -> int:
        """The highest rank serves the instance, and the latest breaks a tie. 0 never serves."""

    def call(self, invocation: Invocation) -> Any: ...

    async def call_async(self, invocation: Invocation) -> Any: ...


# The key is the instance's id. An entry is removed when its instance is freed. An instance that has
# no weak references is kept alive by its entry, so that its id is never reused.
_bindings: dict[int, tuple[object, list[Interceptor]]] = {}


def bind(instance: object, interceptor: Interceptor) -> None:
    key = id(instance)
    try:
        hold: object = weakref.ref(instance, lambda _: _bindings.pop(key, None))
    except TypeError:
        hold = instance
    interceptors = _bindings.setdefault(key, (hold, []))[1]
    if interceptor not in interceptors:
        interceptors.insert(0, interceptor)


def unbind(interceptor: Interceptor) -> None:
    for key, (_, interceptors) in _bindings.copy().items():
        if interceptor in interceptors:
            interceptors.remove(interceptor)
            if not interceptors:
                _bindings.pop(key, None)


def _interceptor(invocation: Invocation) -> Interceptor:
    interceptors = list(_bindings.get(id(invocation.instance), (None, ()))[1])
    if len(interceptors) > 1:
        interceptors.sort(key=lambda interceptor: -interceptor.rank())
    if not interceptors or not interceptors[0].rank():
        raise NotConnected(
            f"{type(invocation.instance).__name__}.{invocation.method.__name__} has "
            f"@{invocation.kind}, but no open runtime has this instance. Put it in "
            "connect(services=[...]), or pass it to runtime.bind()."
        )
    return interceptors[0]


def intercept(function: Function, kind: str, option: Any) -> Any:
    def wrapper(wrapped: Function, instance: object, args: Any, kwargs: Any) -> Any:
        invocation = Invocation(kind, option, instance, wrapped, args, kwargs)
        return _interceptor(invocation).call(invocation)

    async def async_wrapper(wrapped: Function, instance: object, args: Any, kwargs: Any) -> Any:
        invocation = Invocation(kind, option, instance, wrapped, args, kwargs)
        return await _interceptor(invocation).call_async(invocation)

    return wrapt.FunctionWrapper(function, async_wrapper if is_async(function) else wrapper)
