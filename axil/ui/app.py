"""The dashboard's routes, and the guards that each request must pass."""

import mimetypes
from collections.abc import Awaitable, Callable, Iterable

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from axil.errors import AxilError, ConfigurationError, NotConnected
from axil.runtime.api import Runtime
from axil.ui import actions, guards, pages, tokens
from axil.ui.web import HEADERS, STATIC, Visit, read_form, render, see_again

_PAGES = {
    "/": pages.overview,
    "/runs": pages.runs,
    "/run": pages.run,
    "/value": pages.value,
    "/dead-letters": pages.dead_letters,
    "/dead-letter": pages.dead_letter,
    "/dead-letter-body": pages.dead_letter_body,
    "/confirm": actions.confirm,
}


def dashboard(
    runtime: Runtime | Callable[[], Runtime],
    *,
    authorize: guards.Authorize,
    read_only: bool = False,
    hosts: Iterable[str] = (),
    title: str = "",
) -> Starlette:
    """An ASGI app to mount in your own.

    `runtime` is an open `Runtime`, or a function that gives one at each request. `authorize` is
    `token(secret)`, `loopback`, or your own function of the request. `hosts` are the names that it
    answers to besides localhost and IP addresses; "*" leaves that check to your app. `title` is
    shown on each page, to tell production from staging.
    """
    if not (isinstance(runtime, Runtime) or callable(runtime)):
        raise ConfigurationError(_not_a_runtime(runtime))
    if not callable(authorize) or authorize is tokens.token:  # type: ignore[comparison-overlap]
        raise ConfigurationError(
            "authorize is axil.ui.token(secret), axil.ui.loopback, or a function that takes the "
            "request and returns True to let it in."
        )
    names = {guards.host_name(host) for host in ([hosts] if isinstance(hosts, str) else hosts)}
    names.discard("")

    def open_runtime() -> Runtime:
        found: object = runtime if isinstance(runtime, Runtime) else runtime()
        if not isinstance(found, Runtime):
            raise NotConnected(_not_a_runtime(found))
        return found

    async def visit(request: Request, page: Callable[[Visit], Awaitable[Response]]) -> Response:
        form = await read_form(request) if request.method == "POST" else {}
        if request.method == "POST" and "seen" not in form:
            # Only a confirmation acts. This may be a sign-in by somebody who is signed in already.
            return see_again(request)
        return await page(Visit(request, open_runtime(), read_only, title, form))

    def route(path: str, page: Callable[[Visit], Awaitable[Response]]) -> Route:
        async def endpoint(request: Request) -> Response:
            guards.check_host(request, names)
            if request.method == "POST":
                guards.check_origin(request)
            response = await guards.refusal(request, authorize) or await visit(request, page)
            response.headers.update(HEADERS)
            return response

        # A sign-in form is posted to the page that asked for it.
        return Route(path, endpoint, methods=["GET", "POST"])

    return Starlette(
        routes=[*(route(*pair) for pair in _PAGES.items()), Route("/static/{name}", _static)],
        exception_handlers={HTTPException: _explain, AxilError: _explain},
    )


def _not_a_runtime(found: object) -> str:
    return (
        "The dashboard needs the Runtime that `async with axil.connect(...)` gives, or a function "
        f"that returns it, not {type(found).__name__}."
    )


async def _static(request: Request) -> Response:
    """Serve a static file with no authorization, since the sign-in page needs these files."""
    name = request.path_params["name"]
    if name not in STATIC:
        raise HTTPException(404)
    headers = HEADERS | {"Cache-Control": "max-age=31536000, immutable"}
    return Response(STATIC[name], headers=headers, media_type=mimetypes.guess_type(name)[0])


async def _explain(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        response = render("error", error.status_code, code=error.status_code, why=error.detail)
        response.headers.update(error.headers or {})
    else:
        status = actions.status_of(error)
        response = render("error", status, code=status, why=error)
    response.headers.update(HEADERS)
    return response
