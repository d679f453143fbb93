"""Calling an `async def` whose decorator runs it on an event loop of its own.

A wrapper that uses `asyncio.run` or `async_to_sync` looks just like one that returns the coroutine.
The difference shows only on the runtime's event loop, where the first kind raises before the method
begins. From then on, axil calls that method in a thread.
"""

import inspect
import re
import traceback
from collections.abc import Awaitable, Callable
from functools import partial
from types import CoroutineType
from typing import Any

import anyio.to_thread
import attrs

from axil.core.failures import chain
from axil.core.threads import in_thread
from axil.declarations import Context
from axil.declarations.functions import title
from axil.errors import Blocked

_LOOP_REFUSED = re.compile(
    "cannot be called from a running event loop"  # asyncio.run and asyncio.Runner
    "|event loop is already running|while another loop is running|no current event loop"
    "|Already running \\w+ in this thread"  # anyio.run
    "|from inside a run\\(\\)"  # trio.run
    "|cannot use AsyncToSync in the same thread"
)


class Unrunnable(Blocked):
    """The method cannot begin until its wrapper is removed. The run is blocked, not failed."""


def needs_own_loop(error: BaseException) -> bool:
    """Whether a wrapper failed to start an event loop, before any coroutine began."""
    links = list(chain(error))
    frames = (frame for link in links for frame, _ in traceback.walk_tb(link.__traceback__))
    return any(
        isinstance(link, RuntimeError) and _LOOP_REFUSED.search(str(link)) for link in links
    ) and not any(frame.f_code.co_flags & inspect.CO_COROUTINE for frame in frames)


def call_or_block(body: Callable[[], Any], where: str) -> Any:
    """Call an async method, and raise `Unrunnable` if its wrapper cannot start an event loop."""
    try:
        return body()
    except Exception as error:
        if not needs_own_loop(error):
            raise
        raise Unrunnable(
            f"{where} is an `async def` under a decorator that tries to run it on an event loop, "
            "which cannot work here. Remove that decorator, since axil awaits the method itself"
        ) from None


class Invoker:
    """Calls async methods on this event loop, or in a thread if their wrappers need their own."""

    def __init__(self, runtime: Callable[[bool], object] | None = None) -> None:
        """`runtime(is_async)` gives what `ctx.runtime` is, if any method takes a `Context`."""
        self._runtime = runtime
        self._threaded: set[object] = set()

    def invoke(self, function: Callable[..., Any], arguments: dict[str, Any]) -> Awaitable[Any]:
        if not (self._threaded and _unbound(function) in self._threaded):
            try:
                value = function(**arguments)
                return value if type(value) is CoroutineType else awaited(value)
            except Exception as error:
                if not needs_own_loop(error):
                    raise
            self._threaded.add(_unbound(function))
        return self._in_thread(function, arguments)

    async def _in_thread(self, function: Callable[..., Any], arguments: dict[str, Any]) -> Any:
        arguments = {name: self._for_another_loop(value) for name, value in arguments.items()}
        body = partial(call_or_block, partial(function, **arguments), title(_unbound(function)))
        return await awaited(await in_thread(body))

    def _for_another_loop(self, argument: object) -> object:
        if self._runtime is None or not isinstance(argument, Context):
            return argument
        return attrs.evolve(
            argument, runtime=_ForwardingRuntime(argument.runtime, self._runtime(False))
        )


def _unbound(function: Callable[..., Any]) -> object:
    """Return the function behind a bound method or a partial, which is the same at each call."""
    function = function.func if isinstance(function, partial) else function
    return getattr(function, "__func__", function)


async def awaited(value: Any) -> Any:
    return await value if inspect.isawaitable(value) else value


class _ForwardingRuntime:
    """A `Runtime` for a coroutine on another event loop. It sends calls to the runtime's loop."""

    def __init__(self, runtime: object, blocking: object) -> None:
        self._runtime, self._blocking = runtime, blocking

    def __getattr__(self, name: str) -> Any:
        if not inspect.iscoroutinefunction(found := getattr(self._runtime, name)):
            return found

        async def method(*args: Any, **options: Any) -> Any:
            blocking = partial(getattr(self._blocking, name), *args, **options)
            return await anyio.to_thread.run_sync(blocking)

        return method
