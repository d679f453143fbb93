"""An `async def` under a plain wrapper that runs it on an event loop of its own.

Such a wrapper, with `asyncio.run` or `async_to_sync`, looks just like one that hands the coroutine
on. It shows only when it is called on the runtime's loop, where it raises before the method begins.
"""

import inspect
import re
import traceback
from collections.abc import Awaitable, Callable
from functools import partial
from types import CoroutineType
from typing import Any

import anyio
import anyio.to_thread
import attrs

from axil.core.failures import chain
from axil.core.loops import in_thread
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
    """The method has not begun, and cannot until its wrapper is removed. That fails nothing."""


def needs_own_loop(error: BaseException) -> bool:
    """Whether a wrapper raised this for want of a loop, and no coroutine has begun."""
    links = list(chain(error))
    frames = (frame for link in links for frame, _ in traceback.walk_tb(link.__traceback__))
    return any(
        isinstance(link, RuntimeError) and _LOOP_REFUSED.search(str(link)) for link in links
    ) and not any(frame.f_code.co_flags & inspect.CO_COROUTINE for frame in frames)


def call_or_block(body: Callable[[], Any], where: str) -> Any:
    """Call an async method where there is no other place left to try."""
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
    """Calls async methods on this loop, and in a thread those whose wrappers need that."""

    def __init__(
        self, threads: anyio.CapacityLimiter, runtime: Callable[[bool], object] | None = None
    ) -> None:
        """`runtime(is_async)` gives what `ctx.runtime` is, if any method takes a `Context`."""
        self._threads, self._runtime = threads, runtime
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
        return await awaited(await in_thread(body, self._threads))

    def _for_another_loop(self, argument: object) -> object:
        if self._runtime is None or not isinstance(argument, Context):
            return argument
        return attrs.evolve(argument, runtime=_Forwarding(argument.runtime, self._runtime(False)))


def _unbound(function: Callable[..., Any]) -> object:
    """What is the same for each call of a method."""
    function = function.func if isinstance(function, partial) else function
    return getattr(function, "__func__", function)


async def awaited(value: Any) -> Any:
    return await value if inspect.isawaitable(value) else value


class _Forwarding:
    """A `Runtime` for a coroutine on another event loop. Its calls are made on its own."""

    def __init__(self, runtime: object, blocking: object) -> None:
        self._runtime, self._blocking = runtime, blocking

    def __getattr__(self, name: str) -> Any:
        if not inspect.iscoroutinefunction(found := getattr(self._runtime, name)):
            return found

        async def method(*args: Any, **options: Any) -> Any:
            blocking = partial(getattr(self._blocking, name), *args, **options)
            return await anyio.to_thread.run_sync(blocking)

        return method
