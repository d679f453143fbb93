"""The transaction that code is running in, and the step or event that it is acting for."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, NamedTuple, cast

from axil.core.caller import Attempt
from axil.declarations import Event
from axil.errors import InvalidState
from axil.messaging.dialect import Execute
from axil.messaging.returned import as_event

if TYPE_CHECKING:
    from sqlalchemy.ext.asyncio import AsyncSession
    from sqlalchemy.orm import Session

    from axil.messaging.hub import Hub
    from axil.messaging.inbox import Receipt

READY, HELD, START = range(3)
"""What a row of the outbox is: an event, one that nobody subscribes to yet, or a run to start."""


class Row(NamedTuple):
    """Of the outbox. For a start, `type` is the saga, `key` the run's id and `body` its input."""

    state: int
    type: str
    key: str | None
    body: bytes
    created: float
    app: str | None = None
    """The sender, whose time to live applies while it is held."""


class Transaction:
    def __init__(self, hub: "Hub", *, is_async: bool) -> None:
        self.hub, self.is_async, self.open = hub, is_async, True
        self.session: Any = None
        self.execute: Execute
        """Runs SQL in it. In an async transaction, only inside `session.run_sync`."""
        self.stage: Callable[[Row], None]
        """Has the row stored in the outbox, if and when this commits."""
        self.savepoint: Callable[[], Any]
        """Gives a context manager, which is async if this transaction is."""
        self.committing: Callable[[], None]
        """Told when the commit begins, after which a failure leaves its outcome unknown."""
        self.committed: Callable[[], None]
        """Told once it has committed, even if one of the application's hooks then raises."""
        self.rows: list[Row] = []
        self.sent: list[object] = []
        """Each event as its sender wrote it, so that an outer method may return it again."""
        self.admitted: set[str] = set()
        """The inboxes that have recorded the event that they are now handling."""
        self.cause: Attempt | Event | None = None
        """The step or the event that it has sent events for."""
        self.caused: dict[bytes, Event] = {}
        """Those events, by body."""
        self.receipt: Receipt | None = None
        """Of the event that it handles, if the inbox keeps what is sent for that."""
        self.answered = False
        self.calls: dict[object, str] = {}
        """The names of the methods that have joined it, and have not yet returned."""

    @contextmanager
    def joining(self, where: str) -> Iterator[None]:
        call, admitted = object(), self.admitted.copy()
        self.calls[call] = where
        token = _joined_call.set(call)
        try:
            yield
        finally:
            self.admitted = admitted
            del self.calls[call]
            _joined_call.reset(token)

    def end(self) -> None:
        """The outermost method has returned. Half of a joined call must not commit with it."""
        self.open = False
        if running := list(self.calls.values()):
            raise InvalidState(
                f"{running[0]} joined this transaction from another task or thread, and is still "
                "running, so all of it is rolled back. Wait for that call before returning."
            )

    def refuse_stragglers(self) -> None:
        """Once it has ended, the rest of a joined call must not commit by itself either."""
        if (where := self.calls.get(_joined_call.get())) is not None:
            raise InvalidState(f"{where} has outlived the transaction that it joined.")

    def emit(self, item: object, where: str) -> Event:
        event = as_event(item, where)
        self.stage(self.hub.row_of(event))
        self.sent.append(item)
        return event


_joined_call: ContextVar[object] = ContextVar("axil.joined_call", default=None)
current: ContextVar[Transaction | None] = ContextVar("axil.transaction", default=None)
answered: ContextVar[list[bool] | None] = ContextVar("axil.answered", default=None)
"""Has an item once the present attempt at a handler has sent a reply for good."""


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
