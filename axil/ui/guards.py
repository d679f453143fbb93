"""Who may see the dashboard, under which names, and from which pages."""

import inspect
from collections.abc import Awaitable, Callable, Collection
from ipaddress import IPv4Address, IPv6Address, ip_address
from typing import TypeAlias
from urllib.parse import urlsplit

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

Authorize: TypeAlias = Callable[[Request], bool | Response | Awaitable[bool | Response]]
"""`True` lets a request in. A response, such as a redirect to a login page, is sent instead."""

_PROXIED = ("forwarded", "x-forwarded-for", "x-real-ip")


def _address(host: str) -> IPv4Address | IPv6Address | None:
    try:
        address = ip_address(host)
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address


def is_loopback(host: str) -> bool:
    address = _address(host)
    return address.is_loopback if address else host.lower() == "localhost"


def host_name(host: str) -> str:
    """Return the host name in a Host header, a name or a URL. It is empty if there is none."""
    try:
        return (urlsplit(host if "://" in host else f"//{host}").hostname or "").rstrip(".")
    except ValueError:
        return ""


def check_host(request: Request, hosts: Collection[str]) -> None:
    """Refuse unknown names, since another site can point its own name at this server."""
    name = host_name(request.headers.get("host", ""))
    if not (name == "localhost" or _address(name) or name in hosts or "*" in hosts):
        raise HTTPException(
            400,
            f"The dashboard does not answer to the name {name[:100]!r}. If that name is yours, "
            "add it with hosts=[...] or --allow-host.",
        )


def check_origin(request: Request) -> None:
    """Refuse a cross-site POST. Browsers omit Sec-Fetch-Site on plain HTTP, but send Origin."""
    if site := request.headers.get("sec-fetch-site"):
        ours = site == "same-origin"
    else:
        origin = request.headers.get("origin", "").partition("://")[2]
        ours = origin.lower() == request.headers["host"].lower() if origin else False
    if not ours:
        raise HTTPException(403, "This request did not come from the dashboard's own pages.")


async def refusal(request: Request, authorize: Authorize) -> Response | None:
    # A plain function may well ask a database, so it stays off the event loop.
    is_async = inspect.iscoroutinefunction(authorize)
    verdict = authorize(request) if is_async else await run_in_threadpool(authorize, request)
    if inspect.isawaitable(verdict):
        verdict = await verdict
    if isinstance(verdict, Response):
        return verdict
    if verdict is not True:
        raise HTTPException(403, "You are not allowed to do this.")
    return None


async def loopback(request: Request) -> bool:
    """Lets in every user and program of this machine. Do not use it behind a proxy."""
    return (
        request.client is not None
        and is_loopback(request.client.host)
        and is_loopback(host_name(request.headers.get("host", "")))
        and not any(header in request.headers for header in _PROXIED)
    )
