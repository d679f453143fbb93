"""What only a database server does: hints, open transactions, settings and silence."""

import asyncio
import gc
import os
import signal
import subprocess
import sys
import time
from contextlib import asynccontextmanager
from subprocess import PIPE

import anyio
import pytest

from axil.errors import StoreError
from axil.native import Origin, Place, Write
from axil.testing.conformance.store import HOUR, claimed, fed, new, one, put
from tests.messaging.kit import until
from tests.pages import run_page
from tests.servers import PrivatePostgres, fresh_database, sql

postgres = pytest.importorskip("axil.backends.postgres", exc_type=ImportError)
asyncpg = pytest.importorskip("asyncpg")
pytestmark = pytest.mark.anyio


@pytest.fixture
def anyio_backend():
    return "asyncio"


@asynccontextmanager
async def opened(url, schema="axil", **options):
    store = postgres.make_store(url, schema, **options)
    store.hints = []
    async with store.opened(lambda: store.hints.append(None)):
        yield store


@asynccontextmanager
async def transaction(url):
    db = await asyncpg.connect(url)
    try:
        async with db.transaction():
            yield db
    finally:
        await db.close()


def backends(url, name, test="true"):
    query = f"SELECT pid FROM pg_stat_activity WHERE application_name = %s AND {test}"
    return [pid for (pid,) in sql(url, query, [name])]


def named(url, name):
    return f"{url}{'&' if '?' in url else '?'}application_name={name}"


async def test_only_work_for_others_is_announced_with_its_commit(database, schema, monkeypatch):
    monkeypatch.setattr("axil.backends.postgres.listener._TICK", HOUR)
    async with opened(database, schema) as store, opened(database, schema) as other:
        await put(store, new("mine", owner="w", lease=HOUR))
        await put(store, Write("mine", 1, b"2"))
        await put(store, Write("mine", 2, b"3", Place("waiting")))
        await put(store, new("anyone's", due=store.now()))
        await store.amend("mine", lambda run: Write("mine", run.version, b"4"))
        await until(lambda: len(other.hints) >= 2)
        await put(other, new("last", due=0.0))  # Notifications come in the order of commits.
        await until(lambda: store.hints)
        assert (len(other.hints), len(store.hints)) == (2, 1)


async def test_the_first_run_to_end_is_announced_at_once(database, schema, monkeypatch):
    monkeypatch.setattr("axil.backends.postgres.listener._TICK", HOUR)
    async with opened(database, schema) as store, opened(database, schema) as other:
        for id in "abc":
            await put(store, new(id, owner="w", lease=HOUR))
            await put(store, Write(id, 1, b"2", Place("completed")))
            await until(lambda: other.hints)
        await put(store, new("last", due=0.0))
        await until(lambda: len(other.hints) >= 2)
        await put(other, new("reply", due=0.0))
        await until(lambda: store.hints)
        assert len(other.hints) == 2


async def test_a_worker_that_claims_runs_announces_each_end(database, schema, monkeypatch):
    monkeypatch.setattr("axil.backends.postgres.listener._TICK", HOUR)
    monkeypatch.setattr("axil.backends.postgres.listener.SERVING", HOUR)
    async with opened(database, schema) as store, opened(database, schema) as client:
        for id in "abc":
            await put(client, new(id, due=0.0))
            assert await claimed(store, "w") == [id]
            client.hints.clear()
            await put(store, Write(id, 2, b"2", Place("completed")))
            await until(lambda: client.hints)


async def test_the_listener_comes_back_and_hears_of_progress(database, schema):
    async with opened(named(database, schema), schema) as store, opened(database, schema) as other:
        for pid in backends(database, schema):
            sql(database, "SELECT pg_terminate_backend(%s)", [pid])
        await until(lambda: store.hints and store.listener.monitor.health().ok)
        store.hints.clear()
        await put(other, new("a", owner="w", lease=HOUR))
        await until(lambda: store.hints)
        assert await store.peek(["a"]) == {"a": (1, "running")}


async def test_the_feed_passes_an_open_transaction_and_comes_back_for_it(database, schema):
    async with opened(database, schema) as store:
        await put(store, new("slow"))
        _, cursor = await store.feed(None, None)
        async with transaction(database) as db:
            await db.execute(f"SELECT {schema}.append_record('slow', 1, 'x')")
            for batch in range(3):
                await put(store, *(new(f"{batch}-{n}") for n in range(300)))
            first, cursor = await store.feed(None, cursor)
        await put(store, Write("slow", 2, b"3"))
        rest, _ = await fed(store, cursor)
        assert len(first) == 600
        assert (rest[0], len(rest), rest[-1]) == (("slow", 2), 302, ("slow", 3))


