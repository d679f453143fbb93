"""A saga and a bank with no guard of their own, and a way to deliver their events in any order."""

from collections import Counter
from contextlib import asynccontextmanager

import axil
import axil.testing
from axil import Event, Reject, Wait, compensate, inbox, on_event, outbox, retry, saga, step
from axil.messaging import wire
from tests.messaging.kit import note

CHARGED = Wait(str, timeout=60, success="charged", failure="declined")
REFUNDED = Wait(success="refunded", failure="not refunded")


def purchase(*, wait=CHARGED, undo_wait=REFUNDED, takes_result=False, also=(), to=""):
    """The compensation sends a refund and the types in `also`. `to` starts each type."""

    def undos(order):
        return [Event(to + type, order) for type in ("refund", *also)]

    def with_result(self, order: str, charge: str | None):
        return undos(order)

    def without_result(self, order: str):
        return undos(order)

    @saga("purchase")
    class Purchase:
        @step(wait=wait)
        @outbox
        def charge(self, order: str):
            axil.emit(Event(to + "charge", order))

        refund = compensate(charge, always=True, wait=undo_wait or False)(
            outbox(with_result if takes_result else without_result)
        )

    return Purchase


class Faults:
    def __init__(self):
        self.refusing, self.broken = set(), set()

    def write(self, words):
        if words in self.broken:
            raise ValueError("broken")
        if words in self.refusing:
            raise Reject("no funds", details={"code": 51})
        note(words)


def charges(name="charge"):
    @inbox
    @outbox
    @on_event("charge", name=name)
    @retry(1)
    def charge(self, order: str):
        self.write(f"charge {order}")
        return Event("charged", f"receipt {order}")

    return charge


def refunds():
    @inbox
    @outbox
    @on_event("refund", name="refund")
    @retry(1)
    def refund(self, order: str):
        self.write(f"refund {order}")
        return Event("refunded", None)

    return refund


class Bank(Faults):
    charge, refund = charges(), refunds()


class Charges(Faults):
    charge = charges()


class Refunds(Faults):
    refund = refunds()


class Desk:
    """Passes requests on to the bank, and keeps books of its own."""

    @inbox
    @outbox
    @on_event("desk.charge")
    def charge(self, order: str):
        note(f"charge desk-{order}")
        return Event("charge", order, key=order)

    @inbox
    @outbox
    @on_event("desk.refund")
    def refund(self, order: str):
        note(f"refund desk-{order}")
        return Event("refund", order, key=order)


class Mail:
    """Keeps each copy of an event out of its handler's queue, until the test delivers it."""

    def __init__(self, runtime):
        self.runtime, self.copies, parts = runtime, [], runtime._parts
        self._parts, self._enqueue, self.now = parts, parts.queues.enqueue, parts.outbox.app.now
        parts.queues.enqueue = lambda sql, copies, now: self.copies.extend(copies)

    async def send(self, copies):
        now = self.now()
        await self._parts.database.run(self._enqueue, [(*copy[:4], now) for copy in copies], now)
        await self.runtime.drain()

    def take(self, type, to=""):
        found = [copy for copy in self.copies if copy[1] == type and to in copy[0]]
        assert found, f"no {type!r} among {Counter(copy[1] for copy in self.copies)}"
        self.copies.remove(found[0])
        return found[0]

    async def deliver(self, *types, to=""):
        """The oldest copy of each type, one after another."""
        for type in types:
            await self.runtime.drain()
            await self.send([self.take(type, to)])

    async def flush(self):
        await self.runtime.drain()
        while self.copies:
            copies, self.copies = self.copies, []
            await self.send(copies)

    async def status(self, id="a"):
        await self.flush()
        return (await self.runtime.get(id)).status

    async def replay(self):
        for letter in await self.runtime.dead_letters():
            await self.runtime.replay(letter.id)


def head(copy):
    return wire.load(copy[3]).head


@asynccontextmanager
async def started(db, kind, *services, **options):
    """The run "a" has sent its command."""
    async with axil.testing.runtime([kind, *services], db.url, **options) as runtime:
        mail = Mail(runtime)
        await runtime.start(kind, "a", id="a")
        await runtime.drain()
        yield runtime, mail
