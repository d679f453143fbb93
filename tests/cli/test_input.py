"""What people type, and what they are told when it cannot be used."""

import re
import shlex
import time
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from axil import ConfigurationError
from axil.cli.support import parsing
from axil.cli.support.options import StoreOptions
from axil.cli.support.output import safe
from tests.pages import ROOT
from tests.servers import free_port

NOW = datetime(2026, 1, 31, 12, tzinfo=UTC)


@pytest.fixture
def berlin():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.parametrize(
    "text",
    [
        *("90m", " 90 Min ", "1.5H", "1h30m", "1H 30M", "1 hour and 30 minutes ago", "PT90M"),
        *("2026-01-31T10:30Z", "2026-01-31 10:30 utc", "2026-01-31t12:30:00+02:00"),
        *("2026-01-31 11:30", "2026/1/31 11:30", "31 jan 2026 11:30", "January 31, 2026 11:30"),
        "2026-01-31 11:30:00 CET",
    ],
)
def test_spellings_of_one_moment(berlin, text):
    assert parsing.moment(text, "--since", NOW) == NOW - timedelta(minutes=90)


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("30", "no unit"),
        ("3M", "minutes or months"),
        ("2 months", "no fixed length"),
        ("01/02/2026", "day or the month"),
        ("2026-10-25 02:30", "clocks changed"),
        *((it, "an age such as") for it in ("1,5h", "-2h", "-PT1H", "2026-02-30", "99999999999w")),
        ("2026-01-31+02:00", "an age such as"),
    ],
)
def test_what_is_ambiguous_is_refused(berlin, text, says):
    with pytest.raises(ConfigurationError, match=says):
        parsing.moment(text, "--since", NOW)


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(st.text() | st.text("0123456789-:.,/ hmdwPTZ+"))
def test_any_text_is_read_or_refused_and_is_safe_to_show(text):
    assert not re.search(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]", safe(text))
    try:
        assert parsing.moment(text, "--since", NOW).tzinfo is not None
    except ConfigurationError as error:
        assert "--since" in str(error)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_json_from_a_file(tmp_path, encoding):
    (tmp_path / "in.json").write_text('{\r\n"name": "Zoë"}\r\n', encoding)
    assert parsing.value(f"@{tmp_path}/in.json", "it") == {"name": "Zoë"}


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        ("""Checkout '{"total": "lots"}'""", "total"),
        ("""Checkout '{"total": 1, "trubble": ""}'""", "trubble"),
        ("""Checkout '{"total": 1, "total": 2}'""", "twice"),
        ("""Checkout '{"total": 12345678901234567.89}'""", "rounded"),
        ("Checkout order.json", "@path"),
        ("Checkout @order.json", "No such file"),
        pytest.param("Echo " + "[" * 5000 + "]" * 5000, "100 levels", id="deep"),
        ("Checkout", "takes an input"),
        ("Order 1", "not a class with @saga"),
        ("Chekout 1", "Did you mean 'Checkout'"),
    ],
)
def test_a_bad_start_stores_nothing(cli, tmp_path, arguments, says):
    assert says in cli("runs", "start", *shlex.split(f"tests.cli.shop:{arguments}"), code=2).err
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    "command",
    [
        *("runs list", "runs show r", "runs count", "runs watch r", "runs cancel r"),
        *("dead-letters list", "purge --older-than 1d --yes", "migrate --check"),
    ],
)
def test_a_read_creates_no_database(cli, tmp_path, command):
    assert "axil.db" in cli(*command.split(), code=5).err
    assert list(tmp_path.iterdir()) == []


def test_migrate_creates_one(cli):
    cli("migrate")
    cli("migrate", "--check")
    assert cli.json("runs", "list") == cli.json("dead-letters", "list") == []
    cli("runs", "show", "r", code=3)


def test_no_password_is_printed(cli):
    url = f"postgresql://me:hunter2@127.0.0.1:{free_port()}/shop"
    printed = [
        cli("runs", "list", "--url", url, code=5).err,
        cli("runs", "list", url, code=2).err,
        cli(url, code=2).err,
        cli("runs", "list", "--limit", url, code=2).err,
        cli("worker", url, code=2).err,
        StoreOptions(url).command_line("runs resume", "r"),
        StoreOptions("postgresql:///shop?password=hunter2").command_line("runs resume", "r"),
    ]
    assert [text for text in printed if "hunter2" in text] == []


def test_the_manual_names_every_command_and_option():
    import typer.main

    from axil.cli import app

    def names(command):
        yield from (option.opts[0] for option in command.params if option.opts[0][0] == "-")
        for name, below in getattr(command, "commands", {}).items():
            yield from (name, *names(below))

    groups = typer.main.get_command(app).commands
    own = ("runs", "dead-letters", "worker", "migrate", "purge")
    manual = set(re.findall(r"[\w-]+", (ROOT / "docs/cli.md").read_text("utf-8")))
    assert {name for group in own for name in names(groups[group])} - manual == set()


def test_start_takes_any_file_and_keeps_its_prints_out_of_the_json(cli, tmp_path):
    (tmp_path / "my-app").mkdir()
    (tmp_path / "my-app/loud.py").write_text(
        "import axil\nprint('loading')\n@axil.saga\nclass Loud:\n @axil.step\n def go(self): ..."
    )
    assert cli.json("runs", "start", tmp_path / "my-app/loud.py:Loud", "--id", "r") == {"id": "r"}
