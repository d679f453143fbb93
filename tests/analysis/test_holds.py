"""On random sagas and faults, what the tools offer agrees with what the machine does."""

import copy

import pytest

from axil import InvalidState, machine
from axil.analysis.holds import holds, resume_limit
from axil.machine import resolving, steering
from tests.engine.test_properties import SEEDS, Trial

pytestmark = pytest.mark.anyio


@pytest.fixture
def anyio_backend():
    return "asyncio"


class Inspected(Trial):
    async def mend(self, runtime, run):
        held = holds(run, await runtime.history(run.id))
        if (await runtime.get(run.id)) == run:
            try:
                inspect(run, held)
            except InvalidState as refusal:  # The trial would pass over it.
                pytest.fail(f"{refusal} It was offered in {held}")
        await super().mend(runtime, run)


def inspect(run, held):
    shown = {hold.entry.step for hold in held}
    stuck = {name for name, step in run.steps.items() if step.status == "stuck"}
    assert (stuck | set(run.unconfirmed)) - set(run.children) <= shown
    for hold in held:
        step, item = hold.entry.step, hold.entry.item
        if "retry" in hold.actions:
            assert steering.retry_step(copy.deepcopy(run._state), machine.RetryStep(step, item))
        for finding in hold.findings:
            result = b"1" if finding.happened and hold.needs_result else None
            said = (finding.happened is not False, result, item, finding.compensation, b"null")
            event = machine.Resolve(step, "note", *said, bool(finding.happened))
            assert resolving.resolve(copy.deepcopy(run._state), event)
    if resume_limit(run):
        assert all(hold.trouble or hold.child for hold in held if hold.state == "stuck")


@pytest.mark.parametrize("seed", [*range(SEEDS * 2), 145, 501])
async def test_whatever_needs_a_person_is_shown_and_each_offer_is_accepted(seed, monkeypatch):
    await Inspected(seed, None, monkeypatch).run()
