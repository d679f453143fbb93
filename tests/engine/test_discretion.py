"""With encryption on, no error's text reaches the log, and its type does."""

import logging

import anyio
import pytest

import axil
from axil import Event, Reject, compensate, on_event, retry, saga, step
from axil.core.caller import Caller
from axil.core.observer import Observer

pytestmark = pytest.mark.anyio

KEYS = ["k" * 32]
SECRET = "passport-X1234567"


class Declined(Exception):
    pass


@saga
class Enrol:
    @step
    async def hold(self, passport: str) -> None: ...

    @step
    async def register(self, passport: str) -> None:
        raise Reject(f"{passport} is on file")

    @compensate(hold)
    @retry(1)
    async def release(self, passport: str) -> None:
        raise Declined(f"{passport}: no")


@pytest.fixture
def url(tmp_path):
    return f"sqlite:///{tmp_path}/axil.db"


@pytest.fixture
def logged(caplog):
    """Waits for a record with these words, and checks all that a log handler could read."""
    caplog.set_level(logging.DEBUG, "axil")

    async def logged(*words):
        with anyio.fail_after(30):
            while not any(all(word in line for word in words) for line in caplog.messages):
                await anyio.sleep(0.005)
        assert SECRET not in caplog.text
        for record in caplog.records:
            assert SECRET not in repr(vars(record)) and not record.exc_info

    return logged


async def test_steps_and_stuck_runs(url, logged):
    async with axil.connect(url, services=[Enrol], encryption_keys=KEYS) as runtime:
        run = await runtime.wait(await runtime.start(Enrol, SECRET))
    assert SECRET in run.error.message
    await logged("'register' failed with", "Reject")
    await logged("is stuck on", "Declined")


async def test_the_text_is_back_once_no_runtime_encrypts(url, caplog):
    async with axil.connect(url, encryption_keys=KEYS):
        pass
    async with axil.connect(url, services=[Enrol]) as runtime:
        await runtime.wait(await runtime.start(Enrol, SECRET))
    assert f"is stuck on 'Declined: {SECRET}: no'" in caplog.text


async def test_a_blocked_run(url, logged, monkeypatch):
    def prepare(*args):
        raise Declined(f"{SECRET} has expired")

    monkeypatch.setattr(Caller, "prepare", prepare)
    async with axil.connect(url, services=[Enrol], encryption_keys=KEYS) as runtime:
        await runtime.start(Enrol, SECRET)
        await logged("is blocked", "Declined")


async def test_a_missing_key_is_still_named(url, logged):
    async with axil.connect(url, worker=False, encryption_keys=["o" * 32]) as client:
        await client.start(Enrol, SECRET)
    async with axil.connect(url, services=[Enrol], encryption_keys=KEYS):
        await logged("is blocked", "a key that is not in encryption_keys")


@pytest.mark.parametrize("error", [Declined, Reject])
async def test_handlers_and_dead_letters(url, logged, error):
    class Listener:
        @on_event("enrolled")
        @retry(1)
        async def hear(self, passport: str) -> None:
            raise error(passport)

    async with axil.connect(url, services=[Listener()], encryption_keys=KEYS) as runtime:
        await runtime.publish(Event("enrolled", SECRET))
        await logged("dead letter", error.__name__)


async def test_a_traceback_keeps_its_lines_and_types(url, logged):
    class Broken(Observer):
        def starting(self, saga, run_id):
            error = Declined(SECRET)
            error.add_note(SECRET)
            raise ExceptionGroup(SECRET, [error]) from KeyError(SECRET)

    async with axil.connect(url, encryption_keys=KEYS, observers=[Broken()]) as runtime:
        await runtime.start(Enrol, SECRET)
        await logged("in starting", "ExceptionGroup", "Declined", "KeyError")


async def test_health_keeps_only_the_cause_of_an_outage(url, logged):
    async with axil.connect(url, worker=False, encryption_keys=KEYS) as runtime:
        runtime._settings.monitors["odd"].failed(Declined(SECRET))
        runtime._settings.monitors["down"].failed(axil.StoreError("connection refused"))
        loops = (await runtime.health()).loops
    assert loops["odd"].error.startswith("Declined: ") and SECRET not in loops["odd"].error
    assert loops["down"].error == "StoreError: connection refused"
    await logged("odd failed", "Declined")
