"""The transaction that a user's method runs in, and the work that is done inside it."""

from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager, ExitStack
from contextvars import ContextVar
from functools import partial
from typing import TYPE_CHECKING, Any, Final, cast

import anyio

from axil.core.caller import Attempt
from axil.core.wrappers import call_or_block
from axil.declarations import Event, OutboxSpec
from axil.errors import InvalidState, PayloadError
from axil.messaging.database.outages import Outage, outage_of
from axil.messaging.messages import OutboxRow
from axil.messaging.options import App
from axil.messaging.returned import as_event, events_in

if TYPE_CHECKING:
    from sqlalchemy.ext.asyncio import AsyncSession
    from sqlalchemy.orm import Session

    from axil.messaging.outbox import Outbox
    from axil.messaging.pairing.inbox import TrackedEvent
    from axil.sql.statements import Sql

BEGIN, BODY, COMMIT = range(3)
"""The phases of an attempt at a transaction. A failure during COMMIT leaves the outcome unknown."""
PROCEED: Final = object()


class Work:
    """Calls a method, and stores the events that it returns. Subclasses add SQL around that."""

    has_receipt = False
    """The database records whether the work was done, so it is safe to repeat after any failure."""
    committed = False
    """Once this is true, an error comes from one of the application's hooks."""

    def __init__(
        self, body: Callable[[], Any], where: str, outbox: OutboxSpec | None, *, is_async: bool
    ) -> None:
        self.body, self.where, self.outbox, self.is_async = body, where, outbox, is_async
        self.phase = BEGIN
        self.outage: Outage | None = None
        """What the present attempt has met, even if the method then caught or wrapped the error."""
        self.outages = 0
        """How many attempts an outage has ended."""
        self.own_outages = 0
        """How many of those outages the method itself may have caused."""

    def note(self, error: BaseException, *, lost: bool = False) -> None:
        """Record an error that the transaction's own database has given."""
        if self.outage is not Outage.LOST:
            self.outage = outage_of(error, lost=lost) or self.outage

    def probe(self, sql: "Sql") -> None:
        """While an outage lasts, fail before the method is called, so that it is not blamed."""
        if self.outages:
            sql(lambda t: t.receipts.delete().where(t.receipts.c.id == ""))

    def before(self, transaction: "Transaction") -> Any:
        """Return `PROCEED`, or else the value to return without calling the method."""
        return PROCEED

    def after(self, transaction: "Transaction", value: Any) -> Any:
        return value

    def renew(self) -> None:
        """Prepare for the transaction to be repeated."""

    async def perform(self, transaction: "Transaction") -> Any:
        if (value := await transaction.run(self.before, transaction)) is not PROCEED:
            return value
        self.phase, sent = BODY, len(transaction.sent)
        value = await call_or_block(self.body, self.where) if self.is_async else self.body()
        value = self._collect(transaction, value, sent)
        return await transaction.run(self.after, transaction, value)

    def _collect(self, transaction: "Transaction", value: Any, since: int) -> Any:
        if self.outbox is None or value is None:
            return value
        # What an inner method or wrapper has stored, and this one passes on, is sent only once.
        stored, emits = set(map(id, transaction.sent[since:])), self.outbox.emits
        for item in events_in(value, self.where, stored):
            if id(item) not in stored:
                type = transaction.emit(item, self.where).type
                if emits is not None and type not in emits:
                    raise PayloadError(
                        f"{self.where} returned an event of type {type!r}. Add that to "
                        f"@outbox(emits={list(emits)}), or mend its spelling."
                    )
        return value


