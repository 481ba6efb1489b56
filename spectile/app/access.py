"""Who may use the app, and what its pages may load."""

import secrets
import zlib
from dataclasses import dataclass, field

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

HEADERS = {
    # A page may load nothing from elsewhere. Shiny's own scripts and styles are partly inline.
    "Content-Security-Policy": (
        "default-src 'self' 'unsafe-inline' 'unsafe-eval'; "
        "img-src 'self' data:; font-src 'self' data:; frame-ancestors 'none'; form-action 'none'"
    ),
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-DNS-Prefetch-Control": "off",
}
REFUSAL = "Open the whole address that `spectile app` printed, with its ?token=."


def _same(given: str | None, secret: str) -> bool:
    return secrets.compare_digest((given or "").encode(), secret.encode())


@dataclass(frozen=True)
class Gate:
    """Admits a request with the token in its address, and after that the browser that sent it."""

    app: ASGIApp
    token: str
    # Browsers send a cookie to every port of a host, so it must not be the token itself.
    ticket: str = field(default_factory=secrets.token_urlsafe)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self.app(scope, receive, send)
        request = HTTPConnection(scope)
        has_token = _same(request.query_params.get("token"), self.token)
        host = request.headers.get("host", "")
        # By the address in the browser, since forwarded apps may all have one port at home.
        cookie = f"spectile-{zlib.crc32(host.encode()):x}"
        own_page = request.headers.get("origin", f"//{host}").partition("//")[2] == host
        if not (own_page and (has_token or _same(request.cookies.get(cookie), self.ticket))):
            if scope["type"] == "websocket":
                return await send({"type": "websocket.close"})
            return await PlainTextResponse(REFUSAL, 403)(scope, receive, send)

        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(HEADERS)
                if has_token:
                    value = f"{cookie}={self.ticket}; Path=/; HttpOnly; SameSite=Strict"
                    headers.append("Set-Cookie", value)
            await send(message)

        return await self.app(scope, receive, with_headers)
