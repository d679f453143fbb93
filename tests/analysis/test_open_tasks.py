"""On random sagas and faults, what the tools offer agrees with what the machine does."""

import copy

import pytest

from axil import InvalidState, machine
from axil.analysis.open_tasks import open_tasks, resume_limit
from axil.core.views import machine_state
from axil.machine import resolving, steering
from tests.engine.test_properties import SEEDS, Trial

pytestmark = pytest.mark.anyio


@pytest.fixture
def anyio_backend():
    return "asyncio"


class Inspected(Trial):
    async def mend(self, runtime, run):
        held = open_tasks(run, await runtime.history(run.id))
        if (await runtime.get(run.id)) == run:
            try:
                inspect(run, held)
            except InvalidState as refusal:  # The trial would pass over it.
                pytest.fail(f"{refusal} It was offered in {held}")
        await super().mend(runtime, run)


def inspect(run, held):
    shown = {task.entry.step for task in held}
    stuck = {name for name, step in run.steps.items() if step.status == "stuck"}
    assert (stuck | set(run.unconfirmed)) - set(run.children) <= shown
    for task in held:
        step, item = task.entry.step, task.entry.item
        if "retry" in task.actions:
            assert steering.retry_step(
                copy.deepcopy(machine_state(run)), machine.RetryStep(step, item)
            )
        for resolution in task.resolutions:
            result = b"1" if resolution.happened and task.needs_result else None
            said = (
                resolution.happened is not False,
                result,
                item,
                resolution.compensation,
                b"null",
            )
            event = machine.Resolve(step, "note", *said, bool(resolution.happened))
            assert resolving.resolve(copy.deepcopy(machine_state(run)), event)
    if resume_limit(run):
        assert all(task.cause or task.child for task in held if task.state == "stuck")


@pytest.mark.parametrize("seed", [*range(SEEDS * 2), 145, 501])
async def test_whatever_needs_a_person_is_shown_and_each_offer_is_accepted(seed, monkeypatch):
    await Inspected(seed, None, monkeypatch).run()
