"""What is done inside one transaction, for a `def` and an `async def` alike."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, Final

from axil.core.wrappers import call_or_block
from axil.declarations import OutboxSpec
from axil.errors import PayloadError
from axil.messaging.current import Transaction
from axil.messaging.dialect import Execute
from axil.messaging.outages import Outage, outage_of
from axil.messaging.returned import events_in

BEGIN, BODY, COMMIT = range(3)
PROCEED: Final = object()


class Work:
    """Calls a method, and stores the events that it returns. Subclasses add SQL around that."""

    marked = False
    """The database records whether it was done, so it is safe to repeat after any failure."""
    ended = False
    """It has committed, so an error is from one of the application's hooks."""
    has_sql = False
    """`before` or `after` use the database."""

    def __init__(
        self, body: Callable[[], Any], where: str, outbox: OutboxSpec | None, *, is_async: bool
    ) -> None:
        self.body, self.where, self.outbox, self.is_async = body, where, outbox, is_async
        self.phase = BEGIN
        self.outage: Outage | None = None
        """What the present attempt has met, even if the method then caught or wrapped the error."""
        self.outages = 0
        """How many attempts an outage has ended."""
        self.suspicions = 0
        """How many of those the method itself may have caused."""

    def note(self, error: BaseException, *, lost: bool = False) -> None:
        """The transaction's own database has given this error."""
        if self.outage is not Outage.LOST:
            self.outage = outage_of(error, lost=lost) or self.outage

    def probe(self, execute: Execute) -> None:
        """While an outage lasts, fail before the method is called, so that it is not suspected."""
        if self.outages:
            execute("DELETE FROM {t}marks WHERE 1 = 0", ())

    def before(self, transaction: Transaction) -> Any:
        """`PROCEED`, or else the value to return without calling the method."""
        return PROCEED

    def after(self, transaction: Transaction, value: Any) -> Any:
        return value

    def renew(self) -> None:
        """The transaction is about to be repeated."""

    def perform(self, transaction: Transaction) -> Any:
        if (value := self.before(transaction)) is not PROCEED:
            return value
        self.phase, sent = BODY, len(transaction.sent)
        return self.after(transaction, self._collect(transaction, self.body(), sent))

    async def perform_async(self, transaction: Transaction) -> Any:
        if (value := await self._sync(self.before, transaction)) is not PROCEED:
            return value
        self.phase, sent = BODY, len(transaction.sent)
        value = self._collect(transaction, await call_or_block(self.body, self.where), sent)
        return await self._sync(self.after, transaction, value)

    async def _sync(
        self, function: Callable[..., Any], transaction: Transaction, *args: Any
    ) -> Any:
        if not self.has_sql:
            return function(transaction, *args)
        return await transaction.session.run_sync(lambda _: function(transaction, *args))

    def _collect(self, transaction: Transaction, value: Any, since: int) -> Any:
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


attempting: ContextVar[Work | None] = ContextVar("axil.attempting", default=None)
