"""Stands before every request: it must come from the page or the user's own program, and be of a bearable size."""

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
    host: str = LOOPBACK
    token: str | None = None

    @classmethod
    def for_host(cls, host: str) -> "Access":
        return cls() if host in (LOOPBACK, "localhost") else cls(host, secrets.token_urlsafe(24))

    def knows(self, authority: str) -> bool:
        """A web site can point its own name at this machine, so no name but the machine's is answered."""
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
    def __init__(self, app: ASGIApp, access: Access, most_bytes: int) -> None:
        self.app, self.access, self.most_bytes = app, access, most_bytes
        self.too_large = f"a request may hold up to {most_bytes / 1e6:,g} MB (--max-upload)"

    def _without_token(self, request: HTTPConnection, token: str) -> Response | None:
        """The link that `serve` prints trades its token for a cookie, which leaves it out of the browser's history."""

        def is_right(offered: str) -> bool:
            return secrets.compare_digest(offered.encode(), token.encode())

        cookie = f"midtone-{request.url.port or 80}"  # browsers do not tell ports apart
        if request.scope["path"] == "/" and is_right(request.query_params.get("token", "")):
            response = RedirectResponse("/", 303)
            response.set_cookie(cookie, token, httponly=True, samesite="lax")
            return response
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        if is_right(request.cookies.get(cookie, "")) or (scheme.lower() == "bearer" and is_right(bearer)):
            return None
        return _refusal(401, "open the link that midtone serve printed, or send its token as Authorization: Bearer")

    def _answer(self, request: HTTPConnection) -> Response | None:
        headers, host = request.headers, request.headers.get("host", "")
        if not self.access.knows(host):
            return _refusal(403, "this server does not answer to that Host")
        from_elsewhere = headers.get("sec-fetch-site", "none") not in ("none", "same-origin")
        opens_page = request.scope["path"] == "/" and headers.get("sec-fetch-dest") == "document"
        if headers.get("origin", f"http://{host}") != f"http://{host}" or (from_elsewhere and not opens_page):
            return _refusal(403, "another site may not use this server")
        if self.access.token and (refusal := self._without_token(request, self.access.token)):
            return refusal
        return _refusal(413, self.too_large) if int(headers.get("content-length", 0)) > self.most_bytes else None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self.app(scope, receive, send)
        received = 0

        async def counted() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > self.most_bytes:  # a body in chunks announces no length
                raise HTTPException(413, self.too_large)
            return message

        async def marked(message: Message) -> None:
            if message["type"] == "http.response.start":
                policy = _DOCS_POLICY if scope["path"] == "/docs" else _POLICY
                MutableHeaders(scope=message).update(_HEADERS | {"Content-Security-Policy": policy})
            await send(message)

        await (self._answer(HTTPConnection(scope)) or self.app)(scope, counted, marked)
