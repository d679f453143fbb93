"""Signing in with a token: one that the operator chose, or one made for this process."""

import hmac
import secrets

from starlette.requests import Request
from starlette.responses import Response

from axil.errors import ConfigurationError
from axil.ui.guards import Authorize
from axil.ui.web import read_form, render, see_again

MIN_TOKEN = 16


def token(secret: str) -> Authorize:
    """Lets in whoever gives `secret`, in the sign-in form or as `Authorization: Bearer`."""
    if not isinstance(secret, str) or len(secret.strip()) < MIN_TOKEN:
        raise ConfigurationError(
            f"The dashboard's token needs at least {MIN_TOKEN} characters. Make one with: "
            'python -c "import secrets; print(secrets.token_urlsafe())"'
        )
    return _TokenAuth(secret).authorize


class _TokenAuth:
    has_link = False

    def __init__(self, secret: str) -> None:
        self._secret, self._session = secret, _derive(secret, b"session")

    async def authorize(self, request: Request) -> bool | Response:
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer" and self._matches(given):
            return True
        session = request.cookies.get(self._cookie(request), "")
        if hmac.compare_digest(session.encode(), self._session.encode()):
            return True
        typed = (await read_form(request)).get("token") if request.method == "POST" else None
        if typed is not None and self._matches(typed):
            return self._sign_in(request)
        response = render("sign_in", 401, wrong=typed is not None, has_link=self.has_link)
        response.headers["WWW-Authenticate"] = "Bearer"
        return response

    def _matches(self, given: str) -> bool:
        return hmac.compare_digest(_derive(given, b"session"), self._session)

    def _cookie(self, request: Request) -> str:
        """Cookies ignore ports, so two dashboards on one host need different names."""
        return f"axil-{_derive(self._secret, b'cookie')[:8]}"

    def _sign_in(self, request: Request) -> Response:
        response, name = see_again(request), self._cookie(request)
        secure = request.headers.get("origin", "").startswith("https:")
        # Lax, so that a link in an alert opens signed in. No path, so that it is the mount's.
        response.set_cookie(name, self._session, path=None, secure=secure, httponly=True)
        return response


class TemporaryToken(_TokenAuth):
    """A token that ends with this process. Browsers keep URLs, so only this kind may be in one."""

    has_link = True

    def __init__(self) -> None:
        super().__init__(secrets.token_urlsafe())
        self._single_use: set[str] = set()

    def link(self, address: str) -> str:
        return f"{address}?token={self._secret}"

    def single_use_link(self, address: str) -> str:
        """Make a one-time link for a browser's command line, which other users can read."""
        code = secrets.token_urlsafe()
        self._single_use.add(_derive(code, b"link"))
        return f"{address}?token={code}"

    async def authorize(self, request: Request) -> bool | Response:
        given = request.query_params.get("token")
        if given is None:
            return await super().authorize(request)
        # No page is ever shown at this address, so it is never a referrer or a step of Back.
        if (code := _derive(given, b"link")) in self._single_use or self._matches(given):
            self._single_use.discard(code)
            return self._sign_in(request)
        return see_again(request)

    def _cookie(self, request: Request) -> str:
        """Name the cookie by the host, so that each start replaces the cookie of the one before."""
        return f"axil-{_derive(request.headers['host'], b'cookie')[:8]}"


def _derive(secret: str, purpose: bytes) -> str:
    return hmac.digest(secret.strip().encode(errors="replace"), purpose, "sha256").hex()
