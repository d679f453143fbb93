"""Turns the commands that `start` left in the outbox into runs.

A start is idempotent, even once its run has been purged. So any number of processes may do this at
once, with no claim.
"""

from collections import defaultdict
from typing import TYPE_CHECKING, Any

import anyio

from axil.core.engine import Submission
from axil.errors import Blocked, Conflict, PayloadError

if TYPE_CHECKING:
    from axil.messaging.hub import Hub


class Starts:
    """One sweep through the commands, oldest first."""

    def __init__(self, hub: "Hub", id: str | None = None) -> None:
        """With an `id`, only up to that run's."""
        self._hub, self._id, self._after = hub, id, 0
        self.last_held: int | None = None
        """The last command that has to wait for a process that has its key and can read it."""
        self.why_held: Blocked | None = None
        self._held_sagas: set[str] = set()

    async def next_batch(self) -> bool:
        """False if there were no more."""
        hub = self._hub
        query = (tuple(hub.catalog.sagas), self._id, self._after)
        rows = await hub.database.run(hub.queues.starts, *query, write=False)
        await self._start(rows)
        self._after = rows[-1].n if rows else self._after
        return bool(rows)

    def _submission(self, row: Any) -> Submission | None:
        saga = self._hub.catalog.sagas[row.type]
        try:
            if row.type not in self._held_sagas:
                return self._hub.runtime._encoded(saga, self._hub.cipher.open(row.body), row.key)
        except Blocked as error:
            self.why_held = Blocked(f"the start of run {row.key!r} is held, since {error}")
            if saga.spec.key is not None:  # Its key is unknown, and no later run may overtake it.
                self._held_sagas.add(row.type)
        self.last_held = row.n
        return None

    async def _start(self, rows: Any) -> None:
        hub = self._hub
        done: list[tuple[Any, str | None]] = []
        # Runs with one key start in order. The others share the store's commits.
        groups: dict[str, list[tuple[Any, Submission]]] = defaultdict(list)
        failures: list[Exception] = []
        for row in rows:
            try:
                if (submission := self._submission(row)) is not None:
                    groups[submission.started.key or row.key].append((row, submission))
                elif row.key == self._id and self.why_held is not None:
                    failures.append(self.why_held)
            except Exception as error:  # It may come from the saga's own key function.
                done.append((row, f"{type(error).__name__}: {error}"))

        async def start(group: list[tuple[Any, Submission]]) -> None:
            for row, submission in group:
                try:
                    await hub.runtime._engine.start(submission.repeatable(row.created))
                    done.append((row, None))
                except (Conflict, PayloadError) as error:
                    done.append((row, f"{type(error).__name__}: {error}"))
                except Exception as error:
                    failures.append(error)
                    return

        async with anyio.create_task_group() as tasks:
            for group in groups.values():
                tasks.start_soon(start, group)
        if done:
            await hub.database.run(hub.queues.take_out, done, hub.now())
        if failures:
            raise failures[0]


async def start_pending(hub: "Hub", id: str | None = None) -> bool:
    """Start all that can be, or those up to the run with this id. True if there may be more."""
    starts, found = Starts(hub, id), False
    while await starts.next_batch():
        found = True
    return found and starts.last_held is None
