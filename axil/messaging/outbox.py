"""Turns events into rows of the outbox, and puts each row in the right transaction."""

import threading
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress

import anyio
import attrs
from msgspec.structs import replace

from axil.core.batcher import Batcher
from axil.core.caller import acting
from axil.core.catalog import Catalog
from axil.core.identity import digest, token_of
from axil.declarations import Event
from axil.declarations.event import Extension
from axil.messaging import wire
from axil.messaging.database import handles
from axil.messaging.database.engines import Database
from axil.messaging.database.outages import Unavailable, report_wait, retry_pauses
from axil.messaging.messages import BATCH, BATCH_BYTES, READY, OutboxRow
from axil.messaging.options import App, EventObservers
from axil.messaging.pairing import commands, refusals
from axil.messaging.subscriptions import Subscriptions
from axil.messaging.transaction import Transaction, answered, joined, note_answer
from axil.sql.statements import Sql

Listener = Callable[[bytes, Event | None], None]
"""A listener gets each event with its body when it is written, and the body once it commits."""


@attrs.define
class Outbox:
    app: App
    _catalog: Catalog
    _observers: EventObservers | None
    listener: Listener | None
    wake: Callable[[], None]
    """Wakes this process's relay, from any thread."""

    def row_of(self, event: Event) -> OutboxRow:
        """Encode the event, with what it inherits from the step or the event being acted for."""
        app, key, cause, now = self.app, event.key, acting.get(), self.app.now()
        inherited: dict[str, Extension] = {}
        if isinstance(cause, Event):
            inherited = {n: cause.extensions[n] for n in wire.INHERITED if n in cause.extensions}
        elif cause is not None:
            key = cause.call.run_id[-500:] if key is None else key
            if (wait := cause.wait) is not None and (wait.success or wait.failure):
                token = token_of(cause.call)
                request = digest(commands.effect_of(cause.call), token)[:32]
                inherited = {wire.REPLY: token, wire.APP: app.source, wire.REQUEST: request}
                types = {wire.SUCCESS: wait.success, wire.FAILURE: wait.failure}
                inherited |= {name: type for name, type in types.items() if type is not None}
        if wire.REPLY in event.extensions:
            inherited = {}
        if cause is not None and not event.extensions.keys().isdisjoint(wire.PAIRING):
            own = {n: value for n, value in event.extensions.items() if n not in wire.PAIRING}
            event = attrs.evolve(event, extensions=own)
        if self._observers is not None:
            inherited |= self._observers.publishing(event)
        body = wire.dump(event, app.source, key, inherited, now, app.cipher)
        transaction = None if cause is None else joined(app)
        if isinstance(cause, Event) and _follows(event, cause):
            # Once a request is answered, a `Reject` further on must not answer it again.
            is_reply = wire.is_reply(event.type, cause.extensions)
            if is_reply or answered.get():
                body = wire.amend(body, {}, [wire.FAILURE])
            if is_reply and transaction is None:
                note_answer()
        if transaction is not None:
            transaction.cause, transaction.caused[body] = cause, event
        if self.listener is not None:
            self.listener(body, event)
        return OutboxRow(READY, event.type, key, body, now, app.name)

    def final_rows(self, transaction: Transaction, rows: list[OutboxRow]) -> list[OutboxRow]:
        """Return the rows as they are to commit. Only now is it known which events they hold."""
        cause, caused = transaction.cause, transaction.caused
        events = {n: caused[row.body] for n, row in enumerate(rows) if row.body in caused}
        if cause is None or not events:
            return rows
        final = list(rows)

        def amend(n: int, changes: dict[str, Extension], without: Collection[str]) -> None:
            if changes or without:
                final[n] = rows[n]._replace(body=wire.amend(rows[n].body, changes, without))
                if self.listener is not None:
                    self.listener(final[n].body, events[n])

        if isinstance(cause, Event):
            _finish_handling(transaction, cause, events, final, amend)
        else:
            saga = self._catalog.sagas.get(cause.call.saga)
            names = commands.attributes(transaction, saga, cause.call, list(events.values()))
            for n, changes in zip(events, names, strict=True):
                amend(n, changes, ())
        return final

    @staticmethod
    def store(sql: Sql, rows: Sequence[OutboxRow]) -> None:
        sql.insert(
            lambda t, rows: t.insert(t.outbox, "state type key body created app", *rows), rows
        )

    def committed(self, rows: Sequence[OutboxRow]) -> None:
        self.wake()
        if self.listener is not None:
            self.routed([row.body for row in rows if row.state == READY])

    def routed(self, bodies: Sequence[bytes]) -> None:
        if self.listener is not None:
            for body in bodies:
                self.listener(body, None)


