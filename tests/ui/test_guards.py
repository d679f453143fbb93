"""Who gets in. Every request here goes to the app in this process."""

import pytest
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.responses import PlainTextResponse
from starlette.routing import Mount

import axil
from axil.ui import dashboard, loopback, token
from axil.ui.tokens import TemporaryToken
from tests.ui.client import ORIGIN, Client
from tests.ui.sagas import Approval, World, dead_letter, rest, services

pytestmark = pytest.mark.anyio

SECRET = "correct-horse-battery"


@pytest.fixture(scope="module")
async def runtime():
    """No test here may get to change it."""
    async with axil.connect("memory://", services=services(World())) as runtime:
        await rest(runtime, Approval, id="r")
        await dead_letter(runtime, 1)
        yield runtime
        assert (await runtime.get("r")).status == "waiting"
        assert len(await runtime.dead_letters()) == 1


def anyone(request):
    return True


async def test_mounting_needs_a_choice_of_authorization(runtime):
    with pytest.raises(TypeError, match="authorize"):
        dashboard(runtime)
    for wrong in (None, True, SECRET, token):
        with pytest.raises(axil.ConfigurationError, match="authorize is") as caught:
            dashboard(runtime, authorize=wrong)
        assert SECRET not in str(caught.value)
    for weak in (None, "", "short", " " * 40):
        with pytest.raises(axil.ConfigurationError, match="at least 16"):
            token(weak)
    with pytest.raises(axil.ConfigurationError, match="not Connection"):
        dashboard(axil.connect("memory://"), authorize=loopback)


async def test_mounted_before_its_runtime_is_open(runtime):
    opened = {}
    app = dashboard(lambda: opened.get("runtime"), authorize=loopback)
    client = Client(Starlette(routes=[Mount("/a/ops", app)]))
    assert (await client.get("a/ops")).status == 503
    opened["runtime"] = runtime
    page = await client.follow(await client.get("a/ops"), "r")
    assert page.response.url.path == "/a/ops/run"
    for _, attrs in page.tags:
        if attrs.get("rel") or attrs.get("src"):
            url = page.response.url.join(attrs.get("src") or attrs["href"])
            assert (await client.http.get(url)).status_code == 200


async def test_every_page_asks_for_the_token(runtime):
    app = dashboard(runtime, authorize=token(SECRET))
    client = Client(app)
    for path in [route.path for route in app.routes if "static" not in route.path]:
        for headers in ({}, {"Authorization": "Bearer wrong"}, {"Authorization": b"Bearer \xff"}):
            assert (await client.get(f"{path}?id=r&action=cancel", headers)).status == 401
    form = await client.get("confirm?id=r&action=cancel")
    assert (await client.submit(form)).status == 401
    assert (await client.get("runs", {"Authorization": f"bearer {SECRET}"})).runs == ["r"]


async def test_signing_in_leads_back_to_the_page_and_does_nothing_else(runtime):
    client = Client(Starlette(routes=[Mount("/ops", dashboard(runtime, authorize=token(SECRET)))]))
    form = await client.get("ops/confirm?id=r&action=cancel")
    wrong = await client.submit(form, token="ünknown")
    assert wrong.status == 401 and "not this dashboard's token" in wrong.text
    page = await client.submit(form, token=f" {SECRET}\n")
    assert page.status == 200 and "Cancel run?" in page.text
    cookie = page.response.history[0].headers["set-cookie"]
    assert "HttpOnly" in cookie and "SameSite=lax" in cookie and SECRET not in cookie
    assert [cookie.path for cookie in client.http.cookies.jar] == ["/ops"]


async def test_a_link_signs_in_and_leaves_no_token_in_the_address(runtime):
    temporary = TemporaryToken()
    app = dashboard(runtime, authorize=temporary.authorize)
    link, once = temporary.link(f"{ORIGIN}/"), temporary.single_use_link(f"{ORIGIN}/")
    stale = TemporaryToken().link(f"{ORIGIN}/")
    for url, status in ((link, 200), (link, 200), (once, 200), (once, 401), (stale, 401)):
        page = await Client(app).get(url)
        assert (page.status, page.response.url) == (status, f"{ORIGIN}/")
        assert url.partition("=")[2] not in page.response.text + str(
            page.response.history[0].headers
        )
    client = Client(app)
    form = await client.get("runs")
    assert "Open the link" in form.text
    assert (await client.submit(form, token=link.partition("=")[2])).runs == ["r"]
    assert (await client.get(link)).response.url == f"{ORIGIN}/"


