import subprocess
import sys

import pytest

import axil
from axil.core.observer import Observer
from axil.otel import OpenTelemetry
from tests.messaging.kit import until
from tests.otel.rig import Order, Pay, Ship, Warehouse

pytestmark = pytest.mark.anyio

HOOKS = ("starting", "attempting", "rested", "publishing", "handling", "measured")


def fail(*_):
    raise SystemExit("a broken observer")


@pytest.mark.parametrize(
    "hook",
    [fail, lambda *_: fail, lambda *_: {"x": object()}, lambda *_: {"axilreply": "\ud800"}],
    ids=["raises", "raises at the end", "returns an object", "returns bad text"],
)
async def test_a_broken_observer_affects_no_run_and_no_other_observer(sdk, hook, caplog):
    broken = type("Broken", (Observer,), dict.fromkeys(HOOKS, hook) | {"interval": 0.01})
    services = [Order, Warehouse(sdk), Ship, Pay(sdk)]
    observers = [broken(), sdk.observer(), broken()]
    async with axil.connect("memory://", services=services, observers=observers) as runtime:
        await runtime.run(Order)
        await runtime.wait(await runtime.start(Pay, "declined"))
        await until(lambda: sdk.named("run ship"))
        assert await runtime.counts() == {"completed": 2, "compensated": 1}
        assert await runtime.health()
        assert await runtime.dead_letters() == []
    assert (len(sdk.trace_ids()), sum(sdk.outcomes().values())) == (2, 3)
    assert "An observer's attempting failed" in caplog.text


@pytest.mark.parametrize("observers", [[OpenTelemetry], Observer(), ["otel"], None])
def test_what_is_no_list_of_observers_is_refused(observers):
    with pytest.raises(axil.ConfigurationError, match="list of instances"):
        axil.connect("memory://", observers=observers)


async def test_it_runs_with_no_sdk_set_up(sdk):
    services, observers = [Pay(sdk)], [OpenTelemetry()]
    async with axil.connect("memory://", services=services, observers=observers) as runtime:
        assert (await runtime.run(Pay, "flaky")).status == "completed"


def test_the_missing_extra_is_named():
    code = (
        "import sys; sys.modules['opentelemetry'] = None; import axil.otel as o; o.OpenTelemetry()"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert 'pip install ".[otel]"' in done.stderr
