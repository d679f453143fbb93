"""A confirmation does what its page said, or nothing."""

from decimal import Decimal

import anyio
import pytest

import axil
from axil import Context, Reject, Wait, compensate, retry, saga, step
from axil.ui import dashboard, loopback, token
from tests.ui.client import ORIGIN, Client
from tests.ui.sagas import (
    Approval,
    Batch,
    Refund,
    Service,
    World,
    dead_letter,
    rest,
    services,
    until,
)

pytestmark = pytest.mark.anyio

SECRET = "correct-horse-battery"


@saga
class Order(Service):
    @step(wait=True)
    async def review(self) -> None: ...

    @step
    async def charge(self) -> str:
        return "pay-1"

    @step(wait=True)
    async def pack(self) -> None: ...

    @step(wait=True)
    async def ship(self) -> None: ...

    @compensate(charge)
    async def refund(self, charge: str) -> None:
        self.world.done.append(("refund", charge))


@saga
class Basket(Service):
    @step(saga=Order)
    async def order(self) -> None: ...


@saga
class Flaky(Service):
    """Its attempts last until the gate opens, and its pauses until somebody retries."""

    @step
    @retry(attempts=50, delay=3600)
    async def charge(self, ctx: Context) -> str:
        if self.world.gate:
            await self.world.gate.wait()
        raise ValueError(f"attempt {ctx.attempt} failed")

    @compensate(charge)
    async def refund(self, charge: str) -> None: ...


@saga
class Impatient(Service):
    @step
    @retry(attempts=10_000, delay=0.01, backoff=1)
    async def charge(self) -> None:
        raise ValueError("busy")


@saga
class Payroll(Service):
    @step(each=lambda: [0, 1, 2], concurrency=1)
    async def pay(self, item: int) -> None:
        await self.world.turns.acquire()

    @compensate(pay)
    async def take_back(self, item: int) -> None: ...


@saga
class Quote(Service):
    @step(wait=Wait(dict[str, Decimal]))
    async def price(self) -> None: ...


@saga
class Pair(Service):
    @step
    async def first(self) -> None: ...

    @step
    async def second(self) -> None: ...

    @step
    async def third(self) -> None:
        raise Reject("no")

    @compensate(first)
    async def undo_first(self) -> None:
        self.world.do("first")

    @compensate(second)
    async def undo_second(self) -> None:
        self.world.do("second")


@pytest.fixture
async def runtime(world):
    own = [cls(world) for cls in (Order, Basket, Flaky, Impatient, Payroll, Quote, Pair)]
    async with axil.connect("memory://", services=[*services(world), *own], drain=0) as runtime:
        yield runtime


@pytest.fixture
def client(runtime):
    return Client(dashboard(runtime, authorize=loopback))


async def reaches(runtime, id, kind, step, times=1):
    async def look():
        runs = await runtime.runs(id_prefix=id)
        history = await runtime.history(id) if runs else []
        return sum((entry.kind, entry.step) == (kind, step) for entry in history) >= times

    await until(look)


async def form_for(client, id, button):
    return await client.follow(await client.get("run", id=id), button)


def refused(page):
    return page.status == 409 and "has moved" in page.text


async def test_a_second_sign_in_shows_the_confirmation_and_does_not_act(runtime):
    await rest(runtime, Approval, id="waiting")
    await rest(runtime, Refund, id="stuck")
    await rest(runtime, Batch, 1, id="done")
    letter = await dead_letter(runtime, 1)
    before = [await runtime.history(id) for id in ("waiting", "stuck", "done")]
    addresses = [f"action={action}&id={letter.id}" for action in ("discard", "replay")]
    addresses += [f"action={a}&id=waiting&step=review" for a in ("cancel", "retry", "complete")]
    addresses += ["action=resume&id=stuck", "action=revert&id=done"]
    for address in addresses:
        client = Client(dashboard(runtime, authorize=token(SECRET)))
        sign_in = await client.get(f"confirm?{address}")
        for typed in (SECRET, SECRET, "wrong", ""):
            page = await client.submit(sign_in, token=typed)
            assert (page.status, page.response.request.method) == (200, "GET")
            assert page.response.url == f"{ORIGIN}/confirm?{address}" and page.hidden["seen"]
    assert await runtime.dead_letters() == [letter]
    assert [await runtime.history(id) for id in ("waiting", "stuck", "done")] == before


@pytest.mark.parametrize(("cls", "order"), [(Order, "r"), (Basket, "r:order")])
async def test_a_cancel_never_refunds_a_charge_that_it_did_not_list(
    runtime, client, world, cls, order
):
    await runtime.start(cls, id="r")
    await reaches(runtime, order, "step.waiting", "review")
    form = await form_for(client, "r", "Cancel")
    assert "pay-1" not in form.text
    await runtime.complete_step(order, "review")
    await reaches(runtime, order, "step.waiting", "pack")
    form = await client.submit(form)
    assert refused(form) and 'charge "pay-1"' in form.text

    await runtime.complete_step(order, "pack")  # It has no compensation, and it still matters.
    await reaches(runtime, order, "step.waiting", "ship")
    form = await client.submit(form)
    assert refused(form) and (await runtime.get("r")).status == "waiting"

    assert (await client.submit(form)).status == 200
    assert (await runtime.wait("r")).status == "compensated"
    assert world.done == [("refund", "pay-1")]


