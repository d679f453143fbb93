"""Every page and every action, through HTTP, on each backend."""

from functools import partial

import pytest

import axil
from axil.ui import dashboard, loopback
from tests.servers import fresh_database, unique_name
from tests.ui.client import Client
from tests.ui.sagas import ODD, Approval, Bulk, Refund, Rework, Vague, dead_letter, rest, until

pytestmark = pytest.mark.anyio


@pytest.fixture(params=["sqlite", "postgres", "temporal"])
def target(request, target):
    if request.param == "postgres":
        with fresh_database() as url:
            yield {"url": url}
    elif request.param == "temporal":
        yield {"url": temporal(), "database": target["url"]}
    else:
        yield target


def temporal():
    from tests.temporal.namespaces import fresh_namespace

    return f"{fresh_namespace()}?task_queue={unique_name()}"


async def test_an_engineer_finds_and_mends_everything(runtime, client, world):
    async def lists(ids, **filters):  # Temporal's listings lag.
        return sorted((await client.get("runs", **filters)).runs) == sorted(ids)

    async def ends(id):
        return (await runtime.wait(id, timeout=60)).status

    assert "No runs yet" in (await client.get()).text
    stuck, waiting = [ODD, "stuck-2", "stuck-3"], ["wait-1", "wait-2", "wait-3"]
    for ids, cls in ((stuck, Refund), (waiting, Approval), (["vague"], Vague)):
        for id in ids:
            await rest(runtime, cls, id=id)
    letter = await dead_letter(runtime, 1)

    await until(partial(lists, stuck, status="stuck"))
    await until(partial(lists, waiting, saga="approval", age="1h"))
    await until(partial(lists, ["vague"], status="unconfirmed"))
    assert await lists([ODD], q="a/../b?")
    assert await lists([], age="-1d")
    overview = await client.get()
    assert "Stuck 3" in overview.text and "Unconfirmed 1" in overview.text
    assert "Dead letters 1" in overview.text
    page = await client.follow(overview, ODD)
    assert "Step ship failed, which started a rollback. Reject no carrier" in page.text
    assert "charge is stuck after 1 attempt" in page.text and "the bank is down" in page.text
    assert 'What is still owed charge stuck "pay-1" reserve' in page.text

    world.down = False
    await client.act(ODD, "Resume")
    assert await ends(ODD) == "compensated"
    await client.act("stuck-2", "Retry now")
    assert await ends("stuck-2") == "compensated"
    await client.act("stuck-3", "Resolve by hand", finding="undone", note="by transfer")
    assert await ends("stuck-3") == "compensated"
    assert "by transfer" in (await client.get("run", id="stuck-3")).text
    assert world.done == [("refund", "pay-1"), ("release",)] * 2 + [("release",)]

    await client.act("wait-1", "Complete", result="7")
    assert (await runtime.wait("wait-1", timeout=60)).result == 7
    await client.act("wait-1", "Revert")
    await client.act("wait-2", "Fail", note="looks stolen")
    await client.act("wait-3", "Cancel")
    assert [await ends(id) for id in waiting] == ["compensated"] * 3
    errors = [(await runtime.get(id)).error.message for id in waiting]
    assert errors == ["the run was reverted", "looks stolen", "the run was cancelled"]

    page = await client.follow(await client.get("dead-letters"), f"order.placed #{letter.id}")
    assert "the bank is down" in page.text and '"data": 1' in page.text
    await client.submit(await client.follow(page, "Replay"))

    async def awarded():
        return ("award", 1) in world.done

    await until(awarded)
    world.down = True
    page = await client.get("dead-letter", id=(await dead_letter(runtime, 2)).id)
    page = await client.submit(await client.follow(page, "Discard"))
    assert "No dead letters" in page.text and await runtime.dead_letters() == []
    assert (await client.get("run", id="nobody")).status == 404


async def test_a_link_to_children_lists_no_others(runtime, client):
    for id in ("big-1", "big-10"):
        await rest(runtime, Bulk, 2, id=id)
    link = (await client.get("run", id="big-1")).link("Open the child")

    async def listed():
        runs = (await client.get(link)).runs[1:]
        return len(runs) > 1 and runs

    assert sorted(await until(listed)) == ["big-1:order[0]", "big-1:order[1]"]


async def test_temporal_without_a_database_still_shows_its_runs():
    async with axil.connect(temporal(), worker=False) as runtime:
        page = await Client(dashboard(runtime, authorize=loopback)).get()
    assert page.status == 200
    assert "need a database" in page.text and "No runs yet" in page.text


async def test_a_step_that_ran_again_is_answered_without_typing_its_token(runtime, client):
    async def waiting():
        return (await runtime.get("r")).status == "waiting"

    await runtime.start(Rework, id="r")
    await until(waiting)
    await client.act("r", "Fail", note="too long")
    assert (await runtime.wait("r")).status == "suspended"
    await client.act("r", "Resume")
    await until(waiting)
    await client.act("r", "Complete", result="7")
    assert (await runtime.wait("r")).result == 7
