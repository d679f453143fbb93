"""Starts runs: for the rows that `start` has left in the outbox, and for a saga's `@on_event`.

A start is idempotent, even once its run has been purged. So any number of processes may do this at
once, with no claim.
"""

from collections import defaultdict
from collections.abc import Callable, Collection
from typing import Any

import anyio
import attrs
import msgspec
from msgspec.structs import replace
from sqlalchemy import func, select

from axil.codec.stored import keep_marks, move, wrap
from axil.core.batcher import Batcher
from axil.core.catalog import Catalog
from axil.core.compiled import CompiledSaga
from axil.core.engine import Submission
from axil.core.identity import MAX_ID, check_run_id, digest
from axil.core.runs import Runs, submission_of
from axil.errors import Blocked, Conflict, PayloadError
from axil.messaging import wire
from axil.messaging.database import receipts
from axil.messaging.database.engines import Database
from axil.messaging.handlers import Consumer, decoded
from axil.messaging.messages import BATCH, START, OutboxRow, PermanentFailure, QueuedMessage
from axil.messaging.options import App, EventObservers
from axil.messaging.pairing.inbox import first_id
from axil.messaging.queue import Queues, first_batch, numbered
from axil.sql.statements import Tables

_META = b"#"
"""Begins a line with a run's `meta`, ahead of its input in the outbox. No JSON text begins so."""


@attrs.define
class StartSweep:
    """How far one pass through the starts in the outbox has come."""

    last: int = 0
    last_held: int | None = None
    """The last start that has to wait for a process that has its key and can read it."""
    why_held: Blocked | None = None
    held_sagas: set[str] = attrs.Factory(set)


@attrs.define
class PendingStarts:
    _app: App
    _database: Database
    _queues: Queues
    _catalog: Catalog
    _runs: Runs

    def row_of(self, submission: Submission) -> OutboxRow:
        app, started, graph = self._app, submission.started, submission.graph
        head = b"" if started.meta is None else _META + msgspec.json.encode(started.meta) + b"\n"
        # Whichever process takes the row out gives the run its graph, and may have other types.
        body = app.cipher.encrypt(head + wrap(started.input, graph.input_shape))
        return OutboxRow(START, graph.saga, started.id, body, app.now(), app.name)

    def decode(self, code: CompiledSaga, row: OutboxRow) -> tuple[bytes, dict[str, str] | None]:
        """Return the input, as a run of this code must hold it, and the run's `meta`."""
        body, meta = self._app.cipher.decrypt(row.body), None
        if body.startswith(_META):
            head, _, body = body.partition(b"\n")
            meta = msgspec.json.decode(head[1:], type=dict[str, str])
        return move(body, None, code.graph.input_shape), meta

    async def read(
        self, sagas: Collection[str], after: int, id: str | None = None
    ) -> dict[int, OutboxRow]:
        """Return the next starts of these sagas: any, or only up to the last with this run id."""

        def query(t: Tables, sagas: Any, after: Any, ids: Any) -> Any:
            c = t.outbox.c
            wanted = [c.state == START, c.type.in_(sagas), c.n > after]
            last = [select(func.max(c.n)).where(*wanted, c.key == id).correlate(None) for id in ids]
            return first_batch(t.outbox, *wanted, *(c.n <= n.scalar_subquery() for n in last))

        values = (list(sagas), after, [] if id is None else [id])
        if not sagas:
            return {}
        return numbered(await self._database.run(lambda sql: sql(query, *values), write=False))

    async def start_all(
        self, id: str | None = None, stopping: Callable[[], bool] = lambda: False
    ) -> StartSweep:
        """Start the runs, oldest first. With an `id`, start only those up to that run."""
        sweep = StartSweep()
        while not stopping() and (rows := await self.read(self._catalog.sagas, sweep.last, id)):
            await self._start(rows, id, sweep)
            sweep.last = max(rows)
        return sweep

    def _submission(self, row: OutboxRow, sweep: StartSweep) -> Submission | None:
        code = self._catalog.sagas[row.type]
        if row.type in sweep.held_sagas:
            return None
        try:
            input, meta = self.decode(code, row)
            if code.spec.key is not None:
                try:
                    code.places(code.graph).input.decode(input, "its input")
                except PayloadError as error:
                    raise Blocked(str(error)) from None
            return submission_of(code, input, str(row.key), meta).repeatable(row.created)
        except Blocked as error:
            sweep.why_held = Blocked(f"the start of run {row.key!r} is held, since {error}")
            if code.spec.key is not None:  # Its key is unknown, and no later run may overtake it.
                sweep.held_sagas.add(row.type)
            return None

    async def _start(self, rows: dict[int, OutboxRow], id: str | None, sweep: StartSweep) -> None:
        done: list[tuple[int, OutboxRow, str | None]] = []
        # Runs with one key start in order. The others share the store's commits.
        groups: dict[str | None, list[tuple[int, Submission]]] = defaultdict(list)
        failures: list[Exception] = []
        for n, row in rows.items():
            try:
                if (submission := self._submission(row, sweep)) is not None:
                    groups[submission.started.key or row.key].append((n, submission))
                    continue
                sweep.last_held = n
                if row.key == id and sweep.why_held is not None:
                    failures.append(sweep.why_held)
            except Exception as error:  # It may come from the saga's own key function.
                done.append((n, row, f"{type(error).__name__}: {error}"))

        async def start(group: list[tuple[int, Submission]]) -> None:
            for n, submission in group:
                try:
                    await self._runs.start(submission)
                    done.append((n, rows[n], None))
                except (Conflict, PayloadError) as error:
                    done.append((n, rows[n], f"{type(error).__name__}: {error}"))
                except Exception as error:
                    failures.append(error)
                    return

        async with anyio.create_task_group() as tasks:
            for group in groups.values():
                tasks.start_soon(start, group)
        if done:
            await self._database.run(self._queues.remove_from_outbox, done, self._app.now())
        if failures:
            raise failures[0]


