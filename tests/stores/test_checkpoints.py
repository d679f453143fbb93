"""No checkpoint of axil's can overlap a commit, which is what SQLite's WAL-reset bug needs."""

import sqlite3
from contextlib import closing

import anyio
import pytest
from sqlalchemy import text

import axil
from axil.backends.sqlite import checkpoints, connection

pytestmark = [pytest.mark.anyio, pytest.mark.parametrize("anyio_backend", ["asyncio"])]
LARGE = "x" * 2_000_000


async def test_a_checkpoint_is_made_only_under_the_write_lock(tmp_path):
    path, made = tmp_path / "a.db", []

    def checkpoint(sql):
        with pytest.raises(sqlite3.OperationalError, match="locked"):
            other.execute("BEGIN IMMEDIATE")
        made.extend(db.execute(sql))

    with (
        closing(connection.connect(path)) as db,
        closing(sqlite3.connect(path, timeout=0)) as other,
    ):
        due = checkpoints.Checkpoints(path)
        db.execute("CREATE TABLE t AS SELECT zeroblob(20000000) AS b")
        other.execute("BEGIN IMMEDIATE")
        due.make_if_due(checkpoint)
        assert not made and path.stat().st_size < 100_000
        other.rollback()
        for _ in range(2):
            due.make_if_due(checkpoint)
        [(busy, pages, copied)] = made
        assert (busy, copied) == (0, pages) and path.stat().st_size > 20_000_000


class Sender:
    @axil.outbox
    def in_thread(self):
        assert axil.session().scalar(text("PRAGMA wal_autocheckpoint")) == 0
        return axil.Event("a", LARGE)

    @axil.outbox
    async def in_task(self):
        assert await axil.async_session().scalar(text("PRAGMA wal_autocheckpoint")) == 0
        return axil.Event("a", LARGE)


@pytest.mark.parametrize("is_async", [False, True])
async def test_the_log_of_a_messaging_database_stays_small(tmp_path, is_async, monkeypatch):
    monkeypatch.setattr(checkpoints, "_LOOK_EVERY", 0)
    sender, url = Sender(), f"sqlite:///{tmp_path}/a.db"
    async with axil.connect("memory://", services=[sender], database=url, worker=False):
        for _ in range(24):
            await sender.in_task() if is_async else sender.in_thread()
            assert (tmp_path / "a.db-wal").stat().st_size < 20_000_000


@axil.saga
class Large:
    @axil.step
    async def take(self, words: str) -> None: ...


async def test_the_store_copies_its_log_and_starts_it_again(tmp_path):
    async with axil.connect(f"sqlite:///{tmp_path}/a.db", worker=False) as runtime:
        for _ in range(10):
            await runtime.start(Large, LARGE)
        while (tmp_path / "a.db").stat().st_size < 14_000_000:
            await anyio.sleep(0.01)
        await runtime.start(Large, "")
        assert (tmp_path / "a.db-wal").stat().st_size <= 16_000_000
