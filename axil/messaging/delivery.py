"""Makes one attempt at one message, and then retries, postpones or dead-letters it."""

import logging
import math

import anyio
import attrs

from axil.core.failures import failure_of
from axil.core.logs import Reason, log
from axil.core.loops import is_cancellation
from axil.errors import Blocked
from axil.machine import Policy
from axil.machine.attempts import backoff
from axil.messaging.broker import Oversized, Undeliverable
from axil.messaging.database.engines import Database
from axil.messaging.database.outages import Unavailable
from axil.messaging.handlers import Consumer
from axil.messaging.leases import ISOLATE_AFTER
from axil.messaging.messages import LeaseLost, PermanentFailure, Postponed, QueuedMessage
from axil.messaging.options import App, EventObservers
from axil.messaging.queue import HELD_FOR_KEY, Queues

MAX_CRASHES = 5
_SHORTEST_HOLD, _LONGEST_HOLD = 1.0, 30.0
_SHORT_WAITS = (0.01, 0.02, 0.05, 0.1, 0.3)
"""Real seconds between the first looks at a message that waits for another, which is usually being
handled at that very moment."""


@attrs.define
class Dispatcher:
    _app: App
    _database: Database
    _queues: Queues
    _observers: EventObservers | None
    _isolation: anyio.Lock = attrs.Factory(anyio.Lock)

    async def deliver(self, consumer: Consumer, message: QueuedMessage) -> float | None:
        """Return the seconds until the next attempt, or `None` if the partition can move on."""
        if message.created + self._app.message_ttl <= self._app.now():
            return await self._give_up(message, self._queues.why_expired(message))
        if message.crashes >= MAX_CRASHES:
            reason = f"Its worker died or stalled {MAX_CRASHES} times while handling it."
            return await self._give_up(message, reason)
        if message.crashes < ISOLATE_AFTER:
            return await self._in_own_context(consumer, message)
        # A crash interrupts all of a worker's messages. One at a time shows which one causes it.
        async with self._isolation:
            await self._database.run(self._queues.expect_crash, message.n)
            return await self._in_own_context(consumer, message)

    async def _in_own_context(self, consumer: Consumer, message: QueuedMessage) -> float | None:
        """Use a task of its own, so that no context variable is left for the next message."""
        if not consumer.runs_on_loop:
            return await self._attempt(consumer, message)
        outcome: float | Exception | None = _SHORTEST_HOLD  # If the handler cancels its own task.

        async def attempt() -> None:
            nonlocal outcome
            try:
                outcome = await self._attempt(consumer, message)
            except Exception as error:
                outcome = error  # Raised below, where the task group does not wrap it.

        async with anyio.create_task_group() as tasks:
            tasks.start_soon(attempt)
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    async def _handle(self, consumer: Consumer, message: QueuedMessage) -> float | None:
        """If the message has to wait for another, return the seconds until it is tried again."""
        message = message._replace(body=self._app.cipher.decrypt(message.body))
        for pause in (*(_SHORT_WAITS if message.error is None else ()), None):
            try:
                if self._observers is None:
                    await consumer.handle(message)
                else:
                    age = max(self._app.now() - message.created, 0.0)
                    await self._observers.handle(consumer.name, message, age, consumer.handle)
                return None
            except Postponed as postponed:
                await self._database.run(self._queues.note_held, message.n, str(postponed))
                message = message._replace(error=str(postponed))
            await anyio.sleep(pause or 0)
        return self._pause(message)

    async def _attempt(self, consumer: Consumer, message: QueuedMessage) -> float | None:
        try:
            return await self._handle(consumer, message)
        except (LeaseLost, Unavailable):
            raise
        except (PermanentFailure, Oversized) as error:
            receipt = error.receipt if isinstance(error, PermanentFailure) else None
            message = message._replace(attempts=message.attempts + 1)
            return await self._give_up(message, str(error), receipt)
        except Blocked as blocked:  # It is left for a worker that has the key, and uses no attempt.
            await self._database.run(self._queues.note_held, message.n, HELD_FOR_KEY)
            if message.error != HELD_FOR_KEY:
                about = (consumer.name, message.type, Reason(blocked))
                log(logging.WARNING, "Handler %r: an event %r is held, since %r", *about)
            return self._pause(message)
        except BaseException as error:
            if isinstance(error, KeyboardInterrupt | GeneratorExit) or is_cancellation(error):
                raise
            failure, retry, attempts = failure_of(error, None), consumer.retry, message.attempts + 1
            again = isinstance(error, retry.on) and attempts < (retry.attempts or math.inf)
            level = logging.DEBUG if isinstance(error, Undeliverable) else logging.WARNING
        reason = Reason.of(failure)
        words = (consumer.name, attempts, message.type, reason)
        log(level, "Handler %r: attempt %d at an event %r failed with %r", *words)
        if not again:
            return await self._give_up(message._replace(attempts=attempts), reason)
        await self._database.run(self._queues.note_failure, message.n, reason)
        policy = Policy(retry.attempts, retry.delay, retry.backoff, retry.max_delay)
        return backoff(policy, attempts, message.partition)

    def _pause(self, message: QueuedMessage) -> float:
        return min(max((self._app.now() - message.created) / 10, _SHORTEST_HOLD), _LONGEST_HOLD)

    async def _give_up(
        self, message: QueuedMessage, reason: str, receipt: str | None = None
    ) -> float | None:
        if not await self._database.run(self._queues.give_up, message, reason, receipt):
            raise LeaseLost
        return None
