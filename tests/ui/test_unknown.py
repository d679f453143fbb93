"""What the dashboard says and offers where an outcome is not known."""

import anyio
import pytest

import axil
from axil import compensate, lookup, retry, saga, step
from tests.cli import troubles
from tests.ui.sagas import until

pytestmark = pytest.mark.anyio

RESOLVE = "Resolve by hand"


@saga
class Hesitant:
    """Each attempt is looked up in vain, and then it pauses until somebody retries."""

    @step(settle=0)
    @retry(attempts=50, delay=3600)
    async def charge(self) -> int:
        raise TimeoutError

    @lookup(charge)
    async def find(self) -> int:
        raise axil.Reject("no such charge")

    @compensate(charge)
    async def refund(self, charge: int) -> None: ...


@pytest.fixture
def calls():
    return []


@pytest.fixture
async def runtime(target, calls):
    async with axil.connect(**target, services=[*troubles.services(calls), Hesitant]) as runtime:
        yield runtime


@pytest.fixture
def prepare(runtime, target, calls):
    def blocking(cls):
        with axil.connect(**target, worker=False) as other:
            troubles.prepare(other, cls)
        calls.clear()

    return lambda cls: anyio.to_thread.run_sync(blocking, cls)


@pytest.mark.parametrize(
    ("cls", "words", "actions"),
    [
        (troubles.Unknown, "has an unknown outcome", [RESOLVE, "Resume after a deploy"]),
        (troubles.Unsure, "lookup of charge is stuck", ["Resume", "Cancel", "Retry now", RESOLVE]),
        (troubles.Settling, "is left that long to land", ["Cancel", "Stop waiting"]),
        (troubles.Late, "succeeded after it had been undone", ["Undo again", RESOLVE]),
        (troubles.Failing, "is failing . It failed attempt 8", ["Retry now"]),
        (troubles.Optional, "is unconfirmed", ["Revert", RESOLVE]),
        (troubles.Irreversible, "is unconfirmed", [RESOLVE]),
        (troubles.Family, "Open the child", []),
    ],
)
async def test_a_page_says_what_holds_and_offers_what_helps(prepare, client, cls, words, actions):
    await prepare(cls)
    page = await client.get("run", id="r")
    assert words in page.text and "No compensation is owed" not in page.text
    assert page.actions == actions
    for action in actions:
        form = await client.follow(page, action)
        assert form.status == 200 and "No compensation is owed" not in form.text


@pytest.mark.parametrize(
    ("cls", "button", "fields", "outcome"),
    [
        (
            troubles.Unknown,
            RESOLVE,
            {"finding": "happened", "result": "7"},
            "compensated: refund 7",
        ),
        (troubles.Unknown, RESOLVE, {"finding": "not-happened"}, "compensated"),
        (troubles.Unknown, RESOLVE, {"finding": "undone"}, "compensated"),
        (troubles.Resultless, RESOLVE, {"finding": "happened"}, "compensated: refund"),
        (troubles.Unsure, RESOLVE, {"finding": "happened", "result": "7"}, "completed: ship 7"),
        (troubles.Unsure, RESOLVE, {"finding": "not-happened"}, "compensated"),
        (troubles.Settling, "Stop waiting", {}, "completed: ship 5"),
        (troubles.Late, "Undo again", {}, "compensated: refund 7"),
        (troubles.Late, RESOLVE, {"finding": "undone"}, "compensated"),
        (troubles.Optional, RESOLVE, {"finding": "happened", "result": "7"}, "completed: refund 7"),
        (troubles.Optional, RESOLVE, {"finding": "kept"}, "completed"),
        (troubles.Irreversible, RESOLVE, {"finding": "not-happened"}, "compensated"),
    ],
)
async def test_a_form_settles_it(prepare, runtime, client, calls, cls, button, fields, outcome):
    await prepare(cls)
    assert (await client.act("r", button, note="asked the bank", **fields)).status == 200
    run = await runtime.wait("r")
    assert (": ".join([run.status, *calls]), run.unconfirmed) == (outcome, [])


async def test_a_result_that_is_needed_is_asked_for(prepare, client):
    await prepare(troubles.Unknown)
    page = await client.act("r", RESOLVE, finding="happened", note="it is there")
    assert page.status == 400 and "Give the step's result" in page.text


async def test_a_resume_says_that_it_needs_a_deploy(prepare, client):
    await prepare(troubles.Unknown)
    form = await client.get("confirm", action="resume", id="r")
    assert "helps only after a deploy" in form.text and "is tried again" not in form.text


async def test_a_late_success_cannot_be_resumed(prepare, client):
    await prepare(troubles.Late)
    assert (await client.get("confirm", action="resume", id="r")).status == 409


async def test_failing_runs_have_a_tile_and_details_stay_text(prepare, client):
    await prepare(troubles.Failing)
    overview = await client.get()
    assert "Failing 1 " in overview.text
    assert (await client.follow(overview, "Failing")).runs == ["r"]
    page = await client.get("run", id="r")
    assert '"code": "<b>[red]51\\u001b[2J"' in page.text
    assert "hunter2" not in page.response.text


async def test_a_cancel_changes_what_a_finding_leads_to(prepare, runtime, client, calls):
    await prepare(troubles.Unsure)
    form = await client.follow(await client.get("run", id="r"), RESOLVE)
    assert "The run goes on" in form.text
    await runtime.cancel("r")
    fields = {"finding": "happened", "result": "7", "note": "it is there"}
    again = await client.submit(form, **fields)
    assert (again.status, calls) == (409, []) and "Its compensation runs" in again.text
    await client.submit(again, **fields)
    assert ((await runtime.wait("r")).status, calls) == ("compensated", ["refund 7"])


async def test_attempts_and_their_lookups_do_not_outdate_a_cancel(runtime, client):
    async def pauses(count):
        async def reached():
            return [e.kind for e in await runtime.history("r")].count("step.retrying") == count

        await until(reached)

    await runtime.start(Hesitant, id="r")
    await pauses(1)
    page = await client.get("run", id="r")
    assert (
        "outcome unknown" in page.text and "lookup charge completed it found nothing" in page.text
    )
    form = await client.follow(page, "Cancel")
    await runtime.retry_step("r", "charge")
    await pauses(2)
    assert (await client.submit(form)).status == 200
    assert (await runtime.wait("r")).status == "compensated"
