"""Encryption, retention and health."""

import sqlite3
import time
from contextlib import closing
from datetime import timedelta

import anyio
import pytest
from cryptography.fernet import Fernet

import axil
import axil.testing
from axil import Blocked, ConfigurationError, RunNotFound, StoreError, compensate, saga, step
from axil.core import health
from axil.core.cipher import Cipher
from axil.machine import load_graph
from axil.messaging import wire

pytestmark = pytest.mark.anyio
OLD, NEW = Fernet.generate_key(), "a long random secret from a vault as text"


@pytest.fixture
def url(tmp_path):
    return f"sqlite:///{tmp_path}/axil.db"


@saga(key=lambda card: card)
class Pay:
    def __init__(self):
        self.undone = []

    @step
    async def hold(self, card: str) -> str:
        return f"hold-{card}"

    @step(optional=True)
    async def notify(self, card: str) -> None:
        raise RuntimeError(f"error-{card}")

    @step(wait=True)
    async def confirm(self) -> None: ...

    @compensate(hold)
    async def release(self, hold: str) -> None:
        self.undone.append(hold)


async def until(read, condition):
    with anyio.fail_after(60):
        while not condition(found := await read()):
            await anyio.sleep(0.005)
    return found


async def park(runtime, id):
    await runtime.start(Pay, f"secret-{id}", id=id)
    await until(lambda: runtime.get(id), lambda run: run.status == "waiting")


async def test_nothing_is_stored_in_the_clear_and_keys_rotate(url, tmp_path):
    async with axil.connect(url, services=[Pay], encryption_keys=[OLD]) as runtime:
        await park(runtime, "old")
    async with axil.connect(url, services=[Pay], encryption_keys=[NEW, OLD + b"\r\n"]) as runtime:
        await park(runtime, "new")
        await runtime.complete_step("old", "confirm", "secret-answer")
        assert (await runtime.wait("old")).results["hold"] == "hold-secret-old"
    async with axil.connect(url, worker=False, encryption_keys=[NEW.encode()]) as runtime:
        run = await runtime.get("new")
        assert (run.input, run.steps["notify"].error.message) == ("secret-new", "error-secret-new")
    assert b"secret" not in b"".join(path.read_bytes() for path in tmp_path.iterdir())


@pytest.mark.parametrize("keys", [None, [NEW]])
async def test_a_missing_or_wrong_key_blocks_the_run_and_undoes_nothing(url, keys):
    async with axil.connect(url, services=[Pay], encryption_keys=[OLD]) as runtime:
        await park(runtime, "r")
    async with axil.connect(url, worker=False, encryption_keys=[OLD]) as runtime:
        await runtime.start(Pay, "other", id="fresh")
    pay = Pay()
    async with axil.connect(url, services=[pay], encryption_keys=keys) as runtime:
        (run,) = await until(lambda: runtime.runs(blocked=True), bool)
        assert (run.id, run.saga, run.status) == ("fresh", "Pay", "pending")
        assert "encryption_keys" in run.blocked
        with pytest.raises(Blocked, match="encrypted"):
            _ = run.input
        for call in (runtime.cancel("r"), runtime.complete_step("r", "confirm")):
            with pytest.raises(Blocked, match="encrypted"):
                await call
    async with axil.connect(url, services=[pay], encryption_keys=[OLD]) as runtime:
        await runtime.complete_step("fresh", "confirm")
        assert (await runtime.wait("fresh", timeout=60)).status == "completed"
    assert pay.undone == []


