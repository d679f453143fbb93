"""The part of `Runtime` that is for those who operate it."""

from contextlib import suppress
from datetime import timedelta

import anyio

from axil.core import arguments
from axil.core.engine import Counting, Engine, Purging, Settings
from axil.core.health import Health, supervise
from axil.errors import RunNotFound, Unsupported
from axil.runtime.messages import Messages

_PURGE_BATCH = 200
"""Small, since a batch holds locks that runs in flight may need."""
_PURGE_EVERY = 60.0
_ANSWER_TIME = 3.0
_NO_SUCH_RUN = "axil-health-probe"


def purging(engine: Engine) -> Purging:
    if not isinstance(engine, Purging):
        raise Unsupported(
            "This runtime deletes finished runs by its own rules, such as a Temporal namespace's "
            "retention. Set it there."
        )
    return engine


class Upkeep(Messages):
    _settings: Settings

    def _saga_name(self, saga: type | str | None) -> str | None:
        if saga is None or isinstance(saga, str):
            return saga
        return self._settings.catalog.of(saga).graph.saga

    async def counts(self, saga: type | str | None = None) -> dict[str, int]:
        """How many runs have each status, or are `blocked` or `unconfirmed`. Zeros are left out."""
        if not isinstance(engine := self._engine, Counting):
            raise Unsupported("This runtime cannot count its runs.")
        return await engine.counts(self._saga_name(saga))

    async def purge(self, older_than: float | timedelta) -> int:
        """Delete the completed and compensated runs that ended that long ago. Returns how many."""
        age, purged = arguments.duration(older_than, "older_than"), 0
        while ids := await purging(self._engine).purge(age, _PURGE_BATCH):
            purged += len(ids)
            await self._messaging.forget_runs(ids)
        return purged

    async def _retain(self, retention: float) -> None:
        monitor = self._settings.monitors["purger"]

        async def loop() -> None:
            while True:
                await self.purge(timedelta(seconds=retention))
                monitor.worked(again=False)
                with self._settings.clock.nap(min(max(retention / 2, 0.1), _PURGE_EVERY)):
                    await anyio.sleep_forever()

        await supervise(monitor, loop)

    async def health(self) -> Health:
        """Whether the store answers now, and each background loop is really working."""
        engine, monitors = self._engine, self._settings.monitors
        try:
            with anyio.fail_after(_ANSWER_TIME), suppress(RunNotFound):
                await engine.get(_NO_SUCH_RUN)
            monitors["store"].worked(again=False)
        except Exception as error:
            monitors["store"].failed(error)
        return monitors.health()
