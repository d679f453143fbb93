"""The blocking API: each method of `Runtime`, called on its event loop from another thread."""

import functools
import queue
import signal
import threading
from collections.abc import Awaitable, Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, Concatenate, ParamSpec, TypeVar

import anyio.from_thread

from axil.core.loops import run_inline
from axil.core.views import Entry
from axil.declarations import Event
from axil.errors import NotConnected
from axil.runtime.api import Runtime

P = ParamSpec("P")
T = TypeVar("T")


def call(runtime: Runtime, function: Callable[[], Awaitable[T]]) -> T:
    """Run `function` on the runtime's event loop, and wait for it."""
    host = runtime._host
    _ = host.engine  # After a close or a fork there is no loop to answer.
    if threading.get_ident() == host.thread:
        raise NotConnected(
            "A blocking call would stall the runtime's own event loop. In an async step, "
            "await ctx.runtime instead."
        )
    return anyio.from_thread.run(function, token=host.token)  # type: ignore[arg-type]


def derive(
    method: Callable[Concatenate[Any, P], Awaitable[T]],
) -> Callable[Concatenate["BlockingRuntime", P], T]:
    """The blocking form of one of `Runtime`'s methods."""

    def blocking(self: "BlockingRuntime", /, *args: P.args, **kwargs: P.kwargs) -> T:
        runtime = self._runtime()
        # Looked up by name, since a subclass may have overridden it.
        own: Callable[..., Awaitable[T]] = getattr(runtime, method.__name__)
        return call(runtime, functools.partial(own, *args, **kwargs))

    functools.update_wrapper(blocking, method)
    return blocking


class BlockingRuntime:
    """`Runtime` for code that is not async. Any number of threads may share one."""

    def __init__(self, runtime: Callable[[], Runtime]) -> None:
        self._runtime = runtime

    run = derive(Runtime.run)
    wait = derive(Runtime.wait)
    get = derive(Runtime.get)
    runs = derive(Runtime.runs)
    history = derive(Runtime.history)
    complete_step = derive(Runtime.complete_step)
    fail_step = derive(Runtime.fail_step)
    retry_step = derive(Runtime.retry_step)
    resume = derive(Runtime.resume)
    cancel = derive(Runtime.cancel)
    revert = derive(Runtime.revert)
    resolve = derive(Runtime.resolve)
    counts = derive(Runtime.counts)
    purge = derive(Runtime.purge)
    health = derive(Runtime.health)
    dead_letters = derive(Runtime.dead_letters)
    dead_letter = derive(Runtime.dead_letter)
    replay = derive(Runtime.replay)
    discard = derive(Runtime.discard)
    outbox_lag = derive(Runtime.outbox_lag)
    subscriptions = derive(Runtime.subscriptions)
    unsubscribe = derive(Runtime.unsubscribe)

    # A write in the caller's transaction stays on the caller's thread. On another, Django would
    # use another connection, and the row would survive a rollback.

    def start(
        self, saga: type | str, input: Any = None, *, id: str | None = None, using: object = None
    ) -> str:
        """Store a new run and return its id. See `Runtime.start`."""
        runtime = self._runtime()
        if not runtime._joins(using):
            return call(runtime, functools.partial(runtime.start, saga, input, id=id))
        submission = runtime._submission(saga, input, id)
        row = call(runtime, lambda: runtime._start_row(submission, id))
        run_inline(runtime._parts.publisher.write(row, using, blocking=True))
        return submission.started.id

    def publish(self, event: Event, *, using: object = None) -> str:
        """Store an event for delivery, and return its id. See `Runtime.publish`."""
        runtime = self._runtime()
        if not runtime._joins(using):
            return call(runtime, functools.partial(runtime.publish, event))
        return run_inline(runtime._publish(event, using, blocking=True))

    def bind(self, instance: T) -> T:
        """Serve an instance that was not in `services`, for as long as it lives, and return it."""
        return self._runtime().bind(instance)

    @contextmanager
    def subscribe(
        self, id: str | None = None, *, saga: type | str | None = None
    ) -> Iterator[Iterator[Entry]]:
        """Follow one run from its start to its end, or a saga's runs, or all, from now on."""
        runtime = self._runtime()
        subscription = runtime.subscribe(id, saga=saga)
        call(runtime, subscription.__aenter__)
        try:
            yield iter(lambda: call(runtime, subscription.next), None)
        finally:
            subscription.close()

    def serve(self) -> None:
        """Work until SIGTERM or SIGINT, then drain. Call it on the main thread."""
        runtime = self._runtime()
        # Signals reach only the main thread, which is not the loop's. This queue is reentrant.
        received: queue.SimpleQueue[int] = queue.SimpleQueue()
        with ExitStack() as handlers:
            for number in (signal.SIGTERM, signal.SIGINT):
                previous = signal.signal(number, lambda number, _: received.put(number))
                handlers.callback(signal.signal, number, previous)
            received.get()
        call(runtime, runtime._host.stop_working)