def _follows(event: Event, request: Event) -> bool:
    """Whether the event carries the token of the request that it is sent for."""
    token = request.extensions.get(wire.REPLY)
    return token is not None and event.extensions.get(wire.REPLY, token) == token


def _finish_handling(
    transaction: Transaction,
    cause: Event,
    events: dict[int, Event],
    rows: list[OutboxRow],
    amend: Callable[[int, dict[str, Extension], Collection[str]], None],
) -> None:
    """Add the pairing to a handler's events. They are keyed by their places in `rows`."""
    request, tracked = cause.extensions, transaction.tracked
    following = [n for n, event in events.items() if _follows(event, cause)]
    replies = [n for n in following if wire.is_reply(rows[n].type, request)]
    successes = [n for n in replies if rows[n].type == request.get(wire.SUCCESS)]
    transaction.answered = bool(replies)
    undo = None if tracked is None else tracked.onward
    onward = [] if undo is None else [n for n in events if n not in replies]
    changes: dict[int, dict[str, Extension]] = {n: {} for n in events}
    if undo is not None:
        text = str(replace(undo, types=sorted({rows[n].type for n in onward})))
        changes |= {n: {wire.SENT: text} for n in onward}
    if tracked is not None:
        changes |= {n: tracked.paired_types() for n in successes}
    settled = set(following) - set(replies) if replies else set()
    for n in events:
        amend(n, changes[n], [wire.FAILURE] if n in settled else ())
    if tracked is not None and (kept := sorted({*(replies or following), *onward})):
        tracked.keep([rows[n] for n in kept], answered=bool(replies))
    if wire.FAILURE in request and (successes or (following and not replies)):
        refusals.note(transaction.sql, transaction.app, cause, answered=bool(successes))


class _Recalled(Exception):
    """Rolls back a transaction that has inserted a row whose caller has given up since."""


class _Publication:
    """A cancelled caller recalls its row until the commit begins, and after that waits for it.

    So an event does not appear after its step has timed out and been compensated.
    """

    def __init__(self, row: OutboxRow) -> None:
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
    """Stores the rows of `publish` and `start`."""

    def __init__(
        self,
        outbox: Outbox,
        database: Database,
        subscriptions: Subscriptions,
        identity: Callable[[], str | None],
    ) -> None:
        self._outbox, self._database, self._subscriptions = outbox, database, subscriptions
        self._identity, self._batcher = identity, Batcher(self._commit, BATCH, BATCH_BYTES)

    async def write(self, row: OutboxRow, using: object, *, blocking: bool = False) -> None:
        """Put the row in the caller's transaction, or else in one shared with other such rows."""
        if using is not None:
            self._outbox.wake()  # The relay polls more often for a while, and so sees the commit.
            dialect = self._database.dialect
            return await handles.insert(using, dialect, self._identity(), row, blocking=blocking)
        if (transaction := joined(self._outbox.app)) is not None:
            return transaction.stage(row)
        await self._subscriptions.store_bound()
        batcher = self._batcher if self._database.on_loop() else Batcher(self._commit, 1)
        for count, pause in enumerate(retry_pauses(), 1):
            one = _Publication(row)
            try:
                return await batcher.add(one, len(row.body), one.recall)
            except Unavailable as error:
                # A step or a handler waits. If the event was stored, its copy has the same id.
                if acting.get() is None:
                    raise
                report_wait(count, error)
            await anyio.sleep(pause)

    async def _commit(self, publications: list[_Publication]) -> None:
        while True:
            with suppress(_Recalled):
                return self._outbox.committed(await self._database.run(_store, publications))


def _store(sql: Sql, publications: list[_Publication]) -> list[OutboxRow]:
    wanted = [one for one in publications if one.is_wanted(committing=False)]
    rows = [one.row for one in wanted]
    Outbox.store(sql, rows)
    if not all(one.is_wanted(committing=True) for one in wanted):
        raise _Recalled
    return rows