class Transaction:
    """One attempt at some work. Its coroutines suspend only if the method is an `async def`."""

    def __init__(self, outbox: "Outbox", work: Work) -> None:
        self.outbox, self.app, self.work = outbox, outbox.app, work
        self.is_async, self.open = work.is_async, True
        self.session: Any = None
        self.sql: Sql
        """Runs statements in the transaction. Use it only in a function that is given to `run`."""
        self.stage: Callable[[OutboxRow], None]
        """Adds a row to the outbox, if and when the transaction commits."""
        self.savepoint: Callable[[], AbstractContextManager[Any]]
        self.rows: list[OutboxRow] = []
        self.sent: list[object] = []
        """Each event as its sender wrote it, so that an outer method may return it again."""
        self.admitted: set[str] = set()
        """The inboxes that have recorded the event that they are now handling."""
        self.cause: Attempt | Event | None = None
        """The step or the event that the transaction has sent events for."""
        self.caused: dict[bytes, Event] = {}
        """The events that it has sent for that cause, by body."""
        self.tracked: TrackedEvent | None = None
        """The event that it handles, if the inbox keeps what is sent for that event."""
        self.answered = False
        self.calls: dict[object, str] = {}
        """The names of the methods that have joined it, and have not yet returned."""

    async def run(self, function: Callable[..., Any], *args: Any, shield: bool = False) -> Any:
        """Call blocking code that uses the database. In an async session it runs in a greenlet."""
        if not self.is_async:
            return function(*args)
        if not shield:
            return await self.session.run_sync(lambda _: function(*args))
        with anyio.CancelScope(shield=True):
            return await self.run(function, *args)

    async def within(
        self, block: Callable[[], AbstractContextManager[Any]], body: Callable[[], Awaitable[Any]]
    ) -> Any:
        """Await `body` inside `with block():`, where the block is a transaction or a savepoint.

        A begin, commit or rollback is shielded, since one cancelled halfway would keep its locks.
        """
        stack = ExitStack()
        try:
            await self.run(lambda: stack.enter_context(block()), shield=True)
            value = await body()
        except BaseException as error:
            await self.run(stack.__exit__, type(error), error, error.__traceback__, shield=True)
            raise
        await self.run(stack.close, shield=True)
        return value

    async def perform(self) -> Any:
        """Do the work of the outermost method. Half of a joined call must not commit with it."""
        try:
            value = await self.work.perform(self)
        finally:
            self.open = False
        if running := list(self.calls.values()):
            raise InvalidState(
                f"{running[0]} joined this transaction from another task or thread, and is still "
                "running, so all of it is rolled back. Wait for that call before returning."
            )
        return value

    async def join(self, work: Work, *, savepoint: bool) -> Any:
        """Do the work of a method that was called inside this transaction."""
        call, admitted = object(), self.admitted.copy()
        self.calls[call] = work.where
        token, body = _joined_call.set(call), partial(work.perform, self)
        try:
            return await (self.within(self.savepoint, body) if savepoint else body())
        finally:
            self.admitted = admitted
            del self.calls[call]
            _joined_call.reset(token)

    def emit(self, item: object, where: str) -> Event:
        event = as_event(item, where)
        self.stage(self.outbox.row_of(event))
        self.sent.append(item)
        return event


_joined_call: ContextVar[object] = ContextVar("axil.joined_call", default=None)
current: ContextVar[Transaction | None] = ContextVar("axil.transaction", default=None)
answered: ContextVar[list[bool] | None] = ContextVar("axil.answered", default=None)
"""This list has an item once the present attempt at a handler has sent a reply for good."""


def joined(app: App) -> Transaction | None:
    """Return the open transaction of this runtime that the caller is in."""
    found = current.get()
    if found is None or found.app is not app:
        return None
    if found.open:
        return found
    # The rest of a call that has outlived the transaction must not commit by itself.
    if (where := found.calls.get(_joined_call.get())) is not None:
        raise InvalidState(f"{where} has outlived the transaction that it joined.")
    return None


def note_answer() -> None:
    if (notes := answered.get()) is not None:
        notes.append(True)


def _open(what: str) -> Transaction:
    transaction = current.get()
    if transaction is None:
        raise InvalidState(
            f"axil.{what}() was called outside a transaction. Put @transaction on the method."
        )
    if not transaction.open:
        raise InvalidState(
            f"axil.{what}() was called from a task or thread that has outlived its transaction. "
            "Wait for it inside the method, or give it a @transaction method of its own."
        )
    return transaction


def _session(what: str, *, is_async: bool) -> Any:
    transaction = _open(what)
    if transaction.session is None:
        raise InvalidState("This transaction is Django's, and has no session. Use Django's ORM.")
    if transaction.is_async != is_async:
        right = "an `async def`: use async_session()" if not is_async else "a `def`: use session()"
        raise InvalidState(f"This transaction was begun by {right}.")
    return transaction.session


def session() -> "Session":
    """The session of the transaction that this `def` is in."""
    return cast("Session", _session("session", is_async=False))


def async_session() -> "AsyncSession":
    """The session of the transaction that this `async def` is in."""
    return cast("AsyncSession", _session("async_session", is_async=True))


def emit(event: Event) -> None:
    """Send the event if, and only if, the present transaction commits."""
    _open("emit").emit(event, "The caller of emit()")
