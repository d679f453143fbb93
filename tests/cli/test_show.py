"""What `runs show` says, and that its commands do what it says."""

import json
import re
import subprocess
from datetime import date
from decimal import Decimal

import pytest
from cryptography.fernet import Fernet

import axil
from tests.cli import shop
from tests.engine.processes import until


def words(command):
    """As a real shell reads it."""
    script = 'axil() { printf "%s\\0" "$@"; }; ' + command
    return subprocess.check_output(["bash", "-c", script]).decode().split("\0")[:-1]


def filled(command):
    return words(re.sub("<(how|why|what you found)>", "checked", command.replace("<JSON>", "7")))


def test_a_stuck_refund(site, cli):
    site.rest(shop.Checkout, shop.Order(Decimal("19.90"), "card"), id="order 7")
    out = cli("runs", "show", "order 7").out
    assert out[out.index("What went wrong") :].splitlines() == [
        "What went wrong",
        "  book-courier failed: Reject: no courier serves this address",
        "  The compensation of charge-payment is stuck: ConnectionError: payments.internal:443 "
        "refused the connection",
        "",
        "Compensations still owed, in this order",
        "  charge-payment, reserve-inventory",
        "",
        "What you can do",
        "  If the cause has gone, to try again:",
        "    axil runs resume 'order 7'",
        "  If you have undone charge-payment by hand:",
        "    axil runs resolve 'order 7' charge-payment --compensation --note '<how>'",
    ]
    assert "ch_81" in out
    assert "raise ConnectionError" in cli("runs", "show", "order 7", "--full").out
    unfilled = words(out.splitlines()[-1])
    assert "your own words" in cli(*unfilled, code=2).err


@pytest.mark.parametrize(
    ("saga", "outcomes"),
    [
        (shop.Doubt, ["compensated"] * 3 + ["stuck"]),
        (shop.Parent, ["compensated"] * 3 + ["stuck", "stuck"]),
        (shop.Items, ["stuck", "compensated"]),
        (shop.Pivot, ["stuck", "completed", "compensated"]),
        (shop.Approval, ["completed", "compensated", "waiting", "compensated"]),
    ],
)
def test_every_advised_command_is_accepted(site, cli, saga, outcomes):
    for number, outcome in enumerate(outcomes):
        id = site.runtime.start(saga, id=f"-r{number}")

        def status(id=id):
            return site.runtime.get(id).status

        until(lambda: status() == ("waiting" if saga is shop.Approval else "stuck"))
        advice = json.loads(cli("runs", "show", "--json", "--", id).out)["advice"]
        assert len(advice) == len(outcomes)
        cli(*filled(advice[number]["command"]))
        until(lambda outcome=outcome: status() == outcome)


def test_a_rollback_to_a_checkpoint_owes_only_what_follows_it(site, cli):
    site.rest(shop.Staged)
    out = cli("runs", "show", "r").out
    assert "still owed, in this order\n  index, encode\n" in out
    assert "A cancel would also undo, in this order\n  upload\n" in out
    cli("runs", "resolve", "r", "index", "removed by hand")
    shown = cli.json("runs", "wait", "r", code=7)
    assert shown["status"] == "suspended"
    assert [it["command"] for it in shown["advice"]] == ["axil runs resume r", "axil runs cancel r"]
    site.runtime.start(shop.Staged, id="next")
    assert "axil runs show r\n" in cli("runs", "wait", "next", "--timeout", "10ms", code=8).out


def test_an_encrypted_run_is_shown_with_and_without_its_key(cli, monkeypatch):
    key = Fernet.generate_key().decode()
    with axil.connect(services=[shop.Echo], encryption_keys=[key]) as runtime:
        runtime.run(shop.Echo, "a secret", id="r")
    assert cli.json("runs", "list")[0]["blocked"]
    for command in (["list"], ["show", "r", "--full"], ["show", "r", "--json"]):
        out = cli("runs", *command).out
        assert "AXIL_ENCRYPTION_KEYS" in out and "a secret" not in out
    monkeypatch.setenv("AXIL_ENCRYPTION_KEYS", key)
    assert cli.json("runs", "show", "r")["result"] == "a secret"


