"""The part of `Runtime` that is about events."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

from axil.core import arguments
from axil.core.event_views import DeadLetter, OutboxLag, StoredSubscription
from axil.declarations import Event
from axil.messaging import names
from axil.messaging.returned import as_event

if TYPE_CHECKING:
    from axil.core.engine import Engine
    from axil.messaging.hub import Hub

T = TypeVar("T")


class Messages:
    _messaging: "Hub"

    @property
    def _engine(self) -> "Engine":
        raise NotImplementedError

    @property
    def _hub(self) -> "Hub":
        _ = self._engine
        return self._messaging

    def _outside_transaction(self, method: str) -> None:
        self._messaging.refuse_in_transaction(method)

    def bind(self, instance: T) -> T:
        """Serve an instance that was not in `services`, for as long as it lives, and return it."""
        self._hub.bind(instance)
        return instance

    async def publish(self, event: Event, *, using: object = None) -> str:
        """Store an event for delivery, and return its id.

        With `using`, or inside a `@transaction`, it is sent only if that transaction commits.
        """
        event, hub = as_event(event, "The caller of publish()"), self._hub
        await hub.write_async(hub.row_of(event), using)
        return event.id

    async def dead_letters(
        self, *, handler: str | None = None, limit: int = 100, after: DeadLetter | str | None = None
    ) -> list[DeadLetter]:
        """A page of dead letters, oldest first. For the next, pass its last one as `after`."""
        hub, limit = self._hub, arguments.count(limit, "limit")
        read = hub.operations.dead_letters
        return await hub.database.run(read, handler, limit, after, write=False)

    async def dead_letter(self, id: str) -> DeadLetter:
        """One dead letter. Raises `DeadLetterNotFound`."""
        return await self._hub.database.run(self._hub.operations.dead_letter, id, write=False)

    async def replay(self, id: str) -> None:
        """Send a dead letter again, only to the handler that it failed in, with fresh attempts."""
        await self._mend("replay", self._hub.operations.replay, id, self._hub.now())

    async def discard(self, id: str) -> None:
        """Delete a dead letter for good."""
        await self._mend("discard", self._hub.operations.discard, id)

    async def outbox_lag(self) -> OutboxLag:
        """How much is waiting to be delivered, and for how long."""
        hub = self._hub
        return await hub.database.run(hub.operations.lag, hub.now(), write=False)

    async def subscriptions(self) -> list[StoredSubscription]:
        """Every subscription in the database, whether or not its handler is in this process."""
        return await self._hub.database.run(self._hub.operations.subscriptions, write=False)

    async def unsubscribe(self, handler: str) -> None:
        """Queue no more events for a handler of this app that has been removed from the code."""
        queue = names.queue_of(self._hub.app, handler)
        await self._mend("unsubscribe", self._hub.operations.unsubscribe, queue)

    async def _mend(self, method: str, operation: Callable[..., object], *args: Any) -> None:
        self._outside_transaction(method)
        await self._hub.database.run(operation, *args)
        self._hub.wake()
