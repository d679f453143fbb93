"""What the commands say about outcomes that are not known, and that their advice settles them."""

from types import SimpleNamespace

import pytest

import axil
from tests.cli import troubles
from tests.cli.test_show import filled
from tests.engine.processes import until


@pytest.fixture
def shop(cli):
    calls = []
    with axil.connect("sqlite:///axil.db", services=troubles.services(calls)) as runtime:
        yield SimpleNamespace(runtime=runtime, calls=calls)


@pytest.mark.parametrize(
    ("saga", "words", "outcomes"),
    [
        (
            troubles.Unknown,
            "The outcome of charge is unknown",
            ["compensated: refund 7", "compensated", "compensated", "stuck"],
        ),
        (
            troubles.Resultless,
            "add a @lookup",
            ["compensated: refund", "compensated", "compensated", "stuck"],
        ),
        (
            troubles.Unsure,
            "The lookup of charge is stuck: ConnectionError",
            ["stuck", "completed: ship 7", "compensated", "stuck"],
        ),
        (troubles.Settling, "The lookup of charge waits until", ["completed: ship 5"]),
        (
            troubles.Late,
            "charge succeeded after it had been undone",
            ["compensated: refund 7", "compensated"],
        ),
        (
            troubles.Optional,
            "charge is unconfirmed (RuntimeError: 502",
            ["completed: refund 7", "completed", "completed", "completed"],
        ),
        (troubles.Irreversible, "charge is unconfirmed", ["compensated"] * 3),
        (troubles.Family, "In the child", ["compensated"] * 3),
    ],
)
def test_each_advised_command_does_what_it_says(shop, cli, saga, words, outcomes):
    for number, outcome in enumerate(outcomes):
        troubles.prepare(shop.runtime, saga, id := f"r{number}")
        shop.calls.clear()
        out = cli("runs", "show", id).out
        assert words in out and "No compensation is owed" not in out
        advice = cli.json("runs", "show", id)["advice"]
        assert len(advice) == len(outcomes)
        cli(*filled(advice[number]["command"]))
        status = shop.runtime.wait(id, timeout=60).status
        assert ": ".join([status, *shop.calls]) == outcome
        if status != "stuck":
            until(lambda id=id: not shop.runtime.get(id).unconfirmed)
            out = cli("runs", "show", id).out
            assert ("No compensation is owed" in out) == (status == "compensated")


def test_a_note_alone_does_not_say_that_it_happened(shop, cli):
    troubles.prepare(shop.runtime, troubles.Resultless)
    refusal = cli("runs", "resolve", "r", "charge", "--note", "looked", code=4).err
    assert "Give --happened if the step happened, --not-happened if" in refusal
    assert shop.calls == []


def test_a_resume_says_when_it_cannot_help(shop, cli):
    troubles.prepare(shop.runtime, troubles.Unknown, "unknown")
    assert "only after a deploy" in cli("runs", "resume", "unknown").out
    troubles.prepare(shop.runtime, troubles.Late, "late")
    assert "does not repeat that undo" in cli("runs", "resume", "late", code=4).err
    assert cli.json("runs", "resume", "late", "--dry-run")["refused"] == 1


def test_the_advised_resume_helps_after_a_deploy(cli):
    calls = []
    with axil.connect(services=[troubles.Unknown(calls)]) as runtime:
        troubles.prepare(runtime, troubles.Unknown)
    advice = cli.json("runs", "show", "r")["advice"][-1]
    assert advice["when"].startswith("Only after a deploy")
    with axil.connect(services=[troubles.Mended(calls)]) as runtime:
        cli(*filled(advice["command"]))
        out = cli("runs", "wait", "r", "--timeout", "60s", code=6).out
    assert calls == ["refund 5"]
    assert "it follows newly deployed code" in out and "lookup.completed" in out


def test_failing_runs_are_counted_listed_and_explained(shop, cli):
    troubles.prepare(shop.runtime, troubles.Settling, "other")
    troubles.prepare(shop.runtime, troubles.Failing)
    assert cli.json("runs", "count")["failing"] == 1
    assert [(run["id"], run["failing"]) for run in cli.json("runs", "list", "--failing")] == [
        ("r", True)
    ]
    listing = cli("runs", "list").out
    assert "Failing. Undoing reserve: ConnectionError" in listing and "Settling: charge" in listing
    out = cli("runs", "show", "r").out
    assert out.startswith("r  compensating  failing\n") and "It has failed 8 times." in out
    assert cli.json("runs", "retry", "--failing", "--step", "reserve", "--yes")["done"] == 1


def test_a_refusals_details_are_shown_as_text(shop, cli):
    troubles.prepare(shop.runtime, troubles.Failing)
    out = cli("runs", "show", "r").out
    assert 'Reject: declined {"code": "<b>[red]51\\u001b[2J"' in out
    assert "\x1b" not in out and "hunter2" not in out
    details = cli.json("runs", "show", "r")["error"]["details"]
    assert details == troubles.DETAILS | {"limit": {"$axil.decimal": "20.00"}}
