import threading

import anyio
import attrs
import pytest
from sqlalchemy import event, text
from sqlalchemy.orm import sessionmaker

import axil
import axil.testing
from axil import (
    Context,
    Event,
    Reject,
    Wait,
    compensate,
    inbox,
    on_event,
    outbox,
    retry,
    saga,
    step,
    timeout,
    transaction,
)
from axil.core.identity import Token
from axil.machine import Raised, Returned
from tests.messaging.kit import async_note, note

pytestmark = pytest.mark.anyio


@saga
class Book:
    def __init__(self, during=lambda: None):
        self.during = during

    @step
    @transaction
    @timeout(5)
    def book(self) -> int:
        note("book")
        self.during()
        return 7

    @compensate(book)
    @transaction
    async def unbook(self, book: int):
        await async_note(f"unbook {book}")

    @step
    async def last(self, refuse: bool):
        if refuse:
            raise Reject("no")


async def outcome(runtime, saga, input):
    return await runtime.wait(await runtime.start(saga, input))


async def test_a_step_that_rolled_back_is_not_compensated_whatever_it_raised(db):
    def fail():
        raise TimeoutError

    async with axil.testing.runtime([Book(fail)], db.url) as runtime:
        run = await outcome(runtime, Book, False)
    assert (run.status, list(run.unconfirmed), db.notes()) == ("compensated", [], [])


@pytest.mark.parametrize(("when", "expected"), [("before", []), ("after", ["book", "unbook 7"])])
async def test_the_mark_decides_after_a_failed_commit(db, when, expected):
    maker = sessionmaker(db.engine)

    @event.listens_for(maker, f"{when}_commit")
    def fail(session):
        raise OSError("the answer was lost")

    async with axil.testing.runtime([Book()], maker) as runtime:
        run = await outcome(runtime, Book, False)
    assert (run.status, db.notes()) == ("compensated", expected)


async def test_a_result_that_the_engine_cannot_carry_rolls_back(sqlite):
    async with axil.testing.runtime([Book()], sqlite.url) as runtime:
        caller = runtime._settings.caller
        run = caller.run

        async def narrow(attempt):
            attempt.max_bytes = 0
            return await run(attempt)

        caller.run = narrow
        ended = await outcome(runtime, Book, False)
    assert (ended.status, ended.error.type, sqlite.notes()) == ("compensated", "PayloadError", [])


async def test_a_lost_connection_uses_no_attempt(postgres):
    kills = ["SELECT pg_terminate_backend(pg_backend_pid())"]
    book = Book(lambda: kills and axil.session().execute(text(kills.pop())))
    async with axil.connect("memory://", services=[book], database=postgres.url) as runtime:
        run = await runtime.run(Book, False)
    assert (run.steps["book"].attempts, postgres.notes()) == (1, ["book"])


async def test_a_thread_that_outlasts_its_timeout_does_not_commit(db):
    inside, release = threading.Event(), threading.Event()
    book = Book(lambda: (inside.set(), release.wait(60)))
    async with axil.testing.runtime([book], db.url) as runtime:
        id = await runtime.start(Book, False)
        await anyio.to_thread.run_sync(inside.wait)
        runtime._clock.set(runtime._clock.now() + 6)
        release.set()
        run = await runtime.wait(id)
    assert (run.status, run.error.type, db.notes()) == ("compensated", "TimeoutError", [])


@pytest.mark.parametrize("committed", [True, False])
async def test_an_attempt_that_arrives_after_its_undo_does_nothing(db, committed):
    async with axil.testing.runtime([Book()], db.url) as runtime:
        caller, calls = runtime._settings.caller, []
        run = caller.run

        async def doubtful(attempt):
            calls.append(call := attempt.call)
            if len(calls) > 1:
                return await run(attempt)
            if committed:
                await run(attempt)
            return Raised(call.task, call.serial, axil.machine.Failure("Lost", ""), 2, False)

        caller.run = doubtful
        assert (await outcome(runtime, Book, False)).status == "compensated"
        for call in calls:
            late = await run(caller.prepare(call, {}))
            assert isinstance(late, Returned) == (committed or call.role == "check")
    assert db.notes() == (["book", "unbook 7"] if committed else [])


