"""Commits the rows that are in no caller's transaction. Those that come together share one."""

import threading
from contextlib import suppress
from typing import TYPE_CHECKING

import anyio

from axil.core.batcher import Batcher
from axil.core.caller import acting
from axil.messaging import statements
from axil.messaging.current import Row
from axil.messaging.dialect import Execute
from axil.messaging.lines import BATCH, BATCH_BYTES
from axil.messaging.outages import Unavailable, pauses, report_wait

if TYPE_CHECKING:
    from axil.messaging.hub import Hub


class _Recalled(Exception):
    """Rolls back a transaction that has inserted a row whose caller has given up since."""


class _Publication:
    """A cancelled caller recalls its row until the commit begins, and after that waits for it.

    So an event does not appear after its step has timed out and been compensated.
    """

    def __init__(self, row: Row) -> None:
        self.row, self._lock = row, threading.Lock()
        self._wanted, self._committing = True, False

    def is_wanted(self, *, committing: bool) -> bool:
        with self._lock:
            self._committing = committing
            return self._wanted

    def recall(self) -> bool:
        with self._lock:
            self._wanted = False
            return not self._committing


class Publisher:
    def __init__(self, hub: "Hub") -> None:
        self._hub, self._shared = hub, Batcher(self._commit, BATCH, BATCH_BYTES)

    async def publish(self, row: Row) -> None:
        shared = self._shared if self._hub.on_loop() else Batcher(self._commit, 1)
        for count, pause in enumerate(pauses(), 1):
            one = _Publication(row)
            try:
                return await shared.add(one, len(row.body), one.recall)
            except Unavailable as error:
                # A step or a handler waits. If the event was stored, its copy has the same id.
                if acting.get() is None:
                    raise
                report_wait(count, error)
            await anyio.sleep(pause)

    async def _commit(self, publications: list[_Publication]) -> None:
        while True:
            with suppress(_Recalled):
                return self._hub.wrote(await self._hub.database.run_sql(_store, publications))


def _store(execute: Execute, publications: list[_Publication]) -> list[Row]:
    wanted = [one for one in publications if one.is_wanted(committing=False)]
    rows = [one.row for one in wanted]
    statements.store(execute, rows)
    if not all(one.is_wanted(committing=True) for one in wanted):
        raise _Recalled
    return rows