async def test_claims_and_purges_skip_locked_runs(database, schema):
    async with opened(database, schema) as store:
        await put(store, new("a", due=1.0), new("b", due=2.0), new("root", "completed"))
        await put(store, new("child", "completed", root="root"))
        async with transaction(database) as db:
            await db.execute(f"SELECT FROM {schema}.runs WHERE id IN ('a', 'child') FOR UPDATE")
            assert await claimed(store) == ["b"]
            assert await store.purge(store.now() + HOUR, 9) == []
        assert await claimed(store) == ["a"]


@pytest.mark.parametrize("others", [0, 1])
async def test_a_repeated_start_that_waits_for_the_purge_is_refused(database, schema, others):
    waiting = f"""SELECT 1 FROM pg_stat_activity
        WHERE application_name = '{schema}' AND wait_event_type = 'Lock'"""
    refused = []

    async def repeat():
        refused.extend(await store.write([start, *[new("b")] * others]))

    async with opened(named(database, schema), schema) as store:
        start = Write("a", 0, b"1", Place("running"), Origin("s", b"{}", store.now(), stamp=1.0))
        await put(store, start)
        await put(store, Write("a", 1, b"2", Place("completed")))
        async with anyio.create_task_group() as tasks, transaction(database) as db:
            assert await db.fetchval(f"SELECT {schema}.purge_runs(9e9, 9, 3600, 9)") == ["a"]
            tasks.start_soon(repeat)
            await until(lambda: sql(database, waiting))
        assert (refused, await store.load("a")) == (["a"], [])
        assert sum((await store.count()).values()) == others


async def test_an_amendment_does_not_undo_a_renewal(database, schema):
    def decide(run):
        sql(database, f"SELECT {schema}.renew_leases('w', ARRAY['a'], 3600)")
        return Write("a", run.version, b"2", Place("waiting", run.owner, due=run.due))

    async with opened(database, schema) as store:
        await put(store, new("a", owner="w", lease=-1.0))
        await store.amend("a", decide)
        assert ((await one(store, "a")).status, await claimed(store, "v")) == ("waiting", [])


async def test_time_is_the_servers(database, schema, monkeypatch):
    real = time.time
    monkeypatch.setattr(time, "time", lambda: real() + 600)
    async with opened(database, schema) as store:
        assert store.now() == pytest.approx(real(), abs=60)


async def test_commits_are_durable_whatever_the_default(database, schema):
    lax = "&options=-c synchronous_commit=off -c default_transaction_isolation=serializable"
    async with opened(named(database, schema) + lax, schema) as store:
        sql(  # A deferred trigger runs at the commit, after the store's function has returned.
            database,
            f"""CREATE TABLE {schema}.seen (setting text, isolation text);
            CREATE FUNCTION {schema}.see() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
                INSERT INTO {schema}.seen VALUES (
                    current_setting('synchronous_commit'),
                    current_setting('transaction_isolation'));
                RETURN NULL; END $$;
            CREATE CONSTRAINT TRIGGER see AFTER INSERT OR UPDATE OR DELETE ON {schema}.runs
            INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION {schema}.see()""",
        )
        await put(store, new("a", due=0.0))
        await put(store, Write("a", 1, b"2"))
        await put(store, new("b"))
        await put(store, Write("b", 1, b"2", Place("waiting")))
        await store.renew("w", await claimed(store), HOUR)
        await store.amend("a", lambda run: Write("a", run.version, b"x", Place("completed")))
        await store.purge(store.now() + HOUR, 1)
    assert sql(database, f"SELECT * FROM {schema}.seen") == [("on", "read committed")] * 8


