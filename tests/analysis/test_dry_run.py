import copy

import pytest

from axil.analysis.dry_run import obstacles
from axil.core.caller import Caller
from axil.core.catalog import Catalog
from tests.engine.test_properties import Trial


class Watched(Trial):
    """Rehearses each run whenever the operator looks at it."""

    looks = 0

    async def mend(self, runtime, run):
        catalog = Catalog([self.saga], worker=True)  # Its graphs are equal, but not the same.
        caller = Caller(catalog, self.clock, lambda is_async: None, None)
        before, calls = copy.deepcopy(run._state), len(self.world.calls)
        assert obstacles(run._state, catalog, caller) == []
        assert (run._state, len(self.world.calls)) == (before, calls)
        self.looks += 1
        await super().mend(runtime, run)


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.mark.anyio
async def test_unchanged_code_blocks_no_run_in_any_state(monkeypatch):
    looks = 0
    for seed in range(40):
        await (trial := Watched(seed, None, monkeypatch)).run()
        looks += trial.looks
    assert looks > 60
