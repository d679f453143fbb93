import pytest

from axil.testing.conformance import Backend, RuntimeSuite
from axil.testing.conformance.env import Env


@pytest.fixture(params=["asyncio", "trio"])
def anyio_backend(request):
    return request.param


class TestMemory(RuntimeSuite):
    @pytest.fixture
    def backend(self):
        return Backend("memory://", shared=False)


class TestSQLite(RuntimeSuite):
    @pytest.fixture
    def backend(self, tmp_path):
        return Backend(f"sqlite:///{tmp_path / 'axil.db'}")


@pytest.mark.anyio
async def test_the_deploy_cases_hold_for_a_backend_that_lacks_features(tmp_path):
    lacking = frozenset({"lease", "workerless-control"})
    backend = Backend(f"sqlite:///{tmp_path / 'axil.db'}", unsupported=lacking)
    await RuntimeSuite().test_parked_answered_and_finished_by_three_connections(Env(backend))
    await RuntimeSuite().test_a_long_step_beside_an_idle_worker_runs_once(Env(backend))


@pytest.mark.anyio
async def test_a_backend_that_lacks_keys_must_refuse_them():
    env = Env(Backend("memory://", shared=False, unsupported=frozenset({"key"})))
    with pytest.raises(pytest.fail.Exception, match="DID NOT RAISE"):
        await RuntimeSuite().test_a_stuck_run_keeps_its_key(env)


def test_a_misspelt_feature_is_refused():
    with pytest.raises(ValueError, match="keys"):
        Backend("memory://", unsupported=frozenset({"keys"}))