async def test_each_item_commits_once_and_events_take_the_run_as_key(db):
    @saga
    class Items:
        @step(each=lambda: list("abc"))
        @outbox(emits="done")
        async def write(self, item):
            await async_note(item)
            return {"item": item, "events": [Event("done", item)]}

    async with axil.testing.runtime([Items], db.url) as runtime:
        run = await runtime.run(Items, id="r")
        assert [event.key for event in runtime.events] == ["r"] * 3
    assert (run.result, sorted(db.notes())) == ([{"item": x} for x in "abc"], list("abc"))


async def test_an_event_starts_one_run(db):
    @saga
    @on_event("signed.up")
    class Welcome:
        @step
        async def greet(self, name: str) -> str:
            return f"hello {name}"

    async with axil.testing.runtime([Welcome], db.url) as runtime:
        for sent in [Event("signed.up", "Ada")] * 2 + [Event("signed.up", 5)]:
            await runtime.publish(sent)
        await runtime.drain()
        assert [run.result for run in await runtime.runs()] == ["hello Ada"]
        assert [letter.handler for letter in await runtime.dead_letters()] == ["Welcome"]


@attrs.frozen
class Receipt:
    amount: int


@saga
class Pay:
    @step(wait=Wait(Receipt, timeout=60, success="paid", failure="declined"))
    @outbox
    async def charge(self, amount: int) -> Event[int]:
        return Event("charge", amount)

    @compensate(charge, wait=Wait(success="refunded"))
    async def refund(self, charge: Receipt | None, ctx: Context):
        await ctx.runtime.publish(Event("refund", charge))

    @step
    async def ship(self, charge: Receipt) -> int:
        if charge.amount == 13:
            raise Reject("unlucky")
        return charge.amount


class Bank:
    @inbox
    @outbox
    @on_event("charge")
    @retry(5)
    async def charge(self, amount: int):
        await async_note(f"charge {amount}")
        if amount > 100:
            raise Reject("over the limit")
        return Event("paid", Receipt(amount))


class Refunds:
    @inbox
    @on_event("refund")
    def refund(self, receipt: Receipt | None):
        note(f"refund {receipt and receipt.amount}")
        axil.emit(Event("refunded", None))


async def test_replies_answer_steps_and_compensations(db):
    async with axil.testing.runtime([Pay, Bank, Refunds], db.url) as runtime:
        assert (await runtime.run(Pay, 5)).result == 5
        refused = await outcome(runtime, Pay, 500)
        assert (refused.status, refused.error.message) == ("compensated", "over the limit")
        assert (await outcome(runtime, Pay, 13)).status == "compensated"
        assert await runtime.dead_letters() == []
    assert db.notes() == ["charge 5", "charge 13", "refund 13"]


@pytest.mark.parametrize("late", [False, True])
async def test_of_an_answer_its_duplicate_and_the_timeout_one_wins(db, late):
    async with axil.testing.runtime([Pay, Refunds], db.url) as runtime:
        id = await runtime.start(Pay, 5)
        await runtime.advance(60 if late else 59)
        token = {"axilreply": runtime.events[0].extensions["axilreply"]}
        for _ in range(2):
            await runtime.publish(Event("paid", {"amount": 5}, extensions=token))
        await runtime.advance(60)
        assert (await runtime.get(id)).status == ("compensated" if late else "completed")
    assert db.notes() == (["refund None", "refund 5"] if late else [])


async def test_retry_step_sends_the_request_again(sqlite):
    async with axil.testing.runtime([Pay], sqlite.url) as runtime:
        id = await runtime.start(Pay, 5)
        await runtime.drain()
        await runtime.retry_step(id, "charge")
        await runtime.drain()
        assert [event.type for event in runtime.events] == ["charge"] * 2


async def test_an_answer_that_fits_no_run_is_a_dead_letter(sqlite):
    async with axil.testing.runtime([Pay], sqlite.url) as runtime:
        await runtime.start(Pay, 5, id="r")
        tokens = [str(Token(id, "charge", False, 0, 0)) for id in ("unknown", "r")]
        for extensions in [{}, *({"axilreply": token} for token in ("junk", *tokens))]:
            await runtime.publish(Event("paid", "text", key="k", extensions=extensions))
        await runtime.publish(Event("paid", 1, extensions={"axilapp": "another"}))
        await runtime.drain()
        reasons = [letter.reason for letter in await runtime.dead_letters()]
    expected = ["It has no", "Configura", "RunNotFou", "PayloadEr"]
    assert [reason[:9] for reason in reasons] == expected