def test_a_child_is_cancelled_at_its_root_and_a_repeat_says_so(site, cli):
    [child] = site.rest(shop.Parent).children["inner"]
    assert cli("runs", "cancel", child).out.startswith("Cancelled r, the root of")
    assert "nothing changed" in cli("runs", "cancel", "r").out
    assert cli.json("runs", "cancel", "--all", "--dry-run")["unchanged"] == 1
    assert cli.json("runs", "cancel", "--saga", "doubt", "--yes")["matched"] == 0


def test_advice_names_the_store_but_not_its_password(site, cli, monkeypatch):
    site.rest(shop.Doubt)
    monkeypatch.delenv("AXIL_URL")
    cli(*filled(cli.json("--url", site.url, "runs", "show", "r")["advice"][0]["command"]))
    assert site.runtime.wait("r").status == "compensated"


def test_any_value_is_json_and_can_be_given_back(site, cli):
    value = {1: (Decimal("1.10"), date(2026, 1, 31)), "b": {b"\xff"}, "n": [10**30, float("inf")]}
    site.rest(shop.Echo, value)
    printed = json.dumps(cli.json("runs", "show", "r")["result"])
    cli("runs", "start", "tests.cli.shop:Echo", "-", "--id", "again", stdin=printed.encode())
    assert site.runtime.wait("again").result == value


@pytest.mark.parametrize("terminal", ["0", "1"])
def test_users_text_stays_text(site, cli, monkeypatch, terminal):
    monkeypatch.setenv("TTY_COMPATIBLE", terminal)
    monkeypatch.setenv("COLUMNS", "400")
    text = f"{shop.HOSTILE} postgresql://me:hunter2@db/shop"
    site.rest(shop.Hostile, text, id="[red]r")
    site.runtime.publish(axil.Event("order.paid", text))
    until(site.runtime.dead_letters)
    letter = site.runtime.dead_letters()[0].id
    shown = cli.json("runs", "show", "[red]r")
    assert (shown["saga"], shown["input"]) == (shop.MARKUP, text)
    assert "hunter2" not in json.dumps(shown["error"])
    results = [
        cli("runs", "list"),
        cli("runs", "show", "[red]r", "--full"),
        cli("runs", "retry", "[red]r", text, code=3),
        cli("runs", "retry", "--all", "--step", text, "--dry-run"),
        cli("runs", "list", text, code=2),
        cli("runs", "list", "--since", text, code=2),
        cli("dead-letters", "list"),
        cli("dead-letters", "show", letter),
        cli(*filled(shown["advice"][1]["command"])),
        cli("runs", "watch", "[red]r"),
    ]
    for result in results:
        # Colours, and what the progress bar does to the cursor, are the CLI's own.
        printed = re.sub(r"\x1b\[([\d;]*m|\?25[lh]|1A|2K)|\r(?=\x1b)", "", result.out + result.err)
        assert printed.replace("\n", "").isprintable()
        assert "[bold]x[/nope] :smile:" in printed
        assert "\nforged" not in printed
        assert "hunter2" not in printed
    assert cli("runs", "show", "[red]r", "--json").out.isascii()


def test_the_advice_for_a_step_that_ran_again_carries_its_token(cli, tmp_path):
    @axil.saga
    class Rework:
        @axil.step
        @axil.checkpoint
        async def draft(self) -> None: ...

        @axil.step(wait=axil.Wait(int))
        async def review(self) -> None: ...

    with axil.connect("sqlite:///axil.db", services=[Rework]) as runtime:

        def shown():
            until(lambda: runtime.get("it's").status == "waiting")
            return cli.json("runs", "show", "it's")

        runtime.start(Rework, id="it's")
        first = shown()
        cli(*filled(first["advice"][1]["command"]))
        assert runtime.wait("it's").status == "suspended"
        runtime.resume("it's")
        second = shown()
        assert second["steps"]["review"]["token"] == runtime.get("it's").token("review")
        cli(*filled(first["advice"][1]["command"]), code=4)  # It was for the earlier wait.
        cli(*filled(second["advice"][0]["command"]))
        assert runtime.wait("it's").result == 7
