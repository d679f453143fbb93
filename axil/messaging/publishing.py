"""Commits the rows that are in no caller's transaction. Those that come together share one."""

import threading
from typing import TYPE_CHECKING

from axil.messaging import statements
from axil.messaging.current import Row
from axil.messaging.dialect import Execute
from axil.messaging.lines import BATCH, BATCH_BYTES
from axil.runtime.sharing import Shared

if TYPE_CHECKING:
    from axil.messaging.hub import Hub


class _Publication:
    """A transaction's thread takes the row, or its cancelled caller recalls it, but never both.

    So no event is stored after its step has timed out and been compensated.
    """

    def __init__(self, row: Row) -> None:
        self.row, self._taken, self._first = row, False, threading.Lock()

    def take(self) -> bool:
        self._taken = self._taken or self._first.acquire(blocking=False)
        return self._taken

    def recall(self) -> bool:
        return self._first.acquire(blocking=False)


class Publisher:
    def __init__(self, hub: "Hub") -> None:
        self._hub, self._shared = hub, Shared(self._commit, BATCH, BATCH_BYTES)

    async def publish(self, row: Row) -> None:
        one = _Publication(row)
        if self._hub.on_loop():
            await self._shared.add(one, len(row.body), one.recall)
        else:
            await self._commit([one])

    async def _commit(self, publications: list[_Publication]) -> None:
        self._hub.wrote(await self._hub.database.run_sql(_store, publications))


def _store(execute: Execute, publications: list[_Publication]) -> list[Row]:
    rows = [one.row for one in publications if one.take()]
    statements.store(execute, rows)
    return rows