@pytest.mark.parametrize("answers", [1, 40])
async def test_a_run_has_its_times_without_its_key(url, monkeypatch, answers):
    """Enough answers give the journal a summary, and `load` then leaves out its first record."""

    @saga
    class Twice:
        @step(wait=True)
        async def confirm(self) -> None: ...

        @step(wait=True)
        async def again(self) -> None: ...

    async with axil.connect(url, worker=False, encryption_keys=[OLD]) as runtime:
        known = await runtime.get(await runtime.start(Twice, id="r"))
    later = int(time.time()) + 3600
    monkeypatch.setattr(Cipher, "encrypt", lambda _, data: Fernet(OLD).encrypt_at_time(data, later))
    async with axil.connect(url, worker=False, encryption_keys=[OLD]) as runtime:
        for _ in range(answers):
            await runtime.complete_step("r", "confirm", 1)
        (stored,) = await runtime._engine.store.load(["r"])
    assert (stored.records[0][0] > 1) == (answers == 40)
    async with axil.connect(url, worker=False, encryption_keys=[]) as runtime:
        for run in (await runtime.get("r"), *await runtime.runs()):
            assert "encrypted" in run.blocked
            assert abs(run.started_at - known.started_at) < timedelta(seconds=60)
            assert run.updated_at.timestamp() == later


async def test_a_run_of_a_newer_axil_has_its_times(url, monkeypatch):
    async with axil.connect(url, services=[Pay]) as runtime:
        await park(runtime, "r")
        known = await runtime.get("r")
        monkeypatch.setattr("axil.machine.graph.VERSION", 0)
        load_graph.cache_clear()
        run = await runtime.get("r")
    assert "newer axil" in run.blocked
    assert (run.started_at, run.updated_at) == (known.started_at, known.updated_at)


async def test_a_reply_that_is_held_past_its_wait_is_still_compensated(url):
    tokens, undone = [], []

    @saga
    class Book:
        @step(wait=axil.Wait(str, success="booked", timeout=0.05))
        async def book(self, ctx: axil.Context) -> None:
            tokens.append(ctx.token)
            await held.wait()

        @compensate(book)
        async def unbook(self, book: str | None) -> None:
            undone.append(book)

    held = anyio.Event()
    async with (
        axil.connect(url, services=[Book], encryption_keys=[OLD]) as runtime,
        axil.connect(url, worker=False, encryption_keys=[NEW]) as hotel,
    ):
        await runtime.start(Book, id="r")
        await until(lambda: runtime.get("r"), lambda run: tokens)
        await hotel.publish(axil.Event("booked", "room-7", extensions={wire.REPLY: tokens[0]}))
        await until(runtime.outbox_lag, lambda lag: lag.blocked)
        held.set()
        await runtime.wait("r")
        assert undone == [None]
    async with axil.connect(url, services=[Book], encryption_keys=[OLD, NEW]) as runtime:
        await until(lambda: runtime.get("r"), lambda run: len(undone) == 2)
    assert undone == [None, "room-7"]


async def test_encryption_can_be_turned_on_under_runs_in_flight(url, monkeypatch):
    async with axil.connect(url, services=[Pay]) as runtime:
        await park(runtime, "r")
    monkeypatch.setenv("AXIL_ENCRYPTION_KEYS", f"{NEW}, {OLD.decode()}")
    async with axil.connect(url, services=[Pay]) as runtime:
        await runtime.complete_step("r", "confirm", 1)
        assert (await runtime.wait("r")).result == 1
    async with axil.connect(url, worker=False, encryption_keys=[]) as runtime:
        assert "encrypted" in (await runtime.get("r")).blocked


@pytest.mark.parametrize("keys", [["hunter2"], NEW, [None]])
def test_a_bad_key_is_refused_and_not_shown(keys):
    with pytest.raises(ConfigurationError, match=r"(?i)key") as refused:
        axil.connect("memory://", encryption_keys=keys)
    assert "hunter2" not in str(refused.value) and NEW not in str(refused.value)


