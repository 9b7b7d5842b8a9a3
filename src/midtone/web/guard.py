"""Middleware that checks each request's host, origin, token and size, and adds security headers to the response."""

import ipaddress
import secrets
import socket
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import urlsplit

from fastapi import HTTPException
from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

LOOPBACK = "127.0.0.1"

_POLICY = "default-src 'self'; img-src 'self' blob: data:; frame-ancestors 'none'; base-uri 'none'; form-action 'self'"
_DOCS_POLICY = _POLICY + "; script-src 'self' 'unsafe-inline'; style-src 'self' 'unsafe-inline'"
_HEADERS = {
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}


@dataclass(frozen=True)
class Access:
    """Where the server listens, and the token that it requires, if any."""

    host: str = LOOPBACK
    token: str | None = None

    @classmethod
    def for_host(cls, host: str) -> "Access":
        """Loopback needs no token. Any other address gets a random one."""
        return cls() if host in (LOOPBACK, "localhost") else cls(host, secrets.token_urlsafe(24))

    def allows_host(self, authority: str) -> bool:
        """Whether to answer this Host header. Other names are refused, which stops DNS rebinding."""
        with suppress(ValueError):
            name = urlsplit(f"//{authority}").hostname
            if self.token is None:
                return name in (LOOPBACK, "localhost") and "@" not in authority
            own = socket.gethostname().lower()
            return name in ("localhost", self.host.lower(), own, f"{own}.local") or bool(
                ipaddress.ip_address(name or "")
            )
        return False


def _refusal(status: int, detail: str) -> Response:
    return JSONResponse({"detail": detail}, status, {"WWW-Authenticate": "Bearer"} if status == 401 else None)


class Guard:
    """Refuses a request that comes from another site, lacks the token, or is larger than `max_bytes`."""

    def __init__(self, app: ASGIApp, access: Access, max_bytes: int) -> None:
        self.app, self.access, self.max_bytes = app, access, max_bytes
        self.too_large = f"a request may hold up to {max_bytes / 1e6:,g} MB (--max-upload)"

    def _check_token(self, request: HTTPConnection, token: str) -> Response | None:
        """None if the request has the token. The link that `serve` prints is redirected with a cookie instead, which
        keeps the token out of the browser's history.
        """

        def matches(offered: str) -> bool:
            return secrets.compare_digest(offered.encode(), token.encode())

        cookie = f"midtone-{request.url.port or 80}"  # browsers do not tell ports apart
        if request.scope["path"] == "/" and matches(request.query_params.get("token", "")):
            response = RedirectResponse("/", 303)
            response.set_cookie(cookie, token, httponly=True, samesite="lax")
            return response
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        if matches(request.cookies.get(cookie, "")) or (scheme.lower() == "bearer" and matches(bearer)):
            return None
        return _refusal(401, "open the link that midtone serve printed, or send its token as Authorization: Bearer")

    def _intercept(self, request: HTTPConnection) -> Response | None:
        """The response that replaces the application's, or None to let the request through."""
        headers, host = request.headers, request.headers.get("host", "")
        if not self.access.allows_host(host):
            return _refusal(403, "this server does not answer to that Host")
        from_elsewhere = headers.get("sec-fetch-site", "none") not in ("none", "same-origin")
        opens_page = request.scope["path"] == "/" and headers.get("sec-fetch-dest") == "document"
        if headers.get("origin", f"http://{host}") != f"http://{host}" or (from_elsewhere and not opens_page):
            return _refusal(403, "another site may not use this server")
        if self.access.token and (refusal := self._check_token(request, self.access.token)):
            return refusal
        return _refusal(413, self.too_large) if int(headers.get("content-length", 0)) > self.max_bytes else None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self.app(scope, receive, send)
        received = 0

        async def limited_receive() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > self.max_bytes:  # a body in chunks announces no length
                raise HTTPException(413, self.too_large)
            return message

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                policy = _DOCS_POLICY if scope["path"] == "/docs" else _POLICY
                MutableHeaders(scope=message).update(_HEADERS | {"Content-Security-Policy": policy})
            await send(message)

        await (self._intercept(HTTPConnection(scope)) or self.app)(scope, limited_receive, send_with_headers)
