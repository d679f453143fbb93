"""Commands and their undo between two apps, each with a database of its own."""

import pytest

import axil
from tests.messaging.kit import Db, until
from tests.messaging.payments import Bank, purchase

pytestmark = pytest.mark.anyio


async def test_both_take_effect_or_neither(plain, tmp_path):
    kind, bank = purchase(takes_result=True), Bank()
    bank.refusing.add("charge refused")
    bank.broken.add("charge dead")
    options = {"broker": plain.url, "encryption_keys": ["k" * 32]}
    raced = [f"raced-{n}" for n in range(10)]
    with Db(f"sqlite:///{tmp_path}/b.db") as books:
        async with (
            axil.connect(books.url, services=[bank], app="b", **options) as receiver,
            axil.connect(f"sqlite:///{tmp_path}/a.db", services=[kind], app="a", **options) as shop,
        ):
            for order in ("dead", "refused", "reverted"):
                await shop.start(kind, order, id=order)
            assert (await shop.wait("refused", timeout=60)).error.details == {"code": 51}
            await shop.wait("reverted", timeout=60)
            await shop.revert("reverted")
            await until(receiver.dead_letters)
            await shop.cancel("dead")
            await shop.wait("dead", timeout=60)
            bank.broken.clear()
            await receiver.replay((await receiver.dead_letters())[0].id)
            for order in raced:
                await shop.start(kind, order, id=order)
                await until(lambda order=order: has_sent(shop, order))
                try:
                    await shop.cancel(order)
                except axil.InvalidState:
                    await shop.revert(order)
            for order in ("dead", "reverted", *raced):
                assert (await shop.wait(order, timeout=60)).status == "compensated"
            await until(lambda: not books.count("messages"))
            assert await receiver.dead_letters() == []
        notes = books.notes()

    def of(order):
        return [verb for verb, whose in map(str.split, notes) if whose == order]

    assert (of("dead"), of("refused"), of("reverted")) == ([], [], ["charge", "refund"])
    assert all(of(order) in ([], ["charge", "refund"]) for order in raced)


async def has_sent(shop, order):
    return (await shop.get(order)).status in ("waiting", "completed")
