import pytest

from axil.backends.memory import MemoryStore
from axil.backends.sqlite.store import SqliteStore
from axil.core.clock import Clock
from axil.testing.conformance import Backend, RuntimeSuite
from axil.testing.conformance.store import StoreSuite


class OnAsyncio:
    @pytest.fixture
    def anyio_backend(self):
        return "asyncio"


class TestMemory(OnAsyncio, StoreSuite):
    @pytest.fixture
    def make_store(self):
        store = MemoryStore(Clock())
        return lambda: store


class TestSqlite(StoreSuite):
    @pytest.fixture
    def make_store(self, tmp_path):
        return lambda: SqliteStore(tmp_path / "axil.db")


class TestPostgres(OnAsyncio, StoreSuite):
    @pytest.fixture
    def url(self, database):
        return database

    @pytest.fixture
    def make_store(self, url, emptied):
        from axil.backends import postgres

        return lambda: postgres.make_store(url, emptied)


class TestPgBouncer(TestPostgres):
    @pytest.fixture
    def url(self, pooled):
        return pooled


class TestRuntimeOnPostgres(OnAsyncio, RuntimeSuite):
    @pytest.fixture
    def backend(self, database, emptied):
        return Backend(database, options={"schema": emptied})