async def test_plans_made_on_empty_tables_read_no_finished_run(database, schema):
    read = f"""SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class
        WHERE relnamespace = '{schema}'::regnamespace AND relname NOT LIKE 'moves'"""

    async def work(db, id):
        writes = f"""[{{"id": "{id}", "version": 0, "saga": "s", "status": "pending", "due": 1,
            "key": "{"0" * 32}", "queued": true, "start": 1, "size": 1}}]"""
        for call in (
            f"write_runs('{writes}', 'x', true, false, '')",
            f"append_record('{id}', 1, 'x')",
            "claim_runs('w', ARRAY['s'], 9, 60)",
            f"renew_leases('w', ARRAY['{id}'], 60)",
            f"hold('{id}', '{'0' * 32}')",
            f"move_run('{id}', 3, 'x', 'waiting', NULL, NULL)",
            f"peek(ARRAY['{id}'])",
            "purge_runs(0, 9, 3600, 9)",
            f"add_run('{id}-2', 'x', 'waiting', NULL, NULL, 's', NULL, 1, 1)",
        ):
            await db.execute(f"SELECT {schema}.{call}")

    async with opened(database, schema) as store:
        sql(database, f"VACUUM ANALYZE {schema}.runs, {schema}.journal, {schema}.lines")
        sql(database, f"VACUUM ANALYZE {schema}.purged")
        sql(database, f"ALTER TABLE {schema}.runs SET (autovacuum_enabled = off)")
        async with transaction(database) as db:
            await work(db, "first")
            await put(store, *(new(f"r{n}", "completed") for n in range(3000)))
            notes = "SELECT 1, 9e9, n::text FROM generate_series(1, 3000) AS n"
            sql(database, f"INSERT INTO {schema}.purged {notes}")
            before = await db.fetchval(read)
            await work(db, "second")
            assert 0 < await db.fetchval(read) - before < 200


@pytest.mark.parametrize("native", [True, False])
async def test_cancelling_at_any_await_leaks_nothing(database, schema, native, monkeypatch):
    monkeypatch.setattr("axil.backends.postgres.store._UNLOCKED_TRIES", 0)

    async def cut(function):
        """Cancel after more and more turns of the loop, until it gets to its end."""
        turns = 0
        while True:
            scope = anyio.CancelScope()

            async def run(scope=scope):
                with scope:
                    await function()

            task = asyncio.create_task(run())
            for _ in range(turns):
                await asyncio.sleep(0)
                time.sleep(0.001)  # So that most turns have an answer to read.
            task.cancel() if native else scope.cancel()
            await asyncio.wait([task])
            if not (task.cancelled() or task.result() or scope.cancelled_caught):
                return
            turns += 1 + turns // 12

    async def use():
        async with opened(named(database, schema), schema):
            pass

    async def amend():
        await store.amend("a", lambda run: Write("a", run.version, b"x"))

    gc.disable()  # A connection that only the collector closes is a leak.
    try:
        await cut(use)
        await until(lambda: not backends(database, schema))
        async with opened(named(database, schema), schema, connections=1) as store:
            await put(store, new("a"))
            await cut(amend)
            await amend()
            await until(lambda: not backends(database, schema, "state <> 'idle'"))
            await until(lambda: len(backends(database, schema)) <= 3)
        await until(lambda: not backends(database, schema))
    finally:
        gc.enable()


async def test_a_hung_or_stopped_server_is_an_error_and_then_work_resumes():
    async def recovered():
        with anyio.fail_after(60):
            while True:
                try:
                    return await store.write([new("a")])
                except StoreError:
                    await anyio.sleep(0.05)

    with PrivatePostgres() as server:
        async with opened(server.url):
            pass
        async with opened(server.url, store_timeout=2) as store:
            await put(store, new("a"))
            frozen = [server.process.pid, *backends(server.url, "axil")]
            for pid in frozen:
                os.kill(pid, signal.SIGSTOP)
            try:
                calls = (store.write([Write("a", 1, b"2")]), store.load(["a"]))
                errors = await asyncio.gather(*calls, return_exceptions=True)
            finally:
                for pid in frozen:
                    os.kill(pid, signal.SIGCONT)
            assert [type(error) for error in errors] == [StoreError] * 2
            assert all("did not answer in time" in str(error) for error in errors)
            assert await recovered() == {"a"}
            server.stop()
            with pytest.raises(StoreError):
                await store.load(["a"])
            server.start()
            assert await recovered() == {"a"}


def test_a_forked_child_leaves_its_parents_connections_alone(database, schema):
    program = (
        "import gc, os, signal, sys, axil\n"
        "client = axil.connect(sys.argv[1], schema=sys.argv[2], worker=False).blocking()\n"
        "client.runs(); print(flush=True); input()\n"
        "if not os.fork(): signal.alarm(20); client.runs(); gc.collect(); sys.exit()\n"
        "print(os.wait()[1], flush=True); input()"
    )
    command = [sys.executable, "-c", program, named(database, schema), schema]
    with subprocess.Popen(command, bufsize=0, stdin=PIPE, stdout=PIPE) as process:
        try:
            process.stdout.readline()
            before = set(backends(database, schema))
            process.stdin.write(b"\n")
            assert process.stdout.readline() == b"0\n"
            assert before and before <= set(backends(database, schema))
        finally:
            process.kill()


def test_the_page_runs():
    with fresh_database() as url:
        assert "completed" in run_page("docs/postgres.md", {"AXIL_URL": url})