class Starter(Consumer):
    """A saga with `@on_event`. The run's id follows from the event's, so a copy starts nothing."""

    runs_on_loop = True

    def __init__(
        self,
        app: App,
        database: Database,
        saga: CompiledSaga,
        runs: Runs,
        observers: EventObservers | None,
    ) -> None:
        assert saga.spec.on_event is not None
        super().__init__(app, database, saga.spec.on_event.name, [saga.spec.on_event.type])
        self._saga, self._runs, self._observers = saga, runs, observers
        self._lookups, self._records = Batcher(self._find, BATCH), Batcher(self._record, BATCH)

    async def _find(self, ids: list[str]) -> set[str]:
        return await self._database.run(receipts.unexpired, ids, self._app.now(), write=False)

    async def _record(self, ids: list[str]) -> None:
        await self._database.run(receipts.record, ids, self._app.now() + self._app.inbox_ttl)

    async def handle(self, message: QueuedMessage) -> None:
        envelope = self._subscribed(message)
        saga, name, head = self._saga, self._saga.spec.name, envelope.head
        receipt = digest(self.queue, head.source, first_id(head))[:32]
        if head.extensions.get(wire.SKIPPED) or receipt in await self._lookups.add(receipt):
            return
        input = decoded(envelope.payload, saga.input)
        try:
            id = check_run_id(f"{name[:200]}-{receipt}", MAX_ID)
            data = saga.input.encode(input, f"the input of saga {name!r}")
            meta = None if self._observers is None else self._observers.starting(name, id)
            submission = submission_of(saga, data, id, meta)
            submission.started = replace(submission.started, input=keep_marks(data, envelope.data))
        except Exception as error:  # It may come from the saga's own key function.
            raise PermanentFailure(f"{type(error).__name__}: {error}") from None
        try:
            await self._runs.start(submission.repeatable())
        except Conflict as error:
            raise PermanentFailure(f"Conflict: {error}") from None
        # The receipt is written last, so that a crash loses no start. It outlasts a purged run.
        await self._records.add(receipt)