async def test_a_cancel_lists_a_step_between_attempts_and_outlasts_them(runtime, client, world):
    await runtime.start(Flaky, id="r")
    await reaches(runtime, "r", "step.retrying", "charge")
    form = await form_for(client, "r", "Cancel")
    assert "in this order: charge retrying" in form.text
    await runtime.retry_step("r", "charge")
    await reaches(runtime, "r", "step.retrying", "charge", 2)
    world.gate = anyio.Event()
    await runtime.retry_step("r", "charge")
    await reaches(runtime, "r", "step.started", "charge", 3)
    assert "The cancel is stored" in (await client.submit(form)).text
    world.gate.set()


async def test_attempts_that_go_by_change_no_form(runtime, client):
    await runtime.start(Impatient, id="r")
    seen = {"cancel": set(), "retry": set()}

    async def sampled():
        attempts = (await runtime.get("r")).steps["charge"].attempts
        for action in seen if attempts else ():
            page = await client.get("confirm", action=action, id="r", step="charge")
            if page.status == 200:
                seen[action].add((attempts, page.hidden["seen"]))
        return all(len(found) > 3 for found in seen.values())

    await until(sampled)
    assert [len({digest for _, digest in found}) for found in seen.values()] == [1, 1]


async def test_a_list_that_is_being_worked_through_can_be_cancelled(runtime, client, world):
    world.turns = anyio.Semaphore(1)
    await runtime.start(Payroll, id="r")
    await reaches(runtime, "r", "step.item_completed", "pay")
    form = await form_for(client, "r", "Cancel")
    assert "all that its items have done by then" in form.text
    world.turns.release()
    await reaches(runtime, "r", "step.item_completed", "pay", 2)
    assert "The cancel is stored" in (await client.submit(form)).text
    world.turns.release()


async def test_a_resume_or_a_retry_is_for_the_failure_that_it_showed(runtime, client):
    await rest(runtime, Pair, id="r")
    resume, again = [await form_for(client, "r", button) for button in ("Resume", "Retry now")]
    await runtime.retry_step("r", "second")
    await runtime.wait("r")
    assert refused(await client.submit(again))
    resume = await client.submit(resume)
    assert refused(resume)
    await runtime.resolve("r", "second", "by hand")
    await runtime.wait("r")
    assert refused(await client.submit(resume))


async def test_a_request_that_was_sent_again_can_only_be_completed(runtime, client):
    await rest(runtime, Approval, id="r")
    buttons = ("Send again", "Fail", "Complete")
    again, fail, complete = [await form_for(client, "r", button) for button in buttons]
    await client.submit(again)
    await reaches(runtime, "r", "step.waiting", "review", 2)
    assert refused(await client.submit(again))
    assert refused(await client.submit(fail, note="nothing happened"))
    await client.submit(complete, result="7")
    assert (await runtime.wait("r")).result == 7


async def test_a_form_is_not_for_another_run_or_letter_with_the_same_id(runtime, client):
    await rest(runtime, Batch, 1, id="r")
    letter = await dead_letter(runtime, "old")
    forms = [await form_for(client, "r", "Revert")]
    forms += [await client.get("confirm", action=a, id=letter.id) for a in ("discard", "replay")]
    async with axil.connect("memory://", services=services(World())) as anew:
        await rest(anew, Batch, 1, id="r")
        other = await dead_letter(anew, "new")
        assert other.id == letter.id
        for form in forms:
            page = await Client(dashboard(anew, authorize=loopback)).submit(form)
            assert page.status == 409 and "nothing was done" in page.text
        assert await anew.dead_letters() == [other]
        assert (await anew.get("r")).status == "completed"


@pytest.mark.parametrize(
    ("typed", "words"),
    [
        ('{"total": 12345678901234567.89}', "would be rounded"),
        ('{"total": 1e-999}', "would be rounded"),
        ('{"total": 1, "total": 2}', "'total' appears twice"),
        ('{"total": NaN}', "NaN is not JSON"),
        ("total", 'Text needs "quotes"'),
    ],
)
async def test_an_answer_is_exact_or_refused(runtime, client, typed, words):
    await rest(runtime, Quote, id="r")
    page = await client.act("r", "Complete", result=typed)
    assert page.status == 400 and words in page.text
    await client.submit(page, result='{"total": "12345678901234567.89", "tax": 0.1}')
    exact = {"total": Decimal("12345678901234567.89"), "tax": Decimal("0.1")}
    assert (await runtime.wait("r")).result == exact
