"""One attempt at one message, and what follows from how it ends."""

import logging
import math
from typing import TYPE_CHECKING

import anyio

from axil.core.failures import failure_of
from axil.core.logs import Reason, log
from axil.core.loops import is_cancellation
from axil.errors import Blocked
from axil.machine import Policy
from axil.machine.attempts import backoff
from axil.messaging.broker import Oversized, Undeliverable
from axil.messaging.consumers import Consumer
from axil.messaging.lines import SUSPECT, Message
from axil.messaging.outages import Unavailable
from axil.messaging.outcomes import Early, Overtaken, Undecided, Unfit

if TYPE_CHECKING:
    from axil.messaging.hub import Hub

MAX_CUTS = 5
_SHORTEST_HOLD, _LONGEST_HOLD = 1.0, 30.0
_SHORT_WAITS = (0.01, 0.02, 0.05, 0.1, 0.3)
"""Real seconds between the first looks at a message that waits for another, which is usually being
handled at that very moment."""


class Courier:
    def __init__(self, hub: "Hub") -> None:
        self._hub, self._one_suspect = hub, anyio.Lock()

    async def deliver(self, consumer: Consumer, message: Message) -> float | None:
        """Seconds until the next attempt, or `None` if the line can move on."""
        hub = self._hub
        if message.created + hub.message_ttl <= hub.now():
            return await self._give_up(message, hub.queues.outlived(message))
        if message.cuts >= MAX_CUTS:
            reason = f"Its worker died or stalled {MAX_CUTS} times while handling it."
            return await self._give_up(message, reason)
        if message.cuts < SUSPECT:
            return await self._in_own_context(consumer, message)
        # A crash cuts off all of a worker's messages. This finds the one that causes it.
        async with self._one_suspect:
            await hub.database.run(hub.queues.expect_cut, message.n)
            return await self._in_own_context(consumer, message)

    async def _in_own_context(self, consumer: Consumer, message: Message) -> float | None:
        """On a task of its own, so that no context variable is left for the next message."""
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

    async def _handle(self, consumer: Consumer, message: Message) -> float | None:
        """Seconds until it is to be looked at again, if it has to wait for another message."""
        hub = self._hub
        message = message._replace(body=hub.cipher.open(message.body))
        for pause in (*(_SHORT_WAITS if message.error is None else ()), None):
            try:
                if hub.observers is None:
                    await consumer.handle(message)
                else:
                    await hub.observers.handle(consumer, message)
                return None
            except Early as early:
                await hub.database.run(hub.queues.note_held, message, str(early))
                message = message._replace(error=str(early))
            await anyio.sleep(pause or 0)
        return self._pause(message)

    async def _attempt(self, consumer: Consumer, message: Message) -> float | None:
        hub = self._hub
        try:
            return await self._handle(consumer, message)
        except (Overtaken, Unavailable):
            raise
        except (Unfit, Oversized) as unfit:
            mark = unfit.mark if isinstance(unfit, Undecided) else None
            message = message._replace(attempts=message.attempts + 1)
            return await self._give_up(message, str(unfit), mark)
        except Blocked as blocked:
            return await self._hold(consumer, message, blocked)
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
        await hub.database.run(hub.queues.note_failure, message.n, reason)
        policy = Policy(retry.attempts, retry.delay, retry.backoff, retry.max_delay)
        return backoff(policy, attempts, message.line)

    async def _hold(self, consumer: Consumer, message: Message, why: Blocked) -> float:
        """Leave it for a worker that has the key. That uses no attempt."""
        hub = self._hub
        if await hub.database.run(hub.queues.note_held, message):
            words = (consumer.name, message.type, Reason(why))
            log(logging.WARNING, "Handler %r: an event %r is held, since %r", *words)
        return self._pause(message)

    def _pause(self, message: Message) -> float:
        return min(max((self._hub.now() - message.created) / 10, _SHORTEST_HOLD), _LONGEST_HOLD)

    async def _give_up(
        self, message: Message, reason: str, mark: str | None = None
    ) -> float | None:
        hub = self._hub
        if not await hub.database.run(hub.queues.give_up, message, reason, hub.now(), mark):
            raise Overtaken
        return None
