"""What the pages say, and what the forms refuse."""

import json
import re

import pytest

import axil
from axil.ui import dashboard, loopback, pages
from tests.ui.client import Client
from tests.ui.sagas import (
    NASTY,
    ODD,
    Account,
    Approval,
    Batch,
    Bulk,
    Doubt,
    Extra,
    Odd,
    Parent,
    Pivot,
    Refund,
    Unplanned,
    Upload,
    World,
    dead_letter,
    rest,
    services,
)

pytestmark = pytest.mark.anyio


async def test_opening_a_confirmation_changes_nothing(runtime, client, world):
    await rest(runtime, Refund, id="r")
    before, world.down = await runtime.history("r"), False
    page = await client.get("run", id="r")
    assert page.actions == ["Resume", "Retry now", "Resolve by hand"]
    for action in page.actions:
        assert (await client.follow(page, action)).status == 200
    assert await runtime.history("r") == before


async def test_a_form_sent_twice_cannot_write_off_the_next_failure(runtime, client, world):
    await rest(runtime, Refund, id="r")
    page = await client.get("run", id="r")
    resolve, resume = [await client.follow(page, b) for b in ("Resolve by hand", "Resume")]
    await client.submit(resume)
    await runtime.wait("r")
    for form in (resolve, resume):
        again = await client.submit(form, finding="undone", note="by transfer")
        assert again.status == 409 and "has moved" in again.text
    assert (await runtime.get("r")).owed == ["charge", "reserve"]


async def test_a_note_alone_leaves_the_refund_owed(runtime, client):
    await rest(runtime, Refund, id="r")
    page = await client.act("r", "Resolve by hand", finding="not-undone", note="asked the bank")
    assert "asked the bank" in page.text and "Resolve by hand" in page.actions
    assert (await runtime.wait("r")).status == "stuck"


@pytest.mark.parametrize(
    ("fields", "done"),
    [
        ({"finding": "happened", "result": '"pay-9"'}, [("refund", "pay-9")]),
        ({"finding": "not-happened", "result": '"ignored"'}, []),
        ({"finding": "undone"}, []),
    ],
)
async def test_resolving_a_step_in_doubt(runtime, client, world, fields, done):
    await rest(runtime, Doubt, id="r")
    world.down = False
    await client.act("r", "Resolve by hand", note="looked it up", **fields)
    assert ((await runtime.wait("r")).status, world.done) == ("compensated", done)


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"note": "kept words"}, "Choose what you found"),
        ({"finding": "undone", "note": "kept words"}, "Choose what you found"),
        ({"finding": "happened", "note": " ", "result": "kept words"}, "Write a few words"),
        ({"finding": "happened", "note": "kept words", "result": "{"}, "as JSON"),
        ({"finding": "happened", "note": "kept words", "result": "[" * 5000}, "nests over"),
        ({"finding": "happened", "note": "kept words", "result": '"x"'}, "int"),
    ],
)
async def test_a_bad_form_is_explained_and_kept(runtime, client, fields, words):
    await rest(runtime, Pivot, id="r")
    page = await client.act("r", "Resolve by hand", **fields)
    assert page.status == 400 and words in page.text and "kept words" in page.text
    assert (await runtime.get("r")).status == "stuck"


async def test_past_a_pivot_there_is_only_forward(runtime, client):
    await rest(runtime, Pivot, id="r")
    page = await client.get("run", id="r")
    assert "can only go forward" in page.text and "rollback" not in page.text
    assert "Cancel" not in page.actions
    assert (await client.get("confirm", action="cancel", id="r")).status == 409
    await client.act("r", "Resolve by hand", finding="happened", result="5", note="printed")
    assert (await runtime.wait("r")).result == 5


async def test_what_a_checkpoint_keeps_is_not_owed(runtime, client, world):
    await rest(runtime, Upload, id="r")
    page = await client.get("run", id="r")
    assert "What is still owed copy stuck Its checkpoint keeps encode," in page.text
    await client.act("r", "Resolve by hand", finding="undone", note="deleted")
    page = await client.get("run", id=(await runtime.wait("r")).id)
    assert "What a cancel would undo encode" in page.text
    assert page.actions == ["Resume", "Cancel"] and "rests at its checkpoint" in page.text
    world.down = False
    await client.act("r", "Resume")
    assert (await runtime.wait("r")).status == "completed"