async def test_each_start_replaces_the_cookie_of_the_last(runtime):
    cookies = {}
    for address in (f"{ORIGIN}:1/", f"{ORIGIN}:1/", f"{ORIGIN}:2/"):
        temporary = TemporaryToken()
        client = Client(dashboard(runtime, authorize=temporary.authorize))
        await client.get(temporary.link(address))
        cookies.update(client.http.cookies)
    assert len(cookies) == 2


async def test_a_token_that_lasts_is_never_taken_from_an_address(runtime):
    client = Client(dashboard(runtime, authorize=token(SECRET)))
    assert (await client.get("", token=SECRET)).status == 401


async def no(request):
    return False


def login(request):
    raise HTTPException(401, "Log in first", {"WWW-Authenticate": "Basic"})


@pytest.mark.parametrize(
    ("authorize", "status"),
    [
        (anyone, 200),
        (no, 403),
        (lambda request: no(request), 403),
        (lambda request: "truthy", 403),
        (lambda request: None, 403),
        (lambda request: PlainTextResponse("", 418), 418),
        (login, 401),
    ],
)
async def test_only_true_lets_a_request_in(runtime, authorize, status):
    assert (await Client(dashboard(runtime, authorize=authorize)).get()).status == status


@pytest.mark.parametrize(
    ("peer", "headers", "status"),
    [
        ("::1", {"Host": "[::1]:80"}, 200),
        ("::ffff:127.0.0.1", {}, 200),
        ("192.0.2.1", {}, 403),
        ("127.0.0.1", {"X-Forwarded-For": "192.0.2.1"}, 403),
        ("127.0.0.1", {"Host": "other.example"}, 403),
    ],
)
async def test_loopback_means_this_machine(runtime, peer, headers, status):
    client = Client(dashboard(runtime, authorize=loopback, hosts="*"), peer=peer)
    assert (await client.get("", headers)).status == status


@pytest.mark.parametrize(
    ("host", "status"),
    [
        ("LOCALHOST:8000", 200),
        ("192.0.2.1:8000", 200),
        ("Ops.Example.:8443", 200),
        ("other.example", 400),
        ("localhost.other.example", 400),
        ("127.0.0.1.other.example", 400),
        ("[", 400),
        ("", 400),
    ],
)
async def test_foreign_hosts_are_refused(runtime, host, status):
    client = Client(dashboard(runtime, authorize=anyone, hosts=["https://ops.example/"]))
    assert (await client.get("", {"Host": host})).status == status


@pytest.mark.parametrize(
    "headers",
    [
        {},
        {"Origin": "null"},
        {"Origin": "http://other.example"},
        {"Origin": "http://localhost:9999"},
        {"Origin": ORIGIN, "Sec-Fetch-Site": "cross-site"},
        {"Origin": ORIGIN, "Sec-Fetch-Site": "same-site"},
    ],
)
async def test_forged_requests_are_refused(runtime, headers):
    client = Client(dashboard(runtime, authorize=anyone))
    form = await client.get("confirm", action="cancel", id="r")
    assert (await client.submit(form, headers)).status == 403


async def test_a_huge_form_is_refused(runtime):
    client = Client(dashboard(runtime, authorize=anyone))
    form = await client.get("confirm", action="fail", id="r", step="review")
    assert (await client.submit(form, note="x" * 2**20)).status == 413


async def test_read_only_shows_no_action_and_takes_none(runtime):
    writable = Client(dashboard(runtime, authorize=anyone))
    client = Client(dashboard(runtime, authorize=anyone, read_only=True))
    [letter] = await runtime.dead_letters()
    for url in ("run?id=r", "dead-letters", f"dead-letter?id={letter.id}"):
        assert (await client.get(url)).actions == []
        page = await writable.get(url)
        assert page.actions
        for action in page.actions:
            form = await writable.follow(page, action)
            assert (await client.submit(form, note="n", result="1")).status == 403


async def test_the_policy_allows_nothing_inline_or_foreign(runtime):
    headers = (await Client(dashboard(runtime, authorize=anyone)).get()).response.headers
    rules = dict(rule.split(maxsplit=1) for rule in headers["content-security-policy"].split("; "))
    assert set(rules.values()) == {"'none'", "'self'"}
    assert rules["default-src"] == rules["frame-ancestors"] == "'none'"
    assert headers["cache-control"] == "no-store"
