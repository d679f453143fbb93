"""Commands and their undo, with the runs on Temporal and the events in `database=`."""

import pytest

import axil
from tests.messaging.kit import Db, until
from tests.messaging.payments import Bank, Mail, purchase
from tests.servers import unique_name

pytestmark = pytest.mark.anyio


@pytest.mark.parametrize(
    ("order", "effects"),
    [(["refund", "refunded", "charge"], 0), (["charge", "refund", "refunded", "charged"], 2)],
    ids=["overtaken", "late success"],
)
async def test_both_take_effect_or_neither(url, tmp_path, order, effects):
    kind, id = purchase(), unique_name()
    with Db(f"sqlite:///{tmp_path}/app.db") as db:
        async with axil.connect(url, services=[kind, Bank], database=db.url) as runtime:
            mail, parts = Mail(runtime), runtime._parts
            await runtime.start(kind, "a", id=id)
            await until(lambda: mail.copies)
            await runtime.cancel(id)
            for type in order:
                await until(lambda type=type: type in [copy[1] for copy in mail.copies])
                await parts.database.run(mail._enqueue, [mail.take(type)], mail.now())
                await until(lambda: not db.count("messages"))
            assert (await runtime.wait(id, timeout=60)).status == "compensated"
        assert db.notes() == ["charge a", "refund a"][:effects]
