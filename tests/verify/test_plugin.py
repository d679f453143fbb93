"""The pytest plugin, in a pytest of its own."""

import pytest

from tests.pages import ROOT

pytest_plugins = ["pytester"]

SAGA = """
import pytest
from axil import Reject, SagaFailed, compensate, lookup, retry, saga, step

@saga
class Pay:
    def __init__(self):
        self.log = []

    @step("charge-card", delay=3600)
    @retry(2)
    async def charge(self) -> None:
        self.log.append("charge")

    @compensate("charge-card", always=True)
    def refund(self) -> None:
        self.log.append("refund")

    @step
    def ship(self) -> None:
        self.log.append("ship")

@pytest.fixture
def pay():
    return Pay()

@pytest.fixture
def axil_services(pay):
    return [pay]
"""


@pytest.fixture
def run(pytester, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.setenv("PYTHONPATH", str(ROOT))

    def run(source):
        pytester.makepyfile(source)
        plugins = ("-p", "pytest_axil", "-p", "anyio.pytest_plugin")
        return pytester.runpytest_subprocess(*plugins, timeout=90)

    return run


def test_it_imports_nothing_in_a_project_that_does_not_use_it(run):
    source = """
        import sys

        def test_other():
            assert "pytest_axil" in sys.modules and "axil" not in sys.modules
    """
    run(source).assert_outcomes(passed=1)


def test_the_runtime_and_failures_in_sync_and_async_tests(run):
    source = """
def test_blocking(axil_runtime, axil_fail, pay):
    axil_fail("ship")
    with pytest.raises(SagaFailed) as failed:
        axil_runtime.run(Pay)
    assert str(failed.value.__cause__) == "injected by axil_fail"
    assert pay.log == ["charge", "refund"]

@pytest.mark.anyio
async def test_async(axil_runtime, axil_fail, pay):
    failure = axil_fail(Pay.charge, TimeoutError, times=1, after=True)
    await axil_runtime.run(Pay)
    assert (pay.log, failure.count) == (["charge", "charge", "ship"], 1)

def test_compensation(axil_runtime, axil_fail):
    axil_fail("ship", ValueError("no van"))
    axil_fail("charge-card", ConnectionError, compensation=True)
    run = axil_runtime.wait(axil_runtime.start(Pay))
    assert (run.status, run.error.message) == ("stuck", "no van")

def test_failures_end_with_their_test(axil_runtime, pay):
    axil_runtime.start(Pay)
    axil_runtime.advance(3599)
    assert pay.log == []
    axil_runtime.advance(1)
    assert pay.log == ["charge", "ship"]
"""
    run(SAGA + source).assert_outcomes(passed=5)


def test_a_failure_follows_the_steps_own_rejects_and_lookup(run):
    source = """
@saga
class Careful(Pay):
    @step(rejects=PermissionError)
    def ship(self) -> None:
        self.log.append("ship")

    @lookup("ship")
    def find(self) -> None:
        self.log.append("find")
        raise Reject("no parcel")

@pytest.fixture
def pay():
    return Careful()

def test_refusal(axil_runtime, axil_fail, pay):
    axil_fail("ship", PermissionError)
    axil_runtime.wait(axil_runtime.start(Careful))
    assert pay.log == ["charge", "refund"]

def test_lookup(axil_runtime, axil_fail, pay):
    axil_fail("ship", ValueError)
    failure = axil_fail("ship", ConnectionError, times=2, lookup=True)
    assert axil_runtime.wait(axil_runtime.start(Careful)).status == "compensated"
    assert (pay.log, failure.count) == (["charge", "find", "refund"], 2)
"""
    run(SAGA + source).assert_outcomes(passed=2)


def test_mistakes_name_their_fix(run):
    source = """
def test_misspelt(axil_runtime, axil_fail):
    axil_fail("shipp")
    axil_runtime.run(Pay)
"""
    result = run(SAGA.replace("def axil_services", "def services") + source)
    result.stdout.fnmatch_lines(["*Define a fixture named axil_services*"])
    result = run(SAGA + source)
    result.assert_outcomes(passed=1, errors=1)
    result.stdout.fnmatch_lines(["*axil_fail had no effect*Did you mean 'ship'*"])
