"""The life of a runtime, from its opening to its drain."""

import os

import anyio

from axil.core.engine import Engine
from axil.core.loops import spawn_detached
from axil.messaging.hub import Hub
from axil.runtime.api import Runtime


class Host:
    """Runs an engine in a task of its own.

    So the `with` block may be left by another task than entered it, as test fixtures do, its
    exceptions are not wrapped in groups, and cancelling it does not cancel a write.
    """

    def __init__(
        self, engine: Engine, hub: Hub, runtime: Runtime, drain: float, retention: float | None
    ) -> None:
        self._hub, self._retention = hub, retention
        self._engine, self.runtime, self._grace = engine, runtime, drain
        self._opened, self._stop, self._closed = anyio.Event(), anyio.Event(), anyio.Event()
        self._error: BaseException | None = None

    async def open(self) -> None:
        self._task = spawn_detached(self._main)
        try:
            await self._opened.wait()
        finally:
            if self._closed.is_set() or not self._opened.is_set():
                await self.close(hurry=True)

    async def close(self, *, hurry: bool) -> None:
        if self.runtime._pid != os.getpid():  # A forked child leaves the runtime to its parent.
            return
        self._grace *= not hurry
        self._stop.set()
        with anyio.CancelScope(shield=True):
            await self._closed.wait()
        if self._error is not None:
            raise self._error

    async def _main(self) -> None:
        try:
            async with (
                self._hub.opened(),
                self._engine.running(),
                anyio.create_task_group() as tasks,
            ):
                try:
                    await self._hub.start(tasks)
                    if self._retention is not None:
                        tasks.start_soon(self.runtime._retain, self._retention)
                    if self._hub.worker and self._hub.observers:
                        tasks.start_soon(self._hub.observers.watch, self.runtime)
                    self._opened.set()
                    await self._stop.wait()
                except Exception as error:  # Caught here, where no task group has wrapped it.
                    self._error, self._grace = error, 0
                await self.runtime._drain_all(self._grace)
                tasks.cancel_scope.cancel()
        except Exception as error:
            self._error = error
        finally:
            self.runtime._open = None
            self._closed.set()
            self._opened.set()
