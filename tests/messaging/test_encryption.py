import json

import anyio
import pytest
from cloudevents.core.formats.json import JSONFormat
from cloudevents.core.v1.event import CloudEvent
from hypothesis import given, settings
from hypothesis import strategies as st

import axil
import axil.testing
from axil import Event, inbox, on_event, outbox, retry, saga, step, transaction
from axil.core.cipher import NO_KEY, Cipher
from axil.machine import Call
from axil.messaging import wire
from axil.messaging.calls import receipt_of
from axil.messaging.database import receipts
from tests.messaging.kit import Exchange, connect, note, until
from tests.messaging.test_delivery import Notes

pytestmark = pytest.mark.anyio

OLD, NEW = "o" * 32, "n" * 32
SECRET = "4111-1111"


def virtual(db, keys, *services, **options):
    return axil.testing.runtime(services, db.url, encryption_keys=keys, **options)


def everything(db):
    tables = ("outbox", "messages", "message_lines", "marks", "dead_letters")
    return repr([db.sql(f"SELECT * FROM axil.{table}") for table in tables])


@saga
class Pay:
    @step
    @transaction
    def pay(self, card: str) -> str:
        return card


@settings(derandomize=True, max_examples=50, deadline=None)
@given(
    st.recursive(
        st.text() | st.binary() | st.sampled_from([None, wire.ENCRYPTED, "gAAAAA"]), st.lists
    )
)
def test_decrypting_gives_the_bytes_that_no_encryption_would(payload):
    event, cipher = Event("a", payload), Cipher([OLD])
    clear, encrypted = (wire.dump(event, "app", "k", {}, 0, c) for c in (None, cipher))
    for stored in (clear, encrypted, cipher.encrypt(clear), cipher.encrypt(encrypted)):
        assert wire.reveal(stored, Cipher([NEW, OLD])) == clear


async def test_nothing_is_stored_in_the_clear(db):
    async with virtual(db, [OLD], Pay, Notes(SECRET), worker=False) as runtime:
        await runtime.publish(Event("a", SECRET))
        await runtime.publish(Event("nobody.wants", SECRET))
        with db.engine.begin() as connection:
            await runtime.start(Pay, SECRET, id="r", using=connection)
    assert db.count("outbox") == 3 and SECRET not in everything(db)
    async with virtual(db, [NEW, OLD], Pay, Notes(SECRET)) as runtime:
        await runtime.drain()
        assert (await runtime.get("r")).result == SECRET
        assert [event.payload for event in runtime.events] == [SECRET] * 2
        assert db.sql("SELECT count(error) FROM axil.messages") == [(1,)]
        assert db.marks() == 1 and SECRET not in everything(db)
        await runtime.advance(60)
        [letter] = await runtime.dead_letters()
        assert SECRET not in everything(db)
        assert json.loads(letter.body)["data"] == SECRET and not letter.encrypted
        assert letter.reason == f"ValueError: no\\x00 {SECRET}"
    async with virtual(db, [], worker=False) as runtime:
        [letter] = await runtime.dead_letters()
        assert letter.encrypted and NO_KEY in letter.reason
        await runtime.replay(letter.id)
    async with virtual(db, [OLD], Notes) as runtime:
        await runtime.drain()
    assert db.notes() == [SECRET]


@pytest.mark.parametrize("keys", [[], [NEW]], ids=["missing", "wrong"])
async def test_without_its_key_an_event_is_held_and_uses_no_attempt(sqlite, keys, caplog):
    async with virtual(sqlite, [OLD], worker=False) as runtime:
        await runtime.publish(Event("a", "first", key="k"))
    async with virtual(sqlite, keys, Notes) as runtime:
        await runtime.publish(Event("a", "second", key="k"))
        await runtime.publish(Event("a", "other", key="j"))
        await runtime.advance(15)
        lag = await runtime.outbox_lag()
        assert (lag.pending, lag.blocked, lag.dead_letters) == (2, 1, 0)
    assert sqlite.sql("SELECT max(attempts) FROM axil.messages") == [(0,)]
    assert caplog.text.count(NO_KEY) == 1
    async with virtual(sqlite, [NEW, OLD], Notes) as runtime:
        await runtime.advance(60)
    assert sqlite.notes() == ["other", "first", "second"]


@pytest.mark.parametrize("key", [None, lambda words: "one"], ids=["free", "keyed"])
async def test_without_its_key_a_start_is_held_and_only_a_keyed_saga_waits_for_it(sqlite, key):
    @saga(key=key)
    class Write:
        @step
        @transaction
        def write(self, words: str) -> None:
            note(words)

    for id, keys in ("first", [OLD]), ("second", [NEW]):
        async with virtual(sqlite, keys, Write, worker=False) as runtime:
            with sqlite.engine.begin() as connection:
                await runtime.start(Write, id, id=id, using=connection)
    async with virtual(sqlite, [NEW], Write) as runtime:
        await runtime.advance(100)
        with pytest.raises(axil.Blocked, match="'first' is held"):
            await runtime.get("first")
        assert sqlite.notes() == ([] if key else ["second"])
    async with virtual(sqlite, [NEW, OLD], Write) as runtime:
        await runtime.drain()
    assert sqlite.notes() == (["first", "second"] if key else ["second", "first"])


async def test_a_step_whose_result_cannot_be_decrypted_neither_fails_nor_runs_again(sqlite):
    call = Call(**dict.fromkeys(Call.__match_args__, "r") | {"round": 0})
    async with virtual(sqlite, [OLD]) as runtime:
        app, parts, id = runtime._messaging.app, runtime._parts, receipt_of(call, waits=False)
        await parts.database.run(receipts.take, app, id, "r")
        await parts.database.run(receipts.set_result, app, id, b"7")
        assert await parts.calls.check_step(call, waits=False) == b"7"
    async with virtual(sqlite, [NEW]) as runtime, anyio.create_task_group() as tasks:
        tasks.start_soon(lambda: runtime._parts.calls.check_step(call, waits=False))
        await until(lambda: "step results" in runtime._settings.monitors)
        assert NO_KEY in (await runtime.health()).loops["step results"].error
        tasks.cancel_scope.cancel()


async def test_the_broker_gets_a_cloudevent_and_what_it_gives_is_encrypted(sqlite):
    class Forward:
        @inbox
        @outbox
        @on_event("in")
        @retry(1)
        def forward(self, card: str):
            return Event("a", card)

    exchange = Exchange()
    foreign = {"specversion": "1.0", "type": "in", "source": "/x", "id": "1", "data": SECRET}
    bad = [SECRET.encode(), json.dumps({**foreign, "id": "2", "data": [SECRET]}).encode()]
    exchange.queues["shop"] += [*bad, json.dumps(foreign).encode()]
    async with connect(sqlite, exchange, "shop", Forward, Notes, encryption_keys=[OLD]) as runtime:
        await until(lambda: sqlite.notes() and sqlite.count("dead_letters") == 2)
        await runtime.replay((await runtime.dead_letters())[0].id)
        assert [letter.body for letter in await runtime.dead_letters()] == bad[::-1]
    [body] = exchange.published
    sent = JSONFormat().read(CloudEvent, body)
    assert (sent.get_type(), sent.get_datacontenttype()) == ("a", wire.ENCRYPTED)
    assert SECRET not in body.decode() + everything(sqlite)
    assert sqlite.notes() == [SECRET]