async def test_a_cancel_says_what_it_would_undo(runtime, client):
    await rest(runtime, Approval, id="r")
    page = await client.get("run", id="r")
    assert "What a cancel would undo hold" in page.text
    assert "undone, in this order: hold" in (await client.follow(page, "Cancel")).text


async def test_each_item_is_resolved_alone(runtime, client):
    await rest(runtime, Batch, 3, id="r")
    await runtime.revert("r")
    await runtime.wait("r")
    for left in (3, 2, 1):
        assert (await client.get("run", id="r")).actions.count("Resolve by hand") == left
        await client.act("r", "Resolve by hand", finding="undone", note="by hand")
        run = await runtime.wait("r")
    assert run.status == "compensated"


async def test_a_stuck_child_is_mended_on_its_own_page(runtime, client):
    await rest(runtime, Parent, id="p")
    page = await client.get("run", id="p")
    assert "because its child is" in page.text and "Resolve by hand" not in page.actions
    child = await client.follow(page, "Open the child")
    assert "Child of p" in child.text and "Resolve by hand" in child.actions


async def test_all_children_are_the_runs_own(runtime, client, monkeypatch):
    monkeypatch.setattr(pages, "PAGE", 8)
    await rest(runtime, Bulk, 21, id="big-1")
    await rest(runtime, Bulk, 2, id="big-10")
    for n in range(10):  # More than a page of strangers, whose ids look like those of children.
        await rest(runtime, Refund, id=f"big-1:order[{100 + n}]")
    own = (await runtime.get("big-1")).children["order"]
    for words in ("All 21 children", "Open the child"):
        page = await client.follow(await client.get("run", id="big-1"), words)
        assert "Only the children of big-1" in page.text
        assert (page.hidden["parent"], page.hidden["step"]) == ("big-1", "order")
        seen = page.runs[1:]
        while page.link("Next page"):
            page = await client.follow(page, "Next page")
            seen += page.runs[1:]
        assert sorted(seen) == sorted(own)
    assert "No runs match" in (await client.follow(page, "Completed")).text
    assert (await client.get("runs", parent="big-1", q="big-1:order[2]")).runs[1:] == [own[2]]


async def test_a_run_in_line_names_the_holder_of_its_key(runtime, client):
    await rest(runtime, Account, "a", id="first")
    await runtime.start(Account, "a", id="second")
    assert "Its key is held by first waiting" in (await client.get("run", id="second")).text


async def test_a_runtime_that_cannot_count_still_shows_what_is_stuck(runtime, client, monkeypatch):
    async def counts(self, saga=None):
        raise axil.Unsupported("This runtime cannot count its runs.")

    monkeypatch.setattr(axil.Runtime, "counts", counts)
    monkeypatch.setattr(pages, "_OVERVIEW_ROWS", 1)
    for id in "abc":
        await rest(runtime, Refund, id=id)
    page = await client.get()
    assert "Stuck 2+" in page.text and "Suspended 0" in page.text
    assert (await client.follow(page, "All stuck runs")).runs == ["c", "b", "a"]


async def test_listing_pages_keep_their_filters(runtime, client, monkeypatch):
    monkeypatch.setattr(pages, "PAGE", 2)
    for n in range(5):
        await rest(runtime, Batch, 1, id=f"a{n}")
        await rest(runtime, Batch, 1, id=f"b{n}")
    page = await client.get("runs", q=" a ", status="Completed")
    seen = page.runs
    while page.link("Next page"):
        page = await client.follow(page, "Next page")
        seen += page.runs
    assert seen == ["a4", "a3", "a2", "a1", "a0"]


@pytest.mark.parametrize(
    ("url", "status"),
    [
        ("runs?status=stuk", 400),
        ("runs?age=soon", 400),
        ("runs?q=%00", 400),
        ("runs?after=%00", 400),
        ("runs?parent=nobody", 404),
        ("runs?parent=r&step=nothing", 200),
        ("run", 400),
        ("run?id=r&until=-1", 400),
        ("run?id=%ff", 404),
        ("value?id=r&step=nothing", 404),
        ("dead-letter?id=1e9", 404),
        ("confirm?action=purge&id=r", 404),
        ("confirm?action=resolve&id=r&step=nothing", 409),
        ("static/..%2fapp.py", 404),
    ],
)
async def test_a_bad_address_gets_a_page(runtime, client, url, status):
    await rest(runtime, Batch, 1, id="r")
    page = await client.get(url)
    assert page.status == status and "Content-Security-Policy" in page.response.headers