@pytest.mark.parametrize("retention", [None, timedelta(hours=1)])
async def test_only_runs_that_have_ended_go_and_only_with_a_retention(retention):
    async with axil.testing.runtime([Pay], retention=retention) as runtime:
        for id in ("waiting", "completed", "compensated"):
            await runtime.start(Pay, id, id=id)
        await runtime.complete_step("completed", "confirm")
        await runtime.cancel("compensated")
        await runtime.advance(timedelta(minutes=59))
        assert len(await runtime.runs()) == 3
        await runtime.advance(timedelta(minutes=2))
        left = await until(runtime.counts, lambda counts: not retention or len(counts) == 1)
        assert left.get("waiting") == 1
        assert len(await runtime.runs()) == (1 if retention else 3)


async def test_a_purged_id_starts_afresh_even_in_a_transaction(url):
    @saga
    class Count:
        @step
        @axil.transaction
        def bump(self, n: int) -> int:
            return n

    async with axil.connect(url, services=[Count]) as runtime:
        await runtime.run(Count, 1, id="r")
        await until(lambda: runtime.purge(0), bool)
        with pytest.raises(RunNotFound):
            await runtime.get("r")
        assert (await runtime.run(Count, 2, id="r")).result == 2


async def test_health_shows_a_failing_loop_and_its_recovery(url):
    async def fail(*args):
        raise StoreError("down")

    async with axil.connect(url, services=[Pay]) as runtime:
        assert await runtime.health()
        store = runtime._engine.store
        store.claim, claim = fail, store.claim
        bad = await until(runtime.health, lambda health: not health.ok)
        assert [name for name, loop in bad.loops.items() if not loop.ok] == ["claimer"]
        store.claim = claim
        good = await until(runtime.health, bool)
        assert good.loops["claimer"].error == "StoreError: down"


async def test_health_shows_a_loop_that_hangs_without_failing(url, monkeypatch):
    monkeypatch.setattr(health, "SILENCE", 0)
    async with axil.connect(url, services=[Pay]) as runtime:
        store, real, over = runtime._engine.store, runtime._engine.store.claim, anyio.Event()

        async def claim(*args):
            await over.wait()
            return await real(*args)

        store.claim = claim
        bad = await until(runtime.health, lambda health: not health.loops["claimer"].ok)
        assert "has not come round" in bad.loops["claimer"].error
        over.set()


async def test_a_run_tells_an_operator_what_it_owes_allows_and_waits_for():
    @saga
    class Approve:
        @step
        @axil.checkpoint
        async def draft(self) -> None: ...

        @step(wait=True)
        async def review(self, ctx: axil.Context) -> None:
            tokens.append(ctx.token)

        @compensate(draft)
        async def discard(self) -> None: ...

    tokens = []
    async with axil.testing.runtime([Approve]) as runtime:
        await runtime.start(Approve, id="r")
        await runtime.drain()
        await runtime.fail_step("r", "review", "no")
        run = await runtime.wait("r")
        assert (run.actions, run.owed, run.token("review")) == (
            {"cancel", "resume"},
            ["draft"],
            None,
        )
        await runtime.resume("r")
        await runtime.drain()
        assert (await runtime.get("r")).token(Approve.review) == tokens[1] != tokens[0]


async def test_the_reason_that_a_run_is_blocked_is_encrypted_too(tmp_path):
    url, keys = f"sqlite:///{tmp_path}/axil.db", ["a secret that has more than thirty-two bytes"]

    @axil.saga("renamed")
    class Before:
        @axil.step
        async def confidential(self) -> None: ...

    @axil.saga("renamed")
    class After:
        @axil.step
        async def other(self) -> None: ...

    async with axil.connect(url, worker=False, encryption_keys=keys) as client:
        id = await client.start(Before)
        async with axil.connect(url, services=[After], encryption_keys=keys):
            while not await client.runs(blocked=True):
                await anyio.sleep(0.01)
        assert "has no step 'confidential'" in (await client.get(id)).blocked
    with closing(sqlite3.connect(tmp_path / "axil.db")) as db:
        assert "confidential" not in db.execute("SELECT blocked FROM axil_runs").fetchone()[0]
