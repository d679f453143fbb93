"""The marks in which `@transaction` steps keep their outcomes. They live as long as their runs."""

import logging
from collections import defaultdict
from collections.abc import Collection
from typing import TYPE_CHECKING

import anyio

from axil.core.logs import log
from axil.errors import Blocked, RunNotFound
from axil.machine import Call
from axil.messaging import statements
from axil.messaging.dialect import Execute

if TYPE_CHECKING:
    from axil.messaging.hub import Hub

_BATCH = 200


class Marks:
    def __init__(self, hub: "Hub") -> None:
        self._hub = hub
        # Several stores may share the database, each with a run of the same id.
        self._store = "" if hub.storage.beside_runs else hub.source
        self._may_have_strays = hub.storage.beside_runs

    def take(self, execute: Execute, mark: str, run_id: str) -> tuple[bool, bytes | None]:
        """Whether the mark was free and, if not, the result that it holds, for `open`.

        A mark that is committed without a result is a tombstone.
        """
        sql = (
            "INSERT INTO {t}marks (id, run, store) VALUES (?, ?, ?) "
            "ON CONFLICT (id) DO NOTHING RETURNING 1"
        )
        if execute(sql, (mark, run_id, self._store)):
            return True, None
        result = execute("SELECT result FROM {t}marks WHERE id = ?", (mark,))[0][0]
        return False, None if result is None else bytes(result)

    def keep(self, execute: Execute, mark: str, result: bytes) -> None:
        execute(
            "UPDATE {t}marks SET result = ? WHERE id = ?", (self._hub.cipher.seal(result), mark)
        )

    def update(
        self, execute: Execute, mark: str, run_id: str, content: bytes | None = None
    ) -> bytes | None:
        """Lock a mark of the run, and return what it holds. `content` first replaces that."""
        sql = (
            "INSERT INTO {t}marks AS m (id, run, store, result) VALUES (?, ?, ?, ?) "
            "ON CONFLICT (id) DO UPDATE SET result = coalesce(excluded.result, m.result) "
            "RETURNING result"
        )
        sealed = None if content is None else self._hub.cipher.seal(content)
        [(stored,)] = execute(sql, (mark, run_id, self._store, sealed))
        return None if stored is None else bytes(stored)

    async def open(self, result: bytes, call: Call) -> bytes:
        """Without the key it never returns. The step has happened, so it must not fail."""
        try:
            return self._hub.cipher.open(result)
        except Blocked as error:
            why = Blocked(
                f"the result of step {call.step!r} of run {call.run_id!r} is held: {error}"
            )
        log(logging.ERROR, "%s", why, run_id=call.run_id, saga=call.saga, step=call.step)
        self._hub.monitors["step results"].failed(why)
        await anyio.sleep_forever()
        raise AssertionError

    async def settle(self, mark: str, call: Call) -> bytes | None:
        """The result that the step committed. If there is none, it never will."""
        _, result = await self._hub.database.run_sql(self.take, mark, call.run_id)
        return None if result is None else await self.open(result, call)

    async def forget(self, ids: Collection[str]) -> None:
        """Remove the marks of purged runs and, once, any that a crash during a purge has left."""
        await self._forget(list(ids))
        after = ""
        while self._may_have_strays:
            strays = await self._hub.database.run_sql(_strays, after, write=False)
            await self._forget(strays)
            self._may_have_strays, after = len(strays) == _BATCH, "".join(strays[-1:])

    async def _forget(self, ids: list[str]) -> None:
        # The marks are read first. If the id is free after that, none of them is a new run's.
        database, by_run = self._hub.database, defaultdict(list)
        sql = "SELECT run, id FROM {t}marks WHERE store = ? AND run IN"
        for run, mark in await database.run_sql(
            statements.among, sql, ids, self._store, write=False
        ):
            by_run[run].append(mark)
        spent = []
        for run, marks in by_run.items():
            try:
                await self._hub.runtime._engine.get(run)
            except RunNotFound:
                spent += marks
        if spent:
            await database.run_sql(statements.remove, spent)


def _strays(execute: Execute, after: str) -> list[str]:
    sql = (
        "SELECT DISTINCT run FROM {t}marks AS m WHERE run > ? AND store = '' "
        "AND NOT EXISTS (SELECT 1 FROM {t}runs AS r WHERE r.id = m.run) ORDER BY run LIMIT ?"
    )
    return [run for (run,) in execute(sql, (after, _BATCH))]
