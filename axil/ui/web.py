"""What every page needs: links, forms, templates and the headers that go with them."""

from collections.abc import Mapping
from importlib.resources import files
from typing import Any
from urllib.parse import parse_qsl, urlencode
from zlib import crc32

import attrs
import jinja2
from markupsafe import Markup
from starlette.datastructures import QueryParams
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from axil.analysis import diagnosis, open_tasks
from axil.analysis.text import ago, duration
from axil.runtime.api import Runtime
from axil.ui import layout, text

MAX_FORM = 1 << 20

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    # With "no-referrer", browsers would send our own forms with "Origin: null".
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}

STATIC = {file.name: file.read_bytes() for file in files("axil.ui").joinpath("static").iterdir()}


def link(page: str, /, **query: object) -> str:
    """All pages are siblings and link relatively, so they work under any mount or proxy.

    Ids go in the query, since servers and browsers rewrite slashes and dots in a path.
    """
    given = {name: value for name, value in query.items() if value not in (None, "")}
    return f"./{page}?{urlencode(given)}" if given else f"./{page}"


def _finalize(value: object) -> object:
    return value if isinstance(value, Markup) else text.visible(str(value))


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("axil.ui"),
    autoescape=True,
    finalize=_finalize,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.filters.update(
    ago=ago,
    clip=text.clip,
    duration=duration,
    preview=text.preview,
    visible=text.visible,
    number="{:,}".format,
)
_TEMPLATES.globals.update(
    link=link,
    lay_out=layout.lay_out,
    is_rolling_back=diagnosis.rolling_back,
    past_pivot=diagnosis.past_pivot,
    resume_limit=open_tasks.resume_limit,
    after_a_deploy=open_tasks.AFTER_A_DEPLOY,
    prevention=open_tasks.PREVENTION,
    stuck_causes=open_tasks.STUCK_CAUSES,
    still_owed=diagnosis.still_owed,
    summary=diagnosis.summary,
    static={name: link(f"static/{name}", v=crc32(data)) for name, data in STATIC.items()},
)


def render(template: str, status: int = 200, /, **values: Any) -> Response:
    return HTMLResponse(_TEMPLATES.get_template(f"{template}.html").render(values), status)


def see(url: str) -> Response:
    return Response(status_code=303, headers={"Location": url})


def see_again(request: Request) -> Response:
    """Sends the browser to GET the page that it asked for, with no token in the address."""
    query = {name: value for name, value in request.query_params.items() if name != "token"}
    return see(link(request.url.path.rpartition("/")[2], **query))


async def read_form(request: Request) -> Mapping[str, str]:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_FORM:
            raise HTTPException(413, "A form holds at most 1 MiB. Use the axil command instead.")
    return dict(parse_qsl(body.decode(errors="replace")))


@attrs.frozen
class Visit:
    """A request that has passed the guards."""

    request: Request
    runtime: Runtime
    read_only: bool
    title: str
    form: Mapping[str, str]
    """The confirmation that was posted. It is empty for any other request."""

    @property
    def query(self) -> QueryParams:
        return self.request.query_params

    def number(self, name: str) -> int | None:
        value = self.query.get(name, "").strip()
        if value and not (value.isdecimal() and len(value) < 10):
            raise HTTPException(400, f"{name} is a whole number, not {value[:40]!r}.")
        return int(value) if value else None

    def render(self, template: str, status: int = 200, /, **values: Any) -> Response:
        return render(template, status, visit=self, **values)
