"""`axil ui`, as a real process on loopback."""

import socket
import subprocess
import sys

import httpx
import pytest
from typer.testing import CliRunner

import axil
from axil.cli import app
from tests.test_demo import address_of, demo, finish

SECRET = "correct-horse-battery"


@pytest.fixture
def url(target, monkeypatch):
    monkeypatch.delenv("AXIL_UI_TOKEN", raising=False)
    with axil.connect(**target):
        return target["url"]


def refusal(*options):
    return str(CliRunner().invoke(app, ["ui", *options]).exception)


@pytest.mark.parametrize("env", [{}, {"AXIL_UI_TOKEN": ""}])
def test_listens_on_loopback_with_a_token_of_its_own_and_stops_on_sigterm(url, tmp_path, env):
    with demo(tmp_path, "--port", "0", command="ui", AXIL_URL=url, **env) as process:
        link = address_of(process)
        address = link.partition("?")[0]
        assert address.startswith("http://127.0.0.1:")
        with httpx.Client(trust_env=False, timeout=60, follow_redirects=True) as http:
            assert http.get(address).status_code == 401
            assert http.get(link).url == address
            assert "No runs yet" in http.get(address).text
            assert http.get(address, headers={"Host": "other.example"}).status_code == 400
        process.terminate()
        assert (finish(process), process.returncode) == (("", ""), 0)


def test_a_token_a_name_and_read_only(url, tmp_path):
    options = ("--url", url, "--port", "0", "--allow-host", "ops.example", "--read-only")
    with demo(tmp_path, *options, command="ui", AXIL_UI_TOKEN=SECRET) as process:
        address = address_of(process)
        assert address.endswith("/")
        with httpx.Client(base_url=address, trust_env=False, timeout=60) as http:
            assert http.get("").status_code == 401
            http.headers.update({"Authorization": f"Bearer {SECRET}", "Host": "ops.example"})
            assert "Read-only" in http.get("").text
            assert http.get("confirm?action=cancel&id=r").status_code == 403
        process.terminate()
        assert SECRET not in "".join(finish(process))


def test_refusals_come_before_it_listens(tmp_path, monkeypatch):
    monkeypatch.delenv("AXIL_UI_TOKEN", raising=False)
    missing = ("--url", f"sqlite:///{tmp_path / 'typo.db'}")  # So that none could ever serve.
    for options in (("--host", "0.0.0.0"), ("--host", ""), ("--allow-host", "ops.example")):
        assert "needs a token" in refusal(*missing, *options)
        assert "needs a token" in refusal(*missing, *options, "--token", "")
    assert "at least 16" in refusal(*missing, "--token", "short")
    assert "typo.db" in refusal(*missing)
    assert not list(tmp_path.iterdir())


def test_a_port_that_is_taken(url):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "--port 0" in refusal("--url", url, "--port", str(taken.getsockname()[1]))


def test_a_missing_extra_says_how_to_install_it():
    code = "import sys; sys.modules['starlette'] = None; import axil.ui"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert 'pip install ".[ui]"' in done.stderr
