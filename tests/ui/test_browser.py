"""The dashboard in headless Chromium."""

import anyio
import pytest
from playwright.async_api import expect

from axil.ui import dashboard, token
from axil.ui.tokens import TemporaryToken
from tests.ui.browser import chromium, served
from tests.ui.sagas import NASTY, ODD, Odd, Refund, dead_letter, rest, until

pytestmark = pytest.mark.anyio
expect.set_options(timeout=40_000)


@pytest.fixture(scope="module")
async def browser():
    async with chromium() as browser:
        yield browser


@pytest.fixture
async def address(app):
    async with served(app) as address:
        yield address


@pytest.fixture
async def page(browser, address):
    """A breach of the content security policy, or an error in a script, fails the test."""
    page, complaints = await browser.new_page(), []
    page.on("pageerror", complaints.append)
    page.on("console", lambda note: "Security Policy" in note.text and complaints.append(note))
    await page.goto(address)
    yield page
    await page.close()
    assert complaints == []


async def test_find_a_stuck_run_resume_it_and_watch_it_finish(runtime, page, world):
    await rest(runtime, Refund, id="order/7")  # The overview is already open, and must notice.
    await page.get_by_role("link", name="Stuck 1 Need a person").click()
    await page.get_by_role("link", name="order/7").click()
    await expect(page.locator(".open-task")).to_contain_text("the bank is down")
    await expect(page.locator("#owed code")).to_have_text(["charge", "reserve"])
    await page.locator(".wide .node.stuck").click()
    await expect(page.locator("#step-1")).to_have_attribute("open", "")

    world.down, world.gate = False, anyio.Event()
    await page.get_by_role("link", name="Resume").click()
    await page.get_by_role("button", name="Resume run").click()
    await expect(page.locator("h1 .pill")).to_have_text("compensating")
    await page.locator("#step-0 summary").click()
    await page.evaluate("window.sameDocument = true")
    world.gate.set()
    await expect(page.locator("h1 .pill")).to_have_text("compensated")
    await expect(page.locator(".wide .node.compensated")).to_have_count(2)
    await expect(page.locator("#step-0")).to_have_attribute("open", "")
    assert await page.evaluate("window.sameDocument")
    assert world.done == [("refund", "pay-1"), ("release",)]


async def test_replay_a_dead_letter(runtime, page, world):
    await dead_letter(runtime, "order-7")
    world.down = False
    await page.get_by_role("link", name="Dead letters", exact=True).click()
    await page.get_by_role("link", name="Replay").click()
    await page.get_by_role("button", name="Replay dead letter").click()
    await expect(page.get_by_text("No dead letters")).to_be_visible()

    async def handled():
        return world.done

    assert await until(handled) == [("award", "order-7")]


async def test_markup_stays_text_and_fits_a_phone(runtime, page, world):
    world.why = NASTY + "x" * 300
    await page.set_viewport_size({"width": 375, "height": 700})
    await rest(runtime, Odd, NASTY, id=ODD)
    await page.get_by_role("link", name=ODD).first.click()
    await expect(page.locator("h1 .id")).to_have_text(ODD)
    await expect(page.locator(".open-task")).to_contain_text([NASTY[:50], "is unconfirmed"])
    await expect(page.locator(".open-task").first).to_contain_text("\\u001b[31m\\u202e")
    assert await page.locator("main img, main script").count() == 0
    assert await page.evaluate("[window.hacked, document.body.scrollWidth]") == [None, 375]


async def test_sign_in_and_be_told_when_the_page_goes_stale(runtime, page):
    async with served(dashboard(runtime, authorize=token("correct-horse-battery"))) as address:
        await page.goto(f"{address}runs?status=stuck")
        await page.get_by_label("Token").fill("correct-horse-battery")
        await page.get_by_role("button", name="Sign in").click()
        await expect(page.get_by_text("No runs match")).to_be_visible()
        await expect(page.locator("#live")).to_have_text("Live")
    await expect(page.locator("#live")).to_contain_text("Not updated since")


async def test_sign_in_by_the_link_while_another_tab_asks_for_the_token(runtime, browser):
    letter, temporary = await dead_letter(runtime, 1), TemporaryToken()
    app = dashboard(runtime, authorize=temporary.authorize)
    async with served(app) as address, await browser.new_context() as tabs:
        first, second = await tabs.new_page(), await tabs.new_page()
        await first.goto(f"{address}confirm?action=discard&id={letter.id}")
        await second.goto(link := temporary.link(address))
        await expect(second.locator("#live")).to_have_text("Live")
        assert await second.evaluate("[location.href, document.referrer]") == [address, ""]
        await first.get_by_label("Token").fill(link.partition("=")[2])
        await first.get_by_role("button", name="Sign in").click()
        await expect(first.get_by_role("button", name="Discard dead letter")).to_be_visible()
    assert await runtime.dead_letters() == [letter]