async def test_users_text_stays_text(runtime, client, world):
    world.why = NASTY
    await rest(runtime, Odd, {NASTY: [NASTY, "\ud7ff\x00\x9b"]}, id=ODD)
    letter = await dead_letter(runtime, NASTY)
    run = await client.get("run", id=ODD)
    found = [run, *[await client.follow(run, action) for action in run.actions]]
    found += [await client.get(url) for url in ("", "runs", "dead-letters")]
    found += [await client.get("dead-letter", id=letter.id)]
    found += [await client.get("confirm", action="replay", id=letter.id)]
    assert [page.status for page in found] == [200] * len(found)
    found += [await client.get("runs", status=NASTY), await client.get("runs", q=ODD, saga=ODD)]
    for page in found:
        assert not re.search("[\x00\x1b\x9b\u202e]", page.response.text)
        sources = [attrs.get("src") for tag, attrs in page.tags if tag in ("img", "script")]
        assert all(source.startswith("./static/") for source in sources)
        assert not [n for _, attrs in page.tags for n in attrs if n.startswith(("on", "style"))]
    assert "</textarea>\\u001b[31m\\u202e{{7*7}}" in run.text
    world.down = False
    await client.act(ODD, "Retry now")
    assert (await runtime.wait(ODD)).status == "compensated"


async def test_huge_values_make_small_pages(runtime, client, world):
    world.why, value = "<" * 1_000_000, {"text": "&" * 2_000_000, "list": list(range(100_000))}
    await rest(runtime, Refund, value, id="r")
    letter = await dead_letter(runtime, value)
    for url in ("", "runs", "run?id=r", "dead-letters", f"dead-letter?id={letter.id}"):
        page = await client.get(url)
        assert page.status == 200 and len(page.response.content) < 150_000
    whole = await client.http.get("value?id=r&step=reserve")
    assert json.loads(whole.text) == value
    assert (await client.http.get(f"dead-letter-body?id={letter.id}")).content == letter.body


async def test_ten_thousand_items_make_a_small_page():
    async with axil.connect("memory://", services=services(World())) as runtime:
        await runtime.run(Batch, 10_000, id="r")
        client = Client(dashboard(runtime, authorize=loopback))
        page = await client.get("run", id="r")
        assert len(page.response.content) < 150_000
        assert "pay[9999]" in page.text and "pay[0]" not in page.text
        assert "pay[0]" in (await client.follow(page, "First")).text


async def test_a_run_that_cannot_be_decrypted_says_so(target):
    keys = ["k" * 43 + "="]
    async with axil.connect(**target, services=services(World()), encryption_keys=keys) as runtime:
        await rest(runtime, Refund, "a secret", id="r")
    async with axil.connect(**target, worker=False) as runtime:
        client = Client(dashboard(runtime, authorize=loopback))
        for url in ("", "runs", "run?id=r"):
            page = await client.get(url)
            assert "encrypted" in page.text and "a secret" not in page.text
            assert "1970" not in page.response.text


async def test_an_optional_steps_compensation_is_owed_with_no_rollback(runtime, client):
    await rest(runtime, Extra, id="r")
    owed = (await client.get("run", id="r")).text.partition("What is still owed")[2]
    assert owed.startswith(" insure") and "book, which a cancel would undo too" in owed


async def test_a_step_that_is_stuck_in_its_condition_cannot_be_resolved(runtime, client):
    await rest(runtime, Unplanned, id="r")
    assert (await client.get("run", id="r")).actions == ["Resume", "Retry now"]


@pytest.mark.parametrize("padding", [0, 20_000])
async def test_a_password_in_an_error_is_not_shown(runtime, client, world, padding):
    world.why = f"{'x ' * padding}no route to amqp://shop:hunter2@mq.internal"
    await rest(runtime, Refund, id="r")
    for page in (await client.get(), await client.get("runs"), await client.get("run", id="r")):
        assert "shop:***@mq" in page.text and "hunter2" not in page.response.text
