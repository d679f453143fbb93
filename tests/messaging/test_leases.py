"""Workers that die, stall or have the wrong time."""

import subprocess
import sys
import threading
import time

import anyio
import pytest

import axil
import axil.testing
from axil import Event, inbox, on_event, saga, step, transaction
from axil.core.clock import Clock
from axil.messaging import leases
from axil.messaging.messages import BATCH_BYTES
from tests.messaging.kit import note, until
from tests.messaging.test_delivery import Notes
from tests.pages import ROOT

pytestmark = pytest.mark.anyio


class Skewed(Clock):
    def __init__(self, by):
        self.by = by

    def now(self):
        return time.time() + self.by


class Slow:
    def __init__(self):
        self.seen, self.go = [], anyio.Event()

    @on_event("a")
    async def see(self, n: int):
        self.seen.append(n)
        await self.go.wait()


@pytest.mark.parametrize(("first", "second"), [(0, 600), (-600, 0)])
async def test_a_clock_that_is_ten_minutes_off_takes_nothing_over(db, first, second):
    def worker(by):
        return axil.connect("memory://", services=[slow], database=db.url, clock=Skewed(by))

    slow = Slow()
    async with worker(first) as one:
        for n in range(3):
            await one.publish(Event("a", n, key="k"))
        await until(lambda: slow.seen)
        async with worker(second) as other:
            await other._messaging.relay.look()
            lag = await other.outbox_lag()
            slow.go.set()
            await until(lambda: not db.count("messages"))
    assert slow.seen == [0, 1, 2] and lag.seconds < 300


async def test_slow_handlers_do_not_keep_their_leases_from_being_renewed(postgres):
    inside, go = [], threading.Event()

    class Stuck:
        @inbox
        @on_event("a")
        def wait(self):
            inside.append(1)
            go.wait(90)

    def earliest():
        return postgres.sql("SELECT min(due) FROM axil.message_lines")[0][0]

    async with axil.connect(postgres.url, services=[Stuck], lease=0.3) as runtime:
        try:
            for _ in range(12):
                await runtime.publish(Event("a", None))
            await until(lambda: len(inside) == runtime._parts.database.dialect.writers)
            due = earliest()
            await until(lambda: earliest() > due + 0.3)
        finally:
            go.set()


_DEADLY = """
import os, sys, anyio, axil

class Deadly:
    @axil.on_event("a")
    async def take(self, words: str):
        if words == "poison":
            os._exit(9)
        await anyio.sleep(0.1)  # So it is under way when the other one kills.
        print(words, flush=True)

def work():
    with axil.connect("memory://", services=[Deadly], database=sys.argv[1], lease=0.1) as runtime:
        while runtime.outbox_lag().pending:
            anyio.run(anyio.sleep, 0.01)

import sqlalchemy.orm, sqlalchemy.ext.asyncio  # Once, for all the workers.
for deaths in range(20):
    if not os.fork():
        work()
        os._exit(0)
    if not os.wait()[1]:
        sys.exit(deaths)
"""


async def test_an_event_that_kills_its_worker_becomes_a_dead_letter_and_takes_no_other(sqlite):
    async with axil.connect("memory://", database=sqlite.url, worker=False) as runtime:
        for words, key in ("beside", "j"), ("poison", "k"), ("behind", "k"):
            await runtime.publish(Event("a", words, key=key))
        command = [sys.executable, "-c", _DEADLY, sqlite.url]
        done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=100)
        [letter] = await runtime.dead_letters()
    assert (done.returncode, set(done.stdout.split())) == (5, {"beside", "behind"})
    assert b"poison" in letter.body and "died or stalled 5 times" in letter.reason


async def test_a_batch_is_bounded_by_bytes(db):
    size = BATCH_BYTES // 3 + 1
    async with axil.testing.runtime([Notes], db.url, worker=False) as runtime:
        for n in range(5):
            await runtime.publish(Event("a", "x" * size, key=n % 2))
        parts, now = runtime._parts, runtime._messaging.app.now()
        limits = {"/Notes.write": leases.ClaimLimit(32, BATCH_BYTES)}
        routed = [len(await parts.database.run(parts.queues.route, now)) for _ in range(2)]
        claimed = await parts.database.run(leases.claim, "me", limits, (), now, 0)
    assert (routed, sum(map(len, claimed))) == ([3, 2], 3)


async def test_a_worker_that_stalls_while_routing_holds_up_no_other(postgres):
    locked, go = threading.Event(), threading.Event()

    def stall(sql):
        sql.lock("routing")
        locked.set()
        go.wait(90)
        sql.execute("SELECT 1", None)

    async def stalling():
        with pytest.raises(axil.StoreError):
            await database.run(stall)

    async with (
        axil.connect(postgres.url, worker=False) as stalled,
        axil.connect(postgres.url, services=[Notes]),
        anyio.create_task_group() as tasks,
    ):
        database = stalled._parts.database
        database._idle_time = 0.5
        tasks.start_soon(stalling)
        await until(locked.is_set)
        database._idle_time = 60
        await stalled.publish(Event("a", "through"))
        await until(postgres.notes)
        go.set()


@saga
class Once:
    @step
    @transaction
    def write(self) -> None:
        note("written")


async def test_a_purge_spares_a_new_run_of_the_same_id_and_mends_an_interrupted_one(db):
    async def purge_only_the_runs():
        await until(lambda: runtime._engine.purge(0, 100))

    def marked():
        return {run for (run,) in db.sql("SELECT run FROM axil.marks")}

    async with axil.connect(db.url, services=[Once]) as runtime:
        for id in ("left", "reused"):
            await runtime.run(Once, id=id)
            await purge_only_the_runs()
        await runtime.run(Once, id="reused")
        await runtime._messaging.forget_runs(["reused"])
        assert marked() == {"reused"} and db.count("marks") == 2
        await until(lambda: runtime.purge(0))
        assert marked() == set()
