"""With encryption on, Temporal's own logs and its record of a failure hold no error's text."""

import logging

import anyio
import pytest

import axil
from axil import Blocked, saga, step
from axil.core.caller import Caller
from tests.servers import unique_name

pytestmark = pytest.mark.anyio

SECRET = "passport-X1234567"


@pytest.mark.parametrize("error", [Blocked, LookupError])
async def test_an_activity_that_fails_quotes_no_value(url, error, caplog, monkeypatch):
    @saga(unique_name())
    class Enrol:
        @step
        async def register(self, passport: str) -> None: ...

    def prepare(*args):
        raise error(f"{SECRET} cannot be read")

    monkeypatch.setattr(Caller, "prepare", prepare)
    caplog.set_level(logging.DEBUG)
    async with axil.connect(url, services=[Enrol], encryption_keys=["k" * 32]) as runtime:
        id, failures = await runtime.start(Enrol, SECRET), []
        with anyio.fail_after(30):
            while not failures:
                await anyio.sleep(0.02)
                found = (await runtime._engine._server.describe(id)).raw_description
                failures = [a.last_failure for a in found.pending_activities if a.attempt > 1]
        if error is Blocked:
            assert (await runtime.get(id)).blocked == f"{SECRET} cannot be read"
    assert failures[0].application_failure_info.type == error.__name__
    assert SECRET not in str(found) + caplog.text
    assert "Completing activity as failed" in caplog.text
