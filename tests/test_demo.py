"""`axil demo`, as a real process with real workers."""

import os
import re
import signal
import subprocess
import sys
import time
from contextlib import contextmanager

import httpx
import pytest

from tests.ui.client import Page


@contextmanager
def demo(folder, *options, command="demo", **env):
    """The folder is its working directory and holds its temporary files."""
    inherited = {k: v for k, v in os.environ.items() if k not in ("FORCE_COLOR", "TTY_COMPATIBLE")}
    with subprocess.Popen(
        [sys.executable, "-m", "axil", command, *options],
        cwd=folder,
        env={**inherited, "TMPDIR": str(folder), "COLUMNS": "80", **env},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        # A test run in the background would hand down an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def read_until(process, text):
    assert any(text in line for line in process.stdout), process.stderr.read()


def finish(process):
    """Workers share the demo's stderr, so this returns only once every one of them has gone."""
    return process.communicate(timeout=90)


def test_tells_its_story_and_leaves_nothing(tmp_path):
    folder = tmp_path / "50% of a folder?"
    folder.mkdir()
    with demo(folder, AXIL_URL="sqlite:///not-this.db") as process:
        out, errors = finish(process)
    assert (process.returncode, errors) == (0, "")
    lines = [" ".join(line.split()) for line in out.splitlines()]
    story = [
        "order-1 is completed",
        "refused charge-payment card declined",
        "undone reserve-inventory by its compensation",
        "order-2 is compensated",
        "unknown charge-payment cut off when its worker died",
        "found charge-payment by its lookup, so no second charge",
        "done charge-payment $60 charged, and only once",
        "order-3 is completed",
        "order-1 2 $40 1",
        "order-2 0 $0 0",
        "order-3 3 $60 1",
    ]
    assert [line for line in lines if line in story] == story
    assert len(set(re.findall(r"worker (\d+)", out))) == 2
    assert "\x1b" not in out
    assert not list(folder.iterdir())


def test_fits_a_narrow_ascii_terminal(tmp_path):
    with demo(tmp_path, COLUMNS="40", PYTHONIOENCODING="ascii") as process:
        out, errors = finish(process)
    assert (process.returncode, errors) == (0, "")
    assert max(map(len, out.splitlines())) <= 40
    assert "by its lookup, so no second charge" in " ".join(out.split())


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_cleans_up_when_interrupted(tmp_path, number):
    with demo(tmp_path) as process:
        read_until(process, "books held")
        os.killpg(process.pid, number)
        _, errors = finish(process)
    assert (process.returncode, errors.strip()) == (128 + number, "")
    assert not list(tmp_path.iterdir())


def test_cleans_up_when_its_reader_leaves(tmp_path):
    with demo(tmp_path) as process:
        read_until(process, "books held")
        process.stdout.close()
        assert process.stderr.read() == ""
    assert not list(tmp_path.iterdir())


def test_its_worker_ends_even_if_the_demo_is_killed(tmp_path):
    with demo(tmp_path) as process:
        read_until(process, "books held")
        process.kill()
        assert finish(process)[1] == ""


def test_its_sagas_pass_the_check(tmp_path):
    with demo(tmp_path, "axil.demo.shop", command="check") as one:
        assert finish(one)[0].startswith("0 findings, in")
    with demo(tmp_path, "axil.demo.samples", command="check") as other:
        assert finish(other)[0].startswith("0 findings, and 1 silenced")


def address_of(process):
    found = re.search(r"http://\S+", process.stdout.readline())
    assert found, process.stderr.read()
    return found[0]


def test_the_dashboard_has_something_to_mend_and_leaves_nothing(tmp_path):
    with demo(tmp_path, "--ui", AXIL_URL="sqlite:///not-this.db") as process:
        link = address_of(process)
        address = link.partition("?")[0]
        with httpx.Client(base_url=address, trust_env=False, timeout=60) as http:
            assert http.get("").status_code == 401
            http.get(link)
            for status in ("stuck", "suspended", "unconfirmed", "waiting", "compensated"):
                assert "./run?id=" in http.get(f"runs?status={status}").text
            assert "unknown outcome" in http.get("run?id=gift-1001").text
            assert "order.placed" in http.get("dead-letters").text
            resume = "confirm?action=resume&id=order-1007"
            http.post(resume, data=Page(http.get(resume)).hidden, headers={"Origin": address[:-1]})
            while "order-1007 is compensating" in (page := http.get("run?id=order-1007").text):
                time.sleep(0.1)
            assert "order-1007 is compensated" in page
        process.send_signal(signal.SIGINT)
        _, errors = finish(process)
    assert (process.returncode, errors) == (0, "")
    assert not list(tmp_path.iterdir())
